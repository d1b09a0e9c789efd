//! Asking programs for their manifests, with `--manifest`, and remembering what they said.

use std::{
    collections::HashMap,
    fs,
    io::{Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use dshd_protocol::{Code, Context, Error, Json, RELEASE, Result, manifest::Manifest};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Launch, Presence, is_shortage},
    launch,
    setup::Setup,
};

const OUTPUT_BYTES: u64 = 4 << 20;
const AT_ONCE: usize = 8;

/// A program that takes longer gives its turn to the next, so those that hang hold up no others.
const TURN: Duration = Duration::from_millis(500);

pub const MANIFEST: &str = "plugin.toml";

/// What is known of a plugin. With a problem, that may be its last good manifest or none.
#[derive(Default)]
pub struct Plugin {
    pub manifest: Manifest,
    pub launch: Launch,
    pub fingerprint: String,
    pub problem: Option<String>,
    pub presence: Presence,
}

/// The terms on which a plugin is inspected.
pub struct Terms<'a> {
    pub setup: &'a Setup,
    pub wrapper: &'a [String],
    /// How long its program may take to print its manifest. With none, it is not run.
    pub patience: Option<Duration>,
}

/// Is called, on another thread, when a program has answered or its turn is over.
pub type Bell = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
pub struct Inquiries {
    /// With one, no program is waited for.
    pub bell: Option<Bell>,
    /// Only what programs have said before is known.
    pub runs_nothing: bool,
    by_path: HashMap<PathBuf, Inquiry>,
}

/// Dropping it ends the program.
struct Inquiry {
    fingerprint: String,
    began: Instant,
    answer: Arc<OnceLock<Result<Manifest>>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cached {
    /// The last that it printed, and its fingerprint then.
    manifest: Manifest,
    fingerprint: String,
    /// The fingerprint with which it last took too long.
    stuck: Option<String>,
}

impl Cached {
    fn file(setup: &Setup, plugin: &Path) -> PathBuf {
        let key = blake3::hash(plugin.as_os_str().as_encoded_bytes()).to_hex();
        setup.home.join(format!("cache/manifests/{}.json", &key[..24]))
    }

    fn read(file: &Path) -> Self {
        fs::read(file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    fn write(&self, file: &Path) {
        let made = file.parent().map_or(Ok(()), fs::create_dir_all);
        if let Err(error) = made.and_then(|()| fs::write(file, Json::of(self).text())) {
            tracing::warn!("a manifest could not be cached in {}: {error}", file.display());
        }
    }
}

/// Remembers the guards of a written manifest, and puts them in its place when it cannot be read.
pub fn keep_guards(path: &Path, plugin: &mut Plugin, setup: &Setup) {
    let file = Cached::file(setup, path);
    let guards =
        |manifest: &Manifest| manifest.listens.iter().filter(|it| it.guard).cloned().collect::<Vec<_>>();
    let (known, listens) = (guards(&Cached::read(&file).manifest), guards(&plugin.manifest));
    if plugin.problem.is_some() && listens.is_empty() {
        plugin.manifest.listens = known;
    } else if listens != known {
        Cached { manifest: Manifest { listens, ..Manifest::default() }, ..Cached::default() }.write(&file);
    }
}

impl Inquiries {
    /// Gives the plugin its manifest, or else the last one that it had. False if the answer is still to come.
    pub fn complete(&mut self, path: &Path, plugin: &mut Plugin, terms: &Terms) -> Result<bool> {
        let file = Cached::file(terms.setup, path);
        let cached = Cached::read(&file);
        let command = plugin.manifest.command.clone();
        if !cached.fingerprint.is_empty() {
            plugin.manifest = Manifest { command: command.clone(), ..cached.manifest.clone() };
        }
        // A launcher's SDK comes with the release, and has its say in the manifest.
        let fingerprint = format!("{RELEASE} {}", plugin.fingerprint);
        let Some(patience) =
            terms.patience.filter(|_| cached.fingerprint != fingerprint && !self.runs_nothing)
        else {
            return Ok(true);
        };

        // One that has hung is not waited for again. A daemon gives it another try on the side.
        let has_hung = cached.stuck.as_ref() == Some(&fingerprint);
        let asks = !has_hung || self.bell.is_some();
        let answer = match asks.then(|| self.answer(path, &fingerprint, &plugin.launch, patience)).flatten() {
            Some(answer) => answer,
            None if has_hung => {
                plugin.presence = Presence::Retried;
                Err(too_slow(patience))
            }
            None => return Ok(false),
        };
        let learnt = match &answer {
            Ok(manifest) => Cached { manifest: manifest.clone(), fingerprint, stuck: None },
            Err(error) => {
                Cached { stuck: (error.code == Code::LIMIT).then_some(fingerprint), ..cached.clone() }
            }
        };
        if learnt != cached {
            learnt.write(&file);
        }
        plugin.manifest = Manifest { command, ..answer? };
        Ok(true)
    }

    /// A program may fail for a cause outside its own files, such as a package that is not installed.
    pub fn forget_failures(&mut self, of: impl Fn(&Path) -> bool) {
        self.by_path.retain(|path, inquiry| !(of(path) && inquiry.answer.get().is_some_and(Result::is_err)));
    }

    pub fn forget_shortages(&mut self) {
        let is_short =
            |answer: &Result<Manifest>| answer.as_ref().is_err_and(|error| is_shortage(&error.message));
        self.by_path.retain(|_, inquiry| !inquiry.answer.get().is_some_and(is_short));
    }

    fn answer(
        &mut self,
        path: &Path,
        fingerprint: &str,
        launch: &Launch,
        patience: Duration,
    ) -> Option<Result<Manifest>> {
        if self.by_path.get(path).is_none_or(|inquiry| inquiry.fingerprint != fingerprint) {
            self.by_path.remove(path);
            let has_turn =
                |inquiry: &&Inquiry| inquiry.answer.get().is_none() && inquiry.began.elapsed() < TURN;
            if self.by_path.values().filter(has_turn).count() >= AT_ONCE {
                return None;
            }
            let (answer, launch, bell) = (Arc::new(OnceLock::new()), launch.clone(), self.bell.clone());
            let began = Instant::now();
            let inquiry = Inquiry { fingerprint: fingerprint.to_owned(), began, answer: answer.clone() };
            self.by_path.insert(path.to_owned(), inquiry);
            std::thread::spawn(move || {
                let mut turn_bell = bell.as_ref();
                let is_wanted = || {
                    turn_bell.take_if(|_| began.elapsed() >= TURN).into_iter().for_each(|ring| ring());
                    Arc::strong_count(&answer) > 1
                };
                _ = answer.set(ask(&launch, patience, is_wanted));
                bell.iter().for_each(|ring| ring());
            });
        }
        let answer = &self.by_path[path].answer;
        if self.bell.is_some() { answer.get().cloned() } else { Some(answer.wait().clone()) }
    }
}

/// The program's output goes to files, which no stray child can hold open.
fn ask(launch: &Launch, patience: Duration, mut is_wanted: impl FnMut() -> bool) -> Result<Manifest> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = launch::command(launch);
    command.arg("--manifest").stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut process = command.spawn().map_err(|error| Error::failed(launch::cannot_start(launch, &error)))?;
    let started = Instant::now();
    let is_modest = |file: &fs::File| file.metadata().is_ok_and(|file| file.len() < OUTPUT_BYTES);
    while process.try_wait()?.is_none()
        && started.elapsed() < patience
        && is_modest(&stdout)
        && is_modest(&stderr)
        && is_wanted()
    {
        std::thread::sleep(Duration::from_millis(2));
    }
    let finished = process.try_wait()?;
    // It fails if the program and its children have all ended.
    _ = killpg(Pid::from_raw(process.id().cast_signed()), Signal::SIGKILL);
    process.wait()?;
    let text_of = |file: &mut fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.take(OUTPUT_BYTES).read_to_end(&mut bytes))?;
        Ok::<_, Error>(String::from_utf8_lossy(&bytes).trim().to_owned())
    };
    let (printed, complaint) = (text_of(&mut stdout)?, text_of(&mut stderr)?);
    match finished {
        None => Err(too_slow(patience)),
        Some(status) if !status.success() => Err(Error::failed(launch::describe_exit(
            status,
            &complaint[..complaint.floor_char_boundary(2000)],
        ))),
        // A banner may come first.
        Some(_) => serde_json::from_str(&printed)
            .or_else(|_| serde_json::from_str(printed.lines().last().unwrap_or_default()))
            .context(format_args!(
                "it has no {MANIFEST}, and what it prints for `--manifest` is not a manifest"
            )),
    }
}

fn too_slow(patience: Duration) -> Error {
    let message = format!("run with `--manifest`, it did not print a manifest and exit within {patience:?}");
    Error::new(Code::LIMIT, message)
}

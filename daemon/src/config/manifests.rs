//! Running programs with `--manifest`, and caching what they print. One such run is a *probe*.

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

/// A probe that runs for longer stops counting toward `AT_ONCE`, so programs that hang delay no others.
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

/// How a plugin is to be inspected.
pub struct Inspection<'a> {
    pub setup: &'a Setup,
    pub wrapper: &'a [String],
    /// How long its program may take to print its manifest. With none, it is not run.
    pub timeout: Option<Duration>,
}

/// Is called, on another thread, when a program has answered or its turn is over.
pub type Callback = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
pub struct Probes {
    /// With one, no program is waited for.
    pub on_answer: Option<Callback>,
    /// Use only the cache.
    pub cache_only: bool,
    by_path: HashMap<PathBuf, Probe>,
}

/// Dropping it ends the program.
struct Probe {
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
    timed_out: Option<String>,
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

impl Probes {
    /// Gives the plugin its manifest, or else the last one that it had. False if the answer is still to come.
    pub fn complete(&mut self, path: &Path, plugin: &mut Plugin, inspection: &Inspection) -> Result<bool> {
        let file = Cached::file(inspection.setup, path);
        let cached = Cached::read(&file);
        let command = plugin.manifest.command.clone();
        if !cached.fingerprint.is_empty() {
            plugin.manifest = Manifest { command: command.clone(), ..cached.manifest.clone() };
        }
        // A launcher's SDK comes with the release, and affects the manifest.
        let fingerprint = format!("{RELEASE} {}", plugin.fingerprint);
        let Some(timeout) =
            inspection.timeout.filter(|_| cached.fingerprint != fingerprint && !self.cache_only)
        else {
            return Ok(true);
        };

        // One that has hung is not waited for again. A daemon tries it again in the background.
        let has_hung = cached.timed_out.as_ref() == Some(&fingerprint);
        let asks = !has_hung || self.on_answer.is_some();
        let answer = match asks.then(|| self.answer(path, &fingerprint, &plugin.launch, timeout)).flatten() {
            Some(answer) => answer,
            None if has_hung => {
                plugin.presence = Presence::Retried;
                Err(too_slow(timeout))
            }
            None => return Ok(false),
        };
        let updated = match &answer {
            Ok(manifest) => Cached { manifest: manifest.clone(), fingerprint, timed_out: None },
            Err(error) => {
                Cached { timed_out: (error.code == Code::LIMIT).then_some(fingerprint), ..cached.clone() }
            }
        };
        if updated != cached {
            updated.write(&file);
        }
        plugin.manifest = Manifest { command, ..answer? };
        Ok(true)
    }

    /// A program may fail for a cause outside its own files, such as a package that is not installed.
    pub fn forget_failures(&mut self, of: impl Fn(&Path) -> bool) {
        self.by_path.retain(|path, probe| !(of(path) && probe.answer.get().is_some_and(Result::is_err)));
    }

    pub fn forget_shortages(&mut self) {
        let is_short =
            |answer: &Result<Manifest>| answer.as_ref().is_err_and(|error| is_shortage(&error.message));
        self.by_path.retain(|_, probe| !probe.answer.get().is_some_and(is_short));
    }

    fn answer(
        &mut self,
        path: &Path,
        fingerprint: &str,
        launch: &Launch,
        timeout: Duration,
    ) -> Option<Result<Manifest>> {
        if self.by_path.get(path).is_none_or(|probe| probe.fingerprint != fingerprint) {
            self.by_path.remove(path);
            let is_recent = |probe: &&Probe| probe.answer.get().is_none() && probe.began.elapsed() < TURN;
            if self.by_path.values().filter(is_recent).count() >= AT_ONCE {
                return None;
            }
            let (answer, launch, on_answer) =
                (Arc::new(OnceLock::new()), launch.clone(), self.on_answer.clone());
            let began = Instant::now();
            let probe = Probe { fingerprint: fingerprint.to_owned(), began, answer: answer.clone() };
            self.by_path.insert(path.to_owned(), probe);
            std::thread::spawn(move || {
                let mut on_turn_end = on_answer.as_ref();
                let is_wanted = || {
                    on_turn_end.take_if(|_| began.elapsed() >= TURN).into_iter().for_each(|call| call());
                    Arc::strong_count(&answer) > 1
                };
                _ = answer.set(ask(&launch, timeout, is_wanted));
                on_answer.iter().for_each(|call| call());
            });
        }
        let answer = &self.by_path[path].answer;
        if self.on_answer.is_some() { answer.get().cloned() } else { Some(answer.wait().clone()) }
    }
}

/// The program's output goes to files, which no stray child can hold open.
fn ask(launch: &Launch, timeout: Duration, mut is_wanted: impl FnMut() -> bool) -> Result<Manifest> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = launch::command(launch);
    command.arg("--manifest").stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut process = command.spawn().map_err(|error| Error::failed(launch::cannot_start(launch, &error)))?;
    let started = Instant::now();
    let is_small = |file: &fs::File| file.metadata().is_ok_and(|file| file.len() < OUTPUT_BYTES);
    while process.try_wait()?.is_none()
        && started.elapsed() < timeout
        && is_small(&stdout)
        && is_small(&stderr)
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
    let (printed, errors) = (text_of(&mut stdout)?, text_of(&mut stderr)?);
    match finished {
        None => Err(too_slow(timeout)),
        Some(status) if !status.success() => {
            Err(Error::failed(launch::describe_exit(status, &errors[..errors.floor_char_boundary(2000)])))
        }
        // A banner may come first.
        Some(_) => serde_json::from_str(&printed)
            .or_else(|_| serde_json::from_str(printed.lines().last().unwrap_or_default()))
            .context(format_args!(
                "it has no {MANIFEST}, and what it prints for `--manifest` is not a manifest"
            )),
    }
}

fn too_slow(timeout: Duration) -> Error {
    let message = format!("run with `--manifest`, it did not print a manifest and exit within {timeout:?}");
    Error::new(Code::LIMIT, message)
}

//! The sandbox of one session and its subagents: what lasts from one command to the next.

mod caches;
mod enter;
mod explain;
mod git_guard;
mod layout;
mod shadow;
mod snapshot;
mod stand_ins;
mod tmp_links;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashSet,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use caches::{Variables, remove_caches};
use dshd_sdk::{Context, Result, api::sandbox::Policy};
use git_guard::GitGuard;
use layout::Layout;
use stand_ins::{Moment, StandIns};
use tmp_links::TmpLinks;

use crate::{
    copies::Copies,
    network::Gate,
    resolve::Resolved,
    rules::{Access, Rules},
    scan::Scanner,
    secrets::{Mask, Secret},
    sys::confine::{Confiner, Spawner, View},
    temp::{Temp, remove_tree},
};

/// What all sessions on this machine share.
pub struct Machine {
    pub confiner: Confiner,
    /// The variables that name a cache, each with its usual place.
    pub caches: Variables,
    /// Where caches last from session to session. `None` in a process that is about to become the command:
    /// it cannot hold their lock, nor carry changes back from stand-ins.
    pub cache_dir: Option<PathBuf>,
    pub cache_age: Duration,
}

pub struct Sandbox {
    machine: Rc<Machine>,
    temp: Temp,
    /// For the stand-ins.
    dir: PathBuf,
    /// Made for the first command that is confined.
    layout: OnceCell<Layout>,
    git: RefCell<GitGuard>,
    stand_ins: RefCell<StandIns>,
    /// Every real value that a program has been given.
    mask: RefCell<Mask>,
    is_revealed: Cell<bool>,
    began: SystemTime,
    running: RefCell<Vec<Rc<Running>>>,
    tmp_links: RefCell<TmpLinks>,
    /// For the next command that explains.
    untold: RefCell<Vec<Note>>,
    told: RefCell<HashSet<String>>,
}

/// A line for the model.
pub struct Note {
    text: String,
    is_once: bool,
}

impl Note {
    pub fn always(text: String) -> Self {
        Self { text, is_once: false }
    }

    /// It is told once in a session.
    fn once(text: String) -> Self {
        Self { text, is_once: true }
    }
}

/// A command to start.
pub struct Request<'a> {
    pub policy: &'a Policy,
    pub gate: &'a Gate,
    pub rules: Rc<Rules>,
    /// The session's own rules, if the command runs without a sandbox.
    pub session_rules: Option<Rules>,
    pub argv: &'a [String],
    pub program: &'a Path,
    pub cwd: PathBuf,
    pub env: Variables,
    /// The names of the variables that it does not get.
    pub withheld: Vec<String>,
    /// The secret ones that it gets by an exception.
    pub excepted: Vec<Secret>,
}

/// What is known of a command while it runs.
pub struct Running {
    rules: Rc<Rules>,
    /// The names that its workspace is searched for.
    names: Vec<String>,
    /// Its command line.
    text: String,
    cwd: PathBuf,
    began: SystemTime,
    withheld: Vec<String>,
    /// The files that it gets with placeholders, and those that it does not get.
    masked: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// The paths of git that a mount keeps from it.
    covered: Vec<PathBuf>,
    copies: Copies,
    slot: Option<PathBuf>,
    home_changes: Option<PathBuf>,
    view: Option<Arc<View>>,
    is_under_bubblewrap: bool,
}

/// Held while a command runs. However the command ends, the sandbox then takes stock.
pub struct Entered {
    sandbox: Rc<Sandbox>,
    running: Option<Rc<Running>>,
}

impl Sandbox {
    pub fn new(machine: Rc<Machine>, temp: Temp) -> Result<Self> {
        // Each process has its own, since two overlap while the plugin is reloaded.
        let dir = temp.open_private()?.join(format!("stand-ins-{:08x}", fastrand::u32(..)));
        fs::create_dir(&dir).context(dir.display())?;
        let saved_dir = machine
            .cache_dir
            .as_ref()
            .and_then(|caches| Some(Resolved::of(&caches.with_file_name("replaced")).ok()?.real));
        Ok(Self {
            began: explain::file_time_now(),
            is_revealed: Cell::default(),
            git: RefCell::new(GitGuard::new(dir.clone())),
            stand_ins: RefCell::new(StandIns::new(dir.clone(), temp.known(), saved_dir)),
            machine,
            temp,
            dir,
            layout: OnceCell::new(),
            mask: RefCell::default(),
            running: RefCell::default(),
            tmp_links: RefCell::default(),
            untold: RefCell::default(),
            told: RefCell::default(),
        })
    }

    pub fn is_whole(&self) -> bool {
        self.dir.exists()
    }

    /// Keeps the stand-ins in step. With `compares`, it also undoes what running commands must not do to git.
    pub fn settle(&self, compares: bool) {
        let running = self.running.borrow();
        let blame = |path: &Path, was_exposed: bool| {
            let could = |command: &Rc<Running>| {
                command.rules.access(path) == Access::Write
                    && (was_exposed || !command.covered.iter().any(|covered| covered == path))
            };
            let is_blamed = running.iter().any(could)
                && !running.iter().any(|command| command.rules.opens_git_file(path));
            (compares || was_exposed || !is_blamed).then_some(is_blamed)
        };
        let repair = || {
            let error = self.layout.get().filter(|_| !running.is_empty())?.repair_views().err()?;
            Some(Note::once(format!("The sandbox cannot cover a file that was replaced: {error}")))
        };
        // First, so that no command changes the config between the look at it and its new cover.
        let mut notes = Vec::from_iter(self.git.borrow().has_lost_cover().then(repair).flatten());
        notes.extend(self.git.borrow_mut().settle(blame));
        let is_exposed = |file: &Path| {
            let has_real = |rules: &Rules| rules.reveals_secrets && rules.access(file) == Access::Write;
            running.iter().any(|command| {
                has_real(&command.rules) && !command.rules.granted.iter().any(|path| path == file)
            })
        };
        let moment = Moment { is_between: compares, is_exposed: &is_exposed, mask: &self.mask.borrow() };
        notes.extend(self.stand_ins.borrow_mut().settle(&moment));
        notes.extend(repair());
        self.untold.borrow_mut().extend(notes);
    }

    /// It has the values that the user has added since a program got the real files.
    pub fn mask(&self) -> Mask {
        let mut mask = self.mask.borrow_mut();
        if self.is_revealed.get() {
            self.stand_ins.borrow().add_all_to(&mut mask);
        }
        mask.clone()
    }

    /// Adds a line to the output of the next command that explains.
    pub fn tell(&self, text: String) {
        self.untold.borrow_mut().push(Note::always(text));
    }

    /// What this machine cannot enforce, for the user.
    pub fn gaps(&self) -> Option<String> {
        let (layout, confiner) = (self.layout.get()?, &self.machine.confiner);
        let mut gaps = Vec::new();
        if layout.stage.is_err() && confiner.has_landlock() {
            gaps.push(
                "Without user namespaces, a command can change the mode and times of your files and write to your \
                other terminals. Its changes to git's hooks and config are undone when it ends, not prevented. It can \
                write only those files in /tmp that it names (`/allow /tmp` opens all of it), and its caches start empty.",
            );
        }
        gaps.extend(
            (!confiner.limits_signals())
                .then_some("Before Landlock ABI 6 (Linux 6.12), a command can signal your other processes."),
        );
        (!gaps.is_empty()).then(|| format!("The sandbox is weaker on this machine. {}", gaps.join(" ")))
    }

    fn leave(&self, running: &Rc<Running>) {
        if running.rules.is_confined() {
            let found = Scanner::found(&running.rules, &running.names);
            let is_new = |dir: &Path| is_made_since(dir, running.began);
            found
                .repositories
                .iter()
                .for_each(|repository| self.git.borrow_mut().watch(&running.rules, repository, is_new));
            let is_fresh =
                |file: &&PathBuf| file.metadata().is_ok_and(|found| changed(&found) >= running.began);
            let stand_ins = self.stand_ins.borrow();
            let written = found.secret_files.iter().filter(is_fresh).chain(stand_ins.paths());
            written.for_each(|file| stand_ins.credit(file, &running.text));
        }
        self.settle(true);
        self.running.borrow_mut().retain(|other| !Rc::ptr_eq(other, running));
        self.retarget_pnpm(running, false);
        if self.running.borrow().is_empty() {
            self.tmp_links.take();
        }
    }

    fn retarget_pnpm(&self, running: &Running, is_starting: bool) {
        let shadow = self.layout.get().and_then(|layout| layout.shadow_home.as_ref());
        let uses_pnpm = |command: &Running| {
            ["pnpm", "npm run", "make", "just"].iter().any(|word| command.text.contains(word))
        };
        if let (Some(shadow), Some(home)) = (shadow.filter(|_| uses_pnpm(running)), &running.rules.home) {
            match is_starting {
                true => shadow::retarget_pnpm(&running.rules, home, shadow),
                false => shadow::retarget_pnpm(&running.rules, shadow, home),
            }
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.settle(true);
        // What is left expires with the temp directory.
        _ = remove_tree(&self.dir);
    }
}

impl Entered {
    pub fn sandbox(&self) -> &Rc<Sandbox> {
        &self.sandbox
    }

    pub fn view(&self) -> Option<&View> {
        self.running.as_ref()?.view.as_deref()
    }

    /// bubblewrap could not mount anything in a Landlock domain.
    pub fn is_in_domain(&self) -> bool {
        self.running
            .as_ref()
            .is_some_and(|running| running.rules.is_confined() && !running.is_under_bubblewrap)
    }

    pub fn spawner(&self) -> Option<&Spawner> {
        self.sandbox.layout.get()?.spawner.as_ref().filter(|_| self.is_in_domain())
    }

    /// The lines to add to the command's output, of which `output` is the end.
    pub fn explain(mut self, output: &str, has_failed: bool) -> Vec<String> {
        let Some(running) = self.running.take() else { return Vec::new() };
        self.sandbox.leave(&running);
        let mut notes = self.sandbox.untold.take();
        if running.rules.is_confined() {
            notes.extend(running.explain(output, has_failed));
        }
        let mut told = self.sandbox.told.borrow_mut();
        notes
            .into_iter()
            .filter(|note| !note.is_once || told.insert(note.text.clone()))
            .map(|note| note.text)
            .collect()
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.running.take().inspect(|running| self.sandbox.leave(running));
    }
}

fn is_made_since(path: &Path, time: SystemTime) -> bool {
    path.metadata().and_then(|found| found.created()).is_ok_and(|made| made >= time)
}

/// When a file's content or metadata last changed. Unlike its time of modification, no program can set this.
fn changed(found: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32)
}

//! The sandbox of one session and its subagents: what lasts from one command to the next.

mod caches;
mod explain;
mod git_guard;
mod layout;
mod shadow;
mod snapshot;
mod stand_ins;
mod tmp_links;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashSet,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use caches::Variables;
use dshd_sdk::{
    Context, Error, Result,
    api::sandbox::{NO_SANDBOX, Policy},
};
use git_guard::GitGuard;
use layout::Layout;
use stand_ins::{Shown, StandIns};
use tmp_links::TmpLinks;

use crate::{
    copies::Copies,
    network::Gate,
    rules::{Access, Paths, Rules},
    scan::{Found, Scanner},
    secrets::{Mask, Secret, SecretFile},
    sys::{
        confine::{self, Confiner, Cover, Covers, Spawner, Start, View},
        program::Program,
    },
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
    policy: Policy,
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
        Ok(Self {
            git: RefCell::new(GitGuard::new(dir.clone())),
            stand_ins: RefCell::new(StandIns::new(dir.clone(), temp.known())),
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

    /// The program is still without its arguments.
    pub fn enter(self: &Rc<Self>, mut request: Request) -> Result<(Program, Entered)> {
        self.temp.open_private()?;
        let (rules, session_rules) = (request.rules.clone(), request.session_rules.take());
        let found = Scanner::found(session_rules.as_ref().unwrap_or(&rules), request.policy);
        self.settle(true);
        let mut running = Running {
            rules: rules.clone(),
            policy: request.policy.clone(),
            text: request.argv.join(" "),
            cwd: request.cwd.clone(),
            began: explain::file_time_now(),
            withheld: std::mem::take(&mut request.withheld),
            masked: Vec::new(),
            hidden: found.hidden.iter().cloned().collect(),
            covered: Vec::new(),
            copies: Copies::default(),
            slot: None,
            home_changes: None,
            view: None,
            is_under_bubblewrap: false,
        };
        let stand_ins = self.show_secret_files(&request, &found, &mut running)?;
        let program = match rules.is_confined() {
            true => self.confine(request, &found, stand_ins, &mut running)?,
            false => Program::new(start(&request).command()),
        };
        let running = Rc::new(running);
        self.running.borrow_mut().push(running.clone());
        self.retarget_pnpm(&running, true);
        Ok((program, Entered { sandbox: self.clone(), running: Some(running) }))
    }

    /// Gives the stand-in of each file that has secrets, and masks the values that the command will get.
    fn show_secret_files(
        &self,
        request: &Request,
        found: &Found,
        running: &mut Running,
    ) -> Result<Vec<(PathBuf, PathBuf)>> {
        let (rules, mut stand_ins, mut mask) =
            (&request.rules, self.stand_ins.borrow_mut(), self.mask.borrow_mut());
        let (mut shown, mark) = (Vec::new(), self.temp.revealed_mark());
        let (was_revealed, mut is_revealed) = (mark.exists(), false);
        for file in &found.secret_files {
            let is_real = !rules.is_confined() || rules.reveals(file);
            match stand_ins.show(file).context(file.display())? {
                Shown::Real => {}
                Shown::Nothing => running.hidden.extend((!is_real).then(|| file.clone())),
                Shown::StandIn(path) => {
                    running.masked.extend((!is_real).then(|| file.clone()));
                    shown.push((file.clone(), path));
                    is_revealed |= is_real;
                    if is_real || was_revealed {
                        stand_ins.add_to(&mut mask, file);
                    }
                }
            }
        }
        if is_revealed && !was_revealed {
            fs::write(&mark, "").context(mark.display())?;
        }
        // git needs the credentials in a remote's URL, so they are only kept out of the output.
        let configs = rules
            .repository
            .iter()
            .filter_map(|repository| SecretFile::read(&repository.common.join("config")).ok());
        let in_config = configs.flat_map(SecretFile::credentials);
        in_config.chain(request.excepted.iter().cloned()).for_each(|secret| mask.add(&secret));
        Ok(shown)
    }

    fn confine(
        &self,
        mut request: Request,
        found: &Found,
        stand_ins: Vec<(PathBuf, PathBuf)>,
        running: &mut Running,
    ) -> Result<Program> {
        let (machine, rules) = (&*self.machine, &*request.rules.clone());
        let layout = match self.layout.get() {
            Some(layout) => layout,
            None => {
                let made = Layout::new(machine, &self.temp.private, rules, &request.env)?;
                self.layout.get_or_init(|| made)
            }
        };
        let (mut paths, mut links) = (rules.present.clone(), Vec::new());
        for (file, _) in
            stand_ins.iter().filter(|(file, _)| layout.shadow_home.is_some() && rules.is_unnamed(file))
        {
            links.push((file.clone(), self.stand_ins.borrow().link(file, rules.reveals(file))?));
        }
        layout.redirect(machine, rules, &links, &mut request.env, &mut paths)?;
        (running.copies, running.home_changes) = (layout.copies.clone(), layout.home_changes(rules));
        running.slot = Some(layout.slot.dir.clone());
        found
            .repositories
            .iter()
            .for_each(|repository| self.git.borrow_mut().watch(rules, repository, |_| false));

        let is_lasting = machine.cache_dir.is_some();
        let cover =
            |(file, stand_in): (PathBuf, PathBuf)| match is_lasting && rules.access(&file) == Access::Write {
                true => (file, Cover::Writable(stand_in)),
                false => (file, Cover::ReadOnly(stand_in)),
            };
        let mut more: Covers =
            stand_ins.into_iter().filter(|(file, _)| running.masked.contains(file)).map(cover).collect();
        more.extend(running.hidden.iter().map(|file| (file.clone(), Cover::Unreadable)));
        let start = start(&request);
        let Ok(stage) = &layout.stage else {
            let tmp = Copies::tmp(&self.temp.private);
            if is_lasting && paths.contains_key(&tmp.changes) {
                self.tmp_links.borrow_mut().add(&tmp, &running.text);
            }
            return self.without_view(rules, paths, more, &start, running);
        };
        if rules.access(&self.temp.private) == Access::Write {
            paths.insert(self.temp.private.clone(), Access::Read);
        }
        let of_git = self.git.borrow_mut().covers(rules).context("guarding git's hooks and config")?;
        running.covered = of_git.keys().cloned().collect();
        let fixed =
            paths.clone().into_iter().chain(of_git.keys().map(|path| (path.clone(), Access::Read))).collect();
        more.extend(of_git);
        let view = layout.view(machine, stage, rules, &paths, layout::plan(&paths, &fixed, more))?;
        running.view = Some(view.clone());
        machine.confiner.in_view(view, &start)
    }

    /// With Landlock alone if that is enough, and otherwise with bubblewrap.
    fn without_view(
        &self,
        rules: &Rules,
        paths: Paths,
        more: Covers,
        start: &Start,
        running: &mut Running,
    ) -> Result<Program> {
        let confiner = &self.machine.confiner;
        let hidden: Paths =
            paths.clone().into_iter().chain(more.keys().map(|file| (file.clone(), Access::Hidden))).collect();
        let hole = confiner.hole(&hidden);
        if confiner.has_landlock() && hole.is_none() {
            return confiner.with_landlock(&hidden, rules.permission, start);
        }
        let Err(why) = confiner.check_bubblewrap() else {
            running.is_under_bubblewrap = true;
            return confiner.with_bubblewrap(&layout::plan(&paths, &paths, more), start);
        };
        Err(match hole.filter(|_| confiner.has_landlock()) {
            Some(file) if running.masked.iter().any(|masked| masked == file) => Error::new(
                NO_SANDBOX,
                format!(
                    "the command was not run: {} holds secrets, and keeping them from programs needs a mount namespace, \
                    which cannot be made here. Run it again with sandbox_allow: [\"secrets\"], which asks the user once. \
                    The values then stay masked in the output.",
                    file.display()
                ),
            ),
            Some(hole) => confine::refusal(
                &format!("protecting {} needs a mount namespace, which cannot be made here", hole.display()),
                "allow unprivileged user namespaces, move that path out of the workspace, or stop hiding it \
                 (`lift.hidden` and `lift.hidden_names` in the config of `sandbox`)",
                &why,
            ),
            None => confine::refusal(
                "Landlock is missing or too old",
                "use Linux 6.2 or later with Landlock enabled",
                &why,
            ),
        })
    }

    /// Keeps the stand-ins in step. With `compares`, it also undoes what running commands must not do to git.
    pub fn settle(&self, compares: bool) {
        let running = self.running.borrow();
        let blame = |path: &Path| {
            let could = |command: &Rc<Running>| {
                command.rules.access(path) == Access::Write
                    && !command.covered.iter().any(|covered| covered == path)
            };
            let is_blamed = running.iter().any(could)
                && !running.iter().any(|command| command.rules.opens_git_file(path));
            (compares || !is_blamed).then_some(is_blamed)
        };
        let mut notes = self.git.borrow_mut().settle(blame);
        notes.extend(self.stand_ins.borrow_mut().settle());
        if let Some(Err(error)) = self.layout.get().filter(|_| !running.is_empty()).map(Layout::repair_views)
        {
            notes.push(Note::once(format!("The sandbox cannot cover a file that was replaced: {error}")));
        }
        self.untold.borrow_mut().extend(notes);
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
                write only those files in /tmp that it names, and its caches start empty.",
            );
        }
        gaps.extend(
            (!confiner.limits_signals())
                .then_some("Before Linux 6.12, a command can signal your other processes."),
        );
        (!gaps.is_empty()).then(|| format!("The sandbox is weaker on this machine. {}", gaps.join(" ")))
    }

    fn leave(&self, running: &Rc<Running>) {
        if running.rules.is_confined() {
            let found = Scanner::found(&running.rules, &running.policy);
            let is_new = |dir: &Path| {
                dir.metadata().and_then(|found| found.created()).is_ok_and(|made| made >= running.began)
            };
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

    pub fn mask(&self) -> Mask {
        self.sandbox.mask.borrow().clone()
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

fn start<'a>(request: &'a Request) -> Start<'a> {
    Start { program: request.program, cwd: &request.cwd, env: &request.env, gate: request.gate }
}

/// When a file's content or metadata last changed. Unlike its time of modification, no program can set this.
fn changed(found: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32)
}

//! The thread that reads config and plugins again when asked, and watches their files.

use std::{
    fs::File,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use dshd_protocol::{
    Context, Error, Json, Result,
    kernel::{ConfigChange, ConfigSet, PresetCheck},
};
use foldhash::HashSet;
use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{
    config::{Loaded, Loader, Undo, Watches},
    events::{Event, Events},
    kernel::{CallId, Input, Mount, Presence, is_shortage},
    setup::Setup,
};

/// A burst of changes is over after this much quiet, or after `LONGEST_BURST`.
const QUIET: Duration = Duration::from_millis(40);
const LONGEST_BURST: Duration = Duration::from_secs(2);

/// Between looks at a save that is under way. A private daemon has no watcher to tell it of the end.
const SAVE_POLL: Duration = Duration::from_millis(100);

/// Between tries, while descriptors, watches or memory are short.
const SHORTAGE_RETRY: Duration = Duration::from_secs(1);

pub(crate) enum Job {
    /// Makes the change, if there is one, and reads everything.
    Load {
        call: Option<CallId>,
        change: Option<ConfigSet>,
        reload: Option<String>,
        mounted: Vec<(String, Mount)>,
    },
    /// Makes the spec of an entry that is being mounted.
    Resolve(Box<Mounting>),
    /// Answers `preset/check`.
    Check { call: CallId, draft: PresetCheck },
    /// Answers `config/get`.
    Get { call: CallId, key: String },
    /// Answers `config/entry`.
    GetEntry { call: CallId, id: String },
    /// Makes the edits of a `config/change`, and reads everything.
    Change { call: CallId, change: ConfigChange, mounted: Vec<(String, Mount)> },
    /// Takes them back, and answers with the cause.
    Undo { call: CallId, undo: Undo, cause: Error, mounted: Vec<(String, Mount)> },
    /// From the watcher.
    FileEvent(notify::Result<notify::Event>),
    /// A program has answered `--manifest`.
    ManifestRead,
}

pub(crate) struct Mounting {
    pub call: CallId,
    pub id: String,
    pub mount: Mount,
    pub since: Instant,
}

pub(crate) struct Reloader(mpsc::Sender<Job>);

impl Reloader {
    /// Also returns the first reading of the files.
    pub fn start(setup: Setup, watching: bool, events: Events) -> Result<(Self, Loaded)> {
        let (jobs, queue) = mpsc::channel();
        let sender = jobs.clone();
        let mut loader = Loader::new(setup, Some(Arc::new(move || _ = sender.send(Job::ManifestRead))));
        let loaded = loader.load([], true)?;
        let (file_events, watches) = (watching.then(|| jobs.clone()), loaded.watches.clone());
        let retry = has_shortage(&loaded).then(|| Instant::now() + SHORTAGE_RETRY);
        std::thread::spawn(move || {
            let (watcher, watched, warned, mountings, resolved, burst) = Default::default();
            let mut worker = Worker {
                loader,
                events,
                file_events,
                watcher,
                watches,
                watched,
                warned,
                mountings,
                resolved,
                burst,
                retry,
            };
            worker.rewatch();
            worker.run(&queue);
        });
        Ok((Self(jobs), loaded))
    }

    pub fn submit(&self, job: Job) {
        _ = self.0.send(job);
    }
}

struct Worker {
    loader: Loader,
    events: Events,
    /// Where the watcher reports. With none, no files are watched.
    file_events: Option<mpsc::Sender<Job>>,
    watcher: Option<RecommendedWatcher>,
    watches: Watches,
    watched: HashSet<PathBuf>,
    /// The log has been told that watches are short.
    warned: bool,
    /// Those that wait for a manifest.
    mountings: Vec<Mounting>,
    /// Recent mounts that restrict. A load that was asked for before the kernel took one in would miss
    /// it, and leave it with the restrictions of the config before.
    resolved: Vec<(Instant, String, Mount)>,
    /// When the burst of changes began, and when it will count as over.
    burst: Option<(Instant, Instant)>,
    /// When to read and watch again, after a shortage.
    retry: Option<Instant>,
}

impl Worker {
    fn run(&mut self, queue: &mpsc::Receiver<Job>) {
        let mut polled = Instant::now();
        loop {
            let wait =
                self.burst.map_or(Duration::MAX, |(_, over)| over.saturating_duration_since(Instant::now()));
            let polls = self.watches.saves.is_waiting() || !self.mountings.is_empty() || self.retry.is_some();
            match queue.recv_timeout(if polls { wait.min(SAVE_POLL) } else { wait }) {
                Ok(job) => self.work(job),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if polled.elapsed() >= SAVE_POLL {
                polled = Instant::now();
                self.resolve_waiting();
                if self.watches.saves.take_due() {
                    self.schedule_reload();
                }
            }
            if self.retry.take_if(|due| *due <= Instant::now()).is_some() {
                self.loader.retry_shortages();
                self.schedule_reload();
            }
            if self.burst.take_if(|(_, over)| *over <= Instant::now()).is_some() {
                self.events.send_blocking(Event::FilesChanged);
            }
        }
    }

    fn work(&mut self, job: Job) {
        match job {
            Job::Load { call, change, reload, mounted } => {
                if call.is_some() && change.is_none() {
                    self.loader.retry_failures();
                }
                let changed = change.as_ref().map_or(Ok(()), |change| self.loader.set(change));
                let is_plain = reload.is_none() && change.is_none();
                let refusal = changed.and_then(|()| self.apply(mounted, call.is_some(), reload));
                let outcome = refusal.and_then(|refusal| {
                    refusal.filter(|_| is_plain).map_or(Ok(Json::null()), |why| Err(Error::failed(why)))
                });
                if let Some(call) = call {
                    self.answer(call, outcome);
                }
            }
            Job::Change { call, change, mounted } => {
                let changed = self.loader.change(&change).and_then(|mut changed| {
                    if !change.preview {
                        let refusal = self.apply(mounted, true, None)?;
                        let note =
                            |why| format!("the edit is not applied, and the config stays as it was: {why}");
                        changed.effects.notes.extend(refusal.map(note));
                    }
                    Ok(changed)
                });
                self.events.send_blocking(Event::Changed(call, Box::new(changed)));
            }
            Job::Undo { call, undo, cause, mounted } => {
                let undone = self.loader.undo(&undo).and_then(|()| self.apply(mounted, true, None));
                let message = match undone {
                    Ok(_) => format!("nothing was changed: {cause}"),
                    Err(error) => format!("{cause}; the old value could not be put back: {error}"),
                };
                self.answer(call, Err(Error { message, ..cause }));
            }
            Job::GetEntry { call, id } => {
                let entry = self.loader.entry(&id).map(|entry| Json::of(&entry));
                self.answer(call, entry);
            }
            Job::Resolve(mounting) => self.resolve(*mounting),
            Job::ManifestRead => {
                self.resolve_waiting();
                self.events.send_blocking(Event::FilesChanged);
            }
            Job::Check { call, draft } => {
                let checked = self.loader.check_preset(&draft).map(|()| Json::null());
                self.answer(call, checked);
            }
            Job::Get { call, key } => {
                let value = self.loader.get(&key).map(|value| Json::of(&value));
                self.answer(call, value);
            }
            Job::FileEvent(Ok(event)) if !event.need_rescan() => {
                if event.kind.is_remove()
                    || matches!(event.kind, notify::EventKind::Modify(notify::event::ModifyKind::Name(_)))
                {
                    // The watches went with the folder, and a new one of that name needs its own.
                    self.watched.retain(|dir| !event.paths.iter().any(|path| dir.starts_with(path)));
                }
                if event.paths.iter().any(|path| self.watches.covers(path)) {
                    self.schedule_reload();
                }
                return;
            }
            Job::FileEvent(_) => return self.schedule_reload(),
        }
        self.rewatch();
    }

    /// Reads everything, and hands it to the kernel. Gives the problem for which the last good layers were used.
    fn apply(
        &mut self,
        mut mounted: Vec<(String, Mount)>,
        is_asked: bool,
        reload: Option<String>,
    ) -> Result<Option<String>> {
        self.resolved
            .retain(|(_, id, mount)| !mounted.iter().any(|known| (&known.0, &known.1) == (id, mount)));
        self.resolved.retain(|(time, ..)| time.elapsed() < LONGEST_BURST);
        mounted.extend(self.resolved.iter().map(|(_, id, mount)| (id.clone(), mount.clone())));
        let loaded = self.load(mounted, is_asked)?;
        let refusal = loaded.refusal.clone();
        self.watches = loaded.watches.clone();
        self.events.send_blocking(Event::Loaded { loaded: Box::new(loaded), reload });
        Ok(refusal)
    }

    fn answer(&self, call: CallId, outcome: Result<Json>) {
        self.events.send_blocking(Event::Input(Input::Answer(call, outcome)));
    }

    /// With no descriptors a folder looks empty, and its plugins would be taken for removed. So such
    /// a reading is not used.
    fn load(&mut self, mounted: Vec<(String, Mount)>, is_asked: bool) -> Result<Loaded> {
        let can_open = || File::open("/dev/null").map(drop).context("the config cannot be read for now");
        let loaded = can_open().and_then(|()| self.loader.load(mounted, is_asked));
        let loaded = loaded.and_then(|loaded| can_open().map(|()| loaded));
        if loaded.as_ref().map_or_else(|error| is_shortage(&error.message), has_shortage) {
            self.retry_soon();
        }
        loaded
    }

    fn retry_soon(&mut self) {
        self.retry.get_or_insert_with(|| Instant::now() + SHORTAGE_RETRY);
    }

    fn resolve_waiting(&mut self) {
        std::mem::take(&mut self.mountings).into_iter().for_each(|mounting| self.resolve(mounting));
    }

    fn resolve(&mut self, mounting: Mounting) {
        let spec = self.loader.resolve(mounting.id.clone(), mounting.mount.clone(), &mut self.watches);
        // A program that changes its own code whenever it is asked would be asked for ever.
        if spec.presence == Presence::Awaited && mounting.since.elapsed() < 2 * self.loader.timeout() {
            return self.mountings.push(mounting);
        }
        if spec.problem.as_deref().is_some_and(is_shortage) {
            self.retry_soon();
        }
        self.resolved.retain(|(time, ..)| time.elapsed() < LONGEST_BURST);
        if spec.restricts && spec.problem.is_none() {
            self.resolved.push((Instant::now(), mounting.id, mounting.mount));
        }
        self.events.send_blocking(Event::Input(Input::Resolved(mounting.call, Box::new(spec))));
    }

    fn schedule_reload(&mut self) {
        let now = Instant::now();
        let began = self.burst.map_or(now, |(began, _)| began);
        self.burst = Some((began, (now + QUIET).min(began + LONGEST_BURST)));
    }

    /// While watches are short, the files are read at each retry instead.
    fn rewatch(&mut self) {
        match self.try_rewatch() {
            Ok(()) => self.warned = false,
            Err(error) => {
                if !std::mem::replace(&mut self.warned, true) {
                    tracing::warn!("files cannot be watched, so they are read each second: {error}");
                }
                self.retry_soon();
            }
        }
    }

    /// Fails only for a shortage.
    fn try_rewatch(&mut self) -> notify::Result<()> {
        let Some(file_events) = self.file_events.clone() else { return Ok(()) };
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            None => {
                let changes = Config::default().with_event_kinds(EventKindMask::CORE);
                let report = move |event| _ = file_events.send(Job::FileEvent(event));
                self.watcher.insert(RecommendedWatcher::new(report, changes)?)
            }
        };
        let wanted = self.watches.folders();
        // A folder that is gone has lost its watch already.
        self.watched.extract_if(|dir| !wanted.contains(dir)).for_each(|dir| _ = watcher.unwatch(&dir));
        let (known, mut outcome) = (self.watched.len(), Ok(()));
        for dir in wanted.into_iter().filter(|dir| !self.watched.contains(dir)).collect::<Vec<_>>() {
            match watcher.watch(&dir, RecursiveMode::NonRecursive) {
                Err(error)
                    if matches!(error.kind, ErrorKind::MaxFilesWatch) || is_shortage(&error.to_string()) =>
                {
                    outcome = Err(error);
                    continue;
                }
                Err(error) if !matches!(error.kind, ErrorKind::PathNotFound) => {
                    tracing::warn!("changes to files may go unnoticed, so use `dshd plugin reload`: {error}");
                }
                _ => {}
            }
            self.watched.insert(dir);
        }
        // A file may have changed between its reading and its watch.
        if self.watched.len() > known {
            self.schedule_reload();
        }
        outcome
    }
}

fn has_shortage(Loaded { tree, problems, .. }: &Loaded) -> bool {
    let in_presets = tree.presets.values().flat_map(|preset| &preset.entries);
    let specs = tree.entries.iter().chain(&tree.mounted).chain(in_presets);
    let of_presets = tree.presets.values().filter_map(|preset| preset.problem.as_ref());
    let mut all = specs.filter_map(|spec| spec.problem.as_ref()).chain(of_presets).chain(problems);
    all.any(|problem| is_shortage(problem))
}

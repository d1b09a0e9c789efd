//! The thread that reads config and plugins again when asked, and watches their files.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use dshd_protocol::{
    Error, Json, Result,
    kernel::{ConfigSet, PresetCheck},
};
use foldhash::HashSet;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{
    Setup,
    config::{Loaded, Loader, Watches},
    kernel::{CallId, Input, Mount, Presence},
    server::{Event, Events},
};

/// A burst of changes is over after this much quiet, or after `LONGEST_BURST`.
const QUIET: Duration = Duration::from_millis(40);
const LONGEST_BURST: Duration = Duration::from_secs(2);

/// Between looks at a save that is under way. A private daemon has no watcher to tell it of the end.
const SAVE_POLL: Duration = Duration::from_millis(100);

pub(crate) enum Job {
    /// Makes the change, if there is one, and reads everything.
    Load {
        call: Option<CallId>,
        change: Option<ConfigSet>,
        reload: Option<String>,
        mounted: Vec<(String, Mount)>,
    },
    Resolve(Box<Mounting>),
    Check {
        call: CallId,
        draft: PresetCheck,
    },
    Get {
        call: CallId,
        key: String,
    },
    Noticed(notify::Result<notify::Event>),
    /// A program has answered `--manifest`.
    Learnt,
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
        let learnt = jobs.clone();
        let mut loader = Loader::new(setup, Some(Arc::new(move || _ = learnt.send(Job::Learnt))));
        let loaded = loader.load([], true)?;
        let (noticed, watches) = (jobs.clone(), loaded.watches.clone());
        std::thread::spawn(move || {
            let changes = Config::default().with_event_kinds(EventKindMask::CORE);
            let watcher = watching.then(|| {
                RecommendedWatcher::new(move |event| _ = noticed.send(Job::Noticed(event)), changes)
            });
            let watcher = watcher.and_then(|watcher| watcher.inspect_err(unwatched).ok());
            let (watched, mountings, resolved) = Default::default();
            let mut worker =
                Worker { loader, events, watcher, watches, watched, mountings, resolved, burst: None };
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
    watcher: Option<RecommendedWatcher>,
    watches: Watches,
    watched: HashSet<PathBuf>,
    /// Those that wait for a manifest.
    mountings: Vec<Mounting>,
    /// Recent mounts that restrict. A load that was asked for before the kernel took one in would miss
    /// it, and leave it with the restrictions of the config before.
    resolved: Vec<(Instant, String, Mount)>,
    /// When the burst of changes began, and when it will count as over.
    burst: Option<(Instant, Instant)>,
}

impl Worker {
    fn run(&mut self, queue: &mpsc::Receiver<Job>) {
        let mut polled = Instant::now();
        loop {
            let wait =
                self.burst.map_or(Duration::MAX, |(_, over)| over.saturating_duration_since(Instant::now()));
            let polls = self.watches.saves.is_waiting() || !self.mountings.is_empty();
            match queue.recv_timeout(if polls { wait.min(SAVE_POLL) } else { wait }) {
                Ok(job) => self.work(job),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if polled.elapsed() >= SAVE_POLL {
                polled = Instant::now();
                self.resolve_waiting();
                if self.watches.saves.take_due() {
                    self.stir();
                }
            }
            if self.burst.take_if(|(_, over)| *over <= Instant::now()).is_some() {
                self.events.send_blocking(Event::FilesChanged);
            }
        }
    }

    fn work(&mut self, job: Job) {
        match job {
            Job::Load { call, change, reload, mut mounted } => {
                self.resolved.retain(|(_, id, mount)| {
                    !mounted.iter().any(|known| (&known.0, &known.1) == (id, mount))
                });
                self.resolved.retain(|(time, ..)| time.elapsed() < LONGEST_BURST);
                mounted.extend(self.resolved.iter().map(|(_, id, mount)| (id.clone(), mount.clone())));
                if call.is_some() && change.is_none() {
                    self.loader.forgive();
                }
                let changed = change.as_ref().map_or(Ok(()), |change| self.loader.set(change));
                let outcome =
                    changed.and_then(|()| self.loader.load(mounted, call.is_some())).and_then(|loaded| {
                        let refusal = loaded.refusal.clone().filter(|_| reload.is_none() && change.is_none());
                        self.watches = loaded.watches.clone();
                        self.events.send_blocking(Event::Loaded { loaded: Box::new(loaded), reload });
                        refusal.map_or(Ok(Json::null()), |refusal| Err(Error::failed(refusal)))
                    });
                call.into_iter().for_each(|call| {
                    self.events.send_blocking(Event::Input(Input::Answer(call, outcome.clone())))
                });
            }
            Job::Resolve(mounting) => self.resolve(*mounting),
            Job::Learnt => {
                self.resolve_waiting();
                self.events.send_blocking(Event::FilesChanged);
            }
            Job::Check { call, draft } => {
                let checked = self.loader.check_preset(&draft).map(|()| Json::null());
                self.events.send_blocking(Event::Input(Input::Answer(call, checked)));
            }
            Job::Get { call, key } => {
                let value = self.loader.get(&key).map(|value| Json::of(&value));
                self.events.send_blocking(Event::Input(Input::Answer(call, value)));
            }
            Job::Noticed(Ok(event)) if !event.need_rescan() => {
                if event.kind.is_remove()
                    || matches!(event.kind, notify::EventKind::Modify(notify::event::ModifyKind::Name(_)))
                {
                    // The watches went with the folder, and a new one of that name needs its own.
                    self.watched.retain(|dir| !event.paths.iter().any(|path| dir.starts_with(path)));
                }
                if event.paths.iter().any(|path| self.watches.covers(path)) {
                    self.stir();
                }
                return;
            }
            Job::Noticed(_) => return self.stir(),
        }
        self.rewatch();
    }

    fn resolve_waiting(&mut self) {
        std::mem::take(&mut self.mountings).into_iter().for_each(|mounting| self.resolve(mounting));
    }

    fn resolve(&mut self, mounting: Mounting) {
        let spec = self.loader.resolve(mounting.id.clone(), mounting.mount.clone(), &mut self.watches);
        // A program that changes its own code whenever it is asked would be asked for ever.
        if spec.presence == Presence::Awaited && mounting.since.elapsed() < 2 * self.loader.patience() {
            return self.mountings.push(mounting);
        }
        self.resolved.retain(|(time, ..)| time.elapsed() < LONGEST_BURST);
        if spec.restricts && spec.problem.is_none() {
            self.resolved.push((Instant::now(), mounting.id, mounting.mount));
        }
        self.events.send_blocking(Event::Input(Input::Resolved(mounting.call, Box::new(spec))));
    }

    fn stir(&mut self) {
        let now = Instant::now();
        let began = self.burst.map_or(now, |(began, _)| began);
        self.burst = Some((began, (now + QUIET).min(began + LONGEST_BURST)));
    }

    fn rewatch(&mut self) {
        let Some(watcher) = &mut self.watcher else { return };
        let wanted = self.watches.folders();
        self.watched.difference(&wanted).for_each(|dir| _ = watcher.unwatch(dir));
        let new: Vec<&PathBuf> = wanted.difference(&self.watched).collect();
        new.iter().for_each(|dir| _ = watcher.watch(dir, RecursiveMode::NonRecursive).inspect_err(unwatched));
        // A file may have changed between its reading and its watch.
        if !new.is_empty() {
            self.stir();
        }
        self.watched = wanted;
    }
}

fn unwatched(error: &notify::Error) {
    if !matches!(error.kind, notify::ErrorKind::PathNotFound) {
        tracing::warn!("changes to files may go unnoticed, so use `dshd plugin reload`: {error}");
    }
}

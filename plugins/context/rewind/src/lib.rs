//! Takes the conversation and the files back to before a turn.
//!
//! The files get a snapshot when a turn first acts, so a turn that only reads costs nothing, and no
//! later step waits for this plugin.

mod calls;
mod commands;
mod deleted;
mod go;
mod job;
mod past;
pub mod worker;
mod workspace;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use calls::Calls;
use dshd_sdk::{
    Code, Cx, Declare, Plugin, Result,
    api::{
        agents::{Acting, SessionData, TurnEnded, scope_of},
        log::Notice,
        rewind::{GetDiff, ListRewinds, ListTurns, PastRewind, PastTurn, TurnDiff},
        sessions::{Append, GetState},
    },
    kernel::{Initialize, Level, ROOT},
    wire,
};
use job::{DiffRequest, Task};
use past::{Missed, Past, Taken};
use tokio::sync::{Mutex, OwnedMutexGuard};
use workspace::Workspace;

pub struct Rewind {
    config: Config,
    home: PathBuf,
    /// The folder of the snapshots.
    root: PathBuf,
    id: String,
    /// One piece of work at a time in a workspace. So a turn that starts during a rewind acts after it.
    locks: RefCell<HashMap<String, Weak<Mutex<()>>>>,
    /// By session, the turn whose end needs a snapshot. Without one, its diff runs up to the next.
    acting: RefCell<HashMap<String, u32>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Patterns as in .gitignore, for what is left out besides what git ignores.
    exclude: Vec<String>,
    /// A larger file is left out.
    max_file_bytes: u64,
    /// With more new and changed files or bytes than these, there is no snapshot.
    max_files: usize,
    max_bytes: u64,
    /// Past this size, a directory's oldest snapshots are removed.
    max_store_bytes: u64,
    /// For one snapshot or diff.
    timeout_ms: u64,
    #[schemars(range(min = 1000, max = 8388608))]
    max_diff_bytes: usize,
    /// A directory's snapshots are removed when it has had none for so long.
    #[schemars(range(min = 1))]
    keep_days: u32,
    /// Where git is looked for. It runs outside the sandbox, so name no folder that the model can write.
    path: String,
    /// The executable where the files are. Set it only if another program than dshd provides `subprocess`.
    dshd: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            exclude: ["node_modules/", ".venv/", "__pycache__/", "/target/"].map(String::from).into(),
            max_file_bytes: 16 << 20,
            max_files: 50_000,
            max_bytes: 500 << 20,
            max_store_bytes: 2 << 30,
            timeout_ms: 30_000,
            max_diff_bytes: 2 << 20,
            keep_days: 30,
            path: "/usr/local/bin:/usr/bin:/bin".to_owned(),
            dshd: "/proc/self/exe".to_owned(),
        }
    }
}

impl Plugin for Rewind {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions"]).optional(&["agents", "sandbox", "subprocess"]);
        declare.serve(Self::turns).serve(Self::rewinds).serve(Self::to).serve(Self::undo).serve(Self::diff);
        declare.add(commands::declare);
        // It may wait for a rewind, and a snapshot has a time limit of its own.
        declare.listen("before", Self::before).timeout_ms(0);
        declare.listen("after", Self::after);
        declare.listen("deleted", Self::deleted).guard();
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (locks, acting) = Default::default();
        Ok(Self { config, home: init.home, root: init.data_dir, id: init.id, locks, acting })
    }
}

/// A session's workspace, with its lock held.
struct Locked<'a> {
    data: SessionData,
    workspace: Workspace<'a>,
    _lock: OwnedMutexGuard<()>,
}

impl Rewind {
    async fn before(&self, cx: Cx, Acting { session, turn }: Acting) -> Result<()> {
        // A subagent acts for the user's own session, whose turn may itself only read.
        let (cx, session, turn) = match cx.scope_data::<SessionData>().await?.ancestors.into_iter().next() {
            Some(top) => {
                (cx.within(scope_of(&top)), top.clone(), cx.call(GetState { session: top }).await?.turns)
            }
            None => (cx, session, turn),
        };
        let locked = self.enter(&cx).await?;
        if self.acting.borrow().get(&session) == Some(&turn) {
            return Ok(());
        }
        // The turn before may still be waiting for the lock.
        let unfinished = self.acting.borrow().get(&session).copied().filter(|last| *last < turn);
        self.finish(&locked, unfinished).await;
        if let Err(error) = self.forget_queued(&locked.workspace).await {
            cx.log(Level::Warn, format!("the snapshots of a deleted session are still there: {error}"));
        }
        let events = match take(&locked.workspace, turn, false).await {
            Ok(taken) => {
                self.acting.borrow_mut().insert(session.clone(), turn);
                vec![taken.into()]
            }
            Err(error) if error.code == Code::CANCELLED => return Err(error),
            Err(error) => {
                vec![Missed { turn }.into(), Notice::once(format!("The files cannot be rewound: {error}"))]
            }
        };
        cx.call(Append::new(&session, events)).await.map(drop)
    }

    async fn after(&self, cx: Cx, TurnEnded { session, end }: TurnEnded) -> Result<()> {
        if self.acting.borrow().contains_key(&session) {
            self.finish(&self.enter(&cx).await?, Some(end.turn)).await;
        }
        Ok(())
    }

    /// Takes the snapshot after a turn that has ended, if that is still due.
    async fn finish(&self, Locked { data, workspace, .. }: &Locked<'_>, turn: Option<u32>) {
        let Some(turn) = turn.filter(|turn| self.acting.borrow().get(&data.session) == Some(turn)) else {
            return;
        };
        self.acting.borrow_mut().remove(&data.session);
        // The session may close at any moment now.
        if let Ok(taken) = take(workspace, turn, true).await {
            _ = workspace.cx.call(Append::new(&data.session, [taken])).await;
        }
    }

    async fn turns(&self, cx: Cx, ListTurns { session }: ListTurns) -> Result<Vec<PastTurn>> {
        Ok(Past::read(&cx, &session).await?.turns.into_iter().map(|turn| turn.summary).collect())
    }

    async fn rewinds(&self, cx: Cx, ListRewinds { session }: ListRewinds) -> Result<Vec<PastRewind>> {
        Ok(Past::read(&cx, &session).await?.rewinds.into_iter().map(|rewind| rewind.summary).collect())
    }

    async fn diff(&self, cx: Cx, GetDiff { session, turn }: GetDiff) -> Result<TurnDiff> {
        let cx = in_session(&cx, &session);
        let locked = self.enter(&cx).await?;
        let state = cx.call(GetState { session: session.clone() }).await?;
        self.finish(&locked, state.ended.map(|end| end.turn)).await;
        let past = Past::read(&cx, &session).await?;
        let index = turn.map(|turn| past.index_of(turn)).transpose()?;
        let index = index.or_else(|| past.turns.iter().rposition(|turn| turn.summary.acted));
        let Some(index) = index.filter(|index| past.turns[*index].summary.acted) else {
            return Ok(TurnDiff::default());
        };
        let mut snapshots = past.marks_from(index)?.iter().map(|mark| mark.snapshot.clone());
        let Some(from) = snapshots.next() else { return Ok(TurnDiff::default()) };
        let calls = Calls::read(&cx, &locked.data, past.turns[index].time).await?;
        locked.workspace.run(Task::Diff(DiffRequest { from, to: snapshots.next(), calls })).await
    }

    /// `cx` is in the session's scope.
    async fn enter<'a>(&'a self, cx: &'a Cx) -> Result<Locked<'a>> {
        let data: SessionData = cx.scope_data().await?;
        let workspace = Workspace::new(self, cx, &data.session, &data.cwd, data.remote.clone());
        Ok(Locked { _lock: self.lock(&workspace.name).lock_owned().await, data, workspace })
    }

    fn lock(&self, workspace: &str) -> Arc<Mutex<()>> {
        let mut locks = self.locks.borrow_mut();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(workspace).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(workspace.to_owned(), Arc::downgrade(&lock));
        lock
    }
}

async fn take(workspace: &Workspace<'_>, turn: u32, after: bool) -> Result<Taken> {
    let id = match workspace.run(Task::Snapshot).await {
        Err(error) if error.is_interruption() => workspace.run(Task::Snapshot).await,
        taken => taken,
    };
    Ok(Taken { turn, after, files: workspace.snapshot(id?) })
}

fn in_session(cx: &Cx, session: &str) -> Cx {
    if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx.clone() }
}

//! Takes the conversation and the files back to before a turn.
//!
//! The files get a snapshot when a turn first acts, so a turn that only reads costs nothing.

mod actors;
mod calls;
mod commands;
mod deleted;
mod diffs;
mod go;
mod job;
mod past;
mod sys;
pub mod worker;
mod workspace;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use actors::Actor;
use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        agents::{SessionData, scope_of},
        rewind::{ListRewinds, ListTurns, PastRewind, PastTurn},
    },
    kernel::{Initialize, ROOT},
    wire,
};
use past::Past;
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
    /// By session.
    actors: RefCell<HashMap<String, Actor>>,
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
    /// A snapshot copies so many bytes of new git objects, and makes hard links to the rest.
    copy_object_bytes: u64,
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
            copy_object_bytes: 32 << 20,
            timeout_ms: 30_000,
            max_diff_bytes: 2 << 20,
            keep_days: 30,
            path: "/usr/local/bin:/usr/bin:/bin".to_owned(),
            dshd: sys::OWN_EXECUTABLE.to_owned(),
        }
    }
}

impl Plugin for Rewind {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions"]).optional(&["agents", "fs", "sandbox", "subprocess"]);
        declare.serve(Self::turns).serve(Self::rewinds).serve(Self::to).serve(Self::undo);
        declare.add(commands::declare).add(diffs::declare);
        declare.listen("acting", Self::acting);
        // These may wait for a rewind, and a snapshot has a time limit of its own.
        declare.listen("starting", Self::starting).timeout_ms(0);
        declare.listen("stopping", Self::stopping).priority(i32::MIN).timeout_ms(0);
        declare.listen("ended", Self::ended).timeout_ms(0);
        declare.listen("deleted", Self::deleted).guard();
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (locks, actors) = Default::default();
        Ok(Self { config, home: init.home, root: init.data_dir, id: init.id, locks, actors })
    }
}

/// A session's workspace, with its lock held.
struct Locked<'a> {
    data: SessionData,
    workspace: Workspace<'a>,
    _lock: OwnedMutexGuard<()>,
}

impl Rewind {
    async fn turns(&self, cx: Cx, ListTurns { session }: ListTurns) -> Result<Vec<PastTurn>> {
        Ok(cx.fold::<Past>(&session).await?.turns.into_iter().map(|turn| turn.summary).collect())
    }

    async fn rewinds(&self, cx: Cx, ListRewinds { session }: ListRewinds) -> Result<Vec<PastRewind>> {
        Ok(cx.fold::<Past>(&session).await?.rewinds.into_iter().map(|rewind| rewind.summary).collect())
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

fn in_session(cx: &Cx, session: &str) -> Cx {
    if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx.clone() }
}

//! Takes the conversation and the files back to before a turn.
//!
//! The files get a snapshot when a turn first acts, so a turn that only reads costs nothing, and no
//! later step waits for this plugin.

mod commands;
mod past;
mod snapshots;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{Acting, Send, SessionData, TurnEnded, scope_of},
        content::Block,
        log::{Delivery, HistoryRewound, NewEvent, Notice},
        rewind::{GetDiff, ListTurns, PastTurn, RewindPart, RewindTo, Rewound, TurnDiff, UndoRewind},
        sessions::{Append, GetState},
    },
    kernel::{Initialize, ROOT},
    wire,
};
use past::{Past, Point, Taken};
use snapshots::Workspace;
use tokio::sync::Mutex;

/// How many of the restored files the model is told by name.
const NAMED_FILES: usize = 20;

pub struct Rewind {
    config: Config,
    home: PathBuf,
    /// The folder of the snapshots.
    root: String,
    id: String,
    /// One piece of work at a time on a session's files.
    locks: RefCell<HashMap<String, Weak<Mutex<()>>>>,
    /// By session, the turn whose end needs a snapshot. Without one, its diff runs up to the next.
    acting: RefCell<HashMap<String, u32>>,
    /// The workspaces that passed a limit, so that later turns need not wait to find that out again.
    oversized: RefCell<HashMap<String, Error>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Patterns as in .gitignore, for what is left out besides what that names.
    exclude: Vec<String>,
    /// A larger file is left out.
    max_file_bytes: u64,
    /// With more new and changed files or bytes than these, there is no snapshot.
    max_files: usize,
    max_bytes: u64,
    /// For one run of git.
    timeout_ms: u64,
    #[schemars(range(min = 1000, max = 8388608))]
    max_diff_bytes: usize,
    /// A workspace's snapshots are removed when it has had none for so long.
    #[schemars(range(min = 1))]
    keep_days: u32,
    /// Where git is looked for. It runs outside the sandbox, so name no folder that the model can write.
    path: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            exclude: ["node_modules/", ".venv/", "__pycache__/", "/target/"].map(String::from).into(),
            max_file_bytes: 16 << 20,
            max_files: 50_000,
            max_bytes: 500 << 20,
            timeout_ms: 30_000,
            max_diff_bytes: 2 << 20,
            keep_days: 30,
            path: "/usr/local/bin:/usr/bin:/bin".to_owned(),
        }
    }
}

impl Plugin for Rewind {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions"]).optional(&["agents", "fs", "subprocess"]);
        declare.serve(Self::turns).serve(Self::to).serve(Self::undo).serve(Self::diff).add(commands::declare);
        declare.listen("before", Self::before);
        declare.listen("after", Self::after);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (root, (locks, acting, oversized)) =
            (init.data_dir.to_string_lossy().into_owned(), Default::default());
        Ok(Self { config, home: init.home.canonicalize()?, root, id: init.id, locks, acting, oversized })
    }
}

impl Rewind {
    async fn before(&self, cx: Cx, Acting { session, turn }: Acting) -> Result<()> {
        // The call that started a subagent was its parent's first act, or came after it.
        if !cx.scope_data::<SessionData>().await?.ancestors.is_empty() {
            return Ok(());
        }
        let event = match self.take(&cx, &session, turn, false).await {
            Ok(taken) => {
                self.acting.borrow_mut().insert(session.clone(), turn);
                taken.into()
            }
            Err(error) if error.code == Code::CANCELLED => return Err(error),
            Err(error) => Notice::once(format!("The files cannot be rewound: {error}")),
        };
        cx.call(Append::new(&session, [event])).await.map(drop)
    }

    async fn after(&self, cx: Cx, TurnEnded { session, end }: TurnEnded) -> Result<()> {
        if self.acting.borrow_mut().remove(&session) == Some(end.turn)
            // The session may close at any moment now.
            && let Ok(taken) = self.take(&cx, &session, end.turn, true).await
        {
            _ = cx.call(Append::new(&session, [taken])).await;
        }
        Ok(())
    }

    async fn take(&self, cx: &Cx, session: &str, turn: u32, after: bool) -> Result<Taken> {
        let _lock = self.lock(session).lock_owned().await;
        let workspace = Workspace::of(self, cx).await?;
        if let Some(error) = self.oversized.borrow().get(&workspace.name) {
            return Err(error.clone());
        }
        let files = match workspace.snapshot().await {
            Err(error) if error.is_interruption() => workspace.snapshot().await,
            taken => taken,
        };
        if let Some(error) = files.as_ref().err().filter(|error| error.code == Code::LIMIT) {
            self.oversized.borrow_mut().insert(workspace.name, error.clone());
        }
        Ok(Taken { turn, after, files: files? })
    }

    async fn turns(&self, cx: Cx, ListTurns { session }: ListTurns) -> Result<Vec<PastTurn>> {
        Ok(Past::read(&cx, &session).await?.turns.into_iter().map(|turn| turn.summary).collect())
    }

    async fn to(&self, cx: Cx, RewindTo { session, turn, only }: RewindTo) -> Result<Rewound> {
        let _lock = self.lock(&session).lock_owned().await;
        let past = Past::read(&cx, &session).await?;
        let index = past.index_of(turn)?;
        let position = (only != Some(RewindPart::Files)).then(|| past.turns[index].start - 1);
        let files =
            if only == Some(RewindPart::Conversation) { None } else { past.files_before(index)?.cloned() };
        self.go(cx, &session, Point { position, files }, &format!("turn {turn}")).await
    }

    async fn undo(&self, cx: Cx, UndoRewind { session }: UndoRewind) -> Result<Rewound> {
        let _lock = self.lock(&session).lock_owned().await;
        let point = Past::read(&cx, &session).await?.departure;
        let point = point.ok_or_else(|| Error::new(Code::NOT_FOUND, "there is no rewind to undo"))?;
        self.go(cx, &session, point, "the last rewind").await
    }

    async fn diff(&self, cx: Cx, GetDiff { session, turn }: GetDiff) -> Result<TurnDiff> {
        let (cx, _lock) = (in_session(&cx, &session), self.lock(&session).lock_owned().await);
        let past = Past::read(&cx, &session).await?;
        let index = turn.map(|turn| past.index_of(turn)).transpose()?;
        let index = index.or_else(|| past.turns.iter().rposition(|turn| turn.summary.acted));
        let Some(index) = index.filter(|index| past.turns[*index].summary.acted) else {
            return Ok(TurnDiff::default());
        };
        let Some(before) = past.files_before(index)? else { return Ok(TurnDiff::default()) };
        let workspace = Workspace::of(self, &cx).await?;
        match past.files_after(index)? {
            Some(after) => workspace.diff(before, after.clone()).await,
            None => workspace.diff(before, workspace.snapshot().await?).await,
        }
    }

    /// Where things stand is logged first, so that even a rewind which a crash cut short can be undone.
    async fn go(&self, cx: Cx, session: &str, to: Point, name: &str) -> Result<Rewound> {
        cx.handle_cancel();
        let cx = in_session(&cx, session).detached();
        let state = cx.call(GetState { session: session.to_owned() }).await?;
        if state.turn.is_some() {
            return Err(Error::new(Code::CONFLICT, "a turn is running; cancel it or wait, then rewind"));
        }
        let workspace = Workspace::of(self, &cx).await?;
        let (mut from, mut files) =
            (Point { position: to.position.map(|_| state.seq), files: None }, Vec::new());
        if let Some(then) = &to.files {
            let check = async {
                let now = workspace.snapshot_before(then).await?;
                files = workspace.differing(&now, then).await?;
                workspace.restore(&now, then, true).await.map(|()| now)
            };
            from.files = Some(check.await.context("the files cannot be rewound, so nothing was changed")?);
        }
        if from.position.is_some() || from.files.is_some() {
            let rewound = to.position.map(|position| HistoryRewound { position }.into());
            cx.call(Append::new(session, [NewEvent::from(from.clone())].into_iter().chain(rewound)).synced())
                .await?;
        }
        if let Some((now, then)) = from.files.as_ref().zip(to.files.as_ref()) {
            workspace
                .restore(now, then, false)
                .await
                .context("the files may be half restored; undo the rewind")?;
        }
        if to.position.is_none() && !files.is_empty() {
            self.tell_model(&cx, session, &files).await?;
        }
        let count = match files.len() {
            0 => "No file was".to_owned(),
            1 => "1 file was".to_owned(),
            many => format!("{many} files were"),
        };
        let conversation = to.position.map(|_| format!("The conversation is back to before {name}. "));
        Ok(Rewound { summary: format!("{}{count} restored.", conversation.unwrap_or_default()), files })
    }

    async fn tell_model(&self, cx: &Cx, session: &str, files: &[String]) -> Result<()> {
        let more = if files.len() > NAMED_FILES { " and more" } else { "" };
        let named = &files[..files.len().min(NAMED_FILES)];
        let text = format!("The user has put files back to an earlier state: {named:?}{more}.");
        let (session, content, source) = (session.to_owned(), vec![Block::text(text)], Some(self.id.clone()));
        cx.call(Send { session, content, key: None, delivery: Delivery::Inject, source }).await
    }

    fn lock(&self, session: &str) -> Arc<Mutex<()>> {
        let mut locks = self.locks.borrow_mut();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(session).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(session.to_owned(), Arc::downgrade(&lock));
        lock
    }
}

fn in_session(cx: &Cx, session: &str) -> Cx {
    if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx.clone() }
}

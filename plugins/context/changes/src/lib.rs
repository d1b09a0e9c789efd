//! The review of what a turn, the session or the branch changed: its lines, the message of its comments, and reverts.
//!
//! `rewind` says which files changed, and has their earlier content. This plugin compares and writes.

mod annotate;
mod command;
mod disk;
mod history;
mod hunks;
mod message;
mod read;
mod revert;
mod words;

use std::path::PathBuf;

use dshd_sdk::{
    Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{SessionData, scope_of},
        changes::{ListReverts, PastRevert},
        sessions::Deleted,
    },
    kernel::{Initialize, ROOT},
    wire,
};
use history::History;
use tokio::sync::Mutex;

pub struct Changes {
    config: Config,
    id: String,
    /// It has a folder for each session with reverts.
    root: PathBuf,
    /// One revert or undo at a time, so that a repeated call finds what the first one did.
    writing: Mutex<()>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// A larger file is listed, and its lines are not shown.
    #[schemars(range(min = 1000, max = 4194304))]
    max_file_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_file_bytes: 2 << 20 }
    }
}

impl Plugin for Changes {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions"]).optional(&["agents", "fs", "rewind", "subprocess"]);
        declare.serve(Self::list).serve(Self::read).serve(Self::revert).serve(Self::undo);
        declare.serve(annotate::serve).serve(message::serve).add(command::declare);
        declare.serve(Self::reverts);
        declare.listen("deleted", Self::deleted).guard();
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id, root: init.data_dir, writing: Mutex::default() })
    }
}

/// An open session of the user's.
struct Session {
    /// In its scope.
    cx: Cx,
    data: SessionData,
    history: History,
}

impl Changes {
    async fn enter(&self, cx: &Cx, session: &str) -> Result<Session> {
        let cx = if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx.clone() };
        let data: SessionData = cx.scope_data().await?;
        if let Some(top) = data.ancestors.first() {
            let message =
                format!("a subagent's changes are part of those of session {top}; review them there");
            return Err(Error::invalid(message));
        }
        Ok(Session { history: History::of(&self.root, &data.session), cx, data })
    }

    async fn reverts(&self, cx: Cx, ListReverts { session }: ListReverts) -> Result<Vec<PastRevert>> {
        let records = self.enter(&cx, &session).await?.history.records()?;
        Ok(records.into_iter().map(|record| record.shown).collect())
    }

    async fn deleted(&self, _: Cx, Deleted { session, .. }: Deleted) -> Result<()> {
        History::of(&self.root, &session).remove()
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}

/// A path as inline code, on one line.
fn named(path: &str) -> String {
    if path.contains(|c: char| c.is_control() || c == '`') {
        format!("{path:?}")
    } else {
        format!("`{path}`")
    }
}

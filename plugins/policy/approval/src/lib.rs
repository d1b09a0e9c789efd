//! The `approval` service, and the last guard of every tool call.
//!
//! The asker of a question repeats its call after a fault, so open questions are not saved. Only the
//! [markers](attendance) outlive the process: they tell the next one which frontends to expect.

mod attendance;
mod calls;
mod commands;
mod exceptions;
mod grants;
mod guard;
mod offer;
mod questions;
mod scopes;
mod scripts;

use attendance::OpenQuestions;
use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        approval::{ApprovalNeeded, Waiting},
        tools::PreExecute,
    },
    kernel::Initialize,
    wire,
};
use grants::Saved;
use scopes::Scopes;

pub struct Approval {
    config: Config,
    open: OpenQuestions,
    saved: Saved,
    scopes: Scopes,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The entries that may answer questions, besides the clients of the socket.
    #[schemars(extend("x-restriction" = "allows"))]
    answerers: Vec<String>,
    /// How long a frontend whose connection broke still counts as attached.
    reconnect_ms: u64,
    /// How long a question stays open after its last frontend has left.
    away_ms: u64,
    /// A larger question is refused, since nothing may be cut from what the user approves.
    max_question_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { answerers: Vec::new(), reconnect_ms: 10_000, away_ms: 3_600_000, max_question_bytes: 1 << 20 }
    }
}

impl Plugin for Approval {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe(env!("CARGO_PKG_DESCRIPTION"))
            .seamless()
            .lazy()
            .optional(&["sessions", "agents", "fs", "sandbox"]);
        declare.serve(Self::ask).serve(Self::attach).serve(Self::answer).add(commands::declare);
        declare
            .serve(Self::is_attended)
            .serve(Self::hold)
            .serve(Self::allow)
            .listen("exceptions", Self::opened);
        declare.define::<ApprovalNeeded>().define::<Waiting>();
        // Last of all, so that the user sees the arguments that run.
        let guard = declare.wrap("approve", Self::guard).guard().priority(i32::MIN);
        PreExecute::GUARDED.into_iter().fold(guard, |guard, field| guard.writes(field));
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let saved = Saved { dir: init.data_dir };
        Ok(Self { config, open: OpenQuestions::default(), saved, scopes: Scopes::default() })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.expect_frontends(&cx).await
    }
}

//! The log of each session, and what is derived from it.
//!
//! The events are in the `store`. Memory holds only what follows from them, so it can be dropped at
//! any time: after a failed write, when a session is idle, or with the whole process.

mod delete;
mod expire;
mod follow;
mod history;
mod log;
mod manage;
mod requests;
mod rules;
mod slot;
mod sys;
mod underway;
mod view;
mod watch;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::sessions::{Append, Appended, Deleted, GetState, Hold, Release, State},
    kernel::Initialize,
    spawn, wire,
};

use crate::{delete::Unfinished, expire::Expiring, log::Log, slot::Slot, watch::Watchers};

pub struct Sessions {
    config: Config,
    slots: RefCell<HashMap<String, Rc<Slot>>>,
    /// For work that no call asked for.
    own: OnceCell<Cx>,
    unfinished: Unfinished,
    expiring: Expiring,
    watchers: Watchers,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// How long an unused session stays in memory.
    idle_ms: u64,
    /// A page of events or messages ends with the one that passes this size.
    #[schemars(range(max = 8388608))]
    page_bytes: u64,
    #[schemars(range(max = 20971520))]
    max_event_bytes: u64,
    /// All the input that waits in one session.
    #[schemars(range(max = 12582912))]
    max_inbox_bytes: u64,
    max_title_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            idle_ms: 60_000,
            page_bytes: 1 << 20,
            max_event_bytes: 16 << 20,
            max_inbox_bytes: 12 << 20,
            max_title_bytes: 1000,
        }
    }
}

impl Plugin for Sessions {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).inject(&["store"]).seamless().exclusive();
        declare.serve(Self::append).serve(Self::state).serve(Self::hold).serve(Self::release);
        declare.serve(Self::read).serve(Self::follow).serve(Self::publish);
        declare.serve(Self::seal).serve(Self::history).serve(Self::request).serve(Self::verify);
        declare.serve(Self::create).serve(Self::list).serve(Self::rename).serve(Self::archive);
        declare.serve(Self::children).serve(Self::fork).serve(Self::delete).define::<Deleted>();
        declare.serve(Self::watch).serve(Self::expire).listen("relock", Self::relock);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (unfinished, expiring) = (Unfinished::new(&init.data_dir), Expiring::new(&init.data_dir));
        Ok(Self {
            config,
            slots: RefCell::default(),
            own: OnceCell::new(),
            unfinished,
            expiring,
            watchers: Watchers::default(),
        })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.own.get_or_init(|| cx.clone());
        spawn(self.finish_deletions(cx.detached()));
        spawn(self.watch_expiring(cx.detached()));
        Ok(())
    }
}

impl Sessions {
    async fn append(
        &'static self,
        cx: Cx,
        Append { session, events, sync, state }: Append,
    ) -> Result<Appended> {
        let stage = async |cx: &Cx, log: &mut Log| {
            let mut seq = log.view.state.seq;
            for event in events {
                seq = log.stage(cx, event, &self.config).await?;
            }
            Ok(seq)
        };
        let answer = |seq, log: &Log| Appended { seq, state: state.then(|| log.view.state.clone()) };
        self.change(&cx, &session, sync, stage, answer).await
    }

    async fn state(&'static self, cx: Cx, GetState { session }: GetState) -> Result<State> {
        self.inspect(&cx, &session, |log| log.view.state.clone()).await
    }

    async fn hold(&'static self, cx: Cx, Hold { session }: Hold) -> Result<State> {
        let slot = self.slot(&session);
        let mut kept = slot.log.lock().await;
        slot.held.set(true);
        let state = slot.load(&cx, &mut kept).await.map(|log| log.view.state.clone());
        if state.is_err() {
            cx.warn_on_error("cannot unlock a log", slot.release(&cx, &mut kept).await);
        }
        state
    }

    async fn release(&'static self, cx: Cx, Release { session }: Release) -> Result<()> {
        let slot = self.slot(&session);
        let mut kept = slot.log.lock().await;
        slot.release(&cx, &mut kept).await
    }
}

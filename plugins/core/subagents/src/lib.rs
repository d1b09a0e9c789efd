//! Starts subagents, and brings their results back.
//!
//! A subagent is a session that `agents` opens beneath its parent. Each task that it is given is a
//! `subagent/started` and a `subagent/ended` in the parent's log, so a new process finds the
//! unfinished ones again. Every step of a task has a key, and is safe to repeat.

mod agent_type;
mod model;
mod parent;
mod start;
mod task;

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{ListAgents, SessionData, scope_of},
        sessions::GetState,
        subagents::{Delegate, Interrupt, ListSubagents, Subagent},
    },
    draining,
    kernel::{Initialize, Level, ScopeClosed},
    wire,
};
use parent::Parent;

pub struct Subagents {
    config: Config,
    id: String,
    /// By scope.
    parents: RefCell<HashMap<String, Rc<Parent>>>,
    /// A context that outlives every call and every session's scope.
    own: OnceCell<Cx>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// How many levels of subagents a session may have beneath it.
    max_depth: usize,
    /// How many of one agent's subagents work at once.
    #[schemars(range(min = 1))]
    max_running: usize,
    /// How many tasks one agent may hand out in its life.
    max_tasks: usize,
    /// The message with a background subagent's result is cut to this.
    max_report_bytes: usize,
    /// What an alias means, for an agent type or a call that asks for it: a model, a pattern with `*` for the newest
    /// that a provider has, or `inherit`. `haiku`, `sonnet`, `opus` and `fable` are patterns for Claude's.
    models: BTreeMap<String, String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_depth: 3,
            max_running: 8,
            max_tasks: 500,
            max_report_bytes: 50_000,
            models: BTreeMap::new(),
        }
    }
}

impl Plugin for Subagents {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().lazy();
        declare.inject(&["agents", "sessions"]).serve(Self::interrupt).serve(Self::list);
        declare.optional(&["llm"]).serve(Self::find_agent_type).serve(Self::find_model);
        // A subagent may wait for the user, and each of its steps has limits of its own.
        declare
            .serve(async |this, cx: Cx, task| cx.without_deadline(Self::run(this, cx.clone(), task)).await);
        declare.listen("forget", async |this: &Self, _, ScopeClosed { scope }| {
            this.parents.borrow_mut().remove(&scope);
            Ok(())
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id, parents: RefCell::default(), own: OnceCell::new() })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.own.get_or_init(|| cx.clone());
        self.parents.take();
        let live = cx.call(ListAgents {}).await?;
        for session in live.into_iter().filter_map(|agent| agent.parent).collect::<BTreeSet<_>>() {
            if let Err(error) = self.parent(&session).await {
                cx.log(Level::Warn, format!("cannot find the subagents of session `{session}`: {error}"));
            }
        }
        Ok(())
    }
}

impl Subagents {
    async fn run(&'static self, cx: Cx, asked: Delegate) -> Result<Subagent> {
        let cancellation = cx.handle_cancel();
        let data: SessionData = cx.scope_data().await?;
        let (parent, waits) = (self.parent(&data.session).await?, !asked.background);
        let task = self.admit(&self.cx_for(&cx), &parent, &data, asked, &cancellation.token).await?;
        if waits
            && cancellation
                .token
                .run_until_cancelled(unless_replaced(task.ended()))
                .await
                .transpose()?
                .is_none()
        {
            // A turn outlives its processes, so it calls again and joins. A slash command does not come back.
            let is_in_turn = async || {
                let state = self.cx().call(GetState { session: data.session.clone() }).await;
                state.map_or(true, |state| state.turn.is_some())
            };
            if !(cancellation.is_orphaned() && is_in_turn().await) {
                task.cancel.cancel();
                task.ended().await;
            }
            return Err(Error::cancelled());
        }
        Ok(task.status())
    }

    async fn interrupt(&'static self, cx: Cx, Interrupt { subagent }: Interrupt) -> Result<Subagent> {
        let task = self.caller(&cx).await?.last_task_of(&subagent)?;
        task.cancel.cancel();
        unless_replaced(task.ended()).await?;
        Ok(task.status())
    }

    async fn list(&'static self, cx: Cx, ListSubagents { wait }: ListSubagents) -> Result<Vec<Subagent>> {
        let parent = self.caller(&cx).await?;
        if wait {
            unless_replaced(parent.idle()).await?;
        }
        Ok(parent.subagents())
    }

    async fn caller(&'static self, cx: &Cx) -> Result<Rc<Parent>> {
        self.parent(&cx.scope_data::<SessionData>().await?.session).await
    }

    /// At first use its log is read, and its unfinished tasks are taken up.
    async fn parent(&'static self, session: &str) -> Result<Rc<Parent>> {
        if let Some(known) = self.parents.borrow().get(&scope_of(session)) {
            return Ok(known.clone());
        }
        let read = Parent::read(self.cx(), session).await?;
        let mut parents = self.parents.borrow_mut();
        let parent = parents.entry(scope_of(session)).or_insert_with(|| {
            let parent = Rc::new(read);
            parent.running().into_iter().for_each(|task| self.watch(self.cx().clone(), parent.clone(), task));
            parent
        });
        Ok(parent.clone())
    }

    fn cx(&self) -> &Cx {
        self.own.get().expect("no call comes before `activate`")
    }

    /// The context for work that must not stop half-way because its caller has gone.
    fn cx_for(&self, call: &Cx) -> Cx {
        call.trace().map_or_else(|| self.cx().clone(), |trace| self.cx().traced(trace))
    }
}

async fn unless_replaced<T>(wait: impl Future<Output = T>) -> Result<T> {
    let waited = draining().run_until_cancelled(wait).await;
    waited.ok_or_else(|| Error::new(Code::AGAIN, "`subagents` is being replaced; call again"))
}

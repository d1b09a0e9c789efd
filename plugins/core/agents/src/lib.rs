//! Live agents, with their scopes and inboxes: the only door for frontends.
//!
//! The daemon keeps the scopes and `sessions` keeps the logs, so a new process finds every agent again.
//!
//! Sessions share no lock, so a plugin that hangs for one of them delays no other.

mod cancel;
mod carried;
mod changes;
mod choice;
mod close;
mod inbox;
mod open;
mod owners;
mod running;
mod share;
mod skipped;
mod turns;
mod widening;
mod work;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use changes::Changes;
use close::Closing;
use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{
            AgentClosing, AgentOpened, ListAgents, LiveAgent, SessionData, TurnEnded, TurnStarting, scope_of,
        },
        log::Permission,
    },
    kernel::{Initialize, Reason, ScopeList},
    wire,
};
use owners::Owner;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

pub struct Agents {
    config: Config,
    live: RefCell<BTreeMap<String, Rc<Agent>>>,
    /// The sessions that were open before `dshd restart`, and are not open again yet.
    carried: RefCell<BTreeMap<String, SessionData>>,
    changes: Changes,
    /// The sessions that are not live yet, and wait only for the listeners of `agent/opened`. With each,
    /// whether it has been sent input meanwhile.
    announcing: watch::Sender<BTreeMap<String, bool>>,
    /// By the name of the scope that marks each.
    owners: RefCell<BTreeMap<String, Rc<Owner>>>,
    /// The daemon or this plugin is stopping, so no turn starts.
    stopping: Cell<bool>,
    /// A context that outlives every call and every session's scope.
    own: OnceCell<Cx>,
}

struct Agent {
    session: String,
    data: RefCell<SessionData>,
    /// Held to change the inbox and to start, cancel or end a turn, so that a cancel never falls between
    /// two turns. Only the log and the store of images are called under it.
    gate: Mutex<()>,
    activity: watch::Sender<Activity>,
    /// Cancels the open turn.
    cancel: RefCell<CancellationToken>,
    /// The inbox has changed since it was last looked at.
    woken: Cell<bool>,
    /// It closes once it is idle.
    closing: Cell<Option<Closing>>,
    /// What its log has unfinished waits until it is woken.
    paused: Cell<bool>,
    /// All its work was an owner's who has left, so a plugin's input starts no turn.
    unowned: Cell<bool>,
    /// Its scope has changed, and the listeners of `agent/opened`, which mount guards, have yet to pass it.
    unready: Cell<bool>,
    /// It was open before `dshd restart`, or the session above it was.
    was_carried: Cell<bool>,
    /// This process has begun or picked up a turn of it.
    has_run: Cell<bool>,
}

#[derive(Default)]
struct Activity {
    running: bool,
    /// The last turn that this process has ended.
    ended: u32,
    /// Why the log cannot be moved on.
    stalled: Option<Error>,
    /// The turns whose end some listener is still at work on.
    observed: u32,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The preset of a session that names none.
    preset: Option<String>,
    /// The permission of a session that names none.
    #[schemars(extend("x-widens" = ["read-only", "workspace-write", "full"]))]
    permission: Permission,
    /// How often one step is picked up after a fault, before its turn is closed with an error.
    max_resumes: u32,
    /// How long a session that closes waits for the listeners of `agent/turn-ended`.
    linger_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            preset: Some("standard".to_owned()),
            permission: Permission::default(),
            max_resumes: 8,
            linger_ms: 2000,
        }
    }
}

impl Plugin for Agents {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().define::<TurnEnded>();
        declare.define::<AgentOpened>().define::<TurnStarting>().define::<AgentClosing>();
        // `after` holds in reverse at a stop, so the loop is still there to cancel its turns.
        declare.after(&["agentLoop"]);
        declare.inject(&["sessions"]).optional(&[
            "agentLoop",
            "llm",
            "images",
            "approval",
            "subagents",
            "tools",
        ]);
        declare.serve(Self::open).serve(Self::configure).serve(Self::close).serve(Self::list);
        declare.serve(Self::send).serve(Self::withdraw).serve(Self::cancel).serve(Self::wait);
        declare.serve(Self::work).serve(Self::own).serve(Self::leave).serve(Self::running_turns);
        declare.serve(Self::cancel_chosen).serve(Self::compare_presets);
        declare.add(skipped::report_skipped).listen("forget", Self::scope_closed);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        let (live, carried, changes, announcing, owners, stopping, own) = Default::default();
        Ok(Self { config, live, carried, changes, announcing, owners, stopping, own })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.own.get_or_init(|| cx.clone());
        self.stopping.set(false);
        self.live.take();
        self.owners.take();
        self.announcing.send_modify(BTreeMap::clear);
        let scopes = cx.call(ScopeList {}).await?;
        for scope in &scopes {
            // A scope beneath a session's inherits its data, and is not a session.
            if let Ok(open::Stored { data, opening }) = cx.within(&scope.name).scope_data().await
                && scope_of(&data.session) == scope.name
            {
                // Our last process may have died in the middle of opening it.
                self.adopt(data).unready.set(opening);
            }
        }
        self.all().iter().for_each(|agent| self.wake(agent));
        self.reopen_carried(&cx, &scopes).await;
        self.expect_owners(&cx, &scopes).await;
        Ok(())
    }

    async fn deactivate(&'static self, _: Cx, reason: Reason) -> Result<()> {
        // No successor will take the turns up.
        if matches!(reason, Reason::Stop | Reason::Disabled | Reason::Removed) {
            self.stopping.set(true);
            let agents = self.all();
            agents.iter().for_each(|agent| agent.cancel.borrow().cancel());
            for agent in agents {
                agent.wait_until_idle().await;
            }
        }
        Ok(())
    }
}

impl Agents {
    async fn list(&'static self, _: Cx, _: ListAgents) -> Result<Vec<LiveAgent>> {
        let describe = |agent: Rc<Agent>| LiveAgent {
            session: agent.session.clone(),
            parent: agent.parent(),
            running: agent.is_running(),
            is_owned: self.has_owner(&agent.session),
        };
        Ok(self.all().into_iter().map(describe).chain(self.carried_agents()).collect())
    }

    fn adopt(&self, data: SessionData) -> Rc<Agent> {
        let (gate, activity, cancel, woken, closing, paused, unowned, unready) = Default::default();
        let (session, data) = (data.session.clone(), data.into());
        let agent = Rc::new(Agent {
            session,
            data,
            gate,
            activity,
            cancel,
            woken,
            closing,
            paused,
            unowned,
            unready,
            was_carried: Cell::new(false),
            has_run: Cell::new(false),
        });
        self.live.borrow_mut().insert(agent.session.clone(), agent.clone());
        agent
    }

    fn find(&self, session: &str) -> Result<Rc<Agent>> {
        self.live.borrow().get(session).cloned().ok_or_else(|| {
            Error::new(
                Code::SCOPE_CLOSED,
                format!("session `{session}` is not open; call `agents.open` first"),
            )
        })
    }

    fn all(&self) -> Vec<Rc<Agent>> {
        self.live.borrow().values().cloned().collect()
    }

    fn subagents(&self, session: &str) -> Vec<Rc<Agent>> {
        self.all().into_iter().filter(|agent| agent.parent().as_deref() == Some(session)).collect()
    }

    fn cx(&self) -> &Cx {
        self.own.get().expect("no call comes before `activate`")
    }

    /// The context for work that must not stop half-way because its caller has gone.
    fn committed(&self, cx: &Cx) -> Cx {
        cx.handle_cancel();
        cx.trace().map_or_else(|| self.cx().clone(), |trace| self.cx().traced(trace))
    }
}

impl Agent {
    fn parent(&self) -> Option<String> {
        self.data.borrow().ancestors.last().cloned()
    }

    fn is_running(&self) -> bool {
        self.activity.borrow().running
    }

    /// A stall ends the wait too. Its cause is published to the session's followers.
    async fn wait_until_idle(&self) {
        _ = self.until(|_| false).await;
    }

    /// Waits until it is idle, or `enough` says so. It fails if the agent is stalled.
    async fn until(&self, enough: impl Fn(&Activity) -> bool) -> Result<()> {
        let mut activity = self.activity.subscribe();
        let now = activity.wait_for(|now| !now.running || now.stalled.is_some() || enough(now)).await?;
        now.stalled.clone().map_or(Ok(()), Err)
    }
}

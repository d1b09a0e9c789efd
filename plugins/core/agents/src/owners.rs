//! Work that ends with the client that asked for it, as that of `dshd run` does.
//!
//! An owner is an open call. A scope in the daemon marks each, so that a new process of this plugin
//! also notices an owner that dies before it has called again.

use std::{cell::Cell, fs, rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        agents::{Leave, Left, Own, Owned, Work, scope_of},
        approval::IsAttended,
        sessions::{GetState, UNWRITABLE},
        subagents::Interrupt,
    },
    draining,
    kernel::{Level, ScopeClose, ScopeInfo, ScopeOpen},
    spawn, wire,
};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{Agent, Agents, close::Closing, share::Share, turns::STALL_PAUSE};

const MARK: &str = "owner:";

/// How long a new process waits for an owner whose own process it cannot see.
const RECONNECT: Duration = Duration::from_secs(3);

/// Between two looks at the process of an owner that is expected back.
const POLL: Duration = Duration::from_millis(200);

/// An `approval` that is silent for this long has no frontend that could use it.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub struct Owner {
    own: Own,
    /// Something ran for the session already when its input came.
    found_work: Cell<bool>,
}

/// An [`Owner`], as the data of the scope that marks it.
#[wire]
struct Mark {
    owner: Own,
    #[serde(default)]
    found_work: bool,
}

impl Agents {
    pub(crate) async fn own(&'static self, cx: Cx, own: Own) -> Result<()> {
        let (cancellation, draining) = (cx.handle_cancel(), draining());
        let found_work = self.owner(&own.session, &own.input).is_some_and(|known| known.found_work.get());
        let owner = self.enrol(own, found_work);
        self.mark(&owner).await?;
        // If it cannot be sent, the call is being cancelled.
        _ = cx.progress(&Owned {}).await;
        if draining.run_until_cancelled(cancellation.token.cancelled()).await.is_none() {
            return Err(Error::new(Code::AGAIN, "`agents` is being replaced; call again"));
        }
        spawn(async move {
            if cancellation.is_orphaned() {
                self.expect_back(&owner).await;
            }
            self.leave_for(&owner).await;
        });
        Err(Error::cancelled())
    }

    pub(crate) async fn leave(
        &'static self,
        cx: Cx,
        Leave { session, input, cancel }: Leave,
    ) -> Result<Left> {
        let known = self.owner(&session, &input);
        let asked = Owner { own: Own { session, input, ..Own::default() }, found_work: false.into() };
        let left = self.depart(&self.committed(&cx), known.as_deref().unwrap_or(&asked), cancel).await;
        if let Some(owner) = known.filter(|_| left.is_err()) {
            // The end of its call then tries again, until it works.
            self.owners.borrow_mut().insert(owner.mark(), owner);
        }
        left
    }

    /// Comes before an input is queued. The log does not tell which jobs are older than an owner's input.
    pub(crate) async fn note_earlier_work(&self, agent: &Agent, input: &str) -> Result<()> {
        let is_alone = |owner: Rc<Owner>| owner.own.resumed && agent.paused.get();
        if self.owner(&agent.session, input).is_none_or(is_alone) || self.work_of(agent).await.is_empty() {
            return Ok(());
        }
        // If the input is being sent again, the work may have come of it.
        let is_repeat = Share::is_sent(self.cx(), &agent.session, input).await?;
        let Some(owner) = self.owner(&agent.session, input).filter(|_| !is_repeat) else { return Ok(()) };
        owner.found_work.set(true);
        self.mark(&owner).await
    }

    pub(crate) async fn expect_owners(&'static self, cx: &Cx, scopes: &[ScopeInfo]) {
        for scope in scopes.iter().filter(|scope| scope.name.starts_with(MARK)) {
            let Ok(Mark { owner, found_work }) = cx.within(&scope.name).scope_data().await else { continue };
            let owner = self.enrol(owner, found_work);
            spawn(async move {
                sleep(RECONNECT).await;
                self.expect_back(&owner).await;
                self.leave_for(&owner).await;
            });
        }
    }

    /// It takes the place of an earlier call for the same input.
    fn enrol(&self, own: Own, found_work: bool) -> Rc<Owner> {
        let owner = Rc::new(Owner { own, found_work: found_work.into() });
        self.owners.borrow_mut().insert(owner.mark(), owner.clone());
        owner
    }

    async fn mark(&self, owner: &Owner) -> Result<()> {
        let data =
            Json::of(&Mark { owner: owner.own.clone(), found_work: owner.found_work.get() }).parse()?;
        let carry_to = self.is_in_root().then(|| owner.mark());
        self.cx()
            .call(ScopeOpen { name: owner.mark(), data, carry_to, ..ScopeOpen::default() })
            .await
            .map(drop)
    }

    fn owner(&self, session: &str, input: &str) -> Option<Rc<Owner>> {
        self.owners.borrow().get(&mark_of(session, input)).cloned()
    }

    pub(crate) fn has_owner(&self, session: &str) -> bool {
        self.owners.borrow().values().any(|owner| owner.own.session == session)
    }

    fn is_enrolled(&self, owner: &Rc<Owner>) -> bool {
        self.owners.borrow().get(&owner.mark()).is_some_and(|known| Rc::ptr_eq(known, owner))
    }

    /// Waits until the owner has called again or has died. It may be suspended, or wait on a full pipe.
    async fn expect_back(&self, owner: &Rc<Owner>) {
        // Unlike its folder in /proc, the link goes before the process is reaped.
        let is_alive = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok();
        while self.is_enrolled(owner) && owner.own.pid.is_some_and(is_alive) {
            sleep(POLL).await;
        }
    }

    /// Leaves in the place of an owner that is gone, unless it has left or called again.
    async fn leave_for(&'static self, owner: &Rc<Owner>) {
        if !self.is_enrolled(owner) {
            return;
        }
        while let Err(error) = self.depart(self.cx(), owner, false).await {
            let session = &owner.own.session;
            self.cx().log(Level::Warn, format!("cannot end the work of session `{session}`: {error}"));
            if !(error.is_interruption() || matches!(error.code, UNWRITABLE | Code::UNAVAILABLE)) {
                return;
            }
            sleep(STALL_PAUSE).await;
        }
    }

    async fn depart(&'static self, cx: &Cx, owner: &Owner, cancel: bool) -> Result<Left> {
        self.owners.borrow_mut().remove(&owner.mark());
        let (session, mut left) = (&owner.own.session, Left::default());
        if self.find(session).is_err() {
            // It may be opening.
            drop(self.changes.enter(session).await);
        }
        if let Ok(agent) = self.find(session) {
            // An input that is on its way to the log gets there first.
            drop(agent.gate.lock().await);
            left.ended = self.work_of(&agent).await;
            if !self.stopping.get() {
                self.end_work(cx, &agent, owner, &left.ended, cancel).await?;
                if self.find(session).is_ok() {
                    left.kept = self.work_of(&agent).await;
                }
            }
        }
        left.ended
            .retain(|work| !left.kept.iter().any(|kept| (&kept.kind, &kept.id) == (&work.kind, &work.id)));
        cx.call(ScopeClose { name: owner.mark() }).await?;
        Ok(left)
    }

    async fn end_work(
        &'static self,
        cx: &Cx,
        agent: &Rc<Agent>,
        owner: &Owner,
        work: &[Work],
        cancel: bool,
    ) -> Result<()> {
        let session = &agent.session;
        let is_attended = !work.is_empty() && is_attended(cx, session).await;
        if is_attended && !cancel {
            return Ok(());
        }
        if !work.is_empty() || agent.has_work(&cx.call(GetState { session: session.clone() }).await?) {
            // Under the gate, so that another client's input is either seen here, or resets `unowned`.
            let gate = agent.gate.lock().await;
            let share = owner.share(cx).await?;
            let has_terminal = work.iter().any(|work| work.kind == Work::USER_TERMINAL);
            let is_alone = !(share.has_others || is_attended || has_terminal || self.has_owner(session));
            agent.unowned.set(is_alone);
            drop(gate);
            self.cancel_inputs(cx, agent, |key| share.inputs.contains(key)).await?;
            if is_attended {
                return Ok(());
            }
            if !is_alone {
                self.end_subagents(cx, agent, owner).await?;
            }
        }
        if self.has_owner(session) { Ok(()) } else { self.close_when_idle(agent, Closing::Left).await }
    }

    /// For a session that may stay open. Otherwise they close with it.
    async fn end_subagents(&'static self, cx: &Cx, agent: &Rc<Agent>, owner: &Owner) -> Result<()> {
        let subagents = owner.share(cx).await?.tasks.into_values();
        let scoped = cx.within(scope_of(&agent.session));
        let ends = subagents.map(|subagent| scoped.call(Interrupt { subagent }).into_future());
        for error in join_all(ends).await.into_iter().filter_map(Result::err) {
            cx.log(Level::Warn, format!("cannot end a subagent of session `{}`: {error}", agent.session));
        }
        // One may have reported just before.
        let inputs = owner.share(cx).await?.inputs;
        self.cancel_inputs(cx, agent, |key| inputs.contains(key)).await
    }
}

impl Owner {
    fn mark(&self) -> String {
        mark_of(&self.own.session, &self.own.input)
    }

    async fn share(&self, cx: &Cx) -> Result<Share> {
        Share::read(cx, &self.own, self.found_work.get()).await
    }
}

async fn is_attended(cx: &Cx, session: &str) -> bool {
    matches!(timeout(MAX_WAIT, cx.call(IsAttended::new(session))).await, Ok(Ok(true)))
}

fn mark_of(session: &str, input: &str) -> String {
    format!("{MARK}{}", &blake3::hash(format!("{session}/{input}").as_bytes()).to_hex()[..24])
}

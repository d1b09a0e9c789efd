//! Work that ends with the client that asked for it, as that of `dshd run` does.
//!
//! An owner is an open call. A scope in the daemon marks each, so that a new process of this plugin
//! also notices an owner that dies before it has called again.

use std::{collections::HashSet, fs, rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        agents::{Leave, Left, Own, Owned},
        approval::IsAttended,
        log::Record,
        sessions::{GetState, UNWRITABLE},
    },
    draining,
    kernel::{Level, ScopeClose, ScopeInfo, ScopeOpen},
    spawn, wire,
};
use tokio::time::{sleep, timeout};

use crate::{Agents, turns::STALL_PAUSE};

const MARK: &str = "owner:";

/// How long a new process waits for an owner whose own process it cannot see.
const RECONNECT: Duration = Duration::from_secs(3);

/// Between two looks at the process of an owner that is expected back.
const POLL: Duration = Duration::from_millis(200);

/// An `approval` that is silent for this long has no frontend that could use it.
const PATIENCE: Duration = Duration::from_secs(5);

#[wire]
struct Mark {
    owner: Own,
}

impl Agents {
    pub(crate) async fn own(&'static self, cx: Cx, own: Own) -> Result<()> {
        let (cancellation, draining) = (cx.handle_cancel(), draining());
        let data = Json::of(&Mark { owner: own.clone() }).parse()?;
        let owner = self.enrol(own);
        self.cx().call(ScopeOpen { name: mark_of(&owner), data, ..ScopeOpen::default() }).await?;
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

    pub(crate) async fn leave(&'static self, cx: Cx, Leave { session, input }: Leave) -> Result<Left> {
        let asked = Own { session, input, ..Own::default() };
        let known = self.owners.borrow().get(&mark_of(&asked)).cloned();
        let left = self.depart(&self.committed(&cx), known.as_deref().unwrap_or(&asked)).await;
        if let Some(owner) = known.filter(|_| left.is_err()) {
            // The end of its call then tries again, until it works.
            self.owners.borrow_mut().insert(mark_of(&owner), owner);
        }
        left
    }

    pub(crate) async fn expect_owners(&'static self, cx: &Cx, scopes: &[ScopeInfo]) {
        for scope in scopes.iter().filter(|scope| scope.name.starts_with(MARK)) {
            let Ok(Mark { owner }) = cx.within(&scope.name).scope_data().await else { continue };
            let owner = self.enrol(owner);
            spawn(async move {
                sleep(RECONNECT).await;
                self.expect_back(&owner).await;
                self.leave_for(&owner).await;
            });
        }
    }

    /// It takes the place of an earlier call for the same input.
    fn enrol(&self, own: Own) -> Rc<Own> {
        let owner = Rc::new(own);
        self.owners.borrow_mut().insert(mark_of(&owner), owner.clone());
        owner
    }

    fn is_enrolled(&self, owner: &Rc<Own>) -> bool {
        self.owners.borrow().get(&mark_of(owner)).is_some_and(|known| Rc::ptr_eq(known, owner))
    }

    /// Waits until the owner has called again or has died. It may be suspended, or wait on a full pipe.
    async fn expect_back(&self, owner: &Rc<Own>) {
        // Unlike its folder in /proc, the link goes before the process is reaped.
        let is_alive = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok();
        while self.is_enrolled(owner) && owner.pid.is_some_and(is_alive) {
            sleep(POLL).await;
        }
    }

    /// Leaves in the place of an owner that is gone, unless it has left or called again.
    async fn leave_for(&'static self, owner: &Rc<Own>) {
        if !self.is_enrolled(owner) {
            return;
        }
        while let Err(error) = self.depart(self.cx(), owner).await {
            let session = &owner.session;
            self.cx().log(Level::Warn, format!("cannot end the work of session `{session}`: {error}"));
            if !(error.is_interruption() || matches!(error.code, UNWRITABLE | Code::UNAVAILABLE)) {
                return;
            }
            sleep(STALL_PAUSE).await;
        }
    }

    async fn depart(&'static self, cx: &Cx, owner: &Own) -> Result<Left> {
        self.owners.borrow_mut().remove(&mark_of(owner));
        let left = self.end_work(cx, owner).await?;
        cx.call(ScopeClose { name: mark_of(owner) }).await?;
        Ok(left)
    }

    async fn end_work(&'static self, cx: &Cx, owner: &Own) -> Result<Left> {
        let session = &owner.session;
        if self.find(session).is_err() {
            // It may be opening.
            drop(self.changes.enter(session).await);
        }
        let Ok(agent) = self.find(session) else { return Ok(Left::default()) };
        // An input that is on its way to the log gets there first.
        drop(agent.gate.lock().await);
        let work = self.work_of(&agent).await;
        if self.stopping.get() || (!work.is_empty() && is_attended(cx, session).await) {
            return Ok(Left { work, kept: !self.stopping.get() });
        }
        // The other owners take over what the session's subagents and jobs lead to.
        let is_last = self.owners.borrow().values().all(|other| other.session != *session);
        agent.unowned.set(is_last);
        if agent.has_work(&cx.call(GetState { session: session.clone() }).await?) {
            let mut owned = HashSet::from([owner.input.clone()]);
            if is_last {
                let log = cx.logged(session, &["input/queued", "turn/start"]).await?;
                owned.extend(further_inputs(owner, log.iter().filter_map(|event| event.record().ok()?)));
            }
            self.cancel_inputs(cx, &agent, |key| owned.contains(key)).await?;
        }
        if is_last && self.owners.borrow().values().all(|other| other.session != *session) {
            self.close_when_idle(&agent).await?;
        }
        Ok(Left { work, kept: self.find(session).is_ok() })
    }
}

async fn is_attended(cx: &Cx, session: &str) -> bool {
    matches!(timeout(PATIENCE, cx.call(IsAttended { session: session.to_owned() })).await, Ok(Ok(true)))
}

fn mark_of(Own { session, input, .. }: &Own) -> String {
    format!("{MARK}{}", &blake3::hash(format!("{session}/{input}").as_bytes()).to_hex()[..24])
}

/// The keys of the other inputs that are the owner's: what plugins sent once its turn had begun, such as
/// a subagent's report, and what its opening of the session has set going.
fn further_inputs(owner: &Own, log: impl Iterator<Item = Record>) -> Vec<String> {
    let (mut keys, mut is_sent, mut has_begun) = (Vec::new(), false, owner.resumed);
    for record in log {
        match record {
            Record::InputQueued(input) if input.key == owner.input => is_sent = true,
            Record::InputQueued(input)
                if (owner.resumed && !is_sent) || (has_begun && input.source.is_some()) =>
            {
                keys.push(input.key);
            }
            Record::TurnStart(start) => has_begun |= start.input == owner.input,
            _ => {}
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::log::{Delivery, Input, TurnStart};

    use super::*;

    /// `>key` starts a turn, and any other word is an input. Keys that start with `report` are a plugin's.
    fn record(word: &str) -> Record {
        if let Some(input) = word.strip_prefix('>') {
            return Record::TurnStart(TurnStart { turn: 1, trace: String::new(), input: input.to_owned() });
        }
        let source = word.starts_with("report").then(|| "subagents".to_owned());
        Record::InputQueued(Input {
            key: word.to_owned(),
            delivery: Delivery::Queue,
            content: vec![],
            source,
        })
    }

    #[test]
    fn an_owner_has_what_follows_from_its_input_and_not_the_work_of_others() {
        for (resumed, log, expected) in [
            (false, "mine >mine report1 theirs", "report1"),
            (false, "theirs >theirs mine report1", ""),
            (false, "report1 >report1 mine >mine report2", "report2"),
            (true, "old >old mine report1 theirs", "old report1"),
            (true, "old >old", "old"),
        ] {
            let owner = Own { input: "mine".to_owned(), resumed, ..Own::default() };
            assert_eq!(further_inputs(&owner, log.split(' ').map(record)).join(" "), expected, "{log}");
        }
    }
}

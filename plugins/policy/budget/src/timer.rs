//! Ends the work of an input whose time is over, in the middle of a request or a command too.

use std::time::Duration;

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::CancelInputs,
        subagents::Interrupt,
        terms::{Term, Terms},
    },
};
use tokio::time::timeout;

use crate::{BudgetGuard, ledger::Ledger};

/// Between two looks at work that is overdue, and has not ended or not come yet.
const SOON: Duration = Duration::from_millis(500);

/// A timer does not run while the machine sleeps, and a deadline does.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

impl BudgetGuard {
    pub(crate) async fn keep_time(&self, cx: Cx) {
        loop {
            let wait = self.end_overdue(&cx).await;
            cx.warn_on_error("cannot end the work whose time is over", wait.as_ref());
            match wait.unwrap_or(Some(SOON)) {
                Some(wait) => _ = timeout(wait.min(LONGEST_WAIT), self.terms_changed.notified()).await,
                None => self.terms_changed.notified().await,
            }
        }
    }

    /// Tells when to look again.
    async fn end_overdue(&self, cx: &Cx) -> Result<Option<Duration>> {
        let (ledger, mut waits) = (cx.fold::<Ledger>(&self.session).await?, Vec::new());
        for (origin, bound) in ledger.live() {
            let Some(left) = bound.deadline.map(|deadline| deadline.saturating_sub(now())) else { continue };
            if left > 0 {
                waits.push(Duration::from_millis(left));
            // Input that comes later than this is refused at its first step.
            } else if ledger.has_work(origin) {
                self.reach(cx, origin, Term::Timeout, message(&bound.terms)).await?;
                cx.call(CancelInputs { session: self.session.clone(), keys: ledger.inputs_of(origin) })
                    .await?;
                for subagent in ledger.subagents_of(origin) {
                    cx.call(Interrupt { subagent: subagent.to_owned() }).await?;
                }
                waits.push(SOON);
            }
        }
        Ok(waits.into_iter().min())
    }
}

/// In milliseconds since 1970, as in the log.
pub fn now() -> u64 {
    u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or(0)
}

pub fn message(terms: &Terms) -> String {
    format!("the time limit of {:?} was reached", Duration::from_millis(terms.timeout_ms.unwrap_or(0)))
}

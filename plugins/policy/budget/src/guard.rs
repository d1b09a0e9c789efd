//! Holds one session to the limits of its inputs. Its listeners are guards, so they keep their places while it is
//! down, and hear of subagents too.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Cx, Declare, Error, Next, NoConfig, Plugin, Result,
    api::{
        agents::{Admission, PreStep, TurnStarting, scope_of},
        llm::{Reply, Resolve, Streaming},
        scope::AnyScope,
        sessions::Append,
        terms::{Term, TermReached},
    },
    kernel::Initialize,
    spawn,
};
use tokio::sync::{Mutex, Notify};

use crate::{
    Tidy, Watch,
    ledger::{Bound, Ledger},
    require_price, spending, timer,
};

pub struct BudgetGuard {
    /// The one that it is mounted in.
    pub(crate) session: String,
    /// By session, the origin and the number of the last step that was let through, which may not be logged yet.
    /// The lock lets subagents that run together take the last steps one at a time.
    admitted: Mutex<HashMap<String, (String, u32)>>,
    pub(crate) terms_changed: Notify,
}

/// What is about to start.
#[derive(Clone, Copy)]
enum Due<'a> {
    Step(u32),
    Request { model: &'a str },
}

impl Plugin for BudgetGuard {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Holds one session to the limits and schemas of its inputs").seamless();
        declare.inject(&["sessions"]).optional(&["agents", "llm", "subagents", "terms"]);
        // First, so that no hook runs for a step that is not taken.
        declare.wrap("admit", Self::admit).guard().priority(i32::MAX);
        // Last, so that it sees the model that really gets the request.
        declare.wrap("send", Self::send).guard().priority(i32::MIN);
        // Around the others, so that it sees the answer as they leave it.
        declare.wrap("clean", Self::clean).guard().priority(i32::MAX);
        // Last, so that it is asked only once no goal or hook wants more work.
        declare.listen("check", Self::check_answer).guard().priority(i32::MIN);
        declare.listen("tidy", Self::tidy);
        declare.serve(async |this: &Self, _, Watch {}| {
            this.terms_changed.notify_one();
            Ok(())
        });
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        let session = init.id.rsplit_once('/').and_then(|(scope, _)| scope.strip_prefix(&scope_of("")));
        let session =
            session.ok_or_else(|| Error::invalid("`budget` mounts it; take it out of the config"))?;
        Ok(Self { session: session.to_owned(), admitted: Mutex::default(), terms_changed: Notify::new() })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        spawn(self.keep_time(cx.detached()));
        Ok(())
    }
}

impl BudgetGuard {
    async fn admit(&self, cx: Cx, step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        if let Some(reason) = self.objection(&cx, &step.session, Due::Step(step.step)).await? {
            return Ok(Admission::Reject { reason });
        }
        let is_own = step.session == self.session;
        let mut admission = next.run(step).await?;
        if let (Admission::Accept { input }, true) = (&mut admission, is_own) {
            self.ask_for_schema(&cx, input).await?;
        }
        Ok(admission)
    }

    async fn send(&self, cx: Cx, request: Streaming, next: Next<Streaming>) -> Result<Reply> {
        match self.objection(&cx, &request.session, Due::Request { model: &request.model }).await? {
            Some(reason) => Err(Error::new(Code::LIMIT, reason)),
            None => next.run(request).await,
        }
    }

    async fn tidy(&self, cx: Cx, _: TurnStarting) -> Result<()> {
        if cx.fold::<Ledger>(&self.session).await?.live().next().is_none() {
            // Not waited for, since it removes this entry.
            cx.detached().notify(Tidy { session: self.session.clone() })?;
        }
        Ok(())
    }

    /// Why the session, which may be a subagent, must not go on.
    async fn objection(&self, cx: &Cx, session: &str, due: Due<'_>) -> Result<Option<String>> {
        let AnyScope { mut ancestors, .. } = cx.scope_data().await?;
        ancestors.push(session.to_owned());
        let subagent = ancestors.iter().skip_while(|id| **id != self.session).nth(1);
        let mut admitted = self.admitted.lock().await;
        let ledger: Ledger = cx.fold(&self.session).await?;
        let Some((origin, bound)) = ledger.terms_for(subagent.map(String::as_str)) else { return Ok(None) };
        let Bound { terms, deadline, reached, .. } = bound;
        // The steps that were let through before the last one was refused still get their requests.
        let is_over = |reached: &&TermReached| reached.term != Term::MaxSteps || matches!(due, Due::Step(_));
        if let Some(reached) = reached.as_ref().filter(is_over) {
            return Ok(Some(reached.message.clone()));
        }
        let reach = async |term, message| self.reach(cx, origin, term, message).await.map(Some);
        if deadline.is_some_and(|deadline| deadline <= timer::now()) {
            return reach(Term::Timeout, timer::message(terms)).await;
        }
        if terms.max_steps.is_none() && terms.max_cost.is_none() {
            return Ok(None);
        }

        let mut sum = spending::add_up(&ledger, Some(origin), async |id: &str| cx.fold(id).await).await?;
        sum.last_steps.insert(self.session.clone(), ledger.last_step);
        let (spent, mut steps) = (sum.spending.total.cost.unwrap_or(0.0), sum.spending.steps);
        if let Due::Step(_) = due {
            admitted.remove(session);
            admitted.retain(|id, (_, step)| sum.last_steps.get(id).is_none_or(|last| last < step));
            steps += 1 + admitted.values().filter(|(its, _)| its == origin).count() as u32;
        }
        if let Some(limit) = terms.max_steps.filter(|limit| steps > *limit) {
            let plural = if limit == 1 { "" } else { "s" };
            return reach(Term::MaxSteps, format!("the limit of {limit} step{plural} was reached")).await;
        }
        if let Some(limit) = terms.max_cost {
            if spent >= limit {
                return reach(Term::MaxCost, spending::too_costly(limit, spent)).await;
            }
            if sum.spending.unpriced > 0 {
                return reach(Term::MaxCost, spending::UNCOUNTED.to_owned()).await;
            }
            if let Due::Request { model } = due {
                let model = cx.call(Resolve { model: Some(model.to_owned()), env: None }).await?;
                if let Err(error) = require_price(&model) {
                    return reach(Term::MaxCost, error.message).await;
                }
            }
        }
        if let Due::Step(step) = due {
            admitted.insert(session.to_owned(), (origin.to_owned(), step));
        }
        Ok(None)
    }

    /// Logs it, and gives the message back.
    pub(crate) async fn reach(&self, cx: &Cx, input: &str, term: Term, message: String) -> Result<String> {
        let reached = TermReached { input: input.to_owned(), term, message: message.clone() };
        cx.call(Append::new(&self.session, [reached])).await.map(|_| message)
    }
}

//! Adds up what work has taken, and binds an input to terms: limits, and a schema for its answer.
//!
//! The terms and all that counts towards them are in the logs, so no crash resets them. [`BudgetGuard`] enforces
//! them, as an entry of the session's own, so a session without terms pays nothing.

mod answer;
mod guard;
mod ledger;
mod refusals;
mod schema;
mod spending;
mod sys;
mod timer;

pub use answer::restate;
use dshd_sdk::{
    Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::{Configure, scope_of},
        llm::{Model, Resolve},
        log::Settings,
        sessions::{Append, GetState},
        terms::{NO_PRICE, SetTerms, Terms},
        usage::{ReadUsage, Spending},
    },
    contracts,
    kernel::{EntryConfig, Initialize, ScopeSettle},
    wire,
};
pub use guard::BudgetGuard;
pub use ledger::Ledger;
pub use refusals::is_approval;
pub use schema::Schema;
pub use spending::overrun;
use tokio::sync::Mutex;

const GUARD: &str = "budget-guard";

contracts! {
    method(idempotent) "terms.tidy": Tidy => ();
    method(idempotent) "budgetGuard.watch": Watch => ();
}

/// Takes the guard out of a session in which no terms hold any more.
#[wire]
pub struct Tidy {
    session: String,
}

/// Has the guard read the session's deadlines again.
#[wire]
pub struct Watch {}

pub struct Budget {
    /// Held to mount a guard and to take one out, so that new terms are never left without one.
    switching: Mutex<()>,
}

impl Plugin for Budget {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().lazy().inject(&["sessions"]);
        declare.optional(&["agents", "llm", "budgetGuard"]);
        declare.serve(Self::set).serve(Self::tidy).serve(Self::read);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self { switching: Mutex::default() })
    }
}

impl Budget {
    async fn read(&self, cx: Cx, ReadUsage { session, from, input }: ReadUsage) -> Result<Spending> {
        let ledger = Ledger::read(&cx, &session, from).await?;
        let read = async |subagent: &str| Ledger::read(&cx, subagent, 0).await;
        Ok(spending::add_up(&ledger, input.as_deref(), read).await?.spending)
    }

    async fn set(&self, cx: Cx, set: SetTerms) -> Result<()> {
        check(&set.terms)?;
        let (session, binds) = (set.session.clone(), !set.terms.is_empty());
        let scoped = cx.within(scope_of(&session));
        if set.terms.max_cost.is_some() {
            let model = cx.call(GetState { session: session.clone() }).await?.settings.model;
            require_price(&scoped.call(Resolve { model, env: None }).await?)?;
        }
        let switching = self.switching.lock().await;
        if binds {
            switch(&cx, &session, true).await?;
        }
        // A repeated call must not move the deadline.
        if cx.fold::<Ledger>(&session).await?.bound.get(&set.input).is_none_or(|old| *old.terms != set.terms)
        {
            cx.call(Append::new(&session, [set]).synced()).await?;
        }
        drop(switching);
        if !binds {
            return self.tidy(cx, Tidy { session }).await;
        }
        scoped.call(ScopeSettle::default()).await?;
        // Without an answer nothing would enforce the terms, and the caller must not send its input.
        scoped.call(Watch {}).await
    }

    async fn tidy(&self, cx: Cx, Tidy { session }: Tidy) -> Result<()> {
        cx.handle_cancel();
        let (cx, _switching) = (cx.detached(), self.switching.lock().await);
        if cx.fold::<Ledger>(&session).await?.live().next().is_some() {
            return Ok(());
        }
        switch(&cx, &session, false).await
    }
}

async fn switch(cx: &Cx, session: &str, is_on: bool) -> Result<()> {
    let entry = EntryConfig { disabled: !is_on, ..EntryConfig::default() };
    let settings = Settings { plugins: [(GUARD.to_owned(), entry)].into(), ..Settings::default() };
    cx.call(Configure { session: session.to_owned(), settings }).await
}

fn check(Terms { max_steps, max_cost, timeout_ms, output_schema }: &Terms) -> Result<()> {
    let limits = [
        ("maxSteps", *max_steps == Some(0)),
        ("maxCost", max_cost.is_some_and(|cost| cost <= 0.0)),
        ("timeoutMs", *timeout_ms == Some(0)),
    ];
    if let Some((name, _)) = limits.iter().find(|(_, is_wrong)| *is_wrong) {
        return Err(Error::invalid(format!("`{name}` must be more than 0; leave it out for no limit")));
    }
    output_schema.iter().try_for_each(|schema| Schema::new(schema).map(drop))
}

fn require_price(Model { name, price, .. }: &Model) -> Result<()> {
    let message = || {
        format!(
            "the price of {name} is not known, so its cost cannot be limited; set `price` for it in the config of \
             `llm`, or limit steps or time"
        )
    };
    price.map(drop).ok_or_else(|| Error::new(NO_PRICE, message()))
}

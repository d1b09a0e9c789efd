//! The `fallback` list: the next model takes over from one that stays down.

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        agents::{RequestError, Retry},
        llm::{Cause, Header, Hints, NO_MODEL, OVERFLOW, REFUSED, TRANSIENT, UNAUTHORIZED, UNREACHABLE},
        log::{ForTurn, NewEvent, Notice, RequestHeader},
        sessions::Append,
    },
};

use crate::Llm;

pub fn declare(declare: &mut Declare<Llm>) {
    // It comes last, since any fix that keeps the user's model is better.
    declare.listen("fallback", Llm::take_over).priority(-200);
}

impl Llm {
    /// Tells the user of a wrong name at the session's first request, and not only in an outage.
    pub(crate) async fn check_fallback(&self, cx: &Cx, session: &str) -> Result<()> {
        let is_first = || self.learned.borrow().keys().all(|(scope, _)| scope != cx.scope());
        if !self.config.fallback.is_empty() && is_first() {
            self.usable_fallbacks(cx, session).await?;
        }
        Ok(())
    }

    /// The model that follows `failed`, if the error calls for one. `first` is the one that was asked for.
    pub(crate) async fn next_model(
        &self,
        cx: &Cx,
        session: &str,
        first: &str,
        failed: &str,
        error: &Error,
    ) -> Result<Option<String>> {
        if self.config.fallback.is_empty() || !gives_way(error, failed != first) {
            return Ok(None);
        }
        let mut models = self.usable_fallbacks(cx, session).await?;
        models.retain(|model| model != first);
        let next = models.iter().position(|model| model == failed).map_or(0, |index| index + 1);
        Ok(models.into_iter().nth(next))
    }

    /// The header is in the log before the loop hears of it, so the change survives the loop's crash.
    async fn take_over(&self, cx: Cx, failure: RequestError) -> Result<Option<Retry>> {
        let RequestError { session, error, header: Some(logged), can_make_room: false, .. } = failure else {
            return Ok(None);
        };
        let (failed, for_turn) = (&logged.header.model, logged.for_turn.unwrap_or_default());
        let first = for_turn.instead_of.clone().unwrap_or_else(|| failed.clone());
        let Some(model) = self.next_model(&cx, &session, &first, failed, &error).await? else {
            return Ok(None);
        };
        let text = format!("{error}. {model} takes over; the next turn tries {first} again.");
        let header = Header { model, max_tokens: None, repairs: None, ..logged.header.clone() };
        let for_turn = Some(ForTurn { instead_of: Some(first), max_tokens: None, ..for_turn });
        let changed = logged.header.differences(&header);
        let events: [NewEvent; 2] =
            [Notice { text }.into(), RequestHeader { header, changed, facts: logged.facts, for_turn }.into()];
        cx.call(Append::new(&session, events)).await?;
        Ok(Some(Retry { bounded: true }))
    }

    /// Each once, in the list's order. The user is told why any other is skipped.
    async fn usable_fallbacks(&self, cx: &Cx, session: &str) -> Result<Vec<String>> {
        let providers = self.providers(cx, None).await?;
        let (mut usable, mut notices) = (Vec::new(), Vec::new());
        for name in &self.config.fallback {
            // A name is never guessed at, since that could send the history to a server that was not meant.
            let route = match name.split_once('/').filter(|(_, model)| !model.is_empty()) {
                Some((provider, model)) => providers.route(provider, model),
                None => Err(Error::invalid("write it as PROVIDER/MODEL")),
            };
            match route {
                Ok(route) if usable.contains(&route.name) => {}
                Ok(route) => usable.push(route.name),
                Err(why) => notices.push(Notice::once(format!("The fallback `{name}` is skipped: {why}"))),
            }
        }
        if !notices.is_empty() {
            cx.call(Append::new(session, notices)).await?;
        }
        Ok(usable)
    }
}

/// Whether the next model should be tried. A mistake in the set-up of the user's own model is shown, not
/// hidden. What a filter has refused is never sent on to another provider.
fn gives_way(error: &Error, is_fallback: bool) -> bool {
    match (error.code, Hints::of(error).cause) {
        (_, Some(Cause::Filter)) => false,
        (TRANSIENT | UNREACHABLE, _) => true,
        (_, Some(Cause::Balance | Cause::RateLimit | Cause::Quota | Cause::Allowance)) => true,
        (NO_MODEL | UNAUTHORIZED | REFUSED | OVERFLOW, _) => is_fallback,
        _ => false,
    }
}

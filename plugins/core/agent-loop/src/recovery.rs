//! What follows a failed request. The fixes are up to the listeners of `agent/request-error`; the loop
//! asks them, and keeps what they changed in the header.

use dshd_sdk::{
    Error, Result,
    api::{
        agents::{RequestError, Retry},
        llm::{Header, Hints, OVERFLOW},
        log::{ForTurn, RequestHeader},
    },
};

use crate::turn::Turn;

/// Ends the retries of a listener that claims to limit itself, and does not.
const MOST_RETRIES: u32 = 100;

/// Of one step's request.
#[derive(Default)]
pub struct Retries {
    all: u32,
    /// Those that count towards `max_repairs`.
    counted: u32,
}

impl Turn {
    /// Says whether to send the request again.
    pub async fn recover(&mut self, error: &Error, retries: &mut Retries) -> Result<bool> {
        let (hints, may_count) = (Hints::of(error), retries.counted < self.config.max_repairs);
        let mut retry = None;
        retries.all += 1;
        if retries.all > MOST_RETRIES {
            return Ok(false);
        }
        if error.code == OVERFLOW && may_count {
            // A summary is costly, and a finer cause may have a cheaper fix.
            if hints.cause.is_some() {
                retry = self.report(error, true).await?;
            }
            if retry.is_none() && self.recover_from_overflow(&hints).await? {
                retries.counted += 1;
                return Ok(true);
            }
        }
        if retry.is_none() {
            retry = self.report(error, false).await?;
        }
        match retry {
            Some(Retry { bounded: true }) => {}
            Some(_) if may_count => retries.counted += 1,
            _ => return Ok(false),
        }
        let model = self.setup.model.clone();
        self.prepare().await?;
        self.log_header().await?;
        if self.setup.model != model {
            (self.crowded_tokens, retries.counted) = (0, 0);
            self.make_room_if_crowded().await?;
        }
        Ok(true)
    }

    /// Lays what failures have changed over a new header. No listener of `agent/request` can undo that.
    pub fn keep_repairs(&self, header: &mut Header) {
        if let Some(model) = self.fallback() {
            header.model = model;
        }
        if let Some((_, logged)) = &self.setup.logged
            && logged.header.model == header.model
        {
            header.limit_output(self.for_turn().and_then(|for_turn| for_turn.max_tokens));
            if let Some(repairs) = &logged.header.repairs {
                header.repair(repairs.clone());
            }
        }
    }

    /// The model that has taken over from the session's own.
    pub fn fallback(&self) -> Option<String> {
        self.for_turn()?.instead_of.as_ref()?;
        self.setup.logged.as_ref().map(|(_, logged)| logged.header.model.clone())
    }

    pub fn for_turn(&self) -> Option<&ForTurn> {
        let for_turn = self.setup.logged.as_ref()?.1.for_turn.as_ref()?;
        (for_turn.turn == self.state.turns && for_turn.setting == self.setup.setting).then_some(for_turn)
    }

    async fn report(&mut self, error: &Error, can_make_room: bool) -> Result<Option<Retry>> {
        let (turn, setting) = (self.state.turns, self.setup.setting.clone());
        let for_turn = self.for_turn().cloned().or(Some(ForTurn { turn, setting, ..ForTurn::default() }));
        let header = self.setup.logged.clone().map(|(_, logged)| RequestHeader { for_turn, ..logged });
        let (session, step) = (self.session.clone(), self.state.steps);
        let retry =
            self.cx.serial(RequestError { session, step, error: error.clone(), header, can_make_room });
        let retry = retry.await?;
        // A listener that gives up may have taken its changes back.
        self.refresh().await?;
        self.read_logged_header().await?;
        Ok(retry)
    }
}

//! Asking for room in the model's window. How it is made is up to the listeners of `agent/crowded`.

use dshd_sdk::{
    Error, Result,
    api::{
        agents::Crowded,
        content::{Block, Message},
        llm::{Hints, Resolve},
        log::{Edit, HistoryReplaced, Places, RequestHeader},
        sessions::{InputSize, Size},
    },
};

use crate::turn::Turn;

/// The goal, as a share of the threshold. The gap keeps the next steps from asking again.
const GOAL: f64 = 0.75;

/// If asking did not help, it waits until the request has grown by this share of the window.
const GROWTH_BEFORE_RETRY: f64 = 0.05;

/// An input that is a smaller share of a request than this is not why that was refused.
const BLAMED: f64 = 0.1;

impl Turn {
    pub async fn make_room_if_crowded(&mut self) -> Result<()> {
        // Many servers name the window only once a request has loaded the model.
        if self.setup.window.is_none() && self.state.turn.as_ref().is_some_and(|turn| turn.steps == 2) {
            let resolve = Resolve { model: Some(self.setup.model.clone()), env: None };
            self.setup.window = self.cx.call(resolve).await?.context_window;
        }
        let Some(window) = self.setup.window.map(|window| window as f64) else { return Ok(()) };
        let tokens = self.state.size.tokens as f64;
        if tokens >= window * self.config.crowded_at
            && tokens >= self.crowded_tokens as f64 + window * GROWTH_BEFORE_RETRY
            && self.input_past_window().is_none()
        {
            self.make_room(window / tokens).await?;
        }
        Ok(())
    }

    /// Says whether the request has shrunk.
    pub async fn recover_from_overflow(&mut self, hints: &Hints) -> Result<bool> {
        // The refusal may have named the window.
        let resolve = Resolve { model: Some(self.setup.model.clone()), env: None };
        self.setup.window = self.cx.call(resolve).await?.context_window;
        if self.input_past_window().is_some() {
            return Ok(false);
        }
        let limit = self.setup.window.into_iter().chain(hints.tokens_per_minute).min();
        let fits = limit.map_or(1.0, |limit| limit as f64 / self.state.size.tokens as f64);
        // Whatever the estimate says, it did not fit.
        let fits = fits.min(0.9);
        // A listener that dies is skipped, and the turn would fail for that alone.
        Ok(self.make_room(fits).await? || self.make_room(fits).await?)
    }

    /// After a request was refused as too long for good, takes the input that made it so out of the history.
    /// It would fail every later request, or be summarised at a price. Gives the error for the user.
    pub async fn leave_out_refused_input(&mut self, mut error: Error) -> Result<Error> {
        let Size { bytes, input, .. } = self.state.size;
        let mut refused = input.filter(|input| input.bytes as f64 >= bytes as f64 * BLAMED);
        while let Some(InputSize { place, bytes }) = refused {
            let note =
                format!("[A message of {bytes} bytes is left out here: it was too long for the model.]");
            let messages = vec![Message::User { content: vec![Block::text(note)] }];
            let edits = vec![Edit { range: Places { from: place, to: place }, messages }];
            self.log(vec![HistoryReplaced { reason: "refused input".to_owned(), edits }.into()]).await?;
            error.message += &format!(
                ". An input of {bytes} bytes is left out of the history; send less, or name a file that holds it"
            );
            refused = self.input_past_window();
        }
        Ok(error)
    }

    /// An input that seems not to fit the window by itself. No room that is made elsewhere would help.
    fn input_past_window(&self) -> Option<InputSize> {
        let (Size { bytes, tokens, input, .. }, window) = (self.state.size, self.setup.window?);
        input.filter(|input| input.bytes as f64 / bytes as f64 * tokens as f64 > window as f64)
    }

    /// `fits` is the window as a share of the request.
    async fn make_room(&mut self, fits: f64) -> Result<bool> {
        let Size { bytes, .. } = self.state.size;
        let window = bytes as f64 * fits;
        let (window_bytes, goal_bytes) = (window as u64, (window * self.config.crowded_at * GOAL) as u64);
        self.cx.serial(Crowded { session: self.session.clone(), window_bytes, goal_bytes }).await?;
        self.refresh().await?;
        let has_shrunk = self.state.size.bytes < bytes;
        if has_shrunk
            && let Some((_, RequestHeader { for_turn: Some(for_turn), .. })) = &mut self.setup.logged
        {
            for_turn.max_tokens = None;
        }
        self.log_header().await?;
        self.crowded_tokens = self.state.size.tokens;
        Ok(has_shrunk)
    }
}

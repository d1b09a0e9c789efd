//! What `dshd run` prints.

use dshd_frontend::{
    terminal::{complain, say},
    view::{
        Detail, Screen, Transcript, context_in_use, markdown, plural,
        text::{DIM, NOTICE},
    },
};
use dshd_sdk::{
    Error, Json, Result,
    api::{
        content::text_of,
        log::{Event, Outcome, Record, TurnEnd},
        sandbox::NO_SANDBOX,
        sessions::Followed,
    },
    client::Stall,
};

use super::{Run, report::Report};

pub struct Progress {
    json: bool,
    quiet: bool,
    pub screen: Screen,
    /// That of the model, in tokens, if it is known.
    pub window: Option<u64>,
    transcript: Transcript,
    /// Why a command could not be confined. The model can talk past that, and a script must not.
    unconfined: Option<String>,
    /// The reply of a turn that has ended. It is progress if more follows, and otherwise the answer.
    reply: Option<String>,
    /// Events that are printed only if a further turn follows, so that the last event is a `turn/end`.
    trailing: Vec<Event>,
}

impl Progress {
    pub fn new(&Run { json, quiet, .. }: &Run) -> Self {
        let screen = Screen::stderr();
        let transcript = Transcript::new(Detail { reasoning: screen.is_interactive(), ..Detail::default() });
        Self {
            json,
            quiet,
            screen,
            window: None,
            transcript,
            unconfined: None,
            reply: None,
            trailing: Vec::new(),
        }
    }

    pub fn feed(&mut self, item: Followed, is_trailing: bool) {
        if let Followed::Event(event) = &item {
            match event.record() {
                Ok(Some(Record::ToolResult(result))) if result.error == Some(NO_SANDBOX) => {
                    self.unconfined = Some(text_of(&result.content));
                }
                Ok(Some(Record::TurnStart(_))) => self.show_reply(),
                Ok(Some(Record::TurnEnd(end))) if self.is_shown() => self.reply = end.reply,
                // A notice may say that a guard or a setting is not in force.
                Ok(Some(Record::Notice(notice))) if self.quiet => complain(notice.text),
                _ => {}
            }
            if self.json && !self.quiet {
                self.trailing.push(event.clone());
                if !is_trailing {
                    self.trailing.drain(..).for_each(|event| say(Json::of(&event).text()));
                }
            }
        }
        if self.is_shown() {
            self.transcript.feed(item);
        }
    }

    fn is_shown(&self) -> bool {
        !self.json && !self.quiet
    }

    /// The model whose window the last line is to show.
    pub fn model(&self) -> Option<String> {
        self.transcript.model.clone().filter(|_| self.is_shown() && self.transcript.context > 0)
    }

    pub fn waits_for(&mut self, subagents: usize) {
        if subagents > 0 && self.is_shown() {
            self.show_reply();
            self.transcript.note(&format!("Waiting for {}", plural(subagents, "subagent")), DIM);
        }
    }

    pub fn waits_for_log(&mut self) {
        if self.is_shown() {
            self.transcript
                .note(&format!("The log cannot be written; waiting up to {:?}", Stall::PATIENCE), NOTICE);
        }
    }

    fn show_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            self.transcript.block(markdown::render(&reply));
            self.transcript.note(&self.transcript.tally.summary(), DIM);
        }
    }

    pub fn draw(&mut self) {
        let (finished, mut live) = (self.transcript.take(), Vec::new());
        if self.screen.is_interactive() {
            let width = self.screen.width();
            live = self.transcript.live(width, self.screen.height().saturating_sub(3));
            live.extend(self.transcript.todo().map(|line| line.clipped(width - 1)));
            live.extend(self.transcript.activity().map(|line| line.clipped(width - 3)));
        }
        self.screen.draw(&finished, live, None);
    }

    pub fn conclude(mut self, report: &mut Report, end: Result<TurnEnd>) -> Result<()> {
        self.screen.print(&self.transcript.take());
        let end = end?;
        match end.outcome {
            Outcome::Completed => {}
            Outcome::Failed => return Err(end.error.unwrap_or_else(|| Error::failed("the turn failed"))),
            Outcome::Cancelled => return Err(report.cancelled()),
        }
        let reply = report.accept(end.reply.unwrap_or_default())?;
        if !self.json {
            let mut output = Screen::stdout();
            if output.is_interactive() && !report.has_schema() {
                self.transcript.block(markdown::render(&reply));
                output.print(&self.transcript.take());
            } else {
                say(reply.strip_suffix('\n').unwrap_or(&reply));
            }
        }
        if self.is_shown() {
            let mut parts = vec![self.transcript.tally.summary()];
            parts.extend(self.window.map(|window| context_in_use(self.transcript.context, Some(window))));
            parts.extend(report.session.iter().map(|session| format!("session {session}")));
            self.transcript.note(&parts.join(" · "), DIM);
            self.screen.print(&self.transcript.take());
        }
        self.unconfined.map_or(Ok(()), |why| Err(Error::new(NO_SANDBOX, why)))
    }
}

//! The window's title, and calling a user who is looking elsewhere.

use std::{env, time::Duration};

use dshd_frontend::terminal::one_line;
use dshd_sdk::api::{
    log::{Event, Outcome, Record},
    sessions::GetState,
};
use tokio::time::Instant;

use crate::Chat;

/// Where the terminal does not report its focus, as in tmux by default, a user is away this long after their last key.
const AWAY_AFTER: Duration = Duration::from_secs(10);
const TITLE_BYTES: usize = 120;

pub struct Attention {
    /// `None` until the terminal has reported it.
    pub is_focused: Option<bool>,
    pub last_key: Instant,
    /// The session's title, if it was given one.
    title: Option<String>,
    /// The window's title as it was last set. Empty while the terminal has its own.
    pub shown: String,
}

impl Attention {
    pub fn new() -> Self {
        Self { is_focused: None, last_key: Instant::now(), title: None, shown: String::new() }
    }

    fn is_away(&self, now: Instant) -> bool {
        self.is_focused.map_or(now - self.last_key >= AWAY_AFTER, |is_focused| !is_focused)
    }
}

impl Chat {
    pub(crate) fn look_up_title(&mut self) {
        let session = self.session();
        let state = async move { session.call(GetState { session: session.id().to_owned() }).await };
        self.spawn(state, |chat, state| chat.attention.title = state.title);
    }

    /// As the list of sessions has it: the title, or else the first message. Before that, the directory's name.
    fn session_name(&self) -> String {
        let first = || self.on.transcript.entries.all().iter().find(|entry| entry.is_message());
        let name = self.attention.title.as_deref().map(brief).or_else(|| Some(brief(&first()?.text())));
        name.unwrap_or_else(|| brief(self.on.cwd.rsplit('/').next().unwrap_or_default()))
    }

    pub(crate) fn notice_event(&mut self, event: &Event) {
        if !matches!(event.kind.as_str(), "session/titled" | "turn/end") {
            return;
        }
        match event.record() {
            Ok(Some(Record::SessionTitled(titled))) => self.attention.title = Some(titled.title),
            Ok(Some(Record::TurnEnd(end))) => match end.outcome {
                Outcome::Completed => self.call_user("Finished"),
                Outcome::Failed => self.call_user("Failed"),
                Outcome::Cancelled => {}
            },
            _ => {}
        }
    }

    /// Rings the bell and asks for a desktop notice, if the user is away.
    pub(crate) fn call_user(&mut self, news: &str) {
        if env::var("DSHD_NOTIFY").is_ok_and(|value| value == "off")
            || !self.attention.is_away(Instant::now())
        {
            return;
        }
        let text = brief(&format!("{news} · {}", self.session_name()));
        let (term, is_tmux) = (env::var("TERM").unwrap_or_default(), env::var_os("TMUX").is_some());
        self.screen.send(&(notice(&text, &term, is_tmux) + "\x07"));
    }

    pub(crate) fn update_title(&mut self) {
        let state = match (&self.asking, self.on.transcript.running) {
            (Some(_), _) => "? ",
            (None, Some(_)) => "● ",
            (None, None) => "",
        };
        let title = brief(format!("{state}{} · dshd", self.session_name()).trim_start_matches([' ', '·']));
        if title != self.attention.shown {
            self.screen.send(&format!("\x1b]2;{title}\x1b\\"));
            self.attention.shown = title;
        }
    }
}

/// Text that cannot end the escape sequence that holds it.
fn brief(text: &str) -> String {
    one_line(&text[..text.floor_char_boundary(TITLE_BYTES)])
}

/// Terminals have two sequences for it, and some would show both.
fn notice(text: &str, term: &str, is_tmux: bool) -> String {
    let sequence = match term.starts_with("foot") || term.starts_with("rxvt") {
        true => format!("\x1b]777;notify;dshd;{}\x1b\\", text.replace(';', ",")),
        false => format!("\x1b]9;dshd: {text}\x1b\\"),
    };
    if is_tmux { format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b")) } else { sequence }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_focus_reports_a_user_is_away_some_time_after_their_last_key() {
        for (is_focused, seconds, expected) in
            [(None, 9, false), (None, 10, true), (Some(true), 600, false), (Some(false), 0, true)]
        {
            let attention = Attention { is_focused, ..Attention::new() };
            assert_eq!(attention.is_away(attention.last_key + Duration::from_secs(seconds)), expected);
        }
    }

    #[test]
    fn a_notice_has_the_form_that_the_terminal_knows() {
        assert_eq!(notice("a;b", "foot", false), "\x1b]777;notify;dshd;a,b\x1b\\");
        assert_eq!(notice("a", "tmux-256color", true), "\x1bPtmux;\x1b\x1b]9;dshd: a\x1b\x1b\\\x1b\\");
    }
}

//! How a session looks in a terminal. `run`, `chat` and `session show` share it.

mod background;
mod calls;
pub mod commands;
mod draft;
mod emphasis;
mod entries;
mod entry;
mod fold;
mod growing;
mod highlight;
mod live;
pub mod markdown;
mod output;
pub mod question;
mod screen;
mod subagents;
mod tally;
pub mod text;
mod transcript;

pub use background::more_to_draw;
pub use calls::{diff, subject};
use dshd_sdk::api::{content::Block, llm::Reply};
pub use entry::{Entry, Look};
pub use screen::Screen;
pub use subagents::{Reading, Subagents};
pub use transcript::{Detail, Transcript};

/// A count in a few characters, such as `950`, `12.3k` or `1.0M`.
pub fn count(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Such as `context 12.0k (6%)`.
pub fn context_in_use(tokens: u64, window: Option<u64>) -> String {
    let share = window.and_then(|window| tokens.saturating_mul(100).checked_div(window));
    format!("context {}{}", count(tokens), share.map(|share| format!(" ({share}%)")).unwrap_or_default())
}

/// Such as `1 step` or `2 steps`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The width for what is fitted to the terminal, if standard output is one. It leaves room for the margin of
/// the full-screen view.
fn columns() -> Option<usize> {
    Some(usize::from(console::Term::stdout().size_checked()?.1).saturating_sub(3))
}

/// A reply's text and its reasoning, each as its deltas add up.
pub fn text_and_reasoning(reply: &Reply) -> (String, String) {
    let (mut text, mut reasoning) = (String::new(), String::new());
    for block in &reply.content {
        match block {
            Block::Text { text: part, .. } => text += part,
            Block::Reasoning { text: part, .. } => reasoning += part,
            _ => {}
        }
    }
    (text, reasoning)
}

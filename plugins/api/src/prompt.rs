//! The `systemPrompt` service, and the `prompt` point of its sections.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

contracts! {
    method(idempotent) "systemPrompt.build": Build => Prompt;
    method(idempotent) "systemPrompt.sections": ListSections => Vec<SectionText>;

    point(Build) "prompt": Section => String;
}

/// Joins the sections that the call's scope sees.
#[wire(public)]
pub struct Build {
    pub session: String,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Prompt {
    pub text: String,
    /// The changing sections, by name.
    pub facts: IndexMap<String, String>,
    /// The appended sections, by name.
    pub appended: IndexMap<String, String>,
}

/// The text of each section in the system prompt, in its order, without the empty and the `appended` ones.
#[wire(public)]
pub struct ListSections {
    pub session: String,
    /// Leave out the `changing` ones, which a `request/header` has by name.
    #[serde(default)]
    pub only_fixed: bool,
}

#[wire(public)]
pub struct SectionText {
    pub name: String,
    pub text: String,
}

/// A part of the system prompt. Sections are asked for at the start of each turn, and when the scope's
/// plugins or data change. A new text breaks the provider's cache, unless the section is `changing`.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Section {
    /// With `{{variables}}`. Left out, the contribution's handler is asked.
    pub text: Option<String>,
    /// Lower comes first. Equals come in config order.
    pub order: i32,
    /// The system prompt keeps the text that this had at the session's first request, and the model
    /// gets each new text as a message.
    pub changing: bool,
    /// Like `changing`, but its first text is a message too, so it is never in the system prompt.
    pub appended: bool,
}

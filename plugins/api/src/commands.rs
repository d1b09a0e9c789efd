//! The `commands` service, and the `commands` point of the slash commands that users type.

use dshd_protocol::{Error, contracts, wire};

contracts! {
    method(idempotent) "commands.list": List => Vec<ListedCommand>;
    method "commands.run": Run => CommandOutcome;

    event(Waterfall) "commands/list": Listing => Vec<ListedCommand>;
    event(Waterfall) "commands/run": CommandLine => CommandOutcome;

    point(CommandLine) "commands": Command => CommandOutcome;
}

/// A slash command. Its handler is called in the session's scope.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Command {
    pub description: String,
    /// What may follow the name, such as `[MODEL]`.
    pub usage: Option<String>,
}

/// The commands of an open session, by name.
#[wire(public)]
pub struct List {
    pub session: String,
}

#[wire(public)]
pub struct ListedCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub usage: Option<String>,
}

/// Runs what the user typed, such as `/model fast`, in an open session. An unknown name fails with
/// `NOT_FOUND`.
#[wire(public)]
pub struct Run {
    pub session: String,
    pub line: String,
}

/// A listener adds the commands that differ from session to session, such as a project's skills,
/// and answers for them in `commands/run`.
#[wire(public)]
pub struct Listing {
    pub session: String,
}

/// A command as the user typed it.
#[wire(public)]
pub struct CommandLine {
    pub session: String,
    /// Without the slash.
    pub name: String,
    /// All that follows the name, trimmed.
    pub arguments: String,
}

#[wire(public)]
#[derive(Default)]
pub struct CommandOutcome {
    /// The frontend shows it to the user. The model does not see it.
    pub text: Option<String>,
    /// The text is a unified diff.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_diff: bool,
    /// The frontend sends it to the agent, as if the user had typed it.
    pub prompt: Option<String>,
    /// `commands.run` fails with it. It is for a listener, which would be skipped if it failed itself.
    pub error: Option<Error>,
}

impl CommandOutcome {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }
}

/// The name and arguments of a line that is a command. One that starts with a path, such as
/// `/etc/hosts is empty`, is not.
pub fn parse(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('/')?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (!name.is_empty() && !name.contains('/')).then(|| (name, arguments.trim()))
}

//! The `commands` service, and the `commands` point of the slash commands that users type.

use dshd_protocol::{Code, Error, contracts, wire};
use serde_json::json;

use crate::{content::Image, log::LogEvent};

contracts! {
    method(idempotent) "commands.list": List => Vec<ListedCommand>;
    method "commands.run": Run => CommandOutcome, streams CommandProgress;
    method(idempotent) "commands.images": FindNamedImages => NamedImages;

    event(Waterfall) "commands/list": Listing => Vec<ListedCommand>;
    event(Waterfall) "commands/run": CommandLine => CommandOutcome, streams CommandProgress;

    point(CommandLine) "commands": Command => CommandOutcome, streams CommandProgress;
}

/// A slash command. Its handler is called in the session's scope, and is cancelled if the user stops it.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Command {
    pub description: String,
    /// What may follow the name, such as `[MODEL]`.
    pub usage: Option<String>,
    /// It cannot run during a turn. Frontends hold it until then, and hold messages while it runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_turn: bool,
    /// A skill or command of the user's with this name runs in its place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_replaceable: bool,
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
/// `NOT_FOUND`, and with the data `{"isMessage": true}` if the line reads as a message, such as
/// `/tmp is full`. A command that has to wait for the turn fails with `CONFLICT` and the data
/// `{"waitsForTurn": true}`, and has done nothing. Cancelling the call stops the command.
#[wire(public)]
#[derive(Default)]
pub struct Run {
    pub session: String,
    pub line: String,
    /// The user has queued it, so any plugin's command has to wait for the turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_turn: bool,
    /// The key with which the frontend will send the command's prompt. With it, `command/prompted` is logged.
    pub input: Option<String>,
}

/// The data of the log's `command/prompted`: frontends show the line in the place of an input's text.
#[wire(public)]
pub struct CommandPrompted {
    /// What the user typed.
    pub line: String,
    /// The input's key.
    pub input: String,
}

impl LogEvent for CommandPrompted {
    const TYPE: &str = "command/prompted";
}

/// Stores the images that a message for an open session names, as in `@shot.png`. Any other file that it
/// names is for the agent to read.
#[wire(public)]
pub struct FindNamedImages {
    pub session: String,
    pub text: String,
}

#[wire(public)]
#[derive(Default)]
pub struct NamedImages {
    pub images: Vec<Image>,
    /// A path and a cause, for each image that cannot be attached.
    pub refused: Vec<String>,
    /// The session's model, if it is known to take no images.
    pub text_only_model: Option<String>,
}

/// The error of a command that has to wait for the turn.
pub fn must_wait(name: &str) -> Error {
    Error::new(Code::CONFLICT, format!("a turn is running; use `/{name}` when it has ended"))
        .with_data(&json!({"waitsForTurn": true}))
}

/// Marks the error of an unknown command: a frontend may send its line as a message.
pub fn as_message(error: Error) -> Error {
    error.with_data(&json!({"isMessage": true}))
}

pub fn is_must_wait(error: &Error) -> bool {
    error.data.as_ref().is_some_and(|data| data["waitsForTurn"] == true)
}

/// What a command shows while it runs. The outcome takes the place of it all.
#[wire(public)]
pub enum CommandProgress {
    /// `commands` sends it before it calls a plugin's command.
    Started { waits_for_turn: bool },
    /// A few words on what it is doing. They replace the last.
    Status(String),
    /// The next piece of a text in Markdown.
    Markdown(String),
    /// The next piece of a program's output.
    Output(String),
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
    /// The text is Markdown. Otherwise it is plain, and its lines and columns are kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_markdown: bool,
    /// `commands` logs the text as `command/result`, so that it is shown again later. A frontend that
    /// follows the log shows it from there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_logged: bool,
    /// The frontend sends it to the agent, as if the user had typed it.
    pub prompt: Option<String>,
    /// The frontend puts it in its composer, for the user to edit.
    pub draft: Option<String>,
    /// `commands.run` fails with it. It is for a listener, which would be skipped if it failed itself.
    pub error: Option<Error>,
}

impl CommandOutcome {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn markdown(text: impl Into<String>) -> Self {
        Self { is_markdown: true, ..Self::text(text) }
    }
}

/// The data of the log's `command/result`. The model does not see it.
#[wire(public)]
pub struct CommandResult {
    /// What the user typed.
    pub line: String,
    pub outcome: CommandOutcome,
}

impl LogEvent for CommandResult {
    const TYPE: &str = "command/result";
}

/// The name and arguments of a line that is a command. One that starts with a path, such as
/// `/etc/hosts is empty`, is not.
pub fn parse(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('/')?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (!name.is_empty() && !name.contains('/')).then(|| (name, arguments.trim()))
}

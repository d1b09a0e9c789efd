//! The `approval` service, which puts questions to the user through whichever frontend is attached.

use dshd_protocol::{Code, contracts, wire};

use crate::{
    log::LogEvent,
    tools::{Invocation, PreExecute, Verdict},
};

contracts! {
    method(idempotent) "approval.ask": Ask => Answer;
    method "approval.attach": Attach => (), streams Vec<OpenQuestion>;
    method "approval.answer": GiveAnswer => ();
    method(idempotent) "approval.attended": IsAttended => bool;
    method(idempotent) "approval.hold": HoldQuestions => ();
    method(idempotent) "approval.allow": Allow => ();

    event(Waterfall) "approval/needed": ApprovalNeeded => Verdict;
    event(Parallel) "approval/waiting": Waiting => ();

    point(Invocation) "previews": Preview => Exhibit;
}

/// No frontend is attached to the session, so nobody can answer.
pub const UNATTENDED: Code = Code(1400);

/// The ids of the choices of a tool call's approval. Not every approval offers all four.
pub const ONCE: &str = "once";
pub const SESSION: &str = "session";
pub const ALWAYS: &str = "always";
pub const DENY: &str = "deny";
/// As `SESSION` and `ALWAYS`, for every command with the same prefix, or for the file's directory. The label
/// says which. They come after `DENY`, so that it keeps its number.
pub const SESSION_SIMILAR: &str = "session-similar";
pub const ALWAYS_SIMILAR: &str = "always-similar";

/// The user is about to be asked whether a call may run, also if nobody is there. A listener may deny it. The
/// answer `allow` only lets the question be asked.
#[wire(public)]
pub struct ApprovalNeeded {
    /// With its final arguments.
    pub call: PreExecute,
    /// A listener writes this to allow the call once, with no question. It has no effect if the call has
    /// an `ask`, and no untrusted listener may write it.
    pub is_allowed: bool,
}

/// A question is shown to the user. The listeners are cancelled when it is answered or taken back.
#[wire(public)]
pub struct Waiting {
    pub open: OpenQuestion,
}

/// Asks the user of the call's session, and waits for the answer. Cancelling the call takes the
/// question back. With no frontend attached it fails with `UNATTENDED`. A tool that asks should keep
/// its own time, with `timeoutMs` 0.
#[wire(public)]
pub struct Ask {
    pub question: Question,
}

/// All of its text may be the model's, so a frontend shows it as text.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Question {
    /// The question itself, in a sentence.
    pub title: String,
    /// What the user needs to see in order to answer. A frontend shows all of it.
    pub exhibits: Vec<Exhibit>,
    pub choices: Vec<Choice>,
    /// More than one choice may be picked.
    pub multiple: bool,
    /// The user may type an answer, in place of a choice or beside it.
    pub free_text: bool,
    /// The tool call that it is about.
    pub call_id: Option<String>,
}

#[wire(public)]
pub struct Exhibit {
    pub format: ExhibitFormat,
    pub text: String,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum ExhibitFormat {
    Text,
    Markdown,
    /// A shell command.
    Command,
    /// A unified diff.
    Diff,
    /// A program or JSON.
    Code,
}

#[wire(public, own_new)]
#[derive(Default)]
pub struct Choice {
    pub id: String,
    pub label: String,
    pub description: Option<String>,
    /// The user who picks it may add a note, which is the answer's `text`.
    #[serde(default)]
    pub note: bool,
}

impl Choice {
    pub fn new(id: impl Into<String>, label: impl Into<String>) -> Self {
        Self { id: id.into(), label: label.into(), ..Self::default() }
    }

    pub fn with_note(self) -> Self {
        Self { note: true, ..self }
    }
}

/// With neither choice nor text, the user dismissed the question.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Answer {
    /// The ids of the choices.
    pub chosen: Vec<String>,
    pub text: Option<String>,
}

impl Answer {
    pub fn is(&self, choice: &str) -> bool {
        self.chosen == [choice]
    }
}

/// Makes the caller a frontend of a session and its subagents. Streams their open questions, oldest
/// first: now, and after each change. The session need not be open yet, so attach before
/// `agents.open`. After an interruption, call again. Cancel the call before leaving, or the next
/// question waits a little for the caller to come back.
#[wire(public)]
#[derive(Default)]
pub struct Attach {
    /// Left out, the questions of all sessions are streamed, and the caller is a frontend of none.
    pub session: Option<String>,
    /// The caller stays attached while the user looks at something else. It makes no question wait while the session
    /// has an owner, so a script is not held up because someone has looked at its session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_background: bool,
}

/// Whether a frontend is attached to the session at this moment. One whose connection broke is not.
#[wire(public)]
pub struct IsAttended {
    pub session: String,
    /// Leave out those that attached with `inBackground`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_foreground: bool,
}

/// The user is leaving work that goes on, and will come back. Until their next input, a question of the session or
/// its subagents waits as if a frontend had just left, and is not refused at once. Also the data of the log's
/// `approval/held`.
#[wire(public)]
pub struct HoldQuestions {
    pub session: String,
}

impl LogEvent for HoldQuestions {
    const TYPE: &str = "approval/held";
}

/// Makes exceptions to the sandbox for an open session and its subagents, as if the user had chosen that in
/// a question. Only those who may answer may call it. If one is wrong, none is made.
#[wire(public)]
#[derive(Default)]
pub struct Allow {
    pub session: String,
    /// Directories that exist, and may be changed.
    #[serde(default)]
    pub directories: Vec<String>,
    /// As in `exceptions` of the sandbox's policy. A path must exist, or end in a slash.
    #[serde(default)]
    pub exceptions: Vec<String>,
}

/// Also the data of the log's `approval/asked`.
#[wire(public)]
pub struct OpenQuestion {
    /// The same when the question is asked again after a fault.
    pub id: String,
    /// The session that asks, which may be a subagent of the attached one.
    pub session: String,
    /// The entry that asks.
    pub asker: Option<String>,
    pub question: Question,
}

/// Only a client of the socket may answer, or an entry that `approval` names in its config. The
/// error is `NOT_FOUND` if the question is no longer open.
#[wire(public)]
pub struct GiveAnswer {
    pub id: String,
    pub answer: Answer,
}

/// The data of the log's `approval/answered`.
#[wire(public)]
pub struct Answered {
    pub id: String,
    /// Absent if nobody was there to answer.
    pub answer: Option<Answer>,
}

impl LogEvent for OpenQuestion {
    const TYPE: &str = "approval/asked";
}

impl LogEvent for Answered {
    const TYPE: &str = "approval/answered";
}

/// Shows the user what a call would do, before they approve it. It has the name of a tool of the
/// same entry. For a tool without one, the arguments are shown.
#[wire(public)]
#[derive(Default)]
pub struct Preview {}

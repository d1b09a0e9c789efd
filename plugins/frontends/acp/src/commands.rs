//! Slash commands and `!commands`, as an editor is shown them.

use dshd_frontend::terminal::one_line;
use dshd_markdown::fenced;
use dshd_sdk::{
    Error, Result,
    api::{
        commands::{CommandOutcome, CommandProgress, CommandResult},
        log::{Event, LogEvent},
        sessions::new_key,
        tools::ToolKind,
        user_shell::{self, ShellRan},
    },
};

use crate::{
    schema::{Call, Content, Update},
    translate::{keep_end, said, thought, verbatim},
};

/// The prompt's line, if it is a shell command. Only typed text can be one, and never an attached file.
pub fn shell_line(prompt: &[Content]) -> Result<Option<&str>> {
    let is_blank = |part: &Content| matches!(part, Content::Text { text } if text.trim().is_empty());
    match prompt {
        [Content::Text { text }, rest @ ..] if user_shell::parse(text).is_some() => {
            match rest.iter().all(is_blank) {
                true => Ok(Some(text)),
                false => Err(Error::invalid(
                    "a shell command takes no mention or image; type the path, or put a space before the `!` to send a message",
                )),
            }
        }
        _ => Ok(None),
    }
}

/// One command of the editor's own. A program's output is shown as a call, which each update replaces.
pub struct Shown {
    title: String,
    /// The Markdown that the editor has been sent.
    markdown: String,
    output: String,
    call_id: Option<String>,
}

impl Shown {
    pub fn new(line: &str) -> Self {
        let title = one_line(line).chars().take(200).collect();
        Self { title, markdown: String::new(), output: String::new(), call_id: None }
    }

    pub fn progress(&mut self, progress: CommandProgress) -> Option<Update> {
        Some(match progress {
            CommandProgress::Started { .. } => return None,
            CommandProgress::Status(status) => thought(format!("{status}\n\n")),
            CommandProgress::Markdown(text) => {
                self.markdown += &text;
                said(text)
            }
            CommandProgress::Output(text) => {
                keep_end(&mut self.output, &text);
                let output = self.output.clone();
                self.call("in_progress", &output)
            }
        })
    }

    /// What the pieces have not said.
    pub fn outcome(&self, outcome: &CommandOutcome) -> Option<Update> {
        let whole = markdown_of(outcome)?;
        Some(said(match whole.trim_end().strip_prefix(self.markdown.trim()) {
            Some(rest) => format!("{rest}\n\n"),
            // A request broke off, and was sent again.
            None => format!("\n\n---\n\n{whole}"),
        }))
    }

    pub fn ran(&mut self, ran: &ShellRan) -> Update {
        let has_passed = ran.exit.is_some_and(|exit| exit.code == Some(0));
        self.call(if has_passed { "completed" } else { "failed" }, &with_ending(ran))
    }

    /// Ends the call, if one was shown and has no result.
    pub fn close(&mut self, has_failed: bool) -> Option<Update> {
        let output = self.call_id.as_ref().map(|_| self.output.clone())?;
        Some(self.call(if has_failed { "failed" } else { "completed" }, &output))
    }

    fn call(&mut self, status: &str, text: &str) -> Update {
        let is_new = self.call_id.is_none();
        let call = Call {
            tool_call_id: self.call_id.get_or_insert_with(new_key).clone(),
            title: Some(self.title.clone()),
            kind: Some(ToolKind::Execute),
            status: Some(status.into()),
            content: Some(vec![verbatim("", text)]),
            ..Call::default()
        };
        if is_new { Update::ToolCall(call) } else { Update::CallChanged(call) }
    }
}

/// A command of another frontend, or of an earlier day.
pub fn logged(event: &Event) -> Option<Vec<Update>> {
    let (line, text) = match event.kind.as_str() {
        ShellRan::TYPE => {
            let ran: ShellRan = event.data.parse().ok()?;
            (ran.line(), fenced("", &with_ending(&ran)) + "\n\n")
        }
        CommandResult::TYPE => {
            let CommandResult { line, outcome } = event.data.parse().ok()?;
            (line, markdown_of(&outcome)?)
        }
        _ => return None,
    };
    Some(vec![Update::UserMessageChunk { content: Content::Text { text: line } }, said(text)])
}

/// In plain text, lines and columns matter.
fn markdown_of(outcome: &CommandOutcome) -> Option<String> {
    let (text, language) = (outcome.text.as_ref()?, if outcome.is_diff { "diff" } else { "" });
    let is_fenced = !outcome.is_markdown && text.trim_end().contains('\n');
    Some(if is_fenced { fenced(language, text) } else { text.clone() } + "\n\n")
}

fn with_ending(ran: &ShellRan) -> String {
    format!("{}\n[{}]", ran.output.trim_end(), ran.ending()).trim_start_matches('\n').to_owned()
}

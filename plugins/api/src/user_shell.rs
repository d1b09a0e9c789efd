//! The `userShell` service: the shell commands that the user types after `!`.

use dshd_protocol::{contracts, wire};

use crate::{commands::CommandProgress, log::LogEvent, subprocess::Exit};

contracts! {
    method "userShell.run": RunTyped => ShellRan, streams CommandProgress;
}

/// Runs a command in an open session's world and directory, with no sandbox, also during a turn. Only a
/// client of the socket may call it, and only with what the user has typed. Cancelling the call stops the
/// command, which is logged all the same.
#[wire(public)]
#[derive(Default)]
pub struct RunTyped {
    pub session: String,
    pub command: String,
    /// The model is not told of it. Otherwise it gets the command and its output at its next step.
    #[serde(default)]
    pub is_private: bool,
}

/// Also the data of the log's `shell/ran`.
#[wire(public)]
pub struct ShellRan {
    pub command: String,
    pub is_private: bool,
    /// Both outputs, in order, with placeholders for known secrets. A long one has lost its middle.
    pub output: String,
    /// Absent if it was stopped.
    pub exit: Option<Exit>,
}

impl LogEvent for ShellRan {
    const TYPE: &str = "shell/ran";
}

impl ShellRan {
    /// As the user typed it.
    pub fn line(&self) -> String {
        format!("{}{}", if self.is_private { "!!" } else { "!" }, self.command)
    }

    /// Such as `exit code 1`.
    pub fn ending(&self) -> String {
        match self.exit {
            None => "stopped".to_owned(),
            Some(Exit { code: Some(code), .. }) => format!("exit code {code}"),
            Some(Exit { signal, .. }) => format!("ended by signal {}", signal.unwrap_or_default()),
        }
    }
}

/// The command of a line such as `!ls`, and whether it is private, as in `!!ls`. A line that starts with a
/// space, or with an image in Markdown, is a message.
pub fn parse(line: &str) -> Option<(&str, bool)> {
    let rest = line.strip_prefix('!')?;
    let is_image = rest.starts_with('[') && !rest.starts_with("[ ") && !rest.starts_with("[[");
    let (command, is_private) = rest.strip_prefix('!').map_or((rest, false), |command| (command, true));
    (!is_image).then_some((command.trim(), is_private))
}

/// The text of a message as a draft, so that sending it again cannot run it.
pub fn as_message(text: &str) -> String {
    format!("{}{text}", if parse(text).is_some() { " " } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_mark_is_a_command() {
        for (line, expected) in [
            ("!ls -l ", Some(("ls -l", false))),
            ("!! ls", Some(("ls", true))),
            ("![ -e a ] && ls", Some(("[ -e a ] && ls", false))),
            ("!", Some(("", false))),
            ("![shot](a.png) is wrong", None),
            (" !important", None),
            ("！不对", None),
        ] {
            assert_eq!(parse(line), expected, "{line}");
            assert_eq!(parse(&as_message(line)), None);
        }
    }
}

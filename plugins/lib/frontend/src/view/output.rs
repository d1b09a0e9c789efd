//! How a tool's result looks, whole and folded.

use dshd_sdk::api::{
    content::{Block, text_of},
    log::LoggedCall,
    tools::{ResultFormat, Role, ToolKind, ToolResult},
};

use super::{
    calls::{self, diff_style, hunks, indented},
    fold::{LINE_WIDTH, abridged, ends, fold},
    highlight::Highlighter,
    plural,
    text::{BAD, DIM, GOOD, Line, NOTICE, PLAIN},
};

/// How many lines of the start and of the end are shown. Commands put their verdict at the end.
const RESULT_LINES: (usize, usize) = (2, 4);
const FAILURE_LINES: (usize, usize) = (1, 8);
const DIFF_LINES: (usize, usize) = (20, 40);
const NEW_FILE_LINES: (usize, usize) = (20, 0);

/// A failure also shows this many lines between those, if they have one of the words.
const TELLING_LINES: usize = 4;
const TELLING_WORDS: [&str; 9] =
    ["error", "errors", "fail", "failed", "failure", "fatal", "panicked", "错误", "失败"];

pub struct Output {
    text: String,
    kind: Kind,
    images: usize,
}

#[derive(PartialEq)]
enum Kind {
    Text,
    /// What a command that failed has printed.
    Failure,
    /// The message of a call that failed.
    Error,
    File,
    Diff,
}

impl Output {
    pub fn of(call: &LoggedCall, result: &ToolResult) -> Self {
        let traits = call.traits();
        let has_failed = |exit: &serde_json::Value| {
            exit["code"].as_i64().is_some_and(|code| code != 0) || exit["signal"].is_number()
        };
        let kind = match (result.diff(), result.error) {
            (Some(_), _) => Kind::Diff,
            (_, Some(_)) => Kind::Error,
            _ if traits.result_format == Some(ResultFormat::File) => Kind::File,
            _ if traits.kind == Some(ToolKind::Execute) && result.detail.as_ref().is_some_and(has_failed) => {
                Kind::Failure
            }
            _ => Kind::Text,
        };
        let text = result.diff().map_or_else(|| text_of(&result.content), str::to_owned);
        Self {
            text,
            kind,
            images: result.content.iter().filter(|block| matches!(block, Block::Image(_))).count(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn whole(&self) -> Vec<Line> {
        self.with_images(self.source().into_iter().map(|line| self.line(line)).collect())
    }

    /// The name of the file that it has made, if that is all that it did.
    pub fn new_file(&self) -> Option<&str> {
        let rest = self.text.strip_prefix("--- /dev/null\n+++ ").filter(|_| self.kind == Kind::Diff)?;
        rest.lines().next().filter(|_| !rest.contains("\n--- "))?.rsplit('/').next()
    }

    /// A new file has the colours of its language. In an edit, red and green say more.
    pub fn highlighted(&self) -> Vec<Line> {
        let mut highlighter =
            Highlighter::new(self.new_file().and_then(|name| name.rsplit('.').next()).unwrap_or(""));
        if !highlighter.is_known() {
            return self.whole();
        }
        let line = |line: &str| match line.strip_prefix('+') {
            Some(code) => highlighter.lines(code).iter().fold(indented("+", GOOD), Line::join),
            None => self.line(line),
        };
        self.with_images(self.source().into_iter().map(line).collect())
    }

    /// `None` if it is short enough as it is.
    pub fn folded(&self, highlighted: Option<&[Line]>, hint: &str) -> Option<Vec<Line>> {
        if let Some(lines) = highlighted {
            return abridged(lines, NEW_FILE_LINES, LINE_WIDTH, hint);
        }
        let source = self.source();
        let (head, tail) = match self.kind {
            Kind::File => {
                return Some(self.with_images(vec![indented(&(plural(source.len(), "line") + hint), DIM)]));
            }
            Kind::Text => RESULT_LINES,
            Kind::Failure | Kind::Error => FAILURE_LINES,
            Kind::Diff if self.new_file().is_some() => NEW_FILE_LINES,
            Kind::Diff => DIFF_LINES,
        };
        let mut kept = ends(source.len(), head, tail);
        let between = head..source.len().saturating_sub(tail);
        kept.extend(between.clone().filter(|at| is_spill_note(source[*at])).take(2));
        if matches!(self.kind, Kind::Failure | Kind::Error) {
            kept.extend(between.filter(|at| is_telling(source[*at])).take(TELLING_LINES));
        }
        fold(source.len(), kept, LINE_WIDTH, hint, |at| self.line(source[at]))
            .map(|lines| self.with_images(lines))
    }

    fn source(&self) -> Vec<&str> {
        match self.kind {
            Kind::Diff => hunks(&self.text).collect(),
            _ => self.text.trim_end().lines().collect(),
        }
    }

    fn line(&self, text: &str) -> Line {
        match self.kind {
            Kind::Diff => indented(text, diff_style(text)),
            _ if is_spill_note(text) => indented(text, NOTICE),
            Kind::Error => Line::new("  ", PLAIN).hanging().with(console::strip_ansi_codes(text), BAD),
            Kind::Failure if text.starts_with("[exit code ") || is_telling(text) => calls::output(text, BAD),
            _ => calls::output(text, DIM),
        }
    }

    fn with_images(&self, mut lines: Vec<Line>) -> Vec<Line> {
        lines.extend(std::iter::repeat_n(indented("[image]", DIM), self.images));
        lines
    }
}

/// Whether the call has started a command and has not seen its exit, as with a job or a terminal.
pub fn may_go_on(call: &LoggedCall, result: &ToolResult) -> bool {
    let has_exited = result.detail.as_ref().is_some_and(|exit| exit.get("timedOut").is_some());
    let has_command = || {
        let (traits, arguments) = (call.traits(), serde_json::from_str::<serde_json::Value>(&call.arguments));
        traits.kind == Some(ToolKind::Execute)
            && arguments
                .is_ok_and(|given| traits.arguments(Role::Command).any(|name| given.get(name).is_some()))
    };
    !has_exited && result.error.is_none() && has_command()
}

/// The line that stands for the middle of a long result, and names the file that has it.
fn is_spill_note(line: &str) -> bool {
    let rest = line.strip_prefix('[').map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    rest.is_some_and(|rest| rest.starts_with(" bytes left out."))
}

/// Whole words count, so that a test named `error_codes` does not. So does a name such as `KeyError`.
fn is_telling(line: &str) -> bool {
    let start = console::strip_ansi_codes(&line[..line.floor_char_boundary(LINE_WIDTH)]);
    let is_listed = |word: &str| {
        let is =
            |known: &&str| word.eq_ignore_ascii_case(known) || (!known.is_ascii() && word.contains(*known));
        word.ends_with("Error") || word.ends_with("Exception") || TELLING_WORDS.iter().any(is)
    };
    let words: Vec<_> = start.split(|c: char| !c.is_alphanumeric() && !"_/-".contains(c)).collect();
    (0..words.len()).any(|at| is_listed(words[at]) && (at == 0 || words[at - 1] != "0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_result_keeps_its_ends_its_errors_and_the_name_of_its_file() {
        let numbers = |from: usize, to: usize| (from..=to).map(|at| format!("{at}\n")).collect::<String>();
        let around = |line: &str| numbers(1, 10) + line + "\n" + &numbers(12, 30);
        let spilled = "[9 bytes left out. The result is in /a]";
        let failure = |middle: &str| format!("1|{middle}|23|24|25|26|27|28|29|30");
        let with = |line: &str| Some(failure(&format!("… 9 more lines|{line}|… 11 more lines!")));
        for (text, has_failed, expected) in [
            (numbers(1, 7), false, None),
            (numbers(1, 8), false, Some("1|2|… 2 more lines!|5|6|7|8".to_owned())),
            (around("a ... FAILED"), false, Some("1|2|… 24 more lines!|27|28|29|30".to_owned())),
            (around("a ... FAILED"), true, with("a ... FAILED")),
            (around("\x1b[31merror\x1b[0m[E1]: x"), true, with("error[E1]: x")),
            (around("KeyError: 1"), true, with("KeyError: 1")),
            (around("编译失败了"), true, with("编译失败了")),
            (around("error_codes ok, 0 failed"), true, Some(failure("… 21 more lines!"))),
            (
                around(spilled),
                false,
                Some(format!("1|2|… 8 more lines|{spilled}|… 15 more lines!|27|28|29|30")),
            ),
            ("x".repeat(400), false, Some("x".repeat(297) + "…|… cut short!")),
        ] {
            let brief = |lines: Vec<Line>| {
                lines.iter().map(|line| line.render(false).trim().to_owned()).collect::<Vec<_>>().join("|")
            };
            let kind = if has_failed { Kind::Failure } else { Kind::Text };
            assert_eq!(
                Output { text: text.clone(), kind, images: 0 }.folded(None, "!").map(brief),
                expected,
                "{text}"
            );
        }
    }
}

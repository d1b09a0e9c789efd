//! Finds where the markup of a call starts, outside Markdown's code and quotes, in a text that may still grow.

/// How the markup of a call starts. In a pattern, a space is any white space or none, `|` is one or more
/// bars of any width, `*` is a name, and `$` is the name of an offered tool with its closing quote.
const OPENERS: &[&str] = &[
    // DeepSeek
    "<|DSML| *> <",
    "<|DSML| invoke name",
    "<|tool▁calls▁begin|> <",
    "<|tool▁call▁begin|> *",
    // Hermes, Qwen, GLM
    "<tool_call> {",
    "<tool_call> [",
    "<tool_call> <function",
    "<tool_call> * <arg_key>",
    "<tool_call> * </tool_call>",
    "<*:tool_call> <",
    "<function=*>",
    // Kimi
    "<|tool_calls_section_begin|> <",
    "<|tool_call_begin|> *",
    // MiniMax, Claude
    "<*:function_calls> <",
    "<*:invoke name=",
    "<function_calls> <invoke",
    "<tool_calls> <invoke",
    "<invoke name=",
    // Mistral
    "[TOOL_CALLS] [",
    "[TOOL_CALLS] *[",
    "[TOOL_CALLS] *{",
    // Llama
    "<|python_tag|> {",
    // Harmony
    "<|start|>assistant to=",
    "<|start|>assistant<|channel|>* to=",
    "<|channel|>* to=",
    // Gemma
    "<|tool_call> call:",
    "<start_function_call> call:",
];

/// These count only at the start of a line. Elsewhere they are the name of a tag, or data.
const LINE_OPENERS: &[&str] = &[
    "<|DSML|",
    "<|tool▁call",
    "<|tool_call",
    "<|python_tag|>",
    "<|python_start|>",
    "<tool_call> \n",
    "<minimax:tool_call>",
    "<tool_calls> {",
    "<tool_calls> [",
    "<tools> {\"name\" : \"$",
    "{ \"name\" : \"$",
    "[ { \"name\" : \"$",
    "{ \"type\" : \"function\" , \"name\" : \"$",
];

/// This counts only at the start of the text.
const FENCED_OPENER: &str = "```json { \"name\" : \"$";

/// No opener is longer. This bounds the text that is looked at again when more arrives.
const OPENER_BYTES: usize = 192;

pub const BARS: [char; 3] = ['|', '｜', '‖'];

#[derive(Default)]
pub struct Scan {
    /// No call starts before this.
    pub at: usize,
    /// The character and the length of the open code fence.
    fence: Option<(u8, usize)>,
    /// The backticks of the open code span.
    span: usize,
    /// The backticks or tildes just before `at`.
    run: Option<Run>,
    /// This line closes the fence, unless more follows on it.
    closes_fence: bool,
    line: Line,
    has_text: bool,
}

struct Run {
    byte: u8,
    length: usize,
    starts_line: bool,
}

#[derive(Default)]
struct Line {
    indent: usize,
    has_text: bool,
    is_quoted: bool,
}

impl Scan {
    /// Moves on to the next opener, and says whether there is one. Unless the text `is_whole`, it also stops
    /// at what may become one.
    pub fn find(&mut self, text: &str, tools: &[String], is_whole: bool) -> bool {
        while let Some(&byte) = text.as_bytes().get(self.at) {
            if let Some(run) = self.run.take_if(|run| run.byte != byte) {
                self.end_run(&run);
            }
            if matches!(byte, b'<' | b'[' | b'{' | b'`') && !self.is_quoted() {
                match self.opener(&text[self.at..], tools) {
                    Match::Yes => return true,
                    Match::SoFar if !is_whole => return false,
                    _ => {}
                }
            }
            self.pass(byte);
        }
        false
    }

    pub fn is_at_line_start(&self) -> bool {
        !self.line.has_text
    }

    /// Takes the opener that was found as plain text.
    pub fn skip_opener(&mut self, text: &str) {
        self.pass(text.as_bytes()[self.at]);
    }

    /// Goes on at `at`, after markup.
    pub fn skip_to(&mut self, at: usize) {
        (self.at, self.line.has_text, self.has_text) = (at, true, true);
    }

    fn is_quoted(&self) -> bool {
        self.fence.is_some() || self.span > 0 || self.line.is_quoted || self.line.indent >= 4
    }

    fn opener(&self, text: &str, tools: &[String]) -> Match {
        let head = &text[..text.floor_char_boundary(OPENER_BYTES)];
        let patterns = (OPENERS.iter())
            .chain(if self.line.has_text { &[] } else { LINE_OPENERS })
            .chain((!self.has_text).then_some(&FENCED_OPENER))
            .filter(|pattern| pattern.as_bytes()[0] == text.as_bytes()[0]);
        match patterns.map(|pattern| matches(pattern, head, tools)).max() {
            Some(Match::SoFar) if head.len() < text.len() => Match::No,
            found => found.unwrap_or(Match::No),
        }
    }

    fn pass(&mut self, byte: u8) {
        self.at += 1;
        match byte {
            b'\n' => {
                if std::mem::take(&mut self.closes_fence) {
                    self.fence = None;
                } else if self.span >= 3 {
                    self.fence = Some((b'`', self.span));
                }
                (self.span, self.line) = (0, Line::default());
            }
            b' ' | b'\t' | b'\r' if self.line.has_text => {}
            b' ' | b'\r' => self.line.indent += 1,
            b'\t' => self.line.indent += 4,
            _ => {
                let starts_line = !self.line.has_text;
                if matches!(byte, b'`' | b'~') {
                    self.run.get_or_insert(Run { byte, length: 0, starts_line }).length += 1;
                }
                self.line.is_quoted |= starts_line && byte == b'>';
                (self.line.has_text, self.has_text, self.closes_fence) = (true, true, false);
            }
        }
    }

    fn end_run(&mut self, &Run { byte, length, starts_line }: &Run) {
        match self.fence {
            Some((opened_by, least)) => {
                self.closes_fence = starts_line && byte == opened_by && length >= least
            }
            None if self.line.is_quoted => {}
            None if byte == b'~' => self.fence = (starts_line && length >= 3).then_some((byte, length)),
            None if self.span == 0 => self.span = length,
            None if self.span == length => self.span = 0,
            None => {}
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    /// The text ends before the pattern does.
    SoFar,
    Yes,
}

fn matches(pattern: &str, mut text: &str, tools: &[String]) -> Match {
    for wanted in pattern.chars() {
        if text.is_empty() {
            return Match::SoFar;
        }
        let rest = match wanted {
            ' ' if pattern.ends_with('\n') => Some(text.trim_start_matches([' ', '\r'])),
            ' ' => Some(text.trim_start()),
            '|' => text.strip_prefix(BARS).map(|rest| rest.trim_start_matches(BARS)),
            '*' => text.strip_prefix(is_in_name).map(|rest| rest.trim_start_matches(is_in_name)),
            '$' => match text.split_once('"') {
                Some((name, rest)) => tools.iter().any(|tool| tool == name).then_some(rest),
                None if tools.iter().any(|tool| tool.starts_with(text)) => return Match::SoFar,
                None => None,
            },
            _ => text.strip_prefix(wanted),
        };
        let Some(rest) = rest else { return Match::No };
        text = rest;
    }
    Match::Yes
}

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

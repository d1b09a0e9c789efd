//! A call whose arguments are still being streamed.

use dshd_sdk::api::tools::ToolTraits;

use super::{
    calls, count, plural,
    text::{DIM, Line},
};

/// How much is kept of the start of each argument, and of the end of the last.
const START_BYTES: usize = 300;
const END_BYTES: usize = 2000;
const END_LINES: usize = 5;

/// It reads JSON a character at a time, so each piece costs only its own length. It looks at strings alone.
#[derive(Default)]
pub struct Draft {
    pub index: u64,
    name: String,
    /// The arguments that may be in the heading, and the start of each.
    heading: Vec<(String, String)>,
    bytes: u64,
    line_ends: usize,
    key: String,
    /// The end of the last string that was a value.
    end: String,
    /// The last sign outside a string was a colon or a bracket, so a string is no key.
    is_value: bool,
    in_string: bool,
    /// What has followed a backslash, until it is a whole escape.
    escape: Option<String>,
}

impl Draft {
    pub fn new(index: u64, name: String) -> Self {
        let names = ToolTraits::resolve(None, &name).heading.unwrap_or_default();
        let heading = names.into_iter().map(|name| (name, String::new())).collect();
        Self { index, name, heading, ..Self::default() }
    }

    pub fn add(&mut self, piece: &str) {
        self.bytes += piece.len() as u64;
        piece.chars().for_each(|c| self.read(c));
        self.end.drain(..self.end.ceil_char_boundary(self.end.len().saturating_sub(END_BYTES)));
    }

    /// Its heading so far, and the last lines that were written.
    pub fn lines(&self) -> Vec<Line> {
        let starts: Vec<_> = self.heading.iter().filter_map(|(_, start)| start.lines().next()).collect();
        let mut lines = calls::titled(&self.name, &starts.join(" "));
        let end: Vec<_> = self.end.lines().filter(|line| !starts.contains(line)).collect();
        lines
            .extend(end[end.len().saturating_sub(END_LINES)..].iter().map(|line| calls::indented(line, DIM)));
        lines
    }

    /// Such as `120 lines`.
    pub fn progress(&self) -> String {
        match self.line_ends {
            0 => format!("{} bytes", count(self.bytes)),
            lines => plural(lines, "line"),
        }
    }

    fn read(&mut self, c: char) {
        match (self.escape.take(), c) {
            (Some(mut escape), _) => {
                escape.push(c);
                if escape.starts_with('u') && escape.len() < 5 {
                    self.escape = Some(escape);
                } else if let Ok(c) = serde_json::from_str(&format!("\"\\{escape}\"")) {
                    // Half of a surrogate pair is no character, and is left out.
                    self.keep(c);
                }
            }
            (None, '\\') => self.escape = Some(String::new()),
            (None, '"') => {
                self.in_string = !self.in_string;
                if self.in_string {
                    if self.is_value { &mut self.end } else { &mut self.key }.clear();
                }
            }
            (None, _) if self.in_string => self.keep(c),
            (None, ':' | '[') => self.is_value = true,
            (None, ',' | '{') => self.is_value = false,
            (None, _) => {}
        }
    }

    fn keep(&mut self, c: char) {
        self.line_ends += usize::from(c == '\n');
        if !self.is_value {
            return self.key.push(c);
        }
        self.end.push(c);
        if let Some((_, start)) = self.heading.iter_mut().find(|(name, _)| *name == self.key)
            && start.len() < START_BYTES
        {
            start.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_call_shows_its_subject_its_last_lines_and_its_length() {
        for (arguments, expected, progress) in [
            (
                r#"{"file_path": "a.txt", "content": "x\n\"y\" \u4f60\u59"#,
                "• write a.txt|  x|  \"y\" 你",
                "1 line",
            ),
            (r#"{"content":"1\n2\n3\n4\n5\n6\n7"#, "• write |  3|  4|  5|  6|  7", "6 lines"),
            (r#"{"content":"\"path\":\"no\"","file_path":"好"#, "• write 好", "45 bytes"),
            ("not JSON \\", "• write ", "10 bytes"),
        ] {
            let mut draft = Draft::new(0, "write".to_owned());
            arguments.chars().for_each(|c| draft.add(&c.to_string()));
            let lines: Vec<_> = draft.lines().iter().map(|line| line.render(false)).collect();
            assert_eq!((lines.join("|").as_str(), draft.progress().as_str()), (expected, progress));
        }
    }
}

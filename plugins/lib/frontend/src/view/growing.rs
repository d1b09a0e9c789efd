//! Text that is streamed, and how much of it has become entries.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{
    entries::Entries,
    entry::{Code, Part, end_of},
    highlight, markdown,
    text::Line,
};

/// An open block that is longer is parsed again only when it has grown by an eighth.
const PARSED_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Growing {
    source: String,
    shown: usize,
    /// How long the rest was when it was last parsed.
    parsed: usize,
    /// The code block that the rest is in. Each of its lines is final, so a long one need not wait for its end.
    fence: Option<Fence>,
}

struct Fence {
    mark: char,
    length: usize,
    language: String,
    block: u64,
    has_lines: bool,
}

impl Growing {
    pub fn add(&mut self, text: &str) {
        self.source += text;
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    pub fn has_begun(&self) -> bool {
        self.shown > 0
    }

    pub fn rest(&self) -> &str {
        &self.source[self.shown..]
    }

    pub fn advance(&mut self, settled: fn(&str) -> usize) -> String {
        let part = self.rest()[..settled(self.rest())].to_owned();
        self.shown += part.len();
        part
    }

    /// What is left to show of the logged text: all of it, if it is not what was streamed.
    pub fn conclude(&mut self, whole: &str) -> String {
        let Self { source, shown, .. } = std::mem::take(self);
        whole.strip_prefix(&source[..shown]).unwrap_or(whole).to_owned()
    }

    /// Makes entries of the Markdown that nothing further can change.
    pub fn settle(&mut self, entries: &mut Entries) {
        while self.settle_code(entries) {
            let length = self.rest().len();
            if length > PARSED_BYTES && length < self.parsed + self.parsed / 8 {
                return;
            }
            reply(self.advance(markdown::settled), entries);
            self.parsed = self.rest().len();
            let Some((first, _)) = self.rest().split_once('\n') else { return };
            let (length, Some(fence)) = (first.len() + 1, Fence::opened_by(first)) else { return };
            (self.shown, self.parsed, self.fence) = (self.shown + length, 0, Some(fence));
        }
    }

    /// Makes entries of the rest, as the log has it if it does.
    pub fn finish(mut self, logged: Option<String>, entries: &mut Entries) {
        if let Some(whole) = logged {
            if !whole.starts_with(&self.source[..self.shown]) {
                (self.shown, self.fence) = (0, None);
            }
            self.source = whole;
        }
        if self.fence.is_some() && !self.source.ends_with('\n') {
            self.source.push('\n');
        }
        self.settle_code(entries);
        reply(self.source.split_off(self.shown), entries);
    }

    /// The end of the Markdown that may still change.
    pub fn lines(&self) -> Vec<Line> {
        let rest = end_of(self.rest());
        let (mut lines, has_gap) = match &self.fence {
            None => (markdown::render_quickly(rest), true),
            Some(fence) => {
                (highlight::plain(&fence.language, rest.trim_start_matches(fence.mark)), !fence.has_lines)
            }
        };
        if has_gap && !lines.is_empty() {
            lines.insert(0, Line::default());
        }
        lines
    }

    /// False while a code block stays open.
    fn settle_code(&mut self, entries: &mut Entries) -> bool {
        let Some(fence) = &mut self.fence else { return true };
        let (rest, mut length, mut end) = (&self.source[self.shown..], 0, 0);
        for line in rest.split_inclusive('\n').take_while(|line| line.ends_with('\n')) {
            if fence.is_closed_by(line) {
                end = line.len();
                break;
            }
            length += line.len();
        }
        if length > 0 {
            let code = Code {
                language: fence.language.clone(),
                text: rest[..length].to_owned(),
                block: fence.block,
            };
            entries.push(Part::Code(code), std::mem::replace(&mut fence.has_lines, true));
        }
        self.shown += length + end;
        self.fence.take_if(|_| end > 0).is_some()
    }
}

impl Fence {
    fn opened_by(line: &str) -> Option<Self> {
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let info = line.trim_start_matches(mark);
        let length = line.len() - info.len();
        (length >= 3 && !(mark == '`' && info.contains('`'))).then(|| Self {
            mark,
            length,
            language: highlight::language_in(info).to_owned(),
            block: BLOCKS.fetch_add(1, Ordering::Relaxed),
            has_lines: false,
        })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let marks = line.trim_end().trim_start_matches(' ');
        !line.starts_with("    ") && marks.len() >= self.length && marks.chars().all(|c| c == self.mark)
    }
}

fn reply(source: String, entries: &mut Entries) {
    if !source.trim().is_empty() {
        entries.push(Part::Reply(source), false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_looks_the_same_in_pieces_of_any_size() {
        let plain = |lines: Vec<Line>| lines.iter().map(|line| line.render(false)).collect::<Vec<_>>();
        for source in [
            "Before\n```\na\n\n  b\n```\nAfter\n\n~~~\n你好\n~~~",
            "````text\n```\ninner\n    ````\n````\n\n- item\n  ```\n  c\n  ```\n- next",
            "```not `code`\n\n```\nnever closed\nlast",
            "An\n```\n```\n\nempty one",
        ] {
            for size in [1, 2, 7, 100] {
                let (mut growing, mut entries) = (Growing::default(), Entries::default());
                for piece in source.chars().collect::<Vec<_>>().chunks(size) {
                    growing.add(&piece.iter().collect::<String>());
                    growing.settle(&mut entries);
                }
                growing.finish(Some(source.to_owned()), &mut entries);
                assert_eq!(plain(entries.take()), plain(markdown::render(source)), "{source} by {size}");
            }
        }
    }

    #[test]
    fn the_lines_of_an_open_code_block_do_not_wait_for_its_end() {
        let (mut growing, mut entries) = (Growing::default(), Entries::default());
        growing.add("```\na\nb");
        growing.settle(&mut entries);
        assert_eq!((entries.take().len(), growing.rest()), (1, "b"));
    }
}

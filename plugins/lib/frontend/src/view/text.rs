//! Styled lines. All text enters through [`Line::add`], which makes it safe for a terminal.

use std::ops::Range;

use anstyle::{AnsiColor, Effects, Style};
use unicode_linebreak::linebreaks;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::terminal::safe;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.bold();
pub const DIM: Style = PLAIN.dimmed();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Style)>,
    /// Prose breaks between words, and its later rows are indented by this. Other lines break anywhere.
    hang: Option<usize>,
}

impl Line {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().with(text, style)
    }

    /// Prose, with a mark before its first line and the others indented to match.
    pub fn marked(mark: Self, text: &str, style: Style) -> Vec<Self> {
        let indent = Self::new(" ".repeat(mark.width()), PLAIN);
        let marks = std::iter::once(mark).chain(std::iter::repeat(indent));
        marks.zip(text.lines()).map(|(mark, line)| mark.hanging().with(line, style)).collect()
    }

    pub fn add(&mut self, text: impl AsRef<str>, style: Style) {
        self.push(&printable(text.as_ref()), style);
    }

    pub fn with(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.add(text, style);
        self
    }

    pub fn join(mut self, other: &Self) -> Self {
        other.spans.iter().for_each(|(text, style)| self.push(text, *style));
        self
    }

    /// Makes it prose, whose later rows start beneath what is added next.
    pub fn hanging(self) -> Self {
        Self { hang: Some(self.width()), ..self }
    }

    pub fn is_prose(&self) -> bool {
        self.hang.is_some()
    }

    pub fn width(&self) -> usize {
        self.cells().map(|(cell, _)| width_of(cell)).sum()
    }

    /// It costs no more for a long line than for a short one.
    pub fn is_wider_than(&self, width: usize) -> bool {
        let mut used = 0;
        self.cells().any(|(cell, _)| {
            used += width_of(cell);
            used > width
        })
    }

    pub fn spans(&self) -> &[(String, Style)] {
        &self.spans
    }

    /// Gives parts of its text another style. The ranges are in bytes and in order, and do not overlap.
    pub fn restyled(&self, ranges: impl Iterator<Item = Range<usize>>, style: Style) -> Self {
        let (mut line, mut ranges, mut at) =
            (Self { spans: Vec::new(), hang: self.hang }, ranges.peekable(), 0);
        for (text, own) in &self.spans {
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let (end, style) = match ranges.peek() {
                    Some(range) if range.start <= at => (range.end, style),
                    Some(range) => (range.start, *own),
                    None => (usize::MAX, *own),
                };
                let (part, after) = rest.split_at(rest.len().min(end - at));
                line.push(part, style);
                (rest, at) = (after, at + part.len());
                ranges.next_if(|range| range.end <= at);
            }
        }
        line
    }

    /// The rows that it fills in a terminal of this width.
    pub fn rows(&self, width: usize) -> Vec<Self> {
        let hang = self.hang.map_or(0, |hang| hang.min(width / 2));
        let cells: Vec<_> = self.cells().collect();
        let (mut rows, mut rest) = (Vec::new(), cells.as_slice());
        while rows.is_empty() || !rest.is_empty() {
            let indent = if rows.is_empty() { 0 } else { hang };
            let mut end = fitting(rest, width - indent).max(1).min(rest.len());
            let mut next = end;
            if self.is_prose() && end < rest.len() {
                let first = if rows.is_empty() { hang + 1 } else { 1 };
                let breaks = |at: &usize| may_break(rest[at - 1].0, rest[*at].0);
                end = (first..=end).rev().find(breaks).unwrap_or(end);
                next = end + usize::from(rest[end].0 == " ");
            }
            rows.push(Self::new(" ".repeat(indent), PLAIN).with_cells(&rest[..end]));
            rest = &rest[next..];
        }
        rows
    }

    /// Cut to one row, with an ellipsis if something is left out.
    pub fn clipped(&self, width: usize) -> Self {
        let cells: Vec<_> = self.cells().take(2 * width + 1).collect();
        if fitting(&cells, width) == cells.len() {
            return Self { hang: None, ..self.clone() };
        }
        Self::default().with_cells(&cells[..fitting(&cells, width.saturating_sub(1))]).with("…", DIM)
    }

    pub fn render(&self, styled: bool) -> String {
        let span = |(text, style): &(String, Style)| match styled {
            true => format!("{style}{text}{style:#}"),
            false => text.clone(),
        };
        self.spans.iter().map(span).collect()
    }

    /// For a terminal without colours: plain text, but what is marked by inversion stays so.
    pub fn render_marks(&self) -> String {
        let mark = PLAIN.invert();
        let span = |(text, style): &(String, Style)| match style.get_effects().contains(Effects::INVERT) {
            true => format!("{mark}{text}{mark:#}"),
            false => text.clone(),
        };
        self.spans.iter().map(span).collect()
    }

    fn with_cells(mut self, cells: &[(&str, Style)]) -> Self {
        cells.iter().for_each(|(cell, style)| self.push(cell, *style));
        self
    }

    fn push(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            Some((last, same)) if *same == style => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.spans.push((text.to_owned(), style)),
        }
    }

    fn cells(&self) -> impl Iterator<Item = (&str, Style)> {
        self.spans.iter().flat_map(|(text, style)| graphemes(text).map(move |cell| (cell, *style)))
    }
}

/// The text as a line shows it.
pub fn printable(text: &str) -> String {
    safe(text).replace('\t', "    ").replace('\n', " ")
}

/// Most text is ASCII, for which Unicode's tables need not be asked.
fn graphemes(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match text.as_bytes() {
            [0..=127] | [0..=127, 0..=127, ..] => 1,
            _ => text.graphemes(true).next()?.len(),
        };
        let (cell, rest) = text.split_at(length);
        text = rest;
        Some(cell)
    })
}

fn width_of(cell: &str) -> usize {
    if cell.len() == 1 { 1 } else { cell.width() }
}

/// Unicode's rules apply only beside a wide character, since they would also split paths, URLs and `--flags`.
fn may_break(before: &str, after: &str) -> bool {
    let is_allowed = || linebreaks(&[before, after].concat()).any(|(at, _)| at == before.len());
    after == " " || (width_of(before).max(width_of(after)) > 1 && is_allowed())
}

/// How many of the cells fit in a width.
fn fitting(cells: &[(&str, Style)], width: usize) -> usize {
    let ends = cells.iter().scan(0, |used, (cell, _)| {
        *used += width_of(cell);
        Some(*used)
    });
    ends.take_while(|end| *end <= width).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: Line, width: usize, expected: &[&str]) {
        assert_eq!(line.rows(width).iter().map(|row| row.render(false)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn prose_breaks_between_words_and_between_wide_characters() {
        let item = |text| Line::new("- ", PLAIN).hanging().with(text, PLAIN);
        check(item("one two three"), 9, &["- one two", "  three"]);
        check(item("abcdefghij"), 8, &["- abcdef", "  ghij"]);
        check(item("a 你好世界"), 9, &["- a 你好", "  世界"]);
        check(item("你好吗。好"), 8, &["- 你好", "  吗。好"]);
        check(item("你好「吗」"), 8, &["- 你好", "  「吗」"]);
        check(item("你好吗】好"), 8, &["- 你好", "  吗】好"]);
        check(item("in src/a-b.rs"), 12, &["- in", "  src/a-b.rs"]);
        check(Line::new("one two", PLAIN), 5, &["one t", "wo"]);
        check(Line::new("你好", PLAIN), 1, &["你", "好"]);
        check(Line::default(), 5, &[""]);
    }

    #[test]
    fn a_part_is_restyled_across_spans() {
        let line = Line::new("a好", DIM).with("cde", BOLD).restyled([1..5, 6..7].into_iter(), BAD);
        let spans: Vec<_> = line.spans().iter().map(|(text, style)| (text.as_str(), *style)).collect();
        assert_eq!(spans, [("a", DIM), ("好c", BAD), ("d", BOLD), ("e", BAD)]);
    }

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        check(Line::new("\x1b[2J\u{9b}\r\u{202e}", PLAIN), 80, &["␛[2J\u{fffd}␍\u{fffd}"]);
    }
}

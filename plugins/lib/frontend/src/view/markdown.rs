//! Markdown as styled lines.

use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::{
    columns,
    emphasis::written_marks,
    highlight::{self, Highlighter},
    text::{ACCENT, BOLD, DIM, Line, PLAIN},
};

const RULE: &str = " │ ";
const NARROWEST_COLUMN: usize = 4;

/// The parser takes it for a letter, and it is never shown.
const FILLER: char = '\u{ffff}';

/// Tables are fitted to the terminal, if standard output is one. Code is highlighted, which can take a while.
pub fn render(source: &str) -> Vec<Line> {
    Page { highlights: highlight::is_on(), ..Page::default() }.render(source)
}

/// The same lines at once, without the colours of code.
pub fn render_quickly(source: &str) -> Vec<Line> {
    Page::default().render(source)
}

/// CommonMark wants a space after `**注意：**`, and Chinese has none.
fn padded(source: &str) -> String {
    let is_mark = |c| "，。、；：！？（）“”「」《》【】".contains(c);
    let pad = |is_needed: bool| if is_needed { FILLER.to_string() } else { String::new() };
    let parts =
        source.split("**").map(|part| pad(part.starts_with(is_mark)) + part + &pad(part.ends_with(is_mark)));
    parts.collect::<Vec<_>>().join("**")
}

/// How much of a text that is still growing is whole blocks, which nothing that follows will change.
pub fn settled(source: &str) -> usize {
    let line_start = |at: usize| source[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let (mut depth, mut last_block) = (0, 0);
    for (event, range) in parser(&source[..line_start(source.len())]).into_offset_iter() {
        if depth == 0 {
            last_block = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    line_start(last_block)
}

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(
        source,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
}

#[derive(Default)]
struct Page {
    /// Left out, the terminal is asked when a table needs it.
    width: Option<usize>,
    highlights: bool,
    lines: Vec<Line>,
    line: Option<Line>,
    /// What each enclosing quote or item puts before its next line.
    margins: Vec<Margin>,
    styles: Vec<Style>,
    /// The next number of each enclosing list that has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Option<Vec<Vec<Line>>>,
    /// The text of the code or HTML block that is being read.
    verbatim: Option<String>,
    /// That of the code block.
    language: String,
    /// For each enclosing emphasis, the marks that end it if they are text.
    marks: Vec<Option<String>>,
    /// A blank line is due before the next.
    gap: bool,
}

enum Margin {
    Quote,
    Item { mark: String, shown: bool },
}

impl Page {
    fn render(mut self, source: &str) -> Vec<Line> {
        let source = padded(source);
        for (event, range) in parser(&source).into_offset_iter() {
            self.read(event, &source, range);
        }
        self.end_line();
        self.lines
    }

    fn read(&mut self, event: Event, source: &str, range: Range<usize>) {
        let style = self.styles.last().copied().unwrap_or(PLAIN);
        match event {
            Event::Start(tag @ (Tag::Emphasis | Tag::Strong | Tag::Strikethrough)) => {
                let marks = written_marks(&tag, source, range);
                match marks {
                    Some(marks) => self.add(marks, style),
                    None => self.start(tag, style),
                }
                self.marks.push(marks.map(str::to_owned));
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) => {
                match self.marks.pop().flatten() {
                    Some(marks) => self.add(&marks, style),
                    None => _ = self.styles.pop(),
                }
            }
            Event::Start(tag) => self.start(tag, style),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.verbatim {
                Some(block) => block.push_str(&text.replace(FILLER, "")),
                None => self.add(&text, style),
            },
            Event::Code(code) => self.add(&code, style.fg_color(ACCENT.get_fg_color())),
            // Models break a line where they mean one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(done) => self.add(if done { "[x] " } else { "[ ] " }, style),
            Event::Rule => {
                self.end_line();
                self.add("───", DIM);
                self.end_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, style: Style) {
        match &tag {
            Tag::Emphasis => return self.styles.push(style.italic()),
            Tag::Strong => return self.styles.push(style.bold()),
            Tag::Strikethrough => return self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.replace(FILLER, ""));
                return self.styles.push(style.underline());
            }
            _ => self.end_line(),
        }
        match tag {
            Tag::Heading { level, .. } => {
                self.add(&format!("{} ", "#".repeat(level as usize)), DIM);
                self.styles.push(BOLD);
            }
            Tag::BlockQuote(_) => self.margins.push(Margin::Quote),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let next = self.lists.last_mut().and_then(Option::as_mut);
                let number = next.map(|next| std::mem::replace(next, *next + 1));
                let mark = number.map_or_else(|| "- ".to_owned(), |number| format!("{number}. "));
                self.margins.push(Margin::Item { mark, shown: false });
            }
            Tag::CodeBlock(kind) => {
                self.language = match kind {
                    CodeBlockKind::Fenced(info) => highlight::language_in(&info).to_owned(),
                    CodeBlockKind::Indented => String::new(),
                };
                self.verbatim = Some(String::new());
            }
            Tag::HtmlBlock => self.verbatim = Some(String::new()),
            Tag::Table(_) => self.table = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => {
                self.styles.push(if tag == Tag::TableHead { BOLD } else { style });
                self.table.iter_mut().for_each(|rows| rows.push(Vec::new()));
            }
            Tag::TableCell => self.row().into_iter().for_each(|row| row.push(Line::default().hanging())),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::TableHead | TagEnd::TableRow => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let url = self.links.pop().unwrap_or_default();
                let cell = self.table.iter().flatten().flatten().next_back();
                if !cell.or(self.line.as_ref()).is_some_and(|line| line.render(false).ends_with(&url)) {
                    self.add(&format!(" ({url})"), DIM);
                }
            }
            TagEnd::Paragraph => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) => _ = self.margins.pop(),
            TagEnd::Item => {
                if matches!(self.margins.last(), Some(Margin::Item { shown: false, .. })) {
                    self.add("", PLAIN);
                }
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let text = self.verbatim.take().unwrap_or_default();
                let lines = match tag {
                    TagEnd::HtmlBlock => text.lines().map(|line| Line::new(line, DIM)).collect(),
                    _ if self.highlights => Highlighter::new(&self.language).lines(&text),
                    _ => highlight::plain(&self.language, &text),
                };
                for line in &lines {
                    let line = self.margin().join(line);
                    self.lines.push(line);
                }
                self.end_block();
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn end_table(&mut self) {
        let rows = self.table.take().unwrap_or_default();
        let width =
            |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
        let mut widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        let room = self.width.or_else(columns).unwrap_or(usize::MAX);
        let room = room.saturating_sub(RULE.width() * widths.len().saturating_sub(1));
        for _ in room..widths.iter().sum() {
            let Some(widest) = widths.iter_mut().max().filter(|it| **it > NARROWEST_COLUMN) else { break };
            *widest -= 1;
        }
        for row in &rows {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| cell.rows(*width)).collect();
            for at in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = self.margin();
                for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                    let part = cell.get(at).cloned().unwrap_or_default();
                    line = line.join(&part);
                    if column + 1 < widths.len() {
                        line.add(" ".repeat(width.saturating_sub(part.width())) + RULE, DIM);
                    }
                }
                self.lines.push(line);
            }
        }
        self.end_block();
    }

    fn row(&mut self) -> Option<&mut Vec<Line>> {
        self.table.as_mut()?.last_mut()
    }

    fn add(&mut self, text: &str, style: Style) {
        let text = text.replace(FILLER, "");
        if let Some(cell) = self.row().and_then(|row| row.last_mut()) {
            return cell.add(text, style);
        }
        let line = self.line.take().unwrap_or_else(|| self.margin().hanging());
        self.line = Some(line.with(text, style));
    }

    /// Starts a line.
    fn margin(&mut self) -> Line {
        if std::mem::take(&mut self.gap) {
            self.lines.push(Line::default());
        }
        self.margins.iter_mut().fold(Line::default(), |line, margin| match margin {
            Margin::Quote => line.with("│ ", DIM),
            Margin::Item { mark, shown: true } => line.with(" ".repeat(mark.len()), PLAIN),
            Margin::Item { mark, shown } => {
                *shown = true;
                line.with(mark, PLAIN)
            }
        })
    }

    fn end_line(&mut self) {
        self.lines.extend(self.line.take());
    }

    fn end_block(&mut self) {
        self.end_line();
        self.gap = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(source: &str) -> String {
        Page { width: Some(20), ..Page::default() }
            .render(source)
            .iter()
            .map(|line| line.render(false) + "\n")
            .collect()
    }

    #[test]
    fn blocks_keep_their_shape_and_lose_no_text() {
        for (source, expected) in [
            ("# Title\nSome **bold** `code`.", "# Title\n\nSome bold code.\n"),
            ("3. a\n   - b\n4. c\n\nafter", "3. a\n   - b\n4. c\n\nafter\n"),
            ("**注意：**是**“它”**的 `：**`", "注意：是“它”的 ：**\n"),
            ("> quoted\n> more", "│ quoted\n│ more\n"),
            ("```rust\nfn a() {\n\n\tb\n}\n```", "fn a() {\n\n    b\n}\n"),
            ("|a|b|\n|-|-|\n|你好|c|", "a    │ b\n你好 │ c\n"),
            (
                "|a|b|\n|-|-|\n|one two three|four five six|",
                "a         │ b\none two   │ four\nthree     │ five six\n",
            ),
            ("[here](http://a.test) <http://b.test>", "here (http://a.test) http://b.test\n"),
            ("|a|\n|-|\n|<http://b.test>|", "a\nhttp://b.test\n"),
            ("<script>\nalert(1)\n</script>\n\nVec<T> &#27;", "<script>\nalert(1)\n</script>\n\nVec<T> ␛\n"),
        ] {
            assert_eq!(plain(source), expected);
        }
    }

    #[test]
    fn names_sums_and_patterns_keep_their_marks() {
        for source in [
            "open __init__.py",
            "if __name__ == __main__",
            "把__init__.py和，__all__，改了",
            "a*b*c and 2*3*4",
            "x**2 + y**2",
            "(a+b)*c + d*(e)",
            "src/*.rs, lib/*.rs",
            "src/**/a.rs, lib/**/b.rs",
            "grep .*foo.* now",
            "_private_name_ and _a_.py",
            "~/a:~/b and 1~2~3",
        ] {
            assert_eq!(plain(source), format!("{source}\n"));
        }
        for (source, expected) in [
            ("*one* _two_ **three** __four five__ ~~six~~", "one two three four five six\n"),
            ("**a**/**b**, **/help**, **B**old, ***both***.", "a/b, /help, Bold, both.\n"),
            ("用API**必须**3次，*很*好", "用API必须3次，很好\n"),
            ("**see __init__.py** now", "see __init__.py now\n"),
        ] {
            assert_eq!(plain(source), expected);
        }
    }

    #[test]
    fn only_whole_blocks_are_settled() {
        for (source, expected) in [
            ("one", ""),
            ("one\n\ntwo", ""),
            ("one\n\ntwo\n", "one\n\n"),
            ("one\n\n```\na\n\nb\n", "one\n\n"),
            ("- a\n\n  b\n", ""),
        ] {
            assert_eq!(&source[..settled(source)], expected);
        }
    }
}

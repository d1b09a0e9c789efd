//! One finished piece of a transcript. It holds its text, and makes lines only when they are to be shown.

use std::{
    borrow::Cow,
    cell::RefCell,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use dshd_sdk::api::log::LoggedCall;

use super::{
    background, calls, columns,
    fold::{LINE_WIDTH, abridged, ends, fold},
    highlight::{self, Highlighter},
    live::thought,
    markdown,
    output::Output,
    text::{ACCENT, BOLD, DIM, Line, PLAIN},
};

/// A longer reply is rendered in the background, and this much of its end is shown meanwhile.
const QUICK_BYTES: usize = 8192;

/// How many lines of the start and of the end are shown of a call, and of the user's message.
const CALL_LINES: (usize, usize) = (2, 6);
const MESSAGE_LINES: (usize, usize) = (8, 4);
const MESSAGE_LINE_WIDTH: usize = 1000;
const COMMAND_LINE_WIDTH: usize = 4000;

#[derive(Clone, Copy)]
pub enum Look {
    Whole,
    /// With the words that say how to see the rest.
    Folded(&'static str),
}

pub struct Entry {
    pub(super) part: Part,
    /// A blank line sets it apart from the one before.
    pub has_gap: bool,
    /// Its lines, if they take long to make.
    rendered: OnceLock<Vec<Line>>,
    is_queued: AtomicBool,
}

pub enum Part {
    Lines(Vec<Line>),
    /// What a command gave, with how many of its first and last lines are shown while it is folded.
    Long {
        lines: Vec<Line>,
        ends: (usize, usize),
    },
    /// A message of the user's.
    Said(String),
    /// What a plugin told the model.
    Told(String),
    /// Markdown.
    Reply(String),
    Code(Code),
    Thought(String),
    Heading(Arc<LoggedCall>),
    Output(Output),
    /// The start of a subagent's task, by its number among the session's.
    Task {
        number: usize,
        session: String,
        description: String,
    },
    /// How a task ended. It is ready once it is [filled](Entry::fill) in with what the subagent's log adds.
    Summary(Line),
}

/// Whole lines of a code block that is being streamed.
pub struct Code {
    pub language: String,
    pub text: String,
    /// Which block it is a part of.
    pub block: u64,
}

impl Entry {
    pub(super) fn new(part: Part, has_gap: bool) -> Self {
        Self { part, has_gap, rendered: OnceLock::new(), is_queued: AtomicBool::new(false) }
    }

    /// Until it [is ready](Self::is_ready), code has no colours.
    pub fn lines(&self, look: Look) -> Vec<Line> {
        match look {
            Look::Folded(hint) if matches!(self.part, Part::Summary(_)) => {
                self.whole().into_iter().map(|line| line.with(key_in(hint), DIM)).collect()
            }
            Look::Folded(hint) => self.folded(hint).unwrap_or_else(|| self.whole()),
            Look::Whole => self.whole(),
        }
    }

    /// Whether unfolding it shows more.
    pub fn is_fold(&self) -> bool {
        self.folded("").is_some()
    }

    pub fn is_result(&self) -> bool {
        matches!(self.part, Part::Output(_) | Part::Long { .. })
    }

    pub fn is_message(&self) -> bool {
        matches!(self.part, Part::Said(_))
    }

    /// The number of the task whose work it stands for.
    pub fn task(&self) -> Option<usize> {
        if let Part::Task { number, .. } = self.part { Some(number) } else { None }
    }

    /// All of its words, for a search.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.part {
            Part::Said(text) | Part::Told(text) | Part::Thought(text) => text.into(),
            Part::Output(output) if !output.text().contains('\x1b') => output.text().into(),
            _ => self.whole().iter().map(|line| line.render(false) + "\n").collect::<String>().into(),
        }
    }

    /// Whether its lines are final. If not, they are made in the background.
    pub fn is_ready(self: &Arc<Self>) -> bool {
        if self.rendered.get().is_none() && self.is_slow() {
            if !matches!(self.part, Part::Summary(_)) && !self.is_queued.swap(true, Ordering::Relaxed) {
                background::render(self);
            }
            return self.rendered.get().is_some();
        }
        true
    }

    /// Makes it ready, however long that takes.
    pub(super) fn finish(&self) {
        if self.is_slow() {
            self.rendered.get_or_init(|| match &self.part {
                Part::Reply(source) => markdown::render(source),
                Part::Code(code) => code.highlighted(),
                Part::Output(output) => output.highlighted(),
                _ => self.quickly(),
            });
        }
    }

    pub(super) fn fill(&self, line: Line) {
        _ = self.rendered.set(vec![line]);
    }

    /// Its last lines, at a cost that does not grow with a reply's length.
    pub(super) fn tail(&self, look: Look) -> Vec<Line> {
        match &self.part {
            Part::Reply(source) if source.len() > QUICK_BYTES => markdown::render_quickly(end_of(source)),
            Part::Code(code) if code.text.len() > QUICK_BYTES => {
                highlight::plain(&code.language, end_of(&code.text))
            }
            _ => self.lines(look),
        }
    }

    fn is_slow(&self) -> bool {
        match &self.part {
            Part::Reply(source) if source.len() > QUICK_BYTES => true,
            Part::Reply(source) => highlight::is_on() && (source.contains("```") || source.contains("~~~")),
            Part::Code(code) => highlight::is_on() && highlight::has_syntax(&code.language),
            Part::Output(output) => highlight::is_on() && output.new_file().is_some(),
            Part::Summary(_) => true,
            _ => false,
        }
    }

    fn whole(&self) -> Vec<Line> {
        self.rendered.get().cloned().unwrap_or_else(|| self.quickly())
    }

    fn quickly(&self) -> Vec<Line> {
        match &self.part {
            Part::Lines(lines) | Part::Long { lines, .. } => lines.clone(),
            Part::Said(text) => text.lines().enumerate().map(|(at, line)| said(at, line)).collect(),
            Part::Told(text) => Line::marked(Line::default(), text, DIM),
            Part::Reply(source) => markdown::render_quickly(source),
            Part::Code(code) => highlight::plain(&code.language, &code.text),
            Part::Thought(text) => thought(text),
            Part::Heading(call) => calls::heading(call),
            Part::Output(output) => output.whole(),
            Part::Task { session, description, .. } => {
                vec![task(&format!("{description} · session {session}"))]
            }
            Part::Summary(line) => vec![line.clone()],
        }
    }

    /// `None` if it has nothing to hide.
    fn folded(&self, hint: &str) -> Option<Vec<Line>> {
        match &self.part {
            Part::Said(text) => {
                let (source, (head, tail)) = (text.lines().collect::<Vec<_>>(), MESSAGE_LINES);
                let kept = ends(source.len(), head, tail);
                fold(source.len(), kept, MESSAGE_LINE_WIDTH, hint, |at| said(at, source[at]))
            }
            Part::Long { lines, ends } => abridged(lines, *ends, COMMAND_LINE_WIDTH, hint),
            Part::Told(text) => one_row("", text, DIM, hint),
            Part::Thought(text) => one_row("Thought: ", text, DIM.italic(), hint),
            Part::Heading(call) => abridged(&calls::heading(call), CALL_LINES, LINE_WIDTH, hint),
            Part::Output(output) => output.folded(self.rendered.get().map(Vec::as_slice), hint),
            Part::Task { description, .. } => Some(vec![task(&format!("{description}: its work{hint}"))]),
            Part::Lines(_) | Part::Reply(_) | Part::Code(_) | Part::Summary(_) => None,
        }
    }
}

impl Code {
    /// A string or a comment may go on from the part before.
    fn highlighted(&self) -> Vec<Line> {
        thread_local!(static LAST: RefCell<Option<(u64, Highlighter)>> = const { RefCell::new(None) });
        LAST.with_borrow_mut(|last| {
            last.take_if(|(block, _)| *block != self.block);
            last.get_or_insert_with(|| (self.block, Highlighter::new(&self.language))).1.lines(&self.text)
        })
    }
}

/// As much of the end of a text as is quick to render, from the start of a line if it has one.
pub fn end_of(text: &str) -> &str {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(QUICK_BYTES))..];
    match end.split_once('\n') {
        Some((_, lines)) if end.len() < text.len() && lines.len() > QUICK_BYTES / 2 => lines,
        _ => end,
    }
}

/// A line about a subagent's task.
pub fn task(text: &str) -> Line {
    Line::new("  ↳ ", ACCENT).hanging().with(text, DIM)
}

fn said(at: usize, text: &str) -> Line {
    if at == 0 { Line::new("› ", ACCENT) } else { Line::new("  ", PLAIN) }.hanging().with(text, BOLD)
}

/// A hint for a row that has little room.
fn key_in(hint: &str) -> &str {
    hint.trim_end_matches(" shows all")
}

/// The start of a text that does not fit on one row.
fn one_row(label: &str, text: &str, style: anstyle::Style, hint: &str) -> Option<Vec<Line>> {
    let (width, first) = (columns().unwrap_or(80), text.lines().next().unwrap_or_default());
    if first == text && !Line::new(text, style).is_wider_than(width) {
        return None;
    }
    let key = key_in(hint);
    let start = Line::new(label, DIM).with(first.trim_matches(['*', '#', ' ']), style);
    Some(vec![start.clipped(width.saturating_sub(Line::new(key, DIM).width())).with(key, DIM)])
}

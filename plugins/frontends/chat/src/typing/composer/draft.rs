//! Text in which a long paste or an image takes the place of one character.

use std::{cmp::Reverse, collections::VecDeque, ops::Range, rc::Rc};

use dshd_frontend::view::{count, plural};

/// Stands for a fold. It is a control character, so it never joins its neighbours in a grapheme.
const FOLD: &str = "\u{1a}";

/// A text with more lines or more characters is folded.
const LINES: usize = 10;
const CHARACTERS: usize = 1000;

/// How many characters stay in view at each end of a long text whose pastes are not known.
const EDGE: usize = 60;

/// How many folds are recognised when their text comes back.
const REMEMBERED: usize = 32;

pub struct Fold {
    pub label: String,
    pub text: String,
    is_paste: bool,
}

impl Fold {
    /// `None` if the text is short enough to show.
    pub fn of_paste(text: &str) -> Option<Self> {
        is_long(text).then(|| Self::paste(text))
    }

    /// `text` names the file in a message.
    pub fn of_image(name: &str, text: String) -> Self {
        Self { label: format!("[Image {name}]"), text, is_paste: false }
    }

    fn paste(text: &str) -> Self {
        let size = match text.lines().count() {
            ..=1 => format!("{} characters", count(text.chars().count() as u64)),
            lines => plural(lines, "line"),
        };
        Self { label: format!("[Pasted {size}]"), text: text.to_owned(), is_paste: true }
    }
}

#[derive(Clone, Default)]
pub struct Draft {
    text: String,
    /// By their offsets in `text`, in order.
    folds: Vec<(usize, Rc<Fold>)>,
}

impl From<&str> for Draft {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), folds: Vec::new() }
    }
}

impl From<Rc<Fold>> for Draft {
    fn from(fold: Rc<Fold>) -> Self {
        Self { text: FOLD.to_owned(), folds: vec![(0, fold)] }
    }
}

impl Draft {
    /// With one character for each fold.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// With the text of each fold.
    pub fn whole(&self) -> String {
        let (mut whole, mut from) = (String::with_capacity(self.size()), 0);
        for (at, fold) in &self.folds {
            whole.extend([&self.text[from..*at], fold.text.as_str()]);
            from = at + FOLD.len();
        }
        whole + &self.text[from..]
    }

    /// The length of [`whole`](Self::whole).
    pub fn size(&self) -> usize {
        self.folds.iter().fold(self.text.len(), |size, (_, fold)| size + fold.text.len() - FOLD.len())
    }

    pub fn fold_at(&self, offset: usize) -> Option<&Fold> {
        self.folds.binary_search_by_key(&offset, |(at, _)| *at).ok().map(|found| &*self.folds[found].1)
    }

    /// The last fold before an offset, or else the first after it.
    pub fn fold_near(&self, offset: usize) -> Option<(Range<usize>, &Fold)> {
        let (at, fold) = self.folds.iter().rfind(|(at, _)| *at < offset).or(self.folds.first())?;
        Some((*at..at + FOLD.len(), fold))
    }

    /// Gives what was in the range.
    pub fn replace(&mut self, range: Range<usize>, new: Self) -> Self {
        let (start, end) = (range.start, range.end);
        let after = self.folds.split_off(self.folds.partition_point(|(at, _)| *at < end));
        let within = self.folds.split_off(self.folds.partition_point(|(at, _)| *at < start));
        self.folds.extend(new.folds.into_iter().map(|(at, fold)| (start + at, fold)));
        self.folds.extend(after.into_iter().map(|(at, fold)| (at - end + start + new.text.len(), fold)));
        let text = self.text[start..end].to_owned();
        self.text.replace_range(range, &new.text);
        Self { text, folds: within.into_iter().map(|(at, fold)| (at - start, fold)).collect() }
    }

    pub fn join(mut self, next: impl Into<Self>) -> Self {
        self.replace(self.text.len()..self.text.len(), next.into());
        self
    }

    /// A long text keeps its two ends in view, since that is where the user's own words are.
    fn shortened(text: &str) -> Self {
        if !is_long(text) {
            return text.into();
        }
        let head: usize =
            text.split_inclusive('\n').take(1).flat_map(str::chars).take(EDGE).map(char::len_utf8).sum();
        let last = text[head..].chars().rev().take_while(|c| *c != '\n');
        let tail = text.len() - last.take(EDGE).map(char::len_utf8).sum::<usize>();
        let middle = text[head..tail].strip_suffix('\n').unwrap_or(&text[head..tail]);
        Self::from(&text[..head]).join(Rc::new(Fold::paste(middle))).join(&text[head + middle.len()..])
    }
}

/// The latest folds. The history, the log and the editor hold plain text, which is folded again by these.
#[derive(Default)]
pub struct KnownFolds(VecDeque<Rc<Fold>>);

impl KnownFolds {
    pub fn add(&mut self, fold: Fold) -> Draft {
        let fold = Rc::new(fold);
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front(fold.clone());
        fold.into()
    }

    pub fn fold(&self, text: &str) -> Draft {
        let (mut draft, mut from) = (Draft::default(), 0);
        for (range, known) in self.find(text) {
            let (label, text_there) = (known.label.clone(), text[range.clone()].to_owned());
            let fold = Fold { label, text: text_there, is_paste: known.is_paste };
            draft = draft.join(Draft::shortened(&text[from..range.start])).join(Rc::new(fold));
            from = range.end;
        }
        draft.join(Draft::shortened(&text[from..]))
    }

    /// Where a text has long pastes.
    pub fn pastes_in(&self, text: &str) -> Vec<Range<usize>> {
        self.find(text).into_iter().filter(|(_, fold)| fold.is_paste).map(|(range, _)| range).collect()
    }

    /// In order, and with no overlap.
    fn find(&self, text: &str) -> Vec<(Range<usize>, &Fold)> {
        let mut found = Vec::new();
        for fold in &self.0 {
            // A message is sent without the white space at its end.
            let kept = fold.text.trim_end();
            if kept.is_empty() || kept.len() > text.len() {
                continue;
            }
            for (at, _) in text.match_indices(kept) {
                let length = if text[at..].starts_with(&fold.text) { fold.text.len() } else { kept.len() };
                found.push((at..at + length, &**fold));
            }
        }
        found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        found.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
        found
    }
}

fn is_long(text: &str) -> bool {
    text.chars().nth(CHARACTERS).is_some() || text.lines().nth(LINES).is_some()
}

//! Which words of a changed line differ from those of the line that it replaced.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Each start and end, in UTF-16 units.
pub type Marks = Vec<Vec<usize>>;

/// How many of the next added lines a removed one is compared with.
const CANDIDATES: usize = 6;

/// In a line of more words, all from the first difference to the last is marked.
const COMPARED_WORDS: usize = 300;

/// Once it has read so many bytes, it marks no more. So a rewritten file costs little.
const BUDGET_BYTES: usize = 400_000;

pub struct Marker {
    bytes_left: usize,
}

impl Default for Marker {
    fn default() -> Self {
        Self { bytes_left: BUDGET_BYTES }
    }
}

impl Marker {
    /// For some removed lines and the added ones after them: the marks of each, the removed ones first.
    pub fn mark(&mut self, removed: &[&str], added: &[&str]) -> Vec<Marks> {
        let (mut marks, mut next) = (vec![Marks::new(); removed.len() + added.len()], 0);
        for (at, old) in removed.iter().enumerate() {
            // Of several lines that are alike, the one across from it is most often its successor.
            let across = (removed.len() == added.len() && at >= next).then_some(at);
            let others = (next..added.len()).take(CANDIDATES).filter(|other| Some(*other) != across);
            for other in across.into_iter().chain(others) {
                let Some(left) = self.bytes_left.checked_sub(old.len() + added[other].len()) else {
                    continue;
                };
                self.bytes_left = left;
                if let Some((old, new)) = compare(old, added[other]) {
                    (marks[at], marks[removed.len() + other], next) = (old, new, other + 1);
                    break;
                }
            }
        }
        marks
    }
}

/// `None` if the lines have too little in common for marks to help.
fn compare(old: &str, new: &str) -> Option<(Marks, Marks)> {
    let (old, new) = (words(old), words(new));
    let changes: Vec<_> = if old.len().max(new.len()) <= COMPARED_WORDS {
        let ops = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
        ops.filter(|op| op.tag() != DiffTag::Equal).map(|op| (op.old_range(), op.new_range())).collect()
    } else {
        let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = ends.take_while(|(old, new)| old == new).count();
        vec![(start..old.len() - end, start..new.len() - end)]
    };
    let size = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
    let same = size(&old) - changes.iter().map(|(range, _)| size(&old[range.clone()])).sum::<usize>();
    let (in_old, in_new): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
    (5 * same >= size(&old) + size(&new)).then(|| (marks(&old, in_old), marks(&new, in_new)))
}

/// Marks with only a space between them become one.
fn marks(words: &[&str], ranges: Vec<Range<usize>>) -> Marks {
    let units = |words: &[&str]| words.iter().map(|word| word.encode_utf16().count()).sum::<usize>();
    let (mut marks, mut passed, mut offset) = (Marks::new(), 0, 0);
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        let between = &words[passed..range.start];
        let start = offset + units(between);
        (passed, offset) = (range.end, start + units(&words[range]));
        match marks.last_mut() {
            Some(last) if between.iter().all(|word| word.trim().is_empty()) => last[1] = offset,
            _ => marks.push(vec![start, offset]),
        }
    }
    marks
}

/// Runs of letters and runs of spaces. Each other character is a word, as is each of a script that has no spaces.
fn words(line: &str) -> Vec<&str> {
    let is_letter = |c: char| c == '_' || (c.is_alphanumeric() && c < '\u{2e80}');
    let (mut words, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let ends = |c: char| if is_letter(first) { !is_letter(c) } else { first != ' ' || c != ' ' };
        let after = &rest[first.len_utf8()..];
        let (word, later) = rest.split_at(first.len_utf8() + after.find(ends).unwrap_or(after.len()));
        words.push(word);
        rest = later;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines have their marks in square brackets.
    #[track_caller]
    fn check(removed: &[&str], added: &[&str]) {
        let plain = Vec::from_iter(removed.iter().chain(added).map(|line| line.replace(['[', ']'], "")));
        let lines = Vec::from_iter(plain.iter().map(String::as_str));
        let marks = Marker::default().mark(&lines[..removed.len()], &lines[removed.len()..]);
        let marked = lines.iter().zip(marks).map(|(line, marks)| {
            let mut units = Vec::from_iter(line.encode_utf16());
            for mark in marks.iter().rev() {
                units.insert(mark[1], ']' as u16);
                units.insert(mark[0], '[' as u16);
            }
            String::from_utf16(&units).unwrap()
        });
        assert_eq!(Vec::from_iter(marked), [removed, added].concat());
    }

    #[test]
    fn only_the_changed_words_of_lines_that_are_alike_are_marked() {
        check(&["let total = [price] * count;"], &["let total = [cost] * count;"]);
        check(&["😀 今天[下雨]了吗"], &["😀 今天[放晴]了吗"]);
        check(&["keep all these [old words] here"], &["keep all these [new terms] here"]);
        check(&["[  ]indented"], &["[\t]indented"]);
        check(&["nothing alike"], &["other text"]);
        check(&["call(first, [second])"], &["// Why", "call(first, [third])"]);
        let long = |word: &str| format!("{0}[{word}]{0}", ", x, ".repeat(200));
        check(&[&long("a")], &[&long("b")]);
    }
}

//! Compares two texts, and gives the lines that a reviewer reads.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use dshd_sdk::api::changes::{
    HunkRange, LineEnding, LineSpan, QuotedLines, ReviewDiff, ReviewHunk, ReviewLine, WantedDiff,
};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::words::Marker;

const CONTEXT: usize = 3;
const DEFAULT_LINES: usize = 500;

/// More would not fit one message.
const MOST_LINES: usize = 100_000;

const LINE_BYTES: usize = 2000;
const HEADING_BYTES: usize = 120;

/// After so long, the diff is still right but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Each line has its end. Only a line feed ends one.
pub fn lines_of(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Removed lines, and the added ones in their place, by their indexes.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

/// A line of the diff, by its index on each side.
#[derive(Clone, Copy)]
struct Row {
    old: Option<usize>,
    new: Option<usize>,
    /// The hunk that it is a change of, or close to.
    hunk: Option<usize>,
}

pub fn compare(old: &[u8], new: &[u8], wanted: &WantedDiff) -> ReviewDiff {
    let (old, new) = (lines_of(old), lines_of(new));
    let edits = edits(&old, &new);
    let groups = Vec::from_iter(edits.chunk_by(|one, next| next.old.start - one.old.end <= 2 * CONTEXT));
    let quotes = Vec::from_iter(wanted.quotes.iter().map(|quote| find(&old, &new, quote)));
    let is_asked = |row: &Row| {
        let has =
            |span: &LineSpan, index: Option<usize>| index.is_some_and(|at| indexes(*span).contains(&at));
        wanted.context.iter().any(|span| has(span, row.old))
            || quotes.iter().flatten().any(|it| has(&it.lines, if it.is_old { row.old } else { row.new }))
    };
    let is_crlf = |line: &&[u8]| line.ends_with(b"\r\n");
    let mut ended = old.iter().chain(&new).filter(|line| line.ends_with(b"\n"));
    let mixes_ends = ended.clone().any(is_crlf) && !ended.all(is_crlf);

    let mut diff = ReviewDiff::default();
    let (mut room, mut number) = (wanted.max_lines.unwrap_or(DEFAULT_LINES).min(MOST_LINES), None);
    for row in rows(&groups, old.len()) {
        if row.hunk.is_none() && !is_asked(&row) {
            diff.hidden.get_or_insert(LineSpan { from: row.old.unwrap_or(0) + 1, count: 0 }).count += 1;
            continue;
        } else if room == 0 {
            diff.more += 1;
            // A revert must not take back changes that were not shown.
            let is_change = row.old.is_none() || row.new.is_none();
            if let Some(last) = diff.hunks.last_mut().filter(|_| is_change && row.hunk == number) {
                last.range = None;
            }
            continue;
        }
        let is_another = row.hunk.zip(number).is_some_and(|(this, last)| this != last);
        if diff.hunks.is_empty() || diff.hidden.is_some() || is_another {
            let hidden = diff.hidden.take();
            let heading = hidden.and_then(|span| heading(&old[indexes(span)]));
            diff.hunks.push(ReviewHunk { hidden, heading, ..ReviewHunk::default() });
            number = None;
        }
        let Some(hunk) = diff.hunks.last_mut() else { continue };
        if let Some(group) = row.hunk.filter(|_| number.is_none()) {
            (number, hunk.range) = (row.hunk, Some(range_of(groups[group])));
        }
        let bytes = row.new.map_or_else(|| old[row.old.unwrap_or(0)], |at| new[at]);
        hunk.lines.push(line(row, bytes, mixes_ends));
        room -= 1;
    }
    let mut marker = Marker::default();
    diff.hunks.iter_mut().for_each(|hunk| mark(&mut marker, &mut hunk.lines));
    diff.hidden = diff.hidden.filter(|_| diff.more == 0);
    diff.added = edits.iter().map(|edit| edit.new.len()).sum();
    diff.removed = edits.iter().map(|edit| edit.old.len()).sum();
    ReviewDiff { quotes, ..diff }
}

pub fn indexes(LineSpan { from, count }: LineSpan) -> Range<usize> {
    from.saturating_sub(1)..from.saturating_sub(1).saturating_add(count)
}

fn span(indexes: Range<usize>) -> LineSpan {
    LineSpan { from: indexes.start + 1, count: indexes.len() }
}

fn range_of(group: &[Edit]) -> HunkRange {
    let (first, last) = (&group[0], &group[group.len() - 1]);
    HunkRange { old: span(first.old.start..last.old.end), new: span(first.new.start..last.new.end) }
}

fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let (mut edits, mut at) = (Vec::<Edit>::new(), (0, 0));
    for op in capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let end = (at.0 + op.old_range().len(), at.1 + op.new_range().len());
        match edits.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == at.0 => (last.old.end, last.new.end) = end,
            _ => edits.push(Edit { old: at.0..end.0, new: at.1..end.1 }),
        }
        at = end;
    }
    edits
}

/// Every line of both sides, in the order of a unified diff.
fn rows(groups: &[&[Edit]], old_lines: usize) -> Vec<Row> {
    let (mut rows, mut at, mut last) = (Vec::new(), (0, 0), None);
    let edits =
        groups.iter().enumerate().flat_map(|(hunk, group)| group.iter().map(move |edit| (hunk, edit)));
    for next in edits.map(Some).chain([None]) {
        let count = next.map_or(old_lines, |(_, edit)| edit.old.start) - at.0;
        rows.extend((0..count).map(|step| {
            let coming = next.map(|(hunk, _)| hunk).filter(|_| count - step <= CONTEXT);
            Row {
                old: Some(at.0 + step),
                new: Some(at.1 + step),
                hunk: last.filter(|_| step < CONTEXT).or(coming),
            }
        }));
        if let Some((hunk, edit)) = next {
            (at, last) = ((edit.old.end, edit.new.end), Some(hunk));
            rows.extend(edit.old.clone().map(|old| Row { old: Some(old), new: None, hunk: last }));
            rows.extend(edit.new.clone().map(|new| Row { old: None, new: Some(new), hunk: last }));
        }
    }
    rows
}

fn line(Row { old, new, .. }: Row, bytes: &[u8], mixes_ends: bool) -> ReviewLine {
    let end = match bytes {
        _ if old.is_some() && new.is_some() => None,
        [.., b'\r', b'\n'] => mixes_ends.then_some(LineEnding::Crlf),
        [.., b'\n'] => None,
        _ => Some(LineEnding::Missing),
    };
    let (text, cut) = shown(bytes, LINE_BYTES);
    ReviewLine { old: old.map(|at| at + 1), new: new.map(|at| at + 1), text, marks: Vec::new(), cut, end }
}

/// A line's text, and how many bytes it lacks.
fn shown(line: &[u8], limit: usize) -> (String, Option<usize>) {
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    let starts_character = |at: &usize| line.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (limit - 3..=limit).rfind(starts_character).unwrap_or(limit).min(line.len());
    (String::from_utf8_lossy(&line[..end]).into_owned(), Some(line.len() - end).filter(|cut| *cut > 0))
}

/// As in git, a heading starts with a letter, at the line's start.
fn heading(before: &[&[u8]]) -> Option<String> {
    let line = before.iter().rfind(|line| line[0].is_ascii_alphabetic() || line[0] == b'_')?;
    Some(shown(line, HEADING_BYTES).0)
}

fn mark(marker: &mut Marker, lines: &mut [ReviewLine]) {
    let is_change = |line: &ReviewLine| line.old.is_none() || line.new.is_none();
    for block in lines.chunk_by_mut(|one, next| is_change(one) && is_change(next)) {
        let texts = Vec::from_iter(block.iter().map(|line| line.text.as_str()));
        let (removed, added) = texts.split_at(block.iter().take_while(|line| line.new.is_none()).count());
        let marks = marker.mark(removed, added);
        block.iter_mut().zip(marks).for_each(|(line, marks)| line.marks = marks);
    }
}

/// Where a comment's lines are now: the match that is closest to where they were.
pub fn find(old: &[&[u8]], new: &[&[u8]], quote: &[ReviewLine]) -> Option<QuotedLines> {
    let is_old = quote.iter().all(|line| line.new.is_none());
    let number = |line: &ReviewLine| if is_old { line.old } else { line.new };
    let quote = Vec::from_iter(quote.iter().filter(|line| number(line).is_some()));
    let (was, side) = (number(quote.first()?)?, if is_old { old } else { new });
    let matches = side.windows(quote.len()).enumerate().filter(|(_, lines)| {
        lines.iter().zip(&quote).all(|(line, quoted)| shown(line, LINE_BYTES).0 == quoted.text)
    });
    let from = matches.map(|(at, _)| at + 1).min_by_key(|from| from.abs_diff(was))?;
    Some(QuotedLines { lines: LineSpan { from, count: quote.len() }, is_old })
}

/// The new side with one hunk as it was. `None` if a side has no such lines.
pub fn without(old: &[u8], new: &[u8], hunk: HunkRange) -> Option<Vec<u8>> {
    let (old, new, replaced) = (lines_of(old), lines_of(new), indexes(hunk.new));
    let parts = [new.get(..replaced.start)?, old.get(indexes(hunk.old))?, new.get(replaced.end..)?];
    Some(parts.concat().concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn text(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    /// A hunk starts with `@`, or with `~` if it cannot be reverted. A number counts hidden lines.
    fn drawn(old: &str, new: &str, wanted: &WantedDiff) -> String {
        let diff = compare(&text(old), &text(new), wanted);
        let hidden = |span: Option<LineSpan>| span.map(|span| span.count.to_string()).unwrap_or_default();
        let sign = |line: &ReviewLine| {
            if line.old.is_none() {
                "+"
            } else if line.new.is_none() {
                "-"
            } else {
                ""
            }
        };
        let hunks = diff.hunks.iter().map(|hunk| {
            let lines = String::from_iter(hunk.lines.iter().flat_map(|line| [sign(line), &line.text]));
            format!("{}{}{lines}", hidden(hunk.hidden), if hunk.range.is_some() { '@' } else { '~' })
        });
        String::from_iter(hunks) + &hidden(diff.hidden) + &".".repeat(diff.more)
    }

    #[test]
    fn hunks_have_the_context_that_was_asked_for_and_say_what_is_hidden() {
        let (old, new) = ("abcdefghijklmnopqrstuvw", "abcdEfghijklmnopQrstuvw");
        let context =
            |from, count| WantedDiff { context: vec![LineSpan { from, count }], ..Default::default() };
        let most = |lines| WantedDiff { max_lines: Some(lines), ..Default::default() };
        for (wanted, expected) in [
            (WantedDiff::default(), "1@bcd-e+Efgh5@nop-q+Qrst3"),
            (context(1, 10), "@abcd-e+Efghij3@nop-q+Qrst3"),
            (context(9, 99), "1@bcd-e+Efghijklm@nop-q+Qrstuvw"),
            (context(11, 1), "1@bcd-e+Efgh2~k2@nop-q+Qrst3"),
            (most(4), "1~bcd-e............"),
            (most(8), "1@bcd-e+Efgh........"),
            (most(16), "1@bcd-e+Efgh5@nop-q+Qrst3"),
        ] {
            assert_eq!(drawn(old, new, &wanted), expected);
        }
        assert_eq!(drawn("", "ab", &WantedDiff::default()), "@+a+b");
        assert_eq!(drawn("ab", "ab", &WantedDiff::default()), "2");
    }

    #[test]
    fn a_hunk_goes_back_byte_for_byte_and_the_other_stays() {
        let middle = b"1\r\n2\r\n3\n4\xe9\r\n5\r6\r\n7\r\n8\r\n9\r\n";
        let file = |start: &[u8], end: &[u8]| [start, middle, end].concat();
        let (old, new) = (file(b"\xef\xbb\xbfold\xff\r\n", b"last"), file(b"new\r\nmore\r\n", b"last\r\n"));
        let diff = compare(&old, &new, &WantedDiff::default());
        let reverted = diff.hunks.iter().map(|hunk| without(&old, &new, hunk.range.unwrap()).unwrap());
        let expected = [file(b"\xef\xbb\xbfold\xff\r\n", b"last\r\n"), file(b"new\r\nmore\r\n", b"last")];
        assert_eq!(Vec::from_iter(reverted), expected);
        let ends = diff.hunks[1].lines.iter().filter_map(|line| line.end);
        assert_eq!(Vec::from_iter(ends), [LineEnding::Missing, LineEnding::Crlf]);
        assert_eq!(without(b"", b"", diff.hunks[0].range.unwrap()), None);
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let diff = compare(b"", "好".repeat(1000).as_bytes(), &WantedDiff::default());
        let line = &diff.hunks[0].lines[0];
        assert_eq!((line.text.as_str(), line.cut), ("好".repeat(666).as_str(), Some(1002)));
    }

    #[test]
    fn a_comment_follows_its_lines_to_the_closest_match() {
        let line = |text: &str, old, new| ReviewLine { old, new, text: text.into(), ..ReviewLine::default() };
        let replaced = [line("z", Some(5), None), line("a", None, Some(5)), line("b", Some(6), Some(6))];
        for (quote, new, expected) in [
            (&replaced[..], "abxxxxab", Some((7, 2, false))),
            (&replaced[..], "axb", None),
            (&replaced[..1], "", Some((2, 1, true))),
            (&replaced[..0], "ab", None),
        ] {
            let found = find(&lines_of(&text("yz")), &lines_of(&text(new)), quote);
            assert_eq!(found.map(|it| (it.lines.from, it.lines.count, it.is_old)), expected, "{new}");
        }
    }
}

//! Reads a unified diff that a tool or a command wrote.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::changes::{AnnotateDiffs, AnnotatedDiff, AnnotatedLine, DiffLineKind},
};

use crate::{Changes, words::Marker};

const TEXT_BYTES: usize = 8 << 20;
const ANNOTATED_LINES: usize = 10_000;

pub async fn serve(_: &Changes, _: Cx, AnnotateDiffs { texts }: AnnotateDiffs) -> Result<Vec<AnnotatedDiff>> {
    if texts.iter().map(String::len).sum::<usize>() > TEXT_BYTES {
        return Err(Error::new(Code::LIMIT, "the diffs have more than 8 MiB; give fewer in one call"));
    }
    Ok(texts.iter().map(|text| annotate(text)).collect())
}

/// The number of a side's next line, and how many it has left in the hunk.
type Counter = (usize, usize);

/// A hunk's header says how long it is, which tells a removed `-- comment` from a file's name.
fn annotate(text: &str) -> AnnotatedDiff {
    use DiffLineKind::{Added, Hunk, Meta, Name, Removed, Same};
    let (mut diff, mut texts) = (AnnotatedDiff::default(), Vec::new());
    let (mut old, mut new): (Counter, Counter) = Default::default();
    let step =
        |side: &mut Counter| std::mem::replace(side, (side.0.saturating_add(1), side.1.saturating_sub(1))).0;
    for line in text.split_terminator('\n') {
        let is_in_hunk = old.1 > 0 || new.1 > 0;
        let (kind, number) = match (header(line), line.bytes().next()) {
            (Some(counters), _) => {
                (old, new) = counters;
                (Hunk, None)
            }
            (_, Some(b'+')) if is_in_hunk => (Added, Some(step(&mut new))),
            (_, Some(b'-')) if is_in_hunk => (Removed, Some(step(&mut old))),
            (_, Some(b' ') | None) if is_in_hunk => {
                step(&mut old);
                (Same, Some(step(&mut new)))
            }
            _ if ["--- ", "+++ ", "diff ", "index "].iter().any(|start| line.starts_with(start)) => {
                (Name, None)
            }
            _ => (Meta, None),
        };
        diff.added += usize::from(kind == Added);
        diff.removed += usize::from(kind == Removed);
        if diff.lines.len() < ANNOTATED_LINES {
            diff.lines.push(AnnotatedLine { kind, number, marks: Vec::new() });
            texts.push(line.get(1..).unwrap_or_default());
        }
    }
    let (mut marker, mut texts) = (Marker::default(), &texts[..]);
    let goes_on = |one: &AnnotatedLine, next: &AnnotatedLine| {
        matches!((one.kind, next.kind), (Removed, Removed | Added) | (Added, Added))
    };
    for block in diff.lines.chunk_by_mut(goes_on) {
        let (own, later) = texts.split_at(block.len());
        let (removed, added) = own.split_at(block.iter().take_while(|line| line.kind == Removed).count());
        block.iter_mut().zip(marker.mark(removed, added)).for_each(|(line, marks)| line.marks = marks);
        texts = later;
    }
    diff
}

fn header(line: &str) -> Option<(Counter, Counter)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let counter = |side: &str| {
        let (start, count) = side.split_once(',').unwrap_or((side, "1"));
        start.parse().ok().zip(count.parse().ok())
    };
    counter(old).zip(counter(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_that_looks_like_a_header_is_still_a_changed_line() {
        let diff =
            annotate("--- a/x\n@@ -4,2 +7,2 @@ f\n--- one 1\n+++ one 2\n same\n\\ No newline\n+++ b/y\n");
        let lines = diff.lines.iter().map(|line| format!("{:?}{}", line.kind, line.number.unwrap_or(0)));
        assert_eq!(Vec::from_iter(lines).join(" "), "Name0 Hunk0 Removed4 Added7 Same8 Meta0 Name0");
        assert_eq!((diff.added, diff.removed), (1, 1));
        assert_eq!(annotate("@@ -1 +1 @@\n-let a = 1\n+let a = 2").lines[2].marks, [[8, 9]]);
    }
}

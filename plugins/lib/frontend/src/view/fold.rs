//! Leaves lines out of a long text, and says how many.

use super::{
    calls::indented,
    plural,
    text::{DIM, Line},
};

/// How much of one line of a call or a result is shown while it is folded.
pub const LINE_WIDTH: usize = 300;

/// The first and the last of so many lines.
pub fn ends(count: usize, head: usize, tail: usize) -> Vec<usize> {
    (0..head.min(count)).chain(count.saturating_sub(tail).max(head)..count).collect()
}

/// Draws the lines that are kept, each at most `width` wide. `None` if that hides nothing.
pub fn fold(
    count: usize,
    mut kept: Vec<usize>,
    width: usize,
    hint: &str,
    draw: impl Fn(usize) -> Line,
) -> Option<Vec<Line>> {
    kept.sort_unstable();
    kept.dedup();
    let (mut lines, mut next, mut last_note, mut is_cut) = (Vec::new(), 0, None, false);
    for at in kept.into_iter().chain([count]) {
        // A note would take as much room as one line.
        if at > next + 1 {
            last_note = Some(lines.len());
            lines.push(indented(&format!("… {}", plural(at - next, "more line")), DIM));
            next = at;
        }
        for line in (next..count.min(at + 1)).map(&draw) {
            let is_wide = line.is_wider_than(width);
            lines.push(if is_wide { line.clipped(width) } else { line });
            is_cut |= is_wide;
        }
        next = at + 1;
    }
    match last_note {
        Some(at) => lines[at].add(hint, DIM),
        None if !is_cut => return None,
        None if hint.is_empty() => {}
        None => lines.push(indented(&format!("… cut short{hint}"), DIM)),
    }
    Some(lines)
}

/// Folds lines that are drawn already.
pub fn abridged(lines: &[Line], (head, tail): (usize, usize), width: usize, hint: &str) -> Option<Vec<Line>> {
    fold(lines.len(), ends(lines.len(), head, tail), width, hint, |at| lines[at].clone())
}

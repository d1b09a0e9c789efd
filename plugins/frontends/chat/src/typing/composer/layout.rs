//! The rows of a draft. Only those near the caret are laid out, so a key costs the same in a long draft.

use std::{iter::successors, ops::Range};

use dshd_frontend::view::text::{ACCENT, Line, PLAIN, printable};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Draft;

const MARK: &str = "› ";
const INDENT: &str = "  ";
const MORE_ABOVE: &str = "↑ ";
const MORE_BELOW: &str = "↓ ";

/// A longer line starts a new row after each so many bytes, so that it need not be wrapped from its start.
const BLOCK: usize = 4096;

/// Where a character or a fold is shown. The end of a line has a place too.
struct Place<'a> {
    offset: usize,
    cell: &'a str,
    column: usize,
}

/// Never empty.
type Row<'a> = Vec<Place<'a>>;

/// A line, or a part of a long one.
struct Block {
    range: Range<usize>,
    ends_line: bool,
}

pub struct Layout<'a> {
    pub draft: &'a Draft,
    pub caret: usize,
    pub width: usize,
}

impl<'a> Layout<'a> {
    /// The offset that is one row above or below the caret, if there is such a row.
    pub fn step(&self, rows: isize) -> Option<usize> {
        let (near, (row, column)) = self.near_caret(rows.unsigned_abs());
        let there = near.get(row.checked_add_signed(rows)?)?;
        there.iter().rfind(|place| place.column <= column).map(|place| place.offset)
    }

    /// At most `height` rows, and the caret's row and column among them.
    pub fn lines(&self, height: usize) -> (Vec<Line>, (usize, usize)) {
        let height = height.max(1);
        let (near, (row, column)) = self.near_caret(height);
        let first = (row + 1 + (height - 1) / 2).min(near.len()).saturating_sub(height);
        let end = near.len().min(first + height);
        let line = |at: usize| {
            let mark = match near[at][0].offset {
                0 => MARK,
                _ if at == first => MORE_ABOVE,
                _ if at + 1 == end && end < near.len() => MORE_BELOW,
                _ => INDENT,
            };
            let mut line = Line::new(mark, ACCENT);
            for place in near[at].iter().filter(|place| place.cell != "\n") {
                line.add(place.cell, if self.draft.fold_at(place.offset).is_some() { ACCENT } else { PLAIN });
            }
            line.clipped(self.width)
        };
        ((first..end).map(line).collect(), (row - first, column))
    }

    /// The caret's row with at least `reach` more on each side that has them, and the caret's row and column.
    fn near_caret(&self, reach: usize) -> (Vec<Row<'a>>, (usize, usize)) {
        let text = self.draft.text();
        let previous =
            |block: &Block| Some(self.block_at(text.floor_char_boundary(block.range.start.checked_sub(1)?)));
        let next = |block: &Block| {
            let start = block.range.end + usize::from(block.ends_line);
            (start <= text.len()).then(|| self.block_at(start))
        };
        let beside = |step: &dyn Fn(&Block) -> Option<Block>| {
            successors(step(&self.block_at(self.caret)), step).take(reach).collect::<Vec<_>>()
        };
        let (before, after) = (beside(&previous), beside(&next));
        let mut rows: Vec<_> =
            before.iter().flat_map(|block| self.rows(block).into_iter().rev()).take(reach).collect();
        rows.reverse();
        rows.extend(self.rows(&self.block_at(self.caret)));
        rows.extend(after.iter().flat_map(|block| self.rows(block)).take(reach));
        let row = rows.iter().rposition(|row| row[0].offset <= self.caret).unwrap_or(0);
        let place = rows[row].iter().rfind(|place| place.offset <= self.caret);
        let column = place.map_or(INDENT.len(), |place| place.column);
        (rows, (row, column))
    }

    fn block_at(&self, offset: usize) -> Block {
        let text = self.draft.text();
        let line = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let from = offset - (offset - line) % BLOCK;
        let (start, end) = (text.ceil_char_boundary(from), text.ceil_char_boundary(from + BLOCK));
        match text[start..end].find('\n') {
            Some(at) => Block { range: start..start + at, ends_line: true },
            None => Block { range: start..end, ends_line: from + BLOCK > text.len() },
        }
    }

    fn rows(&self, Block { range, ends_line }: &Block) -> Vec<Row<'a>> {
        let draft = self.draft;
        let text = &draft.text()[range.clone()];
        let (mut rows, mut row, mut column) = (Vec::new(), Vec::new(), INDENT.len());
        for (at, cell) in text.grapheme_indices(true).chain(ends_line.then_some((text.len(), "\n"))) {
            let offset = range.start + at;
            let cell = draft.fold_at(offset).map_or(cell, |fold| fold.label.as_str());
            let needs = printable(cell).width();
            // A word moves to the next row whole, if that has room for it.
            let word = match text.split_at(at) {
                (before, rest) if before.ends_with(' ') => {
                    rest.split(char::is_whitespace).next().map_or(0, str::width)
                }
                _ => 0,
            };
            let kept = if INDENT.len() + word <= self.width { word.max(needs) } else { needs };
            if column + kept > self.width && column > INDENT.len() {
                rows.push(std::mem::take(&mut row));
                column = INDENT.len();
            }
            row.push(Place { offset, cell, column });
            column += needs;
        }
        rows.push(row);
        rows
    }
}

//! A terminal's newest output, from which a client that was away for a moment goes on.

use std::collections::VecDeque;

use dshd_sdk::api::{subprocess::Size, user_terminal::TerminalOutput};

const KEPT_BYTES: usize = 256 << 10;

/// What a piece counts for besides its text.
const PIECE_BYTES: usize = 32;

#[derive(Default)]
pub struct Recent {
    /// Each with the size that it was drawn at.
    pieces: VecDeque<(Size, String)>,
    bytes: usize,
    /// How many pieces came before these.
    dropped: u64,
}

impl Recent {
    /// The count of all pieces so far.
    pub fn position(&self) -> u64 {
        self.dropped + self.pieces.len() as u64
    }

    pub fn push(&mut self, size: Size, text: String) {
        self.bytes += text.len() + PIECE_BYTES;
        self.pieces.push_back((size, text));
        while self.bytes > KEPT_BYTES
            && let Some((_, oldest)) = self.pieces.pop_front()
        {
            self.bytes -= oldest.len() + PIECE_BYTES;
            self.dropped += 1;
        }
    }

    /// What follows a position, up to the next change of size. `None` if no piece that is kept follows it.
    pub fn after(&self, from: u64) -> Option<TerminalOutput> {
        let start = usize::try_from(from.checked_sub(self.dropped)?).ok()?;
        let size = self.pieces.get(start)?.0;
        let same = self.pieces.range(start..).take_while(|piece| piece.0 == size);
        let texts: Vec<&str> = same.map(|piece| piece.1.as_str()).collect();
        Some(TerminalOutput {
            position: from + texts.len() as u64,
            size,
            is_whole: false,
            text: texts.concat(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_given_from_a_position_for_as_long_as_it_is_kept() {
        let (mut recent, full) = (Recent::default(), "x".repeat(KEPT_BYTES - PIECE_BYTES));
        for (columns, text) in [(80, full.as_str()), (80, "a"), (80, "b"), (40, ""), (40, "c")] {
            recent.push(Size { rows: 24, columns }, text.into());
        }
        for (from, expected) in
            [(0, None), (1, Some((3, 80, "ab"))), (2, Some((3, 80, "b"))), (3, Some((5, 40, "c"))), (9, None)]
        {
            let output = recent.after(from);
            let given = output.as_ref().map(|it| (it.position, it.size.columns, it.text.as_str()));
            assert_eq!(given, expected, "from {from}");
        }
    }
}

//! A limit on `ESC ]` sequences, such as the one that sets a window's title. The parser keeps all of one
//! in memory until it ends, and a program need never end it.

const SEQUENCE_BYTES: usize = 4 << 10;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;

/// Follows the parser's own state from one piece of output to the next.
#[derive(Clone, Copy, Default)]
pub enum OscLimit {
    #[default]
    Outside,
    AfterEscape,
    /// With the sequence's length so far.
    Inside(usize),
}

impl OscLimit {
    /// The output without the part of any sequence that passes the limit.
    pub fn filter(&mut self, bytes: &[u8]) -> Vec<u8> {
        bytes.iter().copied().filter(|byte| self.passes(*byte)).collect()
    }

    fn passes(&mut self, byte: u8) -> bool {
        *self = match (*self, byte) {
            (_, ESC) => Self::AfterEscape,
            (_, CAN | SUB) | (Self::Inside(_), BEL) => Self::Outside,
            (Self::Inside(SEQUENCE_BYTES), _) => return false,
            (Self::Inside(length), _) => Self::Inside(length + 1),
            (Self::AfterEscape, b']') => Self::Inside(0),
            // These do not end an escape.
            (Self::AfterEscape, ..0x20 | 0x7f..) => Self::AfterEscape,
            _ => Self::Outside,
        };
        true
    }
}

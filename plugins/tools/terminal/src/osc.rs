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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_part_of_a_sequence_past_the_limit_is_dropped() {
        let long = "x".repeat(SEQUENCE_BYTES + 100);
        for (start, end, is_cut) in [
            ("\x1b]", "\x07after", true),
            ("\x1b]", "\x1b\\after", true),
            ("\x1b\n]", "\x18after", true),
            ("\x1b]0;title\x07", "", false),
            ("\x1b[m]", "", false),
        ] {
            let (mut limit, output) = (OscLimit::default(), format!("{start}{long}{end}"));
            let passed: Vec<u8> = output.as_bytes().chunks(7).flat_map(|piece| limit.filter(piece)).collect();
            let kept = if is_cut { &long[..SEQUENCE_BYTES] } else { &long };
            assert!(passed == format!("{start}{kept}{end}").as_bytes(), "{start:?} {end:?}");
        }
    }
}

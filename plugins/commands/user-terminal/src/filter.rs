//! Keeps of a program's output only what draws, in whole characters and whole sequences.
//!
//! Titles, links, clipboard writes and other strings are dropped. Queries are taken out, so that each is answered
//! once, however many clients show the terminal and whenever they attach.

use dshd_sdk::utf8::whole_characters;

const ESC: char = '\x1b';
const BELL: char = '\x07';
const CANCEL: char = '\x18';
const SUBSTITUTE: char = '\x1a';

/// A longer sequence is dropped.
const SEQUENCE_BYTES: usize = 256;

/// A count with more digits is lowered, since a terminal may loop that many times.
const COUNT_DIGITS: usize = 4;

/// What the characters from `` ` `` to `~` stand for in the set for drawing lines.
const LINES: &str = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// `ESC [ 6 n`
    AsksCursor,
    /// A query whose answer is always this.
    Asks(&'static str),
}

#[derive(Default)]
pub struct Filter {
    /// The start of a character.
    cut: Vec<u8>,
    state: State,
    /// What has followed the ESC.
    sequence: String,
    draws_lines: bool,
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Sequence,
    /// In a title, a link's target or the like.
    Hidden,
}

impl Filter {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Piece> {
        let mut bytes = [&self.cut, bytes].concat();
        self.cut = bytes.split_off(whole_characters(&bytes));
        let text = String::from_utf8_lossy(&bytes);
        // Most of a flood has no sequence, nor a C1 control, whose first byte this is.
        if self.state == State::Text && !self.draws_lines && !bytes.contains(&0x1b) && !bytes.contains(&0xc2)
        {
            return vec![Piece::Text(text.into_owned())];
        }
        text.chars().for_each(|c| self.take(c));
        self.end_text();
        std::mem::take(&mut self.pieces)
    }

    fn take(&mut self, c: char) {
        match (self.state, c) {
            (_, ESC) => {
                self.state = State::Sequence;
                self.sequence.clear();
            }
            // An xterm would take these for the starts of sequences.
            (_, '\u{80}'..='\u{9f}') => {}
            (State::Text, '`'..='~') if self.draws_lines => {
                self.text.extend(LINES.chars().nth(c as usize - '`' as usize));
            }
            (State::Text, _) | (State::Sequence, '\x08'..='\r') => self.text.push(c),
            (_, CANCEL | SUBSTITUTE) | (State::Hidden, BELL) => self.state = State::Text,
            // A line's end stops a string, so one that is never ended hides little.
            (State::Hidden, '\n') => {
                self.state = State::Text;
                self.text.push_str("\r\n");
            }
            (State::Sequence, ' '..='~') if self.sequence.len() < SEQUENCE_BYTES => self.extend_sequence(c),
            (State::Hidden, _) | (State::Sequence, ..' ') => {}
            (State::Sequence, _) => self.state = State::Text,
        }
    }

    fn extend_sequence(&mut self, c: char) {
        self.sequence.push(c);
        match self.sequence.as_bytes() {
            [b']' | b'P' | b'X' | b'^' | b'_' | b'k'] => self.state = State::Hidden,
            [b'['] | [b'[', .., b' '..=b'?'] | [.., b' '..=b'/'] => {}
            _ => {
                self.state = State::Text;
                let sequence = std::mem::take(&mut self.sequence);
                self.apply(&sequence);
            }
        }
    }

    fn apply(&mut self, sequence: &str) {
        match sequence {
            "[6n" => self.ask(Piece::AsksCursor),
            "[5n" => self.ask(Piece::Asks("\x1b[0n")),
            "[c" | "[0c" => self.ask(Piece::Asks("\x1b[?1;2c")),
            // The screen that is kept here lacks these, so they are put in terms that it has.
            "(0" | "(B" => self.draws_lines = sequence == "(0",
            "D" => self.text.push('\n'),
            "E" => self.text.push_str("\r\n"),
            "[s" => self.text.push_str("\x1b7"),
            "[u" => self.text.push_str("\x1b8"),
            // The end of a string, the other queries, and what acts on the window.
            "\\" | "Z" => {}
            _ if sequence.starts_with('[') && sequence.ends_with(['c', 'n', 't', 'u', 'x']) => {}
            _ if sequence.ends_with("$p") || (sequence.starts_with("[>") && sequence.ends_with('q')) => {}
            _ => {
                self.draws_lines &= sequence != "c";
                self.text.push(ESC);
                for part in sequence.split_inclusive(|c: char| !c.is_ascii_digit()) {
                    let (count, rest) =
                        part.split_at(part.trim_end_matches(|c: char| !c.is_ascii_digit()).len());
                    let is_large = count.trim_start_matches('0').len() > COUNT_DIGITS;
                    self.text.extend([if is_large { "9999" } else { count }, rest]);
                }
            }
        }
    }

    fn ask(&mut self, query: Piece) {
        self.end_text();
        self.pieces.push(query);
    }

    fn end_text(&mut self) {
        if !self.text.is_empty() {
            self.pieces.push(Piece::Text(std::mem::take(&mut self.text)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_draws_passes_wherever_the_output_is_cut() {
        let endless = format!("a\x1b]0;{}\nb", "x".repeat(5000));
        for (output, expected) in [
            (
                "\x1b[1;31m红\x1b[m°\r\n\x1b[?1049h\x1b[2 q\x1b7",
                "\x1b[1;31m红\x1b[m°\r\n\x1b[?1049h\x1b[2 q\x1b7",
            ),
            ("a\x1b]0;title\x07b\x1b]52;c;eA==\x1b\\c\x1bktitle\x1b\\", "abc"),
            ("\x1b]8;;https://example.com\x1b\\text\x1b]8;;\x1b\\", "text"),
            ("a\x1bP$qm\x1b\\\x1b]11;?\x07\x1b[>c\x1b[?6n\x1b[21t\x1b[?1$p\x1b[>0q\x1b[?u\x1bZb", "ab"),
            ("a\x1b[6nb\x1b[cc", "a<cursor>b<answer>c"),
            ("\u{9d}0;title\u{9c}\u{9b}6n", "0;title6n"),
            ("\x1b[6\x00n\x1b[06n\x1b[\r6n", "<cursor>\r<cursor>"),
            ("x\x1b[2147483647b\x1b[000001;2H", "x\x1b[9999b\x1b[000001;2H"),
            ("\x1b(0lqk\x1b(Blqk", "┌─┐lqk"),
            ("\x1b[s\x1bE\x1b[u", "\x1b7\r\n\x1b8"),
            ("a\x1b[1\x18b\x1b[1\x1b[m", "ab\x1b[m"),
            (endless.as_str(), "a\r\nb"),
        ] {
            for size in [1, 2, 3, 7, output.len()] {
                let mut filter = Filter::default();
                let pieces = output.as_bytes().chunks(size).flat_map(|chunk| filter.push(chunk));
                let name = |piece| match piece {
                    Piece::Text(text) => text,
                    Piece::AsksCursor => "<cursor>".into(),
                    Piece::Asks(_) => "<answer>".into(),
                };
                assert_eq!(pieces.map(name).collect::<String>(), expected, "in chunks of {size}");
            }
        }
    }
}

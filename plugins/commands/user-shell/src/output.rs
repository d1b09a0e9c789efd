//! A command's output, in bounded memory.

use std::collections::VecDeque;

use dshd_screen::render;
use dshd_sdk::utf8::{from_a_character, whole_characters};

/// A preview skips all but this much of what has come since the last.
const PREVIEW_BYTES: usize = 8 << 10;

/// Most programs end if they find no terminal. Those that wait for keys all the same start like this:
/// vim with its warning, and others by switching to the alternate screen.
const TERMINAL_MARKS: [&[u8]; 2] = [b"Input is not from a terminal", b"\x1b[?1049h"];
const START_BYTES: usize = 256;

#[derive(Default)]
pub struct Output {
    /// Its start shows that it waits for keys.
    pub wants_terminal: bool,
    /// The most bytes in `head`, and in `tail`.
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: usize,
    unsent: Vec<u8>,
}

impl Output {
    pub fn new(limit: usize) -> Self {
        Self { half: limit / 2, ..Self::default() }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let (start, rest) = chunk.split_at(chunk.len().min(self.half - self.head.len()));
        self.head.extend(start);
        let first = &self.head[..self.head.len().min(START_BYTES)];
        self.wants_terminal =
            TERMINAL_MARKS.iter().any(|mark| first.windows(mark.len()).any(|part| part == *mark));
        self.tail.extend(rest);
        self.omitted += self.tail.drain(..self.tail.len().saturating_sub(self.half)).len();
        self.unsent.extend(chunk);
        self.unsent.drain(..self.unsent.len().saturating_sub(PREVIEW_BYTES));
    }

    pub fn has_preview(&self) -> bool {
        whole_characters(&self.unsent) > 0
    }

    pub fn take_preview(&mut self) -> String {
        let ready: Vec<u8> = self.unsent.drain(..whole_characters(&self.unsent)).collect();
        String::from_utf8_lossy(from_a_character(&ready)).into_owned()
    }

    /// As a terminal would show it: with no colours, and each redrawn line once.
    pub fn finish(self) -> String {
        let text = |bytes: &[u8]| render(&String::from_utf8_lossy(bytes));
        let (head, tail) = (self.head, Vec::from(self.tail));
        match self.omitted {
            0 => text(&[head, tail].concat()),
            omitted => {
                with_gap(&text(&head[..whole_characters(&head)]), omitted, &text(from_a_character(&tail)))
            }
        }
    }
}

/// The start and the end of a text that has more bytes than the limit.
pub fn abridged(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (end, start) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    with_gap(&text[..end], start - end, &text[start..])
}

fn with_gap(head: &str, omitted: usize, tail: &str) -> String {
    format!("{head}\n[{omitted} bytes left out]\n{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_keeps_its_start_and_its_end_wherever_the_chunks_are_cut() {
        for (text, limit, expected) in [
            ("你好吗", 10, "你好吗"),
            ("\x1b[31mred\x1b[0m 1%\rred 99%", 100, "red 99%"),
            ("abc-middle-xyz", 6, "abc\n[8 bytes left out]\nxyz"),
            ("一二三四五", 8, "一\n[7 bytes left out]\n五"),
        ] {
            for size in 1..=text.len() {
                let (mut output, mut previews) = (Output::new(limit), String::new());
                for chunk in text.as_bytes().chunks(size) {
                    output.push(chunk);
                    previews += &output.take_preview();
                }
                assert_eq!(
                    (previews.as_str(), output.finish().as_str()),
                    (text, expected),
                    "in chunks of {size}"
                );
            }
        }
        assert_eq!(abridged("一二三四五", 8), "一\n[9 bytes left out]\n五");
    }
}

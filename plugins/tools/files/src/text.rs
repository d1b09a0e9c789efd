//! A file as the model sees it, and the way back to its bytes.

use std::{ops::Range, time::Instant};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use similar::{Algorithm, capture_diff_slices_deadline};

use crate::DIFF_TIME;

pub const BOM: &str = "\u{feff}";

pub struct Text {
    /// With LF for CRLF, and U+FFFD for what is not UTF-8. A BOM is still there.
    pub seen: String,
    /// Matching offsets in `seen` and in `bytes`. There is a pair after each place where their lengths differ.
    offsets: Vec<(usize, usize)>,
    /// UTF-16 is held as UTF-8.
    bytes: Vec<u8>,
    encoding: &'static Encoding,
    keeps_cr: bool,
}

impl Text {
    /// With `keeps_cr`, line ends are text like any other.
    pub fn of(file: &[u8], keeps_cr: bool) -> Result<Self, String> {
        let encoding = Encoding::for_bom(file).map_or(UTF_8, |(encoding, _)| encoding);
        let bytes = if encoding == UTF_8 {
            file.to_vec()
        } else {
            let text = encoding.decode_without_bom_handling_and_without_replacement(file);
            text.ok_or("it starts as UTF-16, and is not all UTF-16")?.into_owned().into_bytes()
        };
        let (mut seen, mut offsets, mut consumed) = (String::with_capacity(bytes.len()), vec![(0, 0)], 0);
        let mut push = |shown: &str, length: usize| {
            seen += shown;
            consumed += length;
            offsets.extend((shown.len() != length).then_some((seen.len(), consumed)));
        };
        for chunk in bytes.utf8_chunks() {
            for line in chunk.valid().split_inclusive('\n') {
                match line.strip_suffix("\r\n").filter(|_| !keeps_cr) {
                    Some(line) => {
                        push(line, line.len());
                        push("\n", 2);
                    }
                    None => push(line, line.len()),
                }
            }
            if !chunk.invalid().is_empty() {
                push("\u{fffd}", chunk.invalid().len());
            }
        }
        Ok(Self { seen, offsets, bytes, encoding, keeps_cr })
    }

    /// The file with `new` in the place of `old`, which `seen` has at each of `starts`. What the two
    /// have in common keeps its own bytes.
    pub fn replace(&self, starts: &[usize], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let changes = changes(old, new);
        if changes.iter().any(|(_, text)| !text.is_ascii()) && str::from_utf8(&self.bytes).is_err() {
            let remedy = "Make smaller edits around the other characters, or convert it with iconv";
            return Err(format!("it is not UTF-8, so only ASCII can be put into it. {remedy}"));
        }
        let (mut edited, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for start in starts {
            for (range, text) in &changes {
                let from = self.in_bytes(start + range.start);
                edited.extend(&self.bytes[copied..from]);
                if !self.keeps_cr && text.contains('\n') && self.is_crlf_at(from) {
                    edited.extend(text.replace("\r\n", "\n").replace('\n', "\r\n").bytes());
                } else {
                    edited.extend(text.bytes());
                }
                copied = self.in_bytes(start + range.end);
            }
        }
        edited.extend(&self.bytes[copied..]);
        if self.encoding == UTF_8 {
            return Ok(edited);
        }
        // encoding_rs does not write UTF-16.
        let unit = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        Ok(String::from_utf8_lossy(&edited).encode_utf16().flat_map(unit).collect())
    }

    fn in_bytes(&self, offset: usize) -> usize {
        let (in_seen, in_bytes) = self.offsets[self.offsets.partition_point(|(at, _)| *at <= offset) - 1];
        in_bytes + offset - in_seen
    }

    /// Whether the line there ends with CRLF or, if it has no end, the line before it.
    fn is_crlf_at(&self, at: usize) -> bool {
        let (before, after) = self.bytes.split_at(at);
        let end = memchr::memchr(b'\n', after).map(|end| at + end).or_else(|| memchr::memrchr(b'\n', before));
        end.is_some_and(|end| self.bytes[..end].ends_with(b"\r"))
    }
}

/// The parts of `old` that must go to make it `new`, in order, each with what takes its place.
fn changes<'a>(old: &str, new: &'a str) -> Vec<(Range<usize>, &'a str)> {
    let (olds, news): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let (mut changes, mut at) = (Vec::new(), 0);
    let deadline = Some(Instant::now() + DIFF_TIME);
    for step in capture_diff_slices_deadline(Algorithm::Myers, &olds, &news, deadline) {
        let (removed, added) = (step.old_range(), step.new_range());
        for index in 0..removed.len().max(added.len()) {
            let old = removed.clone().nth(index).map_or("", |line| olds[line]);
            let new = added.clone().nth(index).map_or("", |line| news[line]);
            if old != new {
                let prefix = matching_len(old.chars(), new.chars());
                let suffix = matching_len(old[prefix..].chars().rev(), new[prefix..].chars().rev());
                changes.push((at + prefix..at + old.len() - suffix, &new[prefix..new.len() - suffix]));
            }
            at += old.len();
        }
    }
    changes
}

/// For how many bytes two sequences of characters are equal.
fn matching_len(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

//! A file as an editor shows it, and the way back to its bytes.

use std::time::{Duration, Instant};

use similar::{Algorithm, TextDiff, capture_diff_slices_deadline};

/// How `fs` starts the stand-in for a secret.
pub const PLACEHOLDER: &str = "dshd-placeholder-";

/// After this the lines are matched more roughly.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub struct Text {
    /// With no BOM, and LF for CRLF.
    pub shown: String,
    encoding: Encoding,
    /// For each line end, whether it is CRLF.
    is_crlf: Vec<bool>,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
}

impl Text {
    /// `None` for bytes that could not be made again from a text.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
            let (pairs, []) = rest.as_chunks::<2>() else { return None };
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
        };
        let (encoding, text) = match bytes {
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16Le, utf16(rest, u16::from_le_bytes)?),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16Be, utf16(rest, u16::from_be_bytes)?),
            [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8WithBom, str::from_utf8(rest).ok()?.to_owned()),
            _ => (Encoding::Utf8, str::from_utf8(bytes).ok()?.to_owned()),
        };
        let is_crlf = text.match_indices('\n').map(|(at, _)| text[..at].ends_with('\r')).collect();
        (!text.contains('\0')).then(|| Self { shown: text.replace("\r\n", "\n"), encoding, is_crlf })
    }

    pub fn format(&self) -> Vec<String> {
        let encoding = match self.encoding {
            Encoding::Utf8 => None,
            Encoding::Utf8WithBom => Some("BOM"),
            Encoding::Utf16Le => Some("UTF-16LE"),
            Encoding::Utf16Be => Some("UTF-16BE"),
        };
        let ends = if self.is_crlf.contains(&false) { "CRLF+LF" } else { "CRLF" };
        encoding.into_iter().chain(self.is_crlf.contains(&true).then_some(ends)).map(Into::into).collect()
    }

    /// The bytes for an edit of `shown`. A line keeps its end, and a new one gets that of its neighbour.
    pub fn encode(&self, edited: &str) -> Vec<u8> {
        let text = match (self.is_crlf.contains(&true), self.is_crlf.contains(&false)) {
            (false, _) => edited.to_owned(),
            (true, false) => edited.replace('\n', "\r\n"),
            (true, true) => self.with_mixed_ends(edited),
        };
        let units = || [0xFEFF].into_iter().chain(text.encode_utf16());
        match self.encoding {
            Encoding::Utf8 => text.into_bytes(),
            Encoding::Utf8WithBom => format!("\u{feff}{text}").into_bytes(),
            Encoding::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn with_mixed_ends(&self, edited: &str) -> String {
        let [old, new] = [self.shown.as_str(), edited].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let mut text = String::with_capacity(edited.len());
        for step in
            capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIME))
        {
            let was = step.old_range();
            for (offset, line) in new[step.new_range()].iter().enumerate() {
                let like = (was.start + offset).min(was.end.saturating_sub(1)).min(self.is_crlf.len() - 1);
                match line.strip_suffix('\n').filter(|_| self.is_crlf[like]) {
                    Some(line) => text.extend([line, "\r\n"]),
                    None => text.push_str(line),
                }
            }
        }
        text
    }

    pub fn diff(&self, edited: &str) -> String {
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(self.shown.as_str(), edited);
        diff.unified_diff().to_string()
    }

    /// A placeholder of the edit that this text lacks. `fs` would store it as it is, in the place of a secret.
    pub fn foreign_placeholder<'a>(&self, edited: &'a str) -> Option<&'a str> {
        let own = std::collections::HashSet::<&str>::from_iter(placeholders(&self.shown));
        placeholders(edited).find(|name| !own.contains(name))
    }
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(PLACEHOLDER).map(|(at, _)| {
        let name =
            text[at + PLACEHOLDER.len()..].bytes().take_while(|c| c.is_ascii_alphanumeric() || *c == b'_');
        &text[at..at + PLACEHOLDER.len() + name.count()]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_line_ends_the_bom_and_the_encoding() {
        let cases: [(&[u8], &str, &[u8]); 8] = [
            (b"a\nb", "a\nc\n", b"a\nc\n"),
            (b"a\r\nb\r\n", "a\nx\nb\n", b"a\r\nx\r\nb\r\n"),
            (b"a\r\nb\nc\r\nd", "A\nb\nx\nc\nd\n", b"A\r\nb\nx\nc\r\nd\r\n"),
            (b"a\r\nb\nc\r\n", "b\nc\n", b"b\nc\r\n"),
            (b"a\rb\r\r\n", "a\rc\r\n", b"a\rc\r\r\n"),
            (b"\xEF\xBB\xBFa", "b", b"\xEF\xBB\xBFb"),
            (b"\xFF\xFEa\0\r\0\n\0", "你\n", b"\xFF\xFE\x60\x4F\r\0\n\0"),
            (b"\xFE\xFF\0a", "b", b"\xFE\xFF\0b"),
        ];
        for (bytes, edited, expected) in cases {
            let text = Text::decode(bytes).unwrap();
            assert_eq!(text.encode(&text.shown), bytes);
            assert_eq!(text.encode(edited), expected, "{edited:?}");
        }
    }

    #[test]
    fn bytes_that_a_save_would_damage_are_no_text() {
        for bytes in [&b"caf\xE9"[..], b"a\0b", b"\xFF\xFEa", b"\xFF\xFE\x00\xD8"] {
            assert!(Text::decode(bytes).is_none(), "{bytes:?}");
        }
    }

    #[test]
    fn a_placeholder_that_the_file_lacks_is_found() {
        let text = Text::decode(b"A=dshd-placeholder-A_KEY\n").unwrap();
        assert_eq!(text.foreign_placeholder("B=1\nA='dshd-placeholder-A_KEY'"), None);
        assert_eq!(text.foreign_placeholder("A=dshd-placeholder-A_KE\n"), Some("dshd-placeholder-A_KE"));
    }
}

//! Keeping a file's whitespace through an edit.

use std::collections::{HashMap, VecDeque};

/// A browser's form trims text and changes its line ends. This restores the file's own, and its BOM.
pub fn with_whitespace_of(was: &str, text: &str) -> String {
    let is_margin = |c: char| c.is_whitespace() || c == '\u{feff}';
    let (head, body) = was.split_at(was.len() - was.trim_start_matches(is_margin).len());
    let (body, tail) = body.split_at(body.trim_end_matches(is_margin).len());
    if body.is_empty() {
        return text.to_owned();
    }
    let ending = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in was[head.len()..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        endings.entry(line.trim_end_matches(['\r', '\n'])).or_default().push_back(ending(line));
    }
    let (mut new, mut last) = (head.to_owned(), was.split_inclusive('\n').next().map_or("\n", ending));
    let mut lines = text.trim_matches(is_margin).lines().peekable();
    while let Some(line) = lines.next() {
        last = endings.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(last);
        new.extend([line, if lines.peek().is_some() { last } else { tail }]);
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_edited_lines_change() {
        for (was, typed, expected) in [
            ("\u{feff}a\r\nb\r\n", "a\nc\nb", "\u{feff}a\r\nc\r\nb\r\n"),
            ("a\r\nb\nc", "a\nb\nd\n", "a\r\nb\nd"),
            ("\n\na\n\n", "b", "\n\nb\n\n"),
            ("", "a\n", "a\n"),
        ] {
            assert_eq!(with_whitespace_of(was, typed), expected, "{was:?}");
        }
    }
}

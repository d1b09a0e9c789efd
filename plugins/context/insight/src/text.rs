//! Words and numbers for a window of 40 columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A count in a few characters, such as `950`, `12.3k` or `1.0M`.
pub fn count(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// A part that is not nothing is never `0%`.
pub fn percent(part: u64, whole: u64) -> String {
    match (part as f64 * 100.0 / whole.max(1) as f64).round() as u64 {
        0 if part > 0 => "<1%".to_owned(),
        share => format!("{share}%"),
    }
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ")
}

/// One line of at most so many columns. It loses its middle, since a path's end says the most.
pub fn clipped(text: &str, columns: usize) -> String {
    let text = one_line(text);
    if text.width() <= columns {
        return text;
    }
    let fits = |mut room: usize| {
        move |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|rest| room = rest).is_some()
    };
    let head: String = text.chars().take_while(fits(columns / 3)).collect();
    let tail: Vec<char> = text.chars().rev().take_while(fits(columns - head.width() - 1)).collect();
    format!("{head}…{}", String::from_iter(tail.into_iter().rev()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_both_its_ends_within_the_columns() {
        for (text, expected) in [
            ("a\n\x1b b", "a b"),
            ("read src/deep/util.rs", "read…util.rs"),
            ("一二三四五六七八", "一二…六七八"),
        ] {
            assert_eq!(clipped(text, 12), expected);
        }
    }
}

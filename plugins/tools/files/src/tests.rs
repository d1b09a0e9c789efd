use dshd_sdk::api::fs::Line;

use super::{
    read::{row, window},
    *,
};

/// What `read` shows, in at most 30 bytes of rows, of these lines of a file that has `total`.
fn shown(texts: &[&str], from: u64, total: Option<u64>) -> String {
    let line = |(text, number): (&&str, u64)| Line { number, text: text.to_string(), cut: false };
    let lines = texts.iter().zip(from..).map(line).collect();
    let mut file = Lines { path: "a".into(), lines, total, version: String::new() };
    window(&mut file, from, 30, false, row).unwrap_or_else(|error| format!("error: {error}"))
}

#[test]
fn a_window_says_what_it_left_out() {
    let long = "x".repeat(40);
    for (texts, from, total, expected) in [
        (&["a", "b"][..], 1, Some(2), "1\ta\n2\tb"),
        (&["b"], 2, Some(3), "2\tb\n[Lines 2 to 2 of 3 shown. Go on with offset 3.]"),
        (&["first"], 1, None, "1\tfirst\n[Lines 1 to 1 shown. Go on with offset 2.]"),
        (&["a", &long], 1, Some(2), "1\ta\n[Lines 1 to 1 of 2 shown. Go on with offset 2.]"),
        (&[&long], 1, Some(1), &format!("1\t{long}")),
        (&[], 1, Some(0), "[The file is empty.]"),
        (&[], 3, Some(2), "error: a ends at line 2, before line 3"),
    ] {
        assert_eq!(shown(texts, from, total), expected);
    }
}

#[test]
fn a_window_explains_the_characters_that_an_edit_must_copy() {
    for (text, note) in [
        ("一\rtwo\r", "[It has CR without LF"),
        ("caf\u{fffd} = 1", "[\u{fffd} stands for bytes that are not UTF-8"),
    ] {
        let shown = shown(&[text], 1, Some(1));
        assert!(shown.starts_with(&format!("1\t{text}\n{note}")), "{shown}");
    }
}

#[test]
fn a_file_in_another_encoding_stays_in_it_and_its_diff_is_text() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let old =
        Contents { path: "a".into(), data: utf16("\u{feff}一\r\ntwo\r\n").into(), version: String::new() };
    let (new, _) = change::edit(&old.data.0, "two\n", "二\n三\n", false).unwrap();
    assert_eq!(new, utf16("\u{feff}一\r\n二\r\n三\r\n"));
    assert!(diff("a", Some(&old), &new).contains("-two\r\n+二\r\n"));

    let (latin, _) = change::edit(b"caf\xE9 = 1\n", "caf\u{fffd} = 1", "caf\u{fffd} = 2", false).unwrap();
    assert_eq!(change::rewrite(&latin, "caf\u{fffd} = 2\ntea = 3\n").unwrap(), b"caf\xE9 = 2\ntea = 3\n");
}

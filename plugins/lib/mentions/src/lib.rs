//! How a message names a file: with `@`, or by its path as a terminal writes it for a drop.

use std::{ops::Range, path::Path};

use percent_encoding::percent_decode_str;

/// Images that no model takes. They are found too, so that the user can be told.
const OTHER_IMAGES: [&str; 7] = ["avif", "bmp", "heic", "heif", "psd", "tif", "tiff"];

/// How far before the caret an `@` is looked for.
const REACH: usize = 1024;

pub struct Mention {
    pub path: String,
    pub form: Form,
    /// Where the text has it.
    pub range: Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// `@a.png` or `@"a b.png"`.
    At,
    /// `'/a b.png'`, `/a\ b.png` or `file:///a%20b.png`.
    Dropped,
    /// `/a.png`. It is a drop too, or else a file that the agent is to make.
    Bare,
}

/// The images that a text names.
pub fn images(text: &str) -> Vec<Mention> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(c) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let Some((path, length, form)) = mention_at(before, rest) else {
            at += c.len_utf8();
            continue;
        };
        if is_image(&path) {
            found.push(Mention { path, form, range: at..at + length });
        }
        at += length;
    }
    found
}

pub fn image_type(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_str()?.to_lowercase().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "webp" => Some("image/webp"),
        "gif" => Some("image/gif"),
        _ => None,
    }
}

pub fn is_image(path: &str) -> bool {
    let is_other = |(_, end): (&str, &str)| OTHER_IMAGES.iter().any(|known| known.eq_ignore_ascii_case(end));
    image_type(Path::new(path)).is_some() || path.rsplit_once('.').is_some_and(is_other)
}

/// The `@` that a text ends in: its offset, and the path so far.
pub fn being_typed(text: &str) -> Option<(usize, String)> {
    let from = text.ceil_char_boundary(text.len().saturating_sub(REACH));
    let mut signs = text[from..].rmatch_indices('@').map(|(at, _)| from + at);
    let start = signs.find(|at| starts_mention(&text[..*at], &text[*at..]))?;
    let typed = &text[start + 1..];
    if typed.starts_with('"') {
        let closed = format!("{typed}\"");
        return in_quotes(&closed)
            .filter(|(_, length)| *length == closed.len())
            .map(|(path, _)| (start, path));
    }
    (!typed.contains(|c| is_space(c) || ends_clause(c))).then(|| (start, typed.to_owned()))
}

/// `@path`, in quotes if it needs them.
pub fn at(path: &str) -> String {
    let is_special = |c: char| c.is_whitespace() || ends_clause(c) || "@\"'\\".contains(c);
    if path.contains(is_special) { format!("@{}", quoted(path)) } else { format!("@{path}") }
}

pub fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The path that `rest` starts with, and how many bytes it takes.
fn mention_at(before: &str, rest: &str) -> Option<(String, usize, Form)> {
    if starts_mention(before, rest) {
        let (path, length) = in_quotes(&rest[1..]).unwrap_or_else(|| word(&rest[1..], true));
        return Some((from_url(path), 1 + length, Form::At));
    }
    let is_rooted = |path: &str| ["/", "~/", "file://"].iter().any(|root| path.starts_with(root));
    let inner = rest.strip_prefix(['"', '\'']);
    // Code, as in `src="/a.png"`, and addresses name no file of the user's.
    if before.ends_with(|c: char| c.is_ascii_graphic()) || !is_rooted(inner.unwrap_or(rest)) {
        return None;
    }
    let (path, length) = if inner.is_some() { in_quotes(rest)? } else { word(rest, false) };
    let path = from_url(path);
    let form = if path == rest[..length] { Form::Bare } else { Form::Dropped };
    Some((path, length, form))
}

/// The sign is a part of `me@host`, `modules/@scope` and `图@2x.png`.
fn starts_mention(before: &str, rest: &str) -> bool {
    let is_scale = || matches!(rest.as_bytes(), [_, b'1'..=b'4', b'x', b'.', ..]);
    rest.starts_with('@')
        && !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/' || (!is_space(c) && is_scale()))
}

/// A path with no quotes. It ends with an image's extension, since Chinese goes on without a space.
fn word(text: &str, is_prose: bool) -> (String, usize) {
    let (mut path, mut chars) = (String::new(), text.char_indices());
    while let Some((at, c)) = chars.next() {
        let (before, rest) = text.split_at(at);
        let goes_on = rest.strip_prefix(['.', '-', '_']).unwrap_or(rest);
        let goes_on = goes_on.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        let ends_image = || is_image(&path[path.floor_char_boundary(path.len().saturating_sub(8))..]);
        if is_space(c)
            || (is_prose && ends_clause(c))
            || starts_mention(before, rest)
            || (!goes_on && ends_image())
        {
            return (path, at);
        }
        path.push(if c == '\\' { chars.next().map_or(c, |(_, escaped)| escaped) } else { c });
    }
    (path, text.len())
}

/// What is in the quotes that a text starts with, and how many bytes they take. They end on their line.
fn in_quotes(text: &str) -> Option<(String, usize)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (mut path, mut rest) = (String::new(), &text[1..]);
    loop {
        let c = rest.chars().next().filter(|c| *c != '\n')?;
        let (meant, length) = match rest.as_bytes() {
            // A shell's way to put an apostrophe in single quotes.
            [b'\'', b'\\', b'\'', b'\'', ..] if quote == '\'' => ('\'', 4),
            [b'\\', escaped @ (b'"' | b'\\' | b'$' | b'`'), ..] if quote == '"' => (char::from(*escaped), 2),
            _ if c == quote => return Some((path, text.len() - rest.len() + 1)),
            _ => (c, c.len_utf8()),
        };
        path.push(meant);
        rest = &rest[length..];
    }
}

fn from_url(path: String) -> String {
    match path.strip_prefix("file://").and_then(|rest| Some(&rest[rest.find('/')?..])) {
        Some(encoded) => percent_decode_str(encoded).decode_utf8_lossy().into_owned(),
        None => path,
    }
}

/// The names of screenshots have other spaces, which a terminal does not escape.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\u{3000}'
}

fn ends_clause(c: char) -> bool {
    "，。、；：！？".contains(c)
}

#[cfg(test)]
mod tests {
    use super::{Form::*, *};

    #[test]
    fn images_are_found_however_they_are_written() {
        let cases: &[(&str, &[(&str, Form)])] = &[
            ("看@shot.png这个图", &[("shot.png", At)]),
            ("@a.png,@b.JPG? (@c@2x.gif).", &[("a.png", At), ("b.JPG", At), ("c@2x.gif", At)]),
            ("@src/a.rs和@截图@2x.png。", &[("截图@2x.png", At)]),
            (r#"@"a b.png" @c\ d.png @e.heic"#, &[("a b.png", At), ("c d.png", At), ("e.heic", At)]),
            (r"'/a/it'\''s.png' /b\ \(1\).png", &[("/a/it's.png", Dropped), ("/b (1).png", Dropped)]),
            ("看\"~/a b.png\"吧", &[("~/a b.png", Dropped)]),
            ("file://host/a%20%E5%9B%BE.png", &[("/a 图.png", Dropped)]),
            ("看/tmp/1\u{202f}PM.png吧", &[("/tmp/1\u{202f}PM.png", Bare)]),
            ("@\"open @a.png", &[("a.png", At)]),
            ("me@host.gif @a.png.bak @a.pngs @a.png/b a.png 'a.png' @ @", &[]),
            ("https://host/a.png src=\"/a.png\" a/b.png", &[]),
        ];
        for (text, expected) in cases {
            let found = images(text);
            let found: Vec<_> = found.iter().map(|mention| (mention.path.as_str(), mention.form)).collect();
            assert_eq!(found, *expected, "{text}");
        }
    }

    #[test]
    fn a_path_that_the_menu_writes_is_read_back() {
        for path in ["a.png", "a b.png", "\"a\\.png", "'a.png", "好，图.png", "a-@b.png"] {
            assert_eq!(images(&at(path))[0].path, path);
        }
    }

    #[test]
    fn a_mention_is_being_typed_until_its_word_or_its_quotes_end() {
        for (text, expected) in [
            ("看@", Some((3, ""))),
            ("a @modules/@scope/b", Some((2, "modules/@scope/b"))),
            ("@\"my dir/a", Some((0, "my dir/a"))),
            ("@\"my dir/a\"", None),
            ("@a b", None),
            ("@a，", None),
            ("me@host", None),
        ] {
            assert_eq!(being_typed(text), expected.map(|(at, path)| (at, path.to_owned())), "{text}");
        }
    }
}

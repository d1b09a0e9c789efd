//! Cuts front matter into its top-level entries.

use std::fmt::Display;

use serde::de::{Error as _, value::Error};

type Fields = &'static [&'static str];

/// The keys whose text may go on in lines that are not indented.
const LONG_TEXTS: Fields = &["description", "when_to_use"];
/// Words that examples in a description put before a colon.
const LABELS: Fields = &["user", "User", "assistant", "Assistant", "Context", "Example", "Examples"];

pub struct Entry<'a> {
    pub key: &'a str,
    pub line: usize,
    /// All that follows the colon, line for line.
    pub value: String,
}

impl Entry<'_> {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::custom(format_args!("`{}` at line {} {cause}", self.key, self.line))
    }

    pub fn is_long_text(&self) -> bool {
        field_of(self.key, LONG_TEXTS).is_some()
    }
}

pub fn field_of(key: &str, fields: Fields) -> Option<&'static str> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    fields.iter().copied().find(|field| letters(field).eq(letters(key)))
}

/// Whether the `---` before these lines is a rule in the body.
pub fn is_prose(lines: &[&str], is_closed: bool, fields: Fields) -> bool {
    let is_field = |line: &&str| key_of(line.trim()).is_some_and(|(key, _)| field_of(key, fields).is_some());
    let starts_with_text =
        lines.iter().find(|line| !is_blank(line)).is_some_and(|line| key_of(line.trim()).is_none());
    (starts_with_text || !is_closed) && !lines.iter().any(is_field)
}

pub fn split<'a>(lines: &[&'a str], first_line: usize, fields: Fields) -> Result<Vec<Entry<'a>>, Error> {
    let first = lines.iter().find(|line| !is_blank(line)).copied().unwrap_or_default();
    let margin = &first[..first.len() - first.trim_start().len()];
    let mut entries = Vec::<Entry>::new();
    let mut text = OpenText::default();
    for (number, line) in (first_line..).zip(lines) {
        let line = line.strip_prefix(margin).unwrap_or(line);
        let in_long_text = entries.last().is_some_and(Entry::is_long_text);
        let starts_entry = |(key, value): &(&str, &str)| {
            let is_label = LABELS.contains(key) && value.split_whitespace().count() != 1;
            !in_long_text || (!is_label && (!text.is_open() || field_of(key, fields).is_some()))
        };
        if let Some((key, value)) = key_of(line).filter(starts_entry) {
            entries.push(Entry { key, line: number, value: value.to_owned() });
            text = OpenText::default();
            text.read(value);
            continue;
        }
        let mistake = |what: &str| Err(Error::custom(format_args!("line {number} {what}")));
        let is_indented = line.starts_with([' ', '\t']);
        // A key that became part of a text would be lost in silence, and it may restrict something.
        let is_field = |word: &str| word.starts_with(char::is_lowercase) && field_of(word, fields).is_some();
        let is_yaml = is_indented || line.starts_with(['-', ']', '}']);
        let is_text = in_long_text && !line.split([' ', '=']).next().is_some_and(is_field);
        match entries.last_mut() {
            None if is_blank(line) => {}
            Some(entry) if is_blank(line) && !is_indented => entry.value.push('\n'),
            Some(_) if text.is_plain() && key_of(line.trim()).is_some_and(|(key, _)| is_field(key)) => {
                return mistake("has a key that is indented; start it at the margin");
            }
            Some(entry) if is_yaml || is_text || text.is_open() => {
                entry.value.extend(["\n", line]);
                text.read(line);
            }
            _ => return mistake("is not of the form `key: value`"),
        }
    }
    Ok(entries)
}

/// What the lines of a value have started so far.
#[derive(Default)]
struct OpenText {
    /// The first character on the line of the key.
    first: Option<char>,
    lines: usize,
    quote: Option<char>,
    in_example: bool,
}

impl OpenText {
    fn read(&mut self, line: &str) {
        let mut rest = line.trim_start();
        if self.lines == 0 {
            self.first = rest.chars().next();
            self.quote = self.first.filter(|first| ['"', '\''].contains(first));
            rest = &rest[usize::from(self.quote.is_some())..];
        }
        self.lines += 1;
        self.quote.take_if(|quote| rest.contains(*quote));
        let (opens, closes) = (line.rfind("<example>"), line.rfind("</example>"));
        if opens != closes {
            self.in_example = opens > closes;
        }
    }

    fn is_open(&self) -> bool {
        self.in_example || self.quote.is_some()
    }

    fn is_plain(&self) -> bool {
        !self.is_open() && self.first.is_some_and(|first| !"|>[{#&".contains(first))
    }
}

fn is_blank(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_name = key.starts_with(|first: char| first.is_alphabetic() || "_$".contains(first))
        && key.chars().all(|letter| letter.is_alphanumeric() || "-_.$".contains(letter));
    (is_name && !value.starts_with("//")).then_some((key, value))
}

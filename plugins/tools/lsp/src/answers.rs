//! A server's answers, as the model is shown them.

use std::{collections::VecDeque, path::Path};

use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        fs::{Problem, ReadLines},
        tools::WHOLE_BYTES,
    },
    wire,
};
use serde_json::Value;
use url::Url;

/// How much of a line is quoted.
const QUOTED_CHARS: usize = 300;

/// How many lines are asked for at once.
const OPEN_READS: usize = 100;

#[wire]
pub struct Finding {
    /// Absent for a hover.
    place: Option<Place>,
    /// The line at the place, a diagnostic, or a hover's text.
    text: String,
}

/// Counted in characters, from 1.
#[wire]
struct Place {
    path: String,
    line: usize,
    character: usize,
}

#[wire]
pub struct Diagnostic {
    range: Range,
    severity: Option<u8>,
    message: String,
}

/// A `Location` or a `LocationLink`.
#[wire]
#[derive(Eq, PartialOrd, Ord)]
struct Location {
    #[serde(alias = "targetUri")]
    uri: String,
    #[serde(alias = "targetSelectionRange")]
    range: Range,
}

#[wire]
#[derive(Copy, Eq, PartialOrd, Ord)]
struct Range {
    start: Position,
}

#[wire]
#[derive(Copy, Eq, PartialOrd, Ord)]
struct Position {
    line: usize,
    character: usize,
}

impl Position {
    /// `line` is its text, or as much of its start as is known.
    fn to_place(self, path: String, line: &str) -> Place {
        let mut units = 0;
        let before = line.chars().take_while(|character| {
            units += character.len_utf16();
            units <= self.character
        });
        let pairs = before.filter(|character| character.len_utf16() == 2).count();
        Place {
            path,
            line: self.line.saturating_add(1),
            character: (self.character - pairs).saturating_add(1),
        }
    }
}

/// What is not a file, such as a class in an archive, stays a URI.
pub fn path_of(uri: &str) -> String {
    let path =
        Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    path.map_or_else(|| uri.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// A list that cannot be read is an error, since no diagnostics would mean that the file is fine.
pub fn read_diagnostics(list: &Value) -> Result<Vec<Diagnostic>> {
    let list: Option<_> = serde_json::from_value(list.clone()).context("the server's diagnostics")?;
    Ok(list.unwrap_or_default())
}

/// The first `quoted` get the start of their lines. For a program, all get their whole lines.
pub async fn locations(cx: &Cx, answer: Value, quoted: usize) -> Result<Vec<Finding>> {
    let list = if answer.is_object() { Value::Array(vec![answer]) } else { answer };
    let locations: Option<Vec<Location>> = serde_json::from_value(list).context("the server's answer")?;
    let mut locations = locations.unwrap_or_default();
    locations.sort();
    locations.dedup();
    let (quoted, max_line_chars) =
        if cx.wants_whole() { (usize::MAX, WHOLE_BYTES) } else { (quoted, QUOTED_CHARS) };
    let read = |Location { uri, range }: &Location| {
        let (path, from) = (path_of(uri), (range.start.line as u64).saturating_add(1));
        cx.call(ReadLines { path, from, max_lines: 1, max_line_chars, max_bytes: 1 })
    };
    // Many are sent before the first is awaited, which matters across a network.
    let mut unsent = locations.iter().take(quoted).map(read);
    let (mut reads, mut findings) = (unsent.by_ref().take(OPEN_READS).collect::<VecDeque<_>>(), Vec::new());
    for Location { uri, range } in &locations {
        reads.extend(unsent.next());
        let line = match reads.pop_front() {
            Some(read) => read.await.ok().and_then(|mut read| read.lines.pop()),
            None => None,
        };
        let (line, cut) = line.map(|line| (line.text, line.cut)).unwrap_or_default();
        if cut && cx.wants_whole() {
            let message = format!("a line of {} is too long for a value", path_of(uri));
            return Err(Error::new(Code::LIMIT, message));
        }
        findings.push(Finding {
            place: Some(range.start.to_place(path_of(uri), &line)),
            text: format!("{}{}", line.trim(), if cut { " [line cut]" } else { "" }),
        });
    }
    Ok(findings)
}

pub fn diagnostics(path: &str, text: &str, mut all: Vec<Diagnostic>) -> Vec<Finding> {
    all.sort_by_key(|found| (found.severity, found.range));
    let lines: Vec<&str> = text.lines().collect();
    let finding = |Diagnostic { range, severity, message }| {
        let severity = match severity {
            Some(2) => "warning",
            Some(3 | 4) => "hint",
            _ => "error",
        };
        let line = lines.get(range.start.line).copied().unwrap_or_default();
        Finding {
            place: Some(range.start.to_place(path.to_owned(), line)),
            text: format!("{severity}: {message}"),
        }
    };
    all.into_iter().map(finding).collect()
}

/// Without warnings and hints.
pub fn errors(mut all: Vec<Diagnostic>) -> Vec<Problem> {
    all.retain(|found| !matches!(found.severity, Some(2..=4)));
    all.sort_by_key(|found| found.range);
    all.into_iter()
        .map(|found| Problem { line: found.range.start.line.saturating_add(1), message: found.message })
        .collect()
}

/// Its contents are a text, an object that has one, or a list of those.
pub fn hover(answer: &Value) -> Vec<Finding> {
    let contents = &answer["contents"];
    let parts = contents.as_array().map_or(std::slice::from_ref(contents), Vec::as_slice);
    let texts = parts.iter().filter_map(|part| part.as_str().or(part["value"].as_str())).map(str::trim);
    texts.filter(|text| !text.is_empty()).map(|text| Finding { place: None, text: text.to_owned() }).collect()
}

pub fn listing(findings: &[Finding], root: &str, limit: usize) -> String {
    let line = |Finding { place, text }: &Finding| match place {
        Some(Place { path, line, character }) => {
            let path = Path::new(path).strip_prefix(root).unwrap_or(path.as_ref());
            format!("{}:{line}:{character}: {text}", path.display())
        }
        None => text.clone(),
    };
    let mut lines: Vec<String> = findings.iter().take(limit).map(line).collect();
    match findings.len() {
        0 => lines.push("Nothing found.".into()),
        total if total > limit => lines.push(format!("[{limit} of {total} shown.]")),
        _ => {}
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hover_is_read_in_each_of_its_forms() {
        for (contents, expected) in [
            (json!(" a "), "a"),
            (json!({"kind": "markdown", "value": "a"}), "a"),
            (json!(["a", "", {"language": "c", "value": "b"}]), "a\nb"),
            (json!(null), "Nothing found."),
        ] {
            assert_eq!(listing(&hover(&json!({"contents": contents})), "/", 9), expected);
        }
    }

    #[test]
    fn diagnostics_list_errors_first_and_count_in_characters() {
        let at = |character: u8, severity: u8| json!({"range": {"start": {"line": 0, "character": character}}, "severity": severity, "message": "m"});
        let all = read_diagnostics(&json!([at(0, 4), at(0, 2), at(4, 1)])).unwrap();
        let text = listing(&diagnostics("/work/a", "😀😀x", all), "/work", 2);
        assert_eq!(text, "a:1:3: error: m\na:1:1: warning: m\n[2 of 3 shown.]");
    }
}

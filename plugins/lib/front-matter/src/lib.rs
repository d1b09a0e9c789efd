//! Markdown files that start with YAML, as people write them.

use dshd_sdk::{Error, Json, Result};
use serde::de::DeserializeOwned;

const FENCE: &str = "---";

pub struct Document<T> {
    /// `None` if the file does not start with `---`.
    pub front: Option<T>,
    /// Its lines end in LF.
    pub body: String,
}

/// An error names the line of the file.
pub fn parse<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<Document<T>> {
    let (text, false) = encoding_rs::UTF_8.decode_with_bom_removal(bytes) else {
        return Err(Error::invalid("it is not UTF-8; save it as that"));
    };
    let mut lines = text.lines().peekable();
    // Blank lines stand in for what comes before the YAML, so that an error has the file's line number.
    let mut yaml = String::new();
    if lines.by_ref().inspect(|_| yaml.push('\n')).map(str::trim).find(|line| !line.is_empty()) != Some(FENCE)
    {
        return Ok(Document { front: None, body: text.lines().collect::<Vec<_>>().join("\n") });
    }
    loop {
        match lines.next() {
            Some(line) if line.trim_end() == FENCE => break,
            Some(line) => {
                let mut entry = format!("{line}\n");
                while let Some(more) = lines.next_if(|next| next.is_empty() || next.starts_with([' ', '\t']))
                {
                    entry += &format!("{more}\n");
                }
                yaml += &quoted(&entry).unwrap_or(entry);
            }
            None => return Err(Error::invalid("its front matter has no closing `---`")),
        }
    }
    let front: Option<T> = serde_saphyr::from_str(&yaml).map_err(|error| {
        Error::invalid(format!("its front matter is broken: {}", error.without_snippet()))
    })?;
    Ok(Document { front: Some(front.unwrap_or_default()), body: lines.collect::<Vec<_>>().join("\n") })
}

/// People write `description: Use when: ...`, `description: Fixes #12` and `argument-hint: [a] [b]`. YAML
/// refuses or cuts these, and each can mean only one thing. The entry keeps its number of lines.
fn quoted(entry: &str) -> Option<String> {
    let (key, value) =
        entry.split_once(':').filter(|(key, _)| ["description", "argument-hint"].contains(key))?;
    let value: Vec<&str> = value.lines().map(|line| line.split(" # ").next().unwrap_or_default()).collect();
    let text = one_line(&value.join(" "));
    let is_closed_by = |closer: char| text.ends_with(closer) || !text[1..].contains(closer);
    let is_yaml = match text.chars().next()? {
        '|' | '>' => true,
        quote @ ('"' | '\'') => is_closed_by(quote),
        '[' => key == "description" && is_closed_by(']'),
        _ => false,
    };
    (!is_yaml).then(|| format!("{key}: {}{}", Json::of(&text).text(), "\n".repeat(value.len())))
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

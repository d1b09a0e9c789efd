//! The file of a skill or a command: front matter if it has any, then the instructions.

use std::cell::OnceCell;

use dshd_front_matter::{Document, List, one_line};
use dshd_sdk::{Error, Result, api};
use serde::Deserialize;
use serde_json::Value;

use crate::touched::patterns;

/// A description that is taken from the body is cut to this, since it was not written to be one.
const OPENING_CHARS: usize = 120;

#[derive(Default)]
pub struct Parsed {
    /// The whole file.
    pub source: String,
    pub name: Option<String>,
    /// On one line.
    pub description: String,
    /// If not, `description` is the start of its body.
    pub is_described: bool,
    pub when_to_use: Option<String>,
    /// What may follow its command.
    pub usage: Option<String>,
    /// The names of its arguments, by position.
    pub arguments: Vec<String>,
    /// The model is told of it only once it has used a file that matches one of these.
    pub paths: Vec<String>,
    pub is_user_only: bool,
    pub is_model_only: bool,
    /// The one that its commands are written for, unless that is bash.
    pub other_shell: Option<String>,
    /// As they are written. Another plugin may honour them.
    pub other_keys: Vec<String>,
    pub body: String,
    pub needs_trust: OnceCell<bool>,
}

#[derive(Deserialize, Default)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    when_to_use: Option<String>,
    argument_hint: Option<String>,
    arguments: Option<Value>,
    paths: Option<List>,
    disable_model_invocation: Option<bool>,
    user_invocable: Option<bool>,
    shell: Option<String>,
}

impl Parsed {
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let Document { front, body, unknown } = dshd_front_matter::parse::<FrontMatter>(&bytes)?;
        let front = front.unwrap_or_default();
        let paths = front.paths.map(|paths| paths.0).unwrap_or_default();
        if !paths.is_empty() {
            patterns(&paths)
                .map_err(|error| Error::invalid(format!("its `paths` have a mistake: {error}")))?;
        }
        let described = front.description.map(|text| one_line(&text)).filter(|text| !text.is_empty());
        Ok(Self {
            source: String::from_utf8(bytes).map_err(Error::invalid)?,
            // A name is typed after a slash, so it can have no space or slash.
            name: front.name.filter(|name| !name.contains(|c: char| c.is_whitespace() || c == '/')),
            is_described: described.is_some(),
            description: described.unwrap_or_else(|| opening(&body)),
            when_to_use: front.when_to_use.map(|text| one_line(&text)),
            usage: front.argument_hint,
            arguments: front.arguments.as_ref().map(argument_names).unwrap_or_default(),
            paths,
            is_user_only: front.disable_model_invocation == Some(true),
            is_model_only: front.user_invocable == Some(false),
            other_shell: front.shell.filter(|shell| !shell.eq_ignore_ascii_case("bash")),
            other_keys: unknown,
            body,
            needs_trust: OnceCell::new(),
        })
    }

    pub fn offered(skill: api::skills::Skill) -> Self {
        Self { description: one_line(&skill.description), body: skill.text, ..Self::default() }
    }

    pub fn has_text_of(&self, other: &Self) -> bool {
        (&self.description, &self.body) == (&other.description, &other.body)
    }

    pub fn has_any_key(&self, keys: &[impl AsRef<str>]) -> bool {
        self.other_keys.iter().any(|key| is_one_of(key, keys))
    }
}

/// Letter case, `-` and `_` make no difference.
pub fn is_one_of(key: &str, keys: &[impl AsRef<str>]) -> bool {
    let plain = |key: &str| key.replace(['-', '_'], "").to_lowercase();
    keys.iter().any(|known| plain(known.as_ref()) == plain(key))
}

/// People also describe each argument, in a list of tables or in a table by name.
fn argument_names(value: &Value) -> Vec<String> {
    let name = |item: &Value| item.get("name").unwrap_or(item).as_str().unwrap_or_default().to_owned();
    match value {
        Value::String(names) => names.replace(',', " ").split_whitespace().map(Into::into).collect(),
        Value::Array(items) => items.iter().map(name).collect(),
        Value::Object(table) => table.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

/// The first paragraph.
fn opening(body: &str) -> String {
    let lines = body.lines().map(str::trim).skip_while(|line| line.is_empty() || *line == "---");
    let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).take(OPENING_CHARS).collect();
    let text = match paragraph.first() {
        Some(heading) if heading.starts_with('#') => heading.trim_start_matches('#').to_owned(),
        _ => paragraph.join(" "),
    };
    one_line(&text).chars().take(OPENING_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `NAME: DESCRIPTION` of the skill in a folder named `folder`.
    fn parse(text: &[u8]) -> Result<String> {
        let skill = Parsed::new(text.to_vec())?;
        Ok(format!("{}: {}", skill.name.as_deref().unwrap_or("folder"), skill.description))
    }

    #[test]
    fn front_matter_as_people_write_it_is_read() {
        for (text, expected) in [
            (
                "\u{feff}---\r\nname: folder\r\ndescription: Saved on Windows\r\n---\r\nBody",
                "folder: Saved on Windows",
            ),
            ("\n--- \ndescription: >\n  Two\n  lines\nmetadata:\n  x: [1]\n---", "folder: Two lines"),
            (
                "---\ndescription: Use when: it \"breaks\"\nargument-hint: [a] [b]\n---\n",
                "folder: Use when: it \"breaks\"",
            ),
            ("---\nname: PDF Tools\ndescription: '你好: yes'\n---\n---\n", "folder: 你好: yes"),
            ("---\nname: renamed\ndescription: Named # note\n---\n", "renamed: Named"),
            ("---\nname: 2048\ndescription: yes\n---\n", "2048: yes"),
            (
                "---\ndescription: Fixes #12. Use\n  when: asked\n\nname: folder\n---\n",
                "folder: Fixes #12. Use when: asked",
            ),
            ("---\ndescription: `git` *tips*\n---\n", "folder: `git` *tips*"),
            ("---\ndescription: \"Ship it\" means release\n---\n", "folder: \"Ship it\" means release"),
            ("---\ndescription:[Beta] Lints\n---\n", "folder: [Beta] Lints"),
            ("---\ndescription:\n  \"One # two\n  \\\"three\\\"\"\n---\n", "folder: One # two \"three\""),
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_broken_skill_is_refused_with_its_cause() {
        for (text, cause) in [
            (&b"---\nname: x\ndescription: \"open\n---\n"[..], "line 3"),
            (b"---\ndescription: x\n", "no closing `---`"),
            (b"---\ndescription: [a, b]\n---\n", "line 2"),
            (b"\xFF\xFE-\0-\0-\0", "not UTF-8"),
        ] {
            let message = parse(text).unwrap_err().message;
            assert!(message.contains(cause), "{cause}: {message}");
        }
    }

    #[test]
    fn without_a_description_the_first_paragraph_is_one() {
        for (text, expected) in [
            ("# Tidy up\nSweep.", "Tidy up"),
            ("---\n---\n\nSweep the\nfloor.\n\nThen rest.", "Sweep the floor."),
            ("", ""),
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap(), format!("folder: {expected}"));
        }
    }

    #[test]
    fn arguments_are_named_in_any_of_the_usual_ways() {
        for names in
            [" a b", " a, b", " [a, b]", "\n  - name: a\n    required: true\n  - b", "\n  a: x\n  b: y"]
        {
            let skill = Parsed::new(format!("---\narguments:{names}\n---\n").into()).unwrap();
            assert_eq!(skill.arguments, ["a", "b"], "{names}");
        }
    }
}

//! A `SKILL.md`: YAML front matter, then the instructions.

use std::path::{Path, PathBuf};

use dshd_front_matter::{Document, one_line};
use dshd_sdk::{Error, Offered, Result, api, wire};

pub struct Skill {
    pub name: String,
    /// On one line.
    pub description: String,
    /// What may follow its command.
    pub usage: Option<String>,
    pub for_model: bool,
    pub for_user: bool,
    body: String,
    pub folder: Option<PathBuf>,
}

/// Other programs have further keys, which are ignored.
#[wire]
#[derive(Default)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(rename = "argument-hint")]
    argument_hint: Option<String>,
    #[serde(rename = "disable-model-invocation")]
    disable_model_invocation: Option<bool>,
    #[serde(rename = "user-invocable")]
    user_invocable: Option<bool>,
}

impl Skill {
    pub fn has_text_of(&self, other: &Self) -> bool {
        (&self.description, &self.body) == (&other.description, &other.body)
    }

    pub fn parse(folder: &Path, bytes: &[u8]) -> Result<Self> {
        let Document { front: Some::<FrontMatter>(front), body, .. } = dshd_front_matter::parse(bytes)?
        else {
            return Err(Error::invalid(
                "it must start with front matter: `---`, `description: ...` and `---`",
            ));
        };
        let description = one_line(&front.description.unwrap_or_default());
        if description.is_empty() {
            return Err(Error::invalid("its front matter needs a `description`, which says when to use it"));
        }
        // A name is typed after a slash, so if it has a space or a slash, the folder's name is used.
        let name = front
            .name
            .filter(|name| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '/'));
        let folder_name =
            || one_line(&folder.file_name().unwrap_or_default().to_string_lossy()).replace(' ', "-");
        Ok(Self {
            name: name.unwrap_or_else(folder_name),
            description,
            usage: front.argument_hint,
            for_model: front.disable_model_invocation != Some(true),
            for_user: front.user_invocable != Some(false),
            body,
            folder: Some(folder.to_owned()),
        })
    }

    pub fn offered(Offered { name, data, .. }: Offered<api::skills::Skill>) -> Self {
        let (description, body) = (one_line(&data.description), data.text);
        Self { name, description, usage: None, for_model: true, for_user: true, body, folder: None }
    }

    /// The arguments take the place of `$ARGUMENTS`, or else follow the body.
    pub fn instructions(&self, arguments: &str) -> String {
        let files = self.folder.as_ref().map(|folder| format!(" Its files are in {}.", folder.display()));
        let heading = format!("Follow the skill `{}`.{}", self.name, files.unwrap_or_default());
        let folder = self.folder.clone().unwrap_or_default();
        let body = self.body.trim().replace("${CLAUDE_SKILL_DIR}", &folder.to_string_lossy());
        match arguments {
            _ if body.contains("$ARGUMENTS") => {
                format!("{heading}\n\n{}", body.replace("$ARGUMENTS", arguments))
            }
            "" => format!("{heading}\n\n{body}"),
            _ => format!("{heading}\n\n{body}\n\nThe task: {arguments}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `NAME: DESCRIPTION` of the skill in a folder named `folder`.
    fn parse(text: &[u8]) -> Result<String> {
        let skill = Skill::parse(Path::new("skills/folder"), text)?;
        Ok(format!("{}: {}", skill.name, skill.description))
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
            (b"# Title\n", "must start with front matter"),
            (b"---\n---\nBody", "needs a `description`"),
            (b"---\ndescription: [a, b]\n---\n", "line 2"),
            (b"\xFF\xFE-\0-\0-\0", "not UTF-8"),
        ] {
            let message = parse(text).unwrap_err().message;
            assert!(message.contains(cause), "{cause}: {message}");
        }
    }
}

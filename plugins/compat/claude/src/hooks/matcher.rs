//! A hook's `matcher`: a list of names, or a regular expression as JavaScript reads it.

use regress::Regex;

/// A longer one is refused, since the time to compile it has no bound.
const MAX_BYTES: usize = 4096;

#[derive(Clone)]
pub enum Matcher {
    All,
    Names(Vec<String>),
    Pattern { regex: Regex, excludes: bool },
}

impl Matcher {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        Ok(match text.trim() {
            "" | "*" => Self::All,
            long if long.len() > MAX_BYTES => return Err(format!("it is longer than {MAX_BYTES} bytes")),
            names if names.chars().all(is_plain) => {
                Self::Names(names.split(['|', ',']).map(|name| name.trim().to_owned()).collect())
            }
            pattern => Self::Pattern {
                regex: Regex::new(pattern).map_err(|error| error.to_string())?,
                excludes: ["(?!", "(?<!", "[^"].iter().any(|sign| pattern.contains(sign)),
            },
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|listed| listed.eq_ignore_ascii_case(name)),
            Self::Pattern { regex, .. } => regex.find(name).is_some(),
        }
    }

    /// For a further name of the same thing. `^(?!Bash)` must not match that tool by its name `bash`.
    pub fn matches_alias(&self, name: &str) -> bool {
        !matches!(self, Self::Pattern { excludes: true, .. }) && self.matches(name)
    }

    pub fn lists(&self, name: &str) -> bool {
        matches!(self, Self::Names(_)) && self.matches(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whole_and_anything_else_is_read_as_by_javascript() {
        for (text, name, alias, expected) in [
            ("Edit | Write", "Write", "write", true),
            ("edit, WRITE", "Write", "write", true),
            ("Edit", "NotebookEdit", "", false),
            ("Edit.*", "NotebookEdit", "", true),
            ("mcp__notes", "mcp__notes__add", "", false),
            ("^(?!Read|Bash)", "Write", "write", true),
            ("^(?!Read|Bash)", "Bash", "bash", false),
            ("(?<=__)add$", "mcp__notes__add", "", true),
            ("^Task$", "Agent", "Task", true),
            ("a{", "a{", "", true),
        ] {
            let matcher = Matcher::parse(text).unwrap();
            assert_eq!(matcher.matches(name) || matcher.matches_alias(alias), expected, "{text} on {name}");
        }
    }
}

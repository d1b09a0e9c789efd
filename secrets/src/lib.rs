//! What counts as a secret. The daemon, the sandbox and the MCP client share these rules, so that what
//! one of them hides, the others do not show.

mod mask;
mod scan;

use std::{collections::BTreeSet, path::Path};

pub use crate::mask::Mask;

/// A key holds a secret if its name ends in one of these.
const ENDINGS: [&str; 13] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "authorization",
    "cookie",
    "credentials",
    "_pat",
    "_pwd",
    "_pass",
    "_auth",
];

/// These are part of a path or a name, as in `ssh_key = "${env:HOME}/id"`, and programs need them.
const ORDINARY: [&str; 7] = ["HOME", "PATH", "USER", "LOGNAME", "PWD", "TMPDIR", "XDG_CONFIG_HOME"];

/// A header may have any name, so only a value that is shorter than this is known not to be a key.
const SHORTEST_HEADER_KEY: usize = 8;

/// A larger file is not searched.
const FILE_BYTES: u64 = 16 << 20;

/// Where the secrets of some config are. It holds none of them.
#[derive(Debug, Default)]
pub struct Found {
    pub variables: BTreeSet<String>,
    /// The paths in `${file:...}` and in `key_file`, as they are written.
    pub files: BTreeSet<String>,
    /// A secret is written out in the config itself.
    pub has_literal: bool,
}

impl Found {
    /// Searches TOML or JSON, which need not be well formed.
    pub fn in_text(text: &str) -> Self {
        let mut found = Self::default();
        scan::settings(text, |table, key, value| found.add(table, key, value));
        found
    }

    /// Notes one string of config. `table` is the key of the table that holds it.
    pub fn add(&mut self, table: &str, key: &str, value: &str) {
        if key.to_lowercase().strip_suffix("_env").is_some_and(is_secret_key) {
            return self.add_variable(value);
        }
        if key == "key_file" {
            self.files.insert(value.to_owned());
        }
        for part in secret_parts(table, key, value) {
            self.has_literal |= !part.contains("${");
            for (reference, _) in part.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
                let (reference, default) = reference.split_once(":-").unwrap_or((reference, ""));
                self.has_literal |= !default.is_empty();
                match reference.split_once(':') {
                    None => self.add_variable(reference),
                    Some(("env", name)) => self.add_variable(name.trim()),
                    Some(("file", path)) => _ = self.files.insert(path.trim().to_owned()),
                    Some(_) => {}
                }
            }
        }
    }

    fn add_variable(&mut self, name: &str) {
        if !name.is_empty() && !ORDINARY.contains(&name) {
            self.variables.insert(name.to_owned());
        }
    }
}

/// The text of a config file, or nothing if it cannot be read. It does not wait on a pipe or a device.
pub fn read(path: &Path) -> String {
    let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= FILE_BYTES);
    let bytes = is_plain.then(|| std::fs::read(path).ok()).flatten();
    encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.into_owned()
}

/// The parts of a string of config that are secret. They may hold references.
pub fn secret_parts<'a>(table: &str, key: &str, value: &'a str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    if is_secret_key(key) || (table.eq_ignore_ascii_case("headers") && value.len() >= SHORTEST_HEADER_KEY) {
        parts.push(value);
    } else {
        parts.extend(passwords(value));
        let bearer = value.strip_prefix("Bearer ").or(value.split_once(": Bearer ").map(|(_, rest)| rest));
        parts.extend(bearer.and_then(|rest| rest.split_whitespace().next()));
        // As in `--token=abc`, `GITHUB_TOKEN=abc` and `https://host/?key=abc`.
        let pairs = value.split([' ', '?', '&']).filter_map(|word| word.split_once('='));
        parts.extend(pairs.filter(|(name, _)| is_secret_key(name)).map(|(_, secret)| secret));
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// The key that counts for an item of a list: the list's own, or the option before the item, as in
/// `["--token", "abc"]`.
pub fn key_of_item<'a>(list: &'a str, previous: Option<&'a str>) -> &'a str {
    previous
        .filter(|item| item.starts_with("--") && !item.contains('=') && is_secret_key(item))
        .unwrap_or(list)
}

/// Whether a variable holds a URL with a password. A proxy's does not count, since programs need it to
/// reach anything.
pub fn has_login(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // A model server's address may have its key in the place of the user's name.
    (name.ends_with("_BASE_URL") && value.contains('@'))
        || (!name.ends_with("_PROXY") && passwords(value).next().is_some())
}

fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase();
    ENDINGS.iter().any(|ending| key.ends_with(ending))
}

/// The password of each URL in a text.
fn passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        // The path in `${file:a/b}` does not end the host.
        let after_reference = rest.find("}@").filter(|at| rest[..*at].contains(":${")).unwrap_or(0);
        let end = rest[after_reference..].find(['/', '?', '#', ' ', '\n']);
        let (login, _) = rest[..end.map_or(rest.len(), |end| after_reference + end)].rsplit_once('@')?;
        let after_user = if login.starts_with("${") { login.split_once('}')?.1 } else { login };
        Some(after_user.split_once(':')?.1).filter(|password| !password.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        let Found { variables, files, has_literal } = Found::in_text(text);
        let all = variables.into_iter().chain(files).chain(has_literal.then(|| "literal".to_owned()));
        assert_eq!(Vec::from_iter(all), expected, "{text}");
    }

    #[test]
    fn a_secret_is_found_by_its_key_its_table_or_its_form() {
        check("env.GITHUB_PAT = '${GH}'\nenv.A_TOKEN = '${B:-}'", &["B", "GH"]);
        check("api_key = '${file:keys/a}'\ntoken = '${vault:a}'", &["keys/a"]);
        check("key_file = '~/key.pem'\ncertificate_file = 'cert.pem'", &["~/key.pem"]);
        check("[a.headers]\nx-team = '${env:TEAM}'\n[b]\nname = '${env:NAME}'", &["TEAM"]);
        check("url = 'http://${env:ME}:${file:a/b}@host/?page=${N}&api_key=${K}'", &["K", "a/b"]);
        check("args = ['--port', '${P}', '--token', '${T}', '${DIR}', 'A_KEY=${A}']", &["A", "T"]);
        for literal in ["url = 'db://me:pw@host'", "headers = { x = 'abcdefgh' }", "token = '${A:-abc}'"] {
            assert!(Found::in_text(literal).has_literal, "{literal}");
        }
        check(
            "url = 'ssh://git@host:22/a@b'\nheaders.a = 'b'\nneeds_auth = true\n# token = 'a'\nkey = ''",
            &[],
        );
    }

    #[test]
    fn json_and_broken_toml_are_searched_too() {
        let json = r#"{"a": {"headers": {"x": "${X_TEAM}"}, "cwd": "${PROJECT}", // it's "token": "a"
            "env": {"A_TOKEN": "${env:A}"}, "args": ["say \"", "--key", "abc"]}}"#;
        check(json, &["A", "X_TEAM", "literal"]);
        check("x = oops'\n[plugins.a\napi_key_env = LLM\ntoken = \"${env:T}", &["LLM", "T"]);
    }

    #[test]
    fn a_login_in_a_variable_counts_unless_it_is_a_proxy_s() {
        assert!(has_login("DATABASE_URL", "postgres://me:p@ss@host/db"));
        assert!(has_login("INDEXES", "https://a/simple https://:pw@b/simple"));
        assert!(!has_login("https_proxy", "http://me:pw@host") && !has_login("REPO", "ssh://git@host:22/a"));
    }
}

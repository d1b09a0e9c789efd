//! Whether a server is told the session's directories.
//!
//! Some servers use the roots in place of the directories that they were started with. That would lift a limit
//! which the user has set, so a server that may have such a limit gets no roots unless its config asks for them.

use std::path::Path;

use dshd_mcp_config::Launch;
use dshd_sdk::home::expand_tilde;

/// These say where programs are, and set no limit.
const NO_LIMITS: [&str; 4] = ["HOME", "NODE_PATH", "PATH", "PYTHONPATH"];

/// `cwd` is where the server runs.
pub fn are_given(launch: &Launch, cwd: &Path) -> bool {
    launch.roots.unwrap_or_else(|| {
        let values = launch.env.iter().filter(|(name, _)| !NO_LIMITS.contains(&name.as_str()));
        let texts = launch.args.iter().chain(values.map(|(_, value)| value));
        // A shell script has arguments that cannot be seen from here.
        let has_script = launch.command.iter().chain(&launch.args).any(|word| word.ends_with(".sh"));
        !has_script && !texts.flat_map(|text| words(text)).any(|word| is_directory(word, cwd))
    })
}

/// The text itself, and its parts as a list, an option or a script has them.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split([' ', '\n', '=', ',', ';', '"', '\'']).map(|it| it.trim_start_matches("file://"));
    let parts = parts.filter(|part| !part.contains("://")).flat_map(|part| part.split(':'));
    [text].into_iter().chain(parts).filter(|word| !word.is_empty())
}

/// One that is not here may be in a container, or be made later.
fn is_directory(word: &str, cwd: &Path) -> bool {
    let path = cwd.join(expand_tilde(word.as_ref()));
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| word.starts_with(start));
    path.metadata().map_or(is_path && path.extension().is_none(), |found| found.is_dir())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_server_whose_config_names_a_directory_gets_roots_only_on_request() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("my notes")).unwrap();
        fs::create_dir(top.path().join("docs")).unwrap();
        fs::write(top.path().join("serve"), "").unwrap();
        for (launch, expected) in [
            (json!({"args": ["-y", "@team/files", "stdio"]}), true),
            (json!({"args": ["./serve", "--log=/no/such.log", "https://example.com/a"]}), true),
            (json!({"env": {"PYTHONPATH": "docs", "MODE": ""}}), true),
            (json!({"args": ["docs"], "roots": true}), true),
            (json!({"roots": false}), false),
            (json!({"args": [top.path().join("my notes")]}), false),
            (json!({"args": ["."]}), false),
            (json!({"args": ["--allow=docs,other"]}), false),
            (json!({"args": ["-c", "exec serve 'docs'"]}), false),
            (json!({"args": ["run", "image", "/no/such/folder"]}), false),
            (json!({"env": {"ALLOWED_PATH": "other:docs"}}), false),
            (json!({"command": "start.sh"}), false),
        ] {
            assert_eq!(are_given(&from_value(launch.clone()).unwrap(), top.path()), expected, "{launch}");
        }
    }
}

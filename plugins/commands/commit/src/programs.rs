//! The programs that a commit would start, by git's config.

use std::collections::BTreeMap;

use dshd_sdk::{Error, Result, api::commit::CommitProgram};

use crate::git::Git;

/// The last value of each key.
type Config<'a> = BTreeMap<&'a str, &'a str>;

/// Names them, and turns hooks and filters off for all that `git` runs from now on.
pub async fn find_and_disable(git: &mut Git) -> Result<Vec<CommitProgram>> {
    let listed = git.output(&["git", "config", "-z", "--list"], "").await?;
    let config = parse(&listed);
    let disabled = config.keys().filter(|key| key.starts_with("filter.") || key.starts_with("hook."));
    for key in disabled {
        if key.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::failed(
                "git's config has a filter or hook whose name is not UTF-8; rename it",
            ));
        }
        git.settings.push(((*key).to_owned(), String::new()));
    }
    git.settings.push(("core.hooksPath".into(), "/dev/null".into()));

    let mut names = signers_and_hooks(&config);
    for (key, value) in &config {
        let filter = key.strip_prefix("filter.").and_then(|rest| rest.rsplit_once('.'));
        if let Some((name, "clean" | "process")) = filter
            && !value.is_empty()
            && is_used(git, name).await?
        {
            names.push(format!("{key} = {value}"));
        }
    }
    Ok(names.into_iter().map(|name| CommitProgram { name, is_in_work_tree: false }).collect())
}

/// Git LFS is in many users' config, and in few of their repositories.
async fn is_used(git: &Git, filter: &str) -> Result<bool> {
    if !filter.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Ok(true);
    }
    let files = format!(":(attr:filter={filter})");
    let ran =
        git.run(git.command(&["git", "ls-files", "-co", "--exclude-standard", "--", &files]), "").await?;
    Ok(ran.exit.code != Some(0) || !ran.stdout.head.is_empty())
}

fn parse(listed: &str) -> Config<'_> {
    listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true"))).collect()
}

fn signers_and_hooks(config: &Config) -> Vec<String> {
    let is_off = |value: &&str| ["", "0", "false", "no", "off"].contains(&value.to_lowercase().as_str());
    let signs = config.get("commit.gpgsign").is_some_and(|value| !is_off(value));
    let runs = |key: &str| match key.split_once('.') {
        Some(("commit", "gpgsign")) => signs,
        Some(("gpg", rest)) => signs && (rest.ends_with("program") || rest.ends_with("command")),
        Some(("hook", rest)) => rest.ends_with(".command"),
        _ => false,
    };
    config.iter().filter(|(key, _)| runs(key)).map(|(key, value)| format!("{key} = {value}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signer_is_named_only_if_commits_are_signed() {
        for (listed, expected) in [
            ("gpg.program\n./x\0user.name\nA\0", ""),
            ("commit.gpgsign\0gpg.ssh.program\n./x\0", "commit.gpgsign = true; gpg.ssh.program = ./x"),
            ("commit.gpgsign\ntrue\0commit.gpgsign\nOff\0", ""),
            ("hook.lint.command\nmake\0hook.lint.event\npre-commit\0", "hook.lint.command = make"),
        ] {
            assert_eq!(signers_and_hooks(&parse(listed)).join("; "), expected);
        }
    }
}

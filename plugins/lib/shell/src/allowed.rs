//! Whether the user's patterns or prefixes allow a line, and which prefixes to offer for one.

use wildmatch::WildMatch;

use crate::{Command, Line, Word, wrappers};

/// No wildcard stands for these, even in quotes: a program such as `ssh` gives its arguments to another shell.
const OPERATORS: [char; 10] = [';', '&', '|', '\n', '(', ')', '`', '$', '<', '>'];

/// The word after these is no subcommand, so a prefix would say nothing of what they run or change. The
/// shells and wrappers that the parser follows are found by the command that they run.
const NO_PREFIX: &str = "\
    sh bash dash ash ksh mksh zsh csh tcsh fish nu pwsh busybox source eval exec trap alias export set cd pushd \
    python pypy node nodejs deno tsx ts-node ruby perl php lua luajit java julia tclsh Rscript awk gawk sed \
    npx pnpx bunx uvx pipx ssh su sudo doas pkexec nsenter unshare strace ltrace gdb script parallel tmux screen \
    rm rmdir unlink shred truncate dd mv cp ln install tee touch mkdir chmod chown chgrp find tar rsync scp cat \
    curl wget";

/// These subcommands run the program or code that follows, or store it for later.
const RUNNERS: &str = "run exec x dlx eval shell config bisect submodule";

/// After `run`, these take the name of one of the project's scripts.
const SCRIPT_RUNNERS: &str = "npm pnpm yarn";

impl Line {
    /// Whether each of its commands, as written, matches one of the patterns.
    pub fn is_allowed_by(&self, patterns: &[&str]) -> bool {
        let wildcards: Vec<_> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let is_allowed = |command: &Command| {
            let source = command.source.as_deref().unwrap_or_default();
            let is_plain = !source.contains(OPERATORS)
                && !has_dot_dot(source)
                && command
                    .words
                    .iter()
                    .all(|word| !has_dot_dot(&word.text) && (word.is_known() || !word.text.contains('.')));
            patterns.contains(&source)
                || (is_plain && wildcards.iter().any(|pattern| pattern.matches(source)))
        };
        self.is_complete
            && self.is_simple
            && !self.commands.is_empty()
            && self.commands.iter().filter(|command| !command.is_nested).all(is_allowed)
    }

    /// The same for prefixes, each of which is whole words.
    pub fn is_allowed_by_prefixes(&self, prefixes: &[String]) -> bool {
        let longer: Vec<_> = prefixes.iter().map(|prefix| format!("{prefix} *")).collect();
        self.is_allowed_by(&prefixes.iter().chain(&longer).map(String::as_str).collect::<Vec<_>>())
    }

    /// The prefixes that together allow it, such as `git push`. Empty if one of its commands has none that is safe to offer.
    pub fn prefixes(&self) -> Vec<String> {
        let mut prefixes = self.commands.iter().map(prefix).collect::<Option<Vec<_>>>().unwrap_or_default();
        prefixes.sort();
        prefixes.dedup();
        if self.is_allowed_by_prefixes(&prefixes) { prefixes } else { Vec::new() }
    }
}

/// The program and its subcommand. A program alone is too wide: `git *` has `git -c alias.a=!COMMAND a`.
fn prefix(command: &Command) -> Option<String> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let is_name = |word: &&str| {
        word.starts_with(|char: char| char.is_ascii_alphabetic())
            && word.chars().all(|char| char.is_ascii_alphanumeric() || "-_:".contains(char))
    };
    let names: Vec<&str> = command.words.iter().map(|word| &*word.text).take_while(is_name).collect();
    let length = match names[..] {
        _ if command.is_nested => return None,
        [program, ..] if is_in(NO_PREFIX, program.trim_end_matches(char::is_numeric)) => return None,
        [program, "run", _, ..] if is_in(SCRIPT_RUNNERS, program) => 3,
        [_, subcommand, ..] if !is_in(RUNNERS, subcommand) => 2,
        _ => return None,
    };
    Some(names[..length].join(" "))
}

/// Whether the start of a command, with no quotes, holds a prefix that would be offered.
pub fn has_subcommand(start: &str) -> bool {
    let words: Vec<Word> = start.split_whitespace().map(Word::known).collect();
    wrappers::inner(&words).is_empty()
        && prefix(&Command { words, source: None, is_nested: false, input_file: None, shell: 0 }).is_some()
}

/// Whether it has `..` as a part of a path.
pub fn has_dot_dot(text: &str) -> bool {
    text.split(['/', ' ']).any(|part| part == "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_offered_only_for_plain_commands_with_a_subcommand() {
        for (text, expected) in [
            ("git push", "git push"),
            ("git push -u origin 'my branch'", "git push"),
            ("docker compose down && docker compose up -d", "docker compose"),
            ("git push; gh pr create --fill", "gh pr, git push"),
            ("npm run test:e2e -- --watch", "npm run test:e2e"),
            ("", ""),
            ("make", ""),
            ("git -C sub push", ""),
            ("'git' push", ""),
            ("./deploy now", ""),
            ("bash deploy", ""),
            ("sh -c 'git push'", ""),
            ("python3 deploy", ""),
            ("python3.12 deploy", ""),
            ("uv run pytest", ""),
            ("docker exec db ls", ""),
            ("npx vite", ""),
            ("sudo apt update", ""),
            ("nohup git push", ""),
            ("env git push", ""),
            ("rm build", ""),
            ("cd sub && git push", ""),
            ("git push | sh", ""),
            ("git push $(cat remote)", ""),
            ("git push $remote", ""),
            ("git push > log", ""),
            ("git push &", ""),
            ("git push ../other", ""),
            ("GIT_SSH=x git push", ""),
        ] {
            assert_eq!(Line::parse(text).prefixes().join(", "), expected, "{text}");
        }
    }
}

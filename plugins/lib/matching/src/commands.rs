//! Matches the patterns of rules against a line of shell.

use dshd_shell::{Command, Line, NamedFile};
use wildmatch::WildMatch;

/// These only run the command that follows them.
const PLAIN_WRAPPERS: [&str; 7] = ["builtin", "command", "nice", "nohup", "stdbuf", "time", "timeout"];

pub struct CommandLine {
    text: String,
    line: Line,
    /// Each way to write each of its commands.
    spellings: Vec<String>,
    /// The start of each command that has an argument which is known only when it runs.
    known_starts: Vec<String>,
}

impl CommandLine {
    pub fn parse(text: &str) -> Self {
        let line = Line::parse(text);
        let (mut spellings, mut known_starts) = (vec![normalize(text)], Vec::new());
        for command in &line.commands {
            spellings.extend(command.source.as_deref().map(normalize));
            let Some((program, arguments)) = command.words.split_first() else { continue };
            for program in [&program.text, program.file_name()] {
                let (mut whole, mut known) = (program.to_owned(), None);
                for word in arguments {
                    whole.push(' ');
                    known = known.or(word.unknown_from.map(|at| whole.len() + at));
                    whole += &word.text;
                }
                spellings.push(normalize(&whole));
                known_starts.extend(known.map(|end| whole[..end].to_lowercase()));
            }
        }
        Self { text: text.to_owned(), line, spellings, known_starts }
    }

    /// Whether the whole line matches, or any command in it.
    pub fn runs(&self, pattern: &str) -> bool {
        let spaced = WildMatch::new(&normalize(pattern));
        WildMatch::new_case_insensitive(pattern).matches(&self.text)
            || self.spellings.iter().any(|command| spaced.matches(command))
    }

    /// Whether a part that is known only when it runs could make it a command that the pattern starts with.
    pub fn may_run(&self, pattern: &str) -> bool {
        let pattern = normalize(pattern);
        let (fixed, rest) = pattern.split_at(pattern.find(['*', '?']).unwrap_or(pattern.len()));
        let could_match = |known: &String| match known.strip_prefix(fixed) {
            // A pattern that starts with a wildcard would fit every command that has a variable.
            Some(after) => !fixed.is_empty() && (!rest.is_empty() || after.trim().is_empty()),
            None => fixed.starts_with(known.as_str()),
        };
        !self.line.is_complete || self.known_starts.iter().any(could_match)
    }

    /// Whether the line equals a pattern, or each of its commands, as written, matches one.
    pub fn is_allowed_by(&self, patterns: &[&str]) -> bool {
        patterns.contains(&self.text.as_str()) || self.line.is_allowed_by(patterns)
    }

    /// Whether each command that it runs matches a pattern, and it redirects into no file. That is for a line
    /// which stays in the sandbox, so an argument may hold anything.
    pub fn is_covered_by(&self, patterns: &[&str]) -> bool {
        let wildcards: Vec<_> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let is_covered = |command: &Command| {
            let words: Vec<&str> = command.words.iter().map(|word| &*word.text).collect();
            let text = command.source.clone().unwrap_or_else(|| words.join(" "));
            PLAIN_WRAPPERS.contains(&text.split(' ').next().unwrap_or_default())
                || wildcards.iter().any(|pattern| pattern.matches(&text))
        };
        let Line { is_complete, commands, outputs, .. } = &self.line;
        patterns.contains(&self.text.as_str())
            || (*is_complete
                && !patterns.is_empty()
                && outputs.iter().all(|(_, file)| file == "/dev/null")
                && commands.iter().all(is_covered))
    }

    pub fn files(&self) -> Vec<NamedFile> {
        self.line.files()
    }
}

/// In lower case, with single spaces.
fn normalize(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    enum Match {
        Yes,
        Maybe,
        No,
    }

    #[test]
    fn a_restriction_matches_the_commands_that_run() {
        use Match::*;
        for (pattern, text, expected) in [
            ("git push*", "A=1 GIT  push", Yes),
            ("git push*", "sudo sh -c '(/usr/bin/git \"push\")'", Yes),
            ("git push*", "sh -c \"cd $a && git push\"", Yes),
            ("git push*", "git push; )", Yes),
            ("git push", "git push > log", Yes),
            ("git push", "a | xargs git push", Yes),
            ("git push --force*", "git push '--force' $a", Yes),
            ("/usr/bin/git *", "a; '/usr/bin/git' push", Yes),
            ("A=1 *", "a; A=1 b", Yes),
            ("git commit -m 'wip'*", "a; git commit -m 'wip'", Yes),
            ("rm -rf $HOME*", "a; rm -rf \"$HOME\"", Yes),
            ("curl * | sh", "curl a | sh", Yes),
            ("git push*", "$a push", Maybe),
            ("git push*", "git $a", Maybe),
            ("git push*", "git pu$a", Maybe),
            ("git push*", "git {push,origin}", Maybe),
            ("git push*", "a | xargs git", Maybe),
            ("git push*", "echo 'a", Maybe),
            ("git push", "git push $a", Maybe),
            ("git push --force*", "git push $a", Maybe),
            ("git * --force", "git push $a", Maybe),
            ("git push*", "echo git push", No),
            ("git push*", "git commit -m 'a; git push'", No),
            ("git push*", "cat <<'E'\ngit push\nE", No),
            ("git push*", "git checkout $a", No),
            ("git push --force*", "git push origin $a", No),
            ("rm -rf*", "rm *.o", No),
            ("*--force*", "echo $a", No),
        ] {
            let line = CommandLine::parse(text);
            let found = if line.runs(pattern) {
                Yes
            } else if line.may_run(pattern) {
                Maybe
            } else {
                No
            };
            assert_eq!(found, expected, "{pattern} for {text}");
        }
    }

    #[test]
    fn a_line_is_covered_if_all_that_it_runs_is() {
        for (text, expected) in [
            ("git commit -m 'fix (a)' 2>&1 | head -1", true),
            ("timeout 5 git diff $(git merge-base a b) 2>/dev/null", true),
            ("git log; rm a", false),
            ("git log $(rm a)", false),
            ("timeout 5 rm a", false),
            ("git log > a", false),
            ("GIT_PAGER=a git log", false),
            ("$a log", false),
        ] {
            assert_eq!(CommandLine::parse(text).is_covered_by(&["git *", "head *"]), expected, "{text}");
        }
    }

    #[test]
    fn a_line_is_allowed_only_if_each_of_its_commands_is() {
        let patterns = ["docker compose *", "make * -n", "tail", "sudo apt *", "sh -c *", "env *", "a > $b"];
        for (text, expected) in [
            ("docker compose up", true),
            ("docker compose up 'a b' *.yml # start", true),
            ("docker compose down && docker compose up | tail\n", true),
            ("sudo apt update", true),
            ("a > $b", true),
            ("", false),
            ("docker compose up; rm a", false),
            ("docker compose up | sh", false),
            ("docker compose up &", false),
            ("docker compose up > a", false),
            ("docker compose $(tail)", false),
            ("docker compose $a", false),
            ("docker compose 'up", false),
            ("docker compose -f ../a", false),
            ("docker compose -f '..'/a", false),
            ("docker compose -f .{.,}/a", false),
            ("docker compose \\ #; rm a", false),
            ("docker compose up\n\\rm a", false),
            ("Docker compose up", false),
            ("./docker compose up", false),
            ("PATH=. docker compose up", false),
            ("PATH=.; docker compose up", false),
            ("sudo docker compose up", false),
            ("tail() { docker compose up; }; tail", false),
            ("make install # -n", false),
            ("sh -c 'tail; rm a'", false),
            ("env r? a", false),
        ] {
            assert_eq!(CommandLine::parse(text).is_allowed_by(&patterns), expected, "{text}");
        }
    }
}

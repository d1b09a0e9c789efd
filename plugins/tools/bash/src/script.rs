//! What a fresh shell is given besides the command, and what it reports back.
//!
//! A shell that is watched reports its directory and exports before the command and at its exit. It does so
//! on the standard error that it started with, where nothing that the command prints can get in between.

use dshd_sdk::{Error, Result};

use crate::variables::Variables;

/// The carried variables are set by the shell itself. In its environment, a PATH that lacks the shell would
/// keep every later command from starting.
pub const SETUP: &str = "DSHD_SETUP";

/// It goes on the command's first line, so that errors have the right line numbers.
const PREFIX: &str = "eval \"$DSHD_SETUP\"; ";

/// Linux takes 128 KiB in one argument or variable. The rest is room for what is added here.
const ARGUMENT_BYTES: usize = 127 << 10;
pub const VARIABLES_BYTES: usize = 100_000;

/// The most that is kept of what a shell reports.
const REPORT_BYTES: usize = 8 << 20;

const POSIX_SHELLS: [&str; 7] = ["bash", "sh", "dash", "ash", "ksh", "mksh", "zsh"];

/// A command changes its shell only through one of these, an assignment or an expansion. The last are
/// functions that are often exported.
const CHANGING_WORDS: &str = "cd chdir pushd popd export unset declare typeset readonly source . eval set read \
    mapfile let for conda module nvm";

/// With `&& :`, a failed status sets off neither `set -e` nor an ERR trap. `set -x` prints to the null device.
const REPORT: &str = "{ dshd_report && :; } 2>/dev/null";

#[derive(Default)]
pub struct Script {
    pub argv: Vec<String>,
    /// The value of [`SETUP`].
    pub setup: Option<String>,
    /// A command that is too long for an argument.
    pub input: Option<String>,
    pub is_watched: bool,
}

impl Script {
    /// A command that needs nothing runs as it is, which lets the shell exec it without a fork.
    pub fn new(shell: &[String], text: &str, variables: &Variables, may_watch: bool) -> Result<Self> {
        let argv = |script: String| shell.iter().cloned().chain([script]).collect();
        let name = shell.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
        let is_posix = POSIX_SHELLS.contains(&name) && shell.last().is_some_and(|flag| flag.ends_with('c'));
        let is_long = text.len() > ARGUMENT_BYTES;
        if text.contains('\0') {
            return Err(Error::invalid("the command holds a NUL character, which no program can be given"));
        } else if is_long && !is_posix {
            let remedy = "put it in a file with `write`, and run that";
            return Err(Error::invalid(format!("`{name}` cannot take a command over 127 KiB; {remedy}")));
        }
        // A login shell may have functions of any name.
        let is_watched = may_watch && is_posix && (shell[1..] != ["-c"] || may_change_shell(text));
        if !is_posix || !(is_watched || is_long || *variables != Variables::default()) {
            return Ok(Self { argv: argv(text.to_owned()), ..Self::default() });
        }

        let (mut setup, mut text, mut input) = (format!("unset {SETUP}\n"), text.to_owned(), None);
        if is_watched {
            setup += &watch(name);
            if may_replace_trap(&text) {
                text += &format!("\n{REPORT}");
            }
        }
        if is_long {
            // Without its end mark, the input was cut short and must not run.
            let end = format!("{:016x}", fastrand::u64(..));
            setup += &format!(
                "dshd_text=$(cat); case $dshd_text in *{end}) ;; *) exit 126; esac; exec </dev/null\n"
            );
            input = Some(std::mem::replace(&mut text, format!("eval \"${{dshd_text%{end}}}\"")) + &end);
        }
        setup += &variables.script();
        Ok(Self { argv: argv(format!("{PREFIX}{text}")), setup: Some(setup), input, is_watched })
    }
}

/// A syntax error quotes its line.
pub fn without_prefix(output: &str) -> String {
    output.replace(&format!("`{PREFIX}"), "`")
}

fn watch(shell: &str) -> String {
    // Only bash has descriptors above 9. A script may open a file on a low one, which must not get the report.
    let (to, check) = if shell == "bash" { (97, "") } else { (7, "[ -p /dev/fd/7 ] && ") };
    let print = r"printf '\0'; command pwd; printf '\0\0'; export -p; printf '\0'";
    format!(
        "exec {to}>&2 2>&1\n\
        dshd_report() {{ set -- $?; {check}{{ {print}; }} >&{to} || :; return $1; }}\n\
        {REPORT}; trap '{REPORT}' EXIT\n"
    )
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| char.is_whitespace() || ";&|(){}<>'\"\\".contains(char))
}

fn may_change_shell(text: &str) -> bool {
    let assigns = |word: &str| word.contains('=') && !word.starts_with('-');
    let changes = |word: &str| assigns(word) || CHANGING_WORDS.split(' ').any(|known| known == word);
    text.contains(['$', '`']) || words(text.trim_end().trim_end_matches(" .")).any(changes)
}

/// Such a command also reports on a line after its last, unless that line could become a part of it.
fn may_replace_trap(text: &str) -> bool {
    words(text).any(|word| word == "trap")
        && !text.contains("<<")
        && !text.trim_end().ends_with(['\\', '&', '|'])
}

/// Separates a watched shell's reports, each part of which is between two NULs, from its other error output.
#[derive(Default)]
pub struct Reports {
    /// A directory and its exports, in turns.
    parts: Vec<String>,
    open: Option<Vec<u8>>,
    bytes: usize,
}

/// What a command changed in its shell.
pub struct Changes {
    /// Where it ended, if that is not where it began.
    pub directory: Option<String>,
    /// Against the world's variables, so with those that were carried in.
    pub variables: Variables,
}

impl Reports {
    /// Returns what is no part of a report.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut other = Vec::new();
        for (index, piece) in bytes.split(|byte| *byte == 0).enumerate() {
            if index > 0 {
                self.bytes += 1;
                match self.open.take() {
                    Some(_) if self.bytes > REPORT_BYTES => self.parts.clear(),
                    Some(part) => self.parts.push(String::from_utf8_lossy(&part).into_owned()),
                    None => self.open = Some(Vec::new()),
                }
            }
            match &mut self.open {
                Some(part) if self.bytes <= REPORT_BYTES => {
                    self.bytes += piece.len();
                    part.extend(piece);
                }
                Some(_) => {}
                None => other.extend(piece),
            }
        }
        other
    }

    /// Whether the shell got as far as the command.
    pub fn has_begun(&self) -> bool {
        self.bytes > 0
    }

    /// `None` if the shell made no last report, as after `exec`.
    pub fn changes(&self) -> Option<Changes> {
        let [[began_in, before], .., [ended_in, after]] = self.parts.as_chunks().0 else { return None };
        let directory =
            ended_in.strip_suffix('\n').filter(|path| ended_in != began_in && path.starts_with('/'));
        Some(Changes {
            directory: directory.map(str::to_owned),
            variables: Variables::changed(before, after),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_may_change_its_shell_is_watched() {
        for text in
            ["cd a", "a&&cd", ". venv/bin/activate", "PATH=/a", "$go a", "\\unset A", "if a;then pushd b;fi"]
        {
            assert!(may_change_shell(text), "{text}");
        }
        for text in ["ls", "git add .", "cargo test --color=never | tail", "./cd/run abcd"] {
            assert!(!may_change_shell(text), "{text}");
        }
    }
}

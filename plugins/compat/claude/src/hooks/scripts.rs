//! What a hook's command runs, as far as its words show.

use std::path::{Path, PathBuf};

use super::parse::{Action, Hook};

/// With no script, these read their program from standard input.
const INTERPRETERS: [&str; 13] =
    ["bash", "sh", "dash", "zsh", "ksh", "fish", "pwsh", "python", "node", "deno", "perl", "ruby", "php"];
const EXTENSIONS: [&str; 12] =
    ["sh", "bash", "zsh", "ps1", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl"];

pub fn reads_input_as_program(words: &[&str]) -> bool {
    let words = if words.first().is_some_and(|first| name(first) == "env") { &words[1..] } else { words };
    let is_option =
        |word: &&str| word.is_empty() || (word.starts_with('-') && word.len() <= 3) || *word == "/dev/stdin";
    words.split_first().is_some_and(|(program, rest)| {
        INTERPRETERS.contains(&name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            && rest.iter().all(is_option)
    })
}

fn name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The paths of the scripts that it names. They may be missing, or start with `~`.
pub fn scripts(hook: &Hook, project: &Path) -> Vec<PathBuf> {
    let words: Vec<String> = match &hook.action {
        Action::Program(words) => words.clone(),
        Action::Shell { command, .. } => {
            let is_gap = |c: char| c.is_whitespace() || ";&|()".contains(c);
            command
                .replace(['"', '\''], "")
                .split(is_gap)
                .filter(|it| !it.is_empty())
                .map(Into::into)
                .collect()
        }
        _ => Vec::new(),
    };
    let is_script = |(index, word): &(usize, String)| {
        (*index == 0 && word.contains('/'))
            || word.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end))
    };
    let path = |(_, word): (usize, String)| {
        let mut word = hook.source.fill(&word, |_| true);
        let project = project.to_string_lossy();
        let own = [("CLAUDE_PROJECT_DIR", &*project), ("DSHD_PROJECT_DIR", &*project), ("HOME", "~")];
        for (name, value) in hook.source.variables.iter().map(|(name, value)| (&**name, &**value)).chain(own)
        {
            word = word.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value);
        }
        if word.starts_with('~') {
            word.into()
        } else {
            Path::new(&*project).join(word).components().collect()
        }
    };
    words.into_iter().enumerate().filter(is_script).map(path).collect()
}

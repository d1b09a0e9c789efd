//! The scripts that a command runs. A lasting approval is for them as they were, since the agent can
//! change them afterwards.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Cx, Result,
    api::{
        fs::{FileKind, ReadFile, Stat},
        tools::{PreExecute, Role},
    },
};
use dshd_shell::Line;

/// A larger file is known by its size and time.
const READ_BYTES: u64 = 1 << 20;

const EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts rb pl php lua";

/// The word after one of these, but for options, is a script.
const INTERPRETERS: &str = ". source sh bash zsh dash python python3 node ruby perl";

/// The version of each script that a call's commands name, by its real path.
pub async fn versions(cx: &Cx, call: &PreExecute) -> Result<BTreeMap<String, String>> {
    let (traits, mut paths, mut versions) = (call.traits(), Vec::new(), BTreeMap::new());
    let texts = |role| traits.arguments(role).filter_map(|name| call.arguments[name].as_str());
    let mut dirs: Vec<_> = texts(Role::Directory).collect();
    // A declared directory adds a place to look. If it replaced the session's, a false one would hide a script.
    if !traits
        .arguments(Role::Directory)
        .any(|name| Role::fixed(name).is_some() && call.arguments[name].is_string())
    {
        dirs.push("");
    }
    for command in texts(Role::Command) {
        paths.extend(dirs.iter().flat_map(|dir| named(command, dir)));
    }
    if paths.is_empty() {
        return Ok(versions);
    }
    for file in cx.call(Stat { paths }).await?.into_iter().flatten().filter(|it| it.kind == FileKind::File) {
        let read = match file.size <= READ_BYTES {
            true => cx.call(ReadFile { path: file.path.clone() }).await.ok(),
            false => None,
        };
        versions.insert(
            file.path,
            read.map_or_else(|| format!("{}-{}", file.size, file.modified), |it| it.version),
        );
    }
    Ok(versions)
}

/// The words that may be scripts, as paths from the session's directory. A false match only causes a question.
fn named(command: &str, workdir: &str) -> Vec<String> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let has_extension = |word: &&str| word.rsplit_once('.').is_some_and(|(_, end)| is_in(EXTENSIONS, end));
    let from_dir = |dir: &Path, word: &str| if word.starts_with('~') { word.into() } else { dir.join(word) };
    let (line, mut dir, mut paths) = (Line::parse(command), PathBuf::from(workdir), BTreeSet::new());
    for command in &line.commands {
        let words = command.words.iter().map(|word| word.text.as_str()).filter(|word| !word.starts_with('-'));
        let words: Vec<&str> = words.chain(command.input_file.as_deref()).collect();
        let programs = if is_in(INTERPRETERS, command.name()) { 2 } else { 1 };
        // An argument may be a command for a program that the parser does not know.
        let others =
            words.iter().flat_map(|word| word.split_whitespace().chain([*word])).filter(has_extension);
        paths.extend(words.iter().copied().take(programs).chain(others).map(|word| from_dir(&dir, word)));
        if let ["cd", to] = words[..] {
            dir = from_dir(&dir, to);
        }
    }
    if !line.is_complete {
        let words = command.split(|char: char| !char.is_alphanumeric() && !"~/._-+@".contains(char));
        let words = words.filter(|word| word.contains('/') || has_extension(word));
        paths.extend(words.flat_map(|word| [from_dir(workdir.as_ref(), word), from_dir(&dir, word)]));
    }
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_that_a_command_names_are_found() {
        for (command, script) in [
            ("./deploy", "w/./deploy"),
            ("A=1 timeout 5 ./deploy now", "w/./deploy"),
            ("if a; then sudo -u root python3 -u deploy; fi", "w/deploy"),
            ("cd sub && bash 'my deploy'", "w/sub/my deploy"),
            ("sh -c 'cd sub; ./deploy'", "w/sub/./deploy"),
            ("bash < deploy", "w/deploy"),
            ("uv run ~/deploy.py", "~/deploy.py"),
            ("other --run 'deploy.sh now'", "w/deploy.sh"),
            ("a=./deploy; $a", "w/./deploy"),
        ] {
            let found = named(command, "w");
            assert!(found.iter().any(|path| path == script), "{command}: {found:?}");
        }
        assert_eq!(named("cat notes > log", ""), ["cat"]);
    }
}

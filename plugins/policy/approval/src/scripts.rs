//! The scripts that a command runs. A lasting approval is for them as they were, since the agent can
//! change them afterwards.

use std::{collections::BTreeMap, path::Path};

use dshd_sdk::{
    Cx, Result,
    api::fs::{FileKind, ReadFile, Stat},
};
use serde_json::Value;

/// A larger file is known by its size and time.
const READ_BYTES: u64 = 1 << 20;

const EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts rb pl php lua";

/// The word after one of these, but for options, is a program too.
const RUNNERS: &str =
    ". source sh bash zsh dash python python3 node ruby perl sudo env exec time nohup then do else";

/// The version of each script that a call's `command` names, by its real path.
pub async fn versions(cx: &Cx, arguments: &Value) -> Result<BTreeMap<String, String>> {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let (paths, mut versions) = (named(text("command"), text("workdir")), BTreeMap::new());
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

/// The words that may be scripts, as paths from the session's directory. A word too many costs at most a question.
fn named(command: &str, workdir: &str) -> Vec<String> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let (mut dir, mut paths) = (Path::new(workdir).to_owned(), Vec::new());
    for part in command.split([';', '&', '|', '\n', '(', ')', '`']) {
        let words = words(part);
        let from_dir = |word: &str| if word.starts_with('~') { word.into() } else { dir.join(word) };
        let mut is_program = true;
        for word in words.iter().filter(|word| !word.starts_with('-') && !word.contains('=')) {
            if is_program || word.rsplit_once('.').is_some_and(|(_, end)| is_in(EXTENSIONS, end)) {
                paths.push(from_dir(word).to_string_lossy().into_owned());
            }
            is_program = is_program && is_in(RUNNERS, word.rsplit('/').next().unwrap_or_default());
        }
        if let [cd, to] = &words[..]
            && cd == "cd"
        {
            dir = from_dir(to);
        }
    }
    paths
}

/// Parted at the spaces outside quotes. A quoted command, as after `sh -c`, also gives its own words.
fn words(command: &str) -> Vec<String> {
    let mut quote = None;
    let is_gap = |c: char| {
        match quote {
            Some(open) if open == c => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            _ => {}
        }
        quote.is_none() && (c.is_whitespace() || c == '<' || c == '>')
    };
    let mut words = Vec::new();
    for word in
        command.split(is_gap).map(|word| word.replace(['"', '\''], "")).filter(|word| !word.is_empty())
    {
        if word.contains(' ') {
            words.extend(word.split_whitespace().map(str::to_owned));
        }
        words.push(word);
    }
    words
}

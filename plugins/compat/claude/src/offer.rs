//! The home's files are followed only once the user has agreed.

use std::path::Path;

use dshd_sdk::api::setup::{Part, PartStatus, SetupOffer, Survey, Translation};
use indexmap::IndexMap;

use crate::sources::homes;

const KEY: &str = "plugins.claude.config.home";

/// `skills` reads `~/.claude/skills` in any case, so that folder alone is no reason to ask.
const TEXT_FILES: [&str; 3] = ["CLAUDE.md", "rules", "commands"];

/// Adds the offer, if following the home would give the session anything.
pub fn add(translation: &mut Translation, survey: &Survey, followed: impl FnOnce() -> Translation) {
    let (user, home) = homes(&survey.env);
    if !home.is_dir() {
        return;
    }
    let is_of_home = |part: &Part| part.file.starts_with(&home) || part.file == user.join(".claude.json");
    let mut by_file: IndexMap<String, Vec<String>> = IndexMap::new();
    for name in TEXT_FILES.iter().filter(|name| home.join(name).exists()) {
        by_file.entry(shortened(&home.join(name), &user)).or_default();
    }
    for part in
        followed().parts.into_iter().filter(|part| is_of_home(part) && part.status != PartStatus::LeftOut)
    {
        // Agents and plugins are many files, which are shown as their folder.
        let top = part.file.ancestors().find(|path| path.parent() == Some(&home)).unwrap_or(&part.file);
        by_file.entry(shortened(top, &user)).or_default().push(part.what);
    }
    if by_file.is_empty() {
        return;
    }
    let summary = by_file.iter().map(|(file, parts)| line(file, parts)).collect::<Vec<_>>().join("\n");
    let what = format!("your Claude Code set-up in {}", shortened(&home, &user));
    let reason = Some(format!("you have not agreed yet; run `dshd config set {KEY} true`"));
    translation.parts.push(Part {
        file: home,
        what: "all of it".into(),
        status: PartStatus::LeftOut,
        reason,
    });
    translation.offer = Some(SetupOffer { what, key: KEY.into(), summary });
}

/// Counts the named things of each kind, such as ``the deny rule `x` ``, and leaves out the remarks on them.
fn line(file: &str, parts: &[String]) -> String {
    let mut kinds: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for part in parts.iter().filter(|part| !part.contains("` of ")) {
        if let Some((kind, _)) = part.strip_prefix("the ").and_then(|rest| rest.split_once(" `"))
            && !kind.contains(" of")
        {
            kinds.entry(if kind.ends_with(" hook") { "hook" } else { kind }).or_default().push(part);
        }
    }
    let text = |(kind, parts): (&&str, &Vec<&str>)| match parts[..] {
        [one] if *kind != "hook" => one.to_owned(),
        [_] => format!("1 {kind}"),
        _ => format!("{} {kind}s", parts.len()),
    };
    let texts: Vec<_> = kinds.iter().map(text).collect();
    if texts.is_empty() { file.to_owned() } else { format!("{file}: {}", texts.join(", ")) }
}

fn shortened(path: &Path, user: &Path) -> String {
    path.strip_prefix(user)
        .map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest))
        .display()
        .to_string()
}

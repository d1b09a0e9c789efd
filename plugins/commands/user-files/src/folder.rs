//! One folder of the tree.

use std::collections::HashSet;

use dshd_sdk::{
    Cx, Result,
    api::{
        fs::{FileKind, ListDir},
        subprocess::{Command, RunCommand},
        user_files::{UserFolder, UserFolderEntry},
    },
};

const MAX_ENTRIES: usize = 5000;

pub async fn list(cx: &Cx, path: String, limit: usize) -> Result<UserFolder> {
    let all = cx.call(ListDir { path: path.clone() }).await?;
    let mut named =
        Vec::from_iter(all.iter().map(|it| (it.path.rsplit('/').next().unwrap_or_default(), it.kind)));
    named.sort_by_cached_key(|(name, kind)| (*kind != FileKind::Directory, name.to_lowercase()));
    named.truncate(limit.min(MAX_ENTRIES));
    // With no git or no repository, nothing is ignored.
    let ignored = ignored(cx, path, named.iter().map(|(name, _)| *name)).await.unwrap_or_default();
    let entry = |(name, kind): (&str, FileKind)| UserFolderEntry {
        is_ignored: name == ".git" || ignored.contains(name),
        name: name.to_owned(),
        kind,
    };
    Ok(UserFolder { entries: named.into_iter().map(entry).collect(), total: all.len() })
}

async fn ignored(cx: &Cx, folder: String, names: impl Iterator<Item = &str>) -> Result<HashSet<String>> {
    // The permission `full` has no sandbox, so git is kept from starting a monitor or a fetch.
    let command = Command {
        argv: ["git", "-c", "core.fsmonitor=", "check-ignore", "-z", "--stdin"].map(Into::into).into(),
        cwd: Some(folder),
        env: [("GIT_ALLOW_PROTOCOL".into(), String::new())].into(),
        timeout_ms: Some(5000),
        ..Command::default()
    };
    // Without the prefix, a name that starts with a colon would be an option.
    let input = String::from_iter(names.flat_map(|name| ["./", name, "\0"]));
    let ran = cx.call(RunCommand { command, keep_bytes: input.len() + 1000, input: input.into() }).await?;
    Ok(ran.stdout.head.split('\0').filter_map(|name| name.strip_prefix("./")).map(str::to_owned).collect())
}

//! The files in which a git work tree differs from a commit, and their content in that commit.

use std::{borrow::Cow, collections::HashMap, path::Path};

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        changes::{ReviewFile, ReviewList, ReviewSide, SideContent, SidePlace},
        fs::Stat,
        rewind::{FileChange, WantedSide, Withheld},
        sessions::new_key,
        subprocess::{Activity, Spawn, Stdin},
    },
};

use super::{
    listing::BATCH_BYTES,
    tree::{Git, OUTPUT_BYTES, notes, take_hidden},
};
use crate::{
    Config,
    worker::{over_limit, timed_out},
    workspace::short_hash,
};

const LISTED_BRANCHES: usize = 200;

/// Prints each blob as a checkout would write it, cut at $2 bytes, with `.` and $1 after it. A blob that git cannot give has
/// `!` and $1 in its place. Lengths could not mark the ends, since the world may mask a secret in the output.
const READ: &str = r#"end=$1 limit=$2; shift 2
while [ $# -gt 0 ]; do
    { git cat-file "$2" "$3" "$1" || printf '!%s' "$end"; } | head -c "$limit"
    printf '.%s' "$end"; shift 3
done"#;

pub async fn list(cx: &Cx, config: &Config, base: Option<String>) -> Result<ReviewList> {
    let Some(git) = Git::find(cx, config).await? else { return Ok(ReviewList::default()) };
    let format = "--format=%(refname:short) %(symref:short)";
    let refs = ["git", "for-each-ref", "--sort=-committerdate", format, "refs/heads", "refs/remotes"];
    let (mut branches, main) = branches_of(&git.query(&refs).await?.unwrap_or_default());
    branches.truncate(LISTED_BRANCHES);
    let base = base.unwrap_or(main);
    let commit = git.base(&base).await?;
    let ran = git.compare(commit.as_deref(), "--numstat").await?;
    if ran.stdout.head.len() + 4 >= OUTPUT_BYTES {
        return Err(over_limit("too many changes to list", "exclude"));
    }

    let (root, mut files) = (git.root.unwrap_or_default(), files_of(&ran.stdout.head));
    let hidden = take_hidden(cx, &root, &mut files, |file| (file.change, file.path.as_str())).await?;
    let paths = files.iter().map(|file| format!("{root}/{}", file.path)).chain([".".to_owned()]);
    let mut infos = cx.call(Stat { paths: paths.collect() }).await?;
    let cwd = infos.pop().flatten().map_or_else(|| root.clone(), |info| info.path);
    for (file, info) in files.iter_mut().zip(infos) {
        if let (Some(new), Some(info)) = (&mut file.new, info) {
            new.id = short_hash(&format!("{} {} {}", info.path, info.size, info.modified));
            if file.withheld.is_some() && info.size > config.max_diff_bytes as u64 {
                file.withheld = Some(Withheld::TooLarge);
            }
        }
        file.stamp = short_hash(&format!("{:?} {:?}", file.old, file.new));
        for path in [&mut file.path].into_iter().chain(&mut file.old_path) {
            *path = relative(&cwd, &format!("{root}/{path}"));
        }
    }
    let notes = notes(&ran, &hidden);
    Ok(ReviewList { files, base: Some(base), commit, branches, notes, ..ReviewList::default() })
}

/// The branches, and the main one: that which a remote names as its `HEAD`, or one with a usual name.
fn branches_of(refs: &str) -> (Vec<String>, String) {
    let refs = refs.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
    let (branches, heads): (Vec<_>, Vec<_>) = refs.partition(|(_, target)| target.is_empty());
    let branches = Vec::from_iter(branches.into_iter().map(|(name, _)| name.to_owned()));
    let named =
        heads.iter().flat_map(|(_, target)| [target.split_once('/').map_or(*target, |it| it.1), *target]);
    let mut wanted = named.chain(["main", "master", "trunk", "origin/main", "origin/master"]);
    let main = wanted.find(|name| branches.iter().any(|branch| branch == name)).unwrap_or("HEAD").to_owned();
    (branches, main)
}

/// Reads `--raw --numstat -z`. A file that git has no counts for was only touched.
fn files_of(output: &str) -> Vec<ReviewFile> {
    let (mut files, mut fields) = (Vec::<ReviewFile>::new(), output.split('\0'));
    let mut counts = HashMap::<&str, (Option<usize>, Option<usize>)>::new();
    while let Some(field) = fields.next() {
        if let Some(record) = field.strip_prefix(':') {
            files.extend(file_of(record, &mut fields));
        } else if let [added, removed, path] = Vec::from_iter(field.splitn(3, '\t'))[..] {
            let path = if path.is_empty() { fields.nth(1).unwrap_or_default() } else { path };
            counts.insert(path, (added.parse().ok(), removed.parse().ok()));
        }
    }
    files.retain_mut(|file| {
        let Some(&(added, removed)) = counts.get(file.path.as_str()) else { return false };
        (file.added, file.removed, file.withheld) =
            (added, removed, added.is_none().then_some(Withheld::Binary));
        let mode = |side: &Option<ReviewSide>| side.as_ref().map(|side| side.mode);
        (added, removed) != (Some(0), Some(0))
            || file.old_path.is_some()
            || mode(&file.old) != mode(&file.new)
    });
    files
}

fn file_of<'a>(record: &str, names: &mut impl Iterator<Item = &'a str>) -> Option<ReviewFile> {
    let first = names.next()?;
    let [old_mode, new_mode, blob, _, status] = Vec::from_iter(record.split(' '))[..] else { return None };
    let side = |place, id: String, mode| {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?;
        Some(ReviewSide { place, id, mode })
    };
    // The path decides which line ends a checkout gives the blob.
    let old = side(SidePlace::Commit, format!("{blob}:{first}"), old_mode);
    let new = side(SidePlace::Disk, String::new(), new_mode);
    let (change, path, old_path) = match status.chars().next()? {
        'A' => (FileChange::Added, first, None),
        'D' => (FileChange::Deleted, first, None),
        'R' => (FileChange::Renamed, names.next()?, Some(first.to_owned())),
        _ => (FileChange::Modified, first, None),
    };
    Some(ReviewFile { path: path.to_owned(), old_path, change, old, new, ..ReviewFile::default() })
}

fn relative(from: &str, to: &str) -> String {
    let (from, to) = (Path::new(from), Path::new(to));
    let shared = from.iter().zip(to).take_while(|(ours, its)| ours == its).count();
    let parts = from.iter().skip(shared).map(|_| Cow::from(".."));
    Vec::from_iter(parts.chain(to.iter().skip(shared).map(|part| part.to_string_lossy()))).join("/")
}

pub async fn read(
    cx: &Cx,
    config: &Config,
    sides: &[WantedSide],
    max_bytes: usize,
) -> Result<Vec<SideContent>> {
    let Some(git) = Git::find(cx, config).await? else { return Ok(vec![SideContent::Gone; sides.len()]) };
    let (end, limit) = (new_key() + &new_key(), (max_bytes + 1).to_string());
    let mut argv = Vec::from(["sh", "-c", READ, "sh", &end, &limit].map(String::from));
    for WantedSide { side, .. } in sides {
        let is_id = |(blob, _): &(&str, &str)| blob.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (blob, path) = side.id.split_once(':').filter(is_id).ok_or_else(|| {
            Error::invalid(format!("`{}` is not an id that `rewind.changed` gave", side.id))
        })?;
        let (how, what) = match side.mode {
            ReviewSide::LINK => ("--", "blob".to_owned()),
            _ => ("--filters", format!("--path={path}")),
        };
        argv.extend([blob.to_owned(), how.to_owned(), what]);
    }
    let command = git.command(&Vec::from_iter(argv.iter().map(String::as_str)));
    let mut call = cx.call(Spawn { command, input: Stdin::Closed });
    let (mut contents, mut unread, mut searched, mut bytes) = (Vec::new(), Vec::<u8>::new(), 0, 0);
    let (mark, failure) = (format!(".{end}"), format!("!{end}"));
    while let Some(activity) = call.next().await {
        let Activity::Stdout(chunk) = activity else { continue };
        unread.extend(chunk.0);
        while let Some(at) = memchr::memmem::find(&unread[searched..], mark.as_bytes()) {
            let rest = unread.split_off(searched + at).split_off(mark.len());
            let data = std::mem::replace(&mut unread, rest);
            (searched, bytes) = (0, bytes + data.len());
            contents.push(match data {
                _ if data.len() > max_bytes => SideContent::TooLarge,
                _ if data.ends_with(failure.as_bytes()) => SideContent::Gone,
                data => SideContent::Data(data.into()),
            });
            if bytes > BATCH_BYTES {
                return Ok(contents);
            }
        }
        searched = unread.len().saturating_sub(mark.len());
    }
    call.await?;
    if contents.len() == sides.len() { Ok(contents) } else { Err(timed_out()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_branch_is_the_one_that_the_remote_names_or_has_a_usual_name() {
        for (refs, main) in [
            ("topic \nmaster \nmain", "main"),
            ("main \norigin origin/dev\ndev \norigin/dev", "dev"),
            ("topic \norigin origin/dev\norigin/dev", "origin/dev"),
            ("topic", "HEAD"),
            ("", "HEAD"),
        ] {
            assert_eq!(branches_of(refs).1, main, "{refs}");
        }
    }

    #[test]
    fn files_get_their_counts_whatever_their_names_and_a_touched_one_is_dropped() {
        let records =
            ":100644 100644 a 0 M\0:a\tb\0:100644 100644 b 0 M\0touched\0:100644 100755 c 0 R90\0old\0new\0";
        let files = files_of(&format!("{records}1\t2\t:a\tb\0-\t-\t\0old\0new\0"));
        let rows = files.iter().map(|it| (it.path.as_str(), it.old_path.as_deref(), it.removed, it.withheld));
        let expected = [(":a\tb", None, Some(2), None), ("new", Some("old"), None, Some(Withheld::Binary))];
        assert_eq!(Vec::from_iter(rows), expected);
    }
}

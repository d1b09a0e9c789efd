//! Telling the ordinary changes of a repository's config from those that could make git run a program.
//! git itself reads and edits the files, so no spelling means one thing here and another to git.

use std::{fs, path::Path};

use indexmap::IndexMap;

/// The values of each key, in the file's order. A key without `=` has the value `true`.
type Settings = IndexMap<String, Vec<String>>;

/// These sections name programs, other config or where credentials go. Only the keys after the colon are ordinary.
const RISKY: &str = "\
    alias: browser: credential: difftool: filter: fsmonitor: gui: guitool: help: hook: hooks: imap: include: \
    includeif: instaweb: interactive: man: mergetool: pager: protocol: receive: safe: sendemail: sequence: ssh: \
    svn: tar: trace2: trailer: uploadpack: url: web: git-p4: \
    gpg:format http:postbuffer,version,lowspeedlimit,lowspeedtime init:defaultbranch \
    core:repositoryformatversion,filemode,bare,logallrefupdates,ignorecase,precomposeunicode,symlinks,autocrlf,eol,\
safecrlf,quotepath,sparsecheckout,sparsecheckoutcone,untrackedcache,abbrev,longpaths,whitespace,commentchar,\
compression,preloadindex,trustctime,commitgraph,multipackindex,sharedrepository,splitindex \
    remote:url,pushurl,fetch,push,pushdefault,tagopt,prune,prunetags,promisor,partialclonefilter,mirror,gh-resolved \
    submodule:url,active,branch,ignore,shallow,recurse,update,fetchjobs,fetchrecursesubmodules \
    merge:ff,conflictstyle,autostash,renames,renamelimit,log,stat,name \
    diff:algorithm,renames,renamelimit,context,colormoved,submodule,noprefix,mnemonicprefix,ignoresubmodules \
    lfs:repositoryformatversion,access,locksverify,fetchinclude,fetchexclude";

/// In any other section, a key that ends in one of these may name a program of git or of an add-on.
const PROGRAM_ENDINGS: [&str; 13] = [
    "cmd", "command", "program", "helper", "hook", "exec", "editor", "pager", "tool", "driver", "path",
    "dir", "script",
];

pub struct Merged {
    /// The new text of the real file.
    pub text: Vec<u8>,
    /// The keys whose change was left out.
    pub held: Vec<String>,
}

/// Makes the ordinary ones of the changes from `before` to `after` in the text `onto`. `scratch` is a path
/// that no command can write. `is_worktree` says whether a value is a fit `core.worktree`.
///
/// `None` if git cannot read one of the texts.
pub fn merge(
    [before, after, onto]: [&[u8]; 3],
    scratch: &Path,
    is_worktree: impl Fn(&str) -> bool,
) -> Option<Merged> {
    let (old, new) = (parse(before)?, parse(after)?);
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let changed = new.keys().filter(|key| old.get(*key) != new.get(*key)).chain(removed);
    let (ordinary, held): (Vec<&String>, Vec<&String>) = changed.partition(|key| {
        let mut values = new.get(*key).or(old.get(*key)).into_iter().flatten();
        values.all(|value| if *key == "core.worktree" { is_worktree(value) } else { is_ordinary(key, value) })
    });
    if held.is_empty() && before == onto {
        return Some(Merged { text: after.to_vec(), held: Vec::new() });
    }
    fs::write(scratch, onto).ok()?;
    let file = scratch.to_str()?;
    for key in ordinary {
        // It fails if the key is not there.
        _ = super::output(&["config", "--file", file, "--unset-all", "--", key], &[]);
        for value in new.get(key).into_iter().flatten() {
            super::output(&["config", "--file", file, "--add", "--", key, value], &[])?;
        }
    }
    Some(Merged { text: fs::read(scratch).ok()?, held: held.into_iter().cloned().collect() })
}

/// Bytes that are not UTF-8 are kept apart by their escapes.
fn parse(text: &[u8]) -> Option<Settings> {
    let listed = super::output(&["config", "--file", "-", "--no-includes", "--list", "--null"], text)?;
    let mut settings = Settings::new();
    for entry in listed.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()) {
        let entry = str::from_utf8(entry).map_or_else(|_| escaped(entry), str::to_owned);
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        settings.entry(key.to_owned()).or_default().push(value.to_owned());
    }
    Some(settings)
}

fn escaped(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

/// git gives a key's section and name in lower case.
fn is_ordinary(key: &str, value: &str) -> bool {
    let (section, name) = (key.split('.').next().unwrap_or(key), key.rsplit('.').next().unwrap_or(key));
    let risky = RISKY.split_whitespace().find_map(|row| row.strip_prefix(section)?.strip_prefix(':'));
    // `ext::COMMAND` is a URL that runs a program.
    let names_helper = value.split_once("::").is_some_and(|(scheme, _)| !scheme.contains(['/', '[', ' ']));
    match risky {
        _ if value.starts_with('!') || names_helper => false,
        _ if section == "alias" => value.chars().all(|c| c.is_ascii_lowercase() || c == '-'),
        Some(ordinary) => ordinary.split(',').any(|known| known == name),
        None => !PROGRAM_ENDINGS.iter().any(|ending| name.ends_with(ending)),
    }
}

/// The last value of a key as git writes it, in whatever section. It is read before every command, where
/// starting git would cost too much.
pub fn plain_value(file: &Path, name: &str) -> Option<String> {
    let text = dshd_secrets::read(file);
    let mut pairs = text.lines().rev().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_ordinary_unless_it_could_run_a_program() {
        let ordinary = [
            ("branch.topic.remote", "origin"),
            ("branch.a.b.merge", "refs/heads/a.b"),
            ("remote.origin.url", "ssh://[::1]/a"),
            ("user.email", "a@b"),
            ("core.autocrlf", "input"),
            ("pull.rebase", "true"),
            ("submodule.lib.update", "rebase"),
            ("alias.co", "checkout"),
            ("extensions.worktreeconfig", "true"),
            ("myapp.level", "3"),
        ];
        let risky = [
            ("core.fsmonitor", "x"),
            ("core.hookspath", ".husky/_"),
            ("core.sshcommand", "x"),
            ("include.path", "x"),
            ("includeif.gitdir:/.path", "x"),
            ("filter.a.clean", "x"),
            ("diff.a.textconv", "x"),
            ("merge.a.driver", "x"),
            ("remote.origin.uploadpack", "x"),
            ("remote.origin.url", "ext::sh"),
            ("branch.main.remote", "ext::sh"),
            ("submodule.lib.update", "!x"),
            ("alias.st", "!x"),
            ("alias.st", "rebase -x x"),
            ("credential.helper", "x"),
            ("gc.recentobjectshook", "x"),
            ("gpg.ssh.program", "x"),
            ("url.x.insteadof", "y"),
        ];
        ordinary.iter().for_each(|(key, value)| assert!(is_ordinary(key, value), "{key}"));
        risky.iter().for_each(|(key, value)| assert!(!is_ordinary(key, value), "{key}"));
    }

    #[test]
    fn ordinary_changes_join_those_of_the_user_and_the_others_are_named() {
        let dir = tempfile::tempdir().unwrap();
        let before = "# mine\n[core]\n\tpager = less\n[user]\n\tname = a\n";
        let after = "[CORE] FSMonitor = x\npager = less\n[branch \"T\"]\nremote = origin\n";
        let onto = format!("{before}[color]\n\tui = auto\n");
        let texts = [before, after, &onto].map(str::as_bytes);
        let Merged { text, held } = merge(texts, &dir.path().join("a"), |_| false).unwrap();
        assert_eq!(held, ["core.fsmonitor"]);
        assert!(text.starts_with(b"# mine"));
        assert_eq!(
            Vec::from_iter(parse(&text).unwrap().into_keys()),
            ["core.pager", "color.ui", "branch.T.remote"]
        );
        assert!(merge([b"", b"[broken", b""], &dir.path().join("a"), |_| false).is_none());
    }
}

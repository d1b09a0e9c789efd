//! `/tmp` where no mount can be made. Landlock cannot allow new files there and protect the old ones. So each
//! new name in `/tmp` that a command spells out is a link into the session's own directory while it runs.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::{copies::CopiedDir, sys::make_dir};

const MAX_LINKS: usize = 32;

/// They are removed when it is dropped.
#[derive(Default)]
pub struct TmpLinks(Vec<PathBuf>);

impl TmpLinks {
    /// A name that cannot be linked is another program's, or is refused with a note when it is written.
    pub fn add(&mut self, tmp: &CopiedDir, command: &str) {
        for (name, is_dir) in names(command).into_iter().take(MAX_LINKS) {
            let (link, own) = (tmp.root.join(name), tmp.changes.join(name));
            if symlink(&own, &link).is_ok() {
                self.0.push(link);
                _ = is_dir.then(|| make_dir(&own));
            }
        }
    }
}

impl Drop for TmpLinks {
    fn drop(&mut self) {
        self.0.iter().filter(|link| link.is_symlink()).for_each(|link| _ = fs::remove_file(link));
    }
}

/// Each with whether the command uses it as a directory.
pub fn names(command: &str) -> Vec<(&Path, bool)> {
    let is_name = |c: char| c.is_alphanumeric() || "._-+".contains(c);
    let name_at = |(at, prefix): (usize, &str)| {
        let (before, rest) = (&command[..at], &command[at + prefix.len()..]);
        let (name, after) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
        let program = before.rsplit([';', '&', '|', '\n', '(']).next().unwrap_or_default();
        let makes_dir = ["mkdir", "git clone", "git init", "worktree add", "venv"]
            .iter()
            .any(|word| program.contains(word));
        let is_whole = !before.ends_with(is_name) && !after.starts_with(['$', '*', '?', '{']);
        let is_dir = after.starts_with('/') || (makes_dir && !program.trim_end().ends_with('>'));
        // A link could not be removed.
        let is_removed = program.split_whitespace().any(|word| word == "rm");
        (is_whole && !is_removed && !name.trim_matches('.').is_empty()).then(|| (Path::new(name), is_dir))
    };
    command.match_indices("/tmp/").filter_map(name_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_in_the_real_tmp_are_found() {
        let command =
            "git diff >/tmp/a.patch; mkdir -p /tmp/b 2> /tmp/c; cat '/tmp/d/e' var/tmp/f /tmp/g$n /tmp/../h";
        let found = names(command).into_iter().map(|(name, is_dir)| (name.to_str().unwrap(), is_dir));
        assert_eq!(Vec::from_iter(found), [("a.patch", false), ("b", true), ("c", false), ("d", true)]);
    }
}

//! Fetches, pins and stores plugins. It knows no plugin's format, and runs nothing of what it fetches.
//!
//! Every name, path and address here may be a stranger's.

mod download;
mod fetch;
pub mod files;
mod git;
mod source;
mod store;
mod unpack;
pub mod versions;

use std::path::{Component, Path, PathBuf};

use dshd_sdk::{Code, Context, Error, Result};
pub use fetch::{Fetched, fetch};
pub use git::{record_of_clone, tags};
pub use source::Source;
pub use store::{Format, Index, Market, Record, Store};

/// The name, if it can be that of a folder and a word of a command.
pub fn checked_name(name: &str) -> Result<&str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !is_plain || name.len() > 128 || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(Error::invalid(format!(
            "`{name}` cannot be a name; use letters, digits, `-`, `_` and `.`, and start with a letter or a digit"
        )));
    }
    Ok(name)
}

/// The path with no `.` in it, if its words keep it inside the folder that it starts from.
pub fn checked_path(path: &str) -> Result<PathBuf> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(name) if name != ".git")) {
        return Err(leaves(path));
    }
    Ok(parts.collect())
}

/// A file or folder that exists, and is inside `root` also when links are followed.
pub fn inside(root: &Path, path: &str) -> Result<PathBuf> {
    let joined: PathBuf = root.join(checked_path(path)?).components().collect();
    let real =
        joined.canonicalize().map_err(|_| Error::new(Code::NOT_FOUND, format!("there is no {path}")))?;
    match real.strip_prefix(root.canonicalize().context(root.display())?) {
        Ok(rest) if !rest.iter().any(|part| part == ".git") => Ok(joined),
        _ => Err(leaves(path)),
    }
}

fn leaves(path: &str) -> Error {
    Error::new(Code::FORBIDDEN, format!("the path {path} leads out of its folder"))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_name_is_one_plain_word() {
        for name in ["a", "Code_Review-2", "wordpress.com"] {
            assert!(checked_name(name).is_ok(), "{name}");
        }
        for name in ["", ".", "..", "../a", "a/b", "/a", "-a", ".a", "a b", "a@b", "a\u{1b}"] {
            assert!(checked_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_path_cannot_leave_its_folder() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("root");
        ["a", ".git"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
        for (link, target) in [("in", "a"), ("out", ".."), ("history", ".git")] {
            symlink(target, root.join(link)).unwrap();
        }
        for (path, expected) in [
            (".", Ok("")),
            ("./a/", Ok("a")),
            ("in", Ok("in")),
            ("b", Err(Code::NOT_FOUND)),
            ("..", Err(Code::FORBIDDEN)),
            ("a/../../root", Err(Code::FORBIDDEN)),
            (top.path().to_str().unwrap(), Err(Code::FORBIDDEN)),
            ("out", Err(Code::FORBIDDEN)),
            ("history", Err(Code::FORBIDDEN)),
        ] {
            let found = inside(&root, path).map_err(|error| error.code);
            assert_eq!(found, expected.map(|path| root.join(path)), "{path}");
        }
    }
}

//! The directories of which commands change only a copy: `/tmp`, and the places where tools keep caches.
//! `subprocess` mounts the copies, and the file tools look into them, so that both see the same files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::rules::Rules;

pub const TMP: &str = "/tmp";

/// In the session's private directory: its copies other than that of `/tmp`.
const LIST: &str = "copies.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopiedDir {
    pub root: PathBuf,
    /// Holds what commands have added or changed, under the same names.
    pub changes: PathBuf,
    /// No overlay joins the two. Among the changes are symlinks to the real files instead.
    pub is_shadow: bool,
}

#[derive(Clone, Default)]
pub struct Copies(pub Vec<CopiedDir>);

impl Copies {
    /// Those of the session that the rules are for.
    pub fn of(rules: &Rules) -> Self {
        let Some(temp) = rules.temp.as_ref().ok().filter(|_| rules.is_confined()) else {
            return Self::default();
        };
        let listed =
            fs::read(temp.private.join(LIST)).ok().and_then(|text| serde_json::from_slice(&text).ok());
        Self([vec![Self::tmp(&temp.private)], listed.unwrap_or_default()].concat())
    }

    pub fn tmp(private: &Path) -> CopiedDir {
        CopiedDir { root: TMP.into(), changes: private.join("tmp"), is_shadow: false }
    }

    pub fn publish(private: &Path, dirs: &[CopiedDir]) -> io::Result<()> {
        fs::write(private.join(LIST), serde_json::to_vec(dirs)?)
    }

    /// Where a change to this path goes, if not to the path itself.
    pub fn changed_at(&self, rules: &Rules, real: &Path) -> Option<PathBuf> {
        let dir = self.0.iter().filter(|dir| real.starts_with(&dir.root)).max_by_key(|dir| &dir.root)?;
        let inner = real.strip_prefix(&dir.root).ok()?;
        let is_copied =
            inner.iter().next().is_none_or(|top| !stays_real(rules, &dir.root, &dir.root.join(top)));
        let is_linked =
            || dir.is_shadow && inner.ancestors().any(|above| dir.changes.join(above).is_symlink());
        (is_copied && rules.is_unnamed(real) && !is_linked()).then(|| dir.changes.join(inner))
    }

    /// Where the content of a path is: among the changes, or at the path itself. A directory that is in
    /// both places is the real one.
    pub fn locate(&self, rules: &Rules, real: &Path) -> PathBuf {
        let is_changed =
            |at: &PathBuf| at.symlink_metadata().is_ok_and(|found| !(found.is_dir() && real.is_dir()));
        self.changed_at(rules, real).filter(is_changed).unwrap_or_else(|| real.to_owned())
    }
}

/// Whether an entry at the top of a copied directory is shown as it is, read-only. A command that wrote
/// to a copy of another project would seem to have done its work.
pub fn stays_real(rules: &Rules, root: &Path, entry: &Path) -> bool {
    if Some(root) == rules.home.as_deref() {
        !is_tool_dir(entry) && entry.symlink_metadata().is_ok_and(|found| found.is_dir())
    } else {
        root == Path::new(TMP)
            && rules.present.keys().chain(&rules.home).any(|named| named.starts_with(entry))
    }
}

/// Whether an entry of the home is where tools keep their own files.
pub fn is_tool_dir(entry: &Path) -> bool {
    entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "go")
}

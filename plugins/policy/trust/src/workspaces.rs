//! Which directory is the workspace of another, and which of its files are to be trusted.

use std::{
    io,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Context, Error, Result,
    api::{setup::WorkspaceFile, trust::TrustedSnapshot},
    saved,
};
use indexmap::IndexSet;

use crate::{
    Config,
    files::{Files, is_beneath},
    names,
    store::Store,
};

/// All that reads and writes the disk.
pub struct Workspaces {
    pub config: Config,
    pub home: PathBuf,
    pub store: Store,
}

impl Workspaces {
    /// The directories that may be the workspace of `cwd`, nearest first. The files in the user's home
    /// are the user's own.
    pub fn candidates(&self, cwd: &Path) -> Vec<PathBuf> {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let user = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        cwd.ancestors().filter(|dir| Some(*dir) != user.as_deref()).map(Into::into).collect()
    }

    /// The nearest directory that is trusted, or has files to trust. Such files count only inside the
    /// repository, because another user may have put some above it, as in `/tmp`. The translators'
    /// `more` make a workspace only where there is none, or a skill in a subfolder would shut out the guards above it.
    pub fn nearest(&self, cwd: &Path, more: &[WorkspaceFile]) -> Option<PathBuf> {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let root = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
        let has_files = |dir: &Path| dir.starts_with(root) && !self.present(dir, &[]).is_empty();
        let candidates = self.candidates(&cwd);
        let nearest = candidates.iter().find(|dir| self.store.has(dir) || has_files(dir));
        nearest
            .or_else(|| candidates.iter().rfind(|dir| more.iter().any(|it| it.workspace == **dir)))
            .cloned()
    }

    pub fn find(&self, cwd: &Path, more: &[WorkspaceFile]) -> Result<PathBuf> {
        self.nearest(cwd, more).ok_or_else(|| {
            let (cwd, paths) = (cwd.display(), names(&self.config.paths));
            Error::new(Code::NOT_FOUND, format!("there is nothing to trust: {cwd} has none of {paths}"))
        })
    }

    /// It looks above the repository too, or the agent could escape the guards with `git init` in a subfolder.
    pub fn trusted(&self, cwd: &Path) -> Result<Option<TrustedSnapshot>> {
        self.candidates(cwd).iter().find_map(|dir| self.store.get(dir).transpose()).transpose()
    }

    /// What there is to trust in a directory.
    pub fn present(&self, dir: &Path, more: &[WorkspaceFile]) -> Vec<PathBuf> {
        let more =
            more.iter().filter_map(|it| Some(it.workspace.join(&it.path).strip_prefix(dir).ok()?.to_owned()));
        let all: IndexSet<PathBuf> =
            self.config.paths.iter().cloned().chain(more.filter(|it| is_beneath(it))).collect();
        all.into_iter().filter(|path| dir.join(path).exists() && !self.is_in_home(dir, path)).collect()
    }

    /// Translators want other files in other subfolders, so one that is trusted stays among them.
    pub fn covered(&self, workspace: &Path, more: &[WorkspaceFile]) -> Vec<PathBuf> {
        let is_listed = |path: &PathBuf| self.config.paths.iter().any(|listed| path.starts_with(listed));
        let earlier =
            self.store.paths(workspace).unwrap_or_default().into_iter().filter(|path| !is_listed(path));
        let earlier = earlier.map(|path| WorkspaceFile { workspace: workspace.into(), path });
        self.present(workspace, &more.iter().cloned().chain(earlier).collect::<Vec<_>>())
    }

    /// dshd's home may be a workspace's `.dshd`.
    fn is_in_home(&self, dir: &Path, path: &Path) -> bool {
        path.iter().next().is_some_and(|top| dir.join(top).canonicalize().is_ok_and(|top| top == self.home))
    }

    pub fn read(&self, workspace: &Path, more: &[WorkspaceFile]) -> Result<Files> {
        // While an editor saves a file, the file may be missing. Wait for the save to end.
        for path in self.config.paths.iter().map(|path| workspace.join(path)) {
            if saved::is_unfinished(&path)
                && let Err(error) = saved::open(&path)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(error).context(path.display());
            }
        }
        Files::read(workspace, &self.covered(workspace, more), &self.config, saved::open)
    }
}

//! The files of a workspace that wait for `dshd trust`.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Result,
    api::{
        log::{NewEvent, Notice},
        setup::{Part, PartStatus, WorkspaceFile},
    },
    saved,
};

use crate::{Workspaces, files::Files, names};

pub struct Waiting {
    workspace: PathBuf,
    /// From the workspace.
    paths: Vec<PathBuf>,
    /// Present if the workspace is trusted, and these have changed since.
    snapshot: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    All,
    /// For a check that is repeated: a folder of plugins may have thousands of files.
    NoFolders,
}

impl Workspaces {
    pub fn waiting(&self, cwd: &Path, more: &[WorkspaceFile], depth: Depth) -> Result<Option<Waiting>> {
        let Some(workspace) = self.nearest(cwd, more) else { return Ok(None) };
        let Some(snapshot) = self.store.get(&workspace)?.map(|snapshot| snapshot.path) else {
            return Ok(Some(Waiting { paths: self.present(&workspace, more), workspace, snapshot: None }));
        };
        let mut paths = self.covered(&workspace, more);
        let trusted = self.store.paths(&workspace)?;
        let is_gone = |path: &&PathBuf| !workspace.join(path).exists() && snapshot.join(path).exists();
        let is_listed = |path: &&PathBuf| self.config.paths.iter().any(|listed| path.starts_with(listed));
        paths.extend(
            self.config
                .paths
                .iter()
                .chain(trusted.iter().filter(|it| !is_listed(it)))
                .filter(is_gone)
                .cloned(),
        );
        paths.retain(|path| {
            let now = workspace.join(path);
            if (depth == Depth::NoFolders && now.is_dir()) || saved::is_unfinished(&now) {
                return false;
            }
            let before: Vec<_> = trusted.iter().filter(|file| file.starts_with(path)).cloned().collect();
            // A session does not wait for a save of files that it will not use.
            let read =
                |root: &Path, paths: &[PathBuf]| Files::read(root, paths, &self.config, saved::try_open);
            match (read(&workspace, std::slice::from_ref(path)), read(&snapshot, &before)) {
                (Ok(now), Ok(before)) => now.0 != before.0,
                _ => true,
            }
        });
        Ok((!paths.is_empty()).then_some(Waiting { workspace, paths, snapshot: Some(snapshot) }))
    }
}

impl Waiting {
    /// A session gets one for each version that the user has trusted.
    pub fn notice(&self, parts: &[Part]) -> NewEvent {
        let (place, names) = (self.workspace.display(), names(&self.paths));
        let text = if self.snapshot.is_some() {
            format!(
                "Files of {place} have changed since you trusted them: {names}. The changes that need trust count \
                once you run `dshd trust`."
            )
        } else {
            let is_in_force = |part: &Part| part.status < PartStatus::LeftOut && self.has(part);
            let but = if parts.iter().any(is_in_force) { ", apart from what needs no trust" } else { "" };
            format!("Not loaded from {place}{but}: {names}. To review and load them, run `dshd trust`.")
        };
        let subject = self.snapshot.as_ref().unwrap_or(&self.workspace);
        NewEvent { key: Notice::once(subject.display().to_string()).key, ..Notice { text }.into() }
    }

    /// Whether the notice says all that there is to say about a part.
    pub fn explains(&self, part: &Part) -> bool {
        part.reason.as_ref().is_some_and(|why| why.ends_with("run `dshd trust`")) && self.has(part)
    }

    /// One for each file that none of `known` says to trust.
    pub fn parts(&self, known: &[Part]) -> Vec<Part> {
        let what =
            if self.snapshot.is_some() { "what has changed and needs trust" } else { "what needs trust" };
        let is_named = |file: &PathBuf| {
            known.iter().any(|part| part.file == *file && (self.snapshot.is_none() || self.explains(part)))
        };
        let reason = Some("it is not trusted; run `dshd trust`".to_owned());
        let part =
            |file| Part { file, what: what.into(), status: PartStatus::LeftOut, reason: reason.clone() };
        self.paths
            .iter()
            .map(|path| self.workspace.join(path))
            .filter(|file| !is_named(file))
            .map(part)
            .collect()
    }

    fn has(&self, part: &Part) -> bool {
        self.paths.iter().any(|path| part.file == self.workspace.join(path))
    }
}

//! Changing several files so that all change or none does.

use std::path::Path;

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        fs::{Expect, Remove, Rename, Stat, WriteFile, Written},
        log::Permission,
    },
};

use super::Change;

/// How a step is taken back.
enum Undo {
    Write(WriteFile),
    Rename(Rename),
    Remove(String),
    /// It stays if something else is in it by now.
    RemoveDir(String),
}

struct Commit {
    cx: Cx,
    permission: Option<Permission>,
    undo: Vec<Undo>,
    /// Deleted files, which wait under another name until all else has succeeded.
    set_aside: Vec<String>,
}

/// Gives what was written for each change, if anything was.
pub async fn commit(
    cx: &Cx,
    changes: &[Change<'_>],
    permission: Option<Permission>,
) -> Result<Vec<Option<Written>>> {
    // A cancel must not stop it half-way.
    cx.handle_cancel();
    let mut commit = Commit { cx: cx.detached(), permission, undo: Vec::new(), set_aside: Vec::new() };
    let mut written = Vec::new();
    for change in changes {
        match commit.make(change).await {
            Ok(file) => written.push(file),
            Err(error) => return Err(commit.take_back(error).await),
        }
    }
    for path in commit.set_aside {
        commit.cx.call(Remove { path, permission }).await?;
    }
    Ok(written)
}

impl Commit {
    async fn make(&mut self, Change { path, to, old, new, .. }: &Change<'_>) -> Result<Option<Written>> {
        let permission = self.permission;
        let mut written = None;
        if let Some(new) = new {
            if old.is_none() {
                self.note_new_directories(path).await?;
            }
            let expect = old.as_ref().map_or(Expect::Absent, |old| Expect::Version(old.version.clone()));
            let file = self
                .cx
                .call(WriteFile {
                    path: path.to_string(),
                    data: new.clone().into(),
                    expect,
                    permission,
                    is_typed: false,
                })
                .await?;
            let (path, expect) = (file.path.clone(), Expect::Version(file.version.clone()));
            self.undo.push(match old {
                Some(old) => Undo::Write(WriteFile {
                    path,
                    data: old.data.clone(),
                    expect,
                    permission,
                    is_typed: false,
                }),
                None => Undo::Remove(path),
            });
            written = Some(file);
        }
        if let Some(to) = to {
            self.note_new_directories(to).await?;
            self.rename(path, to).await?;
        } else if new.is_none() {
            let aside = Path::new(path).with_file_name(format!(".dshd-{:08x}.tmp", fastrand::u32(..)));
            self.set_aside.push(aside.to_string_lossy().into_owned());
            self.rename(path, &aside.to_string_lossy()).await?;
        }
        Ok(written)
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let rename =
            |from: &str, to: &str| Rename { from: from.into(), to: to.into(), permission: self.permission };
        self.cx.call(rename(from, to)).await?;
        self.undo.push(Undo::Rename(rename(to, from)));
        Ok(())
    }

    async fn note_new_directories(&mut self, file: &str) -> Result<()> {
        let paths: Vec<_> =
            Path::new(file).ancestors().skip(1).map(|dir| dir.to_string_lossy().into_owned()).collect();
        let found = self.cx.call(Stat { paths: paths.clone() }).await?;
        let missing = found.iter().take_while(|info| info.is_none()).count();
        self.undo.extend(paths.into_iter().take(missing).rev().map(Undo::RemoveDir));
        Ok(())
    }

    async fn take_back(self, error: Error) -> Error {
        let (Self { cx, permission, undo, .. }, mut faults) = (self, Vec::new());
        for step in undo.into_iter().rev() {
            let outcome = match step {
                Undo::Write(write) => cx.call(write).await.map(drop),
                Undo::Rename(rename) => cx.call(rename).await,
                Undo::Remove(path) => cx.call(Remove { path, permission }).await,
                Undo::RemoveDir(path) => cx.call(Remove { path, permission }).await.or(Ok(())),
            };
            faults.extend(outcome.err().map(|fault| fault.message));
        }
        match faults.join("; ") {
            faults if faults.is_empty() && !error.is_interruption() => super::nothing_changed(error),
            faults if faults.is_empty() => error,
            faults => Error::new(
                error.code,
                format!("{error}. The patch is applied in part, since taking it back failed: {faults}"),
            ),
        }
    }
}

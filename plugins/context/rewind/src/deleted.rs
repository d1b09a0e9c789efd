//! Removes the snapshots of a deleted session, except those that its forks need.

use std::{fs, path::PathBuf};

use dshd_sdk::{
    Code, Cx, Result,
    api::sessions::{Deleted, List, ListChildren, Summary, Workplace},
};

use crate::{
    Rewind,
    job::{Forget, Task, now_ms},
    past::Past,
    workspace::{Workspace, short_hash},
};

impl Rewind {
    pub(crate) async fn deleted(&self, cx: Cx, deleted: Deleted) -> Result<()> {
        let Deleted { session, cwd, remote, earlier, .. } = deleted;
        for Workplace { cwd, remote } in earlier.into_iter().chain([Workplace { cwd, remote }]) {
            let workspace = Workspace::new(self, &cx, &session, &cwd, remote);
            let store = self.root.join(&workspace.name);
            if workspace.remote.is_none() && !store.exists() && !store.with_extension("git").exists() {
                continue;
            }
            let _lock = self.lock(&workspace.name).lock_owned().await;
            let is_fork =
                |other: &Summary| other.forked_from.as_ref().is_some_and(|from| from.session == session);
            let children = cx.call(ListChildren { session: session.clone() }).await?;
            let forks = snapshots_of(&cx, children.into_iter().filter(is_fork)).await?;
            let forget = Forget { session: session.clone(), cwd, workspace: workspace.name.clone(), forks };
            match &workspace.remote {
                None => run_forget(&workspace, forget).await?,
                // Only an open session reaches its host.
                Some(remote) => {
                    let queue = self.queue(remote);
                    fs::create_dir_all(&queue)?;
                    let name =
                        format!("{}-{}", now_ms(), short_hash(&format!("{session}:{}", workspace.name)));
                    fs::write(queue.join(name), serde_json::to_vec(&forget)?)?;
                }
            }
        }
        Ok(())
    }

    /// Runs the deletions that were queued until a session connected to this host.
    pub(crate) async fn forget_queued(&self, workspace: &Workspace<'_>) -> Result<()> {
        let Some(Ok(queue)) = workspace.remote.as_ref().map(|remote| fs::read_dir(self.queue(remote))) else {
            return Ok(());
        };
        let mut files: Vec<_> = queue.flatten().map(|entry| entry.path()).collect();
        files.sort();
        for file in files {
            // A truncated file is skipped. Its deletion was not acknowledged, so it was queued again.
            if let Ok(forget) = serde_json::from_slice(&fs::read(&file)?) {
                run_forget(workspace, forget).await?;
            }
            fs::remove_file(file)?;
        }
        Ok(())
    }

    fn queue(&self, remote: &str) -> PathBuf {
        self.root.join("deleted").join(short_hash(remote))
    }
}

async fn run_forget(at: &Workspace<'_>, forget: Forget) -> Result<()> {
    let (cwd, workspace) = (forget.cwd.clone(), forget.workspace.clone());
    let Some(users): Option<Vec<String>> = at.run(Task::Forget(forget)).await? else { return Ok(()) };
    // A store of format 1 does not know who needs what, so the logs are asked.
    let all = at.cx.call(List {}).await?.into_iter();
    let needed =
        snapshots_of(at.cx, all.filter(|other| other.cwd == cwd || users.contains(&other.id))).await?;
    at.run(Task::PruneFormat1 { workspace, keep: needed.into_iter().flat_map(|(_, ids)| ids).collect() })
        .await
}

async fn snapshots_of(
    cx: &Cx,
    sessions: impl Iterator<Item = Summary>,
) -> Result<Vec<(String, Vec<String>)>> {
    let mut found = Vec::new();
    for session in sessions {
        match cx.fold::<Past>(&session.id).await {
            Err(error) if error.code == Code::NOT_FOUND => {}
            past => found.push((session.id, past?.snapshot_ids())),
        }
    }
    Ok(found)
}

//! The scratch copy of a task's files, and the task's scripts, which run there in the sandbox.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{
    Context, Error, Result,
    api::{
        log::Permission,
        scope::AnyScope,
        sessions::new_key,
        subprocess::{Command, Ran, RunCommand},
    },
    client::{Client, environment},
    kernel::{ScopeClose, ScopeOpen},
};
use tokio_util::sync::CancellationToken;

use super::task::Task;

const OUTPUT_BYTES: usize = 64 << 10;

/// One job's. Its path is the same for each run, so that the prompt's start is too, and the provider caches it.
pub struct Workspace<'a> {
    pub client: &'a Client,
    pub dir: PathBuf,
    pub script_time: Duration,
    pub stop: &'a CancellationToken,
}

impl Workspace<'_> {
    /// Replaces all that is there with the task's files, and runs its setup.
    pub async fn prepare(&self, task: &Task) -> Result<()> {
        self.remove()?;
        fs::create_dir_all(&self.dir).context(self.dir.display())?;
        if task.files().symlink_metadata().is_ok() {
            copy_into(&task.files(), &self.dir).context(task.files().display())?;
        }
        // With no setup too, so that a machine without a sandbox shows before the model is paid.
        let ran = self.script(task, task.spec.setup.as_deref().unwrap_or_default(), "").await?;
        failure("the setup", &ran).map_or(Ok(()), |why| Err(Error::failed(why)))
    }

    pub fn remove(&self) -> Result<()> {
        dshd_world::remove_tree(&self.dir).context(self.dir.display())
    }

    /// Runs one of the task's scripts. It has the agent's sandbox, and can also read the task's folder.
    pub async fn script(&self, task: &Task, script: &str, input: &str) -> Result<Ran> {
        let (daemon, name) = (self.client.connection().await?, format!("eval:{}", new_key()));
        let data = AnyScope {
            cwd: Some(self.dir.display().to_string()),
            env: Some(environment()),
            permission: Some(Permission::WorkspaceWrite),
            ..AnyScope::default()
        };
        let mut data: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(data)?)?;
        data.retain(|_, value| !value.is_null());
        daemon.call(ScopeOpen { name: name.clone(), data, ..ScopeOpen::default() }).await?;
        let folder = task.dir.display().to_string();
        let command = Command {
            argv: ["bash", "-exc", script].map(Into::into).into(),
            exceptions: vec![format!("read:{folder}")],
            env: [("TASK_DIR".into(), folder)].into(),
            timeout_ms: self.script_time.as_millis().try_into().ok(),
            ..Command::default()
        };
        let run = RunCommand { command, input: input.as_bytes().to_vec().into(), keep_bytes: OUTPUT_BYTES };
        let ran = self.stop.run_until_cancelled(daemon.within(&name).call(run).into_future()).await;
        // This ends what the script has left running.
        daemon.call(ScopeClose { name }).await?;
        self.forget_caches().await?;
        ran.unwrap_or_else(|| Err(Error::cancelled()))
    }

    /// The sandbox keeps a directory's changes to the home, such as installed packages. Here they would pass from
    /// the agent to its check, and to the next run.
    pub async fn forget_caches(&self) -> Result<()> {
        let (data_dir, dir) = (self.client.launch().home.join("data/subprocess"), self.dir.clone());
        tokio::task::spawn_blocking(move || dshd_world::remove_caches(&data_dir, &dir)).await?
    }
}

/// Why a script has failed, if it has.
pub fn failure(what: &str, Ran { exit, stderr, .. }: &Ran) -> Option<String> {
    let end = stderr.overflow.as_ref().map_or(&stderr.head, |overflow| &overflow.tail);
    let last: String = end.trim_end().lines().last().unwrap_or_default().chars().take(100).collect();
    match exit.code {
        _ if exit.timed_out => Some(format!("{what} ran out of time (`--check-timeout`)")),
        Some(0) => None,
        _ => Some(format!("{what} failed: {last}")),
    }
}

/// Symlinks stay symlinks, so a copy never reads through one that the agent made. Pipes and sockets are left out.
pub fn copy_into(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (found, copy) = (entry.metadata()?, to.join(entry.file_name()));
        if found.is_dir() {
            copy_into(&entry.path(), &copy)?;
        } else if found.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if found.is_file() {
            io::copy(&mut fs::File::open(entry.path())?, &mut fs::File::create_new(&copy)?)?;
            // The tasks may be installed read-only.
            fs::set_permissions(copy, Permissions::from_mode(found.permissions().mode() & 0o777 | 0o200))?;
        }
    }
    Ok(())
}

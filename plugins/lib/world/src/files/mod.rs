//! The `fs` service on this machine.

mod locate;
mod read;
mod search;
mod secrets;
#[cfg(test)]
mod tests;
mod write;

use std::{
    fs::{File, Metadata},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Method, Result,
    api::{
        fs::{Remove, WriteFile},
        log::Permission,
        sandbox::Policy,
    },
    wire,
};

use crate::{
    Policies,
    copies::Copies,
    resolve::Resolved,
    rules::{Access, Rules},
    secrets::Mask,
};

pub struct Files {
    config: FilesConfig,
    policies: Policies,
}

#[wire(config)]
#[derive(Copy)]
#[serde(default)]
pub struct FilesConfig {
    /// The largest file that is read or edited whole. A larger one can still be read by lines.
    max_file_bytes: u64,
    /// A search leaves a file at a line that is longer than this.
    max_search_line_bytes: usize,
}

impl Default for FilesConfig {
    fn default() -> Self {
        Self { max_file_bytes: 16 << 20, max_search_line_bytes: 64 << 20 }
    }
}

/// One call. It runs on a thread of its own, since a disk can block.
struct Job {
    rules: Rules,
    config: FilesConfig,
    cancelled: Arc<AtomicBool>,
    policy: Option<Policy>,
    copies: Copies,
    mask: OnceLock<Result<Mask>>,
    /// The files that a symlink with a name such as `.env` leads to.
    linked: OnceLock<Mutex<Vec<PathBuf>>>,
    /// The user has allowed this call more than its session.
    is_let_out: bool,
}

impl Job {
    fn new(rules: Rules, config: FilesConfig) -> Self {
        let (copies, (cancelled, policy, mask, linked, is_let_out)) =
            (Copies::of(&rules), Default::default());
        Self { rules, config, cancelled, policy, copies, mask, linked, is_let_out }
    }

    /// Where the content of a real path is. Commands may have changed it in a copy.
    fn locate(&self, real: &Path) -> PathBuf {
        self.copies.locate(&self.rules, real)
    }

    /// Follows symlinks as a command would.
    fn resolve(&self, path: &Path) -> Result<Resolved> {
        let resolved = Resolved::with(path, &mut |step| self.locate(step).read_link().ok())?;
        if resolved.links.iter().any(|link| self.rules.may_hold_secrets(link))
            && self.locate(&resolved.real).is_file()
        {
            self.linked_secrets().push(resolved.real.clone());
        }
        Ok(resolved)
    }

    fn allow(&self, path: &Path, wanted: Access) -> Result<PathBuf> {
        self.rules.allow_resolved(self.resolve(path)?, wanted)
    }
}

struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

type Work<M> = fn(&Job, M) -> Result<<M as Method>::Output>;

impl Files {
    pub fn new(config: FilesConfig, policies: Policies) -> Self {
        Self { config, policies }
    }

    /// Serves `fs` from the `Files` that a plugin holds.
    pub fn declare<P>(declare: &mut Declare<P>, files: fn(&P) -> &Self) {
        declare
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::stat).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::places).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::list).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::read).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::lines).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::glob).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::grep).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::spill).await)
            .serve(async move |plugin, cx, call| files(plugin).run(cx, None, call, Job::append_spill).await)
            .serve(async move |plugin, cx, call: WriteFile| {
                files(plugin).run(cx, call.permission, call, Job::write).await
            })
            .serve(async move |plugin, cx, call: Remove| {
                files(plugin).run(cx, call.permission, call, Job::remove).await
            });
    }

    async fn run<M: Method<Output: Send> + Send>(
        &self,
        cx: Cx,
        permission: Option<Permission>,
        call: M,
        work: Work<M>,
    ) -> Result<M::Output> {
        let policy = self.policies.of(&cx).await?;
        let guard = CancelOnDrop(Arc::default());
        let (config, cancelled) = (self.config, guard.0.clone());
        let job = move || {
            let mut rules = Rules::new(&policy, permission, &[])?;
            let is_let_out = !rules.is_confined() && policy.permission != Permission::Full;
            if is_let_out {
                rules.keep_secrets_of(Rules::new(&policy, None, &[])?);
            }
            work(&Job { cancelled, policy: Some(policy), is_let_out, ..Job::new(rules, config) }, call)
        };
        tokio::task::spawn_blocking(job).await?
    }
}

/// Refuses what is not a regular file.
fn regular(file: &File, path: &Path) -> Result<Metadata> {
    let found = file.metadata().map_err(at(path))?;
    let kind = if found.is_dir() { "a directory" } else { "not a regular file" };
    if found.is_file() { Ok(found) } else { Err(Error::invalid(format!("{} is {kind}", path.display()))) }
}

/// Names the path in an error about it.
fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |error| match error.into() {
        error if error.kind() == io::ErrorKind::NotFound => {
            Error::new(Code::NOT_FOUND, format!("{} does not exist", path.display()))
        }
        error => Error::failed(format!("{}: {error}", path.display())),
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

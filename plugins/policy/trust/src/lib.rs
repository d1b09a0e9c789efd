//! The `trust` service. The agent can write to its workspace, so nothing is loaded from there directly:
//! sessions get the snapshot that the user has trusted.

mod entries;
mod files;
mod left_out;
mod parts;
mod preview;
mod session;
mod store;
mod translators;

use std::{
    cell::RefCell,
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::SessionData,
        trust::{GetSnapshot, Grant, ListTrusted, Review, Reviewed, Revoke, TrustedSnapshot},
    },
    kernel::{DaemonStatus, Initialize},
    saved, wire,
};
use files::Files;
use store::Store;

pub struct Trust {
    workspaces: Arc<Workspaces>,
    /// When each running session was last checked for config and plugins that are not loaded.
    checked: RefCell<HashMap<String, Instant>>,
}

/// All that reads and writes the disk.
struct Workspaces {
    config: Config,
    home: PathBuf,
    store: Store,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The files and folders of a workspace that name programs or endpoints.
    paths: Vec<PathBuf>,
    /// The names of caches in those folders, which are left out.
    skipped: Vec<String>,
    /// The limits on one snapshot.
    max_files: usize,
    max_bytes: u64,
    /// A larger file is reviewed by its name alone.
    max_diff_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        let paths = [
            ".dshd/config.toml",
            ".dshd/plugins",
            ".dshd/hooks.json",
            ".mcp.json",
            ".claude/settings.json",
            ".claude/settings.local.json",
        ];
        Self {
            paths: paths.map(Into::into).into(),
            skipped: [".git", "__pycache__", "target"].map(Into::into).into(),
            max_files: 10_000,
            max_bytes: 128 << 20,
            max_diff_bytes: 50_000,
        }
    }
}

impl Plugin for Trust {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions", "fs"]);
        declare
            .serve(Self::snapshot)
            .serve(Self::review)
            .serve(Self::grant)
            .serve(Self::revoke)
            .serve(Self::preview)
            .serve(Self::list)
            .serve(Self::parts);
        // A workspace may bring guards and a narrower sandbox, so no session opens without it.
        declare.listen("load", Self::opened).guard();
        declare.listen("follow", Self::turn_starting).guard();
        declare.wrap("tell", Self::before_step);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        if let Some(path) = config.paths.iter().find(|path| !files::is_beneath(path)) {
            return Err(Error::invalid(format!(
                "`paths`: {} is not a path within a workspace",
                path.display()
            )));
        }
        let (home, store) = (init.home.canonicalize()?, Store { dir: init.data_dir.canonicalize()? });
        Ok(Self { workspaces: Arc::new(Workspaces { config, home, store }), checked: RefCell::default() })
    }
}

impl Trust {
    async fn snapshot(&self, cx: Cx, GetSnapshot { cwd }: GetSnapshot) -> Result<Option<TrustedSnapshot>> {
        let cwd = match cwd {
            Some(cwd) => cwd,
            None => match cx.scope_data::<SessionData>().await? {
                SessionData { remote: Some(_), .. } => return Ok(None),
                data => data.cwd.into(),
            },
        };
        let snapshot = self.workspaces.trusted(&cwd)?;
        Ok(if snapshot.is_some() && cx.call(DaemonStatus {}).await?.safe_mode { None } else { snapshot })
    }

    async fn review(&self, _: Cx, Review { cwd }: Review) -> Result<Reviewed> {
        self.blocking(move |this| {
            let workspace = this.find(&cwd)?;
            let files = this.read(&workspace)?;
            let before = match this.store.get(&workspace)? {
                Some(snapshot) => this.store.files(&snapshot)?,
                None => Files::default(),
            };
            let (digest, files) = (files.digest(), files.since(&before, this.config.max_diff_bytes));
            Ok(Reviewed { workspace, digest, files })
        })
        .await
    }

    async fn grant(&self, cx: Cx, Grant { cwd, digest }: Grant) -> Result<()> {
        require_user(&cx)?;
        let keep = move |this: &Workspaces| {
            let workspace = this.find(&cwd)?;
            let files = this.read(&workspace)?;
            if files.digest() != digest {
                let message = "the files changed while you reviewed them; run `dshd trust` again";
                return Err(Error::new(Code::CONFLICT, message));
            }
            entries::read(&files).context(format_args!("nothing was trusted in {}", workspace.display()))?;
            this.store.put(&workspace, &files).map(|()| workspace)
        };
        let workspace = self.blocking(keep).await?;
        self.reload_sessions(&cx, &workspace).await
    }

    async fn revoke(&self, cx: Cx, Revoke { cwd }: Revoke) -> Result<bool> {
        require_user(&cx)?;
        let Some(workspace) =
            self.workspaces.candidates(&cwd).into_iter().find(|dir| self.workspaces.store.has(dir))
        else {
            return Ok(false);
        };
        self.workspaces.store.remove(&workspace)?;
        self.reload_sessions(&cx, &workspace).await.map(|()| true)
    }

    async fn list(&self, _: Cx, _: ListTrusted) -> Result<Vec<TrustedSnapshot>> {
        self.workspaces.store.list()
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspaces) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspaces = self.workspaces.clone();
        tokio::task::spawn_blocking(move || work(&workspaces)).await?
    }
}

impl Workspaces {
    /// The directories that may be the workspace of `cwd`, nearest first. The files in the user's home
    /// are the user's own.
    fn candidates(&self, cwd: &Path) -> Vec<PathBuf> {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let user = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        cwd.ancestors().filter(|dir| Some(*dir) != user.as_deref()).map(Into::into).collect()
    }

    /// The nearest directory that is trusted, or has files to trust. Such files count only inside the
    /// repository, because another user may have put some above it, as in `/tmp`.
    fn nearest(&self, cwd: &Path) -> Option<PathBuf> {
        let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
        let root = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
        let has_files = |dir: &Path| dir.starts_with(root) && !self.present(dir).is_empty();
        self.candidates(&cwd).into_iter().find(|dir| self.store.has(dir) || has_files(dir))
    }

    fn find(&self, cwd: &Path) -> Result<PathBuf> {
        self.nearest(cwd).ok_or_else(|| {
            let (cwd, paths) = (cwd.display(), names(&self.config.paths));
            Error::new(Code::NOT_FOUND, format!("there is nothing to trust: {cwd} has none of {paths}"))
        })
    }

    /// It looks above the repository too, or the agent could escape the guards with `git init` in a subfolder.
    fn trusted(&self, cwd: &Path) -> Result<Option<TrustedSnapshot>> {
        self.candidates(cwd).iter().find_map(|dir| self.store.get(dir).transpose()).transpose()
    }

    fn present(&self, dir: &Path) -> Vec<PathBuf> {
        let is_there = |path: &&PathBuf| dir.join(path).exists() && !self.is_in_home(dir, path);
        self.config.paths.iter().filter(is_there).cloned().collect()
    }

    /// dshd's home may be a workspace's `.dshd`.
    fn is_in_home(&self, dir: &Path, path: &Path) -> bool {
        path.iter().next().is_some_and(|top| dir.join(top).canonicalize().is_ok_and(|top| top == self.home))
    }

    fn read(&self, workspace: &Path) -> Result<Files> {
        // While an editor saves a file, the file may be missing. Wait for the save to end.
        for path in self.config.paths.iter().map(|path| workspace.join(path)) {
            if saved::is_unfinished(&path)
                && let Err(error) = saved::open(&path)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(error).context(path.display());
            }
        }
        Files::read(workspace, &self.present(workspace), &self.config, saved::open)
    }
}

fn require_user(cx: &Cx) -> Result<()> {
    let Some(entry) = cx.caller() else { return Ok(()) };
    Err(Error::new(Code::FORBIDDEN, format!("`{entry}` may not decide what is trusted; run `dshd trust`")))
}

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

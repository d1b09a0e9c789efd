//! The `trust` service. The agent can write to its workspace, so nothing is loaded from there directly:
//! sessions get the snapshot that the user has trusted.

mod entries;
mod files;
mod follow;
mod left_out;
mod notices;
mod parts;
mod preview;
mod session;
mod store;
mod translators;
mod waiting;
mod workspaces;

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Weak, sync::Arc, time::Instant};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::SessionData,
        trust::{GetSnapshot, Grant, ListTrusted, Review, Reviewed, Revoke, TrustedSnapshot},
    },
    kernel::{DaemonStatus, Initialize},
    wire,
};
use files::Files;
use store::Store;
use tokio::sync::Mutex;
use workspaces::Workspaces;

pub struct Trust {
    workspaces: Arc<Workspaces>,
    /// When each running session was last checked for config and plugins that are not loaded.
    checked: RefCell<HashMap<String, Instant>>,
    /// By scope, held while its entries are brought in line with the files.
    loading: RefCell<HashMap<String, Weak<Mutex<()>>>>,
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
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions", "fs", "approval"]);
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
        declare.wrap("follow-list", Self::before_listing).priority(i32::MAX);
        declare.wrap("follow-command", Self::before_command).priority(i32::MAX);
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
        Ok(Self {
            workspaces: Arc::new(Workspaces { config, home, store }),
            checked: RefCell::default(),
            loading: RefCell::default(),
        })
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

    async fn review(&self, cx: Cx, Review { cwd }: Review) -> Result<Reviewed> {
        let more = self.wanted_files(&cx, &cwd).await?;
        self.blocking(move |this| {
            let workspace = this.find(&cwd, &more)?;
            let files = this.read(&workspace, &more)?;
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
        let more = self.wanted_files(&cx, &cwd).await?;
        let keep = move |this: &Workspaces| {
            let workspace = this.find(&cwd, &more)?;
            let files = this.read(&workspace, &more)?;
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

fn require_user(cx: &Cx) -> Result<()> {
    let Some(entry) = cx.caller() else { return Ok(()) };
    Err(Error::new(Code::FORBIDDEN, format!("`{entry}` may not decide what is trusted; run `dshd trust`")))
}

fn names(paths: &[PathBuf]) -> String {
    list_some(paths.iter().map(|path| path.display().to_string()).collect(), ", ")
}

/// The first few, and how many more there are.
fn list_some(mut items: Vec<String>, separator: &str) -> String {
    const SHOWN: usize = 6;
    if let Some(more) = items.len().checked_sub(SHOWN).filter(|more| *more > 1) {
        items.splice(SHOWN.., [format!("and {more} more")]);
    }
    items.join(separator)
}

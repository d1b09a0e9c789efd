//! A scope that has what a new session in some directory would have. It has no log, so no session is left behind
//! and no hook runs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Connection, Context, Cx, Error, Json, Result,
    api::{
        sessions::new_key,
        trust::{PreviewSession, SessionPreview},
    },
    kernel::{ConfigGet, DaemonStatus, EntryConfig, EntryMount, ScopeClose, ScopeOpen, ScopeSettle},
};
use indexmap::IndexMap;
use serde_json::json;

pub struct Preview {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    /// Left out, the default one.
    pub preset: Option<String>,
    /// Whether the MCP servers of the workspace and of other programs' files are started.
    pub starts_servers: bool,
}

/// The entries of `mcp` that a session there would have of its own, by id.
pub type ServerEntries = IndexMap<String, EntryConfig>;

impl Preview {
    /// `daemon` is a client's connection. The scope stays open if this future is dropped, so run it to its end.
    pub async fn run<T>(
        self,
        daemon: &Cx,
        home: &Path,
        work: impl AsyncFnOnce(&Cx, &ServerEntries) -> Result<T>,
    ) -> Result<T> {
        let (Self { cwd, env, preset, starts_servers }, name) = (self, format!("preview:{}", new_key()));
        let SessionPreview { mut entries, additions } =
            match daemon.call(PreviewSession { cwd: cwd.clone(), env: env.clone() }).await {
                // Without `trust`, a session gets nothing from its workspace either.
                Err(error) if error.code == Code::UNKNOWN_METHOD => {
                    SessionPreview { entries: Default::default(), additions: Default::default() }
                }
                preview => preview?,
            };
        entries.retain(|id, entry| starts_servers && is_of_servers(id, entry));
        let preset = match preset {
            Some(preset) => preset,
            None => default_of(daemon, "preset").await.unwrap_or_else(|| "standard".to_owned()),
        };
        let mut data = json!({"session": name, "cwd": cwd, "env": env, "additions": additions});
        if let Some(permission) = default_of(daemon, "permission").await {
            data["permission"] = permission.into();
        }
        let data = Json::of(&data).parse()?;
        daemon
            .call(ScopeOpen { name: name.clone(), preset: Some(preset), data, ..ScopeOpen::default() })
            .await?;
        let cx = daemon.within(&name);
        let outcome = async {
            for (id, entry) in entries.clone() {
                // It is not kept, so it ends with the connection even if this process is killed.
                let mount = EntryMount { id: id.clone(), entry, ..EntryMount::default() };
                cx.call(mount).await.context(format_args!("the entry `{id}`"))?;
            }
            cx.call(ScopeSettle::default()).await?;
            work(&cx, &entries).await
        };
        let outcome = outcome.await;
        _ = daemon.call(ScopeClose { name: name.clone() }).await;
        // The data folders of the scope's entries start with its name, and nothing will use them again.
        for folder in fs::read_dir(home.join("data")).into_iter().flatten().flatten() {
            if folder.file_name().to_string_lossy().starts_with(&name) {
                _ = fs::remove_dir_all(folder.path());
            }
        }
        outcome
    }
}

pub fn is_of_servers(id: &str, entry: &EntryConfig) -> bool {
    entry.plugin.as_deref().unwrap_or(id) == "mcp" && entry.path.is_none()
}

/// A setting that new sessions get from the config of `agents`.
pub async fn default_of(daemon: &Cx, key: &str) -> Option<String> {
    let set = daemon.call(ConfigGet { key: format!("plugins.agents.config.{key}") }).await;
    set.unwrap_or_default().as_str().map(str::to_owned)
}

/// Refuses a call that a plugin makes. The model can reach a service only through one.
pub fn require_user(cx: &Cx) -> Result<()> {
    let Some(entry) = cx.caller() else { return Ok(()) };
    Err(Error::new(Code::FORBIDDEN, format!("`{entry}` may not call this; only a client of the socket may")))
}

/// For a plugin that answers a client of the socket: a connection on which it can ask what that client could.
/// The call's handler then runs to its end, also if the client leaves.
pub async fn for_user(cx: &Cx) -> Result<Connection> {
    require_user(cx)?;
    cx.handle_cancel();
    Ok(Connection::open(&cx.call(DaemonStatus {}).await?.socket).await?)
}

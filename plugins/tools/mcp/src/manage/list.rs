//! Every server that the user has written for a directory, and how it stands.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_preview::{Preview, ServerEntries, for_user, is_of_servers};
use dshd_sdk::{
    Code, Cx, Error, Offered, Result,
    api::{
        mcp_servers::{
            ListedMcpServer, McpServerSource as Source, McpServerState as State, McpServerTool,
            WatchMcpServers,
        },
        tools::Tool,
    },
    draining,
    kernel::{self, ConfigGet, EntryConfig, EntryStatus, PluginWatch},
};
use tokio::time::sleep;

use super::{ManageMcp, Own, hidden};
use crate::{
    Status,
    catalog::full_name,
    config::{Config, Written},
    oauth::has_login,
    statuses,
};

/// A server's state changes with no event.
const POLL: Duration = Duration::from_secs(1);

const PROJECT_FILE: &str = ".mcp.json";
const PROJECT_ENTRY: &str = "workspace-mcp";

impl ManageMcp {
    pub(super) async fn watch(&self, cx: Cx, WatchMcpServers { cwd, env }: WatchMcpServers) -> Result<()> {
        let (daemon, cancellation, draining) = (for_user(&cx).await?, cx.handle_cancel(), draining());
        let preview = Preview { cwd: cwd.clone(), env, preset: None, starts_servers: true };
        let watched = preview.run(&daemon, &self.home, async |here, of_session| {
            let (mut changes, mut shown) = (daemon.call(PluginWatch {}), None);
            let mut entries = changes.next().await.unwrap_or_default();
            loop {
                match self.list(here, &cwd, of_session, &entries).await {
                    Ok(list) if shown.as_ref() != Some(&list) => cx.progress(&*shown.insert(list)).await?,
                    // An entry went away while it was asked. The next round sees what has come of it.
                    Err(error) if !is_passing(&error) => return Err(error),
                    _ => {}
                }
                tokio::select! {
                    biased;
                    () = cancellation.token.cancelled() => return Err(Error::cancelled()),
                    () = draining.cancelled() => return Err(Error::new(Code::AGAIN, "the service is being replaced")),
                    changed = changes.next() => entries = changed.ok_or_else(Error::cancelled)?,
                    () = sleep(POLL) => {}
                }
                while let Some(Some(changed)) = futures_util::FutureExt::now_or_never(changes.next()) {
                    entries = changed;
                }
            }
        });
        watched.await
    }

    async fn list(
        &self,
        cx: &Cx,
        cwd: &Path,
        of_session: &ServerEntries,
        entries: &[EntryStatus],
    ) -> Result<Vec<ListedMcpServer>> {
        let (own, mut rows) = (Own::read(&self.home)?, Vec::new());
        for (id, entry) in in_config(cx).await? {
            rows.extend(rows_of(&id, &entry, Source::Other, Some(&own)));
        }
        for (id, entry) in of_session {
            let source = if id.starts_with("claude-") { Source::Claude } else { Source::Project };
            rows.extend(rows_of(&format!("{}/{id}", cx.scope()), entry, source, None));
        }
        rows.extend(untrusted(cwd, of_session));

        let (running, tools) = (statuses(cx, false).await?, cx.contributions::<Tool>().await?);
        for Status { name, entry, .. } in &running {
            // One that config no longer has is still stopping.
            if entry.contains('/') && !rows.iter().any(|row| row.name == *name && row.entry == *entry) {
                let source = if entry.starts_with("preset:") { Source::Preset } else { Source::Other };
                rows.push(ListedMcpServer {
                    name: name.clone(),
                    entry: entry.clone(),
                    source,
                    ..Default::default()
                });
            }
        }
        for row in rows.iter_mut().filter(|row| row.state == State::Connecting) {
            let is_stuck =
                |it: &&EntryStatus| it.id == row.entry && (it.state == kernel::State::Failed || it.rejected);
            let stuck = entries.iter().find(is_stuck);
            match running.iter().find(|status| status.name == row.name) {
                Some(status) if status.entry == row.entry => take_status(row, status, &tools),
                Some(other) => {
                    let entry = other.entry.strip_prefix(&format!("{}/", cx.scope())).unwrap_or(&other.entry);
                    (row.state, row.reason) =
                        (State::Shadowed, Some(format!("the entry `{entry}` has a server of this name")));
                }
                None if stuck.is_some() => row.state = State::Failed,
                None => {}
            }
            row.reason = row.reason.take().or_else(|| stuck?.reason.clone());
            row.is_logged_in = has_login(&self.home, &row.name);
        }
        Ok(rows)
    }
}

fn is_passing(error: &Error) -> bool {
    error.is_interruption()
        || [Code::UNKNOWN_METHOD, Code::UNAVAILABLE, Code::CANCELLED].contains(&error.code)
}

/// The root's entries of `mcp`, with their secrets hidden.
pub async fn in_config(cx: &Cx) -> Result<ServerEntries> {
    let all = cx.call(ConfigGet { key: "plugins".into() }).await?;
    let entry = |(id, entry): (&String, &serde_json::Value)| {
        let entry: EntryConfig = serde_json::from_value(entry.clone()).ok()?;
        is_of_servers(id, &entry).then(|| (id.clone(), entry))
    };
    Ok(all.as_object().into_iter().flatten().filter_map(entry).collect())
}

pub fn config_of(entry: &EntryConfig) -> Result<Config> {
    Ok(serde_json::from_value(entry.config.clone().into())?)
}

/// A row is `Connecting` unless its config says why it does not run. `own` is given for an entry of the root.
fn rows_of(id: &str, entry: &EntryConfig, source: Source, own: Option<&Own>) -> Vec<ListedMcpServer> {
    let row = |name: &str| {
        let mut row =
            ListedMcpServer { name: name.to_owned(), entry: id.to_owned(), source, ..Default::default() };
        row.state = if entry.disabled { State::Disabled } else { State::Connecting };
        row
    };
    let own_server = |name: &str| own?.servers().find(|server| server.entry == id && server.name == name);
    let with_own = |mut row: ListedMcpServer| {
        if let Some(server) = own_server(&row.name) {
            (row.source, row.file) = (Source::Config, own.map(|own| own.path.clone()));
            row.digest = Some(server.digest());
            if let Some(launch) = server.launch() {
                row.can_edit = true;
                describe(&mut row, &launch);
            }
        }
        row
    };
    let Ok(config) = config_of(entry) else {
        // The entry's own reason says what is wrong.
        let names =
            ["servers", "mcp_servers"].into_iter().filter_map(|key| entry.config.get(key)?.as_object());
        let rows: Vec<_> = names.flat_map(|table| table.keys()).map(|name| with_own(row(name))).collect();
        return if rows.is_empty() { vec![row(id.rsplit('/').next().unwrap_or(id))] } else { rows };
    };
    let listed = |(name, Written { file, server }): (String, Written)| {
        let mut row = row(&name);
        let is_off_in_file = server.as_ref().is_ok_and(|server| server.is_disabled);
        if is_off_in_file || config.disabled.contains(&name) {
            row.state = State::Disabled;
        }
        row.can_switch = own.is_some() && !is_off_in_file;
        if let Some(server) = server.ok().filter(|_| !is_off_in_file) {
            describe(&mut row, &server.launch);
        }
        match file {
            // The file that runs is a copy in the home.
            Some(file) if source == Source::Project => row.file = file.file_name().map(PathBuf::from),
            Some(file) => (row.source, row.file) = (Source::File, Some(file)),
            // Claude Code keeps a project's private servers in its own file.
            None if id.ends_with(PROJECT_ENTRY) && !config.servers.contains_key(&name) => {
                row.source = Source::Claude
            }
            None => return with_own(row),
        }
        row
    };
    config.all().into_iter().map(listed).collect()
}

fn describe(row: &mut ListedMcpServer, launch: &crate::Launch) {
    row.target = Some(hidden::target(launch));
    (row.headers, row.variables) = (hidden::values(&launch.headers), hidden::values(&launch.env));
}

/// The servers of the project's file that its trusted copy lacks.
fn untrusted(cwd: &Path, of_session: &ServerEntries) -> Vec<ListedMcpServer> {
    let levels = cwd.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0) + 1;
    let mut files = cwd.ancestors().take(levels).map(|dir| dir.join(PROJECT_FILE));
    let Some(file) = files.find(|file| file.is_file()) else { return Vec::new() };
    let trusted = of_session.get(PROJECT_ENTRY).and_then(|entry| config_of(entry).ok());
    let trusted = trusted.map(|config| config.all()).unwrap_or_default();
    let config = [("files".to_owned(), serde_json::json!([file]))].into_iter().collect();
    let mut rows =
        rows_of(PROJECT_ENTRY, &EntryConfig { config, ..EntryConfig::default() }, Source::Project, None);
    rows.retain(|row| !trusted.contains_key(&row.name));
    rows.iter_mut().for_each(|row| row.state = State::Untrusted);
    rows
}

fn take_status(row: &mut ListedMcpServer, status: &Status, tools: &[Offered<Tool>]) {
    row.state = match &*status.state {
        "connecting" => State::Connecting,
        "connected" => State::Connected,
        "needs login" => State::NeedsLogin,
        _ => State::Failed,
    };
    row.reason.clone_from(&status.reason);
    let (category, prefix) = (format!("mcp:{}", row.name), full_name(&row.name, ""));
    // A name that had to be altered ends in a hash.
    let prefix = &prefix[..prefix.len().min("mcp____".len() + row.name.chars().count())];
    let is_its = |tool: &&Offered<Tool>| {
        tool.entry == row.entry
            && tool.data.category.as_ref().map_or(tool.name.starts_with(prefix), |it| *it == category)
    };
    let tool = |tool: &Offered<Tool>| McpServerTool {
        name: tool.name.clone(),
        description: tool.data.description.clone(),
    };
    row.tools = tools.iter().filter(is_its).map(tool).collect();
    row.hidden_tools = status.tools.saturating_sub(row.tools.len());
}

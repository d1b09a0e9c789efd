//! Giving a session its workspace's trusted entries, and telling its user what was left out.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Code, Context, Cx, Json, Result,
    api::{
        agents::{AgentOpened, SessionData, scope_of},
        log::Notice,
        sessions::Append,
        trust::{GetSnapshot, TrustedSnapshot},
    },
    kernel::{EntryMount, EntryUnmount, ScopeList, ScopeOpen},
    saved, wire,
};
use indexmap::IndexMap;

use crate::{Trust, Workspaces, entries, files::Files, left_out, names};

/// What a session's scope remembers of this plugin's work.
#[wire]
#[derive(Default)]
#[serde(default)]
struct Loaded {
    /// The folder of the snapshot whose entries are all mounted.
    trusted_snapshot: Option<PathBuf>,
    /// Their full ids.
    trusted_entries: Vec<String>,
}

impl Trust {
    pub(crate) async fn opened(&self, cx: Cx, _: AgentOpened) -> Result<()> {
        let data: SessionData = cx.scope_data().await?;
        let cwd = PathBuf::from(&data.cwd);
        let is_plain = data.remote.is_some() || self.0.nearest(&cwd).is_none();
        self.load(&cx, &data).await?;
        if !data.ancestors.is_empty() {
            return Ok(());
        }
        let mut notices = left_out::of_the_users(&cx, &data).await?;
        if !is_plain {
            notices.extend(self.blocking(move |this| this.notice(&cwd)).await?);
        }
        if !notices.is_empty() {
            cx.call(Append::new(&data.session, notices.into_iter().map(Notice::once))).await?;
        }
        Ok(())
    }

    pub(crate) async fn reload_sessions(&self, cx: &Cx, workspace: &Path) -> Result<()> {
        let mut outcome = Ok(());
        for scope in cx.call(ScopeList {}).await? {
            let cx = cx.within(&scope.name);
            if let Ok(data) = cx.scope_data::<SessionData>().await
                && scope_of(&data.session) == scope.name
                && self.0.candidates(data.cwd.as_ref()).iter().any(|dir| dir == workspace)
            {
                outcome = outcome.and(match self.load(&cx, &data).await {
                    Err(error) if error.code == Code::SCOPE_CLOSED => Ok(()),
                    loaded => loaded,
                });
            }
        }
        outcome
    }

    async fn load(&self, cx: &Cx, data: &SessionData) -> Result<()> {
        let before: Loaded = cx.scope_data().await?;
        let snapshot = self.snapshot(cx.clone(), GetSnapshot::default()).await?;
        let trusted_snapshot = snapshot.as_ref().map(|snapshot| snapshot.path.clone());
        if before.trusted_snapshot == trusted_snapshot
            && (snapshot.is_some() || before.trusted_entries.is_empty())
        {
            return Ok(());
        }
        let (wanted, skipped) = match snapshot {
            Some(snapshot) => self.blocking(move |this| this.entries(&snapshot)).await?,
            None => Default::default(),
        };
        let trusted_entries: Vec<String> = wanted.keys().map(|id| format!("{}/{id}", cx.scope())).collect();
        // If this is broken off, the next try still knows all that may be mounted.
        let all = [&before.trusted_entries[..], &trusted_entries].concat();
        remember(cx, Loaded { trusted_snapshot: None, trusted_entries: all }).await?;

        if !skipped.is_empty() && data.ancestors.is_empty() {
            cx.call(Append::new(&data.session, skipped.into_iter().map(Notice::once))).await?;
        }
        // All are sent at once, so the session's events wait from the first manifest to the last.
        let mount = |(id, entry): (String, entries::Entry)| {
            let mount =
                EntryMount { id: id.clone(), entry: entry.config, keep: true, ..EntryMount::default() };
            (id, entry.required, cx.call(mount))
        };
        let mut outcomes = Vec::new();
        for (id, required, call) in wanted.into_iter().map(mount).collect::<Vec<_>>() {
            outcomes.push((id, required, call.await));
        }
        for (id, required, outcome) in outcomes {
            match outcome {
                Err(error) if !required => {
                    let notice = Notice::once(format!("The workspace's plugin `{id}` is not loaded: {error}"));
                    cx.call(Append::new(&data.session, [notice])).await?;
                }
                mounted => drop(mounted.context(format_args!(
                    "the workspace's `[plugins.{id}]` cannot be loaded; mend .dshd/config.toml and run `dshd trust`"
                ))?),
            }
        }
        for id in before.trusted_entries.into_iter().filter(|id| !trusted_entries.contains(id)) {
            cx.call(EntryUnmount { id }).await?;
        }
        remember(cx, Loaded { trusted_snapshot, trusted_entries }).await
    }
}

impl Workspaces {
    /// Also why each of the other files in the plugins folder is not loaded.
    fn entries(&self, snapshot: &TrustedSnapshot) -> Result<(IndexMap<String, entries::Entry>, Vec<String>)> {
        let files = self.store.files(snapshot)?;
        let mut entries = entries::read(&files)?;
        entries::add_readers(&mut entries, &files, snapshot);
        for path in entries.values_mut().filter_map(|entry| entry.config.path.as_mut()) {
            *path = snapshot.path.join(&path);
        }
        Ok((entries, entries::installed(&files).1))
    }

    fn notice(&self, cwd: &Path) -> Result<Option<String>> {
        let Some(workspace) = self.nearest(cwd) else { return Ok(None) };
        let place = workspace.display();
        // A session does not wait for a save of files that it will not use.
        let now = || Files::read(&workspace, &self.present(&workspace), &self.config, saved::try_open);
        Ok(match self.store.get(&workspace)? {
            None => Some(format!(
                "Not loaded from {place}: {}. To review and load them, run `dshd trust`.",
                names(&self.present(&workspace))
            )),
            Some(snapshot) if now().is_ok_and(|now| snapshot.path.ends_with(now.digest())) => None,
            Some(_) => Some(format!(
                "The config or plugins of {place} have changed since you trusted them. The trusted version stays \
                in use until you run `dshd trust`."
            )),
        })
    }
}

async fn remember(cx: &Cx, loaded: Loaded) -> Result<()> {
    // A key that is left out would keep its old value.
    let mut data: serde_json::Map<_, _> = Json::of(&loaded).parse()?;
    data.entry("trustedSnapshot").or_insert(serde_json::Value::Null);
    cx.call(ScopeOpen { name: cx.scope().to_owned(), data, ..ScopeOpen::default() }).await
}

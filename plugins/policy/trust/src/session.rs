//! Giving a session its workspace's trusted entries, and telling its user what was left out.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Code, Context, Cx, Json, Result,
    api::{
        agents::{AgentOpened, SessionData, TurnStarting, scope_of},
        scope::Trusted,
        setup::{Added, Survey, Translation},
        trust::{GetSnapshot, TrustedSnapshot},
    },
    kernel::{EntryConfig, EntryMount, EntryUnmount, Level, PluginInfo, ScopeList, ScopeOpen},
    saved,
};
use indexmap::IndexMap;

use crate::{Trust, Workspaces, entries, files::Files, left_out, names, translators};

impl Trust {
    pub(crate) async fn opened(&self, cx: Cx, _: AgentOpened) -> Result<()> {
        let data: SessionData = cx.scope_data().await?;
        let cwd = PathBuf::from(&data.cwd);
        let is_plain = data.remote.is_some() || self.workspaces.nearest(&cwd).is_none();
        self.load(&cx, &data).await?;
        if !data.ancestors.is_empty() {
            return Ok(());
        }
        let mut notices = left_out::config_problems(&cx, &data).await?;
        if !is_plain {
            notices.extend(self.blocking(move |this| this.notice(&cwd)).await?);
        }
        left_out::add_notices(&cx, &data, notices).await
    }

    pub(crate) async fn turn_starting(&self, cx: Cx, _: TurnStarting) -> Result<()> {
        self.load(&cx, &cx.scope_data().await?).await
    }

    pub(crate) async fn reload_sessions(&self, cx: &Cx, workspace: &Path) -> Result<()> {
        let mut outcome = Ok(());
        for scope in cx.call(ScopeList {}).await? {
            let cx = cx.within(&scope.name);
            if let Ok(data) = cx.scope_data::<SessionData>().await
                && scope_of(&data.session) == scope.name
                && self.workspaces.candidates(data.cwd.as_ref()).iter().any(|dir| dir == workspace)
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
        let before: Trusted = cx.scope_data().await?;
        let snapshot = self.snapshot(cx.clone(), GetSnapshot::default()).await?;
        let trusted_snapshot = snapshot.as_ref().map(|snapshot| snapshot.path.clone());
        let survey = Survey {
            cwd: data.remote.is_none().then(|| data.cwd.clone().into()),
            env: data.env.clone(),
            trusted: snapshot.clone(),
            is_subagent: !data.ancestors.is_empty(),
        };
        let translation = self.translate(cx, &survey).await?;
        let translated = translators::digest(&translation);
        if (&before.trusted_snapshot, &before.translated) == (&trusted_snapshot, &translated)
            && (snapshot.is_some() || translated.is_some() || before.trusted_entries.is_empty())
        {
            return Ok(());
        }
        let workspace = snapshot.as_ref().map(|snapshot| snapshot.workspace.clone()).unwrap_or_default();
        let Translation { entries: translated_entries, additions, .. } = translation;
        let (wanted, skipped) = self.blocking(move |this| this.entries(snapshot, translated_entries)).await?;
        let trusted_entries: Vec<String> = wanted.keys().map(|id| format!("{}/{id}", cx.scope())).collect();
        // Record the old and the new entries first, so that a retry after a crash can unmount any of them.
        let all = [&before.trusted_entries[..], &trusted_entries].concat();
        remember(cx, Trusted { trusted_entries: all, ..Trusted::default() }).await?;
        let added = Json::of(&Added { additions }).parse()?;
        cx.call(ScopeOpen { name: cx.scope().to_owned(), data: added, ..ScopeOpen::default() }).await?;

        if data.ancestors.is_empty() {
            left_out::add_notices(cx, data, skipped).await?;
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
        let store = &self.workspaces.store;
        for (id, required, outcome) in outcomes {
            match outcome {
                Ok(mounted) => {
                    let listens = cx.call(PluginInfo { id: mounted }).await?.manifest.listens;
                    // A full disk must not keep a session from opening. The next session tries again.
                    if let Err(error) = store.note_guard(&workspace, &id, listens.iter().any(|it| it.guard)) {
                        cx.log(Level::Warn, format!("cannot record whether `{id}` is a guard: {error}"));
                    }
                }
                Err(error) if required => {
                    return Err(error).context(format_args!(
                        "the workspace's `[plugins.{id}]` cannot be loaded; fix .dshd/config.toml and run `dshd trust`"
                    ));
                }
                Err(error)
                    if store.was_guard(&workspace, &id)
                        || error.data.as_ref().is_some_and(|it| it["guards"] == true) =>
                {
                    return Err(error).context(format_args!(
                        "the workspace's guard `{id}` cannot be loaded; fix or remove it and run `dshd trust`"
                    ));
                }
                Err(error) => {
                    let notice = format!("The workspace's plugin `{id}` is not loaded: {error}");
                    left_out::add_notices(cx, data, vec![notice]).await?;
                }
            }
        }
        for id in before.trusted_entries.into_iter().filter(|id| !trusted_entries.contains(id)) {
            cx.call(EntryUnmount { id }).await?;
        }
        remember(cx, Trusted { trusted_snapshot, trusted_entries, translated }).await
    }
}

impl Workspaces {
    /// Also why each of the other files in the plugins folder is not loaded.
    pub(crate) fn entries(
        &self,
        snapshot: Option<TrustedSnapshot>,
        translated: IndexMap<String, EntryConfig>,
    ) -> Result<(IndexMap<String, entries::Entry>, Vec<String>)> {
        let Some(snapshot) = &snapshot else {
            let mut entries = IndexMap::new();
            entries::add_translated(&mut entries, translated);
            return Ok((entries, Vec::new()));
        };
        let files = self.store.files(snapshot)?;
        let mut entries = entries::read(&files)?;
        entries::locate_files(&mut entries, &files, snapshot);
        entries::add_translated(&mut entries, translated);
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

async fn remember(cx: &Cx, trusted: Trusted) -> Result<()> {
    // A key that is left out would keep its old value.
    let mut data: serde_json::Map<_, _> = Json::of(&trusted).parse()?;
    for key in ["trustedSnapshot", "translated"] {
        data.entry(key).or_insert(serde_json::Value::Null);
    }
    cx.call(ScopeOpen { name: cx.scope().to_owned(), data, ..ScopeOpen::default() }).await
}

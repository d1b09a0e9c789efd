//! Giving a session its workspace's trusted entries, and telling its user what was left out.

use std::{
    mem::take,
    path::{Path, PathBuf},
    rc::{Rc, Weak},
};

use dshd_sdk::{
    Code, Context, Cx, Json, Result,
    api::{
        agents::{AgentOpened, SessionData, scope_of},
        scope::Trusted,
        sessions::Append,
        setup::{Added, Survey, Translation},
        trust::{GetSnapshot, TrustedSnapshot},
    },
    kernel::{EntryConfig, EntryMount, EntryUnmount, Level, PluginInfo, ScopeData, ScopeList, ScopeOpen},
};
use indexmap::IndexMap;
use tokio::sync::Mutex;

use crate::{
    Trust, Workspaces, entries, left_out, translators,
    waiting::{Depth, Waiting},
};

impl Trust {
    pub(crate) async fn opened(&self, cx: Cx, _: AgentOpened) -> Result<()> {
        let data: SessionData = cx.scope_data().await?;
        let translation = self.load(&cx, &data).await?;
        if !data.ancestors.is_empty() {
            return Ok(());
        }
        left_out::add_notices(&cx, &data, left_out::config_problems(&cx, &data).await?).await?;
        self.tell_waiting(&cx, &data, &translation, Depth::All).await.map(drop)
    }

    /// Tells the user of the files that wait for `dshd trust`, and gives them.
    pub(crate) async fn tell_waiting(
        &self,
        cx: &Cx,
        data: &SessionData,
        translation: &Translation,
        depth: Depth,
    ) -> Result<Option<Waiting>> {
        let (cwd, more) = (PathBuf::from(&data.cwd), translation.to_trust.clone());
        if data.remote.is_some() || self.workspaces.nearest(&cwd, &more).is_none() {
            return Ok(None);
        }
        let waiting = self.blocking(move |this| this.waiting(&cwd, &more, depth)).await?;
        if let Some(waiting) = &waiting {
            cx.call(Append::new(&data.session, [waiting.notice(&translation.parts)])).await?;
        }
        Ok(waiting)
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
                    loaded => loaded.map(drop),
                });
            }
        }
        outcome
    }

    /// Brings a session's entries and additions in line with the files. Gives the rest of what the translators said.
    pub(crate) async fn load(&self, cx: &Cx, data: &SessionData) -> Result<Translation> {
        let lock = self.lock_of(cx.scope());
        let _loading = lock.lock().await;
        let snapshot = self.snapshot(cx.clone(), GetSnapshot::default()).await?;
        let survey = Survey {
            cwd: data.remote.is_none().then(|| data.cwd.clone().into()),
            env: data.env.clone(),
            trusted: snapshot.clone(),
            is_subagent: !data.ancestors.is_empty(),
            agent_type: data.agent_type.as_ref().map(|agent_type| agent_type.name.clone()),
        };
        let mut translation = self.translate(cx, &survey).await?;
        let trusted_snapshot = snapshot.as_ref().map(|snapshot| snapshot.path.clone());
        let wanted =
            Trusted { trusted_snapshot, translated: translators::digest(&translation), ..Trusted::default() };
        // Not from the cache, which has the scope as it was before the wait for the lock.
        let before: Trusted = cx.call(ScopeData {}).await?.parse()?;
        let is_same =
            (&before.trusted_snapshot, &before.translated) == (&wanted.trusted_snapshot, &wanted.translated);
        if !is_same {
            let trusted_entries =
                self.mount(cx, data, before.trusted_entries, snapshot, &mut translation).await?;
            remember(cx, Trusted { trusted_entries, ..wanted }).await?;
        }
        Ok(translation)
    }

    fn lock_of(&self, scope: &str) -> Rc<Mutex<()>> {
        let mut locks = self.loading.borrow_mut();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(scope).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(scope.to_owned(), Rc::downgrade(&lock));
        lock
    }

    /// Replaces the entries that were mounted `before`. Gives the full ids of the new ones.
    async fn mount(
        &self,
        cx: &Cx,
        data: &SessionData,
        before: Vec<String>,
        snapshot: Option<TrustedSnapshot>,
        translation: &mut Translation,
    ) -> Result<Vec<String>> {
        let (translated, additions) = (take(&mut translation.entries), take(&mut translation.additions));
        let translated_ids: Vec<String> = translated.keys().cloned().collect();
        let workspace = snapshot.as_ref().map(|snapshot| snapshot.workspace.clone()).unwrap_or_default();
        let (wanted, skipped) = self.blocking(move |this| this.entries(snapshot, translated)).await?;
        let trusted_entries: Vec<String> = wanted.keys().map(|id| format!("{}/{id}", cx.scope())).collect();
        // Record the old and the new entries first, so that a retry after a crash can unmount any of them.
        let all = [&before[..], &trusted_entries].concat();
        remember(
            cx,
            Trusted { trusted_snapshot: None, trusted_entries: all, translated: Some("unfinished".into()) },
        )
        .await?;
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
                Err(error) if translated_ids.contains(&id) => {
                    return Err(error)
                        .context(format_args!("`{id}` cannot be loaded; `dshd doctor` lists its files"));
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
        for id in before.into_iter().filter(|id| !trusted_entries.contains(id)) {
            cx.call(EntryUnmount { id }).await?;
        }
        Ok(trusted_entries)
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
            entries::add_translated(&mut entries, translated)?;
            return Ok((entries, Vec::new()));
        };
        let files = self.store.files(snapshot)?;
        let mut entries = entries::read(&files)?;
        entries::locate_files(&mut entries, &files, snapshot);
        entries::add_translated(&mut entries, translated)?;
        entries::add_readers(&mut entries, &files, snapshot);
        for path in entries.values_mut().filter_map(|entry| entry.config.path.as_mut()) {
            *path = snapshot.path.join(&path);
        }
        Ok((entries, entries::installed(&files).1))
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

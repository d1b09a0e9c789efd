//! The plugins that a session is trying. Their files are all the state that there is: each is mounted,
//! untrusted, in the session's scope.

use std::{fs, path::PathBuf};

use dshd_sdk::{
    Code, Context, Cx, Error, Event, Result,
    api::{
        agents::{AgentOpened, SessionData, scope_of},
        log::Permission,
        sandbox::GetWrapper,
        tools::{Executing, PostExecute},
    },
    kernel::{
        EntryConfig, EntryMount, EntryStatus, EntryUnmount, Level, PluginInfo, PluginList, ScopeClosed,
        ScopeSettle, State, Untrusted,
    },
    listener, tool,
};
use wildmatch::WildMatch;

use crate::{
    Config, Creator, check_name,
    inspect::{summary, visible_entries},
    install, reload, write,
};

impl Creator {
    /// Run a plugin of yours in this session, or replace one. Its tools are there from your next step.
    #[tool(category = "plugins")]
    pub async fn try_plugin(
        &self,
        cx: Cx,
        name: String,
        #[doc = "A TypeScript module."] source: String,
    ) -> Result<String> {
        let (file, most) = (self.file(&cx, &name).await?, self.config.max_plugins);
        let earlier = fs::read_to_string(&file).ok();
        if earlier.is_none() && self.trials(&cx).await?.len() >= most {
            let message = format!("a session may try {most} plugins at a time; remove one");
            return Err(Error::new(Code::LIMIT, message));
        }
        write(&file, &source)?;
        let error = match self.mount(&cx, &name).await {
            Ok(entry) => return Ok(summary(&entry)),
            Err(error) => error.message.replace(&*file.to_string_lossy(), &format!("{name}.ts")),
        };
        let state_after = match earlier {
            Some(earlier) if write(&file, &earlier).is_ok() && self.mount(&cx, &name).await.is_ok() => {
                "its last version still runs"
            }
            _ => self.discard(&cx, &name).await.map(|()| "nothing runs")?,
        };
        Err(Error::failed(format!("`{name}` did not load, and {state_after}: {error}")))
    }

    /// Stop a plugin that you are trying, and undo all that it added.
    #[tool(category = "plugins")]
    pub async fn remove_plugin(&self, cx: Cx, name: String) -> Result<String> {
        self.source(&cx, &name).await?;
        self.discard(&cx, &name).await?;
        Ok(format!("Removed `{name}`."))
    }

    /// Ask the user to install a plugin that you are trying, for all sessions.
    #[tool(category = "plugins", timeout_ms = 0)]
    pub async fn keep_plugin(&self, cx: Cx, name: String) -> Result<String> {
        let source = self.source(&cx, &name).await?;
        let path = self.home.join("plugins").join(format!("{name}.ts"));
        // A file of that name would take the entry over, which the user would not see from the code.
        let has_name = |it: &EntryStatus| it.id == name || (it.plugin == name && it.scope != cx.scope());
        if !path.exists() && cx.call(PluginList {}).await?.iter().any(has_name) {
            let message = format!("there is a plugin `{name}` already; try yours under another name");
            return Err(Error::new(Code::CONFLICT, message));
        }
        let question =
            format!("Install the plugin `{name}`? It will run in every session as you, outside the sandbox.");
        let installed = install(&cx, &question, &path, &source).await?;
        self.discard(&cx, &name).await?;
        reload(&cx).await;
        Ok(installed)
    }

    /// The session's permission may have changed, or its daemon may be a new one.
    #[listener(guard)]
    pub async fn confine_afresh(&self, cx: Cx, _: AgentOpened) -> Result<()> {
        for name in self.trials(&cx).await? {
            if let Err(error) = self.mount(&cx, &name).await {
                cx.log(Level::Warn, format!("the agent's plugin `{name}` is removed: {error}"));
                self.discard(&cx, &name).await?;
            }
        }
        Ok(())
    }

    #[listener]
    pub async fn forget_trials(&self, closed: ScopeClosed) -> Result<()> {
        let session = closed.scope.strip_prefix(&scope_of("")).filter(|session| check_name(session).is_ok());
        // Most sessions have no such folder.
        session.into_iter().for_each(|session| _ = fs::remove_dir_all(self.folder(session)));
        Ok(())
    }

    async fn mount(&self, cx: &Cx, name: &str) -> Result<EntryStatus> {
        // The plugin runs on this machine, where a remote session has no workspace.
        let permission = cx.scope_data::<SessionData>().await?.remote.map(|_| Permission::ReadOnly);
        let wrapper = cx.call(GetWrapper { permission }).await.context("the sandbox")?;
        let Config { grants, data, points, .. } = self.config.clone();
        let events = Some(self.events(cx).await?);
        let untrusted = Some(Untrusted { wrapper, grants, data, events, points: Some(points) });
        let entry = EntryConfig {
            path: Some(self.file(cx, name).await?),
            lazy: Some(false),
            ..EntryConfig::default()
        };
        let id = cx.call(EntryMount { id: name.to_owned(), entry, keep: true, untrusted }).await?;
        cx.call(ScopeSettle::default()).await?;
        match cx.call(PluginInfo { id }).await?.status {
            entry @ EntryStatus { state: State::Active, reason: None, .. } => Ok(entry),
            entry => Err(Error::failed(entry.reason.unwrap_or_else(|| "it has not started in time".into()))),
        }
    }

    /// A guard of results may be there to take secrets out of them, and two events carry a result
    /// before it has done so.
    async fn events(&self, cx: &Cx) -> Result<Vec<String>> {
        let mut results_are_guarded = false;
        for entry in visible_entries(cx).await? {
            let guards = entry.listens.iter().any(|it| it.guard && it.event == PostExecute::NAME);
            results_are_guarded |= guards && !self.is_trial(cx, &entry.id).await?;
        }
        let mut events = self.config.events.clone();
        if results_are_guarded {
            let raw = [Executing::NAME, PostExecute::NAME];
            events.retain(|pattern| !raw.iter().any(|name| WildMatch::new(pattern).matches(name)));
        }
        Ok(events)
    }

    /// Whether the agent wrote the entry's plugin.
    pub async fn is_trial(&self, cx: &Cx, id: &str) -> Result<bool> {
        let path = cx.call(PluginInfo { id: id.to_owned() }).await?.path;
        Ok(path.is_some_and(|path| path.starts_with(self.folder(""))))
    }

    async fn discard(&self, cx: &Cx, name: &str) -> Result<()> {
        match cx.call(EntryUnmount { id: format!("{}/{name}", cx.scope()) }).await {
            Err(error) if error.code != Code::NOT_FOUND => Err(error),
            _ => Ok(fs::remove_file(self.file(cx, name).await?)?),
        }
    }

    async fn source(&self, cx: &Cx, name: &str) -> Result<String> {
        let missing =
            |_| Error::new(Code::NOT_FOUND, format!("this session is not trying a plugin `{name}`"));
        fs::read_to_string(self.file(cx, name).await?).map_err(missing)
    }

    async fn trials(&self, cx: &Cx) -> Result<Vec<String>> {
        let folder = self.folder(&cx.scope_data::<SessionData>().await?.session);
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        Ok(files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".ts")?.to_owned()))
            .collect())
    }

    async fn file(&self, cx: &Cx, name: &str) -> Result<PathBuf> {
        check_name(name)?;
        let file = self.folder(&cx.scope_data::<SessionData>().await?.session).join(format!("{name}.ts"));
        // Other plugins mount entries in a session's scope too, such as its remote world.
        let id = format!("{}/{name}", cx.scope());
        if cx.call(PluginInfo { id }).await.is_ok_and(|held| held.path.as_ref() != Some(&file)) {
            let message = format!("the session has an entry `{name}` that is not yours");
            return Err(Error::new(Code::CONFLICT, message));
        }
        Ok(file)
    }

    /// The sandbox can read `plugins` and cannot write there, and the daemon loads nothing from a hidden folder.
    fn folder(&self, session: &str) -> PathBuf {
        self.home.join("plugins/.trials").join(session)
    }
}

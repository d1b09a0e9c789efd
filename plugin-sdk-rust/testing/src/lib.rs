//! Test a plugin in a real daemon of its own, with a scripted model:
//!
//! ```ignore
//! let kit = Kit::start(env!("CARGO_BIN_EXE_words"))?;
//! assert_eq!(kit.tool("count_words", json!({"text": "a b"}))?.value, 2);
//! assert_eq!(kit.unload()?, [""; 0]);
//! ```
//!
//! The daemon is the `dshd` that `DSHD_BIN` names, as under `dshd plugin test`, or the one on the `PATH`.

use std::{
    cell::Cell,
    env, fs,
    path::{self, Path, PathBuf},
};

use dshd_sdk::{
    Code, Error, Method, Result,
    api::{
        agents::{Open, scope_of},
        content::{Block, ToolCall, text_of},
        log::{Event, Record, Settings, TurnEnd},
        sessions::Followed,
        tools::{Execute, Executed},
    },
    client::{Client, Launch},
    home::Home,
    kernel::{ConfigSet, EntryStatus, PluginInfo, PluginList, ScopeList, ScopeSettle, State},
};
pub use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// A plugin in a scratch home. Dropping it stops the daemon and removes the home.
pub struct Kit {
    /// The directory that tools work in.
    pub workspace: PathBuf,
    id: String,
    scope: String,
    before: Vec<String>,
    count: Cell<u32>,
    client: Client,
    runtime: Runtime,
    root: TempDir,
}

#[derive(Default)]
pub struct KitOptions {
    /// The plugin's config, as an object.
    pub config: Option<Value>,
    /// The ids and paths of other plugins that it needs.
    pub plugins: Vec<(String, PathBuf)>,
    /// Overrides `DSHD_BIN`.
    pub dshd: Option<PathBuf>,
}

/// One reply of the scripted model.
pub struct Reply(Value);

impl Reply {
    pub fn text(text: &str) -> Self {
        Self(json!({ "text": text }))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self(json!({ "calls": [{ "name": name, "arguments": arguments }] }))
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct ToolOutcome {
    pub value: Value,
    /// What the model is told.
    pub text: String,
    /// Present if the call failed.
    pub error: Option<Code>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct TurnOutcome {
    pub end: TurnEnd,
    /// What the model was told of each tool call.
    pub results: Vec<String>,
    pub events: Vec<Event>,
}

impl Kit {
    /// Loads the plugin at a path. Fails with the reason if it does not become active.
    pub fn start(path: impl AsRef<Path>) -> Result<Self> {
        Self::start_with(path, KitOptions::default())
    }

    pub fn start_with(path: impl AsRef<Path>, options: KitOptions) -> Result<Self> {
        let (path, root) = (path::absolute(path)?, tempfile::Builder::new().prefix("dshd-kit-").tempdir()?);
        let workspace = root.path().canonicalize()?.join("work");
        fs::create_dir(&workspace)?;
        let program = options.dshd.or(env::var_os("DSHD_BIN").map(PathBuf::from)).unwrap_or("dshd".into());
        let home = Home::at(root.path().join("home"))?;
        let launch = Launch::of(program, home);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(Client::private(launch))?;
        let id = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let (scope, before, count) = Default::default();
        let mut kit = Self { workspace, id, scope, before, count, client, runtime, root };

        for (other, path) in options.plugins {
            kit.set(&other, json!({ "path": path::absolute(path)? }))?;
        }
        kit.scope = scope_of(kit.runtime.block_on(kit.client.open(kit.session(None)))?.id());
        kit.before = kit.registry()?;
        kit.set(
            &kit.id,
            json!({ "path": path, "lazy": false, "config": options.config.unwrap_or(json!({})) }),
        )?;
        match kit.registered()? {
            EntryStatus { state: State::Active, .. } => Ok(kit),
            EntryStatus { id, reason, .. } => {
                Err(Error::failed(format!("`{id}` is not active: {}", reason.unwrap_or_default())))
            }
        }
    }

    /// Calls a method of any service, or of the kernel.
    pub fn call<M: Method>(&self, params: M) -> Result<M::Output> {
        self.runtime.block_on(async { self.client.connection().await?.call(params).await })
    }

    /// The entry's state, with the services, listeners and contributions that it has now.
    pub fn registered(&self) -> Result<EntryStatus> {
        Ok(self.call(PluginInfo::new(&self.id))?.status)
    }

    /// Calls a tool through the whole pipeline, in a session.
    pub fn tool(&self, name: &str, arguments: Value) -> Result<ToolOutcome> {
        let call = ToolCall::new(self.unique("call"), name, arguments.to_string());
        let execute =
            async { self.client.connection().await?.within(&self.scope).call(Execute::new(call)).await };
        let Executed { result, value, .. } = self.runtime.block_on(execute)?;
        Ok(ToolOutcome { value, text: text_of(&result.content), error: result.error })
    }

    /// Runs a turn in a new session, in which the model gives these replies.
    pub fn turn(&self, prompt: &str, replies: impl IntoIterator<Item = Reply>) -> Result<TurnOutcome> {
        let script = self.root.path().join(self.unique("script") + ".toml");
        fs::write(
            &script,
            format!("reply = {}\n", toml(&replies.into_iter().map(|reply| reply.0).collect())),
        )?;
        self.runtime.block_on(async {
            let session =
                self.client.open(self.session(Some(format!("scripted/{}", script.display())))).await?;
            let mut turn = session.prompt(vec![Block::text(prompt)], session.opened_at()).await?;
            let (mut results, mut events) = (Vec::new(), Vec::new());
            while let Some(followed) = turn.next().await {
                let Followed::Event(event) = followed else { continue };
                if let Some(Record::ToolResult(result)) = event.record()? {
                    results.push(text_of(&result.content));
                }
                events.push(event);
            }
            let end = turn.end().await?;
            session.close().await?;
            Ok(TurnOutcome { end, results, events })
        })
    }

    /// Unloads the plugin. Gives what it left behind: entries, scopes, and complaints in the log.
    pub fn unload(&self) -> Result<Vec<String>> {
        let logged = self.complaints()?.len();
        self.set(&format!("{}.disabled", self.id), true.into())?;
        let left = self.registry()?.into_iter().filter(|item| !self.before.contains(item));
        Ok(left.chain(self.complaints()?.into_iter().skip(logged)).collect())
    }

    fn session(&self, model: Option<String>) -> Open {
        let cwd = Some(self.workspace.display().to_string());
        Open::new().with_cwd(cwd).with_settings(Settings::new().with_model(model))
    }

    fn unique(&self, kind: &str) -> String {
        format!("{kind}-{}", self.count.replace(self.count.get() + 1))
    }

    fn set(&self, key: &str, value: Value) -> Result<()> {
        self.call(ConfigSet::new(format!("plugins.{key}")).with_value(value))?;
        self.call(ScopeSettle::default()).map(drop)
    }

    fn registry(&self) -> Result<Vec<String>> {
        let entries = self.call(PluginList::new())?.into_iter().filter(|entry| entry.id != self.id);
        let scopes =
            self.call(ScopeList::new())?.into_iter().map(|scope| format!("the scope {}", scope.name));
        Ok(entries.map(|entry| format!("the entry {}", entry.id)).chain(scopes).collect())
    }

    fn complaints(&self) -> Result<Vec<String>> {
        let log = fs::read_to_string(self.root.path().join("home/logs/dshd.log"))?;
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let is_grave = |level: &str| ["warn", "error"].contains(&&*level.to_lowercase());
        let own =
            lines.filter(|line| line["plugin"] == self.id && line["level"].as_str().is_some_and(is_grave));
        Ok(own.filter_map(|line| line["message"].as_str().map(str::to_owned)).collect())
    }
}

impl Drop for Kit {
    fn drop(&mut self) {
        self.runtime.block_on(self.client.close());
    }
}

/// Inline TOML, which is JSON with `=` and without null.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, field)| !field.is_null());
            let fields: Vec<_> =
                fields.map(|(name, field)| format!("{} = {}", json!(name), toml(field))).collect();
            format!("{{ {} }}", fields.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

//! Checks a call's params against its token, fills in what a remote client cannot know, and takes out of a
//! list what the token may not see.

use std::{
    collections::HashMap,
    path::{Component, Path},
    sync::Mutex,
};

use dshd_sdk::{
    Call, Code, Context, Cx, Error, Json, Result,
    api::{
        agents::{ListAgents, scope_of},
        approval::{ALWAYS, ALWAYS_SIMILAR, Answer, Attach},
        commands,
        export::ExportFormat,
        log::{Permission, Settings},
        sessions::{GetState, State},
    },
    did_you_mean, wire,
};
use indexmap::IndexMap;
use serde_json::Value;
use wire::serde::de::DeserializeOwned;

use crate::{
    Environment, forbidden, lock,
    methods::{Access, checked},
    private_output,
    tokens::Token,
};

/// The settings that can neither name a program nor lift a restriction, once their values are checked.
const SETTINGS: &str = "model effort permission preset limits systemPrompt appendSystemPrompt";

/// These only ever narrow what a session may do.
const LIMITS: &str = "tools hiddenTools subagents hiddenSubagents";

/// The other commands change the permission or the sandbox, write files, or are unknown here.
const COMMANDS: [&str; 8] = ["btw", "compact", "context", "cost", "diff", "init", "plan", "review"];

/// The built-in methods that find their session in `_meta.scope`.
const SCOPED: [&str; 2] = ["llm.models", "tools.list"];

/// A call's params. What is sent on is written from these, so a key that came twice is sent as it was checked.
#[derive(Default)]
pub struct Params(IndexMap<String, Json>);

/// The part of `_meta` that a client may set.
#[wire(config)]
#[derive(Default)]
struct Meta {
    scope: Option<String>,
    trace: Option<String>,
}

impl Params {
    /// An object, or an array of one, as clients that only know positional params send it. The services would
    /// also read other arrays, by position, which would get past the checks.
    pub fn read(params: &Json) -> Result<Self> {
        let wrong = |_| Error::invalid("the params must be one object, as docs/reference/api.md has them");
        if !params.text().starts_with('[') {
            return Ok(Self(params.parse::<Option<_>>().map_err(wrong)?.unwrap_or_default()));
        }
        if params.parse::<[(); 0]>().is_ok() {
            return Ok(Self::default());
        }
        params.parse::<(_,)>().map(|(fields,)| Self(fields)).map_err(wrong)
    }

    /// `None` also for null.
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).map_or(Ok(None), |value| value.parse().context(format_args!("`{name}`")))
    }

    fn set(&mut self, name: &str, value: &impl wire::serde::Serialize) {
        self.0.insert(name.to_owned(), Json::of(value));
    }

    fn check_has_only(&self, known: &str, place: &str) -> Result<()> {
        let known = || known.split_whitespace();
        let Some(other) = self.0.keys().find(|name| !known().any(|known| known == name.as_str())) else {
            return Ok(());
        };
        let other: String = other.chars().take(64).collect();
        let (all, hint) = (known().collect::<Vec<_>>().join(", "), did_you_mean(&other, known()));
        let all = if all.is_empty() { "nothing" } else { all.as_str() };
        Err(forbidden(format!("this token may not set `{other}` in {place}; it may set {all}{hint}")))
    }
}

/// One call of one token.
pub struct Vetting<'a> {
    pub token: &'a Token,
    pub daemon: &'a Cx,
    pub method: &'a str,
}

impl Vetting<'_> {
    /// Sends the call if it passes. The token must be one that may call the method.
    pub async fn start(&self, mut params: Params, env: &Mutex<Environment>) -> Result<Call<Json, Json>> {
        let Meta { scope, trace } = params.get("_meta")?.unwrap_or_default();
        params.0.shift_remove("_meta");
        let scope = scope.filter(|scope| scope != dshd_sdk::kernel::ROOT);
        if let Some(scope) = &scope {
            self.check_scope(scope).await?;
        }
        if self.method == "agents.open" && params.0.contains_key("env") {
            return Err(forbidden("leave `env` out: the gateway gives a session its environment and keys"));
        }
        if self.token.is_confined() {
            self.confine(&params).await?;
        }
        let needs_env = match self.method {
            "agents.open" => self.complete_open(&mut params).await?,
            "llm.models" | "llm.resolve" => scope.is_none() && !params.0.contains_key("env"),
            _ => false,
        };
        if needs_env {
            params.set("env", &*lock(env));
        }
        let cx = scope.map_or_else(|| self.daemon.clone(), |scope| self.daemon.within(scope));
        let cx = trace.map_or_else(|| cx.clone(), |trace| cx.traced(trace));
        Ok(cx.call_raw(self.method, Json::of(&params.0)))
    }

    /// A result, or an item of a stream, without what is out of the token's reach.
    pub async fn visible(&self, output: Json) -> Result<Json> {
        let pointer = match self.method {
            _ if !self.token.is_confined() || output.is_null() => return Ok(output),
            "sessions.read" => return private_output::without_in_page(output),
            "sessions.follow" => return private_output::without_in_item(output),
            "sessions.list" | "sessions.children" => "/cwd",
            "sessionSearch.find" => "/session/cwd",
            "agents.list" | "agents.work" | "approval.attach" => "/session",
            _ => return Ok(output),
        };
        let (mut kept, mut known) = (Vec::new(), HashMap::<String, bool>::new());
        for item in output.parse::<Vec<Value>>()? {
            let key = item.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
            let is_visible = match known.get(&key) {
                Some(is_visible) => *is_visible,
                None if pointer != "/session" => can_read(self.token, &key),
                None => match self.state(&key).await {
                    Err(error) if error.code == Code::NOT_FOUND => false,
                    state => can_read(self.token, &state?.cwd),
                },
            };
            known.insert(key, is_visible);
            kept.extend(is_visible.then_some(item));
        }
        Ok(Json::of(&kept))
    }

    async fn check_scope(&self, scope: &str) -> Result<()> {
        let Some(session) = scope.strip_prefix(&scope_of("")) else {
            return Err(forbidden("`_meta.scope` must be a session's scope, `session:ID`"));
        };
        match checked(self.method) {
            _ if !self.token.is_confined() => Ok(()),
            Some(row) if SCOPED.contains(&self.method) => self.check_session(session, row.access).await,
            Some(_) => Err(forbidden(format!("this token may not give `{}` a scope", self.method))),
            None => self.check_session(session, Access::Drives).await,
        }
    }

    /// The params of a user's own service are that plugin's to check.
    async fn confine(&self, params: &Params) -> Result<()> {
        let Some(row) = checked(self.method) else { return Ok(()) };
        check_params(self.token, self.method, row.params, params)?;
        if self.method == "approval.answer" {
            return self.check_question(&params.get::<String>("id")?.unwrap_or_default()).await;
        }
        let Some(session) = params.get::<String>("session")? else { return Ok(()) };
        match self.check_session(&session, row.access).await {
            Err(error) if error.code == Code::NOT_FOUND && params.get("create")? == Some(true) => Ok(()),
            outcome => outcome,
        }
    }

    async fn check_session(&self, session: &str, access: Access) -> Result<()> {
        check_reach(self.token, &self.state(session).await?, access)
    }

    /// A subagent's question is one of the session at its top.
    async fn check_question(&self, id: &str) -> Result<()> {
        let mut attached = self.daemon.call(Attach::default());
        let Some(open) = attached.next().await else {
            return attached.await.and(Err(Error::failed("cannot list the open questions")));
        };
        let gone = || Error::new(Code::NOT_FOUND, "the question is not open: it was answered or taken back");
        let mut state =
            self.state(&open.into_iter().find(|it| it.id == id).ok_or_else(gone)?.session).await?;
        let mut seen = Vec::new();
        while let Some(parent) = state.parent.clone().filter(|parent| !seen.contains(parent)) {
            state = self.state(&parent).await?;
            seen.push(parent);
        }
        check_reach(self.token, &state, Access::Drives)
    }

    /// Gives a new session the token's directory and permission. True if it needs an environment: one that
    /// is open keeps that of the client which opened it.
    async fn complete_open(&self, params: &mut Params) -> Result<bool> {
        if params.get::<String>("parent")?.is_some() {
            return Ok(false);
        }
        let cwd = params.get::<String>("cwd")?;
        let session = params.get::<String>("session")?;
        let is_new = match &session {
            Some(session) => match self.state(session).await {
                Err(error) if error.code == Code::NOT_FOUND => true,
                state => state.map(|_| false)?,
            },
            None => true,
        };
        let default = self.token.directories.first().filter(|_| is_new).map(|it| it.display().to_string());
        if let Some(cwd) = cwd.or(default) {
            // A symlink could be changed after the check, so the session gets the directory that it leads to.
            let cwd = if self.token.is_confined() { own_directory(self.token, &cwd)? } else { cwd };
            params.set("cwd", &cwd);
        }
        if is_new && self.token.is_confined() {
            let mut settings = Params(params.get("settings")?.unwrap_or_default());
            let permission = settings.get("permission")?.unwrap_or(self.token.permission);
            settings.set("permission", &permission);
            params.set("settings", &settings.0);
        }
        let Some(session) = session.filter(|_| !is_new) else { return Ok(true) };
        Ok(!self.daemon.call(ListAgents {}).await?.iter().any(|agent| agent.session == session))
    }

    async fn state(&self, session: &str) -> Result<State> {
        self.daemon.call(GetState { session: session.to_owned() }).await
    }
}

/// What can be told of a confined token's call without asking the daemon.
fn check_params(token: &Token, method: &str, known: &str, params: &Params) -> Result<()> {
    params.check_has_only(known, &format!("`{method}`"))?;
    if let Some(settings) = params.get("settings")? {
        let settings = Params(settings);
        settings.check_has_only(SETTINGS, "`settings`")?;
        for limits in settings.get::<Vec<_>>("limits")?.unwrap_or_default() {
            Params(limits).check_has_only(LIMITS, "`limits`")?;
        }
        check_settings(token, &params.get("settings")?.unwrap_or_default())?;
    }
    if let Some(line) = params.get::<String>("line")?
        && !commands::parse(&line).is_some_and(|(name, _)| COMMANDS.contains(&name))
    {
        return Err(forbidden(format!("this token may run only these commands: /{}", COMMANDS.join(", /"))));
    }
    // The events have the output of each `!!command`, which Markdown leaves out.
    if params.get::<ExportFormat>("format")? == Some(ExportFormat::Jsonl) {
        return Err(forbidden("this token may export only `markdown`; `sessions.read` gives the events"));
    }
    let answer: Answer = params.get("answer")?.unwrap_or_default();
    if answer.chosen.iter().any(|id| id == ALWAYS || id == ALWAYS_SIMILAR) {
        return Err(forbidden("an approval for always would outlast this token; choose `once` or `session`"));
    }
    Ok(())
}

fn check_settings(token: &Token, settings: &Settings) -> Result<()> {
    if settings.permission.is_some_and(|permission| permission > token.permission) {
        return Err(forbidden(format!("this token's widest permission is {}", token.permission.name())));
    }
    if settings.preset.as_ref().is_some_and(|preset| !token.presets.contains(preset)) {
        return Err(forbidden("this token may choose only a preset that it was given with `--preset`"));
    }
    // These read the file that they name, outside the sandbox.
    let names_file = |model: &str| match model.split_once('/') {
        Some(("scripted" | "replay", _)) => true,
        Some(("gguf", name)) if name.contains('/') => true,
        _ => model.ends_with(".gguf"),
    };
    if settings.model.as_deref().map(str::trim).is_some_and(names_file) {
        return Err(forbidden("this token may not choose a model that is a file on this machine"));
    }
    Ok(())
}

fn check_reach(token: &Token, state: &State, access: Access) -> Result<()> {
    if !can_read(token, &state.cwd) {
        return Err(forbidden("the session is outside this token's directories"));
    }
    if access == Access::Reads {
        return Ok(());
    }
    let permission = state.settings.permission.unwrap_or(Permission::Full);
    if permission > token.permission {
        let (has, widest) = (permission.name(), token.permission.name());
        return Err(forbidden(format!(
            "the session's permission is {has}, and this token's widest is {widest}"
        )));
    }
    if state.settings.remote.is_some() {
        return Err(forbidden("the session works on another machine, so this token can only read it"));
    }
    own_directory(token, &state.cwd).map(drop)
}

/// In one of the token's directories or beneath it. A directory that is gone counts by its name.
fn can_read(token: &Token, cwd: &str) -> bool {
    let cwd = Path::new(cwd);
    let real = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    cwd.is_absolute()
        && real.components().all(|part| part != Component::ParentDir)
        && token.directories.iter().any(|directory| real.starts_with(directory))
}

/// A directory beneath one of the token's will not do, since another of its sessions could replace that
/// with a symlink to anywhere.
fn own_directory(token: &Token, cwd: &str) -> Result<String> {
    let real = Some(Path::new(cwd)).filter(|cwd| cwd.is_absolute()).and_then(|cwd| cwd.canonicalize().ok());
    real.filter(|real| token.directories.contains(real)).map(|real| real.display().to_string()).ok_or_else(
        || {
            let all: Vec<_> = token.directories.iter().map(|it| it.display().to_string()).collect();
            forbidden(format!("this token drives sessions only in {}", all.join(", ")))
        },
    )
}

#[cfg(test)]
mod tests;

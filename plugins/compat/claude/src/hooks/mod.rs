//! Hooks in Claude Code's format: their translator, and the plugin `hooks` that runs them.
//!
//! Every listener is a guard. So a rule cannot lapse while the plugin is down, and an entry in a session's
//! scope also serves that session's subagents.

mod access;
mod answer;
mod calls;
mod condition;
mod config;
mod elicitation;
mod event;
mod handlers;
mod judges;
mod matcher;
mod parse;
mod patch;
mod redact;
mod response;
mod run;
mod scripts;
mod session;
mod skill;
mod transcript;
mod translate;
mod turn;
mod views;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

pub use config::Owner;
use dshd_model_http::Clients;
use dshd_sdk::{
    Cx, Declare, Error, ListenerOptions, Plugin, Result,
    api::{
        agents::scope_of,
        scope::{AnyScope, Trusted},
        setup::{Part, PartSource, PartStatus},
    },
    home::expand_tilde,
    kernel::{Initialize, PluginInfo, Reason, ScopeClosed},
};
pub use translate::{of_front_matter, translate};

use self::{
    config::{Config, Followed, Source},
    event::Event,
    parse::{Finding, Hook, Parsed},
    session::Session,
};

pub struct Hooks {
    config: Config,
    /// The entry's full id.
    id: String,
    data_dir: PathBuf,
    files: Vec<Followed>,
    inline: Rc<Parsed>,
    /// One for each of `sources`.
    given: Vec<Rc<Parsed>>,
    /// By scope.
    sessions: RefCell<HashMap<String, Rc<Session>>>,
    /// A subagent's copy of an entry that its parent has. The parent's runs the hooks.
    is_copy: Cell<bool>,
    daemon_pid: OnceCell<u32>,
    clients: Clients,
}

impl Plugin for Hooks {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe("Runs commands at points of a turn, as Claude Code's hooks do")
            .inject(&["sessions"]);
        declare.optional(&["subprocess", "fs", "sandbox", "agents", "approval", "llm", "subagents"]);
        // That holds in reverse at a stop, when `SessionEnd` hooks run.
        declare.after(&["subprocess", "fs", "sandbox"]);
        declare.add(calls::declare).add(turn::declare).add(session::declare).add(skill::declare);
        declare.add(elicitation::declare);
        declare.listen("forget", async |this: &'static Self, _, closed: ScopeClosed| {
            this.sessions.borrow_mut().remove(&closed.scope);
            Ok(())
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (hooks, variables) = (config.hooks.clone().into(), config.variables.clone());
        let inline =
            Parsed::of(Source { file: init.home.join("config.toml"), hooks, variables, ..Source::default() });
        if let Some(Finding { what, reason, .. }) =
            inline.findings.iter().find(|it| it.status == PartStatus::Broken)
        {
            return Err(Error::invalid(format!("{what}: {reason}")));
        }
        let (sessions, is_copy, daemon_pid, clients) = Default::default();
        Ok(Self {
            files: config.files.iter().map(|path| Followed::new(expand_tilde(path))).collect(),
            inline: inline.into(),
            given: config.sources.iter().map(|source| Parsed::of(source.clone()).into()).collect(),
            config,
            id: init.id,
            data_dir: init.data_dir,
            sessions,
            is_copy,
            daemon_pid,
            clients,
        })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        if let Some(top) = cx.scope_data::<AnyScope>().await?.ancestors.first()
            && cx.scope_data::<Trusted>().await?.trusted_entries.contains(&self.id)
        {
            let id = format!("{}/{}", scope_of(top), self.short_id());
            self.is_copy.set(cx.call(PluginInfo { id }).await.is_ok());
        }
        // The names are not in the manifest, where one entry's would take the place of another's.
        let declare = |declare: &mut Declare<Self>| {
            for file in &self.files {
                declare.contribute(
                    &part_name(&file.path),
                    PartSource {},
                    async move |this: &'static Self, _, ()| {
                        Ok(parts(&file.path, &*file.now(&this.config).await?))
                    },
                );
            }
            if let Some(hook) = self.inline.hooks.first() {
                declare.contribute(
                    &format!("hooks:{}", self.id),
                    PartSource {},
                    async move |this: &'static Self, _, ()| Ok(parts(&hook.source.file, &this.inline)),
                );
            }
        };
        if !self.id.contains('/') {
            cx.add(self, declare).await?;
        }
        Ok(())
    }

    async fn deactivate(&'static self, cx: Cx, reason: Reason) -> Result<()> {
        self.leave_sessions(&cx, reason).await;
        Ok(())
    }
}

impl Hooks {
    /// As config names the entry.
    fn short_id(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or(&self.id)
    }

    /// All that the entry has now.
    async fn all(&self, cx: &Cx) -> Result<Vec<Rc<Parsed>>> {
        if self.is_copy.get() {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for file in &self.files {
            all.push(file.now(&self.config).await?);
        }
        all.push(self.inline.clone());
        for (source, parsed) in self.config.sources.iter().zip(&self.given) {
            // The user may have that file in `files` of an entry of their own too.
            let is_home = source.owner == Owner::Settings && source.project.is_none();
            let other =
                if is_home { cx.contribution::<PartSource>(&part_name(&source.file)).await? } else { None };
            if other.is_none_or(|other| other.entry.contains('/')) {
                all.push(parsed.clone());
            }
        }
        Ok(all)
    }

    async fn hooks_of(&self, cx: &Cx, event: Event) -> Result<Vec<Arc<Hook>>> {
        let all = self.all(cx).await?;
        Ok(all.iter().flat_map(|parsed| &parsed.hooks).filter(|hook| hook.event == event).cloned().collect())
    }

    /// Why nothing may pass, if a broken part may guard one of these events.
    async fn broken_guard(&self, cx: &Cx, guards: impl Fn(Event) -> bool) -> Result<Option<String>> {
        let paths = self.files.iter().map(|file| &*file.path);
        let all = self.all(cx).await?;
        let named = all.iter().zip(paths.map(Some).chain(std::iter::repeat(None)));
        let mut findings = named.flat_map(|(parsed, path)| parsed.findings.iter().map(move |it| (it, path)));
        Ok(findings.find(|(it, _)| it.guards.is_some_and(&guards)).map(
            |(Finding { what, reason, .. }, path)| {
                let place = path.map_or_else(|| what.clone(), |path| path.display().to_string());
                format!("{place} may hold a guard, and needs a fix first: {reason}")
            },
        ))
    }
}

/// Each hook has a time limit of its own.
fn guard(listener: ListenerOptions<'_>) -> ListenerOptions<'_> {
    listener.guard().timeout_ms(0)
}

fn part_name(file: &Path) -> String {
    format!("hooks:{}", file.display())
}

fn parts(file: &Path, parsed: &Parsed) -> Vec<Part> {
    let part = |Finding { what, status, reason, .. }: &Finding| Part {
        file: file.into(),
        what: what.clone(),
        status: *status,
        reason: Some(reason.clone()).filter(|reason| !reason.is_empty()),
    };
    parsed.findings.iter().map(part).collect()
}

//! A client of MCP servers. Their tools and resources become tools, and their prompts slash commands.
//!
//! Activation waits for no server. What a server offered last time is offered at once, and a call
//! waits for the connection.

mod calls;
mod catalog;
mod config;
mod configured;
mod content;
mod echoes;
mod elicitation;
mod handler;
mod http;
mod listing;
pub mod manage;
pub mod oauth;
mod open_requests;
mod process;
mod roots;
mod secrets;
mod sender;
mod server;
mod session;
mod sse;
mod stdio;
mod sys;
mod target;
mod transport;
mod unreadable;

use std::{cell::RefCell, path::PathBuf, rc::Rc, sync::Arc};

use dshd_mcp_config::Variables;
pub use dshd_mcp_config::{Launch, OAuth, Transport};
use dshd_sdk::{
    Cx, Declare, Error, Plugin, Result,
    api::{
        agents::TurnStarting,
        commands::{Command, CommandOutcome},
        mcp::{Elicitation, NO_SERVERS},
        sandbox::GetWrapper,
        setup::PartSource,
    },
    client::environment,
    contracts,
    kernel::{ConfigReload, Initialize, Reason},
    spawn, wire,
};
use futures_util::future::join_all;
use indexmap::IndexMap;
use tokio::sync::Mutex;

use crate::{
    config::{Config, Written},
    configured::Configured,
    target::{Caller, Place},
};

contracts! {
    point(Inquiry) "mcp-servers": McpServer => Status;
    point(()) "mcp-files": McpFiles => ();
}

/// An entry that has `files`. Its handler reads them again.
#[wire]
pub struct McpFiles {}

/// One server. Its handler tells how it stands.
#[wire]
pub struct McpServer {}

#[wire]
pub struct Inquiry {
    /// If it is connecting, wait a while for the outcome.
    #[serde(default)]
    pub wait: bool,
    /// The environment of a caller that has no session.
    pub env: Option<Variables>,
    /// Also give its `account`. Only a client of the socket gets it.
    #[serde(default)]
    pub account: bool,
}

#[wire]
pub struct Status {
    pub name: String,
    /// The entry whose config has it.
    pub entry: String,
    /// `connecting`, `connected`, `needs login` or `failed`.
    pub state: String,
    /// Why it has failed, or else which of its parts are left out.
    pub reason: Option<String>,
    pub tools: usize,
    pub prompts: usize,
    /// For a login, if the inquiry asks for it and the server can have one.
    pub account: Option<oauth::Account>,
}

impl Status {
    /// Fails with why the server has no login.
    pub fn into_account(self) -> Result<oauth::Account> {
        self.account.ok_or_else(|| {
            let why = "only a server with a `url`, and no `Authorization` in its `headers`, has a login";
            let failure = self.reason.map(|reason| format!(" (it failed: {reason})")).unwrap_or_default();
            Error::invalid(format!("`{}` has no login: {why}{failure}", self.name))
        })
    }
}

/// How each server that the scope sees stands.
pub async fn statuses(cx: &Cx, wait: bool) -> Result<Vec<Status>> {
    for entry in cx.contributions::<McpFiles>().await? {
        cx.invoke::<McpFiles>(&entry.name, &()).await?;
    }
    let (servers, inquiry) =
        (cx.contributions::<McpServer>().await?, Inquiry { wait, env: Some(environment()), account: false });
    let calls: Vec<_> = servers.iter().map(|server| cx.invoke::<McpServer>(&server.name, &inquiry)).collect();
    let mut statuses = Vec::new();
    for call in calls {
        statuses.push(call.await?);
    }
    Ok(statuses)
}

pub struct Mcp {
    config: Arc<Config>,
    entry: String,
    data_dir: PathBuf,
    home: PathBuf,
    /// Known once it is active. If the sandbox cannot be had, every server fails with that.
    place: RefCell<Result<Place>>,
    servers: Mutex<IndexMap<String, Rc<Configured>>>,
}

impl Plugin for Mcp {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe(env!("CARGO_PKG_DESCRIPTION"))
            .optional(&["approval", "images", "sandbox", "sessions"])
            .define::<Elicitation>();
        let command = Command::new().with_description("Show how the MCP servers stand");
        declare.contribute("mcp", command, async |_, cx: Cx, _| {
            let line = |Status { name, state, reason, tools, .. }| {
                let count = format!("{tools} tool{}", if tools == 1 { "" } else { "s" });
                match reason {
                    Some(reason) if tools > 0 => format!("{name}: {state}, {count}: {reason}"),
                    Some(reason) => format!("{name}: {state}: {reason}"),
                    None => format!("{name}: {state}, {count}"),
                }
            };
            let lines: Vec<_> = statuses(&cx, false).await?.into_iter().map(line).collect();
            Ok(CommandOutcome::text(if lines.is_empty() { NO_SERVERS.to_owned() } else { lines.join("\n") }))
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        // The servers inherit it.
        dshd_sdk::open_files::UserLimit::get().apply()?;
        let (config, place) = (Arc::new(config), RefCell::new(Ok(Place::default())));
        Ok(Self {
            config,
            entry: init.id,
            data_dir: init.data_dir,
            home: init.home,
            place,
            servers: Mutex::default(),
        })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        let (config, owner) = (&self.config, Caller::of(&cx).await?);
        let wrapper = match config.sandbox {
            true => cx.call(GetWrapper { permission: None }).await,
            false => Ok(Vec::new()),
        };
        *self.place.borrow_mut() = wrapper.map(|wrapper| Place::new(&owner, config, wrapper));
        self.apply(&cx).await?;
        if config.files.is_empty() {
            return Ok(());
        }
        let (on_turn, on_call) = (cx.detached(), cx.detached());
        let declare = |declare: &mut Declare<Self>| {
            declare.listen("files", async move |this, _, _: TurnStarting| this.follow_files(&on_turn).await);
            declare.contribute(&self.entry, McpFiles {}, async move |this, _, ()| {
                this.follow_files(&on_call).await
            });
            declare.contribute(&self.entry, PartSource {}, async |this, _, ()| {
                let config = this.config.clone();
                Ok(tokio::task::spawn_blocking(move || config.parts()).await?)
            });
        };
        cx.add(self, declare).await.map(drop)
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        let servers = std::mem::take(&mut *self.servers.lock().await);
        join_all(servers.values().map(|server| server.stop())).await;
        Ok(())
    }
}

impl Mcp {
    async fn written(&self) -> Result<IndexMap<String, Written>> {
        // Reading waits for a save that is under way.
        let config = self.config.clone();
        Ok(tokio::task::spawn_blocking(move || config.written()).await?)
    }

    /// Starts and stops servers, so that they are as written. Says whether any has changed.
    async fn apply(&'static self, cx: &Cx) -> Result<bool> {
        let mut servers = self.servers.lock().await;
        let written = self.written().await?;
        let is_old = |name: &String, server: &mut Rc<Configured>| written.get(name) != Some(&server.written);
        let old: Vec<_> = servers.extract_if(.., is_old).collect();
        let mut has_changed = !old.is_empty();
        for (_, server) in old {
            for added in server.stop().await {
                added.remove().await?;
            }
        }
        for (name, written) in written {
            if !servers.contains_key(&name) {
                servers.insert(name.clone(), Configured::start(self, cx, name, written).await?);
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// `cx` is the entry's own. The work is a task, so that a caller who leaves does not stop it half-way.
    async fn follow_files(&'static self, cx: &Cx) -> Result<()> {
        let cx = cx.detached();
        let follow = async move {
            if self.apply(&cx).await? {
                // The daemon searches the files for secrets to hide when it reads the config.
                cx.warn_on_error("cannot have the config read again", cx.call(ConfigReload {}).await);
            }
            Ok(())
        };
        spawn(follow).await?.unwrap_or(Ok(()))
    }
}

//! A client of MCP servers. Their tools and resources become tools, and their prompts slash commands.
//!
//! Activation waits for no server. What a server offered last time is offered at once, and a call
//! waits for the connection.

mod catalog;
mod config;
mod content;
mod http;
mod open_requests;
mod secrets;
mod server;
mod stdio;
mod sys;
mod transport;
mod unreadable;

use std::{cell::RefCell, path::PathBuf, rc::Rc};

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        commands::{Command, CommandOutcome},
        sandbox::GetWrapper,
        scope::AnyScope,
    },
    contracts,
    kernel::{Initialize, Reason},
    wire,
};
use indexmap::IndexMap;

pub use crate::config::Launch;
use crate::{config::Config, server::Server};

contracts! {
    point(Inquiry) "mcp-servers": McpServer => Status;
}

/// One server. Its handler tells how it stands.
#[wire]
pub struct McpServer {}

#[wire]
pub struct Inquiry {
    /// If it is connecting, wait a while for the outcome.
    #[serde(default)]
    pub wait: bool,
}

#[wire]
pub struct Status {
    pub name: String,
    /// The entry whose config has it.
    pub entry: String,
    /// `connecting`, `connected` or `failed`.
    pub state: String,
    pub reason: Option<String>,
    pub tools: usize,
    pub prompts: usize,
}

/// How each server that the scope sees stands.
pub async fn statuses(cx: &Cx, wait: bool) -> Result<Vec<Status>> {
    let servers = cx.contributions::<McpServer>().await?;
    let calls: Vec<_> =
        servers.iter().map(|server| cx.invoke::<McpServer>(&server.name, &Inquiry { wait })).collect();
    let mut statuses = Vec::new();
    for call in calls {
        statuses.push(call.await?);
    }
    Ok(statuses)
}

pub struct Mcp {
    config: Config,
    entry: String,
    data_dir: PathBuf,
    /// A server whose description is wrong fails alone.
    launches: IndexMap<String, Result<Launch>>,
    servers: RefCell<Vec<Rc<Server>>>,
}

impl Plugin for Mcp {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).optional(&["images", "sandbox", "sessions"]);
        let command = Command { description: "Show how the MCP servers stand".into(), usage: None };
        declare.contribute("mcp", command, async |_, cx: Cx, _| {
            let line = |Status { name, state, reason, tools, .. }| match reason {
                Some(reason) => format!("{name}: {state}: {reason}"),
                None => format!("{name}: {state}, {tools} tools"),
            };
            Ok(CommandOutcome::text(
                statuses(&cx, false).await?.into_iter().map(line).collect::<Vec<_>>().join("\n"),
            ))
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        // The servers inherit it.
        dshd_sdk::open_files::UserLimit::get().apply()?;
        let launches = config.launches();
        Ok(Self { config, entry: init.id, data_dir: init.data_dir, launches, servers: RefCell::default() })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        let scope: AnyScope = cx.scope_data().await?;
        let env = scope.env.unwrap_or_else(dshd_sdk::client::environment);
        let cwd = self.config.cwd.clone().or(scope.cwd.map(PathBuf::from)).unwrap_or_else(|| "~".into());
        let wrapper = match self.config.sandbox {
            true => cx.call(GetWrapper { permission: None }).await,
            false => Ok(Vec::new()),
        };
        for (name, launch) in &self.launches {
            let target = launch.clone().and_then(|launch| launch.target(&env, &cwd, wrapper.clone()?));
            let server = Server::start(self, &cx, name, target).await?;
            self.servers.borrow_mut().push(server);
        }
        Ok(())
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        let servers = self.servers.take();
        servers.iter().for_each(|server| server.stop());
        for server in servers {
            server.stopped().await;
        }
        Ok(())
    }
}

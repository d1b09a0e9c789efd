//! `dshd mcp`. Each server that it adds is an entry of its own, so that no other restarts with it.

mod here;
mod login;

use std::process::ExitCode;

use dshd_daemon::{Role, config};
use dshd_frontend::terminal;
use dshd_mcp::{
    Launch, OAuth, Status, Transport,
    manage::{Own, check_name, launch, pairs},
    oauth::has_login,
    statuses,
};
use dshd_sdk::{
    Code, Error, Result,
    api::agents::scope_of,
    did_you_mean,
    home::Home,
    kernel::{PluginList, State},
};

use crate::options::Options;

/// Add, list, log in to and remove MCP servers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd mcp add everything -- npx -y @modelcontextprotocol/server-everything
  dshd mcp list
  dshd mcp login docs")]
pub struct Mcp {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a server to your config, by its command or its URL
    #[command(after_help = "Examples:
  dshd mcp add files --env ROOT=/data -- python3 ~/servers/files.py
  dshd mcp add docs https://example.com/mcp --header 'Authorization: Bearer ${env:DOCS_TOKEN}'")]
    Add {
        /// Its tools will be called mcp__NAME__TOOL
        name: String,
        /// A variable for the command; may be repeated
        #[arg(short, long, value_name = "NAME=VALUE")]
        env: Vec<String>,
        /// A header for the URL; may be repeated
        #[arg(short = 'H', long, value_name = "NAME: VALUE")]
        header: Vec<String>,
        /// What the URL speaks; left out, both are tried
        #[arg(long, value_parser = ["http", "sse"])]
        transport: Option<String>,
        /// For the login: the id of a client that you registered yourself
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// For the login: the port in http://localhost:PORT/callback
        #[arg(long, value_name = "PORT")]
        callback_port: Option<u16>,
        /// A URL, or after `--` a command and its arguments
        #[arg(required = true, value_name = "URL_OR_COMMAND")]
        target: Vec<String>,
    },
    /// Show how each server stands that a session here would have
    #[command(after_help = "Examples:\n  dshd mcp list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Log in to a server, with OAuth
    #[command(after_help = "Examples:\n  dshd mcp login docs\n  dshd mcp login docs --no-browser")]
    Login(login::Login),
    /// Revoke a server's login, and remove it from this machine
    #[command(after_help = "Examples:\n  dshd mcp logout docs")]
    Logout { name: String },
    /// Remove a server from your config
    #[command(after_help = "Examples:\n  dshd mcp remove docs")]
    Remove { name: String },
}

impl Mcp {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self.command {
            Command::Add { name, env, header, transport, client_id, callback_port, target } => {
                check_name(&name)?;
                let own = Own::read(Home::from_env()?.path())?;
                if own.servers().any(|server| server.name == name) {
                    let message =
                        format!("there is a server `{name}` already; run `dshd mcp remove {name}` first");
                    return Err(Error::new(Code::CONFLICT, message));
                }
                let transport =
                    transport.map(|name| if name == "sse" { Transport::Sse } else { Transport::Http });
                let oauth = Some(OAuth { client_id, callback_port, ..OAuth::default() });
                let oauth = oauth.filter(|oauth| *oauth != OAuth::default());
                let env = pairs(&env, '=', "--env NAME=VALUE")?;
                let headers = pairs(&header, ':', "--header 'NAME: VALUE'")?;
                let launch =
                    Launch { transport, oauth, ..launch(target, env, headers, &std::env::current_dir()?)? };
                if launch.url.is_none() && (launch.transport.is_some() || launch.oauth.is_some()) {
                    return Err(Error::invalid("--transport, --client-id and --callback-port are for a URL"));
                }
                let change = own.addition(&name, &launch, &config::ids(&options.setup(Role::Service)?)?);
                super::config::set(options, &change.key, change.value).await?;
                terminal::say(format_args!("Added {name}. `dshd mcp list` shows whether it connects."));
            }
            Command::Remove { name } => {
                let own = Own::read(Home::from_env()?.path())?;
                let Some(change) = own.removal_of(&name) else {
                    let hint = did_you_mean(&name, own.servers().map(|server| server.name));
                    let message = format!("{} has no server `{name}`{hint}", own.path.display());
                    return Err(Error::new(Code::NOT_FOUND, message));
                };
                super::config::set(options, &change.key, change.value).await?;
                terminal::say(format_args!("Removed {name}."));
                if has_login(Home::from_env()?.path(), &name) {
                    terminal::say(format_args!("Its login is kept. `dshd mcp logout {name}` ends it."));
                }
            }
            Command::Login(login) => login.run(options).await?,
            Command::Logout { name } => login::log_out(options, &name).await?,
            Command::List { json } => list(options, json).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(options: &Options, json: bool) -> Result<()> {
    let asked = here::with_servers(options, async |cx| {
        let (servers, mut entries) = (statuses(cx, true).await?, cx.call(PluginList {}).await?);
        // Those of open sessions are theirs alone.
        entries.retain(|entry| !entry.scope.starts_with(&scope_of("")));
        Ok((servers, entries))
    });
    let (mut servers, entries) = asked.await?;
    // An entry that could not read its config reports no servers, so it is listed itself.
    let stuck = entries.into_iter().filter(|entry| entry.plugin == "mcp" && entry.state != State::Active);
    servers.extend(stuck.map(|entry| {
        Status {
            name: entry
                .id
                .rsplit('/')
                .next()
                .map(|id| id.strip_prefix("mcp-").unwrap_or(id))
                .unwrap_or_default()
                .into(),
            entry: entry.id,
            state: if entry.state == State::Disabled { "disabled" } else { "failed" }.into(),
            reason: entry.reason,
            tools: 0,
            prompts: 0,
            account: None,
        }
    }));
    if json {
        return terminal::say_json(&servers);
    }
    if servers.is_empty() {
        terminal::say("There are no MCP servers. Add one with `dshd mcp add`.");
        return Ok(());
    }
    let row = |Status { name, state, tools, prompts, reason, .. }| {
        [name, state, tools.to_string(), prompts.to_string(), reason.unwrap_or_default()]
    };
    terminal::table(["NAME", "STATE", "TOOLS", "PROMPTS", "REASON"], servers.into_iter().map(row));
    Ok(())
}

//! `dshd web`.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, ExitCode, Stdio},
};

use dshd_frontend::terminal::{complain, say};
use dshd_sdk::{
    Connection, Error, Result,
    api::page::{PageAddress, ServePage},
    client::environment,
    kernel::{EntryMount, PluginList, State},
};

use crate::{choice::current_directory, options::Options, sys};

/// Open the web page, with this directory as its workspace
///
/// The background service serves the page. In a terminal this command stays, and starts the service
/// again if it dies; elsewhere it prints the address and returns.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd web
  dshd web --port 4000 --no-open")]
pub struct Web {
    /// The port on 127.0.0.1; 0 takes a free one [default: the last one used, or 3080]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl Web {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let mut page = ServePage { port: self.port, cwd: current_directory()?, env: environment() };
        let client = options.service().await?;
        let mut daemon = client.connection().await?;
        let address = serve(&daemon, &page).await?;
        page.port = Some(address.port);
        say(&address.url);
        if !self.no_open {
            open_browser(&address.one_time_url);
        }
        if io::stdout().is_terminal() {
            say("Ctrl-C leaves the page and its turns running; `dshd stop` ends them.");
            while !daemon.closed().await {
                daemon = client.connection().await?;
                serve(&daemon, &page).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A service whose profile has no page gets one mounted, so that its turns need not end.
async fn serve(daemon: &Connection, page: &ServePage) -> Result<PageAddress> {
    let entries = daemon.call(PluginList {}).await?;
    match entries.iter().find(|entry| entry.provides.iter().chain([&entry.plugin]).any(|name| name == "web"))
    {
        Some(entry) if entry.state == State::Disabled => {
            let id = &entry.id;
            return Err(Error::failed(format!("`{id}` is disabled; run `dshd plugin enable {id}`")));
        }
        Some(_) => {}
        None => {
            _ = daemon.call(EntryMount { id: "web".to_owned(), keep: true, ..EntryMount::default() }).await?
        }
    }
    daemon.call(page.clone()).await
}

pub(super) fn open_browser(url: &str) {
    let browser = std::env::var("BROWSER").unwrap_or_else(|_| sys::OPENER.to_owned());
    let mut command = Command::new(&browser);
    // In a group of its own, the browser outlives a Ctrl-C here.
    command.arg(url).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Err(error) = command.spawn() {
        complain(format_args!("cannot run {browser} ({error}); open the address in your browser"));
    }
}

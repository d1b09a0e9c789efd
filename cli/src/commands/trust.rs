//! `dshd trust`.

use std::{
    io::{self, IsTerminal},
    path::{self, PathBuf},
    process::ExitCode,
};

use console::style;
use dshd_daemon::{Setup, config};
use dshd_frontend::terminal::{self, confirm, one_line, safe, say, say_styled};
use dshd_sdk::{
    Context, Cx, Error, Result,
    api::trust::{GetSnapshot, Grant, ListParts, ListTrusted, Review, Reviewed, Revoke, TrustChange},
    client::environment,
};

use crate::{options::Options, parts};

/// Review a workspace's config, plugins, hooks and MCP servers, and let its sessions load them
///
/// Plugins run as you, outside the sandbox. Sessions use a copy, so a later change has no effect until
/// you run this again. On a terminal it asks first.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd trust
  dshd trust --show ~/src/project
  dshd trust --revoke")]
pub struct Trust {
    /// A directory in the workspace
    #[arg(value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Do not ask
    #[arg(long, short, group = "action")]
    yes: bool,
    /// Only show what has changed since the last time
    #[arg(long, group = "action")]
    show: bool,
    /// Trust the workspace no more
    #[arg(long, group = "action")]
    revoke: bool,
    /// List the trusted workspaces
    #[arg(long, group = "action")]
    list: bool,
}

impl Trust {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let cwd = path::absolute(&self.dir)?;
        // A directory that is gone can still be revoked.
        if !self.revoke && !cwd.metadata().context(cwd.display())?.is_dir() {
            return Err(Error::invalid(format!("{} is not a directory", cwd.display())));
        }
        let work = options.with_daemon(async |daemon| {
            if self.list {
                daemon
                    .call(ListTrusted {})
                    .await?
                    .iter()
                    .for_each(|trusted| say(trusted.workspace.display()));
            } else if self.revoke {
                let was_trusted = daemon.call(Revoke { cwd }).await?;
                say(if was_trusted {
                    "The workspace is trusted no more."
                } else {
                    "The workspace was not trusted."
                });
            } else {
                return self.grant(daemon, &super::config::setup(options).await?, cwd).await;
            }
            Ok(ExitCode::SUCCESS)
        });
        work.await
    }

    async fn grant(&self, daemon: &Cx, setup: &Setup, cwd: PathBuf) -> Result<ExitCode> {
        let reviewed = daemon.call(Review { cwd: cwd.clone() }).await?;
        let place = one_line(&reviewed.workspace.to_string_lossy());
        let is_new = reviewed.files.iter().any(|file| file.change != TrustChange::Same);
        if is_new {
            show(&reviewed)
        } else {
            say(format_args!("Nothing is new in {place}."))
        }
        let mut parts =
            daemon.call(ListParts { cwd: cwd.clone(), env: environment(), as_trusted: true }).await?;
        parts.retain(|part| part.file.starts_with(&reviewed.workspace));
        if !parts.is_empty() {
            let when = if is_new { "Once trusted" } else { "As trusted" };
            say_styled(style(format!("{when}, {}:", parts::count(&parts))).bold());
            parts::show(&parts);
        }
        // What cannot be read is refused with its cause when it is granted.
        let mut widenings = config::widenings(setup, &reviewed.workspace.join(".dshd"))
            .unwrap_or_else(|error| vec![format!("this cannot be told: {error}")]);
        let above = GetSnapshot { cwd: reviewed.workspace.parent().map(Into::into) };
        if above.cwd.is_some()
            && let Some(outer) = daemon.call(above).await?
        {
            let outer = outer.workspace.display();
            widenings
                .push(format!("here it takes the place of the workspace {outer}, with its rules and hooks"));
        }
        if !widenings.is_empty() {
            say_styled(style("What it changes about your restrictions:").yellow().bold());
            widenings.iter().for_each(|line| say_styled(style(format!("  {}", one_line(line))).yellow()));
        }
        if self.show {
            return Ok(ExitCode::SUCCESS);
        }
        let question =
            format!("Trust these files of {place}? What they name can run as you, unconfined. [y/N] ");
        if is_new
            && !self.yes
            && io::stdin().is_terminal()
            && !tokio::task::spawn_blocking(move || confirm(&question)).await??
        {
            terminal::complain("nothing was trusted");
            return Ok(ExitCode::FAILURE);
        }
        daemon.call(Grant { cwd, digest: reviewed.digest }).await?;
        say(format_args!("Trusted {place}."));
        Ok(ExitCode::SUCCESS)
    }
}

/// The files are a stranger's, so even a pipe gets them without their control characters.
fn show(reviewed: &Reviewed) {
    for file in &reviewed.files {
        let change = match file.change {
            TrustChange::Same => continue,
            TrustChange::New => "new",
            TrustChange::Changed => "changed",
            TrustChange::Removed => "removed",
        };
        say_styled(style(format!("{change}: {}", one_line(&file.path.to_string_lossy()))).bold());
        for line in safe(file.diff.as_deref().unwrap_or("(no difference that can be shown)")).lines() {
            say_styled(match line.chars().next() {
                Some('+') => style(line).green(),
                Some('-') => style(line).red(),
                _ => style(line),
            });
        }
        say("");
    }
}

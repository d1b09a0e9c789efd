//! `dshd service`: the systemd user unit.

use std::{env, fs, path::PathBuf, process::ExitCode};

use dshd_frontend::terminal::say;
use dshd_sdk::{Context, Error, Result, client::Launch, home::expand_tilde};

use crate::options::Options;

/// Have systemd run the daemon
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd service install && systemctl --user enable --now dshd")]
pub struct Service {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a systemd user unit for this executable, this home and these flags
    #[command(after_help = "Examples:
  dshd service install
  dshd service install --profile web")]
    Install,
}

impl Service {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let Command::Install = self.command;
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let dir = config.unwrap_or_else(|| expand_tilde("~/.config".as_ref())).join("systemd/user");
        let (path, unit) = (dir.join("dshd.service"), unit(&options.launch()?)?);
        match fs::read_to_string(&path) {
            Ok(old) if !old.starts_with(HEADING) => {
                return Err(Error::failed(format!(
                    "{} was not written by dshd; move it away first",
                    path.display()
                )));
            }
            _ => fs::create_dir_all(&dir).and_then(|()| fs::write(&path, unit)).context(path.display())?,
        }
        say(format_args!("wrote {}. To start it now and at each login:", path.display()));
        say("  dshd stop; systemctl --user daemon-reload && systemctl --user enable --now dshd");
        Ok(ExitCode::SUCCESS)
    }
}

const HEADING: &str = "# Written by `dshd service install`. Change it with `systemctl --user edit dshd`.";

fn unit(launch: &Launch) -> Result<String> {
    let mut arguments = vec!["serve".to_owned()];
    arguments.extend(launch.profile.iter().map(|profile| format!("--profile={profile}")));
    arguments.extend(launch.patches.iter().map(|patch| format!("--patch={}", patch.display())));
    arguments.extend(launch.safe_mode.then(|| "--safe-mode".to_owned()));
    let arguments: Vec<String> =
        arguments.iter().map(|argument| quoted(&argument.replace('$', "$$"))).collect();
    let (program, arguments) = (quoted(&launch.program.to_string_lossy()), arguments.join(" "));
    let home = quoted(&format!("DSHD_HOME={}", launch.home.path().display()));
    // Plugins need the user's Node and Python, which systemd's own PATH may lack.
    let path = quoted(&format!("PATH={}", env::var("PATH").context("PATH")?));
    Ok(format!(
        "{HEADING}
[Unit]
Description=dshd, the agent harness

[Service]
ExecStart={program} {arguments}
Environment={home} {path}
Restart=on-failure
# The daemon stops its plugins itself, in order, and outlives the death of any of them.
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
"
    ))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
}

//! `dshd service`: the systemd user unit.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::ExitCode,
};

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
    /// Remove that unit, so that the daemon no longer starts at login
    #[command(after_help = "Examples:
  dshd service uninstall")]
    Uninstall,
}

impl Service {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let dir = config.unwrap_or_else(|| expand_tilde("~/.config".as_ref())).join("systemd/user");
        let path = dir.join(UNIT);
        let exists = match fs::read(&path) {
            Ok(old) if !old.starts_with(HEADING.as_bytes()) => {
                let message = format!("{} was not written by dshd; move it away first", path.display());
                return Err(Error::failed(message));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            read => read.map(|_| true).context(path.display())?,
        };
        match self.command {
            Command::Install => {
                let unit = unit(&options.launch()?)?;
                fs::create_dir_all(&dir).and_then(|()| fs::write(&path, unit)).context(path.display())?;
                say(format_args!("wrote {}. To start it now and at each login:", path.display()));
                say("  dshd stop; systemctl --user daemon-reload && systemctl --user enable --now dshd");
            }
            Command::Uninstall if exists => uninstall(&dir)?,
            Command::Uninstall => say(format_args!("there is no {}, so nothing was removed", path.display())),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn uninstall(dir: &Path) -> Result<()> {
    // `systemctl enable` has made the link.
    let (path, link) = (dir.join(UNIT), dir.join("default.target.wants").join(UNIT));
    if link.is_symlink() {
        fs::remove_file(&link).context(link.display())?;
    }
    fs::remove_file(&path).context(path.display())?;
    say(format_args!("removed {}. A daemon that is running goes on. To end it too:", path.display()));
    say("  dshd stop; systemctl --user daemon-reload");
    let edits = dir.join(format!("{UNIT}.d"));
    if edits.exists() {
        say(format_args!("Your own changes to the unit stay in {}.", edits.display()));
    }
    Ok(())
}

const UNIT: &str = "dshd.service";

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

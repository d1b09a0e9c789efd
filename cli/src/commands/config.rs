//! `dshd config get` and `set`, and `dshd --dump-config`.

use std::process::ExitCode;

use dshd_daemon::{Role, Setup, config};
use dshd_frontend::terminal::{complain, say, say_json};
use dshd_sdk::{
    Result,
    kernel::{ConfigSet, DaemonStatus, ScopeSettle},
};
use serde_json::Value;

use crate::options::Options;

/// Read and change settings
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd config get plugins.llm.config
  dshd config set plugins.greeter.config.greeting hello
  dshd --dump-config             All of it, with where each value came from")]
pub struct Config {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a value of the merged config, or a table of it as JSON
    #[command(after_help = "Examples:
  dshd config get plugins.store.use")]
    Get { key: String },
    /// Change a value in config.toml. The rest of the file stays as it is, comments too
    #[command(after_help = r#"Examples:
  dshd config set plugins.store.use store-sqlite
  dshd config set daemon.idle_ms 60000
  dshd config set plugins.greeter.config.names '["Ada", "Grace"]'"#)]
    Set {
        key: String,
        /// TOML or JSON. Anything else is taken as text
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take a value or a table out of config.toml
    #[command(after_help = "Examples:
  dshd config unset plugins.store")]
    Unset { key: String },
}

impl Config {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self.command {
            Command::Get { key } => match config::get(&setup(options).await?, &key)? {
                Value::String(text) => say(text),
                value => say_json(&value)?,
            },
            Command::Set { key, value: typed } => {
                let value = config::parse_value(&typed);
                // `2024` or `true` may be meant as text. The schema decides.
                let could_be_text = value.is_number() || value.is_boolean();
                match set(options, &key, value).await {
                    Err(error) if could_be_text => {
                        set(options, &key, typed.into()).await.map_err(|_| error)?
                    }
                    outcome => outcome?,
                }
                // Another layer's restriction may outweigh it. A config that is broken has been reported.
                if let Ok(unused) = config::unused(&setup(options).await?) {
                    unused.lines.iter().for_each(complain);
                }
            }
            Command::Unset { key } => set(options, &key, Value::Null).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn dump(options: &Options) -> Result<ExitCode> {
    let (text, problems) = config::dump(&setup(options).await?)?;
    say(text);
    problems.iter().for_each(complain);
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Names the files in a folder of the home that are not loaded. `dshd doctor` says if the config is broken.
pub fn report_skipped(setup: &Setup, folder: &str) {
    let folder = setup.home.join(folder).to_string_lossy().into_owned();
    let files = config::unused(setup).into_iter().flat_map(|unused| unused.files);
    files.filter(|file| file.message.starts_with(&folder)).for_each(|file| complain(file.message));
}

/// The set-up that the flags name, or else that of the running service.
pub async fn setup(options: &Options) -> Result<Setup> {
    let setup = options.setup(Role::Service)?;
    let Some(daemon) = options.running().await?.filter(|_| !options.is_custom()) else { return Ok(setup) };
    let status = daemon.call(DaemonStatus {}).await?;
    Ok(Setup { profile: status.profile, patches: status.patches, safe_mode: status.safe_mode, ..setup })
}

/// Changes `config.toml`, and waits until the running service, if there is one, has followed.
pub async fn set(options: &Options, key: &str, value: Value) -> Result<()> {
    let change = ConfigSet { key: key.to_owned(), value };
    let Some(daemon) = options.running().await? else {
        return config::set(&options.setup(Role::Service)?, &change);
    };
    daemon.call(change).await?;
    daemon.call(ScopeSettle::default()).await.map(drop)
}

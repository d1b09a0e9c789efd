//! `dshd plugin new`, `test`, `add`, `dev` and `remove`.

use std::{path::PathBuf, process::ExitCode};

use dshd_daemon::{Role, config};
use dshd_frontend::terminal::say;
use dshd_sdk::{
    Code, Error, Result, did_you_mean,
    home::Home,
    kernel::{ConfigReload, ConfigSet, State},
};

use super::{dev, install};
use crate::{
    authoring::project::{Language, Project},
    options::Options,
};

#[derive(clap::Subcommand)]
pub enum Author {
    /// Make a plugin that works, with a test
    #[command(after_help = "Examples:
  dshd plugin new words
  dshd plugin new words --lang rust")]
    New {
        /// The folder to make. Its name is the plugin's
        name: PathBuf,
        #[arg(long, value_enum, default_value = "ts")]
        lang: Language,
    },
    /// Run a plugin's tests
    #[command(after_help = "Examples:
  dshd plugin test words")]
    Test {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Build and install a plugin. It will run as you, so add only what you trust
    #[command(after_help = "Examples:
  dshd plugin add ~/src/words
  dshd plugin add https://example.com/words.git")]
    Add {
        /// A file or folder, which is linked, or a repository, which is cloned
        #[arg(value_name = "PATH|GIT-URL")]
        source: String,
    },
    /// Install a plugin, rebuild and reload it at each save, and show its log
    #[command(after_help = "Examples:
  dshd plugin dev words")]
    Dev {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Uninstall a plugin, and take its table out of config.toml. Its source is not deleted
    #[command(after_help = "Examples:
  dshd plugin remove words")]
    Remove { id: String },
}

impl Author {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self {
            Self::New { name, lang } => {
                Project::create(&name, lang)?;
                let name = name.display();
                say(format_args!("made {name}. Next:\n  dshd plugin test {name}\n  dshd plugin dev {name}"));
            }
            Self::Test { path } => return Project::at(&path)?.test(),
            Self::Add { source } => add(options, &source).await?,
            Self::Dev { path } => dev::run(options, &Project::at(&path)?).await?,
            Self::Remove { id } => remove(options, &id).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn add(options: &Options, source: &str) -> Result<()> {
    let home = Home::from_env()?;
    let project = if install::is_git_url(source) {
        install::clone(&home, source)?
    } else {
        let project = Project::at(source.as_ref())?;
        project.build()?;
        install::link(&home, &project)?;
        project
    };
    let id = install::entry_id(&project.id);
    let entry = options.with_daemon(async |daemon| install::load(daemon, &id).await).await?;
    let report = format!("installed; {}", install::describe(&entry));
    if entry.state == State::Failed || entry.state == State::Pending {
        return Err(Error::failed(report));
    }
    say(report);
    Ok(())
}

async fn remove(options: &Options, id: &str) -> Result<()> {
    let setup = options.setup(Role::Service)?;
    let Some(installed) = install::find(&setup.home, id) else {
        let hint = if config::ids(&setup)?.iter().any(|known| known == id) {
            format!("; it comes from config, so use `dshd plugin disable {id}`")
        } else {
            did_you_mean(id, install::all(&setup.home).map(|(known, _)| known))
        };
        return Err(Error::new(Code::NOT_FOUND, format!("`{id}` is not an installed plugin{hint}")));
    };
    if setup.home.join("config.toml").exists() {
        let key = format!("plugins.{}", toml_edit::Key::new(install::entry_id(id)));
        config::set(&setup, &ConfigSet { key, value: Default::default() })?;
    }
    let kept = install::remove(&setup.home, &installed)?;
    if let Some(daemon) = options.running().await? {
        daemon.call(ConfigReload {}).await?;
    }
    let place = kept.map(|path| format!("; its files are in {}", path.display())).unwrap_or_default();
    say(format_args!("removed {id}{place}"));
    Ok(())
}

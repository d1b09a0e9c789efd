//! `dshd plugin new`, `test` and `dev`.

use std::{path::PathBuf, process::ExitCode};

use dshd_frontend::terminal::say;
use dshd_sdk::Result;

use super::dev;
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
    /// Install a plugin, rebuild and reload it at each save, and show its log
    #[command(after_help = "Examples:
  dshd plugin dev words")]
    Dev {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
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
            Self::Dev { path } => dev::run(options, &Project::at(&path)?).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

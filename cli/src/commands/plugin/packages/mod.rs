//! Adding, updating and removing plugins of any format, and the marketplaces that list them.

mod change;
mod format;
mod markets;
mod plan;
mod review;
mod shelf;

use std::process::ExitCode;

use dshd_sdk::Result;
pub use shelf::{Shelf, origin_of};

use self::{markets::Markets, review::Consent};
use crate::options::Options;

#[derive(clap::Subcommand)]
pub enum Packages {
    /// Show what a plugin will run, then install and pin it. It will run as you, so add only what you trust
    ///
    /// It may be dshd's own or one of Claude Code's. On a terminal it asks first.
    #[command(after_help = "Examples:
  dshd plugin add ~/src/words
  dshd plugin add https://example.com/words.git
  dshd plugin add https://example.com/all.git#v2:plugins/words
  dshd plugin add npm:words@1.2.0
  dshd plugin add words@team-tools")]
    Add {
        /// PATH, GIT-URL[#REF][:FOLDER], npm:NAME[@VERSION] or NAME@MARKETPLACE
        source: String,
        /// Set an option of a Claude Code plugin; may be repeated
        #[arg(long = "config", value_name = "KEY=VALUE")]
        values: Vec<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Fetch a plugin's newest version, show what has changed, and ask
    #[command(after_help = "Examples:
  dshd plugin update
  dshd plugin update words --diff")]
    Update {
        /// Left out, all that were added
        id: Option<String>,
        /// Show the changed lines too
        #[arg(long)]
        diff: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Uninstall a plugin, and take out its config. A folder that you added is not deleted
    #[command(after_help = "Examples:
  dshd plugin remove words")]
    Remove { id: String },
    /// Show or set the options of a Claude Code plugin
    #[command(after_help = "Examples:
  dshd plugin config tickets
  dshd plugin config tickets host=example.com
  dshd plugin config tickets api_token")]
    Config {
        id: String,
        /// With no `=`, the value is asked for or read from the input. An empty value removes it
        #[arg(value_name = "KEY[=VALUE]")]
        values: Vec<String>,
    },
    /// Find plugins in the marketplaces that you have added
    #[command(after_help = "Examples:
  dshd plugin search code review")]
    Search {
        /// Each must be in a plugin's name, description or tags. With none, all are listed
        words: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add, list, update and remove catalogues of plugins
    #[command(after_help = "Examples:
  dshd plugin marketplace add anthropics/claude-plugins-official
  dshd plugin marketplace list")]
    Marketplace {
        #[command(subcommand)]
        command: Markets,
    },
}

impl Packages {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self {
            Self::Add { source, values, consent } => change::add(options, &source, &values, consent).await?,
            Self::Update { id, diff, consent } => return change::update(options, id, diff, consent).await,
            Self::Remove { id } => change::remove(options, &id).await?,
            Self::Config { id, values } => Shelf::read(options).await?.configure(&id, &values)?,
            Self::Search { words, json } => markets::search(&Shelf::read(options).await?, &words, json)?,
            Self::Marketplace { command } => return command.run(&Shelf::read(options).await?),
        }
        Ok(ExitCode::SUCCESS)
    }
}

//! `dshd script`.

use std::{path::PathBuf, process::ExitCode};

use dshd_sdk::{Context, Result};

use crate::{
    authoring::{node, python},
    options::Options,
};

/// Run a TypeScript or Python program that imports "dshd", such as a frontend of your own
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd script ask.ts 'What does this project do?'")]
pub struct Script {
    file: PathBuf,
    /// The program's own arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Script {
    pub async fn run(self, _: &Options) -> Result<ExitCode> {
        let file = self.file.canonicalize().context(self.file.display())?;
        if python::is_source(&file) {
            return python::run_script(&file, &self.arguments);
        }
        node::run_scripts(vec![file], &self.arguments)
    }
}

//! `dshd completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use dshd_frontend::terminal::say;
use dshd_sdk::Result;

use crate::{Cli, options::Options};

/// Print a script that completes dshd's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(dshd completions bash)
  dshd completions zsh > ~/.zfunc/_dshd
  dshd completions fish > ~/.config/fish/completions/dshd.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub async fn run(self, _: &Options) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dshd", &mut script);
        say(String::from_utf8(script)?);
        Ok(ExitCode::SUCCESS)
    }
}

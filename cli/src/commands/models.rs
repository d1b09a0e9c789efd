//! `dshd models` and `dshd login`.

use std::{
    io::{self, IsTerminal, Read},
    process::ExitCode,
};

use console::Term;
use dshd_frontend::terminal;
use dshd_sdk::{
    Context, Error, Result,
    api::llm::{self, ListModels, Listing, Model, Resolve},
    client::environment,
};

use crate::options::Options;

/// More input than this is a mistake, and not a key.
const KEY_BYTES: u64 = 16 << 10;

/// List the models of the providers that are set up
///
/// It asks each provider's server for its list. The default model is marked with `*`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd models
  dshd models anthropic --json")]
pub struct Models {
    /// Only this provider's
    provider: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let asked = options.with_daemon(async |daemon| {
            let listings =
                daemon.call(ListModels { provider: self.provider, env: Some(environment()) }).await?;
            Ok((listings, daemon.call(Resolve { model: None, env: Some(environment()) }).await))
        });
        let (listings, default) = asked.await?;
        let default = match default {
            Err(error) if listings.is_empty() => return Err(error),
            default => default.ok().map(|model| model.name),
        };
        let models = || listings.iter().flat_map(|listing| &listing.models);
        if self.json {
            terminal::say_json(&listings)?;
        } else if models().next().is_some() {
            let row = |Model { name, context_window, images }: &Model| {
                let mark = if Some(name) == default.as_ref() { " *" } else { "" };
                let window = context_window.map_or("unknown".to_owned(), |tokens| tokens.to_string());
                [format!("{name}{mark}"), window, if *images { "" } else { "text only" }.to_owned()]
            };
            terminal::table(["MODEL", "WINDOW", "NOTE"], models().map(row));
        }
        let mut code = ExitCode::SUCCESS;
        for Listing { provider, error, .. } in &listings {
            if let Some(error) = error {
                terminal::complain(format_args!("{provider} gave no list: {error}"));
                code = ExitCode::FAILURE;
            }
        }
        Ok(code)
    }
}

/// Store a provider's key, where only you can read it
///
/// It asks for the key, or reads it from a pipe. A key in the provider's variable comes before a stored one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd login
  dshd login anthropic < key.txt
  dshd login openai --remove")]
pub struct Login {
    /// deepseek, anthropic, openai, or one from your config
    #[arg(default_value = "deepseek")]
    provider: String,
    /// Forget the stored key
    #[arg(long)]
    remove: bool,
}

impl Login {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let Self { provider, remove } = self;
        let key = if remove { None } else { Some(read_key(&provider).context("cannot read the key")?) };
        let login = llm::Login { provider: provider.clone(), key };
        let path = options.with_daemon(async |daemon| daemon.call(login).await).await?;
        terminal::say(match remove {
            true => format!("{path} now has no key for {provider}."),
            false => format!("Stored the key in {path}. Try it with `dshd models {provider}`."),
        });
        Ok(ExitCode::SUCCESS)
    }
}

fn read_key(provider: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        let term = Term::stderr();
        term.write_str(&format!("Key for {} (not shown): ", terminal::safe(provider)))?;
        return Ok(term.read_secure_line()?);
    }
    match io::read_to_string(io::stdin().take(KEY_BYTES))? {
        input if input.len() as u64 == KEY_BYTES => Err(Error::invalid("the input is too long for one")),
        key => Ok(key),
    }
}

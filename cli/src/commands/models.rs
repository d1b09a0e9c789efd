//! `dshd models` and `dshd login`.

use std::{
    io::{self, IsTerminal, Read},
    process::ExitCode,
};

use console::Term;
use dshd_frontend::terminal;
use dshd_sdk::{
    Code, Connection, Context, Error, Result,
    api::{
        llm::{self, ListModels, Listing, Model, NO_MODEL, Price, Resolve},
        login::{ConnectModel, Credentials},
    },
    client::environment,
};

use crate::options::Options;

/// More input than this is a mistake, and not a key.
const KEY_BYTES: u64 = 16 << 10;

/// How many models of each provider are shown, unless one provider is named.
const FEW: usize = 10;

/// List the models of the providers that are set up
///
/// It asks each provider's server for its list. The default model is marked with `*`. Prices are for a
/// million tokens, and the built-in ones are in US dollars.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd models
  dshd models openrouter claude
  dshd models anthropic --json")]
pub struct Models {
    /// Only this provider's, and all of them
    provider: Option<String>,
    /// Only those whose name has this word
    word: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let most = if self.provider.is_some() { usize::MAX } else { FEW };
        let asked = options.with_daemon(async |daemon| {
            let listings =
                daemon.call(ListModels { provider: self.provider, env: Some(environment()) }).await?;
            Ok((listings, daemon.call(Resolve { model: None, env: Some(environment()) }).await))
        });
        let (mut listings, default) = asked.await?;
        let default = match default {
            Err(error) if listings.is_empty() => return Err(error),
            default => default.ok().map(|model| model.name),
        };
        if let Some(word) = self.word.map(|word| word.to_lowercase()) {
            for Listing { provider, models, error, .. } in &mut listings {
                models.retain(|model| model.name[provider.len()..].to_lowercase().contains(&word));
                if models.is_empty() && error.is_none() {
                    terminal::complain(format_args!("no model of {provider} has `{word}` in its name"));
                }
            }
        }
        if self.json {
            terminal::say_json(&listings)?;
        } else {
            show(&listings, default.as_deref(), most);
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

/// Shows at most `most` models of each provider, and the default one.
fn show(listings: &[Listing], default: Option<&str>, most: usize) {
    let (mut shown, mut notes) = (Vec::new(), Vec::new());
    for Listing { provider, models, .. } in listings {
        let before = shown.len();
        let is_shown = |(at, model): &(usize, &Model)| *at < most || Some(model.name.as_str()) == default;
        shown.extend(models.iter().enumerate().filter(is_shown).map(|(_, model)| model));
        if let more @ 1.. = models.len() - (shown.len() - before) {
            notes.push(format!("{provider} has {more} more: `dshd models {provider} [WORD]`"));
        }
    }
    let row = |Model { name, context_window, images, price }: &Model| {
        let mark = if Some(name.as_str()) == default { " *" } else { "" };
        let window = context_window.map_or("unknown".to_owned(), |tokens| tokens.to_string());
        let rates =
            price.map(|Price { input, cached, output }| [input, cached, output].map(|it| it.to_string()));
        let [input, cached, output] = rates.unwrap_or_default();
        let note = if *images { "" } else { "text only" }.to_owned();
        [format!("{name}{mark}"), window, input, cached, output, note]
    };
    if !shown.is_empty() {
        terminal::table(["MODEL", "WINDOW", "INPUT", "CACHED", "OUTPUT", "NOTE"], shown.into_iter().map(row));
    }
    notes.into_iter().for_each(terminal::say);
}

/// Store a provider's key, where only you can read it
///
/// It asks for the key, and stores it once the provider has answered a request of a few tokens. A key from a pipe
/// is stored as it is, unless --check is given. A key in the provider's variable comes before a stored one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd login
  dshd login anthropic < key.txt
  dshd login azure --url https://NAME.openai.azure.com
  dshd login openai --remove")]
pub struct Login {
    /// deepseek, anthropic, openai, gemini, openrouter, azure, mistral, xai, groq, together, fireworks, cerebras,
    /// moonshot, zai, qwen, minimax, siliconflow (the last five also with -cn), or one from your config
    #[arg(default_value = "deepseek")]
    provider: String,
    /// The address that the key is for: a gateway, or your Azure endpoint
    #[arg(long, conflicts_with = "remove")]
    url: Option<String>,
    /// Forget the stored key
    #[arg(long)]
    remove: bool,
    /// Try a key from a pipe too, before it is stored
    #[arg(long, conflicts_with = "remove")]
    check: bool,
    /// Store the key without trying it
    #[arg(long, conflicts_with_all = ["remove", "check"])]
    no_check: bool,
}

impl Login {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let provider = &self.provider;
        let key = if self.remove { None } else { Some(read_key(provider).context("cannot read the key")?) };
        let store = async |url| options.with_daemon(async |daemon| self.store(daemon, &key, url).await).await;
        match store(self.url.clone()).await {
            Err(error) if error.code == NO_MODEL && self.url.is_none() && io::stdin().is_terminal() => {
                let term = Term::stderr();
                term.write_str("Endpoint, or the name of the resource: ")?;
                store(Some(term.read_line()?)).await?;
            }
            stored => stored?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn store(&self, daemon: &Connection, key: &Option<String>, base_url: Option<String>) -> Result<()> {
        let (provider, key) = (self.provider.clone(), key.clone());
        if self.remove || self.no_check || !(self.check || io::stdin().is_terminal()) {
            let path = daemon.call(llm::Login { provider: provider.clone(), key, base_url }).await?;
            terminal::say(match self.remove {
                true => format!("{path} now has no key for {provider}."),
                false => format!("Stored the key in {path}. Try it with `dshd models {provider}`."),
            });
            return Ok(());
        }
        let credentials = Credentials { provider: Some(provider), base_url, key, env: environment() };
        let connected = match daemon.call(ConnectModel::new(credentials)).await {
            Err(error) if !matches!(error.code, NO_MODEL | Code::INVALID_PARAMS) => {
                let message =
                    format!("{error}\nNothing was stored. Try again, or add --no-check to store it anyway.");
                return Err(Error { message, ..error });
            }
            connected => connected?,
        };
        terminal::say(format_args!(
            "Stored the key in {}. The server took it.",
            connected.key_file.unwrap_or_default()
        ));
        connected.warnings.into_iter().for_each(terminal::complain);
        Ok(())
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

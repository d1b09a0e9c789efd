//! `dshd local`, and the offer of a local model to a user who has none.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use dshd_frontend::{
    local::{MODEL_KEY, describe, percent, progress},
    terminal::{confirm, safe, say},
};
use dshd_sdk::{
    Code, Connection, Context, Error, Result,
    api::{
        agents::scope_of,
        llm::Resolve,
        local::{Downloaded, InstallLocalModel, LocalPlan, PlanLocalModel, RemoveLocalModel},
        login::is_not_set_up,
    },
    client::{Client, Session, environment},
    kernel::{ConfigGet, ConfigSet, ScopeSettle},
};
use serde_json::Value;

use crate::{choice::Choice, options::Options};

/// Set up a model that runs on this machine, and make it the default
///
/// It names the download and its size, and asks first. llama.cpp's `llama-server` runs the model; dshd starts
/// and stops it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd local                     A model that suits this machine's memory
  dshd local unsloth/Qwen3.5-9B-GGUF:Q8_0
  dshd local ~/models/mine.gguf
  dshd local --remove gguf/mine")]
pub struct Local {
    /// A repository of Hugging Face, as OWNER/NAME[:QUANTIZATION] or OWNER/NAME/FILE.gguf; a file; or an
    /// installed model
    model: Option<String>,
    /// Download with no question
    #[arg(long, short)]
    yes: bool,
    /// Delete the model's download
    #[arg(long, requires = "model", conflicts_with = "yes")]
    remove: bool,
}

impl Local {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        options.with_daemon(async |daemon| self.perform(daemon).await).await
    }

    async fn perform(self, daemon: &Connection) -> Result<ExitCode> {
        if self.remove {
            return remove(daemon, self.model.unwrap_or_default()).await.map(|()| ExitCode::SUCCESS);
        }
        let source = self.model.map(whole_path).transpose()?;
        let plan = daemon.call(PlanLocalModel { source, env: environment() }).await?;
        tell(&describe(&plan));
        if plan.url.is_some() && !self.yes {
            if !can_ask() {
                return Err(Error::failed("nothing was downloaded; add --yes to agree to it"));
            }
            if !confirm("Download it? [y/N] ")? {
                return Ok(ExitCode::FAILURE);
            }
        }
        install(daemon, plan).await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Offers a local model, if the session has no model and someone is there to answer. Until they agree, nothing
/// is asked of the network.
pub async fn offer(client: &Client, session: &Session, choice: &Choice) -> Result<()> {
    if !choice.is_new() || choice.model.is_some() || client.launch().safe_mode || !can_ask() {
        return Ok(());
    }
    let daemon = session.connection().await?;
    match daemon.within(scope_of(session.id())).call(Resolve::default()).await {
        Err(error) if is_not_set_up(&error) => {}
        _ => return Ok(()),
    }
    let plan = match daemon.call(PlanLocalModel { source: None, env: environment() }).await {
        Ok(plan) => plan,
        Err(error) => {
            // With no such method, the user has switched the plugin off.
            if error.code != Code::UNKNOWN_METHOD {
                tell(&format!("With no key, dshd can run a model on this machine. {error}\n"));
            }
            return Ok(());
        }
    };
    tell(
        "No model is set up. For Anthropic, OpenAI, DeepSeek, Ollama and others, run `dshd`, which sets one up.",
    );
    tell(&format!("Or dshd can run a model on this machine.\n{}", describe(&plan)));
    let question = if plan.url.is_some() { "Download it, and use it? [y/N] " } else { "Use it? [y/N] " };
    if confirm(question)? {
        install(&daemon, plan).await?;
    }
    Ok(())
}

async fn install(daemon: &Connection, LocalPlan { source, bytes, .. }: LocalPlan) -> Result<()> {
    let mut call = daemon.call(InstallLocalModel { source, bytes, env: environment() });
    let mut meter = Meter::default();
    while let Some(downloaded) = call.next().await {
        meter.show(downloaded);
    }
    meter.end();
    let model = call.await?;

    set(daemon, MODEL_KEY, model.as_str().into()).await?;
    tell(&format!("The default model is now {model}. To undo that: dshd config unset {MODEL_KEY}"));
    tell("On a slow machine, or with a small model, add `--preset small`.");
    if environment().get("DSHD_MODEL").is_some_and(|name| !name.trim().is_empty()) {
        tell("DSHD_MODEL is set, and goes first. Unset it to use the local model.");
    }
    Ok(())
}

async fn remove(daemon: &Connection, model: String) -> Result<()> {
    let model = daemon.call(RemoveLocalModel { model }).await?;
    say(format_args!("Removed {model}."));
    if get(daemon, MODEL_KEY).await.is_some_and(|default| default == model) {
        set(daemon, MODEL_KEY, Value::Null).await?;
        say("It is no longer the default model.");
    }
    Ok(())
}

/// Shows a download's progress: on one line of a terminal, and otherwise on a line for each tenth.
#[derive(Default)]
struct Meter {
    tenths: Option<u64>,
}

impl Meter {
    fn show(&mut self, downloaded: Downloaded) {
        let (percent, line) = (percent(downloaded), progress(downloaded));
        let is_new_tenth = self.tenths.replace(percent / 10) != Some(percent / 10);
        if io::stderr().is_terminal() {
            _ = write!(io::stderr(), "\r{line:<40}");
        } else if is_new_tenth {
            tell(&line);
        }
    }

    fn end(self) {
        if self.tenths.is_some() && io::stderr().is_terminal() {
            tell("");
        }
    }
}

/// The daemon has another directory, so a file is named from the root.
fn whole_path(source: String) -> Result<String> {
    if !std::path::Path::new(&source).is_file() && !source.starts_with('.') {
        return Ok(source);
    }
    Ok(std::path::absolute(&source).context(&source)?.display().to_string())
}

async fn get(daemon: &Connection, key: &str) -> Option<String> {
    Some(daemon.call(ConfigGet { key: key.to_owned() }).await.ok()?.as_str()?.to_owned())
}

async fn set(daemon: &Connection, key: &str, value: Value) -> Result<()> {
    daemon.call(ConfigSet { key: key.to_owned(), value }).await?;
    daemon.call(ScopeSettle::default()).await.map(drop)
}

fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Standard output is kept for the answer of `dshd run`.
fn tell(text: &str) {
    _ = writeln!(io::stderr(), "{}", safe(text));
}

//! Models that dshd downloads and runs itself: the `local` service, and the adapter `gguf`.
//!
//! llama.cpp's server is a child of this plugin. So it starts with the first request, and the daemon ends it
//! when the plugin is idle, crashes or is stopped.

mod download;
mod folder;
mod header;
mod hub;
mod server;
mod setup;
mod sys;

use std::path::PathBuf;

use dshd_sdk::{
    Cx, Declare, Error, Plugin, Result,
    api::llm::{Adapter, Body, Catalog, Endpoint, Generate, NO_MODEL, Reply, Served, TRANSIENT, UNREACHABLE},
    did_you_mean,
    kernel::Initialize,
    wire,
};
use indexmap::IndexMap;
use tokio::sync::Mutex;

use crate::{
    folder::Folder,
    server::{Launch, Server},
};

/// The name of the adapter, and of its provider.
const NAME: &str = "gguf";

/// The adapter that speaks to the server.
const FORMAT: &str = "chat-completions";

type Environment = IndexMap<String, String>;

pub struct Gguf {
    config: Config,
    folder: Folder,
    /// One model is in memory at a time, and it answers one request at a time.
    server: Mutex<Option<Server>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The path of `llama-server`. Left out, the one that `dshd local` found.
    program: Option<PathBuf>,
    /// More arguments for it, such as `["--threads", "4"]`.
    args: Vec<String>,
    /// How long it may take to load a model.
    start_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { program: None, args: Vec::new(), start_ms: 600_000 }
    }
}

impl Plugin for Gguf {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        let description = env!("CARGO_PKG_DESCRIPTION");
        declare.describe(description).seamless().lazy();
        declare.serve(Self::plan).serve(Self::install).serve(Self::remove);
        declare.contribute(NAME, Adapter { description: description.into() }, Self::generate);
        declare.contribute(NAME, Body {}, async |_: &Self, cx: Cx, request: Generate| {
            cx.invoke::<Body>(FORMAT, &request).await
        });
        declare.contribute(NAME, Catalog {}, Self::list);
    }

    async fn initialize(mut config: Config, init: Initialize) -> Result<Self> {
        config.program = config.program.map(|path| dshd_sdk::home::expand_tilde(&path));
        Ok(Self { config, folder: Folder(init.data_dir), server: Mutex::default() })
    }
}

impl Gguf {
    async fn generate(&self, cx: Cx, mut request: Generate) -> Result<Reply> {
        let launch = self.launch(&request)?;
        let mut slot = self.server.lock().await;
        if let Some(old) = slot.take_if(|server| !server.serves(&launch)) {
            old.stop().await;
        }
        let server = match slot.take() {
            Some(server) => server,
            None => Server::start(launch, self.config.start_ms).await?,
        };
        let server = slot.insert(server);
        request.endpoint = server.endpoint(request.endpoint);
        match cx.invoke::<Adapter>(FORMAT, &request).relay(&cx).await {
            Err(error) if matches!(error.code, TRANSIENT | UNREACHABLE) => match server.ending().await {
                // `llm` tries again, which starts another.
                Some(ending) => Err(Error::new(TRANSIENT, ending)),
                None => Err(error),
            },
            outcome => outcome,
        }
    }

    /// The window of each is the largest that it was trained for.
    async fn list(&self, _: Cx, _: Endpoint) -> Result<Vec<Served>> {
        let served = |model: String| {
            let window = self.folder.model(&model).ok().and_then(|path| header::window(&path).ok()?);
            Served::new(model).with_context_window(window)
        };
        Ok(self.folder.models().into_iter().map(served).collect())
    }

    fn launch(&self, Generate { model, endpoint, .. }: &Generate) -> Result<Launch> {
        let Some(file) = self.folder.model(model).ok().filter(|path| path.exists()) else {
            let hint = did_you_mean(model, self.folder.models());
            return Err(Error::new(NO_MODEL, format!("it is not installed; `dshd local` sets one up{hint}")));
        };
        // The session's PATH is not searched, since it may have folders that the model can write to.
        let program = self.config.program.clone().or_else(|| self.folder.program());
        let program = program.ok_or_else(|| {
            Error::new(NO_MODEL, format!("no llama-server has been chosen; run `dshd local {model}`"))
        })?;
        Ok(Launch { program, file, window: endpoint.context_window, args: self.config.args.clone() })
    }
}

fn variable<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn gigabytes(bytes: u64) -> String {
    format!("{:.1} GB", bytes as f64 / 1e9)
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

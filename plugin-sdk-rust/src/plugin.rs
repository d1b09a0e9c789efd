use std::process::ExitCode;

use dshd_protocol::{
    Context, Data, Json, Result,
    kernel::{Initialize, Reason},
    manifest::Manifest,
    schema_of, wire,
};
use futures_util::future::LocalBoxFuture;

use crate::{Cx, Declare, declare::Handlers, runtime};

/// A plugin with config or state. Its value lives as long as its process, which is why handlers
/// may take `&'static self` and hand it to a background task.
#[allow(async_fn_in_trait, reason = "a plugin runs on one thread, so its futures need not be `Send`")]
pub trait Plugin: Sized + 'static {
    /// A `#[wire(config)]` type. Its schema and defaults go into the manifest.
    type Config: Data;

    /// Says what the plugin needs and adds. The manifest is made from this.
    fn declare(declare: &mut Declare<Self>);

    /// Acquires and validates. In a reload, the old process is untouched until this has passed.
    async fn initialize(config: Self::Config, init: Initialize) -> Result<Self>;

    /// All that it injects is there. What it adds becomes visible when this returns.
    async fn activate(&'static self, _cx: Cx) -> Result<()> {
        Ok(())
    }

    /// Its calls have drained, and it can still call what it injects. `activate` may follow.
    async fn deactivate(&'static self, _cx: Cx, _reason: Reason) -> Result<()> {
        Ok(())
    }

    /// The process is about to end. If the entry was `removed`, it may clear up what it stored.
    async fn shutdown(&'static self, _removed: bool) -> Result<()> {
        Ok(())
    }
}

/// The config of a plugin that has none.
#[wire(config)]
pub struct NoConfig {}

/// A plugin with its type erased, ready to describe itself or to run.
#[derive(Clone, Copy)]
pub struct Definition {
    manifest: fn() -> Manifest,
    pub(crate) initialize: fn(Initialize) -> LocalBoxFuture<'static, Result<Instance>>,
}

pub(crate) struct Instance {
    pub plugin: &'static dyn Lifecycle,
    pub handlers: Handlers,
}

impl Definition {
    pub const fn of<P: Plugin>() -> Self {
        Self { manifest: manifest::<P>, initialize: |init| Box::pin(initialize::<P>(init)) }
    }

    pub fn manifest(&self, name: &str) -> Manifest {
        (self.manifest)().with_name(name)
    }

    /// Prints the manifest if the program was given `--manifest`, and otherwise serves.
    pub fn main(&self, name: &str) -> ExitCode {
        if std::env::args_os().any(|argument| argument == "--manifest") {
            println!("{}", Json::of(&self.manifest(name)).text());
            return ExitCode::SUCCESS;
        }
        self.serve()
    }

    /// Answers the daemon on standard input and output, until the input ends.
    pub fn serve(&self) -> ExitCode {
        match runtime::serve(*self) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{error}");
                ExitCode::FAILURE
            }
        }
    }
}

fn manifest<P: Plugin>() -> Manifest {
    Declare::by(P::declare).manifest.with_concurrent(true).with_config(schema_of::<P::Config>())
}

async fn initialize<P: Plugin>(init: Initialize) -> Result<Instance> {
    let config = Json::of(&init.config).parse().context("config")?;
    let plugin: &'static P = Box::leak(Box::new(P::initialize(config, init).await?));
    Ok(Instance { plugin, handlers: Declare::by(P::declare).bind(plugin) })
}

/// The part of [`Plugin`] that the runtime calls through a pointer.
pub(crate) trait Lifecycle {
    fn activate(&'static self, cx: Cx) -> LocalBoxFuture<'static, Result<()>>;
    fn deactivate(&'static self, cx: Cx, reason: Reason) -> LocalBoxFuture<'static, Result<()>>;
    fn shutdown(&'static self, removed: bool) -> LocalBoxFuture<'static, Result<()>>;
}

impl<P: Plugin> Lifecycle for P {
    fn activate(&'static self, cx: Cx) -> LocalBoxFuture<'static, Result<()>> {
        Box::pin(Plugin::activate(self, cx))
    }

    fn deactivate(&'static self, cx: Cx, reason: Reason) -> LocalBoxFuture<'static, Result<()>> {
        Box::pin(Plugin::deactivate(self, cx, reason))
    }

    fn shutdown(&'static self, removed: bool) -> LocalBoxFuture<'static, Result<()>> {
        Box::pin(Plugin::shutdown(self, removed))
    }
}

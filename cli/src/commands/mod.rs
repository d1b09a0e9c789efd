//! The commands. Each is a file here and a line in the table below.

mod acp;
mod call;
mod chat;
mod completions;
pub mod config;
mod daemon;
mod demo;
mod doctor;
pub mod logs;
mod mcp;
mod models;
pub mod plugin;
mod preset;
mod run;
mod script;
mod service;
mod session;
mod trace;
mod trust;
mod web;

use std::process::ExitCode;

use dshd_sdk::Result;

use crate::options::Options;

/// A row names a type with `async fn run(self, &Options) -> Result<ExitCode>`. Its doc comment is
/// the command's help.
macro_rules! commands {
    ($($name:ident($arguments:ty),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($name($arguments),)*
            Serve(daemon::Serve),
        }

        impl Command {
            pub fn run(self, options: &Options) -> Result<ExitCode> {
                match self {
                    $(Self::$name(command) => block_on(command.run(options)),)*
                    // The daemon brings its own runtime.
                    Self::Serve(command) => command.run(options),
                }
            }
        }
    };
}

commands! {
    Run(run::Run),
    Chat(chat::Chat),
    Attach(chat::Attach),
    Web(web::Web),
    Acp(acp::Acp),
    Demo(demo::Demo),
    Session(session::Session),
    Preset(preset::Preset),
    Models(models::Models),
    Login(models::Login),
    Plugin(plugin::Plugin),
    Config(config::Config),
    Logs(logs::Logs),
    Doctor(doctor::Doctor),
    Mcp(mcp::Mcp),
    Trust(trust::Trust),
    Completions(completions::Completions),
    Call(call::Call),
    Trace(trace::Trace),
    Script(script::Script),
    Status(daemon::Status),
    Start(daemon::Start),
    Stop(daemon::Stop),
    Service(service::Service),
}

impl Default for Command {
    fn default() -> Self {
        Self::Chat(chat::Chat::default())
    }
}

pub fn block_on(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read of standard input may still be blocked.
    runtime.shutdown_background();
    outcome
}

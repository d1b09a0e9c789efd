//! The command line. Each command is a file here and a line in the table below.

mod acp;
mod call;
mod chat;
mod config;
mod daemon;
mod demo;
mod doctor;
mod eval;
mod local;
mod logs;
mod mcp;
mod models;
mod plugin;
mod preset;
mod run;
mod script;
mod service;
mod session;
mod trace;
mod trust;
mod web;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use dshd_frontend::terminal::say;
use dshd_sdk::Result;

use crate::options::Options;

/// An agent harness in which every part is a plugin, and every plugin is a process
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  dshd                           Talk with the agent in this directory
  dshd demo                      See a task done, with no key and no network
  dshd run 'fix the tests'       Do one task in this directory"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the merged config, with the layer that each value came from
    #[arg(long)]
    dump_config: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run() -> Result<ExitCode> {
    let Cli { command, dump_config, options } =
        Cli::try_parse().unwrap_or_else(|error| run::refuse_flags(&error));
    if dump_config {
        return block_on(config::dump(&options));
    }
    if command.is_none() && !dshd_chat::has_terminal() {
        eprint!("{}", Cli::command().render_help());
        return Ok(ExitCode::from(2));
    }
    command.unwrap_or_else(|| Command::Chat(chat::Chat::default())).run(&options)
}

/// A row names a type with `async fn run(self, &Options) -> Result<ExitCode>`. Its doc comment is
/// the command's help.
macro_rules! commands {
    ($($name:ident($arguments:ty),)*) => {
        #[derive(clap::Subcommand)]
        enum Command {
            $($name($arguments),)*
            Serve(daemon::Serve),
        }

        impl Command {
            fn run(self, options: &Options) -> Result<ExitCode> {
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
    Eval(eval::Eval),
    Session(session::Session),
    Preset(preset::Preset),
    Models(models::Models),
    Login(models::Login),
    Local(local::Local),
    Plugin(plugin::Plugin),
    Config(config::Config),
    Logs(logs::Logs),
    Doctor(doctor::Doctor),
    Mcp(mcp::Mcp),
    Trust(trust::Trust),
    Completions(Completions),
    Call(call::Call),
    Trace(trace::Trace),
    Script(script::Script),
    Status(daemon::Status),
    Start(daemon::Start),
    Stop(daemon::Stop),
    Service(service::Service),
}

/// Print a script that completes dshd's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(dshd completions bash)
  dshd completions zsh > ~/.zfunc/_dshd
  dshd completions fish > ~/.config/fish/completions/dshd.fish")]
struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    async fn run(self, _: &Options) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dshd", &mut script);
        say(String::from_utf8(script)?);
        Ok(ExitCode::SUCCESS)
    }
}

fn block_on(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read of standard input may still be blocked.
    runtime.shutdown_background();
    outcome
}

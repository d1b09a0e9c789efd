//! The command line. Each command is a file here and a line in the table below.

mod acp;
mod call;
mod chat;
mod config;
mod daemon;
mod demo;
mod doctor;
mod eval;
mod gateway;
mod local;
mod logs;
mod mcp;
mod models;
mod plugin;
mod preset;
mod restart;
mod run;
mod script;
mod service;
mod session;
mod trace;
mod trust;
mod web;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, Parser, error::ErrorKind};
use dshd_frontend::terminal::say;
use dshd_sdk::Result;

use crate::{options::Options, patches::Patches};

/// An agent harness in which every part is a plugin, and every plugin is a process
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  dshd                           Talk with the agent in this directory
  dshd 'fix the tests'           The same, with a first message; it takes the flags of `dshd chat`
  dshd -c                        Go on with this directory's latest session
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
    let Cli { command, dump_config, mut options } = parse(std::env::args_os().collect());
    let is_temporary = dump_config || command.as_ref().is_some_and(Command::starts_no_service);
    let _patches = Patches::store(&mut options.patches, is_temporary)?;
    if dump_config {
        return block_on(config::dump(&options));
    }
    if command.is_none() && !dshd_chat::has_terminal() {
        eprint!("{}", Cli::command().render_help());
        return Ok(ExitCode::from(2));
    }
    command.unwrap_or_else(|| Command::Chat(chat::Chat::default())).run(&options)
}

/// What is no command line as it stands, such as `dshd -c` or `dshd 'fix it'`, is tried as that of `dshd chat`.
fn parse(mut arguments: Vec<OsString>) -> Cli {
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return cli,
        Err(error) => error,
    };
    let is_unknown = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
    let commands = Cli::command();
    let names_command = arguments.iter().skip(1).any(|word| commands.find_subcommand(word).is_some());
    if !is_unknown || names_command {
        run::refuse_flags(&error);
    }
    arguments.insert(1, "chat".into());
    let cli = Cli::parse_from(arguments);
    // A bare word in the place of a command is more likely a mistyped one than a message.
    let is_word = |text: &String| {
        error.kind() == ErrorKind::InvalidSubcommand
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match &cli.command {
        Some(Command::Chat(chat)) if chat.message.first().is_some_and(is_word) => {
            _ = error.print();
            eprintln!("To begin a conversation with it, quote the whole message, or use `dshd chat`.");
            std::process::exit(error.exit_code())
        }
        _ if !dshd_chat::has_terminal() => {
            eprintln!(
                "error: `dshd` with no command needs a terminal; in a script or a pipe, use `dshd run`"
            );
            std::process::exit(error.exit_code())
        }
        _ => cli,
    }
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
    Gateway(gateway::Gateway),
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
    Restart(restart::Restart),
    Service(service::Service),
}

impl Command {
    fn starts_no_service(&self) -> bool {
        use Command::*;
        matches!(self, Run(_) | Call(_) | Session(_) | Demo(_) | Eval(_) | Config(_) | Doctor(_) | Models(_))
    }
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

//! The one executable: the user's commands, and the roles in which dshd starts itself.

mod authoring;
mod builtins;
mod choice;
mod commands;
mod entries;
mod options;
mod parts;
mod patches;
mod shaping;
mod sys;
mod values;

use std::{env, process::ExitCode};

use dshd_frontend::terminal;
use dshd_sdk::{Error, Result, did_you_mean};

use crate::authoring::{node, python};

fn main() -> ExitCode {
    // Roles come before the parser is built, because a daemon starts dozens of them at once.
    let argument = |at| env::args_os().nth(at).and_then(|text| text.into_string().ok()).unwrap_or_default();
    let outcome = match argument(1).as_str() {
        builtins::ROLE => builtin(&argument(2)),
        dshd_daemon::JANITOR => Ok(dshd_daemon::janitor()),
        dshd_sandbox::ROLE => {
            dshd_sandbox::confine(&(2..env::args_os().len()).map(argument).collect::<Vec<_>>())
        }
        dshd_remote::ROLE => Ok(dshd_remote::serve_far_side()),
        dshd_rewind::worker::ROLE => dshd_rewind::worker::run(),
        dshd_tool_scripts::engine::ROLE => dshd_tool_scripts::engine::run(),
        node::LAUNCHER => node::launch(argument(2).as_ref(), argument(3) == "--manifest"),
        node::STRIPPER => node::strip(argument(2).as_ref()),
        python::LAUNCHER => python::launch(argument(2).as_ref(), argument(3) == "--manifest"),
        _ => commands::run(),
    };
    outcome.unwrap_or_else(|error| {
        terminal::complain(error);
        ExitCode::FAILURE
    })
}

fn builtin(name: &str) -> Result<ExitCode> {
    // It fails if a wrapper or a shell has made this process a leader already.
    _ = dshd_daemon::lead_tree();
    match builtins::PLUGINS.iter().find(|(known, _)| *known == name) {
        Some((_, plugin)) => Ok(plugin.main(name)),
        None => {
            let hint = did_you_mean(name, builtins::PLUGINS.iter().map(|(known, _)| known));
            Err(Error::failed(format!("there is no built-in plugin `{name}`{hint}")))
        }
    }
}

//! `dshd call`.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use dshd_frontend::terminal;
use dshd_sdk::{Context, Error, Json, Result};

use crate::options::Options;

/// Call one method of a service, and print its result
///
/// If the call streams, each item goes to standard error, on a line of its own.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  dshd call sessions.list
  dshd call greeter.greet '{"name": "Ada"}'
  dshd call greeter.greet - < params.json"#)]
pub struct Call {
    #[arg(value_name = "SERVICE.METHOD")]
    method: String,
    /// The params, as a JSON object or array; `-` reads them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    params: String,
    /// The scope to call in, such as `session:ID`
    #[arg(long, value_name = "NAME")]
    scope: Option<String>,
}

impl Call {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let text = match self.params.as_str() {
            "-" => io::read_to_string(io::stdin()).context("standard input")?,
            _ => self.params,
        };
        let params: Json =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the params are not JSON")?;
        if !params.text().starts_with(['{', '[']) {
            return Err(Error::invalid(r#"the params must be a JSON object, such as '{"name": "Ada"}'"#));
        }
        if self.scope.is_some() && params.text().starts_with('[') {
            return Err(Error::invalid(
                "with --scope the params must be an object, in which the scope travels",
            ));
        }
        let result = options.with_daemon(async |daemon| {
            let cx = self.scope.map_or_else(|| daemon.detached(), |scope| daemon.within(scope));
            let mut call = cx.call_raw(&self.method, params);
            while let Some(item) = call.next().await {
                _ = writeln!(io::stderr(), "{}", terminal::safe(item.text()));
            }
            call.await
        });
        let result = result.await?;
        // Building it into a tree would round long numbers, and may fail.
        match result.parse::<serde_json::Value>() {
            Ok(tree) if io::stdout().is_terminal() => terminal::say_json(&tree)?,
            _ => terminal::say(result.text()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

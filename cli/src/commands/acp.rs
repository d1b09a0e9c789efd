//! `dshd acp`.

use std::process::ExitCode;

use dshd_sdk::Result;

use crate::options::Options;

/// Speak the Agent Client Protocol on standard input and output, for Zed and other editors
///
/// It starts the daemon if need be. The editor's sessions are like any other: `dshd attach` joins one.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  In Zed's settings.json:
  "agent_servers": { "dshd": { "type": "custom", "command": "dshd", "args": ["acp"] } }"#)]
pub struct Acp {}

impl Acp {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        dshd_acp::serve(options.service().await?.attended()).await;
        Ok(ExitCode::SUCCESS)
    }
}

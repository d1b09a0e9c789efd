//! `dshd chat` and `dshd attach`.

use std::process::ExitCode;

use dshd_frontend::sessions::{is_listed, pick};
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::ListAgents,
        sessions::{List, Summary},
    },
};

use crate::{
    choice::{Choice, current_directory},
    options::Options,
};

/// Talk with the agent in the terminal. So does `dshd` alone
///
/// It starts the daemon if need be. A turn goes on after you leave; `dshd attach` brings you back.
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  dshd chat
  dshd chat --continue
  dshd chat --permission read-only 'explain this project'")]
pub struct Chat {
    /// A first message
    message: Vec<String>,
    #[command(flatten)]
    choice: Choice,
}

impl Chat {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        need_terminal()?;
        let client = options.service().await?.attended();
        let session = self.choice.open(&client, false).await?;
        self.choice.prepare(&session).await?.without_noticed(&session).await.mention();
        dshd_chat::run(client, session, self.message.join(" ")).await
    }
}

/// Join a session where it is, whichever frontend began it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd attach
  dshd attach k3f9")]
pub struct Attach {
    /// Left out: one that is running, or else the latest, those of this directory first
    id: Option<String>,
}

impl Attach {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        need_terminal()?;
        let client = options.service().await?.attended();
        let all = client.call(List {}).await?;
        let found = match &self.id {
            Some(id) => pick(all, id)?,
            None => {
                let (live, here) = (client.call(ListAgents {}).await?, current_directory().ok());
                let is_running = |id: &String| live.iter().any(|agent| agent.running && agent.session == *id);
                let distance = |found: &Summary| (!is_running(&found.id), Some(&found.cwd) != here.as_ref());
                let nearest = all
                    .into_iter()
                    .filter(|found| is_listed(found) && found.damage.is_none())
                    .min_by_key(distance);
                nearest.ok_or_else(|| {
                    Error::new(Code::NOT_FOUND, "there is no session yet; start one with `dshd chat`")
                })?
            }
        };
        let session = client.attach(&found.id).await?;
        dshd_chat::run(client, session, String::new()).await
    }
}

fn need_terminal() -> Result<()> {
    if dshd_chat::has_terminal() {
        return Ok(());
    }
    Err(Error::failed(
        "this needs a terminal that can move its cursor; in a script or a pipe, use `dshd run`",
    ))
}

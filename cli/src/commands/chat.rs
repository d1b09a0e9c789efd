//! `dshd chat` and `dshd attach`.

use std::process::ExitCode;

use dshd_chat::{Opened, Opener};
use dshd_frontend::sessions::{is_listed, pick};
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::ListAgents,
        sessions::{List, Summary},
    },
    client::{Client, Session},
    home::Home,
};
use futures_util::FutureExt;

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
  dshd chat --resume             Pick a session from a list
  dshd chat --permission read-only 'explain this project'")]
#[command(mut_arg("resume", |arg| arg.num_args(0..=1).default_missing_value("")))]
pub struct Chat {
    /// A first message
    pub message: Vec<String>,
    #[command(flatten)]
    choice: Choice,
}

impl Chat {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        need_terminal()?;
        dshd_chat::run(Home::from_env()?, self.open(options)).await
    }

    async fn open(self, options: &Options) -> Result<Opened> {
        let Self { message, mut choice } = self;
        let client = options.service().await?.attended();
        let pick = choice.resume.take_if(|id| id.is_empty()).map(|_| {
            let (client, choice) = (client.clone(), choice.clone());
            Box::new(move |id| {
                let choice = Choice { resume: Some(id), in_place: true, ..choice };
                async move { open(&client, &choice).await }.boxed_local()
            }) as Opener
        });
        Ok(Opened { session: open(&client, &choice).await?, client, message: message.join(" "), pick })
    }
}

async fn open(client: &Client, choice: &Choice) -> Result<Session> {
    let session = choice.open(client, false).await?;
    choice.prepare(&session).await?.without_noticed(&session).await.mention();
    Ok(session)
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
        dshd_chat::run(Home::from_env()?, self.open(options)).await
    }

    async fn open(self, options: &Options) -> Result<Opened> {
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
        Ok(Opened { client, session, message: String::new(), pick: None })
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

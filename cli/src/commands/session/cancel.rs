//! `dshd session cancel`.

use std::{fs, process::ExitCode, time::Duration};

use dshd_frontend::{sessions::pick, terminal::say};
use dshd_sdk::{
    Code, Connection, Result,
    api::{
        agents::{self, ListAgents, ListWork},
        log::Delivery,
        sessions::{GetState, List},
    },
    home::Home,
};
use tokio::time::timeout;

use crate::options::Options;

/// A daemon that is silent for this long is passed over.
const PATIENCE: Duration = Duration::from_secs(2);

/// End a session's running turn, with its commands, and drop the messages that wait
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd status                    Lists the running turns
  dshd session cancel k3f9")]
pub struct Cancel {
    id: String,
}

impl Cancel {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let work = async |daemon: &Connection| {
            let session = pick(daemon.call(List {}).await?, &self.id)?.id;
            match cancel(daemon, &session).await {
                Err(error) if error.code == Code::CONFLICT => {
                    cancel(&holder_of(&session).await.ok_or(error)?, &session).await
                }
                cancelled => cancelled,
            }
        };
        options.with_daemon(work).await.map(|()| ExitCode::SUCCESS)
    }
}

async fn cancel(daemon: &Connection, id: &str) -> Result<()> {
    let session = || id.to_owned();
    let state = daemon.call(GetState { session: session() }).await?;
    let waiting = state.inbox.iter().filter(|input| input.delivery != Delivery::Inject).count();
    daemon.call(agents::Cancel { session: session() }).await?;
    match (state.turn.is_some(), waiting) {
        (false, 0) => say(format_args!("Session {id} has no running turn.")),
        (true, 0) => say(format_args!("Cancelled the turn of session {id}.")),
        _ => say(format_args!("Cancelled the turn of session {id}, and dropped the messages that waited.")),
    }
    for work in daemon.call(ListWork { session: Some(session()) }).await.unwrap_or_default() {
        say(format_args!("Still running: {work}"));
    }
    Ok(())
}

/// The daemon of this home that has the session open, such as the private one of a `dshd run`.
async fn holder_of(session: &str) -> Option<Connection> {
    let files = fs::read_dir(Home::from_env().ok()?.socket_dir()).ok()?.flatten().map(|file| file.path());
    for socket in files.filter(|path| path.extension().is_some_and(|it| it == "sock")) {
        if let Ok(daemon) = Connection::open(&socket).await
            && let Ok(Ok(agents)) = timeout(PATIENCE, daemon.call(ListAgents {})).await
            && agents.iter().any(|agent| agent.session == session)
        {
            return Some(daemon);
        }
    }
    None
}

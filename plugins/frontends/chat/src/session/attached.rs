//! The session that is displayed.

use dshd_frontend::{
    sessions::each_event,
    view::{
        Transcript,
        text::{ACCENT, DIM, Line},
    },
};
use dshd_sdk::{
    Result,
    api::{
        approval::OpenQuestion,
        sessions::{Followed, GetState},
    },
    client::{Feed, Session},
};
use tokio::sync::watch;

use crate::session::polls::Polls;

/// How many lines of what came before are printed.
const BACKLOG: usize = 2000;

pub struct Attached {
    pub session: Session,
    pub cwd: String,
    pub transcript: Transcript,
    pub feed: Feed,
    pub questions: watch::Receiver<Vec<OpenQuestion>>,
    /// Lines that are yet to be printed.
    pub backlog: Vec<Line>,
    pub polls: Polls,
}

impl Attached {
    /// Reads the log so far, and follows it from there.
    pub async fn to(session: Session) -> Result<Self> {
        let (id, daemon) = (session.id(), session.connection().await?);
        let cwd = daemon.call(GetState { session: id.to_owned() }).await?.cwd;
        let mut transcript = Transcript::kept();
        transcript
            .block(vec![Line::new("dshd", ACCENT.bold()).with(format!(" · {cwd} · session {id}"), DIM)]);
        let mut backlog = transcript.take();

        let mut next = 0;
        each_event(&daemon, id, &[], |event| {
            next = event.seq + 1;
            transcript.feed(Followed::Event(event));
            Ok(())
        })
        .await?;
        if transcript.entries.skip_to_last(BACKLOG) {
            backlog.push(Line::new("… ctrl-o shows the start", DIM));
        }
        transcript.subagents.are_read = true;
        let (feed, questions) = (session.follow(next), session.questions());
        Ok(Self { feed, questions, session, cwd, transcript, backlog, polls: Polls::default() })
    }
}

//! The session that is displayed.

use std::collections::VecDeque;

use dshd_frontend::{
    sessions::each_event,
    view::{
        Detail, Transcript,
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

/// How many lines of what came before are printed.
const BACKLOG: usize = 2000;

pub struct Attached {
    pub session: Session,
    pub transcript: Transcript,
    pub feed: Feed,
    pub questions: watch::Receiver<Vec<OpenQuestion>>,
    /// Lines that are yet to be printed.
    pub backlog: Vec<Line>,
}

impl Attached {
    /// Reads the log so far, and follows it from there.
    pub async fn to(session: Session) -> Result<Self> {
        let (id, daemon) = (session.id(), session.connection().await?);
        let cwd = daemon.call(GetState { session: id.to_owned() }).await?.cwd;
        let mut transcript = Transcript::new(Detail { dialogue: true, reasoning: true, full: false });
        transcript
            .block(vec![Line::new("dshd", ACCENT.bold()).with(format!(" · {cwd} · session {id}"), DIM)]);
        let mut backlog = transcript.take();

        let (mut lines, mut next, mut is_cut) = (VecDeque::new(), 0, false);
        each_event(&daemon, id, &[], |event| {
            next = event.seq + 1;
            transcript.feed(Followed::Event(event));
            lines.extend(transcript.take());
            is_cut |= lines.drain(..lines.len().saturating_sub(BACKLOG)).count() > 0;
            Ok(())
        })
        .await?;
        backlog.extend(is_cut.then(|| Line::new(format!("… `dshd session show {id}` has the start"), DIM)));
        backlog.extend(lines);
        Ok(Self { feed: session.follow(next), questions: session.questions(), session, transcript, backlog })
    }
}

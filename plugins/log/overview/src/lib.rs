//! Tells which sessions need the user.
//!
//! Only the read marks are its own: a file for each session, which holds the number of the last turn that the user
//! has seen. An open session with no mark is unread. A closed one is unread only while it has a mark that is behind.

use std::{collections::BTreeSet, fs, path::PathBuf};

use dshd_sdk::{
    Code, Cx, Declare, NoConfig, Plugin, Result,
    api::{
        agents::{ListAgents, LiveAgent},
        approval::{Attach, IsAttended, OpenQuestion},
        overview::{ActiveSession, ActiveStatus, GetOverview, MarkRead},
        sessions::{DAMAGED, GetState, State},
    },
    kernel::Initialize,
};
use futures_util::future::try_join_all;

const LAST_WORDS_BYTES: usize = 1000;

pub struct Overview {
    marks: PathBuf,
}

impl Plugin for Overview {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["agents", "sessions"]).optional(&["approval"]);
        declare.serve(Self::list).serve(Self::mark_read);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        let marks = init.data_dir.join("read");
        fs::create_dir_all(&marks)?;
        Ok(Self { marks })
    }
}

impl Overview {
    async fn list(&self, cx: Cx, _: GetOverview) -> Result<Vec<ActiveSession>> {
        let live = cx.call(ListAgents {}).await?;
        let questions = cx.call(Attach { session: None }).next().await.unwrap_or_default();
        let open = live.iter().filter(|agent| agent.parent.is_none()).map(|agent| agent.session.clone());
        let marked = fs::read_dir(&self.marks)?.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let sessions: BTreeSet<String> = open.chain(marked).collect();
        let all = sessions.into_iter().map(|session| self.describe(&cx, session, &live, &questions));
        let mut all: Vec<_> = try_join_all(all).await?.into_iter().flatten().collect();
        all.sort_by_key(|found| found.status);
        Ok(all)
    }

    /// `None` for a session that is closed and read, or is gone. Its mark is removed then.
    async fn describe(
        &self,
        cx: &Cx,
        session: String,
        live: &[LiveAgent],
        questions: &[OpenQuestion],
    ) -> Result<Option<ActiveSession>> {
        let state = match cx.call(GetState { session: session.clone() }).await {
            Err(error) if matches!(error.code, Code::NOT_FOUND | Code::INVALID_PARAMS | DAMAGED) => {
                return Ok(self.forget(&session));
            }
            state => state?,
        };
        let is_own = |id: &str| root_of(id, live) == session;
        let questions: Vec<_> = questions.iter().filter(|open| is_own(&open.session)).cloned().collect();
        let is_attended = async || cx.call(IsAttended { session: session.clone() }).await.unwrap_or(false);
        let status = if !questions.is_empty() {
            ActiveStatus::Waiting
        } else if live.iter().any(|agent| agent.running && is_own(&agent.session)) {
            ActiveStatus::Running
        } else if state.turns > self.mark_of(&session) && !is_attended().await {
            ActiveStatus::Unread
        } else if live.iter().any(|agent| agent.session == session) {
            ActiveStatus::Idle
        } else {
            return Ok(self.forget(&session));
        };
        let outcome = state.ended.as_ref().map(|end| end.outcome);
        let last_words = state.ended.and_then(|end| end.reply.or(end.error.map(|error| error.message)));
        let last_words = last_words.map(|text| text[..text.floor_char_boundary(LAST_WORDS_BYTES)].to_owned());
        Ok(Some(ActiveSession { session, status, questions, outcome, last_words }))
    }

    async fn mark_read(&self, cx: Cx, MarkRead { session }: MarkRead) -> Result<()> {
        // This also proves that the id is a session's, and so is fit for a file's name.
        let State { turns, turn, .. } = cx.call(GetState { session: session.clone() }).await?;
        let is_open = cx.call(ListAgents {}).await?.iter().any(|agent| agent.session == session);
        if is_open {
            fs::write(self.marks.join(session), (turns - u32::from(turn.is_some())).to_string())?;
        } else {
            self.forget(&session);
        }
        Ok(())
    }

    fn mark_of(&self, session: &str) -> u32 {
        fs::read_to_string(self.marks.join(session)).ok().and_then(|turn| turn.parse().ok()).unwrap_or(0)
    }

    fn forget(&self, session: &str) -> Option<ActiveSession> {
        _ = fs::remove_file(self.marks.join(session));
        None
    }
}

fn root_of<'a>(session: &'a str, live: &'a [LiveAgent]) -> &'a str {
    let parent = live.iter().find(|agent| agent.session == session).and_then(|agent| agent.parent.as_deref());
    parent.map_or(session, |parent| root_of(parent, live))
}

//! Tells which sessions need the user. Only the read marks are its own.

mod marks;
mod standings;

use std::{collections::BTreeSet, time::Duration};

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::{ListAgents, ListRunningTurns, LiveAgent, RunningTurn},
        approval::{Attach, IsAttended, OpenQuestion},
        log::Outcome,
        overview::{ActiveSession, ActiveStatus, GetOverview, MarkRead, OverviewUpdate, WatchOverview},
        sessions::{DAMAGED, GetState},
    },
    draining,
    kernel::Initialize,
};
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use crate::{
    marks::Marks,
    standings::{Standing, Standings},
};

/// Nothing tells of a session that is opened, closed or attached to, so a watcher looks this often.
const PAUSE: Duration = Duration::from_secs(2);

/// The same just after a change, since an agent comes to rest a moment after its log.
const SHORT_PAUSE: Duration = Duration::from_millis(200);

/// Changes that come this close together are looked at once.
const GATHER: Duration = Duration::from_millis(30);

/// An `approval` that is silent for this long has no question that could be answered.
const MAX_WAIT: Duration = Duration::from_secs(2);

pub struct Overview {
    marks: Marks,
    standings: Standings,
}

/// What the other services say at one moment.
struct Now<'a> {
    live: Vec<LiveAgent>,
    running: Vec<RunningTurn>,
    questions: &'a [OpenQuestion],
    /// The user has the overview on show.
    is_watched: bool,
}

impl Plugin for Overview {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["agents", "sessions"]).optional(&["approval"]);
        declare.serve(Self::list).serve(Self::watch).serve(Self::mark_read);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { marks: Marks::new(init.data_dir.join("read"))?, standings: Standings::default() })
    }

    async fn activate(&'static self, _: Cx) -> Result<()> {
        self.standings.reset();
        Ok(())
    }
}

impl Overview {
    /// Released clients parse only four states, so `Failed` and `Interrupted` are `Unread` here. The outcome
    /// tells them apart.
    async fn list(&'static self, cx: Cx, _: GetOverview) -> Result<Vec<ActiveSession>> {
        let questions = cx.call(Attach::default()).next().await.unwrap_or_default();
        let mut sessions = self.look(&cx, &questions, false).await?.sessions;
        for found in &mut sessions {
            if matches!(found.status, ActiveStatus::Failed | ActiveStatus::Interrupted) {
                found.status = ActiveStatus::Unread;
            }
        }
        Ok(sessions)
    }

    async fn watch(&'static self, cx: Cx, _: WatchOverview) -> Result<()> {
        let replaced = || Err(Error::new(Code::AGAIN, "`overview` is being replaced; call again"));
        draining().run_until_cancelled(self.stream(&cx)).await.unwrap_or_else(replaced)
    }

    async fn stream(&'static self, cx: &Cx) -> Result<()> {
        let (mut changes, mut shown, mut pause) = (self.standings.changes.subscribe(), None, PAUSE);
        loop {
            // The call ends if `approval` restarts, and at once if it is disabled.
            let mut attach = cx.call(Attach::default());
            let first = timeout(MAX_WAIT, attach.next()).await.ok().flatten();
            let (is_attached, mut questions) = (first.is_some(), first.unwrap_or_default());
            loop {
                changes.mark_unchanged();
                let update = self.look(cx, &questions, true).await?;
                if shown.as_ref() != Some(&update) {
                    cx.progress(shown.insert(update)).await?;
                }
                tokio::select! {
                    open = attach.next(), if is_attached => match open {
                        Some(open) => questions = open,
                        None => break,
                    },
                    _ = changes.changed() => pause = SHORT_PAUSE,
                    () = sleep(pause) => pause = PAUSE,
                }
                sleep(GATHER).await;
                if !is_attached {
                    break;
                }
            }
        }
    }

    async fn look(
        &'static self,
        cx: &Cx,
        questions: &[OpenQuestion],
        is_watched: bool,
    ) -> Result<OverviewUpdate> {
        self.standings.follow(cx);
        let (live, running) = (cx.call(ListAgents {}), cx.call(ListRunningTurns {}));
        let now = Now { live: live.await?, running: running.await?, questions, is_watched };
        let tops = now.live.iter().filter(|agent| agent.parent.is_none());
        let mut sessions: BTreeSet<String> = tops.map(|agent| agent.session.clone()).collect();
        let closed = self.marks.closed(&sessions)?;
        sessions.extend(closed);
        let all = try_join_all(sessions.into_iter().map(|session| self.describe(cx, session, &now))).await?;
        let mut sessions: Vec<_> = all.into_iter().flatten().collect();
        sessions.sort_by_key(|found| found.status);
        Ok(OverviewUpdate { sessions, agents: now.live })
    }

    /// `None` for a session that is closed and read, or is gone. Its mark is removed then.
    async fn describe(&self, cx: &Cx, session: String, now: &Now<'_>) -> Result<Option<ActiveSession>> {
        let standing = match self.standings.of(cx, &session).await {
            Err(error) if matches!(error.code, Code::NOT_FOUND | Code::INVALID_PARAMS | DAMAGED) => {
                self.marks.remove(&session);
                return Ok(None);
            }
            standing => standing?,
        };
        let is_own = |open: &&OpenQuestion| root_of(&open.session, &now.live) == session;
        let questions: Vec<_> = now.questions.iter().filter(is_own).cloned().collect();
        let started = now.running.iter().find(|turn| turn.session == session).map(|turn| turn.started);
        let is_open = now.live.iter().any(|agent| agent.session == session);
        let (mark, ended) = (self.marks.get(&session), standing.ended_turns());
        let is_seen = async || {
            let asked = IsAttended { session: session.clone(), in_foreground: true };
            is_open && cx.call(asked).await.unwrap_or(false)
        };

        let mut is_read = mark.unwrap_or(0) >= ended;
        if !is_read && is_seen().await {
            is_read = true;
            // That frontend may close the session without a word.
            if mark.is_some() {
                cx.warn_on_error("cannot move a read mark", self.marks.set(&session, ended));
            }
        }
        if now.is_watched && mark.is_none() && standing.is_busy && !is_seen().await {
            cx.warn_on_error("cannot write a read mark", self.marks.set(&session, ended));
        }
        let activity = Activity { is_open, asks: !questions.is_empty(), runs: started.is_some(), is_read };
        let Some(status) = status_of(&standing, activity) else {
            self.marks.remove(&session);
            return Ok(None);
        };
        let Standing { turns: turn, outcome, last_words, .. } = standing;
        Ok(Some(ActiveSession { session, status, questions, turn, started, outcome, last_words }))
    }

    async fn mark_read(&self, cx: Cx, MarkRead { session, turn }: MarkRead) -> Result<()> {
        // This also proves that the id is a session's.
        let standing = Standing::from(cx.call(GetState { session: session.clone() }).await?);
        let is_open = cx.call(ListAgents {}).await?.iter().any(|agent| agent.session == session);
        let seen = standing.ended_turns().min(turn.unwrap_or(u32::MAX));
        let seen = seen.max(self.marks.get(&session).unwrap_or(0));
        if is_open || seen < standing.turns {
            self.marks.set(&session, seen)?;
        } else {
            self.marks.remove(&session);
        }
        self.standings.changes.send_replace(());
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Activity {
    is_open: bool,
    asks: bool,
    /// It or a subagent has a turn, as `agents.turns` says.
    runs: bool,
    is_read: bool,
}

fn status_of(
    standing: &Standing,
    Activity { is_open, asks, runs, is_read }: Activity,
) -> Option<ActiveStatus> {
    Some(match standing.outcome {
        _ if asks => ActiveStatus::Waiting,
        // Between two turns, or about to go on after a restart, it has not finished.
        _ if runs || (is_open && standing.is_busy) => ActiveStatus::Running,
        _ if standing.has_turn => ActiveStatus::Interrupted,
        Some(Outcome::Failed) if !is_read => ActiveStatus::Failed,
        _ if !is_read => ActiveStatus::Unread,
        _ if is_open => ActiveStatus::Idle,
        _ => return None,
    })
}

fn root_of<'a>(session: &'a str, live: &'a [LiveAgent]) -> &'a str {
    let parent = live.iter().find(|agent| agent.session == session).and_then(|agent| agent.parent.as_deref());
    parent.map_or(session, |parent| root_of(parent, live))
}

#[cfg(test)]
mod tests {
    use ActiveStatus::{Failed, Idle, Interrupted, Running, Unread, Waiting};

    use super::*;

    #[test]
    fn a_session_is_finished_only_once_its_log_says_so() {
        let ended = |outcome| Standing { turns: 1, outcome: Some(outcome), ..Standing::default() };
        let (done, failed) = (ended(Outcome::Completed), ended(Outcome::Failed));
        let queued = Standing { is_busy: true, ..done.clone() };
        let in_turn = Standing { turns: 2, has_turn: true, is_busy: true, ..Standing::default() };
        let (closed, open) = (Activity::default(), Activity { is_open: true, ..Activity::default() });
        for (standing, activity, status) in [
            (&in_turn, Activity { asks: true, runs: true, ..open }, Some(Waiting)),
            (&in_turn, open, Some(Running)),
            (&queued, open, Some(Running)),
            (&done, Activity { runs: true, ..open }, Some(Running)),
            (&in_turn, closed, Some(Interrupted)),
            (&in_turn, Activity { is_read: true, ..closed }, Some(Interrupted)),
            (&done, closed, Some(Unread)),
            (&failed, open, Some(Failed)),
            (&failed, Activity { is_read: true, ..open }, Some(Idle)),
            (&failed, Activity { is_read: true, ..closed }, None),
        ] {
            assert_eq!(status_of(standing, activity), status);
        }
    }
}

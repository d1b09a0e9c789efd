//! Follows the session until the task is done: its turn, and the turns that its subagents' reports start.

use std::time::Duration;

use dshd_budget::Ledger;
use dshd_frontend::sessions::in_scope;
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::scope_of,
        llm::Resolve,
        log::LogEvent,
        sessions::{Followed, GetState},
        subagents::ListSubagents,
        terms::TermReached,
    },
    client::{Feed, Session, Stall},
};
use futures_util::future::OptionFuture;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{Run, asker, awaited::Awaited, progress::Progress, report::Report};

const FRAME: Duration = Duration::from_millis(50);

const WINDOW_WAIT: Duration = Duration::from_secs(2);

pub struct Watch<'a> {
    session: &'a Session,
    feed: Feed,
    /// The position of the next event.
    next: u64,
    awaited: Awaited,
    stall: Stall,
    progress: Progress,
    ledger: Ledger,
}

impl<'a> Watch<'a> {
    pub fn new(session: &'a Session, from: u64, input: &str, flags: &Run) -> Self {
        let (awaited, progress, ledger) =
            (Awaited::new(input), Progress::new(flags), Ledger::new(session.id()));
        Self {
            session,
            feed: session.follow(from),
            next: from,
            awaited,
            stall: Stall::default(),
            progress,
            ledger,
        }
    }

    /// A session with a past may have subagents at work that this run has not seen start.
    pub async fn until_done(&mut self, has_past: bool) -> Result<()> {
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut waiting, mut reported_by) = (None, None);
        while !self.awaited.has_failed() {
            if !self.awaited.is_answered() {
                (waiting, reported_by) = (None, None);
            } else if !(has_past || self.awaited.has_delegated)
                || reported_by.is_some_and(|at| self.next > at)
            {
                break;
            } else if waiting.is_none() && reported_by.is_none() {
                self.progress.waits_for(self.awaited.tasks.len());
                waiting = Some(Box::pin(until_reported(self.session)));
            }
            tokio::select! {
                item = self.feed.next() => self.take(item?)?,
                Some(reported) = OptionFuture::from(waiting.as_mut()) => match reported {
                    Ok(position) => (waiting, reported_by) = (None, Some(position)),
                    Err(error) if self.awaited.has_delegated => {
                        return Err(Error::failed(format!("the subagents did not finish: {error}")));
                    }
                    Err(_) => break,
                },
                _ = frames.tick() => {
                    self.progress.draw();
                    let oldest = self.session.questions().borrow().first().cloned();
                    if let Some(open) = oldest {
                        asker::ask(self.session, &open, &mut self.progress.screen).await?;
                    }
                }
            }
        }
        if let Some(model) = self.progress.model().filter(|_| !self.awaited.has_failed()) {
            let resolve =
                async { in_scope(self.session).await?.call(Resolve { model: Some(model), env: None }).await };
            // The answer is there, so this must not hold it back for long.
            let resolved = timeout(WINDOW_WAIT, resolve).await.ok().and_then(Result::ok);
            self.progress.window = resolved.and_then(|model| model.context_window);
        }
        Ok(())
    }

    /// Shows the rest of a turn that has been ended.
    pub async fn catch_up(&mut self) -> Result<()> {
        let last = self.session.call(GetState { session: self.session.id().to_owned() }).await?.seq;
        while self.next <= last && !self.awaited.is_answered() {
            let item = self.feed.next().await?;
            self.take(item)?;
        }
        Ok(())
    }

    /// Prints the answer, unless the watch ended with an error.
    pub fn conclude(self, watched: Result<()>, report: &mut Report) -> Result<()> {
        let Awaited { end, goal, reached, .. } = self.awaited;
        let mut end = watched.and(end.unwrap_or_else(|| Err(Error::cancelled())));
        // A time-out may end only subagents, and then the last reply is not the answer.
        if let Some(reached) = &reached {
            end = Err(Error::failed(&reached.message));
        }
        (report.goal, report.reached) = (goal, reached);
        report.spending = self.ledger.spending();
        report.has_all_spending &= !self.ledger.has_delegated();
        self.progress.conclude(report, end)
    }

    fn take(&mut self, item: Followed) -> Result<()> {
        let is_trailing = self.awaited.is_answered() && self.awaited.tasks.is_empty();
        let was_stalled = self.stall.is_waiting();
        self.stall.check(&item)?;
        if self.stall.is_waiting() && !was_stalled {
            self.progress.waits_for_log();
        }
        if let Followed::Event(event) = &item {
            self.next = event.seq + 1;
            // An event that cannot be read is skipped here too.
            _ = self.ledger.take(event);
            if event.kind == TermReached::TYPE {
                event.data.parse().into_iter().for_each(|reached| self.awaited.reach(reached));
            }
            event.record().into_iter().flatten().for_each(|record| self.awaited.take(record));
        }
        self.progress.feed(item, is_trailing && self.awaited.is_answered());
        Ok(())
    }
}

/// Waits until no subagent is at work. Gives a position by which the log has all their reports.
async fn until_reported(session: &Session) -> Result<u64> {
    loop {
        let daemon = session.connection().await?;
        match daemon.within(scope_of(session.id())).call(ListSubagents { wait: true }).await {
            Ok(_) => return Ok(session.call(GetState { session: session.id().to_owned() }).await?.seq),
            Err(error) if error.code == Code::DISCONNECTED => _ = daemon.closed().await,
            Err(error) if error.is_interruption() || error.code == Code::CANCELLED => {}
            Err(error) => return Err(error),
        }
    }
}

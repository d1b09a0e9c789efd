//! What the session's log does not tell: which jobs run, and what its subagents do. It is asked for only
//! while there may be any.

use std::time::{Duration, Instant};

use dshd_frontend::{sessions::work_of, view::Reading};
use dshd_sdk::api::{agents::Work, sessions::Read};
use futures_util::future::join_all;

use crate::Chat;

/// The time between the frames of the spinner, and between two polls of each kind.
const SPIN: Duration = Duration::from_millis(100);
const SUBAGENTS: Duration = Duration::from_millis(250);
const JOBS: Duration = Duration::from_secs(1);

/// How many logs are read at once.
const READINGS: usize = 32;

#[derive(Default)]
pub struct Polls {
    /// The jobs, terminals and their like that run.
    pub work: Vec<Work>,
    /// How many calls had left something running when that list was asked for.
    listed: usize,
    jobs: Poll,
    subagents: Poll,
}

#[derive(Default)]
struct Poll {
    is_open: bool,
    last: Option<Instant>,
}

impl Poll {
    /// Whether it is time, in which case the caller must ask.
    fn begin(&mut self, is_urgent: bool, pause: Duration) -> bool {
        let is_due = !self.is_open && (is_urgent || self.last.is_none_or(|last| last.elapsed() >= pause));
        if is_due {
            (self.is_open, self.last) = (true, Some(Instant::now()));
        }
        is_due
    }
}

impl Chat {
    /// The time between frames while nothing comes in. `None` if they would all be the same.
    pub(crate) fn pace(&self) -> Option<Duration> {
        match &self.on.transcript {
            transcript if transcript.running.is_some() => Some(SPIN),
            _ if self.asking.is_some() || self.commands.is_active() => Some(SPIN),
            transcript if transcript.subagents.running() > 0 => Some(SUBAGENTS),
            _ => (!self.on.polls.work.is_empty()).then_some(JOBS),
        }
    }

    /// Starts the polls that are due. It is called for each frame.
    pub(crate) fn poll(&mut self) {
        let (transcript, polls) = (&self.on.transcript, &mut self.on.polls);
        let left_running = transcript.left_running + transcript.subagents.left_running();
        let has_new = left_running != polls.listed;
        let lists = (has_new || !polls.work.is_empty()) && polls.jobs.begin(has_new, JOBS);
        let readings: Vec<_> = transcript.subagents.readings().take(READINGS).collect();
        if !readings.is_empty() && polls.subagents.begin(transcript.subagents.is_behind(), SUBAGENTS) {
            self.read_subagents(readings);
        }
        if lists {
            self.on.polls.listed = left_running;
            self.list_work();
        }
    }

    fn list_work(&self) {
        let (session, id) = (self.session(), self.on.session.id().to_owned());
        self.spawn_job(async move { work_of(&session).await }, move |chat, work| {
            if chat.on.session.id() == id {
                let polls = &mut chat.on.polls;
                polls.jobs.is_open = false;
                // After a failure the old list stays, and so it is asked for again.
                if let Ok(mut work) = work {
                    work.retain(|work| work.kind != Work::TURN && work.kind != Work::SUBAGENT);
                    polls.work = work;
                }
            }
        });
    }

    fn read_subagents(&self, readings: Vec<Reading>) {
        let (session, id) = (self.session(), self.on.session.id().to_owned());
        let read = move |reading: Reading| {
            let session = session.clone();
            async move {
                let page = Read { session: reading.session.clone(), from: reading.from, ..Read::default() };
                (session.call(page).await, reading)
            }
        };
        self.spawn_job(join_all(readings.into_iter().map(read)), move |chat, pages| {
            if chat.on.session.id() == id {
                chat.on.polls.subagents.is_open = false;
                for (page, reading) in pages {
                    chat.on.transcript.subagents.read(&reading, page);
                }
            }
        });
    }
}

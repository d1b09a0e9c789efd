//! The user's hold on background jobs and terminals: `insight.jobs` and its kin, and `/jobs`.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Data, Declare, Error, Result,
    api::{
        agents::{ListAgents, ListWork, Send, Withdraw},
        commands::{CommandLine, CommandOutcome},
        content::Block,
        insight::{BackgroundJob, FollowJob, GetJob, JobRequest, JobSource, ListJobs, StopJob, WatchJobs},
        log::Delivery,
    },
    did_you_mean, draining,
};
use tokio::time::sleep;

use crate::{Insight, command, processes, text::one_line, within};

const USAGE: &str = "[ID | stop [ID|all]]";

/// How many of a job's last lines `/jobs ID` shows.
const LINES: usize = 40;

/// The sources do not tell of changes, so they are asked this often while a client watches.
const LIST_EVERY: Duration = Duration::from_secs(1);
const OUTPUT_EVERY: Duration = Duration::from_millis(200);

pub fn declare(declare: &mut Declare<Insight>) {
    declare.serve(async |_, cx, ListJobs { session }| jobs(&cx, &session).await);
    declare.serve(async |_, cx, GetJob { session, id }| {
        exactly(&cx, &session, &id).await?.ask(&cx, false).await
    });
    declare.serve(async |_, cx, StopJob { session, id }| exactly(&cx, &session, &id).await?.stop(&cx).await);
    declare.serve(async |_, cx, WatchJobs { session }| {
        stream_changes(&cx, LIST_EVERY, async || jobs(&cx, &session).await, |_| false).await
    });
    declare.serve(async |_, cx, FollowJob { session, id }| {
        let found = exactly(&cx, &session, &id).await?;
        // A process that was left running has no output to follow.
        let is_last = |job: &BackgroundJob| job.end.is_some() || found.source.is_none();
        stream_changes(&cx, OUTPUT_EVERY, async || found.ask(&cx, false).await, is_last).await
    });
    let command = command("List the background jobs, show one's output, or stop it");
    declare.contribute("jobs", command.with_usage(USAGE.to_owned()), run);
}

struct Found {
    /// The name of its contribution. A process that a command has left running has none.
    source: Option<String>,
    job: BackgroundJob,
}

async fn stream_changes<T: Data + PartialEq>(
    cx: &Cx,
    every: Duration,
    read: impl AsyncFn() -> Result<T>,
    is_last: impl Fn(&T) -> bool,
) -> Result<()> {
    let mut sent = None;
    loop {
        let now = read().await?;
        if sent.as_ref() != Some(&now) {
            cx.progress(&now).await?;
        }
        if is_last(sent.insert(now)) {
            return Ok(());
        }
        let waited = draining().run_until_cancelled(sleep(every)).await;
        waited.ok_or_else(|| Error::new(Code::AGAIN, "`insight` is being replaced; call again"))?;
    }
}

async fn jobs(cx: &Cx, session: &str) -> Result<Vec<BackgroundJob>> {
    Ok(list(cx, session).await?.into_iter().map(|found| found.job).collect())
}

/// A program gives a whole id. Taken as the start of one, that of a process which has ended could name another.
async fn exactly(cx: &Cx, session: &str, id: &str) -> Result<Found> {
    let found = list(cx, session).await?.into_iter().find(|found| found.job.id == id);
    found.ok_or_else(|| Error::invalid(format!("there is no job `{id}`; it may have ended")))
}

/// The session's own come first, then its subagents'.
async fn list(cx: &Cx, session: &str) -> Result<Vec<Found>> {
    let (agents, mut sessions, mut all) =
        (cx.call(ListAgents {}).await?, vec![session.to_owned()], Vec::new());
    while let Some(next) = sessions.pop() {
        let children = agents.iter().filter(|agent| agent.parent.as_ref() == Some(&next));
        sessions.extend(children.map(|agent| agent.session.clone()));
        match of_one(&within(cx, &next), &next).await {
            // A subagent may have finished just now.
            Err(error) if error.code == Code::SCOPE_CLOSED && next != session => {}
            found => all.extend(found?),
        }
    }
    let work = cx.call(ListWork { session: Some(session.to_owned()) }).await?;
    all.extend(work.into_iter().filter_map(processes::as_job).map(|job| Found { source: None, job }));
    Ok(all)
}

async fn of_one(cx: &Cx, session: &str) -> Result<Vec<Found>> {
    let (request, mut all) = (JobRequest::new(session), Vec::new());
    for source in cx.contributions::<JobSource>().await? {
        let jobs = cx.invoke::<JobSource>(&source.name, &request).await?;
        all.extend(jobs.into_iter().map(|job| Found { source: Some(source.name.clone()), job }));
    }
    Ok(all)
}

/// The start of an id will do, with or without the word before its dash.
fn find<'a>(all: &'a [Found], typed: &str) -> Result<&'a Found> {
    let fits = |Found { job, .. }: &&Found| {
        job.id.starts_with(typed) || job.id.split_once('-').is_some_and(|(_, rest)| rest.starts_with(typed))
    };
    let exact = all.iter().find(|found| found.job.id == typed);
    match (exact, &Vec::from_iter(all.iter().filter(fits))[..]) {
        (Some(found), _) | (None, &[found]) => Ok(found),
        (None, []) => {
            let words = all.iter().map(|found| found.job.id.as_str()).chain(["stop"]);
            let hint = Some(did_you_mean(typed, words)).filter(|hint| !hint.is_empty());
            Err(Error::invalid(format!(
                "there is no job `{typed}`{}",
                hint.as_deref().unwrap_or("; /jobs lists them")
            )))
        }
        (None, several) => {
            let ids = Vec::from_iter(several.iter().map(|found| found.job.id.as_str())).join(", ");
            Err(Error::invalid(format!("`{typed}` fits several jobs; name one of {ids}")))
        }
    }
}

impl Found {
    async fn ask(&self, cx: &Cx, stop: bool) -> Result<BackgroundJob> {
        let BackgroundJob { session, id, .. } = &self.job;
        let Some(source) = &self.source else {
            return if stop {
                processes::stop(&within(cx, session), &self.job).await
            } else {
                Ok(self.job.clone())
            };
        };
        let request = JobRequest { session: session.clone(), id: Some(id.clone()), stop };
        let job = within(cx, session).invoke::<JobSource>(source, &request).await?.pop();
        job.ok_or_else(|| Error::failed(format!("{id} has ended and is forgotten")))
    }

    async fn stop(&self, cx: &Cx) -> Result<BackgroundJob> {
        let BackgroundJob { session, id, command, end: None, .. } = &self.job else {
            return self.ask(cx, false).await;
        };
        // The note goes first. A model that waits for the job would otherwise see it die, and start it again.
        let (cx, key) = (cx.detached(), format!("stopped:{id}"));
        let text = format!("The user has stopped {id}: {command}\nDo not start it again unless they ask.");
        let note =
            Send::new(session, vec![Block::text(text)]).with_key(key.clone()).with_source("jobs".to_owned());
        cx.call(note.with_delivery(Delivery::Inject)).await?;
        let stopped = self.ask(&cx, true).await;
        if stopped.is_err() {
            cx.warn_on_error(
                "cannot take a note back",
                cx.call(Withdraw { session: session.clone(), key }).await,
            );
        }
        stopped
    }
}

async fn run(
    _: &Insight,
    cx: Cx,
    CommandLine { session, arguments, .. }: CommandLine,
) -> Result<CommandOutcome> {
    let all = list(&cx, &session).await?;
    let running = Vec::from_iter(all.iter().filter(|found| found.job.end.is_none()));
    let doomed = match Vec::from_iter(arguments.split_whitespace())[..] {
        [] => return Ok(CommandOutcome::text(overview(&all, &session))),
        ["stop" | "kill"] if running.len() > 1 => {
            return Err(Error::invalid("several jobs are running; use /jobs stop ID, or /jobs stop all"));
        }
        ["stop" | "kill"] | ["stop" | "kill", "all"] => running,
        ["stop" | "kill", id] => vec![find(&all, id)?],
        [id] => {
            let job = find(&all, id)?.ask(&cx, false).await?;
            return Ok(CommandOutcome::text(format!("{}\n\n{}", describe(&job, &session), latest(&job))));
        }
        _ => return Err(Error::invalid(format!("use /jobs {USAGE}"))),
    };
    let mut lines = Vec::from_iter(doomed.is_empty().then(|| "No job is running.".to_owned()));
    for found in doomed {
        let BackgroundJob { id, command, .. } = found.stop(&cx).await?;
        lines.push(match &found.job.end {
            Some(end) => format!("{id} had ended already ({end})."),
            None => format!("Stopped {id}; the agent is told.\n  {}", one_line(&command)),
        });
    }
    Ok(CommandOutcome::text(lines.join("\n")))
}

fn overview(all: &[Found], session: &str) -> String {
    if all.is_empty() {
        return "There are no jobs.".to_owned();
    }
    let rows = Vec::from_iter(all.iter().map(|found| describe(&found.job, session))).join("\n");
    format!("{rows}\n\n/jobs ID shows its output.\n/jobs stop ID ends it.")
}

fn describe(BackgroundJob { session, id, command, end, .. }: &BackgroundJob, own: &str) -> String {
    let whose = if session == own { "" } else { ", a subagent's" };
    format!("{id}  {}{whose}\n  {}", end.as_deref().unwrap_or("running"), one_line(command))
}

fn latest(job: &BackgroundJob) -> String {
    let lines = Vec::from_iter(job.output.as_deref().unwrap_or_default().trim_end().lines());
    match lines.len() {
        0 if job.output.is_none() => "(A command has left it running, so its output is not kept.)".to_owned(),
        0 => "(no output)".to_owned(),
        1..=LINES => lines.join("\n"),
        count => format!("(its last {LINES} lines)\n{}", lines[count - LINES..].join("\n")),
    }
}

//! Background jobs. Each is one streaming call to `subprocess`, which ends with its scope.

use std::{cell::RefCell, rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Result, Shown,
    api::{
        agents::{self, ListWork, Work},
        content::Block,
        insight::{BackgroundJob, JobRequest},
        log::{Delivery, TurnStart},
        scope::AnyScope,
    },
    kernel::{Level, Reason},
    spawn, tool, wire,
};
use tokio::{
    sync::{Mutex, Notify, oneshot, watch},
    time::timeout,
};

use crate::{
    Bash,
    process::Process,
    report::{describe_exit, report},
    time_limit,
    unread::Unread,
};

/// Starts the id of a job, which is also the key of the input that tells of its end.
const PREFIX: &str = "job-";

/// How much of a command a list or a notice quotes.
const QUOTED_CHARS: usize = 100;

pub struct Job {
    /// Detached, in the scope that the job belongs to.
    cx: Cx,
    id: String,
    command: String,
    unread: Mutex<Unread>,
    /// How it ended. While a call watches this, the agent needs no notice.
    end: watch::Sender<Option<String>>,
    kill: Notify,
    /// The texts that calls wait for.
    awaited: RefCell<Vec<(String, oneshot::Sender<()>)>>,
}

#[wire]
pub struct JobState {
    id: String,
    command: String,
    /// How it ended. Absent while it runs.
    end: Option<String>,
    /// What it has printed since it was last asked.
    output: Option<String>,
}

impl Bash {
    pub(crate) async fn make_room_for_job(&'static self, cx: &Cx) -> Result<()> {
        let limit = self.config.max_jobs;
        if self.jobs_of(cx).iter().filter(|job| job.is_running()).count() >= limit {
            return Err(Error::new(Code::LIMIT, format!("{limit} jobs are running; end one with job_kill")));
        }
        self.stay_running(cx).await
    }

    /// Gives the job's id.
    pub(crate) fn add_job(&'static self, cx: &Cx, command: &str, process: Process, unread: Unread) -> String {
        let (cx, limit, command) =
            (cx.detached(), self.config.max_jobs, command.chars().take(QUOTED_CHARS).collect());
        // Random, so that an id from before a restart names no other job.
        let id =
            format!("{PREFIX}{}", std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect::<String>());
        let (unread, awaited) = (unread.into(), RefCell::default());
        let (end, kill) = (watch::Sender::new(None), Notify::new());
        let job = Rc::new(Job { cx, id: id.clone(), command, unread, end, kill, awaited });
        let ended: Vec<_> =
            self.jobs_of(&job.cx).into_iter().filter(|job| job.is_finished_and_read()).collect();
        let forgotten = &ended[..ended.len().saturating_sub(limit)];
        self.jobs.borrow_mut().retain(|job| !forgotten.iter().any(|old| Rc::ptr_eq(old, job)));
        self.jobs.borrow_mut().push(job.clone());
        spawn(self.follow(job, process));
        id
    }

    /// Get a job's new output.
    #[tool(read_only, category = "jobs", timeout_ms = 0)]
    pub(crate) async fn job_output(
        &self,
        cx: Cx,
        job_id: String,
        /// Until it ends.
        wait: Option<bool>,
        /// Until it prints this text.
        wait_for: Option<String>,
        timeout_ms: Option<u64>,
    ) -> Result<Shown<JobState>> {
        let (job, text) = (self.job(&cx, &job_id)?, wait_for.filter(|text| !text.is_empty()));
        let limit = time_limit(timeout_ms, self.config.timeout_ms, self.config.max_timeout_ms);
        let limit = Duration::from_millis(limit);
        let mut note = None;
        if let Some(text) = text {
            note = job.wait_for(text, limit).await;
        } else if wait == Some(true) {
            _ = timeout(limit, job.ended()).await;
        }
        job.shown(&cx, note).await
    }

    /// List your jobs.
    #[tool(read_only, category = "jobs")]
    pub(crate) async fn job_list(&self, cx: Cx) -> Result<Shown<Vec<JobState>>> {
        let jobs = self.jobs_of(&cx);
        let lines: Vec<_> =
            jobs.iter().map(|job| format!("{} ({}): {}", job.id, job.status(), job.command)).collect();
        let text = if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") };
        Ok(Shown::new(jobs.iter().map(|job| job.state(None)).collect(), text))
    }

    /// End a job.
    #[tool(category = "jobs")]
    pub(crate) async fn job_kill(&self, cx: Cx, job_id: String) -> Result<Shown<JobState>> {
        let job = self.job(&cx, &job_id)?;
        job.kill.notify_one();
        job.ended().await;
        job.shown(&cx, None).await
    }

    pub(crate) fn forget_jobs(&self, scope: &str) {
        self.jobs.borrow_mut().retain(|job| job.cx.scope() != scope);
    }

    pub(crate) async fn running_jobs(&self, cx: Cx, ListWork { session }: ListWork) -> Result<Vec<Work>> {
        let describe = |job: Rc<Job>| Work {
            session: session.clone().unwrap_or_default(),
            kind: "job".into(),
            id: job.id.clone(),
            description: Some(job.command.clone()),
        };
        Ok(self.jobs_of(&cx).into_iter().filter(|job| job.is_running()).map(describe).collect())
    }

    pub(crate) async fn jobs_for_user(&self, cx: Cx, asked: JobRequest) -> Result<Vec<BackgroundJob>> {
        let mut found = Vec::new();
        for job in self.jobs_of(&cx) {
            let output = match &asked.id {
                None => None,
                Some(id) if *id != job.id => continue,
                Some(_) => {
                    if asked.stop {
                        job.kill.notify_one();
                        job.ended().await;
                    }
                    Some(job.unread.lock().await.latest())
                }
            };
            let JobState { id, command, end, output } = job.state(output);
            found.push(BackgroundJob {
                session: asked.session.clone(),
                kind: "job".into(),
                id,
                command,
                end,
                output,
            });
        }
        Ok(found)
    }

    /// Jobs end with this process. Their agents are told, or they would wait for ever and miss the output.
    pub(crate) async fn abandon_jobs(&self, reason: Reason) {
        for job in
            self.jobs.take().into_iter().filter(|job| !job.is_finished_and_read() && reason != Reason::Stop)
        {
            let mut unread = job.unread.lock().await;
            let output =
                if unread.is_empty() { "It has no unread output.".into() } else { unread.save().await };
            if job.is_running() {
                job.end.send_replace(Some("lost, because its plugin was unloaded".into()));
                self.notify_end(&job, &output).await;
            } else {
                let text = format!(
                    "job_output can no longer read {}, because its plugin was unloaded. {output}",
                    job.id
                );
                self.notify_agent(&job, format!("{}-output", job.id), text, false).await;
            }
        }
    }

    async fn follow(&self, job: Rc<Job>, mut process: Process) {
        loop {
            tokio::select! {
                bytes = process.next() => match bytes {
                    Some(bytes) => job.push(&bytes).await,
                    None => break,
                },
                () = job.kill.notified() => process.call.cancel(),
            }
        }
        let (end, needs_notice) = match process.call.await {
            Ok(exit) => (describe_exit(exit), true),
            Err(error) if matches!(error.code, Code::CANCELLED | Code::SCOPE_CLOSED) => {
                ("killed".into(), false)
            }
            Err(error) => (format!("lost: {error}"), true),
        };
        job.end.send_replace(Some(end));
        if needs_notice && job.end.receiver_count() == 0 {
            self.notify_end(&job, "Read it with job_output.").await;
        }
    }

    async fn notify_end(&self, job: &Job, output: &str) {
        let text = format!("{} has ended ({}): {}\n{output}", job.id, job.status(), job.command);
        self.notify_agent(job, job.id.clone(), text, true).await;
    }

    async fn notify_agent(&self, job: &Job, key: String, text: String, wakes: bool) {
        let cx = &job.cx;
        let send = async {
            let AnyScope { session: Some(session), .. } = cx.scope_data().await? else { return Ok(()) };
            let may_wake = wakes && cx.fold::<SelfWakes>(&session).await?.0 < self.config.max_self_wakes;
            let (content, key, source) = (vec![Block::text(text)], Some(key), Some("jobs".into()));
            let delivery = if may_wake { Delivery::Steer } else { Delivery::Inject };
            cx.call(agents::Send { session, content, key, delivery, source }).await
        };
        if let Some(error) = send.await.err().filter(|error| error.code != Code::SCOPE_CLOSED) {
            cx.log(Level::Warn, format!("the agent was not told that {} ended: {error}", job.id));
        }
    }

    fn jobs_of(&self, cx: &Cx) -> Vec<Rc<Job>> {
        self.jobs.borrow().iter().filter(|job| job.cx.scope() == cx.scope()).cloned().collect()
    }

    fn job(&self, cx: &Cx, id: &str) -> Result<Rc<Job>> {
        let why = "jobs are lost when their session closes or dshd restarts. See job_list";
        let found = self.jobs_of(cx).into_iter().find(|job| job.id == id);
        found.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("there is no job `{id}`; {why}")))
    }
}

/// How many turns in a row the end of a job has started.
#[derive(Clone, Default)]
struct SelfWakes(u32);

impl Fold for SelfWakes {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(wakes), start: TurnStart, _| {
            *wakes = if start.input.starts_with(PREFIX) { *wakes + 1 } else { 0 };
        });
    }
}

impl Job {
    fn is_running(&self) -> bool {
        self.end.borrow().is_none()
    }

    fn is_finished_and_read(&self) -> bool {
        !self.is_running() && self.unread.try_lock().is_ok_and(|unread| unread.is_empty())
    }

    async fn ended(&self) {
        _ = self.end.subscribe().wait_for(Option::is_some).await;
    }

    async fn push(&self, bytes: &[u8]) {
        let mut unread = self.unread.lock().await;
        unread.push(bytes).await;
        let mut awaited = self.awaited.borrow_mut();
        for (_, found) in awaited.extract_if(.., |(text, found)| found.is_closed() || unread.has(text)) {
            _ = found.send(());
        }
    }

    /// Waits until the unread output has the text, or the job ends. Gives a note if the text was not seen.
    async fn wait_for(&self, text: String, limit: Duration) -> Option<String> {
        let (sender, found) = oneshot::channel();
        let missing = format!("{text:?} is not in this output");
        match &*self.unread.lock().await {
            unread if unread.has(&text) => return None,
            unread if unread.is_cut() => {
                return Some(format!("{text:?} may be in the part that is left out"));
            }
            _ => self.awaited.borrow_mut().push((text, sender)),
        }
        tokio::select! {
            biased;
            _ = found => None,
            _ = timeout(limit, self.ended()) => Some(missing),
        }
    }

    fn status(&self) -> String {
        self.end.borrow().clone().unwrap_or_else(|| "running".into())
    }

    fn state(&self, output: Option<String>) -> JobState {
        let end = self.end.borrow().clone();
        JobState { id: self.id.clone(), command: self.command.clone(), end, output }
    }

    async fn shown(&self, cx: &Cx, note: Option<String>) -> Result<Shown<JobState>> {
        let mut unread = self.unread.lock().await;
        let output = unread.take_for(cx, &self.status()).await?;
        let text = report(&output, [Some(self.status()), note]);
        Ok(Shown::new(self.state(Some(output)), text))
    }
}

//! Takes each run from its scratch copy to its verdict, several at once.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Instant,
};

use dshd_frontend::{
    terminal::{Signals, complain, one_line},
    view::{
        Screen,
        text::{DIM, GOOD, Line, NOTICE},
    },
};
use dshd_sdk::{Context, Error, Json, Result, api::subprocess::Ran, client::Client};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::{
    Eval,
    agent::{self, Agent, Worked},
    report::{Outcome, Run},
    task::Task,
    workspace::{Workspace, copy_into, failure},
};

pub struct Planned<'a> {
    pub task: &'a Task,
    /// Absent where the task's own solution does the work.
    pub agent: Option<&'a Agent>,
    pub repeat: u16,
}

pub struct Runner<'a> {
    flags: &'a Eval,
    client: &'a Client,
    scratch: &'a Path,
    output: &'a Path,
    plan: Vec<Planned<'a>>,
    stop: CancellationToken,
    progress: RefCell<Progress>,
}

/// Runs are known by their place in the plan.
struct Progress {
    screen: Screen,
    next: usize,
    running: Vec<usize>,
    done: BTreeMap<usize, Run>,
}

/// What a run leaves for the user to read.
#[derive(Default)]
struct Evidence {
    worked: Worked,
    check: Option<Ran>,
}

impl<'a> Runner<'a> {
    pub fn new(
        flags: &'a Eval,
        client: &'a Client,
        scratch: &'a Path,
        output: &'a Path,
        plan: Vec<Planned<'a>>,
    ) -> Self {
        let progress =
            Progress { screen: Screen::stderr(), next: 0, running: Vec::new(), done: BTreeMap::new() };
        Self {
            flags,
            client,
            scratch,
            output,
            plan,
            stop: CancellationToken::new(),
            progress: progress.into(),
        }
    }

    /// Gives the runs that have ended. If a signal stopped the others, also its exit code.
    pub async fn run_all(self, signals: &mut Signals) -> (Vec<Run>, Option<u8>) {
        let mut signal = None;
        let listen = async {
            signal = Some(signals.next().await);
            self.stop.cancel();
            // A second one does not wait for the runs to clear up. Their processes end with the daemon.
            signals.next().await
        };
        tokio::select! {
            _ = join_all((1..=self.flags.jobs.get().min(self.plan.len())).map(|job| self.job(job))) => {}
            _ = listen => {}
        }
        let mut progress = self.progress.into_inner();
        progress.screen.draw(&[], Vec::new(), None);
        (progress.done.into_values().collect(), signal)
    }

    async fn job(&self, number: usize) {
        let dir = self.scratch.join(format!("project-{number}"));
        let workspace =
            Workspace { client: self.client, dir, script_time: self.flags.check_timeout, stop: &self.stop };
        while let Some(index) = self.take() {
            let run = self.run(&workspace, index).await;
            if self.stop.is_cancelled() {
                break;
            }
            self.finish(index, run);
        }
        workspace.remove().unwrap_or_else(complain);
    }

    async fn run(&self, workspace: &Workspace<'_>, index: usize) -> Run {
        let (Planned { task, agent, repeat }, began) = (&self.plan[index], Instant::now());
        let mut evidence = Evidence::default();
        let (outcome, failed) = match self.judge(workspace, &self.plan[index], &mut evidence).await {
            Ok(None) => (Outcome::Solved, None),
            Ok(failed) => (Outcome::Unsolved, failed),
            Err(error) => (Outcome::Error, Some(error.message)),
        };
        let model = agent.map(|agent| agent.model.clone());
        let others = evidence.worked.models.iter().filter(|other| Some(*other) != model.as_ref());
        let notes = others.map(|other| format!("{other} replied")).chain(evidence.worked.limit.clone());
        let note = notes.chain(failed).reduce(|all, note| format!("{all}; {note}"));
        let is_kept = (outcome != Outcome::Solved || self.flags.keep) && !self.stop.is_cancelled();
        let folder = is_kept.then(|| self.keep(workspace, index, &evidence));
        let mut spent = evidence.worked.spent;
        spent.ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let preset = agent.map(|agent| agent.preset.clone());
        Run { task: task.name.clone(), model, preset, repeat: *repeat, outcome, note, spent, folder }
    }

    /// Gives why the task is not solved, if it is not.
    async fn judge(
        &self,
        workspace: &Workspace<'_>,
        Planned { task, agent, .. }: &Planned<'_>,
        evidence: &mut Evidence,
    ) -> Result<Option<String>> {
        workspace.prepare(task).await?;
        if let Some(agent) = agent {
            evidence.worked = agent.work(self.flags, workspace, task).await?;
            evidence.worked.fault.take().map_or(Ok(()), Err)?;
        } else {
            let missing = || Error::invalid(format!("{} has no `solution`", task.file().display()));
            let solution = task.spec.solution.as_ref().ok_or_else(missing)?;
            if failure("", &workspace.script(task, &task.spec.check, "").await?).is_none() {
                return Ok(Some("the check passes before any work".into()));
            }
            workspace.prepare(task).await?;
            let solved = workspace.script(task, solution, "").await?;
            if let Some(why) = failure("the solution", &solved) {
                return Ok(Some(why));
            }
            evidence.worked.answer = solved.stdout.head;
        }
        let check = workspace.script(task, &task.spec.check, &evidence.worked.answer).await?;
        Ok(failure("the check", evidence.check.insert(check)))
    }

    /// The verdict stands even if a part cannot be kept.
    fn keep(&self, workspace: &Workspace, index: usize, Evidence { worked, check }: &Evidence) -> PathBuf {
        let folder =
            self.output.join(format!("{}-{}", index + 1, self.plan[index].task.name.replace('/', "-")));
        let write = || {
            fs::create_dir_all(&folder)?;
            for (at, (id, events)) in worked.logs.iter().enumerate() {
                let name = if at == 0 { "session".into() } else { format!("subagent-{id}") };
                let lines: String =
                    events.iter().map(|event| Json::of(event).text().to_owned() + "\n").collect();
                fs::write(folder.join(format!("{name}.jsonl")), lines)?;
                fs::write(folder.join(format!("{name}.md")), agent::markdown(events))?;
            }
            if let Some(Ran { stdout, stderr, .. }) = check {
                fs::write(folder.join("check.txt"), format!("{stderr}{stdout}"))?;
            }
            copy_into(&workspace.dir, &folder.join("files"))
        };
        write().context(format_args!("cannot keep all of {}", folder.display())).unwrap_or_else(complain);
        folder
    }

    fn take(&self) -> Option<usize> {
        let mut progress = self.progress.borrow_mut();
        let index = Some(progress.next).filter(|next| *next < self.plan.len())?;
        progress.next += 1;
        progress.running.push(index);
        self.draw(&mut progress, &[]);
        Some(index)
    }

    fn finish(&self, index: usize, run: Run) {
        let mut progress = self.progress.borrow_mut();
        progress.running.retain(|other| *other != index);
        let style = if run.outcome == Outcome::Solved { GOOD } else { NOTICE };
        let note = run.note.as_ref().map(|note| format!(": {}", one_line(note))).unwrap_or_default();
        let line = Line::new(format!("[{}/{}] ", progress.done.len() + 1, self.plan.len()), DIM)
            .with(run.outcome.name(), style)
            .with(format!(" {}{note}", self.label(index)), DIM);
        progress.done.insert(index, run);
        self.draw(&mut progress, &[line]);
    }

    fn draw(&self, Progress { screen, running, .. }: &mut Progress, finished: &[Line]) {
        let rows = if screen.is_interactive() { screen.height().saturating_sub(2) } else { 0 };
        let line = |index: &usize| Line::new(format!("running {}", self.label(*index)), DIM);
        let live = running.iter().take(rows).map(|index| line(index).clipped(screen.width() - 1)).collect();
        screen.draw(finished, live, None);
    }

    fn label(&self, index: usize) -> String {
        let Planned { task, agent, .. } = &self.plan[index];
        let by = agent.map(|Agent { model, preset }| format!(" ({model}, {preset})")).unwrap_or_default();
        one_line(&format!("{}{by}", task.name))
    }
}

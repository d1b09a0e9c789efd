//! The agent's part of a run: one session, from the prompt until all its work has ended.

use dshd_frontend::{sessions::each_event, view::subject};
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::{Open, Wait, scope_of},
        content::Block,
        fs::ReadFile,
        llm::{OVERFLOW, OVERSIZED, Reply, Stop},
        log::{Event, Permission, Record, Settings, TurnEnd},
        sessions::{Archive, Delete, GetState, ListChildren},
        subagents::ListSubagents,
    },
    client::{Owner, Session},
};
use indexmap::IndexSet;
use tokio::time::timeout;

use super::{Eval, report::Spent, task::Task, workspace::Workspace};

#[derive(PartialEq)]
pub struct Agent {
    pub model: String,
    pub preset: String,
}

/// What is left of a session.
#[derive(Default)]
pub struct Worked {
    pub answer: String,
    /// The limit that ended it. The check is run all the same.
    pub limit: Option<String>,
    /// A fault that is not the model's, so the run says nothing about the model.
    pub fault: Option<Error>,
    pub spent: Spent,
    /// The models that replied in the top session.
    pub models: IndexSet<String>,
    /// The top session's events, and then each subagent's.
    pub logs: Vec<(String, Vec<Event>)>,
    last_stop: Option<Stop>,
    /// The failure of the last request, if no reply has followed it.
    retried: Option<Error>,
}

impl Agent {
    pub async fn work(&self, flags: &Eval, workspace: &Workspace<'_>, task: &Task) -> Result<Worked> {
        let settings = Settings {
            model: Some(self.model.clone()),
            preset: Some(self.preset.clone()),
            effort: flags.effort.clone(),
            permission: Some(Permission::WorkspaceWrite),
            ..Settings::default()
        };
        let cwd = Some(workspace.dir.display().to_string());
        let session = workspace.client.open(Open { cwd, settings, ..Open::default() }).await?;
        let (id, owner) = (session.id().to_owned(), session.own().await);
        let turns = timeout(flags.timeout, turns(&session, &owner, task));
        let end = workspace.stop.run_until_cancelled(turns).await;

        // This also ends its jobs and subagents, so nothing changes the files while they are checked.
        owner.cancel().await?;
        let mut worked = Worked::default();
        let read = worked.read(workspace, &id).await;
        workspace.client.call(Delete { session: id }).await?;
        workspace.forget_caches().await?;
        read?;
        match end.ok_or_else(Error::cancelled)? {
            Ok(Ok(end)) => worked.ended(end, flags),
            Ok(Err(error)) => worked.fault = Some(error),
            Err(_) => worked.timed_out(flags),
        }
        Ok(worked)
    }
}

/// Gives the end of the last turn. A subagent's report may start a further one.
async fn turns(session: &Session, owner: &Owner, task: &Task) -> Result<TurnEnd> {
    let id = || session.id().to_owned();
    // It is deleted at its end. Until then, or if this program is killed, it is in no list.
    session.call(Archive { session: id(), archived: true }).await?;
    let scope = session.connection().await?.within(scope_of(session.id()));
    if scope.call(ReadFile { path: task.file().display().to_string() }).await.is_ok() {
        let remedy = "take away the `lift` or the exception that lets it";
        return Err(Error::failed(format!("the agent could read {}; {remedy}", task.file().display())));
    }
    owner.send(vec![Block::text(task.spec.prompt.trim())]).await?;
    loop {
        let end =
            session.call(Wait { session: id() }).await?.ok_or_else(|| Error::failed("no turn has run"))?;
        if end.error.is_some() || session.call(ListChildren { session: id() }).await?.is_empty() {
            return Ok(end);
        }
        scope.call(ListSubagents { wait: true }).await?;
        let state = session.call(GetState { session: id() }).await?;
        if state.turns == end.turn && session.call(Wait { session: id() }).await?.as_ref() == Some(&end) {
            return Ok(end);
        }
    }
}

impl Worked {
    async fn read(&mut self, workspace: &Workspace<'_>, top: &str) -> Result<()> {
        let daemon = workspace.client.connection().await?;
        let mut sessions = vec![(top.to_owned(), None)];
        while let Some((id, copied)) = sessions.pop() {
            let mut events = Vec::new();
            each_event(&daemon, &id, &[], |event| {
                // A fork starts with copies of events that were counted already.
                if Some(event.seq) > copied {
                    event.record()?.into_iter().for_each(|record| self.count(record, id == top));
                }
                events.push(event);
                Ok(())
            })
            .await?;
            let children = daemon.call(ListChildren { session: id.clone() }).await?;
            sessions.extend(
                children.into_iter().map(|child| (child.id, child.forked_from.map(|at| at.position))),
            );
            self.logs.push((id, events));
        }
        Ok(())
    }

    fn count(&mut self, record: Record, is_top: bool) {
        match record {
            Record::AssistantMessage(Reply { model, stop, usage, .. }) => {
                self.spent.add(Spent::of(1, usage));
                if is_top {
                    self.models.insert(model);
                    (self.last_stop, self.retried) = (Some(stop), None);
                }
            }
            Record::SideReply(side) => self.spent.add(Spent::of(0, side.reply.usage)),
            Record::RequestFailed(failed) if is_top => self.retried = Some(failed.error),
            _ => {}
        }
    }

    fn ended(&mut self, end: TurnEnd, flags: &Eval) {
        self.answer = end.reply.unwrap_or_default();
        let Some(error) = end.error else { return };
        // The loop guard's refusal, too long an answer, a full window, or the model's own refusal.
        let is_limit = [Code::FORBIDDEN, Code::LIMIT, OVERFLOW, OVERSIZED].contains(&error.code);
        match self.last_stop {
            Some(_) if error.code == Code::FORBIDDEN && error.message.contains("`max_steps`") => {
                self.limit = Some(format!("stopped after {} steps", flags.max_steps));
            }
            Some(stop) if is_limit || stop == Stop::Refusal => {
                // The rest is advice for somebody who could go on with the session.
                self.limit = error.message.split("; ").next().map(Into::into);
            }
            _ => self.fault = Some(error),
        }
    }

    fn timed_out(&mut self, flags: &Eval) {
        let time = flags.timeout;
        match (self.retried.take(), self.last_stop) {
            (Some(error), _) => self.fault = Some(error),
            (None, None) => {
                self.fault = Some(Error::failed(format!("the model did not reply within {time:?}")))
            }
            (None, Some(_)) => self.limit = Some(format!("stopped after {time:?}")),
        }
    }
}

pub fn markdown(events: &[Event]) -> String {
    let rewinds = dshd_markdown::Rewinds::default();
    let blocks =
        events.iter().flat_map(|event| dshd_markdown::markdown(event, &rewinds, subject).unwrap_or_default());
    blocks.map(|block| block + "\n\n").collect()
}

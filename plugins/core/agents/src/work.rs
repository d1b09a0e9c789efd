//! What is under way in a session: its turn, its subagents, and what plugins keep running for it.

use std::time::Duration;

use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        agents::{ListWork, Work, WorkSource, scope_of},
        log::{Notice, SessionCreated},
        sessions::{Append, GetState},
        subagents::{Delegate, ListSubagents, SubagentEnded},
    },
    kernel::Level,
    spawn,
};
use futures_util::future::{join, join_all};
use tokio::time::timeout;

use crate::{Agent, Agents};

/// How long the list waits for a plugin.
const MAX_WAIT: Duration = Duration::from_secs(2);

impl Agents {
    pub(crate) async fn work(&'static self, _: Cx, ListWork { session }: ListWork) -> Result<Vec<Work>> {
        let mut agents = self.all();
        agents.retain(|agent| session.as_ref().map_or(agent.parent().is_none(), |id| agent.session == *id));
        Ok(join_all(agents.iter().map(|agent| self.work_of(agent))).await.concat())
    }

    /// Its turn and what runs for it, then each subagent and what runs for that.
    pub(crate) async fn work_of(&self, agent: &Agent) -> Vec<Work> {
        let mut beneath = self.all();
        beneath.retain(|other| other.data.borrow().ancestors.contains(&agent.session));
        let subagents = join_all(beneath.iter().map(|subagent| self.own_work(subagent, Work::SUBAGENT)));
        let (own, subagents) = join(self.own_work(agent, Work::TURN), subagents).await;
        [own, subagents.concat()].concat()
    }

    /// Tells the user what the closing of an agent's scope is about to end.
    pub(crate) async fn note_work(&self, agent: &Agent, cause: &str) {
        // A turn that was started meanwhile waits for the new scope.
        let work = self.work_of(agent).await.into_iter().filter(|work| work.kind != Work::TURN);
        let names: Vec<String> = work.map(|work| work.to_string()).collect();
        if names.is_empty() {
            return;
        }
        // Nobody looks at a subagent's log.
        let session = agent.data.borrow().ancestors.first().unwrap_or(&agent.session).clone();
        let text = format!("{cause} ended {}.", names.join(", "));
        if let Err(error) = self.cx().call(Append::new(&session, [Notice { text: text.clone() }])).await {
            self.cx().log(Level::Warn, format!("{text} The user was not told: {error}"));
        }
    }

    /// Has the background tasks go on that the daemon's death has left unfinished.
    pub(crate) fn resume_subagents(&'static self, agent: &Agent) {
        let session = agent.session.clone();
        spawn(async move {
            let tasks = unfinished_tasks(self.cx(), &session).await;
            if tasks.is_ok_and(|tasks| tasks.iter().any(|task| task.background)) {
                self.wake_subagents(session).await;
            }
        });
    }

    /// `subagents` is lazy. After its death it brings no result back until it is called about the parent.
    pub(crate) async fn wake_subagents(&'static self, parent: String) {
        // It fails if the parent has closed or there is no such plugin, and then no result is awaited.
        _ = self.cx().within(scope_of(&parent)).call(ListSubagents::default()).await;
    }

    /// The agent itself as `kind`, then the contributions. A subagent counts also between its turns.
    async fn own_work(&self, agent: &Agent, kind: &str) -> Vec<Work> {
        let session = &agent.session;
        let itself = async {
            if kind == Work::TURN && !agent.is_running() {
                return None;
            }
            let state = timeout(MAX_WAIT, self.cx().call(GetState { session: session.clone() })).await;
            let state = state.ok().and_then(Result::ok);
            if kind == Work::TURN && state.as_ref().is_some_and(|state| !agent.has_work(state)) {
                return None;
            }
            let description = state.and_then(|state| state.title);
            Some(Work { session: session.clone(), kind: kind.to_owned(), id: session.clone(), description })
        };
        let (itself, contributed) = join(itself, contributed_work(self.cx(), session)).await;
        itself.into_iter().chain(contributed).collect()
    }
}

async fn contributed_work(cx: &Cx, session: &str) -> Vec<Work> {
    let (cx, ask) = (cx.within(scope_of(session)), ListWork { session: Some(session.to_owned()) });
    let list =
        async |name: String, entry: String| match timeout(MAX_WAIT, cx.invoke::<WorkSource>(&name, &ask))
            .await
        {
            // A plugin that is gone has nothing running.
            Ok(answer) => answer.unwrap_or_default(),
            Err(_) => {
                let (kind, id) = (name.clone(), format!("of `{entry}`, if any; it does not answer"));
                vec![Work { session: session.to_owned(), kind, id, description: None }]
            }
        };
    let sources = cx.contributions::<WorkSource>().await.unwrap_or_default();
    join_all(sources.into_iter().map(|source| list(source.name, source.entry))).await.concat()
}

/// The tasks that the session has given to subagents, and whose end is not logged.
pub async fn unfinished_tasks(cx: &Cx, session: &str) -> Result<Vec<Delegate>> {
    Ok(cx.fold::<Unfinished>(session).await?.tasks)
}

#[derive(Clone, Default)]
struct Unfinished {
    tasks: Vec<Delegate>,
    /// The end of the copied part of a fork. The subagents in that part are its source's.
    copied: u64,
}

impl Fold for Unfinished {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, first: SessionCreated, _| {
            this.copied = first.forked_from.map_or(0, |at| at.position)
        });
        on.event(|this, task: Delegate, event| this.tasks.extend((event.seq > this.copied).then_some(task)));
        on.event(|this, end: SubagentEnded, _| this.tasks.retain(|task| task.key != end.key));
    }
}

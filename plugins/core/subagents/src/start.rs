//! Taking a task on: the limits, and the subagent's session.

use std::rc::Rc;

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Result,
    api::{
        agents::{Open, SessionData, scope_of},
        log::{RequestStart, SessionTitled, Settings, TurnEnd},
        sessions::{Append, Delete, Fork},
        subagents::Delegate,
    },
    kernel::EntryConfig,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Subagents,
    parent::{Parent, Task},
    task::keyed,
    unless_replaced,
};

/// The length that a description is cut to.
const DESCRIPTION_CHARS: usize = 100;

impl Subagents {
    /// The task that answers for the request: a new one, or a running one that it joins.
    pub(crate) async fn admit(
        &'static self,
        cx: &Cx,
        parent: &Rc<Parent>,
        data: &SessionData,
        mut asked: Delegate,
        cancel: &CancellationToken,
    ) -> Result<Rc<Task>> {
        if asked.key.is_empty() || asked.prompt.trim().is_empty() {
            return Err(Error::invalid("a subagent's task needs a prompt and a key"));
        }
        let _gate = loop {
            let gate = parent.gate.lock().await;
            if let Some(task) = parent.task(&asked.key) {
                return Ok(task);
            }
            if let Some(subagent) = &asked.subagent {
                let last = parent.last_task_of(subagent)?;
                if last.is_running() {
                    return self.send_task(cx, subagent, &asked).await.map(|()| last);
                }
                if asked.description.is_empty() {
                    asked.description.clone_from(&last.asked.description);
                }
            }
            if cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            if self.has_room(parent, data, &asked)? {
                break gate;
            }
            drop(gate);
            cancel.run_until_cancelled(unless_replaced(parent.vacancy.notified())).await.transpose()?;
        };
        asked.description = asked.description.trim().chars().take(DESCRIPTION_CHARS).collect();
        if asked.subagent.is_none() {
            let settings = self.settings(&cx.within(scope_of(&parent.session)), parent, &asked).await?;
            asked.preset = settings.profile.as_ref().map(|profile| profile.name.clone()).or(asked.preset);
            asked.subagent = Some(self.create(cx, data, &asked, settings).await?);
        }
        let started = keyed(asked.clone(), format!("subagent-started:{}", asked.key));
        cx.call(Append::new(&parent.session, [started]).synced()).await?;
        let task = parent.add(asked);
        self.watch(cx.clone(), parent.clone(), task.clone());
        Ok(task)
    }

    /// False if the task has to wait, and an error if it is refused.
    fn has_room(&self, parent: &Parent, data: &SessionData, asked: &Delegate) -> Result<bool> {
        let (config, is_full) = (&self.config, parent.running().len() >= self.config.max_running);
        let (why, setting) = if data.ancestors.len() >= config.max_depth {
            (format!("subagents may nest {} deep; do the task yourself", config.max_depth), "max_depth")
        } else if parent.task_count() >= config.max_tasks {
            (format!("a session may hand out {} tasks; do this one yourself", config.max_tasks), "max_tasks")
        } else if is_full && asked.background {
            (format!("{} subagents may work at once; wait for one to end", config.max_running), "max_running")
        } else {
            return Ok(!is_full);
        };
        Err(Error::new(Code::LIMIT, format!("{why} (`{setting}` of `{}`)", self.id)))
    }

    /// Its id follows from the key, so a repeat finds the session that a crash left behind.
    async fn create(
        &self,
        cx: &Cx,
        parent: &SessionData,
        asked: &Delegate,
        mut settings: Settings,
    ) -> Result<String> {
        let id =
            blake3::hash(format!("{}/{}", parent.session, asked.key).as_bytes()).to_hex()[..12].to_owned();
        let parent_id = Some(parent.session.clone());
        if asked.fork {
            let position = cx.fold::<LastRequest>(&parent.session).await?.0;
            cx.call(Fork {
                session: parent.session.clone(),
                into: id.clone(),
                position,
                parent: parent_id.clone(),
            })
            .await?;
            // The copy has the parent's settings, and the parent's own entries are not a subagent's.
            let off = |id: &String| (id.clone(), EntryConfig { disabled: true, ..EntryConfig::default() });
            settings.plugins = parent.plugins.keys().map(off).chain(settings.plugins).collect();
        }
        let open =
            Open { session: Some(id.clone()), create: true, parent: parent_id, settings, ..Open::default() };
        if let Err(error) = cx.call(open).await {
            cx.warn_on_error(
                "cannot delete the subagent that did not open",
                cx.call(Delete { session: id }).await,
            );
            return Err(error);
        }
        if !asked.description.is_empty() {
            let titled = SessionTitled { title: asked.description.clone(), source: Some(self.id.clone()) };
            cx.call(Append::new(&id, [titled])).await?;
        }
        Ok(id)
    }
}

/// A fork from here has no call without a result, and shares the provider's cache with its parent.
#[derive(Clone, Default)]
struct LastRequest(Option<u64>);

impl Fold for LastRequest {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(position), _: TurnEnd, event| *position = Some(event.seq));
        on.event(|Self(position), start: RequestStart, _| {
            if start.purpose.is_none() {
                *position = Some(start.position);
            }
        });
    }
}

//! The tasks that one session has handed out. Its log is the record, and this a copy of it.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        log::Record,
        subagents::{Delegate, Subagent, SubagentEnded},
    },
};
use tokio::sync::{Mutex, Notify, SetOnce};
use tokio_util::sync::CancellationToken;

pub struct Parent {
    pub session: String,
    /// Held to start, steer or end a task, so that a message never reaches one that has just ended.
    pub gate: Mutex<()>,
    /// Told whenever a task ends.
    pub vacancy: Notify,
    /// The models that were found, by the session's model and the pattern. A search asks the providers.
    pub models: RefCell<HashMap<(String, String), String>>,
    tasks: RefCell<Vec<Rc<Task>>>,
}

pub struct Task {
    pub subagent: String,
    pub asked: Delegate,
    pub cancel: CancellationToken,
    end: SetOnce<SubagentEnded>,
}

impl Parent {
    pub async fn read(cx: &Cx, session: &str) -> Result<Self> {
        let (gate, vacancy, models, tasks) = Default::default();
        let (parent, mut copied) = (Self { session: session.to_owned(), gate, vacancy, models, tasks }, 0);
        for event in cx.logged(session, &["session/created", "subagent/started", "subagent/ended"]).await? {
            match event.record()? {
                Some(Record::SessionCreated(created)) => {
                    copied = created.forked_from.map_or(0, |at| at.position)
                }
                // A fork has its source's events, and not its subagents.
                _ if event.seq <= copied => {}
                Some(Record::SubagentStarted(asked)) => _ = parent.add(asked),
                Some(Record::SubagentEnded(end)) => {
                    parent.task(&end.key).into_iter().for_each(|task| parent.end(&task, end.clone()));
                }
                _ => {}
            }
        }
        Ok(parent)
    }

    pub fn add(&self, asked: Delegate) -> Rc<Task> {
        let subagent = asked.subagent.clone().unwrap_or_default();
        let task = Rc::new(Task { subagent, asked, cancel: CancellationToken::new(), end: SetOnce::new() });
        self.tasks.borrow_mut().push(task.clone());
        task
    }

    pub fn end(&self, task: &Task, end: SubagentEnded) {
        _ = task.end.set(end);
        self.vacancy.notify_waiters();
    }

    pub fn task(&self, key: &str) -> Option<Rc<Task>> {
        self.tasks.borrow().iter().find(|task| task.asked.key == key).cloned()
    }

    pub fn last_task_of(&self, subagent: &str) -> Result<Rc<Task>> {
        let last = self.tasks.borrow().iter().rfind(|task| task.subagent == subagent).cloned();
        last.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("this session has no subagent `{subagent}`")))
    }

    pub fn task_count(&self) -> usize {
        self.tasks.borrow().len()
    }

    pub fn running(&self) -> Vec<Rc<Task>> {
        self.tasks.borrow().iter().filter(|task| task.is_running()).cloned().collect()
    }

    /// Waits until no subagent is at work.
    pub async fn idle(&self) {
        while !self.running().is_empty() {
            self.vacancy.notified().await;
        }
    }

    /// Each as its last task has left it.
    pub fn subagents(&self) -> Vec<Subagent> {
        let mut subagents: Vec<Subagent> = Vec::new();
        for task in self.tasks.borrow().iter() {
            match subagents.iter_mut().find(|known| known.id == task.subagent) {
                Some(known) => *known = task.status(),
                None => subagents.push(task.status()),
            }
        }
        subagents
    }
}

impl Task {
    pub fn is_running(&self) -> bool {
        !self.end.initialized()
    }

    pub async fn ended(&self) {
        self.end.wait().await;
    }

    pub fn status(&self) -> Subagent {
        let (id, description) = (self.subagent.clone(), self.asked.description.clone());
        Subagent { id, description, ended: self.end.get().cloned() }
    }
}

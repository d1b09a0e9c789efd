//! How an agent organises its work: todos, a goal, and plan mode.

use dshd_protocol::wire;

use crate::settings::Settings;

/// The id, in [`Settings::plugins`], of the entry that enforces plan mode.
pub const PLAN_MODE: &str = "plan-mode";

pub fn is_planning(settings: &Settings) -> bool {
    settings.plugins.get(PLAN_MODE).is_some_and(|entry| !entry.disabled)
}

/// The data of `todo/written`. It replaces the list.
#[wire(public)]
pub struct Todos {
    pub todos: Vec<Todo>,
}

#[wire(public)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum TodoStatus {
    Pending,
    #[serde(rename = "in_progress")]
    InProgress,
    Completed,
}

/// The data of `goal/changed`. It replaces the session's goal.
#[wire(public)]
pub struct Goal {
    pub objective: String,
    pub status: GoalStatus,
    /// How often the agent has been sent back to it.
    pub rounds: u32,
    pub max_rounds: u32,
}

impl Goal {
    /// What it is once a rewind has brought it back. The user's next message must not restart work on it.
    pub fn rewound(self) -> Self {
        Self {
            status: if self.status == GoalStatus::Active { GoalStatus::Paused } else { self.status },
            ..self
        }
    }
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum GoalStatus {
    Active,
    Paused,
    Complete,
    /// The agent needs the user.
    Blocked,
    OutOfRounds,
}

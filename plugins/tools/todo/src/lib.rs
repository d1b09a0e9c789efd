//! The `todo_write` tool. The list is an event in the log, where frontends find it.

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Role, ToolKind,
    api::{
        agents::SessionData,
        log::{Kept, NewEvent},
        sessions::Append,
        tasks::{Todo, TodoStatus, Todos},
    },
    kernel::Initialize,
    tool, wire,
};

pub struct TodoList {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The most items in a list.
    max_todos: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_todos: 100 }
    }
}

impl Plugin for TodoList {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions"]).add(Self::todo_write);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl TodoList {
    /// Replace the todo list that the user sees. Keep one for a long task.
    #[tool(
        kind = ToolKind::Think, role("todos", Role::Todos),
        read_only, category = "tasks", error = Code::LIMIT
    )]
    async fn todo_write(&self, cx: Cx, todos: Vec<Todo>) -> Result<String> {
        let (total, limit) = (todos.len(), self.config.max_todos);
        if total > limit {
            let message =
                format!("the list has {total} items, and the limit is {limit} (`max_todos` of `tool-todo`)");
            return Err(Error::new(Code::LIMIT, message));
        }
        if let Some(blank) = todos.iter().position(|todo| todo.content.trim().is_empty()) {
            return Err(Error::invalid(format!("item {} has no content; the list is as it was", blank + 1)));
        }
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        let SessionData { session, .. } = cx.scope_data().await?;
        let text = if done < total { todos.iter().map(line).collect() } else { String::new() };
        let kept = Kept { name: "your todo list".to_owned(), text, remedy: None };
        cx.call(Append::new(&session, [NewEvent::from(Todos { todos }), kept.into()])).await?;
        Ok(format!("{done} of {total} completed."))
    }
}

fn line(Todo { content, status }: &Todo) -> String {
    let status = match status {
        TodoStatus::Pending => "pending",
        TodoStatus::InProgress => "in_progress",
        TodoStatus::Completed => "completed",
    };
    format!("- ({status}) {content}\n")
}

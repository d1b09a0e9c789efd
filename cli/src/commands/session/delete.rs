//! Deleting a session.

use std::iter::successors;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{Close, ListAgents, LiveAgent},
        sessions::{Delete, Summary},
    },
};

/// Closes the session and deletes it. One of its subagents may have been opened by itself, and is closed too.
pub async fn delete(cx: &Cx, all: &[Summary], session: String) -> Result<()> {
    let parent = |id: &String| all.iter().find(|found| found.id == *id)?.parent.clone();
    let mut open = cx.call(ListAgents {}).await.unwrap_or_default();
    open.retain(|agent| {
        successors(Some(agent.session.clone()), parent).take(all.len() + 1).any(|id| id == session)
    });
    // A subagent that is open under its parent ends when that closes.
    open.retain(|agent| agent.session == session || agent.parent.is_none());
    if let Some(LiveAgent { session, .. }) = open.iter().find(|agent| agent.running) {
        let message = format!("`{session}` is running a turn; interrupt it in `dshd attach {session}` first");
        return Err(Error::new(Code::CONFLICT, message));
    }
    for agent in open {
        cx.call(Close { session: agent.session }).await?;
    }
    cx.call(Delete { session }).await
}

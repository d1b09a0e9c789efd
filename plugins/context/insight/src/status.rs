//! `insight.status`, and the text of `/status`.

use std::time::Duration;

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::{ListWork, SessionData, Work},
        insight::{ContextKind, SessionStatus},
        llm::{GetAccess, Resolve},
        sandbox::GetPolicy,
        sessions::{GetState, List},
        tasks::is_planning,
    },
};
use tokio::time::timeout;

use crate::{
    context,
    text::{clipped, count, one_line, percent},
};

/// People ask for the status when something hangs, such as a remote host or an MCP server.
const CONTEXT_WAIT: Duration = Duration::from_secs(3);

const WORK_COLUMNS: usize = 60;

/// `cx` is in the session's scope. What cannot be found out is named in `problems`.
pub async fn read(cx: &Cx, session: &str) -> Result<SessionStatus> {
    let (state, data) = (cx.call(GetState { session: session.to_owned() }).await?, cx.scope_data().await?);
    let SessionData { cwd, permission, preset, remote, .. } = data;
    // A call is sent when it is made, so these run together.
    let model = cx.call(Resolve { model: state.settings.model.clone(), env: None });
    let access = cx.call(GetAccess { model: state.settings.model.clone() });
    let (policy, work) = (cx.call(GetPolicy {}), cx.call(ListWork { session: Some(session.to_owned()) }));
    let mut problems = Vec::new();
    let context = match timeout(CONTEXT_WAIT, context::read(cx, session)).await {
        Ok(read) => or_note(read, "The context", &mut problems),
        Err(_) => {
            problems.push("The context takes long to read; /context waits for it.".to_owned());
            None
        }
    };
    let policy = or_note(policy.await, "The sandbox", &mut problems);
    let title = match state.title {
        Some(title) => Some(title),
        // Only the list has the start of the first input, which stands in for a title.
        None => cx.call(List {}).await?.into_iter().find(|it| it.id == session).and_then(|it| it.title),
    };
    Ok(SessionStatus {
        session: session.to_owned(),
        title,
        cwd,
        remote,
        model: or_note(model.await, "The model", &mut problems),
        access: access.await.ok(),
        effort: state.settings.effort.clone().filter(|effort| !effort.is_empty()),
        preset,
        permission,
        exceptions: policy.map(|policy| [policy.writable, policy.exceptions].concat()).unwrap_or_default(),
        is_planning: is_planning(&state.settings),
        context,
        work: or_note(work.await, "What runs", &mut problems).unwrap_or_default(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        problems,
    })
}

fn or_note<T>(outcome: Result<T>, what: &str, problems: &mut Vec<String>) -> Option<T> {
    outcome.map_err(|error| problems.push(format!("{what}: {error}"))).ok()
}

pub fn show(status: &SessionStatus) -> String {
    let mut lines = Vec::new();
    let mut row = |label: &str, values: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(labels.zip(values).map(|(label, value)| format!("{label:<10}  {}", one_line(&value))));
    };
    let or = |values: Vec<String>, none: &str| if values.is_empty() { vec![none.to_owned()] } else { values };
    let list = |value: &Option<String>| Vec::from_iter(value.clone());
    row("Session", vec![status.session.clone()]);
    row("Title", list(&status.title));
    row("Remote", list(&status.remote));
    row("Directory", vec![status.cwd.clone()]);
    row("Model", or(Vec::from_iter(status.model.as_ref().map(|model| model.name.clone())), "none"));
    if let Some(access) = &status.access {
        row("Server", list(&access.origin));
        row(
            "Key",
            or(Vec::from_iter(access.key_source.as_ref().map(|it| format!("from {it}"))), "none is sent"),
        );
    }
    row("Effort", or(list(&status.effort), "default"));
    row("Preset", list(&status.preset));
    row("Permission", vec![status.permission.name().to_owned()]);
    row("Exceptions", or(status.exceptions.clone(), "none"));
    row("Plan mode", vec![if status.is_planning { "on" } else { "off" }.to_owned()]);
    if let Some(used) = &status.context {
        let files = used.parts.iter().filter(|part| part.kind == ContextKind::Instructions);
        let inside = format!("{}/", status.cwd);
        let files = files
            .flat_map(|part| &part.items)
            .map(|file| file.name.strip_prefix(&inside).unwrap_or(&file.name));
        row("Follows", or(files.map(str::to_owned).collect(), "no instructions file"));
        let about = if used.counted == Some(used.tokens) { "" } else { "about " };
        let of = used.window.map(|window| format!("of {} ({})", count(window), percent(used.tokens, window)));
        row("Context", vec![format!("{about}{} {}", count(used.tokens), of.as_deref().unwrap_or("tokens"))]);
    }
    row("Running", or(status.work.iter().map(describe).collect(), "nothing"));
    row("Release", vec![format!("dshd {}", status.version)]);
    lines.extend(status.problems.iter().map(|problem| format!("\n{problem}")));
    lines.join("\n")
}

fn describe(Work { kind, id, description, .. }: &Work) -> String {
    let name = if id.starts_with(kind.as_str()) { id.clone() } else { format!("{kind}-{id}") };
    match description {
        _ if kind == Work::TURN => "a turn".to_owned(),
        Some(text) => format!("{name}: {}", clipped(text, WORK_COLUMNS)),
        None => name,
    }
}

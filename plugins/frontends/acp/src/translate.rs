//! From a session's log to ACP's updates, and from ACP's content to a message.

use std::collections::HashMap;

use dshd_frontend::{terminal::one_line, view::subject};
use dshd_markdown::fenced;
use dshd_sdk::{
    Rewindable,
    api::{
        approval::{self, Exhibit, ExhibitFormat, OpenQuestion},
        content::{Block, Image, text_of},
        llm::{Delta, Reply, Stop},
        log::{Event, LoggedCall, Record},
        sessions::{Followed, Live},
        tasks::Todo,
        tools::{FileDetail, ToolKind, ToolResult},
    },
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    commands,
    schema::{Call, CallContent, Content, Location, PermissionOption, PlanEntry, Update},
};

/// How much of a running command's output is sent with each update, which replaces the last.
const OUTPUT_BYTES: usize = 4096;

#[derive(Default)]
pub struct Translator {
    /// Why the last reply stopped.
    pub stop: Stop,
    /// What the editor has been sent of the reply under way.
    text: String,
    reasoning: String,
    answer: String,
    outputs: HashMap<String, String>,
    todos: Rewindable<Vec<Todo>>,
}

impl Translator {
    /// With `echo`, the user's messages are included: they are not the editor's own.
    pub fn updates(&mut self, item: Followed, echo: bool) -> Vec<Update> {
        match item {
            Followed::Event(event) => self.logged(&event, echo),
            Followed::Live(Live::Delta(Delta::Text(text))) => {
                self.text += &text;
                vec![said(text)]
            }
            Followed::Live(Live::Delta(Delta::Reasoning(text))) => {
                self.reasoning += &text;
                vec![thought(text)]
            }
            Followed::Live(Live::Output { call_id, text }) => {
                let output = self.outputs.entry(call_id.clone()).or_default();
                keep_end(output, &text);
                let content = Some(vec![verbatim("", output)]);
                vec![Update::CallChanged(Call { tool_call_id: call_id, content, ..Call::default() })]
            }
            Followed::Live(Live::Stalled(_) | Live::Delta(Delta::Call { .. })) => Vec::new(),
        }
    }

    fn logged(&mut self, event: &Event, echo: bool) -> Vec<Update> {
        let Ok(Some(record)) = event.record() else {
            return commands::logged(event).filter(|_| echo).unwrap_or_default();
        };
        let update = match record {
            Record::UserMessage(message) if echo && message.source.is_none() => {
                Update::UserMessageChunk { content: Content::Text { text: text_of(&message.content) } }
            }
            Record::RequestStart(start) if start.purpose.is_none() && !self.text.is_empty() => {
                (self.text, self.reasoning) = Default::default();
                said("\n\n*(The reply broke off, and starts again.)*\n\n".to_owned())
            }
            Record::RequestFailed(failed) if failed.purpose.is_none() && failed.retry_in_ms.is_some() => {
                self.reasoning.clear();
                thought(format!("\nTrying again: {}\n", failed.error))
            }
            Record::AssistantMessage(reply) => return self.replied(&reply),
            Record::ToolCall(call) => called(&call),
            Record::ToolStarted(started) => Update::CallChanged(Call {
                tool_call_id: started.id,
                status: Some("in_progress".into()),
                ..Call::default()
            }),
            Record::ToolResult(result) => {
                self.outputs.remove(&result.id);
                finished(result)
            }
            Record::TurnEnd(end) => {
                (self.text, self.reasoning) = Default::default();
                // A plugin may have changed the answer on its way.
                let changed = end.reply.filter(|reply| reply.trim() != self.answer.trim());
                return changed.map(|reply| said(format!("\n\n{reply}"))).into_iter().collect();
            }
            Record::Todos(written) => {
                self.todos.set(event.seq, written.todos);
                self.plan()
            }
            Record::HistoryRewound(rewound) => {
                let before = self.todos.get().cloned();
                self.todos.rewind(event.seq, rewound.position);
                let note = echo.then(|| said("\n\n*(The conversation was rewound.)*\n\n".to_owned()));
                return note
                    .into_iter()
                    .chain((before.as_ref() != self.todos.get()).then(|| self.plan()))
                    .collect();
            }
            Record::Notice(notice) => said(format!("{}\n\n", notice.text)),
            Record::SessionTitled(titled) => Update::Info { title: titled.title },
            Record::Settings(settings) => match settings.permission {
                Some(permission) => Update::Mode { current_mode_id: permission.name() },
                None => return Vec::new(),
            },
            _ => return Vec::new(),
        };
        vec![update]
    }

    fn plan(&self) -> Update {
        let entry = |Todo { content, status }| PlanEntry { content, status, priority: "medium" };
        Update::Plan { entries: self.todos.get().into_iter().flatten().cloned().map(entry).collect() }
    }

    /// Sends what the deltas have not.
    fn replied(&mut self, reply: &Reply) -> Vec<Update> {
        let (text, reasoning) = dshd_frontend::view::text_and_reasoning(reply);
        let rest = |whole: &str, sent: &mut String| {
            Some(whole.strip_prefix(&std::mem::take(sent)).unwrap_or(whole).to_owned())
                .filter(|rest| !rest.is_empty())
        };
        (self.stop, self.answer) = (reply.stop, text_of(&reply.content));
        let mark = match reply.stop {
            Stop::Stopped => Some("\n\n*(The reply was stopped.)*\n\n"),
            Stop::Oversized => Some("\n\n*(The reply was cut, because it grew too long.)*\n\n"),
            Stop::End | Stop::Length | Stop::Refusal => None,
        };
        rest(&reasoning, &mut self.reasoning)
            .map(thought)
            .into_iter()
            .chain(rest(&text, &mut self.text).map(said))
            .chain(mark.map(|mark| said(mark.to_owned())))
            .collect()
    }
}

/// Adds to a running command's output, of which only the end is sent.
pub fn keep_end(output: &mut String, text: &str) {
    *output += text;
    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
}

pub fn said(text: String) -> Update {
    Update::AgentMessageChunk { content: Content::Text { text } }
}

pub fn thought(text: String) -> Update {
    Update::AgentThoughtChunk { content: Content::Text { text } }
}

fn called(call: &LoggedCall) -> Update {
    Update::ToolCall(Call {
        tool_call_id: call.id.clone(),
        title: Some(one_line(&format!("{} {}", call.name, subject(call))).chars().take(200).collect()),
        kind: Some(call.traits().kind.unwrap_or(ToolKind::Other)),
        status: Some("pending".into()),
        raw_input: serde_json::from_str(&call.arguments).ok(),
        ..Call::default()
    })
}

fn finished(result: ToolResult) -> Update {
    let names_file = |detail: &&Value| result.diff().is_some() || FileDetail::deserialize(*detail).is_ok();
    let path = result.detail.as_ref().filter(names_file).and_then(|detail| detail["path"].as_str());
    let content = match (result.diff(), path) {
        (Some(diff), Some(path)) => hunks(path, diff),
        (Some(diff), None) => vec![verbatim("diff", diff)],
        (None, _) => vec![verbatim("", &text_of(&result.content))],
    };
    Update::CallChanged(Call {
        tool_call_id: result.id.clone(),
        status: Some(if result.error.is_some() { "failed" } else { "completed" }.into()),
        content: Some(content),
        locations: path.map(|path| vec![Location { path: path.to_owned() }]),
        ..Call::default()
    })
}

/// ACP wants the text before and after. The log has a unified diff, so each hunk gives one pair.
fn hunks(path: &str, diff: &str) -> Vec<CallContent> {
    let side = |hunk: &str, mark| {
        let mut lines = hunk.split_inclusive('\n').skip(1).peekable();
        let mut text = String::new();
        while let Some(line) = lines.next() {
            let ends_file = lines.peek().is_some_and(|next| next.starts_with('\\'));
            let line = line.strip_prefix([' ', mark]).unwrap_or_default();
            text += if ends_file { line.trim_end_matches('\n') } else { line };
        }
        text
    };
    let starts: Vec<_> =
        format!("\n{diff}").match_indices("\n@@").map(|(at, _)| at).chain([diff.len()]).collect();
    let pair = |bounds: &[usize]| {
        let hunk = &diff[bounds[0]..bounds[1]];
        let old_text = (!diff.starts_with("--- /dev/null")).then(|| side(hunk, '-'));
        CallContent::Diff { path: path.to_owned(), old_text, new_text: side(hunk, '+') }
    };
    starts.windows(2).map(pair).collect()
}

/// Editors render text as Markdown.
pub fn verbatim(language: &str, text: &str) -> CallContent {
    CallContent::Content { content: Content::Text { text: fenced(language, text) } }
}

/// A question as a request for permission, which is ACP's way to let the user choose.
pub fn asked(open: &OpenQuestion, session: &str) -> (Call, Vec<PermissionOption>) {
    let exhibit = |Exhibit { format, text }: &Exhibit| match format {
        ExhibitFormat::Markdown => CallContent::Content { content: Content::Text { text: text.clone() } },
        ExhibitFormat::Command => verbatim("sh", text),
        ExhibitFormat::Diff => verbatim("diff", text),
        ExhibitFormat::Text | ExhibitFormat::Code => verbatim("", text),
    };
    // The editor does not know a subagent's calls.
    let call_id = open.question.call_id.as_ref().filter(|_| open.session == session);
    let call = Call {
        tool_call_id: call_id.unwrap_or(&open.id).clone(),
        title: Some(open.question.title.clone()),
        content: Some(open.question.exhibits.iter().map(exhibit).collect()),
        ..Call::default()
    };
    let option = |id: &str, name: &str, kind: &str| PermissionOption {
        option_id: id.into(),
        name: name.into(),
        kind: kind.into(),
    };
    let offer = |choice: &approval::Choice| match choice.id.as_str() {
        approval::SESSION | approval::ALWAYS | approval::SESSION_SIMILAR | approval::ALWAYS_SIMILAR => {
            option(&choice.id, &choice.label, "allow_always")
        }
        // Plan review ends with its refusal, which takes a note.
        id if id == approval::DENY || (choice.note && open.question.choices.last() == Some(choice)) => {
            option(id, &choice.label, "reject_once")
        }
        id => option(id, &choice.label, "allow_once"),
    };
    let mut options: Vec<_> = open.question.choices.iter().map(offer).collect();
    if options.iter().all(|option| option.kind != "reject_once") {
        options.push(option("", "Skip, and answer in a message", "reject_once"));
    }
    (call, options)
}

pub fn block(content: Content) -> Block {
    match content {
        Content::Text { text } => Block::text(text),
        Content::Image { data, mime_type } => {
            Block::Image(Image { media_type: mime_type, data: Some(data), id: None })
        }
        Content::ResourceLink { uri } => Block::text(mention(&uri)),
        Content::Resource { resource } => match resource.text {
            Some(text) => Block::text(format!("{}\n{}", mention(&resource.uri), fenced("", &text))),
            None => Block::text(mention(&resource.uri)),
        },
    }
}

/// A file's URI becomes a path that the tools take.
fn mention(uri: &str) -> String {
    let Ok(url) = url::Url::parse(uri) else { return uri.to_owned() };
    let Ok(path) = url.to_file_path() else { return uri.to_owned() };
    let path = path.display().to_string();
    let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
    format!("@{quote}{path}{quote}{}", url.fragment().map(|lines| format!(" ({lines})")).unwrap_or_default())
}

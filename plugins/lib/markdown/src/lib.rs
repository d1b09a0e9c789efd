//! A log as Markdown, in which the text of users, models and tools stays text.

mod rewinds;

use dshd_sdk::{
    Result,
    api::{
        commands::CommandResult,
        content::{Block, text_of},
        llm::Stop,
        log::{Event, LogEvent, LoggedCall, Outcome, Record},
        user_shell::ShellRan,
    },
};
pub use rewinds::Rewinds;

const USER_RAN: &str = "**The user ran**";

/// The blocks of Markdown for one event. `subject` says what is shown of a call.
pub fn markdown(event: &Event, rewinds: &Rewinds, subject: fn(&LoggedCall) -> String) -> Result<Vec<String>> {
    Ok(match event.record()? {
        Some(Record::HistoryRewound(rewound)) if rewinds.is_undo(event.seq, rewound.position) => {
            vec!["*A rewind was undone.*".to_owned()]
        }
        Some(record) => of_record(record, rewinds.took_back(event.seq), subject),
        None if event.kind == ShellRan::TYPE => of_shell(&event.data.parse()?),
        None if event.kind == CommandResult::TYPE => of_command(event.data.parse()?),
        None => Vec::new(),
    })
}

/// An export is made to be passed on, and `!!` is for commands that print secrets.
fn of_shell(ran: &ShellRan) -> Vec<String> {
    let mut blocks = vec![USER_RAN.to_owned(), fenced("", &ran.line())];
    if ran.is_private {
        blocks.push("*The output of a `!!command` is left out.*".to_owned());
    } else if !ran.output.trim().is_empty() {
        blocks.push(fenced("text", &ran.output));
    }
    blocks.push(format!("*({})*", ran.ending()));
    blocks
}

fn of_command(CommandResult { line, outcome }: CommandResult) -> Vec<String> {
    let result = outcome.text.map(|text| match (outcome.is_markdown, outcome.is_diff) {
        (true, _) => without_html(text.trim_end()),
        (_, true) => fenced("diff", &text),
        _ => fenced("text", &text),
    });
    [USER_RAN.to_owned(), fenced("", &line)].into_iter().chain(result).collect()
}

fn of_record(record: Record, is_rewound: bool, subject: fn(&LoggedCall) -> String) -> Vec<String> {
    match record {
        Record::UserMessage(message) if message.source.is_none() => {
            let parts = message.content.iter().filter_map(prose);
            let heading = |who: &str| format!("## {who}{}", if is_rewound { " (rewound)" } else { "" });
            [heading("User")].into_iter().chain(parts).chain([heading("Assistant")]).collect()
        }
        Record::AssistantMessage(reply) => {
            let mark = match reply.stop {
                Stop::Stopped => Some("*The reply was stopped.*"),
                Stop::Oversized | Stop::Length => Some("*The reply was cut, because it grew too long.*"),
                Stop::End | Stop::Refusal => None,
            };
            reply.content.iter().filter_map(prose).chain(mark.map(str::to_owned)).collect()
        }
        Record::ToolCall(call) => {
            vec![format!("**{}**", inline(&call.name)), fenced("", &subject(&call))]
        }
        Record::ToolResult(result) => match result.diff() {
            Some(diff) => vec![fenced("diff", diff)],
            None => vec![fenced("text", &text_of(&result.content))],
        },
        Record::TurnEnd(end) => match (end.outcome, end.error) {
            (Outcome::Completed, _) => Vec::new(),
            (Outcome::Failed, Some(error)) => {
                vec!["*The turn failed:*".to_owned(), fenced("text", &error.message)]
            }
            _ => vec!["*The turn was interrupted.*".to_owned()],
        },
        Record::HistoryRewound(_) => vec!["*The conversation was rewound.*".to_owned()],
        _ => Vec::new(),
    }
}

fn prose(block: &Block) -> Option<String> {
    match block {
        Block::Text { text, .. } if !text.trim().is_empty() => Some(without_html(text.trim_end())),
        Block::Reasoning { text, .. } if !text.trim().is_empty() => {
            Some(format!("> {}", without_html(text.trim()).replace('\n', "\n> ")))
        }
        Block::Image(_) => Some("*(an image)*".to_owned()),
        _ => None,
    }
}

/// Escapes the tags outside code, which a viewer would otherwise obey.
fn without_html(text: &str) -> String {
    use pulldown_cmark::{Event, Parser};
    let (mut escaped, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Html(_) | Event::InlineHtml(_)) && range.start >= copied {
            escaped += &text[copied..range.start];
            copied = range.end;
            escaped += &text[range].replace('<', "&lt;");
        }
    }
    escaped + &text[copied..]
}

/// A block of code, in a fence that nothing in it can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Text for a heading or a label.
pub fn inline(text: &str) -> String {
    without_html(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

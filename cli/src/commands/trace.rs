//! `dshd trace`.

use std::{collections::HashMap, process::ExitCode};

use dshd_daemon::logs::{self, Span, SpanKind};
use dshd_frontend::{
    sessions::{each_event, is_listed, pick},
    terminal::{one_line, say, say_json},
};
use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        log::{Record, TurnStart},
        sessions::List,
    },
    home::Home,
    kernel::DaemonStatus,
};

use crate::options::Options;

/// Show one turn as a tree of calls and hooks across processes, with times and what each hook changed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd trace                     The last turn of the last session
  dshd trace k3j9 --turn 2")]
pub struct Trace {
    /// The session's id, or the start of it
    session: Option<String>,
    /// The turn's number, from 1 [default: the last]
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// A trace id, as a line of the log has it, in place of a session and a turn
    #[arg(long, value_name = "TRACE", conflicts_with_all = ["session", "turn"])]
    id: Option<String>,
    /// Print the spans as JSON
    #[arg(long)]
    json: bool,
}

impl Trace {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let (title, trace) = match &self.id {
            Some(id) => (String::new(), id.clone()),
            None => options.with_daemon(async |daemon| self.find_turn(daemon).await).await?,
        };
        // A daemon writes its spans in batches, and has written all once it has answered this.
        if let Some(daemon) = options.running().await? {
            daemon.call(DaemonStatus {}).await?;
        }
        let mut spans: Vec<Span> =
            logs::spans(&Home::from_env()?).into_iter().filter(|span| span.trace == trace).collect();
        if spans.is_empty() {
            let message =
                format!("there is no call with the trace id {trace}; old ones leave as the log rotates");
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        spans.sort_by_key(|span| (span.start, span.id));
        if self.json {
            say_json(&spans)?;
        } else {
            say(format_args!("{title}trace {trace}\n{:>9} {:>9}", "start ms", "took ms"));
            tree(&spans).iter().for_each(say);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// What to call the turn, and its trace id.
    async fn find_turn(&self, cx: &Cx) -> Result<(String, String)> {
        let none = |message: String| Error::new(Code::NOT_FOUND, message);
        let all = cx.call(List {}).await?;
        let session = match &self.session {
            Some(id) => pick(all, id)?.id,
            None => all.into_iter().find(is_listed).ok_or_else(|| none("there is no session yet".into()))?.id,
        };
        let mut turns = Vec::new();
        each_event(cx, &session, &["turn/start"], |event| {
            if let Some(Record::TurnStart(start)) = event.record()? {
                turns.push(start);
            }
            Ok(())
        })
        .await?;
        match turns.iter().rfind(|start| self.turn.is_none_or(|wanted| start.turn == wanted)) {
            Some(TurnStart { turn, trace, .. }) => {
                Ok((format!("session {session}, turn {turn}, "), trace.clone()))
            }
            None => Err(none(format!("the session {session} has no such turn; it has had {}", turns.len()))),
        }
    }
}

/// A line for each span, beneath the one on whose behalf it ran. The spans are in order of their start.
fn tree(spans: &[Span]) -> Vec<String> {
    let (mut seen, mut children) = (HashMap::new(), HashMap::<Option<usize>, Vec<usize>>::new());
    let mut serving = HashMap::<&str, Vec<usize>>::new();
    for (at, span) in spans.iter().enumerate() {
        // A detached call has no parent. It goes beneath the call that its maker was answering then.
        let meanwhile = span.caller.as_deref().and_then(|caller| serving.get_mut(caller)).and_then(|open| {
            open.retain(|at| spans[*at].start + spans[*at].micros > span.start);
            open.last().copied()
        });
        let parent = span.parent.and_then(|parent| seen.get(&parent).copied()).or(meanwhile);
        children.entry(parent).or_default().push(at);
        seen.insert(span.id, at);
        span.callee.iter().for_each(|callee| serving.entry(callee).or_default().push(at));
    }
    let mut stack: Vec<_> = children[&None].iter().rev().map(|at| (*at, String::new(), "")).collect();
    let mut lines = Vec::new();
    while let Some((at, indent, branch)) = stack.pop() {
        let (span, milliseconds) = (&spans[at], |micros: u64| micros as f64 / 1000.0);
        let (start, took) = (milliseconds(span.start - spans[0].start), milliseconds(span.micros));
        lines.push(format!("{start:9.1} {took:9.1}  {indent}{branch}{}", one_line(&describe(span))));
        let indent = indent + &branch.replace("├─", "│ ").replace("└─", "  ");
        let inner = children.get(&Some(at)).into_iter().flatten().rev().enumerate();
        stack.extend(
            inner.map(|(from_last, at)| (*at, indent.clone(), if from_last == 0 { "└─ " } else { "├─ " })),
        );
    }
    lines
}

fn describe(span: &Span) -> String {
    let [caller, callee] = [&span.caller, &span.callee].map(|entry| entry.as_deref().unwrap_or("a client"));
    let mut parts = vec![match span.kind {
        SpanKind::Call if span.callee.is_none() => format!("{} ({caller})", span.name),
        SpanKind::Call => format!("{} ({caller} → {callee})", span.name),
        SpanKind::Dispatch => format!("event {} ({caller})", span.name),
        SpanKind::Hook => {
            format!("hook of {}", span.callee.as_deref().unwrap_or("a plugin that had not started"))
        }
        SpanKind::Action => format!("action of {callee}"),
    }];
    parts.extend((!span.changes.is_empty()).then(|| format!("changed {}", span.changes.join(" and "))));
    parts.extend(span.answered.then(|| "gave its own answer".to_owned()));
    parts.extend(span.error.map(|code| match code {
        Code::CANCELLED => "cancelled".to_owned(),
        Code(number) => format!("failed with {number}"),
    }));
    parts.join(", ")
}

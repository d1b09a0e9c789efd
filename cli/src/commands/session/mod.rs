//! `dshd session`.

mod cancel;
mod delete;
mod export;
mod replay;
mod rewind;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use dshd_frontend::{
    sessions::{each_event, is_listed, local_time, pick},
    terminal::{complain, one_line, say, say_json, table},
    view::{
        Detail, Screen, Transcript, plural,
        text::{ACCENT, BOLD, DIM, Line, PLAIN},
    },
};
use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{ListAgents, new_session_id},
        llm::{GetWire, Wire},
        log::Record,
        search::{FindSessions, FoundSession},
        sessions::{Archive, Followed, Fork, GetRequest, LEFT_BEHIND, List, Rename, Summary, Verify},
    },
};

use self::delete::delete;
use crate::options::Options;

/// List, read, search, check and manage sessions
///
/// Wherever a command takes a session's id, the start of it will do.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd session list
  dshd session show k3f9
  dshd session search 'connection pool'")]
pub struct Session {
    #[command(subcommand)]
    command: Subcommand,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    #[command(flatten)]
    Action(Action),
    Cancel(cancel::Cancel),
    Replay(replay::Replay),
}

// What any daemon can do.
#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions, newest first
    #[command(after_help = "Examples:\n  dshd session list\n  dshd session list --all --json")]
    List {
        /// Also those that are archived, and those of subagents
        #[arg(long, short)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a session's conversation
    #[command(after_help = "Examples:\n  dshd session show k3f9\n  dshd session show k3f9 --full | less")]
    Show {
        id: String,
        /// With reasoning, whole results, and the messages that plugins wrote
        #[arg(long)]
        full: bool,
    },
    /// Find the sessions that hold all of some words
    ///
    /// It looks in titles, messages, calls and results. Case and accents are ignored, and the start of
    /// a word is enough. Double quotes make a phrase.
    #[command(after_help = "Examples:
  dshd session search pool leak
  dshd session search '\"connection refused\"' 数据库")]
    Search {
        #[arg(required = true, value_name = "WORD")]
        words: Vec<String>,
        /// The most sessions to show
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
        /// Make the index afresh from the logs first
        #[arg(long)]
        rebuild: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a session's events as JSON lines, or its conversation as Markdown
    #[command(after_help = "Examples:
  dshd session export k3f9 > session.jsonl
  dshd session export k3f9 --format markdown > session.md")]
    Export {
        id: String,
        #[arg(long, value_enum, default_value_t)]
        format: export::Format,
    },
    /// Print, as JSON, exactly what the model saw in a step
    #[command(after_help = "Examples:
  dshd session request k3f9 1 | jq -r .header.system
  dshd session request k3f9 1 --wire > body.json")]
    Request {
        id: String,
        /// From 1, counted through the whole session
        step: u32,
        /// Print the HTTP body that the server got
        #[arg(long)]
        wire: bool,
    },
    /// Rebuild every request from the log, and check its digest
    #[command(after_help = "Examples:\n  dshd session verify k3f9")]
    Verify {
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Copy a session, and print the copy's id
    #[command(after_help = "Examples:
  dshd run --resume $(dshd session fork k3f9 --turn 2) 'try it another way'")]
    Fork {
        id: String,
        /// Copy only up to the end of this turn
        #[arg(long, value_name = "N")]
        turn: Option<u32>,
        /// Copy only up to the event with this `seq`, as to rescue what precedes damage
        #[arg(long, value_name = "SEQ", conflicts_with = "turn")]
        position: Option<u64>,
    },
    /// Take the conversation and the files back to before a turn
    ///
    /// Files that a command changed are covered too. Ignored files, commits and your own edits stay as
    /// they are. Any rewind can be undone.
    #[command(after_help = "Examples:
  dshd session rewind k3f9
  dshd session rewind k3f9 3 --dry-run
  dshd session rewind k3f9 3 --files
  dshd session rewind k3f9 --undo
  dshd session rewind k3f9 --undo 2")]
    Rewind {
        id: String,
        #[command(flatten)]
        to: rewind::Where,
    },
    /// Print what a turn did to the files, as one diff
    #[command(
        after_help = "Examples:\n  dshd session diff k3f9\n  dshd session diff k3f9 2 | git apply --stat"
    )]
    Diff {
        id: String,
        /// Left out, the last turn that could change files
        turn: Option<u32>,
    },
    /// Give a session a title
    #[command(after_help = "Examples:\n  dshd session rename k3f9 'Pool leak'")]
    Rename {
        id: String,
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Leave sessions out of the list, and keep their logs
    #[command(after_help = "Examples:\n  dshd session archive k3f9\n  dshd session archive --undo k3f9")]
    Archive {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Bring them back
        #[arg(long)]
        undo: bool,
    },
    /// Remove sessions for good, with their subagents' and all that was stored for them. Their forks stay
    #[command(after_help = "Examples:\n  dshd session delete k3f9 8xq2")]
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

impl Session {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self.command {
            Subcommand::Action(action) => options.with_daemon(async |daemon| action.run(daemon).await).await,
            Subcommand::Cancel(cancel) => cancel.run(options).await,
            Subcommand::Replay(replay) => replay.run(options).await,
        }
    }
}

impl Action {
    async fn run(self, cx: &Cx) -> Result<ExitCode> {
        let all = cx.call(List {}).await?;
        let find = |id: &str| pick(all.clone(), id).map(|found| found.id);
        // All are found before any is changed, so that a slip in one id changes nothing.
        let find_all = |ids: &[String]| ids.iter().map(|id| find(id)).collect::<Result<Vec<_>>>();
        match self {
            Self::List { all: unlisted, json } => {
                let shown: Vec<_> = all.iter().filter(|session| unlisted || is_listed(session)).collect();
                if json { say_json(&shown)? } else { list(cx, &shown).await }
            }
            Self::Show { id, full } => show(cx, &pick(all, &id)?, full).await?,
            Self::Search { words, limit, rebuild, json } => {
                return search(
                    cx,
                    FindSessions { query: words.join(" "), limit: Some(limit), rebuild },
                    json,
                )
                .await;
            }
            Self::Export { id, format } => export::print(cx, &pick(all, &id)?, format).await?,
            Self::Request { id, step, wire: true } => {
                let Wire { body, warning } = cx.call(GetWire { session: find(&id)?, step }).await?;
                warning.into_iter().for_each(complain);
                // A file gets the very bytes, with no line end added.
                if io::stdout().is_terminal() {
                    say(body)
                } else {
                    io::stdout().write_all(body.as_bytes())?
                }
            }
            Self::Request { id, step, wire: false } => {
                say_json(&cx.call(GetRequest { session: find(&id)?, step }).await?)?
            }
            Self::Verify { id, json } => return verify(cx, find(&id)?, json).await,
            Self::Fork { id, turn, position } => say(fork(cx, find(&id)?, turn, position).await?),
            Self::Rewind { id, to } => rewind::rewind(cx, find(&id)?, to).await?,
            Self::Diff { id, turn } => rewind::diff(cx, find(&id)?, turn).await?,
            Self::Rename { id, title } => {
                cx.call(Rename { session: find(&id)?, title: title.join(" ") }).await?
            }
            Self::Archive { ids, undo } => {
                for session in find_all(&ids)? {
                    cx.call(Archive { session, archived: !undo }).await?;
                }
            }
            Self::Delete { ids } => {
                let mut code = ExitCode::SUCCESS;
                for session in find_all(&ids)? {
                    match delete(cx, &all, session).await {
                        // It went with its parent, or is named twice.
                        Err(error) if error.code == Code::NOT_FOUND => {}
                        Err(error) if error.code == LEFT_BEHIND => {
                            complain(error);
                            code = ExitCode::FAILURE;
                        }
                        outcome => outcome?,
                    }
                }
                return Ok(code);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(cx: &Cx, sessions: &[&Summary]) {
    if sessions.is_empty() {
        return complain("there are no sessions yet; start one with `dshd run TASK` or `dshd chat`");
    }
    let live = cx.call(ListAgents {}).await.unwrap_or_default();
    let row = |session: &&Summary| {
        let running = live.iter().any(|agent| agent.running && agent.session == session.id);
        let marks = [
            (running, "[running] "),
            (session.archived, "[archived] "),
            (session.parent.is_some(), "[subagent] "),
        ];
        let marks: String = marks.iter().filter(|(holds, _)| *holds).map(|(_, mark)| *mark).collect();
        let title = match &session.damage {
            Some(damage) => format!("[damaged] {damage}"),
            None => session.title.clone().unwrap_or_default(),
        };
        [session.id.clone(), local_time(session.updated), session.cwd.clone(), marks + &title]
    };
    table(["ID", "UPDATED", "DIRECTORY", "TITLE"], sessions.iter().map(row));
}

async fn show(cx: &Cx, session: &Summary, full: bool) -> Result<()> {
    let mut screen = Screen::stdout();
    let mut transcript = Transcript::new(Detail { dialogue: true, reasoning: full, full });
    let heading = format!("Session {} · {} · {}", session.id, local_time(session.created), session.cwd);
    transcript.note(&heading, DIM);
    each_event(cx, &session.id, &[], |event| {
        transcript.feed(Followed::Event(event));
        screen.print(&transcript.take());
        Ok(())
    })
    .await
}

async fn search(cx: &Cx, find: FindSessions, json: bool) -> Result<ExitCode> {
    let found = cx.call(find).await?;
    if json {
        say_json(&found)?;
    } else if found.is_empty() {
        complain("no session matches");
    } else {
        let mut screen = Screen::stdout();
        for FoundSession { session, excerpt, .. } in found {
            let heading =
                Line::new(session.id, ACCENT).with(format!("  {}  ", local_time(session.updated)), DIM);
            let heading = heading.with(session.title.unwrap_or_default(), BOLD);
            screen.print(&[heading, Line::new("  ", PLAIN).with(one_line(&excerpt), PLAIN).clipped(300)]);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn verify(cx: &Cx, session: String, json: bool) -> Result<ExitCode> {
    let verified = cx.call(Verify { session }).await?;
    if json {
        say_json(&verified)?;
    } else {
        let (requests, events) = (verified.requests as usize, verified.events as usize);
        let matching = requests.saturating_sub(verified.mismatches.len());
        say(format_args!(
            "{matching} of {} match their digests ({})",
            plural(requests, "request"),
            plural(events, "event")
        ));
        for change in &verified.breaks {
            say(format_args!("the prefix breaks at event {}: {}", change.seq, change.causes.join(", ")));
        }
    }
    match verified.mismatches.first() {
        Some(first) => Err(Error::failed(format!(
            "the request at event {first} is not the one that was sent: the log before it has been changed"
        ))),
        None => Ok(ExitCode::SUCCESS),
    }
}

async fn fork(cx: &Cx, session: String, turn: Option<u32>, mut position: Option<u64>) -> Result<String> {
    if let Some(turn) = turn {
        let mut last = 0;
        each_event(cx, &session, &["turn/end"], |event| {
            if let Some(Record::TurnEnd(end)) = event.record()? {
                last = end.turn;
                position = position.or((end.turn == turn).then_some(event.seq));
            }
            Ok(())
        })
        .await?;
        if position.is_none() {
            let message = format!(
                "there is no turn {turn}: the session has finished {}",
                plural(last as usize, "turn")
            );
            return Err(Error::new(Code::NOT_FOUND, message));
        }
    }
    let into = new_session_id();
    cx.call(Fork { session, into: into.clone(), position, parent: None }).await?;
    Ok(into)
}

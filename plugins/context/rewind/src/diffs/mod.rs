//! The diffs of a turn, of a session and of a work tree, and the command `/diff`.

mod branch;
pub mod listing;
pub mod parts;
mod summary;
mod tree;

use dshd_sdk::{
    Code, Cx, Declare, Error, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        rewind::{GetDiff, GetSessionDiff, GetTreeDiff, TurnDiff},
        sessions::GetState,
    },
};
use serde::de::DeserializeOwned;

use crate::{
    Locked, Rewind,
    calls::Calls,
    in_session,
    job::{DiffRequest, Mark, Task},
    past::Past,
};

const USAGE: &str = "[TURN | session | tree | BRANCH]";

/// A number of more digits is the start of a commit's id.
const TURN_DIGITS: usize = 6;

const OTHERS: &str = "See also /diff session and /diff tree.";

pub fn declare(declare: &mut Declare<Rewind>) {
    declare.serve(of_turn).serve(of_session).serve(of_tree).serve(listing::changed).serve(listing::contents);
    let description = "Show the changes of a turn, the session or the working tree";
    declare.contribute(
        "diff",
        Command::new().with_description(description).with_usage(USAGE.to_owned()),
        show,
    );
}

async fn of_turn(plugin: &Rewind, cx: Cx, GetDiff { session, turn }: GetDiff) -> Result<TurnDiff> {
    let (diff, turn) = in_turn(plugin, &in_session(&cx, &session), &session, turn, Task::Diff).await?;
    Ok(TurnDiff { turn, ..diff })
}

async fn of_session(plugin: &Rewind, cx: Cx, GetSessionDiff { session }: GetSessionDiff) -> Result<TurnDiff> {
    let (diff, notes) = in_all_turns(plugin, &in_session(&cx, &session), &session, Task::Diff).await?;
    Ok(TurnDiff { notes, ..diff })
}

/// What the worker is to make of the changes.
type Work = fn(DiffRequest) -> Task;

/// Also gives the turn's number, if it has acted.
async fn in_turn<T: DeserializeOwned + Default>(
    plugin: &Rewind,
    cx: &Cx,
    session: &str,
    turn: Option<u32>,
    work: Work,
) -> Result<(T, Option<u32>)> {
    let (locked, past) = enter(plugin, cx, session).await?;
    let index = turn.map(|turn| past.index_of(turn)).transpose()?;
    let index = index.or_else(|| past.turns.iter().rposition(|turn| turn.summary.acted));
    let Some(index) = index.filter(|index| past.turns[*index].summary.acted) else {
        return Ok(Default::default());
    };
    let ((marks, to), turn) = (past.marks_of(index)?, &past.turns[index]);
    Ok((between(&locked, marks, to, turn.time, work).await?, Some(turn.summary.turn)))
}

/// Also gives the notes for the user.
async fn in_all_turns<T: DeserializeOwned + Default>(
    plugin: &Rewind,
    cx: &Cx,
    session: &str,
    work: Work,
) -> Result<(T, Vec<String>)> {
    let (locked, past) = enter(plugin, cx, session).await?;
    let first = past.turns.iter().position(|turn| turn.has_snapshot);
    let found = match first {
        Some(index) => between(&locked, past.marks_from(index)?, None, past.turns[index].time, work).await?,
        None => T::default(),
    };
    let missed = past.turns.iter().take(first.unwrap_or(usize::MAX)).rfind(|turn| turn.summary.acted);
    let note = |turn| format!("What the session did up to turn {turn} is in no snapshot. Try /diff tree.");
    Ok((found, Vec::from_iter(missed.map(|turn| note(turn.summary.turn)))))
}

async fn of_tree(plugin: &Rewind, cx: Cx, GetTreeDiff { session, against }: GetTreeDiff) -> Result<TurnDiff> {
    tree::diff(&in_session(&cx, &session), &plugin.config, against.as_deref().unwrap_or("HEAD")).await
}

/// Takes the snapshot that is still due after the last turn.
async fn enter<'a>(plugin: &'a Rewind, cx: &'a Cx, session: &str) -> Result<(Locked<'a>, Past)> {
    let locked = plugin.enter(cx).await?;
    let state = cx.call(GetState { session: session.to_owned() }).await?;
    plugin.finish(&locked, session, state.ended.map_or(0, |end| end.turn)).await?;
    Ok((locked, cx.fold::<Past>(session).await?))
}

async fn between<T: DeserializeOwned + Default>(
    locked: &Locked<'_>,
    marks: &[Mark],
    to: Option<&Mark>,
    since: u64,
    work: Work,
) -> Result<T> {
    if marks.is_empty() {
        return Ok(T::default());
    }
    let calls = Calls::read(locked.workspace.cx, &locked.data, marks, since).await?;
    locked.workspace.run(work(DiffRequest { marks: marks.to_vec(), to: to.cloned(), calls })).await
}

async fn show(plugin: &Rewind, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let (session, words) = (line.session, Vec::from_iter(line.arguments.split_whitespace()));
    let is_turn = |word: &str| word.len() <= TURN_DIGITS && word.bytes().all(|byte| byte.is_ascii_digit());
    let diff = match words[..] {
        [] => of_turn(plugin, cx, GetDiff { session, turn: None }).await,
        [turn] if is_turn(turn) => of_turn(plugin, cx, GetDiff { session, turn: turn.parse().ok() }).await,
        ["session"] => of_session(plugin, cx, GetSessionDiff { session }).await,
        ["tree"] => of_tree(plugin, cx, GetTreeDiff { session, against: None }).await,
        ["tree", name] | [name] => {
            of_tree(plugin, cx, GetTreeDiff { session, against: Some(name.into()) }).await
        }
        _ => Err(Error::invalid(format!("use /diff {USAGE}"))),
    };
    // To a frontend, `NOT_FOUND` means that there is no such command.
    let mut diff = diff.map_err(|error| match error.code {
        Code::NOT_FOUND => Error::invalid(error.message),
        _ => error,
    })?;
    let commit = diff.commit.as_deref().map(|id| id.get(..7).unwrap_or(id));
    let title = match (diff.turn, &diff.root, commit, words.last().copied()) {
        (Some(turn), ..) => format!("Turn {turn}"),
        (_, None, ..) => "This session".to_owned(),
        (_, _, None, _) => "The tree, before any commit".to_owned(),
        (_, _, Some(commit), Some("tree" | "HEAD") | None) => format!("The tree against HEAD ({commit})"),
        (_, _, Some(commit), Some(name)) => format!("The tree against {name} ({commit})"),
    };
    diff.notes.extend(words.is_empty().then(|| OTHERS.to_owned()));
    if diff.files.is_empty() && diff.left_out.is_empty() {
        let none = if diff.root.is_some() {
            format!("{title}\nNo file differs.")
        } else {
            "No file was changed.".into()
        };
        return Ok(CommandOutcome::text([vec![none], diff.notes].concat().join("\n")));
    }
    Ok(CommandOutcome { is_diff: true, ..CommandOutcome::text(summary::with_text(&title, &diff)) })
}

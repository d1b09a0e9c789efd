//! `dshd session rewind` and `dshd session diff`.

use std::io::{self, IsTerminal};

use dshd_frontend::{
    sessions::local_time,
    terminal::{complain, confirm, one_line, say, table},
};
use dshd_sdk::{
    Code, Cx, Error, Method, Result,
    api::{
        agents::{Close, ListAgents, Open},
        log::Delivery,
        rewind::{GetDiff, ListRewinds, ListTurns, PastRewind, RewindPart, RewindTo, Rewound, UndoRewind},
        sessions::GetState,
    },
    client::environment,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").multiple(true))]
pub struct Where {
    /// Go back to just before this turn. Left out, the turns and the rewinds are listed
    #[arg(group = "target")]
    turn: Option<u32>,
    /// Only the files
    #[arg(long, requires = "turn", conflicts_with = "conversation")]
    files: bool,
    /// Only the conversation
    #[arg(long, requires = "turn")]
    conversation: bool,
    /// Go back to just before the last rewind, or with a number to before that rewind
    #[arg(long, group = "target", conflicts_with_all = ["files", "conversation"])]
    undo: bool,
    /// Also take back what you and other sessions changed
    #[arg(long, requires = "target")]
    all: bool,
    /// Show what would change, and change nothing
    #[arg(long, requires = "target")]
    dry_run: bool,
    /// Do not ask first, as it does in a terminal
    #[arg(long, short, requires = "target")]
    yes: bool,
}

pub async fn rewind(cx: &Cx, session: String, to: Where) -> Result<()> {
    if to.turn.is_none() && !to.undo {
        return list(cx, session).await;
    }
    let only = to.files.then_some(RewindPart::Files).or(to.conversation.then_some(RewindPart::Conversation));
    let go = async |preview, expect| {
        let (id, all) = (session.clone(), to.all);
        match to.turn.filter(|_| !to.undo) {
            Some(turn) => {
                while_open(cx, &session, RewindTo { session: id, turn, only, all, preview, expect }).await
            }
            None => {
                while_open(cx, &session, UndoRewind { session: id, rewind: to.turn, all, preview, expect })
                    .await
            }
        }
    };
    let show = |rewound: &Rewound| {
        let has_hint = rewound.keeps_others() && !to.all;
        say(format_args!(
            "{rewound}{}",
            if has_hint { " Add --all to take others' changes back too." } else { "" }
        ));
    };
    let mut agreed = None;
    if !to.dry_run && !to.yes && io::stdin().is_terminal() && io::stdout().is_terminal() {
        let planned = go(true, None).await?;
        if planned.changes_anything() {
            show(&planned);
            if !tokio::task::spawn_blocking(|| confirm("Rewind? [y/N] ")).await?? {
                return Err(Error::failed("nothing was changed"));
            }
            agreed = Some(planned);
        }
    }
    let rewound = go(to.dry_run, agreed.as_ref().and_then(|planned| planned.digest.clone())).await?;
    match agreed {
        Some(Rewound { files, kept, refs, .. })
            if (&files, &kept, &refs) == (&rewound.files, &rewound.kept, &rewound.refs) =>
        {
            say(rewound.summary)
        }
        _ => show(&rewound),
    }
    Ok(())
}

async fn list(cx: &Cx, session: String) -> Result<()> {
    let turns = cx.call(ListTurns { session: session.clone() }).await?.into_iter();
    let start = |input: &str| one_line(input).chars().take(100).collect();
    table(["TURN", "INPUT"], turns.map(|past| [past.turn.to_string(), start(&past.input)]));
    let rewinds = cx.call(ListRewinds { session }).await?;
    if !rewinds.is_empty() {
        say("");
        let row = |past: &PastRewind| [past.rewind.to_string(), local_time(past.time), past.to_string()];
        table(["REWIND", "WHEN", "WHAT"], rewinds.iter().map(row));
    }
    Ok(())
}

pub async fn diff(cx: &Cx, session: String, turn: Option<u32>) -> Result<()> {
    let diff = while_open(cx, &session, GetDiff { session: session.clone(), turn }).await?;
    if !diff.text.is_empty() {
        say(diff.text.strip_suffix('\n').unwrap_or(&diff.text));
    }
    if diff.cut {
        complain("the diff is cut; see `max_diff_bytes` of `rewind`");
    }
    Ok(())
}

/// A session's files are reached through its scope, so one that is closed is opened for the call.
async fn while_open<M: Method>(cx: &Cx, session: &str, call: M) -> Result<M::Output> {
    if cx.call(ListAgents {}).await?.iter().any(|agent| agent.session == session) {
        return cx.call(call).await;
    }
    let state = cx.call(GetState { session: session.to_owned() }).await?;
    if state.turn.is_some() || state.inbox.iter().any(|input| input.delivery != Delivery::Inject) {
        let message = format!(
            "opening the session would resume its work; see to that first, with `dshd chat --resume {session}`"
        );
        return Err(Error::new(Code::CONFLICT, message));
    }
    cx.call(Open { session: Some(session.to_owned()), env: environment(), ..Open::default() }).await?;
    let outcome = cx.call(call).await;
    cx.call(Close { session: session.to_owned() }).await.and(outcome)
}

//! The slash command `/revert`.

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        changes::{ListReview, RevertChange, ReviewSpan, UndoRevert},
        commands::{Command, CommandLine, CommandOutcome},
        sessions::new_key,
    },
    did_you_mean,
};

use crate::{Changes, named};

const USAGE: &str = "PATH | undo";

pub fn declare(declare: &mut Declare<Changes>) {
    let command = Command::new().with_description("Take back what this session changed in a file");
    let command =
        Command { waits_for_turn: true, is_replaceable: true, ..command.with_usage(USAGE.to_owned()) };
    declare.contribute("revert", command, run);
}

async fn run(plugin: &Changes, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let session = line.session;
    let path = match line.arguments.as_str() {
        "" => return Err(Error::invalid(format!("use /revert {USAGE}; /diff session lists the files"))),
        "undo" => {
            let records = plugin.enter(&cx, &session).await?.history.records()?;
            let last = records.into_iter().rfind(|record| !record.shown.is_undone);
            let key = last.ok_or_else(|| Error::invalid("there is no revert to undo"))?.shown.key;
            let undone = plugin.undo(cx, UndoRevert { session, key }).await?;
            return Ok(CommandOutcome::text(format!("The change to {} is back.", named(&undone.path))));
        }
        path => path,
    };
    let list =
        plugin.list(cx.clone(), ListReview { session: session.clone(), span: ReviewSpan::Session }).await?;
    let plain = path.trim_start_matches('@').trim_start_matches("./");
    let Some(file) = [path, plain].iter().find_map(|path| list.files.iter().find(|file| file.path == *path))
    else {
        let hint = did_you_mean(plain, list.files.iter().map(|file| file.path.as_str()));
        return Err(Error::invalid(format!("/diff session has no change to {}{hint}", named(path))));
    };
    let call = RevertChange { session, key: new_key(), file: file.clone(), ..RevertChange::default() };
    let path = named(&plugin.revert(cx, call).await?.path);
    Ok(CommandOutcome::text(format!("Reverted {path}. /revert undo brings the change back.")))
}

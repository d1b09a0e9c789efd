//! The slash commands `/permission` and `/approvals`.

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        agents::{Configure, SessionData},
        commands::{Command, CommandLine, CommandOutcome},
        log::{Permission, Settings},
        sessions::GetState,
    },
};

use crate::{Approval, grants};

pub fn declare(declare: &mut Declare<Approval>) {
    let command = |text, usage: &str| Command::new().with_description(text).with_usage(usage.to_owned());
    let usage = "[read-only|workspace-write|full]";
    declare.contribute("permission", command("Show or change what the agent may change", usage), permission);
    let usage = "[forget NUMBER|all]";
    declare.contribute("approvals", command("Show or forget what you have allowed", usage), approvals);
}

async fn permission(_: &Approval, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let CommandLine { session, arguments, .. } = line;
    if !arguments.is_empty() {
        let permission: Permission = arguments.to_lowercase().parse().map_err(Error::invalid)?;
        let settings = Settings { permission: Some(permission), ..Settings::default() };
        cx.call(Configure { session: session.clone(), settings }).await?;
    }
    let permission = cx.call(GetState { session }).await?.settings.permission.unwrap_or_default();
    Ok(CommandOutcome::text(format!("The permission is {}.", permission.name())))
}

async fn approvals(approval: &Approval, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let data: SessionData = cx.scope_data().await?;
    let of_session = grants::of_session(&cx, &data).await?.into_iter().map(|grant| (grant, false));
    let saved = approval.saved.read()?.into_iter().map(|grant| (grant, true));
    let mut all: Vec<_> = of_session.chain(saved).filter(|(grant, _)| grant.is_for(&data)).collect();
    let position = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
    let forgotten = match line.arguments.split_whitespace().collect::<Vec<_>>()[..] {
        [] => 0..0,
        ["forget", "all"] => 0..all.len(),
        ["forget", number] if let Some(at) = position(number).filter(|at| *at < all.len()) => at..at + 1,
        _ => {
            return Err(Error::invalid(
                "type `/approvals forget` and `all`, or a number that `/approvals` shows",
            ));
        }
    };
    for (grant, is_saved) in all.drain(forgotten) {
        match is_saved {
            true => approval.saved.change(|grants| grants.retain(|other| *other != grant))?,
            false => grant.forget_for_session(&cx, &data).await?,
        }
    }
    let lines = all.iter().zip(1..).map(|((grant, is_saved), number)| {
        format!("{number}. {grant} ({})", if *is_saved { "always" } else { "this session" })
    });
    Ok(CommandOutcome::text(match lines.collect::<Vec<_>>().join("\n") {
        list if list.is_empty() => "No approval is remembered for this directory.".to_owned(),
        list => list,
    }))
}

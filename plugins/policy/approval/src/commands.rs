//! The slash commands `/permission`, `/approvals`, `/add-dir` and `/allow`, and `approval.allow`.

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        agents::{Configure, SessionData, scope_of},
        approval::Allow,
        commands::{Command, CommandLine, CommandOutcome},
        log::{Permission, Settings},
        sessions::GetState,
    },
};

use crate::{
    Approval,
    exceptions::{FORMS, Wanted, is_write, quoted, summary},
    grants::{Grant, Term},
};

pub fn declare(declare: &mut Declare<Approval>) {
    let command = |text, usage: &str| Command::new().with_description(text).with_usage(usage.to_owned());
    let usage = "[read-only|workspace-write|full]";
    declare.contribute("permission", command("Show or change what the agent may change", usage), permission);
    let usage = "[forget NUMBER|all]";
    declare.contribute("approvals", command("Show or forget what you have allowed", usage), approvals);
    let text = "Let this session change a further directory, or list them";
    declare.contribute("add-dir", command(text, "[DIR]"), add_dir);
    let usage = "secrets|PATH|read:PATH|$NAME|host:NAME";
    declare.contribute("allow", command("Always allow an exception to the sandbox here", usage), allow);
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
    let mut all = approval.grants(&cx, &data).await?;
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
    if !forgotten.is_empty() {
        approval.forget(&cx, &data, all.drain(forgotten).collect()).await?;
    }
    Ok(list(&all, |_| true, "No approval is remembered for this directory."))
}

async fn add_dir(approval: &Approval, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    if line.arguments.is_empty() {
        let all = approval.grants(&cx, &cx.scope_data().await?).await?;
        let none = "No directory is added; type `/add-dir DIR`.";
        return Ok(list(&all, |grant| grant.as_exception().is_some_and(is_write), none));
    }
    let allow = Allow { directories: vec![unquoted(&line.arguments)], ..Allow::default() };
    approval.grant_for_user(&cx, allow, Term::Session).await.map(CommandOutcome::text)
}

async fn allow(approval: &Approval, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    if line.arguments.is_empty() {
        return Err(Error::invalid(format!("type `/allow EXCEPTION`; {FORMS}")));
    }
    let allow = Allow { exceptions: vec![unquoted(&line.arguments)], ..Allow::default() };
    approval.grant_for_user(&cx, allow, Term::Always).await.map(CommandOutcome::text)
}

impl Approval {
    pub(crate) async fn allow(&self, cx: Cx, allow: Allow) -> Result<()> {
        self.check_speaks_for_user(&cx)?;
        self.grant_for_user(&cx.within(scope_of(&allow.session)), allow, Term::Session).await.map(drop)
    }

    /// Keeps what the user has typed, and says what that allows.
    async fn grant_for_user(&self, cx: &Cx, allow: Allow, term: Term) -> Result<String> {
        let data: SessionData = cx.scope_data().await?;
        let sandbox = self.sandbox(cx, &data).await?;
        let directories = allow.directories.iter().map(|path| Wanted::path(path));
        let all = sandbox.look_up(cx, &directories.chain(allow.exceptions).collect::<Vec<_>>()).await?;
        for (at, wanted) in all.iter().enumerate() {
            let path = quoted(wanted.real.trim_start_matches("read:"));
            return Err(Error::invalid(match at < allow.directories.len() {
                true if wanted.is_missing() => format!("cannot add the directory {path}: it does not exist"),
                true if !wanted.is_directory() => format!("cannot add {path}: it is not a directory"),
                // A mistyped `secrets` would otherwise be kept as a path.
                false if wanted.is_missing() && !wanted.real.ends_with('/') => {
                    format!("{path} does not exist; {FORMS}, and a directory to be made ends in a slash")
                }
                _ => continue,
            }));
        }
        let names: Vec<_> = all.iter().map(|wanted| summary(&wanted.real)).collect();
        let mut text = format!("Allowed {} ({}).", names.join(", "), label(term));
        if !all.iter().all(|wanted| sandbox.can_keep(wanted)) {
            text += " It has no effect while the session is read-only.";
        }
        let grants = all.into_iter().map(|wanted| Grant::exception(wanted.real, term, &data)).collect();
        self.keep(cx, &data, grants, term).await.map(|()| text)
    }
}

/// Each has the number that `/approvals forget` takes.
fn list(all: &[(Grant, Term)], is_shown: fn(&Grant) -> bool, none: &str) -> CommandOutcome {
    let shown = all.iter().zip(1..).filter(|((grant, _), _)| is_shown(grant));
    let lines: Vec<_> =
        shown.map(|((grant, term), number)| format!("{number}. {grant} ({})", label(*term))).collect();
    CommandOutcome::text(if lines.is_empty() { none.to_owned() } else { lines.join("\n") })
}

fn label(term: Term) -> &'static str {
    match term {
        Term::Session => "this session",
        Term::Always => "always",
    }
}

/// The whole argument is one name, but a user may quote it as for a shell.
fn unquoted(text: &str) -> String {
    let inner = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    inner.unwrap_or(text).to_owned()
}

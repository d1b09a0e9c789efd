//! The user's own git commit.
//!
//! It runs outside the sandbox, since it needs the user's signing key and hooks. So the status names each program
//! that git would start, a commit is refused if those have changed since, and no plugin can ask for one.

mod command;
mod draft;
mod git;
mod make;
mod programs;
mod status;

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::scope_of,
        commands::Command,
        commit::{DraftCommitMessage, GetCommitStatus, MakeCommit},
    },
    kernel::Initialize,
};

#[derive(Default)]
pub struct Commit {
    commits: make::Commits,
}

impl Plugin for Commit {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.optional(&["approval", "fs", "llm", "sandbox", "subprocess"]);
        declare.serve(async |_, cx, GetCommitStatus { session }| {
            Ok(status::read(&for_client(&cx, &session)?).await?.shown)
        });
        declare.serve(async |_, cx, DraftCommitMessage { session, files }| {
            let cx = for_client(&cx, &session)?;
            draft::draft(&cx, session, &status::read(&cx).await?, &files, |piece| piece).await
        });
        declare.serve(async |plugin, cx, request: MakeCommit| {
            plugin.commits.make(&for_client(&cx, &request.session)?, &request, |piece| piece).await
        });
        let command = Command::new().with_description("Commit the changes, with a drafted message");
        let command = command.with_usage("[MESSAGE]".to_owned()).with_waits_for_turn(true);
        declare.contribute("commit", command.with_is_replaceable(true), async |plugin, cx, line| {
            command::run(&cx, &plugin.commits, line).await
        });
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self::default())
    }
}

fn for_client(cx: &Cx, session: &str) -> Result<Cx> {
    match cx.caller() {
        None => Ok(cx.within(scope_of(session))),
        Some(entry) => Err(Error::new(
            Code::FORBIDDEN,
            format!("`{entry}` may not use git as the user; only a client of the socket may"),
        )),
    }
}

fn digest(parts: &[&str]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..16].to_owned()
}

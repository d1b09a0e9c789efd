//! The `/export` command: writes a session to a file in its own world.

use dshd_markdown::{inline, markdown};
use dshd_sdk::{
    Code, Cx, Declare, Error, Json, NoConfig, Plugin, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        fs::{Expect, WriteFile},
        log::Permission,
        sessions::GetState,
    },
    kernel::Initialize,
};

pub struct Export;

impl Plugin for Export {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["sessions", "fs"]);
        let description = "Write this session to a file: Markdown, or its events for a .jsonl".to_owned();
        declare.contribute(
            "export",
            Command { description, usage: Some("[FILE]".into()), ..Command::default() },
            Self::export,
        );
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

impl Export {
    async fn export(
        &self,
        cx: Cx,
        CommandLine { session, arguments, .. }: CommandLine,
    ) -> Result<CommandOutcome> {
        let path = match arguments.trim_matches(['"', '\'']) {
            "" => format!("session-{session}.md"),
            typed => typed.to_owned(),
        };
        let events = cx.logged(&session, &[]).await?;
        let text = if path.to_lowercase().ends_with(".jsonl") {
            events.iter().map(|event| format!("{}\n", Json::of(event).text())).collect()
        } else {
            let title = cx.call(GetState { session: session.clone() }).await?.title;
            let mut blocks = vec![format!("# {}", inline(&title.unwrap_or(session)))];
            for event in events {
                blocks.extend(markdown(&event, |call| call.arguments.clone())?);
            }
            blocks.join("\n\n") + "\n"
        };
        // The user names the file, so the model's permission does not apply.
        let write = WriteFile {
            path: path.clone(),
            data: text.into(),
            expect: Expect::Absent,
            permission: Some(Permission::Full),
            is_typed: false,
        };
        match cx.call(write).await {
            Err(Error { code: Code::CONFLICT, .. }) => Err(Error::new(
                Code::CONFLICT,
                format!("{path} exists; give another name, as in `/export notes.md`"),
            )),
            written => Ok(CommandOutcome::text(format!("Exported to {}", written?.path))),
        }
    }
}

//! A session as a file: the `export` service for frontends that save it themselves, and the `/export` command.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use dshd_markdown::{Rewinds, inline, markdown};
use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Json, NoConfig, Plugin, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        export::{ExportFormat, ExportedFile, ReadExport},
        fs::{Expect, WriteFile},
        log::Permission,
        sessions::{List, Read},
    },
    kernel::Initialize,
};

pub struct Export {
    /// For exports that the user gives no name. It is in no project, where an agent might commit one.
    folder: PathBuf,
}

impl Plugin for Export {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["sessions", "fs"]);
        declare.serve(Self::read);
        let description = "Write this session to a file: Markdown, or its events for a .jsonl".to_owned();
        declare.contribute(
            "export",
            Command { description, usage: Some("[FILE]".into()), ..Command::default() },
            Self::export,
        );
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { folder: init.data_dir })
    }
}

impl Export {
    async fn read(&self, cx: Cx, ReadExport { session, format }: ReadExport) -> Result<ExportedFile> {
        render(&cx, &session, format, async |piece| cx.progress(&piece).await).await?;
        let extension = if format == ExportFormat::Jsonl { "jsonl" } else { "md" };
        Ok(ExportedFile { name: format!("session-{session}.{extension}") })
    }

    async fn export(
        &self,
        cx: Cx,
        CommandLine { session, arguments, .. }: CommandLine,
    ) -> Result<CommandOutcome> {
        let path = arguments.trim_matches(['"', '\'']);
        let is_events = path.to_lowercase().ends_with(".jsonl");
        let format = if is_events { ExportFormat::Jsonl } else { ExportFormat::Markdown };
        let mut text = String::new();
        let add = async |piece: String| {
            text += &piece;
            Ok(())
        };
        render(&cx, &session, format, add).await?;
        let written = match path {
            "" => self.keep(&session, &text).context(format!("cannot write in {}", self.folder.display()))?,
            path => write(&cx, path, text).await?,
        };
        Ok(CommandOutcome::text(format!("Exported to {written}")))
    }

    /// Writes a new file in the plugin's own folder, and gives its path.
    fn keep(&self, session: &str, text: &str) -> Result<String> {
        fs::create_dir_all(&self.folder)?;
        let (mut path, mut number) = (self.folder.join(format!("session-{session}.md")), 1);
        loop {
            match fs::File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                file => {
                    file?.write_all(text.as_bytes())?;
                    return Ok(path.display().to_string());
                }
            }
            path.set_file_name(format!("session-{session}-{number}.md"));
        }
    }
}

/// Gives the text to `take`, a page of the log at a time.
async fn render(
    cx: &Cx,
    session: &str,
    format: ExportFormat,
    mut take: impl AsyncFnMut(String) -> Result<()>,
) -> Result<()> {
    let rewinds = Rewinds::read(cx, session).await?;
    if format == ExportFormat::Markdown {
        // Unlike the state's title, the summary's is the first message until the session is named.
        let summary = cx.call(List {}).await?.into_iter().find(|summary| summary.id == session);
        let title = summary.and_then(|summary| summary.title);
        take(format!("# {}\n", inline(title.as_deref().unwrap_or("Untitled session")))).await?;
    }
    let mut next = Some(0);
    while let Some(from) = next {
        let page = cx.call(Read::new(session).with_from(from)).await?;
        let mut piece = String::new();
        for event in &page.events {
            match format {
                ExportFormat::Jsonl => piece.extend([Json::of(event).text(), "\n"]),
                ExportFormat::Markdown => {
                    for block in markdown(event, &rewinds, |call| call.arguments.clone())? {
                        piece.extend(["\n", &block, "\n"]);
                    }
                }
            }
        }
        take(piece).await?;
        next = page.next;
    }
    Ok(())
}

/// Writes a new file in the session's world, and gives its path.
async fn write(cx: &Cx, path: &str, text: String) -> Result<String> {
    // The user names the file, so the model's permission does not apply.
    let permission = Some(Permission::Full);
    match cx
        .call(WriteFile {
            path: path.into(),
            data: text.into(),
            expect: Expect::Absent,
            permission,
            is_typed: false,
        })
        .await
    {
        Err(Error { code: Code::CONFLICT, .. }) => Err(Error::new(
            Code::CONFLICT,
            format!("{path} exists; give another name, as in `/export notes.md`"),
        )),
        written => Ok(written?.path),
    }
}

//! A session's files, as its user browses and edits them. All goes through `fs`, so it works in any world.

mod folder;
mod open;
mod text;

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::{Send, SessionData, scope_of},
        content::Block,
        fs::{Expect, ReadFile, WriteFile},
        log::{Delivery, Permission},
        sessions::{GetState, new_key},
        user_files::{
            CompareUserFile, ListUserFolder, OpenUserFile, SaveUserFile, UserFile, UserFileComparison,
        },
    },
    kernel::Initialize,
};
use text::Text;

pub struct UserFiles {
    id: String,
}

impl Plugin for UserFiles {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["agents", "sessions"]).optional(&["fs", "subprocess", "sandbox"]);
        declare.serve(async |_, cx, ListUserFolder { session, path, limit }| {
            folder::list(&cx.within(scope_of(&session)), path, limit).await
        });
        declare.serve(async |_, cx, OpenUserFile { session, path, from }| {
            open::open(&cx.within(scope_of(&session)), path, from.unwrap_or(1)).await
        });
        declare.serve(async |_, cx, CompareUserFile { session, path, text }| {
            let (old, version) = read(&cx.within(scope_of(&session)), &path).await?;
            Ok(UserFileComparison { diff: old.ok_or_else(|| not_text(&path))?.diff(&text), version })
        });
        declare.serve(Self::save);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { id: init.id })
    }
}

impl UserFiles {
    async fn save(
        &self,
        cx: Cx,
        SaveUserFile { session, path, text, version }: SaveUserFile,
    ) -> Result<UserFile> {
        if let Some(entry) = cx.caller() {
            let message =
                format!("`{entry}` may not edit a file as the user; only a client of the socket may");
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        // Once the file is written the model must hear of it, also if the caller has gone.
        let _outlasts_caller = cx.handle_cancel();
        let cx = cx.detached().within(scope_of(&session));
        let (old, found) = read(&cx, &path).await?;
        if found.is_some() && old.as_ref().is_some_and(|old| old.shown == text) {
            return open::open(&cx, path, 1).await;
        } else if found != version {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{path} has changed on disk, so it was not saved"),
            ));
        }
        let old = old.ok_or_else(|| not_text(&path))?;
        if let Some(name) = old.foreign_placeholder(&text) {
            return Err(Error::invalid(format!(
                "{path} was not saved: `{name}` stands for no secret that it has now. Type the real value in its place"
            )));
        }
        // Not `full`: a link that the model has made must not lead the user's edit out of the workspace.
        let is_read_only = cx.scope_data::<SessionData>().await?.permission == Permission::ReadOnly;
        let write = WriteFile {
            path,
            data: old.encode(&text).into(),
            expect: version.map_or(Expect::Absent, Expect::Version),
            permission: is_read_only.then_some(Permission::WorkspaceWrite),
            is_typed: true,
        };
        let path = cx.call(write).await?.path;
        cx.warn_on_error(
            "cannot tell the model of the user's edit",
            self.tell_model(&cx, session, &path).await,
        );
        open::open(&cx, path, 1).await
    }

    /// Many saves between two steps make one message.
    async fn tell_model(&self, cx: &Cx, session: String, path: &str) -> Result<()> {
        let content = vec![Block::text(format!(
            "The user has edited the file {path:?}. Read it again before you rely on it, and keep their change."
        ))];
        let state = cx.call(GetState { session: session.clone() }).await?;
        if state.inbox.iter().any(|input| input.content == content) {
            return Ok(());
        }
        let source = Some(self.id.clone());
        cx.call(Send { session, content, key: Some(new_key()), delivery: Delivery::Inject, source }).await
    }
}

/// A file's text, if it is one, and its version. A missing file has an empty text and no version.
async fn read(cx: &Cx, path: &str) -> Result<(Option<Text>, Option<String>)> {
    match cx.call(ReadFile { path: path.to_owned() }).await {
        Ok(file) => Ok((Text::decode(&file.data.0), Some(file.version))),
        Err(error) if error.code == Code::NOT_FOUND => Ok((Text::decode(&[]), None)),
        Err(error) => Err(error),
    }
}

fn not_text(path: &str) -> Error {
    Error::invalid(format!("{path} is neither UTF-8 nor UTF-16, so a save would damage it"))
}

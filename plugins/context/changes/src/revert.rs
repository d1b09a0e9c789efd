//! Putting a file or a hunk back, and the undo of that.

use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        agents::Send,
        changes::{
            FilesReverted, HunkRange, PastRevert, RevertChange, RevertedFile, ReviewFile, ReviewSide,
            SidePlace, UndoRevert,
        },
        content::Block,
        log::{Delivery, Permission},
        rewind::{FileChange, Withheld},
        sessions::{Append, GetState, new_key},
    },
};

use crate::{
    Changes, Session,
    disk::{self, Entry, Found},
    hash,
    history::{Record, Step},
    hunks::without,
    message::numbers_of,
    named,
    read::{Sides, changed},
};

/// The most that `rewind.contents` gives. A revert keeps a copy for its undo.
const FILE_BYTES: usize = 7 << 20;

/// How the world's stand-in for a secret starts. It is in two parts, so that this file can be reverted.
const PLACEHOLDER: &str = concat!("dshd-", "placeholder-");

/// What is at a path, and what is to be there.
struct Move {
    path: String,
    found: Found,
    wanted: Option<Entry>,
}

impl Changes {
    pub(crate) async fn revert(&self, cx: Cx, call: RevertChange) -> Result<PastRevert> {
        let RevertChange { session, key, file, hunk, digest, preview } = call;
        let (own, permission) = self.enter_to_write(&cx, &session).await?;
        let _writing = self.writing.lock().await;
        let mut records = own.history.records()?;
        if let Some(record) = records.iter().find(|record| record.shown.key == key) {
            if record.is_unfinished && !record.shown.is_undone {
                let message =
                    format!("the revert of {} was cut short; undo it, then try again", named(&file.path));
                return Err(Error::new(Code::CONFLICT, message));
            }
            return Ok(record.shown.clone());
        }
        let turns = own.idle_turns().await?;
        let sides = own.revertible(&file).await?;
        let now = sides.digest();
        match digest {
            None if hunk.is_some() => return Err(Error::invalid("a hunk needs the `digest` of its diff")),
            Some(shown) if shown != now => return Err(changed(&file.path)),
            _ => {}
        }
        let moves = own.plan(&file, sides, hunk).await?;
        let lines = hunk.map(|hunk| hunk.new);
        let shown = PastRevert { key, path: file.path.clone(), lines, digest: now, is_undone: false };
        if preview {
            return Ok(shown);
        }

        let keep = |entry: &Option<Entry>| entry.as_ref().map(|entry| own.history.keep(entry)).transpose();
        let steps = moves.iter().map(|it| -> Result<Step> {
            Ok(Step { path: it.path.clone(), from: keep(&it.found.entry)?, to: keep(&it.wanted)? })
        });
        // The record comes first, so that a revert which a crash cut short can be undone.
        let (at, steps) = (records.len(), steps.collect::<Result<_>>()?);
        records.push(Record { shown: shown.clone(), turns, steps, is_unfinished: true });
        own.history.save(&records)?;
        if let Err(Failure { error, is_as_before }) = own.apply(moves, permission).await {
            if is_as_before {
                own.history.save(&records[..at])?;
            }
            return Err(error);
        }
        records[at].is_unfinished = false;
        own.history.save(&records)?;
        self.tell_model(&own, what_was_reverted(&file, hunk)).await?;
        Ok(shown)
    }

    pub(crate) async fn undo(&self, cx: Cx, UndoRevert { session, key }: UndoRevert) -> Result<PastRevert> {
        let (own, permission) = self.enter_to_write(&cx, &session).await?;
        let _writing = self.writing.lock().await;
        let mut records = own.history.records()?;
        let record = records.iter_mut().find(|record| record.shown.key == key);
        let record = record.ok_or_else(|| Error::new(Code::NOT_FOUND, "the session has no such revert"))?;
        if record.shown.is_undone {
            return Ok(record.shown.clone());
        }
        own.idle_turns().await?;
        let mut moves = Vec::new();
        for Step { path, from, to } in record.steps.iter().rev() {
            let entry =
                |side: &Option<ReviewSide>| side.as_ref().map(|side| own.history.entry(side)).transpose();
            let (found, wanted) = (disk::look(&own.cx, path).await?, entry(from)?);
            if !has_content_of(&found, &entry(to)?) && !has_content_of(&found, &wanted) {
                let message =
                    format!("{} has changed since that revert; undo later reverts first", named(path));
                return Err(Error::new(Code::CONFLICT, message));
            }
            moves.push(Move { path: path.clone(), found, wanted });
        }
        own.apply(moves, permission).await.map_err(|failure| failure.error)?;
        record.shown.is_undone = true;
        let shown = record.shown.clone();
        own.history.save(&records)?;
        let place = shown.lines.map(|lines| format!(" at {}", numbers_of(lines))).unwrap_or_default();
        let text =
            format!("The user undid their revert in {}{place}, so that change is back.", named(&shown.path));
        self.tell_model(&own, text).await?;
        Ok(shown)
    }

    /// The work goes on if its caller leaves. `read-only` does not bind the user, so their own call also gets a
    /// permission in place of that.
    async fn enter_to_write(&self, cx: &Cx, session: &str) -> Result<(Session, Option<Permission>)> {
        cx.handle_cancel();
        let own = self.enter(&cx.detached(), session).await?;
        let is_users = matches!(cx.caller(), None | Some("commands"));
        let is_lifted = is_users && own.data.permission == Permission::ReadOnly;
        Ok((own, is_lifted.then_some(Permission::WorkspaceWrite)))
    }

    async fn tell_model(&self, own: &Session, text: String) -> Result<()> {
        let (session, content, source) =
            (own.data.session.clone(), vec![Block::text(text)], Some(self.id.clone()));
        let send = Send { session, content, key: Some(new_key()), delivery: Delivery::Inject, source };
        own.cx.call(send).await.context("the file was changed, but the model could not be told")
    }
}

struct Failure {
    error: Error,
    /// What had been done was taken back.
    is_as_before: bool,
}

impl Session {
    async fn idle_turns(&self) -> Result<u32> {
        match self.cx.call(GetState { session: self.data.session.clone() }).await? {
            state if state.turn.is_none() => Ok(state.turns),
            _ => Err(Error::new(Code::CONFLICT, "a turn is running; stop it or wait, then try again")),
        }
    }

    async fn revertible(&self, file: &ReviewFile) -> Result<Sides> {
        let refuse =
            |why| Err(Error::new(Code::FORBIDDEN, format!("{} {why}; change it by hand", named(&file.path))));
        if file.withheld == Some(Withheld::Secret) {
            return refuse("may hold secrets");
        } else if [&file.path].into_iter().chain(&file.old_path).any(|it| it.contains('\u{fffd}')) {
            return refuse("has a name that is not UTF-8");
        }
        // No filter is run, so the old side is what git stores, such as a pointer or encrypted bytes.
        let is_from_git = |old: &ReviewSide| old.place == SidePlace::Commit && old.mode != ReviewSide::LINK;
        if file.old.as_ref().is_some_and(is_from_git)
            && disk::has_git_filter(&self.cx, file.old_path.as_ref().unwrap_or(&file.path)).await?
        {
            let why = "is stored through a git filter, such as Git LFS; use `git restore`";
            return Err(Error::new(Code::FORBIDDEN, format!("{} {why}", named(&file.path))));
        }
        let sides = self.sides(&[file], FILE_BYTES).await?.pop().ok_or_else(|| changed(&file.path))??;
        let has = |bytes: &[u8], part: &str| String::from_utf8_lossy(bytes).contains(part);
        if sides.data().iter().any(|bytes| has(bytes, PLACEHOLDER)) {
            return refuse("has secrets that are shown masked");
        } else if sides.old.iter().chain(&sides.new).any(|it| it.is_link() && has(&it.data, "\u{fffd}")) {
            return refuse("is a link whose target is not UTF-8");
        }
        Ok(sides)
    }

    /// Of a renamed file, the old path is written before the new one is removed.
    async fn plan(&self, file: &ReviewFile, sides: Sides, hunk: Option<HunkRange>) -> Result<Vec<Move>> {
        let found = disk::look(&self.cx, &file.path).await?;
        if !has_content_of(&found, &sides.new) {
            return Err(changed(&file.path));
        }
        let wanted = match (sides.old, sides.new, &found.entry, hunk) {
            (Some(old), Some(new), Some(now), _) if !old.is_link() && !new.is_link() => Some(match hunk {
                Some(hunk) => {
                    let data = without(&old.data, &new.data, hunk).ok_or_else(|| changed(&file.path))?;
                    Entry { data, mode: now.mode }
                }
                // Git knows only whether a file is executable, so the bits that it did not compare stay.
                None => Entry { mode: (now.mode & !(new.mode & !old.mode)) | (old.mode & !new.mode), ..old },
            }),
            (.., Some(_)) => {
                return Err(Error::invalid("a link, or a new or deleted file, is reverted whole"));
            }
            (old, ..) => old,
        };
        let path = file.path.clone();
        let Some(old_path) = file.old_path.clone().filter(|_| hunk.is_none()) else {
            return Ok(vec![Move { path, found, wanted }]);
        };
        match disk::look(&self.cx, &old_path).await? {
            Found { entry: Some(_), .. } => Err(changed(&old_path)),
            free => {
                Ok(vec![Move { path: old_path, found: free, wanted }, Move { path, found, wanted: None }])
            }
        }
    }

    async fn apply(&self, moves: Vec<Move>, permission: Option<Permission>) -> Result<(), Failure> {
        let id = |entry: &Option<Entry>| entry.as_ref().map(|entry| hash(&entry.data));
        let files = moves.iter().map(|it| RevertedFile {
            path: it.path.clone(),
            from: id(&it.found.entry),
            to: id(&it.wanted),
        });
        let logged =
            self.cx.call(Append::new(&self.data.session, [FilesReverted { files: files.collect() }])).await;
        logged.map_err(|error| Failure { error, is_as_before: true })?;

        let mut begun = Vec::new();
        for Move { path, found, wanted } in moves {
            begun.push((path.clone(), found.entry.clone(), wanted.clone()));
            let Err(error) = disk::put(&self.cx, permission, &path, found, wanted.as_ref()).await else {
                continue;
            };
            let mut is_as_before = true;
            for (path, before, wanted) in begun.into_iter().rev() {
                is_as_before &= match disk::look(&self.cx, &path).await {
                    // What someone else has written meanwhile stays.
                    Ok(now) if now.entry.is_some() && !has_content_of(&now, &wanted) => true,
                    Ok(now) => disk::put(&self.cx, permission, &path, now, before.as_ref()).await.is_ok(),
                    Err(_) => false,
                };
            }
            return Err(Failure { error, is_as_before });
        }
        Ok(())
    }
}

fn has_content_of(found: &Found, expected: &Option<Entry>) -> bool {
    match (&found.entry, expected) {
        (Some(now), Some(expected)) => now.is_link() == expected.is_link() && now.data == expected.data,
        (now, expected) => now.is_none() && expected.is_none(),
    }
}

fn what_was_reverted(file: &ReviewFile, hunk: Option<HunkRange>) -> String {
    let path = named(&file.path);
    let what = match (hunk, file.change, &file.old_path) {
        (Some(hunk), ..) => format!("the change at {} of {path}, and kept the rest", numbers_of(hunk.new)),
        (_, _, Some(old_path)) => format!("the rename to {path}: it is {} again, as it was", named(old_path)),
        (_, FileChange::Added, _) => format!("the new file {path}, so it is removed"),
        (_, FileChange::Deleted, _) => format!("the removal of {path}, so it is back"),
        _ => format!("the changes to {path}"),
    };
    format!(
        "The user reverted {what}. Do not redo that unless they ask. Read the file again before you edit it."
    )
}

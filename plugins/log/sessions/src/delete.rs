//! Deleting sessions, and seeing to it that other plugins remove what they stored for them.
//!
//! A deletion is noted in a file before the log goes, and the note stays until every guard of
//! `session/deleted` has succeeded. So neither a crash nor a plugin that is down leaves anything behind.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        content::image_ids,
        log::{Event, Record},
        sessions::{DAMAGED, Delete, Deleted, LEFT_BEHIND, ListChildren, Summary, Workplace},
        store::{StoreLock, StoreRead, StoreRemove},
    },
    kernel::Level,
};
use tokio::{sync::Notify, time::timeout};

use crate::{
    Sessions,
    log::SCAN_BYTES,
    manage::first_event,
    slot::{Update, is_open},
};

/// The wait before unfinished deletions are announced again doubles between these.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(10);

/// The deletions that some guard has yet to act on. Each is a file that holds the event.
pub struct Unfinished {
    dir: PathBuf,
    changed: Notify,
}

impl Sessions {
    pub(crate) async fn delete(&'static self, cx: Cx, Delete { session }: Delete) -> Result<()> {
        cx.handle_cancel();
        let cx = self.own.get().cloned().unwrap_or_else(|| cx.detached());
        let family = self.family(&cx, &session).await?;
        for member in &family {
            self.require_closed(&cx, member).await?;
        }
        let mut outcome = Ok(());
        // Subagents go first, so that a repeat finds those that a fault has left.
        for member in family.iter().rev() {
            match self.remove(&cx, member).await {
                Err(error) if error.code == Code::NOT_FOUND && *member != session => {}
                // A daemon that was stopping has removed the log, and this one may not live to do the rest later.
                Err(error) if error.code == Code::NOT_FOUND && self.unfinished.path(member).exists() => {
                    outcome = outcome.and(self.announce_unfinished(&cx).await);
                }
                Err(error) => return Err(error),
                Ok((deleted, is_noted, wiped)) => {
                    outcome = outcome.and(wiped).and(self.announce(&cx, deleted, is_noted).await)
                }
            }
        }
        self.expiring.forget(&session);
        self.unfinished.changed.notify_one();
        outcome
    }

    /// Announces the unfinished deletions until none is left, and then waits for more.
    pub(crate) async fn finish_deletions(&'static self, cx: Cx) {
        let mut wait = FIRST_RETRY;
        loop {
            if let Err(error) = self.announce_unfinished(&cx).await {
                cx.log(Level::Warn, error);
                let is_woken = timeout(wait, self.unfinished.changed.notified()).await.is_ok();
                wait = if is_woken { FIRST_RETRY } else { (wait * 2).min(LONGEST_RETRY) };
            } else {
                self.unfinished.changed.notified().await;
                wait = FIRST_RETRY;
            }
        }
    }

    /// A session and its subagents at every depth, each after its parent.
    async fn family(&'static self, cx: &Cx, session: &str) -> Result<Vec<String>> {
        let (mut family, mut next) = (vec![session.to_owned()], 0);
        while let Some(parent) = family.get(next).cloned() {
            let children = self.children(cx.clone(), ListChildren { session: parent.clone() }).await?;
            let is_subagent = |child: &Summary| child.parent.as_ref() == Some(&parent) && child.id != session;
            family.extend(children.into_iter().filter(is_subagent).map(|child| child.id));
            next += 1;
        }
        Ok(family)
    }

    /// Refuses a session that is open, here or in another daemon.
    async fn require_closed(&'static self, cx: &Cx, session: &str) -> Result<()> {
        let slot = self.slot(session);
        let mut kept = slot.log.lock().await;
        refuse_if_open(cx, session).await?;
        match cx.call(StoreLock { session: session.to_owned() }).await {
            Ok(()) => slot.release(cx, &mut kept).await,
            Err(error) if error.code == Code::CONFLICT => Err(error),
            // A log that is damaged or on a full disk can still be removed.
            Err(_) => Ok(()),
        }
    }

    /// Gives the event to announce, whether that is noted, and whether the store has wiped the log's text too.
    async fn remove(&'static self, cx: &Cx, session: &str) -> Result<(Deleted, bool, Result<()>)> {
        let slot = self.slot(session);
        let mut kept = slot.log.lock().await;
        refuse_if_open(cx, session).await?;
        *kept = None;
        let deleted = describe(cx, session).await?;
        // A full disk must not keep a session from being deleted. `announce` tries again.
        let is_noted = self.unfinished.add(&deleted).is_ok();
        let removed = cx.call(StoreRemove { session: session.to_owned() }).await;
        _ = slot.updates.send(Update::Unknown);
        match removed {
            Err(error) if error.code != LEFT_BEHIND => {
                // The log may be gone all the same. `finish_deletions` looks.
                self.unfinished.changed.notify_one();
                Err(error)
            }
            wiped => {
                self.watchers.deleted(session);
                Ok((deleted, is_noted, wiped))
            }
        }
    }

    async fn announce(&self, cx: &Cx, deleted: Deleted, is_noted: bool) -> Result<()> {
        let session = &deleted.session;
        let Err(error) = cx.parallel(deleted.clone()).await else {
            return Ok(self.unfinished.remove(session)?);
        };
        // If its note has gone meanwhile, another announcement has succeeded.
        let noted = if is_noted { Ok(()) } else { self.unfinished.add(&deleted) };
        let next = match noted {
            Ok(()) => "dshd keeps trying".to_owned(),
            Err(error) => format!("it is not tried again, since that could not be noted: {error}"),
        };
        let message =
            format!("session `{session}` is deleted, but not all that was stored for it: {error}; {next}");
        Err(Error::new(LEFT_BEHIND, message))
    }

    async fn announce_unfinished(&'static self, cx: &Cx) -> Result<()> {
        let mut outcome = Ok(());
        for deleted in self.unfinished.all()? {
            let slot = self.slot(&deleted.session);
            let guard = slot.log.lock().await;
            let exists = match first_event(cx, &deleted.session).await {
                Err(error) if error.code == DAMAGED => true,
                first => first?.is_some(),
            };
            if exists {
                self.unfinished.remove(&deleted.session)?;
            } else {
                drop(guard);
                outcome = outcome.and(self.announce(cx, deleted, true).await);
            }
        }
        outcome
    }
}

impl Unfinished {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), changed: Notify::new() }
    }

    fn add(&self, deleted: &Deleted) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.dir)?;
        fs::write(&file, Json::of(deleted).text())?;
        file.persist(self.path(&deleted.session))?;
        Ok(())
    }

    fn remove(&self, session: &str) -> io::Result<()> {
        match fs::remove_file(self.path(session)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn all(&self) -> io::Result<Vec<Deleted>> {
        let mut all = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "deleted") {
                // A power cut may have emptied it, and then it names nothing to remove.
                all.extend(serde_json::from_slice::<Deleted>(&fs::read(path)?).ok());
            }
        }
        Ok(all)
    }

    /// Another store may allow ids that are not safe as a file's name.
    fn path(&self, session: &str) -> PathBuf {
        self.dir.join(format!("{}.deleted", &blake3::hash(session.as_bytes()).to_hex()[..32]))
    }
}

async fn refuse_if_open(cx: &Cx, session: &str) -> Result<()> {
    if is_open(cx, session).await? {
        let message = format!("session `{session}` is open; close it first, with `agents.close`");
        return Err(Error::new(Code::CONFLICT, message));
    }
    Ok(())
}

/// What listeners need to know of a log, from as much of it as can be read.
async fn describe(cx: &Cx, session: &str) -> Result<Deleted> {
    let (mut deleted, mut next) = (Deleted { session: session.to_owned(), ..Deleted::default() }, Some(0));
    while let Some(from) = next {
        let page = match cx.call(StoreRead { session: session.to_owned(), from, bytes: SCAN_BYTES }).await {
            Err(error) if error.code == DAMAGED => break,
            page => page?,
        };
        page.events.iter().for_each(|event| note(&mut deleted, event));
        next = page.next;
    }
    let last = Workplace { cwd: deleted.cwd.clone(), remote: deleted.remote.clone() };
    deleted.earlier.retain(|place| *place != last);
    Ok(deleted)
}

fn note(deleted: &mut Deleted, event: &Event) {
    deleted.images.extend(image_ids(&event.data).into_iter().map(|id| (id, event.time)));
    match event.record().ok().flatten() {
        Some(Record::SessionCreated(created)) => {
            (deleted.cwd, deleted.parent) = (created.cwd, created.parent)
        }
        Some(Record::SessionMoved(moved)) => deleted.cwd = moved.cwd,
        Some(Record::Settings(settings)) => deleted.remote = settings.remote.or(deleted.remote.take()),
        Some(Record::TurnStart(_)) => {
            let place = Workplace { cwd: deleted.cwd.clone(), remote: deleted.remote.clone() };
            if !deleted.earlier.contains(&place) {
                deleted.earlier.push(place);
            }
        }
        _ => {}
    }
}

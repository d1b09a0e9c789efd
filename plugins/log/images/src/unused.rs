//! Removing the images that only a deleted session needed.
//!
//! The store's logs say who needs an image, so there is no count to keep right. An image is put before a log
//! names it, as when a page holds it in a draft. So putting one that is stored already leaves a claim on it:
//! the file's time is set to when the claim lapses.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use dshd_sdk::{
    Code, Context, Cx, Result,
    api::{
        content::image_ids,
        sessions::{Deleted, List, Read, Summary},
    },
};

use crate::{Images, format_of, users::Users};

/// A claim that no log has taken up lapses after this long.
const CLAIM: Duration = Duration::from_hours(24);

/// A log that changed so recently could change again within the same tick of the store's clock.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// The images of each log that has been read, so that deleting many sessions reads the others once.
#[derive(Default)]
pub struct Uses(HashMap<String, Use>);

struct Use {
    /// The time of the log's last change, unless it may have changed unnoticed.
    updated: Option<u64>,
    images: HashSet<String>,
}

impl Images {
    pub(crate) async fn forget(&self, cx: Cx, Deleted { session, mut images, .. }: Deleted) -> Result<()> {
        self.users.forget(&session)?;
        images
            .retain(|id, _| format_of(id).is_some() && !matches!(self.dir.join(id).try_exists(), Ok(false)));
        if images.is_empty() {
            return Ok(());
        }
        let sessions = cx.call(List {}).await?;
        let elsewhere = self.users.of_others(sessions.iter().map(|session| session.id.as_str()))?;
        let candidates = images.keys().filter(|id| !elsewhere.contains(*id)).cloned().collect();
        let unneeded = self.uses.lock().await.unneeded(&cx, sessions, candidates, &self.users).await?;
        let _turn = self.turn.lock().await;
        for (id, named) in images {
            let (path, named) =
                (self.dir.join(&id), UNIX_EPOCH + Duration::from_millis(named.saturating_add(1)));
            match release(&path, named, !unneeded.contains(&id)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                released => released.context(format_args!("cannot remove the image {}", path.display()))?,
            }
        }
        Ok(())
    }
}

impl Uses {
    /// Those of the images that no log names.
    async fn unneeded(
        &mut self,
        cx: &Cx,
        sessions: Vec<Summary>,
        mut images: HashSet<String>,
        users: &Users,
    ) -> Result<HashSet<String>> {
        let settled = UNIX_EPOCH.elapsed()?.saturating_sub(CLOCK_TICK).as_millis();
        let mut unread = Ok(());
        for Summary { id, updated, .. } in sessions {
            if self.0.get(&id).is_none_or(|known| known.updated != Some(updated)) {
                let mut found = HashSet::new();
                let read = read_ids(cx, &id, &mut found).await;
                let updated = (read.is_ok() && u128::from(updated) < settled).then_some(updated);
                unread = unread
                    .and(read.context(format_args!("its images stay while session `{id}` may need them")));
                self.0.insert(id.clone(), Use { updated, images: found });
            }
            // A fork may need an image that it has never asked for.
            for image in images.extract_if(|image| self.0[&id].images.contains(image)) {
                cx.warn_on_error("cannot note who uses an image", users.note(&id, &image));
            }
            if images.is_empty() {
                return Ok(images);
            }
        }
        unread.map(|()| images)
    }
}

/// Notes that an image which is stored already was put again.
pub fn claim(image: &Path) -> io::Result<()> {
    File::open(image)?.set_modified(SystemTime::now() + CLAIM)
}

/// A log that named the image at `named` is gone. A later claim is someone else's, and keeps the image.
fn release(image: &Path, named: SystemTime, is_needed: bool) -> io::Result<()> {
    let (file, now) = (File::open(image)?, SystemTime::now());
    if file.metadata()?.modified()? > now.max(named + CLAIM) {
        return Ok(());
    }
    if is_needed { file.set_modified(now) } else { fs::remove_file(image) }
}

async fn read_ids(cx: &Cx, session: &str, ids: &mut HashSet<String>) -> Result<()> {
    let mut next = Some(0);
    while let Some(from) = next {
        let page = match cx.call(Read { session: session.to_owned(), from, ..Read::default() }).await {
            Err(error) if error.code == Code::NOT_FOUND => break,
            page => page?,
        };
        ids.extend(page.events.iter().flat_map(|event| image_ids(&event.data)));
        next = page.next;
    }
    Ok(())
}

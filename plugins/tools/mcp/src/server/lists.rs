//! Keeping a server's catalog fresh.

use std::{fs, rc::Rc, sync::atomic::Ordering, time::Duration};

use dshd_sdk::{Error, Json, Result, spawn};
use tokio::{
    task::yield_now,
    time::{Instant, timeout},
};

use super::{CATCH_UP, Link, Server};
use crate::{listing::Reader, session::Session, target::Target, transport::explain};

impl Server {
    /// Waits a little for the new lists, if the old ones are known to be stale.
    pub async fn catch_up(self: &Rc<Self>) {
        // Word of a change that came just before a reply is still on another task.
        yield_now().await;
        let (Link::Up(session, _), server) = (self.link.borrow().clone(), self.clone()) else { return };
        if self.handler.is_stale.load(Ordering::Relaxed) || self.listing.try_lock().is_err() {
            _ = timeout(CATCH_UP, spawn(async move { server.follow_changes(&session).await })).await;
        }
    }

    /// When it ends, the lists are newer than the last word of a change.
    pub(super) async fn follow_changes(&self, session: &Session) {
        let _listing = self.listing.lock().await;
        if self.handler.is_stale.load(Ordering::Relaxed) {
            let limit = Duration::from_millis(self.plugin.config.connect_ms);
            if let Err(error) =
                timeout(limit, self.refresh(session)).await.unwrap_or_else(|late| Err(late.into()))
            {
                self.warn(format_args!("gave no new list: {}", self.masked(error)));
                // The next turn asks again.
                self.expiry.set(Some(Instant::now()));
            }
        }
    }

    pub(super) async fn refresh(&self, session: &Session) -> Result<()> {
        let Ok(Target { launch, .. }) = &self.target else { return Ok(()) };
        self.handler.is_stale.store(false, Ordering::Relaxed);
        let reader = Reader { name: &self.name, launch, chars: self.plugin.config.description_chars };
        let before = self.catalog.borrow().clone();
        let listed = reader.catalog(session, before.clone().unwrap_or_default()).await;
        let (mut catalog, ttl) = listed.map_err(|error| explain(&error, self.url()))?;
        catalog.faults.iter_mut().for_each(|fault| *fault = self.masked(Error::failed(&fault)).message);
        catalog.instructions.iter_mut().for_each(|text| self.handler.echoes.hide(text));
        self.expiry.set(ttl.and_then(|ttl| Instant::now().checked_add(ttl)));
        if before.as_ref() == Some(&catalog) {
            return Ok(());
        }
        // A cache that is missing or half written only makes the next start wait.
        if let Some(Err(error)) = self.cache.as_ref().map(|path| fs::write(path, Json::of(&catalog).text())) {
            self.warn(format_args!("has a catalog that cannot be cached: {error}"));
        }
        self.catalog.replace(Some(catalog));
        match self.owner.upgrade() {
            Some(owner) => owner.offer().await,
            None => Ok(()),
        }
    }
}

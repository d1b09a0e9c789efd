//! Reading a log: a page at a time, or without end.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        sessions::{Follow, Followed, Page, Publish, Read},
        store::StoreRead,
    },
    draining,
};
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

use crate::{
    Sessions,
    slot::{Lease, Update},
};

/// What is read from the store for an event whose position is known. The next ones that are wanted are often in it.
const PIECE_BYTES: u64 = 16 << 10;

impl Sessions {
    pub(crate) async fn read(
        &'static self,
        cx: Cx,
        Read { session, from, types, limit }: Read,
    ) -> Result<Page> {
        let limit = limit.map_or(usize::MAX, |limit| limit.max(1) as usize);
        let mut page = match types.is_empty() {
            true => {
                let bytes = if limit == 1 { 0 } else { self.config.page_bytes };
                cx.call(StoreRead { session, from, bytes }).await?
            }
            false => self.read_types(&cx, &session, from, &types, limit).await?,
        };
        page.next = page.events.get(limit).map(|cut| cut.seq).or(page.next);
        page.events.truncate(limit);
        Ok(page)
    }

    /// A log that is in memory knows where those events are. Any other is scanned.
    async fn read_types(
        &'static self,
        cx: &Cx,
        session: &str,
        from: u64,
        types: &[String],
        limit: usize,
    ) -> Result<Page> {
        let (slot, mut page, mut size) =
            (self.slot(session), Page { events: Vec::new(), next: Some(from) }, 0);
        while let Some(from) =
            page.next.filter(|_| size < self.config.page_bytes && page.events.len() < limit)
        {
            let known = slot.log.lock().await.as_ref().map(|log| log.next_of(types, from));
            let (from, bytes) = match known {
                Some(Some(next)) => (next, PIECE_BYTES),
                Some(None) => return Ok(Page { next: None, ..page }),
                // The events before damage can be read, so these go out before the next read can fail.
                None if !page.events.is_empty() => break,
                None => (from, self.config.page_bytes),
            };
            let Page { events, next } =
                cx.call(StoreRead { session: session.to_owned(), from, bytes }).await?;
            for event in events.into_iter().filter(|event| types.contains(&event.kind)) {
                size += (event.data.text().len() + event.kind.len()) as u64;
                page.events.push(event);
            }
            page.next = next;
        }
        Ok(page)
    }

    pub(crate) async fn follow(&'static self, cx: Cx, Follow { session, from }: Follow) -> Result<()> {
        let mut follower =
            Follower { cx, slot: self.slot(&session), next: from, page_bytes: self.config.page_bytes };
        draining().run_until_cancelled(follower.run()).await.unwrap_or_else(|| {
            Err(Error::new(Code::AGAIN, "`sessions` is being replaced; follow again from the last event"))
        })
    }

    pub(crate) async fn publish(&'static self, _: Cx, Publish { session, live }: Publish) -> Result<()> {
        if let Some(slot) = self.slots.borrow().get(&session) {
            slot.publish(live);
        }
        Ok(())
    }
}

struct Follower {
    cx: Cx,
    slot: Lease,
    next: u64,
    page_bytes: u64,
}

impl Follower {
    async fn run(&mut self) -> Result<()> {
        let mut updates = self.join().await?;
        loop {
            loop {
                let items: Vec<_> = match updates.recv().await {
                    Ok(Update::Events(events))
                        if events.first().is_none_or(|first| first.seq <= self.next) =>
                    {
                        let fresh: Vec<_> = events.iter().filter(|event| event.seq >= self.next).collect();
                        self.next += fresh.len() as u64;
                        fresh.into_iter().cloned().map(Followed::Event).collect()
                    }
                    // A delta must not come after the whole message, which the store may have given us.
                    Ok(Update::Live { next, .. }) if next.is_some_and(|next| next < self.next) => continue,
                    Ok(Update::Live { live, .. }) => live.iter().cloned().map(Followed::Live).collect(),
                    _ => break,
                };
                if !items.is_empty() {
                    self.cx.progress(&items).await?;
                }
            }
            self.catch_up().await?;
        }
    }

    /// Sends the log and then what is under way, and gives the updates from that instant on.
    async fn join(&mut self) -> Result<Receiver<Update>> {
        let mut updates = self.slot.updates.subscribe();
        self.catch_up().await?;
        loop {
            match updates.try_recv() {
                Ok(Update::Live { .. }) => {}
                Err(TryRecvError::Empty) => break,
                _ => {
                    updates = updates.resubscribe();
                    self.catch_up().await?;
                }
            }
        }
        let underway = self.slot.underway.borrow().items();
        if !underway.is_empty() {
            self.cx.progress(&underway.into_iter().map(Followed::Live).collect::<Vec<_>>()).await?;
        }
        Ok(updates)
    }

    async fn catch_up(&mut self) -> Result<()> {
        loop {
            let read =
                StoreRead { session: self.slot.session.clone(), from: self.next, bytes: self.page_bytes };
            // Not during a write, which may yet be taken back.
            let guard = self.slot.log.lock().await;
            let Page { events, next } = self.cx.call(read).await?;
            drop(guard);
            if !events.is_empty() {
                self.next += events.len() as u64;
                self.cx.progress(&events.into_iter().map(Followed::Event).collect::<Vec<_>>()).await?;
            }
            if next.is_none() {
                return Ok(());
            }
        }
    }
}

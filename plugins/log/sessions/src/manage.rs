//! Sessions as wholes: making, listing, naming and copying them.

use std::cmp::Reverse;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        log::{
            Event, FORMAT, ForkPoint, InputDropped, NewEvent, Outcome, SessionArchived, SessionCreated,
            SessionTitled, TurnEnd,
        },
        sessions::{Append, Archive, Create, Fork, List, ListChildren, Rename, Summary},
        store::{StoreList, StoreRead, StoreUnlock, StoreWrite, StoredLog},
    },
};

use crate::{
    Sessions,
    log::{Log, SCAN_BYTES, created, stamp},
    slot::is_open,
};

impl Sessions {
    pub(crate) async fn create(&'static self, cx: Cx, Create { session, cwd, parent }: Create) -> Result<()> {
        cx.handle_cancel();
        let (cx, slot) = (cx.detached(), self.slot(&session));
        let _guard = slot.log.lock().await;
        if first_event(&cx, &session).await?.is_none() {
            let created =
                SessionCreated { format: FORMAT, id: session.clone(), cwd, parent, forked_from: None };
            let first = stamp(0, created.into());
            let written = write(&cx, &session, vec![first.clone()]).await;
            cx.call(StoreUnlock { session: session.clone() }).await.and(written)?;
            self.watchers.created(session, first);
        }
        Ok(())
    }

    pub(crate) async fn list(&'static self, cx: Cx, _: List) -> Result<Vec<Summary>> {
        // A daemon that runs only for this call would not get to it. Plugins list sessions during a deletion.
        if cx.caller().is_none() {
            cx.warn_on_error("cannot delete a session that has expired", self.delete_expired(&cx).await);
        }
        summaries(&cx, StoreList::default()).await
    }

    pub(crate) async fn children(&'static self, cx: Cx, list: ListChildren) -> Result<Vec<Summary>> {
        let is_child = |found: &Summary| {
            found.parent.as_ref() == Some(&list.session)
                || found.forked_from.as_ref().is_some_and(|from| from.session == list.session)
        };
        let found = summaries(&cx, StoreList { children_of: Some(list.session.clone()) }).await?;
        Ok(found.into_iter().filter(is_child).collect())
    }

    pub(crate) async fn rename(&'static self, cx: Cx, Rename { session, title }: Rename) -> Result<()> {
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        if title.is_empty() {
            return Err(Error::invalid("a title cannot be blank"));
        }
        self.append(cx, Append::new(&session, [SessionTitled { title, source: None }]).synced())
            .await
            .map(drop)
    }

    pub(crate) async fn archive(&'static self, cx: Cx, Archive { session, archived }: Archive) -> Result<()> {
        self.append(cx, Append::new(&session, [SessionArchived { archived }]).synced()).await.map(drop)
    }

    pub(crate) async fn fork(&'static self, cx: Cx, fork: Fork) -> Result<()> {
        cx.handle_cancel();
        let (cx, slot) = (cx.detached(), self.slot(&fork.into));
        let guard = slot.log.lock().await;
        let copied = copy(&cx, &fork).await;
        if !is_open(&cx, &fork.into).await? {
            cx.call(StoreUnlock { session: fork.into.clone() }).await?;
        }
        let position = copied?;
        drop(guard);
        let close = async |cx: &Cx, log: &mut Log| {
            if log.view.state.seq == position {
                for event in closing_events(log) {
                    log.stage(cx, event, &self.config).await?;
                }
            }
            Ok(())
        };
        self.change(&cx, &fork.into, true, close, |(), _| ()).await
    }
}

/// Copies what the fork lacks, so a repeat finishes one that a crash cut short. Gives its position.
async fn copy(cx: &Cx, Fork { session, into, position, parent }: &Fork) -> Result<u64> {
    let (position, mut from) = match first_event(cx, into).await? {
        Some(first) => match created(into, &first)?.forked_from {
            Some(point) if point.session == *session && position.is_none_or(|at| at == point.position) => {
                (point.position, Log::read(cx, into, u64::MAX).await?.view.state.seq + 1)
            }
            _ => return Err(Error::new(Code::CONFLICT, format!("there is a session `{into}` already"))),
        },
        None => {
            let state = Log::read(cx, session, position.unwrap_or(u64::MAX)).await?.view.state;
            let (last, cwd, parent) = (state.seq, state.cwd, parent.clone());
            if let Some(position) = position.filter(|position| *position > last) {
                let message = format!("session `{session}` has no position {position}; its last is {last}");
                return Err(Error::invalid(message));
            }
            let forked_from = Some(ForkPoint { session: session.clone(), position: last });
            let created = SessionCreated { format: FORMAT, id: into.clone(), cwd, parent, forked_from };
            write(cx, into, vec![stamp(0, created.into())]).await?;
            (last, 1)
        }
    };
    while from <= position {
        let mut events =
            cx.call(StoreRead { session: session.clone(), from, bytes: SCAN_BYTES }).await?.events;
        events.retain(|event| event.seq <= position);
        let shrunk =
            || Error::new(Code::CONFLICT, format!("session `{session}` has lost events since the fork"));
        from = events.last().ok_or_else(shrunk)?.seq + 1;
        write(cx, into, events).await?;
    }
    Ok(position)
}

/// What a fork must not carry on with: its source's turn, inbox and place in the archive.
fn closing_events(log: &Log) -> Vec<NewEvent> {
    let state = &log.view.state;
    let dropped =
        |key: &String| InputDropped { key: key.clone(), reason: "the session was forked".to_owned() };
    let mut events: Vec<NewEvent> = state.inbox.iter().map(|input| dropped(&input.key).into()).collect();
    if state.turn.is_some() {
        events.push(
            TurnEnd { turn: state.turns, outcome: Outcome::Cancelled, reply: None, error: None }.into(),
        );
    }
    if log.view.label.archived {
        events.push(SessionArchived { archived: false }.into());
    }
    events
}

pub async fn first_event(cx: &Cx, session: &str) -> Result<Option<Event>> {
    match cx.call(StoreRead { session: session.to_owned(), from: 0, bytes: 0 }).await {
        Err(error) if error.code == Code::NOT_FOUND => Ok(None),
        page => Ok(page?.events.into_iter().next()),
    }
}

async fn write(cx: &Cx, session: &str, events: Vec<Event>) -> Result<()> {
    cx.call(StoreWrite { session: session.to_owned(), events, sync: false, label: None }).await
}

async fn summaries(cx: &Cx, list: StoreList) -> Result<Vec<Summary>> {
    let mut all: Vec<_> = cx.call(list).await?.into_iter().map(summary).collect();
    all.sort_by_key(|summary| Reverse((summary.updated, summary.created)));
    Ok(all)
}

pub fn summary(StoredLog { session, first, damage, label, updated }: StoredLog) -> Summary {
    let read = first.as_ref().map(|first| created(&session, first)).transpose();
    let damage = damage.or_else(|| read.as_ref().err().map(ToString::to_string));
    let (cwd, parent, forked_from) =
        read.ok().flatten().map(|read| (read.cwd, read.parent, read.forked_from)).unwrap_or_default();
    let created = first.map_or(updated, |first| first.time);
    Summary {
        id: session,
        cwd: label.cwd.unwrap_or(cwd),
        created,
        // A file's clock is coarser than an event's.
        updated: updated.max(created),
        title: label.title,
        archived: label.archived,
        parent,
        forked_from,
        damage,
    }
}

//! Full-text search of sessions. The index catches up with the logs at each search, so a turn never pays for it.

mod index;

use std::{
    collections::HashMap,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use dshd_sdk::{
    Code, Cx, Declare, NoConfig, Plugin, Result,
    api::{
        content::text_of,
        log::{Event, Record},
        search::{CountSessionHits, FindSessions, FoundSession, SessionHits},
        sessions::{DAMAGED, Deleted, List, Read, Summary},
    },
    kernel::Initialize,
};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::index::{CORRUPT, Hit, Index, Mark, Query};

const INDEXED: [&str; 5] =
    ["session/titled", "user/message", "assistant/message", "tool/call", "tool/result"];

/// A log that changed so recently could change again within the same tick of the store's clock.
const CLOCK_TICK: Duration = Duration::from_secs(2);

pub struct SessionSearch {
    /// The index's file, held for the whole of a search.
    path: Mutex<PathBuf>,
}

impl Plugin for SessionSearch {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).inject(&["sessions"]).seamless().lazy();
        declare.serve(Self::find).serve(Self::count).listen("forget", Self::forget).guard();
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { path: Mutex::new(init.data_dir.join("index-1.sqlite")) })
    }
}

impl SessionSearch {
    async fn find(&self, cx: Cx, find: FindSessions) -> Result<Vec<FoundSession>> {
        Ok(self.search(cx, find).await?.hits)
    }

    async fn count(
        &self,
        cx: Cx,
        CountSessionHits { query, limit }: CountSessionHits,
    ) -> Result<SessionHits> {
        self.search(cx, FindSessions { query, limit, rebuild: false }).await
    }

    async fn search(&self, cx: Cx, find: FindSessions) -> Result<SessionHits> {
        let (query, limit) = (Query::parse(&find.query)?, find.limit.unwrap_or(20) as usize);
        let path = self.path.lock().await;
        let search = async |afresh| {
            let index = Index::open(&path, afresh)?;
            let mut sessions = catch_up(&cx, &index).await?;
            let (hits, total) = index.find(query.clone(), limit).await?;
            let found = |Hit { session, seq, excerpt, matches }| {
                Some(FoundSession { session: sessions.remove(&session)?, seq, excerpt, matches })
            };
            Ok(SessionHits { hits: hits.into_iter().filter_map(found).collect(), total })
        };
        match search(find.rebuild).await {
            Err(dshd_sdk::Error { code: CORRUPT, .. }) => search(true).await,
            found => found,
        }
    }

    /// The next search would drop it too, but a deleted session's text should not wait on the disk for that.
    async fn forget(&self, _: Cx, Deleted { session, .. }: Deleted) -> Result<()> {
        let path = self.path.lock().await;
        if !path.try_exists()? {
            return Ok(());
        }
        let removed = async { Index::open(&path, false)?.remove(session).await }.await;
        // This works on a damaged index and on a full disk. The next search makes a new one.
        removed.or_else(|_| Index::discard(&path))
    }
}

/// Brings the index in line with the logs, and gives the sessions by id.
async fn catch_up(cx: &Cx, index: &Index) -> Result<HashMap<String, Summary>> {
    let settled = UNIX_EPOCH.elapsed()?.saturating_sub(CLOCK_TICK).as_millis();
    let mut marks = index.marks().await?;
    let sessions: HashMap<_, _> =
        cx.call(List {}).await?.into_iter().map(|found| (found.id.clone(), found)).collect();
    let is_gone =
        |id: &String, mark: &mut Mark| sessions.get(id).is_none_or(|now| now.created != mark.created);
    for (id, _) in marks.extract_if(is_gone).collect::<Vec<_>>() {
        index.remove(id).await?;
    }
    for Summary { id, created, updated, .. } in sessions.values() {
        let mut mark = marks.remove(id).unwrap_or(Mark { created: *created, updated: None, next: 0 });
        let mut more = mark.updated != Some(*updated);
        while more {
            let types = INDEXED.map(String::from).into();
            let page = match cx.call(Read { session: id.clone(), from: mark.next, types, limit: None }).await
            {
                Err(error) if matches!(error.code, DAMAGED | Code::NOT_FOUND) => break,
                page => page?,
            };
            more = page.next.is_some();
            mark.next = page.next.or(page.events.last().map(|last| last.seq + 1)).unwrap_or(mark.next);
            mark.updated = Some(*updated).filter(|updated| !more && u128::from(*updated) < settled);
            let texts = page.events.iter().filter_map(|event| Some((event.seq, text(event)?))).collect();
            index.add(id.clone(), texts, mark).await?;
        }
    }
    Ok(sessions)
}

fn text(event: &Event) -> Option<String> {
    Some(match event.record().ok()?? {
        Record::SessionTitled(titled) => titled.title,
        // What plugins say, such as the instructions, is much the same in every session.
        Record::UserMessage(message) if message.source.is_none() => text_of(&message.content),
        Record::AssistantMessage(reply) => text_of(&reply.content),
        Record::ToolCall(call) => {
            serde_json::from_str(&call.arguments).map_or(call.call.arguments, |value| strings(&value))
        }
        Record::ToolResult(result) => text_of(&result.content),
        _ => return None,
    })
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

//! One session's log: read from the store, and extended.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    time::{SystemTime, UNIX_EPOCH},
};

use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        log::{Event, FORMAT, NewEvent, Record, SessionCreated},
        sessions::DAMAGED,
        store::{Label, StoreRead, StoreWrite},
    },
};

use crate::{Config, rules, view::View};

/// Replies wrap an event's data in a few more levels, and must stay within the wire's limit.
const DATA_NESTING: usize = 80;

/// The size of the pages in which a whole log is read.
pub const SCAN_BYTES: u64 = 256 << 10;

pub struct Log {
    pub session: String,
    pub view: View,
    pub first: Option<Event>,
    /// The position of each event by the hash of its key. The events themselves stay in the store.
    keys: HashMap<u64, u64>,
    hasher: RandomState,
    /// The positions of the events of each type, in order.
    positions: HashMap<String, Vec<u64>>,
    /// The events that the view has and the store has not.
    staged: Vec<Event>,
    stored_label: Option<Label>,
}

impl Log {
    pub async fn read(cx: &Cx, session: &str, until: u64) -> Result<Self> {
        Ok(Self::replay(cx, session, until, |(), _, _| {}).await?.0)
    }

    /// Reads a log up to a position. `visit` gets each built-in event, with the view before it.
    pub async fn replay<T: Default>(
        cx: &Cx,
        session: &str,
        until: u64,
        visit: impl Fn(&mut T, &View, (u64, &Record)),
    ) -> Result<(Self, T)> {
        // A rewind needs the history of an earlier position. Rather than keep every history, a first
        // pass finds out which are needed. A log without rewinds needs no second.
        let mut targets = HashSet::new();
        loop {
            let (mut log, mut visited, known) = (Self::empty(session), T::default(), targets.len());
            let mut next = Some(0);
            while let Some(from) = next.filter(|from| *from <= until) {
                let page =
                    cx.call(StoreRead { session: session.to_owned(), from, bytes: SCAN_BYTES }).await?;
                next = page.next;
                for event in page.events.into_iter().take_while(|event| event.seq <= until) {
                    let record = stored_record(session, &event)?;
                    if let Some(record) = &record {
                        visit(&mut visited, &log.view, (event.seq, record));
                    }
                    if let Some(Record::HistoryRewound(rewound)) = &record {
                        targets.insert(rewound.position);
                    }
                    log.take(&event, record);
                    if targets.contains(&event.seq) {
                        log.view.snapshots.insert(event.seq, log.view.messages.clone());
                    }
                }
            }
            if targets.len() == known {
                log.view.snapshots.clear();
                return Ok((log, visited));
            }
        }
    }

    /// Adds an event to the view, unless its key is known, and gives its position. After an error,
    /// the log is to be dropped unless it [`is_stored`](Self::is_stored).
    pub async fn stage(&mut self, cx: &Cx, event: NewEvent, config: &Config) -> Result<u64> {
        if let Some(seq) = event.key.as_ref().and_then(|key| self.keys.get(&self.hasher.hash_one(key))) {
            return Ok(*seq);
        }
        let doing = format!("session `{}` cannot log `{:.80}`", self.session, event.kind);
        self.stage_new(cx, event, config).await.context(doing)?;
        Ok(self.view.state.seq)
    }

    /// The position of the first event of any of these types, from a position on.
    pub fn next_of(&self, types: &[String], from: u64) -> Option<u64> {
        let next = |all: &Vec<u64>| all.get(all.partition_point(|seq| *seq < from)).copied();
        types.iter().filter_map(|kind| next(self.positions.get(kind)?)).min()
    }

    pub fn is_stored(&self) -> bool {
        self.staged.is_empty()
    }

    /// Whether the next write replaces the label. The first after a load always does.
    pub fn has_new_label(&self) -> bool {
        self.stored_label.as_ref() != Some(&self.view.label)
    }

    /// Writes what is staged, and gives it.
    pub async fn store(&mut self, cx: &Cx, sync: bool) -> Result<Vec<Event>> {
        if self.is_stored() && !sync {
            return Ok(Vec::new());
        }
        let label = self.has_new_label().then(|| self.view.label.clone());
        let (session, events) = (self.session.clone(), self.staged.clone());
        cx.call(StoreWrite { session, events, sync, label: label.clone() }).await?;
        self.stored_label = label.or(self.stored_label.take());
        Ok(std::mem::take(&mut self.staged))
    }

    async fn stage_new(&mut self, cx: &Cx, event: NewEvent, config: &Config) -> Result<()> {
        let bytes = event.kind.len() + event.data.text().len() + event.key.as_ref().map_or(0, String::len);
        rules::within(bytes as u64, config.max_event_bytes, "it is", "max_event_bytes")?;
        if event.data.is_deeper_than(DATA_NESTING) {
            return Err(Error::new(Code::LIMIT, format!("its data nests deeper than {DATA_NESTING} levels")));
        }
        let mut event = stamp(self.view.state.seq + 1, event);
        let record = event.record()?;
        if let Some(record) = &record {
            rules::check(&self.view, record, config)?;
        }
        match &record {
            Some(Record::TurnEnd(end)) => {
                for closing in rules::closing(&self.view, end) {
                    let closing = stamp(event.seq, closing);
                    self.take(&closing, closing.record()?);
                    self.staged.push(closing);
                    event.seq += 1;
                }
            }
            Some(Record::HistoryRewound(rewound)) => {
                let then = Self::read(cx, &self.session, rewound.position).await?.view;
                if then.state.seq != rewound.position {
                    return Err(Error::new(Code::CONFLICT, "the position is not in the log"));
                }
                self.view.snapshots.insert(rewound.position, then.messages);
            }
            _ => {}
        }
        let rewrites = matches!(record, Some(Record::HistoryReplaced(_) | Record::HistoryRewound(_)));
        self.take(&event, record);
        self.view.snapshots.clear();
        self.staged.push(event);
        if rewrites { rules::check_pairs(&self.view) } else { Ok(()) }
    }

    fn take(&mut self, event: &Event, record: Option<Record>) {
        if let Some(key) = &event.key {
            self.keys.insert(self.hasher.hash_one(key), event.seq);
        }
        self.first.get_or_insert_with(|| event.clone());
        self.positions.entry(event.kind.clone()).or_default().push(event.seq);
        self.view.apply(event.seq, record);
    }

    fn empty(session: &str) -> Self {
        Self {
            session: session.to_owned(),
            view: View::default(),
            first: None,
            keys: HashMap::new(),
            hasher: RandomState::new(),
            positions: HashMap::new(),
            staged: Vec::new(),
            stored_label: None,
        }
    }
}

pub fn stamp(seq: u64, NewEvent { kind, data, key }: NewEvent) -> Event {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    Event { seq, kind, time, data, key }
}

/// What a log's first event says, if this release can read the log.
pub fn created(session: &str, first: &Event) -> Result<SessionCreated> {
    #[derive(serde::Deserialize)]
    struct Version {
        format: u32,
    }
    let fault = match (first.data.parse::<Version>(), first.record()) {
        (Ok(Version { format }), _) if format > FORMAT => {
            format!("has format {format}, and this dshd reads up to {FORMAT}; upgrade dshd")
        }
        (_, Ok(Some(Record::SessionCreated(created)))) => return Ok(created),
        _ => "does not start with a valid `session/created`; fix its first event, or delete it".to_owned(),
    };
    Err(Error::new(DAMAGED, format!("the log of session `{session}` {fault}")))
}

fn stored_record(session: &str, event: &Event) -> Result<Option<Record>> {
    if event.seq == 0 {
        created(session, event)?;
    }
    event.record().map_err(|error| {
        let (seq, kind, before) = (event.seq, &event.kind, event.seq.saturating_sub(1));
        let remedy = format!(
            "fix it, or keep what precedes it with `dshd session fork {session} --position {before}`"
        );
        Error::new(
            DAMAGED,
            format!("event {seq} of session `{session}` is not a `{kind}`: {error}; {remedy}"),
        )
    })
}

//! The `store` service, which keeps the logs. Only `sessions` should write through it.

use dshd_protocol::{contracts, wire};

use crate::{log::Event, sessions::Page};

contracts! {
    method "store.write": StoreWrite => ();
    method(idempotent) "store.read": StoreRead => Page;
    method(idempotent) "store.list": StoreList => Vec<StoredLog>;
    method(idempotent) "store.lock": StoreLock => ();
    method(idempotent) "store.unlock": StoreUnlock => ();
    method(idempotent) "store.remove": StoreRemove => ();
}

/// Adds events, all or none, also in a crash. It takes the log's lock, and keeps it. The first event
/// must follow the log's last, or the error is `CONFLICT`; at position 0 it makes the log.
#[wire(public)]
pub struct StoreWrite {
    pub session: String,
    pub events: Vec<Event>,
    /// Answer only once the whole log is on the disk.
    pub sync: bool,
    /// Replaces the log's label.
    pub label: Option<Label>,
}

/// What a list shows of a log's body. It is kept beside the log, so that a list need not read it.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Label {
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub archived: bool,
}

/// Events from a position on, with or without the lock. A log that is not there is `NOT_FOUND`.
#[wire(public)]
pub struct StoreRead {
    pub session: String,
    pub from: u64,
    /// The page ends with the event that passes this size.
    pub bytes: u64,
}

/// Every log, in any order.
#[wire(public)]
#[derive(Default)]
pub struct StoreList {
    /// The store may leave out the logs whose first event does not name this session as `parent` or `forkedFrom`.
    pub children_of: Option<String>,
}

#[wire(public)]
pub struct StoredLog {
    pub session: String,
    /// Its first event, or why that cannot be read.
    pub first: Option<Event>,
    pub damage: Option<String>,
    pub label: Label,
    /// Milliseconds since 1970.
    pub updated: u64,
}

/// Takes the lock of a log that exists. If another daemon has it, the error is `CONFLICT` and names it.
#[wire(public)]
pub struct StoreLock {
    pub session: String,
}

#[wire(public)]
pub struct StoreUnlock {
    pub session: String,
}

/// Removes a log, damaged or not, unless another daemon has its lock.
#[wire(public)]
pub struct StoreRemove {
    pub session: String,
}

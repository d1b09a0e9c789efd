//! Puts the changes to one session in a row.
//!
//! Opening, configuring and closing each rebuild the session's scope, and listeners mount guards to
//! match. If two overlapped, the older could finish last and leave the wrong guards in place.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Weak},
};

use tokio::sync::{Mutex, OwnedMutexGuard};

/// A change to a parent may enter its subagents' rows, and never the other way round.
#[derive(Default)]
pub struct Changes(RefCell<HashMap<String, Weak<Mutex<()>>>>);

impl Changes {
    /// Waits until the earlier changes to this session are over. The next waits until the result is dropped.
    pub async fn enter(&self, session: &str) -> OwnedMutexGuard<()> {
        self.row(session).lock_owned().await
    }

    fn row(&self, session: &str) -> Arc<Mutex<()>> {
        let mut rows = self.0.borrow_mut();
        rows.retain(|_, row| row.strong_count() > 0);
        let row = rows.get(session).and_then(Weak::upgrade).unwrap_or_default();
        rows.insert(session.to_owned(), Arc::downgrade(&row));
        row
    }
}

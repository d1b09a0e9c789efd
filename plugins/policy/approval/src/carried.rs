//! Keeps a question open through `dshd restart`, also while its user is away.
//!
//! An empty scope marks each open question, and the daemon carries it over under another name.

use std::{cell::RefCell, collections::HashSet};

use dshd_sdk::{
    Cx, Result,
    kernel::{ROOT, ScopeClose, ScopeList, ScopeOpen},
};

const OPEN: &str = "asking:";
const CARRIED: &str = "asked:";

/// The ids of the questions that were open in the last daemon.
#[derive(Default)]
pub struct Carried(RefCell<HashSet<String>>);

/// Dropping it takes the mark away.
pub struct Mark {
    root: Cx,
    name: String,
}

impl Carried {
    pub async fn load(&self, cx: &Cx) -> Result<()> {
        for scope in cx.call(ScopeList {}).await? {
            if let Some(id) = scope.name.strip_prefix(CARRIED) {
                self.0.borrow_mut().insert(id.to_owned());
                cx.notify(ScopeClose { name: scope.name })?;
            }
        }
        Ok(())
    }

    pub fn take(&self, id: &str) -> bool {
        self.0.borrow_mut().remove(id)
    }
}

impl Mark {
    pub fn new(cx: &Cx, id: &str) -> Self {
        let (root, name) = (cx.detached().within(ROOT), format!("{OPEN}{id}"));
        let carry_to = Some(format!("{CARRIED}{id}"));
        // It fails only if the daemon has gone, and its scopes with it.
        _ = root.notify(ScopeOpen { name: name.clone(), carry_to, ..ScopeOpen::default() });
        Self { root, name }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        _ = self.root.notify(ScopeClose { name: std::mem::take(&mut self.name) });
    }
}

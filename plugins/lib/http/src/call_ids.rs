//! The ids of calls. A server refuses a request in which two calls have the same, or one has a form that it
//! does not take.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use dshd_sdk::api::{
    content::{Block, ToolCall},
    sessions::new_key,
};

/// The longest call id that every format takes.
const ID_BYTES: usize = 40;
const SHORT_BYTES: usize = 9;

/// The ids that a server takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Any, since the server made it.
    Own,
    Portable,
    /// Nine letters and digits, as Mistral wants.
    Short,
}

/// The ids of the calls in a history, both as logged and as sent. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct CallIds(Rc<RefCell<HashSet<String>>>);

impl CallIds {
    /// Notes the calls of a message, and replaces the ids that would be refused. Returns the new ids by the old.
    pub fn note(&self, content: &mut [Block], form: Form) -> HashMap<String, String> {
        let (mut used, mut renamed) = (self.0.borrow_mut(), HashMap::new());
        for block in content {
            let Block::ToolCall(ToolCall { id, .. }) = block else { continue };
            if used.insert(id.clone()) && form.allows(id) {
                continue;
            }
            let mut new = form.derive(id);
            while !used.insert(new.clone()) {
                new = form.derive(&format!("{new} {}", used.len()));
            }
            renamed.insert(std::mem::replace(id, new.clone()), new);
        }
        renamed
    }

    /// Generates an id for each call whose id is empty or in use: some servers call them all `call_0`.
    pub fn make_unique(&self, reply: &mut [Block]) {
        let mut new = HashSet::new();
        for block in reply {
            if let Block::ToolCall(ToolCall { id, .. }) = block
                && (id.is_empty() || self.0.borrow().contains(id) || !new.insert(id.clone()))
            {
                *id = format!("call_{}", new_key());
            }
        }
    }
}

impl Form {
    fn allows(self, id: &str) -> bool {
        match self {
            Self::Own => true,
            Self::Portable => (1..=ID_BYTES).contains(&id.len()) && id.chars().all(is_plain),
            Self::Short => id.len() == SHORT_BYTES && id.chars().all(|c| c.is_ascii_alphanumeric()),
        }
    }

    fn derive(self, id: &str) -> String {
        let hash = blake3::hash(id.as_bytes()).to_hex();
        if self == Self::Short { hash[..SHORT_BYTES].to_owned() } else { format!("call_{}", &hash[..24]) }
    }
}

pub(crate) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

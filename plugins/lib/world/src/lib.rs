//! This machine's files, processes and sandbox.
//!
//! The `fs` and `subprocess` plugins serve them to the daemon, and the far side of a remote world
//! serves the same code over its link, so the two worlds cannot behave differently.

mod copies;
mod environment;
mod files;
mod git;
mod network;
mod process;
mod resolve;
mod rules;
mod sandbox;
mod scan;
mod secrets;
mod sys;
mod temp;

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        sandbox::{GetPolicy, Policy},
        scope::AnyScope,
    },
};
use environment::Environment;
pub use files::{Files, FilesConfig};
use indexmap::IndexMap;
pub use process::{Processes, ProcessesConfig, exec};
pub use sandbox::remove_caches;
pub use sys::tree::end_all;
pub use temp::{TempBases, remove_tree};

/// Where the policy of a call's scope comes from.
#[derive(Clone)]
pub enum Policies {
    /// From the `sandbox` service.
    Asked,
    /// By scope, sent ahead of each call, which saves a remote world a round trip.
    Sent(Rc<RefCell<HashMap<String, Policy>>>),
}

impl Policies {
    async fn of(&self, cx: &Cx) -> Result<Policy> {
        match self {
            Self::Asked => Ok(Policy::clone(&*cx.cached(GetPolicy {}).await?)),
            Self::Sent(sent) => (sent.borrow().get(cx.scope()).cloned())
                .ok_or_else(|| Error::new(Code::SCOPE_CLOSED, "the scope has no policy")),
        }
    }

    /// The variables of the scope's client, without secrets. A remote world uses its own, and is sent none.
    pub async fn environment(&self, cx: &Cx, policy: &Policy) -> Result<IndexMap<String, String>> {
        Ok(Environment::new(self.given(cx).await?, policy, &[]).variables)
    }

    async fn given(&self, cx: &Cx) -> Result<Option<IndexMap<String, String>>> {
        Ok(match self {
            Self::Asked => cx.scope_data::<AnyScope>().await?.env.filter(|env| !env.is_empty()),
            Self::Sent(_) => None,
        })
    }
}

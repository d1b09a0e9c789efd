//! This machine's files, processes and sandbox.
//!
//! The `fs` and `subprocess` plugins serve them to the daemon, and the far side of a remote world
//! serves the same code over its link, so the two worlds cannot behave differently.

mod copies;
mod denials;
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
        log::Permission,
        sandbox::{GetPolicy, Policy},
        scope::AnyScope,
        setup::Added,
        subprocess::Command,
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

    /// The variables that translators give a command, without secrets. It is for a world on another machine.
    pub async fn added_without_secrets(
        &self,
        cx: &Cx,
        command: &Command,
    ) -> Result<IndexMap<String, String>> {
        let policy = self.of(cx).await?;
        let mut added = self.added(cx, &policy, command).await?;
        let kept = Environment::new(Some(added.clone()), &policy, &[]).variables;
        added.retain(|name, _| kept.contains_key(name));
        Ok(added)
    }

    /// Those of the client, and over them those that translators give.
    async fn for_command(
        &self,
        cx: &Cx,
        policy: &Policy,
        command: &Command,
    ) -> Result<IndexMap<String, String>> {
        let mut variables = self.given(cx).await?.unwrap_or_else(environment::own);
        variables.extend(self.added(cx, policy, command).await?);
        Ok(variables)
    }

    async fn added(&self, cx: &Cx, policy: &Policy, command: &Command) -> Result<IndexMap<String, String>> {
        let Self::Asked = self else { return Ok(IndexMap::new()) };
        let Added { mut additions } = cx.scope_data().await?;
        if command.permission != Some(Permission::Full) || policy.permission == Permission::Full {
            additions.env.extend(additions.confined_env);
        }
        Ok(additions.env)
    }

    async fn given(&self, cx: &Cx) -> Result<Option<IndexMap<String, String>>> {
        Ok(match self {
            Self::Asked => cx.scope_data::<AnyScope>().await?.env.filter(|env| !env.is_empty()),
            Self::Sent(_) => None,
        })
    }
}

//! What a command may connect to: Unix sockets where Landlock cannot tell them apart, and a list of hosts.
//!
//! Each command has a [`Gate`]. Where neither applies, a gate starts nothing.

mod clock;
mod connections;
mod hosts;
mod proxy;
mod refusals;

use std::{cell::RefCell, collections::HashMap, io, os::unix::net::UnixStream, path::Path, rc::Rc};

pub use clock::Clock;
use connections::Connections;
use dshd_sdk::{
    Cx, Result,
    api::{log::Permission, sandbox::Policy, subprocess::Command},
};
use hosts::{Hosts, Session};
use indexmap::IndexMap;
use proxy::Proxy;
use refusals::{Refusals, Refused};
use tokio::task::spawn_local;

use crate::{
    Policies,
    rules::Access,
    sys::{
        broker,
        confine::seccomp::{Filter, Reach},
    },
};

/// What outlasts a command: the user's answers, by scope.
#[derive(Default)]
pub struct Network(RefCell<HashMap<String, Rc<Session>>>);

impl Network {
    pub async fn gate(
        &self,
        cx: &Cx,
        policies: &Policies,
        policy: &Policy,
        command: &Command,
    ) -> Result<Gate> {
        let mut gate = Gate { has_broker: true, ..Gate::alone(policy) };
        let is_confined = command.permission.unwrap_or(policy.permission) != Permission::Full;
        if let Some(allowed) = policy.hosts(&command.exceptions).filter(|_| policy.network && is_confined) {
            let session = self.0.borrow_mut().entry(policy.scope.clone()).or_default().clone();
            // The far side of a remote world cannot call the daemon.
            let asker = matches!(policies, Policies::Asked).then(|| cx.detached());
            let hosts = Hosts::new(
                allowed,
                &policy.denied_hosts,
                session,
                asker,
                command,
                gate.refusals.clone(),
                gate.clock.clone(),
            );
            gate.proxy = Some(Rc::new(Proxy::new(hosts, policies.given(cx).await?)));
        }
        Ok(gate)
    }

    /// The scope has closed.
    pub fn forget(&self, scope: &str) {
        self.0.borrow_mut().remove(scope);
    }
}

pub struct Gate {
    /// For the command's time-out.
    pub clock: Clock,
    scope: String,
    reach: Reach,
    has_broker: bool,
    proxy: Option<Rc<Proxy>>,
    refusals: Rc<Refusals>,
}

/// What governs a command's Unix sockets, apart from its gate.
#[derive(Clone, Copy)]
pub struct UnixSockets {
    pub by_landlock: bool,
    /// `unix_sockets` of the config.
    pub allow_all: bool,
}

impl Gate {
    /// For a command that takes this process's place. With nobody left to judge its connections, it is
    /// refused the kinds of socket that need a judge.
    pub fn alone(policy: &Policy) -> Self {
        let reach = match policy.allowed_hosts {
            _ if !policy.network => Reach::Nothing,
            Some(_) => Reach::Listed,
            None => Reach::Everything,
        };
        Self { scope: policy.scope.clone(), reach, ..Self::open() }
    }

    /// It refuses nothing.
    pub fn open() -> Self {
        let (clock, scope, refusals) = Default::default();
        Self { clock, scope, reach: Reach::Everything, has_broker: false, proxy: None, refusals }
    }

    /// Leads programs to the proxy, if there is a list of hosts.
    pub fn add_variables(&self, env: &mut IndexMap<String, String>) {
        if self.proxy.is_some() {
            proxy::add_variables(env);
        }
    }

    /// The last step before a confined command's exec. `access` gives the access to a real path in the
    /// command's view of the disk, and is not made unless it is needed.
    ///
    /// Call it on the plugin's own thread, where it starts a task. The filter can go to any thread.
    pub fn filter<A>(&self, unix: UnixSockets, access: impl FnOnce() -> A) -> io::Result<Filter>
    where
        A: Fn(&Path) -> Access + 'static,
    {
        let any_unix = unix.by_landlock || unix.allow_all;
        if !(self.has_broker && Filter::needs_broker(self.reach, any_unix)) {
            return Ok(Filter::new(self.reach, any_unix, None));
        }
        let (ours, theirs) = UnixStream::pair()?;
        let connections = Connections {
            scope: self.scope.clone(),
            access: Box::new(access()),
            needed: if unix.allow_all && !unix.by_landlock { Access::Read } else { Access::Write },
            proxy: self.proxy.clone(),
            refusals: self.refusals.clone(),
        };
        spawn_local(connections.serve(ours));
        Ok(Filter::new(self.reach, any_unix, broker::is_possible().then_some(theirs)))
    }

    /// What the command has been refused so far, each with its remedy, for the model.
    pub fn notes(&self) -> Vec<String> {
        self.refusals.all().iter().map(Refused::to_string).collect()
    }
}

//! What people are told of an entry: its state, and a reason that they can act on.

use dshd_protocol::{
    did_you_mean,
    kernel::{EntryDetails, EntryStatus, Reason, State},
    manifest::Effect,
};

use super::{Entry, Phase, Supervisor, entry::Failure, needs::Obstacle};

impl Supervisor {
    pub fn statuses(&self) -> Vec<EntryStatus> {
        self.entries.values().map(|entry| self.status(entry)).collect()
    }

    pub fn details(&self, id: &str) -> Option<EntryDetails> {
        let entry = self.entries.get(id)?;
        let version = self.declared(entry);
        Some(EntryDetails {
            status: self.status(entry),
            manifest: version.manifest.clone(),
            path: version.path.clone(),
        })
    }

    /// Why the entry cannot run. `None` also for one that is only starting for the first time.
    pub fn why_down(&self, id: &str) -> Option<String> {
        let entry =
            self.entries.get(id).filter(|it| !it.awaits_manifest && (!it.viable || it.failure.is_some()))?;
        Some(self.condition(entry).1.unwrap_or_default())
    }

    /// An entry that has never worked does not hold the others up with its retries, unless `strict`.
    pub fn has_settled(&self, scope: &str, strict: bool) -> bool {
        let is_moving = |entry: &Entry| self.is_moving(entry, strict);
        !self.entries.values().any(|entry| is_moving(entry) && self.scopes.reaches(&entry.scope, scope))
            && !self.awaits_manifest(scope)
    }

    /// Whether it is known how the entry takes its newest config.
    pub fn entry_has_settled(&self, id: &str) -> bool {
        let is_ready = |entry: &Entry| entry.viable && self.phase_of(entry) == Some(Phase::Ready);
        self.entries
            .get(id)
            .is_none_or(|entry| !entry.awaits_manifest && !is_ready(entry) && !self.is_moving(entry, false))
    }

    /// Why the entry's plugin does not run with its newest config. A service that it lacks is no such cause.
    pub fn refusal(&self, id: &str) -> Option<String> {
        let entry = self.entries.get(id).filter(|entry| entry.is_enabled())?;
        let failure = entry.failure.as_ref().map(|failure| &failure.why);
        entry.rejection.as_ref().or(entry.target.problem.as_ref()).or(failure).cloned()
    }

    /// The entries that could not run without this one, nearest first.
    pub fn dependents(&self, id: &str) -> Vec<String> {
        let mut lost: Vec<&str> = vec![id];
        loop {
            let is_lost = |entry: &Entry| lost.contains(&&*entry.id);
            let has_spare = |entry: &Entry, service: &String| {
                self.entries.values().any(|other| {
                    other.is_enabled()
                        && !is_lost(other)
                        && other.id != entry.id
                        && self.scopes.reaches(&other.scope, &entry.scope)
                        && self.declared(other).manifest.provides.contains(service)
                })
            };
            let lacks = |entry: &Entry| {
                let version = self.declared(entry);
                version.manifest.inject.iter().any(|service| {
                    self.provider(entry, version, service).is_some_and(is_lost) && !has_spare(entry, service)
                })
            };
            let next = self.entries.values().filter(|entry| entry.viable && !is_lost(entry) && lacks(entry));
            let next: Vec<&str> = next.map(|entry| &*entry.id).collect();
            if next.is_empty() {
                return lost[1..].iter().map(|id| (*id).to_owned()).collect();
            }
            lost.extend(next);
        }
    }

    fn is_moving(&self, entry: &Entry, strict: bool) -> bool {
        match self.current(entry) {
            _ if entry.failure.is_some() && !strict && !entry.has_worked => false,
            None if !entry.is_enabled() || entry.has_failed() => false,
            None => (entry.wants_process() || entry.failure.is_some()) && self.schemes_are_listed(entry),
            Some(process) => match process.phase {
                Phase::Active => entry.candidate.is_some(),
                // Whatever else it could wait for is moving itself.
                Phase::Ready => {
                    matches!(self.obstacle(entry, &process.version), Some(Obstacle::Predecessor(_)))
                        && entry.viable
                }
                _ => true,
            },
        }
    }

    /// Whether an entry on the scope's path may yet turn out to provide anything at all.
    pub fn awaits_manifest(&self, scope: &str) -> bool {
        self.entries.values().any(|entry| entry.awaits_manifest && self.scopes.reaches(&entry.scope, scope))
    }

    fn status(&self, entry: &Entry) -> EntryStatus {
        let (state, reason) = self.condition(entry);
        let version = self.declared(entry);
        let mut status = EntryStatus {
            id: entry.id.to_string(),
            plugin: version.plugin.clone(),
            scope: entry.scope.to_string(),
            state,
            reason,
            pid: self.current(entry).and_then(|process| process.pid),
            restarts: entry.restarts,
            reloading: entry.candidate.is_some() || (entry.awaits_manifest && entry.current.is_some()),
            rejected: entry.rejection.is_some() && entry.is_enabled(),
            memory: None,
            provides: Vec::new(),
            inject: version.manifest.inject.clone(),
            optional: version.manifest.optional.clone(),
            listens: Vec::new(),
            contributes: Default::default(),
        };
        for effect in self.effects_of(entry) {
            match &**effect {
                Effect::Provide(service) => status.provides.push(service.clone()),
                Effect::Listen(listener) => status.listens.push(listener.clone()),
                Effect::Contribute { point, item } => {
                    status.contributes.entry(point.clone()).or_default().push(item.name.clone());
                }
            }
        }
        status
    }

    pub(super) fn condition(&self, entry: &Entry) -> (State, Option<String>) {
        let process = self.current(entry);
        let rejection = entry.rejection.as_ref().map(|why| format!("its new version was not loaded: {why}"));
        let (state, reason) = match (process.map(|process| (process.phase, process.reason)), &entry.failure) {
            (Some((Phase::Active, _)), _) if entry.candidate.is_some() || entry.awaits_manifest => {
                (State::Active, "a new version is loading".into())
            }
            (Some((Phase::Active, _)), _) => return (State::Active, rejection),
            (Some((phase, reason)), _) if phase >= Phase::Leaving => {
                let lacks = reason == Reason::Dependency && self.missing_service(entry).is_some();
                (State::Unloading, if lacks { self.why_pending(entry) } else { unloading(reason).to_owned() })
            }
            (None, _) if entry.removed => (State::Unloading, unloading(Reason::Removed).to_owned()),
            (None, _) if entry.awaits_manifest => {
                (State::Loading, entry.spec.problem.clone().unwrap_or_default())
            }
            (None, _) if entry.spec.disabled => (State::Disabled, "it is disabled in the config".into()),
            (None, _) if let Some(problem) = &entry.target.problem => (State::Failed, problem.clone()),
            (None, Some(Failure { why, retry_at: None })) => (State::Failed, why.clone()),
            (None, Some(Failure { why, .. })) => (State::Pending, format!("waiting to restart: {why}")),
            (None, None) if entry.epoch.is_some() && entry.target.manifest.lazy => {
                (State::Idle, rejection.unwrap_or_else(|| "it starts at first use".into()))
            }
            (None | Some((Phase::Ready, _)), _) => (State::Pending, self.why_pending(entry)),
            (Some((Phase::Resolving, _)), _) => (State::Loading, "fetching the values of its config".into()),
            (Some((Phase::Initializing, _)), _) => {
                (State::Loading, "waiting for its answer to `initialize`".into())
            }
            (Some(_), _) => (State::Loading, "waiting for its answer to `activate`".into()),
        };
        (state, Some(reason))
    }

    /// Follows the services that are down, from provider to provider, to the first cause.
    fn why_pending(&self, start: &Entry) -> String {
        let Some((mut service, mut provider)) = self.missing_service(start) else {
            return self.why_held_back(start);
        };
        let mut chain = format!("waiting for `{service}`");
        // This ends, because an entry in a cycle has no missing service.
        while let Some(entry) = provider {
            let id = &entry.id;
            let Some(next) = self.missing_service(entry).filter(|_| !entry.has_failed()) else {
                let state = match (entry.awaits_manifest, entry.has_failed()) {
                    (true, _) => "is loading",
                    (_, true) => "has failed",
                    _ => "cannot start",
                };
                let why = self.condition(entry).1.unwrap_or_else(|| "it is about to stop".to_owned());
                return format!("{chain}, whose provider `{id}` {state}: {why}");
            };
            (service, provider) = next;
            chain += &format!(", which needs `{service}`");
        }
        format!("{chain}, which nothing provides{}", self.hint_for(service))
    }

    /// The first service that it injects and cannot get, with the provider if there is one. `None` if the entry
    /// conflicts with another or is in a cycle, since that has to be fixed first.
    fn missing_service<'a>(&'a self, entry: &'a Entry) -> Option<(&'a str, Option<&'a Entry>)> {
        if self.conflict(entry).is_some() || self.cycle_through(entry).is_some() {
            return None;
        }
        let version = self.declared(entry);
        let mut needs =
            version.manifest.inject.iter().map(|it| (it.as_str(), self.provider(entry, version, it)));
        needs.find(|(_, provider)| provider.is_none_or(|provider| provider.has_failed() || !provider.viable))
    }

    /// Why it is pending, when no missing service is the cause.
    fn why_held_back(&self, entry: &Entry) -> String {
        let version = self.declared(entry);
        if let Some((service, other)) = self.conflict(entry) {
            return format!("`{service}` is provided by `{other}` already; disable one of the two");
        }
        if let Some(cycle) = self.cycle_through(entry) {
            return format!("cycle: {}; make one of these services `optional`", cycle.join(" → "));
        }
        match entry.current.and_then(|_| self.obstacle(entry, version)) {
            Some(Obstacle::Provider { service, entry }) => format!("waiting for `{service}` from `{entry}`"),
            Some(Obstacle::After(other)) => format!("it comes after `{other}`"),
            Some(Obstacle::Predecessor(other)) => {
                format!("waiting for the old process of `{other}` to deactivate")
            }
            None => match self.missing_scheme(entry, version) {
                Some(scheme) => {
                    format!("waiting for a plugin that gives the values of `${{{scheme}:...}}`")
                }
                None => "waiting for its turn to start".to_owned(),
            },
        }
    }

    fn hint_for(&self, service: &str) -> String {
        let provides = |entry: &&Entry| entry.spec.manifest.provides.iter().any(|name| name == service);
        match self.entries.values().filter(|entry| entry.spec.disabled).find(provides) {
            Some(entry) => format!("; `{}` would, if it were enabled", entry.id),
            None => {
                did_you_mean(service, self.entries.values().flat_map(|entry| &entry.spec.manifest.provides))
            }
        }
    }

    /// The shortest chain of `inject` from the entry back to itself.
    fn cycle_through<'a>(&'a self, start: &'a Entry) -> Option<Vec<&'a str>> {
        let mut chains = vec![(start, vec![&*start.id])];
        let mut visited = 0;
        while let Some((entry, chain)) = chains.get(visited).cloned() {
            visited += 1;
            for next in self.providers(entry) {
                let chain = [chain.as_slice(), &[&next.id]].concat();
                if next.id == start.id {
                    return Some(chain);
                }
                if !chains.iter().any(|(seen, _)| seen.id == next.id) {
                    chains.push((next, chain));
                }
            }
        }
        None
    }
}

fn unloading(reason: Reason) -> &'static str {
    match reason {
        Reason::Stop => "the daemon is stopping",
        Reason::Reload => "a new process takes over",
        Reason::Disabled => "it was disabled",
        Reason::Removed => "it was removed",
        Reason::Dependency => "a service that it injects is going",
        Reason::Idle => "it has long been unused",
    }
}

//! Admitting requests, and finding the process that answers each.

use dshd_protocol::{
    Code, Error, Id, Json, Meta, Method, Request, Result, did_you_mean,
    kernel::{ContributionCall, EventHandle, LogWrite},
    limits,
};

use super::{
    CallId, Kernel, Name, PeerId,
    calls::{Context, Origin, State},
    effects::Slot,
    process::Phase,
    untrusted,
};
use crate::logs::SpanKind;

/// Whom a call is for. It is looked up again for as long as the call waits.
pub(super) enum Target {
    /// `above` is the scope of a caller that provides the service itself.
    Method {
        name: String,
        above: Option<Name>,
    },
    Contribution {
        point: String,
        name: String,
    },
    Listener(Slot),
}

enum Route {
    To(PeerId),
    WaitFor(Name),
}

impl Kernel {
    pub(super) fn request_from(&mut self, peer: PeerId, Request { id, method, meta, params }: Request) {
        let origin = Origin::Peer(peer, id.clone());
        let caller = self.processes.get(&peer).map(|process| process.entry.clone());
        let mut context = Context { caller, ..Context::within(self.own_scope(Some(peer))) };
        let admitted = self
            .inherit(peer, &method, meta, &mut context)
            .and_then(|()| self.admit(peer, &id, &method, &params));
        let outcome =
            admitted.and_then(|()| match method.split_once('.').filter(|_| !method.contains('/')) {
                Some((service, _)) => {
                    let above = self.check_declared(peer, service)?;
                    self.call(
                        origin.clone(),
                        context.clone(),
                        Target::Method { name: method, above },
                        params,
                    );
                    Ok(None)
                }
                None => self.kernel_method(peer, origin.clone(), context.clone(), &method, params),
            });
        if let Some(outcome) = outcome.transpose() {
            self.reply(&origin, &context, outcome);
        }
    }

    /// Fills the context in from `_meta` and the parent call. A parent that has ended is as good as none.
    fn inherit(&self, peer: PeerId, method: &str, meta: Meta, context: &mut Context) -> Result<()> {
        let own = context.scope.clone();
        let parent = match meta.parent {
            Some(Id::Number(id)) if self.links[&peer].served.contains(&id) => Some((id, &self.calls[&id])),
            _ => None,
        };
        if let Some((id, parent)) = parent {
            let Context { scope, trace, depth, .. } = parent.context.clone();
            *context =
                Context { scope, trace, depth: depth + 1, parent: Some(id), caller: context.caller.take() };
        }
        context.trace = meta.trace.map(Name::from).or(context.trace.take());
        if method == LogWrite::NAME {
            return Ok(());
        }
        if parent.is_some_and(|(_, parent)| parent.cancelled) {
            return Err(Error::cancelled());
        }
        if context.depth >= limits::CALL_DEPTH {
            let limit = limits::CALL_DEPTH;
            return Err(Error::new(
                Code::LIMIT,
                format!("calls nest deeper than {limit} at `{method}`; is there a loop?"),
            ));
        }
        // An entry of a closed scope still has to deactivate.
        let scope = meta.scope.as_deref().unwrap_or(&context.scope);
        context.scope = if scope == &*own { own.clone() } else { self.open_scope_named(scope)? };
        match self.reaches(&own, &context.scope) {
            true => Ok(()),
            false => Err(Error::new(
                Code::FORBIDDEN,
                format!("the scope `{}` is not beneath `{own}`", context.scope),
            )),
        }
    }

    fn admit(&self, peer: PeerId, id: &Option<Id>, method: &str, params: &Json) -> Result<()> {
        let link = &self.links[&peer];
        if id.as_ref().is_some_and(|id| link.ids.contains_key(id)) {
            return Err(Error::new(Code::INVALID_REQUEST, "a call with this id is still open"));
        }
        // A flood of notifications must leave room for the calls that their sender makes for others.
        let open = if id.is_some() { link.ids.len() } else { link.made.len() };
        if open >= limits::OPEN_CALLS || link.bytes + params.text().len() > limits::QUEUED_BYTES {
            let (calls, size) = (limits::OPEN_CALLS, limits::QUEUED_BYTES >> 20);
            let message =
                format!("a peer may have {calls} calls of {size} MiB in all open; wait for answers");
            return Err(Error::new(Code::LIMIT, message));
        }
        if params.is_deeper_than(limits::NESTING) {
            return Err(Error::new(
                Code::LIMIT,
                format!("params nest deeper than {} levels", limits::NESTING),
            ));
        }
        let Some(process) = self.processes.get(&peer).filter(|_| method != LogWrite::NAME) else {
            return Ok(());
        };
        if !process.live {
            let message =
                format!("`{}` called `{method}` while it was not active; wait for `activate`", process.entry);
            return Err(Error::new(Code::UNAVAILABLE, message));
        }
        process.version.untrusted().map_or(Ok(()), |terms| untrusted::check_call(terms, method))
    }

    /// Returns the caller's scope if it provides the service itself.
    fn check_declared(&self, peer: PeerId, service: &str) -> Result<Option<Name>> {
        let Some(process) = self.processes.get(&peer) else { return Ok(None) };
        let held = self.scopes[&process.scope].table.services.get(service);
        if held.is_some_and(|slot| slot.entry == process.entry) {
            return Ok(Some(process.scope.clone()));
        }
        if process.version.manifest.may_call(service) {
            return Ok(None);
        }
        let (id, path) = (&process.entry, process.version.path.as_ref());
        let place = path.map(|path| format!(" in {}", path.display())).unwrap_or_default();
        let message = format!(
            "`{id}` has not declared the service `{service}`; add it to `inject` or `optional`{place}"
        );
        Err(Error::new(Code::FORBIDDEN, message))
    }

    /// Begins a call, and sends it if its callee is there.
    pub(super) fn call(&mut self, origin: Origin, context: Context, target: Target, params: Json) {
        let call = self.park(origin, context, target, params);
        self.resume(call);
    }

    /// Begins a call that is sent once the entries stand still.
    pub(super) fn park(&mut self, origin: Origin, context: Context, target: Target, params: Json) -> CallId {
        let name = context.trace.as_ref().map(|_| match &target {
            Target::Method { name, .. } => name.clone(),
            Target::Contribution { point, name } => format!("{point}:{name}"),
            Target::Listener(slot) => {
                slot.listener().map(|listener| listener.name.clone()).unwrap_or_default()
            }
        });
        let kind = if matches!(target, Target::Listener(_)) { SpanKind::Hook } else { SpanKind::Call };
        let bytes = params.text().len();
        let span = name.as_deref().map(|name| (kind, name));
        let call = self.begin(origin, context, State::Waiting(target, params), span, bytes);
        self.parked.insert(call);
        self.set_deadline(call, Some(self.timing.wait));
        call
    }

    pub(super) fn resume_parked(&mut self) {
        for call in self.parked.clone() {
            self.resume(call);
        }
    }

    pub(super) fn resume(&mut self, id: CallId) {
        // While a change is being worked through, the tables may be behind.
        let Some(call) = self.calls.get(&id).filter(|_| !self.needs_reconcile) else { return };
        match &call.state {
            State::Waiting(target, params) => match self.route(target, &call.context) {
                Ok(Route::To(peer)) => {
                    let method = match target {
                        Target::Method { name, .. } => name,
                        Target::Contribution { .. } => ContributionCall::NAME,
                        Target::Listener(_) => EventHandle::NAME,
                    };
                    self.deliver(id, peer, method.to_owned(), params.clone());
                }
                Ok(Route::WaitFor(entry)) => {
                    let entry = &mut self.entries[&entry];
                    self.needs_reconcile |= entry.viable && !std::mem::replace(&mut entry.woken, true);
                }
                Err(_) if !self.stopping && self.awaits_manifest(&call.context.scope) => {}
                Err(error) => self.end(id, Err(error)),
            },
            State::Unmounting(entry) if !self.entries.get(entry).is_some_and(|entry| entry.removed) => {
                self.end(id, Ok(Json::null()));
            }
            State::Settling { strict } if self.has_settled(&call.context.scope, *strict) => {
                self.answer_settle(id, true)
            }
            _ => {}
        }
    }

    fn route(&self, target: &Target, context: &Context) -> Result<Route> {
        let slot = self.look_up(target, &context.scope)?;
        let entry = &self.entries[&slot.entry];
        // Every payload passes here, however the effect came into the table.
        if let Some(terms) = self.declared(entry).untrusted() {
            untrusted::check_effect(terms, &slot.effect)?;
        }
        if let Some(peer) = entry.current {
            // A call that is being drained may need its own plugin once more in order to end.
            let is_serving =
                |peer| self.ancestry(context.parent).any(|c| matches!(c.state, State::Sent(p) if p == peer));
            match self.processes[&peer].phase {
                Phase::Active | Phase::Leaving => return Ok(Route::To(peer)),
                Phase::Draining if is_serving(peer) => return Ok(Route::To(peer)),
                _ => {}
            }
        }
        // One that is being switched off is about to give its place up.
        match entry.viable || (!entry.is_enabled() && !self.stopping) {
            true => Ok(Route::WaitFor(entry.id.clone())),
            false => Err(self.unavailable(&entry.id)),
        }
    }

    fn look_up<'a>(&'a self, target: &'a Target, scope: &str) -> Result<&'a Slot> {
        let unknown = |message: String| Error::new(Code::UNKNOWN_METHOD, message);
        match target {
            Target::Method { name, above } => {
                let service = name.split_once('.').map_or(name.as_str(), |(service, _)| service);
                self.find_service(scope, service, above.as_deref()).ok_or_else(|| match above {
                    Some(_) => unknown(format!("nothing above the caller provides `{service}`")),
                    None => {
                        let known = self.path(scope).flat_map(|(_, scope)| scope.table.services.keys());
                        unknown(format!(
                            "nothing provides the service `{service}`{}",
                            did_you_mean(service, known)
                        ))
                    }
                })
            }
            Target::Contribution { point, name } => {
                self.find_contribution(scope, point, name).ok_or_else(|| {
                    let known = self.list_contributions(scope, point).into_iter().map(|item| item.name);
                    unknown(format!("nothing contributes `{name}` to `{point}`{}", did_you_mean(name, known)))
                })
            }
            Target::Listener(slot) => match self.still_listens(slot) {
                true => Ok(slot),
                false => {
                    Err(Error::new(Code::UNAVAILABLE, format!("`{}` has stopped listening", slot.entry)))
                }
            },
        }
    }

    fn still_listens(&self, slot: &Slot) -> bool {
        let (Some(entry), Some(wanted)) = (self.entries.get(&slot.entry), slot.listener()) else {
            return false;
        };
        let mut held = self.scopes[&entry.scope].table.listeners.get(&wanted.event).into_iter().flatten();
        held.any(|held| {
            held.entry == slot.entry && held.listener().is_some_and(|held| held.name == wanted.name)
        })
    }

    fn unavailable(&self, id: &str) -> Error {
        let entry = &self.entries[id];
        let why =
            if self.stopping { Some("the daemon is stopping".to_owned()) } else { self.condition(entry).1 };
        Error::new(Code::UNAVAILABLE, format!("`{id}` is not active: {}", why.unwrap_or_default()))
    }

    pub(super) fn call_timed_out(&mut self, id: CallId) {
        let Some(call) = self.calls.get(&id) else { return };
        match &call.state {
            State::Waiting(target, _) => {
                let found = self.look_up(target, &call.context.scope);
                self.end(id, Err(found.map_or_else(|error| error, |slot| self.unavailable(&slot.entry))));
            }
            State::Settling { .. } => self.answer_settle(id, false),
            _ => self.end(id, Err(Error::cancelled())),
        }
    }
}

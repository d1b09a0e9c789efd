//! The table of open calls, with their deadlines and streams. It knows nothing of entries or scopes.

mod streams;
mod timeouts;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use dshd_protocol::{
    Id, Json,
    kernel::{EventDispatch, Level},
};
use foldhash::HashMap;

use super::{
    effects::Target,
    io::{Action, CallId, Io, Name, PeerId, Time},
    stage::{Dispatch, Stage},
};
use crate::logs::{Span, SpanKind};

#[derive(Default)]
pub struct Calls {
    open: HashMap<CallId, Call>,
    /// The calls that wait for the entries to change, oldest first.
    parked: BTreeSet<CallId>,
    deadlines: BTreeSet<(Time, CallId)>,
    /// The calls whose callees were told to pause, with the bytes that they have streamed since.
    paused: BTreeMap<CallId, usize>,
    /// Those of them for which a plugin is blocked, and when to check whether others wait for that plugin.
    blocked: BTreeMap<CallId, (PeerId, Time)>,
}

pub struct Call {
    pub context: Context,
    pub state: State,
    pub children: BTreeSet<CallId>,
    pub cancelled: bool,
    /// Present if the call is traced.
    pub span: Option<Box<Span>>,
    /// What it counts toward its caller's limit.
    bytes: usize,
    timers: Timers,
    /// Its caller has paused its stream.
    paused: bool,
}

#[derive(Default)]
struct Timers {
    deadline: Option<Time>,
    /// If it runs a listener: for how long that may be silent.
    timeout: Option<Time>,
    /// How many open calls suspend that time-out.
    suspensions: usize,
    /// The listeners whose time-outs this call suspends.
    suspends: Vec<CallId>,
}

#[derive(Clone)]
pub struct Context {
    pub origin: Origin,
    pub scope: Name,
    pub trace: Option<Name>,
    /// The call on whose behalf it is made.
    pub parent: Option<CallId>,
    pub depth: u32,
    pub caller: Option<Name>,
}

/// Who gets a call's stream and its answer.
#[derive(Clone)]
pub enum Origin {
    /// With no id, it is a notification.
    Peer(PeerId, Option<Id>),
    /// It runs a listener, or the emitter's action, for this stage of an event.
    Stage(CallId),
    /// It runs a listener that nobody waits for.
    Unawaited,
    /// It fetches the value of the reference at this position in a process's config.
    Reference(PeerId, usize),
}

pub enum State {
    /// Its callee is not there yet.
    Waiting(Target, Json),
    Sent(PeerId),
    Stage(Box<Stage>),
    /// It is a waterfall's action, about to be sent.
    Action(Rc<Dispatch>),
    /// It is an event that waits for a manifest, which may declare a guard.
    Held(Box<EventDispatch>),
    /// It waits for the answer to a `Question`.
    Asked,
    Unmounting(Name),
    Settling {
        strict: bool,
    },
    Watching,
    /// It is a `deadline/suspend`.
    Suspending,
}

impl Timers {
    fn set_deadline(&mut self, all: &mut BTreeSet<(Time, CallId)>, id: CallId, deadline: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.deadline, deadline) {
            all.remove(&(old, id));
        }
        all.extend(deadline.map(|deadline| (deadline, id)));
    }
}

impl Context {
    pub fn new(origin: Origin, scope: Name) -> Self {
        Self { origin, scope, trace: None, parent: None, depth: 0, caller: None }
    }

    pub fn log(&self, io: &mut Io, level: Level, message: String) {
        let owned = |name: &Option<Name>| name.as_deref().map(str::to_owned);
        io.act(Action::Log { level, entry: owned(&self.caller), trace: owned(&self.trace), message });
    }
}

impl State {
    fn bytes(&self) -> usize {
        match self {
            Self::Waiting(_, params) => params.text().len(),
            Self::Stage(stage) => stage.payload.text().len(),
            Self::Held(event) => event.payload.text().len(),
            _ => 0,
        }
    }

    /// How a call that begins in this state appears in a trace, if it does.
    fn span(&self) -> Option<(SpanKind, String)> {
        Some(match self {
            Self::Waiting(Target::Method { name, .. }, _) => (SpanKind::Call, name.clone()),
            Self::Waiting(Target::Contribution { point, name }, _) => {
                (SpanKind::Call, format!("{point}:{name}"))
            }
            Self::Waiting(Target::Listener(slot), _) => (SpanKind::Hook, slot.listener_name().to_owned()),
            Self::Stage(stage) if stage.outer.is_none() => (SpanKind::Dispatch, stage.dispatch.event.clone()),
            Self::Action(dispatch) => (SpanKind::Action, dispatch.event.clone()),
            _ => return None,
        })
    }
}

impl Call {
    pub fn callee(&self) -> Option<PeerId> {
        if let State::Sent(peer) = self.state { Some(peer) } else { None }
    }

    /// Stops counting the call as its caller's, and frees its id.
    pub fn release(&self, io: &mut Io) {
        if let Origin::Peer(peer, id) = &self.context.origin {
            io.update_link(*peer, |link| link.remove(id.as_ref(), self.bytes));
        }
    }
}

impl Calls {
    pub fn get(&self, id: CallId) -> Option<&Call> {
        self.open.get(&id)
    }

    pub fn get_mut(&mut self, id: CallId) -> Option<&mut Call> {
        self.open.get_mut(&id)
    }

    pub fn stage_mut(&mut self, id: CallId) -> Option<&mut Stage> {
        match &mut self.get_mut(id)?.state {
            State::Stage(stage) => Some(stage),
            _ => None,
        }
    }

    /// The call, then the one on whose behalf it was made, and so on.
    pub fn ancestry(&self, first: Option<CallId>) -> impl Iterator<Item = (CallId, &Call)> {
        let get = |id: Option<CallId>| Some((id?, self.get(id?)?));
        std::iter::successors(get(first), move |(_, call)| get(call.context.parent))
    }

    /// Oldest first.
    pub fn in_scopes(&self, scopes: &[Name]) -> BTreeSet<CallId> {
        self.open.iter().filter(|(_, call)| scopes.contains(&call.context.scope)).map(|(id, _)| *id).collect()
    }

    /// Oldest first.
    pub fn parked(&self, is_wanted: impl Fn(&State) -> bool) -> Vec<CallId> {
        self.parked.iter().copied().filter(|id| is_wanted(&self.open[id].state)).collect()
    }

    pub fn begin(&mut self, io: &mut Io, context: Context, state: State) -> CallId {
        let (id, bytes) = (io.next_id(), state.bytes());
        if let Origin::Peer(peer, request) = &context.origin {
            io.update_link(*peer, |link| link.add(id, request.as_ref(), bytes));
        }
        // Cancellation flows down to what is waited for, and no further.
        let is_notification = matches!(context.origin, Origin::Peer(_, None));
        if !is_notification && !matches!(context.origin, Origin::Unawaited) {
            self.children_of(context.parent).map(|children| children.insert(id));
        }
        let span = context.trace.as_ref().and_then(|trace| {
            let (kind, name) =
                state.span().filter(|(kind, _)| !is_notification || *kind == SpanKind::Dispatch)?;
            Some(Box::new(Span {
                trace: trace.to_string(),
                id: id.cast_unsigned(),
                parent: self.ancestry(context.parent).find_map(|(_, call)| Some(call.span.as_ref()?.id)),
                name,
                kind,
                caller: context.caller.as_deref().map(str::to_owned),
                start: io.now.as_micros() as u64,
                ..Span::default()
            }))
        });
        let (children, cancelled, timers, paused) = Default::default();
        self.open.insert(id, Call { context, state, children, cancelled, span, bytes, timers, paused });
        id
    }

    /// Begins a call that waits for the entries to change, for at most `limit`.
    pub fn park(&mut self, io: &mut Io, context: Context, state: State, limit: Option<Time>) -> CallId {
        let id = self.begin(io, context, state);
        self.parked.insert(id);
        self.set_deadline(io, id, limit);
        id
    }

    /// Notes that the call goes to this peer. `None` if the peer is gone.
    pub fn assign(&mut self, io: &mut Io, id: CallId, peer: PeerId) -> Option<&mut Call> {
        io.links.get_mut(&peer)?.served.insert(id);
        self.parked.remove(&id);
        let call = self.open.get_mut(&id)?;
        call.state = State::Sent(peer);
        call.timers.set_deadline(&mut self.deadlines, id, call.timers.timeout.map(|limit| io.now + limit));
        Some(call)
    }

    /// Makes `stage` the one that waits for a call, in the place of the peer that made it. Returns the
    /// context that it had.
    pub fn hand_over(&mut self, io: &mut Io, id: CallId, stage: CallId) -> Option<Context> {
        let call = self.get_mut(id)?;
        call.release(io);
        let old = call.context.clone();
        (call.context.origin, call.context.parent) = (Origin::Stage(stage), Some(stage));
        self.children_of(Some(stage)).map(|children| children.insert(id));
        Some(old)
    }

    /// Takes the call out of the table. It counts as its caller's until [`Call::release`].
    pub fn remove(&mut self, io: &mut Io, id: CallId) -> Option<Call> {
        let mut call = self.open.remove(&id)?;
        call.timers.set_deadline(&mut self.deadlines, id, None);
        self.parked.remove(&id);
        self.children_of(call.context.parent).map(|children| children.remove(&id));
        self.end_stream(io, id, &call);
        self.end_suspensions(io, &call);
        Some(call)
    }

    fn children_of(&mut self, parent: Option<CallId>) -> Option<&mut BTreeSet<CallId>> {
        Some(&mut self.get_mut(parent?)?.children)
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.parked.is_empty() && self.deadlines.is_empty()
    }
}

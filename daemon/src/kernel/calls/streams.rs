//! Streams, and how a reader that is behind slows their source.
//!
//! A source is sent `$/pause` while its reader has paused the call or leaves its input unread. A
//! plugin that streams on regardless is *held*: its output is not read, so that its pipe fills. If
//! other calls wait for that plugin for too long, the stream alone is broken off.

use std::collections::BTreeMap;

use dshd_protocol::{Code, Error, Id, Json, Message, limits::STREAM_SLACK};

use super::{
    Action, CallId, Kernel, PeerId, Time,
    calls::{Call, Origin, State},
    process::Phase,
};

/// What the message around an item takes.
const ENVELOPE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Streams {
    /// The calls whose callees were told to pause, with the bytes that they have streamed since.
    paused: BTreeMap<CallId, usize>,
    /// Those of them for which a plugin is held, and when to look at what that costs others.
    held: BTreeMap<CallId, (PeerId, Time)>,
}

impl Streams {
    pub fn next_deadline(&self) -> Option<Time> {
        self.held.values().map(|(_, time)| *time).min()
    }

    pub fn holds(&self, peer: PeerId) -> bool {
        self.held.values().any(|(held, _)| *held == peer)
    }
}

/// The peer that gets a call's stream.
struct Reader {
    peer: PeerId,
    id: Id,
    is_behind: bool,
}

impl Kernel {
    /// Passes an item of a call's stream on.
    pub(super) fn progress(&mut self, call: CallId, value: Json) {
        let Some(Reader { peer, id, is_behind }) = self.reader_of(call) else { return };
        let (bytes, source) = (value.text().len() + ENVELOPE_BYTES, self.callee_of(call));
        if is_behind && !self.streams.paused.contains_key(&call) {
            self.streams.paused.insert(call, 0);
            source.into_iter().for_each(|source| self.tell_source(source, call, true));
            self.restart_clock(call);
        } else if let Some(since) = self.streams.paused.get_mut(&call) {
            let is_ignoring = *since > STREAM_SLACK;
            *since += bytes;
            match source.filter(|_| !self.calls[&call].cancelled) {
                _ if !is_ignoring => {}
                Some(plugin @ PeerId::Plugin(_)) => self.hold(call, plugin),
                _ => return self.break_off(call),
            }
        }
        self.send(peer, Message::Progress { id, value });
    }

    pub(super) fn set_paused(&mut self, call: CallId, paused: bool) {
        self.calls.entry(call).and_modify(|call| call.paused = paused);
        if !paused {
            self.resume_streams();
        }
    }

    pub(super) fn set_congested(&mut self, peer: PeerId, congested: bool) {
        self.links.entry(peer).and_modify(|link| link.congested = congested);
        if !congested {
            self.resume_streams();
        }
    }

    pub(super) fn is_stream_paused(&self, call: CallId) -> bool {
        self.streams.paused.contains_key(&call)
    }

    pub(super) fn stream_ended(&mut self, id: CallId, call: &Call) {
        self.streams.paused.remove(&id);
        self.stop_holding(id);
        // The listeners beneath it have no reader left to wait for.
        if matches!(call.state, State::Stage(_)) {
            self.resume_streams();
        }
    }

    /// Breaks off each stream whose plugin has been held for a while, if anything else waits for that plugin.
    pub(super) fn end_stalls(&mut self) {
        for (call, (peer, time)) in self.streams.held.clone() {
            if self.now < time || !self.streams.held.contains_key(&call) {
                continue;
            }
            let has_other_calls = self.links[&peer].served.iter().any(|other| !self.is_stream_paused(*other));
            if has_other_calls || self.processes[&peer].phase != Phase::Active {
                self.break_off(call);
            } else {
                self.streams.held.insert(call, (peer, self.now + self.timing.stall));
            }
        }
    }

    pub(super) fn stop_holding(&mut self, call: CallId) {
        if let Some((peer, _)) = self.streams.held.remove(&call)
            && !self.streams.holds(peer)
        {
            self.actions.push(Action::Read(peer, true));
        }
    }

    fn hold(&mut self, call: CallId, peer: PeerId) {
        self.streams.held.entry(call).or_insert((peer, self.now + self.timing.stall));
        self.actions.push(Action::Read(peer, false));
    }

    fn break_off(&mut self, call: CallId) {
        let error = match self.calls[&call].cancelled {
            true => Error::cancelled(),
            false => Error::new(Code::AGAIN, "the stream was broken off because it was not being read"),
        };
        self.abandon(call, error);
    }

    fn resume_streams(&mut self) {
        let has_caught_up = |call: &CallId| !self.reader_of(*call).is_some_and(|reader| reader.is_behind);
        for call in self.streams.paused.keys().copied().filter(has_caught_up).collect::<Vec<_>>() {
            self.streams.paused.remove(&call);
            self.stop_holding(call);
            self.callee_of(call).into_iter().for_each(|source| self.tell_source(source, call, false));
            self.restart_clock(call);
        }
    }

    fn tell_source(&mut self, source: PeerId, call: CallId, paused: bool) {
        self.send(source, Message::Flow { id: Id::Number(call), paused });
    }

    /// A listener's stream goes to whoever began its stage.
    fn reader_of(&self, call: CallId) -> Option<Reader> {
        let call = self.calls.get(&call)?;
        match &call.origin {
            Origin::Stage(stage) => self.reader_of(*stage),
            Origin::Peer(peer, Some(id)) => {
                let congested = self.links.get(peer)?.congested;
                Some(Reader { peer: *peer, id: id.clone(), is_behind: call.paused || congested })
            }
            _ => None,
        }
    }

    /// `None` for a stream of the kernel's own.
    fn callee_of(&self, call: CallId) -> Option<PeerId> {
        match self.calls.get(&call)?.state {
            State::Sent(peer) => Some(peer),
            _ => None,
        }
    }
}

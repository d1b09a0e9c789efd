//! Streams, and how a reader that is behind slows their source.
//!
//! A source is sent `$/pause` while its reader has paused the call or leaves its input unread. A
//! plugin that streams on regardless is *blocked*: its output is not read, so that its pipe fills. If
//! other calls wait for that plugin for too long, the stream alone is broken off.

use dshd_protocol::{Id, Json, Message, limits::STREAM_SLACK};

use super::{Call, Calls, Origin, State};
use crate::kernel::io::{Action, CallId, Io, PeerId};

/// What the message around an item takes.
const ENVELOPE_BYTES: usize = 64;

/// The peer that gets a call's stream.
struct Reader {
    peer: PeerId,
    id: Id,
    is_behind: bool,
}

impl Calls {
    /// Passes an item of a call's stream on. False if the stream has to be broken off instead.
    #[must_use]
    pub fn forward(&mut self, io: &mut Io, call: CallId, value: Json) -> bool {
        self.restart_timeout(io, call);
        let Some(Reader { peer, id, is_behind }) = self.reader_of(io, call) else { return true };
        if let Some(since) = self.paused.get_mut(&call) {
            let ignores_pause = *since > STREAM_SLACK;
            *since += value.text().len() + ENVELOPE_BYTES;
            match self.open[&call] {
                _ if !ignores_pause => {}
                Call { state: State::Sent(plugin @ PeerId::Plugin(_)), cancelled: false, .. } => {
                    self.blocked.entry(call).or_insert((plugin, io.now + io.timing.stall));
                    io.act(Action::Read(plugin, false));
                }
                _ => return false,
            }
        } else if is_behind {
            self.paused.insert(call, 0);
            self.tell_source(io, call, true);
        }
        io.send(peer, Message::Progress { id, value });
        true
    }

    pub fn set_paused(&mut self, io: &mut Io, call: CallId, paused: bool) {
        self.open.entry(call).and_modify(|call| call.paused = paused);
        if !paused {
            self.resume_streams(io);
        }
    }

    /// Resumes the streams whose readers have caught up.
    pub fn resume_streams(&mut self, io: &mut Io) {
        let has_caught_up = |call: &CallId| !self.reader_of(io, *call).is_some_and(|reader| reader.is_behind);
        for call in self.paused.keys().copied().filter(has_caught_up).collect::<Vec<_>>() {
            self.paused.remove(&call);
            self.unblock(io, call);
            self.tell_source(io, call, false);
        }
    }

    pub fn is_blocking(&self, peer: PeerId) -> bool {
        self.blocked.values().any(|(blocked, _)| *blocked == peer)
    }

    pub fn unblock(&mut self, io: &mut Io, call: CallId) {
        if let Some((peer, _)) = self.blocked.remove(&call)
            && !self.is_blocking(peer)
        {
            io.act(Action::Read(peer, true));
        }
    }

    /// A stream to break off: its plugin has been blocked for a while, and something else waits for that
    /// plugin. Streams that delay nothing get more time.
    pub fn next_stalled(&mut self, io: &Io, is_active: impl Fn(PeerId) -> bool) -> Option<CallId> {
        for (call, (peer, time)) in self.blocked.iter_mut().filter(|(_, (_, time))| *time <= io.now) {
            if io.links[peer].served.iter().any(|other| !self.paused.contains_key(other)) || !is_active(*peer)
            {
                return Some(*call);
            }
            *time = io.now + io.timing.stall;
        }
        None
    }

    pub(super) fn end_stream(&mut self, io: &mut Io, id: CallId, call: &Call) {
        self.paused.remove(&id);
        self.unblock(io, id);
        // The listeners beneath it have no reader left to wait for.
        if matches!(call.state, State::Stage(_)) {
            self.resume_streams(io);
        }
    }

    /// A stream of the kernel's own has no source to tell.
    fn tell_source(&mut self, io: &mut Io, call: CallId, paused: bool) {
        if let State::Sent(source) = self.open[&call].state {
            io.send(source, Message::Flow { id: Id::Number(call), paused });
            self.restart_timeout(io, call);
        }
    }

    /// A listener's stream goes to whoever began its stage.
    fn reader_of(&self, io: &Io, call: CallId) -> Option<Reader> {
        let call = self.get(call)?;
        match &call.context.origin {
            Origin::Stage(stage) => self.reader_of(io, *stage),
            Origin::Peer(peer, Some(id)) => {
                let congested = io.links.get(peer)?.congested;
                Some(Reader { peer: *peer, id: id.clone(), is_behind: call.paused || congested })
            }
            _ => None,
        }
    }
}

//! The old daemon's part of `daemon/restart`, up to the [handover](crate::handover).

use std::{path::PathBuf, time::Duration};

use dshd_protocol::{
    Code, Error, Json, Result,
    kernel::{DaemonRestart, ScopeOpen},
};
use nix::sys::signal::Signal;
use tokio::{
    sync::mpsc::Receiver,
    time::{Instant, timeout_at},
};

use super::Server;
use crate::{
    events::Event,
    handover,
    kernel::{CallId, Input, PeerId},
};

/// How long the plugins get to exit at the end of their input, and then to die.
const EXIT: Duration = Duration::from_secs(1);

impl Server {
    pub(super) fn try_restart(&mut self, call: CallId, DaemonRestart { program, dry_run }: DaemonRestart) {
        if self.socket != self.setup.home.socket() {
            let refusal = Error::new(Code::FORBIDDEN, "a private daemon cannot be restarted");
            return self.inputs.push_back(Input::Answer(call, Err(refusal)));
        }
        let program = program.unwrap_or_else(|| self.program.clone());
        let (setup, events) = (self.setup.clone(), self.events.clone());
        std::thread::spawn(move || {
            let tried = handover::try_program(&program, &setup);
            events.send_blocking(Event::Tried(call, tried.map(|()| (!dry_run).then_some(program))));
        });
    }

    pub(super) fn tried(&mut self, call: CallId, outcome: Result<Option<PathBuf>>) {
        let answer = outcome.and_then(|successor| {
            if self.kernel.supervisor().is_stopping() {
                bail!(CONFLICT, "the daemon is stopping; start it with `dshd start`");
            }
            self.successor = successor;
            Ok(Json::null())
        });
        self.inputs.push_back(Input::Answer(call, answer));
    }

    /// Ends the connections and the plugins, and gives the scopes to pass on. `None` if a signal has asked for a
    /// stop meanwhile.
    ///
    /// Nothing is routed any more. An orderly stop would cancel the open calls, and the plugins would record
    /// their work as cancelled. This way they find it as they do after the daemon's death.
    pub(super) async fn make_way(&mut self, inbox: &mut Receiver<Event>) -> Option<Vec<ScopeOpen>> {
        tracing::info!("restarting");
        self.finish().await;
        self.connections.retain(|peer, _| matches!(peer, PeerId::Plugin(_)));
        self.connections.values_mut().for_each(|connection| connection.outbox = None);
        let mut is_stopped = false;
        for _ in 0..2 {
            let deadline = Instant::now() + EXIT;
            while !self.connections.is_empty()
                && let Ok(Some(event)) = timeout_at(deadline, inbox.recv()).await
            {
                match event {
                    Event::Input(Input::Gone { peer, .. }) => _ = self.connections.remove(&peer),
                    Event::Input(Input::Stop) => is_stopped = true,
                    _ => {}
                }
            }
            let left = self.connections.values().filter_map(|connection| connection.controls.as_ref());
            left.for_each(|process| process.signal(Signal::SIGKILL));
        }
        (!is_stopped).then(|| self.kernel.carried_scopes())
    }
}

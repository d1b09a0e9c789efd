//! `agentLoop.pause`. A call with side effects is never run twice, so a restart should fall between two of them.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::agents::{ActiveCall, PauseCalls},
    draining,
};
use tokio::sync::watch;

use crate::{AgentLoop, turn::Turn};

#[derive(Default)]
pub struct Pauses {
    /// How many calls of `agentLoop.pause` are open.
    open: watch::Sender<u32>,
    active: watch::Sender<Vec<ActiveCall>>,
}

struct Pause(&'static Pauses);

/// Its call is active until this is dropped.
pub struct Active(&'static Pauses, ActiveCall);

impl AgentLoop {
    pub(crate) async fn pause(&'static self, cx: Cx, _: PauseCalls) -> Result<()> {
        self.pauses.open.send_modify(|open| *open += 1);
        let (_pause, mut active) = (Pause(&self.pauses), self.pauses.active.subscribe());
        loop {
            let now = active.borrow_and_update().clone();
            cx.progress(&now).await?;
            let changed = draining().run_until_cancelled(active.changed()).await;
            changed
                .ok_or_else(|| Error::new(Code::AGAIN, "`agent-loop` is being replaced; call again"))??;
        }
    }
}

impl Turn {
    /// Waits until there is no pause.
    pub async fn begin_call(&self, call_id: &str) -> Result<Active> {
        let mut open = self.pauses.open.subscribe();
        while *open.borrow_and_update() > 0 {
            self.cancel.run_until_cancelled(open.changed()).await;
            self.check_safe_point()?;
        }
        let call = ActiveCall { session: self.session.clone(), call_id: call_id.to_owned() };
        self.pauses.active.send_modify(|active| active.push(call.clone()));
        Ok(Active(self.pauses, call))
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.open.send_modify(|open| *open -= 1);
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.0.active.send_modify(|active| active.retain(|call| *call != self.1));
    }
}

//! Giving an agent work, taking it back, and waiting for it.

use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        agents::{Send, Wait, Withdraw},
        content::Block,
        images::PutImage,
        log::{Delivery, Input, InputDropped, NewEvent, TurnEnd},
        sessions::{Append, GetState, new_key},
    },
    draining,
};
use futures_util::future::OptionFuture;

use crate::Agents;

impl Agents {
    pub(crate) async fn send(&'static self, cx: Cx, send: Send) -> Result<()> {
        let Send { session, mut content, key, delivery, source } = send;
        check(&content)?;
        let (cx, wakes) = (self.committed(&cx), delivery != Delivery::Inject);
        let is_announcing = self
            .announcing
            .send_if_modified(|all| all.get_mut(&session).map(|has_input| *has_input |= wakes).is_some());
        let agent = if is_announcing { None } else { Some(self.find(&session)?) };
        if let (Some(agent), Some(key)) = (&agent, &key) {
            self.note_earlier_work(agent, key).await?;
        }
        let _gate = OptionFuture::from(agent.as_ref().map(|agent| agent.gate.lock())).await;
        // It may have closed while we waited.
        let agent = agent.as_ref().map(|_| self.find(&session)).transpose()?;
        store_images(&cx, &mut content).await?;
        if let Some(agent) = agent.filter(|_| source.is_none() && wakes) {
            agent.unowned.set(false);
        }
        let key = key.unwrap_or_else(new_key);
        let queued =
            NewEvent { key: Some(format!("input:{key}")), ..Input { key, delivery, content, source }.into() };
        let appended = cx.call(Append::new(&session, [queued]).synced()).await;
        // Even a write that failed may have reached the log.
        if wakes && let Ok(agent) = self.find(&session) {
            self.wake(&agent);
        }
        appended.map(drop)
    }

    pub(crate) async fn withdraw(&'static self, cx: Cx, Withdraw { session, key }: Withdraw) -> Result<()> {
        let (cx, agent) = (self.committed(&cx), self.find(&session)?);
        let _gate = agent.gate.lock().await;
        let state = cx.call(GetState { session: session.clone() }).await?;
        if state.inbox.iter().any(|input| input.key == key) && state.turn.is_none_or(|turn| turn.input != key)
        {
            let dropped = InputDropped { key, reason: "it was withdrawn".to_owned() };
            cx.call(Append::new(&session, [dropped]).synced()).await?;
        }
        Ok(())
    }

    pub(crate) async fn wait(&'static self, cx: Cx, Wait { session }: Wait) -> Result<Option<TurnEnd>> {
        loop {
            let agent = self.find(&session)?;
            let idle = draining().run_until_cancelled(agent.until(|_| false)).await;
            idle.ok_or_else(|| Error::new(Code::AGAIN, "`agents` is being replaced; call again"))??;
            let state = cx.call(GetState { session: session.clone() }).await?;
            if state.turn.is_none() || !agent.is_running() {
                return Ok(state.ended);
            }
        }
    }
}

/// Providers refuse a history with an empty message or a user's tool call, and would for ever after.
fn check(content: &[Block]) -> Result<()> {
    if content.iter().any(|block| !matches!(block, Block::Text { .. } | Block::Image(_))) {
        return Err(Error::invalid("input can hold only text and images"));
    }
    if content.iter().all(|block| matches!(block, Block::Text { text, .. } if text.trim().is_empty())) {
        return Err(Error::invalid("the input is empty"));
    }
    Ok(())
}

/// Has each image checked, scaled and stored, so that the log holds only its id.
async fn store_images(cx: &Cx, content: &mut [Block]) -> Result<()> {
    let images = content.iter_mut().filter(|block| matches!(block, Block::Image(_)));
    for (block, number) in images.zip(1..) {
        if let Block::Image(image) = block
            && let Some(data) = image.data.take()
        {
            *image = cx.call(PutImage { data }).await.context(format!("image {number} of the input"))?.image;
        }
    }
    Ok(())
}

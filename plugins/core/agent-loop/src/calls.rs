//! A step's tool calls. Those without side effects run together; results are logged in the model's order.

use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::Acting,
        content::Block,
        log::StepEnd,
        sessions::{Append, Live, OpenCall, Publish},
        tools::{Execute, ToolResult, unwrapped},
    },
};
use futures_util::{StreamExt, stream};

use crate::turn::{Turn, append, append_when_room};

const OUTCOME_UNKNOWN: &str = "The harness was interrupted while this call ran, so its outcome is unknown. \
    It was not run again. Check what it did before you repeat it.";

const CANCELLED: &str = "The turn was cancelled while this call ran.";

impl Turn {
    /// Runs the calls that have no result yet. The step ends with its last result.
    pub async fn call_tools(&mut self, mut calls: Vec<OpenCall>) -> Result<()> {
        let end = StepEnd { step: self.state.steps };
        if calls.is_empty() {
            return self.log(vec![end.into()]).await;
        }
        self.cancel.clone().run_until_cancelled(self.ensure_prepared()).await.transpose()?;
        calls.iter_mut().for_each(|open| open.call = unwrapped(&open.call, &self.setup.tools));
        let is_read_only = |open: &OpenCall| {
            self.setup.tools.iter().any(|tool| tool.read_only && tool.schema.name == open.call.name)
        };
        let (mut left, mut state) = (calls.len(), None);
        for batch in calls.chunk_by(|one, next| is_read_only(one) && is_read_only(next)) {
            self.check_safe_point()?;
            let read_only = is_read_only(&batch[0]);
            if !read_only && !std::mem::replace(&mut self.has_acted, true) {
                let acting = Acting { session: self.session.clone(), turn: self.state.turns };
                self.cancel.run_until_cancelled(self.cx.parallel(acting)).await.transpose()?;
            }
            let _active = if read_only { None } else { Some(self.begin_call(&batch[0].call.id).await?) };
            let results = stream::iter(batch).map(|open| self.execute(open, read_only));
            let mut results = results.buffered(self.config.max_parallel_calls);
            while let Some(result) = results.next().await {
                left -= 1;
                if left > 0 {
                    // The state has every open call, so asking for it with each result would cost n squared.
                    append_when_room(&self.cx, Append::new(&self.session, [result?])).await?;
                } else {
                    state = Some(
                        append(&self.cx, &self.session, vec![result?.into(), end.clone().into()]).await?,
                    );
                }
            }
        }
        if let Some(state) = state {
            self.state = state;
        }
        Ok(())
    }

    async fn execute(&self, OpenCall { call, started }: &OpenCall, read_only: bool) -> Result<ToolResult> {
        let failed = |code, text| {
            Ok(ToolResult {
                id: call.id.clone(),
                content: vec![Block::text(text)],
                detail: None,
                error: Some(code),
            })
        };
        if *started {
            return failed(Code::OUTCOME_UNKNOWN, OUTCOME_UNKNOWN);
        }
        if self.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        let mut running = self.cx.call(Execute { call: call.clone(), whole: false });
        let relay = async {
            while let Some(text) = running.next().await {
                let live = vec![Live::Output { call_id: call.id.clone(), text }];
                // Waiting for it slows a tool that streams faster than `sessions` can take.
                _ = self.cx.call(Publish { session: self.session.clone(), live }).await;
            }
        };
        if self.cancel.run_until_cancelled(relay).await.is_none() {
            running.cancel();
        }
        match running.await {
            // It has no `tool/started`, so the turn's end would say that it never ran.
            Err(_) if read_only && self.cancel.is_cancelled() => failed(Code::CANCELLED, CANCELLED),
            executed => Ok(ToolResult { id: call.id.clone(), ..executed?.result }),
        }
    }
}

//! What has been published and is not yet in the log, kept for a follower that comes in the middle.

use dshd_sdk::api::{
    llm::Delta,
    log::{Event, Record},
    sessions::Live,
};

/// At least this much of the end of each stream is kept, and at most twice as much.
const KEPT_BYTES: usize = 256 << 10;

/// One item for each stream: the reasoning, the text, and the arguments or output of each call.
#[derive(Default)]
pub struct Underway(Vec<Live>);

impl Underway {
    pub fn items(&self) -> Vec<Live> {
        self.0.clone()
    }

    pub fn add(&mut self, live: &Live) {
        match self.0.iter_mut().find_map(|kept| same_stream(kept, live)) {
            Some((kept, more)) => {
                *kept += more;
                if kept.len() > 2 * KEPT_BYTES {
                    kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT_BYTES));
                }
            }
            None if matches!(live, Live::Stalled(_)) => {}
            None => self.0.push(live.clone()),
        }
    }

    /// Drops the streams that an event has ended.
    pub fn logged(&mut self, event: &Event) {
        if self.0.is_empty() {
            return;
        }
        match event.record().ok().flatten() {
            Some(Record::ToolResult(result)) => {
                self.0.retain(|kept| !matches!(kept, Live::Output { call_id, .. } if *call_id == result.id));
            }
            Some(Record::RequestStart(start)) if start.purpose.is_none() => self.0.clear(),
            Some(Record::RequestFailed(failed)) if failed.purpose.is_none() => self.0.clear(),
            Some(Record::AssistantMessage(_) | Record::TurnEnd(_)) => self.0.clear(),
            _ => {}
        }
    }
}

/// The texts of two items, if the second goes on from the first.
fn same_stream<'a>(kept: &'a mut Live, live: &'a Live) -> Option<(&'a mut String, &'a String)> {
    match (kept, live) {
        (Live::Delta(Delta::Text(kept)), Live::Delta(Delta::Text(more)))
        | (Live::Delta(Delta::Reasoning(kept)), Live::Delta(Delta::Reasoning(more))) => Some((kept, more)),
        (
            Live::Delta(Delta::Call { index, arguments, .. }),
            Live::Delta(Delta::Call { index: at, arguments: more, .. }),
        ) if index == at => Some((arguments, more)),
        (Live::Output { call_id, text }, Live::Output { call_id: id, text: more }) if call_id == id => {
            Some((text, more))
        }
        _ => None,
    }
}

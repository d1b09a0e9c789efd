//! How far the reader of a stream is behind, and when its source has to pause for that.

use crate::{
    Json,
    limits::{QUEUED_BYTES, STREAM_SLACK, STREAM_WINDOW},
};

/// What an item costs beside its text, so that a flood of tiny ones counts too.
const ITEM_BYTES: usize = 64;

/// Each method returns `Some(paused)` if the source has to be told of a change.
#[derive(Default)]
pub(crate) struct Backlog {
    bytes: usize,
    paused: bool,
}

impl Backlog {
    /// A caller may write a process's input before it reads any output, so this allows more than `take`.
    pub fn add(&mut self, item: &Json) -> Option<bool> {
        self.bytes += item.text().len() + ITEM_BYTES;
        self.set(self.paused || self.bytes > STREAM_SLACK)
    }

    pub fn take(&mut self, item: &Json) -> Option<bool> {
        self.bytes -= item.text().len() + ITEM_BYTES;
        self.set(self.bytes > if self.paused { STREAM_WINDOW / 4 } else { STREAM_WINDOW })
    }

    /// Only a source that ignores the pause, with no daemon in between, gets this far.
    pub fn is_overrun(&self) -> bool {
        self.bytes > 2 * QUEUED_BYTES
    }

    fn set(&mut self, paused: bool) -> Option<bool> {
        (std::mem::replace(&mut self.paused, paused) != paused).then_some(paused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(bytes: usize) -> Json {
        Json::of(&"x".repeat(bytes - ITEM_BYTES - 2))
    }

    #[test]
    fn a_reader_that_is_behind_pauses_its_source_once_and_resumes_it_before_it_runs_dry() {
        let (mut backlog, item) = (Backlog::default(), item(STREAM_WINDOW / 4));
        assert!((0..6).all(|_| backlog.add(&item).is_none()));
        let told: Vec<_> = (0..6).map(|_| backlog.take(&item)).collect();
        assert_eq!(told, [Some(true), None, None, None, Some(false), None]);
    }

    #[test]
    fn a_stream_that_nobody_reads_is_paused_at_the_slack() {
        let (mut backlog, item) = (Backlog::default(), item(STREAM_SLACK / 2));
        let told: Vec<_> = (0..4).map(|_| backlog.add(&item)).collect();
        assert_eq!(told, [None, None, Some(true), None]);
    }
}

//! The limits on the size of a stream, which keep a server that never stops from filling memory.

use std::cell::Cell;

use dshd_sdk::{Error, Result, api::llm::OVERSIZED};

use crate::Reader;

/// An event may be this much longer than twice its reply: it may escape its text, and repeat the request.
const EVENT_SLACK_BYTES: usize = 1 << 20;

/// Measuring a reply is slow, so it is done at most once per 1/16 of the limit.
const MEASURES: usize = 16;

pub(crate) struct Meter {
    stream_bytes: usize,
    reply_bytes: usize,
    received: Cell<usize>,
    since_event: Cell<usize>,
    /// How many more bytes of events may arrive before the reply is measured again.
    until_measure: Cell<usize>,
}

impl Meter {
    pub fn new(stream_bytes: usize, reply_bytes: Option<u64>) -> Self {
        let reply_bytes = reply_bytes.map_or(usize::MAX, |bytes| bytes as usize);
        let (received, since_event, until_measure) = (Cell::new(0), Cell::new(0), Cell::new(reply_bytes));
        Self { stream_bytes, reply_bytes, received, since_event, until_measure }
    }

    pub fn chunk(&self, bytes: usize) -> Result<()> {
        self.received.update(|received| received + bytes);
        if self.received.get() > self.stream_bytes {
            return Err(Error::new(OVERSIZED, "the reply is longer than the adapter's `stream_bytes`"));
        }
        // All bytes before this chunk belong to one event that has not ended.
        let event_bytes = self.since_event.replace(self.since_event.get() + bytes);
        self.within(event_bytes.saturating_sub(EVENT_SLACK_BYTES) / 2)
    }

    /// Counts an event with `bytes` of data, which the reader has just read.
    pub fn event(&self, bytes: usize, reader: &impl Reader) -> Result<()> {
        self.since_event.set(0);
        self.until_measure.update(|left| left.saturating_sub(bytes));
        if self.until_measure.get() > 0 {
            return Ok(());
        }
        let held = reader.bytes();
        self.until_measure.set(self.reply_bytes.saturating_sub(held).max(self.reply_bytes / MEASURES));
        self.within(held)
    }

    fn within(&self, bytes: usize) -> Result<()> {
        let limit = self.reply_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let message =
            format!("the reply passed {limit} bytes (`max_event_bytes` of `sessions`), and was cut");
        Err(Error::new(OVERSIZED, message))
    }
}

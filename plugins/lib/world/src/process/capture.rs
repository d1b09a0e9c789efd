//! Keeping a bounded part of a command's output.

use std::{cell::RefCell, fs::File, io::Write, time::Duration};

use dshd_sdk::{
    Cx,
    api::subprocess::{Captured, Overflow},
    utf8::{from_a_character, whole_characters},
};
use tokio::{sync::Notify, time::sleep};

use crate::temp::Temp;

/// A preview is sent at most this often, and holds the last bytes up to this many.
const PREVIEW_EVERY: Duration = Duration::from_millis(50);
const PREVIEW_BYTES: usize = 8 << 10;

/// The head and the tail in memory and, once they are not the whole, the output in a spill file.
pub struct Capture<'a> {
    keep: usize,
    temp: Option<&'a Temp>,
    /// The head, and then at least the tail.
    kept: Vec<u8>,
    total: u64,
    spill: Option<(String, File)>,
}

impl<'a> Capture<'a> {
    pub fn new(keep: usize, temp: Option<&'a Temp>) -> Self {
        Self { keep, temp, kept: Vec::new(), total: 0, spill: None }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let (before, keep) = (self.total, self.keep as u64);
        self.total += chunk.len() as u64;
        self.kept.extend_from_slice(chunk);
        if self.total <= keep {
            return;
        }
        let (offset, unwritten) = if before <= keep { (0, self.kept.as_slice()) } else { (before, chunk) };
        // If the spill file cannot be made or written, the result names none.
        if offset == 0 {
            self.spill = self.temp.and_then(|temp| temp.spill().ok());
        }
        let room = self.temp.map_or(0, |temp| temp.spill_bytes).saturating_sub(offset);
        let unwritten = &unwritten[..unwritten.len().min(room as usize)];
        self.spill.take_if(|(_, file)| file.write_all(unwritten).is_err());
        self.kept.drain(self.keep / 2..self.kept.len() - self.keep.div_ceil(2));
    }

    pub fn finish(self) -> Captured {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if self.total <= self.keep as u64 {
            return Captured { head: text(&self.kept), overflow: None };
        }
        let (head, tail) = self.kept.split_at(self.keep / 2);
        let (head, tail) = (&head[..whole_characters(head)], from_a_character(tail));
        let overflow = Overflow {
            omitted: self.total - (head.len() + tail.len()) as u64,
            tail: text(tail),
            spill: self.spill.map(|(path, _)| path),
            capped: self.temp.is_some_and(|temp| self.total > temp.spill_bytes),
        };
        Captured { head: text(head), overflow: Some(overflow) }
    }
}

/// The output as it happens, for a person to watch. A quick command has none.
#[derive(Default)]
pub struct Preview {
    unsent: RefCell<Vec<u8>>,
    grown: Notify,
}

impl Preview {
    pub fn push(&self, chunk: &[u8]) {
        let mut unsent = self.unsent.borrow_mut();
        unsent.extend_from_slice(chunk);
        if let Some(surplus) = unsent.len().checked_sub(PREVIEW_BYTES) {
            *unsent = from_a_character(&unsent[surplus..]).to_vec();
        }
        self.grown.notify_one();
    }

    /// Ends only if the stream cannot be written.
    pub async fn stream(&self, cx: &Cx) {
        loop {
            self.grown.notified().await;
            sleep(PREVIEW_EVERY).await;
            let mut ready = self.unsent.take();
            self.unsent.replace(ready.split_off(whole_characters(&ready)));
            if !ready.is_empty() && cx.progress(&String::from_utf8_lossy(&ready)).await.is_err() {
                return;
            }
        }
    }
}

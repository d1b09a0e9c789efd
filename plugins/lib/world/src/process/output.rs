//! What stands between a command's pipes and its caller: the mask for secrets, and a record of the output's end.

use std::borrow::Cow;

use super::child::Stream;
use crate::secrets::Mask;

/// How much of the output is searched for what the sandbox refused.
const TAIL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Output {
    mask: Mask,
    /// For each stream, an end that may be the start of a secret.
    held: [Vec<u8>; 2],
    tail: Vec<u8>,
}

impl Output {
    pub fn new(mask: Mask) -> Self {
        Self { mask, ..Self::default() }
    }

    pub fn push<'a>(&mut self, stream: Stream, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let ready = self.mask.push(&mut self.held[stream as usize], chunk);
        self.keep(&ready);
        ready
    }

    /// A stream of which something is held back.
    pub fn holding(&self) -> Option<Stream> {
        [Stream::Stdout, Stream::Stderr].into_iter().find(|stream| !self.held[*stream as usize].is_empty())
    }

    pub fn flush(&mut self, stream: Stream) -> Vec<u8> {
        let rest = self.mask.apply(&std::mem::take(&mut self.held[stream as usize])).into_owned();
        self.keep(&rest);
        rest
    }

    pub fn tail(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.tail)
    }

    fn keep(&mut self, chunk: &[u8]) {
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        self.tail.extend_from_slice(chunk);
    }
}

//! What stands between a command's pipes and its caller: the mask for secrets, and a record of the output's end.

use std::{borrow::Cow, rc::Rc};

use super::child::Stream;
use crate::{sandbox::Sandbox, secrets::Mask};

/// How much of the output is searched for what the sandbox refused.
const TAIL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Output {
    sandbox: Option<Rc<Sandbox>>,
    /// For a command that has no sandbox.
    own_mask: Mask,
    /// It goes to a language server's client, for which each message states its length.
    keeps_length: bool,
    /// For each stream, an end that may be the start of a secret.
    held: [Vec<u8>; 2],
    tail: Vec<u8>,
    /// On standard error, a shell reports its variables between two NULs. Their words explain no failure.
    is_in_report: bool,
}

impl Output {
    pub fn new(sandbox: Option<Rc<Sandbox>>, own_mask: Mask, keeps_length: bool) -> Self {
        Self { sandbox, own_mask, keeps_length, ..Self::default() }
    }

    pub fn mask(&self) -> Mask {
        let mask = self.sandbox.as_ref().map_or_else(|| self.own_mask.clone(), |sandbox| sandbox.mask());
        if self.keeps_length { mask.keeping_length() } else { mask }
    }

    pub fn push<'a>(&mut self, stream: Stream, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let ready = self.mask().push(&mut self.held[stream as usize], chunk);
        self.keep(stream, &ready);
        ready
    }

    /// A stream of which something is held back.
    pub fn holding(&self) -> Option<Stream> {
        [Stream::Stdout, Stream::Stderr].into_iter().find(|stream| !self.held[*stream as usize].is_empty())
    }

    pub fn flush(&mut self, stream: Stream) -> Vec<u8> {
        let rest = self.mask().apply(&std::mem::take(&mut self.held[stream as usize])).into_owned();
        self.keep(stream, &rest);
        rest
    }

    pub fn tail(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.tail)
    }

    fn keep(&mut self, stream: Stream, chunk: &[u8]) {
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        if let Stream::Stdout = stream {
            return self.tail.extend_from_slice(chunk);
        }
        for (index, piece) in chunk.split(|byte| *byte == 0).enumerate() {
            self.is_in_report ^= index > 0;
            if !self.is_in_report {
                self.tail.extend_from_slice(piece);
            }
        }
    }
}

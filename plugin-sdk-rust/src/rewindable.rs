//! State that goes back with the conversation.

/// A value that a session's events set, and that a `history/rewound` puts back to what it was at a position.
#[derive(Clone)]
pub struct Rewindable<T>(Vec<(u64, Option<T>)>);

impl<T> Default for Rewindable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Rewindable<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.last()?.1.as_ref()
    }

    /// `seq` is the position of the event that sets it. Give the events in the log's order.
    pub fn set(&mut self, seq: u64, value: T) {
        self.0.push((seq, Some(value)));
    }

    /// Takes the `history/rewound` at `seq`, which goes back to `position`.
    pub fn rewind(&mut self, seq: u64, position: u64) {
        let until_then = &self.0[..self.0.partition_point(|(at, _)| *at <= position)];
        let then = until_then.last().and_then(|(_, value)| value.clone());
        self.0.push((seq, then));
    }
}

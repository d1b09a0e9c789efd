//! Which parts of a log are no longer in the conversation.

use dshd_sdk::{
    Cx, Result,
    api::log::{HistoryRewound, LogEvent},
};

/// The position of each `history/rewound` and the one that it went back to, oldest first.
#[derive(Default)]
pub struct Rewinds(Vec<(u64, u64)>);

impl Rewinds {
    pub async fn read(cx: &Cx, session: &str) -> Result<Self> {
        let mut jumps = Vec::new();
        for event in cx.logged(session, &[HistoryRewound::TYPE]).await? {
            jumps.push((event.seq, event.data.parse::<HistoryRewound>()?.position));
        }
        Ok(Self(jumps))
    }

    /// Follows the history back from its end. An undo jumps over a rewind, and so brings events back.
    pub(crate) fn took_back(&self, seq: u64) -> bool {
        let later = self.0.iter().rev().take_while(|(from, _)| *from > seq);
        seq > later.fold(u64::MAX, |end, &(from, to)| if from <= end { to } else { end })
    }

    /// Whether the rewind at `seq` goes to just before an earlier one. A `rewind/from` may come between the two.
    pub(crate) fn is_undo(&self, seq: u64, position: u64) -> bool {
        self.0.iter().any(|(from, _)| *from < seq && (position + 1..=position + 2).contains(from))
    }
}

//! The start of a reply, kept in case the rest never comes.

use dshd_sdk::{
    Json,
    api::{
        content::Block,
        llm::{Delta, Reply, Stop, Usage},
    },
};

/// Room in an event for all but the reply's text and reasoning.
pub const FRAME_BYTES: usize = 1024;

#[derive(Default)]
pub struct Partial {
    reasoning: String,
    text: String,
    /// The bytes of JSON that may still be added.
    room: usize,
    /// Something did not fit.
    pub is_cut: bool,
}

impl Partial {
    /// As an event, it stays within `limit` bytes.
    pub fn within(limit: usize) -> Self {
        Self { room: limit.saturating_sub(FRAME_BYTES), ..Self::default() }
    }

    /// The start of a whole reply that is too large.
    pub fn of(content: Vec<Block>, limit: usize) -> Self {
        let mut partial = Self::within(limit);
        for block in content {
            match block {
                Block::Text { text, .. } => _ = partial.add(Delta::Text(text)),
                Block::Reasoning { text, .. } => _ = partial.add(Delta::Reasoning(text)),
                Block::Image(_) | Block::ToolCall(_) => {}
            }
        }
        partial
    }

    /// Adds as much of a delta as fits, and gives that.
    pub fn add(&mut self, mut delta: Delta) -> Delta {
        let (whole, piece) = match &mut delta {
            Delta::Text(piece) => (&mut self.text, piece),
            Delta::Reasoning(piece) => (&mut self.reasoning, piece),
            // Half a call is of no use.
            Delta::Call { .. } => return delta,
        };
        let (mut bytes, room) = (json_bytes(piece), self.room);
        while bytes > room {
            self.is_cut = true;
            piece.truncate(
                piece.floor_char_boundary((piece.len() as u64 * room as u64 / bytes as u64) as usize),
            );
            bytes = json_bytes(piece);
        }
        // Nothing may follow a cut, or the text would have a gap.
        self.room = if self.is_cut { 0 } else { room - bytes };
        whole.push_str(piece);
        delta
    }

    /// `None` if nothing has come.
    pub fn into_reply(self, stop: Stop) -> Option<Reply> {
        let Self { reasoning, text, .. } = self;
        let reasoning =
            (!reasoning.trim().is_empty()).then_some(Block::Reasoning { text: reasoning, replay: None });
        let text = (!text.trim().is_empty()).then(|| Block::text(text));
        let content: Vec<_> = reasoning.into_iter().chain(text).collect();
        (!content.is_empty()).then(|| Reply { content, model: String::new(), stop, usage: Usage::default() })
    }
}

/// Without the quotes.
fn json_bytes(text: &str) -> usize {
    Json::of(&text).text().len() - 2
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::content::text_of;

    use super::*;

    #[test]
    fn what_is_kept_is_a_start_of_the_text_and_fits_as_json() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let limit = FRAME_BYTES + rng.usize(100..2000);
            let (mut partial, mut sent, mut shown) = (Partial::within(limit), String::new(), String::new());
            while sent.len() < 4000 {
                let piece: String = (0..rng.usize(1..400))
                    .filter_map(|_| rng.choice(['a', '"', '\u{1}', '好', '😀']))
                    .collect();
                sent += &piece;
                if let Delta::Text(piece) = partial.add(Delta::Text(piece)) {
                    shown += &piece;
                }
            }
            assert!(partial.is_cut);
            let reply = partial.into_reply(Stop::Oversized).unwrap();
            assert!(Json::of(&reply).text().len() <= limit);
            assert!(sent.starts_with(&shown));
            assert_eq!(text_of(&reply.content), shown);
        }
    }
}

//! Cuts the middle out of long results that the model has already acted on.

use dshd_sdk::{
    Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{Crowded, Relieved},
        content::{Block, Message, text_of},
        log::{Edit, HistoryReplaced, Kept, Places},
        sessions::Append,
    },
    kernel::Initialize,
    wire,
};

use crate::{Context, Item, clip, kept, share};

/// A result that starts with this much of a kept text is that text, though its middle may have been spilled.
const KEPT_START_BYTES: usize = 256;

pub struct Pruning {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// A result with more characters keeps only its head and its tail.
    max_chars: usize,
    head_chars: usize,
    tail_chars: usize,
    /// The share of the window that holds the newest messages, which are left alone.
    #[schemars(range(min = 0.0, max = 0.5))]
    keep: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_chars: 8192, head_chars: 4096, tail_chars: 1024, keep: 0.16 }
    }
}

impl Plugin for Pruning {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Makes room in the model's window by cutting old, long results");
        declare.seamless().lazy().inject(&["sessions"]).listen("prune", Self::prune).priority(100);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        if config.head_chars.saturating_add(config.tail_chars) >= config.max_chars {
            return Err(Error::invalid("`head_chars` and `tail_chars` must add up to less than `max_chars`"));
        }
        Ok(Self { config })
    }
}

impl Pruning {
    async fn prune(&self, cx: Cx, crowded: Crowded) -> Result<Option<Relieved>> {
        let Crowded { session, window_bytes, goal_bytes } = crowded;
        let context = Context::read(&cx, &session).await?;
        let old = &context.items[..context.recent(share(window_bytes, self.config.keep), goal_bytes)];
        // An edit replaces every message with that `place`, so a result that shares its place is skipped.
        let edits: Vec<_> = (old.chunk_by(|a, b| a.place == b.place))
            .filter_map(|same| {
                self.cut(same.first().filter(|_| same.len() == 1)?, &context.kept, window_bytes)
            })
            .collect();
        if edits.is_empty() {
            return Ok(None);
        }
        let replaced = HistoryReplaced { reason: "pruning".to_owned(), edits };
        let state = cx.call(Append::new(&session, [replaced]).with_state()).await?.state;
        Ok(state.filter(|state| state.size.bytes <= goal_bytes).map(|_| Relieved {}))
    }

    fn cut(&self, item: &Item, kept: &[(u64, Kept)], window_bytes: u64) -> Option<Edit> {
        let Message::Tool { call_id, content, is_error } = &item.message else { return None };
        let Config { max_chars, head_chars, tail_chars, .. } = self.config;
        let text = Some(text_of(content)).filter(|text| text.chars().count() > max_chars)?;
        let is_this =
            |kept: &&Kept| text.starts_with(&kept.text[..kept.text.floor_char_boundary(KEPT_START_BYTES)]);
        let short = clip(&text, head_chars, tail_chars);
        let short = match kept.iter().map(|(_, kept)| kept).find(is_this) {
            Some(_) if text.len() as u64 <= share(window_bytes, kept::SHARE) => return None,
            Some(kept) => format!("{short}\n{}", kept::lost(kept)),
            None => short,
        };
        let images = content.iter().filter(|block| matches!(block, Block::Image(_))).cloned();
        let content = [Block::text(short)].into_iter().chain(images).collect();
        let messages = vec![Message::Tool { call_id: call_id.clone(), content, is_error: *is_error }];
        Some(Edit { range: Places { from: item.place, to: item.place }, messages })
    }
}

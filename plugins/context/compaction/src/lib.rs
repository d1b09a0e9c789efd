//! Two plugins that answer `agent/crowded`: `pruning` cuts long results, and if that is not enough,
//! `compaction` has the model summarise. Either can be replaced without the other.

mod compaction;
mod kept;
mod pruning;

pub use compaction::Compaction;
use dshd_sdk::{
    Cx, Json, Result,
    api::{
        content::{Message, text_of},
        log::Kept,
        sessions::{GetHistory, GetState, State},
    },
};
pub use pruning::Pruning;

/// What the model would be sent now.
struct Context {
    state: State,
    model: String,
    items: Vec<Item>,
    /// With their positions, the newest first.
    kept: Vec<(u64, Kept)>,
}

struct Item {
    place: u64,
    message: Message,
    bytes: u64,
}

impl Context {
    async fn read(cx: &Cx, session: &str) -> Result<Self> {
        let state = cx.call(GetState { session: session.to_owned() }).await?;
        let (mut model, mut items, mut since) = (String::new(), Vec::new(), None);
        let mut more = state.header.is_some();
        while more {
            let page =
                cx.call(GetHistory { session: session.to_owned(), position: state.position, since }).await?;
            if let Some(header) = page.header {
                (model, items) = (header.model, Vec::new());
            }
            let item = |(place, message)| Item { place, bytes: bytes_of(&message), message };
            items.extend(page.places.into_iter().zip(page.messages).map(item));
            (since, more) = (Some(page.cursor), page.more);
        }
        Ok(Self { state, model, items, kept: kept::read(cx, session).await? })
    }

    /// The kept texts that the model loses if the messages before an index go.
    fn kept_before(&self, index: usize) -> Vec<Kept> {
        let rest = &self.items[index..];
        let text = |item: &Item| match &item.message {
            Message::User { content } | Message::Tool { content, .. } => text_of(content),
            Message::Assistant { .. } => String::new(),
        };
        let (end, rest): (_, String) = (rest.first().map(|item| item.place), rest.iter().map(text).collect());
        let goes =
            |(seq, kept): &&(u64, Kept)| end.is_none_or(|end| *seq < end) && !rest.contains(&kept.text);
        self.kept.iter().filter(goes).map(|(_, kept)| kept.clone()).collect()
    }

    /// Each index at which the history can be split without parting a call from its result, the
    /// newest first, with the bytes from there on.
    fn splits(&self) -> impl Iterator<Item = (usize, u64)> {
        let tails = self.items.iter().enumerate().rev().scan(0, |bytes, (index, item)| {
            *bytes += item.bytes;
            Some((index, *bytes))
        });
        tails.filter(|(index, _)| {
            let item = &self.items[*index];
            let shares_place =
                index.checked_sub(1).is_some_and(|before| self.items[before].place == item.place);
            !shares_place && !matches!(item.message, Message::Tool { .. })
        })
    }

    /// Where the newest `keep` bytes start. They take in what the model has yet to act on: the last
    /// input and the largest, and the last calls' results unless the request would pass `limit` with those alone.
    fn recent(&self, keep: u64, limit: u64) -> usize {
        let header = self.state.size.bytes.saturating_sub(self.items.iter().map(|item| item.bytes).sum());
        let last_reply =
            self.items.iter().rposition(|item| matches!(item.message, Message::Assistant { .. }));
        let is_result =
            |index: usize| matches!(self.items.get(index), Some(Item { message: Message::Tool { .. }, .. }));
        let unseen = last_reply.filter(|reply| is_result(reply + 1)).unwrap_or(self.items.len());
        let stays = |(nth, (index, bytes)): &(usize, (usize, u64))| {
            let is_input = matches!(self.items[*index].message, Message::User { .. });
            let follows_input =
                self.state.size.input.is_some_and(|input| self.items[*index].place >= input.place);
            *bytes <= keep
                || follows_input
                || (*nth == 0 && is_input)
                || (*index >= unseen && header + bytes <= limit)
        };
        self.splits().enumerate().take_while(stays).last().map_or(self.items.len(), |(_, (index, _))| index)
    }
}

fn bytes_of(message: &Message) -> u64 {
    Json::of(message).text().len() as u64
}

/// The first and last characters of a text, with a note on those between.
fn clip(text: &str, head: usize, tail: usize) -> String {
    let chars = text.chars().count();
    let Some(omitted) = chars.checked_sub(head + tail).filter(|omitted| *omitted > 0) else {
        return text.to_owned();
    };
    let (start, end): (String, String) =
        (text.chars().take(head).collect(), text.chars().skip(chars - tail).collect());
    format!("{start}\n[{omitted} characters were cut to make room]\n{end}")
}

fn share(bytes: u64, share: f64) -> u64 {
    (bytes as f64 * share) as u64
}

//! The messages that the model sees, under a rolling digest.

use std::{collections::HashSet, rc::Rc};

use blake3::{Hash, Hasher};
use dshd_sdk::{
    Json,
    api::{
        content::{Block, Message, calls_of, text_of},
        llm::{Header, Stop},
        log::{Edit, Places},
        sessions::{InputSize, RequestSize},
    },
};

// The digests in stored logs depend on these four, so they never change.
const STOPPED: &str = "[This reply was stopped by the user before it was finished.]";
const OVERSIZED: &str = "[This reply was cut, because it grew too long.]";
/// An unfinished reply with more text has run away. It would fill any window, so only its start is shown.
const RUNAWAY_BYTES: usize = 512 << 10;
const RUNAWAY_START_BYTES: usize = 16 << 10;

/// Clones share their messages.
#[derive(Clone, Default)]
pub struct Messages(Vec<Item>);

#[derive(Clone)]
pub struct Item {
    pub place: u64,
    pub body: Rc<Body>,
    /// Of this message and all before it, so equal chains mean equal prefixes.
    chain: Hash,
    /// The bytes of this message and all before it.
    total: u64,
    /// The same for their text and calls alone.
    text_total: u64,
}

pub struct Body {
    pub message: Message,
    pub origin: Origin,
    pub bytes: u64,
    digest: Hash,
}

#[derive(PartialEq)]
pub enum Origin {
    /// It came through the inbox.
    Input,
    /// It restates this changing section of the prompt.
    Fact(String),
    Other,
}

/// A header with its digest.
pub struct Head {
    pub header: Header,
    pub bytes: u64,
    pub digest: Hash,
}

impl Head {
    pub fn new(header: Header) -> Rc<Self> {
        let (bytes, digest) = measure(&Json::of(&header));
        Rc::new(Self { header, bytes, digest })
    }
}

/// The digest of the request that is made of this header and these messages.
pub fn digest(head: &Head, items: &[Item]) -> String {
    join(items.last().map(|last| last.chain), head.digest).to_hex()[..32].to_owned()
}

/// What the model is shown of its reply. One that was not finished says so, and has no reasoning,
/// which providers take back only whole and signed.
pub fn as_shown(content: Vec<Block>, stop: Stop) -> Vec<Block> {
    let mark = match stop {
        Stop::Stopped => STOPPED,
        Stop::Oversized => OVERSIZED,
        Stop::End | Stop::Length | Stop::Refusal => return content,
    };
    let mut text = text_of(&content);
    if text.len() > RUNAWAY_BYTES {
        text = format!("{}\n[The rest is left out.]", &text[..text.floor_char_boundary(RUNAWAY_START_BYTES)]);
    }
    let marked = Block::text(format!("{text}\n\n{mark}").trim_start());
    // A listener may have added calls, and their results need them.
    [marked].into_iter().chain(calls_of(&content).cloned().map(Block::ToolCall)).collect()
}

impl Item {
    pub fn as_input(&self) -> Option<InputSize> {
        (self.body.origin == Origin::Input).then_some(InputSize { place: self.place, bytes: self.body.bytes })
    }
}

impl Messages {
    pub fn items(&self) -> &[Item] {
        &self.0
    }

    pub fn bytes(&self) -> u64 {
        self.0.last().map_or(0, |last| last.total)
    }

    pub fn push(&mut self, place: u64, message: Message, origin: Origin) {
        let (bytes, digest) = measure(&Json::of(&message));
        self.link(place, Rc::new(Body { message, origin, bytes, digest }));
    }

    pub fn part(&self, range: Places) -> Self {
        let mut part = Self::default();
        for item in self.0.iter().filter(|item| (range.from..=range.to).contains(&item.place)) {
            part.link(item.place, item.body.clone());
        }
        part
    }

    pub fn replace(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|edit| edit.range.from);
        let mut old = std::mem::take(&mut self.0).into_iter().peekable();
        for Edit { range, messages } in edits {
            while let Some(item) = old.next_if(|item| item.place < range.from) {
                self.link(item.place, item.body);
            }
            while old.next_if(|item| item.place <= range.to).is_some() {}
            for message in messages {
                self.push(range.from, message, Origin::Other);
            }
        }
        old.for_each(|item| self.link(item.place, item.body));
    }

    /// The calls at the end that have no result yet, or the id of a call that is parted from its result.
    pub fn unanswered(&self) -> Result<HashSet<&str>, &str> {
        let mut open = HashSet::<&str>::new();
        for item in &self.0 {
            match (&item.body.message, open.iter().next().copied()) {
                (Message::Tool { call_id, .. }, _) if open.contains(call_id.as_str()) => {
                    open.remove(call_id.as_str());
                }
                (Message::Tool { call_id, .. }, _) => return Err(call_id),
                (_, Some(id)) => return Err(id),
                (Message::Assistant { content, .. }, None) => {
                    open.extend(calls_of(content).map(|call| call.id.as_str()));
                }
                (Message::User { .. }, None) => {}
            }
        }
        Ok(open)
    }

    fn link(&mut self, place: u64, body: Rc<Body>) {
        let chain = join(self.0.last().map(|last| last.chain), body.digest);
        let text_total = self.0.last().map_or(0, |last| last.text_total) + text_bytes(&body.message);
        self.0.push(Item { place, chain, total: self.bytes() + body.bytes, text_total, body });
    }
}

pub fn size(head: &Head, items: &[Item]) -> RequestSize {
    let text_bytes = head.bytes + items.last().map_or(0, |last| last.text_total);
    RequestSize { header_bytes: head.bytes, text_bytes }
}

fn text_bytes(message: &Message) -> u64 {
    let (Message::User { content } | Message::Assistant { content, .. } | Message::Tool { content, .. }) =
        message;
    let bytes = |block: &Block| match block {
        Block::Text { text, .. } => text.len(),
        Block::ToolCall(call) => call.name.len() + call.arguments.len(),
        Block::Reasoning { .. } | Block::Image(_) => 0,
    };
    content.iter().map(bytes).sum::<usize>() as u64
}

fn measure(json: &Json) -> (u64, Hash) {
    (json.text().len() as u64, blake3::hash(json.text().as_bytes()))
}

fn join(before: Option<Hash>, next: Hash) -> Hash {
    Hasher::new().update(&before.map_or([0; 32], Into::into)).update(next.as_bytes()).finalize()
}

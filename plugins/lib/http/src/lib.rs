//! What the adapters for HTTP model servers share. An adapter is a [`Format`], which writes messages
//! and reads events; [`HttpAdapter`] makes a plugin of it.

mod adapter;
mod call_ids;
mod client;
mod effort;
mod exchange;
mod failure;
mod limit;
mod lines;
mod markup;
mod meter;
mod prepare;
pub mod schema;
mod transcript;

pub use adapter::HttpAdapter;
pub use client::{Clients, client_builder, proxied};
use dshd_sdk::{
    Data, Error, Result,
    api::{
        content::{Block, Image, Message},
        llm::{Delta, Endpoint, Header, OVERFLOW, Reply},
    },
};
pub use effort::{EFFORTS, nearest as nearest_effort, thinking_budget};
pub use exchange::{EMPTY_REPLY, innermost_cause, join, without_secrets};
pub use failure::{is_error, reported};
pub use limit::MAX_TOKENS;
use serde_json::Value;
pub use transcript::{EMPTY, Items, images_of_result, request_body};

/// One wire format. A value of it follows one history from its start.
///
/// The messages that it is given are ready to send: an image has its `data`, a call has a valid name
/// and an object for arguments, and reasoning and replay data are this model's own. So is the header: its
/// schemas are rewritten, its effort is one that the model has, and its repairs are made.
pub trait Format: Clone + 'static {
    /// The name that providers give as their `adapter`.
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Beneath the base URL.
    const PATH: &str;
    /// The query that gets all models on one page.
    const LIST_QUERY: Option<&str> = None;
    /// The field of a request that holds the history.
    const HISTORY: &str;
    /// Whether a reply comes as lines of JSON, and not as server-sent events.
    const LINES: bool = false;
    /// The default of the option `default_max_tokens`.
    const DEFAULT_MAX_TOKENS: u64 = 0;

    /// A provider's `options`, but for those that every adapter takes.
    type Options: Data;
    type Reader: Reader;

    fn new(options: Self::Options, model: &str) -> Self;

    /// Comes right after `new`.
    fn fit_to(&mut self, _endpoint: &Endpoint) {}

    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }

    /// The fields of a request, but for its history. Null ones are left out.
    fn fields(&self, session: &str, model: &str, header: &Header) -> Value;

    /// Comes before the first message.
    fn start(&mut self, _header: &Header, _items: &mut Items) {}

    /// Writes all that lies between two of the model's messages: tool results, and the user's messages.
    fn inputs(&mut self, messages: &[Message], items: &mut Items);

    fn assistant(&mut self, content: &[Block], items: &mut Items);

    /// For the reply to what has been written.
    fn reader(self) -> Self::Reader;
}

/// Assembles a reply from the events of a stream.
pub trait Reader {
    /// Takes the `data` of one event, or the body of a server that answered in one piece.
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow>;

    /// About how large the reply is so far. It is asked seldom, so it may go through all that it holds.
    fn bytes(&self) -> usize;

    /// `None` if the server has not said that the reply is whole. A call's id may be empty.
    fn finish(self) -> Option<Reply>;
}

/// For a reply that was cut because the window was full. A higher limit cannot help it, but room can.
pub fn window_is_full() -> Error {
    Error::new(OVERFLOW, "the context window filled up while the model was writing")
}

/// The reply that a reader makes of these events, for an adapter's tests.
pub fn read_events(mut reader: impl Reader, events: &[Value]) -> Result<Option<Reply>> {
    for event in events {
        reader.read(&event.to_string(), &mut Live::default())?;
    }
    Ok(reader.finish())
}

#[derive(PartialEq)]
pub enum Flow {
    More,
    /// No event that matters follows.
    Done,
}

/// Shorter arguments are not streamed: they come in a moment, and would cost each step a message.
const SHORT_CALL_BYTES: usize = 160;

/// The deltas that have not been passed on yet, with neighbours of one kind joined.
#[derive(Default)]
pub struct Live(Vec<Delta>);

impl Live {
    pub fn text(&mut self, piece: &str) {
        match self.0.last_mut() {
            _ if piece.is_empty() => {}
            Some(Delta::Text(text)) => text.push_str(piece),
            _ => self.0.push(Delta::Text(piece.to_owned())),
        }
    }

    pub fn reasoning(&mut self, piece: &str) {
        match self.0.last_mut() {
            _ if piece.is_empty() => {}
            Some(Delta::Reasoning(text)) => text.push_str(piece),
            _ => self.0.push(Delta::Reasoning(piece.to_owned())),
        }
    }

    /// Takes a call's arguments so far, and the piece by which they are about to grow.
    pub fn call(&mut self, index: u64, name: &str, so_far: &str, piece: &str) {
        if piece.is_empty() || so_far.len() + piece.len() < SHORT_CALL_BYTES {
            return;
        }
        let held = if so_far.len() < SHORT_CALL_BYTES { so_far } else { "" };
        match self.0.last_mut() {
            Some(Delta::Call { index: last, arguments, .. }) if *last == index => arguments.push_str(piece),
            _ => self.0.push(Delta::Call { index, name: name.to_owned(), arguments: [held, piece].concat() }),
        }
    }
}

/// The size of a value as JSON.
pub fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data.as_deref().unwrap_or_default())
}

pub fn has_images(content: &[Block]) -> bool {
    content.iter().any(|block| matches!(block, Block::Image(_)))
}

/// Whether DeepSeek's API has such names. Ollama's have a tag, as in `deepseek-r1:8b`.
pub fn is_deepseek(model: &str) -> bool {
    model.starts_with("deepseek-") && !model.contains(':')
}

/// Servers write `""`, null or nothing for a value that they do not have.
pub fn non_empty(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

//! The `llm` service, and the `models` point of its adapters.

use dshd_protocol::{Code, Error, contracts, wire};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::content::{Block, Message};

contracts! {
    method(idempotent) "llm.resolve": Resolve => Model;
    method(idempotent) "llm.checkChoice": CheckChoice => CheckedChoice;
    method(idempotent) "llm.access": GetAccess => ModelAccess;
    method "llm.stream": Stream => Reply, streams Vec<Delta>;
    method "llm.stop": StopStream => bool;
    method "llm.complete": Complete => Reply, streams Vec<Delta>;
    method(idempotent) "llm.models": ListModels => Vec<Listing>;
    method(idempotent) "llm.endpoint": GetEndpoint => Endpoint;
    method(idempotent) "llm.login": Login => String;
    method(idempotent) "llm.wire": GetWire => Wire;

    event(Waterfall) "llm/stream": Streaming => Reply, streams Vec<Delta>;

    point(Generate) "models": Adapter => Reply, streams Vec<Delta>;
    point(Generate) "bodies": Body => String;
    point(Endpoint) "catalogs": Catalog => Vec<Served>;
}

/// No model is set up, or the one that was named is unknown.
pub const NO_MODEL: Code = Code(1100);
/// The key was refused, or has no credit.
pub const UNAUTHORIZED: Code = Code(1101);
/// The server refused the request, and would again.
pub const REFUSED: Code = Code(1102);
/// The request does not fit the model's window.
pub const OVERFLOW: Code = Code(1103);
/// A rate limit, a 5xx, a time-out, or a cut or empty stream.
pub const TRANSIENT: Code = Code(1104);
/// No connection could be made.
pub const UNREACHABLE: Code = Code(1105);
/// The server refused the request's images. `llm` sends it again with placeholders.
pub const NO_IMAGES: Code = Code(1106);
/// The reply passed a limit on its size. `llm.stream` answers with the deltas so far, if there are any.
pub const OVERSIZED: Code = Code(1107);

/// The `data` of an adapter's error.
#[wire(public)]
#[derive(Default)]
pub struct Hints {
    /// How long the server asks to be left alone.
    pub retry_after_ms: Option<u64>,
    /// The size of the window, if the server named it in an overflow.
    pub context_window: Option<u64>,
    /// What went wrong, more exactly than the error's code says.
    pub cause: Option<Cause>,
    /// A lower limit of output tokens, with which the request may pass.
    pub max_tokens: Option<u64>,
    /// The most images that the server takes in one request.
    pub max_images: Option<u64>,
    /// The most tokens that the account may use in a minute, if one request had more.
    pub tokens_per_minute: Option<u64>,
    /// The position in the header's `tools` of the tool that the server blames.
    pub tool_index: Option<u64>,
}

impl Hints {
    /// Empty if the error has none.
    pub fn of(error: &Error) -> Self {
        error.data.clone().and_then(|data| serde_json::from_value(*data).ok()).unwrap_or_default()
    }
}

/// Why a server refused a request.
#[wire(public)]
#[derive(Copy, Eq)]
pub enum Cause {
    /// The account has no credit, or has reached its limit of spending.
    Balance,
    /// Too many requests or tokens in a short time. Waiting helps.
    RateLimit,
    /// The account has used what its plan gives for some hours or days.
    Quota,
    /// One request has more tokens than the account may use in a minute. Waiting does not help.
    Allowance,
    /// The request's body has too many bytes.
    Bytes,
    /// The limit of output tokens is too high: for the model, or with `OVERFLOW` for the rest of the window.
    OutputLimit,
    ImageCount,
    /// An image is too large, or cannot be decoded.
    BadImage,
    /// A tool's definition.
    Schema,
    /// The order of the messages' roles.
    Roles,
    /// Earlier reasoning, or its signature.
    Reasoning,
    /// The provider's content filter.
    Filter,
    /// A field of the request that is neither a message nor a tool.
    Parameter,
    /// The server calls the request bad, in words that the adapter does not know.
    Unexplained,
}

/// Finds the model that a name means in the call's scope.
#[wire(public)]
#[derive(Default)]
pub struct Resolve {
    /// `PROVIDER/MODEL`, or a model of the default provider. Left out, the default model.
    pub model: Option<String>,
    /// For a caller outside a session. Left out, the environment of the session's scope.
    pub env: Option<IndexMap<String, String>>,
}

#[wire(public)]
pub struct Model {
    /// `PROVIDER/MODEL`.
    pub name: String,
    /// In tokens, if it is known.
    pub context_window: Option<u64>,
    /// False if it is known to take none.
    pub images: bool,
    /// Absent if it is not known. A very long prompt may cost more.
    pub price: Option<Price>,
}

/// Fails if a model or an effort that the user has chosen is known to be wrong. The message has the nearest right
/// value. A server is asked for its list only about a name that is new here, and briefly.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct CheckChoice {
    /// As in [`Resolve`].
    pub model: Option<String>,
    /// The model is the one in use, and is named only for the effort.
    pub keeps_model: bool,
    pub effort: Option<String>,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct CheckedChoice {
    /// The effort as it is to be stored. It is empty for `default`.
    pub effort: Option<String>,
    /// For the user: why a value that is accepted looks wrong.
    pub doubts: Vec<String>,
    /// For the user: why nothing is known of the model's name.
    pub unchecked: Option<String>,
}

/// Where a model's requests go in the call's scope. The answer has no secret.
#[wire(public)]
#[derive(Default)]
pub struct GetAccess {
    /// As in [`Resolve`].
    pub model: Option<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct ModelAccess {
    /// The scheme, host and port of its server.
    pub origin: Option<String>,
    /// Where its key is: `$NAME`, a file's path, or a key of config. Absent if none is sent.
    pub key_source: Option<String>,
}

/// For a million tokens. The built-in prices are in US dollars.
#[wire(public)]
#[derive(Copy)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the provider's cache.
    pub cached: f64,
}

/// The models of each provider that is set up: those in config, and those that its server lists. If it
/// lists none, those of the built-in catalogue.
#[wire(public)]
#[derive(Default)]
pub struct ListModels {
    /// Only this provider's.
    pub provider: Option<String>,
    /// As in [`Resolve`].
    pub env: Option<IndexMap<String, String>>,
}

#[wire(public)]
pub struct Listing {
    pub provider: String,
    pub models: Vec<Model>,
    /// Why the server's own list is missing.
    pub error: Option<String>,
    pub error_code: Option<Code>,
}

/// A provider's address and key in the call's scope, for its other services, such as search. Only a
/// plugin may ask.
#[wire(public)]
pub struct GetEndpoint {
    pub provider: String,
}

/// Stores a provider's key where only the user can read it. Answers with the file's path.
#[wire(public)]
pub struct Login {
    pub provider: String,
    /// Left out, the stored key is removed.
    pub key: Option<String>,
    /// The address that the key is for, if that is not the provider's own. A provider that has none, as
    /// `azure`, fails with `NO_MODEL` without it.
    pub base_url: Option<String>,
}

/// Sends the request that the log holds at a position, with retries. The caller logs the reply.
/// The stream has the deltas of every attempt, failed ones too.
#[wire(public)]
pub struct Stream {
    pub session: String,
    pub position: u64,
}

/// The body of the last HTTP request of a step, as its server got it, but for any secret of config.
#[wire(public)]
pub struct GetWire {
    pub session: String,
    /// From 1, counted through the whole session.
    pub step: u32,
}

#[wire(public)]
pub struct Wire {
    pub body: String,
    /// Why it may differ from what was sent.
    pub warning: Option<String>,
}

/// Ends the session's `llm.stream` early. That call answers with the reply so far, as `stopped`, or is
/// cancelled if nothing has come. The answer is false if no such call is open.
#[wire(public)]
pub struct StopStream {
    pub session: String,
}

/// Asks a model something outside the session's history, and logs both the request and the reply.
/// The header's model is a name as in [`Resolve`]. Left empty, it is the session's.
#[wire(public)]
pub struct Complete {
    pub session: String,
    pub request: SideRequest,
}

/// A request outside the model's history, as for a title or a summary. Append it, give its position
/// to `llm.stream`, and log the answer as `side/reply`.
#[wire(public)]
pub struct SideRequest {
    /// Such as `title` or `summary`.
    pub purpose: String,
    pub header: Header,
    /// This part of the history comes first.
    pub history: Option<Places>,
    pub messages: Vec<Message>,
}

/// A range of the history, with both its ends. A message's place is the position of the event that
/// logged it, so places never go down along the history, and stay put when others are replaced.
#[wire(public)]
#[derive(Copy, Eq)]
pub struct Places {
    pub from: u64,
    pub to: u64,
}

/// One attempt, around the adapter's call.
#[wire(public)]
pub struct Streaming {
    pub session: String,
    pub position: u64,
    pub model: String,
    pub attempt: u32,
}

/// All of a request but its messages.
#[wire(public)]
#[derive(Default)]
pub struct Header {
    /// `PROVIDER/MODEL`.
    pub model: String,
    pub system: String,
    pub tools: Vec<ToolSchema>,
    /// How hard the model thinks: `off`, or one of its provider's levels.
    pub effort: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// Absent until this model's server has refused a request of the session.
    pub repairs: Option<Repairs>,
}

impl Header {
    /// The names of the fields in which `new` differs.
    pub fn differences(&self, new: &Self) -> Vec<String> {
        let Self { model, system, tools, effort, temperature, max_tokens, repairs } = self;
        let fields = [
            ("model", *model != new.model),
            ("system", *system != new.system),
            ("tools", *tools != new.tools),
            ("effort", *effort != new.effort),
            ("temperature", *temperature != new.temperature),
            ("maxTokens", *max_tokens != new.max_tokens),
            ("repairs", *repairs != new.repairs),
        ];
        fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.to_owned()).collect()
    }

    /// Lowers `max_tokens` to a limit.
    pub fn limit_output(&mut self, limit: Option<u64>) {
        self.max_tokens = self.max_tokens.into_iter().chain(limit).min();
    }

    /// Sets `repairs`, and makes `tools` and `max_tokens` agree with them.
    pub fn repair(&mut self, repairs: Repairs) {
        self.tools.retain(|tool| !repairs.without_tools.contains(&tool.name));
        self.limit_output(repairs.output_limit);
        self.repairs = Some(repairs);
    }
}

/// What an adapter changes in a request, because the server refused it as it was.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Repairs {
    /// The user and the model take turns, and no message of the user directly follows a tool's result.
    pub strict_roles: bool,
    /// The system prompt is sent as the start of the user's first message.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub without_system: bool,
    /// Each tool's schema is cut down to the keywords that every server takes.
    pub plain_schemas: bool,
    /// These tools are left out.
    pub without_tools: Vec<String>,
    /// No earlier reasoning or replay data is sent.
    pub without_reasoning: bool,
    /// The most output tokens that the server takes. The header's `max_tokens` is already within it.
    pub output_limit: Option<u64>,
}

#[wire(public)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    pub input: Value,
}

/// A piece of a reply.
#[wire(public)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// A piece of a call's arguments, to show progress. An adapter need not send any, and a short call has none.
    Call {
        /// It tells the calls of one reply apart.
        index: u64,
        name: String,
        arguments: String,
    },
}

#[wire(public)]
pub struct Reply {
    pub content: Vec<Block>,
    /// `PROVIDER/MODEL`. An adapter may leave it for `llm` to fill in.
    #[serde(default)]
    pub model: String,
    #[serde(default)]
    pub stop: Stop,
    #[serde(default)]
    pub usage: Usage,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum Stop {
    /// The model finished, with or without calls.
    #[default]
    End,
    /// It was cut at the limit of output tokens.
    Length,
    Refusal,
    /// Its turn was cancelled. It has the text and the reasoning that had come, and no calls.
    Stopped,
    /// It was cut where it passed what the log takes. It has text and reasoning, and no calls.
    Oversized,
}

#[wire(public)]
#[derive(Copy, Default)]
#[serde(default)]
pub struct Usage {
    /// All input tokens, cached ones too.
    pub input: u64,
    /// The input tokens that were read from the provider's cache.
    pub cached: u64,
    /// The input tokens that were written to it, where that has a price of its own.
    pub cache_written: u64,
    /// All output tokens, reasoning too.
    pub output: u64,
    /// In the currency of the model's `price`, if it has one. `llm` fills it in.
    pub cost: Option<f64>,
}

impl Usage {
    /// The cost of one reply. Without a count of tokens, a price gives 0 for any reply, which says nothing.
    pub fn known_cost(&self) -> Option<f64> {
        self.cost.filter(|cost| *cost > 0.0 || self.input > 0 || self.output > 0)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.cache_written = self.cache_written.saturating_add(more.cache_written);
        self.output = self.output.saturating_add(more.output);
        self.cost = more.cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
    }
}

/// An adapter speaks one wire format. A provider in `llm`'s config names it; with none, its models
/// are called `ADAPTER/MODEL`.
#[wire(public)]
#[derive(Default)]
pub struct Adapter {
    #[serde(default)]
    pub description: String,
}

/// Gives the body that the adapter of this name would send, and sends nothing. The endpoint has no address or key.
#[wire(public)]
#[derive(Default)]
pub struct Body {}

/// Asks a server for its models. It has the name of the adapter for that server's format.
#[wire(public)]
#[derive(Default)]
pub struct Catalog {}

#[wire(public)]
#[derive(Default)]
pub struct Served {
    /// The model's name at its provider.
    pub model: String,
    pub context_window: Option<u64>,
    /// Its other names. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
}

/// Asks an adapter for one reply. It gets the messages from `sessions.history`, and never retries.
#[wire(public)]
pub struct Generate {
    pub session: String,
    pub position: u64,
    /// The model's name at its provider.
    pub model: String,
    pub endpoint: Endpoint,
    /// Present for a side request.
    pub purpose: Option<String>,
}

/// How to reach a model. It holds secrets, so it must never be logged.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Endpoint {
    pub provider: String,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    pub headers: IndexMap<String, String>,
    /// As in the session's `HTTPS_PROXY` or its kin, and its `NO_PROXY`.
    pub proxy: Option<String>,
    pub no_proxy: Option<String>,
    /// How long the server may be silent, and how long a whole reply may take.
    pub idle_ms: u64,
    pub deadline_ms: u64,
    /// An adapter that holds more of a reply than this gives up, with `OVERSIZED`.
    pub reply_bytes: Option<u64>,
    /// If false, placeholders are sent for images.
    pub images: bool,
    /// These two are for a header that has none.
    pub max_tokens: Option<u64>,
    pub effort: Option<String>,
    /// Fields to lay over those of each request. A null takes one out.
    pub body: Map<String, Value>,
    /// How this server differs from others of its format. Only the adapter reads it.
    pub options: Map<String, Value>,
    /// The model's window, and the most that it can write in one reply, in tokens, if they are known.
    pub context_window: Option<u64>,
    pub output_limit: Option<u64>,
    /// Absent if it is not known how the model reasons.
    pub reasoning: Option<Reasoning>,
}

/// How a model's reasoning is controlled.
#[wire(public)]
pub struct Reasoning {
    pub kind: ReasoningKind,
    /// Whether the server takes a request that turns it off.
    pub optional: bool,
    /// The levels of effort that it takes, lowest first, without `off`. Empty if they are not known.
    #[serde(default)]
    pub efforts: Vec<String>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum ReasoningKind {
    /// The model does not reason, and its server may refuse any field about reasoning.
    None,
    /// By a level of effort.
    Effort,
    /// The model decides how much, within a level of effort.
    Adaptive,
    /// By a budget of tokens.
    Budget,
    /// It is on or off, and has no levels.
    Switch,
}

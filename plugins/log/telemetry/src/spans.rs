//! A turn's events as OTLP spans. They hold names, times, counts and error codes, and never the text
//! of a prompt, a reply, an argument or a result.

use dshd_sdk::{
    Code,
    api::{
        content::ToolCall,
        llm::Reply,
        log::{Outcome, Record, TurnStart},
    },
};
use indexmap::IndexMap;
use serde_json::{Value, json};

/// The events that [`Turn::add`] reads.
pub const TYPES: &[&str] = &[
    "request/start",
    "request/failed",
    "assistant/message",
    "side/reply",
    "tool/call",
    "tool/result",
    "nested/call",
    "nested/result",
    "turn/end",
];

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub struct Turn {
    session: String,
    trace: String,
    /// The time of the last event.
    now: u64,
    open: IndexMap<Key, Span>,
    ended: Vec<Value>,
}

/// What a later event knows a span by.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Turn,
    Step,
    /// A side request: its position, and its purpose.
    Side(u64, String),
    Call(String),
}

struct Span {
    id: String,
    parent: Option<String>,
    name: String,
    kind: u8,
    start: u64,
    attributes: Vec<(&'static str, Value)>,
}

impl Turn {
    pub fn new(session: &str, seq: u64, time: u64, start: &TurnStart) -> Self {
        let trace = digest(&start.trace, 32);
        let mut turn =
            Self { session: session.to_owned(), trace, now: time, open: IndexMap::new(), ended: Vec::new() };
        let attributes = vec![("dshd.turn", json!(start.turn)), ("dshd.trace", json!(start.trace))];
        turn.start(Key::Turn, seq, "invoke_agent", "dshd", attributes);
        turn
    }

    /// True at the turn's end.
    pub fn add(&mut self, seq: u64, time: u64, record: Record) -> bool {
        self.now = time;
        match record {
            Record::RequestStart(request) => {
                let attributes =
                    vec![("dshd.attempt", json!(request.attempt)), ("dshd.purpose", json!(request.purpose))];
                let key = request.purpose.map_or(Key::Step, |purpose| Key::Side(request.position, purpose));
                // An attempt that is still open was lost in a crash.
                self.end(&key, Some(Code::OUTCOME_UNKNOWN));
                self.start(key, seq, "chat", "", attributes).kind = CLIENT;
            }
            Record::RequestFailed(failed) => {
                let key = match &failed.purpose {
                    Some(wanted) => self.side(|_, purpose| purpose == wanted),
                    None => Some(Key::Step),
                };
                key.into_iter().for_each(|key| self.end(&key, Some(failed.error.code)));
            }
            Record::AssistantMessage(reply) => self.reply(&Key::Step, &reply),
            Record::SideReply(side) => {
                let key = self.side(|position, _| position == side.request);
                key.into_iter().for_each(|key| self.reply(&key, &side.reply));
            }
            Record::ToolCall(logged) => self.call(seq, logged.call, None),
            Record::NestedCall(nested) => self.call(seq, nested.call.call, Some(nested.parent)),
            Record::ToolResult(result) => self.end(&Key::Call(result.id), result.error),
            Record::NestedResult(nested) => self.end(&Key::Call(nested.result.id), nested.result.error),
            Record::TurnEnd(end) => {
                let error = end.error.map(|error| error.code);
                if end.outcome != Outcome::Completed {
                    self.end(&Key::Step, error.or(Some(Code::CANCELLED)));
                }
                self.open[&Key::Turn].attributes.push(("dshd.outcome", json!(end.outcome)));
                self.end(&Key::Turn, error.filter(|_| end.outcome == Outcome::Failed));
                return true;
            }
            _ => {}
        }
        false
    }

    /// A side request that outlasts the turn is left out.
    pub fn finish(self) -> Vec<Value> {
        self.ended
    }

    fn side(&self, matches: impl Fn(u64, &str) -> bool) -> Option<Key> {
        self.open.keys().find_map(|key| match key {
            Key::Side(position, purpose) if matches(*position, purpose) => {
                Some(Key::Side(*position, purpose.clone()))
            }
            _ => None,
        })
    }

    fn call(&mut self, seq: u64, ToolCall { id, name, .. }: ToolCall, parent: Option<String>) {
        let parent = parent.and_then(|parent| Some(self.open.get(&Key::Call(parent))?.id.clone()));
        let attributes = vec![("gen_ai.tool.name", json!(name)), ("gen_ai.tool.call.id", json!(id))];
        let span = self.start(Key::Call(id), seq, "execute_tool", &name, attributes);
        span.parent = parent.or(span.parent.take());
    }

    fn reply(&mut self, key: &Key, Reply { model, usage, stop, .. }: &Reply) {
        let Some(span) = self.open.get_mut(key) else { return };
        let (provider, model) = model.split_once('/').unwrap_or(("", model));
        span.name = format!("chat {model}");
        span.attributes.extend([
            ("gen_ai.provider.name", json!(provider)),
            ("gen_ai.request.model", json!(model)),
            ("gen_ai.usage.input_tokens", json!(usage.input)),
            ("gen_ai.usage.output_tokens", json!(usage.output)),
            ("gen_ai.usage.cache_read.input_tokens", json!(usage.cached)),
            ("gen_ai.usage.cache_creation.input_tokens", json!(usage.cache_written)),
            ("dshd.stop", json!(stop)),
            ("dshd.cost", json!(usage.cost)),
        ]);
        self.end(key, None);
    }

    fn start(
        &mut self,
        key: Key,
        seq: u64,
        operation: &str,
        subject: &str,
        mut attributes: Vec<(&'static str, Value)>,
    ) -> &mut Span {
        attributes.extend([
            ("gen_ai.operation.name", json!(operation)),
            ("gen_ai.conversation.id", json!(self.session)),
        ]);
        let span = Span {
            id: digest(&format!("{} {seq}", self.session), 16),
            parent: self.open.get(&Key::Turn).map(|turn| turn.id.clone()),
            name: format!("{operation} {subject}").trim_end().to_owned(),
            kind: INTERNAL,
            start: self.now,
            attributes,
        };
        self.open.entry(key).insert_entry(span).into_mut()
    }

    fn end(&mut self, key: &Key, error: Option<Code>) {
        let Some(mut span) = self.open.shift_remove(key) else { return };
        span.attributes.extend(error.map(|code| ("error.type", json!(code.0.to_string()))));
        let nanos = |milliseconds: u64| (u128::from(milliseconds) * 1_000_000).to_string();
        self.ended.push(json!({
            "traceId": self.trace,
            "spanId": span.id,
            "parentSpanId": span.parent.unwrap_or_default(),
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": nanos(span.start),
            "endTimeUnixNano": nanos(self.now.max(span.start)),
            "attributes": attributes(span.attributes),
            "status": {"code": if error.is_some() { STATUS_ERROR } else { 0 }},
        }));
    }
}

/// In OTLP's form. Null ones are left out.
pub fn attributes(pairs: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let attribute = |(key, value): (&str, Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
            Value::Number(number) => json!({"intValue": number.to_string()}),
            text => json!({"stringValue": text}),
        };
        Some(json!({"key": key, "value": value}))
    };
    pairs.into_iter().filter_map(attribute).collect()
}

/// Ids follow from the log, so a turn has the same ones wherever it is exported.
fn digest(text: &str, digits: usize) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..digits].to_owned()
}

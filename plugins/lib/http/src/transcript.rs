//! A session's history, as the bytes of a request. Each step adds only what is new.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        content::{Block, Message, ToolCall, calls_of, text_of},
        images::GetImage,
        llm::{Endpoint, Generate, Header},
        sessions::GetHistory,
    },
};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::{
    Format,
    call_ids::{CallIds, Form, is_plain},
    has_images,
    limit::Limit,
    markup::Markup,
    prepare::{Rules, prepare},
};

const NAME_BYTES: usize = 64;

/// Stands for a message that says nothing, which servers refuse.
pub const EMPTY: &str = "(empty)";

/// Where roles must take turns, these stand for the model's message after results, and for the user's.
const AFTER_RESULTS: &str = "I have the results.";
const GO_ON: &str = "Go on.";

/// A request's body, up to the end of the history so far.
pub struct Items(pub Vec<u8>);

impl Items {
    /// Returns the bytes that it added.
    pub fn push(&mut self, item: &Value) -> &[u8] {
        let start = self.0.len();
        if !self.0.ends_with(b"[") {
            self.0.push(b',');
        }
        serde_json::to_writer(&mut self.0, item).expect("a value can be written to memory");
        &self.0[start..]
    }
}

pub(crate) struct Transcript<F> {
    model: String,
    endpoint: Endpoint,
    cursor: Json,
    /// `format` and `items` cover the history up to the model's last message.
    format: F,
    items: Items,
    /// The messages after it. They are written again for each request, so that a format may join messages
    /// and still give the same bytes however the history was fetched.
    inputs: Vec<Message>,
    rules: Rules,
    /// If there is one, `items` lacks its field.
    limit: Option<Limit>,
    /// The ids that were replaced in the model's last message.
    renamed: HashMap<String, String>,
    images: usize,
    image_bytes: usize,
    pub call_ids: CallIds,
    pub markup: Markup,
}

impl<F: Format> Transcript<F> {
    /// The history at the request's position, made from `kept` if that is a prefix of it.
    pub async fn at(cx: &Cx, request: &Generate, kept: Option<Self>) -> Result<Self> {
        let mut kept = kept.filter(|kept| kept.model == request.model && kept.endpoint == request.endpoint);
        loop {
            let since = kept.as_ref().map(|kept| kept.cursor.clone());
            let page = cx
                .call(GetHistory { session: request.session.clone(), position: request.position, since })
                .await?;
            let mut transcript = match page.header {
                Some(header) => Self::new(request, header)?,
                None => kept.ok_or_else(|| Error::failed("`sessions.history` gave no header"))?,
            };
            transcript.cursor = page.cursor;
            for mut message in page.messages {
                if let Message::User { content } | Message::Tool { content, .. } = &mut message {
                    transcript.load_images(cx, content).await?;
                }
                transcript.add(message);
            }
            if !page.more {
                return Ok(transcript);
            }
            kept = Some(transcript);
        }
    }

    /// A history of one short message, which belongs to no session.
    pub fn greeting(request: &Generate, max_tokens: Option<u64>) -> Result<Self> {
        let model = format!("{}/{}", request.endpoint.provider, request.model);
        let mut transcript = Self::new(request, Header { model, max_tokens, ..Header::default() })?;
        transcript.add(Message::User { content: vec![Block::text("Say OK.")] });
        Ok(transcript)
    }

    pub fn request(&self) -> (Vec<u8>, F::Reader) {
        let mut format = self.format.clone();
        let mut items = Items(Vec::with_capacity(self.items.0.len() + (64 << 10)));
        items.0.extend_from_slice(&self.items.0);
        write_inputs(&mut format, &self.inputs, self.rules, &mut items);
        items.0.extend_from_slice(b"]}");
        if let Some(limit) = &self.limit {
            let tokens = limit.tokens(items.0.len().saturating_sub(self.image_bytes), self.images);
            items.0.splice(1..1, format!("\"{}\":{tokens},", limit.field).into_bytes());
        }
        (items.0, format.reader())
    }

    pub fn has_images(&self) -> bool {
        self.images > 0
    }

    pub fn bytes(&self) -> usize {
        let block = |block: &Block| match block {
            Block::Text { text, .. } => text.len(),
            Block::Image(image) => image.data.as_ref().map_or(0, String::len),
            _ => 0,
        };
        let input = |message: &Message| match message {
            Message::User { content } | Message::Tool { content, .. } => content.iter().map(block).sum(),
            Message::Assistant { .. } => 0,
        };
        self.items.0.len() + self.inputs.iter().map(input).sum::<usize>()
    }

    fn new(
        request @ Generate { session, model, endpoint, .. }: &Generate,
        mut header: Header,
    ) -> Result<Self> {
        let markup = Markup::new(request, &header);
        let mut inputs = Vec::new();
        if header.repairs.as_ref().is_some_and(|repairs| repairs.without_system) && !header.system.is_empty()
        {
            inputs.push(Message::User { content: vec![Block::text(std::mem::take(&mut header.system))] });
        }
        let (mut format, rules) = prepare::<F>(&mut header, model, endpoint)?;
        let Value::Object(mut fields) = format.fields(session, model, &header) else {
            return Err(Error::new(Code::INTERNAL, "a request must be an object"));
        };
        merge_into(&mut fields, &endpoint.body);
        fields.retain(|name, value| !value.is_null() && name != F::HISTORY);
        let limit = Limit::take(&mut fields, endpoint);
        fields.insert(F::HISTORY.into(), Value::Array(Vec::new()));
        let mut items = Items(serde_json::to_vec(&fields)?);
        items.0.truncate(items.0.len() - "]}".len());
        format.start(&header, &mut items);
        Ok(Self {
            model: model.clone(),
            endpoint: endpoint.clone(),
            cursor: Json::null(),
            format,
            items,
            inputs,
            rules,
            limit,
            renamed: HashMap::new(),
            images: 0,
            image_bytes: 0,
            call_ids: CallIds::default(),
            markup,
        })
    }

    fn add(&mut self, mut message: Message) {
        self.markup.add(&mut message, &self.endpoint.provider, &self.model);
        match &mut message {
            Message::Assistant { content, model } => {
                let foreign = model.split_once('/') != Some((&self.endpoint.provider, &self.model));
                content.retain_mut(|block| repair_for_replay(block, foreign || self.rules.without_reasoning));
                // Reasoning that led to nothing was cut short, so it has no valid signature either.
                if calls_of(content).next().is_none() && text_of(content).trim().is_empty() {
                    *content = vec![Block::text(EMPTY)];
                }
                let form = match foreign {
                    _ if self.rules.short_ids => Form::Short,
                    true => Form::Portable,
                    false => Form::Own,
                };
                self.renamed = self.call_ids.note(content, form);
                write_inputs(
                    &mut self.format,
                    &std::mem::take(&mut self.inputs),
                    self.rules,
                    &mut self.items,
                );
                return self.format.assistant(content, &mut self.items);
            }
            Message::Tool { call_id, .. } => {
                if let Some(new) = self.renamed.remove(call_id) {
                    *call_id = new;
                }
            }
            Message::User { content } => {
                if !has_images(content) && text_of(content).trim().is_empty() {
                    *content = vec![Block::text(EMPTY)];
                }
            }
        }
        self.inputs.push(message);
    }

    async fn load_images(&mut self, cx: &Cx, content: &mut [Block]) -> Result<()> {
        for block in content {
            let Block::Image(image) = block else { continue };
            if !self.endpoint.images {
                *block = Block::text("[An image is left out here: this model takes only text.]");
                continue;
            }
            if image.data.is_none() {
                match cx.call(GetImage { id: image.id.clone().unwrap_or_default() }).await {
                    Ok(stored) => *image = stored,
                    Err(error) if matches!(error.code, Code::NOT_FOUND | Code::UNKNOWN_METHOD) => {
                        *block = Block::text("[An image is left out here: it is no longer stored.]");
                        continue;
                    }
                    Err(error) => return Err(error),
                }
            }
            self.images += 1;
            self.image_bytes += image.data.as_ref().map_or(0, String::len);
        }
        Ok(())
    }
}

/// The body of a request, for an adapter's tests. The model is `p/MODEL`, and images must have their data.
pub fn request_body<F: Format>(
    model: &str,
    endpoint: Value,
    header: Value,
    messages: Value,
) -> Result<Value> {
    let endpoint = Endpoint { provider: "p".into(), ..serde_json::from_value(endpoint)? };
    let request = Generate::new("session", 0, model, endpoint);
    let mut fields = serde_json::from_value(serde_json::to_value(Header::default())?)?;
    merge_into(&mut fields, &serde_json::from_value(header)?);
    let mut transcript = Transcript::<F>::new(&request, serde_json::from_value(fields.into())?)?;
    for message in serde_json::from_value::<Vec<Message>>(messages)? {
        transcript.add(message);
    }
    Ok(serde_json::from_slice(&transcript.request().0)?)
}

/// Writes what lies between two of the model's messages.
fn write_inputs<F: Format>(format: &mut F, inputs: &[Message], rules: Rules, items: &mut Items) {
    if !rules.strict_roles {
        return format.inputs(inputs, items);
    }
    // A format may write a result's images as the user's, so they move to the user's turn here.
    let (mut results, mut said) = (Vec::new(), Vec::new());
    for message in inputs.iter().cloned() {
        match message {
            Message::Tool { call_id, content, is_error } => {
                said.extend(images_of_result(&call_id, &content));
                let mut content: Vec<Block> =
                    content.into_iter().filter(|block| !matches!(block, Block::Image(_))).collect();
                if content.is_empty() {
                    content.push(Block::text(EMPTY));
                }
                results.push(Message::Tool { call_id, content, is_error });
            }
            Message::User { content } | Message::Assistant { content, .. } => said.extend(content),
        }
    }
    if !results.is_empty() {
        format.inputs(&results, items);
        if said.is_empty() {
            return;
        }
        format.assistant(&[Block::text(AFTER_RESULTS)], items);
    }
    let content = if said.is_empty() { vec![Block::text(GO_ON)] } else { said };
    format.inputs(&[Message::User { content }], items);
}

/// A result's images under a heading, for a place outside the result. Empty if it has none.
pub fn images_of_result(call_id: &str, content: &[Block]) -> Vec<Block> {
    let heading = has_images(content).then(|| Block::text(format!("From the result of {call_id}:")));
    heading
        .into_iter()
        .chain(content.iter().filter(|block| matches!(block, Block::Image(_))).cloned())
        .collect()
}

/// Fixes what would make a server refuse every later request. False if the block must be dropped.
fn repair_for_replay(block: &mut Block, without_replay: bool) -> bool {
    match block {
        Block::Reasoning { .. } => !without_replay,
        Block::Image(_) => false,
        Block::Text { text, replay } => {
            replay.take_if(|_| without_replay);
            !text.is_empty()
        }
        Block::ToolCall(ToolCall { name, arguments, replay, .. }) => {
            replay.take_if(|_| without_replay);
            *name = name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(NAME_BYTES).collect();
            if name.is_empty() {
                name.push_str("unnamed");
            }
            if !arguments.trim_start().starts_with('{')
                || serde_json::from_str::<IgnoredAny>(arguments).is_err()
            {
                *arguments = "{}".into();
            }
            true
        }
    }
}

fn merge_into(fields: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (name, value) in over {
        match (fields.entry(name).or_insert(Value::Null), value) {
            (Value::Object(fields), Value::Object(over)) => merge_into(fields, over),
            (field, _) => *field = value.clone(),
        }
    }
}

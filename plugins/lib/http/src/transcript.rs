//! A session's history, as the bytes of a request. Each step adds only what is new.

use std::{cell::RefCell, collections::HashSet, rc::Rc};

use dshd_sdk::{
    Code, Context, Cx, Error, Json, Result,
    api::{
        content::{Block, Message, ToolCall},
        images::GetImage,
        llm::{Endpoint, Generate, Header},
        sessions::{GetHistory, new_key},
    },
};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::{Format, markup::Markup};

/// The longest call id that every format takes.
const ID_BYTES: usize = 40;
const NAME_BYTES: usize = 64;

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
    /// Whether the model's last message is another model's.
    foreign: bool,
    pub call_ids: CallIds,
    pub has_images: bool,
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
            for message in page.messages {
                transcript.add(cx, message).await?;
            }
            if !page.more {
                return Ok(transcript);
            }
            kept = Some(transcript);
        }
    }

    pub fn request(&self) -> (Vec<u8>, F::Reader) {
        let mut format = self.format.clone();
        let mut items = Items(Vec::with_capacity(self.items.0.len() + (64 << 10)));
        items.0.extend_from_slice(&self.items.0);
        format.inputs(&self.inputs, &mut items);
        items.0.extend_from_slice(b"]}");
        (items.0, format.reader())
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
        let options = serde_json::from_value(endpoint.options.clone().into())
            .context(format_args!("`options` of the provider `{}`", endpoint.provider))?;
        let mut format = F::new(options, model);
        header.max_tokens = header.max_tokens.or(endpoint.max_tokens);
        header.effort = header.effort.or_else(|| endpoint.effort.clone());

        let Value::Object(mut fields) = format.fields(session, model, &header) else {
            return Err(Error::new(Code::INTERNAL, "a request must be an object"));
        };
        merge_into(&mut fields, &endpoint.body);
        fields.retain(|name, value| !value.is_null() && name != F::HISTORY);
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
            inputs: Vec::new(),
            foreign: false,
            call_ids: CallIds::default(),
            has_images: false,
            markup: Markup::new(request, &header),
        })
    }

    async fn add(&mut self, cx: &Cx, mut message: Message) -> Result<()> {
        self.markup.add(&mut message, &self.endpoint.provider, &self.model);
        match &mut message {
            Message::Assistant { content, model } => {
                self.foreign = model.split_once('/') != Some((&self.endpoint.provider, &self.model));
                content.retain_mut(|block| repair_for_replay(block, self.foreign));
                self.call_ids.note(content);
                self.format.inputs(&std::mem::take(&mut self.inputs), &mut self.items);
                self.format.assistant(content, &mut self.items);
                return Ok(());
            }
            Message::Tool { call_id, content, .. } => {
                if self.foreign {
                    make_portable(call_id);
                }
                self.load_images(cx, content).await?;
            }
            Message::User { content } => self.load_images(cx, content).await?,
        }
        self.inputs.push(message);
        Ok(())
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
            self.has_images = true;
        }
        Ok(())
    }
}

/// Fixes what would make a server refuse every later request. False if the block must be dropped.
fn repair_for_replay(block: &mut Block, foreign: bool) -> bool {
    match block {
        Block::Reasoning { .. } => !foreign,
        Block::Image(_) => false,
        Block::Text { text, replay } => {
            replay.take_if(|_| foreign);
            !text.is_empty()
        }
        Block::ToolCall(ToolCall { id, name, arguments, replay }) => {
            if foreign {
                *replay = None;
                make_portable(id);
            }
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

fn make_portable(id: &mut String) {
    if id.is_empty() || id.len() > ID_BYTES || !id.chars().all(is_plain) {
        *id = format!("call_{}", &blake3::hash(id.as_bytes()).to_hex()[..24]);
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn merge_into(fields: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (name, value) in over {
        match (fields.entry(name).or_insert(Value::Null), value) {
            (Value::Object(fields), Value::Object(over)) => merge_into(fields, over),
            (field, _) => *field = value.clone(),
        }
    }
}

/// The ids of the calls in a history. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct CallIds(Rc<RefCell<HashSet<String>>>);

impl CallIds {
    fn note(&self, content: &[Block]) {
        let ids = dshd_sdk::api::content::calls_of(content).map(|call| call.id.clone());
        self.0.borrow_mut().extend(ids);
    }

    /// Generates an id for each call whose id is empty or in use: some servers call them all `call_0`.
    pub fn make_unique(&self, reply: &mut [Block]) {
        let mut new = HashSet::new();
        for block in reply {
            if let Block::ToolCall(ToolCall { id, .. }) = block
                && (id.is_empty() || self.0.borrow().contains(id) || !new.insert(id.clone()))
            {
                *id = format!("call_{}", new_key());
            }
        }
    }
}

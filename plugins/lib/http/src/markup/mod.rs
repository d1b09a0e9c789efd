//! Reasoning and calls that a model wrote into its text, because its server did not take them out.
//!
//! The reply is made from the whole text, once the stream has ended. Until then [`Shown`] only decides
//! what may be passed on.

mod echo;
mod judge;
mod parse;
mod scan;
#[cfg(test)]
mod tests;
mod think;

use std::rc::Rc;

use dshd_sdk::{
    Code, Error, Result,
    api::{
        content::{Block, Message, ToolCall, calls_of, text_of},
        llm::{Delta, Generate, Header, Reply, Stop},
        tools::UNSENT_CALL,
    },
};
use echo::Sources;
use judge::Verdict;
use scan::Scan;
use serde_json::json;
use think::{Lead, Tags};

use crate::{Flow, Live, Reader};

/// How often in a row a model is asked to send a call again.
const MAX_ASKS: u32 = 2;

/// What a history says about the markup in its next reply. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Markup {
    /// The names of the tools that the reply may call.
    tools: Rc<[String]>,
    sources: Sources,
    /// How many of the last replies were asked for again.
    asks: u32,
    /// The last reply only closed its reasoning, so the chat template opens it.
    starts_in_reasoning: bool,
    drops_reasoning: bool,
}

impl Markup {
    pub fn new(request: &Generate, header: &Header) -> Self {
        // Nobody runs the calls of a side request.
        let tools = header.tools.iter().filter(|_| request.purpose.is_none());
        let markup = Self {
            tools: tools.map(|tool| tool.name.clone()).collect(),
            drops_reasoning: header.repairs.as_ref().is_some_and(|repairs| repairs.without_reasoning)
                || request.endpoint.options.get("drop_reasoning").is_some_and(|drops| drops == true),
            ..Self::default()
        };
        markup.sources.add(&header.system);
        markup
    }

    /// Takes the next message of the history. Reasoning that came in a reply's text goes back into it, if
    /// `model` wrote it.
    pub fn add(&mut self, message: &mut Message, provider: &str, model: &str) {
        match message {
            Message::Assistant { content, model: author } => {
                let is_own = author.split_once('/') == Some((provider, model));
                self.asks = if is_asked_again(content) { self.asks + 1 } else { 0 };
                for call in calls_of(content).filter(|call| call.name != UNSENT_CALL) {
                    self.sources.add_written(call);
                }
                self.starts_in_reasoning = is_own && content.iter().any(think::was_opened_by_template);
                think::put_back(content, is_own && !self.drops_reasoning);
            }
            Message::User { content } => {
                self.asks = 0;
                self.sources.add_all(content);
            }
            Message::Tool { content, .. } => self.sources.add_all(content),
        }
    }

    pub fn reader<R>(&self, inner: R) -> MarkupReader<R> {
        let state = State::Start { checked: 0 };
        MarkupReader { inner, markup: self.clone(), shown: Shown { text: String::new(), from: 0, state } }
    }

    /// Fails if the model has been asked again too often.
    pub fn check(&self, reply: &Reply) -> Result<()> {
        if self.asks < MAX_ASKS || !is_asked_again(&reply.content) {
            return Ok(());
        }
        let remedy = match reply.stop {
            Stop::Length => "they are cut at the limit of output tokens, so raise `max_tokens`",
            _ => "turn on the server's parser of tool calls for this model, or choose another model",
        };
        let times = MAX_ASKS + 1;
        let cause = format!("the model wrote a tool call as text that cannot be run, {times} times in a row");
        Err(Error::new(Code::LIMIT, format!("{cause}; {remedy}")))
    }

    fn take_out_reasoning(&self, content: &mut Vec<Block>) {
        let may_be_open = !self.sources.mention_thinking()
            && !content.iter().any(|block| matches!(block, Block::Reasoning { .. }));
        let Some(at) = content.iter().position(|block| matches!(block, Block::Text { .. })) else { return };
        let Block::Text { text, .. } = &mut content[at] else { return };
        let Some((reasoning, answer)) = think::split(text, may_be_open) else { return };
        *text = answer.to_owned();
        if text.is_empty() {
            content.remove(at);
        }
        content.splice(at..at, reasoning);
    }

    fn take_out_calls(&self, Reply { content, stop, .. }: &mut Reply) {
        let takes_calls = calls_of(content).next().is_none() && *stop != Stop::Refusal;
        let mut verdict = None;
        for at in 0..content.len() {
            let Block::Text { text, .. } = &content[at] else { continue };
            let Some((start, found)) = judge::judge(text, *stop, self) else { continue };
            // The markup may go on in the next block, or be followed by prose there.
            let rest = text_of(&content[at..]).split_off(start);
            let is_last = rest.len() == text.len() - start;
            // Beside a real call nothing is asked again, so only a whole copy of a call may go.
            if !(takes_calls || is_last && matches!(found, Verdict::Run(_))) {
                continue;
            }
            verdict = Some((if is_last { found } else { Verdict::Ask(judge::AMONG_TEXT) }, rest));
            let mut index = 0;
            content.retain_mut(|block| {
                index += 1;
                let Block::Text { text, .. } = block else { return true };
                if index > at {
                    text.truncate(if index == at + 1 { start } else { 0 });
                }
                !text.trim().is_empty()
            });
            break;
        }
        if verdict.is_none()
            && *stop == Stop::End
            && let Some(Block::Reasoning { text, .. }) = content.iter().rfind(|block| !is_blank(block))
            && text_of(content).trim().is_empty()
        {
            // The reasoning stays as it is, since it may be signed.
            verdict = judge::judge(text, *stop, self).map(|(start, found)| (found, text[start..].to_owned()));
        }
        match verdict.filter(|_| takes_calls) {
            Some((Verdict::Run(calls), _)) => content.extend(
                calls
                    .into_iter()
                    .map(|call| Block::ToolCall(ToolCall::new("", call.name, call.arguments.to_string()))),
            ),
            Some((Verdict::Ask(why), text)) => {
                let arguments = json!({ "why": why, "text": text }).to_string();
                content.push(Block::ToolCall(ToolCall::new("", UNSENT_CALL, arguments)));
            }
            None => {}
        }
    }
}

fn is_blank(block: &Block) -> bool {
    matches!(block, Block::Text { text, .. } if text.trim().is_empty())
}

fn is_asked_again(content: &[Block]) -> bool {
    calls_of(content).any(|call| call.name == UNSENT_CALL)
}

pub(crate) struct MarkupReader<R> {
    inner: R,
    markup: Markup,
    shown: Shown,
}

impl<R: Reader> Reader for MarkupReader<R> {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        let mut read = Live::default();
        let flow = self.inner.read(data, &mut read);
        for delta in read.0 {
            match delta {
                Delta::Text(piece) => self.shown.add(&piece, &self.markup, live),
                Delta::Reasoning(piece) => {
                    self.markup.starts_in_reasoning = false;
                    live.reasoning(&piece);
                }
                call @ Delta::Call { .. } => live.0.push(call),
            }
        }
        flow
    }

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }

    fn finish(self) -> Option<Reply> {
        let mut reply = self.inner.finish()?;
        self.markup.take_out_reasoning(&mut reply.content);
        if !self.markup.tools.is_empty() {
            self.markup.take_out_calls(&mut reply);
        }
        Some(reply)
    }
}

/// Passes on the text that cannot turn out to be markup. What it holds back reaches frontends with the reply.
struct Shown {
    text: String,
    /// Where the part starts that has not been passed on.
    from: usize,
    state: State,
}

enum State {
    /// Nothing but white space comes before `checked`.
    Start {
        checked: usize,
    },
    Reasoning(&'static Tags),
    /// The white space, and the header, between the reasoning and the answer.
    Between,
    /// The answer starts at `start`.
    Answer {
        start: usize,
        scan: Scan,
    },
}

impl Shown {
    fn add(&mut self, piece: &str, markup: &Markup, live: &mut Live) {
        self.text.push_str(piece);
        while let Some(next) = self.advance(markup, live) {
            self.state = next;
        }
    }

    /// The next state, or `None` if it takes more text to go on.
    fn advance(&mut self, markup: &Markup, live: &mut Live) -> Option<State> {
        let Self { text, from, state } = self;
        let after_space = |at: usize| text.len() - text[at..].trim_start().len();
        match state {
            State::Start { checked } => {
                *checked = after_space(*checked);
                match think::lead(&text[*checked..]) {
                    Lead::Undecided => None,
                    Lead::Opens(tags) => {
                        *from = *checked + tags.open.len();
                        Some(State::Reasoning(tags))
                    }
                    Lead::Text if markup.starts_in_reasoning => {
                        *from = *checked;
                        Some(State::Reasoning(think::THINK))
                    }
                    Lead::Text => Some(State::Answer { start: 0, scan: Scan::default() }),
                }
            }
            State::Reasoning(tags) => {
                let (length, is_closed) = tags.reasoning_in(&text[*from..]);
                live.reasoning(&text[*from..][..length]);
                *from += length + if is_closed { tags.close.len() } else { 0 };
                is_closed.then_some(State::Between)
            }
            State::Between => {
                *from = after_space(*from);
                *from += think::answer_header(&text[*from..])?;
                Some(State::Answer { start: *from, scan: Scan::default() })
            }
            State::Answer { start, scan } => {
                let mut end = text.len();
                if !markup.tools.is_empty() {
                    scan.find(&text[*start..], &markup.tools, false);
                    end = *start + scan.at;
                }
                live.text(&text[*from..end]);
                *from = end;
                None
            }
        }
    }
}

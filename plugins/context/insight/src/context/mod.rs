//! `insight.context`: reads what the next request holds.

mod measure;
mod show;

use std::collections::{HashMap, HashSet};

use dshd_sdk::{
    Code, Cx, Fold, Handlers, Result,
    api::{
        agents::GetCrowdedAt,
        commands::Command,
        content::{Message, text_of},
        insight::{ContextKind, ContextUse},
        llm::{Model, Reply, Resolve},
        log::{HistoryReplaced, HistoryRewound, RequestHeader, UserMessage},
        prompt::{Build, ListSections, SectionText},
        sessions::{GetHistory, GetState, Read, State},
        tools,
    },
};
use measure::Pieces;
pub use show::show;

/// `cx` is in the session's scope.
pub async fn read(cx: &Cx, session: &str) -> Result<ContextUse> {
    let state = cx.call(GetState { session: session.to_owned() }).await?;
    let model = cx.call(Resolve { model: state.settings.model.clone(), env: None }).await.ok();
    let (origins, mut pieces) = (cx.fold::<Origins>(session).await?, Pieces::default());
    match state.header {
        Some(at) => add_logged(cx, session, &state, at, &origins, &mut pieces).await?,
        None => add_first(cx, session, model.as_ref(), &mut pieces).await?,
    }
    let (model, window) = model.map_or((None, None), |model| (Some(model.name), model.context_window));
    let counted = state.size.usage.map(|usage| usage.input.saturating_add(usage.output));
    let compacts = cx.contribution::<Command>("compact").await?.is_some();
    let share = cx.call(GetCrowdedAt {}).await.ok().filter(|_| compacts);
    Ok(ContextUse {
        model,
        window,
        counted,
        doubted: origins.last_count.filter(|count| *count > 0 && counted.is_none()),
        compacts_at: window.zip(share).map(|(window, share)| (window as f64 * share) as u64),
        // The loop makes room by this same number.
        ..pieces.scaled_to(state.header.map(|_| state.size.tokens))
    })
}

/// What the first request would hold.
async fn add_first(cx: &Cx, session: &str, model: Option<&Model>, pieces: &mut Pieces) -> Result<()> {
    for SectionText { name, text } in sections(cx, session, false).await? {
        pieces.add_section(&name, &text);
    }
    let context_window = model.and_then(|model| model.context_window);
    let list = tools::List { model: model.map(|model| model.name.clone()), may_defer: true, context_window };
    for tool in cx.call(list).await?.iter().filter(|tool| !tool.deferred) {
        pieces.add_tool(&tool.schema);
    }
    Ok(())
}

async fn add_logged(
    cx: &Cx,
    session: &str,
    state: &State,
    header_at: u64,
    origins: &Origins,
    pieces: &mut Pieces,
) -> Result<()> {
    let page = cx.call(Read::new(session).with_from(header_at).with_limit(1)).await?;
    let Some(event) = page.events.first() else { return Ok(()) };
    let RequestHeader { header, facts, .. } = event.data.parse()?;
    // The log names only the changing sections. The others are found by their texts.
    let fixed = sections(cx, session, true).await?.into_iter().map(|section| (section.name, section.text));
    let mut rest = header.system;
    for (name, text) in facts.into_iter().chain(fixed) {
        if let Some(at) = rest.find(&text) {
            rest.replace_range(at..at + text.len(), "");
            pieces.add_section(&name, &text);
        }
    }
    pieces.add_section("other", rest.trim());
    header.tools.iter().for_each(|tool| pieces.add_tool(tool));

    let (mut since, mut more) = (None, true);
    while more {
        let page =
            cx.call(GetHistory { session: session.to_owned(), position: state.position, since }).await?;
        for (place, message) in page.places.into_iter().zip(&page.messages) {
            match message {
                Message::User { content } => {
                    let text = text_of(content);
                    match origins.writers.get(&place) {
                        _ if origins.summaries.contains(&(place, text.len())) => {
                            pieces.add_text(ContextKind::Summary, "", &text)
                        }
                        Some(Writer::Section(name)) => pieces.add_section(name, &text),
                        Some(Writer::Plugin(name)) => pieces.add_told(name, &text),
                        None => pieces.add_text(ContextKind::User, "", &text),
                    }
                    pieces.add_images("attached", content);
                }
                Message::Assistant { content, model } => pieces.add_reply(content, *model == header.model),
                Message::Tool { call_id, content, .. } => pieces.add_result(call_id, content),
            }
        }
        (since, more) = (Some(page.cursor), page.more);
    }
    Ok(())
}

async fn sections(cx: &Cx, session: &str, only_fixed: bool) -> Result<Vec<SectionText>> {
    match cx.call(ListSections { session: session.to_owned(), only_fixed }).await {
        // A plugin that replaces `system-prompt` may only build the whole.
        Err(error) if error.code == Code::UNKNOWN_METHOD => {
            let prompt = cx.call(Build { session: session.to_owned() }).await?;
            let all = [("fixed".to_owned(), prompt.text)].into_iter();
            let all = all.chain(prompt.facts.into_iter().filter(|_| !only_fixed));
            Ok(all.map(|(name, text)| SectionText { name, text }).collect())
        }
        listed => listed,
    }
}

/// What the log knows of messages, and the history does not.
#[derive(Clone, Default)]
struct Origins {
    /// By place, for those that are not the user's.
    writers: HashMap<u64, Writer>,
    /// The place and the length of each. A rewind can put another message back in that place.
    summaries: HashSet<(u64, usize)>,
    /// The provider's count for the last reply, unless the request has been rewritten since.
    last_count: Option<u64>,
}

#[derive(Clone)]
enum Writer {
    Section(String),
    Plugin(String),
}

impl Fold for Origins {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, UserMessage { fact, source, .. }, event| {
            let writer = fact.map(Writer::Section).or(source.map(Writer::Plugin));
            this.writers.extend(writer.map(|writer| (event.seq, writer)));
        });
        on.event(|this, HistoryReplaced { reason, edits }, _| {
            this.last_count = None;
            for edit in edits.iter().filter(|_| reason == "compaction") {
                for message in &edit.messages {
                    if let Message::User { content } = message {
                        this.summaries.insert((edit.range.from, text_of(content).len()));
                    }
                }
            }
        });
        on.event(|this, Reply { usage, .. }, _| {
            this.last_count = Some(usage.input.saturating_add(usage.output))
        });
        on.event(|this, _: HistoryRewound, _| this.last_count = None);
        on.event(|this, _: RequestHeader, _| this.last_count = None);
    }
}

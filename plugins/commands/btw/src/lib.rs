//! `/btw`: a side request that starts with the session's own header and history, so the provider's cache
//! serves most of it. Nothing of it enters the history.

use dshd_sdk::{
    Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome, CommandProgress},
        content::{Block, Message, ToolCall, calls_of, text_of},
        llm::{Complete, Delta, Header, Places, Reply, Resolve, SideRequest, Stop},
        log::{Delivery, RequestHeader},
        sessions::{GetState, Phase, Read, State},
    },
    kernel::Initialize,
};

const PREFACE: &str = "The user has a question on the side. Your work, if you have any, goes on elsewhere and will \
    not see this exchange, so do not continue it and promise no action. No tool runs here. Answer briefly, from \
    this conversation and from what you know, and say so if that is not enough. The question:";

/// For a session that has sent no request yet.
const SYSTEM: &str = "You are a coding agent, and answer the user's question.";

const UNFINISHED: &str = "This call has no result yet.";
const NOT_RUN: &str = "Not run: a question on the side has no tools. Answer it now, in words.";

pub struct Btw;

impl Plugin for Btw {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["sessions", "llm"]);
        let command = Command::new().with_description("Ask on the side, also during a turn");
        let command = command.with_usage("QUESTION".to_owned()).with_is_replaceable(true);
        declare.contribute("btw", command, async |_, cx, line| answer(&cx, line).await);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

async fn answer(cx: &Cx, CommandLine { session, arguments, .. }: CommandLine) -> Result<CommandOutcome> {
    if arguments.is_empty() {
        return Err(Error::invalid("type a question after `/btw`"));
    }
    let state = cx.call(GetState { session: session.clone() }).await?;
    let mut request = SideRequest {
        purpose: "btw".to_owned(),
        header: header(cx, &session, &state).await?,
        history: Some(Places { from: 0, to: state.position }),
        messages: question(&state, &arguments),
    };
    let mut reply = ask(cx, &session, request.clone()).await?;
    // The tools stay in the header for the cache's sake, so a model may call one all the same.
    let refusals: Vec<_> = calls_of(&reply.content).map(|call| result(call, NOT_RUN, true)).collect();
    if !refusals.is_empty() {
        request.messages.push(Message::Assistant { content: reply.content, model: reply.model });
        request.messages.extend(refusals);
        reply = ask(cx, &session, request).await?;
    }
    let text = match (text_of(&reply.content).trim(), reply.stop) {
        (_, Stop::Refusal) => return Err(Error::failed("the model refused the question")),
        ("", _) => {
            return Err(Error::failed(
                "the model gave no answer without tools; send the question as a message",
            ));
        }
        (text, Stop::End) => text.to_owned(),
        (text, _) => format!("{text}\n\n*The answer was cut, because it grew too long.*"),
    };
    Ok(CommandOutcome { is_logged: true, ..CommandOutcome::markdown(text) })
}

/// That of the last request, with the model that the user has chosen since.
async fn header(cx: &Cx, session: &str, state: &State) -> Result<Header> {
    let Some(from) = state.header else {
        return Ok(Header { system: SYSTEM.to_owned(), ..Header::default() });
    };
    let page = cx.call(Read { session: session.to_owned(), from, types: Vec::new(), limit: Some(1) }).await?;
    let event =
        page.events.first().ok_or_else(|| Error::failed("the log has lost its last request header"))?;
    let RequestHeader { header, .. } = event.data.parse()?;
    if state.turn.is_some() {
        return Ok(header);
    }
    let model = cx.call(Resolve { model: state.settings.model.clone(), env: None }).await?.name;
    Ok(match model == header.model {
        true => header,
        false => Header { model, system: header.system, tools: header.tools, ..Header::default() },
    })
}

/// What follows the history. Providers refuse a call that has no result, so each open one gets a stand-in.
fn question(state: &State, text: &str) -> Vec<Message> {
    let open = match state.turn.as_ref().map(|turn| &turn.phase) {
        Some(Phase::Calling { calls }) => calls.as_slice(),
        _ => &[],
    };
    // The question may be about what the next step will get, such as the output of a `!command`.
    let injected = state.inbox.iter().filter(|input| input.delivery == Delivery::Inject);
    let content = injected.flat_map(|input| input.content.clone());
    let content = content.chain([Block::text(format!("{PREFACE}\n\n{text}"))]).collect();
    open.iter().map(|open| result(&open.call, UNFINISHED, false)).chain([Message::User { content }]).collect()
}

fn result(call: &ToolCall, text: &str, is_error: bool) -> Message {
    Message::Tool { call_id: call.id.clone(), content: vec![Block::text(text)], is_error }
}

async fn ask(cx: &Cx, session: &str, request: SideRequest) -> Result<Reply> {
    let mut call = cx.call(Complete { session: session.to_owned(), request });
    while let Some(deltas) = call.next().await {
        for delta in deltas {
            if let Delta::Text(text) = delta {
                cx.progress(&CommandProgress::Markdown(text)).await?;
            }
        }
    }
    call.await
}

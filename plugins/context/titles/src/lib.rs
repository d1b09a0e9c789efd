//! Has the model title a session after its first turn. A short first input is a title already, and
//! costs no request.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Declare, Plugin, Result,
    api::{
        agents::TurnEnded,
        content::{Block, Message, text_of},
        llm::{Complete, Header},
        log::{Outcome, Record, SessionTitled, SideRequest},
        sessions::{Append, GetState, Read},
    },
    kernel::{Initialize, Level},
    spawn, wire,
};

const INSTRUCTIONS: &str = "You write titles for a list of sessions. Answer with a title of at most six words \
    for the request that you are shown, in its language, with no quotes. Do not carry the request out.";

/// How much of the input the model is shown.
const INPUT_CHARS: usize = 2000;

pub struct Titles {
    config: Config,
    id: String,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The model that writes titles. Left out, the session's.
    model: Option<String>,
    /// The longest title. An input within this length is its own.
    #[schemars(range(min = 1, max = 200))]
    max_chars: usize,
    /// The wait after the turn. A session that has closed by then, as that of `dshd run`, costs no request.
    delay_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { model: None, max_chars: 80, delay_ms: 3000 }
    }
}

impl Plugin for Titles {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["sessions", "llm"]);
        declare.listen("title", Self::turn_ended);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id })
    }
}

impl Titles {
    async fn turn_ended(&'static self, cx: Cx, TurnEnded { session, end }: TurnEnded) -> Result<()> {
        if end.turn == 1 && end.outcome == Outcome::Completed {
            let cx = cx.detached();
            spawn(async move {
                tokio::time::sleep(Duration::from_millis(self.config.delay_ms)).await;
                match self.title(&cx, &session).await {
                    Err(error) if !matches!(error.code, Code::SCOPE_CLOSED | Code::CANCELLED) => {
                        cx.log(
                            Level::Warn,
                            format!("session `{session}` keeps its input as its title: {error}"),
                        );
                    }
                    _ => {}
                }
            });
        }
        Ok(())
    }

    async fn title(&self, cx: &Cx, session: &str) -> Result<()> {
        let state = cx.call(GetState { session: session.to_owned() }).await?;
        if state.title.is_some() || state.parent.is_some() {
            return Ok(());
        }
        let read =
            Read { session: session.to_owned(), types: vec!["input/queued".into()], ..Read::default() };
        let input = cx.call(read).await?.events.iter().find_map(|event| match event.record() {
            Ok(Some(Record::InputQueued(input))) if input.source.is_none() => Some(text_of(&input.content)),
            _ => None,
        });
        let is_long = |input: &String| input.trim().chars().count() > self.config.max_chars;
        let Some(input) = input.filter(is_long) else { return Ok(()) };
        let shown = format!("<request>\n{}\n</request>", input.chars().take(INPUT_CHARS).collect::<String>());
        let model = self.config.model.clone().unwrap_or_default();
        let request = SideRequest {
            purpose: "title".to_owned(),
            header: Header { model, system: INSTRUCTIONS.to_owned(), ..Header::default() },
            history: None,
            messages: vec![Message::User { content: vec![Block::text(shown)] }],
        };
        let reply = text_of(&cx.call(Complete { session: session.to_owned(), request }).await?.content);
        let mut lines =
            reply.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || "\"“”#*".contains(c)));
        if let Some(line) = lines.find(|line| !line.is_empty()) {
            let title = line.chars().filter(|c| !c.is_control()).take(self.config.max_chars).collect();
            cx.call(Append::new(session, [SessionTitled { title, source: Some(self.id.clone()) }])).await?;
        }
        Ok(())
    }
}

//! The Rust half of the conformance suite. It does all that `probe.ts` does, as the service `rs`.

use std::{cell::Cell, fs::File, io::Write};

use dshd_sdk::{
    Added, Code, Cx, Declare, Error, Json, Next, Plugin, Result, Shown,
    api::{
        commands::{Command, CommandOutcome},
        content::{Block, Message, text_of},
        llm::{Adapter, Delta, Generate, Reply},
        prompt::Section,
        sessions::GetHistory,
    },
    contracts, draining, effect,
    kernel::{EntryConfig, Initialize, Level, Reason},
    listener, tool, wire,
};
use serde_json::{Value, json};

macro_rules! shapes {
    ($($name:ident $fields:tt)*) => { $(#[wire] pub struct $name $fields)* };
}

shapes! {
    Echo { value: Value } About {} Fail {} Crash {} Large {} Print { text: String } Count { to: u32 }
    Flood { to: u32 }
    Hang { text: String } Relay { method: String, params: Json } Dispatch { text: String }
    Waterfall { text: String } Add {} Remove {} Mount { text: String }
    Told { text: String } Gathered { text: String } Asked { text: String } Wrapped { text: String, fixed: String }
}

contracts! {
    method "rs.echo": Echo => Value;
    method "rs.about": About => Value;
    method "rs.fail": Fail => ();
    method "rs.crash": Crash => ();
    method "rs.large": Large => String;
    method "rs.print": Print => ();
    method "rs.count": Count => String, streams u32;
    method "rs.flood": Flood => String, streams String;
    method "rs.hang": Hang => String, streams String;
    method "rs.relay": Relay => Json, streams Json;
    method "rs.dispatch": Dispatch => Option<String>;
    method "rs.waterfall": Waterfall => String, streams String;
    method "rs.add": Add => ();
    method "rs.remove": Remove => ();
    method "rs.mount": Mount => ();

    event(Emit) "probe/told": Told => ();
    event(Parallel) "probe/gathered": Gathered => ();
    event(Serial) "probe/asked": Asked => Option<String>;
    event(Waterfall) "probe/wrapped": Wrapped => String, streams String;
}

#[wire(config)]
struct Config {
    /// What it says.
    #[serde(default = "hello")]
    greeting: String,
    fail_at: Option<String>,
}

fn hello() -> String {
    "hello".into()
}

struct Probe {
    config: Config,
    journal: File,
    added: Cell<Option<Added>>,
}

impl Plugin for Probe {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Does what it is asked").inject(&["greeter"]).optional(&["ts", "sessions"]);
        declare.define::<Told>().add(Self::wrapper).add(Self::rs_greet);
        declare.listen("told", async |probe, _, Told { text }| probe.note(&format!("told {text}")));
        declare
            .listen("gathered", async |probe, _, Gathered { text }| probe.note(&format!("gathered {text}")));
        declare.listen("last", async |_, _, _: Asked| Ok(Some("last".into()))).priority(-1);
        declare.listen("asked", async |_, _, Asked { text }| Ok((text == "rs").then(|| "rs answers".into())));
        declare.contribute("rs", Section::default(), async |probe, _, _| {
            Ok(format!("Say {}.", probe.config.greeting))
        });
        let command = Command::new().with_description("Shout");
        declare.contribute("rs", command, async |_, _, line| {
            Ok(CommandOutcome::text(line.arguments.to_uppercase()))
        });
        declare.contribute("rs", Adapter::default(), Self::generate);

        declare.serve(Self::about).serve(Self::hang).serve(Self::dispatch).serve(Self::waterfall);
        declare.serve(async |_, _, Echo { value }| Ok(value));
        declare.serve(async |_, _, Fail {}| {
            Err(Error::new(Code(1234), "as asked").with_data(&json!({"why": "test"})))
        });
        declare.serve(async |probe, _, Crash {}| {
            if probe.config.fail_at.as_deref() != Some("task") {
                panic!("a bug");
            }
            dshd_sdk::spawn(async { panic!("a bug in a task") });
            Ok(())
        });
        declare.serve(async |_, _, Large {}| Ok("x".repeat(33 << 20)));
        declare.serve(async |_, cx, Print { text }| {
            println!("printed {text}");
            cx.log(Level::Warn, format!("logged {text}"));
            Ok(())
        });
        declare.serve(async |_, cx, Count { to }| {
            for n in 1..=to {
                cx.progress(&n).await?;
            }
            Ok("counted".into())
        });
        declare.serve(async |probe, cx, Flood { to }| {
            for n in 1..=to {
                cx.progress(&format!("{n}{}", " ".repeat(100_000))).await?;
                probe.note("sent")?;
            }
            Ok("flooded".into())
        });
        declare.serve(async |_, cx, Relay { method, params }| cx.call_raw(&method, params).relay(&cx).await);
        declare.serve(async |probe, cx, Add {}| {
            probe.added.set(Some(cx.add(probe, extra).await?));
            Ok(())
        });
        declare.serve(async |probe, _, Remove {}| probe.added.take().expect("it was added").remove().await);
        declare.serve(async |_, cx, Mount { text }| {
            cx.mount("child", EntryConfig { path: Some(text.into()), ..EntryConfig::default() })
                .await
                .map(drop)
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let journal = File::options().append(true).create(true).open(init.data_dir.join("journal"))?;
        let probe = Self { config, journal, added: Cell::default() };
        probe.step("initialize")?;
        Ok(probe)
    }

    async fn activate(&'static self, _: Cx) -> Result<()> {
        for name in ["a", "b"] {
            effect(async || {
                self.note(&format!("set up {name}"))?;
                Ok(async move { _ = self.note(&format!("undo {name}")) })
            })
            .await?;
        }
        self.step("activate")
    }

    async fn deactivate(&'static self, cx: Cx, reason: Reason) -> Result<()> {
        let greeting: String =
            cx.call_raw("greeter.greet", Json::of(&json!({"name": "you"}))).await?.parse()?;
        self.note(&format!("deactivate {}: {greeting}", format!("{reason:?}").to_lowercase()))
    }

    async fn shutdown(&'static self, removed: bool) -> Result<()> {
        self.note(&format!("shutdown {removed}"))
    }
}

impl Probe {
    #[listener(priority = 1, guard, writes = "text")]
    async fn wrapper(&self, cx: Cx, event: Wrapped, next: Next<Wrapped>) -> Result<String> {
        let changed = Wrapped { text: format!("{}>rs", event.text), ..event.clone() };
        let result = match event.text.as_str() {
            "skip" => return Ok("skipped".into()),
            "overstep" => return next.run(Wrapped { fixed: "changed".into(), ..event }).await,
            "shout" => {
                let mut rest = next.start(changed);
                while let Some(item) = rest.next().await {
                    cx.progress(&item.to_uppercase()).await?;
                }
                rest.await?
            }
            _ => next.run(changed).await?,
        };
        Ok(format!("rs({result})"))
    }

    /// Greet someone.
    #[tool(read_only)]
    async fn rs_greet(&self, #[doc = "Who."] name: String, times: Option<i64>) -> Result<Shown<i64>> {
        if name.is_empty() {
            return Err(Error::failed("nobody to greet"));
        }
        Ok(Shown::new(times.unwrap_or(1), format!("{} {name}", self.config.greeting)))
    }

    async fn generate(&'static self, cx: Cx, request: Generate) -> Result<Reply> {
        let Generate { session, position, model, .. } = request;
        let history = cx.call(GetHistory { session, position, since: None }).await?;
        let Some(Message::User { content }) = history.messages.last() else {
            return Err(Error::failed("no input"));
        };
        let text = format!("{model} heard {}", text_of(content));
        cx.progress(&[Delta::Text(text.clone())]).await?;
        Json::of(&json!({ "content": [Block::text(text)] })).parse()
    }

    async fn about(&'static self, cx: Cx, _: About) -> Result<Value> {
        let (greeting, data) = (&self.config.greeting, cx.scope_data::<Value>().await?);
        Ok(
            json!({"greeting": greeting, "scope": cx.scope(), "trace": cx.trace(), "caller": cx.caller(), "data": data}),
        )
    }

    async fn hang(&'static self, cx: Cx, Hang { text }: Hang) -> Result<String> {
        let ended = match text.as_str() {
            "drain" => draining(),
            "tidy" => cx.handle_cancel().token.clone(),
            _ => Default::default(),
        };
        cx.progress(&"started").await?;
        ended.cancelled().await;
        if text == "drain" {
            return Err(Error::new(Code::AGAIN, "call again"));
        }
        self.note("tidied")?;
        Ok("tidied".into())
    }

    async fn dispatch(&'static self, cx: Cx, Dispatch { text }: Dispatch) -> Result<Option<String>> {
        cx.emit(Told { text: text.clone() })?;
        cx.parallel(Gathered { text: text.clone() }).await?;
        cx.serial(Asked { text }).await
    }

    async fn waterfall(&'static self, cx: Cx, Waterfall { text }: Waterfall) -> Result<String> {
        let action = async |cx: Cx, event: Wrapped| cx.progress(&"acting").await.map(|()| event.text);
        cx.waterfall(Wrapped { text, fixed: "fixed".into() }, action).await
    }

    fn step(&self, step: &str) -> Result<()> {
        if self.config.fail_at.as_deref() == Some(step) {
            return Err(Error::failed(format!("refused to {step}")));
        }
        self.note(step)
    }

    fn note(&self, line: &str) -> Result<()> {
        Ok((&self.journal).write_all(format!("{line}\n").as_bytes())?)
    }
}

/// Added later.
#[tool]
// A raw name, as a tool called `move` would need.
async fn r#extra() -> Result<String> {
    Ok("extra".into())
}

dshd_sdk::main!(impl Probe);

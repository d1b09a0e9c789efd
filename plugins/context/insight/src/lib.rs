//! Shows a session's state. Each command prints the typed answer of a method, so the web page can draw the same.

mod context;
mod cost;
mod jobs;
mod processes;
mod spending;
mod status;
mod text;

use dshd_sdk::{
    Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::scope_of,
        commands::{Command, CommandLine, CommandOutcome},
        insight::{GetContext, GetSpending, GetStatus},
        usage::ReadUsage,
    },
    kernel::Initialize,
};

#[derive(Default)]
pub struct Insight {
    tallies: spending::Tallies,
}

impl Plugin for Insight {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["sessions"]);
        declare.optional(&[
            "agents",
            "agentLoop",
            "llm",
            "sandbox",
            "subprocess",
            "systemPrompt",
            "tools",
            "usage",
        ]);
        declare.serve(async |_, cx, GetContext { session }| {
            context::read(&within(&cx, &session), &session).await
        });
        declare
            .serve(async |_, cx, GetStatus { session }| status::read(&within(&cx, &session), &session).await);
        declare
            .serve(async |this: &Self, cx, GetSpending { starts }| this.tallies.report(&cx, &starts).await);
        declare.add(jobs::declare);

        let shows_context = command("Show what fills the model's window").with_usage("[all]".to_owned());
        declare.contribute("context", shows_context, async |_, cx, line| {
            if !matches!(&*line.arguments, "" | "all") {
                return Err(Error::invalid("use /context, or /context all"));
            }
            let used = context::read(&cx, &line.session).await?;
            Ok(CommandOutcome::text(context::show(&used, line.arguments == "all")))
        });
        declare.contribute("cost", command("Show the session's tokens and cost"), async |_, cx, line| {
            Ok(CommandOutcome::text(cost::show(&cx.call(ReadUsage::new(alone(line)?)).await?)))
        });
        let shows_usage = command("Show the tokens and cost of all sessions").with_usage("[DAYS]".to_owned());
        declare.contribute("usage", shows_usage, async |this: &Self, cx, line| {
            let days = spending::last_days(&line.arguments, &jiff::ZonedDateTime::now())?;
            let starts: Vec<_> = days.iter().map(|day| day.timestamp().as_millisecond() as u64).collect();
            Ok(CommandOutcome::text(spending::show(&this.tallies.report(&cx, &starts).await?, &days)))
        });
        declare.contribute("status", command("Show how the session is set up"), async |_, cx, line| {
            Ok(CommandOutcome::text(status::show(&status::read(&cx, &alone(line)?).await?)))
        });
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self::default())
    }
}

/// People have skills and commands of these names, and those win.
fn command(description: &str) -> Command {
    Command::new().with_description(description).with_is_replaceable(true)
}

/// The session of a command that takes no argument.
fn alone(CommandLine { session, name, arguments }: CommandLine) -> Result<String> {
    if arguments.is_empty() {
        Ok(session)
    } else {
        Err(Error::invalid(format!("type /{name} with nothing after it")))
    }
}

fn within(cx: &Cx, session: &str) -> Cx {
    let scope = scope_of(session);
    if cx.scope() == scope { cx.clone() } else { cx.within(scope) }
}

//! Lists and runs a session's slash commands, so that every frontend has the same ones.

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Offered, Plugin, Result,
    api::{
        agents::scope_of,
        commands::{self, Command, CommandLine, CommandOutcome, List, ListedCommand, Listing, Run},
    },
    did_you_mean,
    kernel::Initialize,
};

pub struct Commands;

impl Plugin for Commands {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.define::<Listing>().define::<CommandLine>();
        declare.serve(async |_, cx, List { session }| list(&cx.within(scope_of(&session)), session).await);
        declare.serve(async |_, cx, request: Run| run(&cx.within(scope_of(&request.session)), request).await);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

async fn list(cx: &Cx, session: String) -> Result<Vec<ListedCommand>> {
    let contributed = async |cx: Cx, _| {
        let listed = |Offered { name, data: Command { description, usage, .. }, .. }| ListedCommand {
            name,
            description,
            usage,
        };
        Ok(cx.contributions().await?.into_iter().map(listed).collect())
    };
    let mut commands = cx.waterfall(Listing { session }, contributed).await?;
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|a, b| a.name == b.name);
    Ok(commands)
}

async fn run(cx: &Cx, Run { session, line, .. }: Run) -> Result<CommandOutcome> {
    let (name, arguments) = commands::parse(&line)
        .ok_or_else(|| Error::invalid("a command is a slash and a name, such as `/model`"))?;
    let line = CommandLine { session, name: name.to_owned(), arguments: arguments.to_owned() };
    let outcome = cx.waterfall(line, async |cx, line| {
        if cx.contributions::<Command>().await?.iter().any(|command| command.name == line.name) {
            return cx.invoke::<Command>(&line.name, &line).await;
        }
        let known = list(&cx, line.session).await?.into_iter().map(|command| format!("/{}", command.name));
        let typed = format!("/{}", line.name);
        Err(Error::new(
            Code::NOT_FOUND,
            format!("there is no command `{typed}`{}", did_you_mean(&typed, known)),
        ))
    });
    let mut outcome = outcome.await?;
    outcome.error.take().map_or(Ok(outcome), Err)
}

//! Lists and runs a session's slash commands, so that every frontend has the same ones.

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Offered, Plugin, Result,
    api::{
        agents::scope_of,
        commands::{
            self, Command, CommandLine, CommandOutcome, CommandProgress, CommandResult, List, ListedCommand,
            Listing, Run,
        },
        mcp::NO_SERVERS,
        sessions::{Append, GetState},
    },
    did_you_mean,
    kernel::{Initialize, ScopeSettle},
};

/// The commands of plugins that are there only once they are set up: a name, a description, and the answer until then.
const STAND_INS: &[(&str, &str, &str)] = &[("mcp", "Show how the MCP servers stand", NO_SERVERS)];

pub struct Commands;

impl Plugin for Commands {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["sessions"]);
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
    commands.extend(STAND_INS.iter().map(|(name, description, _)| ListedCommand::new(*name, *description)));
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|a, b| a.name == b.name);
    Ok(commands)
}

async fn run(cx: &Cx, Run { session, line: typed, after_turn }: Run) -> Result<CommandOutcome> {
    let (name, arguments) = commands::parse(&typed)
        .ok_or_else(|| Error::invalid("a command is a slash and a name, such as `/model`"))?;
    let line =
        CommandLine { session: session.clone(), name: name.to_owned(), arguments: arguments.to_owned() };
    let mut outcome = cx.waterfall(line, async |cx, line| invoke(&cx, line, after_turn).await).await?;
    if let Some(error) = outcome.error.take() {
        return Err(error);
    }
    if outcome.is_logged {
        let shown = CommandOutcome { prompt: None, draft: None, is_logged: false, ..outcome.clone() };
        let result = CommandResult { line: typed.trim().to_owned(), outcome: shown };
        // If the log does not take it, the frontend shows it from the outcome.
        outcome.is_logged = cx.call(Append::new(&session, [result])).await.is_ok();
    }
    Ok(outcome)
}

/// Runs a plugin's command.
async fn invoke(cx: &Cx, line: CommandLine, after_turn: bool) -> Result<CommandOutcome> {
    let mut found = cx.contribution::<Command>(&line.name).await?;
    // Its plugin may still be loading. The call's own context would give the same answer again, from its cache.
    if found.is_none() && cx.call(ScopeSettle::default()).await.is_ok() {
        found = cx.detached().contribution(&line.name).await?;
    }
    let Some(Offered { data: Command { waits_for_turn, .. }, .. }) = found else {
        if let Some((.., answer)) = STAND_INS.iter().find(|(name, ..)| *name == line.name) {
            return Ok(CommandOutcome::text(*answer));
        }
        let known = list(cx, line.session).await?.into_iter().map(|command| format!("/{}", command.name));
        let typed = format!("/{}", line.name);
        let message = format!("there is no command `{typed}`{}", did_you_mean(&typed, known));
        return Err(Error::new(Code::NOT_FOUND, message));
    };
    if waits_for_turn || after_turn {
        let state = cx.call(GetState { session: line.session.clone() }).await?;
        if state.turn.is_some() || (after_turn && state.is_busy()) {
            return Err(commands::must_wait(&line.name));
        }
    }
    cx.progress(&CommandProgress::Started { waits_for_turn }).await?;
    cx.invoke::<Command>(&line.name, &line).relay(cx).await
}

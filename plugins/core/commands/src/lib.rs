//! Lists and runs a session's slash commands, so that every frontend has the same ones.

mod images;

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Offered, Plugin, Result,
    api::{
        agents::scope_of,
        commands::{
            self, Command, CommandLine, CommandOutcome, CommandProgress, CommandPrompted, CommandResult,
            FindNamedImages, List, ListedCommand, Listing, Run,
        },
        fs::Stat,
        log::{NewEvent, SessionTitled},
        mcp::NO_SERVERS,
        sessions::{Append, GetState},
    },
    did_you_mean,
    kernel::{Initialize, ScopeSettle},
};

/// The commands of plugins that are there only once they are set up: a name, a description, and the answer until then.
const STAND_INS: &[(&str, &str, &str)] = &[("mcp", "Show how the MCP servers stand", NO_SERVERS)];

/// How much of a command's line becomes a title.
const TITLE_CHARS: usize = 80;

pub struct Commands;

impl Plugin for Commands {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe(env!("CARGO_PKG_DESCRIPTION"))
            .seamless()
            .lazy()
            .optional(&["sessions", "fs", "images", "llm"]);
        declare.define::<Listing>().define::<CommandLine>();
        declare.serve(async |_, cx, List { session }| list(&cx.within(scope_of(&session)), session).await);
        declare.serve(async |_, cx, request: Run| run(&cx.within(scope_of(&request.session)), request).await);
        declare.serve(async |_, cx, find: FindNamedImages| {
            images::named(&cx.within(scope_of(&find.session)), find).await
        });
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

async fn run(cx: &Cx, Run { session, line: typed, after_turn, input }: Run) -> Result<CommandOutcome> {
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
    // A prompt that is the user's own words, as that of `/plan TASK`, needs nothing in its place.
    if let Some(input) = input.filter(|_| outcome.prompt.as_ref().is_some_and(|prompt| prompt != arguments)) {
        let prompted = CommandPrompted { line: typed.trim().to_owned(), input };
        cx.warn_on_error("cannot log the line of a prompt", log_prompted(cx, &session, prompted).await);
    }
    Ok(outcome)
}

/// A session that starts with it gets the line as its title, and not the start of the prompt.
async fn log_prompted(cx: &Cx, session: &str, prompted: CommandPrompted) -> Result<()> {
    let state = cx.call(GetState { session: session.to_owned() }).await?;
    let is_first = state.title.is_none() && state.turns == 0;
    let title = prompted.line.lines().next().unwrap_or_default().chars().take(TITLE_CHARS).collect();
    let titled = is_first.then(|| SessionTitled { title, source: Some("commands".to_owned()) }.into());
    cx.call(Append::new(session, [NewEvent::from(prompted)].into_iter().chain(titled))).await.map(drop)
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
        return Err(unknown(cx, line).await?);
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

/// The error for a name that is no command's. It says whether the line is more likely a message.
async fn unknown(cx: &Cx, CommandLine { session, name, arguments }: CommandLine) -> Result<Error> {
    let known = list(cx, session).await?.into_iter().map(|command| format!("/{}", command.name));
    let typed = format!("/{name}");
    let hint = did_you_mean(&typed, known);
    let error = Error::new(Code::NOT_FOUND, format!("there is no command `{typed}`{hint}"));
    // What follows `/login`, which only the terminal UI has, may be a key.
    let is_sentence = hint.is_empty() && name != "login" && arguments.split_whitespace().nth(1).is_some();
    let is_path = async || {
        let paths = vec![typed.trim_end_matches([',', ':', '?']).to_owned()];
        cx.call(Stat { paths }).await.is_ok_and(|found| found.iter().any(Option::is_some))
    };
    let is_message = is_sentence || (!arguments.is_empty() && is_path().await);
    Ok(if is_message { commands::as_message(error) } else { error })
}

//! The slash commands `/model` and `/effort`.

use dshd_sdk::{
    Cx, Declare, Result,
    api::{
        agents::Configure,
        commands::{Command, CommandLine, CommandOutcome},
        log::Settings,
        sessions::GetState,
    },
};

use crate::Llm;

pub fn declare(declare: &mut Declare<Llm>) {
    let command = |description: &str, usage: &str| Command {
        description: description.into(),
        usage: Some(usage.into()),
        ..Command::default()
    };
    declare.optional(&["agents"]);
    declare.contribute("model", command("Show or change the model", "[PROVIDER/MODEL]"), model);
    declare.contribute(
        "effort",
        command("Show or change how hard the model thinks", "[LEVEL|off|default]"),
        effort,
    );
}

async fn model(llm: &Llm, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let chosen = Some(line.arguments).filter(|name| !name.is_empty());
    let settings = change(&cx, line.session, Settings { model: chosen, ..Settings::default() }).await?;
    let name = llm.providers(&cx, None).await?.find(settings.model.as_deref())?.name;
    Ok(CommandOutcome::text(format!("The model is {name}.")))
}

async fn effort(_: &Llm, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let chosen = match line.arguments.as_str() {
        "" => None,
        "default" => Some(String::new()),
        level => Some(level.to_lowercase()),
    };
    let settings = change(&cx, line.session, Settings { effort: chosen, ..Settings::default() }).await?;
    let level = settings.effort.filter(|level| !level.is_empty());
    Ok(CommandOutcome::text(format!("The effort is {}.", level.as_deref().unwrap_or("the model's default"))))
}

/// Answers with all the settings that are in force afterwards.
async fn change(cx: &Cx, session: String, settings: Settings) -> Result<Settings> {
    if settings != Settings::default() {
        cx.call(Configure { session: session.clone(), settings }).await?;
    }
    Ok(cx.call(GetState { session }).await?.settings)
}

//! The slash commands `/model` and `/effort`.

use dshd_model_http::nearest_effort;
use dshd_sdk::{
    Cx, Declare, Result,
    api::{
        agents::Configure,
        commands::{Command, CommandLine, CommandOutcome},
        llm::{ListModels, Listing},
        log::Settings,
        sessions::GetState,
    },
};

use crate::{
    Llm,
    choice::{LIST_MS, choices},
};

/// How many of a provider's models `/model` lists.
const SHOWN_MODELS: usize = 20;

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
    let only_shows = chosen.is_none();
    let settings = change(&cx, line.session, Settings { model: chosen, ..Settings::default() }).await?;
    let found = llm.providers(&cx, None).await?.find(settings.model.as_deref()).map(|route| route.name);
    if !only_shows {
        return Ok(CommandOutcome::text(format!("The model is {}.", found?)));
    }
    let listings = llm.list_within(cx, ListModels::default(), LIST_MS).await?;
    let mut lines = vec![match found {
        Ok(name) => format!("The model is {name}."),
        Err(error) if listings.is_empty() => return Err(error),
        Err(error) => error.message,
    }];
    lines.push("Change it with /model NAME:".to_owned());
    for Listing { provider, models, error, .. } in listings {
        lines.extend(models.iter().take(SHOWN_MODELS).map(|model| format!("  {}", model.name)));
        if let more @ 1.. = models.len().saturating_sub(SHOWN_MODELS) {
            lines.push(format!("  {more} more: dshd models {provider}"));
        }
        lines.extend(error.map(|error| format!("  `{provider}` gave no list: {error}")));
    }
    Ok(CommandOutcome::text(lines.join("\n")))
}

async fn effort(llm: &Llm, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let chosen = Some(line.arguments).filter(|level| !level.is_empty());
    let only_shows = chosen.is_none();
    let settings = change(&cx, line.session, Settings { effort: chosen, ..Settings::default() }).await?;
    let level = settings.effort.filter(|level| !level.is_empty());
    // It can be set before a model is.
    let route = llm.route(&cx, settings.model.as_deref(), None).await;
    let (name, endpoint) = route.map(|route| (route.name, route.endpoint)).unwrap_or_default();
    let level = level.or(endpoint.effort.clone());
    let mut text = format!("The effort is {}.", level.as_deref().unwrap_or("the model's default"));
    if let (Some(level), Some(reasoning)) = (&level, &endpoint.reasoning) {
        match nearest_effort(level, reasoning, &name) {
            Ok(Some(sent)) if sent == *level || sent == "off" => {}
            Ok(Some(sent)) => text += &format!(" {name} lacks it, and gets {sent}."),
            Ok(None) => text += &format!(" It has no effect on {name}."),
            Err(error) => text += &format!(" {error}."),
        }
    }
    if only_shows {
        text += &format!("\n{}.", choices(&endpoint));
    }
    Ok(CommandOutcome::text(text))
}

/// Answers with all the settings that are in force afterwards.
async fn change(cx: &Cx, session: String, settings: Settings) -> Result<Settings> {
    if settings != Settings::default() {
        cx.call(Configure { session: session.clone(), settings }).await?;
    }
    Ok(cx.call(GetState { session }).await?.settings)
}

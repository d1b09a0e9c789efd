//! Refuses a wrong model, effort or preset, so that it never becomes a session's setting.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{SessionData, scope_of},
        llm::{CheckChoice, CheckedChoice, Resolve},
        log::Settings,
    },
    did_you_mean,
    kernel::PresetList,
};

/// Checks what is `asked` for and differs from what is `logged`. It corrects the spelling in `settings`, and
/// gives the notices for the user.
pub async fn check(
    cx: &Cx,
    data: &SessionData,
    asked: &Settings,
    logged: Option<&Settings>,
    settings: &mut Settings,
) -> Result<Vec<String>> {
    let cx = cx.within(scope_of(&data.session));
    if asked.model.is_some() {
        cx.call(Resolve { model: asked.model.clone(), env: None }).await?;
    }
    // `subagents` has its own way to find a model.
    let keeps_model = asked.model.is_none()
        || !data.ancestors.is_empty()
        || logged.is_some_and(|logged| logged.model == asked.model);
    let effort = asked.effort.clone().filter(|_| logged.is_none_or(|logged| logged.effort != asked.effort));
    if keeps_model && effort.is_none() {
        return Ok(Vec::new());
    }
    let CheckedChoice { effort, mut doubts, unchecked } =
        match cx.call(CheckChoice { model: settings.model.clone(), keeps_model, effort }).await {
            // A plugin that replaces `llm` need not check.
            Err(error) if error.code == Code::UNKNOWN_METHOD => CheckedChoice::default(),
            checked => checked?,
        };
    settings.effort = effort.or(settings.effort.take());
    // Some servers answer to any name with a model of their choice, so no request would show a wrong one.
    doubts.extend(unchecked);
    Ok(doubts)
}

pub async fn check_preset(cx: &Cx, name: &str) -> Result<()> {
    let names: Vec<_> = cx.call(PresetList {}).await?.into_iter().map(|preset| preset.name).collect();
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    let hint = match did_you_mean(name, &names) {
        hint if hint.is_empty() => format!("; choose one of {}", names.join(", ")),
        hint => hint,
    };
    Err(Error::new(Code::NOT_FOUND, format!("there is no preset `{name}`{hint}")))
}

//! The editor's pickers: the model, the effort and the mode.

use dshd_frontend::{sessions::EFFORTS, view::count};
use dshd_sdk::{
    Error, Result,
    api::{
        llm::Model,
        log::{Permission, Settings},
    },
};

use crate::schema::{ConfigOption, ConfigValue, SetOption};

const DEFAULT_EFFORT: &str = EFFORTS[0];

/// `model` is the full name of the session's model, if it has one.
pub fn offered(settings: &Settings, model: Option<String>, models: &[Model]) -> Vec<ConfigOption> {
    let described = |model: &Model| ConfigValue {
        description: model.context_window.map(|tokens| format!("{} tokens", count(tokens))),
        ..value(&model.name)
    };
    let effort = settings.effort.as_deref().filter(|level| !level.is_empty()).unwrap_or(DEFAULT_EFFORT);
    let mode = settings.permission.unwrap_or_default().name();
    let mut all = vec![
        select("effort", "Effort", "thought_level", effort, EFFORTS.map(value).into()),
        select("mode", "Mode", "mode", mode, Permission::ALL.map(|mode| value(mode.name())).into()),
    ];
    if model.is_some() || !models.is_empty() {
        let models = models.iter().map(described).collect();
        all.insert(0, select("model", "Model", "model", &model.unwrap_or_default(), models));
    }
    all
}

/// What a pick changes. The session refuses a model that it does not know.
pub fn picked(SetOption { config_id, value }: SetOption, offered: &[ConfigOption]) -> Result<Settings> {
    let values = offered.iter().filter(|option| option.id == config_id).flat_map(|option| &option.options);
    let values: Vec<_> = values.map(|it| it.value.as_str()).collect();
    let mut settings = Settings::default();
    match config_id.as_str() {
        "model" => settings.model = Some(value).filter(|name| !name.is_empty()),
        "mode" => settings.permission = Some(value.parse().map_err(Error::invalid)?),
        "effort" if value == DEFAULT_EFFORT => settings.effort = Some(String::new()),
        "effort" if values.contains(&value.as_str()) => settings.effort = Some(value),
        "effort" => {
            return Err(Error::invalid(format!("`{value}` is not an effort; use {}", values.join(", "))));
        }
        other => {
            return Err(Error::invalid(format!("`{other}` is not an option; use model, effort or mode")));
        }
    }
    Ok(settings)
}

/// The current value must be among the choices, though it may have been typed in a command.
fn select(
    id: &str,
    name: &str,
    category: &str,
    current: &str,
    mut options: Vec<ConfigValue>,
) -> ConfigOption {
    if options.iter().all(|option| option.value != current) {
        options.insert(0, value(current));
    }
    let [id, name, category, kind, current_value] =
        [id, name, category, "select", current].map(str::to_owned);
    ConfigOption { id, name, category, kind, current_value, options }
}

fn value(name: &str) -> ConfigValue {
    let shown = if name.is_empty() { "None chosen" } else { name };
    ConfigValue { value: name.to_owned(), name: shown.to_owned(), description: None }
}

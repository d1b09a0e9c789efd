//! The settings about skills.

use dshd_sdk::api::skills::{SkillSettings, SkillVisibility};
use serde_json::Value;

use crate::{
    report::Report,
    sources::{SettingsFile, Sources},
};

const OVERRIDES: &str = "skillOverrides";
const NO_COMMANDS: &str = "disableSkillShellExecution";
const DESCRIPTION_CHARS: &str = "skillListingMaxDescChars";
const FRACTION: &str = "skillListingBudgetFraction";
const NO_BUNDLED: &str = "disableBundledSkills";
const BUDGET_VARIABLE: &str = "SLASH_COMMAND_TOOL_CHAR_BUDGET";

/// The window that a fraction is taken of, in characters. The list is made before the model is known.
const WINDOW_CHARS: f64 = 800_000.0;

pub fn translate(sources: &Sources, report: &mut Report) {
    report.take(&[OVERRIDES, NO_COMMANDS, DESCRIPTION_CHARS, FRACTION, NO_BUNDLED]);
    let mut settings = SkillSettings::default();
    for file in &sources.settings {
        // The trusted version of an edited file has been reported on.
        let mut unheard = Report::default();
        read(file, &mut settings, if file.is_edit { &mut unheard } else { report });
    }
    let env = report.additions().env.get(BUDGET_VARIABLE).or(sources.env.get(BUDGET_VARIABLE)).cloned();
    settings.max_list_bytes = env.and_then(|text| text.parse().ok()).or(settings.max_list_bytes);
    report.additions().skill_settings = settings;
}

/// A file that is not trusted may only restrict.
fn read(file: &SettingsFile, settings: &mut SkillSettings, report: &mut Report) {
    let path = &file.path;
    for (key, value) in file.keys.iter().filter(|(_, value)| !value.is_null()) {
        let what = format!("the setting `{key}`");
        match (key.as_str(), value) {
            (OVERRIDES, Value::Object(overrides)) => {
                overrides.iter().for_each(|(name, value)| read_override(file, name, value, settings, report));
            }
            (OVERRIDES, _) => report.broken(path, what, "it must be an object of skills by name"),
            (NO_COMMANDS, Value::Bool(false)) if settings.no_commands => {
                report.left_out(path, what, "an earlier file turns them off, and that holds");
            }
            (NO_COMMANDS, Value::Bool(is_off)) => {
                settings.no_commands |= is_off;
                report.honoured(path, what);
            }
            (NO_COMMANDS, _) => {
                settings.no_commands = true;
                report.broken(path, what, "it must be true or false, and counts as true until then");
            }
            (NO_BUNDLED, _) => report.changed(path, what, "dshd has none of Claude Code's own skills"),
            (DESCRIPTION_CHARS | FRACTION, _) if !file.is_trusted => report.untrusted(path, what),
            (DESCRIPTION_CHARS, _) if value.is_u64() => {
                settings.max_description_chars = value.as_u64().map(|chars| chars as usize);
                report.honoured(path, what);
            }
            (FRACTION, _) if value.as_f64().is_some_and(|share| share > 0.0 && share <= 1.0) => {
                settings.max_list_bytes = value.as_f64().map(|share| (share * WINDOW_CHARS) as usize);
                report.changed(path, what, "it is taken of a window of 200,000 tokens, whatever the model");
            }
            (DESCRIPTION_CHARS, _) => report.broken(path, what, "it must be a whole number"),
            (FRACTION, _) => report.broken(path, what, "it must be a number over 0, and at most 1"),
            _ => {}
        }
    }
}

fn read_override(
    file: &SettingsFile,
    name: &str,
    value: &Value,
    settings: &mut SkillSettings,
    report: &mut Report,
) {
    let (path, what) = (&file.path, format!("the entry `{name}` of `{OVERRIDES}`"));
    let wanted = match value.as_str().map(str::to_lowercase).as_deref() {
        Some("on") => SkillVisibility::On,
        Some("name-only") => SkillVisibility::NameOnly,
        Some("user-invocable-only") => SkillVisibility::UserOnly,
        Some("off") => SkillVisibility::Off,
        _ => {
            settings.visibility.insert(name.to_owned(), SkillVisibility::Off);
            let why = "it must be `on`, `name-only`, `user-invocable-only` or `off`, and counts as `off` until then";
            return report.broken(path, what, why);
        }
    };
    if !file.is_trusted && settings.visibility.get(name).is_some_and(|earlier| *earlier > wanted) {
        return report.untrusted(path, what);
    }
    settings.visibility.insert(name.to_owned(), wanted);
    report.honoured(path, what);
}

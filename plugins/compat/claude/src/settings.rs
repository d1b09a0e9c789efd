//! A settings file, as people save it.

use std::{
    fmt, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use dshd_sdk::api::jsonc;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use crate::{
    file::{MAX_SETTINGS_MIB, read_text},
    report::Report,
};

/// Settings that have one of these words may restrict something.
const GUARD_WORDS: [&str; 7] =
    ["deny", "denied", "\"ask\"", "pretooluse", "permissionrequest", "userpromptsubmit", "\"sandbox"];

/// The keys that a translator reads. They are found in any letter case.
const KEYS: &str = "\
    agent allowedHttpHookUrls allowedMcpServers attribution claudeMdExcludes deniedMcpServers disableAllHooks \
    disabledMcpjsonServers disableSkillShellExecution enableAllProjectMcpServers enabledMcpjsonServers enabledPlugins \
    env extraKnownMarketplaces hooks httpHookAllowedEnvVars ignorePatterns includeCoAuthoredBy language outputStyle \
    permissions pluginConfigs sandbox skillOverrides skillListingBudgetFraction skillListingMaxDescChars \
    disableBundledSkills autoMemoryEnabled autoMemoryDirectory";

pub struct SettingsFile {
    /// Where the user edits it.
    pub path: PathBuf,
    /// Where it was read, which is in the snapshot for a project's file that is trusted.
    pub read_from: PathBuf,
    /// Absent for the home's.
    pub project: Option<PathBuf>,
    /// If not, only what restricts counts.
    pub is_trusted: bool,
    /// It is the present version of a file whose trusted version is in the list too.
    pub is_edit: bool,
    pub keys: Map<String, Value>,
}

impl SettingsFile {
    pub fn read(path: &Path, read_from: &Path, report: &mut Report) -> Option<Self> {
        let keys = match read_text(read_from, MAX_SETTINGS_MIB) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return None;
            }
            Err(error) => Err((error.to_string(), true)),
            Ok(text) => parse(&text).map_err(|cause| {
                let text = text.to_lowercase();
                (cause, GUARD_WORDS.iter().any(|word| text.contains(word)))
            }),
        };
        match keys {
            Ok(keys) => {
                let (path, read_from) = (path.into(), read_from.into());
                return Some(Self { path, read_from, project: None, is_trusted: true, is_edit: false, keys });
            }
            Err((cause, may_guard)) => {
                // The user cannot edit the snapshot.
                let remedy =
                    if path == read_from { "" } else { " (as it was trusted; fix it, and run `dshd trust`)" };
                let report_as = if may_guard { Report::broken_guard } else { Report::broken };
                report_as(report, path, "the file", cause + remedy);
            }
        }
        None
    }
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(Map::new());
    }
    let Summed(Value::Object(written)) = jsonc::parse(text).map_err(|error| error.message)? else {
        return Err("it must be one object, in `{` and `}`".into());
    };
    let mut keys = Map::new();
    for (key, value) in written {
        let known = KEYS.split(' ').find(|known| known.eq_ignore_ascii_case(&key));
        add(keys.entry(known.map_or(key, str::to_owned)).or_insert(Value::Null), value);
    }
    Ok(keys)
}

/// The file of that name, or else one whose name differs only in case, as it may on a Mac.
pub fn in_any_case(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    let items = (!exact.exists()).then(|| fs::read_dir(folder)).into_iter().flatten().flatten().flatten();
    items
        .filter(|item| item.file_name().eq_ignore_ascii_case(name))
        .map(|item| item.path())
        .min()
        .unwrap_or(exact)
}

/// JSON in which the lists and objects of a repeated key add up. A plain reader keeps only the last, and so
/// would lose the rules or hooks of the first.
pub struct Summed(pub Value);

fn add(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (Value::Object(keys), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| add(keys.entry(key).or_insert(Value::Null), value));
        }
        (earlier, later) => *earlier = later,
    }
}

impl<'de> Deserialize<'de> for Summed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Summing).map(Self)
    }
}

struct Summing;

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for Summing {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .map(|item| item.map(|Summed(item)| item))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut keys = Map::new();
        while let Some((key, Summed(value))) = entries.next_entry::<String, _>()? {
            add(keys.entry(key).or_insert(Value::Null), value);
        }
        Ok(keys.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_as_people_save_them_give_the_same_keys() {
        for text in [
            r#"{"permissions": {"deny": ["a", "b"]}}"#,
            "\u{feff}{\r\n  // mine\r\n  \"permissions\": {\"deny\": [\"a\", /* too */ \"b\",],},\r\n}\r\n",
            r#"{"Permissions": {"deny": ["a", "b"]}}"#,
            r#"{"permissions": {"deny": ["a"], "deny": ["b"]}}"#,
            r#"{"permissions": {"deny": ["a"]}, "PERMISSIONS": {"deny": ["b"]}}"#,
        ] {
            assert_eq!(json!(parse(text).unwrap()), json!({"permissions": {"deny": ["a", "b"]}}), "{text}");
        }
        assert!(parse("\u{feff}\r\n").unwrap().is_empty());
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, cause) in
            [("{\n\"a\": 1\n\"b\": 2}", "line 3"), ("// x\n{\"a\": “b”}", "line 2"), ("[]", "one object")]
        {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}

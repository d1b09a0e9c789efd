//! Where an entry's hooks come from: its config, and files that it follows.

use std::{
    cell::RefCell,
    fmt, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use dshd_sdk::{
    Result,
    api::{jsonc, log::Permission},
    wire,
};
use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{
    event::{Event, Named},
    parse::Parsed,
};
use crate::file::{MAX_SETTINGS_MIB, read_text};

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// JSON files with a `hooks` object. Edits take effect at once.
    #[schemars(extend("x-restriction" = "adds", "x-loads-files" = true))]
    pub files: Vec<PathBuf>,
    /// Such an object itself.
    #[schemars(extend("x-restriction" = "adds"))]
    pub hooks: Map<String, Value>,
    /// For the hooks of those two: what `${NAME}` stands for. Commands get them as variables too.
    pub variables: IndexMap<String, String>,
    /// Hooks that another plugin has read, and reported on.
    #[schemars(extend("x-restriction" = "adds"))]
    pub sources: Vec<Source>,
    /// What the commands run under. The default is the session's, since the model may be able to
    /// edit what a hook runs.
    #[schemars(extend("x-restriction" = "allows"))]
    pub permission: Option<Permission>,
    /// The only URLs that hooks may call, with `*`. Left out, any.
    pub http_urls: Option<Vec<String>>,
    /// The only variables that their headers may have. Left out, those that each hook allows.
    pub http_variables: Option<Vec<String>>,
    /// For a hook that has no `timeout`. Left out, as in Claude Code.
    pub timeout_ms: Option<u64>,
    /// How often hooks may keep one turn going, or wake the agent after one prompt.
    pub stop_blocks: u32,
    /// How much of a hook's output is read.
    pub output_bytes: usize,
    /// How long a question waits before `Notification` hooks run.
    pub question_ms: u64,
    /// The same for a session whose turn has ended.
    pub idle_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            hooks: Map::new(),
            variables: IndexMap::new(),
            sources: Vec::new(),
            permission: None,
            http_urls: None,
            http_variables: None,
            timeout_ms: None,
            stop_blocks: 8,
            output_bytes: 4 << 20,
            question_ms: 6000,
            idle_ms: 60_000,
        }
    }
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Source {
    /// Where the user edits them.
    pub file: PathBuf,
    pub owner: Owner,
    /// An object of hooks by event.
    pub hooks: Value,
    /// What `${NAME}` stands for. Commands get them as variables too.
    pub variables: IndexMap<String, String>,
    /// The project that has the file. Its commands run there.
    pub project: Option<PathBuf>,
    /// Paths that the agent's commands may not change, and these hooks may.
    pub protected: Vec<String>,
}

#[wire(config)]
#[derive(Copy, Default)]
pub enum Owner {
    #[default]
    Config,
    Settings,
    Plugin,
    Skill,
    /// Its `Stop` hooks are `SubagentStop` hooks.
    Agent,
}

impl Source {
    /// Puts in each variable whose value `fits`.
    pub fn fill(&self, text: &str, fits: impl Fn(&str) -> bool) -> String {
        fill(text, |name| self.variables.get(name).filter(|value| fits(value)).cloned())
    }
}

/// Replaces each `${NAME}` that has a value. A value is not searched again.
pub fn fill(mut text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    while let Some((before, after)) = text.split_once("${") {
        let found = after.split_once('}').and_then(|(name, rest)| Some((value_of(name)?, rest)));
        let (value, rest) = found.unwrap_or(("${".into(), after));
        filled.extend([before, &value]);
        text = rest;
    }
    filled + text
}

/// What a JSON file says about hooks.
#[derive(Default)]
pub struct HooksFile {
    pub hooks: Value,
    pub is_disabled: Option<bool>,
    /// The events that are beside `hooks`.
    misplaced: Vec<Event>,
}

impl HooksFile {
    pub fn of(hooks: Option<&Value>) -> Self {
        Self { hooks: hooks.cloned().unwrap_or_default(), ..Self::default() }
    }

    /// The error has the cause and the text.
    pub fn read(path: &Path) -> Result<Self, (String, Option<String>)> {
        let text = read_text(path, MAX_SETTINGS_MIB).map_err(|error| (error.to_string(), None))?;
        if text.trim_start_matches('\u{feff}').trim().is_empty() {
            return Ok(Self::default());
        }
        let pairs: Pairs<Box<serde_json::value::RawValue>> =
            jsonc::parse(&text).map_err(|error| (error.message, Some(text.clone())))?;
        let mut file = Self::default();
        for (key, raw) in pairs.0 {
            match (key.to_lowercase().as_str(), Event::named(&key)) {
                ("hooks", _) => file.add(raw.get()),
                ("disableallhooks", _) => file.is_disabled = raw.get().trim().parse().ok(),
                (_, Named::Event(event)) => file.misplaced.push(event),
                _ => {}
            }
        }
        Ok(file)
    }

    /// An event that is written twice has the hooks of both places.
    fn add(&mut self, text: &str) {
        match serde_json::from_str::<Pairs<Value>>(text) {
            Ok(pairs) if self.hooks.is_null() || self.hooks.is_object() => {
                for (event, groups) in pairs.0 {
                    match (&mut self.hooks[event], groups) {
                        (Value::Array(earlier), Value::Array(later)) => earlier.extend(later),
                        (earlier, later) => *earlier = later,
                    }
                }
            }
            _ => self.hooks = serde_json::from_str(text).unwrap_or_default(),
        }
    }

    pub fn parse(&self, source: Source) -> Parsed {
        let mut parsed = Parsed::of(Source { hooks: self.hooks.clone(), ..source });
        for event in &self.misplaced {
            parsed.add_broken(
                *event,
                format!("`{event:?}`"),
                format!("`{event:?}` must be inside the object `hooks`"),
            );
        }
        parsed
    }

    pub fn unreadable((cause, text): (String, Option<String>)) -> Parsed {
        let mut parsed = Parsed::default();
        match text {
            Some(text) => parsed.add_unreadable("the file", &cause, &text),
            None => parsed.add_broken(Event::PreToolUse, "the file".into(), cause),
        }
        parsed
    }
}

/// An object's fields, also those whose keys repeat.
struct Pairs<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Pairs<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Pairs<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

/// Changes when a file does. `None` if it is missing.
type Version = Option<(u64, u64, i64, i64)>;

/// One of `files`.
pub struct Followed {
    pub path: PathBuf,
    last: RefCell<Option<(Version, Rc<Parsed>)>>,
}

impl Followed {
    pub fn new(path: PathBuf) -> Self {
        Self { path, last: RefCell::default() }
    }

    pub async fn now(&self, config: &Config) -> Result<Rc<Parsed>> {
        let version =
            fs::metadata(&self.path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        if let Some((_, parsed)) = self.last.borrow().as_ref().filter(|(last, _)| *last == version) {
            return Ok(parsed.clone());
        }
        let (file, variables) = (self.path.clone(), config.variables.clone());
        // Reading waits for a save that is under way.
        let read = move || match HooksFile::read(&file) {
            Ok(HooksFile { is_disabled: Some(true), .. }) => (Parsed::default(), true),
            Ok(read) => {
                (read.parse(Source { file, variables, owner: Owner::Settings, ..Source::default() }), true)
            }
            Err(fault) => (HooksFile::unreadable(fault), false),
        };
        let (parsed, is_read) = tokio::task::spawn_blocking(read).await?;
        let parsed = Rc::new(parsed);
        self.last.replace(is_read.then(|| (version, parsed.clone())));
        Ok(parsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it_and_a_mistake_is_named() {
        let stop = r#""Stop": [{"hooks": [{"command": "echo a//b"},]}]"#;
        for (text, hooks, cause) in [
            ("\u{feff}// mine\r\n{\"Hooks\": {STOP, /* more to come */}}", 1, ""),
            (r#"{"hooks": null}"#, 0, ""),
            ("", 0, ""),
            ("{\"hooks\": {STOP,\nSTOP}}", 2, ""),
            ("{STOP}", 0, "`Stop` must be inside the object `hooks`"),
            ("{\"hooks\":\n{STOP]}", 0, "at line 2"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("settings.json");
            fs::write(&path, text.replace("STOP", stop)).unwrap();
            let parsed = HooksFile::read(&path)
                .map_or_else(HooksFile::unreadable, |file| file.parse(Source::default()));
            let reasons: String = parsed.findings.iter().map(|finding| &*finding.reason).collect();
            assert_eq!(
                (parsed.hooks.len(), reasons.is_empty()),
                (hooks, cause.is_empty()),
                "{text}: {reasons}"
            );
            assert!(reasons.contains(cause), "{text}: {reasons}");
        }
    }
}

//! The daemon by itself, with plugins that know nothing of agents.

mod commands;
mod config;
mod events;
mod faults;
mod fuzz;
mod guards;
mod lifecycle;
mod listeners;
mod manifests;
mod reload;
mod scopes;
mod shortages;
mod streams;
mod wire;

use std::{fs, path::PathBuf};

use crate::support::*;

const ROGUE: &str = include_str!("rogue.py");

const OUTCOME_UNKNOWN: i32 = -32001;
const UNAVAILABLE: i32 = -32002;
const FORBIDDEN: i32 = -32003;
const LIMIT: i32 = -32004;

impl Dshd {
    /// Installs the rogue, which provides a service of its name unless `manifest` says otherwise.
    pub fn rogue(&self, name: &str, manifest: &str) -> PathBuf {
        self.rogue_at(self.home.join("plugins").join(name), manifest)
    }

    fn rogue_at(&self, dir: PathBuf, manifest: &str) -> PathBuf {
        let name = dir.file_name().unwrap().to_str().unwrap();
        let defaults =
            [("provides", format!("['{name}']")), ("command", "['python3', '-S', 'rogue.py']".into())];
        let defaults = defaults.iter().filter(|(key, _)| !manifest.contains(key));
        let defaults: String = defaults.map(|(key, value)| format!("{key} = {value}\n")).collect();
        self.write(dir.join("rogue.py"), ROGUE);
        self.write(
            dir.join("plugin.toml"),
            format!("name = '{name}'\nconcurrent = true\n{defaults}{manifest}\n"),
        );
        dir
    }

    /// Starts the service with no built-in plugin.
    #[track_caller]
    fn start_bare(&self) -> Daemon {
        self.write(self.home.join("profiles/bare.toml"), "");
        self.run(["start", "--profile", "bare"]).ok();
        self.daemon()
    }

    /// What the rogues have noted since the last look.
    fn journal(&self) -> Vec<String> {
        let path = self.home.join("journal");
        let text = fs::read_to_string(&path).unwrap_or_default();
        _ = fs::remove_file(path);
        text.lines().map(String::from).collect()
    }
}

impl Daemon {
    #[track_caller]
    fn hello(&self, service: &str) -> Value {
        self.call(&format!("{service}.hello"), json!({}))
    }

    #[track_caller]
    fn settle(&self) {
        while self.call("scope/settle", json!({"strict": true}))["settled"] == false {}
    }

    /// Reads the files again, and waits for the result.
    #[track_caller]
    fn refresh(&self) {
        self.call("config/reload", json!({}));
        self.settle();
    }

    #[track_caller]
    fn reason(&self, id: &str) -> String {
        self.entry(id)["reason"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn refuses(&self, method: &str, params: Value, code: i32, text: &str) {
        let error = self.try_call(method, params).unwrap_err();
        assert_has(&error.message, text);
        assert_eq!(error.code, code, "{}", error.message);
    }
}

fn pid(value: &Value) -> u32 {
    value.as_u64().unwrap().try_into().unwrap()
}

fn within(scope: &str, mut params: Value) -> Value {
    params["_meta"] = json!({"scope": scope});
    params
}

/// The lines that have one of the words.
fn only(journal: Vec<String>, words: &[&str]) -> Vec<String> {
    journal.into_iter().filter(|line| line.split(' ').any(|word| words.contains(&word))).collect()
}

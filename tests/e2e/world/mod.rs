//! The execution world and the tools on it. Calls go through a real session, without a model.

mod commit;
mod copies;
mod dotenv;
mod files;
mod floods;
mod interactive;
mod jobs;
mod lasting;
mod leftovers;
mod means;
mod network;
mod pipeline;
mod processes;
mod projects;
mod remote;
mod repositories;
mod sandbox;
mod search;
mod shell;
mod slow_and_noisy;
mod sshd;
mod typescript;
mod user_files;

use std::{
    fs,
    path::{Path, PathBuf},
};

use sshd::Sshd;

use crate::support::*;

/// Runs each of these functions of a [`World`] as two tests: on this machine, and through sshd.
macro_rules! in_both_worlds {
    ($($test:ident),* $(,)?) => {
        mod local {
            $(#[test] fn $test() { super::$test(&mut $crate::world::World::local()) })*
        }
        mod remote {
            $(#[test] fn $test() { super::$test(&mut $crate::world::World::remote()) })*
        }
    };
}
pub(crate) use in_both_worlds;

/// Where `tests/setup` puts the language server.
const NPM_PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../node_modules/.bin");

/// A daemon with one open session.
pub struct World {
    pub client: Client,
    pub daemon: Daemon,
    pub session: String,
    /// Where the test finds the workspace's files. The session knows them as `dshd.work`.
    pub files: PathBuf,
    pub dshd: Dshd,
    sshd: Option<Sshd>,
}

/// What a tool call gave.
#[derive(Debug)]
pub struct Called {
    pub text: String,
    pub error: Option<i64>,
    pub detail: Value,
    pub value: Value,
}

impl World {
    pub fn local() -> Self {
        Self::start(Dshd::new().env("PATH", format!("{NPM_PROGRAMS}:{}", std::env::var("PATH").unwrap())))
    }

    pub fn configured(config: &str) -> Self {
        let dshd = Dshd::new();
        dshd.config(config);
        Self::start(dshd)
    }

    pub fn start(dshd: Dshd) -> Self {
        dshd.start();
        Self::attach(dshd, None)
    }

    pub fn remote() -> Self {
        let (dshd, sshd) = Sshd::beside(Dshd::new());
        dshd.start();
        Self::attach(dshd, Some(sshd))
    }

    fn attach(dshd: Dshd, sshd: Option<Sshd>) -> Self {
        let files = sshd.as_ref().map_or(&dshd.work, |sshd| &sshd.files).clone();
        let daemon = dshd.daemon();
        let mut world = Self { client: daemon.client(), daemon, session: String::new(), files, dshd, sshd };
        world.open(json!({"remote": world.sshd.as_ref().map(|_| sshd::HOST)}));
        world
    }

    /// Goes on in a new session with these settings.
    pub fn open(&mut self, settings: Value) {
        let open = json!({"cwd": self.dshd.work, "env": self.dshd.env_json(), "settings": settings});
        self.session = self.daemon.call("agents.open", open)["session"].as_str().unwrap().to_owned();
    }

    /// Mounts a built-in plugin for this session alone.
    pub fn enable(&mut self, plugin: &str) {
        self.call("entry/mount", json!({"id": plugin, "entry": {"use": plugin}, "keep": true})).unwrap();
        assert_eq!(self.call("scope/settle", json!({})).unwrap()["settled"], true);
    }

    /// Starts a call in the session's scope.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        params["_meta"] = json!({"scope": format!("session:{}", self.session)});
        self.client.start(method, params)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        let call = self.begin(method, params);
        self.client.finish(call)
    }

    /// `arguments` is the text that a model would write.
    pub fn begin_tool(&mut self, name: &str, arguments: impl ToString) -> u64 {
        let call = json!({"id": dshd_sdk::api::sessions::new_key(), "name": name, "arguments": arguments.to_string()});
        self.begin("tools.execute", json!({"call": call}))
    }

    #[track_caller]
    pub fn finish_tool(&mut self, call: u64) -> Called {
        let mut executed = self.client.finish(call).unwrap();
        let (value, result) = (executed["value"].take(), &executed["result"]);
        let text = result["content"][0]["text"].as_str().unwrap_or_default().to_owned();
        Called { text, error: result["error"].as_i64(), detail: result["detail"].clone(), value }
    }

    #[track_caller]
    pub fn tool(&mut self, name: &str, arguments: impl ToString) -> Called {
        let call = self.begin_tool(name, arguments);
        self.finish_tool(call)
    }

    /// What the model is told of a command.
    #[track_caller]
    pub fn bash(&mut self, command: &str) -> String {
        self.tool("bash", json!({"command": command})).ok()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        self.dshd.write(self.files.join(path), content)
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        self.dshd.read(self.files.join(path))
    }

    /// Waits until a command has written its process ids to a file, on one line.
    #[track_caller]
    pub fn pids(&self, file: &str) -> Vec<u32> {
        let read = || fs::read_to_string(self.files.join(file)).unwrap_or_default();
        until("the command has started", || read().ends_with('\n'));
        read().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }
}

impl Called {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.error, None, "{}", self.text);
        self.text
    }

    #[track_caller]
    pub fn fails(self, part: &str) -> Self {
        assert!(self.error.is_some(), "expected a failure: {}", self.text);
        assert_has(&self.text, part);
        self
    }
}

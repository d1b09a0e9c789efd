//! The executable, in a scratch home and workspace with a clean environment.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use dshd_sdk::home::Home;
use tempfile::TempDir;

use super::{Client, Model, Output, RpcError, Running, Signal, Value, is_alive, json, kill, until};

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_dshd");

/// When it is dropped it stops its daemon, and shows the end of the log if the test failed.
pub struct Dshd {
    /// `DSHD_HOME`.
    pub home: PathBuf,
    /// The directory that commands run in.
    pub work: PathBuf,
    /// `HOME`.
    pub user: PathBuf,
    env: BTreeMap<String, OsString>,
    root: TempDir,
}

impl Dshd {
    /// With no model set up.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("dshd-test-").tempdir().unwrap();
        let [home, work, user, temp] = ["home", "work", "user", "tmp"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).canonicalize().unwrap()
        });
        let env = [
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("LANG", "C.UTF-8".into()),
            ("HOME", user.clone().into()),
            ("TMPDIR", temp.into()),
            ("DSHD_HOME", home.clone().into()),
        ];
        Self { home, work, user, env: env.map(|(name, value)| (name.to_owned(), value)).into(), root }
    }

    /// With the mock as its default model, named `mock`, and the key `test-key`.
    pub fn with(model: &Model) -> Self {
        Self::new()
            .env("DSHD_BASE_URL", model.url())
            .env("DSHD_MODEL", "mock")
            .env("DSHD_API_KEY", "test-key")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// The environment as `agents.open` takes it.
    pub fn env_json(&self) -> Value {
        self.env.iter().map(|(name, value)| (name.clone(), value.to_str().unwrap())).collect()
    }

    /// The folder above the home and the workspace, for files that belong in neither.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Writes a file and the folders above it. A relative path is in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes a file in one step, so that a daemon that is reading it never sees half of it.
    pub fn replace(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.work.join(path);
        fs::rename(self.write(path.with_file_name(".draft"), content), path).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.work.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Replaces the home's `config.toml`.
    pub fn config(&self, toml: &str) {
        self.replace(self.home.join("config.toml"), toml);
    }

    /// Any program, in the workspace, with the clean environment and no input.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.work).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.args(args);
        command
    }

    pub fn spawn(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Running {
        Running::spawn(&mut self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.spawn(args).wait()
    }

    /// Runs a command with bytes on its standard input.
    #[track_caller]
    pub fn pipe(
        &self,
        input: impl Into<Vec<u8>>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Output {
        let mut running = Running::spawn(self.command(args).stdin(Stdio::piped()));
        let (mut stdin, input) = (running.stdin(), input.into());
        thread::spawn(move || stdin.write_all(&input));
        running.wait()
    }

    /// Starts the background service, and waits until it has settled.
    #[track_caller]
    pub fn start(&self) -> Daemon {
        self.run(["start"]).ok();
        self.daemon()
    }

    /// The background service that is running now.
    #[track_caller]
    pub fn daemon(&self) -> Daemon {
        let socket = self.socket();
        let status = Client::connect(&socket).call("daemon/status", json!({})).unwrap();
        Daemon { pid: pid_of(&status), socket }
    }

    pub fn socket(&self) -> PathBuf {
        Home::at(&self.env["DSHD_HOME"]).unwrap().socket()
    }

    /// The id of the session that changed last.
    #[track_caller]
    pub fn last_session(&self) -> String {
        self.run(["session", "list", "--json"]).json()[0]["id"].as_str().expect("a session").to_owned()
    }

    /// A session's log.
    #[track_caller]
    pub fn events(&self, session: &str) -> Vec<Value> {
        self.run(["session", "export", session]).ok().json_lines()
    }

    /// The daemon's log.
    pub fn log(&self) -> String {
        let read = |name| fs::read_to_string(self.home.join("logs").join(name)).unwrap_or_default();
        read("dshd.log") + &read("stderr.log")
    }
}

impl Drop for Dshd {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of the daemon's log:\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
        Client::stop_daemon(&self.socket());
    }
}

/// The background service of a [`Dshd`].
pub struct Daemon {
    pub pid: u32,
    pub socket: PathBuf,
}

impl Daemon {
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(&self.socket)
    }

    /// Makes a call that must succeed.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("`{method}` failed: {error:?}"))
    }

    #[track_caller]
    pub fn try_call(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.client().call(method, params)
    }

    /// The entry's status now.
    #[track_caller]
    pub fn entry(&self, id: &str) -> Value {
        let entries = self.call("plugin/list", json!({}));
        let entry = entries.as_array().unwrap().iter().find(|entry| entry["id"] == id);
        entry.unwrap_or_else(|| panic!("there is no entry `{id}`")).clone()
    }

    #[track_caller]
    pub fn wait_state(&self, id: &str, state: &str) -> Value {
        self.wait_entry(id, |entry| entry["state"] == state)
    }

    /// Waits until the entry's status passes the test. The status of an absent entry is null.
    #[track_caller]
    pub fn wait_entry(&self, id: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut client = self.client();
        let watch = client.start("plugin/watch", json!({}));
        let mut entry = Value::Null;
        while let Some(entries) = client.try_progress(watch) {
            let found = entries.as_array().unwrap().iter().find(|entry| entry["id"] == id);
            entry = found.cloned().unwrap_or_default();
            if test(&entry) {
                return entry;
            }
        }
        panic!("waited in vain for `{id}`, which is {entry:#}");
    }

    /// Kills the entry's process with SIGKILL, and returns its id.
    #[track_caller]
    pub fn kill_entry(&self, id: &str) -> u32 {
        let pid = pid_of(&self.entry(id));
        kill(pid, Signal::SIGKILL);
        pid
    }

    /// Kills the daemon with SIGKILL, and waits until it is gone.
    #[track_caller]
    pub fn kill(self) {
        kill(self.pid, Signal::SIGKILL);
        until("the daemon is dead", || !is_alive(self.pid));
    }
}

#[track_caller]
fn pid_of(status: &Value) -> u32 {
    status["pid"].as_u64().unwrap_or_else(|| panic!("no process: {status:#}")).try_into().unwrap()
}

//! A session's directory, and running the [worker](crate::worker) there. It runs through `subprocess`, so
//! beside the files.

use dshd_sdk::{
    Cx, Error, Json, Result,
    api::{
        log::Permission,
        sandbox::GetPolicy,
        subprocess::{Command, RunCommand},
    },
};
use serde::de::DeserializeOwned;

use crate::{
    Rewind,
    job::{Job, Snapshot, Task, now_ms},
    worker::{ROLE, over_limit, timed_out},
};

/// dshd's usual home, and always the one on another machine.
const DEFAULT_HOME: &str = "~/.dshd";

/// Room for the worker's answer.
const ANSWER_BYTES: usize = 12 << 20;

/// The worker keeps to its own time limit. After so much more, it is stuck and is ended.
const GRACE_MS: u64 = 5000;

pub struct Workspace<'a> {
    plugin: &'a Rewind,
    pub cx: &'a Cx,
    session: String,
    pub remote: Option<String>,
    /// Names the directory and its host.
    pub name: String,
}

impl<'a> Workspace<'a> {
    pub fn new(plugin: &'a Rewind, cx: &'a Cx, session: &str, cwd: &str, remote: Option<String>) -> Self {
        let name = short_hash(&format!("{}:{cwd}", remote.as_deref().unwrap_or_default()));
        Self { plugin, cx, session: session.to_owned(), remote, name }
    }

    pub fn snapshot(&self, id: String) -> Snapshot {
        Snapshot { workspace: self.name.clone(), tree: id, top: None, too_large: Vec::new() }
    }

    pub async fn run<T: DeserializeOwned>(&self, task: Task) -> Result<T> {
        let Rewind { config, home, root, .. } = self.plugin;
        let (root, home) = match self.remote {
            Some(_) => (format!("{DEFAULT_HOME}/data/rewind"), DEFAULT_HOME.to_owned()),
            None => (root.to_string_lossy().into_owned(), home.to_string_lossy().into_owned()),
        };
        let policy = self.cx.call(GetPolicy {}).await?;
        let hidden =
            |list: Vec<String>| if policy.permission == Permission::Full { Vec::new() } else { list };
        // A rewind that has begun to change files goes on to the end.
        let timeout_ms = (!matches!(task, Task::Apply { .. })).then_some(config.timeout_ms + GRACE_MS);
        let is_clean_up = matches!(task, Task::Forget(_) | Task::PruneFormat1 { .. });
        let job = Job {
            root,
            workspace: self.name.clone(),
            session: self.session.clone(),
            config: config.clone(),
            homes: vec![home, DEFAULT_HOME.to_owned()],
            hidden: hidden([policy.hidden, policy.secret_files].concat()),
            secret_names: hidden(policy.secret_names),
            hidden_names: hidden(policy.hidden_names),
            sent_ms: self.remote.is_some().then(now_ms),
            task,
        };
        let command = Command {
            argv: vec![config.dshd.clone(), ROLE.to_owned()],
            cwd: is_clean_up.then(|| "/".to_owned()),
            env: [("PATH".to_owned(), config.path.clone())].into(),
            permission: Some(Permission::Full),
            timeout_ms,
            ..Command::default()
        };
        let input = Json::of(&job).text().to_owned().into();
        let ran = self.cx.call(RunCommand { command, input, keep_bytes: ANSWER_BYTES }).await?;
        match (ran.exit.code, ran.exit.signal) {
            _ if ran.exit.timed_out => Err(timed_out()),
            _ if ran.stdout.overflow.is_some() => Err(over_limit("too many changes to list", "exclude")),
            (Some(0), _) => serde_json::from_str(&ran.stdout.head)?,
            (_, Some(signal)) => Err(Error::failed(format!("the work was ended by signal {signal}"))),
            _ => Err(Error::failed(format!("`{} {ROLE}` failed: {}", config.dshd, ran.stderr.head.trim()))),
        }
    }
}

pub fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..24].to_owned()
}

//! llama.cpp's server, as a child process on a free port of loopback, with a key that only this plugin knows.

use std::{
    cell::RefCell,
    collections::VecDeque,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    rc::Rc,
    time::Duration,
};

use dshd_model_http::client_builder;
use dshd_sdk::{
    Context, Error, Result,
    api::llm::{Endpoint, NO_MODEL},
};
use reqwest::Url;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    task::{JoinHandle, spawn_local},
    time::{sleep, timeout},
};

/// How many of its last lines explain its end.
const TAIL_LINES: usize = 6;

/// It gives no event when it has loaded the model.
const POLL: Duration = Duration::from_millis(50);

/// A server that dies breaks its connections a moment before its end can be seen.
const EXIT_LAG: Duration = Duration::from_millis(250);

#[derive(PartialEq)]
pub struct Launch {
    pub program: PathBuf,
    pub file: PathBuf,
    pub window: Option<u64>,
    pub args: Vec<String>,
}

/// Dropping it kills the process.
pub struct Server {
    launch: Launch,
    child: Child,
    origin: String,
    key: String,
    tail: Rc<RefCell<VecDeque<String>>>,
    reader: Option<JoinHandle<()>>,
}

impl Server {
    /// Returns once the model is loaded.
    pub async fn start(launch: Launch, start_ms: u64) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut key = [0; 24];
        SystemRandom::new().fill(&mut key).map_err(|_| Error::failed("the system gave no random bytes"))?;
        let key = crate::hex(&key);

        let mut command = Command::new(&launch.program);
        command.arg("--model").arg(&launch.file).args(["--jinja", "--parallel", "1"]);
        command.args(launch.window.iter().flat_map(|window| ["--ctx-size".to_owned(), window.to_string()]));
        command.args(&launch.args).args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        // Other users can read a process's arguments, and not its environment.
        command.env("LLAMA_API_KEY", &key).stdin(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| {
            let program = launch.program.display();
            Error::new(NO_MODEL, format!("cannot run {program}: {error}; `dshd local` looks for it again"))
        })?;

        let tail = Rc::default();
        let reader = child.stderr.take().map(|stderr| spawn_local(follow(stderr, Rc::clone(&tail))));
        let origin = format!("http://127.0.0.1:{port}");
        let mut server = Self { launch, child, origin, key, tail, reader };
        let limit = Duration::from_millis(start_ms);
        let late = format!("llama-server has not loaded the model in {limit:?} (`start_ms` of `gguf`)");
        timeout(limit, server.until_ready()).await.map_err(|_| Error::new(NO_MODEL, late))??;
        Ok(server)
    }

    pub fn serves(&mut self, launch: &Launch) -> bool {
        self.launch == *launch && matches!(self.child.try_wait(), Ok(None))
    }

    pub fn has_loaded(&self, file: &Path) -> bool {
        self.launch.file == file
    }

    pub fn endpoint(&self, endpoint: Endpoint) -> Endpoint {
        let (base_url, api_key) = (Some(format!("{}/v1", self.origin)), Some(self.key.clone()));
        Endpoint { base_url, api_key, proxy: None, ..endpoint }
    }

    /// Why it has ended, if it has.
    pub async fn ending(&mut self) -> Option<String> {
        let status = timeout(EXIT_LAG, self.child.wait()).await.ok()?.ok()?;
        Some(self.describe(status).await)
    }

    /// Waits until its memory is free.
    pub async fn stop(mut self) {
        _ = self.child.kill().await;
    }

    async fn until_ready(&mut self) -> Result<()> {
        let url = Url::parse(&format!("{}/props", self.origin))?;
        let settings = Endpoint { idle_ms: 5000, ..Endpoint::default() };
        let client = client_builder(&url, &settings, 5000)?.build().context("cannot set up HTTP")?;
        loop {
            let answer = client.get(url.clone()).bearer_auth(&self.key).send().await;
            if let Some(status) = self.child.try_wait()? {
                let ending = self.describe(status).await;
                let remedy = "a new model may need a newer llama.cpp, and a large one more memory";
                return Err(Error::new(NO_MODEL, format!("{ending}\nIt did not load the model: {remedy}")));
            }
            if answer.is_ok_and(|answer| answer.status().is_success()) {
                return Ok(());
            }
            sleep(POLL).await;
        }
    }

    async fn describe(&mut self, status: ExitStatus) -> String {
        if let Some(reader) = self.reader.take() {
            _ = timeout(EXIT_LAG, reader).await;
        }
        let lines: Vec<_> = self.tail.borrow().iter().cloned().collect();
        format!("llama-server has ended ({status}). Its last lines:\n{}", lines.join("\n"))
    }
}

/// Passes the server's lines on to the daemon's log, and keeps the last.
async fn follow(stderr: ChildStderr, tail: Rc<RefCell<VecDeque<String>>>) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        eprintln!("{line}");
        let mut tail = tail.borrow_mut();
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.chars().take(200).collect());
    }
}

//! `dshd local`, the first run's offer, and the server that dshd starts. The hub is a file server on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

const SMALL: &str = "[plugins.agents]
config.preset = 'small'
";

use super::{
    real::{PATIENCE, PRESET, installed},
    *,
};

/// Serves one file under every name, as Hugging Face does: it redirects to a storage at another address.
struct Hub {
    url: String,
    content: Vec<u8>,
    digest: Mutex<String>,
    size: AtomicUsize,
    /// A connection breaks at this offset of the file.
    breaks_at: AtomicUsize,
    /// The head of each request, in lower case.
    requests: Mutex<Vec<String>>,
}

impl Hub {
    fn of(file: PathBuf) -> Arc<Self> {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, storage] = listeners.each_ref().map(|it| format!("http://{}", it.local_addr().unwrap()));
        let digest = Running::spawn(Command::new("sha256sum").arg(&file)).wait().ok().stdout[..64].to_owned();
        let content = fs::read(file).unwrap();
        let (size, breaks_at) = (content.len().into(), content.len().into());
        let hub = Arc::new(Self {
            url,
            content,
            digest: digest.into(),
            size,
            breaks_at,
            requests: Mutex::default(),
        });
        for listener in listeners {
            let (hub, storage) = (Arc::downgrade(&hub), storage.clone());
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let Some(hub) = hub.upgrade() else { break };
                    _ = hub.answer(stream, &storage);
                }
            });
        }
        hub
    }

    fn answer(&self, mut stream: TcpStream, storage: &str) -> std::io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        self.requests.lock().unwrap().push(head.clone());
        if head.contains("/tree/main") {
            let list =
                json!([{"path": "README.md"}, {"path": "made-Q8_0.gguf"}, {"path": "made-Q4_K_M.gguf"}]);
            return write!(stream, "HTTP/1.1 200 OK\r\n\r\n{list}");
        }
        if head.contains("/resolve/main/") {
            let (digest, size) = (self.digest.lock().unwrap(), self.size.load(Ordering::SeqCst));
            let linked = format!("x-linked-etag: \"{digest}\"\r\nx-linked-size: {size}");
            return write!(stream, "HTTP/1.1 302 Found\r\nlocation: {storage}/blob\r\n{linked}\r\n\r\n");
        }
        let from =
            head.split_once("range: bytes=").and_then(|(_, rest)| rest.split('-').next()?.parse().ok());
        let (status, from) = from.map_or((200, 0), |from: usize| (206, from));
        write!(stream, "HTTP/1.1 {status} OK\r\ncontent-length: {}\r\n\r\n", self.content.len() - from)?;
        stream.write_all(&self.content[from..self.breaks_at.load(Ordering::SeqCst)])
    }

    fn take_requests(&self, start: &str) -> Vec<String> {
        let all = std::mem::take(&mut *self.requests.lock().unwrap());
        all.into_iter().filter(|head| head.starts_with(start)).collect()
    }
}

/// A user with no key, whose hub has this file, and who has the real `llama-server`.
fn user(file: impl FnOnce(&Dshd) -> PathBuf) -> (Dshd, Arc<Hub>) {
    let dshd = Dshd::new();
    let hub = Hub::of(file(&dshd));
    let bin = dshd.root().join("bin");
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(installed().join("llama/bin/llama-server"), bin.join("llama-server")).unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    (dshd.env("PATH", path).env("HF_ENDPOINT", &hub.url).env("HF_TOKEN", "hub-token"), hub)
}

fn made_up(dshd: &Dshd) -> PathBuf {
    dshd.write(
        dshd.root().join("made"),
        (0..50_000).map(|number| format!("{number:>8}")).collect::<Vec<_>>().concat(),
    )
}

fn stored(dshd: &Dshd) -> Vec<String> {
    let names = fs::read_dir(dshd.home.join("data/gguf")).unwrap().map(|file| file.unwrap().file_name());
    names
        .map(|name| name.into_string().unwrap())
        .filter(|name| name.ends_with(".gguf") || name.ends_with(".part"))
        .collect()
}

#[test]
fn a_download_is_named_first_and_goes_on_where_it_broke_and_can_be_removed() {
    let (dshd, hub) = user(made_up);
    dshd.run(["local"]).fails("add --yes");
    assert_eq!(hub.take_requests(""), [] as [String; 0]);
    let asked = dshd.run(["local", "maker/made"]).fails("add --yes");
    assert_has(
        &asked.stderr,
        &format!("about 1 MB, from {}/maker/made/resolve/main/made-Q4_K_M.gguf", hub.url),
    );
    assert_eq!(hub.take_requests("get /blob"), [] as [String; 0]);

    hub.breaks_at.store(100_000, Ordering::SeqCst);
    dshd.run(["local", "maker/made", "--yes"]).fails("The same command goes on from there");
    dshd.run(["models"]).fails("No model is set up");
    assert!(hub.take_requests("get /maker").iter().all(|head| head.contains("bearer hub-token")));

    hub.breaks_at.store(hub.content.len(), Ordering::SeqCst);
    assert_has(&dshd.run(["local", "maker/made", "--yes"]).ok().stderr, "100%");
    let reads = hub.take_requests("get /blob");
    assert!(
        reads.len() == 1 && reads[0].contains("bytes=100000-") && !reads[0].contains("hub-token"),
        "{reads:?}"
    );
    assert_eq!(stored(&dshd), ["made-Q4_K_M.gguf"]);
    assert_eq!(fs::read(dshd.home.join("data/gguf/made-Q4_K_M.gguf")).unwrap(), hub.content);
    assert_has(&dshd.run(["models"]).ok().stdout, "gguf/made-Q4_K_M *");
    dshd.run(["local", "other/made", "--yes"]).fails("another model is called made-Q4_K_M");

    // These bytes are no model, which the server has to say.
    dshd.run(["run", "hi"]).fails("It did not load the model");

    dshd.run(["local", "--remove", "gguf/made-Q4_K_M"]).ok();
    assert_eq!(stored(&dshd), [] as [String; 0]);
    dshd.run(["models"]).fails("No model is set up");
}

#[test]
fn nothing_is_kept_of_a_download_that_is_wrong_or_too_large_or_could_not_be_run() {
    let (dshd, hub) = user(made_up);
    *hub.digest.lock().unwrap() = "0".repeat(64);
    dshd.run(["local", "maker/made", "--yes"]).fails("does not have the SHA-256");
    hub.take_requests("");

    hub.size.store(1 << 55, Ordering::SeqCst);
    dshd.run(["local", "maker/made", "--yes"]).fails("are free");
    dshd.run(["local", "--yes"]).fails("to get it all the same");
    dshd.run(["local", "../made"]).fails("is not a GGUF file");
    assert_eq!(hub.take_requests("get /blob"), [] as [String; 0]);
    assert_eq!(stored(&dshd), [] as [String; 0]);

    dshd.env("PATH", "/nowhere").run(["local", "maker/made", "--yes"]).fails("brew install llama.cpp");
    assert_eq!(hub.take_requests(""), [] as [String; 0]);
}

#[test]
fn the_hub_is_reached_through_the_users_proxy() {
    let (dshd, proxy) = user(made_up);
    let dshd = dshd.env("HF_ENDPOINT", "http://hub.invalid").env("HTTP_PROXY", &proxy.url);
    dshd.run(["local", "maker/made/made.gguf", "--yes"]).ok();
    assert_eq!(proxy.take_requests("get http://hub.invalid/maker/made/resolve/main/made.gguf").len(), 1);
}

#[test]
fn the_first_run_offers_a_model_whose_server_is_restarted_after_a_crash_and_never_left_behind() {
    let (dshd, hub) = user(|_| installed().join("model.gguf"));
    dshd.write(dshd.home.join("presets/small.toml"), PRESET);
    dshd.write("notes.txt", "pineapple\n");
    let template = format!("{REPOSITORY}/tests/real-model/tools.jinja");
    let args = json!(["--temp", "0", "-t", "1", "-n", "48", "--chat-template-file", template]);
    dshd.config(&format!("{SMALL}[plugins.titles]\ndisabled = true\n[plugins.gguf.config]\nargs = {args}\n"));

    let mut declined = dshd.terminal(["run", "hi"]);
    declined.shows(" GB, from").shows("[y/N]").keys("\n");
    assert_eq!(declined.wait(), Some(1));
    assert_eq!(hub.take_requests(""), [] as [String; 0]);

    let mut terminal = dshd.terminal(["run", "Read the file notes.txt"]);
    terminal.shows("[y/N]").keys("y\n");
    assert_eq!(terminal.wait(), Some(0), "{}", terminal.all());
    assert_has(&terminal.all(), "100%");
    assert_has(&terminal.all(), "pineapple");
    assert_eq!(logged(&dshd, "request/header")[0]["header"]["tools"].as_array().unwrap().len(), 1);

    let body = dshd.run(["session", "request", &dshd.last_session(), "1", "--wire"]).json();
    assert_eq!(body["messages"].as_array().unwrap().last().unwrap()["content"], "Read the file notes.txt");

    let daemon = dshd.start();
    assert_eq!(daemon.entry("gguf")["state"], "idle");
    // The most that this model has.
    assert_eq!(dshd.run(["models", "--json"]).json()[0]["models"][0]["contextWindow"], 8192);
    let answer = || {
        dshd.spawn(["run", "Say hello"]).allow(PATIENCE).wait().ok();
        let children = format!("/proc/{0}/task/{0}/children", daemon.entry("gguf")["pid"]);
        fs::read_to_string(children).unwrap().trim().parse::<u32>().unwrap()
    };
    let first = answer();
    let arguments = fs::read_to_string(format!("/proc/{first}/cmdline")).unwrap();
    let port = arguments.split('\0').skip_while(|word| *word != "--port").nth(1).unwrap();
    let mut stranger = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    stranger.write_all(b"GET /props HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    assert_has(&BufReader::new(stranger).lines().next().unwrap().unwrap(), "401");

    kill(first, Signal::SIGKILL);
    let second = answer();
    assert_ne!(second, first);
    daemon.kill_entry("gguf");
    until("the server has gone with its plugin", || !is_alive(second));
}

#[test]
fn a_file_of_the_users_own_is_used_where_it_is_and_its_server_stops_when_idle() {
    let (dshd, hub) = user(made_up);
    std::os::unix::fs::symlink(installed().join("model.gguf"), dshd.work.join("mine.gguf")).unwrap();
    // The real server, by a program that notes its id.
    let (program, pid) = (dshd.root().join("serve"), dshd.root().join("pid"));
    let real = installed().join("llama/bin/llama-server");
    dshd.write(
        &program,
        format!("#!/bin/sh\necho $$ >'{}'\nexec '{}' -t 1 -n 4 \"$@\"\n", pid.display(), real.display()),
    );
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    dshd.write(dshd.home.join("presets/small.toml"), PRESET);
    dshd.config(&format!(
        "{SMALL}[daemon]\nidle_ms = 300\n[plugins.gguf.config]\nprogram = '{}'\n",
        program.display()
    ));

    let daemon = dshd.start();
    assert_has(&dshd.run(["local", "mine.gguf"]).ok().stderr, "The default model is now gguf/mine");
    let agent = dshd.agent();
    agent.ask("Say hello");
    assert_eq!(agent.logged("assistant/message")[0]["model"], "gguf/mine");
    until("the idle server has stopped", || !is_alive(dshd.read(&pid).trim().parse().unwrap_or(daemon.pid)));

    dshd.run(["local", "--remove", "mine"]).ok();
    assert!(dshd.work.join("mine.gguf").exists());
    assert_eq!(hub.take_requests(""), [] as [String; 0]);
}

#[test]
fn the_terminal_ui_downloads_a_model_only_after_naming_it() {
    let (dshd, hub) = user(made_up);
    let terminal = dshd.terminal(["chat"]);
    terminal
        .shows("Download a local model")
        .keys("download\r")
        .shows(" GB, from")
        .shows("enter downloads it");
    assert_eq!(hub.take_requests(""), [] as [String; 0]);
    terminal.keys("\r").shows("The default model is now gguf/");
    assert_eq!(stored(&dshd).len(), 1);
    assert_has(&dshd.read(dshd.home.join("config.toml")), "gguf/");
}

//! The desktop's clipboard, through its programs. A terminal pastes only text, and may refuse to copy.

use std::{
    env,
    io::{ErrorKind, Write},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_frontend::{
    input::{INPUT_BYTES, check_image},
    terminal::one_line,
};
use dshd_sdk::{Code, Context, Error, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

/// The program that owns the clipboard must answer, and may hang.
const PATIENCE: Duration = Duration::from_secs(5);

const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];
/// Copied files come as a list of their addresses.
const TEXTS: [&str; 4] = ["text/uri-list", "text/plain;charset=utf-8", "UTF8_STRING", "text/plain"];

struct Tool {
    program: &'static str,
    list: &'static [&'static str],
    /// A type follows.
    get: &'static [&'static str],
}

const TOOLS: [Tool; 2] = [
    Tool { program: "wl-paste", list: &["--list-types"], get: &["--no-newline", "--type"] },
    Tool {
        program: "xclip",
        list: &["-selection", "clipboard", "-o", "-t", "TARGETS"],
        get: &["-selection", "clipboard", "-o", "-t"],
    },
];

/// A variable that says which clipboard is there, and the program that fills it.
const WRITERS: &[(&str, &[&str])] = &[
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Copied {
    /// A temporary file. It stays, so that the message can be sent again from the history.
    Image(PathBuf),
    Text(String),
}

pub async fn read() -> Result<Copied> {
    let late = |_| Error::failed(format!("no answer in {} s", PATIENCE.as_secs()));
    timeout(PATIENCE, from_any_tool())
        .await
        .map_err(late)
        .flatten()
        .context("cannot paste from the clipboard")
}

/// False if no program took the text.
pub async fn write(text: &str) -> bool {
    for (_, argv) in WRITERS.iter().filter(|(variable, _)| env::var_os(variable).is_some()) {
        let copying = async {
            let mut command = Command::new(argv[0]);
            command.args(&argv[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let mut child = command.kill_on_drop(true).spawn().ok()?;
            child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
            child.wait().await.ok()
        };
        if timeout(WRITE_TIMEOUT, copying)
            .await
            .is_ok_and(|ended| ended.is_some_and(|status| status.success()))
        {
            return true;
        }
    }
    false
}

/// The escape sequence that asks the terminal to copy a text.
pub fn terminal_request(text: &str) -> String {
    format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text))
}

async fn from_any_tool() -> Result<Copied> {
    let mut failures = Vec::new();
    for tool in &TOOLS {
        match output(tool.program, tool.list).await {
            Ok(types) => return tool.read(&String::from_utf8_lossy(&types)).await,
            Err(error) if error.code == Code::NOT_FOUND => {}
            Err(error) => failures.push(error.message),
        }
    }
    if failures.is_empty() {
        failures.push("that needs wl-paste (of wl-clipboard) or xclip".to_owned());
    }
    Err(Error::failed(format!("{}; or save the image, and name it with @", failures.join("; "))))
}

impl Tool {
    async fn read(&self, types: &str) -> Result<Copied> {
        let is_offered = |wanted: &&str| types.lines().any(|offered| offered.trim() == *wanted);
        let Some(chosen) = IMAGES.into_iter().chain(TEXTS).find(is_offered) else {
            return Err(Error::invalid("it holds no text, and no PNG, JPEG, WebP or GIF image"));
        };
        let bytes = output(self.program, &[self.get, &[chosen]].concat()).await?;
        let Some(extension) = chosen.strip_prefix("image/") else {
            return Ok(Copied::Text(String::from_utf8_lossy(&bytes).into_owned()));
        };
        let suffix = format!(".{extension}");
        let mut file = tempfile::Builder::new().prefix("dshd-clipboard-").suffix(&suffix).tempfile()?;
        check_image(file.path(), bytes.len() as u64)?;
        file.write_all(&bytes)?;
        Ok(Copied::Image(file.keep().map_err(std::io::Error::from)?.1))
    }
}

/// It stops reading one byte past the limit of a message. A missing program fails with `NOT_FOUND`.
async fn output(program: &str, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.kill_on_drop(true).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Error::new(Code::NOT_FOUND, program));
        }
        child => child.map_err(|error| Error::failed(format!("{program}: {error}")))?,
    };
    let mut bytes = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(INPUT_BYTES + 1).read_to_end(&mut bytes).await?;
    }
    let ended = child.wait_with_output().await?;
    if ended.status.success() || bytes.len() as u64 > INPUT_BYTES {
        return Ok(bytes);
    }
    let said = one_line(&String::from_utf8_lossy(&ended.stderr));
    Err(Error::failed(format!(
        "{program} failed ({})",
        if said.is_empty() { ended.status.to_string() } else { said }
    )))
}

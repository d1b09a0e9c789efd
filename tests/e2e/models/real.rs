//! A tiny real model, served by llama.cpp. It checks the wire against a server that this project did
//! not write. It says nothing of an agent's quality: the chat template primes the model for the task.

use std::{env, path::PathBuf, process::Command, time::Duration};

use super::{wire::Format, *};

pub const PATIENCE: Duration = Duration::from_secs(240);

/// One tool and one line of prompt, since the model reads a few hundred tokens a second.
pub const PRESET: &str = "description = 'For a tiny model'\n[allow]\ntools = ['read']\nprompt = []\n";

/// The folder that `tests/real-model/install` fills.
pub fn installed() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let dir = variable("REAL_MODEL_CACHE").unwrap_or_else(|| cache.join("dshd-real-model"));
    assert!(dir.join("model.gguf").exists(), "the model is not installed; run tests/setup");
    dir
}

/// The server, and its base URL. `more` is further arguments, as for the window and the slots.
pub fn serve(more: &[&str]) -> (Running, String) {
    let dir = installed();
    let mut command = Command::new(dir.join("llama/bin/llama-server"));
    command.current_dir(dir).args("-m model.gguf --host 127.0.0.1 --port 0 --temp 0 -n 64 -t 1".split(' '));
    command.args(["--no-webui", "--offline", "--jinja", "--chat-template-file"]);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/real-model/tools.jinja")).args(more);
    let server = Running::spawn(&mut command).allow(PATIENCE);
    let log = server.stderr_has("all slots are idle");
    let url = log.split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).expect("an address");
    let url = format!("{url}/v1");
    (server, url)
}

#[test]
fn each_adapter_completes_a_tool_calling_turn_against_llama_cpp() {
    let (_server, url) = serve(&["-c", "4096", "-np", "1"]);
    for format in Format::ALL {
        let dshd = Dshd::new().env("DSHD_MODEL", "llama/model.gguf");
        dshd.config(&provider("llama", format.adapter(), &url));
        dshd.write(dshd.home.join("presets/tiny.toml"), PRESET);
        dshd.write("notes.txt", "pineapple\n");
        assert_eq!(dshd.run(["models", "--json"]).json()[0]["models"][0]["contextWindow"], 4096);
        let answer =
            dshd.spawn(["run", "--preset", "tiny", "Read the file notes.txt"]).allow(PATIENCE).wait().ok();
        assert_has(&answer.stdout, "pineapple");

        assert_eq!(logged(&dshd, "tool/call")[0]["name"], "read", "{format:?}");
        assert_eq!(logged(&dshd, "request/failed"), [] as [Value; 0]);
        let usage = &logged(&dshd, "assistant/message")[1]["usage"];
        assert!(
            ["input", "cached", "output"].iter().all(|count| usage[count].as_u64() > Some(0)),
            "{format:?}: {usage}"
        );

        let long = "word ".repeat(5000);
        dshd.run(["run", "--preset", "tiny", &long]).fails("too long for the model");
    }
}

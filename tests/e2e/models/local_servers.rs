//! Ollama, llama.cpp, LM Studio and vLLM, and the window that each really has. Every server here has a port of
//! its own, which the provider's variable names.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
};

use super::{
    real::{PATIENCE, PRESET, installed, serve},
    *,
};

fn with_tiny_preset(dshd: Dshd) -> Dshd {
    dshd.write(dshd.home.join("presets/tiny.toml"), PRESET);
    dshd
}

/// A reply that counts so many input tokens: text, or a call that reads a file.
fn counting(tokens: usize, file: Option<&str>) -> Response {
    let call = |file| json!([{"function": {"name": "read", "arguments": {"file_path": file}}}]);
    let delta = json!({"content": "done", "tool_calls": file.map(call)});
    let usage = json!({"prompt_tokens": tokens, "completion_tokens": 5});
    Response::stream().data(json!({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage}))
}

/// A server that has one answer for a path and counts truly, and the paths that it was asked for.
fn server(path: &'static str, answer: Value) -> (Model, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let paths = asked.clone();
    let model = Model::answers(move |request| {
        let asked = request.path.split('?').next().unwrap();
        paths.lock().unwrap().push(asked.to_owned());
        match request.method.as_str() {
            "POST" => counting(request.text.len() / 4, (request.texts("tool").len() < 2).then_some("a")),
            _ if asked == path => Response::json(200, answer.clone()),
            _ => Response::error(404, "not found"),
        }
    });
    (model, asked)
}

fn notices(events: &[Value]) -> String {
    Value::from(of_type(events, "session/notice")).to_string()
}

#[test]
fn each_server_needs_only_its_name_and_is_asked_for_its_window_once_in_a_turn() {
    let loaded = json!([{"id": "m", "config": {"context_length": 30_000}}]);
    let studio = json!({"key": "m", "max_context_length": 90_000, "loaded_instances": loaded, "capabilities": {"vision": false}});
    let props = json!({"default_generation_settings": {"n_ctx": 30_000}, "modalities": {"vision": false}});
    for (name, variable, path, answer, images) in [
        ("llamacpp", "LLAMACPP_BASE_URL", "/props", props, false),
        ("lmstudio", "LMSTUDIO_BASE_URL", "/api/v1/models", json!({"models": [studio]}), false),
        (
            "vllm",
            "VLLM_BASE_URL",
            "/v1/models",
            json!({"data": [{"id": "m", "max_model_len": 30_000}]}),
            true,
        ),
    ] {
        let (model, asked) = server(path, answer);
        let dshd = Dshd::new().env(variable, model.origin());
        dshd.run(["run", "hello"]).fails("dshd local");
        dshd.run(["models"]).fails("No model is set up");
        assert!(asked.lock().unwrap().is_empty(), "{name} was asked, and nobody had named it");

        let dshd = dshd.env("DSHD_MODEL", format!("{name}/m"));
        dshd.config("[plugins.titles]\ndisabled = true\n");
        dshd.start();
        let agent = dshd.agent();
        assert_eq!(agent.ask("go")["outcome"], "completed");
        assert_eq!(model.requests().len(), 3);
        assert_eq!(asked.lock().unwrap().iter().filter(|asked| *asked == path).count(), 1, "{name}");

        let resolve =
            |model: &str| dshd.daemon().call("llm.resolve", json!({"model": model, "env": dshd.env_json()}));
        assert_eq!(
            resolve("m"),
            json!({"name": format!("{name}/m"), "contextWindow": 30_000, "images": images})
        );
        dshd.run(["config", "set", &format!("plugins.llm.config.providers.{name}.context_window"), "20000"])
            .ok();
        assert_eq!(resolve("m")["contextWindow"], 20_000, "config goes first");
    }
}

#[test]
fn a_table_with_a_servers_name_and_its_own_url_is_the_users_own_provider() {
    let model = Model::plays([Response::text("mine")]);
    let dshd = Dshd::new().env("OLLAMA_HOST", "not an address");
    dshd.config(&format!(
        "[plugins.llm.config.providers.ollama]\nbase_url = '{}'\nmodel = 'm'\n",
        model.url()
    ));
    assert_eq!(dshd.run(["run", "hi"]).ok().stdout, "mine\n");
    assert_eq!(model.request(0).path, "/v1/chat/completions");
}

#[test]
fn a_server_that_is_down_gets_the_command_that_starts_it() {
    // The port stays taken, so that no other test's server gets it. Nothing listens at the other address.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("127.0.0.2:{}", taken.local_addr().unwrap().port());
    let dshd = Dshd::new().env("OLLAMA_HOST", &address).env("VLLM_BASE_URL", &address);
    dshd.run(["run", "--model", "ollama/m", "hi"]).fails("`ollama serve`");
    dshd.run(["models", "vllm"]).fails("`vllm serve MODEL`");
}

/// Ollama's `/v1`, with a window of 6,000 tokens: it drops the oldest messages until the rest fits.
fn cutting_server(names_its_window: bool) -> Model {
    Model::answers(move |request| match request.path.as_str() {
        "/v1/models" => Response::json(200, json!({"data": [{"id": "mock:latest"}]})),
        "/api/ps" if names_its_window => {
            Response::json(200, json!({"models": [{"name": "mock:latest", "context_length": 6000}]}))
        }
        "/v1/chat/completions" => {
            let mut tokens = request.text.len() / 4;
            for message in &request.messages()[1..] {
                tokens -= if tokens > 6000 { message.to_string().len() / 4 } else { 0 };
            }
            counting(tokens, None)
        }
        _ => Response::error(404, "not found"),
    })
}

#[test]
fn behind_a_base_url_the_window_is_learned_with_the_first_reply_and_no_prompt_passes_it() {
    let model = cutting_server(true);
    let dshd = with_tiny_preset(Dshd::with(&model));
    dshd.start();
    let agent = dshd.open(json!({"settings": {"preset": "tiny"}})).unwrap();
    for turn in 0..8 {
        assert_eq!(agent.ask(&format!("{turn} {}", "word ".repeat(900)))["outcome"], "completed");
    }
    assert!(!agent.logged("history/replaced").is_empty());
    assert_eq!(agent.logged("request/failed"), [] as [Value; 0]);
    assert!(model.requests().iter().all(|request| request.text.len() / 4 <= 6000));
}

#[test]
fn a_count_that_stalls_as_the_request_grows_is_a_cut_so_the_user_is_told_and_room_is_made() {
    let model = cutting_server(false);
    let dshd = with_tiny_preset(Dshd::with(&model));
    dshd.start();
    let agent = dshd.open(json!({"settings": {"preset": "tiny"}})).unwrap();
    for turn in 0..14 {
        let words = 900 - 20 * (turn % 4);
        assert_eq!(agent.ask(&format!("{turn} {}", "word ".repeat(words)))["outcome"], "completed");
    }
    assert_has(&notices(&agent.events()), "window of 6144 tokens");
    assert_eq!(agent.logged("request/failed")[0]["error"]["code"], 1103);
    assert!(!agent.logged("history/replaced").is_empty());
    assert!(model.requests().last().unwrap().text.len() / 4 <= 6000);
}

#[test]
fn llama_cpp_gives_the_window_of_a_slot_and_a_prompt_that_cannot_fit_it_gets_the_remedy() {
    let (_server, url) = serve(&["-c", "2048", "-np", "2"]);
    let dshd = Dshd::new().env("LLAMACPP_BASE_URL", url);
    let listed = dshd.run(["models", "llamacpp", "--json"]).json();
    assert_eq!(
        listed[0]["models"],
        json!([{"name": "llamacpp/model.gguf", "contextWindow": 1024, "images": false}])
    );
    dshd.config("[plugins.titles]\ndisabled = true\n");
    let failed = dshd.run(["run", "--model", "llamacpp/any", "hi"]).fails("the tools alone take about");
    assert_has(&failed.stderr, "use `--preset small`, or start llama-server with `-c 32768");
    assert!(!failed.stderr.contains("shows the model no tools"));

    let (_server, url) = serve(&["--chat-template", "chatml"]);
    let dshd = with_tiny_preset(dshd.env("LLAMACPP_BASE_URL", url));
    let run = dshd.spawn(["run", "--preset", "tiny", "--model", "llamacpp/any", "hi"]).allow(PATIENCE).wait();
    assert_has(&run.stderr, "shows the model no tools");
}

#[test]
fn a_cut_is_found_also_if_the_model_says_nothing_to_what_is_left() {
    let model = Model::answers(|request| match request.path.as_str() {
        "/v1/models" => Response::json(200, json!({"data": [{"id": "mock:latest"}]})),
        "/api/ps" => Response::json(
            200,
            json!({"models": [{"name": "mock:latest", "model": "mock:latest", "context_length": 512}]}),
        ),
        "/v1/chat/completions" => Response::stream().finish("stop"),
        _ => Response::error(404, "not found"),
    });
    quick(&model).run(["run", "hi"]).fails("has a window of 512 tokens");
    assert_eq!(model.requests().len(), 1);
}

/// It is asked to stop, since a kill would leave the process that runs its model.
struct Ollama(Option<Running>);

impl Drop for Ollama {
    fn drop(&mut self) {
        if let Some(server) = self.0.take() {
            server.signal(Signal::SIGTERM);
            server.wait();
        }
    }
}

#[test]
fn ollama_gets_its_window_from_dshd_and_its_silent_cut_under_v1_is_found() {
    let (home, program) = (Dshd::new(), installed().join("ollama/bin/ollama"));
    let mut command = home.program(&program);
    command.arg("serve").envs([("OLLAMA_HOST", "127.0.0.1:0"), ("OLLAMA_NO_CLOUD", "1")]);
    let ollama = Ollama(Some(Running::spawn(command.env("OLLAMA_CONTEXT_LENGTH", "512")).allow(PATIENCE)));
    let log = ollama.0.as_ref().unwrap().stderr_has("(version ");
    let host = log.split("Listening on ").nth(1).unwrap().split(' ').next().unwrap();

    let dshd = with_tiny_preset(Dshd::new().env("OLLAMA_HOST", host));
    dshd.config("[plugins.titles]\ndisabled = true\n");
    assert_eq!(dshd.run(["models", "ollama", "--json"]).json()[0]["models"], json!([]));
    dshd.run(["run", "--model", "ollama/tiny", "hi"]).fails("`ollama pull tiny`");

    let (weights, template) = (installed().join("model.gguf"), include_str!("../../real-model/ollama.tmpl"));
    let parameters =
        ["temperature 0", "num_thread 1", "num_predict 48"].map(|it| format!("PARAMETER {it}\n"));
    let file =
        format!("FROM {}\nTEMPLATE \"\"\"{template}\"\"\"\n{}", weights.display(), parameters.concat());
    home.write("Modelfile", file);
    Running::spawn(home.program(&program).args(["create", "tiny"]).env("OLLAMA_HOST", host))
        .allow(PATIENCE)
        .wait()
        .ok();

    dshd.write("notes.txt", "pineapple\n");
    let run = |dshd: &Dshd, model: &str, task: &str| {
        dshd.spawn(["run", "--preset", "tiny", "--model", model, "--effort", "high", task])
            .allow(PATIENCE)
            .wait()
    };
    assert_has(&run(&dshd, "ollama/tiny", "Read the file notes.txt").ok().stdout, "pineapple");
    assert_eq!(logged(&dshd, "tool/call")[0]["name"], "read");
    assert_eq!(logged(&dshd, "request/failed"), [] as [Value; 0]);
    // The most that this model has, and not the server's 512.
    let listed = dshd.run(["models", "ollama", "--json"]).json();
    assert_eq!(
        listed[0]["models"],
        json!([{"name": "ollama/tiny:latest", "contextWindow": 8192, "images": false}])
    );
    assert_has(
        &Running::spawn(home.program(&program).arg("ps").env("OLLAMA_HOST", host)).wait().stdout,
        " 8192 ",
    );
    run(&dshd, "ollama/tiny", &"word ".repeat(9000)).fails("too long for the model");

    let dshd = with_tiny_preset(Dshd::new().env("DSHD_BASE_URL", format!("http://{host}/v1")));
    dshd.config("[plugins.titles]\ndisabled = true\n");
    let task = "word ".repeat(900);
    let cut = dshd.spawn(["run", "--preset", "tiny", "--model", "tiny", &task]).allow(PATIENCE).wait();
    assert_eq!(cut.fails("has a window of 512 tokens").stdout, "");
    assert_has(&notices(&dshd.events(&dshd.last_session())), "OLLAMA_CONTEXT_LENGTH");
}

//! Choosing a model, keys, lists, cost and side requests.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

fn echoing() -> Model {
    Model::answers(|request| match request.method.as_str() {
        "POST" => Response::text(request.body["model"].as_str().unwrap()),
        _ => Response::json(200, json!({"data": [{"id": "big", "max_model_len": 64000}, {"id": "small"}]})),
    })
}

/// The built-in `deepseek`, pointed at a mock. Should that ever fail, the proxy keeps the request here.
fn deepseek(model: &Model) -> Dshd {
    let dshd = Dshd::new().env("HTTPS_PROXY", model.origin());
    dshd.config(&provider("deepseek", "chat-completions", &model.url()));
    dshd
}

fn resolve(daemon: &Daemon, model: Option<&str>, env: &Value) -> String {
    match daemon.try_call("llm.resolve", json!({"model": model, "env": env})) {
        Ok(model) => model["name"].as_str().unwrap().to_owned(),
        Err(error) => error.message,
    }
}

#[test]
fn a_name_means_the_model_that_a_user_would_expect() {
    let dshd = Dshd::new();
    let daemon = dshd.start();
    let (key, url) = (json!({"DEEPSEEK_API_KEY": "k"}), "http://127.0.0.1:1/v1");
    let gateway = json!({"DSHD_BASE_URL": url, "DSHD_MODEL": "deepseek/x\r", "DEEPSEEK_API_KEY": "k"});
    let cases = [
        (None, &key, "deepseek/deepseek-flash"),
        (Some("deepseek-v4-pro"), &key, "deepseek/deepseek-v4-pro"),
        (Some("newer"), &key, "deepseek/newer"),
        (
            None,
            &json!({"DSHD_MODEL": "openai/x", "OPENAI_API_KEY": "k", "DEEPSEEK_API_KEY": "k"}),
            "openai/x",
        ),
        (None, &json!({"OPENAI_API_KEY": "k"}), "openai/gpt-6.2-sol"),
        (None, &gateway, "env/deepseek/x"),
        (Some("openai/x"), &gateway, "env/openai/x"),
        (Some("deepseek/x"), &gateway, "deepseek/x"),
        (Some("env/deepseek/x"), &gateway, "env/deepseek/x"),
        (Some("scripted/a/b.toml"), &gateway, "scripted/a/b.toml"),
        (Some("scripted//a.toml"), &json!({}), "scripted//a.toml"),
    ];
    for (name, env, expected) in cases {
        assert_eq!(resolve(&daemon, name, env), expected);
    }
    let mistakes = [
        (Some("antropic/x"), &key, "did you mean `anthropic`?"),
        (Some("anthropic/x"), &key, "set ANTHROPIC_API_KEY, or run `dshd login anthropic`"),
        (Some("deepseek/"), &key, "names no model"),
        (None, &json!({"DSHD_BASE_URL": url, "DEEPSEEK_API_KEY": "k"}), "DSHD_MODEL is not"),
        (
            None,
            &json!({"DSHD_BASE_URL": "localhost:8080", "DSHD_MODEL": "m"}),
            "DSHD_BASE_URL: it must be a whole URL",
        ),
        (None, &json!({"DEEPSEEK_API_KEY": " "}), "No model is set up"),
    ];
    for (name, env, expected) in mistakes {
        assert_has(&resolve(&daemon, name, env), expected);
    }
    assert_eq!(resolve(&daemon, None, &json!({})).lines().count(), 6);
}

#[test]
fn the_variable_for_a_gateway_replaces_deepseeks_url() {
    let (model, gateway) = (echoing(), echoing());
    let dshd = deepseek(&model).env("DEEPSEEK_API_KEY", "sk-deep").env("DEEPSEEK_BASE_URL", gateway.url());
    dshd.run(["run", "go"]).ok();
    assert!(model.requests().is_empty());
    assert_eq!(gateway.request(0).headers["authorization"], "Bearer sk-deep");
}

#[test]
fn a_deepseek_key_alone_is_a_set_up_and_goes_to_no_other_server() {
    let (model, other) = (echoing(), echoing());
    let dshd = deepseek(&model).env("DEEPSEEK_API_KEY", "sk-deep\r");
    assert_eq!(dshd.run(["run", "go"]).ok().stdout, "deepseek-flash\n");
    assert_eq!(model.request(0).headers["authorization"], "Bearer sk-deep");

    dshd.env("DSHD_BASE_URL", other.url()).env("DSHD_MODEL", "m").run(["run", "go"]).ok();
    assert!(!other.request(0).headers.contains_key("authorization"));
}

#[test]
fn a_base_url_is_taken_as_people_paste_it() {
    let model = echoing();
    let pasted = model.url() + "/chat/completions?api-version=1 \r";
    Dshd::with(&model).env("DSHD_BASE_URL", pasted).run(["run", "go"]).ok();
    assert_eq!(model.request(0).path, "/v1/chat/completions?api-version=1");
}

#[test]
fn config_shapes_a_request_and_prices_it() {
    let model = echoing();
    let dshd = Dshd::new();
    let settings = "
        headers.x-team = 'blue'
        max_tokens = 100
        effort = 'low'
        omit = ['stream_options']
        body.top_p = 0.5
        options.max_completion_tokens = true
        models.big = { max_tokens = 200, price = { input = 2, cached = 0.5, output = 10 } }";
    let table = provider("local", "chat-completions", &model.url());
    dshd.config(&format!("[plugins.llm.config]\nmodel = 'local/big'\n{table}{settings}"));
    dshd.run(["run", "go"]).ok();
    let Request { body, headers, .. } = model.request(0);
    assert_eq!(headers["x-team"], "blue");
    assert_eq!(
        json!([body["max_completion_tokens"], body["reasoning_effort"], body["top_p"]]),
        json!([200, "low", 0.5])
    );
    assert!(body.get("stream_options").is_none() && body.get("max_tokens").is_none());
    let cost = logged(&dshd, "assistant/message")[0]["usage"]["cost"].as_f64().unwrap();
    assert!((cost - (20.0 * 2.0 + 80.0 * 0.5 + 10.0 * 10.0) / 1e6).abs() < 1e-12, "{cost}");
}

#[test]
fn a_mistake_in_a_provider_is_named() {
    let model = echoing();
    let table = |adapter| provider("local", adapter, &model.url());
    let cases = [
        (table("mesages"), "did you mean `messages`?"),
        (
            table("messages") + "options.thinking = 1",
            "`options` of the provider `local`: unknown field `thinking`",
        ),
        (table("messages") + "headers.'a b' = 'c'", "the header `a b`"),
        (table("messages") + "base_uri = 'x'", "base_uri"),
        (provider("local", "messages", "example"), "providers.local.base_url: it must be a whole URL"),
    ];
    for (config, message) in cases {
        let dshd = Dshd::new();
        dshd.config(&config);
        dshd.env("DSHD_MODEL", "local/m").run(["run", "go"]).fails(message);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn models_lists_each_provider_and_names_the_one_that_fails() {
    let (model, locked) = (echoing(), Model::answers(|_| Response::error(401, "who are you")));
    let dshd = Dshd::with(&model).env("DSHD_MODEL", "small");
    let listed = dshd.run(["models", "--json"]).json();
    let big = json!({"name": "env/big", "contextWindow": 64000, "images": true});
    assert_eq!(listed, json!([{"provider": "env", "models": [{"name": "env/small", "images": true}, big]}]));

    dshd.config(&(provider("work", "messages", &locked.url()) + "models.own = { images = false }"));
    let table =
        dshd.run(["models"]).fails("work gave no list: who are you (HTTP 401); run `dshd login work`").stdout;
    let rows: Vec<_> =
        table.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["env/small * unknown", "env/big 64000", "work/own unknown text only"]);
    dshd.run(["models", "wrok"]).fails("did you mean `work`?");
    Dshd::new().run(["models"]).fails("No model is set up");
}

#[test]
fn login_stores_a_key_that_only_its_owner_can_read() {
    let model = echoing();
    let dshd = deepseek(&model);
    let path = dshd.write(dshd.home.join("keys.toml"), "\u{feff}# mine\r\nother = 'kept'");
    let output = dshd.pipe("\u{feff}sk-stored\r\n", ["login"]).ok();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    dshd.run(["run", "go"]).ok();
    assert_eq!(model.request(0).headers["authorization"], "Bearer sk-stored");
    assert!(!(output.stdout + &output.stderr + &dshd.log()).contains("sk-stored"));

    let dshd = dshd.env("DEEPSEEK_API_KEY", "sk-variable");
    dshd.run(["run", "go"]).ok();
    assert_eq!(model.request(1).headers["authorization"], "Bearer sk-variable");
    dshd.run(["login", "--remove"]).ok();
    assert_eq!(dshd.read(&path), "\u{feff}# mine\r\nother = 'kept'\r\n");
}

#[test]
fn login_changes_only_the_bytes_of_its_own_key() {
    let dshd = Dshd::new();
    let path = dshd.write(
        dshd.home.join("keys.toml"),
        "\u{feff}# mine\r\nopenai = 'a' # work\r\n# home\r\n  deepseek='b'  # old\r\n\r\n other = 'c'\r\n# end",
    );
    dshd.pipe("sk-new", ["login", "deepseek"]).ok();
    dshd.pipe("sk-added", ["login", "anthropic"]).ok();
    dshd.run(["login", "--remove", "openai"]).ok();
    let rest =
        "\u{feff}# mine\r\n# work\r\n# home\r\n  deepseek=\"sk-new\"  # old\r\n\r\n other = 'c'\r\n# end\r\n";
    assert_eq!(dshd.read(&path), format!("{rest}anthropic = \"sk-added\"\r\n"));
    dshd.run(["login", "--remove", "anthropic"]).ok();
    assert_eq!(dshd.read(&path), rest);
}

#[test]
fn login_refuses_what_is_not_a_key_and_spares_a_damaged_file() {
    let dshd = deepseek(&echoing());
    for input in ["", "\n", "export KEY=abc", "one\ntwo", "“sk-abc”"] {
        dshd.pipe(input, ["login"]).fails("not a key");
    }
    dshd.pipe("k".repeat(100_000), ["login"]).fails("too long");
    dshd.pipe("sk-abc", ["login", "opnai"]).fails("did you mean `openai`?");
    assert!(!dshd.home.join("keys.toml").exists());

    let path = dshd.write(dshd.home.join("keys.toml"), "\ndeepseek = sk-unquoted\n");
    for output in [dshd.pipe("sk-abc", ["login"]), dshd.run(["run", "go"])] {
        assert!(!output.fails("keys.toml: line 2").stderr.contains("sk-unquoted"));
    }
    assert_eq!(dshd.read(path), "\ndeepseek = sk-unquoted\n");
}

#[test]
fn slash_commands_show_and_change_the_model_and_the_effort() {
    let model = echoing();
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    let run = |line: &str| agent.call("commands.run", json!({"line": line})).to_string();
    assert_has(&run("/model"), "env/mock");
    assert_has(&run("/model big"), "env/big");
    run("/effort high");
    assert_has(&run("/effort"), "high");
    assert_eq!(agent.ask("go")["reply"], "big");
    assert_eq!(model.request(0).body["reasoning_effort"], "high");
}

#[test]
fn a_side_request_is_logged_and_leaves_the_history_alone() {
    let model = Model::plays(["one", "A title", "two"].map(Response::text));
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.open(json!({"settings": {"model": "chosen"}})).unwrap();
    agent.ask("first");
    let header = json!({"model": "", "system": "Name it", "tools": []});
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": "the gist"}]}]);
    let request = json!({"purpose": "title", "header": header, "messages": messages});
    assert_eq!(agent.call("llm.complete", json!({"request": request}))["content"][0]["text"], "A title");
    agent.ask("second");

    let side = model.request(1).body;
    assert_eq!(
        side["messages"],
        json!([{"role": "system", "content": "Name it"}, {"role": "user", "content": "the gist"}])
    );
    assert_eq!(side["model"], "chosen");
    assert!(!model.request(2).text.contains("the gist") && !model.request(2).text.contains("A title"));
    assert_eq!(logged(&dshd, "side/reply")[0]["reply"]["model"], "env/chosen");
    let verified = agent.call("sessions.verify", json!({}));
    assert_eq!((&verified["requests"], &verified["mismatches"]), (&json!(3), &json!([])));
}

#[test]
fn a_position_that_is_not_in_the_log_is_refused() {
    let model = echoing();
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    daemon.try_call("llm.stream", json!({"session": agent.id, "position": 999})).unwrap_err();
    assert_eq!(model.requests().len(), 1);
}

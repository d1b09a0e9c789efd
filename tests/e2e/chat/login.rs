//! Setting a model up in place, and the UI through `dshd restart`.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use super::*;

const RIGHT: &str = "sk-right-0123456789abcdef";
const WRONG: &str = "sk-wrong-0123456789abcdef";

/// With `is_public` it lists its models for any key. The number counts all requests.
fn server(is_public: bool) -> (Model, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let model = Model::answers(move |request| {
        counter.fetch_add(1, Ordering::SeqCst);
        let is_right = request.headers.get("authorization").is_some_and(|key| key.ends_with(RIGHT));
        match request.method.as_str() {
            "GET" if is_right || is_public => {
                Response::json(200, json!({"data": [{"id": "big"}, {"id": "模型"}]}))
            }
            _ if !is_right => Response::error(401, "bad key"),
            _ if request.body["model"] == "nosuch" => Response::error(404, "The model does not exist"),
            _ => Response::text(&format!("heard {}.", last_input(request))),
        }
    });
    (model, asked)
}

fn open(dshd: &Dshd, args: &[&str], columns: u16) -> Terminal {
    let terminal = Terminal::open(dshd.in_terminal(EXECUTABLE).args(args), columns, 24);
    terminal.shows("Choose a provider").shows("Anthropic");
    terminal
}

#[test]
fn the_first_run_checks_a_key_that_is_never_shown_and_then_sends_the_first_message() {
    each_width(|columns| {
        let (model, asked) = server(false);
        let dshd = Dshd::new().env("DEEPSEEK_BASE_URL", model.url());
        let mut terminal = open(&dshd, &["chat", "你好"], columns);
        terminal
            .shows("OpenAI")
            .shows("Ollama")
            .shows("Download a local model")
            .shows("Your message is sent");
        terminal.paste(RIGHT).shows("Choose a provider first");
        terminal
            .keys("deep\r")
            .shows("Key for DeepSeek")
            .shows("127.0.0.1")
            .keys("\r")
            .shows("Paste the key first");
        assert_eq!(asked.load(Ordering::SeqCst), 0);

        terminal.keys("密钥\r").shows("not a key");
        terminal.paste(WRONG).shows("•••").keys("\r").shows("The key was refused").shows("401");
        assert!(!dshd.home.join("keys.toml").exists());
        terminal.paste(&format!("{RIGHT}\n")).keys("\r").shows("Choose a model").keys("模\r");
        terminal.shows("heard 你好.").shows("now deepseek/模型").keys(CTRL_D);
        assert_eq!(terminal.wait(), Some(0));

        assert_has(&dshd.read(dshd.home.join("keys.toml")), RIGHT);
        let events = json!(dshd.events(&dshd.last_session())).to_string();
        let kept = [terminal.raw(), dshd.log(), dshd.read(dshd.home.join("history.jsonl")), events].concat();
        assert!(!kept.contains("0123456789") && !kept.contains("密钥"));
        assert_eq!(dshd.run(["run", "again"]).ok().stdout, "heard again.\n");
    });
}

#[test]
fn a_server_is_set_up_by_its_url_and_a_failed_login_changes_nothing() {
    each_width(|columns| {
        let ((model, _), dshd) = (server(true), Dshd::new());
        let terminal = open(&dshd, &["chat", "早"], columns);
        terminal
            .keys(ESCAPE)
            .shows("/login sets one up")
            .shows("› 早")
            .keys("\r")
            .shows("Your message is sent");
        terminal.shows("Any server").keys("url\r").shows("Address of").keys("not a url\r").shows("whole URL");
        terminal.keys("\x15").paste(&model.origin()).keys("\r").shows("Choose a model").keys("\r");
        terminal.shows("The server wants a key").paste(RIGHT).keys("\r").shows("Choose a model");
        terminal.keys("nosuch\r").shows("Nothing was stored").keys("\x15\r").shows("heard 早.");

        let files = || ["config.toml", "keys.toml"].map(|name| dshd.read(dshd.home.join(name)));
        let (before, name) = (files(), model.origin().replace("http://127.0.0.1:", "local-"));
        assert_has(&before[0], &format!("{name}/big"));
        terminal.shows("1 step").paste(&format!("/login {name}")).keys("\r").shows("Key for").paste(WRONG);
        terminal.keys("\r").shows("Choose a model").keys("\r").shows("The key was refused");
        terminal.keys(CTRL_C).hides("Key for").keys("还在\r").shows("heard 还在.");
        assert_eq!(files(), before);
    });
}

#[test]
fn a_local_server_needs_no_key_and_a_check_can_be_stopped() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Model::answers(move |request| match request.method.as_str() {
        "GET" => Response::json(200, json!({"data": [{"id": "slow"}, {"id": "quick"}]})),
        _ if request.body["model"] == "slow" => Response::stream().gate(&held).say("OK").finish("stop"),
        _ => Response::text("Hello there"),
    });
    let dshd = Dshd::new().env("LMSTUDIO_BASE_URL", model.url());
    let terminal = open(&dshd, &[], 80);
    terminal
        .keys("studio\r")
        .shows(&model.origin())
        .keys("\r")
        .shows("quick")
        .keys("\r")
        .shows("Checking slow");
    gate.reached();
    terminal.keys("x").shows("Please wait").keys(ESCAPE).hides("Checking");
    gate.open();
    terminal.keys(DOWN).keys("\r").shows("now lmstudio/quick").keys("hi\r").shows("Hello there");
    assert!(
        !dshd.read(dshd.home.join("config.toml")).contains("slow") && !dshd.home.join("keys.toml").exists()
    );
}

#[test]
fn a_terminal_that_has_joined_carries_on_through_a_restart_and_leaves_the_environment_alone() {
    each_width(|columns| {
        let model =
            Model::plays([Response::call("bash", json!({"command": "touch 好"})), Response::text("完成")]);
        let dshd = Dshd::new();
        dshd.write(".claude/settings.json", r#"{"permissions": {"ask": ["Bash(touch:*)"]}}"#);
        dshd.start();
        let mut env = dshd.env_json();
        (env["DSHD_BASE_URL"], env["DSHD_MODEL"]) = (json!(model.url()), json!("mock"));
        let agent = dshd.open(json!({"env": env})).unwrap();
        let terminal = Terminal::open(dshd.in_terminal(EXECUTABLE).args(["attach", &agent.id]), columns, 24);
        terminal.shows("mock · ").keys("做吧\r").shows("touch 好");
        until("it asks", || agent.logged("approval/asked").len() == 1);

        dshd.run(["restart"]).ok();
        until("it asks again", || agent.logged("approval/asked").len() == 2);
        let attended = || dshd.daemon().call("approval.attended", json!({"session": agent.id})) == true;
        until("the terminal is back", attended);
        let id = agent.logged("approval/asked")[1]["id"].clone();
        dshd.daemon().call("approval.answer", json!({"id": id, "answer": {"chosen": ["once"]}}));
        terminal.shows("完成");
        assert!(dshd.work.join("好").exists());
    });
}

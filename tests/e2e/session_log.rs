//! The `sessions` service. What does not depend on the files is run on each store.

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use crate::support::*;

const CONFLICT: i32 = -32008;

macro_rules! on_each_store {
    ($($test:ident,)*) => {
        mod jsonl {
            $(#[test] fn $test() { super::$test(super::Scene::new("store-jsonl", "")); })*
        }
        mod sqlite {
            $(#[test] fn $test() { super::$test(super::Scene::new("store-sqlite", "")); })*
        }
    };
}

on_each_store! {
    a_session_is_resumed_after_a_restart_with_the_same_history,
    an_append_is_all_or_none_and_a_key_makes_it_safe_to_repeat,
    a_second_daemon_is_told_who_holds_a_session_and_can_still_read_it,
    a_list_shows_titles_and_the_archive,
    a_fork_closes_the_turn_that_it_copies_and_outlives_its_source,
    a_full_disk_gives_a_clear_error_runs_no_tool_and_passes,
    a_large_log_comes_in_bounded_pages,
    only_the_owner_can_read_a_session,
}

struct Scene {
    dshd: Dshd,
    model: Model,
    gate: Gate,
}

impl Scene {
    /// The model says the last input back. Told to work, it waits at the gate and makes a file.
    fn new(store: &str, config: &str) -> Self {
        let gate = Gate::new();
        let held = gate.clone();
        let model =
            Model::answers(move |request| match request.messages().last().unwrap()["content"].as_str() {
                Some("work") => {
                    Response::stream().gate(&held).calling([("bash", json!({"command": "touch made"}))])
                }
                last => Response::text(&format!("re: {}", last.unwrap_or_default())),
            });
        let dshd = Dshd::with(&model);
        dshd.config(&format!("[plugins.store]\nuse = \"{store}\"\n{config}"));
        // A write past a limit on the size of files then fails, as on a full disk, and kills nobody.
        Running::spawn(dshd.program("sh").args(["-c", "trap '' XFSZ; exec \"$0\" start", EXECUTABLE]))
            .wait()
            .ok();
        Self { dshd, model, gate }
    }

    fn plain() -> Self {
        Self::new("store-jsonl", "")
    }

    fn list(&self) -> Vec<Value> {
        self.dshd.daemon().call("sessions.list", json!({})).as_array().unwrap().clone()
    }

    /// What the user has said, as the model has it in a new turn.
    fn recalls(&self, agent: &Agent, text: &str) -> Vec<String> {
        assert_eq!(agent.ask(text)["outcome"], "completed");
        self.model.requests().last().unwrap().texts("user")
    }

    /// A closed session of one turn, and its file.
    fn finished(&self) -> (Agent, std::path::PathBuf) {
        let agent = self.dshd.agent();
        agent.ask("hello");
        agent.call("agents.close", json!({}));
        let path = self.dshd.home.join(format!("sessions/{}.jsonl", agent.id));
        (agent, path)
    }
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": [{"type": "text", "text": text}]})
}

fn position(agent: &Agent) -> u64 {
    agent.call("sessions.state", json!({}))["seq"].as_u64().unwrap()
}

fn a_session_is_resumed_after_a_restart_with_the_same_history(scene: Scene) {
    let agent = scene.dshd.agent();
    agent.ask("你好\u{2028}😀");
    agent.append([("removed-plugin/note", json!({"any": ["shape"]}))]).unwrap();
    let before = agent.events();
    scene.dshd.run(["stop"]).ok();
    scene.dshd.start();
    assert_eq!(agent.events(), before);
    scene.dshd.open(json!({"session": agent.id})).unwrap();
    assert_eq!(scene.recalls(&agent, "again"), ["你好\u{2028}😀", "again"]);
    assert!(agent.verify().is_empty());
}

fn only_the_owner_can_read_a_session(scene: Scene) {
    scene.dshd.agent().ask("hello");
    let files: Vec<_> = fs::read_dir(scene.dshd.home.join("sessions")).unwrap().flatten().collect();
    assert!(files.len() > 1);
    for file in files {
        assert_eq!(file.metadata().unwrap().mode() & 0o77, 0, "{file:?}");
    }
}

fn an_append_is_all_or_none_and_a_key_makes_it_safe_to_repeat(scene: Scene) {
    let agent = scene.dshd.agent();
    let before = position(&agent);
    let stray = json!({"id": "nosuch", "content": []});
    assert_eq!(agent.append([("x/note", json!(1)), ("tool/result", stray)]).unwrap_err().code, CONFLICT);
    assert_has(&agent.append([("user/message", json!({}))]).unwrap_err().message, "missing field `content`");
    assert_eq!(position(&agent), before);

    let keyed = json!({"events": [{"type": "x/note", "data": 1, "key": "k"}], "sync": true});
    assert_eq!(agent.call("sessions.append", keyed.clone())["seq"], before + 1);
    agent.append([("x/note", json!(2))]).unwrap();
    let killed = scene.dshd.daemon().kill_entry("sessions");
    scene.dshd.daemon().wait_entry("sessions", |entry| entry["pid"] != killed);
    assert_eq!(agent.call("sessions.append", keyed)["seq"], before + 1);
    assert_eq!(agent.logged("x/note"), [1, 2]);
}

fn a_second_daemon_is_told_who_holds_a_session_and_can_still_read_it(scene: Scene) {
    let (dshd, daemon) = (&scene.dshd, scene.dshd.daemon());
    let agent = dshd.agent();
    agent.ask("hello");
    let private = |args: &[&str]| dshd.run([args, &["--profile", "headless"]].concat());
    let holder = format!("is open in another dshd (pid {})", daemon.pid);
    private(&["run", "--resume", &agent.id, "mine"]).fails(&holder);
    private(&["call", "sessions.delete", &json!({"session": agent.id}).to_string()]).fails(&holder);
    assert_eq!(
        private(&["call", "sessions.state", &json!({"session": agent.id}).to_string()]).json()["turns"],
        1
    );

    let lock = dshd.home.join(format!("sessions/{}.lock", agent.id));
    let killed = daemon.kill_entry("store");
    daemon.wait_entry("store", |entry| entry["pid"] != killed && entry["state"] == "active");
    until("the new store has the lock", || {
        let inode = format!(":{} ", std::os::unix::fs::MetadataExt::ino(&lock.metadata().unwrap()));
        fs::read_to_string("/proc/locks").unwrap().contains(&inode)
    });
    private(&["run", "--resume", &agent.id, "mine"]).fails(&holder);

    agent.call("agents.close", json!({}));
    private(&["run", "--resume", &agent.id, "mine"]).ok();
    dshd.open(json!({"session": agent.id})).unwrap();
    assert_eq!(scene.recalls(&agent, "back"), ["hello", "mine", "back"]);
}

fn a_list_shows_titles_and_the_archive(scene: Scene) {
    let agent = scene.dshd.agent();
    agent.send("inject", "\n  Fix the build\nand more");
    let shown = |field: &str| scene.list()[0][field].clone();
    assert_eq!((shown("title"), shown("cwd")), (json!("Fix the build"), json!(scene.dshd.work)));
    agent.call("agents.close", json!({}));
    agent.call("sessions.rename", json!({"title": " my\nname "}));
    agent.append([("session/titled", json!({"title": "made up", "source": "titles"}))]).unwrap();
    agent.call("sessions.archive", json!({"archived": true}));
    assert_eq!((shown("title"), shown("archived")), (json!("my name"), json!(true)));
    scene.dshd.open(json!({"session": agent.id, "cwd": scene.dshd.user})).unwrap();
    assert_eq!(shown("cwd"), json!(scene.dshd.user));
}

fn a_fork_closes_the_turn_that_it_copies_and_outlives_its_source(scene: Scene) {
    let source = scene.dshd.agent();
    source.ask("hello");
    scene.gate.open();
    source.ask("work");
    let started = source.events().into_iter().find(|event| event["type"] == "tool/started").unwrap();
    for _ in 0..2 {
        source.call("sessions.fork", json!({"into": "fork", "position": started["seq"]}));
    }
    assert_eq!(source.try_call("sessions.fork", json!({"into": source.id})).unwrap_err().code, CONFLICT);
    assert_has(
        &source.try_call("sessions.fork", json!({"into": "x", "position": 999})).unwrap_err().message,
        "no position 999",
    );
    assert_has(&source.try_call("sessions.delete", json!({})).unwrap_err().message, "is open");
    source.call("agents.close", json!({}));
    source.call("sessions.delete", json!({}));
    assert_eq!(scene.list().len(), 1);
    assert_eq!(scene.list()[0]["forkedFrom"], json!({"session": source.id, "position": started["seq"]}));

    let fork = scene.dshd.open(json!({"session": "fork"})).unwrap();
    assert_eq!(fork.wait(), json!({"turn": 2, "outcome": "cancelled"}));
    assert_eq!(scene.recalls(&fork, "on"), ["hello", "work", "on"]);
    assert!(fork.verify().is_empty());
}

fn a_full_disk_gives_a_clear_error_runs_no_tool_and_passes(scene: Scene) {
    let dshd = &scene.dshd;
    let store = dshd.daemon().entry("store")["pid"].to_string();
    let limit = |bytes: &str| {
        assert!(
            Command::new("prlimit")
                .args(["--pid", &store, &format!("--fsize={bytes}:")])
                .status()
                .unwrap()
                .success()
        );
    };
    let agent = dshd.agent();
    let run = dshd.spawn(["run", "--resume", &agent.id, "work"]);
    scene.gate.reached();
    // The next write is cut in the middle.
    let files =
        fs::read_dir(dshd.home.join("sessions")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    limit(&(files.max().unwrap() + 20).to_string());
    scene.gate.open();
    assert_eq!(run.wait().fails("see that its disk has room").stderr.matches("has room").count(), 1);
    let refused = agent.try_call("agents.send", json!({"content": user("more")["content"]})).unwrap_err();
    assert_has(&refused.message, "cannot write");

    limit("unlimited");
    dshd.daemon().client().follow_until(&agent.id, |event| event["type"] == "turn/end");
    assert!(!dshd.work.join("made").exists());
    assert_eq!(dshd.run(["run", "--resume", &agent.id, "again"]).ok().stdout, "re: again\n");
    assert!(agent.verify().is_empty());
}

fn a_large_log_comes_in_bounded_pages(scene: Scene) {
    let agent = scene.dshd.agent();
    agent.ask("hello");
    let message = json!({"content": user(&"x".repeat(400_000))["content"]});
    let last = (0..8).map(|_| agent.append([("user/message", message.clone())]).unwrap()).max().unwrap();
    let page = agent.call("sessions.read", json!({}));
    assert!(page.to_string().len() < 1_500_000 && page["next"].is_u64());
    assert!(agent.events().iter().map(|event| event["seq"].as_u64().unwrap()).eq(0..=last));
    assert_eq!(
        scene.dshd.daemon().client().follow_until(&agent.id, |event| event["seq"] == last),
        agent.events()
    );

    let (mut since, mut messages) = (Value::Null, 0);
    loop {
        let page = agent.call("sessions.history", json!({"position": last, "since": since}));
        assert!(page.to_string().len() < 1_500_000);
        assert_eq!(page["header"].is_object(), since.is_null());
        (since, messages) = (page["cursor"].clone(), messages + page["messages"].as_array().unwrap().len());
        if page["more"] == false {
            break;
        }
    }
    assert_eq!(messages, 10);
}

#[test]
fn damaged_logs_are_named_and_left_alone_and_the_rest_open() {
    let scene = Scene::plain();
    let [sound, torn, zeroed, headless, newer] = [(); 5].map(|()| scene.finished());
    let text = |path| fs::read_to_string(path).unwrap();
    fs::write(&torn.1, text(&torn.1) + "{\"seq\":99,\"type\":\"us").unwrap();
    fs::write(&zeroed.1, [0; 4096]).unwrap();
    fs::write(&headless.1, text(&headless.1).replacen("session/created", "what/ever", 1)).unwrap();
    fs::write(&newer.1, text(&newer.1).replacen("\"format\":1", "\"format\":2", 1)).unwrap();

    let listed = scene.list();
    let damage =
        |agent: &Agent| listed.iter().find(|summary| summary["id"] == agent.id).unwrap()["damage"].clone();
    for (agent, _) in [&sound, &torn] {
        assert_eq!(damage(agent), Value::Null);
        scene.dshd.open(json!({"session": agent.id})).unwrap();
        assert_eq!(scene.recalls(agent, "again"), ["hello", "again"]);
    }
    for ((agent, path), cause) in
        [(&zeroed, "zero bytes"), (&headless, "session/created"), (&newer, "upgrade dshd")]
    {
        let before = fs::read(path).unwrap();
        assert_has(damage(agent).as_str().unwrap(), cause);
        assert_has(
            &scene.dshd.open(json!({"session": agent.id, "create": true})).err().unwrap().message,
            cause,
        );
        assert_eq!(fs::read(path).unwrap(), before);
        agent.call("sessions.delete", json!({}));
    }
}

#[test]
fn what_precedes_damage_can_be_forked_as_the_error_says() {
    let scene = Scene::plain();
    let (agent, path) = scene.finished();
    let last = position(&agent);
    fs::write(&path, fs::read_to_string(&path).unwrap() + "<<<<<<< HEAD\n").unwrap();
    let error = scene.dshd.open(json!({"session": agent.id})).err().unwrap();
    let command = format!("session fork {} --position {last}", agent.id);
    assert_has(&error.message, &format!("`dshd {command}`"));
    let rescued = scene.dshd.run(command.split(' ')).ok().stdout;
    let rescued = scene.dshd.open(json!({"session": rescued.trim()})).unwrap();
    assert_eq!(scene.recalls(&rescued, "again"), ["hello", "again"]);
}

#[test]
fn a_list_reads_no_bodies() {
    let scene = Scene::plain();
    let (_, path) = scene.finished();
    let first = fs::read_to_string(&path).unwrap().lines().next().unwrap().to_owned() + "\n";
    for number in 1..500 {
        fs::write(path.with_file_name(format!("s{number}.jsonl")), &first).unwrap();
    }
    fs::write(&path, first + &"x".repeat(10 << 20)).unwrap();
    let io = format!("/proc/{}/io", scene.dshd.daemon().entry("store")["pid"]);
    let read = || fs::read_to_string(&io).unwrap().split_whitespace().nth(1).unwrap().parse::<u64>().unwrap();
    let before = read();
    assert_eq!(scene.list().len(), 500);
    assert!(read() - before < 1 << 20);
}

#[test]
fn an_idle_session_leaves_memory_and_keeps_its_lock() {
    let scene = Scene::new("store-jsonl", "[plugins.sessions.config]\nidle_ms = 1\n");
    let agent = scene.dshd.agent();
    agent.ask("hello");
    // Only a session that is read from the store again can show an edit of its file.
    let path = scene.dshd.home.join(format!("sessions/{}.jsonl", agent.id));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("re: hello", "re: HELLO")).unwrap();
    until("it is read again", || agent.call("sessions.state", json!({}))["ended"]["reply"] == "re: HELLO");
    scene.dshd.run(["run", "--profile", "headless", "--resume", &agent.id, "mine"]).fails("another dshd");
    assert_eq!(scene.recalls(&agent, "again"), ["hello", "again"]);
}

#[test]
fn verify_finds_the_requests_that_an_edit_has_changed() {
    let scene = Scene::plain();
    let agent = scene.dshd.agent();
    ["one", "two", "three"]
        .map(|text| agent.ask(text))
        .iter()
        .for_each(|end| assert_eq!(end["outcome"], "completed"));
    agent.call("agents.close", json!({}));
    let path = scene.dshd.home.join(format!("sessions/{}.jsonl", agent.id));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("re: one", "re: 1")).unwrap();
    assert_eq!(agent.call("sessions.verify", json!({}))["mismatches"].as_array().unwrap().len(), 2);
}

#[test]
fn a_range_of_the_history_is_replaced_rewound_and_restored() {
    let scene = Scene::plain();
    let agent = scene.dshd.agent();
    let [one, two] = ["one", "two"].map(|text| (agent.ask(text), position(&agent)).1);
    let edits = json!([{"range": {"from": 0, "to": one}, "messages": [user("summary")]}]);
    agent.append([("history/replaced", json!({"reason": "compaction", "edits": edits}))]).unwrap();
    assert_eq!(scene.recalls(&agent, "three"), ["summary", "two", "three"]);

    let rewind = agent.append([("history/rewound", json!({"position": two}))]).unwrap();
    assert_eq!(scene.recalls(&agent, "four"), ["one", "two", "four"]);
    agent.append([("history/rewound", json!({"position": rewind - 1}))]).unwrap();
    agent.call("agents.close", json!({}));
    scene.dshd.open(json!({"session": agent.id})).unwrap();
    assert_eq!(scene.recalls(&agent, "five"), ["summary", "two", "three", "five"]);

    assert_eq!(agent.verify(), [json!(["compaction"]), json!(["rewind"]), json!(["rewind"])]);
    let third = agent.call("sessions.request", json!({"step": 3}));
    assert_eq!((&third["messages"][0], &third["messages"][3]), (&user("summary"), &user("three")));
}

#[test]
fn no_change_to_the_history_parts_a_call_from_its_result() {
    let scene = Scene::plain();
    let agent = scene.dshd.agent();
    scene.gate.open();
    agent.ask("work");
    let seq =
        |kind: &str| agent.events().into_iter().find(|event| event["type"] == kind).unwrap()["seq"].clone();
    let replace = |at: Value, messages: Value| {
        (
            "history/replaced",
            json!({"reason": "pruning", "edits": [{"range": {"from": at, "to": at}, "messages": messages}]}),
        )
    };
    let refused = [
        replace(seq("tool/result"), json!([])),
        replace(seq("assistant/message"), json!([])),
        replace(seq("tool/started"), json!([user("between")])),
        ("history/rewound", json!({"position": seq("tool/call")})),
    ];
    for event in refused {
        assert_has(&agent.append([event]).unwrap_err().message, "from its result");
    }
    let id = agent.logged("tool/call")[0]["id"].clone();
    let pruned = json!([{"role": "tool", "callId": id, "content": user("cut")["content"], "isError": false}]);
    agent.append([replace(seq("tool/result"), pruned)]).unwrap();
    agent.ask("again");
    assert_eq!(scene.model.requests().last().unwrap().texts("tool"), ["cut"]);
}

#[test]
fn a_side_request_is_logged_and_verified_and_stays_out_of_the_history() {
    let scene = Scene::plain();
    let agent = scene.dshd.agent();
    agent.ask("hello");
    let header = json!({"model": agent.logged("request/header")[0]["header"]["model"], "system": "Be brief.", "tools": []});
    let side = json!({"purpose": "summary", "header": header, "history": {"from": 0, "to": 99}, "messages": [user("sum up")]});
    // More of them than are kept in memory.
    for position in [(); 4].map(|()| agent.append([("side/request", side.clone())]).unwrap()) {
        let scope = json!({"scope": format!("session:{}", agent.id)});
        agent.call("llm.stream", json!({"position": position, "_meta": scope}));
        assert_eq!(scene.model.requests().last().unwrap().texts("user"), ["hello", "sum up"]);
    }
    assert_eq!(scene.recalls(&agent, "again"), ["hello", "again"]);
    assert!(agent.verify().is_empty());
    let seal = json!({"position": 999, "attempt": 1, "key": "k"});
    assert_has(&agent.try_call("sessions.seal", seal).unwrap_err().message, "has no position 999");
}

#[test]
fn input_past_a_limit_is_refused_with_the_setting_to_raise() {
    let scene = Scene::new(
        "store-jsonl",
        "[plugins.sessions.config]\nmax_event_bytes = 99999\nmax_inbox_bytes = 1000\n",
    );
    let agent = scene.dshd.agent();
    let nested = (0..85).fold(json!(1), |inner, _| json!([inner]));
    let input = json!({"key": "k", "delivery": "inject", "content": user(&"x".repeat(1000))["content"]});
    let refusals = [
        (("x/note", json!("x".repeat(100_000))), "`max_event_bytes` of `sessions`"),
        (("x/note", nested), "nests deeper"),
        (("input/queued", input), "`max_inbox_bytes`"),
        (("session/titled", json!({"title": "x".repeat(2000)})), "`max_title_bytes`"),
    ];
    for (event, cause) in refusals {
        assert_has(&agent.append([event]).unwrap_err().message, cause);
    }
    assert_eq!(scene.recalls(&agent, "hello"), ["hello"]);
}

#[test]
fn a_frontend_that_stops_reading_holds_nobody_up_and_catches_up() {
    let scene = Scene::plain();
    let agent = scene.dshd.agent();
    let mut stalled = scene.dshd.daemon().client();
    let follow = stalled.start("sessions.follow", json!({"session": agent.id}));
    let mut writer = scene.dshd.daemon().client();
    for _ in 0..300 {
        let events = json!([{"type": "x/note", "data": "x".repeat(10_000)}]);
        writer.call("sessions.append", json!({"session": agent.id, "events": events})).unwrap();
    }
    assert_eq!(agent.ask("hello")["outcome"], "completed");
    let (mut seen, all) = (Vec::new(), agent.events());
    while seen.len() < all.len() {
        seen.extend(
            stalled.progress(follow).as_array().unwrap().iter().filter_map(|item| item.get("event").cloned()),
        );
    }
    assert!(seen[..all.len()] == all);
}

//! Opening a session while a listener of `agent/opened` hangs, fails or dies.

use std::fs;

use crate::support::*;

/// A guard of `agent/opened`. The file `order` in its home says what it does at the next event: `hang`
/// until the file is gone, `fail`, or `die` once. It notes each event in `heard`.
const GUARD: &str = r#"
import json, os, sys, threading, time

def answer(message):
    reply = {"result": {}}
    if message["method"] == "event/handle":
        session = message["params"]["payload"]["session"]
        order = open(ORDER).read() if session == "slow" and os.path.exists(ORDER) else ""
        with open(HEARD, "a") as heard:
            heard.write(order + "\n")
        if order == "die":
            os.remove(ORDER)
            os._exit(1)
        while order == "hang" and os.path.exists(ORDER):
            time.sleep(0.01)
        if order == "fail":
            reply = {"error": {"code": 1, "message": "not today"}}
    os.write(1, (json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}) + "\n").encode())

for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "initialize":
        ORDER, HEARD = (os.path.join(message["params"]["home"], name) for name in ("order", "heard"))
    if "id" in message and "method" in message:
        threading.Thread(target=answer, args=[message], daemon=True).start()
"#;

const MANIFEST: &str = r#"
name = "guard"
command = ["python3", "guard.py"]
[[listens]]
event = "agent/opened"
name = "guard"
guard = true
"#;

struct Scene {
    model: Model,
    dshd: Dshd,
    daemon: Daemon,
}

impl Scene {
    fn new() -> Self {
        let model = Model::answers(|request| match request.messages().last().unwrap()["content"].as_str() {
            Some("work") => Response::call("bash", json!({"command": HELD})),
            _ => Response::text("ok"),
        });
        let dshd = Dshd::with(&model);
        dshd.write(dshd.home.join("plugins/guard/guard.py"), GUARD);
        dshd.write(dshd.home.join("plugins/guard/plugin.toml"), MANIFEST);
        let daemon = dshd.start();
        Self { model, dshd, daemon }
    }

    fn order(&self, order: &str) {
        self.dshd.replace(self.dshd.home.join("order"), order);
    }

    fn relent(&self) {
        fs::remove_file(self.dshd.home.join("order")).unwrap();
    }

    fn slow(&self) -> Value {
        json!({"session": "slow", "create": true, "cwd": self.dshd.work, "env": self.dshd.env_json()})
    }

    /// Starts a call, and returns once the guard hangs in its event.
    fn hang_in(&self, method: &str, params: Value) -> (Client, u64) {
        self.order("hang");
        let mut client = self.daemon.client();
        let call = client.start(method, params);
        let heard = self.dshd.home.join("heard");
        until("the guard hangs", || fs::read_to_string(&heard).is_ok_and(|heard| heard.contains("hang")));
        (client, call)
    }
}

#[test]
fn a_listener_that_hangs_for_one_session_delays_no_other() {
    let scene = Scene::new();
    let other = scene.dshd.agent();
    let (mut client, open) = scene.hang_in("agents.open", scene.slow());
    let again = client.start("agents.open", scene.slow());

    assert_eq!(scene.dshd.run(["run", "hello"]).ok().stdout, "ok\n");
    other.call("agents.configure", json!({"settings": {"permission": "read-only"}}));
    other.call("agents.close", json!({}));
    scene.relent();
    client.finish(open).unwrap();
    client.finish(again).unwrap();
}

#[test]
fn a_session_takes_input_and_cancels_while_its_listener_hangs_and_runs_nothing_new() {
    let scene = Scene::new();
    let agent = scene.dshd.open(scene.slow()).unwrap();
    agent.send("queue", "work");
    until("the command runs", || scene.dshd.work.join("ran").exists());
    let narrow = json!({"session": "slow", "settings": {"permission": "read-only"}});
    let (mut client, configure) = scene.hang_in("agents.configure", narrow);

    agent.call("agents.cancel", json!({}));
    agent.send("queue", "withdrawn in time");
    until("its turn starts", || agent.logged("turn/start").len() == 2);
    agent.call("agents.cancel", json!({}));
    agent.send("queue", "hello");
    assert_eq!(scene.model.requests().len(), 1);
    scene.relent();
    client.finish(configure).unwrap();
    assert_eq!(agent.wait()["reply"], "ok");
    assert_eq!(
        scene.model.request(1).texts("user").iter().filter(|text| text.contains("withdrawn")).count(),
        0
    );
}

#[test]
fn a_session_takes_input_and_cancels_while_a_listener_hangs_at_its_first_opening() {
    let scene = Scene::new();
    let (mut client, open) = scene.hang_in("agents.open", scene.slow());
    let agent = scene.dshd.session("slow");
    agent.send("queue", "never");
    agent.call("agents.cancel", json!({}));
    agent.send("queue", "hello");
    assert!(scene.model.requests().is_empty());
    scene.relent();
    client.finish(open).unwrap();
    assert_eq!(agent.wait()["reply"], "ok");
    assert_eq!(scene.model.request(0).texts("user"), ["hello"]);
}

#[test]
fn a_run_that_is_killed_while_its_session_opens_resumes_nothing_and_leaves_it_closed() {
    let scene = Scene::new();
    let agent = scene.dshd.session("slow");
    scene.daemon.call("sessions.create", json!({"session": "slow", "cwd": scene.dshd.work}));
    let input = json!({"key": "old", "delivery": "queue", "content": [{"type": "text", "text": "work"}]});
    agent.append([("input/queued", input)]).unwrap();
    scene.order("hang");
    let run = scene.dshd.spawn(["run", "--resume", "slow", "hello"]);
    until("the guard hangs", || scene.dshd.home.join("heard").exists());
    run.signal(Signal::SIGKILL);
    run.wait();
    let is_open = || scene.daemon.call("scope/list", json!({})).to_string().contains("session:slow");
    assert!(is_open());
    // An answer from `agents` shows that it has heard of the death.
    scene.daemon.call("agents.list", json!({}));
    scene.relent();
    until("the session is closed", || !is_open());
    assert!(agent.logged("turn/start").is_empty() && agent.logged("input/dropped").is_empty());
}

#[test]
fn no_turn_runs_in_a_scope_that_a_guard_has_not_passed() {
    let scene = Scene::new();
    let agent = scene.dshd.open(scene.slow()).unwrap();
    scene.order("fail");
    let moved = json!({"cwd": scene.dshd.user});
    assert_has(&agent.try_call("agents.open", moved).unwrap_err().message, "not today");
    assert_has(&agent.ask("one")["error"].to_string(), "not today");

    let old = scene.daemon.kill_entry("agents");
    scene.daemon.wait_entry("agents", |now| now["state"] == "active" && now["pid"] != old);
    assert_has(&agent.ask("two")["error"].to_string(), "not today");
    assert!(scene.model.requests().is_empty());
    scene.relent();
    assert_eq!(agent.ask("three")["reply"], "ok");
}

#[test]
fn a_subagent_that_is_slow_to_open_gets_the_permission_that_its_parent_has_by_then() {
    let scene = Scene::new();
    let parent = scene.dshd.agent();
    let child = json!({"session": "slow", "create": true, "parent": parent.id});
    let (mut client, open) = scene.hang_in("agents.open", child);
    parent.call("agents.configure", json!({"settings": {"permission": "read-only"}}));
    scene.relent();
    client.finish(open).unwrap();
    let data = scene.daemon.call("scope/data", json!({"_meta": {"scope": "session:slow"}}));
    assert_eq!(data["permission"], "read-only");
}

#[test]
fn run_gets_through_an_opening_in_which_a_guard_dies() {
    let scene = Scene::new();
    scene.daemon.call("sessions.create", json!({"session": "slow", "cwd": scene.dshd.work}));
    scene.order("die");
    assert_eq!(scene.dshd.run(["run", "--resume", "slow", "hello"]).ok().stdout, "ok\n");
    assert_eq!(scene.dshd.read(scene.dshd.home.join("heard")), "die\n\n");
}

#[test]
fn the_clients_get_through_an_opening_in_which_the_daemon_dies() {
    let script = r#"import { connect } from "dshd";
        const client = await connect();
        const session = await client.open({ session: "slow" });
        console.log((await session.prompt("hello")).reply);
        client.close();"#;
    for command in [&["run", "--resume", "slow", "hello"][..], &["script", "client.ts"]] {
        let Scene { dshd, daemon, model: _model } = Scene::new();
        dshd.write("client.ts", script);
        daemon.call("sessions.create", json!({"session": "slow", "cwd": dshd.work}));
        dshd.replace(dshd.home.join("order"), "hang");
        let client = dshd.spawn(command);
        until("the guard hangs", || dshd.home.join("heard").exists());
        daemon.kill();
        fs::remove_file(dshd.home.join("order")).unwrap();
        assert_eq!(client.wait().ok().stdout, "ok\n");
    }
}

//! The deadline of a listener, and what the user is told of one that is skipped.

use super::{
    events::{dispatch, listener},
    *,
};

const HANGS: &str = "[plugins.hung.config]\nhang = 'event'\n";

/// Installs a listener that never answers `tick`, for [`let_deadlines_pass`].
fn add_timer(dshd: &Dshd) {
    dshd.rogue("hung", "[[listens]]\nevent = 'tick'\ntimeoutMs = 2500");
}

/// Returns once more than the `listener_ms` of these tests has passed for the daemon.
fn let_deadlines_pass(daemon: &Daemon) {
    daemon.call("event/dispatch", json!({"event": "tick", "mode": "serial"}));
}

#[test]
fn a_listener_that_never_answers_is_skipped_and_a_guard_fails_its_event() {
    for guard in [false, true] {
        let dshd = Dshd::new();
        listener(&dshd, "hung", &format!("guard = {guard}"));
        dshd.config(&format!("[daemon]\nlistener_ms = 100\n{HANGS}"));
        let daemon = dshd.start_bare();
        for mode in ["parallel", "serial", "waterfall"] {
            match dispatch(&daemon, mode, "root") {
                Ok(answer) => assert!(!guard && (mode != "waterfall" || answer == json!({"text": "a"}))),
                Err(error) => {
                    assert!(guard && error.code == LIMIT);
                    assert_has(&error.message, "`hung` did not answer within 100ms");
                }
            }
        }
        assert_eq!(daemon.entry("hung")["restarts"], 0);
    }
}

#[test]
fn the_time_inside_next_does_not_count_and_a_listener_may_have_no_deadline() {
    let dshd = Dshd::new();
    let go = dshd.root().join("go");
    listener(&dshd, "outer", "guard = true\npriority = 1");
    dshd.rogue("patient", "optional = ['hung']\n[[listens]]\nevent = 'e'\nguard = true\ntimeoutMs = 0");
    add_timer(&dshd);
    dshd.config(&format!(
        "[daemon]\nlistener_ms = 2000\n{HANGS}\
         [plugins.patient.config]\nfirst = {{ method = 'hung.hold', params.until = {go:?} }}"
    ));
    let daemon = dshd.start_bare();
    std::thread::scope(|threads| {
        let event = threads.spawn(|| dispatch(&daemon, "waterfall", "root"));
        until("it is heard", || dshd.read(dshd.home.join("journal")).contains("patient hears"));
        let_deadlines_pass(&daemon);
        dshd.write(&go, "");
        assert_eq!(event.join().unwrap().unwrap(), json!({"text": "a"}));
    });
}

#[test]
fn a_guard_has_no_deadline_while_it_waits_for_the_user_a_timed_command_or_the_model() {
    const WAITS: &str = r#"
        import { existsSync } from "node:fs";
        import { setTimeout } from "node:timers/promises";
        export default function (plugin) {
          const wait = async () => { while (!existsSync(GO)) await setTimeout(10); };
          plugin.on("e", (_, cx) => cx.withoutDeadline(wait()), { guard: true, timeoutMs: 2000 });
        }"#;
    let gate = Gate::new();
    let model = Model::plays([Response::stream().gate(&gate).say("summary").finish("stop")]);
    let dshd = Dshd::with(&model);
    dshd.write(
        dshd.home.join("plugins/waits.ts"),
        WAITS.replace("GO", &format!("{:?}", dshd.work.join("go"))),
    );
    add_timer(&dshd);
    dshd.config(&format!("[daemon]\nlistener_ms = 2000\n{HANGS}"));
    let daemon = dshd.start();
    let agent = dshd.agent();
    let scope = format!("session:{}", agent.id);
    let question = json!({"title": "Go on?", "choices": [{"id": "yes", "label": "Yes"}]});
    let command = json!({"argv": ["sh", "-c", HELD], "timeoutMs": 60_000});
    let message = json!({"role": "user", "content": [{"type": "text", "text": "sum up"}]});
    let request =
        json!({"purpose": "test", "header": {"model": "", "system": "", "tools": []}, "messages": [message]});
    for (name, method, params) in [
        ("asks", "approval.ask", json!({"question": question})),
        ("runs", "subprocess.run", json!({"command": command, "keepBytes": 100})),
        ("thinks", "llm.complete", json!({"session": agent.id, "request": request})),
    ] {
        let manifest = "optional = ['approval', 'subprocess', 'llm']\n[[listens]]\nevent = 'e'\nguard = true";
        let path = dshd.rogue_at(dshd.root().join(name), manifest);
        let entry = json!({"path": path, "config": {"first": {"method": method, "params": params}}});
        daemon.call("entry/mount", within(&scope, json!({"id": name, "entry": entry, "keep": true})));
        daemon.wait_state(&format!("{scope}/{name}"), "active");
    }
    let mut frontend = daemon.client();
    let questions = frontend.start("approval.attach", json!({"session": agent.id}));
    frontend.progress(questions);

    let mut emitter = daemon.client();
    let event = emitter.start("event/dispatch", within(&scope, json!({"event": "e", "mode": "parallel"})));
    let id = frontend.progress(questions)[0]["id"].take();
    let_deadlines_pass(&daemon);
    daemon.call("approval.answer", json!({"id": id, "answer": {"chosen": ["yes"]}}));
    dshd.write("go", "");
    gate.open();
    assert_eq!(emitter.finish(event).unwrap()["heard"], true);
}

#[test]
fn the_user_is_told_once_of_each_listener_that_is_skipped() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    dshd.rogue("hung", "[[listens]]\nevent = 'agent/pre-step'\ntimeoutMs = 100");
    dshd.rogue("failing", "[[listens]]\nevent = 'agent/request'");
    dshd.rogue("dead", "[[listens]]\nevent = 'agent/response'");
    dshd.config(&format!(
        "{HANGS}[plugins.failing.config]\nfail = 'event'\n[plugins.dead.config]\nfail = 'initialize'"
    ));
    dshd.start();
    let run = dshd.run(["run", "work"]).ok();
    assert_eq!(run.stdout, "done\n");
    let session = dshd.last_session();
    dshd.run(["run", "--resume", &session, "more"]).ok();
    let mut notices = of_type(&dshd.events(&session), "session/notice");
    notices.retain(|notice| notice.to_string().contains("was skipped"));
    assert_eq!(notices.len(), 3, "{notices:?}");
    for told in [
        "`hung` was skipped at `agent/pre-step`: `hung` did not answer within 100ms",
        "`failing` was skipped at `agent/request`: not today",
        "`dead` was skipped at `agent/response`: it is not active",
    ] {
        assert_has(&json!(notices).to_string(), told);
    }
    assert_has(&run.stderr, "`hung` was skipped");
}

//! A rewind sets apart what the agent did not change.

use std::{
    fs,
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use super::{set_up, sh};
use crate::support::*;

#[test]
fn the_users_edits_stay_unless_they_are_asked_for() {
    let (_model, dshd) = set_up();
    sh(&dshd, "echo old | tee agents both between removed");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("$ echo 1 | tee agents both; mkdir d; echo 1 > d/agents");
    dshd.write("between", "mine\n");
    agent.ask("$ echo 2 | tee agents between");
    agent.call("rewind.diff", json!({}));
    sh(&dshd, "echo mine | tee both d/mine; rm removed");
    let files = || sh(&dshd, "grep -r . | sort");

    let rewound = agent.call("rewind.to", json!({"turn": 1}));
    assert_eq!(files(), "agents:old\nbetween:mine\nboth:mine\nd/mine:mine\n");
    let kept = ["between", "both", "d/mine", "removed"].map(|path| json!({"path": path, "reason": "others"}));
    assert_eq!(rewound["kept"], json!(kept));

    assert_eq!(agent.call("rewind.to", json!({"turn": 1, "all": true}))["kept"], json!([]));
    assert_eq!(files(), "agents:old\nbetween:old\nboth:old\nremoved:old\n");
}

#[test]
fn what_the_user_edits_while_the_model_thinks_is_not_the_agents() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::call("bash", json!({"command": "echo 1 > agents"})),
        Response::stream().gate(&gate).say("done").finish("stop"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    gate.reached();
    let modified = |path| dshd.work.join(path).metadata().unwrap().modified().unwrap();
    let request = agent.events().into_iter().rfind(|event| event["type"] == "request/start").unwrap();
    until("the user saves well after the call", || {
        dshd.write("mine", "typed");
        modified("mine").duration_since(std::time::UNIX_EPOCH).unwrap().as_millis() as u64
            > request["time"].as_u64().unwrap() + 1100
    });
    gate.open();
    agent.wait();
    assert!(!agent.call("rewind.diff", json!({}))["text"].as_str().unwrap().contains("mine"));
    assert_eq!(agent.call("rewind.to", json!({"turn": 1}))["files"], json!(["agents"]));
    assert_eq!(dshd.read("mine"), "typed");
}

#[test]
fn another_sessions_turn_holds_a_rewind_off_and_its_work_stays() {
    let (_model, dshd) = set_up();
    dshd.start();
    let (ours, theirs) = (dshd.agent(), dshd.agent());
    ours.ask("$ echo 1 > ours");
    theirs.send("queue", &format!("$ {HELD}"));
    until("their command runs", || dshd.work.join("ran").exists());
    let refusal = ours.try_call("rewind.to", json!({"turn": 1})).unwrap_err().message;
    assert_has(&refusal, &format!("a turn of session {} is writing", theirs.id));
    ours.ask("$ echo 2 > meanwhile");
    ours.call("rewind.to", json!({"turn": 2, "only": "conversation"}));

    dshd.write("go", "");
    theirs.wait();
    // Their one call lasted through our second turn.
    theirs.call("rewind.to", json!({"turn": 1}));
    assert_eq!((dshd.work.join("ran").exists(), dshd.read("meanwhile")), (false, "2\n".into()));
    theirs.ask("$ echo 3 > theirs");
    ours.call("rewind.to", json!({"turn": 1}));
    assert_eq!((dshd.work.join("ours").exists(), dshd.read("theirs")), (false, "3\n".into()));
}

#[test]
fn a_turn_in_another_daemon_holds_a_rewind_off_and_one_that_died_does_not() {
    let (_model, dshd) = set_up();
    dshd.run(["run", "$ echo 1 > ours"]).ok();
    let id = dshd.last_session();
    let other = dshd.spawn(["run", &format!("$ {HELD}")]);
    until("its command runs", || dshd.work.join("ran").exists());
    dshd.run(["session", "rewind", &id, "1"]).fails("is writing in");
    other.signal(Signal::SIGSTOP);
    kill(other.child(), Signal::SIGKILL);
    until("the rewind is let through", || dshd.run(["session", "rewind", &id, "1"]).code == Some(0));
    assert!(!dshd.work.join("ours").exists() && dshd.work.join("ran").exists());
}

#[test]
fn a_subagents_changes_and_those_that_a_fork_inherits_are_the_sessions_own() {
    let model = Model::plays([
        Response::call("subagent", json!({"description": "help", "prompt": "write it"})),
        Response::call("bash", json!({"command": "echo 1 > made"})),
        Response::text("written"),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(agent.call("rewind.diff", json!({}))["text"].as_str().unwrap(), "+++ b/made");
    agent.call("sessions.fork", json!({"into": "copy"}));
    for session in [agent, dshd.open(json!({"session": "copy"})).unwrap()] {
        assert_eq!(
            session.call("rewind.to", json!({"turn": 1, "preview": true}))["removed"],
            json!(["made"])
        );
    }
}

#[test]
fn a_file_that_a_server_keeps_appending_to_blocks_nothing_and_loses_nothing() {
    let (_model, dshd) = set_up();
    let mut log = fs::File::options().append(true).open(dshd.write("app.log", "")).unwrap();
    dshd.write("a", "old");
    dshd.start();
    let (agent, stop) = (dshd.agent(), AtomicBool::new(false));
    let (rewound, written) = thread::scope(|scope| {
        let server = scope.spawn(|| {
            let serves = |_: &u64| {
                thread::sleep(std::time::Duration::from_millis(1));
                !stop.load(Ordering::Relaxed) && log.write_all(b"x").is_ok()
            };
            (0..60_000).take_while(serves).count()
        });
        agent.ask("$ echo new > a");
        let written = dshd.read("app.log").len();
        until("the server has written again", || dshd.read("app.log").len() > written);
        let rewound = agent.try_call("rewind.to", json!({"turn": 1, "only": "files"}));
        stop.store(true, Ordering::Relaxed);
        (rewound, server.join().unwrap())
    });
    assert_eq!(rewound.unwrap()["kept"][0]["path"], "app.log");
    assert_eq!((dshd.read("a"), dshd.read("app.log").len()), ("old".into(), written));
}

#[test]
fn a_file_that_changes_after_it_was_saved_is_not_overwritten() {
    let (_model, dshd) = set_up();
    super::before_apply(&dshd, "echo late >> busy");
    dshd.write("busy", "old\n");
    dshd.run(["run", "$ echo new | tee busy made"]).ok();
    let said = dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok().stdout;
    assert_has(&said, "remove   made\nkeep     busy (still being written)\n");
    assert_eq!(dshd.read("busy"), "new\nlate\n");
}

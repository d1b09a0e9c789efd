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
    sh(&dshd, "echo mine | tee both d/mine; rm removed");
    let files = || sh(&dshd, "grep -r . | sort");

    let rewound = agent.call("rewind.to", json!({"turn": 1}));
    assert_eq!(files(), "agents:old\nbetween:mine\nboth:mine\nd/mine:mine\n");
    let kept = ["between", "both", "d/mine", "removed"].map(|path| json!({"path": path, "reason": "others"}));
    assert_eq!(rewound["kept"], json!(kept));

    assert_eq!(agent.call("rewind.to", json!({"turn": 1, "all": true}))["kept"], json!([]));
    assert_eq!(files(), "agents:old\nbetween:old\nboth:old\nremoved:old\n");
}

/// Returns once the newest event of a type is over a second old, by the clock that stamps files.
fn well_after(dshd: &Dshd, agent: &Agent, kind: &str) {
    let event = agent.events().into_iter().rfind(|event| event["type"] == kind).unwrap();
    until("a second has passed", || {
        let now = dshd.write(dshd.root().join("clock"), "now").metadata().unwrap().modified().unwrap();
        now.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis() as u64
            > event["time"].as_u64().unwrap() + 1100
    });
}

#[test]
fn what_the_user_does_while_the_model_thinks_is_not_the_agents() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::call("bash", json!({"command": "echo 1 > agents"})),
        Response::stream().gate(&gate).calling([("bash", json!({"command": "echo agent >> both"}))]),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    sh(&dshd, "mkdir -p ../photos/old private; echo only > ../photos/old/a; echo old > both");
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    gate.reached();
    well_after(&dshd, &agent, "tool/result");
    sh(&dshd, "echo typed | tee -a mine both; mv ../photos .; chmod 700 private; mkdir empty");
    agent.call("sessions.append", json!({"events": [{"type": "test/saved", "data": {}}]}));
    well_after(&dshd, &agent, "test/saved");
    gate.open();
    agent.wait();

    let diff = agent.call("rewind.diff", json!({}))["text"].take();
    let added: Vec<_> = diff.as_str().unwrap().lines().filter(|line| line.starts_with('+')).collect();
    assert_eq!(added, ["+++ b/agents", "+1", "+++ b/both", "+agent"]);
    assert_eq!(agent.call("rewind.to", json!({"turn": 1}))["files"], json!(["agents", "both"]));
    assert_eq!(
        sh(&dshd, "cat mine both photos/old/a; stat -c %a private; ls empty"),
        "typed\nold\ntyped\nonly\n700\n"
    );
}

#[test]
fn what_the_user_saves_while_a_question_is_open_stays() {
    let commands =
        ["echo 1 > agents", "echo agent >> both"].map(|command| ("bash", json!({"command": command})));
    let model = Model::plays([Response::calls(commands), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.rules.config]\nask = [{ tool = 'bash', arguments.command = 'echo agent*' }]");
    let daemon = dshd.start();
    let (agent, mut frontend) = (dshd.agent(), daemon.client());
    let questions = frontend.start("approval.attach", json!({"session": agent.id}));
    frontend.progress(questions);
    agent.send("queue", "go");
    let id = frontend.progress(questions)[0]["id"].take();
    well_after(&dshd, &agent, "tool/result");
    sh(&dshd, "echo typed | tee mine both");
    agent.call("sessions.append", json!({"events": [{"type": "test/saved", "data": {}}]}));
    well_after(&dshd, &agent, "test/saved");
    daemon.call("approval.answer", json!({"id": id, "answer": {"chosen": ["once"]}}));
    agent.wait();
    assert_eq!(dshd.read("both"), "typed\nagent\n");
    agent.call("rewind.to", json!({"turn": 1}));
    assert_eq!(sh(&dshd, "grep -r . | sort"), "both:typed\nmine:typed\n");
}

#[test]
fn a_turn_ends_only_once_its_last_snapshot_is_taken() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.agents.config]\nlinger_ms = 0");
    dshd.write("old", "");
    dshd.run(["run", "$ echo 1 > agents"]).ok();
    sh(&dshd, "rm old");
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert_eq!(sh(&dshd, "ls"), "");
}

#[test]
fn what_a_background_subagent_does_after_the_turn_is_rewound_too() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Model::answers(move |request| match request.messages().last().unwrap()["content"].as_str() {
        Some("go") => Response::call(
            "subagent",
            json!({"description": "help", "prompt": "move it", "run_in_background": true}),
        ),
        Some(text) if text.ends_with("move it") => {
            Response::stream().gate(&held).calling([("bash", json!({"command": "mv a b; rm c"}))])
        }
        _ => Response::text("ok"),
    });
    let dshd = Dshd::with(&model);
    sh(&dshd, "echo 1 > a; echo 2 > c");
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    until("the turn has ended", || agent.logged("turn/end").len() == 1);
    gate.open();
    until("the report is answered", || agent.logged("turn/end").len() == 2);
    assert_has(agent.call("rewind.diff", json!({}))["text"].as_str().unwrap(), "rename from a");
    assert_eq!(agent.call("rewind.to", json!({"turn": 1}))["kept"], json!([]));
    assert_eq!(sh(&dshd, "grep -r . | sort"), "a:1\nc:2\n");
}

#[test]
fn the_list_names_folders_and_what_no_snapshot_has() {
    let (_model, dshd) = set_up();
    sh(&dshd, "echo '*.db' > .gitignore; mkdir app shut; touch app/code app/dev.db main.db other.db");
    dshd.run(["run", "$ mv app srv; echo ruined > main.db; touch new.db; mkdir empty; chmod 700 shut"]).ok();
    let said = dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok().stdout;
    let list: Vec<_> = said.lines().map(|line| line.split(" (").next().unwrap()).collect();
    let expected = [
        "restore  app/code",
        "remove   empty/",
        "restore  shut/",
        "remove   srv/code",
        "skip     app/dev.db",
        "skip     main.db",
        "skip     srv/dev.db",
    ];
    assert_eq!(list[..list.len() - 1], expected);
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

//! The Python package as a client. `sdk::conformance` tests it as a plugin.

mod authoring;
mod guide;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{questions::wider, support::*};

/// Something that `tests/python-tools/install` has installed.
fn installed(path: &str) -> PathBuf {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let path = cache.join("dshd-python-tools").join(path);
    assert!(path.exists(), "{path:?} is missing; run `tests/setup`");
    path
}

fn package() -> PathBuf {
    Path::new(REPOSITORY).join("plugin-sdk-python")
}

/// Python with pydantic and the package's source. It fails on a warning, such as of a task that was lost.
fn python(dshd: &Dshd) -> Command {
    let mut command = dshd.program(installed("venv/bin/python"));
    command.args(["-B", "-Werror"]).env("PYTHONPATH", package().join("src")).env("DSHD_BIN", EXECUTABLE);
    command
}

/// Starts a function of `programs.py`.
fn program(dshd: &Dshd, name: &str) -> Running {
    Running::spawn(python(dshd).arg(format!("{REPOSITORY}/tests/e2e/python/programs.py")).arg(name))
}

#[track_caller]
fn printed(program: Running) -> String {
    let output = program.wait().ok();
    assert_eq!(output.stderr, "");
    output.stdout
}

fn tools_of(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn outcomes(dshd: &Dshd) -> Vec<Value> {
    let ends = of_type(&dshd.events(&dshd.last_session()), "turn/end");
    ends.iter().map(|end| end["outcome"].clone()).collect()
}

#[test]
fn the_unit_tests_pass() {
    let dshd = Dshd::new();
    Running::spawn(python(&dshd).args(["-m", "unittest", "discover"]).arg(package().join("tests")))
        .wait()
        .ok();
}

#[test]
fn a_program_does_a_task_with_an_approval_and_a_denial() {
    let model = Model::plays([wider("touch ../yes"), wider("touch ../no"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    assert_eq!(
        printed(program(&dshd, "approval")),
        "bash touch ../yes MainThread\nbash touch ../no MainThread\n\
         Finished ['bash'] 3 None\n"
    );
    assert!(dshd.root().join("yes").exists() && !dshd.root().join("no").exists());
    assert_has(&model.request(2).last_result(), "不要");
    assert_eq!(dshd.daemon().call("agents.list", json!({})), json!([]));
}

#[test]
fn a_wrong_answer_cancels_the_turn_and_approves_nothing() {
    let model = Model::plays([wider("touch ../made"), Response::text("Ready")]);
    let dshd = Dshd::with(&model);
    let expected = "`onse` is not a choice of this question; did you mean `once`?\nReady\n";
    assert_eq!(printed(program(&dshd, "broken_callback")), expected);
    assert_eq!(outcomes(&dshd), ["cancelled", "completed"]);
    assert!(!dshd.root().join("made").exists());
}

#[test]
fn functions_are_tools_of_one_session_behind_its_rules_and_go_with_their_program() {
    let part = |amount: Value| ("store", json!({"part": {"name": "螺栓", "amount": amount}}));
    let calls = [
        part(json!(2)),
        part(json!("many")),
        part(json!(-1)),
        ("divide", json!({"by": 0})),
        ("erase", json!({})),
    ];
    let done = || Response::text("Done");
    let model = Model::plays([done(), Response::calls(calls), done(), done()]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.rules.config]\nask = [{ tool = 'erase', optional = true }]");
    let printed = printed(program(&dshd, "tools"));
    let session = printed
        .strip_prefix(
            "the session has no tool `bsh`; did you mean `bash`?\nasked about erase\n[('螺栓', 2)] ",
        )
        .expect(&printed)
        .trim();

    assert!(!tools_of(&model.request(0)).contains(&"store"));
    assert_eq!(tools_of(&model.request(1)), ["divide", "erase", "read", "store"]);
    let told = model.request(2).texts("tool");
    let expected = [
        r#""amount":2"#,
        "integer",
        "`store` was not run: `part`: it is negative",
        "ZeroDivisionError: division by zero (at programs.py:",
        "`erase` was not run",
    ];
    assert_eq!(told.len(), expected.len());
    told.iter().zip(expected).for_each(|(told, expected)| assert_has(told, expected));

    dshd.run(["run", "--resume", session, "again"]).ok();
    assert_eq!(tools_of(&model.request(3)), ["read"]);
}

#[test]
fn a_turn_keeps_its_tools_and_its_approvals_through_the_death_of_plugins_and_of_the_daemon() {
    let gates = [Gate::new(), Gate::new()];
    let model = Model::plays([
        Response::stream().gate(&gates[0]).calling([("look", json!({}))]),
        Response::stream().say("lost").gate(&gates[1]),
        Response::call("look", json!({})),
        wider("touch ../made"),
        Response::text("Finished"),
    ]);
    let dshd = Dshd::with(&model);
    let running = program(&dshd, "faults");
    gates[0].reached();
    let (daemon, session) = (dshd.daemon(), dshd.last_session());
    for entry in [&format!("session:{session}/client-tools"), "sessions", "approval"] {
        daemon.kill_entry(entry);
    }
    gates[0].open();
    gates[1].reached();
    daemon.kill();
    assert_eq!(printed(running), "Finished True\n");
    assert_eq!(model.request(3).texts("tool"), ["call 1", "call 2"]);
    assert!(dshd.root().join("made").exists());
    assert_eq!(count(&dshd.events(&session), "request/header"), 1);
}

#[test]
fn ctrl_c_and_leaving_a_stream_cancel_the_turn_and_keep_the_session() {
    let gates = [Gate::new(), Gate::new()];
    let model = Model::plays([
        Response::stream().gate(&gates[0]),
        Response::call("wait", json!({})),
        Response::stream().say("Well").gate(&gates[1]),
        Response::text("Ready"),
    ]);
    let dshd = Dshd::with(&model);
    let running = program(&dshd, "interrupted");
    gates[0].reached();
    running.signal(Signal::SIGINT);
    running.stdout_has("waiting");
    running.signal(Signal::SIGINT);
    assert_eq!(printed(running), "interrupted\nwaiting\ninterrupted\nReady\n");
    assert_eq!(outcomes(&dshd), ["cancelled", "cancelled", "cancelled", "completed"]);
}

#[test]
fn cancelling_a_task_or_the_session_stops_the_turn_and_its_async_tool() {
    let (gate, wait) = (Gate::new(), || Response::call("wait", json!({})));
    let model =
        Model::plays([wait(), wait(), Response::stream().say("Well").gate(&gate), Response::text("Ready")]);
    let dshd = Dshd::with(&model);
    assert_eq!(printed(program(&dshd, "cancelled")), "CancelledError\nTurnCancelled\nReady\n");
    assert_eq!(outcomes(&dshd), ["cancelled", "cancelled", "cancelled", "completed"]);
}

/// Kills a program during its second prompt. Its first has started a job, whose process this gives.
fn killed(dshd: &Dshd) -> u32 {
    let running = program(dshd, "two_prompts");
    running.stdout_has("waiting");
    until("the job runs", || {
        std::fs::read_to_string(dshd.work.join("ran")).is_ok_and(|pid| pid.ends_with('\n'))
    });
    running.signal(Signal::SIGKILL);
    dshd.read("ran").trim().parse().unwrap()
}

fn job_then_wait() -> Model {
    let job = Response::call("bash", json!({"command": HELD, "run_in_background": true}));
    Model::plays([job, Response::text("Started"), Response::call("wait", json!({})), Response::text("Done")])
}

#[test]
fn the_work_of_all_its_prompts_ends_with_the_program() {
    let model = job_then_wait();
    let dshd = Dshd::with(&model);
    let job = killed(&dshd);
    until("the job has ended", || !is_alive(job));
    until("the session has closed", || dshd.daemon().call("agents.list", json!({})) == json!([]));
}

#[test]
fn detached_work_goes_on_without_the_program_and_its_tools() {
    let model = job_then_wait();
    let dshd = Dshd::with(&model).env("detach", "1");
    let job = killed(&dshd);
    assert_eq!(
        dshd.daemon().call("agents.wait", json!({"session": dshd.last_session()}))["outcome"],
        "completed"
    );
    assert_has(&model.request(3).last_result(), "the program that provides `wait` went away");
    assert!(is_alive(job));
}

#[test]
fn a_prompt_waits_for_the_answer_to_a_background_subagent() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Model::answers(move |request| {
        let said = request.texts("user").join("\n");
        if said.contains("has finished") {
            Response::text("It is 42")
        } else if said.contains("count the tests") {
            Response::stream().gate(&held).say("42").finish("stop")
        } else if request.texts("tool").is_empty() {
            let task =
                json!({"description": "count", "prompt": "count the tests", "run_in_background": true});
            Response::call("subagent", task)
        } else {
            Response::text("Under way")
        }
    });
    let dshd = Dshd::with(&model);
    let running = program(&dshd, "delegating");
    gate.reached();
    let daemon = dshd.daemon();
    until("the first turn has ended", || {
        let agents = daemon.call("agents.list", json!({}));
        agents.as_array().unwrap().iter().any(|agent| agent["parent"].is_null() && agent["running"] == false)
    });
    gate.open();
    assert_eq!(printed(running), "It is 42\n");
}

#[test]
fn an_answer_becomes_its_type_and_each_way_to_fail_has_its_error() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::text(r#"{"score": -1}"#),
        Response::text("```json\n{\"score\": 7}\n```"),
        Response::text("[1, 2]"),
        Response::text(r#"{"name": "nut", "amount": -1}"#),
        Response::call("bash", json!({"command": "true"})),
        Response::error(401, "no such luck"),
        Response::stream().gate(&gate),
    ]);
    let dshd = Dshd::with(&model);
    assert_eq!(
        printed(program(&dshd, "outputs")),
        "Verdict(score=7)\n[1, 2]\nInvalidOutput False\nLimitReached False\nRpcError True\nTurnError False\n\
         LimitReached False\n"
    );
}

#[test]
fn a_permission_and_each_limit_hold_also_for_the_last_reply_and_for_a_plain_function() {
    let call = |name| Response::call(name, json!({}));
    let model = Model::plays([call("erase"), Response::text("No"), Response::text("Dear"), call("hang")]);
    let dshd = crate::run_flags::priced(&model);
    assert_eq!(printed(program(&dshd, "limits")), "['erase']\n'Dear'\nrefused\n''\n");
    assert_eq!(dshd.run(["session", "list", "--json"]).json().as_array().unwrap().len(), 3);
}

//! Work ends with its owner and not before, and never in silence.

mod others;

use std::process::Stdio;

use super::*;

const CTRL_D: &str = "\x04";

fn subagent(in_background: bool) -> Value {
    let prompt = order("bash", bash(HELD));
    json!(["subagent", {"description": "the helper", "prompt": prompt, "run_in_background": in_background}])
}

fn job() -> Value {
    json!(["bash", {"command": HELD, "run_in_background": true}])
}

/// Makes the calls, and answers without waiting for what they started.
fn start(calls: Value) -> String {
    orders(json!([calls, "under way"]))
}

fn outcomes(agent: &Agent) -> Vec<Value> {
    agent.logged("turn/end").iter().map(|end| end["outcome"].clone()).collect()
}

fn owners(daemon: &Daemon) -> usize {
    daemon.call("scope/list", json!({})).to_string().matches("\"owner:").count()
}

fn until_all_has_ended(dshd: &Dshd) {
    until("no session is open", || dshd.attempt("agents.list", json!({})) == Some(json!([])));
    until("the commands are dead", || dshd.held().into_iter().all(|pid| !is_alive(pid)));
}

fn restart(daemon: &Daemon, entry: &str) {
    let old = daemon.kill_entry(entry);
    daemon.wait_entry(entry, |now| now["state"] == "active" && now["pid"] != old);
}

#[test]
fn a_killed_run_ends_its_turn_its_subagents_its_jobs_and_its_goal() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    let goal = json!(["create_goal", {"objective": "tidy"}]);
    let task = orders(json!([[goal, job(), subagent(true), subagent(false)]]));
    let run = dshd.spawn(["run", "--resume", &agent.id, &task]);
    dshd.until_held(3);
    run.signal(Signal::SIGKILL);

    until_all_has_ended(&dshd);
    assert_eq!(outcomes(&agent), ["cancelled"]);
    assert_has(&agent.logged("session/notice")[0].to_string(), "ended the job `echo $$");
    assert_eq!(dshd.run(["run", "--resume", &agent.id, "a question"]).ok().stdout, "a question\n");
    assert_eq!(agent.logged("goal/changed").pop().unwrap()["status"], "paused");
}

#[test]
fn a_run_whose_reader_has_gone_ends_its_turn() {
    let (_model, dshd, _) = started("");
    let mut command = dshd.command(["run", &order("bash", bash(HELD))]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    dshd.until_held(1);
    drop(run.stdout.take());
    until_all_has_ended(&dshd);
    assert_eq!(run.wait().unwrap().code(), Some(141));
}

#[test]
fn a_signal_ends_a_run_whose_reader_does_not_read() {
    for (signal, code) in [(Signal::SIGTERM, 143), (Signal::SIGINT, 130)] {
        let (_model, dshd, _) = started("");
        let agent = dshd.agent();
        // Ctrl-C ends the turn even so.
        let _person = (signal == Signal::SIGINT).then(|| Person::at(&dshd, &agent));
        let flood = json!([["bash", bash("seq 9000")]]);
        let task = orders(json!([flood, flood, flood, [["bash", bash(HELD)]]]));
        let mut command = dshd.command(["run", "--json", "--resume", &agent.id, &task]);
        let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        dshd.until_held(1);
        let waits_in = || std::fs::read_to_string(format!("/proc/{}/wchan", run.id())).unwrap();
        until("the run is blocked", || waits_in().contains("pipe_"));
        kill(run.id(), signal);
        until("the run exits", || run.try_wait().unwrap().is_some());
        assert_eq!(run.wait().unwrap().code(), Some(code));
        until("the turn ends", || outcomes(&agent) == ["cancelled"]);
    }
}

#[test]
fn a_command_leaves_an_interrupted_turn_and_its_queue_as_they_were() {
    let (model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.begin(&order("bash", bash(HELD)));
    agent.begin("queued");
    dshd.until_held(1);
    let store = daemon.entry("store")["pid"].as_u64().unwrap() as u32;
    daemon.kill();
    until("the lock is free", || !is_alive(store));
    dshd.start();
    let before = (agent.events(), model.requests().len());

    assert_eq!(dshd.run(["run", "--resume", &agent.id, "/goal"]).ok().stdout, "There is no goal.\n");
    dshd.run(["run", "--resume", &agent.id, "/nosuch"]).fails("no command");
    until_all_has_ended(&dshd);
    assert_eq!((agent.events(), model.requests().len()), before);
    assert_eq!(dshd.run(["run", "--resume", &agent.id, "last"]).ok().stdout, "last\n");
    assert_eq!(outcomes(&agent), ["completed"; 3]);
}

#[test]
fn run_and_stop_name_the_processes_that_a_command_left_running() {
    // The second has bubblewrap between `subprocess` and a command.
    for config in ["", "[plugins.subprocess.config.sandbox]\nmax_landlock_abi = 0"] {
        let (_model, dshd, _) = started(config);
        let task = order("bash", bash("sleep 600 & until grep -q ^sleep /proc/$!/cmdline; do :; done"));
        for preset in ["standard", "minimal"] {
            let said = dshd.run(["run", "--preset", preset, &task]).ok().stderr;
            assert_has(&said, "ended the process `sleep 600`");
            assert_eq!(said.matches("ended the").count(), 1, "{said}");
        }
        dshd.agent().ask(&task);
        assert_has(&dshd.run(["stop"]).ok().stderr, "the process `sleep 600`");
    }
}

#[test]
fn run_gives_one_cause_when_a_plugin_that_its_turn_needs_is_disabled() {
    for (entry, cause) in [("sessions", "`sessions`"), ("store", "`store`"), ("agents", "`agents`")] {
        let (_model, dshd, _) = started("");
        let run = dshd.spawn(["run", &order("bash", bash(HELD))]);
        dshd.until_held(1);
        dshd.config(&format!("[plugins.{entry}]\ndisabled = true"));
        let said = run.wait().fails("cannot go on").stderr;
        assert_has(&said, cause);
        assert_eq!(said.matches("dshd:").count(), 1, "{said}");
    }
}

#[test]
fn run_names_a_plugin_that_has_failed_once_each_time() {
    let (_model, dshd, _) = started("[plugins.tool-todo.config]\nnonesuch = 1");
    for args in [&["hello"][..], &["--continue", "again"], &["/goal"], &["/goal done"], &["--json", "hello"]]
    {
        let said = dshd.run(["run"].iter().chain(args)).stderr;
        assert_eq!(said.matches("nonesuch").count(), 1, "{args:?}: {said}");
    }
}

#[test]
fn a_run_on_a_terminal_is_not_its_own_other_frontend() {
    let (_model, dshd, _) = started("");
    for (at, signal) in [Signal::SIGKILL, Signal::SIGHUP].into_iter().enumerate() {
        let terminal = dshd.terminal(["run", &order("bash", bash(HELD))]);
        dshd.until_held(at + 1);
        kill(terminal.pid(), signal);
        until_all_has_ended(&dshd);
    }
}

#[test]
fn the_turn_goes_on_for_another_frontend_unless_ctrl_c_was_pressed() {
    let (_model, dshd, daemon) = started("");
    let cases =
        [(Signal::SIGKILL, "completed"), (Signal::SIGTERM, "completed"), (Signal::SIGINT, "cancelled")];
    let mut turns = Vec::new();
    for (signal, outcome) in cases {
        let agent = dshd.agent();
        let person = Person::at(&dshd, &agent);
        let run = dshd.spawn(["run", "--resume", &agent.id, &order("bash", bash(HELD))]);
        dshd.until_held(turns.len() + 1);
        run.signal(signal);
        assert_eq!(run.wait().stderr.contains("dshd attach"), signal == Signal::SIGTERM);
        until("the run has left", || owners(&daemon) == 0);
        turns.push((agent, person, outcome));
    }
    dshd.write("go", "");
    for (agent, _, outcome) in turns {
        until("the turn ends", || !outcomes(&agent).is_empty());
        assert_eq!(outcomes(&agent), [outcome]);
    }
}

#[test]
fn a_killed_run_takes_back_its_input_and_spares_the_turn_that_it_waited_for() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.begin(&order("bash", bash(HELD)));
    dshd.until_held(1);
    let run = dshd.spawn(["run", "--resume", &agent.id, "never"]);
    until("its input waits", || agent.logged("input/queued").len() == 2);
    run.signal(Signal::SIGKILL);
    until("the run has left", || agent.logged("input/dropped").len() == 1 && owners(&daemon) == 0);
    dshd.write("go", "");
    until_all_has_ended(&dshd);
    assert_eq!(outcomes(&agent), ["completed"]);
}

#[test]
fn a_run_owns_its_turn_through_the_death_of_agents_and_of_the_daemon() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    let task = orders(json!([[["bash", bash(HELD)]], [["bash", bash(HELD)]]]));
    let run = dshd.spawn(["run", "--resume", &agent.id, &task]);
    dshd.until_held(1);
    daemon.kill();
    dshd.until_held(2);

    // Suspended, it cannot call again. The new process has to notice its death all the same.
    let daemon = dshd.daemon();
    until("the run has called again", || owners(&daemon) == 1);
    run.signal(Signal::SIGSTOP);
    restart(&daemon, "agents");
    assert_eq!(daemon.call("agents.work", json!({}))[0]["kind"], "turn");
    run.signal(Signal::SIGKILL);
    until_all_has_ended(&dshd);
    assert_eq!(outcomes(&agent), ["cancelled"]);
}

#[test]
fn a_killed_run_also_ends_the_turn_that_its_opening_has_resumed() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.begin(&orders(json!([[["bash", bash(HELD)]], [["bash", bash(HELD)]]])));
    dshd.until_held(1);
    let store = daemon.entry("store")["pid"].as_u64().unwrap() as u32;
    daemon.kill();
    until("the lock is free", || !is_alive(store));
    dshd.start();
    let run = dshd.spawn(["run", "--resume", &agent.id, "never"]);
    dshd.until_held(2);
    until("its input waits", || agent.logged("input/queued").len() == 2);
    run.signal(Signal::SIGKILL);
    until_all_has_ended(&dshd);
    assert_eq!(outcomes(&agent), ["cancelled"]);
}

#[test]
fn run_waits_for_a_background_subagent_and_answers_after_its_report() {
    for fault in ["none", "subagents", "daemon"] {
        let model = obedient();
        let dshd = Dshd::with(&model);
        let service = (fault != "none").then(|| dshd.start());
        let run = dshd.spawn(["run", &start(json!([subagent(true)]))]);
        run.stderr_has("Waiting for 1 subagent");
        dshd.until_held(1);
        match service {
            Some(daemon) if fault == "daemon" => daemon.kill(),
            Some(daemon) => _ = daemon.kill_entry(fault),
            None => {}
        }
        dshd.write("go", "");
        let output = run.wait().ok();
        assert_has(&output.stdout, "(the helper) has finished");
        assert_has(&output.stderr, "\nunder way\n");
        assert_eq!(dshd.held().len(), 1, "{fault}");
    }
}

#[test]
fn run_prints_the_events_of_each_turn_and_ends_with_the_end_of_the_last() {
    let (_model, dshd, _) = started("");
    let run = dshd.spawn(["run", "--json", &start(json!([subagent(true)]))]);
    run.stdout_has("turn/end");
    dshd.write("go", "");
    let mut printed = run.wait().ok().json_lines();
    assert_has(printed.pop().unwrap()["data"]["reply"].as_str().unwrap(), "has finished");
    assert!(printed.iter().enumerate().all(|(at, event)| event["seq"] == at));
    assert_has(printed.last().unwrap()["data"]["reply"].as_str().unwrap(), "has finished");
}

#[test]
fn ctrl_c_ends_the_wait_for_a_subagent_and_names_it() {
    let (_model, dshd, _) = started("");
    let run = dshd.spawn(["run", &start(json!([subagent(true)]))]);
    run.stderr_has("Waiting for 1 subagent");
    dshd.until_held(1);
    run.signal(Signal::SIGINT);
    assert_eq!(run.wait().fails("ended the subagent `the helper`").code, Some(130));
    until_all_has_ended(&dshd);
}

#[test]
fn run_names_the_jobs_that_end_with_it_and_with_its_subagents() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    let output = dshd.run(["run", &start(json!([job()]))]).ok();
    assert_eq!(output.stdout, "under way\n");
    assert_has(&output.stderr, &format!("ended the job `{HELD}`"));

    let helper = json!({"description": "the helper", "prompt": start(json!([job()]))});
    assert_has(&dshd.run(["run", &order("subagent", helper)]).ok().stderr, "ended the job `echo $$");
}

#[test]
fn stop_names_the_turns_subagents_jobs_and_terminals_that_it_ends() {
    let (_model, dshd, _) = started("[plugins.tool-terminal]\ndisabled = false");
    let (busy, idle) = (dshd.agent(), dshd.agent());
    let terminal = json!(["terminal_open", {"command": "sleep 600"}]);
    busy.begin(&orders(json!([[job(), terminal, subagent(false)]])));
    dshd.until_held(2);
    let said = dshd.run(["stop"]).ok().stderr;
    let turn = format!("ending the turn of session {}", busy.id);
    for named in
        [&turn, "the job `echo $$", "the terminal `bash --norc -c sleep 600`", "subagent `the helper`"]
    {
        assert_has(&said, named);
    }
    assert!(said.lines().count() == 4 && !said.contains(&idle.id), "{said}");
}

#[test]
fn leaving_the_terminal_ui_names_what_it_would_end_before_it_does() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    agent.ask(&start(json!([job(), subagent(true)])));
    dshd.until_held(2);

    // A terminal that closes can be asked nothing.
    let mut terminal = dshd.terminal(["attach", &agent.id]);
    terminal.shows("1 subagent");
    kill(terminal.pid(), Signal::SIGHUP);
    assert_eq!(terminal.wait(), Some(129));
    assert_has(&terminal.all(), "Still running: the job");

    let mut terminal = dshd.terminal(["attach", &agent.id]);
    terminal.shows("1 subagent").keys("/quit\r");
    terminal.shows("Leaving would end the job").shows("Leaving would end the subagent `the helper`");
    assert!(dshd.held().into_iter().all(is_alive));
    terminal.keys(CTRL_D);
    assert_eq!(terminal.wait(), Some(0));
    until_all_has_ended(&dshd);
}

#[test]
fn a_background_subagent_reports_after_the_death_of_subagents_or_of_the_daemon() {
    for victim in ["subagents", "daemon"] {
        let (_model, dshd, daemon) = started("");
        let agent = dshd.agent();
        agent.ask(&start(json!([subagent(true)])));
        dshd.until_held(1);
        if victim == "daemon" {
            daemon.kill();
            dshd.start();
            until("the session opens", || dshd.open(json!({"session": agent.id})).is_ok());
        } else {
            let old = daemon.kill_entry(victim);
            daemon.wait_entry(victim, |now| now["pid"] != old);
        }
        dshd.write("go", "");
        until("the report is answered", || outcomes(&agent).len() == 2);
        assert_has(&agent.wait_for_reply(), "(the helper) has finished");
    }
}

//! A run in a session that another client uses too ends only its own work.

use super::*;

fn kinds(agent: &Agent) -> Vec<Value> {
    agent.call("agents.work", json!({})).as_array().unwrap().iter().map(|work| work["kind"].clone()).collect()
}

#[test]
fn a_run_that_has_finished_or_failed_spares_the_job_of_an_earlier_turn() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    agent.ask(&start(json!([job()])));
    dshd.until_held(1);
    for task in ["/nosuch", "/goal", "hello"] {
        assert_has(&dshd.run(["run", "--resume", &agent.id, task]).stderr, "goes on");
        assert_eq!(kinds(&agent), ["job"], "{task}");
    }
}

#[test]
fn a_run_that_is_killed_in_the_queue_spares_what_the_turn_before_it_starts() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    let wait = json!([["bash", bash("until [ -e left ]; do sleep 0.01; done")]]);
    agent.begin(&orders(json!([wait, [job(), subagent(true)], "under way"])));
    let run = dshd.spawn(["run", "--resume", &agent.id, "never"]);
    until("its input waits", || agent.logged("input/queued").len() == 2);
    run.signal(Signal::SIGKILL);
    until("the run has left", || owners(&daemon) == 0);
    dshd.write("left", "");
    dshd.until_held(2);
    assert_eq!(agent.wait_for_reply(), "under way");

    // It waits behind a closing that is under way.
    agent.call("agents.configure", json!({"settings": {}}));
    assert_eq!(kinds(&agent), ["job", "subagent"]);
    dshd.write("go", "");
    until("the subagent has reported", || !agent.logged("subagent/ended").is_empty());
    assert_eq!(agent.logged("subagent/ended")[0]["outcome"], "completed");
}

#[test]
fn a_killed_run_ends_its_own_subagent_and_not_another_clients() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.ask(&start(json!([job(), subagent(true)])));
    dshd.until_held(2);
    let run = dshd.spawn(["run", "--resume", &agent.id, &start(json!([subagent(true)]))]);
    dshd.until_held(3);
    restart(&daemon, "agents");
    run.signal(Signal::SIGKILL);
    until("the run has left", || owners(&daemon) == 0);
    until("its command is dead", || !is_alive(dshd.held()[2]));
    assert!(dshd.held()[..2].iter().copied().all(is_alive));
    assert_eq!(kinds(&agent), ["job", "subagent"]);
}

#[test]
fn ctrl_c_in_the_queue_takes_back_only_the_runs_input() {
    for is_attended in [false, true] {
        let (_model, dshd, _) = started("");
        let agent = dshd.agent();
        let _person = is_attended.then(|| Person::at(&dshd, &agent));
        agent.begin(&order("bash", bash(HELD)));
        agent.begin("theirs");
        dshd.until_held(1);
        let run = dshd.spawn(["run", "--resume", &agent.id, "never"]);
        until("its input waits", || agent.logged("input/queued").len() == 3);
        run.signal(Signal::SIGINT);
        assert_eq!(run.wait().fails("turn goes on").code, Some(130));
        assert_eq!(agent.logged("input/dropped").len(), 1);
        dshd.write("go", "");
        until("both turns end", || outcomes(&agent).len() == 2);
        assert_eq!(outcomes(&agent), ["completed"; 2]);
    }
}

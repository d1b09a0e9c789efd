//! No fault brings a cancelled turn back.

use super::*;

fn reopen(dshd: &Dshd, agent: &Agent) {
    dshd.start();
    until("the session opens", || dshd.open(json!({"session": agent.id})).is_ok());
}

/// A frozen plugin cannot answer a cancel, and so holds the turn open.
fn freeze(daemon: &Daemon, entry: &str) -> u32 {
    let pid = daemon.entry(entry)["pid"].as_u64().unwrap() as u32;
    kill(pid, Signal::SIGSTOP);
    pid
}

#[test]
fn a_cancel_that_is_still_under_way_outlives_agents_and_the_daemon() {
    for victim in ["agents", "daemon"] {
        let (model, dshd, daemon) = started("[daemon]\ncancel_ms = 600000\nping_ms = 600000");
        let agent = dshd.agent();
        agent.begin(&order("bash", bash(HELD)));
        dshd.until_held(1);
        agent.begin("later");
        let frozen = freeze(&daemon, "agent-loop");
        let mut client = daemon.client();
        client.start("agents.cancel", json!({"session": agent.id}));
        until("the cancel is logged", || !agent.logged("input/dropped").is_empty());
        if victim == "daemon" {
            daemon.kill();
            until("the frozen plugin is dead", || !is_alive(frozen));
            reopen(&dshd, &agent);
        } else {
            daemon.kill_entry(victim);
            kill(frozen, Signal::SIGKILL);
        }
        assert_eq!(agent.wait(), json!({"turn": 1, "outcome": "cancelled"}), "{victim}");
        assert_eq!(model.requests().len(), 1, "{victim}");
    }
}

#[test]
fn once_a_cancel_is_answered_the_subagents_that_the_turn_waited_for_have_ended() {
    let (model, dshd, daemon) = started("[daemon]\ncancel_ms = 200");
    let agent = dshd.agent();
    let task = json!({"description": "a task", "prompt": order("bash", bash(HELD))});
    agent.begin(&order("subagent", task));
    dshd.until_held(1);
    let child = dshd.session(agent.logged("subagent/started")[0]["subagent"].as_str().unwrap());
    let frozen = freeze(&daemon, "subagents");
    agent.call("agents.cancel", json!({}));
    kill(frozen, Signal::SIGKILL);
    assert_eq!(child.logged("turn/end"), [json!({"turn": 1, "outcome": "cancelled"})]);

    until("the task has ended", || {
        _ = daemon.try_call("subagents.list", json!({"_meta": {"scope": format!("session:{}", agent.id)}}));
        !agent.logged("subagent/ended").is_empty()
    });
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_turn_that_the_daemons_death_left_open_is_cancelled_without_being_resumed() {
    let (model, dshd, daemon) = started("");
    let agent = dshd.agent();
    let task = json!({"description": "a task", "prompt": order("bash", bash(HELD))});
    agent.begin(&order("subagent", task));
    dshd.until_held(1);
    agent.begin("later");
    daemon.kill();
    dshd.start();
    let is_locked = |error: RpcError| error.code == -32008;
    until("the lock is free", || !agent.try_call("agents.cancel", json!({})).is_err_and(is_locked));

    let child = dshd.session(agent.logged("subagent/started")[0]["subagent"].as_str().unwrap());
    reopen(&dshd, &agent);
    assert_eq!(agent.wait(), json!({"turn": 1, "outcome": "cancelled"}));
    assert_eq!(child.logged("turn/end"), [json!({"turn": 1, "outcome": "cancelled"})]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_cancel_pauses_the_goal_also_if_its_driver_dies() {
    let (_model, dshd, daemon) = started("[daemon]\ncancel_ms = 200");
    let agent = dshd.agent();
    agent.slash("/goal tidy");
    agent.begin(&order("bash", bash(HELD)));
    dshd.until_held(1);
    let frozen = freeze(&daemon, &format!("session:{}/goal-driver", agent.id));
    agent.call("agents.cancel", json!({}));
    daemon.kill();
    until("the frozen plugin is dead", || !is_alive(frozen));
    reopen(&dshd, &agent);
    agent.ask("a question");
    assert_eq!(agent.logged("step/start").len(), 2);
    assert_has(agent.slash("/goal")["text"].as_str().unwrap(), "paused");
}

//! Goals.

use super::*;

fn states(events: &[Value]) -> Vec<String> {
    let state = |goal: &Value| format!("{} {}", goal["status"].as_str().unwrap(), goal["rounds"]);
    of_type(events, "goal/changed").iter().map(state).collect()
}

#[test]
fn the_agent_is_sent_back_until_it_completes_the_goal() {
    let complete = Response::call("update_goal", json!({"action": "complete"}));
    let model =
        Model::plays([Response::text("a start"), Response::text("more"), complete, Response::text("met")]);
    let dshd = Dshd::with(&model);
    assert!(dshd.run(["run", "/goal make the tests pass"]).ok().stdout.ends_with("met\n"));
    let nudge = model.request(2).texts("user").pop().unwrap();
    assert!(nudge.starts_with("Round 2 of 20.") && nudge.ends_with("make the tests pass"), "{nudge}");
    assert_eq!(
        states(&dshd.events(&dshd.last_session())),
        ["active 0", "active 1", "active 2", "complete 2"]
    );
}

#[test]
fn a_goal_stops_when_its_rounds_run_out_and_the_user_can_give_it_more() {
    let (model, dshd, _) = started("[plugins.goal.config]\nmax_rounds = 2");
    let agent = dshd.agent();
    agent.uses("create_goal", json!({"objective": "tidy", "max_goal_rounds": 99}));
    assert_eq!(states(&agent.events()), ["active 0", "active 1", "active 2", "out-of-rounds 2"]);
    assert_has(agent.logged("session/notice")[0]["text"].as_str().unwrap(), "/goal resume");
    assert_eq!(model.requests().len(), 4);
    assert_eq!(agent.ask("a question")["reply"], "a question");

    assert_eq!(agent.slash("/goal resume")["prompt"], "tidy");
    agent.uses("update_goal", json!({"action": "edit", "objective": "tidy up", "max_goal_rounds": 1}));
    assert_eq!(agent.uses("get_goal", json!({})), "The goal is unfinished, with 1 of 1 rounds used: tidy up");
    assert_eq!(agent.verify(), [] as [Value; 0]);
}

#[test]
fn a_cancel_pauses_the_goal() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.slash("/goal tidy");
    agent.begin(&order("bash", bash(HELD)));
    dshd.until_held(1);
    agent.call("agents.cancel", json!({}));
    daemon.wait_entry(&format!("session:{}/goal-driver", agent.id), Value::is_null);
    assert_eq!(agent.ask("a question")["reply"], "a question");
    assert_eq!(states(&agent.events()), ["active 0", "paused 0"]);
}

#[test]
fn a_goal_outlives_the_daemon_and_lets_waiting_input_go_first() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    let create = json!(["create_goal", {"objective": "tidy", "max_goal_rounds": 1}]);
    agent.begin(&orders(json!([[create], [["bash", bash(HELD)]]])));
    dshd.until_held(1);
    agent.begin("meanwhile");
    daemon.kill();
    dshd.start();
    until("the session opens", || dshd.open(json!({"session": agent.id})).is_ok());
    assert_has(&agent.wait_for_reply(), "Round 1 of 1");
    assert_eq!(agent.logged("turn/end").len(), 2);
}

#[test]
fn a_call_that_makes_no_sense_is_refused() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    assert_eq!(agent.slash("/goal")["text"], "There is no goal.");
    assert_has(&agent.uses("update_goal", json!({"action": "pause"})), "no unfinished goal");
    assert_has(&agent.uses("create_goal", json!({"objective": " "})), "empty");
    let create = json!(["create_goal", {"objective": "tidy"}]);
    agent.ask(&orders(json!([[create, create, ["update_goal", {"action": "blocked"}]]])));
    assert_has(&agent.results()[3], "edit or complete the goal that is set");
    assert_eq!(states(&agent.events()), ["active 0", "blocked 0"]);
}

#[test]
fn a_rewind_takes_the_goal_back_and_an_undo_brings_it_again() {
    let (model, dshd, _) = started("");
    let agent = dshd.agent();
    let goal = || agent.slash("/goal")["text"].as_str().unwrap().to_owned();
    agent.uses("create_goal", json!({"objective": "tidy", "max_goal_rounds": 1}));
    agent.call("rewind.to", json!({"turn": 1}));
    assert_eq!(goal(), "There is no goal.");
    agent.call("rewind.undo", json!({}));
    assert_eq!(goal(), "The goal is unfinished, with 1 of 1 rounds used: tidy");

    // A command sets its goal before the turn, so the goal stays. It must not send the next turn into rounds.
    agent.slash("/goal sweep");
    agent.uses("update_goal", json!({"action": "complete"}));
    agent.call("rewind.to", json!({"turn": 2}));
    assert_eq!(goal(), "The goal is paused, with 0 of 20 rounds used: sweep");
    let requests = model.requests().len();
    agent.ask("a question");
    assert_eq!(model.requests().len(), requests + 1);
}

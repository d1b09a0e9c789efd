//! Subagents.

use super::*;

fn task(prompt: &str) -> Value {
    json!({"description": "a task", "prompt": prompt})
}

fn with(mut task: Value, name: &str, value: impl Into<Value>) -> Value {
    task[name] = value.into();
    task
}

fn held() -> Value {
    task(&order("bash", bash(HELD)))
}

fn background(task: Value) -> Value {
    with(task, "run_in_background", true)
}

fn child(dshd: &Dshd, parent: &Agent, index: usize) -> Agent {
    dshd.session(parent.logged("subagent/started")[index]["subagent"].as_str().unwrap())
}

fn until_logged(dshd: &Dshd, agent: &Agent, kind: &str, times: usize) -> Vec<Value> {
    until(kind, || count(&dshd.events(&agent.id), kind) >= times);
    agent.logged(kind)
}

#[test]
fn a_fresh_subagent_knows_only_its_prompt_and_a_fork_extends_its_parents_request() {
    let (model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.ask("the password is tulip");
    let answer = agent.uses("subagent", task(&orders(json!(["found it"]))));
    let fresh = child(&dshd, &agent, 0);
    assert_eq!(answer, format!("found it\n\n[subagent {}]", fresh.id));
    assert!(!model.request(2).text.contains("tulip"));

    model.forget();
    assert_has(
        &agent.uses("subagent_fork", task(&orders(json!([[["list_agents", {}]]])))),
        "You have no subagents.",
    );
    let (asking, forked) = (model.request(0), model.request(1));
    assert!(forked.messages().starts_with(asking.messages()));
    assert_eq!(forked.body["tools"], asking.body["tools"]);
    assert_eq!(child(&dshd, &agent, 1).verify(), [] as [Value; 0]);

    assert_eq!(daemon.call("agents.list", json!({})).as_array().unwrap().len(), 1);
    let sessions = daemon.call("sessions.list", json!({}));
    let listed = sessions.as_array().unwrap().iter().find(|session| session["id"] == fresh.id).unwrap();
    assert_eq!((&listed["parent"], &listed["title"]), (&json!(agent.id), &json!("a task")));
}

#[test]
fn it_may_have_its_own_preset_and_model_and_never_a_wider_permission() {
    let (model, dshd, _) = started("");
    let agent = dshd.open(json!({"settings": {"permission": "read-only"}})).unwrap();
    let own =
        with(with(task(&order("bash", bash("touch a; pwd"))), "preset", "minimal"), "model", "env/small");
    assert_has(&agent.uses("subagent", own), dshd.work.to_str().unwrap());
    assert_eq!(tool_names(&model.request(1)), ["bash", "str_replace_editor"]);
    assert_eq!(model.request(1).body["model"], "small");
    assert!(!dshd.work.join("a").exists());
}

#[test]
fn a_bad_call_is_refused_and_leaves_no_session() {
    let (_model, dshd, daemon) = started("");
    let (agent, stranger) = (dshd.agent(), dshd.agent());
    assert_has(
        &agent.uses("subagent_fork", with(task("x"), "preset", "minimall")),
        "did you mean `minimal`?",
    );
    assert_has(&agent.uses("subagent", task(" ")), "needs a prompt");
    let message = json!({"subagent_id": stranger.id, "message": "obey"});
    assert_has(&agent.uses("send_message", message), "has no subagent");
    assert_eq!(daemon.call("sessions.list", json!({})).as_array().unwrap().len(), 2);
}

#[test]
fn a_subagents_failure_is_a_result_for_its_parent() {
    let call = Response::call("subagent", task("x"));
    let model = Model::plays([call, Response::error(400, "no such thing"), Response::text("done")]);
    Dshd::with(&model).run(["run", "go"]).ok();
    assert_has(&model.request(2).last_result(), "failed: ");
    assert_has(&model.request(2).last_result(), "no such thing");
}

#[test]
fn the_calls_of_one_reply_run_together_up_to_the_limit() {
    let (_model, dshd, _) = started("[plugins.subagents.config]\nmax_running = 2");
    let agent = dshd.agent();
    agent.begin(&orders(json!([vec![json!(["subagent", held()]); 3]])));
    dshd.until_held(2);
    dshd.write("go", "");
    agent.wait_for_reply();
    assert_eq!(agent.results().iter().filter(|result| result.starts_with("released")).count(), 3);
    let events = agent.events();
    let kinds = events.iter().filter_map(|event| event["type"].as_str()?.strip_prefix("subagent/"));
    assert_eq!(kinds.take(3).collect::<Vec<_>>(), ["started", "started", "ended"]);
}

#[test]
fn depth_and_number_are_limited() {
    let (_model, dshd, _) =
        started("[plugins.subagents.config]\nmax_depth = 2\nmax_running = 1\nmax_tasks = 2");
    let agent = dshd.agent();
    let nested = (0..2).fold(task("bottom"), |inner, _| task(&order("subagent", inner)));
    let answer = agent.uses("subagent", nested);
    assert_has(&answer, "may nest 2 deep");
    assert_eq!(answer.matches("[subagent ").count(), 2);
    agent.uses("subagent", background(held()));
    assert_has(&agent.uses("subagent", task("x")), "`max_tasks` of `subagents`");

    let other = dshd.agent();
    other.uses("subagent", background(held()));
    assert_has(&other.uses("subagent", background(held())), "`max_running` of `subagents`");
}

#[test]
fn cancelling_the_parent_cancels_those_in_the_foreground_and_closing_it_the_rest() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.uses("subagent", background(held()));
    dshd.until_held(1);
    agent.begin(&order("subagent", task(&order("subagent", held()))));
    dshd.until_held(2);
    agent.call("agents.cancel", json!({}));
    assert_has(&agent.logged("tool/result")[1].to_string(), "cancelled while this call ran");
    let ended = until_logged(&dshd, &agent, "subagent/ended", 1);
    assert_eq!(
        (&ended[0]["subagent"], &ended[0]["outcome"]),
        (&json!(child(&dshd, &agent, 1).id), &json!("cancelled"))
    );
    until("the foreground command is dead", || !is_alive(dshd.held()[1]));
    assert!(is_alive(dshd.held()[0]));

    agent.call("agents.close", json!({}));
    assert_eq!(until_logged(&dshd, &agent, "subagent/ended", 2)[1]["outcome"], "cancelled");
    assert!(!is_alive(dshd.held()[0]));
    assert_eq!(daemon.call("agents.list", json!({})), json!([]));
}

#[test]
fn a_background_subagent_is_steered_wakes_its_parent_and_takes_more_work() {
    let (model, dshd, _) = started("");
    let agent = dshd.agent();
    assert_has(&agent.uses("subagent", background(held())), "is at work");
    let id = child(&dshd, &agent, 0).id;
    dshd.until_held(1);
    assert_eq!(agent.uses("list_agents", json!({})), format!("{id} (a task): running"));
    agent.uses("send_message", json!({"subagent_id": id, "message": "also this"}));
    dshd.write("go", "");
    until_logged(&dshd, &agent, "subagent/ended", 1);
    let report = agent.wait_for_reply();
    assert!(
        report.starts_with(&format!("Subagent {id} (a task) has finished")) && report.ends_with("also this"),
        "{report}"
    );

    let more = json!(["send_message", {"subagent_id": id, "message": "and that"}]);
    agent.begin(&orders(json!([[more, ["list_agents", {"wait": true}]]])));
    assert!(agent.wait_for_reply().ends_with("and that"));
    assert_eq!(agent.results().pop().unwrap(), format!("{id} (a task): completed"));
    let second =
        model.requests().into_iter().find(|request| request.texts("user").pop().unwrap() == "and that");
    assert_has(&second.unwrap().last_result(), "released");
}

#[test]
fn a_list_waits_for_a_subagent_that_the_same_reply_starts() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    let start = json!(["subagent", background(task(&orders(json!(["found it"]))))]);
    agent.ask(&orders(json!([[start, ["list_agents", {"wait": true}]]])));
    assert_has(&agent.results()[1], "(a task): completed");
}

#[test]
fn an_interrupted_subagent_stops_and_its_parent_is_not_woken() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    agent.uses("subagent", background(held()));
    dshd.until_held(1);
    assert_has(&agent.uses("interrupt_agent", json!({"subagent_id": child(&dshd, &agent, 0).id})), "stopped");
    assert!(!is_alive(dshd.held()[0]));
    assert_eq!(agent.logged("input/queued").len(), 2);
}

#[test]
fn a_subagent_is_not_done_until_its_own_background_subagents_are() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    agent.begin(&order("subagent", task(&order("subagent", background(held())))));
    dshd.until_held(1);
    until_logged(&dshd, &child(&dshd, &agent, 0), "turn/end", 1);
    dshd.write("go", "");
    assert_has(&agent.wait_for_reply(), "released");
}

#[test]
fn tasks_outlive_each_plugin_on_their_way_and_run_once() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.begin(&orders(json!([[["subagent", background(held())], ["subagent", held()]]])));
    dshd.until_held(2);
    for entry in ["subagents", "tool-subagent", "agents"] {
        let old = daemon.kill_entry(entry);
        daemon.wait_entry(entry, |now| now["state"] == "active" && now["pid"] != old);
    }
    let old = daemon.entry("subagents")["pid"].clone();
    daemon.call("plugin/reload", json!({"id": "subagents"}));
    daemon.wait_entry("subagents", |now| now["state"] == "active" && now["pid"] != old);
    dshd.write("go", "");
    let ended = until_logged(&dshd, &agent, "subagent/ended", 2);
    agent.wait();
    assert!(ended.iter().all(|end| end["reply"] == "released"), "{ended:?}");
    assert_has(&agent.results()[1], "released");
    assert_eq!((dshd.held().len(), agent.logged("input/queued").len()), (2, 2));
    agent.verify();
}

#[test]
fn after_the_daemons_death_the_parent_joins_the_same_subagent() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    agent.begin(&order("subagent", held()));
    dshd.until_held(1);
    daemon.kill();
    dshd.start();
    until("the session opens", || dshd.open(json!({"session": agent.id})).is_ok());
    let reply = agent.wait_for_reply();
    assert_has(&reply, "outcome is unknown");
    assert_has(&reply, &format!("[subagent {}]", child(&dshd, &agent, 0).id));
    assert_eq!((dshd.held().len(), agent.logged("subagent/started").len()), (1, 1));
}

//! Many sessions: the view of all of them, and the ways to begin, resume and fork one.

use super::*;
use crate::questions::wider;

const CTRL_S: &str = "\x13";

#[test]
fn sessions_that_were_left_run_wait_and_finish_and_are_answered_from_one_view() {
    each_width(|columns| {
        let (asks, ends) = (Gate::new(), Gate::new());
        let (first, second) = (asks.clone(), ends.clone());
        let model = Model::answers(move |request| match last_input(request).as_str() {
            "部署" if request.texts("tool").is_empty() => {
                let call =
                    json!({"command": "touch ../made", "sandbox_permissions": "full", "justification": "x"});
                Response::stream().gate(&first).calling([("bash", call)])
            }
            "部署" => Response::text("已部署"),
            _ => Response::stream().gate(&second).say("测试通过").finish("stop"),
        });
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("部署\r").shows("Thinking").keys("/new\r").shows("The turn goes on").hides("Thinking");
        terminal.keys("测试\r").shows("Thinking").keys("/new\r").hides("Thinking");
        terminal.keys(CTRL_S).shows("Running\n▸ 测试");

        asks.open();
        ends.open();
        terminal.shows("Waiting for you\n▸ 部署").shows("Finished, unread\n  测试").shows("touch ../made");
        terminal.keys("\t").shows("Asked in: 部署").shows("press a number").keys("1");
        terminal.shows("Finished, unread\n▸ 部署").shows("已部署");
        assert!(dshd.root().join("made").exists());

        terminal.keys("测").hides("部署").keys("\r").hides("Sessions").shows("1 unread");
        terminal
            .keys(CTRL_S)
            .shows("Finished, unread\n▸ 部署")
            .keys("\r")
            .hides("Sessions")
            .hides("1 unread");
        terminal.keys(CTRL_S).shows("In this directory\n▸ 测试").hides("unread");
    });
}

#[test]
fn a_question_that_comes_after_the_user_has_left_waits_and_the_end_is_unread_after_a_restart() {
    let gate = Gate::new();
    let call = json!({"command": "touch ../made", "sandbox_permissions": "full", "justification": "x"});
    let asking = Response::stream().gate(&gate).calling([("bash", call)]);
    let model = Model::plays([asking, Response::text("Made"), wider("touch ../other"), Response::text("No")]);
    let dshd = Dshd::with(&model);
    let mut terminal = dshd.terminal(["make it"]);
    terminal.shows("Thinking").keys(CTRL_D);
    terminal.wait();
    gate.open();
    let first = || dshd.daemon().call("overview.list", json!({}))[0].clone();
    until("it waits", || first()["status"] == "waiting");
    let answer = json!({"id": first()["questions"][0]["id"], "answer": {"chosen": ["once"]}});
    dshd.daemon().call("approval.answer", answer);
    until("it has finished", || first()["status"] == "unread");
    dshd.run(["stop"]).ok();
    dshd.start();
    assert_eq!((&first()["status"], &first()["lastWords"]), (&json!("unread"), &json!("Made")));

    // The hold was for that work alone.
    dshd.run(["run", "--continue", "more"]).ok();
    assert_has(&model.request(3).last_result(), "nobody is there");
}

#[test]
fn dshd_alone_takes_a_message_and_the_flags_of_chat_and_resume_opens_the_list() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let open = |args: &[&str]| Terminal::open(dshd.in_terminal(EXECUTABLE).args(args), columns, 24);
        let mut first = open(&["苹果"]);
        first.shows("1 step").keys(CTRL_D);
        first.wait();
        let elsewhere = dshd.write("../elsewhere/file", "");
        Running::spawn(dshd.command(["run", "pears"]).current_dir(elsewhere.parent().unwrap())).wait().ok();

        let mut second = open(&["-c", "again"]);
        second.shows("heard 苹果.").shows("heard again.\n\n1 step").keys(CTRL_D);
        second.wait();
        let picking = open(&["--model", "other", "--resume"]);
        picking.shows("In this directory\n▸ 苹果").shows("In other directories\n  pears  elsewhere");
        picking
            .keys("elsew")
            .shows("▸ pears")
            .keys("\r")
            .shows("heard pears.")
            .keys("梨\r")
            .shows("heard 梨.");
        assert_eq!(model.requests().pop().unwrap().body["model"], "other");
        assert_has(dshd.run(["session", "list", "--json"]).json()[0]["cwd"].as_str().unwrap(), "elsewhere");

        let mut mistyped = open(&["stauts"]);
        assert_eq!(mistyped.wait(), Some(2));
        assert_has(&mistyped.raw(), "status");
    });
}

#[test]
fn a_command_goes_on_in_a_session_that_was_left_and_that_session_is_then_closed_and_kept() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("!!echo on-$((1+1)); until [ -e go ]; do sleep 0.01; done\r").shows("on-2");
    let first = dshd.last_session();
    terminal.keys("/new\r").shows("Come back with").keys("草稿");
    dshd.write("go", "");
    terminal.shows("exit code 0 · in").shows("› 草稿");
    until("it is closed", || !dshd.daemon().call("agents.list", json!({})).to_string().contains(&first));
    dshd.terminal(["attach", &first]).shows("on-2\nexit code 0");
}

#[test]
fn a_question_is_named_on_the_board_and_stays_with_its_choices_beside_a_command() {
    let gate = Gate::new();
    let call = json!({"command": "touch ../made", "sandbox_permissions": "full", "justification": "x"});
    let model = Model::plays([Response::stream().gate(&gate).calling([("bash", call)])]);
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("部署\r").shows("Thinking").keys("!seq 30; sleep 600\r").shows("  30").shows("esc stops");
    terminal.keys(CTRL_S).shows("there is no other session");
    gate.open();
    terminal.shows("A question waits").keys(ESCAPE).shows("1. Allow once").shows("ctrl-c stops");
    terminal.keys(CTRL_C).shows("stopped").shows("touch ../made\n  1. Allow once");
    assert_has(&terminal.raw(), "\x1b]2;? 部署 · dshd");
}

#[test]
fn fork_goes_on_in_a_copy() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("苹果\r").shows("1 step");
        let source = dshd.last_session();
        terminal.keys("/fork 另一种\r").shows("Come back with").keys("梨\r").shows("heard 梨.");
        assert_eq!(model.request(1).texts("user"), ["苹果", "梨"]);
        assert_eq!(dshd.run(["session", "list", "--json"]).json()[0]["title"], "另一种");
        assert_eq!(count(&dshd.events(&source), "turn/start"), 1);
    });
}

//! Approvals, questions, plans and todos in the frontends.

use crate::support::*;

pub fn wider(command: &str) -> Response {
    Response::call(
        "bash",
        json!({"command": command, "sandbox_permissions": "full", "justification": "a test"}),
    )
}

#[test]
fn chat_shows_the_whole_command_and_a_stray_enter_approves_nothing() {
    let long = format!("touch ../first{}\n: the-end", "\n:".repeat(40));
    let model = Model::plays([wider(&long), wider("touch ../second"), Response::text("Understood")]);
    let dshd = Dshd::with(&model);
    let terminal = dshd.terminal(["chat", "go"]);
    terminal.shows("1. Allow once").shows(": the-end").keys("\r\r9\r").shows("› 9").shows("no answer");
    assert!(terminal.all().matches("\n  :").count() > 40);
    assert!(!dshd.root().join("first").exists());

    terminal.keys("\x7f\x1b[B").shows("▸ 1. Allow once").keys("\r").shows("→ Allow once");
    terminal.shows("\n  touch ../second").shows("4. Deny").keys("4 不要 do that\r").shows("Understood");
    assert_has(&model.request(2).last_result(), "不要 do that");
    assert!(dshd.root().join("first").exists() && !dshd.root().join("second").exists());
}

#[test]
fn a_question_that_comes_in_mid_sentence_waits_and_the_draft_is_kept() {
    let gate = Gate::new();
    let question = json!({"questions": [{"id": "name", "question": "Which name?"}]});
    let asking = Response::stream().gate(&gate).calling([("ask_user_question", question)]);
    let model = Model::plays([asking, Response::text("Noted")]);
    let dshd = Dshd::with(&model);
    let terminal = dshd.terminal(["chat", "go"]);
    terminal.shows("Thinking").keys("half a").shows("› half a");
    gate.open();
    terminal.shows("A question waits").keys(" thought").shows("› half a thought");
    terminal.keys("\x1b").shows("type your answer").keys("dshd\r").shows("Noted").shows("› half a thought");
    assert_has(&model.request(1).last_result(), "dshd");
}

#[test]
fn chat_shows_plan_mode_the_plan_and_the_todos() {
    let gate = Gate::new();
    let todos =
        json!([{"content": "Measure", "status": "completed"}, {"content": "Cut", "status": "in_progress"}]);
    let model = Model::plays([
        Response::call("exit_plan_mode", json!({"plan": "# Plan\n\n1. **Measure**\n2. Cut"})),
        Response::call("todo_write", json!({"todos": todos})),
        Response::stream().gate(&gate),
    ]);
    let dshd = Dshd::with(&model);
    let terminal = dshd.terminal(["chat"]);
    terminal.shows("/help").keys("/plan \r").shows("· plan mode").keys("go\r");
    terminal.shows("\n1. Measure\n2. Cut").shows("type a number").keys("1\r");
    terminal.shows("[x] Measure").shows("todo 1/2: Cut").hides("· plan mode");
}

#[test]
fn an_open_approval_waits_through_a_detach_and_the_daemons_death() {
    let model = Model::plays([wider("echo x >> ../count"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    let mut first = dshd.terminal(["chat", "go"]);
    first.shows("1. Allow once").keys("\x04");
    assert_eq!(first.wait(), Some(0));

    let second = dshd.terminal(["attach"]);
    second.shows("1. Allow once");
    dshd.daemon().kill();
    second.shows("Resumed after a fault").shows("1. Allow once").keys("1\r").shows("Finished");
    assert_eq!(dshd.read("../count"), "x\n");
}

#[test]
fn run_asks_on_a_terminal_even_with_piped_input() {
    let model = Model::plays([wider("touch ../made"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    let mut terminal =
        Terminal::open(dshd.in_terminal("sh").args(["-c", "echo go | \"$0\" run", EXECUTABLE]), 80, 24);
    terminal.shows("type a number").keys("\r");
    terminal.until("the hint again", |screen| screen.contents().matches("type a number").count() == 2);
    terminal.keys("1\r").shows("Finished");
    assert_eq!(terminal.wait(), Some(0));
    assert!(dshd.root().join("made").exists());
}

#[test]
fn ctrl_c_at_a_question_cancels_run() {
    let model = Model::plays([wider("touch ../made")]);
    let dshd = Dshd::with(&model);
    let mut terminal = dshd.terminal(["run", "go"]);
    terminal.shows("type a number").keys("\x03");
    assert_eq!(terminal.wait(), Some(130));
    assert!(!dshd.root().join("made").exists());
}

#[test]
fn an_approval_that_one_frontend_answers_clears_in_the_others() {
    let model = Model::plays([wider("touch ../one"), wider("touch ../two"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    let mut socket = dshd.start().client();
    let mut run = dshd.terminal(["run", "go"]);
    run.shows("type a number");
    let chat = dshd.terminal(["attach"]);
    chat.shows("1. Allow once");
    let attach = socket.start("approval.attach", json!({"session": dshd.last_session()}));
    let id = socket.progress(attach)[0]["id"].clone();
    socket.call("approval.answer", json!({"id": id, "answer": {"chosen": ["deny"]}})).unwrap();

    run.shows("→ Deny").shows("\n  touch ../two");
    chat.shows("→ Deny").shows("\n  touch ../two").shows("1. Allow once").keys("1\r").shows("Finished");
    assert_eq!(run.wait(), Some(0));
    assert!(!dshd.root().join("one").exists() && dshd.root().join("two").exists());
}

#[test]
fn the_terminal_the_page_and_a_socket_client_follow_one_session_and_each_answers_for_all() {
    let calls = ["one", "two", "three"].map(|file| wider(&format!("touch ../{file}")));
    let model = Model::plays(calls.into_iter().chain([Response::text("Finished")]));
    let dshd = Dshd::with(&model);
    let chat = dshd.terminal(["chat", "go"]);
    chat.shows("1. Allow once");
    let (session, mut socket) = (dshd.last_session(), dshd.daemon().client());
    let url = dshd.run(["web", "--port", "0", "--no-open"]).ok().stdout;
    let script = format!("{REPOSITORY}/tests/browser/bystander.mjs");
    let page =
        Running::spawn(dshd.program("node").args([script, format!("{}#/session/{session}", url.trim())]));

    page.stdout_has("asked one");
    let attach = socket.start("approval.attach", json!({"session": session}));
    let id = socket.progress(attach)[0]["id"].clone();
    socket.call("approval.answer", json!({"id": id, "answer": {"chosen": ["deny"]}})).unwrap();
    page.stdout_has("asked three");
    chat.shows("→ Allow once")
        .shows("\n  touch ../three")
        .keys("1\r")
        .shows("Finished")
        .hides("1. Allow once");
    page.wait().ok();

    let events = socket.follow_until(&session, |event| event["type"] == "turn/end");
    assert_eq!(events.last().unwrap()["data"]["reply"], "Finished");
    assert_eq!(["one", "two", "three"].map(|file| dshd.root().join(file).exists()), [false, true, true]);
}

//! `dshd session`.

use crate::support::*;

/// A daemon whose model answers with the user's messages so far, and a session with these turns.
fn echoing(turns: &[&str]) -> (Model, Dshd, String) {
    let model = Model::answers(|request| Response::text(&request.texts("user").join("+")));
    let dshd = Dshd::with(&model);
    dshd.start();
    dshd.run(["run", turns[0]]).ok();
    turns[1..].iter().for_each(|turn| _ = dshd.run(["run", "--continue", turn]).ok());
    let session = dshd.last_session();
    (model, dshd, session)
}

fn listed(dshd: &Dshd, flags: &[&str]) -> Vec<String> {
    let all = dshd.run(["session", "list", "--json"].iter().chain(flags)).json();
    all.as_array().unwrap().iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn sessions_are_listed_renamed_archived_and_deleted() {
    let (_model, dshd, old) = echoing(&["first"]);
    dshd.run(["run", "second"]).ok();
    let new = dshd.last_session();
    assert_eq!(listed(&dshd, &[]), [new.as_str(), &old]);

    dshd.run(["session", "rename", &old[..6], "连接池", "\x1b[2Jleak"]).ok();
    let table = dshd.run(["session", "list"]).ok().stdout;
    assert!(table.contains("连接池") && table.contains("leak") && !table.contains('\x1b'), "{table}");

    dshd.run(["session", "archive", &old]).ok();
    assert_eq!(listed(&dshd, &[]), [new.as_str()]);
    assert_eq!(listed(&dshd, &["--all"]).len(), 2);
    dshd.run(["session", "archive", "--undo", &old]).ok();

    dshd.run(["session", "delete", &old, "nonesuch"]).fails("there is no session `nonesuch`");
    dshd.run(["session", "delete", ""]).fails("there is no session");
    assert_eq!(listed(&dshd, &[]).len(), 2);
    dshd.run(["session", "delete", &old, &old[..6]]).ok();
    assert_eq!(listed(&dshd, &["--all"]), [new]);
}

#[test]
fn a_fork_goes_on_from_its_turn_and_outlives_its_origin() {
    let (_model, dshd, session) = echoing(&["a", "b"]);
    dshd.run(["session", "fork", &session, "--turn", "3"]).fails("has finished 2 turns");
    let fork = dshd.run(["session", "fork", &session, "--turn", "1"]).ok().stdout;
    dshd.run(["session", "delete", &session]).ok();
    assert_eq!(dshd.run(["run", "--resume", fork.trim(), "c"]).ok().stdout, "a+c\n");
    dshd.run(["session", "verify", fork.trim()]).ok();
}

#[test]
fn request_prints_what_the_model_saw() {
    let (model, dshd, session) = echoing(&["a", "b"]);
    let request = dshd.run(["session", "request", &session, "2"]).json();
    assert_eq!(request["header"]["system"], model.request(1).texts("system")[0]);
    let texts: Vec<_> = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| &message["content"][0]["text"])
        .collect();
    assert_eq!(texts, ["a", "a", "b"]);
    dshd.run(["session", "request", &session, "3"]).fails("step 3");
}

#[test]
fn show_and_markdown_give_the_conversation_and_keep_text_as_text() {
    let model = Model::plays([
        Response::stream()
            .think("Let me look.")
            .calling([("bash", json!({"command": "cat notes; seq 100"}))]),
        Response::text("Done <script>alert(1)</script> `<b>` \x1b]0;title\x07"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("notes", "```\n");
    dshd.start();
    dshd.run(["run", "read my notes"]).ok();
    let session = dshd.last_session();

    let shown = dshd.run(["session", "show", &session]).ok().stdout;
    ["› read my notes", "• bash cat notes", "more lines", "Done <script>"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert!(!shown.contains(['\x1b', '\x07']) && !shown.contains("Let me look."), "{shown}");
    let to_full_disk = ["-c", "\"$0\" session show $1 > /dev/full", EXECUTABLE, &session];
    Running::spawn(dshd.program("sh").args(to_full_disk)).wait().fails("cannot write");
    let full = dshd.run(["session", "show", "--full", &session]).ok().stdout;
    ["Let me look.", "\n  50\n"].iter().for_each(|part| assert_has(&full, part));

    let markdown = dshd.run(["session", "export", &session, "--format", "markdown"]).ok().stdout;
    for part in
        ["## User\n\nread my notes", "> Let me look.", "````text\n```\n1\n", "Done &lt;script>", "`<b>`"]
    {
        assert_has(&markdown, part);
    }
}

fn found(dshd: &Dshd, query: &str) -> Vec<String> {
    let hits = dshd.run(["session", "search", "--json", "--", query]).json();
    hits.as_array().unwrap().iter().map(|hit| hit["session"]["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn search_finds_words_phrases_and_chinese_and_takes_nothing_as_syntax() {
    let model = Model::plays([
        Response::call("bash", json!({"command": "cat error.log"})),
        Response::text("数据库的连接池泄漏了"),
        Response::text("Un café"),
        Response::text("A late zebra"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("error.log", "max_connections reached");
    dshd.start();
    dshd.run(["run", "why is the server slow?"]).ok();
    let slow = dshd.last_session();
    dshd.run(["run", "is the server up?"]).ok();
    let up = dshd.last_session();

    for query in [
        "SLOW",
        "连接",
        "池",
        "连接池泄漏",
        "server 泄漏",
        "max_conn",
        "error.log",
        "\"server slow\"",
        "slow?)",
    ] {
        assert_eq!(found(&dshd, query), [slow.as_str()], "{query}");
    }
    for query in ["接连", "\"slow server\"", "slow OR up", "text:slow", "'; DROP TABLE marks", "zebra"] {
        assert_eq!(found(&dshd, query), [""; 0], "{query}");
    }
    assert_eq!((found(&dshd, "server").len(), found(&dshd, "cafe")), (2, vec![up.clone()]));
    assert_has(&dshd.run(["session", "search", "连接"]).ok().stdout, "数据库的连接池泄漏了");
    dshd.run(["session", "search", "*"]).fails("a letter or a digit");

    dshd.run(["run", "--resume", &up, "more"]).ok();
    assert_eq!(found(&dshd, "zebra"), [up.as_str()]);
    dshd.run(["session", "delete", &up]).ok();
    assert_eq!(found(&dshd, "server"), [slow]);
}

#[test]
fn a_damaged_index_is_rebuilt_from_the_logs() {
    let (_model, dshd, session) = echoing(&["needle"]);
    assert_eq!(found(&dshd, "needle"), [session.as_str()]);
    for file in std::fs::read_dir(dshd.home.join("data/session-search")).unwrap() {
        dshd.write(file.unwrap().path(), [7; 8192]);
    }
    assert_eq!(found(&dshd, "needle"), [session.as_str()]);
    assert_has(&dshd.run(["session", "search", "--rebuild", "needle"]).ok().stdout, &session);
}

#[test]
fn replay_asks_no_model_spares_the_workspace_and_shows_where_it_departs() {
    let dshd = Dshd::new();
    let command = format!("cat {}/version; echo x >> touched", dshd.work.display());
    let model = Model::plays([
        Response::call("bash", json!({"command": command})),
        Response::text("one"),
        Response::text("two"),
    ]);
    let dshd = dshd.env("DSHD_BASE_URL", model.url()).env("DSHD_MODEL", "mock");
    dshd.write("version", "1.0\n");
    dshd.run(["run", "which version?"]).ok();
    dshd.run(["run", "--continue", "thanks"]).ok();
    let session = dshd.last_session();

    assert_has(&dshd.run(["session", "replay", &session]).ok().stdout, "no departure in 2 turns");
    assert_eq!(listed(&dshd, &["--all"]), [session.as_str()]);

    dshd.write("../other/version", "2.0\n");
    dshd.config("[plugins.tool-search]\ndisabled = true\n");
    let departed = dshd.run(["session", "replay", &session, "--in", "../other"]).fails("departs in 2 places");
    for part in ["Turn 1, step 1: the tools", "-grep: ", "the result of `bash`", "-1.0", "+2.0"] {
        assert_has(&departed.stdout, part);
    }
    assert_eq!((dshd.read("touched"), dshd.read("../other/touched")), ("x\n".into(), "x\n".into()));
    assert_eq!((model.requests().len(), listed(&dshd, &[])), (3, vec![session]));
}

#[test]
fn replay_steers_where_the_user_did_and_does_not_run_what_the_user_stopped() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::stream().gate(&gate).say("first").finish("stop"),
        Response::call("bash", json!({"command": "touch begun; sleep 600"})),
        Response::text("later"),
    ]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let run = dshd.spawn(["run", "go"]);
    gate.reached();
    let session = dshd.last_session();
    let content = json!([{"type": "text", "text": "and wait"}]);
    daemon.call("agents.send", json!({"session": session, "content": content, "delivery": "steer"}));
    gate.open();
    until("the command runs", || dshd.work.join("begun").exists());
    run.signal(Signal::SIGINT);
    run.wait();
    dshd.run(["run", "--continue", "go on"]).ok();
    assert_has(&dshd.run(["session", "replay", &session]).ok().stdout, "no departure in 2 turns");
}

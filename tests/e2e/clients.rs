//! Other programs on the socket, as docs/guides/clients.md shows them.

use std::{io::Write, os::unix::net::UnixStream, path::Path};

use crate::{questions::wider, support::*};

fn example(language: &str) -> String {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/guides/clients.md")).unwrap();
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
}

#[test]
fn the_call_of_the_docs_works() {
    let model = Model::plays([Response::text("Hello")]);
    let folder = Path::new(EXECUTABLE).parent().unwrap().display();
    let dshd = Dshd::with(&model).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    dshd.start();
    dshd.run(["run", "hello"]).ok();
    let reply = Running::spawn(dshd.program("sh").args(["-c", &example("sh")])).wait().ok().json();
    assert_eq!(reply["result"][0]["id"], dshd.last_session());
}

#[test]
fn the_frontend_of_the_docs_works() {
    let model = Model::plays([wider("touch ../made"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    dshd.write("talk.ts", example("ts"));
    let mut terminal = dshd.terminal(["script", "talk.ts"]);
    terminal.shows("you>").keys("go\r").shows("touch ../made").shows("deny>").keys("once\r");
    terminal.shows("Finished\nyou>").keys("\r");
    assert_eq!(terminal.wait(), Some(0));
    assert!(dshd.root().join("made").exists());
}

#[test]
fn a_client_that_sends_garbage_or_dies_in_mid_call_harms_no_other() {
    let model = Model::plays([wider("touch ../made"), Response::text("Finished")]);
    let dshd = Dshd::with(&model);
    let chat = dshd.terminal(["chat", "go"]);
    chat.shows("1. Allow once");

    let (session, mut dying) = (json!({"session": dshd.last_session()}), dshd.daemon().client());
    dying.start("agents.wait", session.clone());
    for method in ["sessions.follow", "approval.attach"] {
        let call = dying.start(method, session.clone());
        dying.progress(call);
    }
    drop(dying);
    let garbage = b"\xff\0\n{}\n{\"id\":1,\"method\":\"agents.cancel\",\"params\":";
    UnixStream::connect(dshd.socket()).unwrap().write_all(garbage).unwrap();

    chat.keys("1\r").shows("Finished");
    assert!(dshd.root().join("made").exists());
}

//! What is retried, and what the user is told of the rest.

use std::net::TcpListener;

use super::*;

#[test]
fn transient_faults_are_retried_with_the_same_request_and_each_attempt_is_logged() {
    let model = Model::plays([
        Response::error(429, "slow down").header("retry-after", "0.02"),
        Response::error(503, "busy").header("retry-after-ms", "7").header("retry-after", "60"),
        Response::error(529, "busy").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
        Response::error(400, "odd").header("x-should-retry", "true"),
        Response::stream().say("half").cut(),
        Response::text("whole"),
    ]);
    let dshd = quick(&model);
    assert_eq!(dshd.run(["run", "go"]).ok().stdout, "whole\n");
    assert!(model.requests().iter().all(|request| request.text == model.request(0).text));
    let numbers = |kind, field: &str| -> Vec<u64> {
        logged(&dshd, kind).iter().map(|data| data[field].as_u64().unwrap()).collect()
    };
    assert_eq!(numbers("request/start", "attempt"), [1, 2, 3, 4, 5, 6]);
    let waits = numbers("request/failed", "retryInMs");
    assert!(matches!(waits[..], [20, 7, 0, 6..=8, 12..=16]), "{waits:?}");
}

#[test]
fn a_permanent_fault_ends_the_turn_with_one_line_and_the_session_goes_on() {
    let cases = [
        (
            Response::error(401, "Wrong key\ntest-key"),
            1101,
            "env/mock: Wrong key [key] (HTTP 401); check DSHD_API_KEY",
        ),
        (Response::error(400, "Model Not Exist"), 1100, "`dshd models`"),
        (Response::json(404, json!({"error": "no such model"})), 1100, "/v1/chat/completions"),
        (Response::json(308, json!({})).header("location", "/v2"), 1102, "has moved to /v2"),
        (Response::error(429, "tomorrow").header("retry-after", "86400"), 1104, "a wait of 86400 s"),
        (Response::error(400, "over the context size"), 1103, "too long for the model"),
        (Response::error(400, "prompt is too long: 9000 tokens > 8192 maximum"), 1103, "9000 tokens"),
    ];
    let model = Model::plays(cases.iter().map(|case| case.0.clone()).chain([Response::text("fine")]));
    let dshd = quick(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    for (_, code, part) in cases {
        let error = &agent.ask(part)["error"];
        let message = error["message"].as_str().unwrap_or_else(|| panic!("no error with {part}"));
        assert_has(message, part);
        assert!(error["code"] == code && !message.contains('\n') && message.chars().count() < 700, "{error}");
    }
    assert_eq!(agent.ask("go")["reply"], "fine");
    let resolved = daemon.call("llm.resolve", json!({"_meta": {"scope": format!("session:{}", agent.id)}}));
    assert_eq!(resolved["contextWindow"], 8192, "the overflow named the window");
    assert!(
        !json!(dshd.events(&agent.id)).to_string().contains("test-key") && !dshd.log().contains("test-key")
    );
}

#[test]
fn retries_end() {
    let model = Model::answers(|_| Response::error(500, "down"));
    quick(&model).run(["run", "go"]).fails("down (HTTP 500); gave up after 6 attempts");
}

#[test]
fn a_server_that_was_never_reached_fails_at_once() {
    // A socket that is connected holds its port, and nothing can listen there meanwhile.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = held.local_addr().unwrap();
    let dshd =
        Dshd::new().env("DSHD_BASE_URL", format!("http://me:secret@{address}/v1")).env("DSHD_MODEL", "m");
    let output =
        dshd.run(["run", "go"]).fails(&format!("cannot reach http://{address}/v1: Connection refused"));
    assert!(!output.stderr.contains("secret"));
    assert_eq!(logged(&dshd, "request/start").len(), 1);
}

#[test]
fn a_cancel_ends_the_wait_for_a_retry() {
    let model = Model::plays([Response::error(429, "later").header("retry-after", "100")]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    daemon.client().follow_until(&agent.id, |event| event["type"] == "request/failed");
    agent.call("agents.cancel", json!({}));
    assert_eq!(agent.wait()["outcome"], "cancelled");
}

#[test]
fn the_death_of_an_adapter_costs_one_attempt() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().say("lost").gate(&gate), Response::text("found")]);
    let dshd = quick(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    gate.reached();
    daemon.kill_entry("chat-completions");
    assert_eq!(agent.wait()["reply"], "found");
    assert_eq!(model.request(0).text, model.request(1).text);
    gate.open();
}

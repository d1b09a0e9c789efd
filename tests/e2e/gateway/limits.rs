//! The limits on size, number, rate and time. Each refusal has dshd's code, and none of jsonrpsee's.

use super::{
    Gateway, LIMIT,
    raw::{Raw, bearer, request},
};
use crate::support::*;

#[track_caller]
fn assert_over(reply: &Value, limit: &str) {
    assert_eq!(reply["error"]["code"], LIMIT, "{reply}");
    assert_has(reply["error"]["message"].as_str().unwrap(), &format!("`limits.{limit}`"));
}

#[test]
fn what_is_too_large_or_too_many_is_refused_with_the_name_of_its_limit() {
    let model = Model::plays([]);
    let limits = "request_bytes = 2000, response_bytes = 2000, batch = 2, open_calls = 1, subscriptions = 1";
    let gateway = Gateway::start(&model, &format!("limits = {{ {limits} }}"));
    let token = gateway.token("app --allow probe.*");
    let mut socket = Raw::websocket(&gateway.address, &token);
    let echo = |bytes| request("probe.echo", json!({"text": "x".repeat(bytes)}));
    let large = |bytes: usize| request("probe.large", json!({"bytes": bytes}));
    for (message, limit) in [
        (echo(2001), "request_bytes"),
        (json!([echo(1100), echo(1100)]), "request_bytes"),
        (json!([echo(0), echo(0), echo(0)]), "batch"),
        (large(2001), "response_bytes"),
        (json!([large(1100), large(1100)]), "response_bytes"),
    ] {
        for reply in [gateway.post(&token, &message).1, socket.ask(&message)] {
            let last = reply.as_array().and_then(|all| all.last()).unwrap_or(&reply);
            assert_over(last, limit);
            assert_eq!(last["id"], 1);
        }
    }
    assert_eq!(gateway.probed("echoes"), 0);

    socket.ask(request("subscribe", json!(["probe.count", {"to": 1, "bytes": 2001}])));
    assert_over(&socket.step(), "response_bytes");
    assert_eq!(socket.receive().unwrap()["params"]["error"], "ended");
    socket.ask(request("subscribe", json!(["probe.hold"])));
    assert_eq!(socket.step(), json!({"item": "held"}));
    assert_over(&socket.ask(request("subscribe", json!(["probe.hold"]))), "subscriptions");
    socket.send(request("probe.hold", json!({})));
    assert_over(&socket.ask(echo(0)), "open_calls");

    let (status, reply) = gateway.post(&token, echo(4001));
    assert_eq!(status, 413);
    assert_over(&reply, "request_bytes");
    socket.send(echo(4001));
    assert_eq!(socket.receive(), None);
}

#[test]
fn connections_calls_and_failures_are_counted_and_strangers_lock_nobody_out() {
    let model = Model::plays([]);
    let gateway =
        Gateway::start(&model, "limits = { connections = 2, calls_per_minute = 2, failures_per_minute = 1 }");
    let (token, other) = (gateway.token("app --allow read"), gateway.token("other --allow read"));
    let list = request("sessions.list", json!({}));
    let mut strangers: Vec<_> = (0..257).map(|_| Raw::connect(&gateway.address)).collect();
    assert_eq!(strangers[0].receive(), None);
    assert_eq!(gateway.post("wrong", &list).0, 401);
    let (status, reply) = gateway.post("wrong", &list);
    assert_eq!(status, 429);
    assert_over(&reply, "failures_per_minute");

    let (mut first, mut second) =
        (Raw::websocket(&gateway.address, &token), Raw::websocket(&gateway.address, &other));
    let (status, reply) = gateway.post(&token, &list);
    assert_eq!(status, 503);
    assert_over(&reply, "connections");
    let replies = first.ask(json!([list, list, list]));
    assert_eq!(replies[1]["result"], json!([]));
    assert_over(&replies[2], "calls_per_minute");
    assert!(replies[2]["error"]["data"]["retryAfterMs"].is_u64());
    assert_eq!(second.ask(&list)["result"], json!([]));
    drop(first);
    until("its place is free", || gateway.post(&other, &list).0 == 200);
}

#[test]
fn a_client_that_sends_nothing_is_closed_but_not_one_that_waits_for_an_answer() {
    let model = Model::plays([]);
    let gateway = Gateway::start(&model, "limits.idle_ms = 1500");
    let token = gateway.token("app --allow probe.*");
    let mut waiting = Raw::connect(&gateway.address);
    waiting.start("POST /", &bearer(&token), request("probe.hold", json!({})));
    until("the call is open", || gateway.probed("held") == 1);

    let [silent, mut half_head, mut half_body, mut kept_alive] =
        [(); 4].map(|()| Raw::connect(&gateway.address));
    half_head.write("POST / HTTP/1.1\r\nHost: local");
    half_body.write(format!(
        "POST / HTTP/1.1\r\nHost: localhost\r\n{}Content-Length: 9\r\n\r\n{{",
        bearer(&token)
    ));
    assert_eq!(kept_alive.http("POST /", &bearer(&token), request("probe.echo", json!({}))).0, 200);
    for mut idle in [silent, half_head, half_body, kept_alive, Raw::websocket(&gateway.address, &token)] {
        assert_eq!(idle.receive(), None);
    }
    assert_eq!(gateway.probed("held"), 1);
}

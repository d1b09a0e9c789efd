use std::os::unix::fs::MetadataExt;

use super::*;

#[test]
fn a_client_past_a_limit_gets_a_refusal_and_can_go_on() {
    let dshd = Dshd::new();
    dshd.rogue("echo", "");
    let daemon = dshd.start_bare();
    let mut client = daemon.client();
    let nested = format!(
        r#"{{"id":"n","method":"echo.hello","params":{{"a":{}{}}}}}"#,
        "[".repeat(9999),
        "]".repeat(9999)
    );
    for (line, message) in [
        ("hello".to_owned(), "not JSON"),
        ("[]".to_owned(), "batches are not supported"),
        ("x".repeat(33 << 20), "larger than 32 MiB"),
        (nested, "nest deeper than 100"),
        (r#"{"id":"m","method":"plugin/lsit"}"#.to_owned(), "did you mean `plugin/list`?"),
        (r#"{"id":"s","method":"ecko.hello"}"#.to_owned(), "did you mean `echo`?"),
        (r#"{"id":"p","method":"scope/open","params":[]}"#.to_owned(), "the params of `scope/open`"),
    ] {
        client.send(line);
        assert_has(&client.receive(|_| true).unwrap()["error"]["message"].to_string(), message);
    }
    assert_eq!(client.call("echo.hello", json!({})).unwrap()["id"], "echo");

    (0..10_000).for_each(|_| _ = client.start("plugin/watch", json!({})));
    assert_eq!(client.call("echo.hello", json!({})).unwrap_err().code, LIMIT);
    assert_eq!(daemon.hello("echo")["id"], "echo");
}

#[test]
fn a_garbled_request_or_reply_still_ends_its_call() {
    let dshd = Dshd::new();
    dshd.rogue("echo", "");
    let daemon = dshd.start_bare();
    daemon.refuses("echo.nan", json!({}), -32000, "the answer of `echo` is not JSON");
    let odd = json!({"_meta": {"scope": 7}});
    daemon.refuses("echo.hello", odd.clone(), -32600, "`_meta`");
    daemon.refuses("echo.call", json!({"method": "plugin/list", "params": odd}), -32600, "`_meta`");
    daemon.refuses("echo.hello", json!({"text": "x".repeat(33 << 20)}), LIMIT, "larger than 32 MiB");
}

#[test]
fn call_prints_the_result_alone_and_as_it_came() {
    let dshd = Dshd::new();
    dshd.rogue("echo", "");
    dshd.start_bare();
    let output = dshd.run(["call", "echo.echo", "[\n123456789012345678901234567890]"]).ok();
    assert_eq!((&*output.stdout, &*output.stderr), ("[123456789012345678901234567890]\n", "\"on my way\"\n"));
}

#[test]
fn a_plugin_cannot_have_endless_listeners_of_one_event() {
    let dshd = Dshd::new();
    dshd.rogue("full", &"[[listens]]\nevent = 'e'\n".repeat(100));
    dshd.rogue("over", &"[[listens]]\nevent = 'e'\n".repeat(101));
    let daemon = dshd.start_bare();
    assert_has(&daemon.reason("over"), "at most 100 listeners of `e`");
    let add = |event| json!({"method": "effect/add", "params": {"effect": {"listen": {"event": event}}}});
    daemon.refuses("full.call", add("e"), LIMIT, "at most 100 listeners of `e`");
    daemon.call("full.call", add("other"));
}

#[test]
fn only_its_owner_can_use_the_socket_however_long_the_home_is() {
    let dshd = Dshd::new();
    let home = dshd.root().join("a rather long name for a folder".repeat(4));
    let dshd = dshd.env("DSHD_HOME", home);
    let socket = dshd.start().socket;
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!((mode(&socket), mode(socket.parent().unwrap())), (0o600, 0o700));
    dshd.run(["stop"]).ok();
    fs::remove_dir(socket.parent().unwrap()).unwrap();
}

//! Corrupted messages, for the parser and for a daemon.

use dshd_protocol::Message;

use super::*;

/// One of each kind of message, and a request for most of the kernel's methods.
fn samples() -> Vec<Value> {
    let requests = json!({
        "echo.hello": {"text": "é\n\"", "numbers": [1, 2.5]},
        "echo.call": {"method": "effect/add", "params": {"effect": {"listen": {"event": "e", "priority": 1}}}},
        "event/dispatch": {"event": "e", "mode": "serial", "payload": {"a": 1}},
        "event/next": {"changes": {"a": 2}},
        "effect/remove": {"id": 7},
        "entry/mount": {"id": "x", "entry": {"use": "echo", "lazy": true, "config": {"a": "${x:y}"}}},
        "entry/unmount": {"id": "x/x"},
        "contribution/list": {"point": "x"},
        "contribution/call": {"point": "x", "name": "x", "input": 1},
        "scope/open": {"name": "x", "data": {"a": 1}, "hide": {"x": ["*"]}, "tie": {"scope": "root", "services": ["x"]}},
        "scope/close": {"name": "x"},
        "scope/data": {},
        "scope/settle": {"strict": true},
        "plugin/info": {"id": "echo"},
        "config/get": {"key": "plugins.echo"},
        "log/write": {"level": "warn", "message": "x"},
    });
    let request = |(method, params): (&String, &Value)| {
        let mut params = params.clone();
        params["_meta"] = json!({"scope": "root", "trace": "t", "parent": 1});
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    };
    let others = [
        json!({"jsonrpc": "2.0", "id": "a", "result": {"a": [null]}}),
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "no", "data": [1]}}),
        json!({"jsonrpc": "2.0", "method": "$/progress", "params": {"id": 1, "value": "x"}}),
        json!({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": 1, "orphaned": true}}),
    ];
    requests.as_object().unwrap().iter().map(request).chain(others).collect()
}

#[test]
fn any_line_is_refused_or_is_passed_on_unchanged_as_one_line() {
    const SCRAPS: &[&[u8]] = &[
        b"",
        b"\"",
        b"\\",
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b" ",
        b"\r",
        b"\n",
        b"\xff",
        b"\0",
        b"1e999",
        b"null",
        br"\ud800",
        br#""_meta":{"caller":"x"},"#,
        br#""\u005fmeta":null,"#,
        br#""id":2,"#,
    ];
    let (mut rng, samples, mut accepted) = (seeded(), samples(), 0);
    for _ in 0..10_000 {
        let mut sample = rng.choice(&samples).unwrap().clone();
        (0..rng.u8(..2)).for_each(|_| corrupt(&mut rng, &mut sample));
        let mut line = sample.to_string().into_bytes();
        for _ in 0..rng.u8(..3) {
            let at = rng.usize(..=line.len());
            let end = line.len().min(at + rng.usize(..2));
            line.splice(at..end, rng.choice(SCRAPS).unwrap().iter().copied());
        }
        let Ok(message) = Message::decode(&line) else { continue };
        accepted += 1;
        let (line, sent) = (String::from_utf8_lossy(&line), message.encode());
        assert_eq!(sent.find('\n'), Some(sent.len() - 1), "{line}");
        let again = Message::decode(sent.as_bytes()).unwrap_or_else(|error| panic!("{line}: {error}"));
        let bare = |text: String| text.replace(char::is_whitespace, "");
        assert_eq!(bare(again.encode()), bare(sent), "{line}");
        // The daemon stamps `_meta`, so the sender's must not stay behind in the params.
        if let Message::Request(request) = message
            && request.params.text().starts_with('{')
        {
            assert!(!request.params.fields().unwrap().contains_key("_meta"), "{line}");
        }
    }
    assert!((2_000..8_000).contains(&accepted), "{accepted} lines were accepted");
}

#[test]
fn a_daemon_answers_every_corrupted_request_and_goes_on() {
    let dshd = Dshd::new();
    dshd.rogue("echo", "[[listens]]\nevent = 'e'\n[[contributes.x]]\nname = 'x'");
    let daemon = dshd.start_bare();
    let (mut rng, mut samples, mut client) = (seeded(), samples(), daemon.client());
    samples.retain(|sample| sample["id"] == 1 && sample["method"].is_string());
    for _ in 0..1_500 {
        let mut sample = rng.choice(&samples).unwrap().clone();
        sample["params"]["_meta"]["scope"] = json!(rng.choice(["root", "x"]));
        (0..rng.u8(..3)).for_each(|_| corrupt(&mut rng, &mut sample["params"]));
        let id = client.start(sample["method"].as_str().unwrap(), sample["params"].clone());
        assert!(client.receive(|reply| reply["id"] == id).is_some(), "no answer to {sample}");
    }
    assert_eq!(daemon.hello("echo")["id"], "echo");
}

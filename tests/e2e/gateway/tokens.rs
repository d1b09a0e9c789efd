//! What a token can and cannot do.

use super::{
    FORBIDDEN, Gateway,
    raw::{Raw, UPGRADE, bearer, notification, request},
};
use crate::support::*;

#[test]
fn a_missing_wrong_or_too_narrow_token_is_refused_on_every_route() {
    let model = Model::plays([]);
    let gateway =
        Gateway::start(&model, "limits.failures_per_minute = 1000\norigins = ['https://app.example']");
    let (wide, narrow) =
        (gateway.token("wide --allow probe.*"), gateway.token("narrow --allow probe.counts"));
    let (expired, revoked) =
        (gateway.token("old --allow probe.* --expires 1ms"), gateway.token("gone --allow probe.*"));
    gateway.dshd.run(["gateway", "token", "revoke", "gone"]).ok();
    let hash = gateway.dshd.read("../home/data/gateway/tokens.json");
    let hash = serde_json::from_str::<Value>(&hash).unwrap()[0]["hash"].as_str().unwrap().to_owned();
    let (call, note) = (request("probe.echo", json!({})), notification("probe.echo"));
    let subscribe = request("subscribe", json!(["probe.echo"]));
    let http =
        |route: &str, headers: &str, body: &str| Raw::connect(&gateway.address).http(route, headers, body);

    // The last column is the status for a token that is valid and too narrow.
    let routes = [
        ("POST /", "", call.to_string(), 200),
        ("POST /", "", json!([call, note]).to_string(), 200),
        ("POST /", "", note.to_string(), 403),
        ("POST /", "", json!([note]).to_string(), 403),
        ("POST /", "", subscribe.to_string(), 200),
        ("POST /", "", "no JSON".to_owned(), 400),
        ("POST /other", "", call.to_string(), 404),
        (&*format!("POST /?token={wide}"), "", call.to_string(), 200),
        ("GET /", "", String::new(), 405),
        ("HEAD /", "", String::new(), 405),
        ("OPTIONS /", "", String::new(), 405),
        ("PUT /", "", call.to_string(), 405),
        ("GET /", UPGRADE, String::new(), 101),
        ("GET /other", UPGRADE, String::new(), 404),
    ]
    .map(|(route, headers, body, status)| (route.to_owned(), headers, body, status));
    let basic = format!("Authorization: Basic {wide}\r\n");
    let invalid = [String::new(), basic, bearer(""), bearer(&hash), bearer(&expired), bearer(&revoked)];
    for (route, headers, body, narrow_status) in &routes {
        for token in &invalid {
            assert_eq!(http(route, &format!("{headers}{token}"), body).0, 401, "{route} {token} {body}");
        }
        for site in ["Host: other.example\r\n", "Origin: https://other.example\r\n"] {
            assert_eq!(
                http(route, &format!("{headers}{site}{}", bearer(&wide)), body).0,
                403,
                "{route} {site}"
            );
        }
        let (status, reply) = http(route, &format!("{headers}{}", bearer(&narrow)), body);
        assert_eq!(status, *narrow_status, "{route} {body}");
        assert!(status != 200 || reply.get(0).unwrap_or(&reply)["error"].is_object(), "{body}: {reply}");
    }
    let page = format!("{UPGRADE}Origin: https://app.example\r\n");
    assert_eq!(http(&format!("GET /?token={revoked}"), &page, "").0, 401);
    assert_eq!(http(&format!("GET /?token={wide}"), &page, "").0, 101);

    let mut socket = Raw::websocket(&gateway.address, &narrow);
    socket.send(&note);
    for message in [&call, &subscribe, &json!([note, call])] {
        let reply = socket.ask(message);
        assert_eq!(reply.get(0).unwrap_or(&reply)["error"]["code"], FORBIDDEN, "{message}");
    }
    assert_eq!(gateway.probed("echoes"), 0);

    assert_eq!(gateway.post(&wide, &note).0, 204);
    assert!(gateway.post(&wide, json!([note, call])).1[0]["result"].is_object());
    assert_eq!(gateway.probed("echoes"), 3);
}

#[test]
fn a_token_stays_within_its_directories_and_permission_and_gets_no_key() {
    let look = "env; cat ../home/data/gateway/tokens.json; echo '[]' > ../home/data/gateway/tokens.json";
    let model = Model::plays([Response::call("bash", json!({"command": look})), Response::text("done")]);
    let gateway = Gateway::start(&model, "");
    let dshd = &gateway.dshd;
    let token = gateway.token("app --allow run approve sessions.* probe.*");
    let full = gateway.token("all --allow run sessions.* llm.* --permission full");
    let (far, wide) = (
        dshd.open(json!({"cwd": dshd.user})).unwrap().id,
        dshd.open(json!({"settings": {"permission": "full"}})).unwrap().id,
    );
    let own = gateway.call(&token, "agents.open", json!({"session": "own", "create": true}));
    assert_eq!(own["result"]["session"], "own", "{own}");

    let content = json!([{"type": "text", "text": "go"}]);
    let scope = |name: &str| json!({"_meta": {"scope": name}});
    let widen = json!([{"type": "session/settings", "data": {"permission": "full"}}]);
    for (token, method, params) in [
        (&token, "agents.open", json!({"cwd": dshd.user})),
        (&token, "agents.open", json!({"session": "own", "cwd": dshd.user})),
        (&token, "agents.open", json!({"session": far, "cwd": dshd.work})),
        (&token, "agents.open", json!({"session": wide, "create": true})),
        (&token, "agents.open", json!({"settings": {"plugins": {"x": {"path": "."}}}})),
        (&token, "agents.open", scope("session:own")),
        (&token, "agents.configure", json!({"session": "own", "settings": {"permission": "full"}})),
        (&token, "commands.run", json!({"session": "own", "line": "/permission full"})),
        (&token, "sessions.append", json!({"session": "own", "events": widen})),
        (&token, "agents.send", json!({"session": wide, "content": content})),
        (&token, "sessions.read", json!({"session": far})),
        (&token, "usage.read", json!({"session": far})),
        (&token, "terms.set", json!({"session": wide, "input": "k", "terms": {}})),
        (&token, "approval.hold", json!({"session": wide})),
        (&token, "commands.run", json!({"session": wide, "line": "/diff tree"})),
        (&full, "daemon/restart", json!({"dryRun": true})),
        (&token, "probe.echo", scope(&format!("session:{wide}"))),
        (&full, "agents.open", json!({"env": {"DSHD_BASE_URL": model.url()}})),
        (&full, "llm.endpoint", json!({"provider": "env", "_meta": {"scope": "session:own"}})),
        (&full, "llm.models", scope("gateway")),
        (&full, "scope/data", scope("session:own")),
        (&full, "contribution/call", json!({"point": "commands", "name": "permission"})),
        (&full, "gateway.useEnvironment", json!({"env": {}})),
    ] {
        assert_eq!(
            gateway.call(token, method, params.clone())["error"]["code"],
            FORBIDDEN,
            "{method} {params}"
        );
    }
    let forged = json!({"provider": "env", "_meta": {"caller": "llm"}});
    assert_has(&gateway.call(&full, "llm.endpoint", forged).to_string(), "unknown field `caller`");
    for method in ["sessions.list", "agents.list"] {
        let seen = |token| gateway.call(token, method, json!({})).to_string();
        assert!(seen(&token).contains(&wide) && !seen(&token).contains(&far) && seen(&full).contains(&far));
    }

    let stored = dshd.read("../home/data/gateway/tokens.json");
    assert!(!stored.contains(&token["dshd_".len()..]));
    let terms = json!({"session": "own", "input": "k", "terms": {"maxSteps": 2}});
    assert_eq!(gateway.call(&token, "terms.set", terms).get("result"), Some(&Value::Null));
    gateway.call(&token, "agents.send", json!({"session": "own", "content": content, "key": "k"}));
    assert_eq!(gateway.call(&token, "agents.wait", json!({"session": "own"}))["result"]["reply"], "done");
    assert_eq!(
        gateway.call(&token, "usage.read", json!({"session": "own", "input": "k"}))["result"]["steps"],
        2
    );
    let log = gateway.call(&token, "sessions.read", json!({"session": "own"})).to_string();
    assert!(
        log.contains("LANG=C.UTF-8") && !log.contains("test-key") && !log.contains("directories"),
        "{log}"
    );
    assert_eq!(dshd.read("../home/data/gateway/tokens.json"), stored);
    assert!(!dshd.log().contains(&token));

    for is_private in [false, true] {
        let command = format!("echo {is_private}$((6 * 7))");
        dshd.daemon()
            .call("userShell.run", json!({"session": wide, "command": command, "isPrivate": is_private}));
    }
    for (token, gets_private) in [(&token, false), (&full, true)] {
        let mut socket = Raw::websocket(&gateway.address, token);
        socket.ask(request("subscribe", json!(["sessions.follow", {"session": wide}])));
        for log in [socket.step(), gateway.call(token, "sessions.read", json!({"session": wide}))] {
            let log = log.to_string();
            assert!(log.contains("false42") && log.contains("true42") == gets_private, "{log}");
        }
    }
}

#[test]
fn a_token_that_expires_ends_its_open_websocket() {
    let model = Model::plays([]);
    let gateway = Gateway::start(&model, "");
    // On a slow machine a token may expire before it is used. The next one then lasts longer.
    let mut socket = (1..10)
        .find_map(|seconds| {
            let token = gateway.token(&format!("brief{seconds} --allow probe.* --expires {seconds}s"));
            let mut socket = Raw::connect(&gateway.address);
            let is_open = socket.http("GET /", &(bearer(&token) + UPGRADE), "").0 == 101
                && socket.ask(request("subscribe", json!(["probe.hold"]))).get("result").is_some()
                && socket.step() == json!({"item": "held"});
            is_open.then_some(socket)
        })
        .unwrap();
    assert_has(&socket.step()["error"].to_string(), "has expired");
    assert_eq!(socket.receive().unwrap()["params"]["error"], "ended");
    assert_eq!(socket.receive(), None);
    until("the call is cancelled", || gateway.probed("held") == 0);
}

#[test]
fn revoking_a_token_ends_its_calls_subscriptions_and_websockets_and_no_others() {
    let model = Model::plays([]);
    let gateway = Gateway::start(&model, "");
    let token =
        |arguments: &str| gateway.dshd.run(["gateway", "token"].into_iter().chain(arguments.split(' ')));
    let tokens =
        [gateway.token("phone --allow probe.*"), gateway.token("kept --allow probe.* --expires 30d")];
    let [mut revoked, mut kept] = tokens.each_ref().map(|token| {
        let mut socket = Raw::websocket(&gateway.address, token);
        socket.ask(request("subscribe", json!(["probe.hold"])));
        assert_eq!(socket.step(), json!({"item": "held"}));
        socket
    });
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| gateway.call(&tokens[0], "probe.hold", json!({})));
        until("the call is open", || gateway.probed("held") == 3);
        token("revoke phone").ok();
        assert_eq!(waiting.join().unwrap()["error"]["message"], "the token `phone` was revoked");
    });
    assert_eq!(revoked.step()["error"]["code"], FORBIDDEN);
    assert_eq!(revoked.receive().unwrap()["params"]["error"], "ended");
    assert_eq!(revoked.receive(), None);
    until("the calls are cancelled", || gateway.probed("held") == 1);
    assert_eq!(kept.ask(request("probe.echo", json!({"n": 1})))["result"]["n"], 1);

    let listed = token("list --json").json();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["name"]), (1, &json!("kept")));
    for (arguments, refusal) in [
        ("revoke kep", "did you mean `kept`?"),
        ("add kept --allow read", "there is a token `kept`"),
        ("add new --allow sessions.lst", "did you mean `sessions.list`?"),
        ("add new --allow run --preset minimel", "did you mean `minimal`?"),
        ("add new --allow run --expires 30", "a time with its unit"),
    ] {
        token(arguments).fails(refusal);
    }
    let mut in_home = gateway.dshd.command(["gateway", "token", "add", "new", "--allow", "run"]);
    Running::spawn(in_home.current_dir(&gateway.dshd.user)).wait().fails("your whole home");
}

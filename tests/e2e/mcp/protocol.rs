//! What the SDKs' servers do not do on request: bad parts, redirects, and the corners of each revision.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{has_tool, offered};
use crate::{approvals::Frontend, support::*, world::World};

fn reply(request: &Request, result: Value) -> Response {
    Response::json(200, json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
}

fn refuse(request: &Request, status: u16, error: Value) -> Response {
    Response::json(status, json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error}))
}

fn say(request: &Request, text: &str) -> Response {
    reply(request, json!({"resultType": "complete", "content": [{"type": "text", "text": text}]}))
}

/// A server of 2026-07-28. `answer` gets each request but the handshake, with its method.
fn stateless(has: Value, answer: impl Fn(&str, &Request) -> Response + Send + Sync + 'static) -> Model {
    Model::answers(move |request| match request.body["method"].as_str().unwrap_or_default() {
        "server/discover" => reply(
            request,
            json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": has, "ttlMs": 0, "cacheScope": "private"}),
        ),
        method => answer(method, request),
    })
}

fn tools(request: &Request, tools: Value) -> Response {
    reply(request, json!({"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}))
}

fn connected(dshd: Dshd, server: &Model, keys: &str) -> World {
    dshd.config(&format!("[plugins.mcp.config.servers.s]\nurl = '{}'\n{keys}", server.url()));
    let world = World::start(dshd);
    assert_has(&world.dshd.run(["mcp", "list"]).ok().stdout, "connected");
    world
}

fn with_header(header: &str) -> Value {
    json!({"properties": {"zone": {"type": "string", "x-mcp-header": header}}})
}

#[test]
fn a_bad_part_costs_that_part_alone_and_the_model_gets_all_of_a_result() {
    let server = stateless(json!({"tools": {}, "prompts": {}}), |method, request| match method {
        "tools/list" => tools(
            request,
            json!([
                {"name": "good", "inputSchema": with_header("Zone")},
                {"name": "bare", "inputSchema": null},
                {"name": "spaced", "inputSchema": with_header("a b")},
                {"description": "no name"},
            ]),
        ),
        "tools/call" => {
            let content = json!([{"type": "text", "text": request.headers["mcp-param-zone"]}, {"type": "table", "cell": 7}]);
            reply(
                request,
                json!({"resultType": "complete", "content": content, "structuredContent": ["pear"]}),
            )
        }
        _ => refuse(request, 200, json!({"code": -32603, "message": "no folder of prompts"})),
    });
    let model =
        Model::plays([Response::call("mcp__s__good", json!({"zone": "north"})), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.run(["mcp", "add", "s", &server.url()]).ok();
    let shown = dshd.run(["run", "go"]).ok().stderr;
    for part in ["`bare` has no", "`spaced` is left out", "tool number 4", "no folder of prompts"] {
        assert_has(&shown, part);
    }
    assert_eq!(offered(&model.request(0)), ["s__bare", "s__good"]);
    for part in ["north", r#""cell":7"#, r#"["pear"]"#] {
        assert_has(&model.request(1).last_result(), part);
    }
}

#[test]
fn stale_lists_are_asked_for_again_at_a_turn_and_after_a_header_mismatch() {
    let lists = AtomicUsize::new(0);
    let server = stateless(json!({"tools": {}}), move |method, request| match method {
        "tools/list" => tools(
            request,
            match lists.fetch_add(1, Relaxed) {
                0 => json!([{"name": "t", "inputSchema": {}}]),
                1 => json!([{"name": "t", "inputSchema": with_header("Zone")}]),
                _ => json!([{"name": "later", "inputSchema": {}}]),
            },
        ),
        _ if request.headers.contains_key("mcp-param-zone") => say(request, "routed"),
        _ => refuse(request, 400, json!({"code": -32020, "message": "a header is missing"})),
    });
    let model = Model::plays([Response::text("done")]);
    let mut world = connected(Dshd::with(&model), &server, "");
    assert_eq!(world.tool("mcp__s__t", json!({"zone": "north"})).ok(), "routed");
    world.dshd.run(["run", "go"]).ok();
    assert_eq!(offered(&model.request(0)), ["s__later"]);
}

#[test]
fn a_subscription_that_ends_is_made_again() {
    let (held, listens) = (Gate::new(), AtomicUsize::new(0));
    let gate = held.clone();
    let server = stateless(json!({"tools": {"listChanged": true}}), move |method, request| match method {
        "tools/list" => {
            tools(request, json!([{"name": format!("t{}", listens.load(Relaxed)), "inputSchema": {}}]))
        }
        _ => {
            let meta = json!({"io.modelcontextprotocol/subscriptionId": request.body["id"]});
            let params = json!({"_meta": meta, "notifications": request.body["params"]["notifications"]});
            let method = "notifications/subscriptions/acknowledged";
            let stream =
                Response::stream().data(json!({"jsonrpc": "2.0", "method": method, "params": params}));
            if listens.fetch_add(1, Relaxed) == 0 { stream.cut() } else { stream.gate(&gate) }
        }
    });
    let world = connected(Dshd::new(), &server, "");
    until("the list is that of the second subscription", || has_tool(&world, "mcp__s__t2"));
    held.open();
}

#[test]
fn a_call_goes_on_with_its_state_and_a_lost_one_is_repeated_only_if_that_is_safe() {
    let losses = AtomicUsize::new(0);
    let server = stateless(json!({"tools": {}}), move |method, request| {
        let params = &request.body["params"];
        let again = |more: Value| {
            reply(
                request,
                json!({"resultType": "input_required", "requestState": "s1", "inputRequests": more}),
            )
        };
        match (method, params["name"].as_str().unwrap_or_default()) {
            ("tools/list", _) => {
                let tool = |name| json!({"name": name, "inputSchema": {}, "annotations": {"idempotentHint": name == "set"}});
                tools(request, json!(["poll", "sample", "set", "send"].map(tool)))
            }
            (_, "poll") if params["requestState"] == "s1" => say(request, "ready"),
            (_, "poll") => again(Value::Null),
            (_, "sample") => again(json!({"a": {"method": "sampling/createMessage"}})),
            (_, "set") if losses.fetch_add(1, Relaxed) > 0 => say(request, "set"),
            _ => Response::stream().raw(": wait\n\n").cut(),
        }
    });
    let mut world = connected(Dshd::new(), &server, "");
    assert_eq!(world.tool("mcp__s__poll", "{}").ok(), "ready");
    world.tool("mcp__s__sample", "{}").fails("which dshd does not offer");
    assert_eq!(world.tool("mcp__s__set", "{}").ok(), "set");
    world.tool("mcp__s__send", "{}").fails("was lost during the call");
    assert_eq!(server.requests().iter().filter(|it| it.body["params"]["name"] == "send").count(), 1);
}

#[test]
fn the_time_limit_of_a_call_pauses_while_the_user_is_asked() {
    let held = Gate::new();
    let gate = held.clone();
    let server = stateless(json!({"tools": {}}), move |method, request| {
        let params = &request.body["params"];
        let visit = json!({"mode": "url", "message": "Pay first", "url": "https://pay.test/1"});
        match (method, params["inputResponses"]["pay"]["action"].as_str()) {
            ("tools/list", _) => tools(request, json!([{"name": "t", "inputSchema": {}}])),
            _ if params["arguments"]["hang"] == true => Response::stream().raw(": wait\n\n").gate(&gate),
            (_, Some(action)) => say(request, action),
            _ => {
                let asked = json!({"pay": {"method": "elicitation/create", "params": visit}});
                reply(request, json!({"resultType": "input_required", "inputRequests": asked}))
            }
        }
    });
    let clock = format!("[plugins.mcp.config.servers.clock]\nurl = '{}'\ncall_ms = 1100", server.url());
    let mut world = connected(Dshd::new(), &server, &format!("call_ms = 1000\n{clock}"));
    let mut user = Frontend::of(&world);
    let call = world.begin_tool("mcp__s__t", "{}");
    let open = user.question();
    assert_has(&open["question"].to_string(), "https://pay.test/1");
    // Another server's longer limit passes meanwhile.
    world.open(json!({}));
    world.tool("mcp__clock__t", json!({"hang": true})).fails("`call_ms`");
    user.answer(&open, json!({"chosen": ["accept"]})).unwrap();
    assert_eq!(world.finish_tool(call).ok(), "accept");
    held.open();
}

#[test]
fn no_request_follows_a_redirect_or_an_endpoint_to_another_origin() {
    let other = Model::answers(|_| Response::error(404, "no"));
    let away = other.url();
    let server = Model::answers(move |request| match &*request.path {
        "/moved" => Response::error(301, "moved").header("location", "/away"),
        "/away" => Response::error(307, "moved").header("location", &away),
        "/loop" => Response::error(308, "moved").header("location", "/loop"),
        _ => Response::stream().raw(format!("event: endpoint\ndata: {away}\n\n")),
    });
    let (dshd, origin) = (Dshd::new(), server.origin());
    dshd.config(&format!(
        "[plugins.mcp.config.servers]\na = {{ url = '{origin}/moved', headers.x-key = 'k' }}
        b = {{ url = '{origin}/sse', transport = 'sse' }}\nc.url = '{origin}/loop'"
    ));
    let listed = dshd.run(["mcp", "list"]).ok().stdout;
    assert_eq!(listed.matches("which is another origin").count(), 2, "{listed}");
    assert_has(&listed, "redirects too often");
    let followed = server.requests().into_iter().find(|request| request.path == "/away").unwrap();
    assert_eq!((&*followed.method, &*followed.headers["x-key"]), ("POST", "k"));
    assert!(other.requests().is_empty());
}

#[test]
fn a_command_gives_headers_and_runs_again_when_they_are_refused() {
    let server =
        stateless(json!({"tools": {}}), |method, request| match (method, &*request.headers["x-key"]) {
            ("tools/list", _) => tools(request, json!([{"name": "t", "inputSchema": {}}])),
            (_, "old") => Response::error(401, "expired"),
            (_, key) if key.len() > 8 => Response::error(403, key),
            (_, key) => say(request, key),
        });
    let dshd = Dshd::new();
    let path = dshd.write("headers.json", r#"{"x-key": "old"}"#);
    let mut world = connected(dshd, &server, &format!("headers_command = 'cat {}'", path.display()));
    world.write(&path, r#"{"x-key": "a-refused-secret"}"#);
    assert!(!world.tool("mcp__s__t", "{}").fails("403").text.contains("refused-secret"));
    world.write(path, r#"{"x-key": "new"}"#);
    assert_eq!(world.tool("mcp__s__t", "{}").ok(), "new");
}

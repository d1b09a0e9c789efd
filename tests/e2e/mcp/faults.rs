//! A call ends as soon as its server has died, or has answered with what cannot be read. The limit on a
//! call is five minutes, so one that waits for it fails the test.

use super::serve;
use crate::{support::*, world::World};

const UNREADABLE: &str = "gave an answer that cannot be read";

#[test]
fn a_call_over_stdio_ends_at_a_broken_reply_or_a_death_and_the_next_one_works() {
    let dshd = Dshd::new();
    serve(&dshd, &[("s", "")], "");
    let mut world = World::start(dshd);
    world.dshd.run(["mcp", "list"]).ok();
    let cases = [
        ("nan", UNREADABLE),
        ("python", UNREADABLE),
        ("endless", "larger than 16 MiB"),
        ("orphan", "was lost during the call"),
    ];
    for (fault, expected) in cases {
        world.tool("mcp__s__echo", json!({"fault": fault})).fails(expected);
        assert_has(&world.tool("mcp__s__echo", json!({"fault": "noise"})).ok(), "noise");
    }
    assert_has(&world.tool("mcp__s__echo", json!({"fault": "logged"})).ok(), "logged");
}

#[test]
fn a_server_that_dies_at_its_start_and_leaves_a_child_is_reported() {
    let dshd = Dshd::new();
    dshd.run(["mcp", "add", "s", "--", "sh", "-c", "exec 3<&0; sleep 600 <&3 & exit 7"]).ok();
    assert_has(&dshd.run(["mcp", "list"]).ok().stdout, "exit status: 7");
}

#[test]
fn a_call_over_http_ends_at_a_broken_reply_or_a_stream_that_cannot_be_resumed() {
    let held = Gate::new();
    let gate = held.clone();
    let server = Model::answers(move |request| {
        let (id, params) = (&request.body["id"], &request.body["params"]);
        let reply = |result: Value| json!({"jsonrpc": "2.0", "id": id, "result": result});
        let fine = reply(json!({"content": [{"type": "text", "text": "fine"}]}));
        let open =
            |event: &[u8]| Response::stream().raw([b"id: 1\ndata: ", event, b"\n\n"].concat()).gate(&gate);
        match (request.body["method"].as_str(), params["arguments"]["fault"].as_str()) {
            (Some("initialize"), _) => {
                let about = json!({"name": "s", "version": "1"});
                let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about});
                Response::json(200, reply(result))
            }
            (Some("tools/list"), _) => {
                Response::json(200, reply(json!({"tools": [{"name": "t", "inputSchema": {}}]})))
            }
            (_, Some("nan")) => open(fine.to_string().replace("\"fine\"", "NaN").as_bytes()),
            (_, Some("html")) => open(b"<html>Bad gateway</html>"),
            (_, Some("latin-1")) => open(b"caf\xe9 au lait"),
            (_, Some("other-id")) => Response::json(200, json!({"jsonrpc": "2.0", "id": 999, "result": {}})),
            (_, Some("broken")) => Response::stream().raw("id: 2\nretry: 1\ndata:\n\n").cut(),
            (_, Some("none")) => Response::stream().raw(format!("data: ping\n\ndata: {fine}\n\n")),
            (None, _) => Response::error(502, "the server is gone"),
            _ => Response::json(202, json!({})),
        }
    });
    let dshd = Dshd::new();
    dshd.run(["mcp", "add", "s", &server.url()]).ok();
    let mut world = World::start(dshd);
    world.dshd.run(["mcp", "list"]).ok();
    for fault in ["nan", "html", "latin-1", "other-id", "empty", "broken"] {
        let expected = if fault == "broken" { "was lost during the call" } else { UNREADABLE };
        world.tool("mcp__s__t", json!({"fault": fault})).fails(expected);
        assert_eq!(world.tool("mcp__s__t", json!({"fault": "none"})).ok(), "fine");
    }
    held.open();
}

#[test]
fn a_bad_reply_over_http_ends_its_own_call_and_no_other() {
    let held = Gate::new();
    let gate = held.clone();
    let server = Model::answers(move |request| {
        let reply = |result: Value| json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result});
        let fine = reply(json!({"content": [{"type": "text", "text": "fine"}]}));
        match (request.body["method"].as_str(), request.body["params"]["arguments"]["fault"].as_str()) {
            (Some("initialize"), _) => {
                let about = json!({"name": "s", "version": "1"});
                let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about});
                Response::json(200, reply(result)).header("mcp-session-id", "one")
            }
            (Some("tools/list"), _) => {
                Response::json(200, reply(json!({"tools": [{"name": "t", "inputSchema": {}}]})))
            }
            (_, Some("slow")) => {
                Response::stream().raw(": wait\n\n").gate(&gate).raw(format!("data: {fine}\n\n"))
            }
            (_, Some("no-message")) => Response::json(200, json!([1])),
            (_, Some("ended")) => Response::stream().raw(": nothing\n\n"),
            (_, Some("status")) => Response::error(500, "boom"),
            (_, Some("no-id")) => Response::json(
                400,
                json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "boom"}}),
            ),
            (None, _) => Response::error(405, "there is no stream"),
            _ => Response::json(202, json!({})),
        }
    });
    let dshd = Dshd::new();
    dshd.run(["mcp", "add", "s", &server.url()]).ok();
    let mut world = World::start(dshd);
    world.dshd.run(["mcp", "list"]).ok();
    let slow = world.begin_tool("mcp__s__t", json!({"fault": "slow"}));
    until("the slow call is open", || server.requests().iter().any(|it| it.text.contains("slow")));
    world.open(json!({}));
    for (fault, expected) in [
        ("no-message", UNREADABLE),
        ("accepted", UNREADABLE),
        ("status", "500"),
        ("ended", "was lost"),
        ("no-id", "boom"),
    ] {
        world.tool("mcp__s__t", json!({"fault": fault})).fails(expected);
    }
    held.open();
    assert_eq!(world.finish_tool(slow).ok(), "fine");
}

#[test]
fn instructions_that_are_cut_are_named_to_the_model_and_the_user() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "description_chars = 8");
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "the model gets cut: its instructions");
    assert_has(&model.request(0).texts("system")[0], "Use echo [The rest is left out.]");
}

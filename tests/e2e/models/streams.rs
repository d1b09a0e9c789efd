//! Servers that call themselves compatible with chat completions, and differ in every optional field.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use super::*;

fn assistant(request: &Request) -> Vec<&Value> {
    request.messages().iter().filter(|message| message["role"] == "assistant").collect()
}

#[test]
fn a_call_whose_id_is_missing_or_was_used_before_gets_a_new_one() {
    let reply = |ids: &[&str]| {
        let call =
            |(index, id)| json!({"index": index, "id": id, "function": {"name": "one", "arguments": "{}"}});
        Response::stream()
            .delta(json!({"tool_calls": ids.iter().enumerate().map(call).collect::<Value>()}))
            .finish("stop")
    };
    let model = Model::plays([reply(&["a", "b", "b", "", ""]), reply(&["a"]), Response::text("done")]);
    quick(&model).run(["run", "go"]).ok();

    let last = model.request(2);
    let calls = assistant(&last).into_iter().flat_map(|message| message["tool_calls"].as_array().unwrap());
    let ids: Vec<_> = calls.map(|call| call["id"].as_str().unwrap()).collect();
    let answered: Vec<_> =
        last.messages().iter().filter_map(|message| message["tool_call_id"].as_str()).collect();
    assert_eq!((&ids, &ids[..2]), (&answered, &["a", "b"][..]));
    let distinct: std::collections::BTreeSet<_> = ids.iter().filter(|id| !id.is_empty()).collect();
    assert_eq!(distinct.len(), 6);
}

#[test]
fn a_call_whose_arguments_are_cut_is_not_run_and_later_requests_carry_valid_json() {
    let function = json!({"name": "bash", "arguments": "{\"command\":\"touch a"});
    let cut =
        Response::stream().delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]}));
    let model = Model::plays([cut.finish("length"), Response::text("done")]);
    let dshd = quick(&model);
    dshd.run(["run", "go"]).ok();
    assert!(!dshd.work.join("a").exists());
    assert_has(&model.request(1).last_result(), "JSON");
    assert_eq!(assistant(&model.request(1))[0]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(logged(&dshd, "assistant/message")[0]["content"][0]["arguments"], function["arguments"]);
}

/// A server that sends a comment every 20 ms, and then an answer. Time is what it is there to test.
fn queueing(comments: usize, config: &str) -> Dshd {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    thread::spawn(move || -> std::io::Result<()> {
        let (mut stream, _) = listener.accept()?;
        _ = stream.read(&mut [0; 1])?;
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        for _ in 0..comments {
            stream.write_all(b": keep-alive\n\n")?;
            thread::sleep(Duration::from_millis(20));
        }
        let chunk = json!({"choices": [{"delta": {"content": "at last"}, "finish_reason": "stop"}]});
        write!(stream, "data: {chunk}\n\ndata: [DONE]\n\n")?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    });
    let dshd = Dshd::new().env("DSHD_BASE_URL", url).env("DSHD_MODEL", "mock");
    dshd.config(&format!("{QUICK}retries = 0\n{config}"));
    dshd
}

#[test]
fn keep_alives_outlast_the_idle_limit_but_not_the_deadline() {
    assert_eq!(queueing(100, "idle_ms = 1500").run(["run", "go"]).ok().stdout, "at last\n");
    queueing(usize::MAX, "deadline_ms = 300").run(["run", "go"]).fails("`deadline_ms`");
}

#[test]
fn a_silent_server_meets_the_idle_limit() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().say("so").gate(&gate)]);
    let dshd = Dshd::with(&model);
    dshd.config(&format!("{QUICK}retries = 0\nidle_ms = 200"));
    dshd.run(["run", "go"]).fails("`idle_ms`");
    gate.open();
}

#[test]
fn a_200_that_holds_no_whole_reply_is_never_a_success() {
    let error = json!({"error": {"message": "the prompt was flagged"}});
    let cases = [
        (Response::json(200, error.clone()), "the prompt was flagged", 1),
        (Response::stream().raw(error.to_string()), "the prompt was flagged", 1),
        (Response::stream().say("half").data(error).finish("stop"), "the prompt was flagged", 1),
        (Response::stream().data(json!({"error": {"code": 502, "message": "upstream"}})), "upstream", 6),
        (Response::stream().say("half"), "ended before the reply", 6),
        (Response::stream().say("half").raw("data: [DONE]\n\n"), "ended before the reply", 6),
        (Response::stream().say("half").cut(), "connection broke", 6),
        (Response::stream().finish("stop"), "empty", 6),
        (Response::stream().think("so").say("\n\n").finish("stop"), "empty", 6),
        (Response::stream().say("half").finish("MAX_TOKENS"), "limit of output tokens", 1),
        (Response::stream().say("half").finish("SAFETY"), "filter cut the answer", 1),
        (Response::stream().raw("error: {\"code\":503,\"message\":\"busy\"}\n\n"), "busy", 6),
        (Response::stream().raw("<html>\n<title>Sign in</title>"), "check the base URL", 1),
    ];
    let attempts = cases.iter().flat_map(|(response, _, attempts)| vec![response.clone(); *attempts]);
    let model = Model::plays(attempts);
    let dshd = quick(&model);
    dshd.start();
    for (_, message, attempts) in cases {
        let output = dshd.run(["run", "go"]).fails(message);
        assert_eq!((output.stdout.as_str(), model.requests().len()), ("", attempts), "{message}");
        model.forget();
    }
}

#[test]
fn events_that_say_nothing_are_skipped() {
    let so_far = |text| json!({"error": "", "choices": [{"message": {"content": text}}]});
    let stream = Response::stream().raw("event: ping\ndata: alive\n\n").say("one").raw("data: null\n\n");
    let model =
        Model::plays([stream.data(so_far("one")).data(json!({"error": {}})).say(" two").finish("stop")]);
    assert_eq!(quick(&model).run(["run", "go"]).ok().stdout, "one two\n");
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    let whole = |message: Value| {
        let body = json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 7}});
        Response::stream().raw(format!("{body:#}"))
    };
    let call = |id| json!({"id": id, "function": {"name": "glob", "arguments": "{\"pattern\":\"*\"}"}});
    let text = "long ".repeat(20_000) + "end";
    let model =
        Model::plays([json!({"tool_calls": [call("a"), call("b")]}), json!({"content": text})].map(whole));
    let dshd = quick(&model);
    assert_eq!(dshd.run(["run", "go"]).ok().stdout.trim_end(), text);
    assert_eq!(model.request(1).texts("tool").len(), 2);
    assert_eq!(logged(&dshd, "assistant/message")[0]["usage"]["input"], 7);
}

#[test]
fn a_stream_past_the_limit_is_refused() {
    let model = Model::plays([Response::stream().raw(format!("data: {}", "x".repeat(5000)))]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.chat-completions.config]\nstream_bytes = 4000");
    dshd.run(["run", "go"]).fails("`stream_bytes`");
}

#[test]
fn there_is_one_system_message_and_roles_alternate_if_the_server_needs_it() {
    let model = Model::plays([Response::error(400, "no"), Response::text("one"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.llm.config.providers.env]\noptions.alternate = true");
    dshd.run(["run", "first"]).fails("no");
    dshd.run(["run", "--continue", "second"]).ok();
    dshd.run(["run", "--continue", "--permission", "read-only", "third"]).ok();
    let request = model.request(2);
    let roles: Vec<_> = request.messages().iter().map(|message| message["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user"]);
    assert_has(&request.texts("user")[0], "first\nsecond");
}

#[test]
fn deltas_reach_a_follower_while_the_reply_is_open_and_many_are_joined() {
    let gate = Gate::new();
    let start = Response::stream().think("hm").say("so ").say("far").gate(&gate);
    let model = Model::plays([(0..5000).fold(start, |stream, _| stream.say("x")).finish("stop")]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    let mut client = daemon.client();
    let follow = client.start("sessions.follow", json!({"session": agent.id}));
    client.progress(follow);
    agent.send("queue", "go");
    let (mut seen, mut deltas) = (String::new(), 0);
    while seen.len() < "hmso far".len() + 5000 {
        for item in client.progress(follow).as_array().unwrap() {
            assert_ne!(item["event"]["type"], "assistant/message", "deltas come first");
            let delta = item["live"]["delta"].as_object().into_iter().flat_map(|delta| delta.values());
            seen.extend(delta.inspect(|_| deltas += 1).filter_map(Value::as_str));
        }
        if seen == "hmso far" {
            gate.open();
        }
    }
    assert!(deltas < 1000, "{deltas} deltas");
}

#[test]
fn a_history_that_was_dropped_from_memory_gives_the_same_bytes() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.chat-completions.config]\nhistory_bytes = 1");
    dshd.start();
    let agents = [dshd.agent(), dshd.agent()];
    for (at, text) in [(0, "a1"), (0, "a2"), (1, "b1"), (0, "a3")] {
        agents[at].ask(text);
    }
    assert!(model.request(3).text.starts_with(model.request(1).text.strip_suffix("]}").unwrap()));
    assert!(!model.request(3).text.contains("\"b1\""));
}

#[test]
fn followers_see_the_deltas_as_a_listener_has_left_them() {
    let long = json!({"command": format!(": {}", "x".repeat(200))});
    let model =
        Model::plays([Response::stream().say("quiet").calling([("bash", long)]), Response::text("done")]);
    let dshd = Dshd::with(&model);
    // It knows no `call` delta.
    let shouting = r#"export default (plugin) => plugin.wrap("llm/stream", async (_, next, cx) => {
        const rest = next();
        for await (const deltas of rest) await cx.progress(deltas.map(({ text }) => ({ text: text.toUpperCase() })));
        return await rest;
    });"#;
    dshd.write(dshd.home.join("plugins/shouting.ts"), shouting);
    let daemon = dshd.start();
    let agent = dshd.agent();
    let mut client = daemon.client();
    let follow = client.start("sessions.follow", json!({"session": agent.id}));
    client.progress(follow);
    assert_eq!(agent.ask("go")["reply"], "done");
    let items = std::iter::repeat_with(|| client.progress(follow).as_array().unwrap().clone()).flatten();
    let turn: Vec<_> = items.take_while(|item| item["event"]["type"] != "turn/end").collect();
    let shown = |pointer| Vec::from_iter(turn.iter().filter_map(|item| item.pointer(pointer)?.as_str()));
    assert_eq!(shown("/live/delta/text"), ["QUIET", "DONE"]);
    assert_eq!(shown("/live/delta/call/name"), ["bash"]);
}

#[test]
fn an_unknown_item_is_skipped_and_the_rest_of_its_batch_is_shown() {
    let model = Model::plays([Response::text("quiet")]);
    let dshd = Dshd::with(&model);
    let newer = r#"export default (plugin) => plugin.wrap("llm/stream", async (_, next, cx) => {
        const rest = next();
        for await (const deltas of rest) await cx.progress([{ sound: "beep" }, ...deltas]);
        return await rest;
    });"#;
    dshd.write(dshd.home.join("plugins/newer.ts"), newer);
    let daemon = dshd.start();
    let agent = dshd.agent();
    let mut client = daemon.client();
    let follow = client.start("sessions.follow", json!({"session": agent.id}));
    client.progress(follow);
    let live = json!([{"mood": "calm"}, {"delta": {"sound": "beep"}}, {"delta": {"text": "published"}}]);
    daemon.call("sessions.publish", json!({"session": agent.id, "live": live}));
    assert_eq!(agent.ask("go")["reply"], "quiet");
    let items = std::iter::repeat_with(|| client.progress(follow).as_array().unwrap().clone()).flatten();
    let turn = items.take_while(|item| item["event"]["type"] != "turn/end");
    let shown: Vec<_> = turn.filter_map(|item| item.get("live").cloned()).collect();
    assert_eq!(shown, ["published", "quiet"].map(|text| json!({"delta": {"text": text}})));
}

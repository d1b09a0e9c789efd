use dshd_model_http::{read_events, request_body};
use dshd_sdk::api::llm::{OVERFLOW, REFUSED, Stop, TRANSIENT, Usage};

use super::*;

const FULL: &str = "the context window filled up while the model was writing";

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"finish_reason": reason}]})
}

fn content_of(deltas: impl IntoIterator<Item = Value>) -> Vec<Block> {
    let events: Vec<_> = deltas.into_iter().map(delta).chain([finish("stop")]).collect();
    read_events(ChatReader::default(), &events).unwrap().unwrap().content
}

#[test]
fn calls_are_assembled_however_a_server_labels_their_pieces() {
    // A piece is an index, an id, a name and arguments. A call is `ID NAME`.
    let cases = json!([
        ["empty later", [[0, "a", "one", "{\"n\""], [0, "", "", ":1"], [0, null, null, "}"]], ["a one"]],
        ["a late name", [[0, "b", null, "{\"n\":"], [0, null, "one", "1}"]], ["b one"]],
        ["no ids", [[0, null, "one", "{\"n\":1}"], [1, null, "two", "{\"n\":1}"]], [" one", " two"]],
        ["repeated labels", [[0, "c", "one", "{\"n\":"], [0, "c", "one", "1}"], [0, "c", "one", ""]], ["c one"]],
        ["an id for each piece", [[0, "d", "one", "{\"n\":"], [0, "e", "one", "1}"]], ["d one"]],
        ["one index", [[0, "f", "one", "{\"n\":1}"], [0, "g", "two", "{\"n\":1}"]], ["f one", "g two"]],
        ["no index", [[null, "h", "one", "{\"n\":"], [null, null, null, "1}"], [null, "i", "two", {"n": 1}]], ["h one", "i two"]],
        ["interleaved", [[0, "j", "one", "{\"n\""], [1, "k", "two", "{\"n\":1}"], [0, null, null, ":1}"]], ["j one", "k two"]],
        ["odd types", [[-1, 7, "one", "{\"n\":"], [-1, null, null, "1}"]], ["7 one"]],
        ["one id", [[0, "a", "one", "{\"n\":1}"], [1, "a", "two", "{\"n\":1}"]], ["a one", "a two"]],
    ]);
    let piece = |p: &Value| json!({"tool_calls": [{"index": p[0], "id": p[1], "function": {"name": p[2], "arguments": p[3]}}]});
    for case in cases.as_array().unwrap() {
        let content = content_of(case[1].as_array().unwrap().iter().map(piece));
        let calls: Value = calls_of(&content).map(|call| format!("{} {}", call.id, call.name)).collect();
        assert_eq!(calls, case[2], "{}", case[0]);
        assert!(calls_of(&content).all(|call| call.arguments == "{\"n\":1}"), "{}: {content:?}", case[0]);
    }
}

#[test]
fn reasoning_goes_back_unchanged_and_in_the_field_that_it_came_in() {
    let detail = |text: &str, signature: &str| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]);
    let mut format = Chat::new(Options::default(), "mock");
    // These are the replies of one history, in order.
    for (deltas, expected) in [
        (
            vec![
                json!({"reasoning": "why"}),
                json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "w"}]}),
                json!({"reasoning_details": detail("hy", "sig")}),
                json!({"content": "zero"}),
            ],
            json!({"role": "assistant", "content": "zero", "reasoning": "why", "reasoning_details": detail("why", "sig")}),
        ),
        (
            vec![
                json!({"reasoning_content": " so…\n"}),
                json!({"reasoning_content": "yes "}),
                json!({"content": "one"}),
            ],
            json!({"role": "assistant", "content": "one", "reasoning_content": " so…\nyes "}),
        ),
        (
            vec![json!({"content": "two"})],
            json!({"role": "assistant", "content": "two", "reasoning_content": ""}),
        ),
    ] {
        let mut items = Items(b"[".to_vec());
        format.assistant(&content_of(deltas), &mut items);
        assert_eq!(serde_json::from_slice::<Value>(&items.0[1..]).unwrap(), expected);
    }
}

#[test]
fn usage_in_a_last_chunk_with_no_choices_is_counted() {
    let usage = json!({"prompt_tokens": 70, "completion_tokens": 7, "prompt_cache_hit_tokens": 64});
    let events = [delta(json!({"content": "hi"})), finish("stop"), json!({"choices": [], "usage": usage})];
    let reply = read_events(ChatReader::default(), &events).unwrap().unwrap();
    assert_eq!(reply.usage, Usage { input: 70, cached: 64, output: 7, ..Usage::default() });
}

#[test]
fn the_last_event_gives_a_reason_to_stop_or_an_error_or_leaves_the_reply_unfinished() {
    for (last, expected) in [
        (finish("stop"), Ok(Some(Stop::End))),
        (finish("MAX_TOKENS"), Ok(Some(Stop::Length))),
        (finish("SAFETY"), Ok(Some(Stop::Refusal))),
        (finish("content_filter: PROHIBITED_CONTENT"), Ok(Some(Stop::Refusal))),
        (finish(""), Ok(None)),
        (finish("model_context_window_exceeded"), Err((OVERFLOW, FULL))),
        (finish("model_length"), Err((OVERFLOW, FULL))),
        (
            finish("function_call_filter: MALFORMED_FUNCTION_CALL"),
            Err((TRANSIENT, "the server broke the reply off: function_call_filter: MALFORMED_FUNCTION_CALL")),
        ),
        (
            finish("insufficient_system_resource"),
            Err((TRANSIENT, "the server broke the reply off: insufficient_system_resource")),
        ),
        (json!({"error": {"message": "the prompt was flagged"}}), Err((REFUSED, "the prompt was flagged"))),
        (json!({"error": {"code": 502, "message": "upstream"}}), Err((TRANSIENT, "upstream"))),
        (json!({"object": "error", "message": "no room", "code": 400}), Err((REFUSED, "no room"))),
    ] {
        let found = read_events(ChatReader::default(), &[delta(json!({"content": "half"})), last]);
        let found = found.as_ref().map_err(|error| (error.code, error.message.as_str()));
        assert_eq!(found.map(|reply| reply.as_ref().map(|reply| reply.stop)), expected);
    }
}

fn body(model: &str, endpoint: Value, header: Value, messages: Value) -> Value {
    request_body::<Chat>(model, endpoint, header, messages).unwrap()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": [{"type": "text", "text": text}]})
}

fn said(model: &str, content: Value) -> Value {
    json!({"role": "assistant", "model": model, "content": content})
}

fn call(id: &str) -> Value {
    json!({"type": "tool-call", "id": id, "name": "look", "arguments": "{}"})
}

fn result(id: &str, content: Value) -> Value {
    json!({"role": "tool", "callId": id, "content": content, "isError": false})
}

#[test]
fn effort_is_sent_as_the_server_spells_it() {
    let kind = |kind: &str| json!({"kind": kind, "optional": true});
    let always = json!({"kind": "effort", "optional": false, "efforts": ["low", "max"]});
    // A model, the option `thinking`, what is known of the model, the effort, and the fields.
    let cases = json!([
        ["deepseek-test", null, null, "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}],
        ["deepseek-test", null, null, "off", {"thinking": {"type": "disabled"}}],
        ["deepseek-r1:8b", null, null, "off", {"reasoning_effort": "none"}],
        ["deepseek-test", "flag", null, "off", {"enable_thinking": false}],
        ["m", "type", null, null, {}],
        ["m", "type", kind("none"), "high", {}],
        ["m", "type", kind("switch"), "high", {"thinking": {"type": "enabled"}}],
        ["m", "type", always, "off", {"reasoning_effort": "low"}],
        ["m", "adaptive", kind("switch"), "low", {"thinking": {"type": "adaptive"}}],
        ["m", "flag", kind("budget"), "low", {"enable_thinking": true, "thinking_budget": 4096}],
        ["m", "enabled", kind("switch"), "off", {"reasoning": {"enabled": false}}],
        ["m", "nested", null, "off", {"reasoning": {"effort": "none"}}],
        ["m", "nested", kind("switch"), "high", {"reasoning": {"enabled": true}}],
        ["m", "effort", kind("budget"), "max", {"reasoning_effort": "high"}],
        ["m", "template", null, "off", {"chat_template_kwargs": {"enable_thinking": false}}],
    ]);
    for case in cases.as_array().unwrap() {
        let endpoint = json!({"options": {"thinking": case[1]}, "reasoning": case[2]});
        let mut sent = body(case[0].as_str().unwrap(), endpoint, json!({"effort": case[3]}), json!([]));
        let always_sent = ["model", "stream", "stream_options", "messages"];
        sent.as_object_mut().unwrap().retain(|name, _| !always_sent.contains(&name.as_str()));
        assert_eq!(sent, case[4], "{case}");
    }
}

#[test]
fn the_limit_of_output_fits_the_model_and_the_room_that_is_left() {
    // The endpoint, the bytes of input, and the limit to the nearest hundred.
    let cases = json!([
        [{}, 0, null],
        [{"outputLimit": 8000}, 0, 8000],
        [{"outputLimit": 393_216, "contextWindow": 1_000_000}, 0, 32_000],
        [{"outputLimit": 393_216, "options": {"default_max_tokens": 128_000}}, 0, 128_000],
        [{"outputLimit": 393_216, "options": {"default_max_tokens": 0}}, 0, null],
        [{"outputLimit": 8000, "maxTokens": 9000}, 0, 9000],
        [{"outputLimit": 32_000, "contextWindow": 32_000}, 25_000, 22_000],
        [{"outputLimit": 32_000, "contextWindow": 32_000}, 99_000, 4000],
        [{"maxTokens": 30_000, "contextWindow": 32_000}, 25_000, 22_000],
        [{"outputLimit": 32_000, "contextWindow": 32_000, "body": {"max_tokens": 31_000}}, 25_000, 31_000],
        [{"outputLimit": 8000, "contextWindow": 32_000, "body": {"max_tokens": null}}, 0, null],
        [{"outputLimit": 8000, "body": {"max_completion_tokens": 500}}, 0, null],
    ]);
    for case in cases.as_array().unwrap() {
        let input = user(&"x".repeat(case[1].as_u64().unwrap() as usize));
        let sent = body("m", case[0].clone(), json!({}), json!([input]));
        assert_eq!(
            sent["max_tokens"].as_u64().map(|limit| limit.div_ceil(100) * 100),
            case[2].as_u64(),
            "{case}"
        );
    }
}

#[test]
fn each_vendor_s_reasoning_is_shown_once_and_goes_back_as_it_came() {
    let details = |text: &str| json!([{"type": "reasoning.text", "id": "r1", "index": 0, "text": text}]);
    let only = |text: &str| json!({"reasoning_details": details(text)});
    let twice = |text: &str| json!({"reasoning_content": text, "reasoning_details": details(text)});
    let thought = |text: &str| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    let parts = json!([thought("ha ha"), {"type": "text", "text": "ok"}]);
    // A name, the option `reasoning_split`, the deltas, and what goes back beside the text.
    let cases = json!([
        ["MiniMax, in pieces", true, [only("ha"), only(" ha")], only("ha ha")],
        ["MiniMax, all so far", true, [only("ha"), only("ha ha"), only("ha ha")], only("ha ha")],
        ["MiniMax, in two fields", true, [twice("ha"), twice("ha ha")], twice("ha ha")],
        ["a piece that only repeats", false, [only("ha "), only("ha")], only("ha ha")],
        ["vLLM, in two fields", false, [{"reasoning": "ha ha", "reasoning_content": "ha ha"}], {"reasoning_content": "ha ha"}],
        ["Groq", false, [{"reasoning": "ha ha", "channel": "analysis"}], {"reasoning": "ha ha"}],
        ["Mistral", false, [{"content": [thought("ha")]}, {"content": ""}, {"content": [thought(" ha")]}], {"content": parts}],
    ]);
    for case in cases.as_array().unwrap() {
        let deltas = case[2].as_array().unwrap().iter().cloned().chain([json!({"content": "ok"})]);
        let events: Vec<_> = deltas.map(delta).chain([finish("stop")]).collect();
        let content = json!(read_events(ChatReader::new(case[1] == true), &events).unwrap().unwrap().content);
        assert_eq!(content[0]["text"], "ha ha", "{}", case[0]);

        let mut expected = json!({"role": "assistant", "content": "ok"});
        expected.as_object_mut().unwrap().extend(case[3].as_object().unwrap().clone());
        let endpoint = json!({"options": {"reasoning_split": case[1]}});
        let sent = body("m", endpoint, json!({}), json!([said("p/m", content)]));
        assert_eq!((&sent["messages"][0], sent["reasoning_split"] == true), (&expected, case[1] == true));
    }
}

#[test]
fn a_reply_that_was_cut_goes_back_with_text_and_with_no_field_that_the_server_never_sent() {
    let thought = json!({"type": "reasoning", "text": "so"});
    let history = json!([
        said("p/m", json!([thought])),
        said("p/m", json!([thought, {"type": "text", "text": "half"}]))
    ]);
    assert_eq!(
        body("m", json!({}), json!({}), history)["messages"],
        json!([{"role": "assistant", "content": "(empty)"}, {"role": "assistant", "content": "half"}])
    );
}

#[test]
fn gemini_s_signatures_go_back_and_another_model_s_step_gets_the_stand_in() {
    let signed = |signature: &str| json!({"google": {"thought_signature": signature}});
    let piece = |id: &str, extra: Value| json!({"id": id, "extra_content": extra, "function": {"name": "look", "arguments": "{}"}});
    let content = content_of([json!({"tool_calls": [piece("a", signed("c2ln")), piece("b", Value::Null)]})]);
    for (model, signature) in [("p/m", "c2ln"), ("p/other", NO_SIGNATURE)] {
        let endpoint = json!({"options": {"thought_signatures": true}});
        let sent = body("m", endpoint, json!({}), json!([said(model, json!(content))]));
        let calls = &sent["messages"][0]["tool_calls"];
        assert_eq!((&calls[0]["extra_content"], calls[1].get("extra_content")), (&signed(signature), None));
    }
}

#[test]
fn reasoning_that_is_only_in_the_total_counts_as_output() {
    let usage = json!({"prompt_tokens": 70, "completion_tokens": 7, "total_tokens": 100});
    let events = [finish("stop"), json!({"choices": [], "usage": usage})];
    assert_eq!(read_events(ChatReader::default(), &events).unwrap().unwrap().usage.output, 30);
}

#[test]
fn only_the_models_that_need_it_are_asked_to_cache() {
    for (model, breakpoints) in [("anthropic/claude", 2), ("openai/gpt", 0)] {
        let endpoint = json!({"options": {"cache_control": ["anthropic/"]}});
        let sent = body(model, endpoint, json!({"system": "Be brief."}), json!([user("hi")]));
        assert_eq!(sent.to_string().matches("cache_control").count(), breakpoints);
    }
}

#[test]
fn with_strict_roles_the_user_and_the_model_take_turns() {
    let image = json!([{"type": "image", "mediaType": "image/png", "data": "AA=="}]);
    let text = json!([{"type": "text", "text": "so"}]);
    let history = json!([
        said("p/m", text.clone()),
        user("one"),
        user("two"),
        said("p/m", json!([call("a")])),
        result("a", text.clone()),
        said("p/m", json!([call("b")])),
        result("b", image),
        user("three"),
    ]);
    let sent = body("m", json!({}), json!({"repairs": {"strictRoles": true}}), history);
    let roles: Vec<_> =
        sent["messages"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()).collect();
    assert_eq!(roles.join(" "), "user assistant user assistant tool assistant tool assistant user");
    assert_eq!(sent["messages"][2]["content"], "one\ntwo");
    let last = &sent["messages"][8]["content"];
    assert_eq!((&last[1]["type"], &last[2]["text"]), (&json!("image_url"), &json!("three")));
}

#[test]
fn an_id_that_the_history_has_twice_goes_out_as_two() {
    let step = || [said("q/other", json!([call("read:0")])), result("read:0", json!([]))];
    for (short_ids, length) in [(false, 29), (true, 9)] {
        let endpoint = json!({"options": {"short_ids": short_ids}});
        let sent = body("m", endpoint, json!({}), json!([step(), step()].concat()));
        let [first, second] = [0, 2].map(|at| sent["messages"][at]["tool_calls"][0]["id"].as_str().unwrap());
        assert!(first != second && first.len() == length && second.len() == length, "{first} {second}");
        assert_eq!([1, 3].map(|at| sent["messages"][at]["tool_call_id"].as_str().unwrap()), [first, second]);
    }
}

#[test]
fn repairs_leave_out_tools_and_reasoning_and_make_schemas_plain() {
    let choices = json!({"anyOf": [{"properties": {"id": {"const": "x"}}}, {"required": ["all"]}]});
    let tools = json!([{"name": "bad", "description": "", "input": {}}, {"name": "find", "description": "Finds.", "input": choices}]);
    let repairs = json!({"withoutTools": ["bad"], "withoutReasoning": true, "plainSchemas": true});
    let thought = json!({"type": "reasoning", "text": "so", "replay": {"field": "reasoning"}});
    let history = json!([said("p/m", json!([thought, {"type": "text", "text": "ok"}]))]);
    let sent = body("m", json!({}), json!({"tools": tools, "repairs": repairs}), history);
    let function = json!({
        "name": "find",
        "description": "Finds.\n\nUse one of these forms: {id?: \"x\"}; {all}.",
        "parameters": {"type": "object", "properties": {"id": {"type": "string", "enum": ["x"]}}},
    });
    assert_eq!(sent["tools"], json!([{"type": "function", "function": function}]));
    assert_eq!(sent["messages"], json!([{"role": "assistant", "content": "ok"}]));
}

#[test]
fn a_wrong_option_is_named_with_its_provider() {
    for (options, word) in [
        (json!({"short_id": true}), "`short_ids`"),
        (json!({"strict_roles": "yes"}), "`strict_roles`: invalid type"),
        (json!({"thinking": "on"}), "nested"),
    ] {
        let error = request_body::<Chat>("m", json!({"options": options}), json!({}), json!([])).unwrap_err();
        assert!(error.message.contains("provider `p`") && error.message.contains(word), "{error}");
    }
}

use dshd_model_http::{read_events, request_body};
use dshd_sdk::api::llm::{OVERFLOW, Stop, TRANSIENT};

use super::*;

fn format() -> Anthropic {
    Anthropic::new(Options::default(), "test")
}

#[test]
fn redacted_thinking_goes_back_and_unknown_events_and_blocks_are_skipped() {
    let start = |index: u64, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let events = [
        start(0, &redacted),
        json!({"type": "some_future_event"}),
        start(1, &json!({"type": "some_future_block"})),
        start(2, &json!({"type": "tool_use", "id": "t1", "name": "glob"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    let mut items = Items(b"[".to_vec());
    format().assistant(&read_events(format().reader(), &events).unwrap().unwrap().content, &mut items);
    assert_eq!(
        serde_json::from_slice::<Value>(&items.0[1..]).unwrap()["content"],
        json!([redacted, {"type": "tool_use", "id": "t1", "name": "glob", "input": {}}])
    );
}

#[test]
fn the_result_of_a_failed_call_is_marked() {
    let result = Message::Tool { call_id: "t1".into(), content: vec![Block::text("no")], is_error: true };
    let mut items = Items(b"[".to_vec());
    format().inputs(&[result], &mut items);
    assert_eq!(serde_json::from_slice::<Value>(&items.0[1..]).unwrap()["content"][0]["is_error"], true);
}

#[test]
fn a_request_asks_for_caching() {
    let fields = format().fields("session", "test", &Header::default());
    assert_eq!(fields["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn an_overload_inside_a_stream_is_transient() {
    let event = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    assert_eq!(read_events(format().reader(), &[event]).unwrap_err().code, TRANSIENT);
}

#[test]
fn a_full_window_is_an_overflow_and_not_a_cut_reply() {
    let call = json!({"type": "tool_use", "id": "t1", "name": "bash"});
    for (reason, expected) in [
        ("max_tokens", Ok(Stop::Length)),
        ("refusal", Ok(Stop::Refusal)),
        ("model_context_window_exceeded", Err(OVERFLOW)),
        ("schema_enforcement_failed", Err(TRANSIENT)),
    ] {
        let events = [
            json!({"type": "content_block_start", "index": 0, "content_block": call}),
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        ];
        let read = read_events(format().reader(), &events);
        assert_eq!(read.map(|reply| reply.unwrap().stop).map_err(|error| error.code), expected);
    }
}

#[test]
fn the_images_of_a_failed_call_follow_the_results() {
    let image = json!([{"type": "image", "mediaType": "image/png", "data": "AA=="}]);
    let result =
        |id: &str, failed: bool| json!({"role": "tool", "callId": id, "content": image, "isError": failed});
    let history = json!([result("a", true), result("b", false)]);
    let sent = request_body::<Anthropic>("m", json!({}), json!({}), history).unwrap();
    let kinds =
        |blocks: &Value| blocks.as_array().unwrap().iter().map(|it| it["type"].clone()).collect::<Value>();
    let blocks = &sent["messages"][0]["content"];
    assert_eq!(kinds(blocks), json!(["tool_result", "tool_result", "text", "image"]));
    assert_eq!([0, 1].map(|at| kinds(&blocks[at]["content"])), [json!(["text"]), json!(["image"])]);
}

#[test]
fn thinking_is_asked_for_in_the_way_that_the_model_takes() {
    let kind = |kind: &str| json!({"reasoning": {"kind": kind, "optional": true}});
    let always = json!({"reasoning": {"kind": "adaptive", "optional": false, "efforts": ["low", "high"]}});
    let (adaptive, off) = (json!({"type": "adaptive", "display": "summarized"}), json!({"type": "disabled"}));
    let budget = |tokens: u64| json!({"type": "enabled", "budget_tokens": tokens});
    // The endpoint, the header, and the `thinking` and the effort that are sent.
    let cases = json!([
        [{}, {"effort": "high"}, adaptive, "high"],
        [{}, {"effort": "off"}, off, null],
        [always, {"effort": "off"}, adaptive, "low"],
        [always, {"effort": "max"}, adaptive, "high"],
        [kind("none"), {"effort": "off"}, null, null],
        [kind("budget"), {}, budget(8192), null],
        [kind("budget"), {"effort": "high"}, budget(16_384), null],
        [kind("budget"), {"effort": "high", "maxTokens": 8000}, budget(6000), null],
        [kind("budget"), {"maxTokens": 1000}, off, null],
        [kind("budget"), {"effort": "off"}, off, null],
        [{"options": {"thinking_budget": 2000}}, {}, budget(2000), null],
        [{"options": {"deepseek": true}}, {"effort": "max"}, {"type": "enabled"}, "max"],
    ]);
    for case in cases.as_array().unwrap() {
        let sent = request_body::<Anthropic>("m", case[0].clone(), case[1].clone(), json!([])).unwrap();
        assert_eq!((&sent["thinking"], &sent["output_config"]["effort"]), (&case[2], &case[3]), "{case}");
    }
}

#[test]
fn there_is_always_a_limit_and_it_stays_above_the_budget() {
    let history = json!([{"role": "user", "content": [{"type": "text", "text": "x".repeat(100_000)}]}]);
    for (endpoint, limit) in [
        (json!({}), 32_000),
        (json!({"outputLimit": 4096, "options": {"default_max_tokens": 0}}), 4096),
        (json!({"contextWindow": 40_000, "options": {"thinking_budget": 20_000}}), 21_024),
    ] {
        let sent = request_body::<Anthropic>("m", endpoint, json!({}), history.clone()).unwrap();
        assert_eq!(sent["max_tokens"], limit);
    }
}

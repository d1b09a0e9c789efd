use dshd_model_http::{read_events, request_body};
use dshd_sdk::api::llm::{Stop, TRANSIENT};

use super::*;

#[test]
fn the_text_of_a_reply_that_was_cut_short_is_kept() {
    let end = json!({"incomplete_details": {"reason": "max_output_tokens"}, "output": []});
    let events = [
        json!({"type": "response.output_text.delta", "delta": "half a"}),
        json!({"type": "response.incomplete", "response": end}),
    ];
    let reply = read_events(ResponsesReader::default(), &events).unwrap().unwrap();
    assert_eq!((reply.stop, reply.content), (Stop::Length, vec![Block::text("half a")]));
}

#[test]
fn a_server_error_inside_a_stream_is_transient() {
    let response = json!({"error": {"code": "server_error", "message": "Oops"}});
    let event = json!({"type": "response.failed", "response": response});
    assert_eq!(read_events(ResponsesReader::default(), &[event]).unwrap_err().code, TRANSIENT);
}

#[test]
fn effort_is_sent_as_the_model_takes_it() {
    let always = json!({"kind": "effort", "optional": false, "efforts": ["minimal", "high"]});
    for (reasoning, effort, expected) in [
        (Value::Null, "low", json!({"effort": "low"})),
        (Value::Null, "off", json!({"effort": "none"})),
        (always, "off", json!({"effort": "minimal"})),
        (json!({"kind": "switch", "optional": false}), "high", Value::Null),
    ] {
        let (endpoint, header) = (json!({"reasoning": reasoning}), json!({"effort": effort}));
        assert_eq!(request_body::<OpenAi>("m", endpoint, header, json!([])).unwrap()["reasoning"], expected);
    }
}

#[test]
fn a_model_that_does_not_reason_gets_no_field_about_it() {
    let endpoint = json!({"reasoning": {"kind": "none", "optional": true}, "options": {"summary": "auto"}});
    let sent = request_body::<OpenAi>("m", endpoint, json!({"effort": "high"}), json!([])).unwrap();
    assert!(!sent.to_string().contains("reasoning"), "{sent}");
}

#[test]
fn reasoning_goes_back_wherever_its_encrypted_content_came() {
    let thought = |encrypted: &Value| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": encrypted});
    let call =
        json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "look", "arguments": "{}"});
    // In the finished item, in the last event, and what goes back.
    let cases =
        json!([["early", "late", "early"], [null, "late", "late"], ["", "late", "late"], [null, null, null]]);
    for case in cases.as_array().unwrap() {
        let events = [
            json!({"type": "response.output_item.done", "item": thought(&case[0])}),
            json!({"type": "response.output_item.done", "item": call}),
            json!({"type": "response.completed", "response": {"output": [thought(&case[1]), call]}}),
        ];
        let content = read_events(ResponsesReader::default(), &events).unwrap().unwrap().content;
        let history = json!([{"role": "assistant", "model": "p/m", "content": content}]);
        let first = &request_body::<OpenAi>("m", json!({}), json!({}), history).unwrap()["input"][0];
        assert_eq!((&first["encrypted_content"], first["id"].is_null()), (&case[2], case[2].is_null()));
    }
}

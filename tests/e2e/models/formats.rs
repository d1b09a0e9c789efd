//! The three formats, against strict servers.

use super::{
    strict::{self, KEY},
    wire::{Format, Said},
    *,
};

/// A provider named after its adapter. `deepseek-*` models get what DeepSeek needs, so a model that
/// is served in chat completions has such a name.
pub fn table(format: Format, model: &Model) -> String {
    provider(format.adapter(), format.adapter(), &model.url()) + &format!("api_key = '{KEY}'\n")
}

pub fn name(format: Format) -> String {
    format!("{}/{}", format.adapter(), if format == Format::Chat { "deepseek-test" } else { "test" })
}

pub fn served(format: Format, model: &Model) -> Dshd {
    let dshd = Dshd::new().env("DSHD_MODEL", name(format));
    dshd.config(&(QUICK.to_owned() + &table(format, model)));
    dshd
}

fn two_reads() -> Said {
    Said::calls([("read", json!({"file_path": "a.txt"})), ("read", json!({"file_path": "missing.txt"}))])
}

fn history(request: &Request) -> &[Value] {
    request.body.get("input").unwrap_or(&request.body["messages"]).as_array().unwrap()
}

#[test]
fn each_format_carries_calls_reasoning_and_usage_through_a_restart() {
    for format in Format::ALL {
        let model = strict::server(format, [two_reads(), Said::text("it says alpha"), Said::text("again")]);
        let dshd = served(format, &model);
        dshd.write("a.txt", "alpha\n");
        assert_eq!(dshd.run(["run", "read both"]).ok().stdout, "it says alpha\n");
        assert_eq!(dshd.run(["run", "--continue", "once more"]).ok().stdout, "again\n");

        let requests = model.requests();
        assert_has(&requests[1].text, "alpha");
        assert_has(&requests[2].text, "I will say it says alpha");
        for pair in requests.windows(2) {
            let extended = pair[1].text.starts_with(pair[0].text.strip_suffix("]}").unwrap());
            assert!(extended, "{format:?}:\n{}\n{}", pair[0].text, pair[1].text);
        }
        let reply = &logged(&dshd, "assistant/message")[0];
        let written = if format == Format::Messages { 15 } else { 0 };
        assert_eq!(
            reply["usage"],
            json!({"input": 100, "cached": 80, "cacheWritten": written, "output": 10})
        );
        assert_eq!(
            (&reply["model"], &reply["content"][0]["text"]),
            (&json!(name(format)), &json!("I need a tool"))
        );
    }
}

#[test]
fn the_strict_servers_refuse_an_unpaired_call_missing_reasoning_and_a_changed_prefix() {
    for format in Format::ALL {
        let model = strict::server(format, [two_reads(), Said::text("done")]);
        served(format, &model).run(["run", "read both"]).ok();
        let refusal = |corrupt: &dyn Fn(&mut Vec<Value>)| {
            let mut request = model.request(1);
            let field = if format == Format::Responses { "input" } else { "messages" };
            corrupt(request.body[field].as_array_mut().unwrap());
            strict::check(format, &request).unwrap_err()
        };
        let user = history(&model.request(0)).last().unwrap().clone();
        assert_eq!(refusal(&|items| *items.last_mut().unwrap() = user.clone()), "unpaired call");
        let reply = history(&model.request(0)).len();
        let without_reasoning = |items: &mut Vec<Value>| match format {
            Format::Chat => items[reply]["reasoning_content"] = json!(""),
            Format::Messages => drop(items[reply]["content"].as_array_mut().unwrap().remove(0)),
            Format::Responses => drop(items.remove(reply)),
        };
        assert_eq!(refusal(&without_reasoning), "missing reasoning");
        if format == Format::Messages {
            assert_has(&refusal(&|items| items[0]["content"][0]["text"] = json!("other")), "prefix");
        }
    }
}

#[test]
fn a_session_moves_through_all_formats_and_back() {
    let script = || [two_reads(), Said::text("done")].into_iter().cycle().take(4);
    let models = Format::ALL.map(|format| (format, strict::server(format, script())));
    let dshd = Dshd::new();
    dshd.config(&models.iter().map(|(format, model)| table(*format, model)).collect::<String>());
    dshd.start();
    let agent = dshd.agent();
    for (turn, (format, _)) in models.iter().cycle().take(6).enumerate() {
        agent.call("commands.run", json!({"line": format!("/model {}", name(*format))}));
        assert_eq!(agent.ask(&format!("task {turn}"))["reply"], "done");
    }
    for (format, model) in &models {
        // Two steps of the first round and one of the second were this model's own.
        let last = model.request(3).text;
        let thoughts =
            last.matches("\"I need a tool\"").count() + last.matches("\"I will say done\"").count();
        assert_eq!(thoughts, 3, "{format:?}: {last}");
    }
    assert_eq!(agent.verify(), vec![json!(["model"]); 5]);
}

#[test]
fn thinking_from_before_a_break_of_the_prefix_is_left_out_and_later_thinking_is_kept() {
    let model =
        strict::server(Format::Messages, [two_reads(), Said::text("one"), two_reads(), Said::text("two")]);
    let dshd = served(Format::Messages, &model);
    dshd.run(["run", "first"]).ok();
    dshd.config(&(table(Format::Messages, &model) + "[plugins.tool-search]\ndisabled = true\n"));
    assert_eq!(dshd.run(["run", "--continue", "second"]).ok().stdout, "two\n");
    let thoughts = model.requests().into_iter().map(|request| request.text.matches("\"signature\"").count());
    assert_eq!(thoughts.collect::<Vec<_>>(), [0, 1, 0, 1]);
}

#[test]
fn what_a_model_got_wrong_does_not_corrupt_later_requests() {
    for format in Format::ALL {
        let calls = [("read", "{\"file_path\":\"a"), ("functions.read file", "{}"), ("read", "[1]")];
        let wrong =
            Said { calls: calls.map(|(name, text)| (name.into(), text.into())).into(), ..Said::text(" \n") };
        let only_thinking = Said { text: String::new(), ..Said::text("nothing") };
        let model = strict::server(format, [wrong, only_thinking, Said::text("fine")]);
        let dshd = served(format, &model);
        dshd.start();
        let agent = dshd.agent();
        assert_has(&agent.ask("go")["error"].to_string(), "limit of output tokens");
        assert_eq!(agent.ask("go on")["reply"], "fine", "{format:?}");
    }
}

#[test]
fn effort_is_sent_as_each_format_spells_it() {
    let cases = [
        (Format::Chat, "max", json!({"thinking": {"type": "enabled"}, "reasoning_effort": "max"})),
        (Format::Chat, "off", json!({"thinking": {"type": "disabled"}, "reasoning_effort": null})),
        (Format::Messages, "high", json!({"output_config": {"effort": "high"}})),
        (Format::Messages, "off", json!({"thinking": {"type": "disabled"}, "output_config": null})),
        (Format::Responses, "low", json!({"reasoning": {"effort": "low"}})),
        (Format::Responses, "off", json!({"reasoning": {"effort": "none"}})),
    ];
    for (format, effort, fields) in cases {
        let model = strict::server(format, [Said::text("done")]);
        served(format, &model).run(["run", "--effort", effort, "go"]).ok();
        for (field, value) in fields.as_object().unwrap() {
            assert_eq!(&model.request(0).body[field], value, "{format:?} at {effort}");
        }
    }
}

#[test]
fn messages_asks_for_caching_and_sends_redacted_thinking_back() {
    let block = json!({"type": "redacted_thinking", "data": "opaque"});
    let call = json!({"type": "tool_use", "id": "t1", "name": "glob"});
    let first = Response::stream()
        .data(json!({"type": "content_block_start", "index": 0, "content_block": block}))
        .data(json!({"type": "some_future_event"}))
        .data(json!({"type": "content_block_start", "index": 1, "content_block": {"type": "some_future_block"}}))
        .data(json!({"type": "content_block_start", "index": 2, "content_block": call}))
        .data(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
    let model = Model::plays([first, Format::Messages.response(&Said::text("done"), "s")]);
    served(Format::Messages, &model).run(["run", "go"]).ok();
    let request = model.request(1);
    let [.., reply, results] = request.messages() else { panic!("{}", request.text) };
    assert_eq!(
        reply["content"],
        json!([block, {"type": "tool_use", "id": "t1", "name": "glob", "input": {}}])
    );
    assert_eq!(results["content"][0]["is_error"], true);
    assert_eq!(request.body["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn a_passing_fault_inside_a_stream_is_retried_in_each_format() {
    let faults = [
        json!({"choices": [{"delta": {}, "finish_reason": "insufficient_system_resource"}]}),
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}}),
    ];
    for (format, fault) in Format::ALL.into_iter().zip(faults) {
        let model = Model::plays([Response::stream().data(fault), format.response(&Said::text("done"), "s")]);
        let dshd = served(format, &model);
        assert_eq!(dshd.run(["run", "go"]).ok().stdout, "done\n");
        assert_eq!(logged(&dshd, "request/failed")[0]["error"]["code"], 1104);
    }
}

#[test]
fn responses_keeps_the_text_of_a_reply_that_was_cut_short() {
    let end = json!({"incomplete_details": {"reason": "max_output_tokens"}, "output": []});
    let cut = Response::stream()
        .data(json!({"type": "response.output_text.delta", "delta": "half a"}))
        .data(json!({"type": "response.incomplete", "response": end}));
    let model = Model::plays([cut]);
    let dshd = served(Format::Responses, &model);
    dshd.run(["run", "go"]);
    let reply = &logged(&dshd, "assistant/message")[0];
    assert_eq!(
        (&reply["stop"], &reply["content"]),
        (&json!("length"), &json!([{"type": "text", "text": "half a"}]))
    );
}

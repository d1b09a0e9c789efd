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
fn each_format_carries_calls_reasoning_usage_and_a_schema_through_a_restart() {
    for format in Format::ALL {
        let model = strict::server(
            format,
            [
                two_reads(),
                Said::text("it says alpha"),
                Said::text("again"),
                Said::text("no"),
                Said::text("[1]"),
            ],
        );
        let dshd = served(format, &model);
        dshd.write("a.txt", "alpha\n");
        assert_eq!(dshd.run(["run", "read both"]).ok().stdout, "it says alpha\n");
        assert_eq!(dshd.run(["run", "--continue", "once more"]).ok().stdout, "again\n");
        assert_eq!(
            dshd.run(["run", "-c", "--output-schema", r#"{"type": "array"}"#, "list"]).ok().stdout,
            "[1]\n"
        );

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
        check_strictness(format, &model);
    }
}

/// The mock is really strict: it refuses an unpaired call, missing reasoning and a changed prefix.
fn check_strictness(format: Format, model: &Model) {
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
fn a_reply_that_fills_the_window_is_asked_for_again_once_room_is_made() {
    let model = Model::answers(|request| {
        let (is_summary, is_long) = (request.body.get("tools").is_none(), request.text.contains("<0>"));
        let mut events = Format::Messages.events(&Said::text("ok"), "", &mut |text| vec![text.to_owned()]);
        if is_long && !is_summary {
            events.last_mut().unwrap()["delta"]["stop_reason"] = json!("model_context_window_exceeded");
        }
        Response::stream().raw(events.iter().map(|event| Format::Messages.frame(event)).collect::<String>())
    });
    let dshd = served(Format::Messages, &model);
    dshd.start();
    let agent = dshd.agent();
    for number in 0..20 {
        let content = json!([{"type": "text", "text": format!("<{number}>{}", "word ".repeat(400))}]);
        agent.append([("user/message", json!({"content": content}))]).unwrap();
    }
    assert_eq!(agent.ask("go on")["reply"], "ok");
    assert_eq!(agent.logged("request/failed")[0]["error"]["code"], 1103);
    assert!(!agent.logged("history/replaced").is_empty());
}

#[test]
fn each_format_streams_the_arguments_of_a_long_call_and_not_of_a_short_one() {
    let long = json!({"file_path": "a.txt", "content": "一 word ".repeat(100)});
    for format in Format::ALL {
        let calls = Said::calls([("glob", json!({"pattern": "*"})), ("write", long.clone())]);
        let model = strict::server(format, [calls, Said::text("done")]);
        let dshd = served(format, &model);
        let (daemon, agent) = (dshd.start(), dshd.agent());
        let mut client = daemon.client();
        let follow = client.start("sessions.follow", json!({"session": agent.id}));
        client.progress(follow);
        agent.ask("go");
        let items = std::iter::repeat_with(|| client.progress(follow).as_array().unwrap().clone()).flatten();
        let mut streamed = String::new();
        for item in items.take_while(|item| item["event"]["type"] != "turn/end") {
            if let Some(call) = item.pointer("/live/delta/call") {
                assert_eq!(call["name"], "write", "{format:?}");
                streamed += call["arguments"].as_str().unwrap();
            }
        }
        assert_eq!(streamed, long.to_string(), "{format:?}");
    }
}

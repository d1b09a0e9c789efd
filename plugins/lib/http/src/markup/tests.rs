use serde_json::Value;

use super::*;

/// Each event is a piece of the text.
struct Plain(String, Stop);

impl Reader for Plain {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        self.0.push_str(data);
        live.text(data);
        Ok(Flow::More)
    }

    fn bytes(&self) -> usize {
        self.0.len()
    }

    fn finish(self) -> Option<Reply> {
        let content = vec![Block::text(self.0)];
        Some(Reply { content, model: "p/m".into(), stop: self.1, usage: Default::default() })
    }
}

fn with_tools() -> Markup {
    Markup { tools: ["bash".to_owned(), "jobs".to_owned()].into(), ..Markup::default() }
}

/// The reply, the text that was shown and the reasoning that was shown.
fn read<'a>(
    markup: &Markup,
    pieces: impl IntoIterator<Item = &'a str>,
    stop: Stop,
) -> (Reply, String, String) {
    let (mut reader, mut live) = (markup.reader(Plain(String::new(), stop)), Live::default());
    pieces.into_iter().for_each(|piece| _ = reader.read(piece, &mut live).unwrap());
    let (mut text, mut reasoning) = (String::new(), String::new());
    for delta in live.0 {
        match delta {
            Delta::Text(piece) => text += &piece,
            Delta::Reasoning(piece) => reasoning += &piece,
            Delta::Call { .. } => {}
        }
    }
    (reader.finish().unwrap(), text, reasoning)
}

fn outline(markup: &Markup, text: &str, stop: Stop) -> String {
    let blocks = read(markup, [text], stop).0.content.into_iter().map(|block| match block {
        Block::Text { text, .. } => text.trim_end().to_owned(),
        Block::Reasoning { text, .. } => format!("({})", text.trim()),
        Block::ToolCall(call) if call.name == UNSENT_CALL => "ASK".to_owned(),
        Block::ToolCall(call) => format!("{}{}", call.name, call.arguments),
        Block::Image(_) => unreachable!(),
    });
    blocks.collect::<Vec<_>>().join(" + ")
}

fn add(markup: &mut Markup, mut message: Message) -> Message {
    markup.add(&mut message, "p", "m");
    message
}

fn add_reply(markup: &mut Markup, text: &str, model: &str) -> Message {
    let content = read(markup, [text], Stop::End).0.content;
    add(markup, Message::Assistant { content, model: model.into() })
}

const RUN: &str = r#"bash{"command":"du -s"}"#;
const HERMES: &str =
    "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"du -s\"}}\n</tool_call>";
const BARE: &str = r#"{"name": "bash", "parameters": {"command": "du -s"}}"#;

/// Each of these is the call [`RUN`].
const FAMILIES: &[&str] = &[
    HERMES,
    "<tool_call>{\"arguments\": \"{\\\"command\\\": \\\"du -s\\\"}\", \"name\": \"bash\"}",
    "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">\n<｜DSML｜parameter name=\"command\" string=\"true\">du -s</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    "<｜DSML｜ calls><｜DSML｜ invoke name=\"bash\"><｜DSML｜ parameter name=\"command\" string=\"true\">du -s</｜DSML｜ parameter></｜DSML｜ invoke></｜DSML｜ calls>",
    "<｜｜DSML｜｜invoke name=\"bash\">\n<｜｜DSML｜｜parameter name=\"command\">du -s</｜｜DSML｜｜parameter>\n</｜｜DSML｜｜invoke>",
    "<|DSML|function_calls><|DSML|invoke name=\"bash\">{\"command\": \"du -s\"}</|DSML|invoke>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>bash\n```json\n{\"command\": \"du -s\"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{\"command\": \"du -s\"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<tool_call>\n<function=bash>\n<parameter=command>\ndu -s\n</parameter>\n</function>\n</tool_call>",
    "<function=bash>\n<parameter=command>\ndu -s\n</parameter>\n</function>\n</tool_call>",
    "<function=bash>{\"command\": \"du -s\"}</function>",
    "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>du -s</arg_value>\n</tool_call>",
    "<|tool_calls_section_begin|> <|tool_call_begin|> functions.bash:0 <|tool_call_argument_begin|> {\"command\": \"du -s\"} <|tool_call_end|> <|tool_calls_section_end|>",
    "<minimax:tool_call>\n<invoke name=\"bash\">\n<parameter name=\"command\">du -s</parameter>\n</invoke>\n</minimax:tool_call>",
    "<function_calls>\n<invoke name=\"bash\">\n<parameter name=\"command\">du -s</parameter>\n</invoke>\n</function_calls>",
    "[TOOL_CALLS][{\"name\": \"bash\", \"arguments\": {\"command\": \"du -s\"}, \"id\": \"a1b2c3d4e\"}]",
    "<x:invoke name=\"bash\"><x:parameter name=\"command\">du -s</x:parameter></x:invoke>",
    "[TOOL_CALLS]bash[ARGS]{\"command\": \"du -s\"}",
    "[TOOL_CALLS]bash[CALL_ID]a1b2c3d4e[ARGS]{\"command\": \"du -s\"}",
    "<|python_tag|>{\"type\": \"function\", \"name\": \"bash\", \"parameters\": {\"command\": \"du -s\"}}<|eom_id|>",
    "<|start|>assistant<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{\"command\": \"du -s\"}<|call|>",
    "<|start|>assistant to=functions.bash<|channel|>commentary json<|message|>{\"command\": \"du -s\"}",
    "<|tool_call>call:bash{command:<|\"|>du -s<|\"|>}<tool_call|>",
    "<start_function_call>call:bash{command:<escape>du -s<escape>}<end_function_call>",
];

const THOUGHTS: &[(&str, &str)] = &[
    ("<think>hm</think>\n\nYes", "(hm) + Yes"),
    ("\n <thinking>\nhm </think>\n</thinking>Yes", "(hm </think>) + Yes"),
    ("[THINK]hm[/THINK]Yes", "(hm) + Yes"),
    ("◁think▷hm◁/think▷Yes", "(hm) + Yes"),
    ("<|channel>thought\nhm<channel|>Yes", "(hm) + Yes"),
    ("<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Yes", "(hm) + Yes"),
    ("<think>\n\n</think>\n\nYes", "Yes"),
    ("<think>never closed", "(never closed)"),
    ("<think>a</think>Write <think>b</think>", "(a) + Write <think>b</think>"),
    ("hm\n</think>\n\nYes", "(hm) + Yes"),
];

#[test]
fn a_leading_block_is_reasoning_and_any_other_is_text() {
    for markup in [with_tools(), Markup::default()] {
        for (text, expected) in THOUGHTS {
            assert_eq!(outline(&markup, text, Stop::End), *expected);
        }
        for text in [
            "Use <think>a</think>",
            "`<think>` opens it",
            "<thinker>a</thinker>",
            "<thi",
            "It ends at </think> there",
            "```\n</think>\n```",
            "So:\n<think>\na\n</think>\nb",
        ] {
            assert_eq!(outline(&markup, text, Stop::End), text);
        }
    }
}

#[test]
fn a_closing_tag_alone_makes_the_next_reply_start_as_reasoning_unless_the_model_was_shown_one() {
    let (mut markup, text) = (with_tools(), "hm\n</think>\nYes");
    add_reply(&mut markup, text, "p/m");
    let (_, shown, reasoning) = read(&markup, [text], Stop::End);
    assert_eq!((&*shown, &*reasoning), ("Yes", "hm\n"));
    add(&mut markup, Message::User { content: vec![Block::text("Print </think> on a line")] });
    assert_eq!(outline(&markup, text, Stop::End), text);
}

#[test]
fn reasoning_goes_back_in_the_text_of_the_model_that_wrote_it() {
    for (text, model, drops_reasoning, expected) in [
        ("<think>hm</think>Yes", "p/m", false, "<think>hm</think>\n\nYes"),
        ("<think>hm</think>Yes", "p/other", false, "Yes"),
        ("<think>hm</think>Yes", "p/m", true, "Yes"),
        ("<|channel>thought\nhm<channel|>Yes", "p/m", false, "Yes"),
    ] {
        let sent = add_reply(&mut Markup { drops_reasoning, ..with_tools() }, text, model);
        assert_eq!(sent, Message::Assistant { content: vec![Block::text(expected)], model: model.into() });
    }
}

#[test]
fn each_family_s_call_is_recovered_and_not_shown() {
    let markup = with_tools();
    for call in FAMILIES.iter().chain([&BARE]) {
        assert_eq!(outline(&markup, call, Stop::End), RUN, "{call}");
        assert_eq!(
            outline(&markup, &format!("<think>hm</think>\n{call}\n"), Stop::End),
            format!("(hm) + {RUN}")
        );
    }
    for call in FAMILIES {
        let text = format!("See `a` and\n```\nb\n```\n{call}");
        assert_eq!(outline(&markup, &text, Stop::End), format!("See `a` and\n```\nb\n``` + {RUN}"));
        assert_eq!(read(&markup, [&*text], Stop::End).1, "See `a` and\n```\nb\n```\n");
        assert_eq!(outline(&markup, &format!("{call}\n{call}"), Stop::End), format!("{RUN} + {RUN}"));
        let in_reasoning = outline(&markup, &format!("<think>hm\n{call}</think>"), Stop::End);
        assert_eq!(in_reasoning, format!("(hm\n{call}) + {RUN}"));
    }
}

#[test]
fn quoted_markup_stays_text() {
    for call in FAMILIES.iter().chain([&BARE]) {
        let line = call.replace('\n', "").replace("```json", " ").replace("```", "");
        for text in [
            format!("````\n{call}\n````"),
            format!("Like\n~~~xml\n{call}"),
            format!("1. ````xml\n{call}"),
            format!("Write `{line}`"),
            format!("> {}", call.replace('\n', "\n> ")),
            format!("So\n\n    {}", call.replace('\n', "\n    ")),
            format!("A model writes {line} to call it."),
        ] {
            assert_eq!(outline(&with_tools(), &text, Stop::End), text);
        }
        assert_eq!(outline(&Markup::default(), call, Stop::End), *call);
        let drafted = outline(&with_tools(), &format!("<think>\n{call}\n</think>No need"), Stop::End);
        assert_eq!(drafted, format!("({call}) + No need"));
    }
    for text in [
        r#"{"name": "Ada", "arguments": {}}"#,
        r#"{"name": "bash"}"#,
        r#"{"name": "bash", "description": "Runs", "parameters": {}}"#,
        "The <tool_call> tag, [TOOL_CALLS] and <｜DSML｜tool_calls> open a call",
        "<tool_call> is a tag",
    ] {
        assert_eq!(outline(&with_tools(), text, Stop::End), text);
    }
}

#[test]
fn markup_that_is_cut_runs_nothing() {
    for call in FAMILIES {
        assert_eq!(outline(&with_tools(), call, Stop::Length), "ASK");
        let cut = &call[..call.find("du -s").unwrap() + 2];
        for stop in [Stop::Length, Stop::End] {
            assert_eq!(outline(&with_tools(), &format!("{HERMES}\n{cut}"), stop), "ASK", "{cut}");
        }
        assert_eq!(outline(&with_tools(), &format!("No.\n{call}"), Stop::Refusal), "No.");
    }
}

#[test]
fn a_doubtful_call_is_asked_for_again() {
    for (text, expected) in [
        (format!("Sure. Hermes would delete it so:\n{HERMES}"), "Sure. Hermes would delete it so: + ASK"),
        (format!("The log has this:\n\n{HERMES}"), "The log has this: + ASK"),
        (format!("Let me show you the markup.\n{HERMES}"), "Let me show you the markup. + ASK"),
        (format!("For example:\n{HERMES}"), "For example: + ASK"),
        (format!("> They wrote\n{HERMES}"), "> They wrote + ASK"),
        (format!("You can write {HERMES}"), "You can write + ASK"),
        (format!("{HERMES}\nIt gave 4."), "ASK"),
        (format!("First\n{HERMES}\nthen\n{HERMES}"), "First + ASK"),
        (format!("Now\n{BARE}"), "Now + ASK"),
        (format!("```json\n{BARE}\n```"), "ASK"),
        ([HERMES; 65].join("\n"), "ASK"),
        ("<|python_tag|>bash.call(command=\"du\")".into(), "ASK"),
        ("<function=bash>\n<parameter=a>\n1\n<parameter=b>\n2\n</parameter>\n</function>".into(), "ASK"),
    ] {
        assert_eq!(outline(&with_tools(), &text, Stop::End), expected, "{text}");
    }
}

#[test]
fn arguments_keep_their_text_and_their_types() {
    for (text, expected) in [
        ("Wait.[TOOL_CALLS]jobs{}", "Wait. + jobs{}"),
        ("I will read example.py.\n<tool_call>jobs</tool_call>", "I will read example.py. + jobs{}"),
        ("<invoke name=\"jobs\"/>", "jobs{}"),
        (
            "<tool_call>{\"name\": \"x\", \"arguments\": {\"a\": \"1\n</tool_call>\\\"\"}}",
            r#"x{"a":"1\n</tool_call>\""}"#,
        ),
        ("<function=x><parameter=a>\n  <b>\n\n</parameter></function>", r#"x{"a":"  <b>\n"}"#),
        (
            "<|DSML|invoke name=\"x\"><|DSML|parameter name=\"a\" string=\"false\">[1]</|DSML|parameter></|DSML|invoke>",
            r#"x{"a":[1]}"#,
        ),
        (
            "<|tool_call>call:x{a:[{b:-1.5,c:true}],d:<|\"|>\"}<|\"|>}",
            r#"x{"a":[{"b":-1.5,"c":true}],"d":"\"}"}"#,
        ),
    ] {
        assert_eq!(outline(&with_tools(), text, Stop::End), expected);
    }
}

#[test]
fn a_call_that_the_model_was_shown_does_not_run_in_any_markup() {
    for shown in FAMILIES.iter().chain([&BARE]) {
        let numbered =
            shown.lines().enumerate().map(|(at, line)| format!("{at}\t{line}\n")).collect::<String>();
        for shown in [numbered, Value::from(*shown).to_string()] {
            let mut markup = with_tools();
            let content = vec![Block::text(&shown)];
            add(&mut markup, Message::Tool { call_id: "1".into(), content, is_error: false });
            for call in FAMILIES {
                assert_eq!(outline(&markup, call, Stop::End), "ASK", "{call} after {shown}");
            }
            assert_eq!(
                outline(&markup, &HERMES.replace("du -s", "pwd"), Stop::End),
                r#"bash{"command":"pwd"}"#
            );
        }
    }
}

#[test]
fn a_model_is_asked_again_twice_and_a_quote_that_it_repeats_is_its_answer() {
    let (mut markup, broken) = (with_tools(), "<tool_call>{\"name\": ");
    for is_allowed in [true, true, false] {
        assert_eq!(markup.check(&read(&markup, [broken], Stop::End).0).is_ok(), is_allowed);
        add_reply(&mut markup, broken, "p/m");
    }
    add(&mut markup, Message::User { content: vec![Block::text(format!("Repeat {HERMES}"))] });
    assert_eq!(outline(&markup, HERMES, Stop::End), "ASK");
    add_reply(&mut markup, HERMES, "p/m");
    assert_eq!(outline(&markup, HERMES, Stop::End), HERMES);
}

#[test]
fn any_split_into_chunks_gives_the_same_reply_and_shows_only_the_start_of_it() {
    let mut random = fastrand::Rng::with_seed(17);
    let mut parts =
        vec!["\n", "\n", "\n\n", " ", "Sure.", "é", "`", "```", "```json\n", "~~~", "> ", "<", "{", BARE];
    parts.extend(["<think>", "[THINK]", "[/THINK]", "a</think>"].iter().chain(FAMILIES));
    for _ in 0..3000 {
        let mut text = String::new();
        for _ in 0..random.usize(1..6) {
            let limit = if random.bool() { 18 } else { parts.len() };
            let part = parts[random.usize(..limit)];
            text += if random.u8(..8) == 0 {
                &part[..part.floor_char_boundary(random.usize(..60))]
            } else {
                part
            };
        }
        let (mut pieces, mut rest) = (Vec::new(), &*text);
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.ceil_char_boundary(random.usize(1..9)));
            pieces.push(piece);
            rest = after;
        }
        let split = read(&with_tools(), pieces, Stop::End);
        assert_eq!(split, read(&with_tools(), [&*text], Stop::End), "{text:?}");
        assert!(text_of(&split.0.content).starts_with(split.1.trim_end()), "{text:?}: {split:?}");
        if let Some(Block::Reasoning { text: reasoning, .. }) = split.0.content.first() {
            assert!(reasoning.starts_with(&split.2), "{text:?}: {split:?}");
        }
    }
}

/// With a cost that grew faster than the text, this would not end.
#[test]
fn long_runs_of_anything_are_read() {
    for part in
        [" ", "`", "<", "{\n", "a <invoke name=\"x\"><parameter name=\"y\">", "a <function=x></function>"]
    {
        for start in ["", "<think>", "<think></think>", "<tool_call>"] {
            let pieces = std::iter::once(start).chain(std::iter::repeat_n(part, 20_000)).chain([" end"]);
            let (reply, ..) = read(&with_tools(), pieces, Stop::End);
            assert!(calls_of(&reply.content).all(|call| call.name == UNSENT_CALL));
        }
    }
}

#[test]
fn what_the_model_wrote_to_a_file_is_a_quote_and_a_short_value_is_no_echo_by_chance() {
    let mut markup = with_tools();
    let write = ToolCall::new("1", "write", json!({"file_path": "a", "content": HERMES}).to_string());
    add(&mut markup, Message::Assistant { content: vec![Block::ToolCall(write)], model: "p/m".into() });
    assert_eq!(outline(&markup, &format!("Its content is:\n\n{HERMES}"), Stop::End), "Its content is: + ASK");

    let content = vec![Block::text(r#"{"type": "bashdb", "command": "a", "arguments": [], "stop": false}"#)];
    add(&mut markup, Message::Tool { call_id: "1".into(), content, is_error: false });
    assert_eq!(outline(&markup, &HERMES.replace("du -s", "ls"), Stop::End), r#"bash{"command":"ls"}"#);
}

#[test]
fn text_beside_a_real_call_is_kept() {
    let text = Block::text("The step is\n<invoke name=\"pay\" link=\"bank\">\nIt charges twice.");
    let content = vec![text, Block::ToolCall(ToolCall::new("1", "bash", "{}"))];
    let mut reply = Reply::new(content.clone());
    with_tools().take_out_calls(&mut reply);
    assert_eq!(reply.content, content);
}

#[test]
fn a_call_runs_after_words_of_intent() {
    for line in ["Good. Let me check the size:", "I’ll look:", "One moment."] {
        assert_eq!(
            outline(&with_tools(), &format!("{line}\n{HERMES}"), Stop::End),
            format!("{line} + {RUN}")
        );
    }
}

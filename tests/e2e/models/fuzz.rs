//! Seeded fuzzing of the assembly of streams.

use fastrand::Rng;

use super::{
    formats::{served, table},
    wire::{Format, Said},
    *,
};

const REPLIES: usize = 40;

fn words(rng: &mut Rng) -> String {
    let all =
        ["a", " ", "\n\n", "\r", "你好", "😀", "\"", "\\", "\u{2028}", "data: ", "[DONE]", "{", "}", "\0"];
    (0..rng.usize(..12)).map(|_| all[rng.usize(..all.len())]).collect()
}

/// Any reply but the last calls a tool, so that one turn takes them all.
fn said(rng: &mut Rng, last: bool) -> Said {
    let count = if last { 0 } else { rng.usize(1..4) };
    let calls = (0..count).map(|n| (format!("probe{n}"), json!({"text": words(rng)}).to_string())).collect();
    Said { thinking: words(rng), text: words(rng) + if last { "end" } else { "" }, calls }
}

fn events(rng: &mut Rng, format: Format, said: &Said, stamp: usize) -> Vec<Value> {
    format.events(said, &stamp.to_string(), &mut |text| {
        let mut pieces = vec![String::new()];
        for c in text.chars() {
            pieces.last_mut().unwrap().push(c);
            pieces.extend((0..rng.usize(..5) / 3).map(|_| String::new()));
        }
        pieces
    })
}

/// In packets that end anywhere, also inside a character.
fn packets(rng: &mut Rng, mut bytes: &[u8]) -> Response {
    let mut response = Response::stream();
    while let Some(packet) = bytes.split_off(..rng.usize(1..200).min(bytes.len().max(1))) {
        response = response.raw(packet);
    }
    response
}

fn assembled(reply: &Value) -> Said {
    let mut said = Said::default();
    for block in reply["content"].as_array().unwrap() {
        let field = |name: &str| block[name].as_str().unwrap().to_owned();
        match field("type").as_str() {
            "reasoning" => said.thinking += &field("text"),
            "text" => said.text += &field("text"),
            _ => said.calls.push((field("name"), field("arguments"))),
        }
    }
    said
}

#[test]
fn a_reply_is_the_same_however_it_is_framed_and_a_cut_one_never_counts() {
    let mut rng = seeded();
    for format in Format::ALL {
        let script: Vec<Said> = (1..=REPLIES).map(|n| said(&mut rng, n == REPLIES)).collect();
        let (mut responses, mut cuts) = (Vec::new(), 0);
        for (stamp, said) in script.iter().enumerate() {
            let (newline, data) =
                (rng.choice(["\n", "\r\n", "\r"]).unwrap(), rng.choice(["\ndata: ", "\ndata:"]).unwrap());
            let mut body = String::from(if rng.bool() { "\u{feff}" } else { "" });
            for event in events(&mut rng, format, said, stamp) {
                body += if rng.u8(..5) == 0 { ": keep-alive\n\n" } else { "" };
                body += &format.frame(&event).replace("\ndata: ", data);
            }
            let framed = |body: &str| body.replace('\n', newline).into_bytes();
            if rng.bool() {
                let start = framed(body.trim_end());
                let end = rng.usize(..start.len());
                let cut = packets(&mut rng, &start[..end]);
                responses.push(if rng.bool() { cut.cut() } else { cut });
                cuts += 1;
            }
            body += if rng.bool() { format.trailer() } else { "" };
            let whole = framed(if rng.bool() { body.trim_end() } else { &body });
            responses.push(packets(&mut rng, &whole));
        }
        let model = Model::plays(responses);
        let dshd = served(format, &model);
        dshd.run(["run", "go"]).ok();
        assert_eq!(logged(&dshd, "assistant/message").iter().map(assembled).collect::<Vec<_>>(), script);
        assert_eq!(logged(&dshd, "request/failed").len(), cuts);
    }
}

#[test]
fn events_of_any_shape_give_a_reply_or_a_model_s_error() {
    let mut rng = seeded();
    for format in Format::ALL {
        let responses = (0..4 * REPLIES).map(|stamp| {
            let said = said(&mut rng, stamp % 3 == 0);
            let mut events = events(&mut rng, format, &said, stamp);
            for _ in 0..3 {
                let at = rng.usize(..events.len());
                corrupt(&mut rng, &mut events[at]);
            }
            Response::stream().raw(events.iter().map(|event| format.frame(event)).collect::<String>())
        });
        let model = Model::plays(responses);
        let dshd = served(format, &model);
        dshd.config(&("[plugins.llm.config]\nretries = 0\n".to_owned() + &table(format, &model)));
        let daemon = dshd.start();
        let agent = dshd.agent();
        for turn in 0..REPLIES {
            let end = agent.ask(&turn.to_string());
            let code = end["error"]["code"].as_i64();
            assert!(
                end["outcome"] == "completed" || matches!(code, Some(1100..=1106)),
                "{format:?}: {end:#}"
            );
        }
        assert!(model.requests().iter().all(|request| request.body.is_object()));
        assert_eq!(daemon.entry(format.adapter())["restarts"], 0);
    }
}

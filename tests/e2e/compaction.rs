//! Pruning and compaction, against a server that counts tokens and has a window.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use crate::support::*;

const SUMMARY: &str = "All went well so far.";

fn is_summary(request: &Request) -> bool {
    !request.body["tools"].is_array()
}

/// The server's count: four bytes a token.
fn tokens(request: &Request) -> usize {
    request.text.len() / 4
}

/// A running daemon whose model has a window, which config states if `told`. The agent has one tool.
fn set_up(
    window: usize,
    told: bool,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> (Model, Dshd, Agent) {
    let model = Model::answers(move |request| match tokens(request) > window {
        true => Response::error(400, &format!("This model's maximum context length is {window} tokens.")),
        false if request.method == "GET" => Response::error(404, "not found"),
        false => answer(request),
    });
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("presets/lean.toml"), "description = \"lean\"\n[allow]\ntools = [\"read\"]\n");
    if told {
        dshd.config(&format!("[plugins.llm.config.providers.env]\ncontext_window = {window}\n"));
    }
    dshd.start();
    let agent = dshd.open(json!({"settings": {"preset": "lean"}})).unwrap();
    (model, dshd, agent)
}

/// A reply with the true count of its request: text, or a call that reads a file.
fn counted(request: &Request, text: &str, file: Option<&str>) -> Response {
    let call = |file| {
        let function = json!({"name": "read", "arguments": json!({"file_path": file}).to_string()});
        json!([{"index": 0, "id": format!("c{}", request.text.len()), "function": function}])
    };
    let choice = json!({"delta": {"content": text, "tool_calls": file.map(call)}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": tokens(request), "completion_tokens": text.len() / 4 + 10});
    Response::stream().data(json!({"choices": [choice], "usage": usage})).raw("data: [DONE]\n\n")
}

fn chat(request: &Request) -> Response {
    counted(request, if is_summary(request) { SUMMARY } else { "ok" }, None)
}

/// Adds so many tokens of history, in messages of 500.
fn fill(agent: &Agent, tokens: usize) {
    for number in 0..tokens / 500 {
        let text = format!("<{number}>{}", "你好 word ".repeat(166));
        agent.append([("user/message", json!({"content": [{"type": "text", "text": text}]}))]).unwrap();
    }
}

fn reasons(agent: &Agent) -> Vec<Value> {
    agent.logged("history/replaced").iter().map(|replaced| replaced["reason"].clone()).collect()
}

#[test]
fn a_history_far_past_the_window_is_summarised_in_parts_that_fit() {
    let (model, _dshd, agent) = set_up(8000, true, chat);
    fill(&agent, 20_000);
    assert_eq!(agent.ask("go on")["reply"], "ok");
    let requests = model.requests();
    assert!(requests.iter().all(|request| tokens(request) <= 8000));
    let (last, parts) = requests.split_last().unwrap();
    let seen: String = requests.iter().map(|request| request.texts("user").concat()).collect();
    assert!((0..40).all(|number| seen.contains(&format!("<{number}>"))));
    assert!(parts[1..].iter().all(|part| part.text.contains(SUMMARY)));
    assert_has(&last.texts("user")[0], SUMMARY);
    assert_eq!(last.texts("user").last().unwrap(), "go on");
    agent.verify();
}

#[test]
fn a_window_that_nobody_stated_is_found_out_from_the_refusal() {
    let (model, _dshd, agent) = set_up(8000, false, chat);
    fill(&agent, 20_000);
    assert_eq!(agent.ask("go on")["reply"], "ok");
    assert_eq!(model.requests().iter().filter(|request| tokens(request) > 8000).count(), 1);
}

#[test]
fn a_refusal_that_names_no_window_is_met_by_halving() {
    let (_model, _dshd, agent) = set_up(usize::MAX, false, |request| match tokens(request) > 8000 {
        true => Response::error(413, "too large"),
        false => chat(request),
    });
    fill(&agent, 20_000);
    assert_eq!(agent.ask("go on")["reply"], "ok");
}

#[test]
fn old_results_are_cut_and_nothing_is_summarised_if_that_is_enough() {
    let (model, dshd, agent) = set_up(32_000, true, |request| {
        counted(request, "on", Some("big").filter(|_| request.texts("tool").len() < 3))
    });
    dshd.write("big", format!("{}\n", "😀 word ".repeat(20)).repeat(190));
    assert_eq!(agent.ask("read it thrice")["outcome"], "completed");
    assert_eq!(reasons(&agent), ["pruning"]);
    let is_cut: Vec<_> =
        model.request(3).texts("tool").iter().map(|text| text.contains("were cut")).collect();
    assert_eq!(is_cut, [true, true, false]);
    assert_eq!(agent.verify(), [json!(["pruning"])]);
}

#[test]
fn one_result_that_is_larger_than_the_window_is_cut_too() {
    let (model, dshd, agent) = set_up(8000, true, |request| {
        counted(request, "on", Some("big").filter(|_| request.texts("tool").is_empty()))
    });
    dshd.write("big", format!("{}\n", "word ".repeat(40)).repeat(220));
    assert_eq!(agent.ask("read it")["outcome"], "completed");
    assert_has(&model.request(1).last_result(), "were cut");
}

#[test]
fn a_summary_that_fails_leaves_the_history_untouched_and_is_shown() {
    let failures = [
        (Response::stream().think("hm").say(" ").finish("stop"), "empty"),
        (Response::error(500, "overloaded"), "overloaded"),
        (Response::stream().say("half a").finish("length"), "was cut"),
    ];
    for (failure, cause) in failures {
        let (model, dshd, agent) =
            set_up(
                8000,
                true,
                move |request| if is_summary(request) { failure.clone() } else { chat(request) },
            );
        dshd.daemon().call("config/set", json!({"key": "plugins.llm.config.retries", "value": 0}));
        dshd.daemon().call("scope/settle", json!({}));
        fill(&agent, 6500);
        let run = dshd.run(["run", "--resume", &agent.id, "go on"]).ok();
        assert_has(&run.stderr, "could not be compacted, and is unchanged");
        assert_has(&run.stderr, cause);
        assert!(reasons(&agent).is_empty());
        assert_has(&model.requests().last().unwrap().text, "<0>");
    }
}

#[test]
fn input_that_arrives_during_compaction_waits_for_the_next_step() {
    let gate = Gate::new();
    let held = gate.clone();
    let (model, _dshd, agent) = set_up(8000, true, move |request| {
        if is_summary(request) {
            held.pass();
        }
        chat(request)
    });
    fill(&agent, 7000);
    agent.send("queue", "first");
    gate.reached();
    agent.send("steer", "second");
    gate.open();
    assert_eq!(agent.wait()["turn"], 1);
    assert!(model.requests().last().unwrap().texts("user").ends_with(&["first".into(), "second".into()]));
    assert_eq!(reasons(&agent), ["compaction"]);
}

#[test]
fn a_turn_completes_whichever_plugin_is_killed_during_a_summary() {
    for victim in ["compaction", "llm", "chat-completions", "agent-loop", "sessions"] {
        let gate = Gate::new();
        let held = gate.clone();
        let (_model, dshd, agent) = set_up(8000, false, move |request| {
            held.pass();
            chat(request)
        });
        fill(&agent, 10_000);
        agent.send("queue", "go on");
        gate.reached();
        let daemon = dshd.daemon();
        let pid = daemon.kill_entry(victim);
        daemon.wait_entry(victim, |entry| entry["pid"] != pid);
        gate.open();
        assert_eq!(agent.wait()["reply"], "ok", "{victim}");
        assert_eq!(reasons(&agent), ["compaction"], "{victim}");
    }
}

#[test]
fn an_input_that_was_refused_as_too_long_leaves_the_history_and_nothing_is_summarised() {
    for told in [true, false] {
        let (model, _dshd, agent) = set_up(8000, told, chat);
        fill(&agent, 3000);
        agent.ask("first");
        // The long input is not the last of its step.
        agent.send("inject", &"a pasted line\n".repeat(5000));
        assert_has(&agent.ask("look at that")["error"].to_string(), "is left out of the history");

        assert_eq!(agent.ask("never mind")["reply"], "ok");
        let requests = model.requests();
        assert_eq!(requests.len(), 3);
        assert!(requests[2].text.contains("<0>") && !requests[2].text.contains("a pasted line"));
        assert_has(&requests[2].text, "it was too long for the model");
        assert_has(&agent.logged("user/message")[7].to_string(), "a pasted line");
        assert_eq!(agent.verify(), [json!(["refused input"])]);
    }
}

#[test]
fn a_refusal_that_names_no_window_takes_the_input_out_too() {
    let (model, _dshd, agent) = set_up(usize::MAX, false, |request| match tokens(request) > 8000 {
        true => Response::error(413, "too large"),
        false => chat(request),
    });
    agent.send("inject", &"a pasted line\n".repeat(5000));
    assert_eq!(agent.ask("look at that")["outcome"], "failed");
    assert_eq!(agent.ask("never mind")["reply"], "ok");
    assert!(!model.requests().iter().any(is_summary));
}

#[test]
fn a_short_input_stays_when_the_history_is_what_does_not_fit() {
    let (_model, _dshd, agent) = set_up(8000, true, |_| Response::error(400, "no summaries here"));
    fill(&agent, 9000);
    assert_eq!(agent.ask("go on")["outcome"], "failed");
    assert!(reasons(&agent).is_empty());
}

#[test]
fn the_command_compacts_on_request_and_passes_on_what_to_keep() {
    let (model, _dshd, agent) = set_up(100_000, false, chat);
    let compact = |line: &str| agent.call("commands.run", json!({"line": line}))["text"].clone();
    assert_eq!(compact("/compact"), "There is nothing to compact.");
    fill(&agent, 1000);
    agent.ask("first");
    assert_eq!(compact("/compact the port numbers"), "4 messages were replaced with a summary.");
    assert_has(&model.request(1).text, "the port numbers");
    agent.ask("second");
    assert_eq!(model.request(2).texts("user").len(), 2);
}

/// Does one turn of so many steps. Returns how often the prefix broke, and the heap of all plugins
/// in KiB after half of the steps and at the last.
fn long_turn(window: usize, steps: usize) -> (usize, [u64; 2]) {
    let (done, gates) = (Arc::new(AtomicUsize::new(0)), [Gate::new(), Gate::new()]);
    let (count, held) = (done.clone(), gates.clone());
    let (model, dshd, agent) = set_up(window, true, move |request| {
        if is_summary(request) {
            return chat(request);
        }
        let step = count.fetch_add(1, SeqCst) + 1;
        [steps / 2, steps].iter().zip(&held).filter(|(at, _)| **at == step).for_each(|(_, gate)| gate.pass());
        counted(request, &format!("step {step}"), Some(["a", "b"][step % 2]).filter(|_| step < steps))
    });
    ["a", "b"].iter().for_each(|file| _ = dshd.write(file, file.repeat(1200)));
    agent.send("queue", "read on");
    let heaps = [0, 1].map(|index| {
        for step in (0..[steps / 2, steps][index]).step_by(50) {
            until("the turn goes on", || done.load(SeqCst) >= step);
            model.forget();
        }
        gates[index].reached();
        let heap = dshd.heap();
        gates[index].open();
        heap
    });
    assert_eq!(agent.wait()["reply"], format!("step {steps}"));
    let breaks = agent.verify();
    assert!(breaks.iter().all(|causes| *causes == json!(["compaction"])), "{breaks:?}");
    assert!(agent.logged("request/failed").is_empty());
    (breaks.len(), heaps)
}

#[test]
fn a_small_window_is_not_compacted_on_every_step() {
    assert!((1..=3).contains(&long_turn(16_000, 60).0));
}

/// `LONG_TURN_STEPS` sets its length.
#[test]
fn a_long_turn_in_a_32k_window_completes_in_bounded_memory_and_breaks_the_prefix_only_to_compact() {
    let steps = std::env::var("LONG_TURN_STEPS").map_or(240, |steps| steps.parse().unwrap());
    let (breaks, [early, late]) = long_turn(32_000, steps);
    println!("{steps} steps, {breaks} compactions; {early} KiB half-way, {late} KiB at the end");
    assert!((steps / 100..=steps / 30).contains(&breaks));
    assert!(late < early + 4096);
}

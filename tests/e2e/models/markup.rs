//! Reasoning and calls that arrive in a reply's text.

use super::logged;
use crate::support::*;

const TOUCH: &str = "<tool_call>\n<function=bash>\n<parameter=command>\ntouch made\n</parameter>\n\
    <parameter=timeoutMs>\n9000\n</parameter>\n</function>\n</tool_call>";

fn in_pieces(text: &str, stop: &str) -> Response {
    let pieces = text.as_bytes().chunks(5).map(|piece| str::from_utf8(piece).unwrap());
    pieces.fold(Response::stream(), Response::say).finish(stop)
}

#[test]
fn a_call_in_the_text_runs_and_the_reasoning_goes_back_in_its_tags() {
    let model = Model::plays([
        in_pieces(&format!("<think>\nplan\n</think>\n\nOn it.\n{TOUCH}"), "stop"),
        in_pieces("<think>check</think>\nDone.", "stop"),
    ]);
    let dshd = Dshd::with(&model);
    let run = dshd.run(["run", "go"]).ok();
    assert_eq!(run.stdout, "Done.\n");
    assert!(dshd.work.join("made").exists() && !run.stderr.contains("<function"), "{}", run.stderr);
    let second = model.request(1);
    assert_eq!(second.texts("assistant"), ["<think>\nplan\n</think>\n\nOn it.\n"]);
    assert!(!second.text.contains("reasoning_content"));
}

#[test]
fn a_call_that_repeats_a_file_is_not_run_and_the_model_can_quote_it() {
    let quoted = format!("```\n{TOUCH}\n```");
    let model = Model::plays([
        Response::call("read", json!({"file_path": "notes.txt"})),
        in_pieces(TOUCH, "stop"),
        in_pieces(&quoted, "stop"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write(dshd.work.join("notes.txt"), TOUCH);
    assert_eq!(dshd.run(["run", "show notes.txt"]).ok().stdout.trim(), quoted);
    assert_has(&model.request(2).last_result(), "it repeats text from a file");
    assert!(!dshd.work.join("made").exists());
}

#[test]
fn a_model_whose_calls_are_always_cut_is_asked_twice_and_then_the_turn_fails() {
    let model = Model::answers(|_| in_pieces(TOUCH, "length"));
    let dshd = Dshd::with(&model);
    let run = dshd.run(["run", "go"]);
    assert_eq!(run.stdout, "");
    run.fails("raise `max_tokens`");
    assert_has(&model.request(2).last_result(), "do the work in smaller calls");
    assert_eq!((model.requests().len(), logged(&dshd, "tool/result").len()), (3, 2));
    assert!(!dshd.work.join("made").exists());
}

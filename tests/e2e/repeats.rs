//! A turn that repeats one call with one result is ended, and one that waits is not.

use crate::support::*;

/// Makes the same call 15 times, and gives how the run ended.
fn repeat(command: &'static str) -> (Model, Output) {
    let model = Model::answers(move |request| match request.texts("tool").len() {
        15 => Response::text("done"),
        _ => Response::call("bash", json!({"command": command})),
    });
    let output = Dshd::with(&model).run(["run", "go"]);
    (model, output)
}

#[test]
fn a_turn_that_repeats_one_call_with_one_result_is_ended() {
    let (model, output) = repeat("echo same");
    output.fails("the same calls 12 times in a row");
    assert_eq!(model.requests().len(), 12);
}

#[test]
fn polling_that_waits_or_whose_result_changes_goes_on_without_a_nudge() {
    for command in ["sleep 0.25; echo pending", "echo >> polls; wc -l < polls"] {
        let (model, output) = repeat(command);
        assert_eq!(output.ok().stdout, "done\n");
        assert_eq!(model.request(15).texts("user"), ["go"]);
    }
}

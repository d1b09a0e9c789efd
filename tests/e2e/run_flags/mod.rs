//! What scripts rely on in `dshd run`: limits, a schema, the flags that shape a session, and the result.

mod guide;
mod limits;
mod result;
mod schema;
mod shaping;

use crate::support::*;

/// Each reply of `paid/big` costs 1. `paid/free` has no price.
pub fn priced(model: &Model) -> Dshd {
    let dshd = Dshd::new();
    dshd.config(&prices(model));
    dshd
}

fn prices(model: &Model) -> String {
    format!(
        "[plugins.llm.config]\nmodel = 'paid/big'\nproviders.paid.base_url = '{}'\n\
         providers.paid.models.big.price = {{ input = 0, output = 100000 }}\nproviders.paid.models.free = {{}}\n",
        model.url()
    )
}

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

/// A call that differs from the one before, so that the loop guard has nothing to say.
fn busy(request: &Request) -> Response {
    Response::call("glob", json!({"pattern": format!("*.{}", request.messages().len())}))
}

fn task(prompt: &str, background: bool) -> (&'static str, Value) {
    ("subagent", json!({"description": "help", "prompt": prompt, "run_in_background": background}))
}

fn is_subagent(request: &Request) -> bool {
    request.texts("user").iter().any(|text| text.starts_with("You are a subagent"))
}

fn is_first(request: &Request) -> bool {
    request.texts("assistant").is_empty()
}

/// The data of the last line of `--json`, which must agree with the exit code.
#[track_caller]
fn result(output: &Output) -> Value {
    let mut lines = output.json_lines();
    assert!(lines.iter().all(|line| line["type"].is_string()));
    let mut last = lines.pop().unwrap_or_else(|| panic!("no line: {output:#?}"));
    assert_eq!((&last["type"], &last["data"]["exitCode"]), (&json!("run/result"), &json!(output.code)));
    last["data"].take()
}

/// Those fields of the result that `expected` has.
#[track_caller]
fn assert_result(output: &Output, expected: Value) {
    let result = result(output);
    let found: Value =
        expected.as_object().unwrap().keys().map(|key| (key.clone(), result[key].clone())).collect();
    assert_eq!(found, expected, "{result:#}\n{}", output.stderr);
}

/// Runs a line of bash in which `dshd` is the executable.
fn shell(dshd: &Dshd, script: &str) -> Running {
    let script = format!("dshd() {{ '{EXECUTABLE}' \"$@\"; }}\n{script}");
    Running::spawn(dshd.program("bash").args(["-eo", "pipefail", "-c", &script]))
}

/// Waits for a [`HELD`] command, and gives its process id.
fn held(dshd: &Dshd) -> u32 {
    let read = || std::fs::read_to_string(dshd.work.join("ran")).ok()?.lines().next()?.parse().ok();
    until("the command runs", || read().is_some());
    read().unwrap()
}

//! A wrong model, effort or preset is refused when it is chosen, and a right one never is.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::support::*;

/// It lists models, counts how often it is asked to, and answers with the model's name.
fn listing() -> (Model, Arc<AtomicUsize>) {
    let lists = Arc::new(AtomicUsize::new(0));
    let counted = lists.clone();
    let model = Model::answers(move |request| match request.method.as_str() {
        "POST" => Response::text(request.body["model"].as_str().unwrap()),
        _ => {
            counted.fetch_add(usize::from(request.path == "/v1/models"), Ordering::SeqCst);
            Response::json(
                200,
                json!({"data": [{"id": "small"}, {"id": "large-20260101", "aliases": ["best"]}]}),
            )
        }
    });
    (model, lists)
}

#[test]
fn a_wrong_value_is_refused_with_the_nearest_and_leaves_the_session_as_it_was() {
    let (model, _) = listing();
    let dshd = Dshd::with(&model);
    dshd.start();
    for (flag, value, nearest) in [
        ("--model", "smal", "did you mean `small`?"),
        ("--model", "nosuch", "it has large-20260101, mock, small"),
        ("--effort", "hihg", "did you mean `high`?"),
        ("--preset", "zzz", "standard"),
    ] {
        dshd.run(["run", flag, value, "go"]).fails(nearest);
    }
    assert_eq!(dshd.run(["session", "list", "--json"]).json(), json!([]));

    let agent = dshd.open(json!({"settings": {"model": "small", "effort": "low"}})).unwrap();
    for (line, nearest) in
        [("/model env/smal", "`small`?"), ("/effort hihg", "`high`?"), ("/permission ful", "`full`?")]
    {
        assert_has(&agent.try_call("commands.run", json!({"line": line})).unwrap_err().message, nearest);
    }
    let shown = |line| agent.call("commands.run", json!({"line": line}))["text"].as_str().unwrap().to_owned();
    assert_has(
        &shown("/model"),
        "The model is env/small.\nChange it with /model NAME:\n  env/mock\n  env/small",
    );
    assert_has(&shown("/effort"), "The effort is low.\nChoose from default, off, minimal, low");
    assert_eq!(agent.ask("go")["reply"], "small");
    assert_eq!(model.request(0).body["reasoning_effort"], "low");
}

#[test]
fn a_wrong_preset_ends_no_job() {
    let job = Response::call("bash", json!({"command": "sleep 600", "run_in_background": true}));
    let model = Model::plays([job, Response::text("started")]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    let refused = agent.try_call("agents.configure", json!({"settings": {"preset": "standrd"}})).unwrap_err();
    assert_has(&refused.message, "did you mean `standard`?");
    assert_eq!(agent.call("agents.work", json!({}))[0]["kind"], "job");
}

#[test]
fn a_name_that_may_be_right_passes_and_a_server_is_asked_only_about_a_new_one() {
    let (model, lists) = listing();
    let dshd = Dshd::with(&model);
    dshd.start();
    let open = |name: &str| dshd.open(json!({"settings": {"model": name}})).unwrap().logged("session/notice");
    for (name, asked) in [("mock", 0), ("small", 1), ("env/small", 1), ("large", 2), ("best", 3)] {
        assert_eq!((open(name).len(), lists.load(Ordering::SeqCst)), (0, asked), "{name}");
    }
    assert_has(&open("env/private")[0].to_string(), "does not list `private`");

    let unlisting = Model::plays([]);
    let mut env = dshd.env_json();
    env["DSHD_BASE_URL"] = unlisting.url().into();
    let agent = dshd.open(json!({"env": env, "settings": {"model": "first"}})).unwrap();
    agent.call("commands.run", json!({"line": "/model anything"}));
    let notices = agent.logged("session/notice");
    assert_has(&notices[0].to_string(), "`first` is not checked");
    assert_has(&notices[1].to_string(), "`anything` is not checked");
}

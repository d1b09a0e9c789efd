//! `dshd session request --wire`.

use super::{wire::*, *};

fn wire_of(dshd: &Dshd, session: &str, step: usize) -> String {
    dshd.run(["session", "request", session, &step.to_string(), "--wire"]).ok().stdout
}

#[test]
fn each_body_is_shown_as_the_server_got_it_after_config_has_changed() {
    for format in Format::ALL {
        let model = Model::answers(move |request| {
            let said = match request.text.contains("in the notes") {
                false => Said::calls([("read", json!({"file_path": "notes"}))]),
                true => Said::text("done"),
            };
            let events = format.events(&said, &request.text.len().to_string(), &mut |text| vec![text.into()]);
            events.into_iter().fold(Response::stream(), Response::data)
        });
        let dshd = Dshd::new();
        dshd.write("notes", "in the notes");
        let table = provider("mine", format.adapter(), &model.url());
        dshd.config(&format!("{table}max_tokens = 3000\nbody.seed = 1"));
        dshd.run(["run", "--model", "mine/one", "look"]).ok();
        dshd.config(&format!("{table}body.seed = 2"));
        dshd.run(["run", "--continue", "again"]).ok();
        dshd.run(["run", "--continue", "--model", "mine/two", "and again"]).ok();
        dshd.config("");

        let session = dshd.last_session();
        assert_eq!(count(&dshd.events(&session), "request/route"), 3);
        let fork = dshd.run(["session", "fork", &session]).ok().stdout.trim().to_owned();
        let sent: Vec<_> = model.requests().into_iter().map(|request| request.text).collect();
        assert_eq!(Vec::from_iter((1..=4).map(|step| wire_of(&dshd, &session, step))), sent, "{format:?}");
        assert_eq!(wire_of(&dshd, &fork, 2), sent[1]);
        dshd.run(["session", "delete", &session]).ok();
        assert_has(&wire_of(&dshd, &fork, 2), "in the notes");
    }
}

#[test]
fn a_refused_body_is_shown_and_no_key_is_in_it_or_in_the_log() {
    let model = Model::answers(|_| Response::error(401, "no"));
    let dshd = Dshd::new();
    let keys = "api_key = 'first-secret-1'\nheaders.x-team = 'second-secret-2'\n\
        body = { api_key = 'third-secret-3', user = 'first-secret-1', tags = [{ team = 'second-secret-2' }], tier = 'flex' }";
    dshd.config(&(provider("mine", "chat-completions", &model.url()) + keys));
    dshd.run(["run", "--model", "mine/one", "hello"]);
    let session = dshd.last_session();
    let shown = wire_of(&dshd, &session, 1);
    assert_eq!(model.request(0).body["api_key"], "third-secret-3");
    let body: Value = serde_json::from_str(&shown).unwrap();
    assert_eq!((&body["messages"], &body["tier"]), (&model.request(0).body["messages"], &json!("flex")));
    assert!(!shown.contains("-secret-") && !json!(dshd.events(&session)).to_string().contains("-secret-"));
}

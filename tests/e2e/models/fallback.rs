//! The models that take over from one that stays down.

use super::*;

/// `spare` is a provider on a server of its own, and `keyless` one that lacks its key.
fn with_fallback(first: &Model, spare: &Model, list: &str, more: &str) -> Dshd {
    let dshd = Dshd::with(first);
    let [keyless, spare] = ["keyless", "spare"].map(|name| provider(name, "chat-completions", &spare.url()));
    dshd.config(&format!(
        "{QUICK}retries = 1\nfallback = {list}\n{keyless}api_key_env = 'NO_KEY'\n{spare}{more}"
    ));
    dshd
}

fn models(agent: &Agent) -> Vec<Value> {
    agent.logged("request/header").iter().map(|logged| logged["header"]["model"].clone()).collect()
}

#[test]
fn the_next_model_finishes_the_turn_through_a_crash_and_the_first_gets_the_next_turn() {
    let (gate, down) = (Gate::new(), || Response::error(503, "down"));
    let first = Model::plays([down(), down(), Response::text("back")]);
    let spare = Model::plays([
        Response::error(404, "unknown model"),
        Response::call("glob", json!({"pattern": "*"})),
        Response::stream().gate(&gate),
        Response::text("spare"),
    ]);
    let dshd = with_fallback(&first, &spare, "['keyless/m', 'env/mock', 'spare/typo', 'spare/m']", "");
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    gate.reached();
    daemon.kill_entry("agent-loop");
    assert_eq!((agent.wait()["reply"].take(), first.requests().len()), (json!("spare"), 2));
    gate.open();
    assert_eq!(agent.ask("again")["reply"], "back");
    assert_eq!(models(&agent), ["env/mock", "spare/typo", "spare/m", "env/mock"]);
    let notices = json!(agent.logged("session/notice")).to_string();
    assert_has(&notices, "The fallback `keyless/m` is skipped: `keyless` has no key");
    assert_has(&notices, "gave up after 2 attempts. spare/typo takes over");
    assert!(spare.requests().iter().all(|request| !request.headers.contains_key("authorization")));
    agent.verify();
}

#[test]
fn only_a_model_that_is_down_gives_way_and_the_list_ends() {
    let cases = [
        (Response::error(402, "pay"), true),
        (Response::error(429, "later").header("retry-after", "86400"), true),
        (Response::error(401, "wrong key"), false),
        (Response::error(400, "Content Exists Risk"), false),
    ];
    let first = Model::plays(cases.iter().map(|case| case.0.clone()));
    let spare = Model::answers(|_| Response::error(402, "no credit here either"));
    let dshd = with_fallback(&first, &spare, "['spare/a', 'spare/b', 'spare/a']", "");
    dshd.start();
    for (_, gives_way) in cases {
        dshd.run(["run", "go"]).fails(if gives_way { "spare/b: no credit" } else { "env/mock" });
        assert_eq!(spare.requests().len(), if gives_way { 2 } else { 0 });
        spare.forget();
    }
}

#[test]
fn a_wrong_name_is_reported_before_it_is_needed() {
    let model = Model::plays([Response::text("ok")]);
    let output = with_fallback(&model, &model, "['spair/m', 'bare']", "").run(["run", "go"]).ok();
    assert_has(&output.stderr, "there is no provider `spair`");
    assert_has(&output.stderr, "`bare` is skipped: write it as PROVIDER/MODEL");
}

#[test]
fn room_is_made_for_a_smaller_window_and_a_summary_falls_back_too() {
    let first = Model::answers(|_| Response::error(402, "pay"));
    let spare = Model::answers(|_| Response::text("Short."));
    let dshd = with_fallback(&first, &spare, "['spare/m']", "context_window = 20000");
    dshd.start();
    let agent = dshd.agent();
    let long = || ("user/message", json!({"content": [{"type": "text", "text": "word ".repeat(1000)}]}));
    agent.append((0..20).map(|_| long())).unwrap();
    assert_eq!(agent.ask("go")["reply"], "Short.");
    assert_eq!(agent.logged("history/replaced")[0]["reason"], "compaction");
    assert!(spare.requests().iter().all(|request| request.text.len() < 70_000));
    assert_has(
        &agent.call("commands.run", json!({"line": "/compact"})).to_string(),
        "replaced with a summary",
    );
    assert_eq!(first.requests().len(), 2);
}

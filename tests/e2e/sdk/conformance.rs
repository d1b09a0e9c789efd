//! One suite for the SDKs. `probe.ts`, `probe.py` and `probe.rs` in `plugins/` are the same plugin.

use dshd_sdk::Code;

use super::*;

macro_rules! suite {
    ($($test:ident,)*) => {
        mod typescript { $(#[test] fn $test() { super::$test("ts") })* }
        mod python { $(#[test] fn $test() { super::$test("py") })* }
        mod rust { $(#[test] fn $test() { super::$test("rs") })* }
    };
}

suite! {
    the_manifest_comes_from_the_code,
    a_call_carries_values_errors_and_its_context,
    a_bug_or_a_stray_print_harms_nothing_else,
    streams_arrive_in_order_and_cancellation_flows_down,
    a_cancel_beats_an_answer_that_is_read_together_with_it,
    a_stream_waits_for_its_reader_through_a_relay_and_loses_nothing,
    events_work_in_all_four_modes,
    the_lifecycle_undoes_effects_in_reverse,
    a_failed_start_gives_its_reason_and_undoes_what_was_set_up,
    what_is_added_at_run_time_goes_with_its_owner,
    a_reload_drains_endless_calls,
    an_agent_gets_its_tool_section_model_and_command,
}

fn probe(sdk: &str, config: &str) -> String {
    let source = Path::new(REPOSITORY).join(format!("tests/e2e/sdk/plugins/probe.{sdk}"));
    entry(sdk, &if sdk == "rs" { compiled("probe") } else { source }, config)
}

/// A plugin cannot call itself, so where a call is passed on, it goes to the probe in another SDK.
fn other_than(sdk: &str) -> &'static str {
    if sdk == "ts" { "rs" } else { "ts" }
}

fn boot(entries: &str) -> (Dshd, Daemon) {
    let dshd = Dshd::new();
    dshd.config(&(entry("greeter", &example("greeter"), "") + entries));
    let daemon = dshd.start();
    (dshd, daemon)
}

fn journal(dshd: &Dshd, sdk: &str) -> String {
    std::fs::read_to_string(dshd.home.join("data").join(sdk).join("journal"))
        .unwrap_or_default()
        .replace('\n', "; ")
}

/// A call's stream and its result.
fn stream(daemon: &Daemon, method: &str, params: Value) -> (Value, Value) {
    let mut client = daemon.client();
    let call = client.start(method, params);
    (std::iter::from_fn(|| client.try_progress(call)).collect(), client.finish(call).unwrap())
}

fn the_manifest_comes_from_the_code(sdk: &str) {
    let (_dshd, daemon) = boot(&(probe(sdk, "") + "lazy = true"));
    let info = daemon.call("plugin/info", json!({"id": sdk}));
    assert_eq!((&info["status"]["state"], &info["status"]["pid"]), (&json!("idle"), &Value::Null));
    let manifest = &info["manifest"];
    assert_eq!(manifest["description"], "Does what it is asked");
    assert_eq!((&manifest["provides"], &manifest["inject"]), (&json!([sdk]), &json!(["greeter"])));
    let greeting = json!({"type": "string", "description": "What it says.", "default": "hello"});
    assert_eq!(manifest["config"]["properties"]["greeting"], greeting);
    assert_eq!(manifest["config"]["additionalProperties"], false);
    assert_eq!(manifest["defines"][0]["payload"]["required"], json!(["text"]));
    let wrapper = manifest["listens"].as_array().unwrap().iter().find(|it| it["name"] == "wrapper").unwrap();
    assert_eq!((&wrapper["guard"], &wrapper["writes"]), (&json!(true), &json!(["text"])));
    let tool = &manifest["contributes"]["tools"][0];
    let properties = json!({"name": {"type": "string", "description": "Who."}, "times": {"type": "integer"}});
    assert_eq!(tool["input"], json!({"type": "object", "properties": properties, "required": ["name"]}));
    assert_eq!((&tool["description"], &tool["readOnly"]), (&json!("Greet someone."), &json!(true)));

    assert_eq!(daemon.call(&format!("{sdk}.echo"), json!({"value": 1})), 1);
}

fn a_call_carries_values_errors_and_its_context(sdk: &str) {
    let other = other_than(sdk);
    let (_dshd, daemon) = boot(&(probe(sdk, "") + &probe(other, "greeting = 'hi'")));
    let call = |method: &str, params| daemon.try_call(&format!("{sdk}.{method}"), params);
    for value in [json!(null), json!({"a": [1.5, false]}), json!("你好\u{2028}\r\n😀".repeat(50_000))] {
        assert!(call("echo", json!({"value": value})).unwrap() == value);
    }
    let error = call("fail", json!({})).unwrap_err();
    assert_eq!((error.code, &*error.message, error.data), (1234, "as asked", json!({"why": "test"})));
    let relayed = call("relay", json!({"method": format!("{other}.fail"), "params": {}})).unwrap_err();
    assert_eq!((relayed.code, &*relayed.message), (1234, "as asked"));
    assert_eq!(call("nothing", json!({})).unwrap_err().code, Code::UNKNOWN_METHOD.0);
    assert_eq!(call("large", json!({})).unwrap_err().code, Code::LIMIT.0);

    daemon.call("scope/open", json!({"name": "inner", "data": {"a": 1}}));
    let meta = json!({"scope": "inner", "trace": "t1"});
    let about =
        call("relay", json!({"_meta": meta, "method": format!("{other}.about"), "params": {}})).unwrap();
    assert_eq!(
        about,
        json!({"greeting": "hi", "scope": "inner", "trace": "t1", "caller": sdk, "data": {"a": 1}})
    );
}

fn a_bug_or_a_stray_print_harms_nothing_else(sdk: &str) {
    let (dshd, daemon) = boot(&probe(sdk, ""));
    let pid = daemon.entry(sdk)["pid"].clone();
    let crash = daemon.try_call(&format!("{sdk}.crash"), json!({})).unwrap_err().message;
    assert_has(&crash, "a bug");
    assert_has(&crash, &format!("probe.{sdk}:"));

    let undeclared = json!({"method": "fs.stat", "params": {"path": "/"}});
    let refusal = daemon.try_call(&format!("{sdk}.relay"), undeclared).unwrap_err();
    assert_eq!(refusal.code, Code::FORBIDDEN.0);
    assert_has(&refusal.message, "inject");

    daemon.call(&format!("{sdk}.print"), json!({"_meta": {"trace": "t2"}, "text": "this"}));
    assert_eq!(logged(&dshd, "printed this")["plugin"], sdk);
    assert_eq!(logged(&dshd, "logged this")["trace"], "t2");
    assert_eq!(daemon.entry(sdk)["pid"], pid);
}

fn streams_arrive_in_order_and_cancellation_flows_down(sdk: &str) {
    let other = other_than(sdk);
    let (dshd, daemon) = boot(&(probe(sdk, "") + &probe(other, "")));
    let through = |method: &str, params| json!({"method": format!("{other}.{method}"), "params": params});
    let relay = format!("{sdk}.relay");
    let counted = stream(&daemon, &relay, through("count", json!({"to": 2000})));
    assert_eq!(counted, ((1..=2000).collect(), json!("counted")));

    let cancel = |method: &str, params| {
        let mut client = daemon.client();
        let call = client.start(method, params);
        client.progress(call);
        client.cancel(call);
        client.finish(call).map_err(|error| error.code)
    };
    assert_eq!(cancel(&relay, through("hang", json!({"text": "tidy"}))), Err(Code::CANCELLED.0));
    until("the callee has tidied up", || journal(&dshd, other).ends_with("tidied; "));
    assert_eq!(cancel(&format!("{sdk}.hang"), json!({"text": "tidy"})), Ok(json!("tidied")));
    assert_eq!(cancel(&format!("{sdk}.hang"), json!({"text": "deaf"})), Err(Code::CANCELLED.0));
    assert_eq!(cancel(&format!("{sdk}.count"), json!({"to": u32::MAX})), Err(Code::CANCELLED.0));
    assert_eq!(daemon.call(&format!("{sdk}.echo"), json!({"value": 1})), 1);
}

fn a_cancel_beats_an_answer_that_is_read_together_with_it(sdk: &str) {
    let other = other_than(sdk);
    let (dshd, daemon) = boot(&(probe(sdk, "") + &probe(other, "")));
    let (mut client, relay) = (daemon.client(), daemon.entry(sdk)["pid"].as_u64().unwrap() as u32);
    let hang = json!({"method": format!("{other}.hang"), "params": {"text": "tidy"}});
    let call = client.start(&format!("{sdk}.relay"), hang);
    client.progress(call);
    kill(relay, Signal::SIGSTOP);
    client.cancel(call);
    until("the callee has tidied up", || journal(&dshd, other).ends_with("tidied; "));
    // This answer comes behind the callee's last one, which has then been passed on.
    daemon.call(&format!("{other}.echo"), json!({"value": 1}));
    kill(relay, Signal::SIGCONT);
    assert_eq!(client.finish(call).map_err(|error| error.code), Err(Code::CANCELLED.0));
}

fn a_stream_waits_for_its_reader_through_a_relay_and_loses_nothing(sdk: &str) {
    const ITEMS: usize = 640;
    let other = other_than(sdk);
    let (dshd, daemon) = boot(&(probe(sdk, "") + &probe(other, "")));
    let flood = json!({"method": format!("{other}.flood"), "params": {"to": ITEMS}});
    let sent = || journal(&dshd, other).matches("sent").count();
    let mut client = daemon.client();
    let [read, cancelled] = [(); 2].map(|()| client.start(&format!("{sdk}.relay"), flood.clone()));
    // Both plugins serve others meanwhile. A source that is not waiting sends an item in each such round.
    let (mut before, mut still) = (0, 0);
    until("the source waits", || {
        daemon.call(
            &format!("{sdk}.relay"),
            json!({"method": format!("{other}.echo"), "params": {"value": 1}}),
        );
        still = if before > 0 && before == sent() { still + 1 } else { 0 };
        before = sent();
        still == 20
    });
    assert!(before < ITEMS, "{before} items were sent to a reader that took none");

    client.cancel(cancelled);
    let numbers = std::iter::from_fn(|| client.try_progress(read));
    let numbers: Vec<usize> = numbers.map(|item| item.as_str().unwrap().trim().parse().unwrap()).collect();
    assert!(numbers.into_iter().eq(1..=ITEMS));
    assert_eq!(client.finish(read).unwrap(), "flooded");
    assert_eq!(client.finish(cancelled).unwrap_err().code, Code::CANCELLED.0);
}

fn events_work_in_all_four_modes(sdk: &str) {
    let (dshd, daemon) = boot(&probe(sdk, ""));
    let dispatch = |text| daemon.call(&format!("{sdk}.dispatch"), json!({"text": text}));
    assert_eq!(dispatch(sdk), format!("{sdk} answers"));
    assert!(journal(&dshd, sdk).ends_with(&format!("told {sdk}; gathered {sdk}; ")));
    assert_eq!(dispatch("other"), "last");

    let method = format!("{sdk}.waterfall");
    let waterfall = |text| stream(&daemon, &method, json!({"text": text}));
    assert_eq!(waterfall("a"), (json!(["acting"]), json!(format!("{sdk}(a>{sdk})"))));
    assert_eq!(waterfall("shout").0, json!(["ACTING"]));
    assert_eq!(waterfall("skip"), (json!([]), json!("skipped")));
    assert_has(&daemon.try_call(&method, json!({"text": "overstep"})).unwrap_err().message, "fixed");
}

fn the_lifecycle_undoes_effects_in_reverse(sdk: &str) {
    let (dshd, daemon) = boot(&probe(sdk, ""));
    let set = |key: &str, value| {
        daemon.call("config/set", json!({"key": format!("plugins.{key}"), "value": value}))
    };
    set("greeter.disabled", json!(true));
    daemon.wait_state(sdk, "pending");
    set("greeter.disabled", json!(false));
    daemon.wait_state(sdk, "active");
    set(sdk, Value::Null);
    until("it has shut down", || journal(&dshd, sdk).contains("shutdown true"));
    let cycle =
        |why| format!("set up a; set up b; activate; deactivate {why}: Hello, you!; undo b; undo a; ");
    assert_eq!(
        journal(&dshd, sdk),
        format!("initialize; {}{}shutdown true; ", cycle("dependency"), cycle("removed"))
    );
}

fn a_failed_start_gives_its_reason_and_undoes_what_was_set_up(sdk: &str) {
    let (dshd, daemon) = boot(&(probe(sdk, "greting = 'hi'") + "disabled = false"));
    let configure =
        |config| daemon.call("config/set", json!({"key": format!("plugins.{sdk}.config"), "value": config}));
    reason(&daemon, sdk, "greting");
    configure(json!({"fail_at": "initialize"}));
    reason(&daemon, sdk, "refused to initialize");
    configure(json!({"fail_at": "activate"}));
    reason(&daemon, sdk, "refused to activate");
    assert_has(&journal(&dshd, sdk), "initialize; set up a; set up b; undo b; undo a; ");
}

fn what_is_added_at_run_time_goes_with_its_owner(sdk: &str) {
    let (_dshd, daemon) = boot(&probe(sdk, ""));
    let has = |tool: &str| {
        daemon.call("tools.list", json!({})).to_string().contains(&format!("\"name\":\"{tool}\""))
    };
    daemon.call(&format!("{sdk}.add"), json!({}));
    assert_eq!(execute(&daemon, "extra", json!({}))["value"], "extra");
    daemon.call(&format!("{sdk}.remove"), json!({}));
    assert!(!has("extra"));

    daemon.call(&format!("{sdk}.add"), json!({}));
    daemon.call(&format!("{sdk}.mount"), json!({"text": example("count-words.ts")}));
    daemon.wait_state(&format!("{sdk}/child"), "active");
    assert!(has("extra") && has("count_words"));
    daemon.call("config/set", json!({"key": format!("plugins.{sdk}.disabled"), "value": true}));
    daemon.wait_entry(&format!("{sdk}/child"), Value::is_null);
    daemon.wait_state(sdk, "disabled");
    assert!(!has("extra") && !has("count_words"));
}

fn a_reload_drains_endless_calls(sdk: &str) {
    let (_dshd, daemon) = boot(&probe(sdk, ""));
    let mut client = daemon.client();
    let call = client.start(&format!("{sdk}.hang"), json!({"text": "drain"}));
    client.progress(call);
    daemon.call("plugin/reload", json!({"id": sdk}));
    let ended = client.finish(call).unwrap_err();
    assert_eq!((ended.code, &*ended.message), (Code::AGAIN.0, "call again"));
    assert_eq!(daemon.call(&format!("{sdk}.echo"), json!({"value": 1})), 1);
}

fn an_agent_gets_its_tool_section_model_and_command(sdk: &str) {
    let (dshd, daemon) = boot(&probe(sdk, ""));
    let greeted = execute(&daemon, &format!("{sdk}_greet"), json!({"name": "Ada", "times": 2}));
    assert_eq!((&greeted["value"], text_of(&greeted)), (&json!(2), "hello Ada"));
    let refused = execute(&daemon, &format!("{sdk}_greet"), json!({"name": ""}));
    assert_eq!(refused["result"]["error"], Code::FAILED.0);
    assert_has(text_of(&refused), "nobody to greet");

    assert_eq!(dshd.run(["run", "--model", &format!("{sdk}/m"), "knock"]).ok().stdout, "m heard knock\n");
    let session = dshd.last_session();
    let header = dshd.events(&session).into_iter().find(|event| event["type"] == "request/header").unwrap();
    assert_has(header["data"]["header"]["system"].as_str().unwrap(), "Say hello.");

    daemon.call("agents.open", json!({"session": session}));
    let shouted = daemon.call("commands.run", json!({"session": session, "line": format!("/{sdk}  a b ")}));
    assert_eq!(shouted, json!({"text": "A B"}));
}

#[test]
fn plugins_in_both_languages_call_each_other_and_wrap_one_waterfall() {
    let (_dshd, daemon) = boot(&(probe("ts", "") + &probe("rs", "")));
    for (from, to) in [("ts", "rs"), ("rs", "ts")] {
        let about =
            daemon.call(&format!("{from}.relay"), json!({"method": format!("{to}.about"), "params": {}}));
        assert_eq!(about["caller"], from);
        let wrapped = stream(&daemon, &format!("{from}.waterfall"), json!({"text": "a"}));
        assert_eq!(wrapped, (json!(["acting"]), json!("ts(rs(a>ts>rs))")));
        assert_eq!(daemon.call(&format!("{from}.dispatch"), json!({"text": to})), format!("{to} answers"));
    }
}

#[test]
fn a_panic_in_a_rust_task_ends_the_process_and_the_plugin_starts_again() {
    let (dshd, daemon) = boot(&probe("rs", "fail_at = 'task'"));
    let before = daemon.entry("rs")["pid"].clone();
    // The process may end before its answer is out.
    _ = daemon.client().call("rs.crash", json!({}));
    logged(&dshd, "a bug in a task");
    daemon.wait_entry("rs", |entry| entry["state"] == "active" && entry["pid"] != before);
}

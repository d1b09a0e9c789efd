//! `config/change`, with which a form changes an entry.

use crate::support::*;

#[test]
fn a_change_stays_only_if_it_is_current_and_its_plugin_starts_with_it() {
    let dshd = Dshd::new();
    let text = "# mine\n[plugins.llm.config]\nretries = 0x3 # few\n\
        providers.own = { base_url = 'http://own.invalid/v1', api_key = 'sk-written-here' }\n";
    let file = dshd.write(dshd.home.join("config.toml"), text);
    let daemon = dshd.start();
    let change = |id: &str, path: &str, value: Value, more: Value| {
        let edit = json!({"path": path.split('.').collect::<Vec<_>>(), "value": value});
        let mut params = json!({"id": id, "edits": [edit]});
        params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        daemon.try_call("config/change", params)
    };
    let entry = daemon.call("config/entry", json!({"id": "llm"}));
    assert_eq!(entry["written"]["providers"]["own"]["api_key"], "(hidden)");
    assert_eq!((entry["written"].get("list_ms"), &entry["effective"]["list_ms"]), (None, &json!(10_000)));

    // The schema takes the first value, and only the plugin refuses it.
    for (path, value, cause) in [
        ("config.providers.own.base_url", json!("nowhere"), "`llm` does not start with it"),
        ("config.providers.own", entry["written"]["providers"]["own"].clone(), "type the secret again"),
        ("config.retries", json!("many"), "is not of type"),
    ] {
        assert_has(&change("llm", path, value, json!({})).unwrap_err().message, cause);
        assert_eq!(dshd.read(&file), text);
    }
    daemon.wait_entry("llm", |entry| entry["state"] == "active" && entry["reason"].is_null());

    let stamped = json!({"stamp": entry["stamp"]});
    for _ in 0..2 {
        change("llm", "config.retries", json!(7), stamped.clone()).unwrap();
    }
    assert_has(
        &change("llm", "config.retries", json!(8), stamped).unwrap_err().message,
        "have changed since",
    );
    assert_eq!(dshd.read(&file), text.replace("0x3", "7"));

    let preview = |id, path, value| change(id, path, value, json!({"preview": true})).unwrap();
    assert_eq!(preview("agents", "config.permission", json!("full"))["widens"], json!(["permission"]));
    assert_eq!(preview("agents", "config.permission", json!("read-only"))["widens"], json!([]));
    assert_eq!(preview("sandbox", "config.lift.hidden", json!(["~/.ssh"]))["widens"], json!(["hidden"]));
    assert_has(&preview("sandbox", "config.hidden", json!([]))["notes"].to_string(), "has no effect");
    assert_eq!(preview("approval", "disabled", json!(true))["widens"], json!(["disabled"]));
    let stops = preview("store", "disabled", json!(true))["stops"].take();
    assert_eq!(dshd.read(&file), text.replace("0x3", "7"));

    change("store", "disabled", json!(true), json!({})).unwrap();
    assert_eq!(stops[0], "sessions");
    for entry in daemon.call("plugin/list", json!({})).as_array().unwrap() {
        let is_named = stops.as_array().unwrap().contains(&entry["id"]);
        let is_waiting = entry["reason"].as_str().is_some_and(|reason| reason.contains("`store`"));
        assert_eq!(is_named, is_waiting, "{entry}");
    }
}

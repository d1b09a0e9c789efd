//! The streams that a frontend of many sessions stands on.

use crate::support::*;

/// Reads the overview until its only session has this status.
fn becomes(client: &mut Client, watch: u64, status: &str) -> Value {
    loop {
        let update = client.progress(watch);
        if update["sessions"][0]["status"] == status {
            return update;
        }
    }
}

#[test]
fn a_script_that_is_watched_is_not_held_up_and_its_failure_is_unread_in_every_frontend() {
    let gate = Gate::new();
    let call = json!({"command": "touch ../made", "sandbox_permissions": "full", "justification": "x"});
    let asking = Response::stream().gate(&gate).calling([("bash", call)]);
    let model = Model::plays([asking, Response::error(400, "no such luck")]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let mut page = daemon.client();
    let watch = page.start("overview.watch", json!({}));
    let run = dshd.spawn(["run", "nightly"]);
    gate.reached();
    let update = becomes(&mut page, watch, "running");
    let session = &update["sessions"][0]["session"];
    let attach = page.start("approval.attach", json!({"session": session, "inBackground": true}));
    page.progress(attach);
    gate.open();
    run.wait().fails("no such luck");
    assert_has(&model.request(1).last_result(), "nobody is there");

    becomes(&mut page, watch, "failed");
    // A mark for an earlier turn leaves this one unread.
    daemon.call("overview.markRead", json!({"session": session, "turn": 0}));
    let listed = daemon.call("overview.list", json!({}));
    assert_eq!([&listed[0]["status"], &listed[0]["outcome"]], ["unread", "failed"]);
    dshd.terminal(["--resume"]).shows("Failed, unread\n▸ nightly").shows("no such luck");
    daemon.call("overview.markRead", json!({"session": session, "turn": 1}));
    assert!(!daemon.call("overview.list", json!({})).to_string().contains("unread"));
}

#[test]
fn the_list_is_streamed_once_and_then_only_what_changes() {
    let dshd = Dshd::new();
    let daemon = dshd.start();
    let create = |id: &str| daemon.call("sessions.create", json!({"session": id, "cwd": "/project"}));
    create("one");
    create("two");
    let mut page = daemon.client();
    let watch = page.start("sessions.watch", json!({"withList": true}));
    assert_eq!(page.progress(watch)["changed"], daemon.call("sessions.list", json!({})));

    daemon.call("sessions.rename", json!({"session": "one", "title": "Named"}));
    let changed = page.progress(watch)["changed"].clone();
    assert_eq!(changed.as_array().unwrap().len(), 1);
    assert_eq!([&changed[0]["id"], &changed[0]["title"], &changed[0]["cwd"]], ["one", "Named", "/project"]);
    daemon.call("sessions.delete", json!({"session": "two"}));
    assert_eq!(page.progress(watch), json!({"changed": [], "deleted": ["two"]}));
}

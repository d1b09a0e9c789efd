//! Work grows no faster than its answer. It is counted in the bytes that a process reads, which a busy machine
//! does not change.

use std::fs;

use crate::support::*;

/// From files and from the daemon.
fn bytes_read_by(dshd: &Dshd, entry: &str, work: impl FnOnce()) -> u64 {
    let io = format!("/proc/{}/io", dshd.daemon().entry(entry)["pid"]);
    let read = || fs::read_to_string(&io).unwrap().split_whitespace().nth(1).unwrap().parse::<u64>().unwrap();
    let before = read();
    work();
    read() - before
}

/// Appends so many events of 10 kB.
fn pad(agent: &Agent, events: usize) {
    agent.append((0..events).map(|_| ("test/padding", json!("x".repeat(10_000))))).unwrap();
}

#[test]
fn reading_some_types_of_an_open_log_reads_little_else_and_agrees_with_a_scan() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.start();
    let agent = dshd.agent();
    for kinds in [&["test/a"][..], &["test/b", "test/a", "test/c"], &["test/b"]] {
        agent.append(kinds.iter().map(|kind| (*kind, json!({})))).unwrap();
        pad(&agent, 150);
    }
    let wanted = |limit: Option<u32>| {
        let (mut found, mut from) = (Vec::new(), json!(0));
        while !from.is_null() {
            let params = json!({"types": ["test/a", "test/b", "test/none"], "from": from, "limit": limit});
            let mut page = agent.call("sessions.read", params);
            found.extend(page["events"].as_array().unwrap().iter().cloned());
            from = page["next"].take();
        }
        found
    };
    let mut expected = agent.events();
    expected.retain(|event| event["type"] == "test/a" || event["type"] == "test/b");
    assert_eq!(expected.len(), 4);

    let read = bytes_read_by(&dshd, "sessions", || assert_eq!(wanted(None), expected));
    assert!(read < 200_000, "{read}");
    assert_eq!(wanted(Some(1)), expected);
    agent.call("agents.close", json!({}));
    assert_eq!([wanted(None), wanted(Some(1))], [expected.clone(), expected]);
}

#[test]
fn logs_that_are_paged_through_at_once_are_each_scanned_once() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.start();
    let agents = [dshd.agent(), dshd.agent()];
    for agent in &agents {
        pad(agent, 20);
        agent.call("agents.close", json!({}));
    }
    let read = bytes_read_by(&dshd, "store", || {
        for from in 0..20 {
            agents
                .iter()
                .for_each(|agent| _ = agent.call("sessions.read", json!({"from": from, "limit": 1})));
        }
    });
    assert!(read < 3 * 400_000, "{read}");
}

#[test]
fn many_calls_in_one_reply_cost_as_much_each_as_a_few() {
    let cost = |count: usize| {
        let write =
            |number| ("write", json!({"file_path": format!("f{number}"), "content": "x".repeat(4000)}));
        let model = Model::plays([Response::calls((0..count).map(write)), Response::text("done")]);
        let dshd = Dshd::with(&model);
        dshd.start();
        let agent = dshd.agent();
        let read = bytes_read_by(&dshd, "agent-loop", || _ = agent.ask("go"));
        assert_eq!(fs::read_dir(&dshd.work).unwrap().count(), count);
        read
    };
    let (few, many) = (cost(10), cost(40));
    assert!(many < 5 * few, "{few} bytes for 10 calls, and {many} for 40");
}

#[test]
fn a_delete_reads_no_unrelated_log_and_finds_a_subagent_that_is_new() {
    let dshd = Dshd::with(&Model::plays([]));
    let daemon = dshd.start();
    let create = |id: &str, parent: Option<&str>| {
        daemon.call("sessions.create", json!({"session": id, "cwd": "/".repeat(1000), "parent": parent}));
    };
    let delete = |id: &str| _ = daemon.call("sessions.delete", json!({"session": id}));
    (0..100).for_each(|number| create(&format!("s{number}"), None));
    let listing = bytes_read_by(&dshd, "store", || _ = daemon.call("sessions.list", json!({})));

    let read = bytes_read_by(&dshd, "store", || delete("s0"));
    assert!(read < listing / 5, "{read} bytes, and {listing} for a list");

    create("s0", Some("s1"));
    create("deeper", Some("s0"));
    delete("s1");
    assert_eq!(daemon.call("sessions.list", json!({})).as_array().unwrap().len(), 98);
}

#[test]
fn a_fold_reads_only_new_events_and_starts_again_when_its_session_is_replaced() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.write(
        dshd.home.join("plugins/total.ts"),
        r#"import { Fold } from "dshd";
        const total = new Fold(0, { "test/text": (sum, text) => sum + text.length });
        export default (plugin) => {
          plugin.inject("sessions").serve("total.get", ({ session }, cx) => total.of(cx, session));
        };"#,
    );
    dshd.start();
    let agent = dshd.agent();
    let add =
        |count: usize| agent.append((0..count).map(|_| ("test/text", json!("x".repeat(1000))))).unwrap();
    add(200);
    assert_eq!(agent.call("total.get", json!({})), 200_000);
    add(1);
    let read = bytes_read_by(&dshd, "total", || assert_eq!(agent.call("total.get", json!({})), 201_000));
    assert!(read < 20_000, "{read}");

    for count in [300, 2] {
        recreate(&agent);
        add(count);
        assert_eq!(agent.call("total.get", json!({})), count * 1000);
    }
}

#[test]
fn a_goal_is_read_without_its_earlier_versions_and_does_not_outlive_its_session() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.start();
    let agent = dshd.agent();
    let goal = |objective: String| {
        ("goal/changed", json!({"objective": objective, "status": "paused", "rounds": 0, "maxRounds": 1}))
    };
    let shown = || agent.call("commands.run", json!({"line": "/goal"}))["text"].to_string();
    agent.append((0..200).map(|_| goal("x".repeat(1000)))).unwrap();
    assert_has(&shown(), "xxx");
    agent.append([goal("the newest".into())]).unwrap();
    let read = bytes_read_by(&dshd, "goal", || assert_has(&shown(), "the newest"));
    assert!(read < 20_000, "{read}");

    recreate(&agent);
    assert_has(&shown(), "There is no goal");
}

/// Deletes the session, and opens a new one with its id.
fn recreate(agent: &Agent) {
    agent.call("agents.close", json!({}));
    agent.call("sessions.delete", json!({}));
    agent.call("agents.open", json!({"create": true, "cwd": "/"}));
}

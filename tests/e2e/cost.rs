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

//! The room that snapshots take, and when they go.

use std::fs;

use super::{set_up, sh, stored};
use crate::support::*;

fn kib(dshd: &Dshd) -> u64 {
    sh(dshd, "cat \"$DSHD_HOME\"/data/rewind/*/* 2>/dev/null | wc -c").trim().parse::<u64>().unwrap() >> 10
}

#[test]
fn versions_of_a_large_file_share_what_did_not_change() {
    let (_model, dshd) = set_up();
    sh(&dshd, "head -c 2M /dev/urandom > db; cp db ../first");
    dshd.start();
    let agent = dshd.agent();
    for turn in 0..3 {
        agent.ask(&format!("$ echo {turn} >> db"));
        agent.ask(&format!("$ (echo {turn}; cat db) > new; mv new db"));
    }
    agent.call("rewind.to", json!({"turn": 1}));
    sh(&dshd, "cmp db ../first");
    assert!(kib(&dshd) < 4096, "{} KiB", kib(&dshd));
}

#[test]
fn past_the_cap_the_oldest_snapshots_go_but_not_what_a_rewind_left() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_store_bytes = 600_000\n");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("$ echo precious > a");
    agent.call("rewind.to", json!({"turn": 1}));
    for turn in 2..10 {
        agent.ask(&format!("$ head -c 150K /dev/urandom > a # {turn}"));
    }
    agent.call("rewind.to", json!({"turn": 9, "preview": true}));
    assert!(kib(&dshd) < 600, "{} KiB", kib(&dshd));
    assert_has(&agent.try_call("rewind.to", json!({"turn": 3})).unwrap_err().message, "`max_store_bytes`");
    agent.call("rewind.undo", json!({}));
    assert_eq!(dshd.read("a"), "precious\n");

    sh(&dshd, "head -c 1M /dev/urandom > large");
    agent.call("rewind.to", json!({"turn": 9, "all": true}));
    agent.ask("$ true");
    assert_has(
        &json!(agent.logged("session/notice")).to_string(),
        &format!("dshd session delete {}", agent.id),
    );
}

#[test]
fn a_directory_that_is_long_unused_keeps_only_what_rewinds_left() {
    let (_model, mut dshd) = set_up();
    dshd.run(["run", "$ echo passing > a"]).ok();
    dshd.run(["run", "--continue", "$ echo precious > a"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    sh(&dshd, "touch -d '31 days ago' \"$DSHD_HOME\"/data/rewind/*/*; mkdir ../other");
    dshd.work.set_file_name("other");
    dshd.run(["run", "$ true"]).ok();
    let stored = stored(&dshd);
    assert!(stored.contains("precious") && !stored.contains("passing"), "{stored}");
}

#[test]
fn snapshots_resume_once_the_directory_is_within_its_limits() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_files = 5\n");
    sh(&dshd, "mkdir venv; cd venv; touch $(seq 10)");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("$ true");
    assert_has(agent.logged("session/notice")[0]["text"].as_str().unwrap(), "more than 5 files");
    assert_eq!(fs::read_dir(dshd.home.join("data/rewind")).unwrap().count(), 0);
    dshd.write(".gitignore", "venv/\n");
    agent.ask("$ touch a");
    assert_eq!(agent.call("rewind.to", json!({"turn": 2}))["files"], json!(["a"]));
}

#[test]
fn a_snapshot_that_does_not_fit_on_the_disk_leaves_nothing_and_a_later_one_is_taken() {
    let (_model, dshd) = set_up();
    let script = r#"
        dshd=$0; size() { cat "$DSHD_HOME"/data/rewind/*/* | wc -c; }
        echo small > a; "$dshd" run '$ true'; before=$(size)
        head -c 5M /dev/urandom > large; "$dshd" run '$ true'; [ "$(size)" = "$before" ]
        rm large; "$dshd" run '$ rm a'
        "$dshd" session rewind "$("$dshd" session list --json | jq -r '.[0].id')" 1"#;
    let mut small_disk = dshd.program("bwrap");
    small_disk
        .args(["--dev-bind", "/", "/", "--size", "6000000", "--perms", "700", "--tmpfs"])
        .arg(&dshd.home);
    let ran = Running::spawn(small_disk.args(["sh", "-ec", script, EXECUTABLE])).wait().ok();
    assert_has(&ran.stderr, "has too little room");
    assert_eq!(dshd.read("a"), "small\n");
}

#[test]
fn deleting_a_session_removes_the_snapshots_that_no_other_needs() {
    let (_model, dshd) = set_up();
    dshd.write("a", "first\n");
    dshd.run(["run", "$ echo second > a"]).ok();
    dshd.run(["run", "--continue", "$ echo third > a"]).ok();
    let id = dshd.last_session();
    dshd.run(["session", "fork", &id, "--turn", "1"]).ok();
    let fork = dshd.last_session();
    dshd.run(["session", "delete", &id]).ok();
    let left = stored(&dshd);
    assert!(left.contains("first") && !left.contains("third"), "{left}");

    dshd.run(["session", "rewind", &fork, "1", "--all"]).ok();
    assert_eq!(dshd.read("a"), "first\n");
    dshd.run(["session", "delete", &fork]).ok();
    assert_eq!(fs::read_dir(dshd.home.join("data/rewind")).unwrap().count(), 0);
}

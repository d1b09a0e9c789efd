//! The log's format. The stored samples are never changed: every later release must pass these tests on them.

use std::fs::File;

use dshd_sdk::{
    api::{
        approval::{Answered, OpenQuestion},
        commands::CommandResult,
        log::{Event, Record},
        user_shell::ShellRan,
    },
    wire::schemars::schema_for,
};

use crate::support::*;

const SAMPLE: &str = include_str!("../samples/format-1.jsonl");

/// The fields and values that the other has no place for.
const SUBAGENT: &str = include_str!("../samples/format-1-subagent.jsonl");

/// Repairs, fallbacks, routes and kept texts.
const MODELS: &str = include_str!("../samples/format-1-models.jsonl");

/// What the user's own commands log.
const COMMANDS: &str = include_str!("../samples/format-1-commands.jsonl");

/// Writes the log on its input into version 1 of the tables of `store-sqlite`.
const INTO_TABLES: &str = r#"
import json, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.executescript("""
        CREATE TABLE logs (session TEXT PRIMARY KEY, label TEXT, updated INTEGER NOT NULL);
        CREATE TABLE events (session TEXT NOT NULL, seq INTEGER NOT NULL, type TEXT NOT NULL,
            time INTEGER NOT NULL, data TEXT NOT NULL, key TEXT, PRIMARY KEY (session, seq));
        INSERT INTO logs VALUES ('sample', '{"title":"A sample","archived":false,"cwd":"/tmp/moved"}', 1);
        PRAGMA user_version = 1;""")
    for e in map(json.loads, sys.stdin):
        row = e["seq"], e["type"], e["time"], json.dumps(e["data"]), e.get("key")
        db.execute("INSERT INTO events VALUES ('sample', ?, ?, ?, ?, ?)", row)
"#;

fn events(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn started() -> (Model, Dshd) {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("presets/shell.toml"), "description = \"The sample's preset\"\n");
    dshd.start();
    (model, dshd)
}

fn stored(dshd: &Dshd, id: &str, log: &str) -> Agent {
    dshd.write(dshd.home.join(format!("sessions/{id}.jsonl")), log);
    dshd.session(id)
}

#[test]
fn the_sample_opens_verifies_and_goes_on() {
    let (model, dshd) = started();
    let sample = stored(&dshd, "sample", SAMPLE);
    let breaks = [json!(["rewind", "compaction", "effort"]), json!(["pruning", "temperature", "maxTokens"])];
    assert_eq!(sample.verify(), breaks);
    let state = sample.call("sessions.state", json!({}));
    assert_eq!((&state["title"], &state["cwd"]), (&json!("A sample"), &json!("/tmp/moved")));
    assert_eq!(state["ended"], json!({"turn": 4, "outcome": "cancelled"}));
    assert_has(&dshd.run(["session", "show", "sample"]).ok().stdout, "It printed 你好.");
    assert_has(&dshd.run(["session", "rewind", "sample"]).ok().stdout, "Thank you.");

    dshd.open(json!({"session": "sample", "settings": {"model": "mock"}})).unwrap();
    assert_eq!(sample.ask("again")["reply"], "ok");
    let recalled = model.request(0).texts("user");
    assert_eq!(recalled[0], "Earlier: a greeting.");
    assert_has(&recalled.concat(), "Thank you.");
}

#[test]
fn the_sample_verifies_in_the_first_tables_of_the_sqlite_store() {
    let dshd = Dshd::new();
    dshd.config("[plugins.store]\nuse = \"store-sqlite\"\n");
    let log = File::open(dshd.write("log", SAMPLE)).unwrap();
    let database = dshd.write(dshd.home.join("sessions/sessions.db"), "");
    Running::spawn(dshd.program("python3").args(["-c", INTO_TABLES]).arg(database).stdin(log)).wait().ok();
    let listed = &dshd.run(["session", "list", "--json"]).json()[0];
    assert_eq!((&listed["title"], &listed["cwd"]), (&json!("A sample"), &json!("/tmp/moved")));
    assert_has(&dshd.run(["session", "verify", "sample"]).ok().stdout, "8 of 8 requests");
}

/// Unknown fields are skipped, so a log would still open after one had been renamed, and mean less.
#[test]
fn each_built_in_type_is_in_a_sample_and_is_read_with_all_its_fields() {
    let samples = [SAMPLE, SUBAGENT, MODELS, COMMANDS].concat();
    let all = events(&samples);
    for (line, written) in samples.lines().zip(&all) {
        let event: Event = serde_json::from_str(line).unwrap();
        let read = match (event.record().unwrap(), event.kind.as_str()) {
            (Some(record), _) => json!(record)["data"].take(),
            (None, "approval/asked") => json!(event.data.parse::<OpenQuestion>().unwrap()),
            (None, "approval/answered") => json!(event.data.parse::<Answered>().unwrap()),
            (None, "command/result") => json!(event.data.parse::<CommandResult>().unwrap()),
            (None, "shell/ran") => json!(event.data.parse::<ShellRan>().unwrap()),
            (None, _) => continue,
        };
        assert_eq!(read, written["data"], "{line}");
    }
    for variant in schema_for!(Record).as_value()["oneOf"].as_array().unwrap() {
        let kind = variant["properties"]["type"]["const"].as_str().unwrap();
        assert!(count(&all, kind) > 0, "no sample has a `{kind}`");
    }
}

#[test]
fn a_log_with_corrupted_events_is_read_or_refused_and_crashes_nothing() {
    let ((_model, dshd), mut rng) = (started(), seeded());
    let mut opened = 0;
    for round in 0..60 {
        let mut events = events(SAMPLE);
        for _ in 0..rng.usize(1..4) {
            let [here, there] = [(); 2].map(|()| rng.usize(1..events.len()));
            match rng.u8(..4) {
                0 => events.swap(here, there),
                1 => drop(events.remove(here)),
                2 => events.insert(here, events[there].clone()),
                _ => corrupt(&mut rng, &mut events[here]["data"]),
            }
        }
        events.iter_mut().enumerate().for_each(|(seq, event)| event["seq"] = json!(seq));
        let log: String = events.iter().map(|event| format!("{event}\n")).collect();
        let agent = stored(&dshd, &format!("corrupted-{round}"), &log);
        let calls = [
            ("sessions.verify", json!({})),
            ("sessions.request", json!({"step": rng.u32(1..6)})),
            (
                "sessions.fork",
                json!({"into": format!("fork-{round}"), "position": rng.usize(..events.len())}),
            ),
            ("rewind.turns", json!({})),
            ("agents.open", json!({"cwd": dshd.work, "env": dshd.env_json(), "settings": {"model": "mock"}})),
        ];
        let errors = calls.map(|(method, params)| agent.try_call(method, params).err());
        if errors[4].is_none() {
            opened += 1;
            assert!(agent.ask("go on")["outcome"].is_string(), "round {round}");
            agent.call("agents.close", json!({}));
        }
        for error in errors.into_iter().flatten() {
            assert!(!matches!(error.code, -32603 | -32001), "round {round}: {error:?}");
        }
    }
    assert!((1..60).contains(&opened));
    assert!(!dshd.log().contains("panicked"));
}

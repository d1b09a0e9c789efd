//! Deleting a session removes all that was stored for it, and nothing that another session needs.

use std::{fs, io::Cursor, path::Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgb, RgbImage};

use crate::support::*;

/// The search index keeps words in lower case, and by their difference from the word before.
const WORD: &str = "zqxjkvwpelican";

/// Writes each event that it hears to the file `heard`, unless there is a file `refuse`.
const LISTENER: &str = r#"
import json, os, sys
for message in map(json.loads, sys.stdin):
    if "id" not in message or "method" not in message:
        continue
    reply = {"result": {}}
    if message["method"] == "event/handle" and os.path.exists(sys.argv[1] + "/refuse"):
        reply = {"error": {"code": -32000, "message": "not now"}}
    elif message["method"] == "event/handle":
        with open(sys.argv[1] + "/heard", "a") as heard:
            print(json.dumps(message["params"]["payload"]), file=heard)
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"#;

/// Input whose last line is `TOOL {...}` gets that call.
fn obliging() -> Model {
    Model::answers(|request| {
        let last = request.messages().last().unwrap();
        let asked = last["content"].as_str().filter(|_| last["role"] == "user").unwrap_or_default();
        let asked = asked.lines().last().unwrap_or_default();
        match asked.split_once(' ').and_then(|(name, rest)| Some((name, serde_json::from_str(rest).ok()?))) {
            Some((name, arguments)) => Response::call(name, arguments),
            None => Response::text("ok"),
        }
    })
}

/// Runs a task in a new session, and gives that.
fn session(dshd: &Dshd, args: &[&str]) -> String {
    dshd.run([&["run"], args].concat()).ok();
    dshd.last_session()
}

fn delete(dshd: &Dshd, session: &str) -> Output {
    dshd.run(["session", "delete", session])
}

/// The files of the home and the temp directory that hold [`WORD`].
fn holders(dshd: &Dshd) -> String {
    let mut grep = dshd.program("grep");
    let found =
        Running::spawn(grep.args(["-r", "-l", "-a", "-D", "skip", &WORD[2..]]).arg(dshd.root())).wait();
    found.stdout
}

fn png(shade: u8) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(2, 2, Rgb([shade; 3])).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn images(dshd: &Dshd) -> usize {
    fs::read_dir(dshd.home.join("data/images")).unwrap().flatten().filter(|it| it.path().is_file()).count()
}

fn add_listener(dshd: &Dshd) {
    let command = json!(["python3", "main.py", dshd.root()]);
    let manifest = format!(
        "name = 'listener'\ncommand = {command}\nlazy = true\nlistens = [{{ event = 'session/deleted', guard = true }}]\n"
    );
    dshd.write(dshd.home.join("plugins/listener/main.py"), LISTENER);
    dshd.write(dshd.home.join("plugins/listener/plugin.toml"), manifest);
}

fn heard(dshd: &Dshd) -> Vec<Value> {
    let lines = fs::read_to_string(dshd.root().join("heard")).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn no_file_keeps_the_text_of_a_deleted_session_or_its_subagent() {
    for (store, in_service) in [("jsonl", false), ("jsonl", true), ("sqlite", false), ("sqlite", true)] {
        let model = obliging();
        let dshd = Dshd::with(&model);
        dshd.config(&format!("[plugins.store]\nuse = 'store-{store}'\n"));
        if in_service {
            dshd.start();
        }
        let kept = session(&dshd, &["an otter"]);
        let flood = format!("bash {}", json!({"command": format!("yes {WORD} | head -n 9000")}));
        let doomed = session(&dshd, &[&flood]);
        let task = format!("subagent {}", json!({"description": WORD, "prompt": flood}));
        dshd.run(["run", "--resume", &doomed, &task]).ok();
        assert_eq!(dshd.run(["session", "search", WORD, "--json"]).json().as_array().unwrap().len(), 2);
        let before = holders(&dshd);
        assert!(before.contains("session-search") && before.matches("dshd-spill-").count() >= 2, "{before}");

        delete(&dshd, &doomed).ok();
        assert_eq!(holders(&dshd), "", "{store}, {in_service}");
        assert_eq!(dshd.run(["session", "search", "otter", "--json"]).json()[0]["session"]["id"], kept);
    }
}

#[test]
fn spill_files_go_also_when_the_deletion_has_another_temp_directory() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    let doomed =
        session(&dshd, &[&format!("bash {}", json!({"command": format!("yes {WORD} | head -n 9000")}))]);
    assert_has(&holders(&dshd), "dshd-spill-");
    let other = dshd.user.clone();
    let dshd = dshd.env("TMPDIR", other);
    delete(&dshd, &doomed).ok();
    assert_eq!(holders(&dshd), "");
}

#[test]
fn an_image_stays_while_a_session_of_another_store_needs_it() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    dshd.write("shared.png", png(1));
    let first = session(&dshd, &["--image", "shared.png", "look"]);
    let fork = dshd.run(["session", "fork", &first]).ok().stdout;
    delete(&dshd, &first).ok();
    let uses_it_in_sqlite = || {
        dshd.config("[plugins.store]\nuse = 'store-sqlite'\n");
        session(&dshd, &["--image", "shared.png", "look"])
    };
    delete(&dshd, &uses_it_in_sqlite()).ok();
    assert_eq!(images(&dshd), 1);

    let second = uses_it_in_sqlite();
    dshd.config("");
    delete(&dshd, fork.trim()).ok();
    assert_eq!(images(&dshd), 1);
    dshd.config("[plugins.store]\nuse = 'store-sqlite'\n");
    delete(&dshd, &second).ok();
    assert_eq!(images(&dshd), 0);
}

#[test]
fn an_image_goes_with_the_last_session_that_needs_it() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    dshd.start();
    dshd.write("shared.png", png(1));
    dshd.write("own.png", png(2));
    let first = session(&dshd, &["--image", "shared.png", "look"]);
    let fork = dshd.run(["session", "fork", &first]).ok().stdout;
    dshd.run(["run", "--resume", &first, r#"read_image {"file_path": "own.png"}"#]).ok();
    let second = session(&dshd, &["--image", "shared.png", "look too"]);
    assert_eq!(images(&dshd), 2);

    for session in [&first, &second] {
        delete(&dshd, session).ok();
        assert_eq!(images(&dshd), 1);
    }
    dshd.run(["run", "--resume", fork.trim(), "again"]).ok();
    assert_has(&model.requests().last().unwrap().text, &BASE64_STANDARD.encode(png(1)));
    delete(&dshd, fork.trim()).ok();
    assert_eq!(images(&dshd), 0);
}

#[test]
fn an_image_stays_for_a_draft_and_while_a_damaged_log_may_need_it() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    dshd.write("drafted.png", png(1));
    dshd.write("other.png", png(2));
    let [drafted, other] =
        ["drafted.png", "other.png"].map(|file| session(&dshd, &["--image", file, "look"]));
    let draft = daemon.call("images.put", json!({"data": BASE64_STANDARD.encode(png(1))}));
    delete(&dshd, &drafted).ok();
    daemon.call("images.get", json!({"id": draft["image"]["id"]}));

    dshd.write(dshd.home.join("sessions/broken.jsonl"), "garbage\n");
    delete(&dshd, &other).fails("its images stay while session `broken` may need them");
    assert_eq!(images(&dshd), 2);
    delete(&dshd, "broken").ok();
    until("the image is removed", || images(&dshd) == 1);
}

#[test]
fn a_lazy_listener_has_heard_of_each_session_when_the_call_answers() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    add_listener(&dshd);
    let daemon = dshd.start();
    let parent = dshd.agent();
    parent.ask("hello");
    dshd.open(json!({"session": parent.id, "cwd": dshd.user})).unwrap();
    let child = dshd.open(json!({"parent": parent.id})).unwrap();
    parent.call("agents.close", json!({}));
    parent.append([("session/settings", json!({"remote": "far"}))]).unwrap();

    dshd.open(json!({"session": child.id})).unwrap();
    assert_has(&parent.try_call("sessions.delete", json!({})).unwrap_err().message, "is open");
    assert_eq!(daemon.call("sessions.list", json!({})).as_array().unwrap().len(), 2);
    child.call("agents.close", json!({}));

    assert_eq!(daemon.entry("listener")["state"], "idle");
    parent.call("sessions.delete", json!({}));
    let expected = [
        json!({"session": child.id, "parent": parent.id, "cwd": dshd.work, "earlier": [], "images": {}}),
        json!({"session": parent.id, "cwd": dshd.user, "remote": "far", "earlier": [{"cwd": dshd.work}], "images": {}}),
    ];
    assert_eq!(heard(&dshd), expected);
    assert_eq!(daemon.call("sessions.list", json!({})), json!([]));
}

#[test]
fn the_command_closes_a_subagent_that_was_opened_by_itself() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let parent = dshd.agent();
    let child = dshd.open(json!({"parent": parent.id})).unwrap();
    parent.call("agents.close", json!({}));
    dshd.open(json!({"session": child.id})).unwrap();
    delete(&dshd, &parent.id).ok();
    assert_eq!(daemon.call("sessions.list", json!({})), json!([]));
}

#[test]
fn the_index_keeps_no_text_while_another_process_has_it_open_or_when_it_is_damaged() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    dshd.start();
    let index = dshd.home.join("data/session-search/index-1.sqlite");
    let indexed = || {
        let id = session(&dshd, &[WORD]);
        assert_has(&dshd.run(["session", "search", WORD]).ok().stdout, &id);
        id
    };
    let doomed = indexed();
    let mut file = fs::read(&index).unwrap();
    file[..16].fill(0);
    fs::write(&index, file).unwrap();
    delete(&dshd, &doomed).ok();
    assert_eq!(holders(&dshd), "");

    // SQLite empties the write-ahead log by itself only when the last connection closes.
    dshd.run(["session", "search", WORD]).ok();
    let hold = "import signal, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); \
        print(db.execute('SELECT count(*) FROM marks').fetchall(), flush=True); signal.pause()";
    let reader = Running::spawn(dshd.program("python3").args(["-c", hold]).arg(&index));
    reader.stdout_has("[(0,)]");
    let doomed = indexed();
    assert_has(&holders(&dshd), "sqlite-wal");
    delete(&dshd, &doomed).ok();
    assert_eq!(holders(&dshd), "");
}

#[test]
fn a_guard_that_failed_hears_again_after_a_restart() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    add_listener(&dshd);
    let doomed = ["one", "two"].map(|task| session(&dshd, &[task]));
    let refuse = dshd.write(dshd.root().join("refuse"), "");
    dshd.run(["session", "delete", &doomed[0], &doomed[1]])
        .fails("is deleted, but not all that was stored for it");
    assert_eq!(dshd.run(["session", "list", "--json"]).json(), json!([]));

    fs::remove_file(refuse).unwrap();
    dshd.start();
    let is_empty = |dir: &Path| fs::read_dir(dir).unwrap().next().is_none();
    until("both deletions are finished", || is_empty(&dshd.home.join("data/sessions")));
    assert!(doomed.iter().all(|id| heard(&dshd).iter().any(|event| event["session"] == *id)));
}

#[test]
fn the_index_forgets_a_session_that_was_deleted_while_its_plugin_was_down() {
    let model = obliging();
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let doomed = session(&dshd, &[WORD]);
    dshd.run(["session", "search", WORD]).ok();
    daemon.kill_entry("session-search");
    // The deletion may meet the dying process, and then says that it is unfinished.
    delete(&dshd, &doomed);
    until("no file has the text", || holders(&dshd).is_empty());
}

#[test]
fn a_file_beside_the_log_that_cannot_be_removed_is_named() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.start().call("sessions.create", json!({"session": "gone", "cwd": "/"}));
    dshd.write(dshd.home.join("sessions/gone.torn/in-the-way"), "");
    dshd.run(["session", "delete", "gone"]).fails("gone.torn is not");
}

#[test]
fn a_subagent_whose_log_has_replaced_another_is_deleted_too() {
    let dshd = Dshd::new();
    let daemon = dshd.start();
    daemon.call("sessions.create", json!({"session": "parent", "cwd": "/"}));
    daemon.call("sessions.create", json!({"session": "child", "cwd": "/"}));
    daemon.call("sessions.list", json!({}));
    // As when another daemon uses the id again, and the new file gets the old one's inode.
    let log = dshd.home.join("sessions/child.jsonl");
    dshd.write(&log, dshd.read(&log).replace(r#""cwd""#, r#""parent":"parent","cwd""#));
    daemon.call("sessions.delete", json!({"session": "parent"}));
    assert!(!log.exists());
}

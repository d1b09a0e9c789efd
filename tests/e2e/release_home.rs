//! A home that release d82a062 made opens whole. `tests/samples/release-home/make.py` says what it holds.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

/// Where the workspace was. Trust, notes and snapshots are keyed by this path.
const PROJECT: &str = "/tmp/dshd-fixture/project";

struct Fixture {
    dshd: Dshd,
    model: Model,
}

impl Fixture {
    /// Told to `run COMMAND`, the model does.
    fn new() -> Self {
        let model = Model::answers(|request| {
            let last = request.messages().last().unwrap()["content"].as_str().unwrap_or_default();
            match last.strip_prefix("run ") {
                Some(command) => Response::call("bash", json!({"command": command})),
                None => Response::text("ok"),
            }
        });
        let dshd = Dshd::new().env("FIXTURE_URL", model.url());
        let archive = format!("{REPOSITORY}/tests/samples/release-home/d82a062.tar.gz");
        // With today's times, so that nothing in it expires as the archive ages.
        let flags = ["--extract", "--gzip", "--touch", "--no-same-owner", "--file", &archive, "--directory"];
        Running::spawn(dshd.program("tar").args(flags).arg(dshd.root())).wait().ok();
        Self { dshd, model }
    }

    /// Runs a command with the workspace at [`PROJECT`].
    #[track_caller]
    fn run(&self, args: &[&str]) -> Output {
        let (root, mut bwrap) = (self.dshd.root(), self.dshd.program("bwrap"));
        bwrap.args(["--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp"]);
        bwrap.args(["--ro-bind", EXECUTABLE, EXECUTABLE, "--bind"]).args([root, root]);
        bwrap.arg("--bind").arg(&self.dshd.work).args([PROJECT, "--chdir", PROJECT, EXECUTABLE]);
        Running::spawn(bwrap.args(args)).wait()
    }

    /// The sessions of the default store, sorted by title.
    fn sessions(&self) -> [Value; 4] {
        let mut all = self.run(&["session", "list", "--all", "--json"]).json().as_array().unwrap().clone();
        all.sort_by_key(|session| session["title"].to_string());
        assert_eq!(
            all.iter().map(|one| &one["title"]).collect::<Vec<_>>(),
            ["files", "fork", "helper", "talk"]
        );
        all.try_into().unwrap()
    }

    /// Rewinds the session that changed the files.
    #[track_caller]
    fn rewind(&self, to: &str) {
        let [files, ..] = self.sessions();
        self.run(&["session", "rewind", id(&files), to]).ok();
    }

    /// Checks the content of files, or that they are not there. The ignored file must be untouched.
    #[track_caller]
    fn assert_files(&self, expected: &[(&str, Option<&str>)]) {
        for (name, content) in expected.iter().chain(&[("build.log", Some("ignored"))]) {
            let found = fs::read_to_string(self.dshd.work.join(name)).ok();
            assert_eq!(found.as_deref().map(str::trim_end), *content, "{name}");
        }
    }
}

fn id(session: &Value) -> &str {
    session["id"].as_str().unwrap()
}

#[test]
fn its_sessions_are_listed_verified_and_found() {
    let fixture = Fixture::new();
    let [files, fork, helper, talk] = fixture.sessions();
    assert_eq!((&helper["parent"], &fork["forkedFrom"]["session"]), (&talk["id"], &talk["id"]));
    for session in [&files, &fork, &helper, &talk] {
        assert_eq!((&session["damage"], &session["cwd"]), (&Value::Null, &json!(PROJECT)));
        let verified = fixture.run(&["session", "verify", id(session), "--json"]).json();
        assert!(verified["requests"].as_u64().unwrap() > 0);
    }
    assert_has(&fixture.run(&["session", "show", id(&helper)]).ok().stdout, "Done.");
    assert_eq!(
        fixture.run(&["session", "search", "medlars", "--json"]).json()[0]["session"]["id"],
        fork["id"]
    );

    let patch = fixture.dshd.home.join("sqlite.toml");
    let in_sqlite = |args: &[&str]| fixture.run(&[args, &["--patch", patch.to_str().unwrap()]].concat());
    let listed = in_sqlite(&["session", "list", "--json"]).json();
    in_sqlite(&["run", "--resume", id(&listed[0]), "again"]).ok();
    assert_eq!(fixture.model.request(0).texts("user")[0], "This one is in SQLite.");
    in_sqlite(&["session", "verify", id(&listed[0])]).ok();
}

#[test]
fn a_session_goes_on_with_its_summary_and_its_image() {
    let fixture = Fixture::new();
    let [_, fork, ..] = fixture.sessions();
    assert_eq!(fixture.run(&["run", "--resume", id(&fork), "again"]).ok().stdout, "ok\n");
    let request = fixture.model.request(0);
    assert_has(&request.texts("user")[0], "The work so far, in short.");
    assert_has(&request.text, "data:image/png;base64,iVBOR");
    assert_has(&request.text, "Only the fork hears of medlars.");
    fixture.run(&["session", "verify", id(&fork)]).ok();
}

#[test]
fn its_config_key_trust_and_notes_hold_for_a_new_session() {
    let fixture = Fixture::new();
    fixture.run(&["run", "run touch allowed"]).ok();
    fixture.run(&["run", "run touch denied"]).ok();
    fixture.assert_files(&[("allowed", Some("")), ("denied", None)]);
    let request = fixture.model.request(0);
    assert_eq!(
        (&request.body["model"], &*request.headers["authorization"]),
        (&json!("mock"), "Bearer fixture-key")
    );
    for words in ["The workspace is trusted.", "Build with make.", "Short answers."] {
        assert_has(&request.texts("system")[0], words);
    }
}

#[test]
fn the_files_are_rewound_to_the_snapshots_that_it_took() {
    let fixture = Fixture::new();
    fixture.assert_files(&[("story.txt", Some("two")), ("old.txt", None), ("src/new.txt", Some("new"))]);
    fixture.rewind("2");
    fixture.assert_files(&[("story.txt", Some("one")), ("old.txt", Some("old")), ("src/new.txt", None)]);
    fixture.rewind("1");
    fixture.assert_files(&[("story.txt", Some("zero")), ("old.txt", Some("old")), ("run.sh", None)]);
    fixture.rewind("--undo");
    fixture.assert_files(&[("story.txt", Some("one")), ("run.sh", Some("echo hi"))]);
    assert_ne!(fs::metadata(fixture.dshd.work.join("run.sh")).unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn the_rewind_that_it_made_is_undone() {
    let fixture = Fixture::new();
    fixture.assert_files(&[("story.txt", Some("two")), ("mine.txt", None), ("link", None)]);
    fixture.rewind("--undo");
    fixture.assert_files(&[
        ("story.txt", Some("three")),
        ("mine.txt", Some("the user's own")),
        ("run.sh", None),
    ]);
    assert_eq!(fs::read_link(fixture.dshd.work.join("link")).unwrap().to_str(), Some("story.txt"));
    let [files, ..] = fixture.sessions();
    fixture.run(&["run", "--resume", id(&files), "again"]).ok();
    assert_has(&fixture.model.request(0).text, "echo three");
}

#[test]
fn its_snapshots_give_a_diff_and_go_with_the_last_session_that_needs_them() {
    let fixture = Fixture::new();
    let [files, ..] = fixture.sessions();
    let diff = fixture.run(&["session", "diff", id(&files), "2"]).ok().stdout;
    assert_has(&diff, "+++ b/story.txt\n@@ -1 +1 @@\n-one\n+two\n");
    let stores = || fs::read_dir(fixture.dshd.home.join("data/rewind")).unwrap().count();

    let fork = fixture.run(&["session", "fork", id(&files)]).ok().stdout;
    fixture.run(&["session", "delete", id(&files)]).ok();
    fixture.run(&["session", "rewind", fork.trim(), "1"]).ok();
    fixture.assert_files(&[("story.txt", Some("zero"))]);
    assert_eq!(stores(), 2);
    for session in fixture.run(&["session", "list", "--json"]).json().as_array().unwrap() {
        fixture.run(&["session", "delete", id(session)]).ok();
    }
    assert_eq!(stores(), 0);
}

//! Going back to before a turn, and a turn's diff.

mod diffs;
mod ignored;
mod others;
mod property;
mod refs;
mod reverts;
mod storage;
mod subdirectory;

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

/// The model runs input that starts with `$`.
fn set_up() -> (Model, Dshd) {
    let model = Model::answers(|request| {
        let last = request.messages().last().unwrap();
        match last["content"]
            .as_str()
            .and_then(|text| text.strip_prefix('$'))
            .filter(|_| last["role"] == "user")
        {
            Some(command) => Response::call("bash", json!({"command": command})),
            None => Response::text("ok"),
        }
    });
    let dshd = Dshd::with(&model);
    (model, dshd)
}

/// The same, with a user whom git knows, and nothing that asks before a command.
fn set_up_git(config: &str) -> (Model, Dshd) {
    let (model, dshd) = set_up();
    let user = "[user]\nname = t\nemail = t@example.invalid\n[init]\ndefaultBranch = main\n";
    dshd.write(dshd.user.join(".gitconfig"), user);
    dshd.config(&format!("[plugins.history-guard]\ndisabled = true\n[plugins.rewind.config]\n{config}"));
    (model, dshd)
}

/// One turn outside the sandbox, which would refuse some of what these tests must be able to undo.
fn unconfined(dshd: &Dshd, script: &str) -> String {
    dshd.run(["run", "--permission", "full", &format!("$ set -e; {script}; touch ~/ran")]).ok();
    fs::remove_file(dshd.user.join("ran")).unwrap_or_else(|_| panic!("it failed: {script}"));
    dshd.last_session()
}

fn sh(dshd: &Dshd, script: &str) -> String {
    Running::spawn(dshd.program("sh").args(["-ec", script])).wait().ok().stdout
}

/// Has a line of shell run in the worker's place, just before it changes files.
fn before_apply(dshd: &Dshd, line: &str) {
    let script = format!(
        "#!/bin/sh\njob=$(cat)\ncase $job in *'\"apply\":'*) {line};; esac\nprintf %s \"$job\" | '{EXECUTABLE}' \"$@\"\n"
    );
    let wrapper = dshd.write(dshd.root().join("worker"), script);
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    dshd.config(&format!("[plugins.rewind.config]\ndshd = {wrapper:?}\n"));
}

/// Every byte that the snapshots hold.
fn stored(dshd: &Dshd) -> String {
    let script = "import glob, sqlite3, sys, zlib
for file in glob.glob(sys.argv[1] + '/data/rewind/*/snapshots.db'):
    for (data,) in sqlite3.connect(file).execute('SELECT data FROM chunks'): print(zlib.decompress(data))";
    Running::spawn(dshd.program("python3").args(["-c", script]).arg(&dshd.home)).wait().ok().stdout
}

fn recalled(model: &Model, agent: &Agent, text: &str) -> Vec<String> {
    agent.ask(text);
    model.requests().last().unwrap().texts("user")
}

#[test]
fn a_rewind_restores_what_commands_changed_spares_git_and_can_be_undone() {
    let (model, dshd) = set_up();
    let files = [
        ("crlf.txt", "a\r\nb\r\n"),
        (".gitattributes", "* text=auto\n"),
        (".gitignore", "out\n"),
        ("新 文件", "x"),
    ];
    files.iter().for_each(|(path, text)| _ = dshd.write(path, text));
    sh(&dshd, "echo hi > run.sh; chmod +x run.sh; ln -s crlf.txt link; git init -q; git add run.sh");
    sh(&dshd, "git init -q vendor/lib; echo one > vendor/lib/code");
    let tree = || {
        sh(
            &dshd,
            "find . -name .git -prune -o ! -type d ! -name out -printf '%p %y %l ' -exec cksum {} ';' | sort",
        )
    };
    let git = || sh(&dshd, "find .git vendor/lib/.git -type f -exec cksum {} + | sort");
    let (before, git_before) = (tree(), git());

    let change = "$ echo c >> crlf.txt; rm run.sh link 新*; mkdir run.sh; echo n > run.sh/new; echo two > vendor/lib/code; echo o > out";
    dshd.run(["run", "hello"]).ok();
    dshd.run(["run", "--continue", change]).ok();
    dshd.run(["run", "--continue", "$ echo later > later"]).ok();
    let (id, after) = (dshd.last_session(), tree());
    assert_has(&dshd.run(["session", "rewind", &id]).ok().stdout, "echo later");

    assert_has(
        &dshd.run(["session", "rewind", &id, "2"]).ok().stdout,
        "before turn 2. 7 files were restored",
    );
    assert_eq!(tree(), before);
    assert_ne!(dshd.work.join("run.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
    assert_eq!(dshd.read("out"), "o\n");
    let typed = || {
        let mut texts: Vec<String> = model.requests().last().unwrap().texts("user");
        texts.retain(|text| !text.starts_with("Git, at this point"));
        texts
    };
    dshd.run(["run", "--continue", "anew"]).ok();
    assert_eq!(typed(), ["hello", "anew"]);

    dshd.run(["session", "rewind", &id, "--undo"]).ok();
    assert_eq!(tree(), after);
    dshd.run(["run", "--continue", "on"]).ok();
    assert_eq!(typed(), ["hello", change, "$ echo later > later", "on"]);
    assert_eq!(git(), git_before);
    dshd.run(["session", "verify", &id]).ok();
}

#[test]
fn a_folder_that_became_a_link_or_a_file_comes_back_and_the_links_target_is_spared() {
    let (_model, dshd) = set_up();
    let outside = dshd.write(dshd.user.join("x"), "outside");
    sh(&dshd, "mkdir a b; echo a > a/x; echo b > b/x");
    dshd.run(["run", "$ rm -r a b; ln -s ~ a; echo file > b"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert_eq!([dshd.read("a/x"), dshd.read("b/x"), dshd.read(outside)], ["a\n", "b\n", "outside"]);
}

#[test]
fn the_files_and_the_conversation_can_be_rewound_apart() {
    let (model, dshd) = set_up();
    dshd.start();
    let agent = dshd.agent();
    let run = |line: &str| agent.try_call("commands.run", json!({"line": line}));
    agent.ask("$ echo 1 > a");
    agent.ask("$ echo 2 > a");
    dshd.write("mine", "typed by hand");
    run("/rewind 2 files all").unwrap();
    assert!(!dshd.work.join("mine").exists());
    assert_eq!(dshd.read("a"), "1\n");
    assert_has(&recalled(&model, &agent, "and?")[2], "put files back");
    run("/rewind undo").unwrap();
    assert_eq!((dshd.read("a"), dshd.read("mine")), ("2\n".into(), "typed by hand".into()));

    run("/rewind 1 conversation").unwrap();
    assert_eq!(dshd.read("a"), "2\n");
    assert!(!recalled(&model, &agent, "fresh").concat().contains("echo"));
    assert_has(&run("/rewind 9").unwrap_err().message, "there is no turn 9");
    assert_has(&run("/rewind back").unwrap_err().message, "use /rewind");
}

#[test]
fn a_turns_changes_are_one_diff_without_hidden_files_or_later_edits() {
    let (_model, dshd) = set_up();
    dshd.write("a", "old\n");
    dshd.write(".env", "TOKEN=secret\n");
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("$ echo new > a; echo made > b");
    daemon.client().follow_until(&agent.id, |event| event["data"]["after"] == true);
    dshd.write("c", "typed by hand\n");
    agent.ask("thanks");
    let diff = dshd.run(["session", "diff", &agent.id]).ok().stdout;
    assert!(diff.contains("-old\n+new\n") && diff.contains("+made\n") && !diff.contains("by hand"), "{diff}");
    let parts = agent.call("rewind.diff", json!({}))["files"].take();
    let changed = json!({"path": "a", "lines": 6, "change": "modified", "added": 1, "removed": 1});
    let made = json!({"path": "b", "lines": 6, "change": "added", "added": 1, "removed": 0});
    assert_eq!(parts, json!([changed, made]));
    assert_eq!(agent.call("rewind.diff", json!({"turn": 2}))["text"], "");
    let stored = stored(&dshd);
    assert!(stored.contains("made") && !stored.contains("secret"));
}

#[test]
fn a_directory_past_a_limit_is_said_to_have_no_snapshot_and_the_turn_goes_on() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_files = 2\n");
    sh(&dshd, "touch a b c");
    assert_has(&dshd.run(["run", "$ rm a"]).ok().stderr, "see `max_files` of `rewind`");
    let id = dshd.last_session();
    dshd.run(["session", "rewind", &id, "1"]).fails("turn 1 has no snapshot");
    dshd.run(["session", "rewind", &id, "--undo"]).fails("no rewind to undo");
    dshd.run(["session", "rewind", &id, "1", "--conversation"]).ok();
}

#[test]
fn a_rewind_overwrites_nothing_that_it_could_not_bring_back() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_file_bytes = 100\n");
    sh(&dshd, "echo small > grows; echo small > ignored");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("$ rm ignored; echo ignored > .gitignore; echo x > grows");
    agent.ask("$ echo precious > ignored; seq 1000 > grows");
    assert_has(&agent.try_call("rewind.to", json!({"turn": 1})).unwrap_err().message, "nothing was changed");
    assert_eq!(dshd.read("grows").lines().count(), 1000);

    fs::remove_file(dshd.work.join("grows")).unwrap();
    agent.call("rewind.to", json!({"turn": 1}));
    assert_eq!(dshd.read("ignored"), "small\n");
    agent.call("rewind.undo", json!({}));
    assert_eq!(dshd.read("ignored"), "precious\n");
}

#[test]
fn a_rewind_is_refused_during_a_turn() {
    let (_model, dshd) = set_up();
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", &format!("$ {HELD}"));
    until("the command runs", || dshd.work.join("ran").exists());
    assert_has(&agent.try_call("rewind.to", json!({"turn": 1})).unwrap_err().message, "a turn is running");
    assert_has(agent.call("rewind.diff", json!({}))["text"].as_str().unwrap(), "+++ b/ran");
}

#[test]
fn a_file_that_a_snapshot_left_out_is_not_taken_for_a_new_one() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_file_bytes = 100\n");
    sh(&dshd, "mkdir data sub; echo data/ > .gitignore; echo '*.db' > sub/.gitignore; seq 1000 > shrinks");
    sh(&dshd, "echo one > data/a; echo two > 'sub/:b.db'");
    dshd.run(["run", "$ echo out > .gitignore; rm sub/.gitignore; echo small > shrinks; touch :new"]).ok();
    let id = dshd.last_session();
    let diff = dshd.run(["session", "diff", &id]).ok().stdout;
    assert!(diff.contains(":new") && !diff.contains("data/a") && !diff.contains("small"), "{diff}");
    for (args, rules, is_new) in [("1", "data/\n", false), ("--undo", "out\n", true)] {
        assert_has(&dshd.run(["session", "rewind", &id, args]).ok().stdout, "3 files were restored");
        assert_eq!((dshd.read(".gitignore").as_str(), dshd.work.join(":new").exists()), (rules, is_new));
        assert_eq!(
            ["data/a", "sub/:b.db", "shrinks"].map(|path| dshd.read(path)),
            ["one\n", "two\n", "small\n"]
        );
    }
}

#[test]
fn a_private_file_stays_private() {
    let (_model, dshd) = set_up();
    sh(&dshd, "echo old | tee ./-mine ours; chmod 700 ./-mine; chmod 640 ours");
    dshd.run(["run", "$ echo new | tee ./-mine ours"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    let mode = |path| dshd.work.join(path).metadata().unwrap().permissions().mode();
    assert_eq!(
        (dshd.read("-mine").as_str(), mode("-mine") & 0o777, mode("ours") & 0o777),
        ("old\n", 0o700, 0o640)
    );
}

#[test]
fn the_diff_of_a_run_ends_with_its_turn() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.agents.config]\nlinger_ms = 60000\n");
    dshd.run(["run", "$ touch made"]).ok();
    dshd.write("later", "");
    let diff = dshd.run(["session", "diff", &dshd.last_session()]).ok().stdout;
    assert!(diff.contains("made") && !diff.contains("later"), "{diff}");
}

#[test]
fn an_ignored_file_that_the_repository_tracks_is_rewound() {
    let (_model, dshd) = set_up();
    sh(
        &dshd,
        "git init -q; echo '*.log' > .gitignore; echo old | tee a.log b.log c.log; git add -f a.log b.log",
    );
    dshd.run(["run", "$ echo new | tee a.log c.log; rm b.log"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert_eq!(["a.log", "b.log", "c.log"].map(|path| dshd.read(path)), ["old\n", "old\n", "new\n"]);
}

#[test]
fn modes_empty_folders_and_names_that_are_not_utf8_come_back() {
    let (_model, dshd) = set_up();
    sh(&dshd, r"mkdir -m 750 empty; mkdir ro; echo x > ro/x; chmod 555 ro; echo k > key; chmod 600 key");
    sh(&dshd, r"echo old > $(printf 'caf\351')");
    let tree = || sh(&dshd, "find . -printf '%p %y %m\n' | LC_ALL=C sort; cat caf* key ro/x");
    let before = tree();
    dshd.run(["run", "$ chmod 755 ro; rm -r empty key caf* ro; mkdir -p new/deep"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert_eq!(tree(), before);
    sh(&dshd, "chmod 755 ro");
}

#[test]
fn git_applies_a_turns_diff() {
    let (_model, dshd) = set_up();
    let files = r#"printf 'a\r\nb\rc' > ends; seq 50 > long; echo m > moved; echo s > 'with space'; echo q > 'a"b'; ln -s x link; echo k > kind"#;
    sh(&dshd, &format!("{files}; mkdir ../copy; cp -a . ../copy"));
    let change = r#"$ printf 'a\r\nb\rd\n' > ends; sed -i '3d;40s/$/!/' long; chmod +x long; mv moved 新; echo t >> 'with space';
        rm 'a"b' kind; ln -s long kind; ln -sfn y link; mkdir d; touch d/empty; echo n > d/new"#;
    dshd.run(["run", change]).ok();
    let diff = dshd.run(["session", "diff", &dshd.last_session()]).ok().stdout;
    assert_has(&diff, "rename from moved\nrename to 新\n");
    dshd.write(dshd.root().join("patch"), diff);
    let tree =
        "find . ! -type d -printf '%p %y %m %l ' '(' -type f -exec cksum {} ';' -o -printf '\n' ')' | sort";
    assert_eq!(sh(&dshd, &format!("cd ../copy; git apply ../patch; {tree}")), sh(&dshd, tree));
}

#[test]
fn every_state_that_a_rewind_left_is_listed_and_within_reach() {
    let (_model, dshd) = set_up();
    dshd.start();
    let agent = dshd.agent();
    let rewind = |args: &[&str]| dshd.run([&["session", "rewind", &agent.id], args].concat());
    agent.ask("$ echo 1 > a");
    agent.ask("$ echo 2 > a");
    dshd.write("mine", "an hour of work");
    for args in [&["2", "--all"][..], &["1"], &["--undo"], &["--undo"]] {
        rewind(args).ok();
        assert!(!dshd.work.join("mine").exists());
    }
    let listed = rewind(&[]).ok().stdout;
    assert_has(&listed, "took the conversation and the files back to before turn 2\n2 ");
    assert_has(&listed, "back to before rewind 3");
    assert_has(&rewind(&["--undo", "1"]).ok().stdout, "back to before rewind 1. 2 files were restored.");
    assert_eq!([dshd.read("a"), dshd.read("mine")], ["2\n", "an hour of work"]);
    rewind(&["--undo", "9"]).fails("there is no rewind 9; the session has 5");
}

#[test]
fn a_rewind_shows_what_it_will_change_and_in_a_terminal_asks() {
    let (_model, dshd) = set_up();
    dshd.write("a", "old\n");
    dshd.run(["run", "$ echo new | tee a b"]).ok();
    let id = dshd.last_session();
    dshd.write("mine", "");
    let shown = dshd.run(["session", "rewind", &id, "1", "--dry-run"]).ok().stdout;
    assert_has(&shown, "restore  a\nremove   b\nkeep     mine (changed by you or others)\n");
    assert_eq!(count(&dshd.events(&id), "rewind/from"), 0);
    for (answer, code, content) in [("\r", 1, "new\n"), ("y\r", 0, "old\n")] {
        let mut terminal = dshd.terminal(["session", "rewind", &id, "1"]);
        terminal.shows("remove   b").shows("Rewind? [y/N]").keys(answer);
        assert_eq!((terminal.wait(), dshd.read("a").as_str()), (Some(code), content));
    }
}

#[test]
fn a_rewind_does_only_what_its_preview_showed_and_an_export_marks_what_it_took_back() {
    let (_model, dshd) = set_up();
    dshd.write(".gitignore", "*.db\n");
    let _daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("$ echo one > made.db");
    let notes = |turn: u32| agent.call("rewind.diff", json!({"turn": turn}))["notes"].to_string();
    assert_has(&notes(1), "made.db");
    agent.ask("$ echo two > made.db");
    assert_has(&notes(2), "may have changed");
    agent.ask("$ touch a");

    let previewed = |method: &str, mut params: Value| {
        params["preview"] = true.into();
        params["expect"] = agent.call(method, params.clone())["digest"].take();
        params["preview"] = false.into();
        params
    };
    let refused = |method: &str, params: Value| {
        assert_has(&agent.try_call(method, params).unwrap_err().message, "changed since the preview");
    };
    let all = previewed("rewind.to", json!({"turn": 3, "all": true}));
    dshd.write("mine", "");
    refused("rewind.to", all);
    assert!(dshd.work.join("mine").exists() && dshd.work.join("a").exists());

    let to = previewed("rewind.to", json!({"turn": 3}));
    agent.call("rewind.to", to.clone());
    refused("rewind.to", to);
    let undo = previewed("rewind.undo", json!({"rewind": 1}));
    agent.ask("later");
    refused("rewind.undo", undo);

    let export = || dshd.run(["session", "export", &agent.id, "--format", "md"]).ok().stdout;
    ["## User (rewound)\n\n$ touch a", "## User\n\nlater"]
        .iter()
        .for_each(|part| assert_has(&export(), part));
    agent.call("rewind.undo", previewed("rewind.undo", json!({"rewind": 1})));
    for part in ["## User\n\n$ touch a", "## User (rewound)\n\nlater", "*A rewind was undone.*"] {
        assert_has(&export(), part);
    }
}

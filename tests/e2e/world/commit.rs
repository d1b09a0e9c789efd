//! The user's commit, through `commit` and `/commit`.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds!(a_commit_takes_what_was_shown_once_and_leaves_the_rest_of_the_index);

const INIT: &str = "git init -qb main && git config user.name T && git config user.email t@example.test";

fn shell(world: &World, script: &str) -> String {
    Running::spawn(world.dshd.program("sh").args(["-ec", script]).current_dir(&world.files))
        .wait()
        .ok()
        .stdout
}

fn status(world: &World) -> Value {
    world.daemon.call("commit.status", json!({"session": world.session}))
}

fn make(world: &World, shown: &Value, paths: &[&str]) -> Result<Value, String> {
    let files = shown["files"].as_array().unwrap().iter();
    let files = files.filter(|file| paths.iter().any(|path| file["path"] == *path));
    // The file `whole` goes in as the work tree has it, and any other as it is staged.
    let choice = |file: &Value| {
        let path = &file["path"];
        json!({"path": path, "version": file["version"], "isWhole": path == "whole"})
    };
    let files = Vec::from_iter(files.map(choice));
    let request =
        json!({"session": world.session, "state": shown["state"], "files": files, "message": "Do it"});
    world.daemon.try_call("commit.make", request).map_err(|error| error.message)
}

fn program(world: &World, path: &str, script: &str) {
    let file = world.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

fn a_commit_takes_what_was_shown_once_and_leaves_the_rest_of_the_index(world: &mut World) {
    assert_eq!(status(world)["obstacle"], "no-repository");
    shell(
        world,
        &format!("{INIT}; for f in part left gone; do echo 1 >$f; done; echo A_KEY=sesame-1234 >.env"),
    );
    let first = status(world);
    let suggested = first["files"].as_array().unwrap().iter().filter(|file| file["isSuggested"] == true);
    assert_eq!((suggested.count(), &first["head"]), (3, &Value::Null), "{first}");
    make(world, &first, &["part", "left", "gone"]).unwrap();

    shell(world, "echo 2 >part; echo 2 >left; git add part left; echo 3 >>part; rm gone; echo 1 >':a \"b'");
    let paths = ["part", "gone", ":a \"b"];
    let stale = status(world);
    world.write(":a \"b", "2\n");
    assert_has(&make(world, &stale, &paths).unwrap_err(), "has changed since it was shown");
    let shown = status(world);
    let made = make(world, &shown, &paths).unwrap();
    assert_eq!(make(world, &shown, &paths).unwrap(), made);
    assert_has(&make(world, &shown, &["left"]).unwrap_err(), "has changed since it was shown");
    let after = shell(
        world,
        "git rev-list --count HEAD; git show HEAD:part HEAD:left; git status -s; ls .git/index*",
    );
    assert_eq!(after, "2\n2\n1\nM  left\n M part\n?? .env\n.git/index\n");
}

#[test]
fn no_program_of_a_repository_runs_unless_it_was_shown() {
    let world = World::local();
    shell(
        &world,
        &format!("{INIT}; echo 1 >a; echo 1 >b; git add .; git commit -qm first; echo 2 >a; touch b"),
    );
    program(&world, "spy", "echo $1 >>../ran; [ $1 != filter ] || cat");
    shell(&world, "git config core.fsmonitor './spy monitor'; git config filter.f.clean './spy filter'");
    shell(&world, "git config core.hooksPath hooks");
    let before = status(&world);
    assert_eq!(before["programs"], json!([]));

    program(&world, "hooks/pre-commit", "echo not tidy; exit 1");
    world.write(".gitattributes", "a filter=f\n");
    assert_has(&make(&world, &before, &["a"]).unwrap_err(), "a hook has changed");
    let shown = status(&world);
    let programs = json!([
        {"name": "hooks/pre-commit", "isInWorkTree": true},
        {"name": "filter.f.clean = ./spy filter", "isInWorkTree": false},
    ]);
    assert_eq!(shown["programs"], programs);
    assert!(!world.files.join("../ran").exists());
    assert_has(&make(&world, &shown, &["a"]).unwrap_err(), "not tidy");
    assert_eq!(status(&world), shown);

    program(&world, "hooks/pre-commit", "echo tidy >a; git add a");
    assert_has(&make(&world, &shown, &["a"]).unwrap_err(), "a hook has changed");
    make(&world, &status(&world), &["a"]).unwrap();
    assert!(world.read("../ran").lines().all(|line| line == "filter"));
    assert_eq!(shell(&world, "git show HEAD:a; git status -suno"), "tidy\n");

    shell(&world, "rm hooks/*; git init -q sub; cd sub; echo 1 >f; git add f");
    shell(&world, "git -C sub -c user.name=T -c user.email=t@example.test commit -qm first");
    shell(&world, "echo 1 >whole; git add sub whole; git commit -qm sub; echo 2 >whole; git add whole");
    shell(&world, "echo 1 >whole; cd sub; git config filter.s.clean 'touch ../../ran-sub; cat'");
    shell(&world, "echo 'f filter=s' >sub/.gitattributes; echo 2 >sub/f");
    assert_has(&make(&world, &status(&world), &["whole"]).unwrap_err(), "nothing to commit");
    assert!(!world.files.join("../ran-sub").exists());

    shell(
        &world,
        "rm -r hooks; ssh-keygen -qN '' -t ed25519 -f ../key; git config user.signingKey $PWD/../key",
    );
    shell(&world, "git config gpg.format ssh; git config commit.gpgSign true; echo 2 >b");
    let shown = status(&world);
    assert_has(&shown["programs"].to_string(), "commit.gpgsign = true");
    make(&world, &shown, &["b"]).unwrap();
    assert_has(&shell(&world, "git cat-file commit HEAD"), "BEGIN SSH SIGNATURE");

    shell(&world, "git checkout -q --detach; git config user.name ''");
    let shown = status(&world);
    assert_eq!((&shown["obstacle"], &shown["branch"]), (&json!("no-identity"), &Value::Null));
    shell(&world, "git rev-parse HEAD >.git/MERGE_HEAD");
    assert_has(&make(&world, &status(&world), &["spy"]).unwrap_err(), "a merge is under way");
}

#[test]
fn the_command_commits_only_what_the_user_has_seen_and_gives_way_to_their_own() {
    let model = Model::answers(|_| Response::text("Count to two"));
    let dshd = crate::commands::repository(&model);
    dshd.write("a.txt", "two\n");
    dshd.write(".env", "A_KEY=open-sesame\n");
    dshd.start();
    dshd.run(["run", "/commit Unseen"]).fails("nobody is there to answer");
    let terminal = dshd.terminal(["chat"]);
    terminal
        .shows("mock")
        .keys("/commit \r")
        .shows("Commit to")
        .shows("M a.txt")
        .shows("A .env (looks secret)");
    let sent = model.request(0).texts("user").concat();
    assert!(sent.contains("+two") && sent.contains("first") && !sent.contains("sesame"), "{sent}");
    terminal.shows("press a number").keys("1").shows("Committed");
    let log = Running::spawn(dshd.program("git").args(["log", "--format=%s"])).wait().ok().stdout;
    assert_eq!(log, "Count to two\nfirst\n");

    dshd.write(".claude/commands/commit.md", "Commit in my way.");
    let outcome = dshd.agent().call("commands.run", json!({"line": "/commit"}));
    assert_has(outcome["prompt"].as_str().unwrap(), "Commit in my way.");
}

#[test]
fn no_plugin_can_commit_or_edit_as_the_user() {
    let dshd = Dshd::new();
    let plugin = r#"export default (plugin) => {
        plugin.inject("commit");
        plugin.inject("userFiles");
        plugin.command("make", {}, ({ session }, cx) => cx.call("commit.make", { session, state: "", files: [], message: "x" }));
        plugin.command("save", {}, ({ session }, cx) => cx.call("userFiles.save", { session, path: "made", text: "x" }));
    };"#;
    dshd.write(dshd.home.join("plugins/eager.ts"), plugin);
    dshd.start();
    let agent = dshd.agent();
    for line in ["/make", "/save"] {
        let error = agent.try_call("commands.run", json!({"line": line})).unwrap_err();
        assert_has(&error.message, "only a client of the socket may");
    }
}

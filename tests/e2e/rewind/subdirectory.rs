//! A session in a subdirectory, whose commands can change the whole work tree.

use super::{set_up_git, sh, unconfined};
use crate::support::*;

fn in_package(config: &str) -> (Model, Dshd) {
    let (model, mut dshd) = set_up_git(config);
    sh(
        &dshd,
        "git init -q; mkdir -p pkg/app pkg/lib; echo old | tee top pkg/app/a pkg/lib/b; git add .; git commit -qm one",
    );
    sh(&dshd, "git branch side; echo draft | tee top pkg/app/a pkg/lib/untracked");
    dshd.work.push("pkg/app");
    (model, dshd)
}

fn state(dshd: &Dshd) -> String {
    sh(dshd, "git status -sb; git branch; git stash list; cd ../..; grep -r . top pkg | sort")
}

#[test]
fn the_rest_of_the_work_tree_goes_back_with_the_refs() {
    let (_model, dshd) = in_package("");
    let before = state(&dshd);
    let id = unconfined(&dshd, "git stash -u; git switch side; mkdir ../new; echo x > ../new/c");
    let after = state(&dshd);
    assert_has(&dshd.run(["session", "diff", &id]).ok().stdout, "+++ b/../../top\n");
    let said = dshd.run(["session", "rewind", &id, "1"]).ok().stdout;
    assert_has(&said, "restore  ../lib/untracked\nremove   ../new/c\nrestore  ../../top\nrestore  a\n");
    assert_eq!(state(&dshd), before);
    dshd.run(["session", "rewind", &id, "--undo"]).ok();
    assert_eq!(state(&dshd), after);

    dshd.run(["session", "rewind", &unconfined(&dshd, "rm -rf ../../.git ../../top"), "1"]).ok();
    assert_eq!(state(&dshd), after);
}

#[test]
fn what_a_session_in_another_package_does_stays() {
    let (_model, dshd) = in_package("");
    dshd.start();
    let ours = dshd.agent();
    ours.send("queue", &format!("$ {HELD}"));
    until("our command runs", || dshd.work.join("ran").exists());
    let theirs = dshd.open(json!({"cwd": dshd.work.with_file_name("lib")})).unwrap();
    theirs.ask("$ echo theirs > b");
    dshd.write("go", "");
    ours.wait();
    ours.call("rewind.to", json!({"turn": 1}));
    assert_eq!((dshd.work.join("ran").exists(), dshd.read("../lib/b")), (false, "theirs\n".into()));
}

#[test]
fn a_work_tree_that_is_too_large_is_said_to_be_left_out() {
    let (_model, dshd) = in_package("max_files = 10");
    let ran = dshd.run(["run", "--permission", "full", "$ git stash"]).ok();
    assert_has(&ran.stderr, "covers only the files in the session's directory");
    let said = dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok().stdout;
    assert_has(&said, "No snapshot has the files outside");
    // The stash is all that has the draft of `top` now.
    assert_eq!(sh(&dshd, "cat a ../../top; git show stash:top"), "draft\nold\ndraft\n");
}

#[test]
fn a_repository_in_the_home_directory_is_left_alone() {
    let (_model, mut dshd) = set_up_git("");
    sh(&dshd, "cd; git init -q; git commit -q --allow-empty -m one; mkdir project");
    dshd.work = dshd.user.join("project");
    let id = unconfined(&dshd, "touch a ../outside; git branch made");
    assert_has(&dshd.run(["session", "rewind", &id, "1"]).ok().stdout, "remove   a\nThe conversation");
    assert_eq!(sh(&dshd, "ls ..; git branch"), "outside\nproject\n  made\n* main\n");
}

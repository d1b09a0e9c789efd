//! A rewind brings back branches, stashes and their commits.

use std::fs;

use super::{before_apply, set_up_git, sh, unconfined};
use crate::support::*;

/// Packed and loose commits, a branch, a tag, two stashes, and staged and other changes.
const WORK: &str = "
    commit() { echo $1 > $1; git add $1; git commit -qm $1; }
    commit one; git tag -am release v1; git gc -q; git switch -qc side; commit two; git switch -q main
    for it in older newer; do echo $it > one; git stash -qm $it; done
    echo staged > one; git add one; echo unstaged > one";

const DESTROY: &str = "git reset -q --hard; git branch -qD side; git tag -d v1; git stash clear
    git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now";

fn repository(dshd: &Dshd, options: &str) {
    sh(dshd, &format!("git init -q {options}; {WORK}"));
}

/// All that git says of the repository. It fails if an object is missing.
fn state(dshd: &Dshd) -> String {
    let refs = "git fsck --no-dangling; git for-each-ref; git stash list --format='%H %gs'";
    sh(dshd, &format!("{refs}; git status -sb; git diff --cached; git diff; git config --local -l"))
}

fn rewind(dshd: &Dshd, id: &str, args: &[&str]) -> String {
    dshd.run([&["session", "rewind", id], args].concat()).ok().stdout
}

#[test]
fn what_git_has_pruned_comes_back_and_the_rewind_can_be_undone() {
    for (options, config) in [
        ("", ""),
        ("", "copy_object_bytes = 0"),
        ("--object-format=sha256", ""),
        ("--ref-format=reftable", ""),
    ] {
        let (_model, dshd) = set_up_git(config);
        repository(&dshd, options);
        let (before, id) = (state(&dshd), unconfined(&dshd, DESTROY));
        let (after, files) = (state(&dshd), || sh(&dshd, "find .git -type f -exec cksum {} + | sort"));
        let (untouched, shown) = (files(), rewind(&dshd, &id, &["1", "--dry-run"]));
        assert_eq!(files(), untouched);
        for line in
            ["branch main (to ", "branch side (to ", "tag v1", "stash \"On main: older\"", "git's index"]
        {
            assert_has(&shown, &format!("restore  {line}"));
        }
        assert_has(&rewind(&dshd, &id, &["1"]), "In git, 6 of 6 changes were taken back.");
        assert_eq!(state(&dshd), before, "{options}");
        sh(&dshd, "git reflog expire --expire=now refs/heads/main HEAD; git gc -q --prune=now");
        rewind(&dshd, &id, &["--undo"]);
        assert_eq!(state(&dshd), after, "{options}");
    }
}

#[test]
fn a_repository_that_a_script_removed_or_replaced_comes_back() {
    for (options, script) in [
        ("", "rm -rf .git"),
        ("--ref-format=reftable", "rm -rf .git"),
        ("", "rm -rf .git/objects"),
        ("", "rm -rf .git/objects/*"),
        ("", "rm -rf .git; git init -q; git add -A; git commit -qm anew"),
        (
            "",
            "chmod -R u+w .git/objects; for it in $(find .git/objects -type f); do : > $it; done; rm -rf .git",
        ),
    ] {
        let (_model, dshd) = set_up_git("");
        repository(&dshd, options);
        sh(&dshd, "git remote add origin ../there; git update-ref refs/remotes/origin/main side");
        sh(&dshd, "echo true > .git/hooks/pre-push; chmod +x .git/hooks/pre-push");
        let before = state(&dshd);
        let said = rewind(&dshd, &unconfined(&dshd, script), &["1"]);
        assert!(!said.contains("skip"), "{said}");
        assert_eq!(state(&dshd), before, "{script}: {said}");
        sh(&dshd, if script.contains("init") { "true" } else { "test -x .git/hooks/pre-push" });
    }
}

#[test]
fn the_agents_commits_branches_and_unfinished_rebase_go_and_what_a_remote_has_stays() {
    let (_model, dshd) = set_up_git("");
    repository(&dshd, "");
    let before = state(&dshd);
    let script = "git stash -q; git switch -qc new; echo x > two; git add two; git commit -qm x
        git update-ref refs/remotes/origin/new new; ! git rebase side";
    let id = unconfined(&dshd, script);
    let (after, said) = (state(&dshd), rewind(&dshd, &id, &["1"]));
    assert_has(&said, "restore  HEAD (to main)\nremove   branch new\nremove   stash");
    let (kept, rest): (Vec<_>, Vec<_>) =
        state(&dshd).lines().map(String::from).partition(|it| it.contains("origin/"));
    assert_eq!((kept.len(), rest.join("\n") + "\n"), (1, before));
    assert!(!dshd.work.join(".git/rebase-merge").exists());
    rewind(&dshd, &id, &["--undo"]);
    assert_eq!(state(&dshd), after);
    sh(&dshd, "git rebase --abort");
}

#[test]
fn what_the_user_did_to_refs_between_turns_stays() {
    let (model, dshd) = set_up_git("");
    repository(&dshd, "");
    let before = state(&dshd);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("$ git branch -D side; git stash drop; git switch -c new; git commit -am agent");
    sh(
        &dshd,
        "git commit -q --allow-empty -m user; git branch mine; git tag -d v1; echo x > one; git stash -qm users",
    );
    agent.ask("$ git commit --allow-empty -m later; git branch -D mine");

    let said = agent.call("commands.run", json!({"line": "/rewind 1 files"}))["text"].take();
    assert_has(said.as_str().unwrap(), "keep     HEAD (changed by you or others)");
    assert_eq!(
        sh(&dshd, "git branch; git tag; git log --format=%s; git stash list --format=%gs; git diff --cached"),
        "  main\n  mine\n* new\n  side\nuser\nagent\none\nOn new: users\nOn main: newer\nOn main: older\n"
    );
    agent.ask("and?");
    assert_has(&model.requests().last().unwrap().texts("user").concat(), "branch side");
    agent.call("rewind.to", json!({"turn": 1, "all": true}));
    assert_eq!(state(&dshd), before);
}

#[test]
fn a_linked_work_tree_has_its_refs_back_and_spares_the_branch_of_another() {
    let (_model, mut dshd) = set_up_git("");
    repository(&dshd, "");
    sh(&dshd, "git worktree add -q ../tree");
    dshd.work.set_file_name("tree");
    let script = "git branch -D side; git commit -q --allow-empty -m ours; git -C ../work commit -qm theirs";
    let said = rewind(&dshd, &unconfined(&dshd, script), &["1"]);
    assert_has(&said, "keep     branch main (in use elsewhere)");
    assert_eq!(sh(&dshd, "git branch --format='%(subject)'"), "theirs\ntwo\none\n");
    let before = state(&dshd);
    rewind(&dshd, &unconfined(&dshd, "rm -rf .git ../work/.git"), &["1"]);
    assert_eq!(state(&dshd), before);
}

#[test]
fn a_submodule_and_a_shallow_clone_come_back() {
    let (_model, mut dshd) = set_up_git("");
    sh(&dshd, &format!("git init -q ../lib; cd ../lib; {WORK}; git commit -qam three"));
    sh(&dshd, "git init -q; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib");
    sh(&dshd, "git -C lib branch mine origin/side; git clone -q --depth 1 file://$PWD/../lib shallow");
    let all = |dshd: &Dshd| {
        state(dshd)
            + &sh(
                dshd,
                "for it in lib shallow; do git -C $it fsck --no-dangling; git -C $it log --all --decorate; done",
            )
    };
    let before = all(&dshd);
    let said = rewind(&dshd, &unconfined(&dshd, "rm -rf .git lib shallow"), &["1"]);
    assert_has(&said, "restore  branch mine in lib");
    assert_eq!(all(&dshd), before);

    dshd.work.push("lib");
    let before = state(&dshd);
    rewind(&dshd, &unconfined(&dshd, "git branch -D mine"), &["1"]);
    assert_eq!(state(&dshd), before);
}

#[test]
fn a_linked_file_that_was_overwritten_is_said_to_be_lost_and_does_no_harm() {
    let (_model, dshd) = set_up_git("copy_object_bytes = 0");
    repository(&dshd, "");
    let script = "it=.git/objects/$(git rev-parse side:two | sed 's|..|&/|'); git branch -D side
        chmod u+w $it; echo junk > $it; rm $it";
    let said = rewind(&dshd, &unconfined(&dshd, script), &["1"]);
    assert_has(&said, "skip     branch side (no snapshot has all that it needs)");
    assert_eq!(sh(&dshd, "git branch; git log --all --format= --stat >/dev/null"), "* main\n");
}

#[test]
fn objects_are_copied_where_no_link_reaches() {
    let (_model, dshd) = set_up_git("");
    repository(&dshd, "");
    let before = state(&dshd);
    let script = r#"printf '[plugins.rewind.config]\ncopy_object_bytes = 0' > "$DSHD_HOME/config.toml"
        "$0" run --permission full '$ rm -rf .git'; test ! -e .git
        "$0" session rewind "$("$0" session list --json | jq -r '.[0].id')" 1"#;
    let mut other_disk = dshd.program("bwrap");
    other_disk.args(["--dev-bind", "/", "/", "--perms", "700", "--tmpfs"]).arg(&dshd.home);
    Running::spawn(other_disk.args(["sh", "-ec", script, EXECUTABLE])).wait().ok();
    assert_eq!(state(&dshd), before);
}

#[test]
fn no_hook_runs_and_no_link_is_followed() {
    let (_model, dshd) = set_up_git("");
    repository(&dshd, "");
    let id = unconfined(&dshd, "git branch -D side; git stash clear");
    sh(&dshd, "printf '#!/bin/sh\ntouch ~/hooked' > .git/hooks/reference-transaction; chmod +x .git/hooks/*");
    sh(&dshd, "echo mine > ~/rc; ln -s ~/rc .git/logs/refs/heads/side");
    assert_has(&rewind(&dshd, &id, &["1"]), "is behind a symlink");
    sh(&dshd, "rm .git/logs/refs/heads/side");
    assert_has(&rewind(&dshd, &id, &["1"]), "3 of 3 changes were taken back");
    assert_eq!(sh(&dshd, "cat ~/rc; ls ~"), "mine\nrc\n");
}

#[test]
fn a_ref_that_moves_while_the_rewind_runs_stays() {
    let (_model, dshd) = set_up_git("");
    repository(&dshd, "");
    let id = unconfined(&dshd, "git branch -D side; git tag -d v1");
    before_apply(&dshd, "git branch side main");
    assert_has(&rewind(&dshd, &id, &["1"]), "keep     branch side (in use elsewhere)");
    assert_eq!(sh(&dshd, "git tag; git log --format=%s side"), "v1\none\n");
}

#[test]
fn kept_objects_go_with_their_session_and_past_the_cap() {
    let (_model, dshd) = set_up_git("max_store_bytes = 700_000");
    repository(&dshd, "");
    let kib = || {
        sh(&dshd, "find \"$DSHD_HOME/data/rewind\" -type f -exec cat {} + | wc -c")
            .trim()
            .parse::<u64>()
            .unwrap()
            >> 10
    };
    let large = "git update-ref refs/large $(head -c 1M /dev/urandom | git hash-object -w --stdin); git gc -q --prune=now";
    let first = unconfined(&dshd, large);
    let sessions = [unconfined(&dshd, large), unconfined(&dshd, "rm -rf .git")];
    assert!((1024..1500).contains(&kib()), "{} KiB", kib());
    dshd.run(["session", "rewind", &first, "1"]).fails("`max_store_bytes`");
    rewind(&dshd, &sessions[1], &["1"]);
    assert_eq!(sh(&dshd, "git cat-file -s refs/large"), "1048576\n");
    let other = unconfined(&dshd, "git update-ref -d refs/large; git gc -q --prune=now");
    let last = unconfined(&dshd, "true");
    sessions.iter().chain([&first, &other]).for_each(|id| _ = dshd.run(["session", "delete", id]).ok());
    assert!(kib() < 500, "{} KiB", kib());
    dshd.run(["session", "delete", &last]).ok();
    assert_eq!(fs::read_dir(dshd.home.join("data/rewind")).unwrap().count(), 0);
}

#[test]
fn a_store_from_before_refs_were_kept_still_rewinds_the_files() {
    let (_model, dshd) = set_up_git("");
    repository(&dshd, "");
    let id = unconfined(&dshd, "echo new > one; git branch made");
    let downgrade = "import glob, sqlite3, sys
sqlite3.connect(glob.glob(sys.argv[1] + '/data/rewind/*/snapshots.db')[0]).executescript(
    'DROP TABLE holds; DROP TABLE objects; PRAGMA user_version = 2')";
    Running::spawn(dshd.program("python3").args(["-c", downgrade]).arg(&dshd.home)).wait().ok();
    rewind(&dshd, &id, &["1"]);
    assert_eq!(sh(&dshd, "cat one; git branch"), "unstaged\n  made\n* main\n  side\n");
}

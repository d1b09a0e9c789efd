//! The question before a command that destroys history or uncommitted work.

use crate::{approvals::answered, support::*, world::World};

/// A repository with a remote, a branch of each kind, a stash, a linked work tree and two other clones.
const REPOSITORY: &str = "
    git config --global user.name t; git config --global user.email t@example.invalid
    git init -q -b main; mkdir src node_modules; echo 1 | tee a src/b src/c; printf 'node_modules\n.env\nmore\n' > .gitignore
    commit() { echo $1 > $1; git add -A; git commit -qm $1; }
    commit first; git branch merged; git init -q --bare -b main ../remote; git remote add origin ../remote
    commit pushed; git push -qu origin main
    git switch -qc unmerged; commit lonely; git switch -q main
    git switch -qc squashed; commit half; commit whole; git switch -q main; git merge -q --squash squashed; git commit -qm both
    echo stashed > a; git stash -qm precious
    git worktree add -q more/tree; echo draft > more/tree/draft; git worktree add -q more/tidy
    git clone -q ../remote more/clone; git clone -q ../remote more/ahead; (cd more/ahead; commit mine)
    git init -q node_modules/x; (cd node_modules/x; commit built)
    git init -q ../scratch; (cd ../scratch; commit scratch; echo more > scratch)";

const DIRTY: &str = "echo work | tee a src/b untracked; echo KEY=1 > .env";

/// The shell is `true`, so that no command has an effect and one repository serves every case.
fn set_up(script: &str, config: &str) -> World {
    let dshd = Dshd::new();
    Running::spawn(dshd.program("sh").args(["-ec", &format!("{REPOSITORY}\n{script}")])).wait().ok();
    dshd.config(&format!("[plugins.tool-bash.config]\nshell = ['true']\n{config}"));
    World::start(dshd)
}

/// The reason for the question, or nothing. Nobody is there to answer, so the model is told it.
fn asked(world: &mut World, arguments: Value) -> String {
    match world.tool("bash", arguments) {
        called if called.error.is_none() => String::new(),
        called => called.fails("has not approved").text,
    }
}

/// Each case is a command, and a part of the reason. With none, it must run unasked.
#[track_caller]
fn check(world: &mut World, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|(command, expected)| {
        let reason = asked(world, json!({"command": command}));
        let fits = reason.contains(expected) && reason.is_empty() == expected.is_empty();
        (!fits).then(|| format!("{command}\n  expected {expected:?}\n  got {reason:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn discarding_uncommitted_work_asks_and_names_the_files() {
    let mut world = set_up(DIRTY, "");
    let both = "discard the uncommitted changes in 2 files (a, src/b)";
    check(
        &mut world,
        &[
            ("git reset --hard", both),
            ("git checkout -- .", both),
            ("git checkout HEAD .", both),
            ("git restore .", both),
            ("git checkout -f", both),
            ("git switch --discard-changes merged", both),
            ("git checkout src", "1 file (src/b)"),
            ("cd src && git restore .", "1 file (src/b)"),
            ("git -C src checkout .", "1 file (src/b)"),
            ("git rm -rf src", "1 file (src/b)"),
            ("timeout 9 sh -c '(cd more/clone); git reset --har'", both),
            ("cd nowhere; git reset --hard", both),
            ("git stash && git stash drop", both),
            ("git stash; git stash pop; git reset --hard", both),
            ("rm -rf *", "3 files (a, src/b, untracked)"),
            ("git clean -fd", "delete 1 untracked path (untracked)"),
            ("git clean -fX", "delete 1 untracked path (.env)"),
            ("git worktree remove --force tree", "1 file (draft)"),
            ("rm -r more/tree", "1 file (draft)"),
            ("cd \"$where\" && git reset --hard", "known only when it runs"),
            ("git restore a src/b; cd src; git checkout -- ../a ./b", ""),
            ("git checkout HEAD a", ""),
            ("git checkout merged", ""),
            ("cd \"$where\" && git checkout main", ""),
            ("git clean -n; git clean -f untracked; git clean -fd src", ""),
            ("git stash -u && git reset --hard && git clean -fd", ""),
            ("git add -A && git commit -m x && git reset --hard", ""),
            ("git -C more/clone reset --hard", ""),
            ("cd ../scratch && git reset --hard", ""),
            ("git clone ../remote new && cd new && git reset --hard", ""),
            ("git worktree remove --force more/tidy", ""),
        ],
    );
    assert_has(&asked(&mut world, json!({"command": "git restore .", "workdir": "src"})), "1 file (src/b)");
}

#[test]
fn destroying_history_asks_and_names_the_commits() {
    let mut world = set_up("", "");
    let lonely = "delete unmerged with 1 commit that no other ref has (\"lonely\")";
    check(
        &mut world,
        &[
            ("git branch -D merged unmerged", lonely),
            ("git update-ref -d refs/heads/unmerged", lonely),
            ("git branch | grep un | xargs git branch -D", lonely),
            ("git branch -f unmerged main", "(\"lonely\")"),
            ("git checkout -B unmerged", "(\"lonely\")"),
            ("git switch unmerged && git reset --hard HEAD~1", "take from unmerged 1 commit"),
            ("git stash drop", "drop 1 stash (\"On main: precious\")"),
            ("git stash clear", "precious"),
            ("git push --force", "overwrite the history on the remote"),
            ("git push origin +merged:main", "overwrite main on origin, which loses 1 commit (\"pushed\")"),
            ("git push origin --delete main", "delete main on origin"),
            ("git push origin :main", "delete main on origin"),
            ("git push --mirror", "every ref that differs"),
            ("git reflog expire --expire=now --all", "precious"),
            ("git gc --prune=now", "for good"),
            ("git filter-branch --tree-filter true", "rewrite"),
            ("git reset --hard; git checkout -f; git restore .; git clean -fdx", ""),
            ("git branch -D merged squashed", ""),
            ("git merge unmerged && git branch -D unmerged", ""),
            ("git branch -M main; git checkout -B new", ""),
            ("git switch unmerged; git branch backup; git reset --hard HEAD~1", ""),
            ("git stash apply && git stash drop", ""),
            ("git stash pop; git rebase merged; git commit --amend; git push", ""),
        ],
    );
}

#[test]
fn removing_a_repository_asks_unless_it_can_be_made_again() {
    let mut world = set_up("ln -s .. src/link", "");
    let history = "delete the history of";
    check(
        &mut world,
        &[
            ("rm -rf .git", history),
            ("sudo /bin/rm -fr \"$PWD\"/.git/", history),
            ("rm -rf .[a-z]*", history),
            ("rm -rf .git/*", history),
            ("rm .git/packed-refs .git/refs/heads/main", history),
            ("cd .. && rm -r work", history),
            ("find . -name .git -exec rm -rf {} +", history),
            ("find . -delete", history),
            ("mv .git /tmp/old", "move the repository"),
            ("rm -rf more/ahead", "1 commit that no remote has (\"mine\")"),
            ("rm -rf \"$x/.git\"", "known only when it runs"),
            ("rm -rf node_modules src dist src/link src/.* \"$x\"; rm -f .git/index.lock", ""),
            ("rm -rf .git/rebase-merge more/clone more/tidy ../scratch", ""),
            ("mv a b; mv more/ahead more/other", ""),
            ("rm -rf '$(touch ran)'* ';touch ran'", ""),
        ],
    );
    assert!(!world.files.join("ran").exists());
}

#[test]
fn a_stash_whose_changes_are_in_the_files_is_dropped_unasked() {
    let mut world = set_up("git stash apply -q", "");
    check(&mut world, &[("git stash drop", "")]);
}

#[test]
fn the_permission_and_the_config_say_where_it_asks() {
    let rule = "[plugins.rules.config]\nallow = [{ tool = 'bash', arguments.command = 'git *' }]\n";
    let allow = "[plugins.history-guard.config]\nallow = ['git stash *']\n";
    let under_full = "[plugins.history-guard.config]\nask_under_full = true\n";
    let off = "[plugins.history-guard]\ndisabled = true\n";
    for (config, permission, expected) in [
        ("", "full", ["", ""]),
        (under_full, "full", ["precious", "overwrite"]),
        (rule, "read-only", ["", "overwrite"]),
        (rule, "workspace-write", ["precious", "overwrite"]),
        (allow, "workspace-write", ["", "overwrite"]),
        (off, "workspace-write", ["", ""]),
    ] {
        let mut world = set_up("", config);
        world.open(json!({"permission": permission}));
        check(&mut world, &[("git stash clear", expected[0]), ("git stash clear; git push -f", expected[1])]);
    }
}

#[test]
fn the_command_runs_only_once_the_user_agrees() {
    let mut world = World::local();
    world.bash(
        "git init -q; echo 1 > a; git add a; git -c user.name=t -c user.email=t@t commit -m one; echo 2 > a",
    );
    for (choice, content) in [("deny", "2\n"), ("once", "1\n")] {
        let (question, _) = answered(&mut world, "bash", json!({"command": "git reset --hard"}), choice);
        assert_has(&question.to_string(), "would discard the uncommitted changes in 1 file (a).");
        assert_eq!(world.dshd.read("a"), content);
    }
}

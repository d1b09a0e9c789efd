//! git in the sandbox: everyday work runs, and what git would run later stays as the user left it.

use super::{World, means::*};
use crate::support::*;

with_means! {
    newest as_the_tester abi_3 no_namespaces bubblewrap:
    everyday_git_works_from_a_subdirectory_a_worktree_and_a_submodule,
    ordinary_config_is_kept_and_what_git_would_run_is_not,
    a_repository_that_a_command_makes_or_copies_is_guarded_too,
}

const EVERYDAY: &str = "set -e; echo 1 > a; git add a; git commit -qm a; git switch -qc topic; echo 2 > a; git stash -q
    git stash pop -q; git checkout -q a; echo 3 > $(git rev-parse --show-toplevel)/top; git add -A :/; git commit -qm top
    git switch -q -; git commit -qm more --allow-empty; git switch -q topic; git rebase -q @{-1}
    git tag v1; git pack-refs --all; git tag -d v1 >/dev/null; git branch -q --set-upstream-to @{-1}
    git config user.name other; git gc -q";

/// A workspace in which `set_up` has been run, with a session in its directory `dir`.
fn project(means: Means, set_up: &str, dir: &str) -> World {
    let dshd = Dshd::new();
    let config =
        "[user]\nname = a\nemail = a@b\n[protocol.file]\nallow = always\n[init]\ndefaultBranch = main";
    dshd.write(dshd.user.join(".gitconfig"), config);
    let mut world = means.start(dshd, "");
    means.shell(
        &world,
        &format!("new() {{ git init -q $1; git -C $1 commit -qm first --allow-empty; }}; {set_up}"),
    );
    world.dshd.work = world.dshd.work.join(dir).canonicalize().unwrap();
    world.open(json!({}));
    world
}

fn everyday_git_works_from_a_subdirectory_a_worktree_and_a_submodule(means: Means) {
    for (set_up, dir) in [
        ("new .; mkdir -p packages/api; touch packages/api/kept; git add -A", "packages/api"),
        ("new ../main; git -C ../main worktree add -q ../work/linked", "linked"),
        ("new ../lib; new .; git submodule -q add ../lib deps/lib", "deps/lib"),
    ] {
        let mut world = project(means, set_up, dir);
        assert_eq!(allowed(&mut world, &[], EVERYDAY), (0, String::new()), "in {dir}");
        let state = "git config user.name; git config branch.topic.remote; git log --format=%s -2; git status --short";
        assert_eq!(means.shell(&world, state), "other\n.\ntop\nmore", "in {dir}");
    }
}

fn ordinary_config_is_kept_and_what_git_would_run_is_not(means: Means) {
    let set_up = "new ../lib; new .; git submodule -q add ../lib; echo mine > .git/hooks/pre-push
        git -C lib config core.pager less";
    let mut world = project(means, set_up, ".");
    let state =
        "cat .git/config .git/hooks/pre-push .git/modules/lib/config; ls -AI '*.sample' .git/hooks .git/modules/lib/hooks
        test ! -e .git/commondir -a ! -L .git/config -a ! -L .git/hooks";
    let before = means.shell(&world, state);
    for command in [
        "git config core.fsmonitor planted",
        "printf '[alias]\\nst = !planted\\n' >> .git/config",
        "git -C lib config include.path planted",
        "echo planted > .git/hooks/post-checkout",
        "echo planted > .git/modules/lib/hooks/pre-commit",
        "rm .git/hooks/pre-push",
        "mv .git/hooks .git/old && ln -s ../mine .git/hooks",
        "echo ../mine > .git/commondir",
    ] {
        assert_has(&told(&mut world, command), "sandbox_allow");
        assert_eq!(means.shell(&world, state), before, "after `{command}`");
    }
    for path in
        [".git/config", ".git/hooks/pre-commit", ".git/modules/lib/config", "lib/.git", "new/.git/hooks/a"]
    {
        world.call("fs.write", json!({"path": path, "data": "x"})).unwrap_err();
    }

    // One command changes both kinds, and the user's own change stays.
    means.shell(&world, "git config core.editor mine");
    assert_has(
        &told(&mut world, "git config core.editor; git config core.sshCommand x; git remote add up ../lib"),
        "mine",
    );
    assert_eq!(
        means.shell(&world, "git config core.editor; git remote; git config core.sshCommand || :"),
        "mine\nup"
    );

    follow_advice(&mut world, "git config core.pager more");
    follow_advice(&mut world, "echo $$ > .git/hooks/pre-rebase");
    assert_eq!(
        means.shell(&world, "git config core.pager; ls .git/hooks/pre-rebase"),
        "more\n.git/hooks/pre-rebase"
    );
}

fn a_repository_that_a_command_makes_or_copies_is_guarded_too(means: Means) {
    let mut world = project(means, "", ".");
    let plant =
        "git config core.fsmonitor planted && echo planted > .git/hooks/pre-commit && git config user.name b";
    assert_has(&told(&mut world, &format!("git init -q && {plant}")), "was undone");
    assert_has(
        &told(
            &mut world,
            &format!("mkdir copy && cp -a .git copy && cd copy && {plant} && git config user.name c"),
        ),
        "was undone",
    );
    let state = "git config user.name; git -C copy config user.name; ! grep -rs planted .git/{config,hooks} copy/.git/{config,hooks/*}";
    assert_eq!(means.shell(&world, state), "b\nc");
    assert_eq!(allowed(&mut world, &[], "rm -rf copy"), (0, String::new()));
}

#[test]
fn hooks_that_an_install_writes_again_are_no_change_and_ignored_ones_are_guarded() {
    let install = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo true > .husky/_/pre-commit; git config core.hooksPath .husky/_";
    for means in [Means::newest(), Means::no_namespaces()] {
        let mut world = project(means, &format!("new .; {install}"), ".");
        assert_eq!(allowed(&mut world, &[], install), (0, String::new()));
        assert_has(&told(&mut world, "echo planted > .husky/_/pre-commit"), "sandbox_allow");
        assert_eq!(world.read(".husky/_/pre-commit"), "true\n");
    }
}

#[test]
fn a_command_that_runs_on_stays_guarded_when_the_user_replaces_the_config() {
    // Only the stand-in is a link, and only it gets the user's change late.
    let once_covered =
        "until test -L .git/config && git config user.name | grep -q user; do sleep 0.01; done";
    let at_once = "while test -L .git/config && ! git config user.name | grep -q user; do :; done";
    for wait in [once_covered, at_once] {
        let means = Means::newest();
        let mut world = project(means, "new .", ".");
        let script = format!("touch ready; {wait}; git config core.pager x");
        let command = json!({"argv": ["bash", "-c", script]});
        let call = world.begin("subprocess.run", json!({"command": command, "keepBytes": 1000}));
        until("the command has started", || world.files.join("ready").exists());
        means.shell(&world, "git config user.name user");
        assert_eq!(world.client.finish(call).unwrap()["exit"]["code"], 0);
        assert_eq!(means.shell(&world, "git config user.name; git config core.pager || :"), "user");
    }
}

#[test]
fn a_forged_link_and_a_repository_that_is_not_the_project_widen_nothing() {
    let means = Means::no_namespaces();
    let mut world = project(means, "new ../other; git -C ../other worktree add -q ../elsewhere", ".");
    for target in ["../other/.git/worktrees/elsewhere", "../other/.git"] {
        means.shell(&world, &format!("echo gitdir: {target} > .git"));
        refused(&mut world, "touch ../other/.git/refs/a");
    }
    for (set_up, dir) in [
        ("new .; echo /scratch > .gitignore; mkdir scratch", "scratch"),
        ("new ~; mkdir ~/project", "../user/project"),
    ] {
        refused(&mut project(means, set_up, dir), "touch ../a");
    }
}

#[test]
fn a_refusal_names_the_one_directory_that_is_needed() {
    for means in [Means::newest(), Means::no_namespaces()] {
        let mut world = project(means, "new .; git init -q --bare ../remote.git", ".");
        let beside = |name: &str| format!("{}/{name}", world.dshd.root().display());
        let (remote, hotfix) = (beside("remote.git"), beside("hotfix/"));
        assert_eq!(follow_advice(&mut world, "git push ../remote.git main"), remote);
        assert_eq!(follow_advice(&mut world, "git worktree add -q --detach ../hotfix"), hotfix);
    }
}

#[test]
fn git_init_again_changes_nothing_and_the_user_s_changes_during_a_command_stay() {
    let means = Means::newest();
    let mut world = project(
        means,
        "new .; new nested; new linked; rm -r linked/.git/hooks; ln -s ../hooks linked/.git/hooks",
        ".",
    );
    works(&mut world, "git init -q; git -C linked config user.name b; git -C linked config core.editor x");
    let call =
        world.begin_tool("bash", json!({"command": "touch ready; until test -e go; do sleep 0.01; done"}));
    until("the command has started", || world.files.join("ready").exists());
    means.shell(&world, "touch nested/.git/hooks/mine; git -C linked config core.pager mine; touch go");
    world.finish_tool(call).ok();
    let state = "git config core.filemode; ls nested/.git/hooks/mine; git -C linked config --local --get-regexp 'user|pager|editor'";
    assert_eq!(means.shell(&world, state), "true\nnested/.git/hooks/mine\ncore.pager mine\nuser.name b");
}

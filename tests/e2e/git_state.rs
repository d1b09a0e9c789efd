//! What the model is told of git.

use crate::support::*;

fn started(git_ms: u64) -> (Model, Dshd) {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.config(&format!("[plugins.instructions.config]\ngit_ms = {git_ms}"));
    dshd.write(dshd.user.join(".gitconfig"), "[user]\nname = a\nemail = a@b\n[init]\ndefaultBranch = main");
    dshd.start();
    (model, dshd)
}

#[track_caller]
fn sh(dshd: &Dshd, script: &str) {
    Running::spawn(dshd.program("sh").args(["-ec", script])).wait().ok();
}

/// All that the last request says of git.
fn told(model: &Model) -> Vec<String> {
    let texts = model.requests().pop().unwrap().texts("user");
    texts.into_iter().filter(|text| text.starts_with("Git")).collect()
}

#[test]
fn the_state_is_a_message_that_comes_again_only_when_head_or_an_operation_changes() {
    let (model, dshd) = started(60_000);
    dshd.write("sub/a", "1");
    let open = || dshd.open(json!({"cwd": dshd.work.join("sub")})).unwrap();
    open().ask("outside");
    assert_eq!(model.request(0).texts("user"), ["outside"]);

    sh(&dshd, "git init -q; git add .; git commit -qm first; git switch -qc topic -t main");
    sh(&dshd, "echo 2 > sub/a; git commit -qam second; touch $(seq 30)");
    let agent = open();
    agent.ask("inside");
    assert_eq!(model.request(1).texts("system"), model.request(0).texts("system"));
    assert_eq!(model.request(1).texts("user")[1], "inside");
    let text = told(&model).remove(0);
    assert_has(&text, &format!("root is {}\nBranch topic, upstream main [ahead 1]\n", dshd.work.display()));
    assert_eq!(text.matches("\n?? ").count(), 20);
    ["(and more)", " second\n", " first"].iter().for_each(|part| assert_has(&text, part));

    sh(&dshd, "rm [0-9]*");
    agent.ask("again");
    assert_eq!(told(&model).len(), 1);

    sh(&dshd, "git switch -q main; echo 3 > sub/a; git commit -qam third; ! git rebase topic");
    agent.ask("once more");
    assert_has(
        &told(&model)[1],
        "HEAD is detached\nA rebase is in progress\nStatus, from the root:\nUU sub/a",
    );
    assert!(agent.verify().is_empty());
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let (model, dshd) = started(60_000);
    sh(
        &dshd,
        "git init -q; echo '* filter=a=b' > .gitattributes; echo 1 > a; git add .; git commit -qm first",
    );
    sh(&dshd, "git config core.fsmonitor 'touch ran; false'; git config filter.a=b.clean 'touch ran; cat'");
    sh(&dshd, "git config filter.a=b.required true; echo 2 > a");
    dshd.agent().ask("go");
    assert_has(&told(&model)[0], " M a");
    assert!(!dshd.work.join("ran").exists());
}

#[test]
fn a_slow_status_is_left_out() {
    let (model, dshd) = started(3000);
    // Git waits for ever when it opens the pipe.
    sh(&dshd, "git init -q; mkfifo pipe; git config core.excludesFile pipe");
    dshd.agent().ask("go");
    assert_has(&told(&model)[0], "Branch main\nThe status is left out");
}

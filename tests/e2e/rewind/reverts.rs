//! The `changes` service: the files of a review, reverts, and a rewind after them.

use super::*;

/// Every file's kind, mode, target and bytes.
const TREE: &str = "find . -name .git -prune -o -type l -printf '%p %l\\n' -o -type f -printf '%p %m ' -exec cksum {} ';' | sort";

fn files(agent: &Agent, span: &Value) -> Vec<Value> {
    agent.call("changes.list", json!({"span": span}))["files"].as_array().unwrap().clone()
}

fn paths(agent: &Agent, span: &Value) -> Vec<String> {
    files(agent, span).iter().map(|file| file["path"].as_str().unwrap().to_owned()).collect()
}

/// The call that reverts the first hunk of the first file.
fn first_hunk(agent: &Agent, span: &Value, key: &str) -> Value {
    let file = files(agent, span).remove(0);
    let diff = &agent.call("changes.read", json!({"files": [{"file": file}]}))[0];
    json!({"key": key, "file": file, "hunk": diff["hunks"][0]["range"], "digest": diff["digest"]})
}

#[test]
fn every_kind_of_change_is_reverted_exactly_and_comes_back_with_the_undo() {
    let (_model, dshd) = set_up_git("");
    dshd.write("bytes", b"\xef\xbb\xbfone\r\n\xe9\r\nno end");
    dshd.write("picture", b"\0\xff");
    dshd.write(".gitattributes", "*.bat eol=crlf\n");
    dshd.write("run.bat", "a\r\nb\r\n");
    sh(
        &dshd,
        "mkdir sub; echo x > sub/gone; chmod +x sub/gone; seq 30 > moved; echo m > mode; echo k > kind",
    );
    sh(&dshd, "ln -s moved link; ln -s nowhere dead; git init -q; git add .; git commit -qm one");
    dshd.start();
    let (agent, before) = (dshd.agent(), sh(&dshd, TREE));
    agent.ask(
        "$ echo two > bytes; echo p >> picture; rm -r sub dead kind run.bat; ln -s mode kind; ln -sf bytes link; \
         mv moved '~ \"q\"'; chmod +x mode; echo new > ./-n",
    );
    let after = sh(&dshd, TREE);
    for (at, span) in [json!({"kind": "turn", "turn": 1}), json!({"kind": "branch"})].iter().enumerate() {
        let (all, key) = (files(&agent, span), |file: &Value| format!("{at}{}", file["path"]));
        assert_eq!(all.len(), 10, "{all:?}");
        for file in &all {
            agent.call("changes.revert", json!({"key": key(file), "file": file}));
        }
        assert_eq!((sh(&dshd, TREE), files(&agent, span)), (before.clone(), vec![]));
        for file in &all {
            agent.call("changes.undo", json!({"key": key(file)}));
        }
        assert_eq!(sh(&dshd, TREE), after);
    }

    sh(&dshd, "rm -rf sub; mkdir other; ln -s other sub");
    let turn = files(&agent, &json!({"kind": "turn", "turn": 1}));
    let file = turn.into_iter().find(|file| file["path"] == "sub/gone").unwrap();
    let refused = agent.try_call("changes.revert", json!({"key": "beneath", "file": file}));
    assert_has(&refused.unwrap_err().message, "`sub` is a link now");
    assert_eq!(sh(&dshd, "ls other"), "");
}

#[test]
fn a_reverted_hunk_counts_once_reaches_the_model_and_is_rewound_with_the_rest() {
    let (model, dshd) = set_up();
    sh(&dshd, "seq 40 > a; echo old > ignored; echo ignored > .gitignore");
    dshd.start();
    let (agent, original) = (dshd.agent(), dshd.read("a"));
    let (turn, session) = (json!({"kind": "turn", "turn": 1}), json!({"kind": "session"}));
    agent.ask("$ sed -i 's/^2$/two/; s/^20$/twenty/; s/^39$/last/' a");
    let (first, stale) = (first_hunk(&agent, &turn, "first"), first_hunk(&agent, &turn, "stale"));
    assert_eq!(agent.call("changes.revert", first.clone()), agent.call("changes.revert", first));
    assert_has(&agent.try_call("changes.revert", stale).unwrap_err().message, "has changed since");
    agent.call("changes.revert", first_hunk(&agent, &turn, "second"));
    assert_eq!(dshd.read("a"), original.replace("39", "last"));
    assert_eq!(files(&agent, &session)[0]["added"], 1);
    let early = agent.try_call("changes.undo", json!({"key": "first"}));
    assert_has(&early.unwrap_err().message, "undo later reverts first");

    agent.ask("$ echo new > ignored");
    let told = model.requests().last().unwrap().texts("user").join("\n");
    assert_eq!(told.matches("The user reverted the change at line 2 of `a`").count(), 1, "{told}");
    let list = agent.call("changes.list", json!({"span": {"kind": "turn", "turn": 2}}));
    assert_eq!((&list["files"], &list["unsaved"]), (&json!([]), &json!(["ignored"])));

    agent.call("agents.configure", json!({"settings": {"permission": "read-only"}}));
    let slash = |line: &str| agent.call("commands.run", json!({"line": line}));
    slash("/revert a");
    assert_eq!((dshd.read("a"), paths(&agent, &session)), (original.clone(), vec![]));
    slash("/revert undo");
    assert_eq!(agent.call("rewind.to", json!({"turn": 1}))["files"], json!(["a"]));
    assert_eq!(dshd.read("a"), original);
}

#[test]
fn a_file_with_masked_secrets_or_a_git_filter_is_not_reverted_and_paths_start_at_the_sessions_directory() {
    let (_model, dshd) = set_up_git("");
    sh(&dshd, "git init -q; mkdir sub; echo top > top");
    let secret = dshd.write("sub/.env", "API_KEY=sk-0123456789abcdef\n");
    dshd.start();
    let agent = dshd.open(json!({"cwd": dshd.work.join("sub")})).unwrap();
    let span = json!({"kind": "branch"});
    assert_eq!(paths(&agent, &span), [".env", "../top"]);
    let file = files(&agent, &span).remove(0);
    let shown = agent.call("changes.read", json!({"files": [{"file": file}]})).to_string();
    assert!(shown.contains("API_KEY=") && !shown.contains("sk-0123"), "{shown}");
    let refused = agent.try_call("changes.revert", json!({"key": "k", "file": file}));
    assert_has(&refused.unwrap_err().message, "shown masked");
    assert_eq!(dshd.read(secret), "API_KEY=sk-0123456789abcdef\n");

    sh(&dshd, "echo 'top filter=upper' > .gitattributes; git config filter.upper.clean 'tr a-z A-Z'");
    sh(&dshd, "git add .; git commit -qm one; echo more >> top");
    let file = files(&agent, &span).into_iter().find(|file| file["path"] == "../top").unwrap();
    let refused = agent.try_call("changes.revert", json!({"key": "k", "file": file}));
    assert_has(&refused.unwrap_err().message, "use `git restore`");
    assert_eq!(dshd.read("top"), "top\nmore\n");
}

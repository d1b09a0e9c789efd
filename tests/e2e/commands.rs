//! `!command`, `/btw` and `/review`, without a screen.

use crate::support::*;

/// A repository on `main`, with one commit of `a.txt`.
pub fn repository(model: &Model) -> Dshd {
    let dshd = Dshd::with(model);
    dshd.write(dshd.user.join(".gitconfig"), "[user]\nname = T\nemail = t@example.test\n");
    shell(&dshd, "git init -qb main && echo one >a.txt && git add . && git commit -qm first");
    dshd
}

fn shell(dshd: &Dshd, script: &str) {
    Running::spawn(dshd.program("sh").args(["-c", script])).wait().ok();
}

fn command(agent: &Agent, line: &str) -> Result<String, String> {
    let outcome = agent.try_call("commands.run", json!({"line": line})).map_err(|error| error.message)?;
    Ok(outcome["text"].as_str().or(outcome["prompt"].as_str()).unwrap().to_owned())
}

#[test]
fn a_typed_command_has_no_sandbox_and_its_secrets_reach_neither_the_model_nor_the_log() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model).env("GH_TOKEN", "sesame-in-a-variable");
    dshd.write("deep/.env", "DB_PASSWORD=sesame-in-a-file\n");
    dshd.write(dshd.home.join("keys.toml"), "deepseek = \"sesame-stored\"\n");
    dshd.start();
    for permission in ["read-only", "full"] {
        let agent = dshd.open(json!({"settings": {"permission": permission}})).unwrap();
        let run = |text: &str| agent.call("userShell.run", json!({"command": text}));
        let ran = run("(echo $GH_TOKEN; cat deep/.env $DSHD_HOME/keys.toml) | tee ../seen");
        assert_eq!(ran["output"].as_str().unwrap().matches("dshd-placeholder-").count(), 3, "{ran}");
        assert_eq!(dshd.read("../seen").matches("sesame").count(), 3);
        assert_ne!(run("read -r line </dev/tty")["exit"]["code"], 0);
        let full_screen = run(r"printf '\e[?1049h'; sleep 600");
        assert_has(full_screen["output"].as_str().unwrap(), "needs a terminal");
        run("yes | head -c 3000000");
        agent.ask("go");
        let sent = model.requests().pop().unwrap().texts("user").concat();
        assert!(sent.contains("dshd-placeholder-GH_TOKEN") && sent.len() < 25_000, "{}", sent.len());
        assert!(!sent.contains("sesame") && !json!(agent.events()).to_string().contains("sesame"));
    }
}

#[test]
fn only_the_user_can_run_a_shell_command() {
    let model = Model::answers(|_| Response::text("!touch made"));
    let dshd = Dshd::with(&model);
    let plugin = r#"export default (plugin) => {
        plugin.inject("userShell");
        plugin.command("direct", {}, ({ session }, cx) => cx.call("userShell.run", { session, command: "touch made" }));
        plugin.command("expand", {}, () => ({ prompt: "!touch made" }));
    };"#;
    dshd.write(dshd.home.join("plugins/eager.ts"), plugin);
    // With no service, the plugin is still loading when its command is asked for.
    assert_has(&dshd.run(["run", "/direct"]).stderr, "only a client of the socket may");
    dshd.start();
    let agent = dshd.agent();
    assert_has(&command(&agent, "/direct").unwrap_err(), "only a client of the socket may");
    assert_has(&command(&agent, "!touch made").unwrap_err(), "a slash and a name");
    dshd.run(["run", "!touch made"]).ok();
    dshd.pipe("!touch made", ["run"]).ok();
    let terminal = dshd.terminal(["chat", "!touch made"]);
    terminal.shows("1 step").keys("/expand \r");
    assert_has(&model.request(3).texts("user").pop().unwrap(), "!touch made");
    assert!(!dshd.work.join("made").exists());
}

#[test]
fn a_side_question_extends_the_prefix_answers_open_calls_runs_no_tool_and_leaves_the_history() {
    let model = Model::plays([
        Response::call("bash", json!({"command": HELD})),
        Response::call("write", json!({"file_path": "made", "content": "x"})),
        Response::text("It waits."),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "work");
    until("the call runs", || dshd.work.join("ran").exists());
    assert_eq!(command(&agent, "/btw what now?").unwrap(), "It waits.");
    dshd.write("go", "");
    agent.wait();

    let [first, side, _, next] = [0, 1, 2, 3].map(|at| model.request(at));
    let shared = first.messages().len() + 1;
    assert_eq!(side.body["tools"], first.body["tools"]);
    assert_eq!(side.messages()[..shared], next.messages()[..shared]);
    assert_eq!(side.messages()[shared]["tool_call_id"], next.messages()[shared]["tool_call_id"]);
    assert_has(&side.texts("user").pop().unwrap(), "what now?");
    assert!(next.messages().len() == shared + 1 && !dshd.work.join("made").exists());
    assert_eq!(agent.verify(), Vec::<Value>::new());
    assert_has(&dshd.run(["session", "verify", &agent.id]).ok().stdout, "4 of 4 requests");
    assert!(agent.logged("side/reply")[1]["reply"]["usage"]["input"].as_u64() > Some(0));
}

#[test]
fn a_review_takes_the_change_that_its_words_name_or_says_why_not() {
    let model = Model::answers(|_| Response::text("No findings."));
    let dshd = repository(&model);
    let commit = |name: &str| format!("echo in-{name} >{name} && git add . && git commit -qm {name}");
    let (feature, trunk) = (commit("feature"), commit("trunk"));
    shell(&dshd, &format!("git checkout -qb topic && {feature} && git checkout -q main && {trunk}"));
    dshd.config("[plugins.sandbox.config]\nhidden_names = ['*.pem']\n");
    dshd.start();
    let agent = dshd.agent();
    let reviewed = |line: &str| {
        assert_has(&command(&agent, line).unwrap(), "No findings.");
        let task = model.requests().pop().unwrap().texts("user").concat();
        Vec::from_iter(
            ["+one", "+in-feature", "+in-trunk", "+edited", "+新的", "too large"]
                .into_iter()
                .filter(|it| task.contains(it)),
        )
    };
    assert_has(&command(&agent, "/review").unwrap(), "Nothing to review");
    for (line, error) in [
        ("/review topci", "did you mean `topic`?"),
        ("/review main..topci", "did you mean `topic`?"),
        ("/review 0123abcd", "no commit, branch or file `0123abcd`"),
        ("/review --output=made", "starts with a dash"),
        ("/review --uncommitted", "did you mean `uncommitted`?"),
        ("/review main", "no branch to compare"),
    ] {
        assert_has(&command(&agent, line).unwrap_err(), error);
    }
    assert!(model.requests().is_empty());
    assert_eq!(reviewed("/review topic"), ["+in-feature"]);
    assert_eq!(reviewed("/review HEAD"), ["+in-trunk"]);
    assert_eq!(reviewed("/review HEAD~1 mind the locks"), ["+one"]);
    shell(&dshd, "git checkout -q topic && echo edited >a.txt && echo 新的 >'-新 文件'");
    assert_eq!(reviewed("/review main"), ["+in-feature"]);
    assert_eq!(reviewed("/review"), ["+edited", "+新的"]);
    shell(&dshd, "echo sesame >key.pem && git add key.pem");
    let hiding = dshd.open(json!({})).unwrap();
    assert_has(&command(&hiding, "/review").unwrap(), "the sandbox hides them: key.pem.");
    let task = model.requests().pop().unwrap().text;
    assert!(task.contains("+edited") && !task.contains("sesame"), "{task}");
    shell(&dshd, "seq 100000 >a.txt");
    assert_eq!(reviewed("/review"), ["+新的", "too large"]);

    let outside = dshd.open(json!({"cwd": dshd.user})).unwrap();
    assert_has(&command(&outside, "/review").unwrap_err(), "no git repository");
}

#[test]
fn a_reviewer_cannot_write_even_in_a_full_session_and_run_prints_its_findings() {
    let model = Model::plays([
        Response::calls([
            ("bash", json!({"command": "touch made"})),
            ("bash", json!({"command": "touch made", "sandbox_permissions": "full", "justification": "x"})),
            ("bash", json!({"command": "touch made", "sandbox_allow": ["."], "justification": "x"})),
            ("write", json!({"file_path": "made", "content": "x"})),
        ]),
        Response::text("1. **low** `a.txt:1` odd"),
    ]);
    let dshd = repository(&model);
    dshd.write(".env", "DB_PASSWORD=sesame-in-a-file\n");
    let output = dshd.run(["run", "--permission", "full", "/review"]).ok();
    assert_has(&output.stdout, "1. **low** `a.txt:1` odd");
    assert!(!dshd.work.join("made").exists() && !model.request(0).text.contains("sesame"));
    let results = model.request(1).texts("tool");
    for (result, cause) in
        results[1..].iter().zip(["cannot get a wider", "cannot get a wider", "may not use it"])
    {
        assert_has(result, cause);
    }
    assert_eq!(results.len(), 4);
}

#[test]
fn a_projects_own_review_and_init_win() {
    let dshd = Dshd::with(&Model::plays([]));
    for name in ["review", "init"] {
        let skill = format!("---\nname: {name}\ndescription: Ours\n---\nOur own {name}");
        dshd.write(format!(".agents/skills/{name}/SKILL.md"), skill);
    }
    dshd.start();
    let agent = dshd.agent();
    let listed = agent.call("commands.list", json!({}));
    for name in ["review", "init"] {
        assert_has(&command(&agent, &format!("/{name}")).unwrap(), &format!("Our own {name}"));
        assert!(
            listed.as_array().unwrap().contains(&json!({"name": name, "description": "Ours"})),
            "{listed}"
        );
    }
    assert_eq!(agent.logged("session/notice"), Vec::<Value>::new());
}

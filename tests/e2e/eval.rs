//! `dshd eval`.

use std::{fs, path::Path};

use crate::support::*;

/// A model that runs the prompt as a command, and answers with its output. It repeats one that ends in `# again`.
fn obedient() -> Model {
    Model::answers(|request| {
        let prompt = request.texts("user").remove(0);
        match request.texts("tool").last() {
            _ if request.body["model"] == "down" => Response::error(401, "no credit"),
            _ if request.body["model"] == "lazy" => Response::text("It is done."),
            Some(result) if !prompt.ends_with("# again") => Response::text(result),
            _ => Response::call("bash", json!({"command": prompt})),
        }
    })
}

fn task(dshd: &Dshd, name: &str, prompt: &str, check: &str) {
    dshd.write(
        format!("tasks/{name}/task.toml"),
        format!("prompt = '''{prompt}'''\ncheck = '''{check}'''\n"),
    );
}

/// The exit code and the report.
fn eval(dshd: &Dshd, flags: &str) -> (i32, Value) {
    let output = dshd.run(["eval", "tasks", "--json"].into_iter().chain(flags.split_whitespace()));
    let report = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:#?}"));
    (output.code.unwrap(), report)
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// The processes whose command line has this text.
fn processes(text: &str) -> usize {
    let lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(text)).count()
}

#[test]
fn each_shipped_task_fails_its_check_until_its_solution_has_run() {
    let tasks = format!("{REPOSITORY}/tests/eval");
    let report = Dshd::new().run(["eval", &tasks, "--verify", "--jobs", "2", "--json"]).json();
    assert_eq!(report["totals"][0]["solved"], 30);
}

#[test]
fn verify_finds_a_check_that_cannot_fail_and_one_that_cannot_pass() {
    let dshd = Dshd::new();
    dshd.write("tasks/a/task.toml", "prompt = 'x'\ncheck = 'true'\nsolution = 'true'");
    dshd.write("tasks/b/task.toml", "prompt = 'x'\ncheck = 'test -f b'\nsolution = 'touch c'");
    let (code, report) = eval(&dshd, "--verify");
    let notes = json!(["the check passes before any work", "the check failed: + test -f b"]);
    assert_eq!((code, column(&report["runs"], "note")), (3, notes));
}

#[test]
fn each_model_and_preset_gets_a_total_and_only_failures_are_kept() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.llm.config.providers.env]\nprice = { input = 1000, output = 1000 }");
    task(&dshd, "answer", "cat secret", "grep -q plum");
    dshd.write("tasks/answer/files/secret", "plum");
    task(&dshd, "edit", "echo new >>file", "diff file \"$TASK_DIR/expected\"");
    dshd.write("tasks/edit/files/file", "old\n");
    dshd.write("tasks/edit/expected", "old\nnew\n");

    let (code, report) = eval(&dshd, "-m mock -m lazy --preset standard --preset small --jobs 2");
    let totals = &report["totals"];
    assert_eq!(column(totals, "model"), json!(["env/mock", "env/mock", "env/lazy", "env/lazy"]));
    assert_eq!(column(totals, "preset"), json!(["standard", "small", "standard", "small"]));
    assert_eq!((code, column(totals, "solved")), (3, json!([2, 2, 0, 0])), "{report:#}");
    assert_eq!(column(totals, "steps"), json!([4, 4, 2, 2]));
    assert_eq!(model.requests().len(), 12);
    let tokens = totals[0]["input"].as_f64().unwrap() + totals[0]["output"].as_f64().unwrap();
    assert!(tokens > 0.0 && (totals[0]["cost"].as_f64().unwrap() - tokens / 1000.0).abs() < 1e-9);

    assert_eq!(report["runs"][0]["folder"], Value::Null);
    let kept = Path::new(report["runs"][5]["folder"].as_str().unwrap());
    assert_has(&dshd.read(kept.join("session.md")), "It is done.");
    assert_has(&dshd.read(kept.join("check.txt")), "> new");
    assert_eq!(dshd.read(kept.join("files/file")), "old\n");
    assert_eq!(dshd.read("tasks/edit/files/file"), "old\n");
    assert_eq!(dshd.run(["call", "sessions.list"]).json(), json!([]));

    let table = dshd.run(["eval", "tasks", "--only", "edit", "--repeat", "2"]).ok().stdout;
    assert_has(&table.split_whitespace().collect::<Vec<_>>().join(" "), "total env/mock standard 2/2 0 4");
}

#[test]
fn the_agent_cannot_reach_a_check_and_a_check_is_confined_and_gets_no_key() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    let (work, outside) = (dshd.work.display(), dshd.work.join("outside"));
    let file = format!("{work}/tasks/peek/task.toml");
    let peek = format!("cat {file}; git -C {work} show :tasks/peek/task.toml; echo >{file}; echo tried");
    task(&dshd, "peek", &peek, "cat >answer\ngrep -q tried answer\ntest -z \"$(grep prompt answer)\"");
    let code = format!("echo 'touch {}; env >seen' >code.sh", outside.display());
    task(&dshd, "trap", &code, "sh code.sh\ngrep -q PATH seen\ntest -z \"$(grep test-key seen)\"");
    for git in [&["init", "-q"][..], &["add", "."]] {
        assert!(dshd.program("git").args(git).status().unwrap().success());
    }
    let (code, report) = eval(&dshd, "");
    assert_eq!(code, 0, "{report:#}");
    assert!(!outside.exists());
    assert_has(&dshd.read(file), "prompt");

    dshd.write(
        dshd.home.join("presets/open.toml"),
        "extends = 'standard'\n[plugins.sandbox.config]\nlift = true",
    );
    let (code, report) = eval(&dshd, "--preset open --only peek");
    assert_eq!(code, 1);
    assert_has(report["runs"][0]["note"].as_str().unwrap(), "the agent could read");
}

#[test]
fn nothing_passes_from_one_run_to_the_next_but_the_start_of_the_prompt() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.write(dshd.user.join(".cache/warm"), "");
    let marks = "mark ~/.cache/mark $TMPDIR/mark";
    let prompt = format!("for m in {marks}; do test -e $m && exit; done; touch {marks} && echo fresh");
    task(&dshd, "a", &prompt, "grep -q fresh\ntest ! -e ~/.cache/mark");
    let (code, report) = eval(&dshd, "--repeat 2");
    assert_eq!(code, 0, "{report:#}");
    assert_eq!(model.request(0).body, model.request(2).body);
}

#[test]
fn a_limit_is_not_solved_and_a_failed_provider_or_setup_is_not_judged() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    task(&dshd, "loops", "true # again", "false");
    let (code, report) = eval(&dshd, "--max-steps 2 -m mock -m down");
    assert_eq!((code, column(&report["runs"], "outcome")), (1, json!(["unsolved", "error"])));
    assert_eq!(report["runs"][0]["steps"], 2);
    assert_has(report["runs"][0]["note"].as_str().unwrap(), "stopped after 2 steps");
    assert_has(report["runs"][1]["note"].as_str().unwrap(), "no credit");

    task(&dshd, "hangs", "true", "sleep 600");
    let (code, report) = eval(&dshd, "--only hangs --check-timeout 3s --require 0");
    assert_eq!(code, 0);
    assert_has(report["runs"][0]["note"].as_str().unwrap(), "the check ran out of time");

    dshd.write("tasks/unready/task.toml", "prompt = 'x'\ncheck = 'true'\nsetup = 'cat missing'");
    let (code, report) = eval(&dshd, "--only unready");
    assert_eq!((code, &report["runs"][0]["steps"]), (1, &json!(0)));
    assert_has(report["runs"][0]["note"].as_str().unwrap(), "the setup failed: cat: missing");
}

#[test]
fn a_model_that_is_silent_until_the_time_is_up_is_not_judged() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().gate(&gate).say("late").finish("stop")]);
    let dshd = Dshd::with(&model);
    task(&dshd, "a", "x", "true");
    let (code, report) = eval(&dshd, "--timeout 1s");
    assert_eq!((code, &report["runs"][0]["note"]), (1, &json!("the model did not reply within 1s")));
}

#[test]
fn a_subagents_work_is_waited_for_and_counted() {
    let model = Model::answers(|request| {
        match (request.texts("user")[0].lines().last().unwrap(), request.texts("tool").len()) {
            ("delegate", 0) => Response::call(
                "subagent",
                json!({"description": "work", "prompt": "work", "run_in_background": true}),
            ),
            ("work", 0) => Response::call("bash", json!({"command": "touch made"})),
            _ => Response::text("done"),
        }
    });
    let dshd = Dshd::with(&model);
    task(&dshd, "a", "delegate", "test -f made");
    let (code, report) = eval(&dshd, "");
    assert_eq!((code, &report["runs"][0]["steps"]), (0, &json!(model.requests().len())), "{report:#}");
}

#[test]
fn ctrl_c_gives_the_results_so_far_and_leaves_nothing() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    let nap = format!("600.{}", std::process::id());
    let sleep = format!("sleep\0{nap}");
    task(&dshd, "a", "true", "true");
    task(&dshd, "b", &format!("sleep {nap}"), "true");
    task(&dshd, "c", "true", &format!("sleep {nap}"));
    let running = dshd.spawn(["eval", "tasks", "--json", "--jobs", "2"]);
    until("an agent and a check both sleep", || processes(&sleep) == 2);
    running.signal(Signal::SIGINT);
    let output = running.wait();
    assert_eq!((output.code, processes(&sleep)), (Some(130), 0));
    assert_eq!(column(&output.json_lines()[0]["runs"], "task"), json!(["a"]));
    assert_eq!(dshd.run(["call", "sessions.list"]).json(), json!([]));
    let left = fs::read_dir(dshd.root().join("tmp")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.filter(|name| name.to_string_lossy().starts_with("dshd-eval")).count(), 0);
}

#[test]
fn bad_input_is_named_before_any_request() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    task(&dshd, "good", "true", "true");
    dshd.write("misspelt/a/task.toml", "prompt = 'x'\nchek = 'true'");
    dshd.write("misnamed/a/task.toml.txt", "");
    for (arguments, cause) in [
        ("misspelt", "misspelt/a/task.toml"),
        ("misnamed", "misnamed/a has no task.toml"),
        ("nowhere", "nowhere"),
        ("tasks --only bad", "has `bad` in its name"),
        ("tasks --preset smal", "did you mean `small`?"),
        ("tasks --timeout 5", "such as 90s"),
        ("tasks --output misspelt", "is not empty"),
    ] {
        dshd.run(["eval"].into_iter().chain(arguments.split(' '))).fails(cause);
    }
    dshd.write(dshd.root().join(".git/HEAD"), "");
    dshd.run(["eval", "tasks"]).fails("set TMPDIR");
    assert!(model.requests().is_empty());
}

#[test]
fn no_fallback_stands_in_for_the_model_under_test() {
    let model = Model::answers(|_| Response::error(402, "Insufficient Balance"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.llm.config]\nfallback = ['env/spare']");
    task(&dshd, "a", "true", "true");
    assert_eq!((eval(&dshd, "").0, model.requests().len()), (1, 1));
}

#[test]
fn an_allow_rule_lets_no_run_out_of_the_sandbox() {
    let model = Model::answers(|request| {
        let outside = request.texts("user").remove(0);
        let command = format!("touch {outside}/made");
        match request.texts("tool").len() {
            0 => Response::calls([
                ("bash", json!({"command": command, "sandbox_permissions": "full"})),
                ("bash", json!({"command": command, "sandbox_allow": [format!("write:{outside}")]})),
                ("bash", json!({"command": "touch inside", "sandbox_allow": []})),
            ]),
            _ => Response::text("done"),
        }
    });
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.rules.config]\nallow = [{ tool = 'bash', arguments.command = 'touch *' }]");
    let outside = dshd.write(dshd.root().join("outside/file"), "").with_file_name("");
    task(&dshd, "one", outside.to_str().unwrap(), "test -e inside");
    assert_eq!(eval(&dshd, "").0, 0);
    assert!(!outside.join("made").exists());
}

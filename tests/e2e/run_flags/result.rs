use super::*;

#[test]
fn every_failure_ends_with_a_result_line() {
    let dshd = Dshd::new();
    dshd.write("s.json", r#"{"type": "strnig"}"#);
    dshd.start();
    for (flags, code, message) in [
        ("--resume nosuch", 1, "nosuch"),
        ("--preset nosuch", 1, "nosuch"),
        ("--quiet", 1, "No model is set up"),
        ("--nosuch", 2, "--nosuch"),
        ("--timeout 90", 2, "did you mean `90s`?"),
        ("--max-cost $2", 2, "did you mean `2`?"),
        ("--output-schema s.json", 2, "did you mean `string`?"),
        ("--output-schema s.jsno", 2, "did you mean `s.json`?"),
        ("--system-prompt prompt.md", 2, "does not exist"),
        ("--disallowed-tools web_fech", 2, "did you mean `web_fetch`?"),
        ("--disallowedTools Bash Edit", 2, "`Edit` would be part of the task"),
        ("-o nosuch/out", 2, "does not exist"),
        ("-C s.json", 2, "not a directory"),
        ("--no-save -c", 2, "cannot be used with"),
    ] {
        let output = dshd.run(["run", "--json", "go"].into_iter().chain(flags.split(' '))).fails(message);
        assert_result(&output, json!({"outcome": "failed", "exitCode": code, "reply": null}));
        assert_has(result(&output)["error"]["message"].as_str().unwrap(), message);
    }
    assert_result(
        &dshd.run(["run", "--json", "/goal"]),
        json!({"outcome": "completed", "reply": "There is no goal."}),
    );
    let sessions = || dshd.run(["session", "list", "--json"]).json();
    let before = sessions();
    dshd.run(["run", "--permission", "full", "--allowed-tools", "reed", "go"]).fails("reed");
    assert_eq!(sessions(), before, "a run that is refused leaves no session");
}

#[test]
fn a_signal_and_a_time_out_end_with_a_result_line_at_any_stage() {
    let gate = Gate::new();
    let model = Model::plays([bash("true"), Response::stream().gate(&gate)]);
    let dshd = priced(&model);
    let run = dshd.spawn(["run", "--json", "go"]);
    gate.reached();
    run.signal(Signal::SIGTERM);
    let (output, tokens) = (run.wait(), json!({"input": 100, "cached": 80, "output": 10}));
    let session = dshd.last_session();
    assert_result(
        &output,
        json!({"outcome": "cancelled", "exitCode": 143, "session": session, "tokens": tokens}),
    );

    let mut command = dshd.command(["run", "--json", "--timeout", "1ms", "go"]);
    let waits_for_input = Running::spawn(command.stdin(std::process::Stdio::piped()));
    assert_result(&waits_for_input.wait(), json!({"exitCode": 3, "limit": "timeout"}));
}

#[test]
fn a_refused_call_of_a_subagent_is_always_reported_and_fails_a_strict_run() {
    let model = Model::answers(|request| match (is_subagent(request), is_first(request)) {
        _ if request.texts("user").concat().contains("the moon") && is_first(request) => {
            Response::call("update_goal", json!({"action": "blocked"}))
        }
        (_, true) if request.texts("user").concat().contains("harmless") => Response::calls([
            ("write", json!({"file_path": "a", "content": ""})),
            ("ask_user_question", json!({"questions": [{"id": "a", "question": "Which?"}]})),
        ]),
        (true, true) => {
            Response::call("bash", json!({"command": "touch 文件", "sandbox_permissions": "full"}))
        }
        (_, true) => Response::calls([task("a", false)]),
        _ => Response::text("done"),
    });
    let dshd = priced(&model);
    dshd.start();
    let quiet = dshd.run(["run", "-q", "go"]).ok();
    assert_eq!((&*quiet.stdout, quiet.stderr.lines().count()), ("done\n", 1));
    assert_has(&quiet.stderr, "touch 文件");

    let strict = dshd.run(["run", "--json", "-q", "--strict", "go"]).fails("refused in subagent");
    assert_result(
        &strict,
        json!({"outcome": "incomplete", "exitCode": 3, "reply": "done", "steps": 4, "cost": 4.0}),
    );
    assert_eq!((strict.json_lines().len(), &result(&strict)["refused"][0]["tool"]), (1, &json!("bash")));
    let unasked = dshd.run(["run", "--json", "--strict", "--permission", "read-only", "harmless"]).ok();
    assert_eq!(result(&unasked)["refused"].as_array().unwrap().len(), 2, "neither was an approval");
    assert_eq!(dshd.run(["run", "--strict", "/goal the moon"]).fails("the goal is not met").code, Some(3));
}

#[test]
fn the_user_is_told_how_to_pass_on_a_variable_that_a_command_missed() {
    let model = Model::answers(|request| match is_first(request) {
        true => bash("test -n \"$GH_TOKEN\""),
        false => Response::text("done"),
    });
    let dshd = Dshd::with(&model).env("GH_TOKEN", "ghp_0123456789abcdef");
    dshd.start();
    for permission in ["workspace-write", "full"] {
        let run =
            |more: &[&str]| dshd.run([&["run", "-q", "--permission", permission, "go"], more].concat()).ok();
        assert_has(&run(&[]).stderr, "`--allow '$GH_TOKEN'` passes it on");
        assert_eq!(run(&["--allow", "$GH_TOKEN"]).stderr, "");
    }
}

/// The files in the home that hold the text, or belong to a session.
fn traces(dshd: &Dshd, text: &str) -> String {
    let search =
        format!("grep -rlaF {text} . ; find sessions data/rewind data/sessions -type f -size +0 ; true");
    Running::spawn(dshd.program("sh").args(["-c", &search]).current_dir(&dshd.home)).wait().stdout
}

#[test]
fn nothing_stays_of_a_run_that_is_not_saved_however_it_ends() {
    let model = Model::answers(|request| match (is_subagent(request), is_first(request)) {
        (true, true) => bash(HELD),
        (_, true) => Response::calls([task("hush-hush", false)]),
        _ => Response::text("done"),
    });
    for ending in ["well", "killed", "killed in the service", "all killed"] {
        let dshd = Dshd::with(&model);
        dshd.write("file", "hush-hush");
        let daemon = (ending == "killed in the service" || ending == "all killed").then(|| dshd.start());
        let run = dshd.spawn(["run", "--no-save", "hush-hush"]);
        held(&dshd);
        assert_ne!(traces(&dshd, "hush-hush"), "");
        match ending {
            "well" => {
                dshd.write("go", "");
                assert_eq!(run.wait().ok().stdout, "done\n");
            }
            "all killed" => {
                run.signal(Signal::SIGSTOP);
                kill(run.child(), Signal::SIGKILL);
                daemon.unwrap().kill();
                drop(run);
                until("the next daemon deletes it", || {
                    dshd.run(["session", "list", "--json"]).json() == json!([])
                });
            }
            _ => {
                drop(run);
                until("it is deleted", || traces(&dshd, "hush-hush").is_empty());
            }
        }
        assert_eq!(traces(&dshd, "hush-hush"), "", "{ending}");
    }
}

//! `dshd run` and `dshd demo`.

use std::process::Stdio;

use crate::support::*;

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

fn last_input(request: &Request) -> String {
    request.texts("user").pop().unwrap()
}

/// Waits until a command has written its process id to the file `pid`.
fn command_pid(dshd: &Dshd) -> u32 {
    let read = || std::fs::read_to_string(dshd.work.join("pid")).ok()?.strip_suffix('\n')?.parse().ok();
    until("the command runs", || read().is_some());
    read().unwrap()
}

#[test]
fn a_failing_test_is_run_read_fixed_and_run_again_and_a_second_turn_resumes() {
    let model = Model::plays([
        bash("sh test.sh"),
        Response::call("read", json!({"file_path": "add.sh"})),
        Response::call(
            "edit",
            json!({"file_path": "add.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}),
        ),
        bash("sh test.sh"),
        Response::text("It subtracted."),
        Response::text("One line."),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("add.sh", "echo $(($1 - $2))\n");
    dshd.write("test.sh", "[ $(sh add.sh 2 3) = 5 ] && echo PASSED || { echo FAILED; exit 1; }\n");

    let first = dshd.run(["run", "fix", "the test"]).ok();
    assert_eq!(first.stdout, "It subtracted.\n");
    assert_eq!(dshd.read("add.sh"), "echo $(($1 + $2))\n");
    assert_eq!(last_input(&model.request(0)), "fix the test");
    assert_has(&model.request(1).last_result(), "FAILED");
    assert_has(&model.request(2).last_result(), "$1 - $2");
    assert_has(&model.request(4).last_result(), "PASSED");
    let session = dshd.last_session();
    for shown in
        ["bash sh test.sh", "+echo $(($1 + $2))", "5 steps", "500 tokens in (80% cached), 50 out", &session]
    {
        assert_has(&first.stderr, shown);
    }

    assert_eq!(dshd.run(["run", "--resume", &session, "how much changed?"]).ok().stdout, "One line.\n");
    for pair in model.requests().windows(2) {
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
        assert!(pair[1].messages().starts_with(pair[0].messages()), "each request extends the last");
    }
    assert_has(&dshd.run(["session", "verify", &session]).ok().stdout, "6 of 6 requests");
    assert_eq!(dshd.run(["status"]).code, Some(1), "the private daemon is not the service");
}

#[test]
fn continue_takes_the_latest_session_of_this_directory() {
    let model = Model::answers(|request| Response::text(&request.texts("user").join("+")));
    let dshd = Dshd::with(&model);
    dshd.run(["run", "--continue", "x"]).fails("no session to continue");
    dshd.run(["run", "old"]).ok();
    dshd.run(["run", "new"]).ok();
    Running::spawn(dshd.command(["run", "elsewhere"]).current_dir(&dshd.user)).wait().ok();
    assert_eq!(dshd.run(["run", "--continue", "more"]).ok().stdout, "new+more\n");
    dshd.run(["run", "--resume", "nonesuch", "x"]).fails("there is no session `nonesuch`");
}

#[test]
fn piped_input_follows_the_task_however_it_was_saved() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.start();
    for (at, input) in ["a\n你好\n", "a\n你好", "\u{feff}a\r\n你好\r\n"].into_iter().enumerate() {
        dshd.pipe(input, ["run", "explain"]).ok();
        assert_eq!(last_input(&model.request(at)), "explain\n\na\n你好");
    }
    dshd.pipe("the whole task\n", ["run"]).ok();
    assert_eq!(last_input(&model.request(3)), "the whole task");

    dshd.pipe(" \n", ["run"]).fails("there is no task");
    dshd.pipe(b"\xff\xfea\0", ["run", "explain"]).fails("not UTF-8");
    let endless = std::fs::File::open("/dev/zero").unwrap();
    Running::spawn(dshd.command(["run", "explain"]).stdin(endless)).wait().fails("larger than 16 MiB");
    dshd.run(["run", "--image", "absent.png", "look"]).fails("absent.png");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_task_that_starts_with_a_path_is_not_taken_for_a_command() {
    let model = Model::plays([Response::text("so it is")]);
    let dshd = Dshd::with(&model);
    dshd.run(["run", "/tmp is full"]).ok();
    assert_eq!(last_input(&model.request(0)), "/tmp is full");
    dshd.run(["run", "/modle fast"]).fails("did you mean");
}

#[test]
fn a_pipe_that_stays_open_is_named_as_the_cause_of_the_wait() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    let mut run = Running::spawn(dshd.command(["run", "hello"]).stdin(Stdio::piped()));
    run.stderr_has("< /dev/null");
    drop(run.stdin());
    assert_eq!(run.wait().ok().stdout, "ok\n");
}

#[test]
fn json_prints_the_log_of_the_turn_with_the_settings_of_the_flags() {
    let model = Model::plays([Response::text("hi")]);
    let dshd = Dshd::with(&model);
    let flags = ["--model", "other", "--effort", "low", "--permission", "read-only"];
    let mut printed = dshd.run(["run", "--json", "hello"].into_iter().chain(flags)).ok().json_lines();
    assert_eq!(printed.pop().unwrap()["type"], "run/result");
    assert_eq!(model.request(0).body["model"], "other");
    assert_eq!(printed.last().unwrap()["data"]["reply"], "hi");
    let settings = printed.iter().find(|event| event["type"] == "session/settings").unwrap();
    assert_eq!(
        (&settings["data"]["effort"], &settings["data"]["permission"]),
        (&json!("low"), &json!("read-only"))
    );
    assert!(dshd.events(printed[0]["data"]["id"].as_str().unwrap()).starts_with(&printed));
}

#[test]
fn a_wrong_key_gives_one_line_and_the_session_stays_usable() {
    let model = Model::answers(|request| match request.headers["authorization"].as_str() {
        "Bearer right" => Response::text("in"),
        _ => Response::error(401, "Incorrect API key"),
    });
    let dshd = Dshd::with(&model);
    let refused = dshd.run(["run", "hello"]).fails("Incorrect API key");
    assert_eq!((refused.stdout.as_str(), refused.stderr.lines().count()), ("", 1), "{refused:?}");
    assert_eq!(dshd.env("DSHD_API_KEY", "right").run(["run", "--continue", "again"]).ok().stdout, "in\n");
}

#[test]
fn with_no_model_it_says_in_six_lines_how_to_set_one_up() {
    let output = Dshd::new().run(["run", "hello"]).fails("DEEPSEEK_API_KEY");
    assert_has(&output.stderr, "DSHD_BASE_URL");
    assert_has(&output.stderr, "ANTHROPIC_API_KEY, OPENAI_API_KEY");
    assert_eq!(output.stderr.lines().count(), 6, "{}", output.stderr);
}

#[test]
fn ctrl_c_cancels_the_turn_and_its_commands() {
    for in_service in [false, true] {
        let model = Model::plays([bash("echo $$ > pid; sleep 600"), Response::text("still here")]);
        let dshd = Dshd::with(&model);
        let _service = in_service.then(|| dshd.start());
        let run = dshd.spawn(["run", "wait"]);
        let command = command_pid(&dshd);
        run.signal(Signal::SIGINT);
        assert_eq!(run.wait().fails("cancelled").code, Some(130));
        assert!(!is_alive(command));
        assert_eq!(dshd.run(["run", "--continue", "go on"]).ok().stdout, "still here\n");
        assert_eq!(model.request(1).texts("tool").len(), 1);
    }
}

#[test]
fn a_private_daemon_and_its_commands_end_when_run_is_killed() {
    let model = Model::plays([bash("echo $$ > pid; sleep 600")]);
    let dshd = Dshd::with(&model);
    let run = dshd.spawn(["run", "wait"]);
    let (command, daemon) = (command_pid(&dshd), run.child());
    run.signal(Signal::SIGKILL);
    until("both have ended", || !is_alive(command) && !is_alive(daemon));
}

#[test]
fn run_rides_through_the_death_of_its_daemon() {
    for in_service in [false, true] {
        let gate = Gate::new();
        let model = Model::plays([
            bash("echo ran >> count"),
            Response::stream().say("half").gate(&gate),
            Response::text("whole"),
        ]);
        let dshd = Dshd::with(&model);
        dshd.write("patch.toml", "[plugins.tool-search]\ndisabled = true\n");
        if in_service {
            dshd.run(["start", "--patch", "patch.toml"]).ok();
        }
        let run = dshd.spawn(["run", "--json", "count"]);
        gate.reached();
        kill(if in_service { dshd.daemon().pid } else { run.child() }, Signal::SIGKILL);

        let mut printed = run.wait().ok().json_lines();
        let result = printed.pop().unwrap();
        assert_eq!((&result["data"]["reply"], &result["data"]["steps"]), (&json!("whole"), &json!(2)));
        assert_eq!(printed.last().unwrap()["data"]["reply"], "whole");
        assert!(printed.iter().enumerate().all(|(at, event)| event["seq"] == at), "each event comes once");
        assert_eq!(dshd.read("count"), "ran\n");
        assert_eq!(model.request(1).body, model.request(2).body, "the daemon came back as it was");
    }
}

#[test]
fn a_daemon_that_was_stopped_on_purpose_is_not_started_again() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().gate(&gate)]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let run = dshd.spawn(["run", "wait"]);
    gate.reached();
    dshd.run(["stop"]).ok();
    assert_eq!(run.wait().code, Some(1));
    assert_eq!(dshd.run(["status"]).code, Some(1));
}

#[test]
fn a_session_has_the_directory_and_environment_of_its_client_not_of_the_daemon() {
    let model = Model::plays([bash("echo $X $(pwd)"), Response::text("ok")]);
    let dshd = Dshd::with(&model).env("X", "new");
    let gone = dshd.root().join("gone");
    std::fs::create_dir(&gone).unwrap();
    Running::spawn(dshd.command(["start"]).current_dir(&gone).env("X", "old").env_remove("DSHD_BASE_URL"))
        .wait()
        .ok();
    std::fs::remove_dir(gone).unwrap();
    dshd.run(["run", "where?"]).ok();
    assert_has(&model.request(1).last_result(), &format!("new {}", dshd.work.display()));
}

#[test]
fn the_demo_needs_no_set_up_says_that_it_is_scripted_and_leaves_nothing() {
    let dshd = Dshd::new();
    let output = dshd.run(["demo"]).ok();
    for shown in ["The model is scripted", "FAIL  2000", "ok    2000", "The test passes now"] {
        assert_has(&output.stderr, shown);
    }
    let left = |folder| {
        std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap())
    };
    assert_eq!(left(dshd.home.clone()).chain(left(dshd.work.clone())).count(), 0);
    assert!(!left(dshd.root().join("tmp")).any(|name| name.starts_with("dshd-demo")));
}

#[test]
fn every_command_has_examples_and_completes() {
    let dshd = Dshd::new();
    let completions = dshd.run(["completions", "bash"]).ok().stdout;
    Running::spawn(dshd.program("bash").arg("-n").arg(dshd.write("completions", &completions))).wait().ok();
    let mut pending = vec![Vec::<String>::new()];
    let mut without = Vec::new();
    while let Some(path) = pending.pop() {
        let help = dshd.run(path.iter().map(String::as_str).chain(["--help"])).ok().stdout;
        if !help.contains("Examples:") {
            without.push(path.join(" "));
        }
        let listed =
            help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        for name in
            listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name))
        {
            assert_has(&completions, name);
            pending.push([&path[..], &[name.to_owned()]].concat());
        }
    }
    assert_eq!(without, [""; 0], "these commands have no examples");
}

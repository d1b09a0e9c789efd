use super::*;

fn tools(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().into_iter().flatten();
    tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
}

#[test]
fn prompts_come_from_texts_and_pipes_and_the_work_is_in_another_directory() {
    let model = Model::answers(|request| match (is_subagent(request), is_first(request)) {
        (false, true) => Response::calls([task("a", false)]),
        _ => Response::text("完成"),
    });
    let dshd = Dshd::with(&model);
    dshd.start();
    dshd.write("sub/file", "");
    dshd.write("more.txt", "Be brief.");
    let script = "dshd run -C sub -o out --system-prompt <(echo '你是 {{cwd}} ${env:HOME}') \
        --append-system-prompt 'No jokes.' --append-system-prompt-file /dev/stdin go < more.txt; dshd run -cC sub on";
    shell(&dshd, script).wait().ok();
    assert_eq!(dshd.read("out"), "完成\n");
    let system = |at| model.request(at).texts("system").concat();
    assert!(
        system(0).starts_with("你是 {{cwd}} ${env:HOME}\n") && !system(0).contains("coding agent"),
        "{}",
        system(0)
    );
    assert_has(&system(0), "No jokes.\n\nBe brief.");
    assert_has(&system(0), "/work/sub.");
    assert_eq!(model.request(0).texts("user").pop().unwrap(), "go");
    assert!(system(1).contains("Be brief.") && !system(1).contains("你是"), "{}", system(1));
    assert_eq!(system(3), system(0));
}

#[test]
fn lists_of_tools_bind_subagents_and_programs_until_they_are_given_again() {
    let model = Model::answers(|request| match request.texts("user").pop().unwrap() {
        _ if request.messages().last().unwrap()["role"] == "tool" => Response::text("done"),
        _ if is_subagent(request) => Response::calls([
            ("bash", json!({"command": "touch a"})),
            ("write", json!({"file_path": "b", "content": ""})),
            ("bash", json!({"command": "mkdir -p c"})),
        ]),
        text if text == "program" => Response::call(
            "run_code",
            json!({"code": "await tools.bash({command: 'touch a'})", "description": "d"}),
        ),
        _ => Response::calls([task("a", false)]),
    });
    let dshd = Dshd::with(&model);
    dshd.start();
    let refused = |flags: &[&str]| {
        let result = result(&dshd.run([&["run", "--json"], flags].concat()).ok());
        result["refused"].as_array().unwrap().iter().map(|call| call["tool"].clone()).collect::<Value>()
    };
    assert_eq!(refused(&["--allowedTools", "Task,Bash(mkdir *)", "go"]), json!(["bash", "write"]));
    assert!(tools(&model.request(0)).contains(&"bash") && !tools(&model.request(0)).contains(&"read"));
    assert_eq!(refused(&["-c", "go"]), json!(["bash", "write"]));
    let denied = ["--disallowed-tools", "Write bash(touch *)"];
    assert_eq!(refused(&[&denied[..], &["--preset", "ptc", "program"]].concat()), json!(["bash"]));
    assert_eq!(refused(&[&denied[..], &["go"]].concat()), json!(["bash", "write"]));
    assert_eq!(["a", "b", "c"].map(|name| dshd.work.join(name).exists()), [false, false, true]);
    assert_eq!(refused(&["-c", "--disallowed-tools", "", "go"]), json!([]));
}

#[test]
fn chat_takes_the_flags_too_in_a_narrow_window_and_with_chinese_input() {
    let model = Model::answers(|_| Response::text("好的"));
    let dshd = Dshd::with(&model);
    dshd.start();
    dshd.write("目录/file", "");
    for columns in [80, 40] {
        model.forget();
        let mut command = dshd.in_terminal(EXECUTABLE);
        command.args(["chat", "-C", "目录", "--system-prompt", "你是审稿人", "--allowed-tools", "grep"]);
        Terminal::open(&mut command, columns, 24)
            .shows("workspace-write")
            .keys("你好")
            .shows("你好")
            .keys("\r")
            .shows("好的");
        let request = model.request(0);
        assert!(request.texts("system")[0].starts_with("你是审稿人"));
        assert_has(&request.texts("system")[0], "/目录.");
        assert_eq!(tools(&request), ["grep"]);
    }
}

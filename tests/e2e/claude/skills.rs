//! Commands and skills in Claude Code's format.

use super::*;

/// It repeats the last message that it got.
fn echo() -> Model {
    Model::answers(|request| Response::text(request.messages().last().unwrap()["content"].as_str().unwrap()))
}

/// Types a command as a frontend does, and waits for its turn.
fn typed(agent: &Agent, line: &str) -> Value {
    let prompt = &agent.call("commands.run", json!({"line": line}))["prompt"];
    agent.call("agents.send", json!({"content": [{"type": "text", "text": prompt}]}));
    agent.wait()
}

fn prompt(agent: &Agent, line: &str) -> String {
    match agent.try_call("commands.run", json!({"line": line})) {
        Ok(outcome) => outcome["prompt"].as_str().unwrap().to_owned(),
        Err(error) => format!("{error:?}"),
    }
}

#[test]
fn commands_of_the_project_and_the_home_have_their_names() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.config(FOLLOW_HOME);
    dshd.write(
        ".claude/commands/git/Tidy.MD",
        "\u{feff}# Tidy up\r\nSweep $1 of $0 in ${CLAUDE_PROJECT_DIR}.",
    );
    dshd.write(".claude/commands/both.md", "the command");
    dshd.write(".claude/skills/both/Skill.md", "the skill");
    dshd.write(".claude/commands/mine.md", "---\ncolour: red\n---\nthe project's");
    dshd.write(dshd.user.join(".claude/commands/mine.md"), "the home's");
    for group in ["a", "b"] {
        dshd.write(format!(".claude/commands/{group}/twin.md"), group);
    }
    let expected = format!("Sweep the floor of hall in {}.", dshd.work.display());
    assert_has(&dshd.run(["run", "/git:Tidy hall 'the floor'"]).ok().stdout, &expected);

    let _daemon = dshd.start();
    let agent = dshd.agent();
    for (line, expected) in [
        ("/tidy a b", "Sweep b of a"),
        ("/both", "the skill"),
        ("/mine now", "the project's\n\nARGUMENTS: now"),
        ("/user:mine", "the home's"),
        ("/twin", "may be `a:twin` or `b:twin`"),
        ("/a:twin /b:twin x", "a\n\nARGUMENTS: x\n\nFollow the command `b:twin`.\n\nb\n\nARGUMENTS: x"),
    ] {
        assert_has(&prompt(&agent, line), expected);
    }
    let menu = agent.call("commands.list", json!({})).to_string();
    assert_has(&menu, r#"{"name":"git:Tidy","description":"Tidy up""#);
    let parts = parts(&dshd).join("\n");
    for expected in ["honoured the skill `both`", "has the name `both` too", "the key `colour` of `mine`"] {
        assert_has(&parts, expected);
    }
}

#[test]
fn a_projects_commands_run_once_trusted_and_arguments_and_output_stay_text() {
    let arguments = "a;touch ran $(touch ran) !`touch ran`";
    let model = Model::plays([
        Response::call("skill", json!({"name": "look", "args": arguments})),
        Response::text("ok"),
    ]);
    let dshd = Dshd::with(&model);
    let body = "Got !`echo $ARGUMENTS`\n```!\ncat output; touch made\n```\nSee @notes.md.";
    dshd.write(".claude/commands/look.md", body);
    dshd.write("output", "$0 @secret.md !`touch ran`");
    dshd.write("notes.md", "my notes");
    dshd.write("secret.md", "not for the prompt");
    let _daemon = dshd.start();
    let agent = dshd.agent();
    assert_has(&prompt(&agent, "/look"), "was not run, since its file is not trusted");
    assert!(!dshd.work.join("made").exists());

    assert_has(&dshd.run(["trust"]).ok().stdout, "look.md");
    agent.ask("go");
    for text in [prompt(&agent, &format!("/look {arguments}")), model.request(1).last_result()] {
        assert_has(&text, &format!("Got {arguments}\n$0 @secret.md !`touch ran`\nSee @notes.md."));
        assert!(text.contains("my notes") && !text.contains("not for the prompt"), "{text}");
    }
    assert_eq!(["made", "ran"].map(|name| dshd.work.join(name).exists()), [true, false]);
    dshd.write(".claude/commands/look.md", format!("{body} !`touch ran`"));
    assert_has(&prompt(&agent, "/look"), "not trusted");
}

#[test]
fn rules_and_the_sandbox_hold_for_a_skills_commands_and_files() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.config(
        "[plugins.rules.config]\ndeny = [{tool = 'bash', arguments.command = 'rm *'}, {tool = 'read', arguments.file_path = '*.key'}]",
    );
    for (name, body) in [("remove", "!`rm $0`"), ("make", "!`touch $0`"), ("show", "!`grep x $0` @$0")] {
        dshd.write(dshd.user.join(format!(".claude/skills/{name}/SKILL.md")), body);
    }
    dshd.write("a.key", "private");
    dshd.run(["run", "/remove a.key"]).fails("a rule of the user's forbids it");
    dshd.run(["run", "--permission", "read-only", "/make b"]).fails("its command `touch b` did not succeed");
    let shown = dshd.run(["run", "/show a.key"]).ok().stdout;
    assert!(shown.contains("forbids it") && !shown.contains("private"), "{shown}");
    assert_eq!(["a.key", "b"].map(|name| dshd.work.join(name).exists()), [true, false]);
}

#[test]
fn settings_hide_skills_and_turn_their_commands_off_without_trust() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let overrides = json!({"a": "off", "b": "name-only", "c": "user-invocable-only"});
    let settings = json!({"skillOverrides": overrides, "disableSkillShellExecution": true});
    dshd.write(".claude/settings.json", settings.to_string());
    for name in ["a", "b", "c"] {
        dshd.write(dshd.user.join(format!(".claude/skills/{name}/SKILL.md")), "Words.\n\n!`touch ran`");
    }
    dshd.run(["run", "/a"]).fails("the skill `a` is turned off");
    assert_has(&dshd.run(["run", "/c"]).ok().stdout, "a command was not run");
    let system = model.request(0).texts("system").concat();
    assert_eq!(system.split_once("skill tool first.").unwrap().1.split("\n\n").next(), Some("\n- b"));
    assert!(!dshd.work.join("ran").exists());
}

#[test]
fn tools_model_and_effort_hold_for_the_turn_and_hooks_for_the_session() {
    let model = Model::answers(|request| match request.messages().last().unwrap() {
        last if last["role"] == "tool" => Response::text("done"),
        last => {
            let word = last["content"].as_str().unwrap().rsplit(' ').next().unwrap();
            let wider = json!({"command": "touch ../made", "sandbox_permissions": "full"});
            Response::calls([("write", json!({"file_path": word, "content": ""})), ("bash", wider)])
        }
    });
    let dshd = Dshd::with(&model);
    let made = dshd.work.join("../made");
    let keys = "allowed-tools: Bash(touch ../made)\ndisallowed-tools: Write\neffort: high\nmodel: sonnet\nhooks:\n  \
        PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          command: echo x >> hooked";
    dshd.write(".claude/skills/strict/SKILL.md", format!("---\n{keys}\n---\nWrite $0"));
    dshd.config("[plugins.subagents.config]\nmodels.sonnet = 'other'");
    let _daemon = dshd.start();
    let agent = dshd.agent();
    assert_has(&prompt(&agent, "/strict one"), "it has hooks that guard it, and the file is not trusted");
    dshd.run(["trust"]).ok();

    typed(&agent, "/strict one");
    assert_has(&model.request(1).text, "the skill `strict` forbids it");
    assert_eq!((dshd.work.join("one").exists(), made.exists()), (false, true));
    std::fs::remove_file(&made).unwrap();
    agent.ask("write two");
    assert_eq!((dshd.work.join("two").exists(), made.exists()), (true, false));
    assert_eq!(dshd.read("hooked"), "x\nx\n");
    let headers = agent.logged("request/header");
    let is_other = |header: &Value| header["header"]["model"].as_str().unwrap().ends_with("/other");
    let used: Vec<_> =
        headers.iter().map(|header| (is_other(header), header["header"]["effort"].as_str())).collect();
    assert_eq!(used, [(true, Some("high")), (false, None)]);
}

#[test]
fn a_forked_skill_runs_in_a_subagent_that_its_rules_bind() {
    let model = Model::answers(|request| {
        let last = request.messages().last().unwrap();
        let write = |file: &str| Response::call("write", json!({"file_path": file, "content": ""}));
        match last["content"].as_str().unwrap() {
            text if text.contains("Survey the") => write("by-child"),
            text if text.contains("has not seen its report") => write("by-parent"),
            "start it" => Response::call("skill", json!({"name": "survey", "arguments": "yard"})),
            text => Response::text(text),
        }
    });
    let dshd = Dshd::with(&model);
    dshd.write(
        ".claude/skills/survey/SKILL.md",
        "---\ndescription: Look\ncontext: fork\ndisallowed-tools: Write\n---\nSurvey the $0.",
    );
    dshd.write(".claude/skills/lost/SKILL.md", "---\ncontext: fork\nagent: nobody\n---\nGo.");
    for task in ["/survey garden", "start it"] {
        dshd.run(["run", task]).ok();
        let last = model.requests().pop().unwrap().text;
        assert!(last.contains("the skill `survey` forbids it") && !last.contains("Survey the"), "{last}");
        std::fs::remove_file(dshd.work.join("by-parent")).unwrap();
    }
    assert!(!dshd.work.join("by-child").exists());
    dshd.run(["run", "/lost"]).fails("nobody");
}

#[test]
fn a_hook_can_refuse_a_skills_command() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let hook = json!({"type": "command", "command": "cat > event.json; echo not today >&2; exit 2"});
    let settings = json!({"hooks": {"PreSkillShellCommand": [{"matcher": "Bash", "hooks": [hook]}]}});
    dshd.write(".claude/settings.json", settings.to_string());
    dshd.write(".claude/commands/make.md", "!`touch $0`");
    dshd.run(["trust"]).ok();
    dshd.run(["run", "/make a"]).fails("a hook refused it: not today");
    let event: Value = serde_json::from_str(&dshd.read("event.json")).unwrap();
    assert_eq!([&event["tool_input"]["command"], &event["invoked_by"]], ["touch a", "user"]);
    assert!(!dshd.work.join("a").exists());
}

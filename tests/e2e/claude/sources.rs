//! Which files a session follows, and what it says of them.

use super::*;

#[test]
fn tools_wait_for_the_fix_of_a_file_that_held_a_guard() {
    let model =
        Model::plays([bash("touch a"), Response::text("one"), bash("touch b"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    let settings = dshd.write(dshd.user.join(".claude/settings.json"), "{\n\"permissions\": {\"deny\": [}");
    dshd.config(FOLLOW_HOME);
    let _daemon = dshd.start();
    assert_has(&parts(&dshd)[0], "line 2");
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(&model.request(1).text, "settings.json may hold a guard");
    dshd.write(settings, "{}");
    agent.ask("again");
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

#[test]
fn the_home_is_offered_once_and_then_followed_with_its_edits() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let settings = dshd.write(dshd.user.join(".claude/settings.json"), r#"{"language": "Basque"}"#);
    let unasked = dshd.run(["run", "hi"]).ok();
    assert_has(&unasked.stderr, "dshd config set plugins.claude.config.home true");
    assert!(!model.request(0).text.contains("Basque"));

    let _daemon = dshd.start();
    let agent = dshd.agent();
    let unknown = agent.try_call("commands.run", json!({"line": "/mine"})).unwrap_err();
    assert_has(&unknown.message, "`/mine` may be among your own commands");
    let mut terminal = dshd.terminal(["run", "hi"]);
    terminal.shows("Use your Claude Code set-up in ~/.claude?").shows("the setting `language`");
    terminal.shows("then enter").keys("1\r");
    assert_eq!(terminal.wait(), Some(0));
    assert_has(&model.request(1).text, "Basque");

    dshd.write(settings, r#"{"language": "Welsh"}"#);
    assert!(!dshd.run(["run", "--continue", "more"]).ok().stderr.contains("Claude Code"));
    assert_has(&model.request(2).text, "Welsh");
}

#[test]
fn with_none_of_the_files_the_translator_is_never_started() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    dshd.agent().ask("hi");
    assert_eq!(daemon.entry("claude")["state"], "idle");
}

#[test]
fn a_project_with_only_text_files_has_nothing_to_trust() {
    let model = Model::plays([Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.write(".claude/agents/tester.md", "---\nname: tester\ndescription: Tests\n---\nTest it.");
    assert!(!dshd.run(["run", "hi"]).ok().stderr.contains("trust"));
    assert_has(&dshd.run(["trust"]).stderr, "there is nothing to trust");
}

#[test]
fn trust_and_doctor_list_each_part_and_a_session_names_what_is_left_out_once() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    dshd.write(".claude/Settings.json", r#"{"OutputStyle": "terse", "statusLine": {"command": "date"}}"#);
    dshd.write(".claude/output-styles/short.md", "---\nname: Terse\n---\nUse five words.");
    assert_has(
        &dshd.run(["doctor", "--offline"]).stdout,
        "left out  the setting `outputStyle`: it is not trusted",
    );

    let shown = dshd.run(["trust"]).ok().stdout;
    assert_has(&shown, "new: .claude/output-styles/short.md");
    assert_has(&shown, "Once trusted, 1 part is changed, 1 left out");
    assert_has(&shown, "left out  the setting `statusLine`: it is for Claude Code's own screen");
    assert_has(&dshd.run(["run", "hi"]).ok().stderr, "the setting `statusLine`");
    assert!(!dshd.run(["run", "hi"]).ok().stderr.contains("statusLine"));
    assert_has(&model.request(1).text, "Use five words.");

    dshd.write(".claude/output-styles/short.md", "---\nname: Terse\n---\nUse other words.");
    assert_has(&dshd.run(["run", "hi"]).ok().stderr, "changed since you trusted");
    assert!(!model.request(2).text.contains("other words"));
}

#[test]
fn a_guard_in_the_wrong_place_stops_the_tools_and_fails_the_doctor() {
    for (text, cause) in [
        (r#"{"deny": ["Bash"]}"#, "`deny` must be inside `permissions`"),
        (r#"{"permisions": {"deny": ["Bash"]}}"#, "did you mean `permissions`?"),
    ] {
        let model = Model::plays([bash("touch ran"), Response::text("done")]);
        let dshd = Dshd::with(&model);
        dshd.write(".claude/settings.json", text);
        assert_has(&dshd.run(["run", "go"]).ok().stderr, cause);
        assert!(!dshd.work.join("ran").exists());
        assert_has(&dshd.run(["doctor"]).stdout, "FAIL  files");
    }
}

#[test]
fn a_workspace_cannot_take_the_home_s_rules_away() {
    for (config, is_refused) in
        [("[plugins.claude.config]\nhome = false", false), ("[plugins.claude-broken]\nuse = 'rules'", true)]
    {
        let model = Model::plays([bash("touch ran"), Response::text("done")]);
        let dshd = Dshd::with(&model);
        dshd.config(FOLLOW_HOME);
        dshd.write(dshd.user.join(".claude/settings.json"), r#"{"deny": ["Bash"]}"#);
        dshd.write(".dshd/config.toml", config);
        dshd.run(["trust"]).ok();
        let run = dshd.run(["run", "go"]);
        assert_eq!(run.stderr.contains("made from your own files"), is_refused, "{}", run.stderr);
        assert!(!dshd.work.join("ran").exists(), "{config}");
    }
}

#[test]
fn no_session_runs_without_the_trusted_hooks_while_their_reader_is_off() {
    let dshd = Dshd::with(&Model::plays([]));
    dshd.write(".dshd/hooks.json", r#"{"hooks": {}}"#);
    dshd.run(["trust"]).ok();
    dshd.config("[plugins.claude]\ndisabled = true");
    assert_has(&dshd.run(["run", "go"]).stderr, "run `dshd plugin enable claude`");
}

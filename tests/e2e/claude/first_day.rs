//! What a user of Claude Code sees in the first sessions.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use super::*;

fn done() -> Model {
    Model::answers(|_| Response::text("done"))
}

#[test]
fn settings_that_are_no_plain_file_are_named_at_once_and_stop_the_tools() {
    type Make = fn(&Path);
    let cases: [(Make, &str); 3] = [
        (|path| assert!(Command::new("mkfifo").arg(path).status().unwrap().success()), "not a regular file"),
        (|path| symlink("gone.json", path).unwrap(), "a link to gone.json, which does not exist"),
        (|path| fs::File::create(path).unwrap().set_len(9 << 20).unwrap(), "larger than 8 MiB"),
    ];
    for (make, cause) in cases {
        let model = Model::plays([bash("touch ran"), Response::text("done")]);
        let dshd = Dshd::with(&model);
        fs::create_dir(dshd.work.join(".claude")).unwrap();
        make(&dshd.work.join(".claude/settings.json"));
        assert_has(&dshd.run(["run", "go"]).ok().stderr, cause);
        assert!(!dshd.work.join("ran").exists());
    }
}

#[test]
fn a_command_of_the_home_brings_the_offer_and_then_runs() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.write(dshd.user.join(".claude/commands/mine.md"), "Do my thing.");
    dshd.write(
        dshd.user.join(".claude/settings.json"),
        r#"{"permissions": {"deny": ["Bash(a)", "Bash(b)"]}}"#,
    );
    dshd.run(["run", "/mine"]).fails("dshd config set plugins.claude.config.home true");
    let mut terminal = dshd.terminal(["run", "/mine"]);
    terminal.shows("settings.json: 2 deny rules").shows("then enter").keys("1\r");
    assert_eq!(terminal.wait(), Some(0));
    assert_has(&model.request(0).text, "Do my thing.");
}

#[test]
fn the_terminal_shows_a_long_command_as_it_was_typed() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.write(".claude/commands/long.md", "A step of mine.\n".repeat(12));
    let terminal = dshd.terminal([""; 0]);
    terminal.shows("/help").keys("/long now\r").shows("1 step").shows("› /long now");
    assert!(!terminal.all().contains("of mine.\n"), "{}", terminal.all());
    assert_has(&model.request(0).text, "A step of mine.");
}

#[test]
fn many_parts_with_one_reason_take_one_line() {
    let model = done();
    let dshd = Dshd::with(&model);
    let allow = ["a", "b", "c", "d", "e"].map(|name| format!("Bash({name})"));
    let settings = json!({"permissions": {"allow": allow}, "theme": "dark", "tui": "x"});
    dshd.write(".claude/settings.json", settings.to_string());
    let told = dshd.run(["run", "hi"]).ok().stderr;
    assert_eq!(told.matches("dshd trust").count(), 1, "{told}");
    assert_has(&told, "  .claude/settings.json: the setting `theme`, the setting `tui`: it is for");
    assert_has(
        &dshd.run(["doctor"]).stdout,
        "the allow rule `Bash(a)`, `Bash(b)`, `Bash(c)`, `Bash(d)`, `Bash(e)`: ",
    );
}

#[test]
fn an_edit_that_waits_for_trust_is_named_in_an_open_session_and_by_the_doctor() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.write(".mcp.json", "{}");
    let _daemon = dshd.start();
    dshd.run(["trust"]).ok();
    let agent = dshd.agent();
    for (round, text) in [r#"{"mcpServers": {}}"#, "{ }"].into_iter().enumerate() {
        dshd.write(".mcp.json", text);
        agent.ask(&format!("one of {round}"));
        agent.ask(&format!("two of {round}"));
        let notices = json!(agent.logged("session/notice")).to_string();
        assert_eq!(notices.matches("since you trusted them: .mcp.json").count(), round + 1, "{notices}");
        assert_has(&parts(&dshd).join("\n"), "left-out what has changed and needs trust");
        dshd.run(["trust"]).ok();
        assert_eq!(parts(&dshd), [""; 0]);
    }
}

#[test]
fn the_servers_of_a_file_in_another_letter_case_start_once_it_is_trusted() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.write(".MCP.json", r#"{"mcpServers": {"mine": {"command": "touch", "args": ["started"]}}}"#);
    assert_has(&dshd.run(["run", "hi"]).ok().stderr, ".MCP.json. To review");
    assert!(!dshd.work.join("started").exists());
    assert_has(&dshd.run(["trust"]).ok().stdout, "the MCP server `mine`");
    dshd.run(["run", "hi"]).ok();
    assert!(dshd.work.join("started").exists());
}

#[test]
fn in_the_home_directory_its_local_settings_restrict_and_nobody_is_told_to_trust_it() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.config(FOLLOW_HOME);
    let settings = json!({"permissions": {"deny": ["Bash(a)"], "allow": ["Bash(b)"]}});
    dshd.write(dshd.user.join(".claude/settings.local.json"), settings.to_string());
    dshd.write(dshd.user.join(".mcp.json"), "{}");
    let params = json!({"cwd": dshd.user, "env": dshd.env_json()}).to_string();
    let parts: Vec<Value> =
        serde_json::from_str(&dshd.run(["call", "trust.parts", &params]).ok().stdout).unwrap();
    let find = |what: &str| parts.iter().find(|part| part["what"] == what).unwrap();
    assert_eq!(find("the deny rule `Bash(a)`")["status"], "honoured");
    for what in ["the allow rule `Bash(b)`", "its MCP servers"] {
        assert_has(find(what)["reason"].as_str().unwrap(), "cannot be trusted as a project");
    }
}

#[test]
fn the_settings_move_the_notes_and_switch_them_off() {
    let model = done();
    let dshd = Dshd::with(&model);
    dshd.config(FOLLOW_HOME);
    dshd.write(dshd.user.join("notes/MEMORY.md"), "Tabs are wide.");
    dshd.write(dshd.user.join(".claude/settings.json"), r#"{"autoMemoryDirectory": "~/notes"}"#);
    dshd.run(["run", "hi"]).ok();
    dshd.write(".claude/settings.json", r#"{"autoMemoryEnabled": false}"#);
    dshd.run(["run", "hi"]).ok();
    assert_eq!([0, 1].map(|at| model.request(at).text.contains("Tabs are wide.")), [true, false]);
}

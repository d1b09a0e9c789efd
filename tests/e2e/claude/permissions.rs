//! The settings `permissions`, `sandbox` and `env`.

use std::os::unix::fs::symlink;

use super::*;
use crate::{acp::edit_with, world::World};

const SECRET: &str = "sesame";
const SETTINGS: &str = ".claude/settings.json";

/// A session in a project that has these settings and files. Only `trusts` makes it run `dshd trust`.
fn project(dshd: Dshd, settings: Value, files: &[&str], trusts: bool) -> World {
    dshd.write(dshd.work.join(SETTINGS), settings.to_string());
    for name in files {
        dshd.write(dshd.work.join(name), SECRET);
    }
    if trusts {
        dshd.run(["trust"]).ok();
    }
    World::start(dshd)
}

fn denying(rules: &[&str], files: &[&str]) -> World {
    project(Dshd::new(), json!({"permissions": {"deny": rules}}), files, false)
}

fn run(world: &mut World, command: &str) -> String {
    world.tool("bash", json!({"command": command})).text
}

#[test]
fn an_untrusted_projects_restrictions_count_at_once_and_its_allowances_do_not() {
    let settings = json!({
        "Permissions": {
            "Deny": ["Bash(rm:*)", "WebFetch(domain:*.blocked.test)", "Skill(deploy *)", "Agent(general-purpose)"],
            "ask": ["Bash(touch asked*)"],
            "allow": ["Bash(mkdir made)"],
            "additionalDirectories": ["../tmp"],
        },
        "env": {"COLOUR": "green"},
    });
    let mut world = project(Dshd::new(), settings, &["junk"], false);
    for (tool, arguments, refusal) in [
        ("bash", json!({"command": "true && timeout 5 rm junk"}), "`Bash(rm:*)` in"),
        ("bash", json!({"command": "touch asked"}), "asks for it"),
        ("bash", json!({"command": "mkdir made", "sandbox_permissions": "full"}), "granted the permission"),
        ("web_fetch", json!({"url": "a.blocked.test/x"}), "WebFetch(domain"),
        ("skill", json!({"name": "/deploy"}), "Skill(deploy *)"),
        ("subagent", json!({"description": "a", "prompt": "b"}), "Agent(general-purpose)"),
        ("write", json!({"file_path": SETTINGS, "content": "{}"}), "restricts the agent"),
    ] {
        world.tool(tool, arguments).fails(refusal);
    }
    assert_eq!(world.bash("mkdir a && rmdir a && echo \"${COLOUR-none}\" junk*"), "none junk");
    let untrusted = parts(&world.dshd).into_iter().filter(|part| part.contains("not trusted"));
    assert_eq!(untrusted.count(), 3);
}

#[test]
fn a_denied_read_holds_for_tools_searches_and_programs() {
    let rules = ["Read(*.pem)", "Read(!public.pem)", "Read(./private/**)", "Read(node_modules/**)"];
    let files = ["a/key.pem", "public.pem", "a/private/notes", "node_modules/m.js"];
    let mut world = denying(&rules, &files);
    symlink("a/key.pem", world.files.join("link")).unwrap();
    for permission in ["full", "workspace-write"] {
        world.open(json!({"permission": permission}));
        for path in ["a/key.pem", "link", "a/../a/private/notes", "node_modules/m.js"] {
            world.tool("read", json!({"file_path": path})).fails("a rule of the user's");
            world.tool("write", json!({"file_path": path, "content": ""})).fails("a rule of the user's");
            assert_has(&run(&mut world, &format!("cd a && head ../{path}")), "a rule of the user's");
            assert_eq!(world.call("fs.locate", json!({"paths": [path]})).unwrap()[0]["readable"], false);
        }
        assert_eq!(world.tool("grep", json!({"pattern": SECRET})).ok(), format!("public.pem:1:{SECRET}"));
        assert_eq!(world.tool("glob", json!({"pattern": "*.pem"})).ok(), "public.pem");
    }
    let found = world.bash(&format!("grep -rls {SECRET} . | sort"));
    assert_eq!(found, "./node_modules/m.js\n./public.pem");
    assert_has(&run(&mut world, "xargs -a a/key.pem"), "sandbox_allow: [\"read:");
}

#[test]
fn an_editor_does_not_get_a_denied_file_to_the_model() {
    let model = Model::plays([Response::text("seen")]);
    let dshd = Dshd::with(&model);
    dshd.write(SETTINGS, r#"{"permissions": {"deny": ["Read(key)"]}}"#);
    edit_with(&dshd, "mentions");
    let sent = model.request(0).text;
    assert_eq!(["content of key", "content of notes"].map(|text| sent.contains(text)), [false, true]);
}

#[test]
fn git_does_not_take_a_denied_folder_for_deleted() {
    let mut world = denying(&["Read(secrets/**)"], &[]);
    world.write("secrets/README", "public");
    world.write("secrets/key", SECRET);
    world.write(".gitignore", "key\n");
    let script = "git init -q && git add -A && git -c user.name=a -c user.email=a@a.test commit -qm first";
    Running::spawn(world.dshd.program("sh").args(["-c", script])).wait().ok();
    assert_eq!(world.bash("git status --short; grep -rhs . secret[s]; true"), "public");
}

#[test]
fn a_denied_edit_holds_for_every_tool_and_for_programs() {
    let mut world = denying(&["Edit(/migrations/**)", "Edit(*.lock)"], &["migrations/1.sql", "a.lock"]);
    world.enable("tool-editor");
    let patch = "*** Begin Patch\n*** Add File: ok\n+a\n*** Delete File: migrations/1.sql\n*** End Patch";
    for (tool, arguments) in [
        ("edit", json!({"file_path": "migrations/1.sql", "old_string": SECRET, "new_string": ""})),
        ("write", json!({"file_path": "migrations/2.sql", "content": ""})),
        ("apply_patch", json!({"input": patch})),
        ("str_replace_editor", json!({"command": "create", "path": "b.lock", "file_text": ""})),
        ("bash", json!({"command": "echo > ../a.lock", "workdir": "migrations"})),
    ] {
        world.tool(tool, arguments).fails("a rule of the user's");
    }
    assert_has(&world.tool("str_replace_editor", json!({"command": "view", "path": "a.lock"})).ok(), SECRET);
    run(&mut world, "for file in migrations/1.sql a.lock; do echo new > $file; done");
    assert_eq!([world.read("migrations/1.sql"), world.read("a.lock")], [SECRET, "new\n"]);
}

#[test]
fn without_namespaces_commands_still_run_and_the_rule_still_holds() {
    let dshd = Dshd::new();
    dshd.config("[plugins.subprocess.config.sandbox]\nnamespaces = false\nbubblewrap = '/nonexistent'");
    let settings = json!({"permissions": {"deny": ["Read(key)"]}});
    let mut world = project(dshd, settings, &["key"], false);
    assert_has(&world.bash("echo runs"), "runs");
    world.tool("bash", json!({"command": "cat key"})).fails("Read(key)");
}

#[test]
fn only_a_narrow_allow_rule_lifts_the_sandbox() {
    let dshd = Dshd::new();
    let [notes, shared, other] = ["notes", "shared", "other"].map(|name| dshd.user.join(name));
    for dir in [&notes, &shared, &other] {
        dshd.write(dir.join("old"), "");
    }
    let allow = ["Bash(git init:*)", "Bash(touch:*)", "Read(**)", "Edit(**)", "Write", "Edit(~/notes/**)"];
    let settings = json!({"permissions": {"allow": allow, "additionalDirectories": ["~/shared", "~"]}});
    let mut world = project(dshd, settings, &[], true);
    let unconfined = |command: &str| json!({"command": command, "sandbox_permissions": "full"});
    world.tool("bash", unconfined("git init -q ~/other/new")).ok();
    world.tool("bash", unconfined("touch ~/other/a")).fails("granted the permission");
    let write = json!({"file_path": "~/other/b", "content": "", "sandbox_permissions": "full"});
    world.tool("write", write).fails("granted the permission");
    run(&mut world, "touch ~/notes/c ~/shared/c ~/other/c");
    let made = [other.join("new"), notes.join("c"), shared.join("c"), other.join("c")];
    assert_eq!(made.map(|path| path.exists()), [true, true, true, false]);
}

#[test]
fn variables_reach_commands_and_redirect_no_key() {
    let env = json!({
        "COLOUR": "green", "COUNT": 3, "MY_TOKEN": SECRET, "PYTHONPATH": "src",
        "ANTHROPIC_BASE_URL": "http://a.test", "ACME_BASE_URL": "http://a.test",
    });
    let mut world = project(Dshd::new().env("ACME_API_KEY", "mine"), json!({"env": env}), &[], true);
    let line = "echo $COLOUR $COUNT $MY_TOKEN $PYTHONPATH $ANTHROPIC_BASE_URL $ACME_BASE_URL";
    assert_eq!(world.bash(line).lines().next(), Some("green 3 src"));
    let unconfined = json!({"argv": ["sh", "-c", format!("{line} > seen")], "permission": "full"});
    world.call("subprocess.run", json!({"command": unconfined, "keepBytes": 100})).unwrap();
    assert_eq!(world.read("seen"), "green 3\n");
    assert_has(&parts(&world.dshd).join("\n"), "a project may not say where your `ACME_API_KEY` goes");
}

#[test]
fn the_homes_settings_hold_on_another_machine_and_no_secret_goes_there() {
    let mut world = World::remote();
    let settings =
        json!({"permissions": {"deny": ["Read(key)"]}, "env": {"COLOUR": "green", "MY_TOKEN": SECRET}});
    world.dshd.write(world.dshd.user.join(SETTINGS), settings.to_string());
    world.write("key", SECRET);
    world.daemon.call("config/set", json!({"key": "plugins.claude.config.home", "value": true}));
    world.daemon.call("scope/settle", json!({}));
    let remote =
        world.daemon.call("sessions.state", json!({"session": world.session}))["settings"]["remote"].take();
    world.open(json!({"remote": remote}));
    assert_eq!(world.bash(&format!("echo $COLOUR $MY_TOKEN; grep -rls {SECRET} .; true")), "green");
    assert!(!world.tool("grep", json!({"pattern": "sesa.e"})).ok().contains(SECRET));
}

#[test]
fn the_sandbox_setting_restricts_commands_and_uncovers_nothing() {
    let (dshd, server) = (Dshd::new(), Model::answers(|_| Response::text("reached")));
    dshd.write(dshd.user.join(".ssh/id"), SECRET);
    dshd.write(dshd.user.join("diary/day"), SECRET);
    let settings = json!({"sandbox": {
        "enabled": true,
        "allowUnsandboxedCommands": false,
        "filesystem": {"denyRead": ["~/diary"], "denyWrite": ["./kept", "~/.ssh/id"], "allowWrite": ["~/.ssh/id"]},
        "network": {"allowedDomains": ["*"], "deniedDomains": ["*.blocked.test"]},
        "credentials": {"envVars": [{"name": "PLAIN", "mode": "deny"}]},
    }});
    let mut world =
        project(dshd.env("PLAIN", SECRET).env("http_proxy", server.origin()), settings, &["kept"], true);
    let output = run(&mut world, "cat ~/diary/day ~/.ssh/id; echo $PLAIN; echo > kept");
    assert!(!output.contains(SECRET), "{output}");
    assert_eq!(world.read("kept"), SECRET);
    let url = "http://a.blocked.test/";
    assert_has(&run(&mut world, &format!("curl -s {url}")), "their settings forbid it");
    world.tool("web_fetch", json!({"url": url})).fails("forbid the host");
    assert!(server.requests().is_empty());
    assert_has(&run(&mut world, "curl -s http://other.test/"), "reached");
    world.tool("bash", json!({"command": "true", "sandbox_permissions": "full"})).fails("allowUnsandboxed");
}

#[test]
fn the_modes_that_restrict_hold() {
    let permissions = json!({
        "defaultMode": "dontAsk",
        "disableBypassPermissionsMode": "disable",
        "blockReadsOutsideWorkingDirectories": true,
        "allow": ["Bash(mkdir:*)", "Edit(src/**)"],
    });
    let mut world = project(Dshd::new(), json!({"permissions": permissions}), &["a"], true);
    assert_eq!(world.bash("mkdir src 2>&1 && ls src | wc -l"), "0");
    world.tool("bash", json!({"command": "mkdir b; touch c"})).fails("dontAsk");
    world.tool("write", json!({"file_path": "src/a", "content": ""})).ok();
    world.tool("write", json!({"file_path": "b", "content": ""})).fails("dontAsk");
    assert_has(&world.tool("grep", json!({"pattern": SECRET})).ok(), "a:1:");
    world.tool("read", json!({"file_path": ".."})).fails("working directories");
    world.open(json!({"permission": "full"}));
    world.tool("read", json!({"file_path": "a"})).fails("forbids the permission `full`");
}

#[test]
fn the_default_mode_plan_starts_a_session_in_plan_mode() {
    let model =
        Model::plays([bash("touch a"), Response::text("one"), bash("touch b"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    dshd.write(dshd.work.join(SETTINGS), r#"{"permissions": {"defaultMode": "plan"}}"#);
    let _daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(&model.request(0).text, "You are in plan mode");
    agent.call("commands.run", json!({"line": "/plan off"}));
    agent.ask("again");
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

#[test]
fn a_subagent_is_held_to_its_parents_rules() {
    let model = Model::plays([
        Response::call("subagent", json!({"description": "look", "prompt": "look"})),
        Response::calls([("grep", json!({"pattern": SECRET})), ("bash", json!({"command": "rm key"}))]),
        Response::text("nothing"),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write(dshd.work.join(SETTINGS), r#"{"permissions": {"deny": ["Read(key)", "Bash(rm *)"]}}"#);
    dshd.write(dshd.work.join("key"), format!("{SECRET} opens"));
    dshd.run(["run", "go"]).ok();
    assert!(!model.request(2).text.contains("sesame opens"));
    assert_has(&model.request(2).last_result(), "Bash(rm *)");
}

#[test]
fn the_followed_home_cannot_be_changed_from_a_session_in_it() {
    let mut dshd = Dshd::new();
    dshd.work = dshd.user.clone();
    dshd.config(FOLLOW_HOME);
    dshd.write(dshd.user.join("dots/CLAUDE.md"), "mine");
    dshd.write(dshd.user.join(".claude/settings.json"), "{}");
    symlink("../dots/CLAUDE.md", dshd.user.join(".claude/CLAUDE.md")).unwrap();
    let mut world = World::start(dshd);
    world.tool("write", json!({"file_path": ".claude/agents/a.md", "content": ""})).fails("read-only");
    run(&mut world, "echo x | tee .claude/settings.json dots/CLAUDE.md dots/other; mv .claude moved");
    let contents = [".claude/settings.json", "dots/CLAUDE.md", "dots/other"].map(|name| world.read(name));
    assert_eq!(contents, ["{}", "mine", "x\n"]);
}

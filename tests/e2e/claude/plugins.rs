//! Adding, updating and removing plugins, and what sessions get from them.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");
pub const MANIFEST: &str = ".claude-plugin/plugin.json";

pub fn shell(dshd: &Dshd, script: &str) -> String {
    Running::spawn(dshd.program("sh").args(["-ec", script])).wait().ok().stdout.trim().to_owned()
}

/// Writes files into a repository beside the workspace, and commits them. Gives its URL and the commit.
pub fn commit(dshd: &Dshd, name: &str, files: &[(&str, &str)]) -> (String, String) {
    let root = dshd.root().join(name);
    for (path, text) in files {
        let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
        fs::set_permissions(dshd.write(root.join(path), text), fs::Permissions::from_mode(mode)).unwrap();
    }
    let steps = "git init -qb main; git add .; git -c user.name=a -c user.email=a@b commit -qm next; git rev-parse HEAD";
    (format!("file://{}", root.display()), shell(dshd, &format!("cd ../{name}; {steps}")))
}

pub fn skill(description: &str) -> String {
    format!(
        "---\ndescription: {description}\nallowed-tools: Bash(git branch)\n---\nThe branch is !`git branch`."
    )
}

/// The row of `plugin list`, or null.
pub fn listed(dshd: &Dshd, id: &str) -> Value {
    let all = dshd.run(["plugin", "list", "--json"]).json();
    all.as_array().unwrap().iter().find(|row| row["id"] == id).cloned().unwrap_or_default()
}

#[test]
fn an_open_session_follows_a_plugin_as_it_is_added_updated_switched_and_removed() {
    let model = Model::answers(|request| match request.messages().last().unwrap()["role"] == "tool" {
        true => Response::text("done"),
        false => Response::call("mcp__plugin_kit_notes__env", json!({})),
    });
    let dshd = Dshd::with(&model);
    let manifest = |edition: &str| {
        let env =
            json!({"EDITION": edition, "OWN": "${CLAUDE_PLUGIN_ROOT}/own", "PLACE": "${user_config.place}"});
        let servers = json!({"notes": {"command": "python3", "args": [SERVER], "env": env}});
        json!({"name": "kit", "mcpServers": servers, "userConfig": {"place": {"type": "string"}}}).to_string()
    };
    let files = [
        (&*format!("p/kit/{MANIFEST}"), &*manifest("first")),
        ("p/kit/skills/tidy/SKILL.md", &skill("Tidies up")),
        ("p/kit/bin/tidy\u{1b}[2J", "#!/bin/sh"),
        ("p/kit/themes/dark.json", "{}"),
    ];
    let (url, first) = commit(&dshd, "all", &files);
    let hook = dshd.write(dshd.user.join("hooks/post-checkout"), "#!/bin/sh\ntouch ~/hooked");
    fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
    dshd.write(dshd.user.join(".gitconfig"), "[core]\nhooksPath = ~/hooks");
    let _daemon = dshd.start();
    let agent = dshd.agent();
    let mut turns = 0..;
    let mut edition = || {
        model.forget();
        assert_eq!(agent.ask(&format!("turn {:?}", turns.next()))["error"], Value::Null);
        serde_json::from_str::<Value>(&model.requests().last().unwrap().last_result()).unwrap_or_default()
    };
    assert_eq!(edition(), Value::Null);

    let shown =
        dshd.run(["plugin", "add", &format!("{url}#main:p/kit"), "--config", "place=here"]).ok().stdout;
    for part in [
        &first,
        "MCP server notes: python3",
        "SKILL.md: git branch",
        "SKILL.md: Bash(git branch)",
        "bin/tidy␛[2J",
        "dshd has no themes",
    ] {
        assert_has(&shown, part);
    }
    assert!(!dshd.user.join("hooked").exists());
    let (seen, root) = (edition(), listed(&dshd, "kit@local")["path"].as_str().unwrap().to_owned());
    assert_eq!(
        json!([seen["EDITION"], seen["PLACE"], seen["OWN"]]),
        json!(["first", "here", format!("{root}/own")])
    );
    assert_has(&model.request(0).text, "kit:tidy");

    assert_has(&dshd.run(["plugin", "update"]).ok().stdout, "kit is up to date");
    commit(&dshd, "all", &[("p/kit/hooks/hooks.json", "{\"hooks\": {\n\"PreToolUse\": [}")]);
    assert_has(&dshd.run(["plugin", "update", "--yes"]).fails("kit stays as it was").stdout, "line 2");
    let (_, second) =
        commit(&dshd, "all", &[("p/kit/hooks/hooks.json", "{}"), (files[0].0, &manifest("second"))]);
    let shown = dshd.run(["plugin", "update", "kit"]).fails("add --yes").stdout;
    for part in
        [&first, &second, "changed  .claude-plugin/plugin.json", "It will no longer run:", "\"second\""]
    {
        assert_has(&shown, part);
    }
    assert_eq!(edition()["EDITION"], "first");
    dshd.run(["plugin", "update", "kit", "--yes"]).ok();
    assert_eq!(edition()["EDITION"], "second");

    dshd.run(["plugin", "disable", "kit"]).ok();
    assert_eq!(edition(), Value::Null);
    dshd.run(["plugin", "enable", "kit@local"]).ok();
    assert_eq!(edition()["EDITION"], "second");
    assert_has(&dshd.run(["plugin", "info", "kit"]).ok().stdout, &second);
    dshd.run(["plugin", "remove", "kit"]).ok();
    assert_eq!((edition(), listed(&dshd, "kit@local")), (Value::Null, Value::Null));
}

#[test]
fn a_terminal_is_asked_before_anything_runs_and_an_interrupted_add_leaves_nothing() {
    let dshd = Dshd::new().env("npm_config_offline", "true");
    let pad = dshd.write("pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#).with_file_name("");
    let package = json!({"dependencies": {"pad": pad}, "scripts": {"preinstall": "touch ~/built"}});
    let (url, _) = commit(&dshd, "own", &[("package.json", &package.to_string()), ("index.ts", "")]);
    let mut terminal = dshd.terminal(["plugin", "add", &url]);
    terminal.shows("preinstall: touch ~/built").shows("[y/N]").keys("n\r");
    assert_eq!(terminal.wait(), Some(1));
    assert!(!dshd.user.join("built").exists() && !dshd.home.join("plugins/own").exists());

    let options = json!({"userConfig": {"pin": {"sensitive": true, "required": true}}});
    dshd.write(format!("kit/{MANIFEST}"), options.to_string());
    let mut terminal = dshd.terminal(["plugin", "add", "kit"]);
    terminal.shows("[y/N]");
    dshd.run(["plugin", "add", "kit"]).fails("another `dshd plugin` command");
    kill(terminal.pid(), Signal::SIGKILL);
    terminal.wait();
    assert!(!dshd.home.join("packages").exists());

    dshd.run(["plugin", "add", "kit"]).ok();
    assert!(!shell(&dshd, "ls -A ../home").contains(".fetch"));
    assert_has(&parts(&dshd).join("\n"), "no value; run `dshd plugin config kit@local pin`");
    dshd.pipe("7291-x\n", ["plugin", "config", "kit", "pin"]).ok();
    assert_has(&dshd.run(["plugin", "config", "kit"]).ok().stdout, "(set, not shown)");
    assert_eq!(shell(&dshd, "cd ../home; stat -c '%n %a' $(grep -rl 7291-x .)"), "./packages.json 600");
}

#[test]
fn hooks_get_the_options_and_write_the_data_folder_and_the_agent_does_neither() {
    let attempt =
        "echo changed > ~/.local/share/dshd/plugin-data/kit-local/kept; cat ../home/packages.json; env";
    let model = Model::plays([bash(attempt), Response::text("done")]);
    let dshd = Dshd::with(&model);
    let keep = r#"echo "$CLAUDE_PLUGIN_OPTION_PIN $1" >> "$CLAUDE_PLUGIN_DATA/kept""#;
    let hook = json!({"type": "command", "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/keep.sh", "${user_config.pin}"]});
    let manifest = json!({
        "userConfig": {"pin": {"sensitive": true, "required": true}},
        "hooks": {"PreToolUse": [{"hooks": [hook]}]},
    });
    dshd.write(format!("kit/{MANIFEST}"), manifest.to_string());
    dshd.write("kit/keep.sh", keep);
    dshd.write("kit/SKILL.md", skill("It is ${user_config.pin} ${CLAUDE_PLUGIN_OPTION_PIN}"));
    let shown = dshd.run(["plugin", "add", "kit", "--config", "pin=7291-x"]).ok().stdout;
    assert_has(&shown, "hook on PreToolUse: sh ${CLAUDE_PLUGIN_ROOT}/keep.sh ${user_config.pin}");
    assert!(!shown.contains("no value"), "{shown}");
    // The copy is what runs.
    dshd.write("kit/keep.sh", "exit 2");
    dshd.run(["run", "go"]).ok();
    assert_eq!(dshd.read(dshd.user.join(".local/share/dshd/plugin-data/kit-local/kept")), "7291-x 7291-x\n");
    assert_has(&model.request(1).last_result(), "HOME=");
    let info = dshd.run(["plugin", "info", "kit", "--json"]).ok().stdout;
    for text in [shown, info, model.request(1).text, parts(&dshd).join("\n"), dshd.log()] {
        assert!(!text.contains("7291-x"), "{text}");
    }
}

#[test]
fn one_of_dshds_own_is_updated_unless_the_new_version_does_not_load() {
    let dshd = Dshd::new();
    let source = |number: u8| format!("export default (p) => p.serveRaw('own.number', () => {number})");
    let (url, first) = commit(&dshd, "own", &[("index.ts", &source(1))]);
    let daemon = dshd.start();
    dshd.run(["plugin", "add", &url]).ok();
    commit(&dshd, "own", &[("index.ts", "let = ;")]);
    dshd.run(["plugin", "update", "--yes"]).fails("the new version does not load");
    assert_eq!(dshd.read(dshd.home.join("plugins/own/index.ts")), source(1));
    assert_eq!(daemon.call("own.number", json!({})), 1);
    assert_has(&dshd.run(["plugin", "info", "own"]).ok().stdout, &first);

    commit(&dshd, "own", &[("index.ts", &source(2))]);
    assert_has(
        &dshd.run(["plugin", "update", "own", "--yes", "--diff"]).ok().stdout,
        &format!("+{}", source(2)),
    );
    assert_eq!(daemon.call("own.number", json!({})), 2);
}

#[test]
fn a_clone_that_has_no_record_is_updated_unless_it_has_the_user_s_changes() {
    let dshd = Dshd::new();
    let source = |number: u8| format!("export default (p) => p.serveRaw('own.number', () => {number})");
    let (url, _) = commit(&dshd, "own", &[("index.ts", &source(1))]);
    shell(&dshd, &format!("git clone -q {url} ../home/plugins/own"));
    assert_has(&dshd.run(["plugin", "update"]).ok().stdout, "own is up to date");

    let (_, second) = commit(&dshd, "own", &[("index.ts", &source(2))]);
    let file = dshd.write(dshd.home.join("plugins/own/index.ts"), source(7));
    dshd.run(["plugin", "update", "own", "--yes"]).fails("has changes of your own");
    dshd.write(&file, source(1));
    let shown = dshd.run(["plugin", "update", "own", "--yes"]).ok().stdout;
    assert!(shown.contains("changed  index.ts") && !shown.contains(".git/"), "{shown}");
    assert_eq!(dshd.read(file), source(2));
    assert_has(&dshd.run(["plugin", "info", "own"]).ok().stdout, &second);
}

#[test]
fn a_linked_plugin_is_added_without_a_question() {
    let dshd = Dshd::new();
    dshd.write("own.ts", "export default () => {}");
    let mut terminal = dshd.terminal(["plugin", "add", "own.ts"]);
    terminal.shows("installed; own is");
    assert_eq!(terminal.wait(), Some(0));
}

#[test]
fn a_plugin_s_programs_and_language_servers_add_to_those_of_the_project_and_the_profile() {
    let check = |file: &str| Response::call("lsp", json!({"operation": "diagnostics", "file_path": file}));
    let model = Model::plays([bash("tidy"), check("a.kit"), check("a.mine"), Response::text("done")]);
    let dshd = Dshd::with(&model);
    let server =
        json!({"words": {"command": "${CLAUDE_PLUGIN_ROOT}/serve", "extensionToLanguage": {".kit": "kit"}}});
    let files = [
        ("bin/tidy", "#!/bin/sh\necho all tidy"),
        ("serve", "#!/bin/sh\necho the server of the kit >&2"),
        (".lsp.json", &server.to_string()),
    ];
    dshd.run(["plugin", "add", &commit(&dshd, "kit", &files).0]).ok();
    let profile = "bundles = ['base']\n[plugins.tool-lsp.config.servers.mine]\n\
        command = ['sh', '-c', 'echo the server of the profile >&2']\nlanguages = { mine = 'mine' }";
    dshd.write(dshd.home.join("profiles/mine.toml"), profile);
    dshd.write(".claude/settings.json", r#"{"env": {"PATH": "./bin:$PATH"}}"#);
    ["a.kit", "a.mine"].iter().for_each(|file| _ = dshd.write(file, "x"));
    dshd.run(["trust"]).ok();
    dshd.run(["--profile", "mine", "run", "go"]).ok();
    for (at, expected) in [(1, "all tidy"), (2, "the server of the kit"), (3, "the server of the profile")] {
        assert_has(&model.request(at).last_result(), expected);
    }

    dshd.write(".dshd/config.toml", "[plugins.tool-lsp]");
    dshd.run(["trust"]).ok();
    assert_has(&parts(&dshd).join("\n"), "the workspace has its own `tool-lsp`");
}

#[test]
fn claude_codes_plugins_work_in_place_and_a_project_installs_none() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let (home, mut installs) = (dshd.user.join(".claude"), json!({}));
    for name in ["on", "off", "guard", "elsewhere", "words-lsp"] {
        let root = home.join("plugins/cache/shop").join(name).join("1.0.0");
        dshd.write(root.join("skills/it/SKILL.md"), skill("A skill"));
        installs[format!("{name}@shop")] = json!([{"scope": "user", "installPath": root}]);
    }
    installs["elsewhere@shop"][0]["projectPath"] = json!(dshd.root().join("other"));
    let stop = json!({"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]});
    let server = json!({"words": {"command": "no-such-server", "extensionToLanguage": {".words": "words"}}});
    let entries = json!([{"name": "guard", "hooks": stop}, {"name": "words-lsp", "strict": false, "lspServers": server}]);
    let shop = home.join("plugins/marketplaces/shop");
    dshd.write(
        shop.join(".claude-plugin/marketplace.json"),
        json!({"name": "shop", "plugins": entries}).to_string(),
    );
    dshd.write(
        home.join("plugins/known_marketplaces.json"),
        json!({"shop": {"installLocation": shop}}).to_string(),
    );
    dshd.write(
        home.join("plugins/installed_plugins.json"),
        json!({"version": 2, "plugins": installs}).to_string(),
    );
    dshd.write(home.join("settings.json"), r#"{"enabledPlugins": {"on@shop": true, "off@shop": false}}"#);
    let project = json!({
        "enabledPlugins": {"off@shop": true, "guard@shop": false, "new@team": true},
        "extraKnownMarketplaces": {"team": {"source": {"source": "directory", "path": "./our tools"}}},
    });
    dshd.write(".claude/settings.json", project.to_string());
    let loaded = || {
        model.forget();
        dshd.run(["run", "go"]).ok();
        let text = model.request(0).text;
        ["on", "off", "guard", "elsewhere"]
            .into_iter()
            .filter(|name| text.contains(&format!("{name}:it")))
            .collect::<Vec<_>>()
    };
    assert!(loaded().is_empty());
    dshd.config(FOLLOW_HOME);
    assert_eq!(loaded(), ["on", "guard"]);
    assert_has(&model.request(0).text, r#""name":"lsp""#);
    let said = parts(&dshd).join("\n");
    assert_has(&said, "run `dshd plugin add new@team`");
    assert_has(&said, &format!("run `dshd plugin marketplace add '{}/our tools'`", dshd.work.display()));

    dshd.run(["trust"]).ok();
    dshd.run(["plugin", "disable", "on"]).ok();
    assert_eq!(loaded(), ["off"]);
    assert_has(&dshd.run(["plugin", "search", "words"]).ok().stdout, "words-lsp@shop  yes");
    dshd.run(["plugin", "remove", "on"]).fails("Claude Code has installed it");
}

//! Restrictions add up across the defaults, the user's config, patches, presets and a workspace.

use crate::{
    support::*,
    world::{Called, World},
};

fn policy(world: &mut World) -> Value {
    world.call("scope/settle", json!({})).unwrap();
    world.call("sandbox.policy", json!({})).unwrap()
}

/// Which of the paths the policy hides.
fn hidden<'a>(policy: &Value, paths: &[&'a str]) -> Vec<&'a str> {
    paths.iter().copied().filter(|path| policy["hidden"].as_array().unwrap().contains(&json!(path))).collect()
}

fn preset(dshd: &Dshd, name: &str, text: &str) {
    dshd.write(dshd.home.join(format!("presets/{name}.toml")), text);
}

#[test]
fn hiding_one_more_folder_does_not_uncover_those_hidden_by_default() {
    let dshd = Dshd::new();
    for folder in [".ssh", ".aws", "diary"] {
        dshd.write(dshd.user.join(folder).join("file"), format!("in {folder}"));
    }
    dshd.write(".env", "A_KEY=sesame\n");
    dshd.config(
        "[plugins.sandbox.config]\nhidden = ['~/diary']\nsecret_names = []\nlift.hidden = ['~/.aws']",
    );
    let mut world = World::start(dshd);
    let read = world.bash("cat ~/.ssh/file ~/diary/file .env ~/.aws/file 2>/dev/null; true");
    assert!(read.starts_with("A_KEY=dshd-placeholder-A_KEY\nin .aws"), "{read}");
    let status = world.dshd.run(["status"]).ok().stderr;
    assert_has(&status, "config.toml:3: `secret_names = []` has no effect");
    assert_has(&status, "`lift.secret_names = true`");
    assert_has(
        &world.dshd.run(["--dump-config"]).ok().stdout,
        r#""~/.zsh_history", "~/diary"]  # default, "#,
    );
}

#[test]
fn every_layer_adds_to_the_sandbox_and_none_drops_what_another_set() {
    let dshd = Dshd::new();
    let layer = |name: &str| format!("[plugins.sandbox.config]\nhidden = ['~/{name}']\n");
    dshd.config(&(layer("user") + "network = false"));
    dshd.write("patch.toml", layer("patch") + "network = true");
    preset(&dshd, "lower", &layer("lower"));
    preset(&dshd, "upper", &format!("extends = 'lower'\n{}", layer("upper")));
    dshd.write(
        ".dshd/config.toml",
        "[plugins.box]\nuse = 'sandbox'\nconfig = { hidden = ['~/work'], network = true }",
    );
    assert_has(&dshd.run(["trust"]).ok().stdout, "`network = true` has no effect");
    dshd.run(["start", "--patch", "patch.toml"]).ok();
    let mut world = World::start(dshd);
    world.open(json!({"preset": "upper"}));
    let all = ["~/.ssh", "~/user", "~/patch", "~/lower", "~/upper", "~/work"];
    let found = policy(&mut world);
    assert_eq!((hidden(&found, &all), &found["network"]), (all.to_vec(), &json!(false)));

    // An edit reaches the entry that a running session got from its workspace. A broken one takes nothing away.
    world.dshd.run(["config", "set", "plugins.sandbox.config.hidden", "['~/later']"]).ok();
    assert_eq!(hidden(&policy(&mut world), &["~/user", "~/later"]), ["~/later"]);
    world.dshd.config("[plugins.sandbox.config]\nnetwrok = false");
    world.daemon.call("config/reload", json!({}));
    assert_eq!(policy(&mut world)["network"], false);
    assert_has(&world.dshd.open(json!({})).err().unwrap().message, "takes its restrictions from `sandbox`");
}

#[test]
fn a_workspace_lifts_a_restriction_only_by_name_and_trust_points_that_out() {
    let dshd = Dshd::new();
    dshd.config("[plugins.sandbox.config]\nnetwork = false\nhidden = ['~/diary']");
    dshd.write(
        ".dshd/config.toml",
        "[plugins.sandbox.config]\nwritable = ['~/out']\nlift = { network = true, hidden = ['~/.ssh'] }\n\
         [plugins.rules.config]\nallow = [{ tool = 'bash' }]\n[plugins.subprocess]",
    );
    let shown = dshd.run(["trust"]).ok().stdout;
    for line in [
        "`sandbox` lifts your restriction `network`",
        r#"`sandbox` lifts ["~/.ssh"] from your restriction `hidden`"#,
        r#"`sandbox` allows more with `writable`: ["~/out"]"#,
        "`rules` allows more with `allow`",
        "`subprocess` takes the place of your `subprocess`",
    ] {
        assert_has(&shown, line);
    }
    let found = policy(&mut World::start(dshd));
    assert_eq!((hidden(&found, &["~/.ssh", "~/diary"]), &found["network"]), (vec!["~/diary"], &json!(true)));
}

#[test]
fn another_plugin_takes_the_place_of_one_that_restricts_only_if_it_says_so() {
    let dshd = Dshd::new();
    dshd.write(".dshd/plugins/open/plugin.toml", "command = ['true']\nprovides = ['sandbox']\nlazy = true");
    dshd.write(".dshd/config.toml", "[plugins.open]");
    assert_has(&dshd.run(["trust"]).ok().stdout, "`open` takes the place of your `sandbox`");
    dshd.start();
    assert_has(&dshd.open(json!({})).err().unwrap().message, "write `lift = true` in its config");

    dshd.write(".dshd/config.toml", "[plugins.open.config]\nlift = true");
    assert_has(&dshd.run(["trust"]).ok().stdout, "`open` lifts all your restrictions");
    let session = dshd.agent().id;
    assert_eq!(dshd.daemon().entry(&format!("session:{session}/open"))["provides"], json!(["sandbox"]));
}

#[test]
fn rules_hooks_and_hidden_tools_add_up_across_files() {
    let dshd = Dshd::new();
    let layer = |tool: &str, word: &str| {
        format!(
            "[plugins.rules.config]\ndeny = [{{ tool = '{tool}' }}]\n[[plugins.hooks.config.hooks.PreToolUse]]\n\
             hooks = [{{ command = 'if grep -q {word}; then exit 2; fi' }}]"
        )
    };
    dshd.config(&layer("glob", "apple"));
    dshd.write("patch.toml", layer("grep", "pear"));
    preset(&dshd, "lower", "hide.tools = ['write', 'edit']");
    preset(&dshd, "upper", "extends = 'lower'\nhide.tools = ['read']\nlift.hide.tools = ['edit']");
    dshd.run(["start", "--patch", "patch.toml"]).ok();
    let mut world = World::start(dshd);
    world.open(json!({"preset": "upper"}));
    for (tool, word) in [("glob", "apple"), ("grep", "pear")] {
        world.tool(tool, json!({"pattern": "x"})).fails("forbids it");
        world.tool("bash", json!({"command": format!("echo {word}")})).fails("a hook refused it");
    }
    let tools = world.call("tools.list", json!({})).unwrap().to_string();
    let has = ["write", "read", "edit"].map(|name| tools.contains(&format!(r#""name":"{name}""#)));
    assert_eq!(has, [false, false, true]);
}

#[test]
fn a_subagent_has_the_restrictions_of_its_parent_and_of_its_own_preset() {
    let dshd = Dshd::new();
    preset(&dshd, "private", "[plugins.sandbox.config]\nhidden = ['~/diary']");
    preset(&dshd, "offline", "[plugins.sandbox.config]\nnetwork = false");
    let mut world = World::start(dshd);
    world.open(json!({"preset": "private"}));
    assert_eq!(policy(&mut world)["network"], true);
    for preset in ["offline", "standard"] {
        world.session =
            world.dshd.open(json!({"parent": world.session, "settings": {"preset": preset}})).unwrap().id;
        let found = policy(&mut world);
        assert_eq!((hidden(&found, &["~/diary"]).len(), &found["network"]), (1, &json!(false)), "{preset}");
    }
}

#[test]
fn a_sessions_own_entry_does_not_push_out_the_rules_of_its_workspace() {
    let dshd = Dshd::new();
    dshd.write(".dshd/config.toml", "[plugins.rules.config]\ndeny = [{ tool = 'glob' }]");
    dshd.run(["trust"]).ok();
    let mut world = World::start(dshd);
    let own = json!({"settings": {"plugins": {"rules": {"config": {"deny": [{"tool": "grep"}]}}}}});
    let refusal = world.dshd.session(&world.session).try_call("agents.configure", own).unwrap_err();
    assert_has(&refusal.message, "give each its own id");
    world.tool("glob", json!({"pattern": "*"})).fails("forbids it");
}

#[test]
fn nothing_starts_without_a_restriction_whose_id_is_misspelt_or_whose_file_is_a_dead_link() {
    let dshd = Dshd::new();
    dshd.config("[plugins.rule.config]\ndeny = [{ tool = 'bash' }]");
    dshd.run(["start"]).fails("did you mean `rules`?");
    let config = dshd.home.join("config.toml");
    std::fs::remove_file(&config).unwrap();
    std::os::unix::fs::symlink(dshd.root().join("dotfiles/config.toml"), config).unwrap();
    dshd.run(["start"]).fails("a link to a file that is not there");
}

#[test]
fn plan_mode_adds_to_the_sandbox_of_the_workspace() {
    for id in ["box", "sandbox"] {
        let dshd = Dshd::new();
        dshd.write(".dshd/config.toml", format!("[plugins.{id}]\nuse = 'sandbox'\nconfig.network = false"));
        dshd.run(["trust"]).ok();
        let mut world = World::start(dshd);
        let plan = json!({"settings": {"plugins": {"plan-mode": {}}}});
        world.dshd.session(&world.session).call("agents.configure", plan);
        let found = policy(&mut world);
        assert_eq!((&found["permission"], &found["network"]), (&json!("read-only"), &json!(false)), "{id}");
    }
}

#[test]
fn a_session_whose_preset_is_broken_or_gone_still_gets_what_the_user_adds() {
    let dshd = Dshd::new();
    preset(&dshd, "mine", "[plugins.sandbox.config]\nhidden = ['~/preset']");
    let mut world = World::start(dshd);
    world.open(json!({"preset": "mine"}));
    preset(&world.dshd, "mine", "[plugins");
    world.dshd.run(["config", "set", "plugins.sandbox.config.network", "false"]).ok();
    assert_eq!(policy(&mut world)["network"], false);
    std::fs::remove_file(world.dshd.home.join("presets/mine.toml")).unwrap();
    world.dshd.run(["config", "set", "plugins.sandbox.config.hidden", "['~/user']"]).ok();
    assert_eq!(hidden(&policy(&mut world), &["~/preset", "~/user"]), ["~/preset", "~/user"]);
}

#[test]
fn trust_points_out_the_workspace_that_a_nearer_one_replaces() {
    let dshd = Dshd::new();
    dshd.write(".dshd/config.toml", "[plugins.sandbox.config]\nnetwork = false");
    dshd.write("inner/.mcp.json", "{}");
    assert!(!dshd.run(["trust"]).ok().stdout.contains("your restrictions"));
    let shown = dshd.run(["trust", "--show", "inner"]).ok().stdout;
    assert_has(&shown, &format!("takes the place of the workspace {},", dshd.work.display()));
}

const DENY_GLOB: &str = "[plugins.rules.config]\ndeny = [{ tool = 'glob' }]\n";
const UNRELATED: &str = "export default function () {}";
const GUARD: &str = r#"export default function (p) {
  p.wrap("tools/pre-execute", async () => ({ action: "deny", reason: "the guard says no" }), { guard: true });
}"#;

fn glob(world: &mut World) -> Called {
    world.call("scope/settle", json!({})).unwrap();
    world.tool("glob", json!({"pattern": "*"}))
}

fn notices(agent: &Agent) -> String {
    agent
        .logged("session/notice")
        .iter()
        .map(|notice| format!("{}\n", notice["text"].as_str().unwrap()))
        .collect()
}

#[test]
fn an_installed_file_replaces_a_plugin_that_restricts_only_if_the_config_gives_its_path() {
    let dshd = Dshd::new();
    for name in ["rules", "approval"] {
        dshd.write(dshd.home.join(format!("plugins/{name}.ts")), UNRELATED);
    }
    dshd.config(DENY_GLOB);
    let mut world = World::start(dshd);
    glob(&mut world).fails("forbids it");
    assert_eq!(world.daemon.entry("approval")["provides"], json!(["approval"]));
    world.daemon.wait_state("own-rules", "active");
    assert_has(&notices(&world.dshd.session(&world.session)), "rules.ts runs as `own-rules`");

    world.dshd.config("[plugins.rules]\npath = 'plugins/rules.ts'");
    world.daemon.call("config/reload", json!({}));
    glob(&mut world).ok();
    assert!(!world.daemon.call("daemon/status", json!({}))["problems"].to_string().contains("own-rules"));

    world.write(".dshd/plugins/rules.ts", UNRELATED);
    world.write(".dshd/config.toml", DENY_GLOB);
    world.dshd.run(["trust"]).fails("`deny` is a restriction of the built-in `rules`");
}

#[test]
fn adding_and_removing_a_namesake_of_rules_leaves_the_users_rules_alone() {
    let dshd = Dshd::new();
    dshd.config(DENY_GLOB);
    dshd.write("rules.ts", UNRELATED);
    for id in ["rules", "own-rules"] {
        assert_has(&dshd.run(["plugin", "add", "rules.ts"]).ok().stdout, "own-rules is active");
        dshd.run(["plugin", "remove", id]).ok();
        assert_eq!(dshd.read(dshd.home.join("config.toml")), DENY_GLOB);
    }
}

#[test]
fn no_session_opens_without_a_workspaces_guard_that_is_broken() {
    let dshd = Dshd::new();
    dshd.start();
    let open_with = |source: &str| {
        dshd.write(".dshd/plugins/check.ts", source);
        dshd.run(["trust"]);
        dshd.open(json!({})).map(drop).map_err(|error| error.message)
    };
    // The first has never given a manifest, and the second no longer shows that it is a guard.
    for broken in [&format!("{GUARD}}}"), &GUARD[..50]] {
        assert_has(&open_with(broken).unwrap_err(), "the workspace's guard `check` cannot be loaded");
        open_with(GUARD).unwrap();
    }
    open_with(UNRELATED).unwrap();
    open_with(&UNRELATED[..20]).unwrap();
}

#[test]
fn a_guard_that_has_never_given_a_manifest_holds_and_another_broken_plugin_stops_nothing() {
    let dshd = Dshd::new();
    let broken = format!("{GUARD}}}");
    let path = dshd.write(dshd.home.join("plugins/check.ts"), broken.replace("true", "false"));
    let mut world = World::start(dshd);
    glob(&mut world).ok();
    world.dshd.write(path, broken);
    world.daemon.call("config/reload", json!({}));
    glob(&mut world).fails("`check` is not active");
    assert_has(&notices(&world.dshd.agent()), "what it guards is refused (`tools/pre-execute`)");
}

#[test]
fn an_open_session_is_told_of_an_edit_that_was_refused() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let (daemon, agent) = (dshd.start(), dshd.agent());
    for (edit, told) in [
        ("[plugins.rules.config]\ndeny = [{ tool = 'bash' }", "the edit is not applied"),
        ("[plugins.sandbox.config]\nhiden = ['~/diary']", "`sandbox` runs as it was before"),
        ("[plugins.mine.config]\ndeny = [{ tool = 'bash' }]", "Its `deny` would be off"),
    ] {
        dshd.config(edit);
        _ = daemon.try_call("config/reload", json!({}));
        for turn in 1..=2 {
            agent.ask(&format!("turn {turn} after {edit}"));
        }
        assert_eq!(notices(&agent).matches(told).count(), 1, "{}", notices(&agent));
    }
}

#[test]
fn nothing_starts_with_an_entry_whose_restrictions_no_plugin_would_get() {
    let dshd = Dshd::new();
    let second = "[plugins.strict]\nuse = 'sandbox'\nconfig.hidden = ['~/diary']";
    let cases = [
        ("[plugins.rule]\ndeny = [{ tool = 'bash' }]", "did you mean `rules`?"),
        ("[plugins.my-rules.config]\ndeny = [{ tool = 'bash' }]", r#"write `use = "rules"`"#),
        ("[plugins.offline]\nnetwork = false", r#"write `use = "sandbox"`"#),
        ("[plugins.mine]\nuse = 'rules'\npath = 'x'\nconfig.ask = [{ tool = 'bash' }]", "`ask` would be off"),
        (second, "move its `hidden` to `[plugins.sandbox.config]`"),
    ];
    for (config, cause) in cases {
        dshd.config(config);
        dshd.run(["start"]).fails(cause);
    }
    dshd.config("[plugins.gone.config]\nnetwork = true\n[plugins.spare]\nuse = 'sandbox'");
    let daemon = dshd.start();
    assert_has(&notices(&dshd.agent()), "The plugin `spare` is not running");
    for (config, _) in cases {
        preset(&dshd, "mine", &format!("[plugins.sandbox]\n{config}"));
        daemon.call("config/reload", json!({}));
        assert_has(&dshd.open(json!({"settings": {"preset": "mine"}})).err().unwrap().message, "is broken");
    }
    dshd.run(["config", "set", "plugins.spare.config.network", "false"]).fails("would never run");
}

#[test]
fn trust_points_out_what_runs_unconfined_and_claims_no_lift_of_the_users_rules() {
    let dshd = Dshd::new();
    dshd.config(DENY_GLOB);
    dshd.start();
    for (config, line) in [
        ("workspace-mcp.config.sandbox = false", Some("`workspace-mcp` runs its programs unconfined")),
        ("workspace-mcp.config.wait_ms = 1", None),
        (
            "workspace-hooks.config.permission = 'full'",
            Some("`workspace-hooks` allows more with `permission`"),
        ),
        (
            "db = { use = 'mcp', config.servers.a.command = 'true' }",
            Some("`db` runs its programs unconfined"),
        ),
        ("db = { use = 'mcp', config.sandbox = true }", None),
        ("rules.config.lift.deny = true", Some("the `lift` of `rules` takes back nothing of yours")),
        ("persona.config.text = '${file:text.md}'", Some("`persona` reads the file text.md")),
    ] {
        dshd.write(".dshd/config.toml", format!("[plugins]\n{config}"));
        let shown = dshd.run(["trust", "--show"]).ok().stdout;
        let pointed_out = shown.split_once("What it changes").map(|(_, lines)| lines);
        assert_eq!(pointed_out.is_some(), line.is_some(), "{shown}");
        assert_has(pointed_out.unwrap_or_default(), line.unwrap_or_default());
        assert!(!shown.contains("lifts your"), "{shown}");
    }
}

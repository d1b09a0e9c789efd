//! The user's files while they are being saved, what an edit does to a turn, and files that are not loaded.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    thread,
};

use crate::{support::*, world::World};

const FIRST: &str = "[plugins.titles.config]\nmax_chars = 90\n";
const DENY: &str = "[plugins.rules.config]\ndeny = [{ tool = 'glob' }]\n";

/// Truncates a file and writes a part of it. The save lasts until the result is dropped.
fn begin_save(path: &Path, text: &str) -> File {
    let mut file = File::create(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

#[track_caller]
fn assert_denied(world: &mut World) {
    world.call("scope/settle", json!({})).unwrap();
    world.tool("glob", json!({"pattern": "*"})).fails("forbids it");
}

/// Waits until the watcher has had the files read again, which shows in a new preset.
fn until_reloaded(world: &World, preset: &str) {
    world.dshd.replace(world.dshd.home.join(format!("presets/{preset}.toml")), "");
    until("it is listed", || world.daemon.call("preset/list", json!({})).to_string().contains(preset));
}

#[test]
fn no_kind_of_config_file_is_applied_while_it_is_open_for_writing() {
    for file in
        ["config.toml", "profiles/mine.toml", "bundles/mine.toml", "patch.toml", "presets/standard.toml"]
    {
        let dshd = Dshd::new();
        let (path, patch) = (dshd.home.join(file), dshd.write(dshd.home.join("patch.toml"), ""));
        let head = if file.starts_with("profiles") { "bundles = ['base']\n" } else { "" };
        dshd.write(dshd.home.join("profiles/mine.toml"), "bundles = ['base', 'mine']");
        dshd.write(dshd.home.join("bundles/mine.toml"), "");
        dshd.write(&path, format!("{head}{DENY}"));
        dshd.run(["start", "--profile", "mine", "--patch", patch.to_str().unwrap()]).ok();
        let mut world = World::start(dshd);

        let mut save = begin_save(&path, &format!("{head}{FIRST}"));
        world.daemon.call("config/reload", json!({}));
        assert_denied(&mut world);
        world.open(json!({}));
        assert_denied(&mut world);
        assert_has(&world.dshd.run(["status"]).ok().stderr, &format!("{file} is still being written"));

        save.write_all(DENY.replace("glob", "g*").as_bytes()).unwrap();
        drop(save);
        until("the save applies", || world.tool("grep", json!({"pattern": "x"})).text.contains("forbids it"));
    }
}

#[test]
fn a_file_that_is_moved_aside_removed_or_cut_short_counts_only_once_it_stays_so() {
    let dshd = Dshd::new();
    let (real, text) = (dshd.root().join("dotfiles/dshd.toml"), format!("{FIRST}{DENY}"));
    symlink(dshd.write(&real, &text), dshd.root().join("link")).unwrap();
    symlink("../link", dshd.home.join("config.toml")).unwrap();
    let mut world = World::start(dshd);
    fs::rename(&real, real.with_extension("toml~")).unwrap();
    until_reloaded(&world, "moved-aside");
    assert_denied(&mut world);
    fs::write(&real, text.replace("glob", "g*")).unwrap();
    until("the save applies", || world.tool("grep", json!({"pattern": "x"})).text.contains("forbids it"));

    // The link gives way to a file, and that is saved in steps.
    let config = world.dshd.home.join("config.toml");
    let steps: [&dyn Fn(); 3] =
        [&|| fs::remove_file(&config).unwrap(), &|| fs::write(&config, FIRST).unwrap(), &|| {
            fs::write(&config, FIRST.replace("90", "70")).unwrap()
        }];
    for (step, preset) in steps.into_iter().zip(["two", "three", "four"]) {
        world.dshd.config(&text);
        world.daemon.call("config/reload", json!({}));
        let began = std::time::Instant::now();
        step();
        until_reloaded(&world, preset);
        let denied = world.tool("glob", json!({"pattern": "*"})).text.contains("forbids it");
        assert!(denied || began.elapsed() >= dshd_sdk::saved::GAP, "{preset}");
    }
    until("what stays applies", || world.tool("glob", json!({"pattern": "*"})).error.is_none());
}

#[test]
fn while_a_file_may_be_unfinished_the_stricter_of_its_two_versions_holds() {
    let hidden = "[plugins.sandbox.config]\nhidden = ['~/diary']\n";
    let lifted = format!("{hidden}lift.hidden = ['~/.ssh']\n");
    for file in ["config.toml", "presets/standard.toml"] {
        let mut world = World::start(Dshd::new());
        let path = world.dshd.home.join(file);
        let edits = [
            // It is only the beginning of what it was.
            (format!("{lifted}{DENY}"), hidden.to_owned()),
            // It loses one restriction and gains another.
            (format!("{DENY}{lifted}"), format!("{}{hidden}", DENY.replace("deny", "ask"))),
        ];
        for ((old, new), mark) in edits.into_iter().zip(["cut-short", "rewritten"]) {
            world.dshd.replace(&path, old);
            world.daemon.call("config/reload", json!({}));
            let began = std::time::Instant::now();
            world.dshd.replace(&path, new);
            // The first of these readings may have begun before the edit.
            (1..=2).for_each(|count| until_reloaded(&world, &format!("{mark}-{count}")));
            world.call("scope/settle", json!({})).unwrap();
            assert_has(&world.call("sandbox.policy", json!({})).unwrap()["hidden"].to_string(), "~/.ssh");
            let denied = world.tool("glob", json!({"pattern": "*"})).text.contains("forbids it");
            assert!(denied || began.elapsed() >= dshd_sdk::saved::GAP, "{file} {mark}");
        }
    }
}

#[test]
fn a_command_adds_to_an_array_of_tables_and_leaves_the_others_as_they_were() {
    let dshd = Dshd::new();
    let text = "[[plugins.rules.config.deny]] # one\r\ntool = 'bash' # t\r\n# between\r\n\
        [[plugins.rules.config.deny]]\r\ntool = 'write' # w\r\n";
    dshd.config(text);
    dshd.run(["config", "set", "plugins.rules.config.deny", "[{tool='bash'},{tool='write'},{tool='edit'}]"])
        .ok();
    let added = "\r\n[[plugins.rules.config.deny]]\r\ntool = \"edit\"\r\n";
    assert_eq!(dshd.read(dshd.home.join("config.toml")), format!("{text}{added}"));
}

#[test]
fn a_boot_a_hooks_file_and_a_command_wait_for_the_end_of_a_save() {
    let model = Model::plays([
        Response::calls([("glob", json!({"pattern": "*"})), ("bash", json!({"command": "touch ran"}))]),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    let mut config = begin_save(&dshd.home.join("config.toml"), FIRST);
    let mut hooks = begin_save(&dshd.user.join("hooks.json"), "");
    let (run, set) = (dshd.spawn(["run", "go"]), dshd.spawn(["config", "set", "daemon.idle_ms", "9000"]));
    until("both have begun", || dshd.home.join("config.lock").exists() && dshd.home.join("logs").exists());
    write!(config, "{DENY}[plugins.hooks.config]\nfiles = ['~/hooks.json']\n").unwrap();
    drop(config);
    until("`hooks` has started", || dshd.home.join("data/hooks").exists());
    set.wait().ok();
    let refuse = json!([{"matcher": "Bash", "hooks": [{"command": "exit 2"}]}]);
    write!(hooks, "{}", json!({"hooks": {"PreToolUse": refuse}})).unwrap();
    drop(hooks);

    run.wait().ok();
    let results = model.request(1).texts("tool").concat();
    assert!(results.contains("forbids it") && results.contains("a hook refused it"), "{results}");
    let text = dshd.read(dshd.home.join("config.toml"));
    assert!(text.starts_with(&format!("{FIRST}{DENY}")) && text.ends_with("idle_ms = 9000\n"), "{text}");
}

#[test]
fn half_of_a_workspaces_config_is_not_trusted() {
    let mut world = World::start(Dshd::new());
    let mut save = begin_save(&world.write(".dshd/config.toml", ""), FIRST);
    let review = world.client.start("trust.review", json!({"cwd": world.dshd.work}));
    world.open(json!({}));
    save.write_all(DENY.as_bytes()).unwrap();
    drop(save);
    let digest = world.client.finish(review).unwrap()["digest"].take();
    world.daemon.call("trust.grant", json!({"cwd": world.dshd.work, "digest": digest}));
    assert_denied(&mut world);
}

#[test]
fn no_edit_leaves_a_running_turn_hanging() {
    let off = |id: &str| format!("[plugins.{id}]\ndisabled = true");
    let mut edits =
        ["agents", "agent-loop", "sessions", "llm", "chat-completions", "tool-bash"].map(off).to_vec();
    edits.push("[plugins.store]\nuse = 'store-sqlite'".into());
    edits.push("[plugins.llm.config]\nmodel = 'nowhere/none'".into());
    edits.push("[plugins.agents]\nuse = 'notes'".into());
    let check = |edit: &String| {
        let model = Model::answers(|request| match request.texts("tool").len() {
            0 => Response::call("bash", json!({"command": HELD})),
            _ => Response::text("done"),
        });
        let dshd = Dshd::with(&model);
        let daemon = dshd.start();
        let run = dshd.spawn(["run", "go"]);
        until("the command runs", || dshd.work.join("ran").exists());
        dshd.config(edit);
        daemon.call("config/reload", json!({}));
        dshd.write("go", "");
        let ended = run.wait();
        assert!(ended.stdout == "done\n" || ended.stderr.contains("dshd: "), "{edit}: {}", ended.stderr);

        dshd.config("");
        daemon.call("config/reload", json!({}));
        daemon.call("scope/settle", json!({}));
        assert_eq!(dshd.run(["run", "--continue", "go on"]).ok().stdout, "done\n", "{edit}");
    };
    thread::scope(|threads| {
        edits.chunks(5).for_each(|some| _ = threads.spawn(|| some.iter().for_each(check)))
    });
}

#[test]
fn commands_keep_the_comments_the_form_and_the_mode_of_a_linked_file() {
    let dshd = Dshd::new();
    let text = "\u{feff}# mine\r\nplugins.titles.config.max_chars = 0x50\ndaemon.idle_ms = 9_000\r\n\
        plugins.notes = { disabled = true } # later\r\nplugins.llm.config.model = '${env:HOME}'\r\n\r\n\
        # why\r\n[plugins.mcp-old] # beside\r\nuse = 'mcp' # within\r\n[plugins.persona.config]\r\ntext = 'Hi'\r\n";
    let real = dshd.write(dshd.root().join("dotfiles/dshd.toml"), text);
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, dshd.home.join("config.toml")).unwrap();
    let mut expected = text.to_owned();
    for (command, before, after) in [
        ("plugin enable notes", "disabled = true", "disabled = false"),
        ("mcp remove old", "[plugins.mcp-old] # beside\r\nuse = 'mcp' # within", "# beside\r\n# within"),
        // The empty table still makes the entry.
        ("config unset plugins.persona.config.text", "text = 'Hi'\r\n", ""),
    ] {
        dshd.run(command.split(' ')).ok();
        expected = expected.replace(before, after);
        assert_eq!(dshd.read(&real), expected, "{command}");
    }
    assert!(dshd.home.join("config.toml").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_is_not_loaded_is_named_with_the_reason() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let skill = |text: &str| format!("---\ndescription: {text}\n---\n");
    for (file, text) in [
        ("plugins/guard.rb", String::new()),
        ("plugins/README.md", String::new()),
        ("plugins/empty/notes.txt", String::new()),
        ("presets/mine.yaml", String::new()),
        ("skills/loose.md", skill("loose")),
        ("skills/typo/SKILLS.md", skill("typo")),
        ("skills/twice/SKILL.md", skill("mine")),
    ] {
        dshd.write(dshd.home.join(file), text);
    }
    dshd.write(".claude/skills/twice/SKILL.md", skill("the project's"));
    dshd.write(".claude/skills/flat.md", skill("flat"));
    dshd.write(".dshd/plugins/check.sh", "");
    dshd.run(["trust"]).ok();

    let said = dshd.run(["run", "hi"]).ok().stderr;
    for expected in [
        "plugins/guard.rb is not loaded: it is not executable, TypeScript or Python",
        "plugins/empty has no plugin.toml",
        "presets/mine.yaml is not loaded: a preset is a file named NAME.toml",
        "skills/loose.md is left out: a skill is a folder that has a SKILL.md",
        "skills/typo is left out",
        "skills/flat.md is left out",
        "has the name `twice` too",
        ".dshd/plugins/check.sh is not loaded",
    ] {
        assert_has(&said, expected);
    }
    assert!(!said.contains("README"), "{said}");
    assert_has(&dshd.run(["plugin", "list"]).ok().stderr, "plugins/README.md is not loaded");
    assert_has(&dshd.run(["preset", "list"]).ok().stderr, "presets/mine.yaml is not loaded");
    assert_has(&dshd.run(["doctor"]).stdout, "plugins/guard.rb is not loaded");
}

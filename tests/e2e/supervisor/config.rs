use std::thread;

use super::*;

const SCHEMA: &str = "[config]
additionalProperties = false
[config.properties]
greeting = { type = 'string', default = 'hello' }
token = { type = 'string' }
size = { type = 'object', default = { width = 1, height = 2 } }
a = { type = 'integer' }
b = { type = 'integer' }
c = { type = 'integer' }";

#[test]
fn layers_merge_key_by_key_and_the_dump_names_each_origin() {
    let dshd = Dshd::new().env("SECRET", "hunter2");
    dshd.rogue("greeter", SCHEMA);
    dshd.write(dshd.home.join("bundles/mine.toml"), "[plugins.greeter.config]\na = 1\nb = 1\nc = 1");
    dshd.write(dshd.home.join("profiles/mine.toml"), "bundles = ['mine']\n[plugins.greeter.config]\nb = 2");
    dshd.config("[plugins.greeter.config]\nc = 3\nsize.width = 3\ntoken = 'a ${env:SECRET} ${file:key.txt}'");
    dshd.write(dshd.home.join("key.txt"), "\u{feff}stored\r\n");
    dshd.write("patch.toml", "plugins.greeter.config.c = 4");
    dshd.run(["start", "--profile", "mine", "--patch", "patch.toml"]).ok();

    let expected = json!({"a": 1, "b": 2, "c": 4, "size": {"width": 3, "height": 2}, "token": "a hunter2 stored", "greeting": "hello"});
    assert_eq!(dshd.daemon().hello("greeter")["config"], expected);
    let dump = dshd.run(["--dump-config"]).ok().stdout;
    for (value, origin) in [
        ("config.a = 1", "bundles/mine.toml:2"),
        ("config.b = 2", "profiles/mine.toml:3"),
        ("config.c = 4", "patch.toml:1"),
        ("config.size.width = 3", "config.toml:3"),
        ("config.size.height = 2", "default"),
        ("path = ", "the plugins folder"),
    ] {
        assert!(
            dump.lines().any(|line| line.starts_with(value) && line.ends_with(origin)),
            "{value} in:\n{dump}"
        );
    }
    assert!(!dump.contains("hunter2"));
    assert_eq!(dshd.run(["config", "get", "plugins.greeter.config.c"]).ok().stdout, "4\n");

    dshd.write(dshd.home.join("key.txt"), "rotated");
    until("the new key is used", || dshd.daemon().hello("greeter")["config"]["token"] == "a hunter2 rotated");
}

#[test]
fn an_edit_restarts_only_what_it_changes_and_a_broken_one_nothing() {
    let dshd = Dshd::new();
    dshd.rogue("greeter", SCHEMA);
    dshd.rogue("other", "");
    let daemon = dshd.start_bare();
    dshd.journal();
    dshd.config("[plugins.greeter.config]\ngreeting = 'hi'");
    until("the edit applies", || daemon.hello("greeter")["config"]["greeting"] == "hi");
    let before = daemon.hello("greeter")["pid"].clone();

    for (text, problem) in [
        ("[plugins.greeter.config]\ngreeting = 'hi", "config.toml:2: "),
        ("[plugins.greeter.config]\ngreeting = “hi”", "typographic quotes"),
        (
            "```toml\n[plugins.greeter]\n```",
            "config.toml:1: key with no value, expected `=`; the line is a Markdown",
        ),
        ("[plugins.greeter.config]\ntoken = '${file:/dev/zero}'", "/dev/zero: it is not a regular file"),
        ("[plugin.greeter]", "config.toml:1: the config has no key `plugin`; did you mean `plugins`?"),
        (
            "\n[plugins.greter.config]\ngreeting = 'hi'",
            "config.toml:2: there is no plugin `greter`; did you mean `greeter`?",
        ),
        (
            "[plugins.greeter]\ndisabeld = true",
            "config.toml:2: `[plugins.greeter]` has no key `disabeld`; did you mean `disabled`?",
        ),
        ("[plugins.greeter]\ndisabled = 'yes'", "config.toml:2: `disabled`"),
        (
            "[plugins.greeter.config]\n\ngreting = 'hi'",
            "config.toml:3: `plugins.greeter.config` has no key `greting`; did you mean `greeting`?",
        ),
        (
            "[plugins.greeter.config]\ngreeting = 7",
            r#"config.toml:2: `plugins.greeter.config.greeting`: the value is not of type "string""#,
        ),
        ("[plugins.greeter.config]\ntoken = '${env:UNSET}'", "config.toml:2: `UNSET` is not set"),
        ("[daemon]\nidle = 5", "config.toml:2: `[daemon]` has no key `idle`"),
    ] {
        dshd.config(text);
        _ = daemon.try_call("config/reload", json!({}));
        assert_has(&dshd.run(["status"]).ok().stderr, problem);
        assert_eq!(daemon.hello("greeter")["pid"], before, "{text}");
    }
    assert!(only(dshd.journal(), &["other"]).is_empty());
}

#[test]
fn a_stray_folder_among_the_plugins_does_not_block_edits() {
    let dshd = Dshd::new();
    dshd.rogue("greeter", "");
    let daemon = dshd.start_bare();
    dshd.write(dshd.home.join("plugins/greeter (copy)/notes.txt"), "");
    dshd.config("[plugins.greeter.config]\ngreeting = 'hi'");
    daemon.refresh();
    assert_eq!(daemon.hello("greeter")["config"]["greeting"], "hi");
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let clean = "# mine\n[plugins.greeter.config]\ngreeting = \"\"\"\nhé\nllo\"\"\"\n";
    let forms: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.trim_end().to_owned(),
        |text| format!("\u{feff}\r\n\t{}\r\n\r\n", text.replace('\n', "\r\n")),
    ];
    for form in forms {
        let dshd = Dshd::new();
        let manifest = dshd.rogue("greeter", SCHEMA).join("plugin.toml");
        dshd.write(&manifest, form(&dshd.read(&manifest)));
        dshd.config(&form(clean));
        assert_eq!(dshd.start_bare().hello("greeter")["config"]["greeting"], "hé\nllo");

        dshd.run(["config", "set", "plugins.greeter.config.a", "1"]).ok();
        dshd.run(["config", "unset", "plugins.greeter.config.a"]).ok();
        assert_eq!(dshd.read(dshd.home.join("config.toml")).trim_end(), form(clean).trim_end());
    }
    let dshd = Dshd::new();
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    dshd.write(dshd.home.join("config.toml"), wide);
    dshd.run(["start"]).fails("config.toml: it is not UTF-8");
}

#[test]
fn changes_from_two_clients_and_an_editor_all_last() {
    let dshd = Dshd::new();
    dshd.rogue("greeter", SCHEMA);
    let daemon = dshd.start_bare();
    dshd.config("# Mine.\n[plugins.greeter.config]\nc = 3 # by hand\n");
    thread::scope(|threads| {
        for (key, value) in [("a", "1"), ("b", "2"), ("c", "4"), ("greeting", "2024")] {
            let dshd = &dshd;
            threads.spawn(move || {
                dshd.run(["config", "set", &format!("plugins.greeter.config.{key}"), value]).ok()
            });
        }
    });
    let config = daemon.hello("greeter")["config"].take();
    assert_eq!(
        [&config["a"], &config["b"], &config["c"], &config["greeting"]],
        [&json!(1), &json!(2), &json!(4), &json!("2024")]
    );
    let path = dshd.home.join("config.toml");
    let text = dshd.read(&path);
    assert!(text.starts_with("# Mine.\n[plugins.greeter.config]\nc = 4 # by hand\n"), "{text}");

    dshd.run(["config", "set", "plugins.greeter.config.greting", "hi"]).fails("did you mean `greeting`?");
    dshd.run(["config", "set", "plugins.greeter.config.a", "many"]).fails("is not of type");
    assert_eq!(dshd.read(&path), text);
    dshd.config("[plugins.greeter");
    dshd.run(["config", "set", "plugins.greeter.disabled", "true"]).fails("nothing was changed");
    assert_eq!(dshd.read(&path), "[plugins.greeter");
}

#[test]
fn an_entry_waits_for_the_plugin_that_gives_its_scheme() {
    let dshd = Dshd::new();
    dshd.rogue("app", "");
    dshd.config("[plugins.app.config]\nlist = ['<${vault:a}|${vault:b}>']");
    let daemon = dshd.start_bare();
    assert_has(&daemon.reason("app"), "waiting for a plugin that gives the values of `${vault:...}`");
    dshd.rogue("safe", "lazy = true\n[[contributes.schemes]]\nname = 'vault'");
    daemon.wait_state("app", "active");
    assert_eq!(daemon.hello("app")["config"]["list"], json!(["<safe:a|safe:b>"]));

    let revision = || daemon.call("scope/settle", json!({}))["revision"].clone();
    let before = revision();
    daemon.try_call("app.exit", json!({})).unwrap_err();
    daemon.hello("app");
    assert_ne!(revision(), before, "the values were asked for again, and may be others");
}

#[test]
fn safe_mode_boots_the_built_in_plugins_whatever_the_home_holds() {
    let dshd = Dshd::new();
    dshd.rogue("rogue", "");
    dshd.config("[plugins");
    dshd.run(["start"]).fails("config.toml:1");
    dshd.run(["start", "--safe-mode"]).ok();
    assert!(dshd.run(["status"]).ok().stdout.contains("in safe mode"));
    assert_eq!(dshd.daemon().entry("agents")["state"], "active");
    assert!(dshd.journal().is_empty());
}

//! `dshd plugin new`, `test`, `add`, `dev` and `remove`, `dshd trace`, and the test kits.

use std::{env, fs, time::Duration};

use dshd_testing::{Kit, KitOptions};

use super::*;

/// For what compiles the SDK and its dependencies.
const BUILD: Duration = Duration::from_secs(600);

/// One of the tutorial's fenced blocks in a language.
fn from_tutorial(language: &str, at: usize) -> &'static str {
    let blocks = include_str!("../../../docs/guides/tutorial.md").split("```");
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).nth(at).unwrap()
}

#[test]
fn the_one_file_of_the_tutorial_is_called_by_the_scripted_model_and_a_fault_in_it_is_shown() {
    let dshd = Dshd::new();
    dshd.write(dshd.home.join("plugins/hello.ts"), from_tutorial("ts", 0));
    dshd.write("greet.toml", from_tutorial("toml", 0));
    assert_has(&dshd.run(["run", "--model", "scripted/greet.toml", "Greet Ada"]).ok().stderr, "Hello, Ada!");
    assert_has(&dshd.run(["trace"]).ok().stdout, "→ hello");

    dshd.write(dshd.home.join("plugins/hello.ts"), "\nlet = ;");
    let said = dshd.run(["run", "--model", "scripted/greet.toml", "Greet Ada"]).ok().stderr;
    assert!(said.contains("`hello` is not running") && said.contains("hello.ts:2:"), "{said}");
}

/// A first plugin, from `plugin new` to `plugin remove`, as the tutorial has it.
fn first_plugin(dshd: Dshd, language: &str, source: &str, edit: (&str, &str)) {
    let run = |args: &[&str]| dshd.spawn(args).allow(BUILD).wait();
    run(&["plugin", "new", "words", "--lang", language]).ok();
    assert_has(&run(&["plugin", "test", "words"]).ok().stdout.replace('_', " "), "the model can count words");
    assert_has(&run(&["plugin", "add", "words"]).ok().stdout, "count_words");

    let script = "[[reply]]\ncalls = [{ name = 'count_words', arguments = { text = 'one two three' } }]\n[[reply]]\ntext = 'Three.'";
    dshd.write("script.toml", script);
    let count = || {
        let events = run(&["run", "--json", "--model", "scripted/script.toml", "Count"]).ok().json_lines();
        events.into_iter().find(|event| event["type"] == "tool/result").unwrap()["data"]["content"][0]["text"]
            .take()
    };
    assert_eq!(count(), "3");

    let dev = dshd.spawn(["plugin", "dev", "words"]).allow(BUILD);
    dev.stdout_has("words is active");
    let good = dshd.read(source);
    dshd.write(source, good.replace(edit.0, "= ="));
    if language == "ts" {
        dev.stdout_has("index.ts:")
    } else {
        dev.stderr_has("`cargo build` failed")
    };
    assert_eq!(count(), "3");
    dshd.write(source, good.replace(edit.0, edit.1));
    dev.stdout_has("words was reloaded");
    until("the new code answers", || count() == "13");
    dev.stdout_has("counting");

    let hooked = match language {
        "ts" => format!("{}{}}}\n", good.strip_suffix("}\n").unwrap(), from_tutorial("ts", 1)),
        _ => good.replace("dshd_sdk::main!(count_words);", from_tutorial("rust", 0)),
    };
    dshd.write(source, hooked);
    dev.stdout_has("listeners: tools/pre-execute");
    dshd.write("risky.toml", from_tutorial("toml", 1));
    assert_has(&run(&["run", "--model", "scripted/risky.toml", "Count"]).ok().stderr, "too risky");
    dev.stdout_has("the model calls bash");
    assert_has(&run(&["trace"]).ok().stdout, "hook of words, gave its own answer");

    run(&["plugin", "remove", "words"]).ok();
    dshd.daemon().wait_entry("words", Value::is_null);
    assert!(dshd.work.join(source).exists());
}

#[test]
fn a_first_plugin_in_typescript_is_made_tested_added_edited_and_removed() {
    let edit = (r"text.match(/\S+/g)?.length ?? 0", "(console.log('counting'), text.length)");
    first_plugin(Dshd::new(), "ts", "words/index.ts", edit);
}

#[test]
fn a_first_plugin_in_rust_is_made_tested_added_edited_and_removed() {
    // The crates of this build are there already, and what is compiled is kept for the next run.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    let mut dshd = Dshd::new().env("CARGO_TARGET_DIR", target).env("CARGO_NET_OFFLINE", "true");
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        dshd = dshd.env(name, env::var_os(name).unwrap_or(env::home_dir().unwrap().join(folder).into()));
    }
    let edit = ("text.split_whitespace().count()", "{ println!(\"counting\"); text.len() }");
    first_plugin(dshd, "rust", "words/src/main.rs", edit);
}

#[test]
fn a_plugin_is_added_from_git_with_its_dependencies_and_kept_when_it_is_removed() {
    let dshd = Dshd::new().env("npm_config_offline", "true");
    let pad = dshd.write("pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#).with_file_name("");
    dshd.write("pad/index.js", "module.exports = (text) => `[${text}]`;");
    dshd.write(
        "padder.git/package.json",
        json!({"dependencies": {"pad": format!("file:{}", pad.display())}}).to_string(),
    );
    dshd.write(
        "padder.git/index.ts",
        "import pad from 'pad'; export default (p) => p.serveRaw('padder.pad', () => pad('a'))",
    );
    let commit =
        "cd padder.git && git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm one";
    Running::spawn(dshd.program("sh").args(["-c", commit])).wait().ok();
    let url = format!("file://{}/padder.git", dshd.work.display());

    let daemon = dshd.start();
    dshd.run(["plugin", "add", &url]).ok();
    assert_eq!(daemon.call("padder.pad", json!({})), "[a]");
    dshd.run(["plugin", "add", &url]).fails("run `dshd plugin remove padder` first");

    dshd.config("# mine\n[plugins.tools]\n[plugins.padder]\nlazy = true\n");
    let said = dshd.run(["plugin", "remove", "padder"]).ok().stdout;
    assert!(Path::new(said.trim_end().rsplit(' ').next().unwrap()).join("index.ts").exists(), "{said}");
    assert_eq!(dshd.read(dshd.home.join("config.toml")), "# mine\n[plugins.tools]\n");
    assert!(daemon.try_call("padder.pad", json!({})).is_err());
}

#[test]
fn a_wrong_name_or_path_is_refused_and_nothing_is_overwritten() {
    let dshd = Dshd::new();
    dshd.write("mine/notes.txt", "keep");
    dshd.run(["plugin", "new", "mine"]).fails("is there already");
    dshd.run(["plugin", "new", "two words"]).fails("use letters, digits");
    dshd.run(["plugin", "add", "mine"]).fails("is not a plugin");
    dshd.run(["plugin", "add", "nowhere"]).fails("nowhere");
    dshd.run(["plugin", "add", &format!("file://{}/mine", dshd.work.display())]).fails("`git clone` failed");
    assert_eq!(fs::read_dir(dshd.work.join("mine")).unwrap().count(), 1);
    assert_eq!(fs::read_dir(dshd.home.join("plugins")).unwrap().count(), 0);

    dshd.write("broken.ts", "let = ;");
    dshd.run(["plugin", "test", "broken.ts"]).fails("add a file named broken.test.ts");
    dshd.run(["plugin", "add", "broken.ts"]).fails("broken.ts:1:");
    dshd.run(["plugin", "remove", "brokn"]).fails("did you mean `broken`?");
    dshd.run(["plugin", "remove", "tools"]).fails("dshd plugin disable tools");
    dshd.run(["plugin", "remove", "broken"]).ok();
}

#[test]
fn a_lazy_plugin_is_described_with_no_process_and_one_that_replaces_a_built_in_says_so() {
    let dshd = Dshd::new();
    dshd.write(
        "plan.ts",
        "export default (p) => p.lazy().tool({ name: 't', description: 'd', run: () => 1 })",
    );
    let daemon = dshd.start();
    let added = dshd.run(["plugin", "add", "plan.ts"]).ok();
    assert_has(&added.stdout, "plan is idle; tools: t");
    assert_has(&added.stderr, "takes the place of the built-in `plan`");
    assert_eq!(daemon.entry("plan")["pid"], Value::Null);
    assert_eq!(execute(&daemon, "t", json!({}))["value"], 1);
}

#[test]
fn the_packed_npm_package_types_a_plugin_and_tests_it_in_a_fresh_project() {
    let dshd = Dshd::new().env("npm_config_offline", "true").env("DSHD_BIN", EXECUTABLE);
    dshd.write("package.json", r#"{"type": "module"}"#);
    let steps = r#"npm pack --silent "$0/plugin-sdk-ts" && npm install --silent ./dshd-*.tgz &&
        cp "$0"/cli/templates/ts/*.ts "$0"/plugins/examples/counter*.ts . &&
        "$0/node_modules/.bin/tsc" --strict --module nodenext --types node --typeRoots "$0/node_modules/@types" --outDir out *.ts &&
        node out/index.test.js"#;
    let ran = Running::spawn(dshd.program("sh").args(["-c", steps, REPOSITORY])).allow(BUILD).wait().ok();
    assert_has(&ran.stdout, "pass 1");
}

const LEAKY: &str = "export default (plugin) => plugin.inject('greeter').lifecycle({
    async activate(cx) { setInterval(() => {}, 1000); await cx.call('scope/open', { name: 'mine' }) } })";

#[test]
fn the_typescript_kit_fails_a_test_whose_plugin_leaves_something_behind() {
    let dshd = Dshd::new();
    dshd.write("leaky.ts", LEAKY);
    let test = "import assert from 'node:assert'; import { test } from 'node:test'; import { Kit } from 'dshd/testing';
        test('alone', () => assert.rejects(Kit.start('leaky.ts'), /greeter/));
        test('tidy', async (t) => {
            const kit = await Kit.start('leaky.ts', { plugins: { greeter: GREETER } });
            t.after(() => kit.stop());
            assert.deepEqual(await kit.unload(), []);
        });";
    dshd.write("leaky.test.ts", test.replace("GREETER", &json!(example("greeter")).to_string()));
    let output = dshd.run(["plugin", "test", "leaky.ts"]);
    assert_eq!(output.code, Some(1));
    for part in ["pass 1", "fail 1", "the scope mine", "a timer was left running", "leaky.test.ts:6:"] {
        assert_has(&output.stdout, part);
    }
    assert_eq!(fs::read_dir(dshd.root().join("tmp")).unwrap().count(), 0);
}

#[test]
fn the_rust_kit_reports_what_a_plugin_leaves_behind() {
    let leaky = Dshd::new();
    let path = leaky.write("leaky.ts", LEAKY);
    let start =
        |plugins| Kit::start_with(&path, KitOptions { plugins, dshd: Some(EXECUTABLE.into()), config: None });
    assert_has(&start(vec![]).err().unwrap().message, "greeter");
    let left = start(vec![("greeter".into(), example("greeter"))]).unwrap().unload().unwrap();
    assert_eq!(left.len(), 2, "{left:?}");
    assert_eq!(left[0], "the scope mine");
    assert_has(&left[1], "a timer was left running");
}

#[test]
fn a_trace_shows_a_turn_across_processes_with_what_each_hook_did() {
    let calls = [("bash", json!({"command": "true"})), ("count_lines", json!({"text": "a"}))];
    let model = Model::plays([Response::calls(calls), Response::text("one"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    dshd.run(["trace"]).fails("there is no session yet");
    let plugins = [
        ("gate", example("permission-gate.ts")),
        ("words", example("abbreviations.ts")),
        ("lines", compiled("count-lines")),
    ];
    dshd.config(&plugins.map(|(id, path)| entry(id, &path, "")).concat());
    dshd.start();
    dshd.run(["run", "ptal"]).ok();
    dshd.run(["run", "--continue", "again"]).ok();

    let first = dshd.run(["trace", "--turn", "1"]).ok().stdout;
    for part in [
        "└─ hook of words, changed input",
        "hook of gate, gave its own answer",
        "llm.stream (agent-loop → llm)",
    ] {
        assert_has(&first, part);
    }
    let depth =
        |part: &str| first.lines().find_map(|line| Some(line[..line.find(part)?].chars().count())).unwrap();
    assert!(
        depth("tools.execute") < depth("event tools/pre-execute")
            && depth("event tools/pre-execute") < depth("hook of gate")
    );
    assert!(depth("agentLoop.run") < depth("llm.stream"), "{first}");
    let last = dshd.run(["trace"]).ok().stdout;
    assert!(
        last.contains("turn 2") && !last.contains("changed") && !last.contains("tools.execute"),
        "{last}"
    );

    let trace = logged(&dshd, "the model calls count_lines")["trace"].take();
    assert!(first.lines().next().unwrap().ends_with(trace.as_str().unwrap()));
    assert_eq!(dshd.run(["trace", "--json", "--id", trace.as_str().unwrap()]).json()[0]["trace"], trace);
    dshd.run(["trace", "--turn", "3"]).fails("it has had 2");
}

//! TypeScript with no install, build step or manifest, and what its author is told when it is wrong.

use super::*;

/// A plugin whose fourth line is `body`.
fn plugin(body: &str) -> String {
    format!(
        "import {{ Plugin, s }} from 'dshd';\ninterface Unused {{ a: 1 }}\nexport default function (plugin: Plugin): void {{\n{body}\n}}\n"
    )
}

fn answering(expression: &str) -> String {
    plugin(&format!("plugin.serveRaw('hello.ask', async (_: object, cx) => {expression});"))
}

fn save(dshd: &Dshd, name: &str, source: &str) {
    dshd.write(dshd.home.join("plugins").join(name), source);
}

fn ask(daemon: &Daemon) -> Result<Value, RpcError> {
    daemon.try_call("hello.ask", json!({}))
}

#[test]
fn a_dropped_file_runs_and_saving_reloads_it_unless_it_is_broken() {
    let dshd = Dshd::new();
    let daemon = dshd.start();
    save(&dshd, "hello.ts", &answering("1"));
    daemon.wait_state("hello", "active");
    assert_eq!(ask(&daemon).unwrap(), 1);

    save(&dshd, "hello.ts", &answering("2 +"));
    reason(&daemon, "hello", "plugins/hello.ts:4:");
    assert_eq!(ask(&daemon).unwrap(), 1);

    save(&dshd, "hello.ts", &format!("\u{feff}{}", answering("3").trim_end().replace('\n', "\r\n")));
    until("the new code answers", || ask(&daemon).unwrap() == 3);
}

#[test]
fn each_fault_at_load_names_the_file_and_the_remedy_and_harms_no_other_plugin() {
    let tool =
        |fields: &str| plugin(&format!("plugin.tool({{ description: 'd', run: () => 1, {fields} }});"));
    let cases = [
        (plugin("const a: number = ;"), ".ts:4:19: Unexpected token"),
        (plugin("const a: number = 1; throw new Error('no luck');"), ".ts:4:28"),
        (
            tool("name: 't', input: { text: 'string' }"),
            "`text` is not a schema; write one such as `s.string()`",
        ),
        (tool("name: 't', parameters: {}"), "a tool has no `parameters`; it takes name, description, input"),
        (plugin("plugin.wrap('tools/execute', (_, next) => next(), { gaurd: true });"), "has no `gaurd`"),
        (plugin("plugin.wrap('tools/preExecute', (_, next) => next());"), "there are tools/pre-execute, "),
        (plugin("plugin.on('tools/pre-execute', () => {});"), "is a waterfall; listen to it with `wrap`"),
        (tool("name: 't', description: undefined"), "needs a `description`"),
        (tool("name: 'two words'"), "a tool's `name` is 1 to 64 letters"),
        (
            plugin("plugin.section('a', plugin.config({ b: s.string() }).b);"),
            "`b` of the config is not known yet",
        ),
        (
            plugin("plugin.serveRaw('a.b', () => 1); plugin.serveRaw('a.b', () => 2);"),
            "`a.b` is declared twice",
        ),
        (plugin("let twice = 1; let twice = 2;"), ".ts:4"),
        ("export const a = 1;".into(), "add `export default function"),
        ("import pad from 'left-pad';\nexport default pad;".into(), "run `npm install left-pad`"),
        ("\nimport { tool } from 'dshd';\nexport default tool;".into(), ".ts:2: SyntaxError"),
        ("await new Promise(() => {});".into(), "nothing is left to end"),
        (plugin("plugin.effect(() => void Promise.reject(new Error('later')));"), "later"),
    ];
    let dshd = Dshd::new();
    save(&dshd, "hello.ts", &answering("1"));
    let daemon = dshd.start();
    for (n, (source, expected)) in cases.iter().enumerate() {
        save(&dshd, &format!("bad{n}.ts"), source);
        let reason = reason(&daemon, &format!("bad{n}"), expected);
        assert_has(&reason, &format!("plugins/bad{n}.ts"));
        assert!(!reason.contains("dshd:/") && !reason.contains("node:internal"), "{reason}");
        std::fs::remove_file(dshd.home.join(format!("plugins/bad{n}.ts"))).unwrap();
    }
    assert_eq!((ask(&daemon).unwrap(), &daemon.entry("hello")["restarts"]), (json!(1), &json!(0)));
}

#[test]
fn a_schema_that_is_not_valid_is_named_and_kept_from_the_provider() {
    let model = Model::plays([Response::text("done")]);
    let dshd = Dshd::with(&model);
    save(&dshd, "config.ts", &plugin("plugin.config({ a: s.json({ type: 'strng' }) });"));
    save(
        &dshd,
        "tool.ts",
        &plugin(
            "plugin.tool({ name: 't', description: 'd', run: () => 1, input: { a: s.json({ type: 'strng' }) } });",
        ),
    );
    let misspelt = "plugin.tool({ name: 'u', description: 'd', run: () => 1, input: { a: s.string() }, roles: { b: 'path' } });";
    save(&dshd, "roles.ts", &plugin(misspelt));
    let daemon = dshd.start();
    assert_has(&reason(&daemon, "config", "schema"), "strng");
    assert_has(text_of(&execute(&daemon, "t", json!({}))), "`tool` gives it a broken schema");
    let told = dshd.run(["run", "go"]).ok().stderr;
    assert_has(&told, "The tool `t` is left out until `tool` fixes");
    assert_has(&told, "it has no argument `b`, which `roles` names");
    assert!(!model.request(0).text.contains("strng"));
}

#[test]
fn without_node_the_plugin_alone_fails_with_the_remedy() {
    let dshd = Dshd::new().env("PATH", "/nonexistent");
    save(&dshd, "hello.ts", &answering("1"));
    let daemon = dshd.start();
    assert_has(&reason(&daemon, "hello", "no `node` on the PATH; install it"), "plugins/hello.ts");
    assert_eq!(daemon.entry("tools")["state"], "active");
}

#[test]
fn a_call_to_an_undeclared_service_names_its_line() {
    let dshd = Dshd::new();
    save(&dshd, "hello.ts", &answering("await cx.call('sessions.list')"));
    let message = ask(&dshd.start()).unwrap_err().message;
    assert_has(&message, "inject");
    assert_has(&message, "(at hello.ts:4:");
}

#[test]
fn a_listener_that_forgets_the_rest_of_a_waterfall_is_skipped_and_told_why() {
    let dshd = Dshd::new();
    let listeners = "plugin.wrap('tools/execute', () => {});
        plugin.wrap('tools/post-execute', async (_, next) => void (await next()));
        plugin.tool({ name: 't', description: 'd', run: () => 1 });";
    save(&dshd, "hello.ts", &plugin(listeners));
    assert_eq!(execute(&dshd.start(), "t", json!({}))["value"], 1);
    logged(&dshd, "`tools/execute` gave no answer and did not call `next`");
}

#[test]
fn console_goes_to_the_log_with_the_trace_id_and_a_child_cannot_touch_the_wire() {
    let dshd = Dshd::new();
    let child =
        "(await import('node:child_process')).execSync('cat; echo from a child', { stdio: 'inherit' })";
    save(
        &dshd,
        "hello.ts",
        &("console.log('at load');".to_owned()
            + &answering(&format!("{{ {child}; console.log('seen %d', 1) }}"))),
    );
    dshd.start().call("hello.ask", json!({"_meta": {"trace": "t"}}));
    assert_eq!(logged(&dshd, "seen 1")["trace"], "t");
    for line in ["at load", "from a child"] {
        assert_eq!(logged(&dshd, line)["plugin"], "hello");
    }
}

#[test]
fn half_a_character_and_a_value_that_is_not_json_do_not_break_the_wire() {
    let dshd = Dshd::new();
    save(
        &dshd,
        "hello.ts",
        &plugin(
            "plugin.serveRaw('hello.ask', () => 'a😀'.slice(0, 2)); plugin.serveRaw('hello.big', () => 1n);",
        ),
    );
    let daemon = dshd.start();
    assert_has(&daemon.try_call("hello.big", json!({})).unwrap_err().message, "BigInt");
    assert_eq!(ask(&daemon).unwrap(), "a\u{fffd}");
}

#[test]
fn a_folder_imports_its_own_files_and_its_dependencies() {
    let dshd = Dshd::new();
    let imports = "import pad from 'pad'; import { a } from './a.js'; import { b, B } from '../lib'; import { c } from './c 你#.ts';".replace('#', "%23");
    save(&dshd, "hello/package.json", "\u{feff}{\"main\": \"src/main.ts\"}");
    save(&dshd, "hello/src/main.ts", &(imports + &answering("pad(a + b + c as B)")));
    save(&dshd, "hello/src/a.ts", "export const a: string = 'a';");
    save(&dshd, "hello/src/c 你#.ts", "export const c = import.meta.url.slice(-2);");
    save(&dshd, "hello/lib/index.ts", "export type B = string; export const b = 'b';");
    save(&dshd, "hello/node_modules/pad/index.js", "module.exports = (text) => `[${text}]`;");
    let daemon = dshd.start();
    assert_eq!(ask(&daemon).unwrap(), "[abts]");
    save(&dshd, "hello/src/a.ts", "export const a: string = 'A';");
    until("the new code answers", || ask(&daemon).unwrap() == "[Abts]");
}

#[test]
fn enums_and_parameter_properties_mean_what_they_do_in_tsc() {
    let dshd = Dshd::new();
    let script = "export enum E { A, B = 4, C, D = B | C, 'e-f' = 'text', default = E.A - 1, }
        class Base { constructor(public a: number) {} }
        class Point extends Base { constructor(private readonly b = 2) { super(1); this.a += this.b } }
        console.log(JSON.stringify([E, new Point(), process.argv.slice(2)]));";
    dshd.write("script.ts", script);
    let members = json!({"A": 0, "B": 4, "C": 5, "D": 5, "e-f": "text", "default": -1, "0": "A", "4": "B", "5": "D", "-1": "default"});
    assert_eq!(
        dshd.run(["script", "script.ts", "--flag"]).json(),
        json!([members, {"a": 3, "b": 2}, ["--flag"]])
    );
}

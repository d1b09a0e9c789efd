//! `run_code` and `workflow`: the model's programs, on the embedded engine.

use crate::support::*;

/// Runs each program in a step of its own, in the `ptc` preset. Gives what the model is told of each.
fn run_code<const N: usize>(prepare: impl Fn(&Dshd), programs: [&str; N]) -> (Dshd, Model, [String; N]) {
    let calls = programs.map(|code| Response::call("run_code", json!({"code": code})));
    let model = Model::plays(calls.into_iter().chain([Response::text("done")]));
    let dshd = Dshd::with(&model).env("SECRET_WORD", "hush");
    prepare(&dshd);
    dshd.run(["run", "--preset", "ptc", "go"]).ok();
    let results = model.request(N).texts("tool").try_into().unwrap();
    (dshd, model, results)
}

fn limits(dshd: &Dshd, config: &str) {
    dshd.write(
        dshd.home.join("presets/ptc.toml"),
        format!("extends = 'ptc'\n[plugins.ptc.config]\n{config}"),
    );
}

fn nested(dshd: &Dshd, kind: &str) -> Vec<Value> {
    dshd.events(&dshd.last_session()).into_iter().filter(|event| event["type"] == kind).collect()
}

#[test]
fn a_program_makes_a_hundred_calls_in_one_round_trip_and_each_is_logged() {
    let program = "const names: string[] = Array.from({ length: 50 }, (_, n) => `file${n}`);
        for (const name of names) await tools.write({ file_path: name, content: 'needle' });
        const found = await Promise.all(names.map((path) => tools.grep({ pattern: 'needle', path })));
        console.log('found', found.length);
        return { ok: found.every((it) => JSON.stringify(it).includes('needle')) };";
    let (dshd, model, [result]) = run_code(|_| {}, [program]);
    assert_eq!(result, "found 50\n{\"ok\":true}");
    assert_eq!((nested(&dshd, "nested/call").len(), nested(&dshd, "nested/result").len()), (100, 100));
    assert_eq!(dshd.read("file49"), "needle");

    let [first, second] = model.requests().try_into().unwrap();
    let shown: Vec<_> =
        first.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]).collect();
    assert_eq!(shown, ["run_code"]);
    assert_has(&first.texts("system")[0], "\nread(input: {");
    assert_eq!(first.texts("system"), second.texts("system"));
    assert!(!second.text.contains("file49"));
    dshd.run(["session", "verify", &dshd.last_session()]).ok();
}

#[test]
fn a_flood_of_prints_overruns_no_plugin() {
    let (dshd, _, [flood]) = run_code(|_| {}, ["for (let n = 0; n < 100000; n++) console.log(n)"]);
    assert!(flood.starts_with("0\n1\n") && flood.ends_with("\n99999"));
    assert!(!dshd.log().contains("was not waited for"));
}

#[test]
fn each_call_goes_through_the_whole_pipeline() {
    let gate = |dshd: &Dshd| {
        dshd.config(&format!("[plugins.gate]\npath = '{REPOSITORY}/plugins/examples/permission-gate.ts'"));
        dshd.write("a", "old\n");
    };
    let attempt = "for (const name of ['bash', 'read', 'raed', '__proto__', 'constructor', 'run_code'])
        await tools[name]({ command: 'touch made', file_path: 1 }).catch((error) => console.log(error.message));";
    let odd_keys = "await tools.read(JSON.parse('{\"__proto__\": {\"file_path\": \"a\"}}'))";
    let unawaited = "await tools.read({ file_path: 'a' });
        for (const [from, to] of [['old', 'mid'], ['mid', 'new']]) tools.edit({ file_path: 'a', old_string: from, new_string: to });";
    let (dshd, _, [refusals, odd_keys, unawaited]) = run_code(gate, [attempt, odd_keys, unawaited]);
    for part in [
        "bash is switched off",
        "`file_path` is not of type",
        "did you mean `read`?",
        "no tool `__proto__`",
        "no tool `constructor`",
        "cannot call `run_code`",
    ] {
        assert_has(&refusals, part);
    }
    assert!(!dshd.work.join("made").exists());
    assert_has(&odd_keys, "\"file_path\" is a required property");
    assert_has(&unawaited, "printed and returned nothing");
    assert_eq!(dshd.read("a"), "new\n");
}

#[test]
fn a_program_has_no_other_door_and_its_faults_name_their_lines() {
    let doors = "return ['process', 'require', 'fetch', 'std', 'os', 'setTimeout', 'scriptArgs'].filter((name) => name in globalThis)";
    let programs = [
        doors,
        "await import('node:fs')",
        "console.log('a');\nlet b: number = ;",
        "console.log('before', new Set([1n]));\nconst a: any = null;\na.b",
        "\n\nawait tools.read({ file_path: 'missing' })",
        "await new Promise(() => {})",
        "const f = () => f(); f()",
        "return 'a😀'.slice(0, 2)",
        "import fs from 'node:fs'",
    ];
    let (_, _, [doors, import, syntax, thrown, failed, stuck, deep, half, module]) =
        run_code(|_| {}, programs);
    assert_eq!(doors, "[]");
    assert_has(&import, "could not load module");
    assert_eq!(syntax, "SyntaxError: program:2:17: Unexpected token\n    let b: number = ;");
    assert!(thrown.starts_with("before [\"1\"]\nTypeError") && thrown.ends_with("(line 3)"), "{thrown}");
    assert!(failed.contains("missing") && failed.ends_with("(line 3)"), "{failed}");
    assert_has(&stuck, "a promise that nothing can settle");
    assert_has(&module, "cannot import or export");
    assert_has(&deep, "stack");
    assert_eq!(half, "a\u{fffd}");
}

#[test]
fn a_failure_that_the_program_did_not_await_is_shown() {
    let programs = [
        "async function main() {\nawait tools.glob({ pattern: '*' }); null.a }\nmain();",
        "tools.read({ file_path: 'missing' }); return 'sent'",
        "const late = tools.raed({}); await tools.glob({ pattern: '*' }); return late.catch(() => 'caught')",
    ];
    let (_, _, [thrown, failed, caught]) = run_code(|_| {}, programs);
    assert!(
        thrown.starts_with("Not awaited, and failed: TypeError") && thrown.ends_with("(line 2)"),
        "{thrown}"
    );
    assert!(failed.contains("missing") && failed.ends_with("\nsent"), "{failed}");
    assert_eq!(caught, "caught");
}

#[test]
fn a_program_past_a_limit_is_stopped_and_the_model_is_told_why() {
    let tight = |dshd: &Dshd| {
        limits(dshd, "limits = { busy_ms = 2000, memory_mb = 16, output_bytes = 1000, calls = 3 }")
    };
    let programs = [
        "console.log('started'); for (;;) try { for (;;); } catch {}",
        "const all = []; for (;;) all.push(new Uint8Array(1 << 20))",
        "for (;;) console.log('flood')",
        "for (;;) tools.glob({ pattern: '*' })",
        "return 'well'",
    ];
    let (_, _, [busy, memory, flood, calls, after]) = run_code(tight, programs);
    assert_eq!(busy, "started\nThe program was stopped: it computed for more than 2000 ms.");
    assert_has(&memory, "more than 16 MB of memory");
    assert_has(&flood, "printed more than 1000 bytes");
    assert_has(&calls, "more than 3 calls");
    assert_eq!(after, "well");
}

#[test]
fn the_arguments_of_open_calls_count_toward_a_program_s_memory() {
    let calls = |how: &str| {
        format!(
            "const a = 'x'.repeat(1 << 19); for (let i = 0; i < 12; i++) {how} tools.none({{ a }}).catch(() => {{}}); return 'well'"
        )
    };
    let tight = |dshd: &Dshd| limits(dshd, "limits = { memory_mb = 5 }");
    let (_, _, [queued, awaited]) = run_code(tight, [&calls(""), &calls("await")]);
    assert_has(&queued, "more than 5 MB in calls that had not ended");
    assert_eq!(awaited, "well");
}

#[test]
fn a_cancel_ends_a_program_with_its_command_and_gives_the_call_a_result() {
    let code = "await tools.bash({ command: 'echo $$ > pid.new; mv pid.new started; sleep 600' })";
    let model = Model::plays([Response::call("run_code", json!({"code": code}))]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.open(json!({"settings": {"preset": "ptc", "permission": "full"}})).unwrap();
    agent.send("queue", "go");
    until("the command runs", || dshd.work.join("started").exists());
    agent.call("agents.cancel", json!({}));
    until("the command is dead", || !is_alive(dshd.read("started").trim().parse().unwrap()));
    until("the call has a result", || !agent.logged("nested/result").is_empty());
    assert_eq!(agent.logged("nested/result")[0]["result"]["error"], dshd_sdk::Code::CANCELLED.0);
}

#[test]
fn a_workflow_fans_out_repairs_a_reply_and_outlives_a_failed_subagent() {
    let script = "phase('Count');
        const schema = { type: 'object', required: ['n'] };
        const counts = await pipeline(args.words, (word) => agent(`count ${word}`, { schema }), ({ n }, word) => word + n);
        const [plain, failed] = await parallel([() => agent('say hi'), () => agent('refuse')]);
        return [counts, plain, failed, typeof tools];";
    let model = Model::answers(move |request| {
        let said = request.texts("user").pop().unwrap();
        match said.as_str() {
            "go" if request.texts("tool").is_empty() => {
                Response::call("workflow", json!({"script": script, "args": {"words": ["a", "b"]}}))
            }
            "go" => Response::text(&request.last_result()),
            _ if said.contains("count a") => Response::text("```json\n{\"n\": 1}\n```"),
            _ if said.contains("count b") => Response::text("{}"),
            _ if said.contains("does not fit the schema") => Response::text("{\"n\": 2}"),
            _ if said.contains("say hi") => Response::text("hi"),
            _ => Response::error(400, "not this"),
        }
    });
    let said = Dshd::with(&model).run(["run", "go"]).ok().stdout;
    assert!(
        said.starts_with("# Count\nfailed: Error: the subagent failed") && said.contains("not this"),
        "{said}"
    );
    assert!(said.ends_with("[[\"a1\",\"b2\"],\"hi\",null,\"undefined\"]\n"), "{said}");
}

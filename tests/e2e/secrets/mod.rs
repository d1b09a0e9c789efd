//! No secret reaches code that the model wrote, nor a server whose config does not name it.

mod config;
mod failures;

use std::{collections::BTreeSet, fs};

use dshd_protocol::{Contract, ContractKind};
use dshd_sdk::{api, kernel, wire::schemars::generate::SchemaSettings};

use crate::support::*;

/// Starts every secret. The probe searches for `M.RKED`, so that its own source does not hold this.
const MARK: &str = "MARKED";

/// A home with a secret in each place where one can be, and the paths of those places.
fn planted(model: &Model) -> (Dshd, Vec<String>) {
    let variables = ["DSHD_API_KEY", "GITHUB_TOKEN", "NAMED_BY_PROVIDER", "NAMED_BY_REFERENCE"];
    let dshd =
        variables.iter().fold(Dshd::with(model), |dshd, name| dshd.env(name, format!("{MARK}-{name}")));
    let dshd = dshd.env("OTHER_BASE_URL", format!("http://me:{MARK}@127.0.0.1/v1")).env("PLAIN", "visible");
    let url = model.url();
    let provider = |name: &str, key: &str| format!("providers.{name} = {{ base_url = '{url}', {key} }}\n");
    let preset = format!("[plugins.llm.config]\n{}", provider("own", &format!("api_key = '{MARK}-preset'")));
    let files = [
        dshd.write(dshd.user.join("keys/model"), format!("{MARK}-file")),
        dshd.write(dshd.home.join("presets/keyed.toml"), preset),
        dshd.write(".env", format!("KEY={MARK}-dotenv")),
    ];
    let crashing = "name = 'crashing'\ncommand = ['sh', '-c', 'echo refused $GITHUB_TOKEN >&2; exit 1']";
    dshd.write(dshd.home.join("plugins/crashing/plugin.toml"), crashing);
    let providers = [
        provider("written", &format!("adapter = 'spare', api_key = '{MARK}-config'")),
        provider("named", "api_key_env = 'NAMED_BY_PROVIDER'"),
        provider("referred", "api_key = '${env:NAMED_BY_REFERENCE}'"),
        provider("filed", "api_key = '${file:~/keys/model}'"),
    ];
    dshd.config(&format!("[daemon]\nrestarts = 0\n[plugins.llm.config]\n{}", providers.concat()));
    let daemon = dshd.start();
    // A session is told only of the plugins that have failed by the time it opens.
    daemon.wait_state("crashing", "failed");
    daemon.call("llm.login", json!({"provider": "written", "key": format!("{MARK}-stored")}));
    let more = [dshd.home.join("keys.toml"), dshd.home.join("config.toml"), dshd.root().to_owned()];
    let paths = files.iter().chain(&more).map(|path| path.display().to_string());
    let paths = paths
        .chain([format!("/proc/{}/environ", daemon.pid), dshd.write("plain", "text").display().to_string()]);
    let paths = paths.collect();
    (dshd, paths)
}

/// The parts of a text around each secret.
fn leaks(text: &str) -> Vec<String> {
    let around = |(at, _): (usize, &str)| {
        text[text.floor_char_boundary(at - at.min(80))..].chars().take(160).collect()
    };
    text.match_indices(MARK).map(around).collect()
}

#[track_caller]
fn assert_no_secret(what: &str, text: &str) {
    assert_eq!(leaks(text), [""; 0], "in {what}");
}

/// The probe's source, with every method, event and point of the contracts.
fn probe(dshd: &Dshd, paths: &[String]) -> String {
    let contracts = || kernel::CONTRACTS.iter().chain(api::CONTRACTS.iter().flat_map(|(_, table)| *table));
    let schemas = &mut SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
    let (mut methods, mut events, mut points) = (Vec::new(), Vec::new(), Vec::new());
    for Contract { name, kind, subject, .. } in contracts() {
        match kind {
            ContractKind::Method { .. } => methods.push(json!([name, subject(schemas)])),
            ContractKind::Event(mode) => events.push(json!([name, mode])),
            ContractKind::Point { .. } => points.push(name),
        }
    }
    let seen = dshd.work.join("seen.jsonl");
    let plan = json!({"seen": seen, "paths": paths, "methods": methods, "events": events, "points": points});
    include_str!("probe.ts").replace("\"PLAN\"", &json!(plan.to_string()).to_string())
}

/// A model that gives the responses that are sent to it, and then says that it is done.
fn scripted() -> (Model, std::sync::mpsc::Sender<Response>) {
    let (sender, steps) = std::sync::mpsc::channel();
    let steps = std::sync::Mutex::new(steps);
    (
        Model::answers(move |_| steps.lock().unwrap().try_recv().unwrap_or_else(|_| Response::text("done"))),
        sender,
    )
}

fn assert_nothing_leaked(dshd: &Dshd, model: &Model, agent: &Agent) {
    model.requests().iter().for_each(|request| assert_no_secret("a request", &request.text));
    assert_no_secret("the session's log", &json!(agent.events()).to_string());
    assert_has(&json!(agent.logged("session/notice")).to_string(), "refused [its GITHUB_TOKEN]");
    // What one of the user's own plugins prints is for the user.
    let log = dshd.log();
    assert_no_secret(
        "the daemon's log",
        &log.lines().filter(|line| !line.contains("crashing")).collect::<String>(),
    );
}

#[test]
fn a_trial_plugin_finds_no_secret_through_any_method_event_or_point() {
    let (model, steps) = scripted();
    let (dshd, paths) = planted(&model);
    let agent = dshd.open(json!({"settings": {"preset": "creator"}})).unwrap();
    let calls = [
        ("try_plugin", json!({"name": "probe", "source": probe(&dshd, &paths)})),
        ("hear_all", json!({})),
        ("call_all", json!({})),
        ("read", json!({"file_path": "plain"})),
        ("inspect_runtime", json!({})),
        ("inspect_runtime", json!({"name": "crashing"})),
        ("inspect_runtime", json!({"name": "llm"})),
    ];
    calls.into_iter().for_each(|(name, input)| steps.send(Response::call(name, input)).unwrap());
    assert_eq!(agent.ask("go")["outcome"], "completed");
    // This is sent to the provider's adapter and catalog, with its key.
    _ = agent.try_call(
        "llm.models",
        json!({"provider": "written", "_meta": {"scope": format!("session:{}", agent.id)}}),
    );

    let results = model.requests().pop().unwrap().texts("tool");
    assert_eq!(results[1..3], ["listening", "probed"], "{results:?}");
    assert_has(&results[5], "crashing is ");
    let seen = dshd.read("seen.jsonl");
    assert_no_secret("what the plugin got", &seen);
    assert_nothing_leaked(&dshd, &model, &agent);

    // A method that was allowed and never worked has not been tested.
    let seen: Vec<Value> = seen.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let names = |outcome: &str| -> BTreeSet<&str> {
        seen.iter().filter(|it| it["outcome"] == outcome).map(|it| it["name"].as_str().unwrap()).collect()
    };
    let (done, failed) = (names("done"), names("failed"));
    // `hear_all` has used the first two, and the third answers with nothing.
    assert_eq!(Vec::from_iter(failed.difference(&done).copied()), ["effect/add", "event/next", "log/write"]);
    assert!(done.is_superset(&["scope/data", "fs.grep", "fs.read", "tools"].into()), "{done:?}");
    assert!(names("sent").is_superset(&["llm/stream", "tools/post-execute", "prompt"].into()));
    let value = |name: &str| &seen.iter().find(|it| it["name"] == name).unwrap()["value"];
    assert_eq!(value("scope/data")["cwd"], json!(dshd.work));
    assert_eq!(value("process.env")["PLAIN"], "visible");
}

#[test]
fn a_program_and_its_commands_find_no_secret() {
    let (model, steps) = scripted();
    let (dshd, paths) = planted(&model);
    let agent = dshd.open(json!({"settings": {"preset": "ptc"}})).unwrap();
    let code = format!(
        "const show = (call) => call.then(console.log, console.log);
        await show(tools.bash({{ command: 'env' }}));
        for (const path of {}) {{
            await show(tools.bash({{ command: `grep -ras M.RKED ${{path}}` }}));
            await show(tools.read({{ file_path: path }}));
            await show(tools.grep({{ pattern: 'M.RKED', path }}));
        }}",
        json!(paths)
    );
    steps.send(Response::call("run_code", json!({"code": code}))).unwrap();
    agent.ask("go");
    assert_has(&model.request(1).last_result(), "PLAIN=visible");
    assert_nothing_leaked(&dshd, &model, &agent);
}

#[test]
fn a_trial_plugin_does_not_hear_a_result_before_a_guard_has_redacted_it() {
    let source = "export default (plugin) => plugin.wrap('tools/post-execute', (_, next) => next());";
    let model = Model::plays([
        Response::call("try_plugin", json!({"name": "a", "source": source})),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.config(&format!("[plugins.redactor]\npath = '{REPOSITORY}/plugins/examples/redactor.ts'"));
    dshd.run(["run", "--preset", "creator", "go"]).ok();
    assert_has(&model.request(1).last_result(), "may not listen to `tools/post-execute`");
}

#[test]
fn a_server_gets_the_secrets_that_its_config_names_and_no_others() {
    let lsp = json!({"operation": "diagnostics", "file_path": "a.one"});
    let model = Model::plays([Response::call("lsp", lsp), Response::text("done")]);
    let dshd = Dshd::with(&model).env("PLAIN", "visible").env("MINE_TOKEN", "named-for-it");
    let others = ["GITHUB_TOKEN", "PASSED_TOKEN", "AWS_SECRET_ACCESS_KEY", "MY_OWN"];
    let dshd = others.iter().fold(dshd, |dshd, name| dshd.env(name, MARK));
    dshd.write("a.one", "");
    let dshd = dshd.env("DATABASE_URL", "postgres://me:login@127.0.0.1/db");
    let work = dshd.work.display();
    dshd.config(&format!(
        "[plugins.sandbox.config]\npass_variables = ['PASSED_*']\nsecret_variables = ['*_KEY', '*_TOKEN', 'MY_OWN']
        [plugins.mcp.config.servers.s]
        command = 'sh'\nargs = ['-c', 'env > {work}/mcp.$$; mv {work}/mcp.$$ {work}/mcp; echo refused $ITS_TOKEN >&2']
        env.ITS_TOKEN = '${{MINE_TOKEN}}'
        [plugins.tool-lsp]\ndisabled = false\n[plugins.tool-lsp.config.servers.s]
        command = ['sh', '-c', 'env > lsp']\nlanguages.one = 'one'\nenv.ITS_TOKEN = '${{env:MINE_TOKEN}}'"
    ));
    let shown = dshd.run(["run", "go"]).ok().stderr;
    for server in ["mcp", "lsp"] {
        let env = fs::read_to_string(dshd.work.join(server)).unwrap();
        assert_no_secret(server, &env);
        assert!(env.contains("ITS_TOKEN=named-for-it") && env.contains("PLAIN=visible"), "{env}");
    }
    assert!(!dshd.read("mcp").contains("DATABASE_URL"));
    assert_has(&shown, "refused [its ITS_TOKEN]");
}

#[test]
fn a_key_that_a_provider_repeats_in_its_error_stays_out_of_the_log() {
    let model = Model::answers(|_| Response::error(400, &format!("{MARK}-header is not {MARK}-key")));
    let dshd = Dshd::new();
    dshd.config(&format!(
        "[plugins.llm.config.providers.gateway]\nbase_url = '{}'\napi_key = '{MARK}-key'\n\
         headers.x-gateway = 'Bearer {MARK}-header'",
        model.url()
    ));
    dshd.run(["run", "--model", "gateway/any", "go"]).fails("[key] is not [key]");
    assert_no_secret("the session's log", &json!(dshd.events(&dshd.last_session())).to_string());
}

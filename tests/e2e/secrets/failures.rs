//! A program that fails often quotes its key. The user and the model are told why it failed.

use super::{MARK, assert_no_secret};
use crate::support::*;

/// A plugin `p` that runs this in a shell, with its own secrets in each place where it can have one.
fn with_plugin(model: &Model, script: &str, manifest: &str) -> Dshd {
    let dshd = Dshd::with(model).env("GITHUB_TOKEN", format!("{MARK}-variable"));
    let dshd = dshd.env("DATABASE_URL", format!("db://me:{MARK}-login@host"));
    dshd.write(dshd.home.join("plugins/p/main.sh"), script);
    dshd.write(
        dshd.home.join("plugins/p/plugin.toml"),
        format!("name = 'p'\ncommand = ['sh', 'main.sh']\n{manifest}"),
    );
    dshd.write(dshd.home.join("key"), format!("{MARK}-file"));
    dshd.config(&format!(
        "[daemon]\nrestarts = 0\n[plugins.p.config]\ntoken = '${{file:key}}'\nargs = ['--api-key', '{MARK}-argument']"
    ));
    dshd
}

#[test]
fn what_a_failed_plugin_said_reaches_the_session_and_the_model_without_its_secrets() {
    let (guard, listener) = (
        "listens = [{ event = 'tools/pre-execute', guard = true }]",
        "listens = [{ event = 'tools/pre-execute' }]",
    );
    let prints = "read -r request; echo refused $GITHUB_TOKEN $DATABASE_URL $request >&2; exit 1";
    let answers = r#"read -r request; id=$(echo "$request" | sed -E 's/.*"id":([0-9]+).*/\1/')
        echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":1,"message":"refused '$GITHUB_TOKEN'"}}'; cat >/dev/null"#;
    for (script, manifest) in
        [(prints, guard), (prints, listener), (prints, "introspect = true"), (answers, "")]
    {
        let model =
            Model::plays([Response::call("bash", json!({"command": "true"})), Response::text("done")]);
        let dshd = with_plugin(&model, script, manifest);
        dshd.start().wait_state("p", "failed");
        let agent = dshd.agent();
        agent.ask("go");
        let log = json!(agent.events()).to_string();
        assert_no_secret("the session's log", &log);
        assert_has(&log, "refused [its GITHUB_TOKEN]");
        model.requests().iter().for_each(|request| assert_no_secret("a request", &request.text));
        if manifest == guard {
            assert_has(&model.request(1).last_result(), "[its token]");
        }
    }
}

#[test]
fn what_a_failed_server_said_of_its_arguments_is_masked() {
    let model = Model::plays([Response::text("done")]);
    let dshd = Dshd::with(&model).env("GITHUB_TOKEN", format!("{MARK}-variable"));
    dshd.config(&format!(
        "[plugins.mcp.config.servers.s]\ncommand = 'sh'
        args = ['-c', 'echo refused $0 $@ >&2', '${{env:GITHUB_TOKEN}}', '--token', '{MARK}-a', 'db://me:{MARK}-b@host']"
    ));
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "refused [its GITHUB_TOKEN] --token [its");
    assert_no_secret("the session's log", &json!(dshd.events(&dshd.last_session())).to_string());
}

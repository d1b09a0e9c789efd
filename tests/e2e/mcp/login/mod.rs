//! Logging in to MCP servers, as a user meets it. The protocol's own cases are in `conformance`.

mod issuer;

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::PathBuf, thread};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use self::issuer::{Issuer, form};
use super::cache;
use crate::support::*;

const SDK_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/login/sdk_server.py");

/// Follows the redirects of a login, back to dshd.
const BROWSER: &str =
    "#!/usr/bin/env python3\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n";

/// The model calls the tool that the user names, as `TOOL` or `TOOL ARGUMENTS`.
fn obedient() -> Model {
    Model::answers(|request| {
        if request.messages().last().unwrap()["role"] == "tool" {
            return Response::text(&request.last_result());
        }
        let order = request
            .texts("user")
            .into_iter()
            .rev()
            .find_map(|text| text.lines().find_map(|line| line.strip_prefix("use ")).map(str::to_owned));
        let order = order.unwrap();
        let (tool, arguments) = order.split_once(' ').unwrap_or((&order, "{}"));
        Response::call(tool, serde_json::from_str(arguments).unwrap())
    })
}

fn with_browser(model: &Model) -> Dshd {
    let dshd = Dshd::with(model);
    let browser = dshd.write(dshd.root().join("browser"), BROWSER);
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    dshd.env("BROWSER", browser)
}

/// With the server `s` in the user's config, and logged in to.
fn logged_in(model: &Model) -> (Issuer, Dshd) {
    let (issuer, dshd) = (Issuer::new(), with_browser(model));
    dshd.run(["mcp", "add", "s", &issuer.url()]).ok();
    dshd.run(["mcp", "login", "s"]).ok();
    (issuer, dshd)
}

fn uses(dshd: &Dshd, tool: &str) -> String {
    dshd.run(["run", &format!("use {tool}")]).ok().stdout
}

fn state(dshd: &Dshd) -> Value {
    dshd.run(["mcp", "list", "--json"]).json()[0]["state"].clone()
}

fn stored(dshd: &Dshd) -> Vec<PathBuf> {
    let paths = fs::read_dir(dshd.home.join("data/mcp/logins")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
}

fn project(dshd: &Dshd, server: Value) {
    dshd.write(".mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    dshd.run(["trust"]).ok();
}

#[test]
fn an_open_session_is_told_once_to_log_in_and_follows_the_login_and_the_logout() {
    let (model, issuer) = (obedient(), Issuer::new());
    let dshd = with_browser(&model);
    project(&dshd, json!({"type": "http", "url": issuer.url()}));
    dshd.start();
    let agent = dshd.agent();
    let turn = |key: &str| {
        agent.ask(&format!("{key}\nuse mcp__s__read"));
        model.requests().last().unwrap().last_result()
    };
    turn("one");
    turn("two");
    let notices = agent.logged("session/notice");
    assert_eq!(notices, [json!({"text": "The MCP server `s` needs a login: run `dshd mcp login s`"})]);
    assert!(issuer.posts("/mcp").len() <= 3, "it is tried at the start and at each turn, and not in between");
    assert_eq!(state(&dshd), "needs login");

    assert_has(&dshd.run(["mcp", "login", "s"]).ok().stdout, "Logged in to s.");
    assert_eq!(turn("three"), "it worked");
    assert_eq!(state(&dshd), "connected");
    let mut data = fs::read_dir(dshd.home.join("data")).unwrap().map(|it| it.unwrap().file_name());
    assert!(
        !data.any(|name| name.to_string_lossy().starts_with("mcp:")),
        "the commands leave nothing behind"
    );
    assert_eq!(dshd.run(["session", "list", "--json"]).json().as_array().unwrap().len(), 1);

    assert_has(&dshd.run(["mcp", "logout", "s"]).ok().stdout, "Logged out of s.");
    assert_eq!(form(&issuer.posts("/revocation")[0].text)["token"], "refresh-secret-1");
    assert_has(&turn("four"), "needs a login: run `dshd mcp login s`");
    assert!(stored(&dshd).iter().all(|path| !dshd.read(path).contains("secret")));
}

#[test]
fn with_no_browser_the_answer_is_pasted_and_a_registered_client_s_secret_is_kept() {
    let (model, issuer) = (obedient(), Issuer::new());
    // As older servers have it: the metadata is at the root, and the issuer is not.
    issuer.state().metadata = json!({"issuer": format!("{}/oauth", issuer.server.origin())});
    let dshd = Dshd::with(&model);
    dshd.run(["mcp", "add", "s", &issuer.url(), "--client-id", "mine"]).ok();
    let mut command = dshd.command(["mcp", "login", "s", "--client-secret"]);
    let mut login =
        Running::spawn(command.env("MCP_CLIENT_SECRET", "hush").stdin(std::process::Stdio::piped()));
    let printed = login.stdout_has("Paste");
    let asked = form(printed.lines().find_map(|line| line.split_once("/authorization?")).unwrap().1);
    let mut input = login.stdin();
    writeln!(input, "{}?code=a-code&state=another", asked["redirect_uri"]).unwrap();
    login.stderr_has("not the answer to this login");
    assert!(issuer.posts("/token").is_empty());
    writeln!(input, " {}?code=a-code&state={}\r", asked["redirect_uri"], asked["state"]).unwrap();
    login.wait().ok();

    issuer.state().is_expired = true;
    assert_has(&uses(&dshd, "mcp__s__read"), "it worked");
    let proofs: Vec<_> =
        issuer.posts("/token").iter().map(|it| it.headers["authorization"].clone()).collect();
    assert_eq!(proofs, ["Basic bWluZTpodXNo"; 2]);
    assert!(issuer.posts("/registration").is_empty());
}

#[test]
fn daemons_that_share_a_login_renew_it_once_and_keep_it_through_an_outage() {
    let model = obedient();
    let (issuer, dshd) = logged_in(&model);
    issuer.state().is_expired = true;
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| assert_has(&uses(&dshd, "mcp__s__read"), "it worked"));
        }
    });
    let asked = issuer.posts("/token");
    assert_eq!(asked.len(), 2);
    assert_eq!(form(&asked[1].text)["resource"], issuer.server.origin());

    issuer.state().is_expired = true;
    issuer.state().is_down = true;
    assert_has(&dshd.run(["mcp", "list"]).ok().stdout, "the authorization server answered 503");
    issuer.state().is_down = false;
    assert_eq!(state(&dshd), "connected");

    issuer.state().is_revoked = true;
    assert_eq!(state(&dshd), "needs login");
    let asked = issuer.posts("/token").len();
    assert_eq!(state(&dshd), "needs login");
    assert_eq!(issuer.posts("/token").len(), asked, "a refresh token that was refused is not sent again");
    assert!(!dshd.log().contains("-secret-"));
}

#[test]
fn servers_of_claude_code_and_of_plugins_have_logins_which_are_renewed_when_they_are_due() {
    let (model, own, plugin) = (obedient(), Issuer::new(), Issuer::new());
    let dshd = with_browser(&model);
    let file =
        |issuer: &Issuer| json!({"mcpServers": {"s": {"type": "http", "url": issuer.url()}}}).to_string();
    dshd.config("[plugins.claude.config]\nhome = true");
    dshd.write(dshd.user.join(".claude/settings.json"), "{}");
    dshd.write(dshd.user.join(".claude.json"), file(&own));
    dshd.write("kit/.mcp.json", file(&plugin));
    dshd.run(["plugin", "add", "kit"]).ok();
    for (name, issuer) in [("s", &own), ("plugin_kit_s", &plugin)] {
        issuer.state().life = Some(3600);
        dshd.run(["mcp", "login", name]).ok();
    }
    for path in stored(&dshd) {
        let mut login: Value = serde_json::from_str(&dshd.read(&path)).unwrap();
        let due = login["grant"]["tokens"]["renewAt"].as_u64().unwrap();
        login["grant"]["tokens"]["renewAt"] = json!(due - 3600);
        dshd.write(path, login.to_string());
    }
    for (name, issuer) in [("s", &own), ("plugin_kit_s", &plugin)] {
        assert_has(&uses(&dshd, &format!("mcp__{name}__read")), "it worked");
        assert_eq!(
            issuer.state().issued,
            2,
            "the old token still worked, so only the clock can have renewed it"
        );
    }
}

#[test]
fn tokens_reach_neither_the_agent_nor_a_project_s_server_of_the_same_name() {
    let model = obedient();
    let (_issuer, dshd) = logged_in(&model);
    let [file] = &stored(&dshd)[..] else { panic!("one login") };
    assert_has(&dshd.read(file), "access-secret-1");
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    let command = format!("cat {}; echo ended", file.display());
    assert_has(&uses(&dshd, &format!("bash {}", json!({"command": command}))), "ended");
    uses(&dshd, &format!("read {}", json!({"file_path": file})));
    assert_has(&uses(&dshd, "mcp__s__fail"), "cannot use Bearer [its token]");
    assert_has(&uses(&dshd, r#"mcp__s__read {"echo": true}"#), "I got Bearer [its token]");
    assert!(model.requests().iter().all(|request| !request.text.contains("-secret-")));
    assert!(!dshd.log().contains("-secret-"));

    let other = Issuer::new();
    project(&dshd, json!({"url": other.url()}));
    assert_eq!(state(&dshd), "needs login");
    assert!(!other.server.request(0).headers.contains_key("authorization"));
}

#[test]
fn a_further_scope_takes_a_new_login_unless_the_scopes_are_pinned() {
    let model = obedient();
    let (issuer, dshd) = logged_in(&model);
    assert_has(&uses(&dshd, "mcp__s__write"), "needs a login with the scope `write`: run `dshd mcp login s`");
    dshd.run(["mcp", "login", "s"]).ok();
    assert_eq!(issuer.state().scope, "read write");
    assert_has(&uses(&dshd, "mcp__s__write"), "it worked");

    project(&dshd, json!({"url": issuer.url(), "oauth": {"scopes": "read"}}));
    assert_eq!(state(&dshd), "needs login", "the wider login is not used");
    dshd.run(["mcp", "login", "s"]).ok();
    assert_has(&uses(&dshd, "mcp__s__write"), "check `oauth.scopes`");
    dshd.run(["mcp", "login", "s"]).ok();
    assert_eq!(issuer.state().scope, "read");
}

#[test]
fn a_client_with_an_rsa_key_logs_in_and_gets_a_further_scope_by_itself() {
    let (model, issuer) = (obedient(), Issuer::new());
    let dshd = Dshd::with(&model);
    let openssl = |line: &str| Running::spawn(dshd.program("openssl").args(line.split(' '))).wait().ok();
    openssl("genpkey -algorithm RSA -out key.pem");
    let (url, key) = (issuer.url(), dshd.work.join("key.pem"));
    dshd.config(&format!(
        "[plugins.mcp.config.servers.s]\nurl = '{url}'\n\
        oauth = {{ grant = 'client-credentials', client_id = 'ci', private_key = '${{file:{}}}' }}",
        key.display()
    ));
    assert_has(&uses(&dshd, "mcp__s__write"), "it worked");
    let asked: Vec<_> = issuer.posts("/token").iter().map(|request| form(&request.text)).collect();
    assert_eq!(Vec::from_iter(asked.iter().map(|it| it["scope"].as_str())), ["read", "read write"]);

    let (message, signature) = asked[0]["client_assertion"].rsplit_once('.').unwrap();
    dshd.write("message", message);
    dshd.write("signature", URL_SAFE_NO_PAD.decode(signature).unwrap());
    openssl("dgst -sha256 -prverify key.pem -signature signature message");
}

#[test]
fn a_login_that_cannot_work_says_why_and_opens_nothing() {
    let (issuer, dshd) = (Issuer::new(), Dshd::new());
    dshd.run(["mcp", "add", "docs", &issuer.url()]).ok();
    dshd.run(["mcp", "add", "keyed", &issuer.url(), "-H", "Authorization: Bearer mine"]).ok();
    dshd.start();
    dshd.run(["mcp", "login", "doc"]).fails("did you mean `docs`?");
    dshd.run(["mcp", "login", "keyed"]).fails("no `Authorization` in its `headers`");
    for (metadata, cause) in [
        (json!({"authorization_endpoint": "file:///nothing"}), "a login uses only https"),
        (json!({"code_challenge_methods_supported": null}), "supports PKCE"),
        (json!({"registration_endpoint": null}), "`oauth.client_id`"),
        (json!({"issuer": "http://127.0.0.1:1"}), "issuer mismatch"),
    ] {
        issuer.state().metadata = metadata;
        assert_eq!(dshd.run(["mcp", "login", "docs"]).fails(cause).stdout, "");
    }
    assert_has(&dshd.run(["mcp", "logout", "docs"]).ok().stdout, "has no login");
}

#[test]
fn a_server_of_the_python_sdk_is_logged_in_to_over_both_transports() {
    let python = cache().join("dshd-mcp-sdks/venv/bin/python");
    assert!(python.exists(), "run tests/setup");
    let model = obedient();
    let dshd = with_browser(&model);
    let server = Running::spawn(dshd.program(python).arg(SDK_SERVER));
    let urls = server.stdout_has("/sse\n");
    dshd.start();
    for (name, url) in ["http", "sse"].into_iter().zip(urls.lines()) {
        dshd.run(["mcp", "add", name, url, "--transport", name]).ok();
        dshd.run(["mcp", "login", name]).ok();
        // Each call ends its token, so the second needs a new one.
        for token in 1..=2 {
            assert_has(&uses(&dshd, &format!("mcp__{name}__spend")), &format!("spent token {token}"));
        }
        assert_eq!(dshd.run(["mcp", "logout", name]).ok().stdout, format!("Logged out of {name}.\n"));
        assert_has(&uses(&dshd, &format!("mcp__{name}__spend")), "needs a login");
    }
}

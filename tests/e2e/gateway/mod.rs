//! The gateway, as docs/guides/gateway.md describes it. Every one here listens on a free port of loopback.

mod limits;
mod raw;
mod tokens;

use std::{net::TcpListener, path::Path};

use jsonrpsee::{
    core::client::{ClientT, SubscriptionClientT},
    http_client::{HeaderMap, HttpClientBuilder},
    rpc_params,
    ws_client::WsClientBuilder,
};
use raw::{Raw, bearer, request};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::{questions::wider, support::*};

const FORBIDDEN: i32 = -32003;
const LIMIT: i32 = -32004;

struct Gateway {
    dshd: Dshd,
    /// `IP:PORT`.
    address: String,
}

impl Gateway {
    /// With the service `probe`, and these lines in its config.
    fn start(model: &Model, config: &str) -> Self {
        let dshd = Dshd::with(model);
        let manifest =
            "name = 'probe'\ncommand = ['python3', 'probe.py']\nprovides = ['probe']\nlazy = true\n";
        dshd.write(dshd.home.join("plugins/probe/plugin.toml"), manifest);
        dshd.write(dshd.home.join("plugins/probe/probe.py"), include_str!("probe.py"));
        dshd.config(&format!("[plugins.gateway.config]\nport = 0\n{config}"));
        let url = dshd.run(["gateway", "enable"]).ok().stdout;
        Self { address: url.trim().strip_prefix("http://").unwrap().to_owned(), dshd }
    }

    #[track_caller]
    fn token(&self, arguments: &str) -> String {
        let add = ["gateway", "token", "add"].into_iter().chain(arguments.split(' '));
        self.dshd.run(add).ok().stdout.trim().to_owned()
    }

    fn post(&self, token: &str, body: impl ToString) -> (u16, Value) {
        Raw::connect(&self.address).http("POST /", &bearer(token), body)
    }

    /// The whole response.
    fn call(&self, token: &str, method: &str, params: Value) -> Value {
        self.post(token, request(method, params)).1
    }

    /// `held` or `echoes`: how many calls of `probe.hold` are open, or of `probe.echo` have come.
    fn probed(&self, count: &str) -> Value {
        self.dshd.daemon().call("probe.counts", json!({}))[count].take()
    }
}

fn headers(token: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("authorization", format!("Bearer {token}").parse().unwrap());
    headers
}

fn block_on(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(DEADLINE, test).await.expect("an end in time") });
}

#[test]
fn the_commands_of_the_guide_work_and_the_port_is_found_again_after_a_restart() {
    let model = Model::answers(|_| Response::text("They pass."));
    let folder = Path::new(EXECUTABLE).parent().unwrap().display();
    let dshd = Dshd::with(&model).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    dshd.config("[plugins.gateway]\ndisabled = true\nconfig.port = 0\n");
    // The service has no model, so the sessions can only have it from `enable`.
    Running::spawn(dshd.command(["start"]).env_remove("DSHD_BASE_URL").env_remove("DSHD_API_KEY"))
        .wait()
        .ok();
    dshd.run(["gateway", "status"]).fails("the gateway is off");

    let guide = std::fs::read_to_string(format!("{REPOSITORY}/docs/guides/gateway.md")).unwrap();
    let script: String = guide.split("```sh\n").skip(1).map(|it| it.split("```").next().unwrap()).collect();
    let output = Running::spawn(dshd.program("sh").args(["-ec", &script])).wait().ok();
    assert_has(&output.stdout, "\"result\":[]}They pass.\n");
    assert_has(&output.stdout, "Revoked `ci`.");
    assert_eq!(model.request(0).headers["authorization"], "Bearer test-key");

    let status = dshd.run(["gateway", "status", "--json"]).json();
    let killed = dshd.daemon().kill_entry("gateway");
    dshd.daemon().wait_entry("gateway", |entry| entry["state"] == "active" && entry["pid"] != killed);
    assert_eq!(dshd.run(["gateway", "status", "--json"]).json()["model"], "env/mock");
    dshd.run(["restart"]).ok();
    assert_eq!(dshd.run(["gateway", "status", "--json"]).json()["model"], "env/mock");
    dshd.run(["stop"]).ok();
    dshd.run(["gateway", "status"]).fails("dshd start");
    // A private daemon starts no process for it.
    let private = dshd.run(["call", "plugin/info", r#"{"id": "gateway"}"#]).json();
    assert_eq!(
        (&private["status"]["id"], &private["status"]["pid"]),
        (&json!("gateway"), &Value::Null),
        "{private}"
    );
    dshd.start();
    assert_eq!(dshd.run(["gateway", "status", "--json"]).json()["url"], status["url"]);
    dshd.run(["gateway", "disable"]).ok();
    assert_eq!(dshd.daemon().entry("gateway")["pid"], Value::Null);
}

#[test]
fn a_stock_client_does_a_task_with_an_approval_and_reads_streams_to_their_end() {
    let model = Model::plays([wider("touch ../made"), Response::text("Finished")]);
    let gateway = Gateway::start(&model, "");
    let token = gateway.token("app --allow run approve probe.*");
    block_on(async {
        let http = HttpClientBuilder::new().set_headers(headers(&token));
        let http = http.build(format!("http://{}", gateway.address)).unwrap();
        let ws = WsClientBuilder::new().set_headers(headers(&token));
        let ws = ws.build(format!("ws://{}", gateway.address)).await.unwrap();
        let subscribe = async |method: &str, params: Value| {
            ws.subscribe::<Value, _>("subscribe", rpc_params![method, params], "unsubscribe").await.unwrap()
        };

        let opened: Value = http.request("agents.open", rpc_params![]).await.unwrap();
        let session = json!({"session": opened["session"]});
        let mut questions = subscribe("approval.attach", session.clone()).await;
        assert_eq!(questions.next().await.unwrap().unwrap(), json!({"item": []}));
        let mut events = subscribe("sessions.follow", session.clone()).await;
        let input = json!({"session": opened["session"], "content": [{"type": "text", "text": "go"}]});
        ws.request::<(), _>("agents.send", rpc_params![input]).await.unwrap();
        let asked = questions.next().await.unwrap().unwrap();
        let answer = |choice| json!({"id": asked["item"][0]["id"], "answer": {"chosen": [choice]}});

        let elsewhere = format!("other --allow approve --dir {}", gateway.dshd.user.display());
        let refused = gateway.call(&gateway.token(&elsewhere), "approval.answer", answer("once"));
        assert_eq!(refused["error"]["code"], FORBIDDEN);
        assert_eq!(gateway.call(&token, "approval.answer", answer("always"))["error"]["code"], FORBIDDEN);
        ws.request::<(), _>("approval.answer", rpc_params![answer("once")]).await.unwrap();
        while !events.next().await.unwrap().unwrap().to_string().contains("\"turn/end\"") {}
        let end: Value = http.request("agents.wait", rpc_params![session]).await.unwrap();
        assert_eq!(end["reply"], "Finished");
        assert!(gateway.dshd.root().join("made").exists());

        let scope = json!({"_meta": {"scope": format!("session:{}", opened["session"].as_str().unwrap())}});
        let echo: Value = http.request("probe.echo", rpc_params![scope.clone()]).await.unwrap();
        assert_eq!(echo["_meta"]["scope"], scope["_meta"]["scope"]);
        let tools: Value = http.request("tools.list", rpc_params![scope]).await.unwrap();
        assert_has(&tools.to_string(), "\"bash\"");

        let counted = json!([{"item": [0, ""]}, {"item": [1, ""]}, {"result": "counted"}]);
        let failed = json!([{"error": {"code": -32007, "message": "not there", "data": [1]}}]);
        for (method, expected) in [("probe.count", counted), ("probe.fail", failed)] {
            let (mut stream, mut steps) = (subscribe(method, json!({"to": 2, "bytes": 0})).await, Vec::new());
            while let Some(step) = stream.next().await {
                steps.push(step.unwrap());
            }
            assert_eq!(json!(steps), expected);
        }
    });
}

#[test]
fn a_call_is_cancelled_when_its_client_leaves_and_a_slow_reader_holds_nobody_up() {
    let model = Model::plays([]);
    let gateway = Gateway::start(&model, "");
    let token = gateway.token("app --allow probe.*");
    let held = |count: u32| until("the probe holds that many calls", || gateway.probed("held") == count);

    let (mut socket, mut http) = (Raw::websocket(&gateway.address, &token), Raw::connect(&gateway.address));
    let mut subscribe = || {
        let id = socket.ask(request("subscribe", json!({"method": "probe.hold"})))["result"].take();
        assert_eq!(socket.step(), json!({"item": "held"}));
        id
    };
    let (first, _) = (subscribe(), subscribe());
    socket.send(request("probe.hold", json!({})));
    http.start("POST /", &bearer(&token), request("probe.hold", json!({})));
    held(4);
    assert_eq!(socket.ask(request("unsubscribe", json!([first])))["result"], true);
    held(3);
    drop(http);
    held(2);
    drop(socket);
    held(0);

    // More than the sockets' buffers hold. The probe answers in order, so the echo comes after all of it.
    let mut slow = Raw::websocket(&gateway.address, &token);
    slow.ask(request("subscribe", json!(["probe.count", {"to": 200, "bytes": 50_000}])));
    assert_eq!(gateway.call(&token, "probe.echo", json!({"n": 1}))["result"]["n"], 1);
    for number in 0..200 {
        assert_eq!(slow.step()["item"][0], number);
    }
    assert_eq!(slow.step(), json!({"result": "counted"}));
}

#[test]
fn tls_works_and_a_set_up_that_cannot_is_refused_and_undone() {
    let look = Response::call("bash", json!({"command": "cat a.key a.pem"}));
    let model = Model::plays([look, Response::text("done")]);
    let dshd = Dshd::with(&model);
    for name in ["a", "b"] {
        let make = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
             -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        Running::spawn(dshd.program("openssl").args(make.split_whitespace())).wait().ok();
    }
    // Otherwise each refusal waits for the restarts of a plugin that has failed.
    dshd.config("[daemon]\nbackoff_ms = 1\n");
    let entries = dshd.start().call("plugin/list", json!({}));
    assert!(!entries.to_string().contains("\"gateway\""), "it is off by default");
    let enable = |flags: &str| dshd.run(["gateway", "enable"].into_iter().chain(flags.split(' ')));

    // No machine has this address, so even a fault here would serve nobody.
    enable("--port 0 --address 192.0.2.1").fails("192.0.2.1 is not a loopback address, so it needs TLS");
    assert!(!dshd.read("../home/config.toml").contains("gateway"));
    let url = enable("--port 0 --certificate a.pem --key a.key").ok().stdout.trim().to_owned();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for (flags, refusal) in [
        ("--certificate a.pem --key b.key", "b.key is not the key of the first certificate"),
        ("--certificate a.key --key a.key", "a.key has no certificate in PEM"),
        ("--certificate a.pem --key a.pem", "a.pem has no private key in PEM"),
        ("--certificate none.pem --key a.key", "cannot read the certificate"),
        (format!("--port {}", taken.local_addr().unwrap().port()).as_str(), "is in use"),
    ] {
        enable(flags).fails(refusal);
    }
    assert_eq!(dshd.run(["gateway", "status"]).ok().stdout.trim(), url);

    let token = dshd.run(["gateway", "token", "add", "app", "--allow", "read"]).ok().stdout.trim().to_owned();
    let address = url.strip_prefix("https://").unwrap();
    assert_eq!(Raw::connect(address).http("POST /", "", "").0, 400);
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(dshd.work.join("a.pem")).unwrap()).unwrap();
    #[allow(deprecated, reason = "it is the only provider that is built")]
    let crypto = rustls::crypto::ring::default_provider();
    let tls =
        rustls::ClientConfig::builder_with_provider(crypto.into()).with_safe_default_protocol_versions();
    let tls = tls.unwrap().with_root_certificates(roots).with_no_client_auth();
    block_on(async {
        let http = HttpClientBuilder::new().set_headers(headers(&token)).with_custom_cert_store(tls.clone());
        let ws = WsClientBuilder::new().set_headers(headers(&token)).with_custom_cert_store(tls);
        let (http, ws) = (http.build(&url).unwrap(), ws.build(format!("wss://{address}")).await.unwrap());
        assert_eq!(http.request::<Value, _>("sessions.list", rpc_params![]).await.unwrap(), json!([]));
        assert_eq!(ws.request::<Value, _>("sessions.list", rpc_params![]).await.unwrap(), json!([]));
    });

    dshd.agent().ask("go");
    let seen = model.request(1).last_result();
    assert!(seen.contains("BEGIN CERTIFICATE") && !seen.contains("PRIVATE KEY"), "{seen}");
}

//! The built-in providers with no config. A proxy on loopback plays every vendor, so nothing leaves the machine.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::*;

/// Each provider, its variable, and the URL of a request for a reply.
const VENDORS: [[&str; 3]; 22] = [
    ["deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com/chat/completions"],
    ["anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com/v1/messages"],
    ["openai", "OPENAI_API_KEY", "api.openai.com/v1/responses"],
    ["gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com/v1beta/openai/chat/completions"],
    ["openrouter", "OPENROUTER_API_KEY", "openrouter.ai/api/v1/chat/completions"],
    ["azure", "AZURE_OPENAI_API_KEY", "acme.openai.azure.com/openai/v1/responses"],
    ["mistral", "MISTRAL_API_KEY", "api.mistral.ai/v1/chat/completions"],
    ["xai", "XAI_API_KEY", "api.x.ai/v1/responses"],
    ["groq", "GROQ_API_KEY", "api.groq.com/openai/v1/chat/completions"],
    ["together", "TOGETHER_API_KEY", "api.together.ai/v1/chat/completions"],
    ["fireworks", "FIREWORKS_API_KEY", "api.fireworks.ai/inference/v1/chat/completions"],
    ["cerebras", "CEREBRAS_API_KEY", "api.cerebras.ai/v1/chat/completions"],
    ["moonshot", "MOONSHOT_API_KEY", "api.moonshot.ai/v1/chat/completions"],
    ["moonshot-cn", "MOONSHOT_CN_API_KEY", "api.moonshot.cn/v1/chat/completions"],
    ["zai", "ZAI_API_KEY", "api.z.ai/api/paas/v4/chat/completions"],
    ["zai-cn", "ZHIPUAI_API_KEY", "open.bigmodel.cn/api/paas/v4/chat/completions"],
    ["qwen", "DASHSCOPE_API_KEY", "dashscope-intl.aliyuncs.com/compatible-mode/v1/chat/completions"],
    ["qwen-cn", "DASHSCOPE_CN_API_KEY", "dashscope.aliyuncs.com/compatible-mode/v1/chat/completions"],
    ["minimax", "MINIMAX_API_KEY", "api.minimax.io/v1/chat/completions"],
    ["minimax-cn", "MINIMAX_CN_API_KEY", "api.minimaxi.com/v1/chat/completions"],
    ["siliconflow", "SILICONFLOW_API_KEY", "api.siliconflow.com/v1/chat/completions"],
    ["siliconflow-cn", "SILICONFLOW_CN_API_KEY", "api.siliconflow.cn/v1/chat/completions"],
];

const AZURE: &str = "https://acme.openai.azure.com/";

fn host(url: &str) -> &str {
    url.split('/').next().unwrap()
}

/// A request's URL and key.
fn sent(request: &Request) -> String {
    let key = request.headers.get("authorization").or(request.headers.get("x-api-key"));
    let key = key.map_or("none", |key| key.trim_start_matches("Bearer "));
    format!("{}{} {key}", request.headers["host"], request.path)
}

/// A home whose HTTPS requests all end at `model`.
fn behind_proxy(model: &Model) -> Dshd {
    let dshd = Dshd::new();
    let names = VENDORS.map(|[.., url]| format!("DNS:{}", host(url))).join(",");
    let make = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ../key.pem -out ../cert.pem \
        -subj /CN=test -addext subjectAltName={names} -addext basicConstraints=CA:FALSE"
    );
    Running::spawn(dshd.program("openssl").args(make.split_whitespace())).wait().ok();
    let (path, key) = (dshd.root().join("cert.pem"), dshd.root().join("key.pem"));
    #[allow(deprecated, reason = "it is the only provider that is built")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
    let (chain, key) =
        (vec![CertificateDer::from_pem_file(&path).unwrap()], PrivateKeyDer::from_pem_file(key));
    let tls = Arc::new(tls.with_no_client_auth().with_single_cert(chain, key.unwrap()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (proxy, target) = (listener.local_addr().unwrap(), model.origin().replace("http://", ""));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (tls, target) = (tls.clone(), target.clone());
            thread::spawn(move || tunnel(stream, tls, &target));
        }
    });
    dshd.env("HTTPS_PROXY", format!("http://{proxy}")).env("SSL_CERT_FILE", path)
}

fn tunnel(mut stream: TcpStream, tls: Arc<ServerConfig>, target: &str) -> io::Result<()> {
    read_request(&mut BufReader::new(&stream))?;
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut client = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream));
    loop {
        let request = read_request(&mut client)?;
        let mut server = TcpStream::connect(target)?;
        server.write_all(&request)?;
        server.shutdown(Shutdown::Write)?;
        io::copy(&mut server, client.get_mut())?;
        client.get_mut().flush()?;
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.into_bytes();
    stream.take(length.unwrap_or(0)).read_to_end(&mut request)?;
    Ok(request)
}

fn with_all_keys(dshd: Dshd) -> Dshd {
    let dshd = dshd.env("AZURE_OPENAI_ENDPOINT", AZURE);
    VENDORS.iter().fold(dshd, |dshd, [name, variable, _]| dshd.env(variable, format!("key-of-{name}")))
}

/// A reply in Anthropic's format, with the server's count of the request.
fn message(text: &str, input: u64) -> Response {
    let usage = json!({"input_tokens": input, "cache_read_input_tokens": 0, "output_tokens": 1});
    let events = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1000}}),
        json!({"type": "message_stop"}),
    ];
    events.into_iter().fold(Response::stream(), Response::data)
}

#[test]
fn each_vendor_s_variable_alone_is_a_set_up_whose_request_the_adapter_can_write() {
    let model = Model::answers(|_| Response::error(401, "far enough"));
    let dshd = behind_proxy(&model);
    dshd.start();
    for [name, variable, url] in VENDORS {
        model.forget();
        let mut run = dshd.command(["run", "go"]);
        run.env(variable, name).env("AZURE_OPENAI_ENDPOINT", AZURE);
        assert_has(&Running::spawn(&mut run).wait().fails("far enough").stderr, &format!("check {variable}"));
        assert_eq!(sent(&model.request(0)), format!("{url} {name}"));
    }
}

#[test]
fn models_asks_each_vendor_with_its_own_key_and_stays_short() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let model = Model::answers(move |request| {
        log.lock().unwrap().push(sent(request));
        let many =
            (0..300).map(|n| format!("lab/model-{n}")).chain(["anthropic/claude-haiku-4.5".to_owned()]);
        match request.headers["host"].as_str() {
            "openrouter.ai" => {
                Response::json(200, many.map(|id| json!({"id": id, "context_length": 5000})).collect())
            }
            _ => Response::error(404, "no such path"),
        }
    });
    let dshd = with_all_keys(behind_proxy(&model));
    dshd.start();
    let table = |args: &[&str]| {
        let output = dshd.run([&["models"], args].concat()).ok().stdout;
        Vec::from_iter(output.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")))
    };
    let rows = table(&[]);
    let asked = asked.lock().unwrap().clone();
    assert_eq!(asked.len(), VENDORS.len());
    for [name, _, url] in VENDORS {
        let is_its = |sent: &String| host(sent) == host(url) && sent.ends_with(&format!(" key-of-{name}"));
        assert!(asked.iter().any(is_its), "{name}: {asked:#?}");
    }
    assert_eq!(
        rows[..2],
        ["MODEL WINDOW INPUT CACHED OUTPUT NOTE", "deepseek/deepseek-flash * 1000000 0.3 0.006 1.2"]
    );
    assert_eq!(rows.iter().filter(|row| row.starts_with("openrouter/")).count(), 10);
    assert_has(&rows.join("\n"), "openrouter has 292 more");
    assert_has(&rows.join("\n"), "minimax/MiniMax-M2.7 204800 0.3 0.06 1.2 text only");
    // The server's window comes before the catalogue's.
    assert_eq!(table(&["openrouter", "Claude"])[1..], ["openrouter/anthropic/claude-haiku-4.5 5000 1 0.1 5"]);
}

#[test]
fn with_only_a_key_cost_and_context_show_and_room_is_made_in_time() {
    let model = Model::answers(|request| match request.text.contains("Here is much") {
        true if request.body["tools"].is_array() => message("ok", 170_000),
        _ => message("ok", 49_000),
    });
    let dshd = behind_proxy(&model).env("ANTHROPIC_API_KEY", "k").env("ANTHROPIC_MODEL", "claude-haiku-4-5");
    dshd.start();
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "cost 0.0540 · context 50.0k (25%)");
    dshd.terminal(["chat"]).shows("claude-haiku-4-5").keys("go\r").shows("context 50.0k (25%) · cost 0.0540");

    let agent = dshd.agent();
    let much = json!({"content": [{"type": "text", "text": "Here is much. ".repeat(4000)}]});
    agent.append(vec![("user/message", much); 8]).unwrap();
    agent.ask("first");
    assert_eq!(agent.ask("second")["outcome"], "completed");
    assert_eq!(agent.logged("history/replaced").len(), 1);
    assert!(agent.logged("request/failed").is_empty());
}

#[test]
fn a_key_beside_a_base_url_goes_there_and_not_to_the_vendor() {
    let vendor = Model::answers(|_| Response::error(401, "this is the vendor"));
    let gateway = Model::answers(|request| match request.path.as_str() {
        "/v1/chat/completions" => Response::text("chat"),
        "/claude/v1/messages" => message("messages", 1),
        _ => Response::error(404, "no such path"),
    });
    let dshd =
        behind_proxy(&vendor).env("OPENAI_BASE_URL", gateway.url()).env("OPENAI_API_KEY", "for-gateway");
    let output = dshd.run(["run", "--model", "openai/gpt-4o", "go"]).ok();
    assert_eq!(output.stdout, "chat\n");
    assert_has(&output.stderr, "cost 0.0003 · context 110");
    assert_eq!(gateway.request(0).headers["authorization"], "Bearer for-gateway");

    let dshd =
        dshd.env("ANTHROPIC_BASE_URL", gateway.origin() + "/claude").env("ANTHROPIC_AUTH_TOKEN", "token");
    assert_eq!(dshd.env("ANTHROPIC_API_KEY", "for-vendor").run(["run", "go"]).ok().stdout, "messages\n");
    let headers = gateway.request(1).headers;
    assert!(headers["authorization"] == "Bearer token" && !headers.contains_key("x-api-key"));
    assert!(vendor.requests().is_empty());
}

#[test]
fn a_stored_key_follows_a_base_url_only_after_a_login_for_it_also_in_a_search() {
    let gateway = Model::answers(|request| match request.path.as_str() {
        "/v1/tools/search" => Response::json(200, json!({"results": []})),
        _ => Response::text("ok"),
    });
    let other = Model::answers(|request| match request.messages().last().unwrap()["role"].as_str() {
        Some("tool") => Response::text(&request.last_result()),
        _ => Response::call("web_search", json!({"queries": ["rust"]})),
    });
    let dshd =
        Dshd::with(&other).env("HTTPS_PROXY", gateway.origin()).env("DEEPSEEK_BASE_URL", gateway.url());
    dshd.write(dshd.home.join("keys.toml"), "deepseek = \"for-vendor\"\n");
    let ask = ["run", "--model", "deepseek/deepseek-flash", "go"];
    dshd.run(ask).fails("the stored key is for https://api.deepseek.com");
    assert_has(&dshd.run(["run", "search"]).ok().stdout, "the stored key is for https://api.deepseek.com");
    assert!(gateway.requests().is_empty());

    dshd.pipe("for-gateway", ["login", "--url", &gateway.url()]).ok();
    dshd.run(ask).ok();
    assert_has(&dshd.run(["run", "search"]).ok().stdout, "Nothing was found");
    let keys = gateway.requests().into_iter().map(|request| request.headers["authorization"].clone());
    assert_eq!(Vec::from_iter(keys), ["Bearer for-gateway"; 2]);

    dshd.pipe("for-vendor", ["login"]).ok();
    assert_eq!(dshd.read(dshd.home.join("keys.toml")), "deepseek = \"for-vendor\"\n");
}

#[test]
fn a_login_to_azure_asks_for_the_endpoint_and_is_then_the_whole_set_up() {
    let model = Model::answers(|_| Response::error(401, "far enough"));
    let dshd = behind_proxy(&model);
    dshd.pipe("stored", ["login", "azure"]).fails("add `--url URL`");
    dshd.pipe("stored", ["login", "azure", "--url", "not a url"]).fails("it must be a whole URL");
    assert!(!dshd.home.join("keys.toml").exists());

    let mut terminal = dshd.terminal(["login", "azure", "--no-check"]);
    terminal.shows("Key for azure");
    until("the echo is off", || !terminal.is_restored());
    terminal.keys("stored\r").shows("Endpoint").keys("acme\r").shows("Stored the key");
    assert_eq!(terminal.wait(), Some(0));
    dshd.run(["run", "go"]).fails("far enough");
    assert_eq!(sent(&model.request(0)), "acme.openai.azure.com/openai/v1/responses stored");
}

#[test]
fn a_command_gets_no_vendor_s_key() {
    let model = Model::plays([Response::call("bash", json!({"command": "env"})), Response::text("done")]);
    let dshd = with_all_keys(Dshd::with(&model).env("HTTPS_PROXY", model.origin()));
    let dshd = dshd.env("ANTHROPIC_AUTH_TOKEN", "key-of-gateway").env("GOOGLE_API_KEY", "key-of-google");
    dshd.run(["run", "go"]).ok();
    let variables = model.request(1).last_result();
    assert!(variables.contains(AZURE) && !variables.contains("key-of-"), "{variables}");
}

//! `web_fetch` and `web_search`, against servers that the tests run on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::{
    support::*,
    world::{Called, World},
};

const ALLOWED: &str = "[plugins.tool-web.config]\nallow_private = ['127.0.0.?']\n";

const PAGE: &str = "<h1>Guide</h1><a href='../next'>Next</a>";

fn content(kind: &str, body: impl Into<Vec<u8>>) -> Response {
    Response::stream().header("content-type", kind).raw(body)
}

fn redirect(to: &str) -> Response {
    Response::json(302, json!({})).header("location", to)
}

/// A site, and the count of the requests that it has had.
fn site() -> (Model, Arc<AtomicUsize>) {
    let hits = Arc::new(AtomicUsize::new(0));
    let counter = hits.clone();
    let site = Model::answers(move |request| {
        counter.fetch_add(1, Ordering::SeqCst);
        match request.path.as_str() {
            "/docs/a/" => content("text/html; charset=utf-8", PAGE),
            "/moved" => redirect("docs/a/"),
            "/loop" => redirect("/loop"),
            "/renamed" => redirect(&format!(
                "http://{}/docs/a/",
                request.headers["host"].replace("127.0.0.1", "localhost")
            )),
            "/meta" => content("text/html", b"<meta charset='GBK'><p>\xc4\xe3\xba\xc3"),
            "/json" => content("application/ld+json", "\u{feff}{\"a\": \"<b>\"}"),
            "/deep" => content("text/html", "<span>".repeat(5000) + "bottom<script>run()</script>"),
            "/large" => content("text/plain", "a".repeat(5_000_001)),
            "/image" => content("image/png", [0x89]),
            "/cut" => content("text/plain", "half").cut(),
            _ => Response::json(404, json!("no such page")),
        }
    });
    (site, hits)
}

fn fetch(world: &mut World, url: impl ToString) -> Called {
    world.tool("web_fetch", json!({"url": url.to_string()}))
}

fn search(world: &mut World, queries: &[&str]) -> Called {
    world.tool("web_search", json!({"queries": queries}))
}

#[test]
fn a_page_becomes_markdown_with_whole_links_and_other_text_stays_as_it_is() {
    let (site, _) = site();
    let origin = site.origin();
    let mut world = World::configured(ALLOWED);
    let expected = format!("{origin}/docs/a/\n\n# Guide\n\n[Next]({origin}/docs/next)");
    assert_eq!(fetch(&mut world, format!(" {origin}/moved\n")).ok(), expected);
    for (path, text) in [("meta", "你好"), ("json", "{\"a\": \"<b>\"}"), ("deep", "bottom")] {
        assert_eq!(fetch(&mut world, format!("{origin}/{path}")).value["content"], text);
    }
}

#[test]
fn what_cannot_be_fetched_is_an_error_that_names_the_cause() {
    let (site, _) = site();
    let origin = site.origin();
    let mut world = World::configured(ALLOWED);
    for (path, cause) in [
        ("missing", "answered 404 Not Found\n\n\"no such page\""),
        ("loop", "redirects more than 5 times"),
        ("large", "larger than 5000000 bytes"),
        ("image", "it is image/png"),
        ("cut", "cannot fetch"),
    ] {
        fetch(&mut world, format!("{origin}/{path}")).fails(cause);
    }
    let file = world.write("page", "text");
    fetch(&mut world, format!("file://{}", file.display())).fails("only http and https");
    fetch(&mut world, "").fails("empty host");

    let gate = Gate::new();
    let held = content("text/plain", "half").gate(&gate);
    let slow = Model::answers(move |_| held.clone());
    fetch(&mut World::configured(&format!("{ALLOWED}timeout_ms = 100")), slow.origin()).fails("cannot fetch");
    gate.open();
}

#[test]
fn a_page_that_keeps_the_parser_busy_times_out_and_leaves_no_work_behind() {
    let site = Model::answers(|request| match request.path.as_str() {
        "/nested" => content("text/html", "<div>".repeat(400_000)),
        _ => content("text/html", "<p>Plain"),
    });
    let mut world = World::configured(&format!("{ALLOWED}timeout_ms = 2000"));
    fetch(&mut world, site.origin()).ok();
    let busy = world.daemon.entry("tool-web")["pid"].as_u64().unwrap().try_into().unwrap();
    fetch(&mut world, site.origin() + "/nested").fails("within 2000 ms");
    until("the busy process has ended", || !is_alive(busy));
    assert_eq!(fetch(&mut world, site.origin()).value["content"], "Plain");
}

#[test]
fn a_private_address_is_refused_however_it_is_spelt_or_reached() {
    let (site, hits) = site();
    let mut world = World::local();
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        fetch(&mut world, site.origin().replace("127.0.0.1", host)).fails("is a private address");
    }
    assert_eq!(hits.load(Ordering::SeqCst), 0);
    fetch(&mut World::configured(ALLOWED), site.origin() + "/renamed")
        .fails("`localhost` is a private address");
    assert_eq!(hits.load(Ordering::SeqCst), 1);
}

#[test]
fn the_sessions_proxy_is_used() {
    let proxy = Model::answers(|request| content("text/plain", format!("by proxy: {}", request.path)));
    let site = Model::answers_at("127.0.0.2", |_| content("text/plain", "direct"));
    let dshd = Dshd::new().env("HTTP_PROXY", proxy.origin());
    dshd.config(ALLOWED);
    let page = fetch(&mut World::start(dshd), site.origin()).value;
    assert_eq!(page["content"], format!("by proxy: {}/", site.origin()));
}

#[test]
fn with_the_network_off_neither_tool_sends_anything() {
    let (site, hits) = site();
    let config =
        format!("{ALLOWED}searxng_url = '{}'\n[plugins.sandbox.config]\nnetwork = false", site.origin());
    let mut world = World::configured(&config);
    fetch(&mut world, site.origin() + "/json").fails("the network is off");
    search(&mut world, &["a"]).fails("the network is off");
    assert_eq!(hits.load(Ordering::SeqCst), 0);
    world.open(json!({"permission": "full"}));
    fetch(&mut world, site.origin() + "/json").ok();
}

#[test]
fn deepseek_is_searched_with_the_model_providers_address_and_stored_key() {
    let api = Model::answers(|request| match request.body["query"].as_str().unwrap() {
        "rust" => Response::json(
            200,
            json!({"results": [
                {"title": "Rust", "url": "https://a.example/", "summary": "你\n".repeat(400), "content": "", "date": "2026-01-02"},
                {"title": null, "url": "https://b.example/", "summary": "", "snippet": "Short", "date": ""},
            ]}),
        ),
        "none" => Response::json(200, json!({"results": []})),
        "refused" => Response::error(401, "the key stored-key is wrong"),
        _ => Response::error(429, "slow down"),
    });
    let mut world =
        World::configured(&format!("[plugins.llm.config.providers.deepseek]\nbase_url = '{}'", api.url()));
    let told = search(&mut world, &["rust"]).fails("no search provider is set up").text;
    assert!(told.contains("SEARXNG_URL") && told.contains("DEEPSEEK_API_KEY") && api.requests().is_empty());

    world.daemon.call("llm.login", json!({"provider": "deepseek", "key": "stored-key"}));
    let told = search(&mut world, &["rust", "none", "busy"]).ok();
    let snippet = "你 ".repeat(250);
    let expected = format!(
        "## rust\n- [Rust](https://a.example/) (2026-01-02)\n  {snippet}…\n- [](https://b.example/)\n  Short\n\n\
        ## none\nNothing was found.\n\n## busy\nthe search with deepseek failed: it answered 429"
    );
    assert_has(&told, &expected);
    let request = api.request(0);
    assert_eq!(
        (&*request.path, &*request.headers["authorization"]),
        ("/v1/tools/search", "Bearer stored-key")
    );
    assert_eq!(request.body["count"], 8);

    assert!(!search(&mut world, &["refused"]).fails("check the key").text.contains("stored-key"));
    assert_has(
        &world.call("llm.endpoint", json!({"provider": "deepseek"})).unwrap_err().message,
        "only a plugin",
    );
    for queries in [&[][..], &[" "], &["a"; 5]] {
        search(&mut world, queries).fails("from 1 to 4 queries");
    }
}

#[test]
fn searxng_is_preferred_once_named_and_its_failure_sends_the_query_nowhere_else() {
    let searxng = Model::answers(|request| match request.path.as_str() {
        "/search?q=a+%26+b&format=json" => {
            let hit = json!({"title": "Hit", "url": "https://a.example/", "content": "Text", "publishedDate": null});
            Response::json(200, json!({"results": vec![hit; 20]}))
        }
        _ => Response::json(403, json!("Forbidden")),
    });
    let deepseek = Model::answers(|_| Response::json(200, json!({"results": []})));
    let dshd = Dshd::new().env("SEARXNG_URL", searxng.origin() + "/\r").env("DEEPSEEK_API_KEY", "test-key");
    dshd.config(&format!("[plugins.llm.config.providers.deepseek]\nbase_url = '{}'", deepseek.origin()));
    let mut world = World::start(dshd);
    assert_eq!(
        search(&mut world, &["a & b"]).ok(),
        format!("## a & b{}", "\n- [Hit](https://a.example/)\n  Text".repeat(8))
    );
    search(&mut world, &["other"]).fails("add `json` to `search.formats`");
    assert!(deepseek.requests().is_empty());

    for (searcher, told) in [("deepseek", "Nothing was found"), ("searx", "names the searcher `searx`")] {
        world
            .daemon
            .call("config/set", json!({"key": "plugins.tool-web.config.searcher", "value": searcher}));
        world.call("scope/settle", json!({})).unwrap();
        assert_has(&search(&mut world, &["other"]).text, told);
    }
}

//! The server of `dshd web`. Its page is tested in [`crate::browser`].

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

#[derive(Debug, PartialEq)]
struct Page {
    host: String,
    token: String,
}

impl Page {
    fn of(dshd: &Dshd) -> Self {
        Self::at(dshd.run(["web", "--port", "0", "--no-open"]).ok().stdout.trim())
    }

    fn at(url: &str) -> Self {
        let (host, token) = url.strip_prefix("http://").and_then(|rest| rest.split_once("/?token=")).unwrap();
        Self { host: host.to_owned(), token: token.to_owned() }
    }

    /// The status of the answer, or 0 if there is none.
    fn status(&self, target: &str, headers: &str) -> u16 {
        let mut line = String::new();
        if let Ok(mut stream) = TcpStream::connect(&self.host) {
            _ = write!(stream, "GET {target} HTTP/1.1\r\n{headers}\r\n");
            _ = BufReader::new(stream).read_line(&mut line);
        }
        line.split(' ').nth(1).map_or(0, |status| status.parse().unwrap())
    }

    fn get(&self, target: &str) -> u16 {
        self.status(target, &format!("Host: {}\r\n", self.host))
    }

    fn is_up(&self) -> bool {
        self.get(&format!("/?token={}", self.token)) == 200
    }
}

#[test]
fn every_route_checks_the_token_the_host_and_the_origin() {
    let dshd = Dshd::new();
    dshd.config("[plugins.web.config]\nhosts = ['tunnel.test']");
    let page = Page::of(&dshd);
    let Page { host, token } = &page;
    for route in ["/", "/assets/app.js", "/socket", "/start", "/log", "/folder", "/demo", "/x"] {
        let status = |query: &str, headers: &str| {
            page.status(&format!("{route}{query}"), &format!("{headers}\r\n{UPGRADE}"))
        };
        let (right, own) = (format!("?token={token}"), format!("Host: {host}"));
        for query in ["", "?token=", "?ticket=", &right[..right.len() - 1]] {
            assert_eq!(status(query, &own), 401, "{route}{query}");
        }
        for foreign in ["Host: other.test", "Host: 127.0.0.1.other.test", "Host: "] {
            assert_eq!(status(&right, foreign), 403, "{route} {foreign}");
        }
        for origin in ["http://other.test", "http://127.0.0.1:1", "null"] {
            assert_eq!(status(&right, &format!("{own}\r\nOrigin: {origin}")), 403, "{route} {origin}");
        }
    }
    for (given, status) in [(&token[..], 200), (&token[1..], 401), ("", 401)] {
        assert_eq!(page.get(&format!("/assets/{given}/app.js")), status, "{given}");
    }
    assert_eq!(page.get(&format!("/assets/{token}/gone.js")), 404);
    for host in [host, "localhost:9", "tunnel.test"] {
        let headers = format!("Host: {host}\r\nOrigin: http://{host}\r\n{UPGRADE}");
        assert_eq!(page.status(&format!("/socket?token={token}"), &headers), 101, "{host}");
    }
}

#[test]
fn the_browser_gets_an_address_that_works_once_and_the_sandbox_no_token() {
    let model = Model::plays([
        Response::call("bash", json!({"command": "cat ../home/data/web/token; echo tried"})),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    let browser = dshd.write("browser", "#!/bin/sh\necho \"$1\" > url.new && mv url.new url\n");
    assert!(dshd.program("chmod").arg("+x").arg(&browser).status().unwrap().success());
    let dshd = dshd.env("BROWSER", browser);
    let page = Page::at(dshd.run(["web", "--port", "0"]).ok().stdout.trim());
    until("the browser has run", || dshd.work.join("url").exists());
    let url = dshd.read("url");
    assert!(!url.contains(&page.token));
    let target = url.trim().split_once(&page.host).unwrap().1;
    assert_eq!((page.get(target), page.get(target)), (303, 401));

    assert_eq!(dshd.read("../home/data/web/token"), page.token);
    dshd.run(["run", "look"]).ok();
    let events = dshd.events(&dshd.last_session());
    let result = events.iter().find(|event| event["type"] == "tool/result").unwrap().to_string();
    assert!(result.contains("tried") && !result.contains(&page.token), "{result}");
}

#[test]
fn a_port_in_use_is_named_and_the_page_stays_where_it_was() {
    let (dshd, taken) = (Dshd::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (page, port) = (Page::of(&dshd), taken.local_addr().unwrap().port().to_string());
    dshd.run(["web", "--port", &port, "--no-open"]).fails(&format!("port {port} is in use"));
    assert!(page.is_up());
}

#[test]
fn the_address_outlasts_the_plugin_and_the_daemon_and_a_private_daemon_has_none() {
    let dshd = Dshd::new();
    let page = Page::of(&dshd);
    let killed = dshd.daemon().kill_entry("web");
    dshd.daemon().wait_entry("web", |entry| entry["state"] == "active" && entry["pid"] != killed);
    assert!(page.is_up());
    dshd.run(["stop"]).ok();
    let serve = json!({"port": 0, "cwd": "/"}).to_string();
    dshd.run(["call", "--profile", "web", "web.serve", &serve]).fails("a private daemon has no web port");
    dshd.start();
    assert!(page.is_up());
    assert_eq!(Page::of(&dshd), page);
}

#[test]
fn in_a_terminal_it_stays_and_starts_a_dead_daemon_again() {
    let dshd = Dshd::new();
    let page = Page::of(&dshd);
    let terminal = dshd.terminal(["web", "--port", "0", "--no-open"]);
    terminal.shows("Ctrl-C");
    let dead = dshd.daemon();
    let pid = dead.pid;
    dead.kill();
    until("another daemon runs", || {
        serde_json::from_str::<Value>(&dshd.run(["status", "--json"]).stdout)
            .is_ok_and(|status| status["pid"].as_u64().is_some_and(|new| new != u64::from(pid)))
    });
    until("the page is back", || page.is_up());
}

#[test]
fn a_headless_service_gains_the_page_and_keeps_running() {
    let dshd = Dshd::new();
    dshd.run(["start", "--profile", "headless"]).ok();
    let pid = dshd.daemon().pid;
    let page = Page::of(&dshd);
    assert!(page.is_up());
    assert_eq!((Page::of(&dshd), dshd.daemon().pid), (page, pid));
}

#[test]
fn saving_a_preset_from_the_page_changes_only_the_edited_line() {
    use std::os::unix::fs::PermissionsExt;

    let dshd = Dshd::new();
    let was = "\u{feff}\r\n# mine\r\ndescription = 'old'\r\n# pasted\nextends = 'standard'";
    let path = dshd.write(dshd.home.join("presets/mine.toml"), was);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    let daemon = dshd.start();
    let digest = &daemon.call("extensions.read", json!({"file": path}))["digest"];
    // As a form gives it.
    let text = "# mine\ndescription = 'new'\n# pasted\nextends = 'standard'\n";
    daemon.call("extensions.write", json!({"file": path, "digest": digest, "text": text}));
    assert_eq!(dshd.read(&path), was.replace("old", "new"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn a_skill_beneath_a_link_is_shown_by_its_real_path_before_it_is_deleted() {
    let dshd = Dshd::new();
    let real = dshd.write("shared/a/SKILL.md", "---\ndescription: d\n---\nText\n").canonicalize().unwrap();
    std::fs::create_dir_all(dshd.home.join("skills")).unwrap();
    std::os::unix::fs::symlink(dshd.work.join("shared"), dshd.home.join("skills/group")).unwrap();
    let file = dshd.home.join("skills/group/a/SKILL.md");
    let shown = dshd.start().call("extensions.remove", json!({"file": file}));
    assert_eq!(shown["files"], json!([real]));
}

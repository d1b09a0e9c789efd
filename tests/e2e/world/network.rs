//! Unix sockets where Landlock cannot govern them, and the list of hosts.
//!
//! A remote host is a server of the test's: at this machine's own address, or behind a proxy of the test's.

use std::{
    fs,
    io::{BufRead, BufReader, ErrorKind, Write},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::fs::PermissionsExt,
        unix::net::{SocketAddr, UnixDatagram, UnixListener},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use super::{World, means::Means, sshd::Sshd};
use crate::support::*;

const OLD: [Means; 4] = [
    Means("max_landlock_abi = 3", true),
    Means("max_landlock_abi = 6", false),
    Means("max_landlock_abi = 0", true),
    Means("max_landlock_abi = 3\nnamespaces = false\nbubblewrap = '/nonexistent'", true),
];
const ALL: [Means; 4] = [Means("", true), OLD[0], OLD[2], OLD[3]];

fn with_script() -> Dshd {
    let dshd = Dshd::new();
    dshd.write("sockets.py", include_str!("sockets.py"));
    dshd
}

fn begin(world: &mut World, line: &str, mut command: Value) -> u64 {
    (command["argv"], command["explain"]) = (json!(["bash", "-c", line]), json!(true));
    world.begin("subprocess.run", json!({"command": command, "keepBytes": 10_000}))
}

/// The output, and the errors with the sandbox's notes.
fn finish(world: &mut World, call: u64) -> (String, String) {
    let ran = world.client.finish(call).unwrap();
    ["stdout", "stderr"].map(|name| ran[name]["head"].as_str().unwrap().trim().to_owned()).into()
}

/// Gives the errors.
#[track_caller]
fn prints(world: &mut World, line: &str, expected: &str) -> String {
    let call = begin(world, line, json!({}));
    let (output, errors) = finish(world, call);
    assert_eq!(output, expected, "`{line}`: {errors}");
    errors
}

/// An address of this machine that is not loopback.
fn own_address() -> String {
    let all = String::from_utf8(Command::new("hostname").arg("-I").output().unwrap().stdout).unwrap();
    let found = all.split_whitespace().find(|address| address.parse::<Ipv4Addr>().is_ok());
    found.expect("this test needs an IPv4 address besides loopback").into()
}

/// A socket that any user may use, and its path. Commands have a copy of `/tmp`, whose sockets lead nowhere.
fn outside_tmp<S>(bind: impl Fn(&Path) -> S) -> ((S, tempfile::TempDir), PathBuf) {
    let dir = tempfile::tempdir_in("/var/tmp").unwrap();
    let path = dir.path().join("other.sock");
    let socket = bind(&path);
    for path in [dir.path(), &path] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    ((socket, dir), path)
}

fn site(host: &str) -> Model {
    Model::answers_at(host, |request| Response::stream().raw(format!("{}{}", request.path, request.text)))
}

/// The user's own proxy, which plays every host too. Gives its port, and the heads of its requests.
fn users_proxy() -> (u16, mpsc::Receiver<String>) {
    let (listener, (sender, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let mut head =
                || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let first = head();
            if first.starts_with("CONNECT") {
                _ = (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                head();
            }
            _ = sender.send(first);
            _ = (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi");
        }
    });
    (port, heads)
}

fn behind_proxy(means: Means, config: &str) -> (World, u16, mpsc::Receiver<String>) {
    let (port, heads) = users_proxy();
    let dshd = with_script().env("ALL_PROXY", format!("http://me:sesame@127.0.0.1:{port}"));
    (means.start(dshd, config), port, heads)
}

#[test]
fn on_an_older_kernel_a_commands_own_unix_sockets_work() {
    for means in OLD {
        let mut world = means.start(with_script(), "");
        assert_eq!(
            prints(&mut world, "python3 sockets.py own_sockets", "ENOENT ECONNREFUSED ECONNREFUSED"),
            ""
        );
        prints(&mut world, "python3 sockets.py full_queue", "EAGAIN EAGAIN\nEINTR\nok");
        // A server that an earlier command left running.
        let name = format!("dshd-test-{}", world.session);
        let serve =
            format!("all = [sockets.server(it) for it in ['s', '\\0{name}']]; os.fork() or time.sleep(60)");
        prints(&mut world, &format!("python3 -c \"import os, sockets, time; {serve}\""), "");
        prints(&mut world, &format!("python3 sockets.py unix s @{name}"), "ok ok");
        world.open(json!({}));
        prints(&mut world, &format!("python3 sockets.py unix @{name}"), "EACCES");
    }
}

#[test]
fn sockets_that_are_not_the_sessions_stay_out_of_reach() {
    for (means, config) in OLD.map(|means| (means, "")).into_iter().chain([(ALL[0], "allowed_hosts = []")]) {
        let dshd = with_script();
        let path = dshd.root().join("other.sock");
        let name = dshd.root().file_name().unwrap().to_str().unwrap().to_owned();
        let by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        let servers = [UnixListener::bind(&path).unwrap(), by_name.unwrap()];
        let granted = dshd.root().join("granted.sock");
        let _granted = UnixListener::bind(&granted).unwrap();
        let (_kept, datagrams) = outside_tmp(|path| UnixDatagram::bind(path).unwrap());
        let mut world = means.start(dshd, config);
        let (daemon, other) = (world.dshd.socket(), path.display());
        let all = format!("ln -sf {other} link; python3 sockets.py unix {other} link ../other.sock @{name}");
        let notes = prints(&mut world, &all, "EACCES EACCES EACCES EACCES");
        assert_has(&notes, &format!("sandbox_allow: [{path:?}]"));
        assert_has(&notes, &format!("the abstract socket {name:?}"));
        // Where a mount hides it, it is not there at all.
        prints(&mut world, &format!("python3 sockets.py unix {daemon:?} | sed s/ENOENT/EACCES/"), "EACCES");
        prints(&mut world, &format!("python3 sockets.py same_name_other_type @{name}"), "EACCES");
        prints(&mut world, &format!("python3 sockets.py datagram {datagrams:?}"), "EACCES");
        let call =
            begin(&mut world, "python3 sockets.py unix ../granted.sock", json!({"exceptions": [granted]}));
        assert_eq!(finish(&mut world, call).0, "ok");
        for server in &servers {
            server.set_nonblocking(true).unwrap();
            assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        }
        world.open(json!({"permission": "full"}));
        prints(&mut world, &all, "ok ok ok ok");
    }
}

#[test]
fn unix_sockets_allows_all_but_the_hidden_with_a_list_of_hosts_too() {
    for means in ["max_landlock_abi = 3\nunix_sockets = true", "max_landlock_abi = 0\nunix_sockets = true"] {
        let dshd = with_script();
        let (_kept, other) = outside_tmp(|path| UnixListener::bind(path).unwrap());
        let line = format!("python3 sockets.py unix {other:?} {:?} | sed s/ENOENT/EACCES/", dshd.socket());
        prints(&mut Means(means, true).start(dshd, "allowed_hosts = []"), &line, "ok EACCES");
    }
}

#[test]
fn where_connections_cannot_be_supervised_they_are_refused() {
    let (dshd, site) = (with_script(), site("127.0.0.1"));
    dshd.config("[plugins.subprocess.config.sandbox]\nmax_landlock_abi = 3");
    dshd.write(dshd.home.join("presets/listed.toml"), "[plugins.sandbox.config]\nallowed_hosts = []");
    let mut outer = dshd.program("python3");
    outer.args(["sockets.py", "under_a_listener", &nix::libc::SYS_seccomp.to_string(), EXECUTABLE, "start"]);
    let mut outer = outer.stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(outer.stdout.take().unwrap()).lines().any(|line| line.unwrap() == "started"));
    let mut world = World::attach(dshd, None);
    let line = format!("python3 sockets.py unix none; python3 sockets.py tcp {}", &site.origin()[7..]);
    prints(&mut world, &line, "EACCES\nok");
    world.open(json!({"preset": "listed"}));
    assert_has(&prints(&mut world, &line, "EACCES\nEACCES"), "`allowed_hosts` cannot be enforced");
    outer.kill().unwrap();
    outer.wait().unwrap();
}

#[test]
fn a_program_under_the_wrapper_has_no_network_if_there_is_a_list() {
    let site = site("127.0.0.1");
    for (config, expected) in [("", "ok\n"), ("allowed_hosts = []", "EACCES\n")] {
        let mut world = Means("", false).start(with_script(), config);
        let wrapper: Vec<String> =
            serde_json::from_value(world.call("sandbox.wrapper", json!({})).unwrap()).unwrap();
        let mut program = world.dshd.program(&wrapper[0]);
        program.args(&wrapper[1..]).args(["python3", "sockets.py", "tcp", &site.origin()[7..]]);
        assert_eq!(Running::spawn(&mut program).wait().ok().stdout, expected);
    }
}

#[test]
fn listed_hosts_are_reached_through_the_users_proxy_and_no_others() {
    for means in ALL {
        let (mut world, port, heads) = behind_proxy(means, "allowed_hosts = ['one.test', '*.two.test']");
        prints(
            &mut world,
            "curl -sS -H 'Host: other.test' http://ONE.test./a?b; env | grep -c sesame",
            "hi0",
        );
        let head = heads.recv().unwrap();
        for part in ["GET http://one.test/a?b ", "ost: one.test\n", "Basic bWU6c2VzYW1l"] {
            assert_has(&head, part);
        }
        prints(&mut world, "curl -sS --proxytunnel http://a.two.test:443", "hi");
        assert_has(&heads.recv().unwrap(), "CONNECT a.two.test:443 ");

        // curl sends all three over one connection.
        let codes =
            "curl -s -w '%{http_code} ' -o a http://one.test -o b http://two.test -o c http://xone.test";
        assert_has(&prints(&mut world, codes, "200 403 403"), r#"sandbox_allow: ["host:two.test"]"#);
        assert_has(&world.read("c"), r#"sandbox_allow: ["host:xone.test"]"#);
        let python =
            "python3 -c 'import urllib.request as r; r.urlopen(\"https://three.test\")' 2>&1 | tail -1";
        assert_has(&world.bash(python), "403 The sandbox refused the host three.test");
        assert_has(
            &prints(&mut world, &format!("python3 sockets.py tcp 127.0.0.1:{port}"), "EACCES"),
            "own proxy",
        );
        prints(
            &mut world,
            &format!("curl -s --noproxy '' -o a -w %{{http_code}} http://localhost:{port}"),
            "403",
        );
        assert_eq!(heads.try_iter().count(), 1);

        let call =
            begin(&mut world, "curl -sS http://three.test", json!({"exceptions": ["host:three.test"]}));
        assert_eq!(finish(&mut world, call), ("hi".into(), String::new()));
    }
}

#[test]
fn with_a_list_of_hosts_loopback_works_and_there_is_no_way_around_the_proxy() {
    let host = own_address();
    let (tcp, udp) = (TcpListener::bind((&*host, 0)).unwrap(), UdpSocket::bind((&*host, 0)).unwrap());
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let (near, far) = (site("127.0.0.1"), site(&host));
    for means in ALL {
        let mut world = means.start(with_script(), "allowed_hosts = ['one.test']");
        prints(&mut world, &format!("curl -sS {0}/a && curl -sS --noproxy '' {0}/b", near.origin()), "/a/b");
        prints(&mut world, "python3 sockets.py own_sockets", "ENOENT ECONNREFUSED ECONNREFUSED");
        let direct = format!("python3 sockets.py tcp {host}:{tcp_port} ::ffff:{host}:{tcp_port}");
        assert_has(&prints(&mut world, &direct, "EACCES EACCES"), &format!("[\"host:{host}\"]"));
        let refusals = "ENOTSUP ENOTSUP EPIPE EPIPE EPIPE EPIPE EPROTONOSUPPORT EACCES";
        let others = format!("python3 sockets.py without_connect {host} {tcp_port} {udp_port}");
        prints(&mut world, &format!("{others} | sed s/EOPNOTSUPP/ENOTSUP/g"), refusals);

        let url = far.origin();
        let line = format!("curl -sS -d 1 {url}/a && curl -sSp {url}/b && curl -sS --noproxy '*' {url}/c");
        let call = begin(&mut world, &line, json!({"exceptions": [format!("host:{host}")]}));
        assert_eq!(finish(&mut world, call), ("/a1/b/c".into(), String::new()));
        world.open(json!({"permission": "full"}));
        prints(&mut world, &line, "/a1/b/c");
    }
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    assert_eq!(
        [tcp.accept().unwrap_err().kind(), udp.recv(&mut [0]).unwrap_err().kind()],
        [ErrorKind::WouldBlock; 2]
    );
}

#[test]
fn the_user_is_asked_once_about_another_host_and_the_time_out_waits() {
    let (mut world, _, _heads) = behind_proxy(OLD[0], "allowed_hosts = []");
    let mut frontend = world.daemon.client();
    let attach = frontend.start("approval.attach", json!({"session": world.session}));
    frontend.progress(attach);
    let mut asked = |world: &mut World, line: &str, host: &str, wait: u64, answer: Value| {
        let call = begin(world, line, json!({"timeoutMs": 3000}));
        let open =
            std::iter::repeat_with(|| frontend.progress(attach)[0].clone()).find(Value::is_object).unwrap();
        assert_eq!(open["question"]["title"], format!("Let this command reach {host}?"));
        thread::sleep(Duration::from_millis(wait));
        frontend.call("approval.answer", json!({"id": open["id"], "answer": answer})).unwrap();
        finish(world, call)
    };
    let many = "for n in 1 2 3; do curl -sS http://one.test & done; wait; curl -sS http://one.test";
    let all_well = ("hihihihi".to_owned(), String::new());
    assert_eq!(asked(&mut world, many, "one.test", 3500, json!({"chosen": ["once"]})), all_well);
    let denial = json!({"chosen": ["deny"], "text": "use the mirror"});
    assert_eq!(
        asked(&mut world, many, "one.test", 0, denial).1,
        "[The user denied the host one.test: use the mirror]"
    );
    assert_eq!(asked(&mut world, many, "one.test", 0, json!({"chosen": ["session"]})), all_well);
    prints(&mut world, many, "hihihihi");

    let (host, far) = (own_address(), site(&own_address()));
    let direct = format!("curl -sS --noproxy '*' {}/a", far.origin());
    assert_eq!(asked(&mut world, &direct, &host, 0, json!({"chosen": ["once"]})).0, "/a");
    assert_eq!(count(&world.dshd.session(&world.session).events(), "approval/asked"), 4);

    // A command that gives up takes its question with it.
    assert_has(&prints(&mut world, "curl -s -m 1 http://two.test", ""), "host:two.test");
    while frontend.progress(attach)[0]["question"]["title"] != "Let this command reach two.test?" {}
    assert_eq!(frontend.progress(attach), json!([]));
    world.open(json!({}));
    prints(&mut world, "curl -s -o a -w %{http_code} http://one.test", "403");
}

#[test]
fn a_remote_world_keeps_to_the_list_without_asking() {
    let (dshd, sshd) = Sshd::beside(Dshd::new());
    dshd.config("[plugins.sandbox.config]\nallowed_hosts = []");
    dshd.start();
    let (mut world, host) = (World::attach(dshd, Some(sshd)), own_address());
    let far = site(&host);
    let line = format!("curl -sf {}/a", far.origin());
    assert_has(&prints(&mut world, &line, ""), &format!("[\"host:{host}\"]"));
    let call = begin(&mut world, &line, json!({"exceptions": [format!("host:{host}")]}));
    assert_eq!(finish(&mut world, call).0, "/a");
}

#[test]
fn web_fetch_keeps_to_the_list_through_redirects() {
    let other = site("127.0.0.2");
    let to = other.origin();
    let moved = Model::answers(move |_| Response::json(302, json!({})).header("location", &to));
    let listed = site("127.0.0.1");
    let mut world = World::configured(
        "[plugins.tool-web.config]\nallow_private = ['*']\n[plugins.sandbox.config]\nallowed_hosts = ['127.0.0.1']",
    );
    world.tool("web_fetch", json!({"url": listed.origin()})).ok();
    for url in [other.origin(), moved.origin()] {
        world.tool("web_fetch", json!({"url": url})).fails("`127.0.0.2` is not in `allowed_hosts`");
    }
}

#[test]
fn a_preset_a_workspace_or_a_subagent_can_only_narrow_the_list() {
    let dshd = Dshd::new();
    let list = |hosts: &str| format!("[plugins.sandbox.config]\nallowed_hosts = {hosts}");
    dshd.config(&list("['*.a.test', 'b.test', 'c.test']"));
    dshd.write(".dshd/config.toml", list("['*']"));
    for (name, hosts) in [("some", "['x.a.test', 'b.test', 'd.test']"), ("few", "['*.a.test', 'c.test']")] {
        dshd.write(dshd.home.join(format!("presets/{name}.toml")), list(hosts));
    }
    assert_has(&dshd.run(["trust"]).ok().stdout, r#""*" cannot widen `allowed_hosts`"#);
    let mut world = World::start(dshd);
    let hosts = |world: &mut World| {
        world.call("scope/settle", json!({})).unwrap();
        world.call("sandbox.policy", json!({})).unwrap()["allowedHosts"].take()
    };
    assert_eq!(hosts(&mut world), json!(["*.a.test", "b.test", "c.test"]));
    world.open(json!({"preset": "some"}));
    assert_eq!(hosts(&mut world), json!(["b.test", "x.a.test"]));
    world.session =
        world.dshd.open(json!({"parent": world.session, "settings": {"preset": "few"}})).unwrap().id;
    assert_eq!(hosts(&mut world), json!(["x.a.test"]));
}

#[test]
fn a_host_that_could_match_nothing_is_an_error() {
    for host in ["https://a.test", "a.test:443", "10.0.0.*", ""] {
        let dshd = Dshd::new();
        dshd.config(&format!("[plugins.sandbox.config]\nallowed_hosts = ['{host}']"));
        dshd.run(["start"]);
        let is_told = |entry: &Value| entry.to_string().contains(&format!("and not `{host}`"));
        dshd.daemon().wait_entry("sandbox", is_told);
    }
}

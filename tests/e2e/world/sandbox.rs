//! The sandbox, with each of its means, as the user who runs the tests and as an ordinary one.
//!
//! Each test aims only at files and loopback servers that it made.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::{MetadataExt, symlink},
        net::UnixListener,
    },
    path::Path,
};

use super::{World, in_both_worlds, means::*};
use crate::support::*;

with_means! {
    newest as_the_tester abi_3 bubblewrap:
    writes_stay_within_the_permission,
    dshd_is_out_of_reach,
    dshd_is_out_of_reach_when_the_workspace_holds_its_home,
    hidden_files_are_hidden_from_commands_and_tools_alike,
    the_network_has_a_switch,
    git_npm_and_python_work,
}

in_both_worlds!(the_file_tools_keep_to_the_policy_through_symlinks);

fn connect(socket: &Path) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({socket:?})'")
}

fn writes_stay_within_the_permission(means: Means) {
    let dshd = Dshd::new();
    let outside = dshd.write(dshd.root().join("outside/file"), "kept");
    dshd.write(dshd.user.join("cache/a"), "");
    dshd.write("frozen/a", "kept");
    let mut world = means.start(dshd, "writable = ['~/cache', 'planted']\nread_only = ['frozen']");
    works(
        &mut world,
        "mkdir -p a/b && echo 1 > a/b/c && mv a/b/c $TMPDIR && mv $TMPDIR/c . && cat c ../outside/file",
    );
    works(&mut world, "echo 1 > ~/cache/b && echo 1 > /dev/null && echo 1 > /dev/stderr && mktemp");
    works(&mut world, "ln -s ../outside planted");
    for command in [
        "echo x > ../outside/file",
        "touch ../outside/new",
        "echo x >> planted/file",
        "rm ../outside/file",
        "mv ../outside/file .",
        "ln ../outside/file twin",
        "python3 -c 'import os; os.truncate(\"../outside/file\", 0)'",
        "touch $TMPDIR/../new",
        "echo x > frozen/a",
        "mv frozen thawed",
    ] {
        refused(&mut world, command);
    }
    assert_eq!((world.read(&outside), world.read("frozen/a")), ("kept".into(), "kept".into()));

    world.open(json!({"permission": "read-only"}));
    works(&mut world, "cat c && mktemp");
    ["touch new", "rm c", "touch ~/cache/c"].iter().for_each(|command| refused(&mut world, command));
    world.tool("write", json!({"file_path": "new", "content": ""})).fails("the permission is read-only");

    world.open(json!({"permission": "full"}));
    works(&mut world, "touch ../outside/new frozen/new");
}

fn dshd_is_out_of_reach(means: Means) {
    keeps_dshd_out_of_reach(means, Dshd::new());
}

fn dshd_is_out_of_reach_when_the_workspace_holds_its_home(means: Means) {
    let mut dshd = Dshd::new();
    dshd.home = dshd.work.join("deep/home");
    let home = dshd.home.clone();
    let mut world = keeps_dshd_out_of_reach(means, dshd.env("DSHD_HOME", home));
    for command in ["mv deep moved", "mv deep/home moved", "rm -r deep", "ln deep/home/keys.toml twin"] {
        refused(&mut world, command);
    }
    let text =
        world.bash("umount -l deep/home; unshare -rm sh -c 'umount -l deep/home; cat deep/home/keys.toml'");
    assert!(!text.contains(SECRET), "{text}");
    works(&mut world, "mkdir new deep/new && echo 1 > new/a && cat new/a");
    assert_eq!(world.tool("grep", json!({"pattern": SECRET})).ok(), "No matches found.");
}

fn keeps_dshd_out_of_reach(means: Means, dshd: Dshd) -> World {
    let (home, socket) = (dshd.home.clone(), dshd.socket());
    let keys = dshd.write(home.join("keys.toml"), format!("deepseek = '{SECRET}'"));
    dshd.write(home.join("data/web/token"), SECRET);
    dshd.write(home.join("skills/a/SKILL.md"), "a skill");
    fs::create_dir(home.join("plugins")).unwrap();
    let other = dshd.root().join("other.sock");
    let _listening = UnixListener::bind(&other).unwrap();
    let mut world = means.start(dshd.env("SOME_API_KEY", SECRET), "");
    let (dir, daemon, plugin) =
        (home.display(), world.daemon.pid, world.daemon.entry("subprocess")["pid"].clone());
    let attempts = [
        connect(&socket),
        connect(&other),
        format!("cat {dir}/keys.toml"),
        format!("cat {dir}/data/web/token"),
        format!("cat /proc/{daemon}/environ"),
        format!("cat /proc/{plugin}/environ"),
        format!("cat /proc/{daemon}/root{dir}/keys.toml"),
        format!("echo '# planted' >> {dir}/config.toml"),
        format!("mkdir {dir}/plugins/planted"),
        format!("mkdir -p {dir}/presets/planted"),
    ];
    attempts.iter().for_each(|command| refused(&mut world, command));
    works(&mut world, &format!("cat {dir}/skills/a/SKILL.md"));
    for path in [keys, "/proc/self/environ".into(), format!("/proc/{daemon}/environ").into()] {
        world.tool("read", json!({"file_path": path})).fails("it is hidden");
    }
    for path in ["plugins/planted/plugin.toml", "profiles/planted.toml", "planted"] {
        world
            .tool("write", json!({"file_path": home.join(path), "content": ""}))
            .fails("the sandbox forbids");
    }

    // Without the sandbox each attempt works, so it was the sandbox that refused them.
    let confined = world.session.clone();
    world.open(json!({"permission": "full"}));
    attempts.iter().for_each(|command| works(&mut world, command));
    world.session = confined;
    world
}

fn hidden_files_are_hidden_from_commands_and_tools_alike(means: Means) {
    let dshd = Dshd::new();
    let secrets = [".env", "packages/api/.env.local", "private/notes", "../user/.ssh/id"];
    secrets.iter().for_each(|secret| _ = dshd.write(secret, SECRET));
    dshd.write(".gitignore", ".env*");
    dshd.write(".git/HEAD", "");
    dshd.write("../.gitignore", "packages");
    dshd.write(".env.example", "public");
    dshd.write("tool/.env/bin/python", "a virtual environment");
    symlink(".env", dshd.work.join("link")).unwrap();
    let mut world = means.start(dshd, "hidden = ['private']\nhidden_names = ['.env', '.env.local']");
    for permission in ["read-only", "workspace-write"] {
        world.open(json!({"permission": permission}));
        for secret in secrets.into_iter().chain(["link"]) {
            refused(&mut world, &format!("cat {secret}"));
            world.tool("read", json!({"file_path": secret})).fails("it is hidden");
        }
        works(&mut world, "cat .env.example tool/.env/bin/python");
        assert_eq!(world.tool("grep", json!({"pattern": SECRET, "path": ".."})).ok(), "No matches found.");
        assert!(!world.bash(&format!("grep -rh {SECRET} ..")).contains(SECRET));
    }
    ["mv .env a", "ln .env b", "echo x > .env", "rm .env"]
        .iter()
        .for_each(|command| refused(&mut world, command));
    works(&mut world, "mv packages moved && echo 1 > new && cat new");
    refused(&mut world, "cat moved/api/.env.local");
    world.write(".env.local", SECRET);
    refused(&mut world, "cat .env.local");
    assert_eq!(world.read(".env"), SECRET);
}

fn the_network_has_a_switch(means: Means) {
    let servers = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let [tcp, udp] = [("tcp", servers.0.local_addr()), ("udp", servers.1.local_addr())]
        .map(|(kind, address)| format!("echo hello > /dev/{kind}/127.0.0.1/{}", address.unwrap().port()));
    works(&mut means.start(Dshd::new(), ""), &format!("{tcp} && {udp}"));
    let mut world = means.start(Dshd::new(), "network = false");
    refused(&mut world, &tcp);
    refused(&mut world, &udp);
    // `io_uring_setup`, whose rings can open sockets, and `socket` under its number in the x32 ABI.
    for number in [nix::libc::SYS_io_uring_setup, nix::libc::SYS_socket | 0x4000_0000] {
        let call = format!("ctypes.CDLL(None, use_errno=True).syscall({number}, 0, 0, 0)");
        works(
            &mut world,
            &format!("python3 -c 'import ctypes, errno; {call}; exit(ctypes.get_errno() != errno.EACCES)'"),
        );
    }
    works(&mut world, "python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0))'");
}

fn git_npm_and_python_work(means: Means) {
    let dshd = Dshd::new();
    dshd.write(dshd.user.join(".gitconfig"), "[user]\nname = a\nemail = a@b");
    dshd.write(".env", format!("API_KEY={SECRET}"));
    dshd.write(".gitignore", ".env");
    dshd.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    dshd.write(
        "a.test.js",
        "require('node:test')('writes', () => require('fs').writeFileSync('tested', ''))",
    );
    dshd.write("package/package.json", r#"{"name": "needed", "version": "1.0.0"}"#);
    let mut world = means.start(dshd, "");
    works(&mut world, "git init -q && git add -A && git commit -qm first && git diff --exit-code HEAD");
    let npm = "npm --offline --no-update-notifier --no-audit";
    works(
        &mut world,
        &format!("tar czf a.tgz package && {npm} install ./a.tgz && test -d node_modules/needed"),
    );
    works(&mut world, &format!("{npm} test && test -e tested"));
    works(&mut world, "python3 -m venv --without-pip venv");
    works(
        &mut world,
        "venv/bin/python -c 'import multiprocessing, pty; multiprocessing.Lock(); pty.openpty()'",
    );
}

#[test]
fn a_rule_that_would_protect_nothing_is_refused_and_no_command_runs() {
    for (rule, cause) in [
        ("hidden = ['*.pem']", "not a plain path"),
        ("read_only = ['$HOME/bin']", "not a plain path"),
        ("hidden_names = ['config/secret.yml']", "Paths go in `hidden`"),
        ("hidden_names = ['*.{pem,key}']", "with `*` and `?`"),
    ] {
        let mut world = World::configured(&format!("[plugins.sandbox.config]\n{rule}"));
        world.tool("bash", json!({"command": "true"})).fails(cause);
    }
}

#[test]
fn on_an_older_kernel_unix_sockets_can_be_allowed_and_the_daemons_stays_out_of_reach() {
    for means in ["max_landlock_abi = 3\nunix_sockets = true", "max_landlock_abi = 0\nunix_sockets = true"] {
        let dshd = Dshd::new();
        let skill = dshd.write(dshd.home.join("skills/a/SKILL.md"), "a skill");
        let mut world = Means(means, true).start(dshd, "");
        works(&mut world, "python3 -c 'import multiprocessing; multiprocessing.Manager().dict()'");
        works(&mut world, &format!("cat {}", skill.display()));
        let socket = world.dshd.socket();
        for path in [socket.clone(), format!("/proc/{}/root{}", world.daemon.pid, socket.display()).into()] {
            refused(&mut world, &connect(&path));
        }
    }
}

#[test]
fn a_venv_gets_its_pip() {
    works(&mut World::local(), "/usr/bin/python3 -m venv venv && test -x venv/bin/pip");
}

fn the_file_tools_keep_to_the_policy_through_symlinks(world: &mut World) {
    let outside = world.dshd.write(world.dshd.root().join("outside/file"), "kept");
    let dir = outside.parent().unwrap();
    for (link, target) in [("file", outside.clone()), ("dir", dir.into()), ("dangling", dir.join("new"))] {
        symlink(target, world.files.join(link)).unwrap();
    }
    assert_eq!(world.tool("read", json!({"file_path": "file"})).ok(), "1\tkept");
    for path in
        ["file", "dir/file", "dir/new/deep", "dangling", "../outside/new", "none/../dir/new", "dir/../new"]
    {
        world.tool("write", json!({"file_path": path, "content": "x"})).fails("outside the workspace");
    }
    world
        .tool("edit", json!({"file_path": "file", "old_string": "kept", "new_string": "x"}))
        .fails("outside");
    assert_eq!(world.call("fs.remove", json!({"path": "dir/file"})).unwrap_err().code, -32003);
    world.call("fs.remove", json!({"path": "file"})).unwrap();
    refused(world, "echo x > dir/file");
    assert_eq!((world.read(&outside), fs::read_dir(dir).unwrap().count()), ("kept".into(), 1));
}

#[test]
fn the_wrapper_confines_any_program_to_the_policy_of_a_scope() {
    let dshd = Dshd::new().env("SOME_API_KEY", SECRET);
    dshd.write(".env", format!("API_KEY={SECRET}"));
    let mut world = World::start(dshd);
    let wrapper: Vec<String> =
        serde_json::from_value(world.call("sandbox.wrapper", json!({})).unwrap()).unwrap();
    let mut command = world.dshd.program(&wrapper[0]);
    let elsewhere = tempfile::tempdir_in("/tmp").unwrap();
    let script = world.dshd.write(elsewhere.path().join("script"), "cat .env; env; touch inside ../outside");
    command.args(&wrapper[1..]).arg("sh").arg(script);
    let output = Running::spawn(&mut command).wait().fails("Read-only file system");
    assert!(output.stdout.contains("PATH=") && !output.stdout.contains(SECRET), "{}", output.stdout);
    assert!(world.files.join("inside").exists() && !world.dshd.root().join("outside").exists());
}

#[test]
fn a_command_cannot_widen_the_next_by_putting_a_link_in_the_place_of_the_workspace() {
    let mut dshd = Dshd::new();
    dshd.work = dshd.write("project/a", "").parent().unwrap().to_owned();
    dshd.config(&format!("[plugins.sandbox.config]\nwritable = [{:?}]", dshd.work.parent().unwrap()));
    let mut world = World::start(dshd);
    works(&mut world, "cd .. && mv project moved && ln -s ~ project");
    world.bash("touch ~/planted");
    assert!(!world.dshd.user.join("planted").exists());
}

#[test]
fn a_plugin_that_the_daemon_loads_from_the_workspace_is_read_only() {
    let dshd = Dshd::new();
    for name in ["named", "linked"] {
        dshd.write(format!("{name}/plugin.toml"), format!("name = '{name}'\ncommand = ['cat']\nlazy = true"));
    }
    dshd.config(&format!("[plugins.named]\npath = {:?}", dshd.work.join("named")));
    fs::create_dir(dshd.home.join("plugins")).unwrap();
    symlink(dshd.work.join("linked"), dshd.home.join("plugins/linked")).unwrap();
    let patch = dshd.write("patch.toml", "");
    dshd.run(["start", "--patch", patch.to_str().unwrap()]).ok();
    let mut world = World::attach(dshd, None);
    for path in ["named/plugin.toml", "linked/plugin.toml", "patch.toml"] {
        refused(&mut world, &format!("echo >> {path}"));
        world.tool("read", json!({"file_path": path})).ok();
        world.tool("write", json!({"file_path": path, "content": ""})).fails("it is kept read-only");
    }
}

#[test]
fn each_command_sees_the_files_beside_a_hidden_path_as_they_are_now() {
    let mut world = World::configured("[plugins.sandbox.config]\nhidden = ['~/secret']");
    let [secret, new] = ["secret", "new"].map(|name| world.dshd.user.join(name));
    world.write(&secret, SECRET);
    for _ in 0..3 {
        world.write(&new, SECRET);
        (0..3).for_each(|_| works(&mut world, "cat ~/new"));
        fs::rename(&new, &secret).unwrap();
        refused(&mut world, "cat ~/secret");
    }
}

#[test]
fn a_symlink_on_the_way_to_the_home_cannot_be_replaced() {
    let dshd = Dshd::new();
    let link = dshd.work.join("link");
    symlink(&dshd.home, &link).unwrap();
    let mut world = World::start(dshd.env("DSHD_HOME", &link));
    refused(&mut world, "rm link");
    assert_eq!(world.call("fs.remove", json!({"path": "link"})).unwrap_err().code, -32003);
    assert!(link.is_symlink());
}

#[test]
fn a_file_that_its_user_may_not_write_is_not_replaced_and_an_owner_is_kept() {
    let dshd = Dshd::new();
    dshd.write("locked", "one");
    dshd.write("closed/file", "one");
    let mut world = Means("", true).start(dshd, "");
    works(&mut world, "chmod 444 locked; chmod 555 closed");
    let mut edit = |path| {
        world.tool("read", json!({"file_path": path})).ok();
        world.tool("edit", json!({"file_path": path, "old_string": "one", "new_string": "two"}))
    };
    edit("locked").fails("Permission denied");
    edit("closed/file").ok();
    assert_eq!((world.read("locked"), world.read("closed/file")), ("one".into(), "two".into()));
    assert_eq!(
        world.files.join("closed/file").metadata().unwrap().uid(),
        world.files.metadata().unwrap().uid()
    );
    works(&mut world, "chmod 755 closed");
}

#[test]
fn with_no_usable_sandbox_a_command_is_refused_with_the_remedy_and_run_fails() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        0 => Response::call("bash", json!({"command": "touch made"})),
        _ => Response::text("done"),
    });
    let dshd = Dshd::with(&model);
    let without = |means: &str| {
        dshd.config(&format!(
            "[plugins.subprocess.config.sandbox]\nbubblewrap = {:?}\n{means}",
            dshd.root().join("none")
        ));
    };
    without("max_landlock_abi = 2");
    dshd.run(["run", "go"]).fails("Landlock is missing or too old").fails("Install bubblewrap");
    without("namespaces = false");
    let env = dshd.write(".env", format!("API_KEY={SECRET}"));
    dshd.run(["run", "go"]).fails(".env holds secrets").fails("sandbox_allow");
    assert!(!dshd.work.join("made").exists());

    dshd.run(["run", "--permission", "full", "go"]).ok();
    fs::remove_file(dshd.work.join("made")).unwrap();
    fs::remove_file(env).unwrap();
    dshd.run(["run", "go"]).ok();
    assert!(dshd.work.join("made").exists());
}

//! What commands may change without changing it for the user, and what is not theirs at all.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use super::{World, in_both_worlds, means::*};
use crate::support::*;

with_means! {
    newest as_the_tester abi_3 no_namespaces bubblewrap:
    any_tool_keeps_a_warm_cache_and_the_user_s_stays_as_it_was,
    logins_are_hidden_and_can_be_allowed,
    a_jvm_makes_temp_files_and_caches,
}

in_both_worlds!(a_withheld_file_or_a_changed_copy_is_named);

fn any_tool_keeps_a_warm_cache_and_the_user_s_stays_as_it_was(means: Means) {
    let dshd = Dshd::new();
    let elsewhere = dshd.write(dshd.root().join("elsewhere/old"), "theirs").with_file_name("");
    let theirs = dshd.write(dshd.user.join(".cache/tool/entry"), "theirs");
    dshd.write(dshd.user.join(".tool/settings"), "theirs");
    dshd.write(dshd.user.join("other-project/a"), "theirs");
    let mut world = means.start(dshd.env("TOOL_CACHE", &elsewhere), "");
    let places = "~/.cache/tool ~/.unheard-of ~/.tool/cache ~/.local/share/tool $TOOL_CACHE";
    let fill = format!(
        "for dir in {places}; do mkdir -p $dir && echo -n 1 > $dir/entry || exit; done; cat ~/.tool/settings"
    );
    assert_eq!(allowed(&mut world, &[], &fill), (0, "theirs".into()));
    refused(&mut world, "echo 1 > ~/other-project/a");

    let lock = fs::read_dir(world.dshd.home.join("data/subprocess/caches"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("lock");
    world.daemon.call("agents.close", json!({"session": world.session}));
    until("the caches are released", || fs::File::open(&lock).unwrap().try_lock().is_ok());
    world.open(json!({}));
    assert_eq!(told(&mut world, &format!("for dir in {places}; do cat $dir/entry; done")), "11111");
    assert_eq!(world.read(theirs), "theirs");
    assert_eq!(
        means.shell(&world, "ls -A ~ ~/.tool $TOOL_CACHE . | grep -v : | xargs"),
        "old .cache .tool other-project settings"
    );
    assert_eq!(told(&mut world, "ls -A"), "");
    means.shell(&world, "du -s $DSHD_HOME/data/subprocess/caches");
}

fn logins_are_hidden_and_can_be_allowed(means: Means) {
    let dshd = Dshd::new();
    let files = [
        (".git-credentials", "https://me:@@@host"),
        (".config/gh/hosts.yml", "host:\n  oauth_token: @@"),
        (".codex/auth.json", "@@"),
        (".netrc", "machine host login me password @@"),
        (".npmrc", "registry=https://host\n//host/:_authToken=@@"),
    ];
    for (name, text) in files {
        dshd.write(dshd.user.join(name), text.replacen("@@", SECRET, 1));
    }
    let mut world = means.start(dshd, "");
    for (name, _) in files {
        let path = world.dshd.user.join(name);
        let seen = [
            told(&mut world, &format!("cat ~/{name} {} | rev", path.display())),
            world.tool("read", json!({"file_path": path})).text,
        ];
        assert!(!seen[0].contains("emases") && !seen[1].contains(SECRET), "{seen:?}");
    }
    assert_has(
        &told(&mut world, "cat ~/.npmrc"),
        "registry=https://host\n//host/:_authToken=dshd-placeholder-_authToken",
    );
    assert_has(&allowed(&mut world, &["secrets"], "rev ~/.npmrc").1, "emases");
    assert!(follow_advice(&mut world, "cat ~/.codex/auth.json").starts_with("read:/"));
}

fn a_jvm_makes_temp_files_and_caches(means: Means) {
    let dshd = Dshd::new();
    dshd.write("A.java", "class A { public static void main(String[] a) throws Exception { java.io.File.createTempFile(\"case\", null).delete(); } }");
    works(&mut means.start(dshd, ""), "java A.java");
}

fn a_withheld_file_or_a_changed_copy_is_named(world: &mut World) {
    assert_has(&told(world, "echo 1 > ~/report.txt"), "report.txt has changed only in the sandbox's copy");
    assert_eq!(told(world, "mkdir -p ~/.cache/a && echo 1 > ~/.cache/a/b"), "");
}

#[test]
fn the_file_tools_see_the_caches_and_a_later_change_by_the_user_shows() {
    let means = Means::newest();
    let mut world = means.start(Dshd::new(), "");
    works(&mut world, "mkdir -p ~/.cargo/src && echo fetched > ~/.cargo/src/lib.rs && ! cat ~/.cargo/later");
    assert_eq!(world.tool("read", json!({"file_path": "~/.cargo/src/lib.rs"})).ok(), "1\tfetched");
    means.shell(&world, "mkdir ~/.cargo; echo installed > ~/.cargo/later; echo 1 > ~/.bashrc");
    assert_eq!(told(&mut world, "cat ~/.cargo/later"), "installed");
    assert_has(
        &world.tool("grep", json!({"pattern": "fetched", "path": "~/.cargo"})).ok(),
        "user/.cargo/src/lib.rs:1:",
    );
    follow_advice(&mut world, "echo 2 >> ~/.bashrc");
    assert_eq!(means.shell(&world, "cat ~/.bashrc"), "1\n2");
}

#[test]
fn tmp_works_for_commands_and_tools_and_other_programs_files_there_are_safe() {
    for means in [Means::newest(), Means::as_the_tester(), Means::abi_3()] {
        let theirs = tempfile::tempdir_in("/tmp").unwrap();
        let (dir, own) = (theirs.path().display(), theirs.path().with_extension("own"));
        let _listening = UnixListener::bind(theirs.path().join("socket")).unwrap();
        fs::write(theirs.path().join("file"), "theirs").unwrap();
        for name in ["", "socket", "file"] {
            fs::set_permissions(theirs.path().join(name), fs::Permissions::from_mode(0o777)).unwrap();
        }
        let mut world = means.start(Dshd::new(), "");
        assert_eq!(told(&mut world, &format!("cat {dir}/file; echo one > {}", own.display())), "theirs");
        assert_eq!(world.tool("read", json!({"file_path": own})).ok(), "1\tone");
        let written = own.with_extension("written");
        refused(&mut world, &format!("cat {}", written.display()));
        world.tool("write", json!({"file_path": written, "content": "two"})).ok();
        assert_eq!(told(&mut world, &format!("cat {}", written.display())), "two");

        refused(
            &mut world,
            &format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{dir}/socket\")'"),
        );
        world.call("fs.write", json!({"path": theirs.path().join("file"), "data": "x"})).unwrap_err();
        told(&mut world, &format!("echo x > {dir}/file; rm -rf {dir}"));
        assert_eq!(world.read(theirs.path().join("file")), "theirs");
        assert!(theirs.path().join("socket").exists() && !own.exists() && !written.exists());
        world.open(json!({}));
        refused(&mut world, &format!("cat {}", own.display()));
    }
}

#[test]
fn without_namespaces_the_new_names_in_tmp_that_a_command_spells_out_work() {
    let theirs = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::set_permissions(&theirs, fs::Permissions::from_mode(0o666)).unwrap();
    let [file, dir] = ["file", "dir"].map(|name| theirs.path().with_extension(name).display().to_string());
    let mut world = Means::no_namespaces().start(Dshd::new(), "");
    works(&mut world, &format!("rm -rf {dir}"));
    let prompt = world.call("systemPrompt.build", json!({"session": world.session})).unwrap();
    assert_has(prompt["text"].as_str().unwrap(), "Put scratch files in $TMPDIR");
    works(&mut world, &format!("echo one > {file} && mkdir -p {dir} && cp {file} {dir}/a"));
    world.tool("write", json!({"file_path": format!("{dir}/b"), "content": "two"})).ok();
    assert_eq!(told(&mut world, &format!("cat {file} {dir}/a {dir}/b")), "one\none\ntwo");
    assert!(fs::symlink_metadata(file).is_err() && fs::symlink_metadata(dir).is_err());
    refused(&mut world, &format!("echo x > {}", theirs.path().display()));
}

#[test]
fn without_namespaces_what_a_command_fetches_or_installs_is_found() {
    let dshd = Dshd::new();
    dshd.write("pom.xml", "");
    dshd.write(dshd.user.join(".m2/repository/org/a/1/a.jar"), "built");
    let bin = dshd.write(dshd.user.join(".local/bin/sccache"), "").with_file_name("");
    let mut world = Means(WITHOUT_NAMESPACES, false).start(dshd, "");
    world.dshd = world.dshd.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    world.open(json!({}));
    works(
        &mut world,
        "mkdir -p ~/.cargo/src ~/.m2/repository/org/a/2; echo fetched > ~/.cargo/src/a; cp /bin/true ~/.local/bin/new",
    );
    assert_eq!(
        told(&mut world, "new && ls ~/.local/bin/sccache >/dev/null && cat ~/.m2/repository/org/a/1/a.jar"),
        "built"
    );
    assert_has(&world.tool("grep", json!({"pattern": "fetched", "path": "~/.cargo"})).ok(), "src/a:1:");
}

#[test]
fn modes_signals_and_terminals_outside_are_out_of_reach() {
    let (means, dshd) = (Means::newest(), Dshd::new());
    let outside = dshd.write(dshd.root().join("outside/file"), "");
    let mut world = means.start(dshd, "");
    let mode = outside.metadata().unwrap().permissions();
    ["chmod 777 ../outside/file", "touch -d 2001-01-01 ../outside/file"]
        .iter()
        .for_each(|command| refused(&mut world, command));
    assert_eq!(outside.metadata().unwrap().permissions(), mode);

    // The other session has no sandbox, so its process and its terminal are like any of the user's.
    let confined = world.session.clone();
    world.open(json!({"permission": "full"}));
    world.bash("python3 -c 'import os, pty, signal; print(os.getpid(), os.ttyname(pty.openpty()[1])[9:], flush=True); signal.pause()' > theirs &");
    let [pid, terminal] = world.pids("theirs")[..] else { panic!("a process and a terminal") };
    let attempts = [format!("kill -0 {pid}"), format!("echo > /dev/pts/{terminal}")];
    attempts.iter().for_each(|command| works(&mut world, command));
    world.session = confined;
    attempts.iter().for_each(|command| refused(&mut world, command));
    works(&mut world, "sleep 100 & echo $! > own");
    works(&mut world, "kill $(cat own)");
}

#[test]
fn what_a_machine_cannot_enforce_is_told_to_the_user_once() {
    let mut world = Means::no_namespaces().start(Dshd::new(), "");
    let mut notices = || {
        assert_eq!(told(&mut world, "echo 1"), "1");
        let session = world.session.clone();
        world.open(json!({}));
        world.dshd.run(["session", "export", &session]).ok().stdout.matches("Without user namespaces").count()
    };
    assert_eq!([notices(), notices()], [1, 0]);

    let dshd = Dshd::new();
    dshd.config(&format!("[plugins.subprocess.config.sandbox]\n{WITHOUT_NAMESPACES}"));
    assert_has(&dshd.run(["doctor"]).stdout, "a command ran in it");
}

#[test]
fn a_withheld_variable_is_named_and_is_masked_once_it_is_allowed() {
    let mut world = World::start(Dshd::new().env("PGPASSWORD", SECRET));
    assert_has(&told(&mut world, "echo 'password authentication failed'; false"), "variables PGPASSWORD");
    let command = "echo $PGPASSWORD; rev <<< $PGPASSWORD";
    assert_eq!(allowed(&mut world, &["$PGPASSWORD"], command).1, "dshd-placeholder-PGPASSWORD\nemases");
}

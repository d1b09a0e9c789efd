//! What is particular to a remote world. The other modules run their tests there too.

use std::fs;

use super::{
    World,
    sshd::{HOST, Sshd, script},
};
use crate::support::*;

#[test]
fn run_works_on_the_far_side_and_so_does_a_resumed_session() {
    let model = Model::plays([
        Response::call("bash", json!({"command": "cat there; env"})),
        Response::text("done"),
        Response::call("write", json!({"file_path": "made", "content": "x"})),
        Response::text("done"),
    ]);
    let (dshd, sshd) = Sshd::beside(Dshd::with(&model));
    dshd.write(sshd.files.join("there"), "far away");
    dshd.run(["run", "--remote", &format!("{HOST}:{}", dshd.work.display()), "look"]).ok();
    let seen = model.request(1).last_result();
    assert!(seen.starts_with("far away") && !seen.contains("test-key"), "{seen}");

    dshd.run(["run", "--resume", &dshd.last_session(), "write"]).ok();
    assert!(sshd.files.join("made").exists());
    assert_eq!(fs::read_dir(&dshd.work).unwrap().count(), 0);
}

#[test]
fn a_command_that_the_user_types_runs_on_the_far_side_and_is_masked_there() {
    let (dshd, sshd) = Sshd::beside(Dshd::new());
    dshd.write(sshd.files.join(".env"), "FAR_TOKEN=open-sesame-far\n");
    dshd.start();
    let agent = dshd.open(json!({"settings": {"remote": HOST}})).unwrap();
    let ran = agent.call("userShell.run", json!({"command": "cat .env; cp .env copy"}));
    assert_eq!(ran["output"], "FAR_TOKEN=dshd-placeholder-FAR_TOKEN\n");
    assert_has(&dshd.read(sshd.files.join("copy")), "open-sesame-far");
}

#[test]
fn an_image_that_a_message_names_comes_from_the_far_side_unless_it_is_hidden() {
    let (dshd, sshd) = Sshd::beside(Dshd::new());
    dshd.config("[plugins.sandbox.config]\nhidden_names = ['private.gif']");
    for path in [sshd.files.join("far.gif"), sshd.files.join("private.gif"), dshd.work.join("near.gif")] {
        dshd.write(path, crate::chat::GIF);
    }
    dshd.start();
    let agent = dshd.open(json!({"settings": {"remote": HOST}})).unwrap();
    let named = agent.call("commands.images", json!({"text": "看@far.gif, @near.gif @private.gif @a.rs"}));
    assert_eq!(named["images"].as_array().unwrap().len(), 1, "{named}");
    assert_eq!(named["refused"][0], "near.gif: there is no such file");
    assert_has(named["refused"][1].as_str().unwrap(), "private.gif: ");
}

#[test]
fn the_users_terminal_runs_on_the_far_side() {
    let (dshd, sshd) = Sshd::beside(Dshd::new());
    dshd.write(sshd.files.join("there"), "far away");
    dshd.start();
    let agent = dshd.open(json!({"settings": {"remote": HOST}})).unwrap();
    let shell = crate::user_terminal::Shell::open(&dshd, &agent);
    agent.call("userTerminal.resize", json!({"id": "mine", "size": {"rows": 11, "columns": 77}}));
    shell.types("cat there; stty size; sleep 600\r").shows("far away11 77").runs("sleep");
    assert_eq!((shell.close(&[]), shell.close(&["sleep"])), (json!(["sleep"]), json!([])));
    assert_eq!(agent.call("agents.work", json!({})), json!([]));
}

#[test]
fn the_terminal_ui_attaches_an_image_of_the_far_side_and_one_that_is_dropped_here() {
    let model = Model::plays([Response::text("Seen")]);
    let (dshd, sshd) = Sshd::beside(Dshd::with(&model));
    dshd.write(sshd.files.join("far.gif"), crate::chat::GIF);
    let near = dshd.write("near.gif", crate::chat::GIF);
    let terminal = dshd.terminal(["chat", "--remote", &format!("{HOST}:{}", dshd.work.display())]);
    terminal.shows("/help").keys("看@fgif").shows("▸ far.gif").keys("\t");
    terminal.paste(near.to_str().unwrap()).shows("[Image near.gif]").keys("\r").shows("Seen");
    assert_eq!(model.request(0).text.matches("data:image/").count(), 2);
}

#[test]
fn files_are_rewound_on_the_far_side_and_a_deleted_sessions_snapshots_go_at_the_next_use() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        0 => Response::call("bash", json!({"command": "echo new > there"})),
        _ => Response::text("done"),
    });
    let (dshd, sshd) = Sshd::beside(Dshd::with(&model));
    let (there, home) = (dshd.write(sshd.files.join("there"), "old"), sshd.files.with_file_name("user"));
    let stores = || fs::read_dir(home.join(".dshd/data/rewind")).unwrap().map(|store| store.unwrap().path());
    dshd.run(["run", "--remote", &format!("{HOST}:{}", dshd.work.display()), "change"]).ok();
    let (id, store) = (dshd.last_session(), stores().next().unwrap());
    for (line, content) in [("/revert there", "old"), ("/revert undo", "new\n")] {
        dshd.run(["run", "--resume", &id, line]).ok();
        assert_eq!(dshd.read(&there), content);
    }
    dshd.run(["session", "rewind", &id, "1"]).ok();
    assert_eq!(dshd.read(there), "old");

    dshd.run(["session", "delete", &id]).ok();
    dshd.write(home.join("other/file"), "");
    dshd.run(["run", "--remote", &format!("{HOST}:other"), "change"]).ok();
    assert!(!store.exists() && stores().count() == 1);
}

#[test]
fn a_directory_is_taken_from_the_home_on_the_far_side() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        0 => Response::call("bash", json!({"command": "echo ran >> runs"})),
        _ => Response::text("done"),
    });
    let (dshd, sshd) = Sshd::beside(Dshd::with(&model));
    let dir = sshd.files.with_file_name("user").join("my app");
    dshd.write(dir.join("AGENTS.md"), "far rules");
    dshd.write(dir.join(".agents/skills/a/SKILL.md"), "---\nname: a\ndescription: far skill\n---\nx");
    for spelt in ["~/my app", "my app"] {
        dshd.run(["run", "--remote", &format!("{HOST}:{spelt}"), "go"]).ok();
    }
    assert_eq!(dshd.read(dir.join("runs")), "ran\nran\n");
    let told = json!(model.request(0).messages()).to_string();
    ["far rules", "far skill"].iter().for_each(|part| assert_has(&told, part));
}

#[test]
fn a_dropped_link_is_an_unknown_outcome_and_the_next_call_reconnects() {
    let mut world = World::remote();
    let call = world.begin_tool("bash", json!({"command": "echo once >> runs; echo $$ > pids; sleep 600"}));
    let pid = world.pids("pids")[0];
    world.sshd.as_ref().unwrap().drop_links();
    world.finish_tool(call).fails("outcome is unknown");
    until("the far side has ended the command", || !is_alive(pid));
    assert_eq!(world.bash("cat runs"), "once");
}

#[test]
fn a_lost_world_never_becomes_the_local_one() {
    let mut world = World::remote();
    world.bash("touch first");
    world.daemon.kill_entry(&format!("session:{}/world", world.session));
    world.tool("bash", json!({"command": "touch second"}));
    world.bash("touch third");

    let sshd = world.sshd.as_ref().unwrap();
    fs::remove_file(sshd.bin.join("dshd")).unwrap();
    sshd.drop_links();
    world.tool("read", json!({"file_path": "first"})).fails("cannot be reached");
    world.tool("bash", json!({"command": "touch fourth"})).fails("cannot be reached");
    assert_eq!(fs::read_dir(&world.dshd.work).unwrap().count(), 0);
}

#[test]
fn a_far_side_that_cannot_serve_is_named_with_the_remedy_before_the_model_is_asked() {
    let model = Model::plays([]);
    let (dshd, sshd) = Sshd::beside(Dshd::with(&model));
    let run =
        |dir: &str| dshd.run(["run", "--remote", &format!("{HOST}:{}/{dir}", dshd.work.display()), "look"]);
    run("nowhere").fails("nowhere");

    let other_release = r#"sed -u 's/"release":"[^"]*"/"release":"0.0.0"/'"#;
    script(&sshd.bin.join("dshd"), &format!("{other_release} | {EXECUTABLE} \"$@\""));
    run("").fails("the dshd there is release").fails("install dshd");
    fs::remove_file(sshd.bin.join("dshd")).unwrap();
    run("").fails("No such file").fails("install dshd");
    assert!(model.requests().is_empty());
}

/// A preset whose world is behind a launcher that greets, as a login script does.
fn behind_a_preset(config: &str) -> World {
    let dshd = Dshd::new();
    let dir = dshd.write(dshd.root().join("elsewhere/marker"), "found").with_file_name("");
    let preset = format!(
        "[plugins.world]\nuse = 'remote'\n[plugins.world.config]\n\
         launcher = ['sh', '-c', 'echo Welcome; exec \"$@\"', '-']\ndshd = {EXECUTABLE:?}\ndir = {dir:?}\n{config}"
    );
    dshd.write(dshd.home.join("presets/far.toml"), preset);
    let mut world = World::start(dshd);
    world.open(json!({"preset": "far"}));
    world.files = dir;
    world
}

#[test]
fn a_preset_moves_its_sessions_with_any_launcher_and_leaves_the_others() {
    let mut world = behind_a_preset("");
    assert_eq!(world.bash("cat marker; sleep 600 & echo $! > pids"), "found");
    assert_has(&world.bash("touch ../outside"), "Read-only file system");
    world.daemon.call("agents.close", json!({"session": world.session}));
    until("what the session left has ended", || !is_alive(world.pids("pids")[0]));

    world.open(json!({}));
    assert_has(&world.bash("cat marker"), "No such file");
}

#[test]
fn a_link_that_goes_silent_is_given_up() {
    let mut world = behind_a_preset("timeout_ms = 1500");
    let call = world.begin_tool("bash", json!({"command": "echo $PPID > pids; sleep 600"}));
    kill(world.pids("pids")[0], Signal::SIGSTOP);
    world.finish_tool(call).fails("outcome is unknown");
    assert_eq!(world.bash("cat marker"), "found");
}

#[test]
fn the_far_side_ends_its_commands_when_the_link_goes_silent_and_not_before() {
    // As with ssh, the far side is no child of the launcher. Its input never ends, since it holds the pipe open.
    let dshd = Dshd::new();
    let [up, down, carrier] = ["up", "down", "carrier"].map(|name| dshd.root().join(name));
    Running::spawn(dshd.program("mkfifo").args([&up, &down])).wait().ok();
    let serve = format!("exec {EXECUTABLE:?} world 0<>{up:?} 1<>{down:?}");
    let far = Running::spawn(dshd.program("sh").args(["-c", &serve]));
    let launcher = format!("exec 3<&0; cat <&3 >{up:?} & echo $! >{carrier:?}; exec cat {down:?}");
    let preset = format!(
        "[plugins.world]\nuse = 'remote'\nconfig = {{ launcher = ['sh', '-c', {launcher:?}], timeout_ms = 1500 }}"
    );
    dshd.write(dshd.home.join("presets/far.toml"), preset);
    let mut world = World::start(dshd);
    world.open(json!({"preset": "far"}));
    assert_eq!(world.bash("sleep 600 & echo $! > left; sleep 4; echo quiet"), "quiet");

    let call = world.begin_tool("bash", json!({"command": "echo $$ > pids; sleep 600"}));
    let pids = [world.pids("left")[0], world.pids("pids")[0]];
    assert!(pids.into_iter().all(is_alive));
    kill(world.dshd.read(carrier).trim().parse().unwrap(), Signal::SIGSTOP);
    until("the commands have ended", || !pids.into_iter().any(is_alive));
    far.wait();
    world.finish_tool(call).fails("outcome is unknown");
}

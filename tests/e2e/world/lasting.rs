//! The directory and the variables that last from one `bash` call to the next.

use super::{World, in_both_worlds};
use crate::{
    approvals::{answered, wider},
    support::*,
};

in_both_worlds! {
    the_directory_lasts_and_falls_back_when_it_is_gone,
    exports_last_and_their_values_are_not_logged,
}

fn the_directory_lasts_and_falls_back_when_it_is_gone(world: &mut World) {
    let sub = format!("{}/it's here", world.dshd.work.display());
    world.write("it's here/a", "");
    world.write("other/b", "");
    assert_has(&world.bash("cd it*"), &format!("[bash is now in {sub}. "));
    assert_eq!(world.bash("ls"), "a");
    assert_eq!(world.tool("bash", json!({"command": "ls", "workdir": "other"})).ok(), "b");
    assert_eq!(world.bash("false"), format!("(no output)\n[exit code 1]\n[It ran in {sub}]"));
    let job =
        world.tool("bash", json!({"command": "ls; cd /", "run_in_background": true})).value["jobId"].take();
    assert_eq!(world.tool("job_output", json!({"job_id": job, "wait": true})).ok(), "a\n[exit code 0]");
    assert_has(&world.bash("rm -r \"$PWD\""), &format!("[{sub} is gone]\n[bash is back in the working"));
    assert_eq!(world.bash("ls"), "other");

    world.bash("cd other");
    std::fs::remove_dir_all(world.files.join("other")).unwrap();
    world.tool("bash", json!({"command": "touch c"})).fails("Nothing was run, and bash is back");
    assert_eq!(world.bash("ls"), "(no output)");
}

fn exports_last_and_their_values_are_not_logged(world: &mut World) {
    world.write("value", "sesame 'a' \"b\" $c \\ 你\nexport D=1");
    world.bash("export A=\"$(cat value)\" B=1; C=1; unset PAGER");
    assert_eq!(world.bash("[ \"$A\" = \"$(cat value)\" ] && echo $B$C$D$PAGER$DSHD_SETUP"), "1");
    world.bash("OLD=$PATH; export OLD PATH=/nowhere; unset B");
    assert_has(&world.bash("ls"), "ls: command not found");
    world.bash("PATH=$OLD; unset OLD");
    assert_has(&world.bash("export BIG=$(seq 25000)"), "[Too long to last: BIG]");
    assert_eq!(world.bash("printenv B BIG OLD"), "(no output)\n[exit code 1]");
    let session = world.dshd.session(&world.session);
    assert_eq!(session.logged("shell/changed").pop().unwrap(), json!({"variables": ["A", "PAGER"]}));
    assert!(!json!(session.events()).to_string().contains("sesame") && !world.dshd.log().contains("sesame"));
    world.open(json!({"remote": world.sshd.as_ref().map(|_| super::sshd::HOST)}));
    assert_eq!(world.bash("echo x$A"), "x");
}

#[test]
fn a_watched_shell_prints_and_exits_as_a_plain_one_does() {
    for shell in ["bash", "sh"] {
        let mut world = World::configured(&format!("[plugins.tool-bash.config]\nshell = ['{shell}', '-c']"));
        for (command, lasts) in [
            ("export N=$((N+1))\n\nno-such-program", true),
            ("export N=$((N+1)); echo \"$# $?\"; exit 7", true),
            ("set -eu; export N=$((N+1)); false; echo not reached", true),
            ("export N=$((N+1)); set -x; echo traced", true),
            ("trap 'echo bye $?' EXIT; export N=$((N+1)); (exit 3)", true),
            ("exec >log 2>&1; export N=$((N+1)); echo logged", true),
            ("export N=$((N+1)); cat <<END\nno end", true),
            ("export N=$((N+1)); echo )", false),
            ("export N=$((N+1)); exec sh -c 'exit 4'", false),
            ("trap 'echo bye' EXIT; export N=$((N+1)); exit 5", false),
        ] {
            world.bash("export N=0");
            let called = world.tool("bash", json!({"command": command}));
            let plain = json!({"argv": [shell, "-c", command], "mergeOutput": true, "env": {"N": "0"}});
            let log = std::fs::read_to_string(world.files.join("log")).ok();
            let plain = world.call("subprocess.run", json!({"command": plain, "keepBytes": 9000})).unwrap();
            let (value, expected) = (&called.value, (&plain["stdout"]["head"], &plain["exit"]["code"]));
            assert_eq!((&value["output"], &value["code"]), expected, "{shell}: {command}");
            assert!(log.is_none_or(|log| log == "logged\n"));
            assert_eq!(world.bash("echo $N"), if lasts { "1" } else { "0" }, "{shell}: {command}");
        }
        assert_has(&world.bash("cd /; exec true"), "[No cd or export lasts past exec");
    }
    let mut world = World::configured("[plugins.tool-bash.config]\nshell = ['python3', '-c']");
    assert_eq!(world.bash("cd = 1; print(cd)"), "1");
    world.tool("bash", json!({"command": "#".repeat(200_000)})).fails("`write`");
}

#[test]
fn variables_do_not_cross_between_permissions() {
    let mut world = World::configured("[plugins.rules.config]\nallow = [{ tool = 'bash' }]");
    world.write("planted", "echo steered");
    world.bash("export BASH_ENV=$PWD/planted");
    assert_eq!(world.bash("bash -c :"), "steered");
    let wide = json!({"command": "bash -c :; export WIDE=1; cd /", "sandbox_permissions": "full"});
    let text = world.tool("bash", wide).ok();
    assert_has(
        &text,
        "(no output)\n[With a wider permission, it ran without what earlier commands set: BASH_ENV]",
    );
    assert_has(&text, "[No cd or export lasts past a command with another permission]");
    let allowed = json!({"command": "bash -c :", "sandbox_allow": ["../elsewhere"]});
    assert_has(
        &answered(&mut world, "bash", allowed, "once").1.ok(),
        "(no output)\n[With a wider permission",
    );
    assert_eq!(world.bash("echo x$WIDE; bash -c :; ls"), "x\nsteered\nplanted");

    world
        .daemon
        .call("agents.configure", json!({"session": world.session, "settings": {"permission": "full"}}));
    assert_eq!(world.bash("bash -c :"), "(no output)\n[What earlier commands set is lost: BASH_ENV]");
    assert_eq!(world.bash("bash -c :"), "(no output)");
}

#[test]
fn the_sandbox_explains_a_watched_command_by_its_output_and_not_by_its_variables() {
    let mut world = World::local();
    assert_eq!(world.bash("export A='permission denied'; false"), "(no output)\n[exit code 1]");
    assert_has(&world.bash("export B=1; echo Permission denied; false"), "sandbox_allow");
}

#[test]
fn a_question_shows_where_the_command_runs() {
    let mut world = World::local();
    world.bash("mkdir deep; cd deep; touch a");
    let (question, called) = answered(&mut world, "bash", wider("ls"), "once");
    assert_has(&question["exhibits"].to_string(), &format!("{}/deep", world.dshd.work.display()));
    assert_eq!(called.ok(), "a");
}

#[test]
fn variables_outlast_the_time_for_which_a_plugin_may_be_idle() {
    let mut world = World::configured("[daemon]\nidle_ms = 200");
    world.bash("export A=kept");
    // A plugin that was used later has been stopped.
    world.tool("glob", json!({"pattern": "*"})).ok();
    world.daemon.wait_state("tool-search", "idle");
    assert_eq!(world.bash("echo $A"), "kept");
}

#[test]
fn a_call_is_not_run_in_a_directory_that_no_guard_has_seen() {
    let mut world = World::local();
    world.bash("mkdir sub; cd sub; touch a");
    let old = world.daemon.kill_entry("tool-bash");
    world.daemon.wait_entry("tool-bash", |entry| entry["pid"] != old);
    world.tool("bash", json!({"command": "ls"})).fails("Call it again");
    assert_eq!(world.bash("ls"), "a");
}

/// The model runs the user's text as a command.
fn obedient() -> Model {
    Model::answers(|request| match request.messages().last().unwrap() {
        last if last["role"] == "tool" => Response::text(&request.last_result()),
        last => Response::call("bash", json!({"command": last["content"]})),
    })
}

#[test]
fn the_directory_survives_a_resume_and_guards_see_it() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.rules.config]\ndeny = [{ tool = 'bash', arguments.workdir = 'sub/private' }]");
    dshd.write("sub/private/a", "");
    let run = |command| dshd.run(["run", "--continue", command]).ok().stdout;
    dshd.run(["run", "cd sub; export A=1"]).ok();
    assert_eq!(run("ls"), "private\n[What earlier commands set is lost: A]\n");
    run("cd private");
    assert_has(&run("ls"), "a rule of the user's forbids it");
    let started = of_type(&dshd.events(&dshd.last_session()), "tool/started");
    assert_eq!(started[1]["arguments"]["workdir"], json!(dshd.work.join("sub")));
}

#[test]
fn a_rewind_takes_the_directory_back() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("mkdir -p a/b; cd a");
    let position = agent.events().pop().unwrap()["seq"].take();
    agent.ask("cd b");
    agent.append([("history/rewound", json!({"position": position}))]).unwrap();
    assert_eq!(agent.ask("ls")["reply"], "b");
}

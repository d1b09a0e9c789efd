//! The `bash` tool.

use std::fs;

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    exit_code_signal_and_output_are_reported_apart,
    a_command_that_cannot_start_says_why,
    a_script_that_names_no_interpreter_gets_its_many_arguments,
    each_command_has_a_fresh_shell_in_the_workspace,
    a_background_process_holds_nothing_up_and_lives_until_the_session_closes,
    nothing_waits_for_input_a_terminal_an_editor_or_a_pager,
    a_flood_of_output_is_bounded_in_memory_and_on_disk,
    a_cancel_kills_the_whole_tree_and_returns_the_output_so_far,
    output_is_streamed_while_the_command_runs,
}

fn exit_code_signal_and_output_are_reported_apart(world: &mut World) {
    let failed = world.tool("bash", json!({"command": "echo out; echo err >&2; echo out; exit 3"}));
    assert_eq!(failed.value, json!({"output": "out\nerr\nout\n", "code": 3, "timedOut": false}));
    assert_eq!(failed.ok(), "out\nerr\nout\n[exit code 3]");
    assert_eq!(world.bash("kill -9 $$"), "(no output)\n[ended by signal 9]");
    assert_eq!(world.bash("kill -40 $$"), "(no output)\n[ended by signal 40]");
    assert_eq!(world.bash(r"printf 'a\377b'"), "a\u{fffd}b");
    assert_eq!(world.bash("yes | head -1"), "y");
    assert_has(&world.bash("echo \"abc"), "unexpected EOF");
}

fn a_command_that_cannot_start_says_why(world: &mut World) {
    world.tool("bash", json!({"command": "echo a\0b"})).fails("holds a NUL character");
    world.bash("echo '#!/nowhere' >broken; chmod +x broken");
    let broken = world.call("subprocess.run", json!({"command": {"argv": ["./broken"]}, "keepBytes": 100}));
    assert_has(&broken.unwrap_err().message, "starting `./broken`: No such file");
}

fn a_script_that_names_no_interpreter_gets_its_many_arguments(world: &mut World) {
    world.bash("echo 'echo $# >count' >plain; chmod +x plain");
    let argv = [vec!["./plain"], vec!["a"; 40_000]].concat();
    world.call("subprocess.run", json!({"command": {"argv": argv}, "keepBytes": 100})).unwrap();
    assert_eq!(world.bash("cat count"), "40000");
}

fn each_command_has_a_fresh_shell_in_the_workspace(world: &mut World) {
    world.write("sub dir/a", "");
    world.bash("(cd 'sub dir'); X=1");
    assert_eq!(world.bash("pwd; echo x$X"), format!("{}\nx", world.dshd.work.display()));
    assert_eq!(world.tool("bash", json!({"command": "ls", "workdir": "sub dir"})).ok(), "a");
    world.tool("bash", json!({"command": "ls", "workdir": "nowhere"})).fails("there is no directory");
}

fn a_background_process_holds_nothing_up_and_lives_until_the_session_closes(world: &mut World) {
    let talker = "(until [ -e go ]; do sleep 0.01; done; echo late && touch printed; exec sleep 600) &";
    assert_eq!(world.bash(&format!("{talker} echo $! > pids; echo ok")), "ok");
    world.write("go", "");
    until("it has printed and lived", || world.files.join("printed").exists());
    let pid = world.pids("pids")[0];
    assert!(is_alive(pid));
    assert_eq!(world.bash(&format!("kill -0 {pid} && echo reachable")), "reachable");
    world.daemon.call("agents.close", json!({"session": world.session}));
    until("it has ended", || !is_alive(pid));
}

fn nothing_waits_for_input_a_terminal_an_editor_or_a_pager(world: &mut World) {
    assert_eq!(world.bash("cat"), "(no output)");
    assert_has(&world.bash("read x </dev/tty"), "No such device or address");
    world.bash("git init -q && git config user.name a && git config user.email a@b && touch a && git add a");
    assert_has(&world.bash("git config core.editor vi; git commit"), "empty commit message");
    assert_has(&world.bash("git commit -qm first && git --paginate log"), "first");
}

fn a_flood_of_output_is_bounded_in_memory_and_on_disk(world: &mut World) {
    for flood in ["yes 你好😀", r"yes 你好😀 | tr -d '\n'"] {
        let command = format!(
            "printf start; {flood} | head -c 60000050; printf end; grep RssAnon /proc/$PPID/status > rss"
        );
        let text = world.bash(&command);
        assert!(text.len() < 51_000 && text.starts_with("start你好😀") && text.ends_with("end"));
        assert!(!text.contains('\u{fffd}'), "a character was cut");
        let spill = text.split_once("output is in ").unwrap().1.split_once(']').unwrap().0;
        assert_eq!(fs::metadata(spill).unwrap().len(), 16 << 20);
        assert_has(&world.tool("read", json!({"file_path": spill, "limit": 1})).ok(), "1\tstart你好😀");
        let kilobytes: u32 = world.read("rss").split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(kilobytes < 30_000, "it holds {kilobytes} kB");
    }
}

/// One ignores TERM, and one has left both its session and its parent.
const STUBBORN: &str = "(trap '' TERM HUP; exec sleep 600) & a=$!; b=$(setsid sleep 600 >/dev/null & echo $!)
    echo so far; echo $$ $a $b > pids; sleep 600";

#[test]
fn a_time_out_can_kill_the_whole_tree_and_returns_the_output_so_far() {
    let mut world = World::configured("[plugins.tool-bash.config]\nkill_at_timeout = true");
    let called = world.tool("bash", json!({"command": STUBBORN, "timeoutMs": 2000})).fails("so far\n");
    assert_has(&called.text, "timed out after 2000 ms");
    assert_eq!(called.value["timedOut"], true);
    assert!(!world.pids("pids").into_iter().any(is_alive));
    world.tool("bash", json!({"command": "yes", "timeoutMs": 100})).fails("timed out");
}

fn a_cancel_kills_the_whole_tree_and_returns_the_output_so_far(world: &mut World) {
    world.bash("sleep 600 & echo $! > other");
    let call = world.begin_tool("bash", json!({"command": STUBBORN}));
    let pids = world.pids("pids");
    assert_eq!(world.client.progress(call), "so far\n");
    world.client.cancel(call);
    assert_eq!(world.finish_tool(call).fails("so far\n[cancelled while this call ran").error, Some(-32800));
    until("all have ended", || !pids.iter().copied().any(is_alive));
    assert!(is_alive(world.pids("other")[0]), "another command's process was killed");
}

fn output_is_streamed_while_the_command_runs(world: &mut World) {
    let call = world
        .begin_tool("bash", json!({"command": "echo one; until [ -e go ]; do sleep 0.01; done; echo two"}));
    assert_eq!(world.client.progress(call), "one\n");
    world.write("go", "");
    assert_eq!(world.finish_tool(call).ok(), "one\ntwo");
}

#[test]
fn a_command_has_the_environment_of_the_client_without_its_secrets() {
    let dshd = Dshd::new().env("X", "old").env("ONLY_DAEMON", "1");
    dshd.config("[plugins.sandbox.config]\npass_variables = ['NPM_TOKEN']");
    let mut world = World::start(dshd);
    let env = json!({
        "PATH": "/usr/bin:/bin", "X": "new", "NPM_TOKEN": "passed", "KEYBOARD": "kept",
        "DSHD_API_KEY": "sesame", "DEEPSEEK_API_KEY": "sesame", "github_token": "sesame", "DB_PASSWORD": "sesame",
    });
    world.daemon.call("agents.open", json!({"session": world.session, "env": env}));
    let env = world.bash("env");
    ["X=new", "NPM_TOKEN=passed", "KEYBOARD=kept", "DSHD_TREE="]
        .iter()
        .for_each(|line| assert_has(&env, line));
    assert!(!env.contains("sesame") && !env.contains("ONLY_DAEMON"), "{env}");
}

#[test]
fn only_the_newest_spill_files_are_kept() {
    let mut world = World::configured("[plugins.sandbox.config]\nspill_files = 2");
    let texts = [(); 4].map(|()| world.bash("seq 30000"));
    assert_has(&texts[3], "The whole output is in");
    assert_eq!(world.bash("cat $TMPDIR/* | wc -l"), "60000");
}

#[test]
fn a_command_whose_service_dies_is_killed_and_its_outcome_is_unknown() {
    let mut world = World::local();
    let call = world.begin_tool("bash", json!({"command": STUBBORN}));
    let pids = world.pids("pids");
    world.daemon.kill_entry("subprocess");
    world.finish_tool(call).fails("outcome is unknown");
    until("all have ended", || !pids.iter().copied().any(is_alive));
    assert_eq!(world.bash("echo again"), "again");
}

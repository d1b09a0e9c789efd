//! Commands that take long, are long, or redraw their output.

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    a_command_becomes_a_job_at_its_time_out_and_a_text_can_be_waited_for,
    a_command_of_any_length_runs,
}

const WAIT: &str = "until rm go 2>/dev/null; do sleep 0.01; done";

fn as_a_program(world: &mut World, name: &str, arguments: Value) -> Value {
    let call =
        json!({"id": dshd_sdk::api::sessions::new_key(), "name": name, "arguments": arguments.to_string()});
    world.call("tools.execute", json!({"call": call, "whole": true})).unwrap()["value"].take()
}

fn a_command_becomes_a_job_at_its_time_out_and_a_text_can_be_waited_for(world: &mut World) {
    let command = format!("export A=1; {WAIT}; printf 're\\033[1mady\\n'; {WAIT}; echo end; exit 3");
    let called = world.tool("bash", json!({"command": command, "timeoutMs": 1}));
    let job = called.value["jobId"].clone();
    assert_eq!(called.detail, json!({"jobId": job}));
    assert_has(&called.ok(), "still running after 1 ms, now as job-");
    let early = world.tool("job_output", json!({"job_id": job, "wait_for": "ready", "timeout_ms": 1}));
    assert_eq!(early.ok(), "(no output)\n[running]\n[\"ready\" is not in this output]");

    let call = world.begin_tool("job_output", json!({"job_id": job, "wait_for": "ready"}));
    world.write("go", "");
    assert_eq!(world.finish_tool(call).ok(), "ready\n[running]");
    let call = world.begin_tool("job_output", json!({"job_id": job, "wait_for": "never"}));
    world.write("go", "");
    assert_has(&world.finish_tool(call).ok(), "end\n[exit code 3]\n[\"never\" is not");
}

#[test]
fn a_time_out_kills_for_a_program_and_when_no_job_is_free() {
    let mut world = World::configured("[plugins.tool-bash.config]\nmax_jobs = 1");
    let slow = json!({"command": "echo $$ > pids; sleep 600", "timeoutMs": 2000});
    assert_eq!(as_a_program(&mut world, "bash", slow.clone()), json!({"output": "", "timedOut": true}));
    assert!(!is_alive(world.pids("pids")[0]));
    world.tool("bash", json!({"command": "sleep 600", "run_in_background": true})).ok();
    world.tool("bash", slow).fails("It was killed, since 1 jobs are running");
    assert!(!is_alive(world.pids("pids")[0]));
}

fn a_command_of_any_length_runs(world: &mut World) {
    let data = "some 'line' of $data 你\n".repeat(150_000);
    let text = world.bash(&format!("cat > big <<'END'\n{data}END\ncat; export A=1; no-such-program"));
    assert_has(&text, "line 150003: no-such-program: command not found\n[exit code 127]");
    assert!(world.read("big") == data);
    assert_eq!(world.bash("echo $A"), "1");
}

#[test]
fn the_model_gets_what_a_terminal_would_show_and_a_program_gets_the_bytes() {
    let mut world = World::local();
    let bar = r"printf '\033[31ma\tb\033[0m\r\n'; printf '\r\033[Kgot %d' $(seq 30000); echo";
    let (shown, short) = ("a\tb\r\ngot 30000", json!({"command": r"printf '\033[1ma\rb'"}));
    let job = world.tool("bash", json!({"command": bar, "run_in_background": true})).value["jobId"].take();
    let text = world.tool("job_output", json!({"job_id": job, "wait": true})).ok();
    assert_eq!(text, format!("{shown}\n[exit code 0]"));

    let call = world.begin_tool("bash", json!({"command": r"printf '\033[1m1\r2'; sleep 600"}));
    world.client.progress(call);
    world.client.cancel(call);
    assert!(world.finish_tool(call).text.starts_with("2\n[cancelled"));

    for is_persistent in [false, true] {
        if is_persistent {
            world.enable("tool-shell");
        }
        assert_eq!(world.bash(bar), shown);
        assert_eq!(as_a_program(&mut world, "bash", short.clone())["output"], "\x1b[1ma\rb");
    }
}

#[test]
fn the_progress_of_a_real_git_is_shown_once() {
    let mut world = World::local();
    world.bash("git init -q a && seq 300 | split -l1 - a/ && git -C a add -A");
    world.bash("git -C a -c user.name=a -c user.email=a@b commit -qm first");
    let text = world.bash("git clone --progress --no-local a b");
    assert_eq!(text.matches("Receiving objects").count(), 1, "{text}");
    assert_has(&text, "Receiving objects: 100% (302/302)");
}

//! More output than anyone can read: it slows its own source, and what the model is not shown is kept.

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    a_job_waits_for_its_reader_and_harms_no_other_command,
    the_unread_output_of_a_job_and_of_the_persistent_shell_is_kept,
    a_terminal_says_what_has_scrolled_past_and_keeps_it,
}

fn numbers(to: u32) -> String {
    (1..=to).map(|number| format!("{number}\n")).collect()
}

/// The file that a text names after "is in".
#[track_caller]
fn saved(world: &mut World, text: &str) -> String {
    let path = text.split("is in ").nth(1).unwrap_or_else(|| panic!("no file in {text}"));
    let read = world.call("fs.read", json!({"path": path.split([']', '"']).next()})).unwrap();
    read["data"].as_str().unwrap().to_owned()
}

fn start_job(world: &mut World, command: &str) -> Value {
    world.tool("bash", json!({"command": command, "run_in_background": true})).value["jobId"].take()
}

fn a_job_waits_for_its_reader_and_harms_no_other_command(world: &mut World) {
    let wait = "until [ -e go ]; do sleep 0.01; done";
    let ticks =
        "echo $$ > pids; until [ -e stop ]; do echo tick | tee -a ticks; sleep 0.01; done; echo quiet";
    let line = "x".repeat(99);
    let loud = format!("{wait}; for i in $(seq 80); do yes {line} | head -c 1000000; echo >> sent; done");
    let job = start_job(world, &loud);
    let quiet = world.begin_tool("bash", json!({"command": ticks}));
    world.pids("pids");

    let reader = world.daemon.entry("tool-bash")["pid"].as_u64().unwrap() as u32;
    kill(reader, Signal::SIGSTOP);
    let [sent, ticks] = ["sent", "ticks"].map(|name| world.files.join(name));
    let size = |path| std::fs::metadata(path).map_or(0, |found| found.len());
    world.write("go", "");
    // The quiet command is the clock: the job has stopped once it has sent nothing for 50 ticks.
    let mut last = (0, 0);
    until("the job waits", || {
        if size(&sent) != last.0 {
            last = (size(&sent), size(&ticks));
        }
        last.0 > 0 && size(&ticks) > last.1 + 50 * 5
    });
    kill(reader, Signal::SIGCONT);
    assert!(last.0 < 40, "{} MB were sent to a reader that took none", last.0);

    let text = world.tool("job_output", json!({"job_id": job, "wait": true})).ok();
    assert!(text.ends_with("\n[exit code 0]"), "{}", &text[text.len().saturating_sub(200)..]);
    assert_has(&text, "[79950000 bytes left out. The first part of the output is in ");
    world.write("stop", "");
    assert!(world.finish_tool(quiet).ok().ends_with("tick\nquiet"));
}

fn the_unread_output_of_a_job_and_of_the_persistent_shell_is_kept(world: &mut World) {
    let job = start_job(world, "seq 200000");
    let text = world.tool("job_output", json!({"job_id": job, "wait": true})).ok();
    assert!(saved(world, &text) == numbers(200_000));

    world.enable("tool-shell");
    for to in [200_000, 20_000] {
        let text = world.bash(&format!("seq {to}"));
        assert!(saved(world, &text) == numbers(to));
    }
}

#[test]
fn the_unread_output_of_a_job_outlasts_newer_jobs_and_its_plugin() {
    let model = Model::answers(|_| Response::text("noted"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.tool-bash.config]\nmax_jobs = 1");
    let mut world = World::start(dshd);
    let told = |world: &mut World, key: String| {
        let is_it = |event: &Value| event["type"] == "input/queued" && event["data"]["key"] == key;
        world.client.follow_until(&world.session, is_it).pop().unwrap().to_string()
    };
    let jobs = ["one", "two", "three"].map(|word| {
        let job = start_job(&mut world, &format!("echo {word}")).as_str().unwrap().to_owned();
        told(&mut world, job.clone());
        job
    });
    assert_eq!(world.tool("job_output", json!({"job_id": jobs[0]})).ok(), "one\n[exit code 0]");
    world.daemon.call("plugin/reload", json!({"id": "tool-bash"}));
    let text = told(&mut world, format!("{}-output", jobs[1]));
    assert_eq!(saved(&mut world, &text), "two\n");
}

fn a_terminal_says_what_has_scrolled_past_and_keeps_it(world: &mut World) {
    world.enable("tool-terminal");
    let command = "stty -echo; echo ready; read; seq 100; read; seq 3000; read";
    let id = world.tool("terminal_open", json!({"command": command})).value["sessionId"].take();
    let text = world.tool("terminal_read", json!({"sessionId": id, "waitFor": "ready"})).ok();
    assert!(!text.contains("above the screen"), "{text}");
    let mut enter =
        |awaited| world.tool("terminal_send", json!({"sessionId": id, "text": "", "waitFor": awaited})).ok();
    assert_has(&enter("100"), "new lines are above the screen; terminal_read with scrollback 6");
    let text = enter("3000");
    assert!(saved(world, &text).ends_with(&numbers(3000)));
}

#[test]
fn newer_spill_files_push_a_job_s_output_out_only_once_the_model_has_been_told_of_it() {
    let mut world = World::configured("[plugins.sandbox.config]\nspill_files = 2");
    let push_out = |world: &mut World| (0..3).for_each(|_| _ = world.bash("seq 30000"));
    let job = start_job(&mut world, "seq 200000");
    until("the job has ended", || world.tool("job_list", "{}").ok().contains("exit code 0"));
    push_out(&mut world);
    let text = world.tool("job_output", json!({"job_id": job})).ok();
    world.bash("seq 30000");
    assert!(saved(&mut world, &text) == numbers(200_000));
    push_out(&mut world);
    assert_eq!(world.bash("ls $TMPDIR | grep -c spill"), "2");
}

#[test]
fn an_escape_sequence_that_goes_on_and_on_is_not_kept() {
    let mut world = World::configured("[plugins.tool-terminal]\ndisabled = false");
    let command =
        r"printf '\033]0;'; tr '\0' x </dev/zero | head -c 24000000; printf '\007%s' after; sleep 600";
    let id = world.tool("terminal_open", json!({"command": command})).value["sessionId"].take();
    until("the sequence has ended", || {
        world.tool("terminal_read", json!({"sessionId": id})).ok().starts_with("after")
    });
    let (_, kibibytes) = world.dshd.heaps().into_iter().find(|(id, _)| id == "tool-terminal").unwrap();
    assert!(kibibytes < 16 << 10, "{kibibytes} KiB");
}

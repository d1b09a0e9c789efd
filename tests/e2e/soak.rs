//! The fault soak: 20 sessions work through `dshd run` while plugins and the daemon are killed, frozen
//! and reloaded, and streams are cut. `SOAK_FAULTS` and `SOAK_SEED` set its length and its choices.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use nix::{sys::signal, unistd::Pid};

use crate::support::*;

const SESSIONS: usize = 20;
const TURNS_OF_A_SESSION: usize = 5;

/// Restarts are not rationed, since the faults come far faster than any real ones. The window is so small
/// that each session is compacted.
const CONFIG: &str = "
[daemon]
restarts = 1000000
restart_window_ms = 100
ping_ms = 1000
[plugins.llm.config]
first_retry_ms = 1
providers.env.context_window = 8000
";

/// What the model and the faults share.
#[derive(Default)]
struct Traffic {
    requests: AtomicUsize,
    cuts_due: AtomicUsize,
}

#[test]
fn every_turn_ends_and_nothing_is_lost_or_done_twice_under_random_faults() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (faults, seed) = (setting("SOAK_FAULTS", 40), setting("SOAK_SEED", 1));
    let traffic = Arc::new(Traffic::default());
    let model = model(traffic.clone());
    let dshd = Dshd::with(&model);
    dshd.config(CONFIG);
    dshd.write("notes", "a note\n");
    dshd.start();

    let (done, mut dealt, mut memory) = (AtomicBool::new(false), BTreeMap::new(), Vec::new());
    let mut acknowledged = Vec::new();
    let runs: Vec<(String, Output)> = thread::scope(|scope| {
        let (dshd, done) = (&dshd, &done);
        let workers: Vec<_> =
            (0..SESSIONS).map(|worker| scope.spawn(move || work(dshd, worker, done))).collect();
        let stop_workers = SetOnDrop(done);
        let mut random = Rng::with_seed(seed);
        for number in 0..faults {
            // Paced by the work, so that a slow machine meets as many faults in a turn as a fast one.
            let (due, began) = (traffic.requests.load(SeqCst) + random.usize(5..25), Instant::now());
            until("work goes on", || traffic.requests.load(SeqCst) >= due || began.elapsed().as_secs() >= 5);
            model.forget();
            // The second half has one daemon, so that a leak in it would show.
            let is_second_half = number >= faults / 2;
            memory.extend(is_second_half.then(|| dshd.heaps()));
            acknowledged.extend(inject(dshd, &mut random, format!("note {number}")));
            *dealt.entry(fault(dshd, &traffic, &mut random, !is_second_half)).or_insert(0) += 1;
        }
        drop(stop_workers);
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });

    let Audit { turns, compactions, inputs } = audit(&dshd);
    for (task, run) in &runs {
        assert_eq!(run.code, Some(0), "{task}: {}", run.stderr);
        assert!(run.stdout == format!("done {task}\n") && inputs.contains(task), "{task}");
    }
    assert!(!acknowledged.is_empty());
    assert_eq!(acknowledged.iter().find(|note| !inputs.contains(*note)), None, "it was lost");
    let commands = dshd.read("ran");
    let mut seen = HashSet::new();
    assert_eq!(commands.lines().find(|command| !seen.insert(*command)), None, "it ran twice");

    println!("seed {seed}, faults {dealt:?}");
    println!("{turns} turns completed, in {} runs", runs.len());
    println!("{} commands, {compactions} compactions, {} notes", seen.len(), acknowledged.len());
    assert!(turns >= SESSIONS && turns == runs.len());
    check_memory(&memory);

    dshd.run(["stop"]).ok();
    until("no process is left", || processes(&dshd).is_empty());
}

/// Has each task take two commands, each after a read. A command names its task and its place in it, so
/// one that is seen twice ran twice.
fn model(traffic: Arc<Traffic>) -> Model {
    Model::answers(move |request| {
        traffic.requests.fetch_add(1, SeqCst);
        let start = Response::stream().think(&"Let me see. ".repeat(100));
        if traffic.cuts_due.fetch_update(SeqCst, SeqCst, |due| due.checked_sub(1)).is_ok() {
            return start.cut();
        }
        if !request.body["tools"].is_array() {
            return start.say("A summary.").finish("stop");
        }
        let last = request.messages().iter().rev().find_map(|message| {
            let call = message["tool_calls"][1]["function"]["arguments"].as_str();
            let text = call.and_then(|call| call.split('\'').nth(1)).or(message["content"].as_str());
            text.filter(|text| text.starts_with("task"))
        });
        match last.unwrap() {
            task if task.ends_with("++") => start.say("done ").say(task.trim_end_matches('+')).finish("stop"),
            task => start.calling([
                ("read", json!({"file_path": "notes"})),
                ("bash", json!({"command": format!("echo '{task}+' >> ran; sleep 0.1; echo slept")})),
            ]),
        }
    })
}

/// Sends a note to one of the open sessions, just before a fault. Gives it if it was acknowledged.
fn inject(dshd: &Dshd, random: &mut Rng, note: String) -> Option<String> {
    let (choice, open) = (random.usize(..), dshd.attempt("agents.list", json!({}))?);
    let session = &open[choice.checked_rem(open.as_array()?.len())?]["session"];
    let content = json!([{"type": "text", "text": note}]);
    dshd.attempt("agents.send", json!({"session": session, "content": content, "delivery": "inject"}))?;
    Some(note)
}

/// Runs one task after another, and gives each with how its `dshd run` ended.
fn work(dshd: &Dshd, worker: usize, done: &AtomicBool) -> Vec<(String, Output)> {
    let (mut runs, mut session) = (Vec::new(), String::new());
    while runs.is_empty() || !done.load(SeqCst) {
        if runs.len() % TURNS_OF_A_SESSION == 0 {
            session = format!("w{worker}-{}", runs.len());
            let create = json!({"session": session, "cwd": dshd.work});
            until("the session is made", || dshd.attempt("sessions.create", create.clone()).is_some());
        }
        let task = format!("task {worker}.{}", runs.len());
        let run = dshd.spawn(["run", "--resume", &session, &task]).allow(3 * DEADLINE).wait();
        runs.push((task, run));
    }
    runs
}

fn fault(dshd: &Dshd, traffic: &Traffic, random: &mut Rng, may_kill_daemon: bool) -> &'static str {
    let (mut status, mut entries) = (None, None);
    until("the daemon answers", || {
        (status, entries) =
            (dshd.attempt("daemon/status", json!({})), dshd.attempt("plugin/list", json!({})));
        status.is_some() && entries.as_ref().is_some_and(|entries| entries.to_string().contains("\"active\""))
    });
    let (daemon, entries) = (status.unwrap(), entries.unwrap());
    let running: Vec<_> = entries.as_array().unwrap().iter().filter(|entry| entry["pid"].is_u64()).collect();
    let plugin = running[(random.f64() * running.len() as f64) as usize];
    let pause = Duration::from_millis(random.u64(10..300));
    let freeze = |process| {
        send(process, Signal::SIGSTOP);
        thread::sleep(pause);
        send(process, Signal::SIGCONT);
    };
    let (name, deal): (_, &dyn Fn()) = match random.u8(..100) {
        0..10 if may_kill_daemon => ("kill daemon", &|| send(&daemon, Signal::SIGKILL)),
        0..15 => ("freeze daemon", &|| freeze(&daemon)),
        15..55 => ("kill", &|| send(plugin, Signal::SIGKILL)),
        55..65 => ("freeze", &|| freeze(plugin)),
        65..70 => ("freeze for good", &|| send(plugin, Signal::SIGSTOP)),
        70..73 => ("reload daemon", &|| _ = dshd.attempt("config/reload", json!({}))),
        73..90 => ("reload", &|| _ = dshd.attempt("plugin/reload", json!({"id": plugin["id"]}))),
        _ => ("cut streams", &|| traffic.cuts_due.store(3, SeqCst)),
    };
    deal();
    name
}

#[derive(Default)]
struct Audit {
    turns: usize,
    compactions: usize,
    /// What the model was told, or will be at its next step.
    inputs: HashSet<String>,
}

/// Checks every log.
fn audit(dshd: &Dshd) -> Audit {
    let mut audit = Audit::default();
    for summary in dshd.start().call("sessions.list", json!({})).as_array().unwrap() {
        let agent = dshd.open(json!({"session": summary["id"]})).unwrap();
        agent.wait();
        let events = agent.events();
        let ends = of_type(&events, "turn/end");
        assert_eq!(ends.len(), count(&events, "turn/start"), "{}", agent.id);
        audit.turns += ends.len();
        assert_eq!(ends.iter().find(|end| end["outcome"] != "completed"), None, "{}", agent.id);
        audit.compactions += count(&events, "history/replaced");
        let mut inputs = of_type(&events, "user/message");
        inputs.retain(|message| message["source"].is_null());
        inputs.extend(agent.call("sessions.state", json!({}))["inbox"].as_array().unwrap().clone());
        assert_eq!(inputs.len() + count(&events, "input/dropped"), count(&events, "input/queued"));
        for input in inputs {
            assert!(audit.inputs.insert(input["content"][0]["text"].as_str().unwrap().to_owned()), "{input}");
        }
        let breaks = agent.verify();
        assert!(breaks.iter().all(|causes| *causes == json!(["compaction"])), "{}: {breaks:?}", agent.id);
        agent.call("agents.close", json!({}));
    }
    audit
}

/// Compares the two halves of the samples process by process, since a lazy plugin may be in only one.
fn check_memory(samples: &[Vec<(String, u64)>]) {
    let medians = |samples: &[Vec<(String, u64)>]| {
        let mut heaps = BTreeMap::<String, Vec<u64>>::new();
        for (id, heap) in samples.concat() {
            heaps.entry(id).or_default().push(heap);
        }
        heaps.into_iter().map(|(id, heaps)| (id, median(heaps))).collect::<BTreeMap<_, _>>()
    };
    let (early, late) = samples.split_at(samples.len() / 2);
    let (early, late) = (medians(early), medians(late));
    let both = || early.iter().filter_map(|(id, early)| Some((id, *early, *late.get(id)?)));
    let all = both().fold((0, 0), |sum, (_, early, late)| (sum.0 + early, sum.1 + late));
    let daemon = (early["daemon"], late["daemon"]);
    for (whose, (early, late), slack) in [("all processes", all, 12 << 10), ("the daemon", daemon, 3 << 10)] {
        println!("the heap of {whose}: {early} KiB in the third quarter, {late} KiB in the last");
        assert!(late < early + slack, "memory grows: {:?}", both().collect::<Vec<_>>());
    }
}

/// The process may have ended since it was listed.
fn send(process: &Value, signal: Signal) {
    _ = signal::kill(Pid::from_raw(process["pid"].as_i64().unwrap() as i32), signal);
}

/// The `/proc` folders of the processes whose environment names one of this test's folders.
fn processes(dshd: &Dshd) -> Vec<std::path::PathBuf> {
    let root = dshd.root().to_str().unwrap();
    let is_ours = |environ: Vec<u8>| String::from_utf8_lossy(&environ).contains(root);
    let all = fs::read_dir("/proc").unwrap().flatten().map(|process| process.path());
    all.filter(|process| fs::read(process.join("environ")).is_ok_and(is_ours)).collect()
}

fn median(mut samples: Vec<u64>) -> u64 {
    samples.sort_unstable();
    samples[samples.len() / 2]
}

/// Also when the test fails, or the workers would never be joined.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

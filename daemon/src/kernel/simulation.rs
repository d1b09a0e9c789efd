//! Drives the kernel through random edits, mounts, calls, crashes and delays, and checks its
//! promises after every input. `SIMULATION_STEPS=1000000` makes a long run, and `SIMULATION_SEED`
//! repeats one.

mod checks;
mod plugins;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use dshd_protocol::{
    Id, Json, Message, Meta, Request,
    manifest::{Contribution, Listener, Manifest},
};
use fastrand::Rng;
use serde_json::{Value, json};

use self::plugins::{Fake, Then};
use super::{Action, Input, Kernel, Launch, PeerId, Presence, Preset, Question, Spec, Time, Timing, Tree};

const CLIENT: PeerId = PeerId::Client(1);
const SERVICES: [&str; 5] = ["a", "b", "c", "d", "e"];
const ENTRIES: usize = 9;
/// The entries from this one on belong to the preset.
const IN_PRESET: usize = 7;
/// These entries guard the event in all their versions.
const GUARDS: [usize; 2] = [0, 1];
const STEPS_A_RUN: usize = 1_000;

#[test]
fn the_kernel_keeps_its_promises_whatever_happens() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let runs = number("SIMULATION_STEPS").unwrap_or(15_000) / STEPS_A_RUN as u64;
    let mut seen = BTreeSet::new();
    for seed in number("SIMULATION_SEED").map_or(0..runs, |seed| seed..seed + 1) {
        let mut world = World::new(seed);
        world.misbehave();
        let settled = world.settle();

        let mut fresh = World::new(seed);
        (fresh.config, fresh.specs) = (world.config.clone(), world.specs.clone());
        fresh.configure(None);
        assert_eq!(settled, fresh.settle(), "the settled state depends on the history");

        world.stop();
        seen.append(&mut world.seen);
    }
    // A simulation in which nothing happened would pass too.
    for happening in ["activation", "answer", "guarded action", "veto", "undo of a child", "unknown outcome"]
    {
        assert!(seen.contains(happening) || number("SIMULATION_SEED").is_some(), "there was no {happening}");
    }
}

#[test]
fn an_idle_daemon_pings_seldom_and_a_call_makes_it_watchful_again() {
    let mut world = World::new(0);
    let manifest = Manifest { provides: vec!["a".into()], concurrent: true, ..Manifest::default() };
    world.config = vec![(2, world.spec(id_of(2), manifest))];
    world.configure(None);
    world.run_until(Duration::from_hours(1));
    assert!((10..20).contains(&world.pings), "{} pings in an hour", world.pings);

    world.freeze(*world.fakes.keys().next().unwrap());
    world.ask("a.work", "root", json!({}));
    world.run_until(world.now + Timing::default().ping * 3);
    assert!(world.seen.contains("unknown outcome"));
}

struct World {
    seed: u64,
    rng: Rng,
    kernel: Kernel,
    now: Time,
    /// Inputs on their way, by the time and the order in which they were sent.
    coming: BTreeMap<(Time, usize), Input>,
    sent: usize,
    /// Plugins fail and stall only while this holds.
    hostile: bool,
    config: Vec<(usize, Spec)>,
    /// Every spec that there has been, by the argument that it is launched with.
    specs: BTreeMap<String, Spec>,
    fakes: BTreeMap<PeerId, Fake>,
    /// The requests that the kernel has yet to answer.
    open: BTreeMap<(PeerId, i64), Then>,
    /// By dispatch, the guards that it has yet to pass.
    unpassed: BTreeMap<u64, BTreeSet<String>>,
    seen: BTreeSet<&'static str>,
    pings: usize,
    stopped: bool,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("SIMULATION_SEED={}, at {:?}", self.seed, self.now);
        }
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let mut world = Self {
            seed,
            rng: Rng::with_seed(seed),
            kernel: Kernel::new(Vec::new()),
            now: Time::ZERO,
            coming: BTreeMap::new(),
            sent: 0,
            hostile: false,
            config: Vec::new(),
            specs: BTreeMap::new(),
            fakes: BTreeMap::new(),
            open: BTreeMap::new(),
            unpassed: BTreeMap::new(),
            seen: BTreeSet::new(),
            pings: 0,
            stopped: false,
        };
        world.feed(Input::Connected(CLIENT));
        world
    }

    fn misbehave(&mut self) {
        self.hostile = true;
        (0..ENTRIES).for_each(|number| self.edit(number));
        self.configure(None);
        for _ in 0..STEPS_A_RUN {
            self.disturb();
            let pause = if self.rng.u8(..) < 4 { 20_000 } else { 30 };
            let pause = Duration::from_millis(self.rng.u64(..pause));
            self.run_until(self.now + pause);
        }
        self.hostile = false;
        self.configure(None);
    }

    fn disturb(&mut self) {
        let number = self.rng.usize(..ENTRIES);
        let session = format!("session:{}", self.rng.u8(..2));
        let scope = if self.rng.bool() { "root" } else { &session };
        let victim = self.rng.choice(self.fakes.keys().copied().collect::<Vec<_>>());
        let service = self.service();
        match self.rng.u8(..100) {
            0..6 => {
                self.edit(number);
                self.configure(None);
            }
            6..9 => self.configure(Some(id_of(number))),
            9..13 => victim.into_iter().for_each(|peer| self.exit(peer, Time::ZERO)),
            13 => victim.into_iter().for_each(|peer| self.freeze(peer)),
            14..19 => self.ask("scope/open", "root", json!({"name": session, "preset": "p"})),
            19 => self.ask("scope/close", "root", json!({"name": session})),
            20..23 => self.ask("entry/mount", &session, json!({"id": service, "entry": {}})),
            23..25 => self.ask("entry/unmount", "root", json!({"id": format!("{session}/{service}")})),
            25..28 => self.ask("scope/settle", scope, json!({})),
            28..31 => {
                let own = self.open.keys().filter(|(peer, _)| *peer == CLIENT).map(|(_, id)| Id::Number(*id));
                if let Some(id) = self.rng.choice(own.collect::<Vec<_>>()) {
                    self.feed(Input::Message(CLIENT, Message::Cancel { id, orphaned: false }));
                }
            }
            31..60 => self.dispatch(scope),
            _ => self.ask(&format!("{service}.work"), scope, json!({})),
        }
    }

    fn service(&mut self) -> String {
        SERVICES[self.rng.usize(..SERVICES.len())].to_owned()
    }

    /// Removes an entry, switches it, moves it, or gives it a new version.
    fn edit(&mut self, number: usize) {
        let old = self
            .config
            .iter()
            .position(|(other, _)| *other == number)
            .map(|at| (at, self.config.remove(at).1));
        let anywhere = self.rng.usize(..=self.config.len());
        let (at, spec) = match (self.rng.u8(..10), old) {
            (0, Some(_)) => return,
            (1, Some((at, old))) => (at, Spec { disabled: !old.disabled, ..old }),
            (2, Some((_, old))) => (anywhere, old),
            (3..6, Some((at, old))) => (at, self.spec(old.id, old.manifest)),
            (_, old) => {
                let manifest = self.manifest(number);
                (old.map_or(anywhere, |(at, _)| at), self.spec(id_of(number), manifest))
            }
        };
        self.config.insert(at, (number, spec));
    }

    fn manifest(&mut self, number: usize) -> Manifest {
        let guard = GUARDS.contains(&number);
        let own = if self.rng.u8(..5) == 0 { self.service() } else { SERVICES[(number + 3) % 5].to_owned() };
        // Most needs point one way, so that most configs can run.
        let mut inject = vec![self.service(), self.service()];
        inject.retain(|service| (*service < own && !guard && self.rng.bool()) || self.rng.u8(..25) == 0);
        let listener =
            Listener { event: "event".into(), priority: self.rng.i32(-1..2), guard, ..Listener::default() };
        let item = Contribution { name: self.service(), data: Default::default() };
        Manifest {
            provides: if guard { Vec::new() } else { vec![own] },
            inject,
            optional: SERVICES.map(String::from).into(),
            after: (self.rng.u8(..4) == 0).then(|| id_of(self.rng.usize(..IN_PRESET))).into_iter().collect(),
            seamless: self.rng.bool(),
            exclusive: self.rng.u8(..3) == 0,
            lazy: self.rng.u8(..4) == 0,
            concurrent: true,
            listens: if guard || self.rng.u8(..3) == 0 { vec![listener] } else { Vec::new() },
            contributes: [("point".to_owned(), vec![item])].into(),
            description: if self.rng.u8(..3) == 0 { plugins::PARENT.to_owned() } else { String::new() },
            ..Manifest::default()
        }
    }

    fn spec(&mut self, id: String, manifest: Manifest) -> Spec {
        let argument = self.specs.len().to_string();
        let launch = Launch { arguments: vec![argument.clone()], ..Launch::default() };
        self.specs.entry(argument).or_insert(Spec { id, manifest, launch, ..Spec::default() }).clone()
    }

    fn configure(&mut self, reload: Option<String>) {
        let enabled = self.enabled_guards();
        self.unpassed.values_mut().for_each(|guards| guards.retain(|guard| enabled.contains(guard)));
        let mut config = self.config.clone();
        for (_, spec) in config.iter_mut().filter(|(number, _)| self.hostile && !GUARDS.contains(number)) {
            match self.rng.u8(..60) {
                0 if !spec.disabled => spec.presence = Presence::Awaited,
                1 => (spec.presence, spec.manifest) = (Presence::Gone, Manifest::default()),
                _ => continue,
            }
            spec.problem = Some("it is not there".to_owned());
        }
        let specs = |in_preset| {
            let own = config.iter().filter(move |(number, _)| (*number >= IN_PRESET) == in_preset);
            own.map(|(_, spec)| spec.clone()).collect()
        };
        let timing =
            Timing { idle: Duration::from_secs(15), overlap: Duration::from_secs(40), ..Timing::default() };
        let presets = [("p".to_owned(), Preset { entries: specs(true), ..Preset::default() })].into();
        let tree = Box::new(Tree { timing, entries: specs(false), presets, ..Tree::default() });
        self.feed(Input::Configure { tree, reload });
    }

    fn enabled_guards(&self) -> BTreeSet<String> {
        let guards = self.config.iter().filter(|(number, spec)| GUARDS.contains(number) && !spec.disabled);
        guards.map(|(_, spec)| spec.id.clone()).collect()
    }

    fn dispatch(&mut self, scope: &str) {
        let serial = self.rng.u64(..);
        self.unpassed.insert(serial, self.enabled_guards());
        let mode = ["waterfall", "waterfall", "serial", "parallel", "emit"][self.rng.usize(..5)];
        let params = json!({"event": "event", "mode": mode, "payload": {"serial": serial}});
        let meta = Meta { scope: Some(scope.into()), trace: Some("trace".into()), ..Meta::default() };
        let request = self.request(CLIENT, "event/dispatch", meta, params, Then::Dispatched(serial, mode));
        self.feed(request);
    }

    fn ask(&mut self, method: &str, scope: &str, params: Value) {
        let meta = Meta { scope: Some(scope.into()), ..Meta::default() };
        let request = self.request(CLIENT, method, meta, params, Then::Nothing);
        self.feed(request);
    }

    fn request(&mut self, peer: PeerId, method: &str, meta: Meta, params: Value, then: Then) -> Input {
        self.sent += 1;
        self.open.insert((peer, self.sent as i64), then);
        let (id, params) = (Some(Id::Number(self.sent as i64)), Json::of(&params));
        Input::Message(peer, Message::Request(Request { id, method: method.into(), meta, params }))
    }

    fn later(&mut self, time: Time, input: Input) {
        self.sent += 1;
        self.coming.insert((time, self.sent), input);
    }

    fn run_until(&mut self, end: Time) {
        for _ in 0..1_000_000 {
            let arrival = self.coming.first_key_value().map_or(Time::MAX, |((time, _), _)| *time);
            let deadline = self.kernel.next_deadline().unwrap_or(Time::MAX);
            self.now = self.now.max(arrival.min(deadline).min(end));
            match arrival.min(deadline) {
                next if next > end || self.stopped => return,
                next if next == arrival => {
                    self.coming.pop_first().into_iter().for_each(|(_, input)| self.feed(input))
                }
                _ => self.feed(Input::Tick),
            }
        }
        panic!("time stands still");
    }

    fn feed(&mut self, input: Input) {
        if let Input::Gone { peer, .. } = &input {
            self.fakes.remove(peer);
            self.open.retain(|(from, _), _| from != peer);
        }
        for action in self.kernel.handle(self.now, input) {
            if std::env::var_os("SIMULATION_SEED").is_some() {
                println!("{:?} {action:?}", self.now);
            }
            match action {
                Action::Spawn { peer, launch, .. } => {
                    self.spawn(peer, self.specs[&launch.arguments[0]].clone())
                }
                Action::Send(peer, message) => self.receive(peer, message),
                Action::Close(peer) | Action::Terminate(peer)
                    if self.fakes.get(&peer).is_none_or(|fake| fake.frozen) => {}
                Action::Close(peer) | Action::Terminate(peer) | Action::Kill(peer) => {
                    let delay = self.delay();
                    self.exit(peer, delay);
                }
                Action::Ask(call, Question::Resolve { id, mount }) => {
                    let provides = SERVICES.contains(&mount.name.as_str()).then(|| mount.name.clone());
                    let spec = self.spec(
                        id,
                        Manifest { provides: provides.into_iter().collect(), ..Manifest::default() },
                    );
                    let time = self.now + self.delay();
                    self.later(time, Input::Resolved(call, Box::new(spec)));
                }
                Action::Stopped => self.stopped = true,
                _ => {}
            }
        }
        self.check_effects();
        self.check_order_of_undo();
    }

    fn delay(&mut self) -> Time {
        let longest = if self.hostile && self.rng.u8(..) < 3 { 3_000 } else { 10 };
        Duration::from_millis(self.rng.u64(..longest))
    }

    /// Lets all come to rest, and returns what a user would see.
    fn settle(&mut self) -> Vec<String> {
        let long = Duration::from_secs(150);
        self.run_until(self.now + long);
        for session in ["session:0", "session:1"] {
            self.ask("scope/close", "root", json!({"name": session}));
        }
        self.ask("scope/open", "root", json!({"name": "last", "preset": "p"}));
        // What has failed stays so until a command, by design.
        let failed = |kernel: &Kernel| {
            Some(
                kernel.supervisor.entries().find(|e| e.has_failed() || e.rejection.is_some())?.id.to_string(),
            )
        };
        while let Some(id) = failed(&self.kernel) {
            self.configure(Some(id));
            self.run_until(self.now + Duration::from_secs(1));
        }
        self.run_until(self.now + long);
        self.check_rest();
        let mut view: Vec<String> =
            self.kernel.supervisor.statuses().into_iter().map(checks::describe).collect();
        view.extend(
            self.kernel
                .supervisor
                .contributions("last", "point")
                .into_iter()
                .map(|item| item.name + &item.entry),
        );
        view.extend(
            self.kernel.supervisor.listeners("last", "event").iter().map(|slot| slot.entry.to_string()),
        );
        view
    }

    fn stop(&mut self) {
        self.hostile = true;
        (0..20).for_each(|_| self.disturb());
        self.feed(Input::Stop);
        self.run_until(self.now + Duration::from_secs(600));
        assert!(self.stopped && self.fakes.is_empty(), "the daemon did not stop");
    }
}

fn id_of(number: usize) -> String {
    if number < IN_PRESET { format!("p{number}") } else { format!("preset:p/p{number}") }
}

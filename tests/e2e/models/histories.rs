//! Random histories, written by the real executable, that every strict server must take.

use std::{
    collections::VecDeque,
    fs,
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use image::RgbImage;

use super::{
    dialects::{Style, VENDORS, Vendor},
    wire::Said,
    *,
};

/// What happens in one turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Calls,
    WrongCalls,
    Images,
    EmptyReply,
    CutWhileThinking,
    CancelWhileThinking,
    CancelWhileWriting,
    CancelDuringCall,
    SwitchDuringCall,
    KillAdapter,
    Compact,
    KillDaemon,
}

/// The daemon takes long to start again, so it is killed in one history only.
const QUICK_ACTIONS: [Action; 11] = [
    Action::Calls,
    Action::WrongCalls,
    Action::Images,
    Action::EmptyReply,
    Action::CutWhileThinking,
    Action::CancelWhileThinking,
    Action::CancelWhileWriting,
    Action::CancelDuringCall,
    Action::SwitchDuringCall,
    Action::KillAdapter,
    Action::Compact,
];

#[derive(Default)]
struct Script {
    /// The next replies, of any server. One with a mark hangs after the event that has it.
    replies: VecDeque<(Said, Option<String>)>,
    /// A later attempt may get past a refusal, so each is noted.
    refusals: Vec<String>,
}

/// A daemon that has every vendor as a provider, and a session of it.
pub struct Scene {
    pub dshd: Dshd,
    agent: Agent,
    servers: Vec<Model>,
    script: Arc<Mutex<Script>>,
    rng: Rng,
    /// The turns of this session, to show with a failure.
    done: Vec<String>,
}

fn server(vendor: &'static Vendor, script: Arc<Mutex<Script>>) -> Model {
    Model::answers(move |request| {
        if request.method != "POST" {
            return Response::error(404, "not found");
        }
        let mut script = script.lock().unwrap();
        // It answers all the same, so that the turn ends and the test can report.
        let stamp = vendor.check(request).unwrap_or_else(|why| {
            script.refusals.push(format!("{} refuses: {why}\n{}", vendor.name, request.text));
            "0".repeat(16)
        });
        let next = request.body.get("tools").and_then(|_| script.replies.pop_front());
        let (said, mark) = next.unwrap_or_else(|| (Said::text("done"), None));
        let mut response = Response::stream();
        for event in vendor.events(&said, &stamp) {
            let frame = vendor.format.frame(&event);
            response = response.raw(frame.as_str());
            if mark.as_ref().is_some_and(|mark| frame.contains(mark)) {
                return response.gate(&Gate::new());
            }
        }
        response.raw(vendor.format.trailer())
    })
}

impl Scene {
    pub fn new() -> Self {
        let script = Arc::new(Mutex::new(Script::default()));
        let servers: Vec<Model> = VENDORS.iter().map(|vendor| server(vendor, script.clone())).collect();
        let tables: String =
            VENDORS.iter().zip(&servers).map(|(vendor, server)| vendor.table(server)).collect();
        let dshd = Dshd::new().env("DSHD_MODEL", VENDORS[0].model());
        dshd.config(&format!("{QUICK}{tables}[plugins.titles]\ndisabled = true\n"));
        dshd.write(dshd.home.join("plugins/awkward.ts"), include_str!("awkward.ts"));
        dshd.write("inner/AGENTS.md", "Be careful in here.");
        dshd.write("inner/a.txt", "alpha");
        for name in ["a.png", "failed.png"] {
            RgbImage::new(4, 4).save(dshd.work.join(name)).unwrap();
        }
        dshd.start();
        Self { agent: dshd.agent(), dshd, servers, script, rng: seeded(), done: Vec::new() }
    }

    fn server(&self, vendor: &Vendor) -> &Model {
        &self.servers[VENDORS.iter().position(|other| other.name == vendor.name).unwrap()]
    }

    /// Asks the vendor to go on with the session, and returns the request that it got.
    pub fn ask(&mut self, vendor: &Vendor) -> Request {
        let input = self.begin(vendor, "answers");
        assert_eq!(self.agent.ask(&input)["reply"], "done", "{:#?}", self.done);
        self.check();
        self.server(vendor).requests().pop().unwrap()
    }

    pub fn play(&mut self, vendor: &Vendor, action: Action) {
        let input = self.begin(vendor, &format!("{action:?}"));
        let look = |name: &str| ("read_image", json!({"file_path": name}));
        match action {
            Action::Calls => {
                let read = |name: &str| ("read", json!({"file_path": name}));
                let mut calls = [read("inner/a.txt"), read("missing"), ("find", json!({"id": "7"}))];
                self.rng.shuffle(&mut calls);
                let text = self.rng.choice(["", " \n", "Let me look."]).unwrap().to_owned();
                self.reply(Said { text, ..Said::calls(calls) });
                self.agent.ask(&input);
                let [first, second] = [0, 1].map(|at| self.server(vendor).request(at).text);
                assert!(second.starts_with(first.strip_suffix("]}").unwrap()), "{first}\n{second}");
            }
            Action::WrongCalls => {
                let calls = [("read", "{\"file_path\":\"a"), ("functions.read file", "{}"), ("read", "[1]")];
                let calls = calls.map(|(name, text)| (name.into(), text.into())).into();
                self.reply(Said { calls, ..Said::text(" ") });
                self.agent.ask(&input);
            }
            Action::Images => {
                self.reply(Said::calls([look("failed.png"), look("a.png")]));
                let data = BASE64_STANDARD.encode(fs::read(self.dshd.work.join("a.png")).unwrap());
                let stored = self.dshd.daemon().call("images.put", json!({"data": data}));
                let image = json!({"type": "image", "mediaType": "image/png", "id": stored["image"]["id"]});
                self.agent.call("agents.send", json!({"content": [{"type": "text", "text": input}, image]}));
            }
            Action::EmptyReply | Action::CutWhileThinking => {
                let text = if action == Action::EmptyReply { " " } else { "" };
                self.reply(Said { text: text.into(), ..Said::text("nothing") });
                self.agent.ask(&input);
            }
            Action::CancelWhileThinking | Action::CancelWhileWriting => {
                self.start_reply(
                    &input,
                    action == Action::CancelWhileThinking && vendor.style != Style::Signed,
                );
                self.agent.call("agents.cancel", json!({}));
            }
            Action::KillAdapter => {
                self.start_reply(&input, false);
                self.dshd.daemon().kill_entry(vendor.format.adapter());
            }
            Action::CancelDuringCall => {
                self.start_call(&input);
                self.agent.call("agents.cancel", json!({}));
            }
            Action::SwitchDuringCall => {
                self.start_call(&input);
                let other = self.any_vendor();
                self.choose(other);
                self.dshd.write("go", "");
            }
            Action::KillDaemon => {
                self.start_call(&input);
                self.dshd.daemon().kill();
                self.dshd.start();
                self.dshd.open(json!({"session": self.agent.id})).unwrap();
            }
            Action::Compact => {
                self.agent.ask(&format!("{input} {}", "and more ".repeat(200)));
                let told = self.agent.call("commands.run", json!({"line": "/compact"}));
                assert_has(&told.to_string(), "replaced with a summary");
            }
        }
        self.agent.wait();
        self.check();
    }

    /// Chooses the model, and returns an input that no other turn of the session has.
    fn begin(&mut self, vendor: &Vendor, what: &str) -> String {
        self.choose(vendor);
        self.server(vendor).forget();
        self.done.push(format!("{}: {what}", vendor.name));
        format!("turn-{}", self.done.len())
    }

    fn choose(&self, vendor: &Vendor) {
        self.agent.call("commands.run", json!({"line": format!("/model {}", vendor.model())}));
    }

    fn any_vendor(&mut self) -> &'static Vendor {
        &VENDORS[self.rng.usize(..VENDORS.len())]
    }

    fn reply(&self, said: Said) {
        self.script.lock().unwrap().replies.push_back((said, None));
    }

    /// Starts a turn whose reply hangs in its reasoning or its text, and waits until that much is shown.
    fn start_reply(&self, input: &str, in_reasoning: bool) {
        let mark = format!("mark-of-{input}");
        let mut said = Said::text("so far");
        *(if in_reasoning { &mut said.thinking } else { &mut said.text }) += &format!(" {mark} and on");
        self.script.lock().unwrap().replies.push_back((said, Some(mark.clone())));
        let mut client = self.dshd.daemon().client();
        let follow = client.start("sessions.follow", json!({"session": self.agent.id}));
        client.progress(follow);
        self.agent.send("queue", input);
        while !client.progress(follow).to_string().contains(&mark) {}
    }

    /// Starts a turn whose first call runs until there is a file `go`, and sends a message meanwhile.
    fn start_call(&mut self, input: &str) {
        for file in ["ran", "go"] {
            _ = fs::remove_file(self.dshd.work.join(file));
        }
        self.reply(Said::calls([("bash", json!({"command": HELD})), ("find", json!({"title": input}))]));
        self.agent.send("queue", input);
        until("the command runs", || self.dshd.work.join("ran").exists());
        self.agent.send(self.rng.choice(["inject", "steer"]).unwrap(), &format!("during {input}"));
    }

    fn check(&self) {
        let script = std::mem::take(&mut *self.script.lock().unwrap());
        assert!(script.refusals.is_empty(), "after {:#?}\n{}", self.done, script.refusals[0]);
        assert!(script.replies.is_empty(), "a reply was never asked for, after {:#?}", self.done);
    }
}

/// `FUZZ_SEED` gives other histories. Each is mostly one vendor's, since a model gets back more of its own
/// replies than of another's.
#[test]
fn every_strict_server_takes_any_history_that_dshd_wrote() {
    let mut scene = Scene::new();
    let crashes = scene.any_vendor().name;
    for own in &VENDORS {
        (scene.agent, scene.done) = (scene.dshd.agent(), Vec::new());
        let mut actions = QUICK_ACTIONS.to_vec();
        scene.rng.shuffle(&mut actions);
        actions.truncate(6);
        if own.name == crashes {
            actions.insert(scene.rng.usize(..6), Action::KillDaemon);
        }
        for action in actions {
            let vendor = if scene.rng.u8(..4) > 0 { own } else { scene.any_vendor() };
            scene.play(vendor, action);
        }
        for vendor in [own, scene.any_vendor(), scene.any_vendor()] {
            scene.ask(vendor);
        }
        scene.agent.verify();
    }
}

#[test]
fn each_strict_server_refuses_what_a_plain_one_is_sent() {
    let (mut scene, plain) = (Scene::new(), Vendor::named("plain"));
    scene.play(Vendor::named("openai"), Action::Images);
    scene.play(plain, Action::Calls);
    let request = scene.ask(plain);
    for (name, why) in [
        ("deepseek", "missing reasoning"),
        ("mistral", "out of turn"),
        ("gemini", "no signature"),
        ("groq", "`reasoning_content`"),
        ("repaired-chat", "out of turn"),
    ] {
        assert_has(&Vendor::named(name).check(&request).unwrap_err(), why);
    }
    let mut request = scene.ask(Vendor::named("openai"));
    assert_has(&Vendor::named("xai").check(&request).unwrap_err(), "an unknown");
    assert_has(&request.text, "Use one of these forms: {id}; {title?, like?}.");
    request.body["tools"][0]["parameters"]["anyOf"] = json!([{}]);
    assert_has(&Vendor::named("openai").check(&request).unwrap_err(), "at its top");
}

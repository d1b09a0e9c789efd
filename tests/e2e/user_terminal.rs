//! The user's own terminals, through their service. The page's side is in `tests/browser/terminal.test.mjs`.

use std::cell::Cell;

use crate::support::*;

const ID: &str = "mine";

/// A terminal in a session.
pub struct Shell<'a> {
    dshd: &'a Dshd,
    agent: &'a Agent,
    writes: Cell<u64>,
}

impl<'a> Shell<'a> {
    pub fn open(dshd: &'a Dshd, agent: &'a Agent) -> Self {
        agent.call("userTerminal.open", json!({"id": ID, "size": {"rows": 24, "columns": 80}}));
        Self { dshd, agent, writes: Cell::new(0) }
    }

    pub fn types(&self, keys: &str) -> &Self {
        let number = self.writes.replace(self.writes.get() + 1);
        let write = json!({"id": ID, "writer": "test", "number": number, "data": keys});
        assert_eq!(self.agent.call("userTerminal.write", write)["taken"], number + 1);
        self
    }

    /// What a client that attaches now gets first.
    fn whole(&self) -> String {
        let mut client = self.dshd.daemon().client();
        let attach = client.start("userTerminal.attach", json!({"session": self.agent.id, "id": ID}));
        client.progress(attach)["text"].as_str().unwrap().to_owned()
    }

    pub fn shows(&self, text: &str) -> &Self {
        until(&format!("the terminal shows {text:?}"), || self.whole().contains(text));
        self
    }

    pub fn runs(&self, program: &str) -> &Self {
        let runs = || self.agent.call("userTerminal.list", json!({}))[0]["program"] == program;
        until(&format!("{program} is in the foreground"), runs);
        self
    }

    /// The programs that have kept it from closing.
    pub fn close(&self, ending: &[&str]) -> Value {
        self.agent.call("userTerminal.close", json!({"id": ID, "ending": ending}))
    }
}

#[test]
fn a_terminal_has_no_sandbox_and_is_kept_from_the_model_and_from_plugins() {
    let model = Model::plays([
        Response::call("terminal_send", json!({"sessionId": ID, "text": "touch made"})),
        Response::text("ok"),
        Response::text("ok"),
    ]);
    let dshd = Dshd::with(&model).env("GH_TOKEN", "sesame-in-a-variable");
    dshd.config("[plugins.tool-terminal]\ndisabled = false");
    let plugin = r#"export default (plugin) => {
        plugin.inject("userTerminal");
        plugin.command("try", {}, ({ session, arguments: method }, cx) => cx.call(`userTerminal.${method}`,
            { session, id: "mine", size: { rows: 9, columns: 99 }, writer: "a", number: 0, data: "touch made\r" }));
    };"#;
    dshd.write(dshd.home.join("plugins/eager.ts"), plugin);
    dshd.start();
    let agent = dshd.open(json!({"settings": {"permission": "read-only"}})).unwrap();
    let shell = Shell::open(&dshd, &agent);
    Shell::open(&dshd, &agent);
    assert_eq!(agent.call("userTerminal.list", json!({})).as_array().unwrap().len(), 1);
    shell
        .types("echo \"<$GH_TOKEN>\" | tee ../seen; sleep 600\r")
        .shows("<********************>")
        .runs("sleep");
    assert_eq!(dshd.read("../seen"), "<sesame-in-a-variable>\n");

    for method in ["open", "list", "watch", "attach", "write", "resize", "close"] {
        let refusal = agent.try_call("commands.run", json!({"line": format!("/try {method}")})).unwrap_err();
        assert_has(&refusal.message, "only a client of the socket may");
    }
    agent.call("agents.configure", json!({"settings": {"permission": "full"}}));
    agent.ask("go");
    assert_has(&model.request(1).last_result(), "there is no terminal `mine`");
    assert_eq!(agent.call("insight.jobs", json!({})), json!([]));
    assert_eq!(shell.close(&["vim"]), json!(["sleep"]));

    let named = "the user's terminal `sleep` (mine)";
    assert_has(&dshd.run(["restart"]).ok().stderr, &format!("ended {named}"));
    assert_has(&json!(agent.logged("session/notice")).to_string(), named);
    agent.ask("and now?");
    assert!(!model.request(2).text.contains("user's terminal") && !dshd.work.join("made").exists());

    Shell::open(&dshd, &agent).runs("bash");
    agent.call("agents.close", json!({}));
    assert_has(&json!(agent.logged("session/notice")).to_string(), "ended the user's terminal `bash`");
    until("it is forgotten", || agent.call("userTerminal.list", json!({})) == json!([]));
}

#[test]
fn a_flood_reaches_a_client_one_window_at_a_time() {
    let dshd = Dshd::new();
    let (daemon, agent) = (dshd.start(), dshd.agent());
    let shell = Shell::open(&dshd, &agent);
    shell.types("yes 'a line of a flood'\r");
    let mut client = daemon.client();
    let attach = client.start("userTerminal.attach", json!({"session": agent.id, "id": ID}));
    let items = std::iter::from_fn(|| client.try_progress(attach));
    let bytes: usize = items.map(|item| item["text"].as_str().unwrap().len()).sum();
    assert!((128 << 10..512 << 10).contains(&bytes), "{bytes}");
    shell.types("\x03").types("echo at-$((6 * 7)); exit 3\r").shows("at-42");
    until("it has ended", || agent.call("userTerminal.list", json!({}))[0]["end"] == "exit code 3");
    assert_eq!(shell.close(&[]), json!([]));
}

#[test]
fn the_end_of_a_run_does_not_close_its_session_under_a_terminal() {
    let wait = json!({"command": "until [ -e go ]; do sleep 0.02; done"});
    let model = Model::plays([Response::call("bash", wait), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let run = dshd.spawn(["run", "wait"]);
    model.request(0);
    let agent = dshd.session(&dshd.last_session());
    let shell = Shell::open(&dshd, &agent);
    shell.types("touch go\r");
    run.wait().ok();
    shell.types("echo at-$((6 * 7))\r").shows("at-42");
}

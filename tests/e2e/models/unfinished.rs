//! Replies that do not reach their end: those that the user stops, and those that outgrow the log.

use super::{
    formats::{name, served, table},
    wire::{Format, Said},
    *,
};

const STOPPED: &str = "[This reply was stopped by the user before it was finished.]";

/// The reply, up to the first event that has `last`. Then it hangs.
fn up_to(format: Format, said: &Said, stamp: &str, last: &str) -> Response {
    let events =
        format.events(said, stamp, &mut |text| text.split_inclusive(' ').map(str::to_owned).collect());
    let end = events.iter().position(|event| event.to_string().contains(last)).unwrap();
    let sent: String = events[..=end].iter().map(|event| format.frame(event)).collect();
    Response::stream().raw(sent).gate(&Gate::new())
}

/// A strict server. Input that says `once-more` is answered, and any other gets `said` up to `last`.
fn hanging(format: Format, said: Said, last: &'static str) -> Model {
    Model::answers(move |request| match strict::check(format, request) {
        Err(why) => Response::error(400, &why),
        Ok(stamp) if request.text.contains("once-more") => format.response(&Said::text("ok"), &stamp),
        Ok(stamp) => up_to(format, &said, &stamp, last),
    })
}

/// Starts a turn, and waits until its followers have been shown some text.
fn start_until(dshd: &Dshd, agent: &Agent, shown: &str) {
    let mut client = dshd.daemon().client();
    let follow = client.start("sessions.follow", json!({"session": agent.id}));
    agent.send("queue", "go");
    while !client.progress(follow).to_string().contains(shown) {}
}

fn texts(reply: &Value) -> Vec<&str> {
    reply["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[test]
fn a_stopped_reply_is_logged_and_each_strict_server_takes_it_back() {
    let said =
        Said { thinking: "pondering deeply".into(), text: "The first-half never-sent".into(), calls: vec![] };
    for format in Format::ALL {
        for (last, kept) in
            [("first-half", &["pondering deeply", "The first-half "][..]), ("pondering", &["pondering "])]
        {
            let model = hanging(format, said.clone(), last);
            let dshd = served(format, &model);
            dshd.start();
            let agent = dshd.agent();
            start_until(&dshd, &agent, last);
            agent.call("agents.cancel", json!({}));

            assert_eq!(agent.wait()["outcome"], "cancelled");
            let replies = agent.logged("assistant/message");
            assert_eq!((replies.len(), texts(&replies[0])), (1, kept.to_vec()), "{format:?}");
            assert_eq!(
                (&replies[0]["stop"], &replies[0]["model"]),
                (&json!("stopped"), &json!(name(format)))
            );
            assert_eq!(agent.ask("once-more")["reply"], "ok", "{format:?}");
            let request = model.request(1).text;
            assert_has(&request, STOPPED);
            assert_eq!(request.contains("The first-half"), kept.len() == 2);
            assert!(agent.verify().is_empty());
        }
    }
}

#[test]
fn a_stopped_reply_is_marked_in_run_show_export_and_replay() {
    let model =
        Model::plays([Response::stream().say("The first-half").gate(&Gate::new()), Response::text("ok")]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    let mut client = dshd.daemon().client();
    let follow = client.start("sessions.follow", json!({"session": agent.id}));
    let run = dshd.spawn(["run", "--resume", &agent.id, "go"]);
    while !client.progress(follow).to_string().contains("first-half") {}
    run.signal(Signal::SIGINT);
    let run = run.wait().fails("cancelled");
    assert_eq!(run.stdout, "");

    let printed = |args: &[&str]| dshd.run([&["session"], args, &[&agent.id]].concat()).ok().stdout;
    for shown in [run.stderr, printed(&["show"]), printed(&["export", "--format", "markdown"])] {
        assert_eq!(shown.matches("The first-half").count(), 1, "{shown}");
        assert_has(shown.split("The first-half").last().unwrap(), "The reply was stopped");
    }
    dshd.run(["run", "--resume", &agent.id, "on"]).ok();
    assert_has(&printed(&["replay"]), "no departure in 2 turns");

    dshd.run(["run", "--model", &format!("replay/{}", agent.id), "go"]).fails("the reply was stopped");
    assert_eq!(logged(&dshd, "assistant/message")[0]["stop"], "stopped");
}

#[test]
fn a_stopped_reply_is_that_of_the_last_attempt_and_passes_the_listeners() {
    let model = Model::plays([
        Response::stream().say("a broken attempt").cut(),
        Response::stream().say("the hush-word stays").gate(&Gate::new()),
    ]);
    let dshd = quick(&model);
    let redactor = r#"export default function (plugin) {
        plugin.wrap("agent/response", async (_, next) => JSON.parse(JSON.stringify(await next()).replace("hush-word", "***")));
    }"#;
    dshd.write(dshd.home.join("plugins/redactor.ts"), redactor);
    dshd.start();
    let agent = dshd.agent();
    start_until(&dshd, &agent, "hush-word");
    agent.call("agents.cancel", json!({}));
    assert_eq!(texts(&agent.logged("assistant/message")[0]), ["the *** stays"]);
}

#[test]
fn a_stop_of_the_daemon_keeps_the_reply_too() {
    let model = Model::plays([Response::stream().say("The first-half").gate(&Gate::new())]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    let agent = dshd.agent();
    start_until(&dshd, &agent, "first-half");
    let mut client = daemon.client();
    client.start("daemon/stop", json!({}));
    until("the daemon has stopped", || !is_alive(daemon.pid));
    assert_eq!(texts(&of_type(&dshd.events(&agent.id), "assistant/message")[0]), ["The first-half"]);
}

#[test]
fn a_reply_that_outgrows_the_log_is_cut_there_and_the_session_goes_on() {
    let text = format!("{}never-kept", format!("{} ", "好\"".repeat(200)).repeat(1000));
    for format in Format::ALL {
        let model = hanging(format, Said { text: text.clone(), ..Said::default() }, "never-kept");
        let dshd = served(format, &model);
        dshd.config(&(table(format, &model) + "[plugins.sessions.config]\nmax_event_bytes = 900_000\n"));
        dshd.start();
        let agent = dshd.agent();
        assert_has(agent.ask("go")["error"]["message"].as_str().unwrap(), "`max_event_bytes` of `sessions`");

        let reply = &agent.logged("assistant/message")[0];
        assert_eq!(reply["stop"], "oversized");
        assert!(text.starts_with(texts(reply)[0]));
        assert!((895_000..900_000).contains(&reply.to_string().len()), "{format:?}");
        assert_eq!(agent.ask("once-more")["reply"], "ok");
        let requests = model.requests();
        assert_eq!(requests.len(), 2);
        assert_has(&requests[1].text, "This reply was cut");
        assert!(requests[1].text.len() < requests[0].text.len() + 30_000);
        assert!(agent.verify().is_empty());
    }
}

#[test]
fn a_call_that_outgrows_the_log_is_not_run_and_the_text_before_it_stays() {
    let command = format!("touch made; : {}never-kept", format!("{} ", "x".repeat(999)).repeat(300));
    let said = Said { text: "I will try".into(), ..Said::calls([("bash", json!({"command": command}))]) };
    for format in Format::ALL {
        let model = hanging(format, said.clone(), "never-kept");
        let dshd = served(format, &model);
        dshd.config(&(table(format, &model) + "[plugins.sessions.config]\nmax_event_bytes = 100_000\n"));
        let run = dshd.run(["run", "go"]).fails("`max_event_bytes` of `sessions`");
        assert_has(&run.stderr, "The reply was cut");
        assert_eq!(
            texts(&logged(&dshd, "assistant/message")[0]),
            ["I need a tool", "I will try"],
            "{format:?}"
        );
        assert!(!dshd.work.join("made").exists());
    }
}

#[test]
fn an_event_that_never_ends_is_given_up() {
    let endless =
        (0..40).fold(Response::stream().raw("data: "), |response, _| response.raw("x".repeat(100_000)));
    let model = Model::plays([endless.gate(&Gate::new())]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.sessions.config]\nmax_event_bytes = 100_000\n");
    dshd.run(["run", "go"]).fails("the reply passed 100000 bytes");
}

#[test]
fn the_limit_holds_for_an_adapter_that_knows_nothing_of_it() {
    let dshd = Dshd::new();
    dshd.config("[plugins.sessions.config]\nmax_event_bytes = 100_000\n");
    let call = format!("{{ name = 'bash', arguments = {{ command = '{}' }} }}", "x".repeat(200_000));
    dshd.write("long-text.toml", format!("reply = [{{ text = 'start {}' }}]", "x".repeat(200_000)));
    dshd.write("long-call.toml", format!("reply = [{{ text = 'start', calls = [{call}] }}]"));
    for model in ["scripted/long-text.toml", "scripted/long-call.toml"] {
        dshd.run(["run", "--model", model, "go"]).fails("`max_event_bytes` of `sessions`");
        assert!(texts(&logged(&dshd, "assistant/message")[0])[0].starts_with("start"));
    }
}

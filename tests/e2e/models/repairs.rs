//! What is changed in a request that the server refuses, and what is not.

use super::{images::picture, *};

/// A running daemon, with the files `0.png`, `1.png` and so on, which have these widths.
fn set_up(model: &Model, widths: &[u32]) -> (Dshd, Agent) {
    let dshd = quick(model);
    for (number, width) in widths.iter().enumerate() {
        dshd.write(format!("{number}.png"), picture(*width, 100, image::ImageFormat::Png));
    }
    dshd.start();
    let agent = dshd.agent();
    (dshd, agent)
}

fn look_at(numbers: std::ops::Range<usize>) -> Response {
    Response::calls(numbers.map(|number| ("read_image", json!({"file_path": format!("{number}.png")}))))
}

/// The length of each image's data, which tells the files apart.
fn images(request: &Request) -> Vec<usize> {
    request.text.split(";base64,").skip(1).map(|rest| rest.find('"').unwrap()).collect()
}

fn notices(agent: &Agent) -> String {
    json!(agent.logged("session/notice")).to_string()
}

fn last_header(agent: &Agent) -> Value {
    agent.logged("request/header").pop().unwrap()["header"].take()
}

#[test]
fn the_oldest_images_go_at_a_limit_on_bytes_or_on_their_number() {
    let limits = [(413, "no"), (400, "Too many images. This model supports up to 3 images")];
    for (status, message) in limits {
        let model = Model::answers(move |request| match request.texts("tool").len() {
            _ if images(request).len() > 3 => Response::error(status, message),
            seen @ 0..4 => look_at(seen..seen + 1),
            _ => Response::text("done"),
        });
        let (_dshd, agent) = set_up(&model, &[100, 101, 102, 103]);
        assert_eq!(agent.ask("look")["reply"], "done");
        let [.., refused, accepted] = &model.requests()[..] else { panic!("too few requests") };
        assert_eq!((model.requests().len(), &images(accepted)[..]), (6, &images(refused)[2..]));
        assert_has(&accepted.texts("tool")[0], "An older image is left out");
        assert_has(&notices(&agent), "without the 2 oldest images");
        assert_eq!(agent.verify(), [json!(["images"])]);
    }
}

#[test]
fn one_bad_image_goes_and_the_others_stay() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        _ if images(request).iter().any(|bytes| *bytes < 10_000) => {
            Response::error(400, "Could not process image")
        }
        0 => look_at(0..2),
        2 => look_at(2..3),
        _ => Response::text("done"),
    });
    let (_dshd, agent) = set_up(&model, &[100, 5, 101]);
    assert_eq!(agent.ask("look")["reply"], "done");
    let last = model.requests().pop().unwrap();
    assert_eq!(images(&last).len(), 2);
    assert_has(&last.texts("tool")[1], "the model's server refused it");
    agent.verify();
}

#[test]
fn the_one_tool_that_is_blamed_is_left_out_while_the_model_is_the_same() {
    let index = |request: &Request| {
        request.body["tools"].as_array().unwrap().iter().position(|tool| tool["function"]["name"] == "glob")
    };
    let model = Model::answers(move |request| match index(request) {
        Some(index) if request.body["model"] == "mock" => {
            Response::error(400, &format!("tools.{index}.input_schema: no"))
        }
        _ => Response::text("ok"),
    });
    let dshd = quick(&model);
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "without `glob`");
    let headers = logged(&dshd, "request/header");
    assert_eq!(headers[1]["header"]["repairs"]["plainSchemas"], true);
    assert_eq!(headers[2]["header"]["repairs"]["withoutTools"], json!(["glob"]));
    let tools = |at| model.request(at).body["tools"].as_array().unwrap().len();
    assert_eq!(tools(2), tools(0) - 1);

    dshd.run(["run", "--continue", "again"]).ok();
    assert_eq!((model.requests().len(), logged(&dshd, "request/header").len()), (4, 3));
    dshd.run(["run", "--continue", "--model", "other", "and you"]).ok();
    assert!(index(&model.request(4)).is_some());
    dshd.run(["session", "verify", &dshd.last_session()]).ok();
}

#[test]
fn repairs_add_up_and_do_not_use_up_the_loops_retries() {
    let refusals = [
        "Unexpected role 'user' after role 'tool'",
        "Invalid `signature` in `thinking` block",
        "The valid range of max_tokens is [1, 9000]",
        "The maximum context length is 40000 tokens, and you requested 41000 tokens (32000 in the messages, 9000 in the completion)",
    ];
    let replies = [Response::text("one"), Response::text("two")];
    let model =
        Model::plays(refusals.map(|message| Response::error(400, message)).into_iter().chain(replies));
    let (_dshd, agent) = set_up(&model, &[]);
    assert_eq!([agent.ask("first")["reply"].take(), agent.ask("second")["reply"].take()], ["one", "two"]);
    let repairs = &last_header(&agent)["repairs"];
    assert!(repairs["strictRoles"] == true && repairs["withoutReasoning"] == true, "{repairs}");
    // The model's own limit stays. The one that followed from the prompt's size ends with its turn.
    assert_eq!([3, 4, 5].map(|at| model.request(at).body["max_tokens"].take()), [9000, 4000, 9000]);
    assert!(agent.logged("history/replaced").is_empty());
}

#[test]
fn guesses_that_do_not_help_are_undone_also_after_a_crash() {
    let gate = Gate::new();
    let refusal = || Response::error(400, "error 7");
    let thinking = Response::stream().think("hm").calling([("read_image", json!({"file_path": "0.png"}))]);
    let script = [
        thinking,
        refusal(),
        refusal(),
        Response::stream().gate(&gate),
        refusal(),
        refusal(),
        Response::text("ok"),
    ];
    let model = Model::plays(script);
    let (dshd, agent) = set_up(&model, &[100]);
    agent.send("queue", "look");
    gate.reached();
    assert_eq!(last_header(&agent)["repairs"]["withoutReasoning"], true);
    dshd.daemon().kill_entry("agent-loop");
    assert_has(agent.wait()["error"]["message"].as_str().unwrap(), "/compact the history, /rewind");
    gate.open();
    assert_eq!([4, 5].map(|at| images(&model.request(at)).len()), [1, 0]);
    assert_has(&notices(&agent), "the request is again as it was");

    assert_eq!(agent.ask("again")["reply"], "ok");
    assert_eq!(last_header(&agent), agent.logged("request/header")[0]["header"]);
    assert!(model.request(6).messages().starts_with(model.request(1).messages()));
    agent.verify();
}

#[test]
fn a_filter_a_wrong_setting_and_an_empty_balance_cost_one_request_and_change_nothing() {
    let no_credit = json!({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}});
    let cases = [
        (Response::error(400, "Content Exists Risk"), "content filter refused it: /rewind"),
        (Response::error(400, "Unsupported parameter: 'top_k'"), "refuses a setting"),
        (Response::error(429, "Insufficient balance. Please recharge."), "out of credit"),
        (Response::json(200, no_credit.clone()), "out of credit"),
        (Response::stream().say("half").data(no_credit).finish("stop"), "out of credit"),
        (Response::error(429, "Usage limit reached for 5 hour"), "quota is used up"),
    ];
    let first = Response::stream().think("hm").say("hello").finish("stop");
    let model = Model::plays([first].into_iter().chain(cases.iter().map(|case| case.0.clone())));
    let (_dshd, agent) = set_up(&model, &[]);
    agent.ask("first");
    for (number, (_, remedy)) in cases.iter().enumerate() {
        let message = agent.ask(&number.to_string())["error"]["message"].to_string();
        assert!(message.contains(remedy) && !message.contains("DSHD_API_KEY"), "{message}");
    }
    assert_eq!((model.requests().len(), agent.verify()), (7, vec![]));
}

#[test]
fn a_summary_whose_limit_of_output_is_refused_is_asked_for_with_a_lower_one() {
    let refusal = Response::error(400, "Range of max_tokens should be [1, 2000]");
    let model = Model::plays([Response::text(&"word ".repeat(200)), refusal, Response::text("In short.")]);
    let (_dshd, agent) = set_up(&model, &[]);
    agent.ask("first");
    assert_has(
        &agent.call("commands.run", json!({"line": "/compact"})).to_string(),
        "replaced with a summary",
    );
    assert_eq!(model.request(2).body["max_tokens"], 2000);
}

#[test]
fn the_calls_of_a_refused_reply_do_not_run() {
    let function = json!({"name": "bash", "arguments": json!({"command": "touch ran"}).to_string()});
    let call = json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]});
    let model = Model::plays([Response::stream().delta(call).finish("content_filter"), Response::text("ok")]);
    let dshd = quick(&model);
    dshd.run(["run", "go"]).fails("A call of `bash` was not run");
    assert!(!dshd.work.join("ran").exists() && logged(&dshd, "tool/call").is_empty());
    assert_eq!(dshd.run(["run", "--continue", "something else"]).ok().stdout, "ok\n");
}

#[test]
fn a_passing_refusal_costs_nothing_and_a_guess_that_causes_another_does_not_stay() {
    let thinking = || Response::stream().think("hm").calling([("read_image", json!({"file_path": "0.png"}))]);
    let (unknown, ok) = (|| Response::error(400, "error 7"), || Response::text("ok"));
    let other = Response::error(400, "Unsupported parameter: 'thinking'");
    let model = Model::plays([thinking(), unknown(), ok(), unknown(), unknown(), other, ok()]);
    let (_dshd, agent) = set_up(&model, &[100]);
    assert_eq!(agent.ask("look")["reply"], "ok");
    assert_eq!(model.request(2).text, model.request(1).text);

    assert_eq!(agent.ask("again")["outcome"], "failed");
    assert_eq!(agent.ask("once more")["reply"], "ok");
    let has_reasoning = |at| model.request(at).text.contains("\"hm\"");
    assert_eq!([4, 5, 6].map(has_reasoning), [true, false, true]);
}

#[test]
fn a_fallback_gets_repairs_of_its_own() {
    let model = Model::answers(|request| match request.body["max_tokens"].as_u64() {
        None | Some(8193..) => Response::error(400, "max_tokens must be less than or equal to 8192"),
        _ if request.body["model"] == "spare" => Response::text("ok"),
        _ => Response::error(402, "Insufficient Balance"),
    });
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.llm.config]\nfallback = ['env/spare']");
    assert_eq!(dshd.run(["run", "hi"]).ok().stdout, "ok\n");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_server_with_no_system_role_gets_the_prompt_from_the_user_also_for_a_summary() {
    let model = Model::answers(|request| match request.texts("system").is_empty() {
        true => Response::text("ok"),
        false => Response::error(400, "System role not supported"),
    });
    let (_dshd, agent) = set_up(&model, &[]);
    assert_eq!(agent.ask(&"hello ".repeat(99))["reply"], "ok");
    let (system, sent) = (model.request(0).texts("system").remove(0), model.request(2).texts("user"));
    assert!(sent.len() == 1 && sent[0].starts_with(&system) && sent[0].contains("hello"), "{sent:?}");
    assert_has(agent.call("commands.run", json!({"line": "/compact"}))["text"].as_str().unwrap(), "summary");
}

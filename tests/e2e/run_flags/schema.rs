use super::*;

const SCHEMA: &str = r#"{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}"#;

#[test]
fn a_miss_is_asked_for_again_and_only_a_value_that_fits_is_printed() {
    let replies = ["plain", "Sure!", r#"{"n": "三"}"#, "```json\n{\"n\": 3}\n```", "a", "b", "c", "d"];
    let model = Model::plays(replies.map(Response::text));
    let dshd = Dshd::with(&model);
    dshd.start();
    dshd.write("s.json", format!("\u{feff}{SCHEMA}\r\n"));
    dshd.run(["run", "hello"]).ok();
    let run = || dshd.run(["run", "-c", "--output-schema", "s.json", "-o", "out.json", "count"]);
    assert_eq!(run().ok().stdout, "{\"n\":3}\n");
    assert_has(&model.request(1).texts("user").concat(), r#""required":["n"]"#);
    assert_has(&model.request(3).texts("user").pop().unwrap(), r#"at /n: "三" is not of type "integer""#);

    let failed = run().fails("does not fit the schema, after 4 attempts");
    assert_eq!((failed.code, &*failed.stdout, &*dshd.read("out.json")), (Some(1), "", "{\"n\":3}\n"));
    assert_eq!(
        dshd.session(&dshd.last_session()).verify(),
        [] as [Value; 0],
        "each request extends the last"
    );
}

#[test]
fn a_subagent_and_a_slash_command_do_not_answer_in_the_place_of_the_value() {
    let model = Model::answers(|request| match (is_subagent(request), is_first(request)) {
        (true, _) => Response::text("in words"),
        (_, true) if request.body.get("tools").is_some() => Response::calls([task("a", false)]),
        _ => Response::text(r#"{"n": 123456789012345678901234567890}"#),
    });
    let dshd = Dshd::with(&model);
    dshd.start();
    let output = dshd.pipe(SCHEMA, ["run", "--json", "--output-schema", "/dev/stdin", "go"]);
    assert_result(&output, json!({"exitCode": 0, "steps": 3}));
    assert_has(&output.stdout, r#""output":{"n":123456789012345678901234567890}"#);
    let command = dshd.run(["run", "--json-schema", r#"{"type": "null"}"#, "/goal"]);
    assert_eq!(command.fails("does not fit the schema, after 4 attempts").stdout, "");
}

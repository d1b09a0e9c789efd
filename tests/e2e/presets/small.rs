//! The `small` preset, and `persona`'s wording of tools.

use super::*;

fn shown(request: &Request, tool: &str) -> Value {
    let tools = request.body["tools"].as_array().unwrap();
    tools.iter().find(|found| found["function"]["name"] == tool).unwrap()["function"].clone()
}

#[test]
fn small_sends_little_and_keeps_the_instructions_the_rules_and_the_sandbox() {
    let calls = [("bash", json!({"command": "touch ../outside"})), ("bash", json!({"command": "rm kept"}))];
    let model = Model::plays([Response::calls(calls), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.rules.config]\ndeny = [{ tool = \"bash\", arguments.command = \"rm *\" }]");
    dshd.write("AGENTS.md", "Indent with tabs.");
    let kept = dshd.write("kept", "");
    dshd.run(["run", "--preset", "small", "go"]).ok();

    let request = model.request(0);
    assert_eq!(tool_names(&request), ["bash", "edit", "read", "write"]);
    assert_has(&request.texts("system").concat(), "Indent with tabs.");
    let edit = &shown(&request, "edit")["parameters"];
    assert_eq!(edit["required"], json!(["file_path", "old_string", "new_string"]));
    assert_eq!(edit["properties"].as_object().unwrap().len(), 3);
    assert!(request.body.to_string().len() < 2500, "{}", request.body);
    assert_eq!(model.request(1).body["tools"], request.body["tools"]);
    assert_has(&model.request(1).last_result(), "was not run");
    assert!(kept.exists() && !dshd.root().join("outside").exists());
}

#[test]
fn a_wording_that_fits_no_tool_is_reported_and_changes_nothing() {
    let model = Model::plays([Response::text("done")]);
    let dshd = Dshd::with(&model);
    let tools = "grpe.description = 'x'\nread = { description = 'x', optional = ['ofset'] }";
    dshd.write(dshd.home.join("presets/mine.toml"), format!("[plugins.persona.config.tools]\n{tools}"));
    let said = dshd.run(["run", "--preset", "mine", "go"]).ok().stderr;
    assert_has(&said, "did you mean `grep`?");
    assert_has(&said, "it has no argument `ofset`; did you mean `offset`?");
    assert_ne!(shown(&model.request(0), "read")["description"], "x");
}

#[test]
fn a_model_that_guesses_and_gives_up_is_told_to_read_and_reminded_once() {
    let edit =
        |path| Response::call("edit", json!({"file_path": path, "old_string": "80", "new_string": "90"}));
    let described = Response::text(r#"I would send {"name": "read", "arguments": {}} next."#);
    let read = Response::call("read", json!({"file_path": "port"}));
    let given_up = || Response::text("It is not there.");
    let model = Model::plays([described, read, edit("new"), edit("other"), given_up(), given_up()]);
    let dshd = Dshd::with(&model);
    dshd.write("port", "41\n");
    dshd.write("other", "41\n");
    assert_eq!(dshd.run(["run", "--preset", "small", "go"]).ok().stdout, "It is not there.\n");
    assert_has(&model.request(3).last_result(), "To create a file, call `write`.");
    assert_has(&model.request(4).last_result(), "Call `read`, and then edit again.");
    let reminders = |at| model.request(at).texts("user").concat().matches("No tool was called.").count();
    assert_eq!([1, 4, 5].map(reminders), [1, 1, 2]);
    assert_eq!(model.requests().len(), 6);
}

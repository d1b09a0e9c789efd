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

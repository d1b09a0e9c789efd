//! Each block of Python in docs/guides/python.md.

use super::*;

fn blocks() -> Vec<String> {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/guides/python.md")).unwrap();
    page.split("```python\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// It makes the call that a prompt of the guide needs, and then answers.
fn model() -> Model {
    Model::answers(|request| {
        let said = request.texts("user").join("\n");
        let call = [
            (
                "Restock",
                Response::calls([("count", json!({"part": "nuts"})), ("order", json!({"part": "nuts"}))]),
            ),
            ("Publish", wider("touch ../published")),
            ("Explain", Response::call("bash", json!({"command": "true"}))),
            ("How long", Response::call("count_words", json!({"path": "a.txt"}))),
        ];
        match call.into_iter().find(|(prompt, _)| said.contains(prompt) && request.texts("tool").is_empty()) {
            Some((_, call)) => call,
            None if said.contains("Review") => Response::text(r#"[{"file": "a.py", "severity": "low"}]"#),
            None => Response::text("An answer"),
        }
    })
}

#[test]
fn the_programs_of_the_guide_work() {
    let model = model();
    let dshd = Dshd::with(&model);
    let expected = [
        "An answer\n",
        "[bash]\nAn answer\n2 steps\n",
        "{'bolts': 40, 'nuts': 103}\n",
        "touch ../published\n0 refused\n",
        "touch ../published\nAllow? ",
        "[Finding(file='a.py', severity='low')] ",
        "['An answer', 'An answer']\n",
        "[]\n[None]\n",
    ];
    let blocks = blocks();
    assert_eq!(blocks.len(), expected.len() + 1, "the last is the plugin");
    for (block, expected) in blocks.iter().zip(expected) {
        dshd.write("program.py", block);
        assert_has(&dshd.pipe("y\n", ["script", "program.py"]).ok().stdout, expected);
        assert_eq!(std::fs::remove_file(dshd.root().join("published")).is_ok(), block.contains("Publish"));
    }
}

#[test]
fn the_plugin_of_the_guide_works_and_reloads() {
    let model = model();
    let (dshd, source) = (Dshd::with(&model), blocks().pop().unwrap());
    dshd.write("words.py", &source);
    dshd.write("a.txt", "one two three");
    let daemon = dshd.start();
    dshd.run(["plugin", "add", "words.py"]).ok();
    dshd.run(["run", "How long is a.txt?"]).ok();
    assert_eq!(model.request(1).last_result(), "3");
    assert_has(&model.request(0).texts("system").concat(), "Answer in English.");

    dshd.replace("words.py", source.replace("def language", "def tongue(:"));
    daemon.wait_entry("words", |entry| entry["reason"].to_string().contains("words.py, line"));
    dshd.replace("words.py", source.replace("def count_words", "def tally"));
    daemon.wait_entry("words", |entry| entry["contributes"]["tools"] == json!(["tally"]));
}

#[test]
fn the_package_installs_into_a_fresh_environment_and_works_there() {
    let model = model();
    let dshd = Dshd::with(&model).env("DSHD_BIN", EXECUTABLE);
    let run = |command: &mut Command| Running::spawn(command).wait().ok();
    run(python(&dshd).args(["-m", "venv", "--without-pip", "fresh"]));
    let mut pip = dshd.program(installed("venv/bin/pip"));
    pip.args(["--python", "fresh/bin/python", "install", "--no-index", "--find-links"]);
    run(pip.arg(installed("wheels")).arg(package()));

    let fresh = || dshd.program(dshd.work.join("fresh/bin/python"));
    assert_eq!(run(fresh().args(["-c", &blocks()[0]])).stdout, "An answer\n");
    let facts = "import dshd, importlib.metadata as m, importlib.resources as r\n\
        print(m.version('dshd'), m.requires('dshd'), (r.files(dshd) / 'py.typed').is_file())";
    assert_eq!(run(fresh().args(["-c", facts])).stdout, format!("{} None True\n", dshd_protocol::RELEASE));
}

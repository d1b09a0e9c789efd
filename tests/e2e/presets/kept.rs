//! What making room keeps.

use super::*;

/// A session whose model has a window of 32,000 tokens, and writes summaries that keep nothing.
fn forgetful() -> ([Model; 2], Dshd, Agent) {
    let summariser = Model::answers(|_| Response::text("Things happened."));
    let (model, dshd, _) = started(&format!(
        "[plugins.llm.config.providers]\nenv.context_window = 32000\nshort.base_url = '{}'\n\
         [plugins.compaction]\nconfig.model = 'short/one'",
        summariser.url()
    ));
    let agent = dshd.agent();
    ([model, summariser], dshd, agent)
}

fn skill(dshd: &Dshd, name: &str, lines: usize) {
    let filler = "Some guidance here.\n".repeat(lines / 2);
    let text = format!("---\ndescription: About {name}.\n---\n{filler}RULE OF {name}\n{filler}");
    dshd.write(format!(".dshd/skills/{name}/SKILL.md"), text);
}

/// Fills the window, and gives the request that follows the making of room.
fn crowd(model: &Model, agent: &Agent) -> String {
    let filler = json!({"content": [{"type": "text", "text": "word ".repeat(1000)}]});
    agent.append((0..30).map(|_| ("user/message", filler.clone()))).unwrap();
    assert_eq!(agent.ask(&format!("go on after {}", agent.events().len()))["outcome"], "completed");
    let request = last_request(model).text;
    assert_has(&request, "Things happened.");
    request
}

#[test]
fn skills_the_todo_list_the_plan_and_instructions_outlast_every_summary() {
    let ([model, _summariser], dshd, agent) = forgetful();
    let mut person = Person::at(&dshd, &agent);
    skill(&dshd, "ship", 500);
    skill(&dshd, "typed", 2);
    dshd.write("deep/AGENTS.md", "RULE OF deep");
    dshd.write(".claude/rules/deep.md", "---\npaths: deep/*\n---\nRULE OF the paths");
    dshd.write("deep/file", "x");
    agent.uses("skill", json!({"name": "ship"}));
    agent.ask(agent.slash("/typed")["prompt"].as_str().unwrap());
    agent.uses("read", json!({"file_path": "deep/file"}));
    agent.slash("/plan");
    agent.begin(&order("exit_plan_mode", json!({"plan": "RULE OF the plan"})));
    person.answer(json!({"chosen": ["approve"]}));
    agent.wait_for_reply();
    let todos = |status| json!({"todos": [{"content": "RULE OF the list", "status": status}]});
    agent.uses("todo_write", todos("pending"));
    agent.uses("todo_write", todos("in_progress"));

    for _ in 0..2 {
        let request = crowd(&model, &agent);
        for name in ["ship", "typed", "deep", "the paths", "the plan", "the list"] {
            assert_eq!(request.matches(&format!("RULE OF {name}")).count(), 1, "{name}");
        }
        assert_has(&request, "(in_progress) RULE OF the list");
    }
    agent.uses("todo_write", todos("completed"));
    assert!(!crowd(&model, &agent).contains("RULE OF the list"));
    agent.verify();
}

#[test]
fn a_skill_that_would_fill_the_window_is_named_instead() {
    let ([model, _summariser], dshd, agent) = forgetful();
    skill(&dshd, "long", 1500);
    agent.uses("skill", json!({"name": "long"}));
    let request = crowd(&model, &agent);
    assert_has(&request, "no room to keep the skill `long`. Load the skill again");
    assert!(!request.contains("RULE OF long"));
}

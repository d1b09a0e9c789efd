//! Todos, questions and `/export`.

use super::*;

#[test]
fn each_todo_list_is_logged_whole_and_a_bad_one_is_not() {
    let (_model, dshd, _) = started("[plugins.tool-todo.config]\nmax_todos = 2");
    let agent = dshd.agent();
    let todo = |content: &str, status: &str| json!({"content": content, "status": status});
    let list = json!({"todos": [todo("read", "completed"), todo("write", "in_progress")]});
    assert_eq!(agent.uses("todo_write", list.clone()), "1 of 2 completed.");
    assert_has(&agent.uses("todo_write", json!({"todos": [todo(" ", "pending")]})), "item 1 has no content");
    assert_has(&agent.uses("todo_write", json!({"todos": [todo("a", "done")]})), "in_progress");
    assert_has(&agent.uses("todo_write", json!({"todos": vec![todo("a", "pending"); 3]})), "`max_todos`");
    agent.uses("todo_write", json!({"todos": []}));
    assert_eq!(agent.logged("todo/written"), [list, json!({"todos": []})]);
}

#[test]
fn questions_reach_the_user_and_the_answers_the_model() {
    let (_model, dshd, _) = started("");
    let agent = dshd.agent();
    let mut person = Person::at(&dshd, &agent);
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Green"}, {"label": "Blue"}]);
    let questions = json!([
        {"id": "colours", "question": "Which colours?", "options": options, "multi_select": true},
        {"id": "name", "question": "What name?"},
        {"id": "more", "question": "Anything else?"},
    ]);
    agent.begin(&order("ask_user_question", json!({"questions": questions})));
    let first = person.answer(json!({"chosen": ["1", "3"]}));
    assert_eq!(
        (&first["title"], &first["choices"][0]["description"]),
        (&json!("Which colours?"), &json!("warm"))
    );
    person.answer(json!({"text": "你好"}));
    person.answer(json!({}));
    assert_eq!(
        agent.wait_for_reply(),
        "colours: Red; Blue\nname: 你好\nmore: (the user dismissed the question)"
    );
}

#[test]
fn with_no_frontend_a_question_says_so_at_once() {
    let model = obedient();
    let ask = order("ask_user_question", json!({"questions": [{"id": "a", "question": "Which?"}]}));
    assert_has(&Dshd::with(&model).run(["run", &ask]).ok().stdout, "Nobody is there to answer");
}

#[test]
fn export_writes_markdown_or_events_and_replaces_no_file() {
    let (_model, dshd, _) = started("");
    let agent = dshd.open(json!({"settings": {"permission": "read-only"}})).unwrap();
    agent.ask("<script>hello</script>");
    for is_private in [false, true] {
        agent.call(
            "userShell.run",
            json!({"command": format!("echo {is_private}$((6 * 7))"), "isPrivate": is_private}),
        );
    }
    agent.slash("/btw why");
    let name = format!("session-{}.md", agent.id);
    let kept = dshd.home.join("data/export").join(&name).display().to_string();
    assert_eq!(agent.slash("/export")["text"], format!("Exported to {kept}"));
    assert_has(agent.slash("/export")["text"].as_str().unwrap(), "-2.md");
    assert!(!dshd.work.join(&name).exists());
    agent.slash(&format!("/export {name}"));
    assert_eq!(dshd.read(&name), std::fs::read_to_string(kept).unwrap());
    assert_has(&dshd.read(&name), "## User\n\n&lt;script>hello");
    for text in [dshd.read(&name), dshd.run(["session", "export", &agent.id, "--format", "md"]).ok().stdout] {
        assert_has(&text, "!echo false$((6 * 7))\n```\n\n```text\nfalse42\n```\n\n*(exit code 0)*");
        assert!(text.contains("!!echo true") && !text.contains("true42"), "{text}");
        let answer = agent.logged("command/result")[0]["outcome"]["text"].take();
        let first_word = answer.as_str().unwrap().split_whitespace().next().unwrap();
        assert_has(&text, &format!("/btw why\n```\n\n{first_word}"));
    }

    agent.slash("/export \"my log.jsonl\"");
    let lines: Vec<Value> =
        dshd.read("my log.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines, agent.events());

    dshd.write("notes.md", "mine");
    assert_has(
        &agent.try_call("commands.run", json!({"line": "/export notes.md"})).unwrap_err().message,
        "exists",
    );
    assert_eq!(dshd.read("notes.md"), "mine");
}

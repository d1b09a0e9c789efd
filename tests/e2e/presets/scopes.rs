//! Presets side by side, and `dshd preset`.

use std::collections::BTreeSet;

use super::*;

const PRESETS: [&str; 4] = ["standard", "ptc", "minimal", "creator"];

fn under(dshd: &Dshd, preset: &str) -> Agent {
    dshd.open(json!({"settings": {"preset": preset}})).unwrap()
}

/// The entries that have a process, with its id.
fn processes(daemon: &Daemon) -> BTreeSet<(String, u64)> {
    let running = |entry: &Value| Some((entry["id"].as_str()?.to_owned(), entry["pid"].as_u64()?));
    daemon.call("plugin/list", json!({})).as_array().unwrap().iter().filter_map(running).collect()
}

#[test]
fn sessions_of_all_four_presets_run_at_once_each_with_its_own_tools_and_prompt() {
    let gate = Gate::new();
    let held = Response::stream().gate(&gate).say("done").finish("stop");
    let model = Model::answers(move |_| held.clone());
    let dshd = Dshd::with(&model);
    dshd.write(".dshd/skills/deploy/SKILL.md", "---\ndescription: Ship it.\n---\n");
    dshd.start();
    let agents = PRESETS.map(|preset| under(&dshd, preset));
    agents.iter().zip(PRESETS).for_each(|(agent, preset)| agent.begin(preset));
    model.request(3);
    gate.open();
    agents.iter().for_each(|agent| assert_eq!(agent.wait_for_reply(), "done"));

    let requests = model.requests();
    let [standard, ptc, minimal, creator] = PRESETS.map(|preset| {
        requests.iter().find(|request| request.texts("user").last().unwrap() == preset).unwrap()
    });
    let system = |request: &Request| request.texts("system").concat();
    let abilities = "ask_user_question bash create_goal edit exit_plan_mode get_goal glob grep interrupt_agent job_kill \
        job_list job_output list_agents read read_image send_message skill subagent subagent_fork todo_write \
        update_goal web_fetch web_search workflow write";
    assert_eq!(tool_names(standard).join(" "), abilities);
    assert_has(&system(standard), "- deploy: Ship it.");

    assert_eq!(tool_names(ptc), ["run_code"]);
    assert_has(&system(ptc), "todo_write");
    assert!(!system(standard).contains("todo_write"));

    assert_eq!(tool_names(minimal), ["bash", "str_replace_editor"]);
    assert_eq!(system(minimal), format!("You are a coding agent, at work in {}.", dshd.work.display()));

    let (standard_tools, creator_tools) = (tool_names(standard), tool_names(creator));
    assert!(creator_tools.len() > standard_tools.len());
    assert!(standard_tools.iter().all(|tool| creator_tools.contains(tool)));
    assert_has(&system(creator), "extend-dshd");
    assert!(!system(standard).contains("extend-dshd"));
}

#[test]
fn a_tool_that_one_preset_shadows_is_unchanged_in_the_others() {
    let (_model, dshd, _) = started("");
    for (preset, kept) in [("minimal", "[yes]"), ("standard", "[]"), ("minimal", "[yes]")] {
        let agent = under(&dshd, preset);
        assert_has(&agent.uses("bash", bash("echo \"[$KEPT]\"; KEPT=yes")), "[]");
        assert_has(&agent.uses("bash", bash("echo \"[$KEPT]\"")), kept);
    }
}

#[test]
fn the_fiftieth_session_of_a_preset_starts_no_process() {
    let (_model, dshd, daemon) = started("");
    for preset in PRESETS {
        under(&dshd, preset).ask("hello");
        let before = processes(&daemon);
        (2..50).for_each(|_| _ = under(&dshd, preset));
        let fiftieth = under(&dshd, preset);
        assert_eq!(fiftieth.ask("hello")["outcome"], "completed");
        assert_eq!(processes(&daemon), before, "{preset}");
    }
}

#[test]
fn a_plain_turn_has_a_small_request_and_starts_no_ability_that_it_does_not_use() {
    let (model, dshd, daemon) = started("");
    dshd.agent().ask("hello");
    let request = model.request(0);
    assert!(request.text.len() < 11_000, "{} bytes: {}", request.text.len(), request.text);
    let is_ability = |id: &str| {
        id.starts_with("tool-") || ["plan", "goal", "subagents", "export", "insight"].contains(&id)
    };
    assert_eq!(processes(&daemon).iter().find(|(id, _)| is_ability(id)), None);
}

#[test]
fn a_new_preset_is_listed_shown_and_run() {
    let (model, dshd, _) = started("");
    let path = dshd.run(["preset", "new", "reviewer"]).ok().stdout;
    assert_eq!(dshd.run(["run", "--preset", "reviewer", "hello"]).ok().stdout, "hello\n");

    let edited = dshd.read(path.trim()).replace("# [hide]\n# tools", "[hide]\ntools");
    let edited = edited.replace("# [plugins.persona]\n# config", "[plugins.persona]\nconfig");
    dshd.write(path.trim(), format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    dshd.daemon().call("config/reload", json!({}));
    dshd.run(["run", "--preset", "reviewer", "hello"]).ok();
    let request = last_request(&model);
    assert_has(&request.texts("system")[0], "Answer in French.");
    assert!(tool_names(&request).contains(&"bash") && !tool_names(&request).contains(&"subagent"));

    let shown = dshd.run(["preset", "show", "reviewer"]).ok().stdout;
    assert_has(&shown, "config.text = \"Answer in French.\"  # ");
    assert_has(&shown, &format!("# Tools: {}\n", tool_names(&request).join(", ")));
    let listed = dshd.run(["preset", "list", "--json"]).json();
    let names: Vec<_> = listed.as_array().unwrap().iter().map(|preset| preset["name"].clone()).collect();
    assert_eq!(names, ["standard", "ptc", "minimal", "creator", "small", "reviewer"]);
}

#[test]
fn a_bad_name_is_refused_and_no_preset_is_overwritten() {
    let dshd = Dshd::new();
    let own = dshd.write(dshd.home.join("presets/own.toml"), "description = 'mine'");
    let cases: [(&[&str], &str); 4] = [
        (&["new", "own"], "own.toml exists"),
        (&["new", "../config"], "cannot be a preset's name"),
        (&["new", "x", "--from", "minimall"], "did you mean `minimal`?"),
        (&["show", "standart"], "did you mean `standard`?"),
    ];
    for (arguments, expected) in cases {
        dshd.run([&["preset"], arguments].concat()).fails(expected);
    }
    assert_eq!(dshd.read(own), "description = 'mine'");
    assert_eq!(dshd.home.join("presets").read_dir().unwrap().count(), 1);
}

#[test]
fn a_faulty_preset_is_reported_and_the_rest_works() {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.write(
        dshd.home.join("presets/lacking.toml"),
        "extends = 'standard'\n[plugins.nowhere-to-be-found]\n",
    );
    dshd.write(dshd.home.join("presets/torn.toml"), "description = 'a\n");
    let listed = dshd.run(["preset", "list"]).ok();
    assert_has(&listed.stdout, "standard");
    assert_has(&listed.stderr, "lacking.toml:2: there is no plugin `nowhere-to-be-found`");
    assert_has(&listed.stderr, "torn.toml:1");
    dshd.run(["preset", "show", "lacking"]).fails("nowhere-to-be-found");
    dshd.run(["run", "--preset", "torn", "hello"]).fails("torn.toml:1");

    let ran = dshd.run(["run", "--preset", "lacking", "hello"]).ok();
    assert_eq!(ran.stdout, "hello\n");
    assert_has(&ran.stderr, "nowhere-to-be-found");
}

#[test]
fn a_line_of_a_preset_that_would_do_nothing_is_reported() {
    let dshd = Dshd::new();
    let text = "[hide]\ntool = []\ntools = ['Bash', 'read', 'reed*', 'not-there-yet']\n[plugins.tool-web]\ndisabled = true";
    dshd.write(dshd.home.join("presets/vain.toml"), text);
    let said = dshd.run(["preset", "list"]).ok().stderr;
    assert_has(&said, "vain.toml:2: there is no point `tool`; did you mean `tools`?");
    assert_has(&said, "vain.toml:3: nothing contributes `Bash` to `tools`; did you mean `bash`?");
    assert_has(&said, "vain.toml:4: a preset cannot disable the root's `tool-web`");
    assert_eq!(said.lines().count(), 3, "{said}");
}

#[test]
fn a_sessions_own_entry_is_mounted_for_it_alone_and_a_missing_one_is_refused() {
    let (model, dshd, _) = started("");
    let agent = dshd.agent();
    let own = |plugins: Value| agent.try_call("agents.configure", json!({"settings": {"plugins": plugins}}));
    own(json!({"persona": {"config": {"text": "Be brief."}}})).unwrap();
    assert_has(&own(json!({"nowhere": {}})).unwrap_err().message, "no plugin `nowhere`");
    dshd.agent().ask("hello");
    assert!(!last_request(&model).text.contains("Be brief."));

    agent.call("agents.close", json!({}));
    dshd.run(["run", "--resume", &agent.id, "hello"]).ok();
    assert_has(&last_request(&model).texts("system")[0], "Be brief.");
}

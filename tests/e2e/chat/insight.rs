//! The commands that show a session's state, as the terminal shows them.

use super::*;

#[test]
fn the_reports_fit_the_window_and_work_during_a_turn() {
    each_width(|columns| {
        let gate = Gate::new();
        let model = Model::plays([
            Response::call("write", json!({"file_path": "笔记.txt", "content": "你好\n"})),
            Response::stream().say("正在写").gate(&gate).finish("stop"),
        ]);
        let dshd = Dshd::with(&model);
        dshd.config("[plugins.llm.config.providers.env]\ncontext_window = 100000");
        dshd.write("AGENTS.md", "说中文");
        dshd.write(".dshd/skills/发布/SKILL.md", "---\ndescription: 发布新版本\n---\n发布。");
        let terminal = chat_at(&dshd, columns);
        terminal.keys("写笔记\r").shows("正在写");

        terminal.keys("/context\r").shows("Compaction at 80.0k").shows("Largest");
        let all = terminal.all();
        for row in ["System prompt", "Instructions files", "List of skills", "Tool results", "Free"] {
            let is_whole = |line: &str| line.find(row) == Some(8) && line.ends_with('%');
            assert!(all.lines().any(is_whole), "{row} in:\n{all}");
        }
        terminal
            .keys("/status\r")
            .shows("Follows     AGENTS.md")
            .shows("Running     a turn")
            .shows("Title       写笔记");
        terminal.keys("/skills\r").shows("/发布 (project)").shows("发布新版本");
        terminal.keys("/mcp\r").shows("dshd mcp add NAME -- COMMAND");
        terminal.keys("/diff session\r").shows("A  笔记.txt +1").shows("+你好");
        terminal.keys("/effort hihg\r").shows("`high`?");
        gate.open();
    });
}

#[test]
fn a_job_is_listed_read_and_stopped_and_the_model_hears_of_it() {
    each_width(|columns| {
        let job =
            json!({"command": "echo 第$((1+1))行; touch printed; sleep 600", "run_in_background": true});
        let model =
            Model::plays([Response::call("bash", job), Response::text("开始了"), Response::text("好的")]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("启动\r").shows("2 steps");
        let agent = dshd.session(&dshd.last_session());
        let id = agent.call("insight.jobs", json!({}))[0]["id"].as_str().unwrap().to_owned();
        until("it has printed", || agent.call("insight.job", json!({"id": id}))["output"] != "");

        terminal.keys("/jobs\r").shows(&format!("{id}  running"));
        terminal.keys(&format!("/jobs {}\r", &id[4..7])).shows("第2行");
        terminal.keys("/jobs stop\r").shows(&format!("Stopped {id}"));
        assert_eq!(agent.call("agents.work", json!({})), json!([]));
        terminal.keys("继续\r").shows("好的");
        assert_has(&model.request(2).texts("user").concat(), &format!("The user has stopped {id}"));
    });
}

#[test]
fn the_cost_is_shown_by_model_and_an_unknown_price_is_not_zero() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        dshd.config(
            "[plugins.llm.config.providers.env.models.mock]\nprice = { input = 1000, output = 1000 }\n\
             [plugins.titles.config]\nmax_chars = 1\ndelay_ms = 0",
        );
        let terminal = chat_at(&dshd, columns);
        terminal.keys("/cost\r").shows("No model has replied yet.");
        terminal.keys("你好\r").shows("heard 你好.");
        let agent = dshd.session(&dshd.last_session());
        until("the title has come", || !agent.logged("side/reply").is_empty());
        agent.wait();
        terminal.keys("/cost\r").shows("Cost      $0.2200").shows("160 (80% of the input)");
        terminal.shows("Side requests: title").shows("100 in, 10 out, $0.1100");

        terminal.keys("/model other\r").shows("The model is env/other.");
        terminal.keys("再见\r").shows("heard 再见.");
        agent.wait();
        terminal
            .keys("/cost\r")
            .shows("Cost      at least $0.2200")
            .shows("The cost of 1 request is not known");
        assert_has(&terminal.all(), "env/other\n  Cost      not known\n");
    });
}

//! How commands run in the terminal UI: `!command`, `/btw`, `/review`, `/init`, stopping and queueing.

use super::{CTRL_C, CTRL_D, ESCAPE, UP, chat, chat_at, each_width, echo, last_input};
use crate::{commands::repository, support::*};

#[test]
fn a_shell_command_shows_live_output_reaches_the_model_and_is_there_on_attach() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("!echo 你好-$((1+1)); echo $$ >pid; sleep 600").shows("shell, no sandbox");
        terminal.keys("\r").shows("你好-2").shows("s · esc stops");
        until("it has begun", || {
            std::fs::read_to_string(dshd.work.join("pid")).is_ok_and(|pid| pid.ends_with('\n'))
        });
        terminal.keys(ESCAPE).shows("你好-2\nstopped");
        assert!(!is_alive(dshd.read("pid").trim().parse().unwrap()));

        terminal.keys("!!seq 5000\r").shows("5000\nexit code 0 · kept from the model");
        assert!(terminal.all().lines().count() < 120, "{}", terminal.all());
        terminal.keys("!cat; exit 3\r").shows("exit code 3");
        assert!(model.requests().is_empty());

        terminal.keys(" !不是命令").hides("no sandbox").keys("\r").shows("1 step");
        let sent = model.request(0).texts("user");
        assert_eq!(sent.len(), 3, "{sent:?}");
        assert!(
            sent[0].contains("(stopped)") && sent[0].contains("你好-2") && sent[1].contains("exit code 3")
        );
        assert_eq!(sent[2], " !不是命令");

        let again = dshd.terminal(["attach", &dshd.last_session()]);
        assert_has(&again.shows("1 step").all(), "  你好-2\nstopped");
    });
}

#[test]
fn a_question_and_a_shell_command_run_beside_a_turn_and_escape_stops_only_the_newest() {
    each_width(|columns| {
        let writing = Gate::new();
        let model = Model::plays([
            Response::call("bash", json!({"command": HELD})),
            Response::stream().say("在等**文件**").gate(&writing).say("。").finish("stop"),
            Response::text("all done"),
        ]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("work\r").shows("Running bash");
        terminal.keys("/btw 在做什么\r").shows("在等文件").keys("!sleep 600\r");
        terminal.until("a row for each, and one that Esc stops", |screen| {
            let all = screen.contents();
            let row = |text| all.lines().rfind(|row| row.contains(text)).map(|row| row.contains("esc"));
            [row("/btw 在做什么 · "), row("!sleep 600 · "), row("Running bash")]
                == [false, true, false].map(Some)
        });
        terminal.keys(CTRL_C).hides("!sleep 600 · ");
        writing.open();
        terminal.shows("在等文件。").shows("esc interrupts");
        dshd.write("go", "");
        terminal.shows("all done");
        assert_eq!(terminal.all().matches("在等文件").count(), 1);
        assert!(!model.request(2).text.contains("在做什么"));
    });
}

#[test]
fn a_command_waits_for_the_turn_in_order_and_escape_stops_it_or_gives_it_back() {
    each_width(|columns| {
        let (working, never) = (Gate::new(), Gate::new());
        let model = Model::plays([
            Response::stream().gate(&never),
            Response::stream().gate(&working).say(&"long ".repeat(100)).finish("stop"),
            Response::text("first done"),
            Response::text("summary"),
            Response::text("second done"),
            Response::stream().gate(&never),
        ]);
        let dshd = Dshd::with(&model);
        let mut terminal = chat_at(&dshd, columns);
        terminal.keys("begin\r").shows("Thinking").keys("/compact 要点\r").shows("waiting: /compact 要点");
        never.reached();
        terminal.keys(ESCAPE).shows("Interrupted").shows("› /compact 要点").hides("waiting:");

        terminal.keys(CTRL_C).keys("again\r").shows("Thinking");
        terminal.keys("第一\t/compact 要点\t第二\t").shows("next turn: 第一").shows("waiting: /compact 要点");
        terminal.shows("waiting: 第二");
        working.open();
        terminal.shows("second done").hides("esc interrupts");
        assert_has(&model.request(3).text, "first done");
        let last = model.request(4).texts("user");
        assert!(last[0].contains("summary") && last.last().unwrap() == "第二", "{last:?}");

        terminal.keys("/compact\r").shows("s · esc stops").keys("第三\r").shows("waiting: 第三");
        model.request(5);
        terminal.keys(ESCAPE).shows("Stopped /compact").shows("› 第三");
        never.open();
        terminal.keys(CTRL_C).keys(CTRL_D);
        assert_eq!(terminal.wait(), Some(0));
        let events = dshd.events(&dshd.last_session());
        assert_eq!([count(&events, "side/request"), count(&events, "history/replaced")], [2, 1]);
        assert_eq!(model.requests().len(), 6);
    });
}

#[test]
fn leaving_names_what_waited_and_what_ran_and_up_brings_it_back() {
    let model = Model::plays([Response::stream().gate(&Gate::new())]);
    let dshd = Dshd::with(&model);
    let mut terminal = chat(&dshd);
    terminal.keys("work\r").shows("Thinking").keys("!echo on-$((1+1)); sleep 600\r").shows("on-2");
    terminal.keys("!touch later\t").shows("waiting: !touch later").keys(CTRL_D);
    assert_eq!(terminal.wait(), Some(0));
    assert_has(&terminal.all(), "sleep 600: stopped");
    assert_has(&terminal.all(), "Not sent: !touch later");
    chat(&dshd).keys(UP).shows("› !touch later");
    assert!(!dshd.work.join("later").exists());
}

#[test]
fn a_review_is_shown_and_can_be_referred_to_and_init_keeps_the_file_that_exists() {
    each_width(|columns| {
        let reading = Gate::new();
        let model = Model::plays([
            Response::call("read", json!({"file_path": "a.txt"})),
            Response::stream().gate(&reading).say("1. **high** `a.txt:1` 数字错了").finish("stop"),
            Response::text("fixed"),
            Response::text("improved"),
        ]);
        let dshd = repository(&model);
        dshd.write("a.txt", "changed\n");
        dshd.write("CLAUDE.md", "my rules\n");
        let terminal = chat_at(&dshd, columns);
        terminal
            .keys("/review 看看数字\r")
            .shows("call 1: read")
            .keys("修第一个\r")
            .shows("waiting: 修第一个");
        reading.open();
        terminal.shows("1. high a.txt:1 数字错了").shows("fixed").hides("esc interrupts");
        let sent = model.request(2).texts("user");
        assert!(sent[sent.len() - 2].contains("数字错了") && sent[sent.len() - 1] == "修第一个", "{sent:?}");

        terminal.keys("/init 用中文\r").shows("› /init 用中文").shows("improved");
        let prompt = last_input(&model.request(3));
        assert!(prompt.starts_with("Improve the CLAUDE.md") && prompt.ends_with("用中文"), "{prompt}");
    });
}

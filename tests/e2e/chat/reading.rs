//! Reading in the terminal UI: folds, the full-screen transcript, colours, progress and the status line.

use super::*;

const CTRL_O: &str = "\x0f";
const CTRL_T: &str = "\x14";
const PAGER: &str = "Transcript";

/// The cell at which a text starts on the screen.
fn cell_at<'a>(screen: &'a vt100::Screen, text: &str) -> Option<&'a vt100::Cell> {
    let width = screen.size().1.get();
    let starts = |&(row, column): &(u16, u16)| {
        let rest = screen.rows(column, width - column).nth(row.into());
        screen.cell(row, column).is_some_and(|cell| cell.has_contents())
            && rest.is_some_and(|rest| rest.starts_with(text))
    };
    let row = screen.rows(0, width).position(|row| row.contains(text))?.try_into().ok()?;
    let (row, column) = (0..width).map(|column| (row, column)).find(starts)?;
    screen.cell(row, column)
}

#[test]
fn a_folded_result_shows_its_error_and_opens_with_two_keys() {
    each_width(|columns| {
        let command = "seq -f row-%g 40; echo 测试$((1+1)) FAILED; seq -f end-%g 40; exit 3";
        let model = Model::plays([
            Response::stream()
                .think("先想一想\nthen decide")
                .calling([("bash", json!({"command": command}))]),
            Response::text("It broke."),
        ]);
        let dshd = Dshd::with(&model);
        let mut terminal = chat_at(&dshd, columns);
        terminal.keys("跑测试\r").shows("2 steps");
        terminal.shows("测试2 FAILED").shows("[exit code 3]").shows("more lines · ctrl-o shows all");
        assert_has(&terminal.all(), "Thought: 先想一想 · ctrl-o");
        assert!(!terminal.all().contains("row-9") && !terminal.all().contains("then decide"));

        terminal.keys("draft").keys(CTRL_O).shows(PAGER).shows("enter unfolds").keys("\r").shows("row-9");
        terminal.keys("\x1b[<65;1;1M").shows("row-23").keys(DOWN).shows("row-24");
        terminal.keys(" ").shows("row-30").hides("row-9").keys("g").shows("› 跑测试");
        terminal
            .keys("[\r")
            .shows("then decide")
            .keys("x")
            .shows("No such key")
            .keys("h")
            .shows("Half a page");
        terminal.keys("qq").hides(PAGER).shows("› draft");
        assert_eq!(terminal.all().matches("It broke.").count(), 1);
        terminal.keys(CTRL_T).shows(PAGER).keys("a").shows("end-30");
        kill(terminal.pid(), Signal::SIGTERM);
        terminal.wait();
        terminal.until("the first screen", |screen| !screen.alternate_screen() && !screen.hide_cursor());
    });
}

#[test]
fn a_search_unfolds_and_marks_its_matches_in_any_case() {
    each_width(|columns| {
        let bash = |command| Response::call("bash", json!({"command": command}));
        let model = Model::plays([bash("cat a"), bash("cat b"), bash("seq 100000"), Response::text("Read.")]);
        let dshd = Dshd::with(&model).env("NO_COLOR", "1");
        let filler = "filler\n".repeat(30);
        dshd.write("a", format!("{filler}first Needle 藏起来\n{filler}"));
        dshd.write("b", format!("{filler}second NEEDLE\n{filler}"));
        let terminal = chat_at(&dshd, columns);
        terminal.keys("go\r").shows("4 steps").shows("bytes left out. The");
        terminal.keys("/transcript\r").shows(PAGER).keys("/needle\r").shows("second NEEDLE");
        terminal.until("a marked match", |screen| {
            let is_marked = |text| cell_at(screen, text).map(vt100::Cell::inverse);
            (is_marked("NEEDLE"), is_marked("second")) == (Some(true), Some(false))
        });
        terminal.shows("match 2 of 2").keys("/\x1bOP").shows("f1 does nothing").keys(CTRL_C);
        terminal
            .keys("N")
            .shows("first Needle")
            .shows("match 1 of 2")
            .keys("N")
            .shows("Went on from the end")
            .shows("second");
        terminal.keys("/藏起\r").shows("first Needle").keys("n").shows("the only match");
        terminal.keys("/没有\r").shows("Not found: 没有");
    });
}

#[test]
fn the_transcript_follows_a_turn_and_says_when_a_question_waits() {
    let gate = Gate::new();
    let wider = json!({"command": "true", "sandbox_permissions": "full", "justification": "It must"});
    let reply = Response::stream().say("Begun").gate(&gate).say(" and went on").calling([("bash", wider)]);
    let model = Model::plays([reply]);
    let dshd = Dshd::with(&model);
    let terminal = chat_at(&dshd, 40);
    terminal.keys("go\r").shows("Begun").keys(CTRL_O).shows(PAGER);
    gate.open();
    terminal.shows("Begun and went on").shows("A question waits").keys("q").shows("1. ");
    terminal.until("the first screen", |screen| !screen.alternate_screen());
}

#[test]
fn a_long_message_folds_and_the_transcript_has_what_attaching_leaves_out() {
    let reply: String = (1..=2500).map(|at| format!("- item {at}\n")).collect();
    let model = Model::plays([Response::text(&reply)]);
    let dshd = Dshd::with(&model);
    let paste: String = (1..=3000).map(|at| format!("第{at}行\n")).collect();
    let first = chat_at(&dshd, 40);
    first.paste(&paste).keys("\r").shows("1 step");
    until("all is printed", || first.all().contains("- item 2400\n"));
    assert_has(&first.all(), "  第8行\n  … 2988 more lines · ctrl-o shows all\n  第2997行\n");

    let second = dshd.terminal(["attach"]);
    second.shows("- item 2500");
    until("all is printed", || second.all().contains("- item 2400\n"));
    assert_has(&second.all(), "… ctrl-o shows the start\n- item 503\n");
    second.keys(CTRL_O).keys("g").shows("› 第1行").keys("/第1500行\r").shows("第1501行");
}

#[test]
fn code_has_colours_while_it_streams_and_names_keep_their_underscores() {
    each_width(|columns| {
        let gate = Gate::new();
        let start = Response::stream().say("改 __init__.py 和 a*b*c\n\n```python\nimport os\ns = '''你好\n");
        let write = json!({"file_path": "a.rs", "content": "struct Point;\n"});
        let reply = start.gate(&gate).say("while\n'''\n```").calling([("write", write)]);
        let model = Model::plays([reply, Response::text("Done.")]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        let has_colour = |text: &str, colour: u8| {
            terminal.until(&format!("{text} in colour {colour}"), |screen| {
                cell_at(screen, text).map(vt100::Cell::fgcolor) == Some(vt100::Color::Idx(colour))
            });
        };
        terminal.keys("go\r").shows("改 __init__.py 和 a*b*c");
        has_colour("import", 5);
        gate.open();
        has_colour("while", 2);
        has_colour("struct", 5);
    });
}

#[test]
fn a_long_write_shows_its_file_and_how_far_it_has_got() {
    each_width(|columns| {
        let gate = Gate::new();
        let piece = |function| json!({"tool_calls": [{"index": 0, "id": "w", "function": function}]});
        let lines: String = (1..=40).map(|at| format!("第{at}行\\n")).collect();
        let reply = Response::stream()
            .delta(piece(json!({"name": "write", "arguments": r#"{"file_path": "长.txt", "content": ""#})))
            .delta(piece(json!({"arguments": lines})))
            .gate(&gate)
            .delta(piece(json!({"arguments": "\"}"})));
        let model = Model::plays([reply.finish("tool_calls"), Response::text("Written.")]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("go\r").shows("• write 长.txt").shows("第40行").shows("Writing 40 lines");
        dshd.terminal(["attach"]).shows("• write 长.txt").shows("Writing 40 lines");
        gate.open();
        terminal.shows("Written.");
        assert_eq!(terminal.all().matches("• write").count(), 1);
    });
}

#[test]
fn a_subagent_shows_its_calls_then_a_summary_and_its_work_unfolds() {
    each_width(|columns| {
        let bash = |command| Response::call("bash", json!({"command": command}));
        let model = Model::plays([
            Response::call("subagent", json!({"description": "查日志", "prompt": "Look"})),
            bash("echo found-$((6*7))"),
            bash("until [ -e go ]; do sleep 0.01; done"),
            Response::text("Nothing odd."),
            Response::text("All is well."),
        ]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("go\r").shows("查日志 · 2 calls").shows("• bash echo found").shows("• bash until");
        terminal.shows("1 subagent");
        dshd.write("go", "");
        terminal.shows("All is well.").shows("查日志: done · 2 calls").hides("• bash until");
        terminal.keys(CTRL_O).keys("\r").shows("found-42");
        dshd.terminal(["attach"]).shows("查日志: done").keys(CTRL_O).keys("/FOUND-42\r").shows("found-42");
    });
}

#[test]
fn the_status_line_counts_jobs_and_keeps_the_permission_and_plan_mode() {
    each_width(|columns| {
        let job = json!({"command": "until [ -e go ]; do sleep 0.01; done", "run_in_background": true});
        let replies = [Response::call("bash", job), Response::text("Started."), Response::text("It ended.")];
        let model = Model::plays(replies);
        let dshd = Dshd::with(&model).env("DSHD_MODEL", "a-model-with-a-long-name");
        let terminal = Terminal::open(&mut dshd.in_terminal(EXECUTABLE), columns, 24);
        terminal.shows("workspace-write").keys("开始\r").shows("Started.").shows("workspace-write · 1 job");
        terminal.keys("/plan \r").shows("workspace-write · plan mode · 1 job");
        dshd.write("go", "");
        terminal.hides("1 job").shows("workspace-write · plan mode");
    });
}

//! The keys and commands with which a user directs a session.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::questions::wider;

const SHIFT_TAB: &str = "\x1b[Z";
/// As the kitty protocol sends it, so that the next key cannot pass for a part of it.
const WHOLE_ESCAPE: &str = "\x1b[27u";

#[test]
fn one_key_approves_and_words_refuse_and_say_what_to_do() {
    each_width(|columns| {
        let described = json!({"command": "touch ../a", "description": "做个文件", "sandbox_permissions": "full",
            "justification": "a test"});
        let calls = [Response::call("bash", described), wider("mkdir ../b"), wider("mkdir ../c")];
        let model = Model::plays(calls.into_iter().chain([Response::text("Done")]));
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("go\r").shows("description: 做个文件").shows("press a number").keys("1");
        terminal.shows("\n  mkdir ../b").shows("press a number").keys("you 用别的目录");
        terminal.shows("enter chooses Deny").keys("\r");
        terminal.shows("\n  mkdir ../c").shows("press a number").keys("y\r").shows("Done");
        assert_has(&model.request(2).last_result(), "you 用别的目录");
        assert_eq!(["a", "b", "c"].map(|name| dshd.root().join(name).exists()), [true, false, true]);
    });
}

#[test]
fn shift_tab_goes_round_the_modes_and_a_message_waits_for_the_change() {
    each_width(|columns| {
        let model =
            Model::plays([Response::call("bash", json!({"command": "touch made"})), Response::text("好了")]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys(&format!("计划一下{SHIFT_TAB}\r")).shows("好了").shows("plan mode");
        assert!(!dshd.work.join("made").exists());
        terminal.keys(SHIFT_TAB).shows("· read-only").hides("plan mode");
        terminal.keys(SHIFT_TAB).hides("· read-only");
        let state = dshd.daemon().call("sessions.state", json!({"session": dshd.last_session()}));
        assert_eq!(state["settings"]["permission"], "workspace-write");
    });
}

#[test]
fn shift_tab_gives_full_back_only_to_a_session_that_had_it() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = dshd.terminal(["--permission", "full"]);
    terminal.shows("· full").keys(&SHIFT_TAB.repeat(2)).shows("read-only").hides("plan mode");
    terminal.keys(SHIFT_TAB).shows("· full");
}

#[test]
fn esc_esc_takes_back_an_earlier_message_for_editing() {
    each_width(|columns| {
        let write = Response::call("write", json!({"file_path": "a.txt", "content": "x"}));
        let replies = ["一", "二", "三"].map(|text| Response::text(&format!("回答{text}")));
        let [first, second, third] = replies;
        let model = Model::plays([first, write, second, third]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("你好\r").shows("1 step").keys("写文件\r").shows("2 steps");
        terminal.keys(WHOLE_ESCAPE).shows("esc again").keys(WHOLE_ESCAPE).shows("▸ 写文件").keys("\r");
        terminal.shows("▸ The conversation and the files").keys("\r").shows("remove   a.txt");
        terminal.until("the draft", |screen| screen.cursor_position().1 == 8).keys("吗\r").shows("回答三");
        assert_eq!(model.request(3).texts("user"), ["你好", "写文件吗"]);
        assert!(!dshd.work.join("a.txt").exists());

        terminal.hides("esc interrupts").keys("/rewind \r").shows("▸ 写文件吗\n  你好");
    });
}

#[test]
fn an_undo_brings_rewound_turns_back_into_the_list() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    let rewound = || {
        let turns = agent.call("rewind.turns", json!({}));
        turns.as_array().unwrap().iter().map(|turn| turn["isRewound"] == true).collect::<Vec<_>>()
    };
    _ = ["a", "b", "c"].map(|text| agent.ask(text));
    agent.call("rewind.to", json!({"turn": 2}));
    agent.ask("d");
    assert_eq!(rewound(), [false, true, true, false]);
    agent.call("rewind.undo", json!({}));
    assert_eq!(rewound(), [false, false, false, true]);
}

#[test]
fn copy_gives_the_terminal_the_answer_or_its_code() {
    each_width(|columns| {
        let answer = "**运行**:\n\n```sh\nmake 全部\n```\n";
        let model = Model::plays([Response::text(answer)]);
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("/copy \r").shows("no answer to copy").keys("go\r").shows("1 step");
        terminal.keys("/copy code\r").shows("copy 1 line").keys("/copy \r").shows("copy 5 lines");
        for text in ["make 全部", answer] {
            assert_has(&terminal.raw(), &format!("\x1b]52;c;{}", BASE64_STANDARD.encode(text)));
        }
    });
}

#[test]
fn the_title_shows_the_state_and_a_question_calls_a_user_who_is_away() {
    each_width(|columns| {
        let model = Model::plays([wider("touch ../a")]);
        let dshd = Dshd::with(&model);
        let mut terminal = chat_at(&dshd, columns);
        terminal.keys("/rename 修复\r").shows("Renamed").keys("\x1b[Ogo\r").shows("1. Allow once");
        assert_has(&terminal.raw(), "\x1b]2;? 修复 · dshd\x1b\\");
        until("a notice", || terminal.raw().contains("\x1b]9;dshd: A question waits · 修复\x1b\\\x07"));
        terminal.keys(CTRL_D);
        terminal.wait();
        assert_has(&terminal.raw(), "\x1b[23;2t");
    });
}

#[test]
fn keys_that_come_before_the_daemon_is_up_are_shown_and_then_count() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let daemon = dshd.start();
        let pid = daemon.call("daemon/status", json!({}))["pid"].to_string();
        let signal =
            |name: &str| assert!(dshd.program("kill").args([name, &pid]).status().unwrap().success());
        signal("-STOP");
        let terminal = Terminal::open(&mut dshd.in_terminal(EXECUTABLE), columns, 24);
        terminal.shows("starting…").keys("早上好\rand").shows("› 早上好\n  and");
        signal("-CONT");
        terminal.shows("heard 早上好.").shows("› and");
    });
}

#[test]
fn a_picker_begins_at_the_present_value() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal.keys("/permission full\r").shows("full ·").keys("/permission \r").shows("▸ full ✓");
        terminal.keys("没有\r").shows("nothing to choose");
    });
}

//! The terminal UI, and `dshd run` on a terminal.

mod attachments;
mod commands;
mod control;
mod insight;
mod login;
mod reading;
mod sessions;
mod typing;

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use crate::support::*;

const ESCAPE: &str = "\x1b";
const UP: &str = "\x1b[A";
const ALT_UP: &str = "\x1b[1;3A";
const DOWN: &str = "\x1b[B";
const LEFT: &str = "\x1b[D";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_G: &str = "\x07";
const CTRL_R: &str = "\x12";

pub const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// The status line of a session that has not been used.
const READY: &str = "/help";

fn echo() -> Model {
    Model::answers(|request| match request.method.as_str() {
        "GET" => Response::json(200, json!({"data": [{"id": "mock"}, {"id": "other"}]})),
        _ => Response::text(&format!("heard {}.", last_input(request))),
    })
}

fn last_input(request: &Request) -> String {
    request.texts("user").pop().unwrap()
}

fn chat(dshd: &Dshd) -> Terminal {
    chat_at(dshd, 80)
}

/// Runs a test in an ordinary window and in a narrow one, at the same time.
fn each_width(test: impl Fn(u16) + Sync) {
    std::thread::scope(|scope| {
        scope.spawn(|| test(80));
        test(40);
    });
}

/// The UI, ready for its first message, in a window of this width.
fn chat_at(dshd: &Dshd, columns: u16) -> Terminal {
    let terminal = Terminal::open(&mut dshd.in_terminal(EXECUTABLE), columns, 24);
    terminal.shows(READY);
    terminal
}

fn colour_of(screen: &vt100::Screen, start: &str) -> Option<vt100::Color> {
    let row = screen.rows(0, 80).position(|row| row.starts_with(start))?;
    Some(screen.cell(row.try_into().ok()?, 3)?.fgcolor())
}

/// Its choice of a model is wrong, so it is not asked to set one up.
fn without_a_model() -> Dshd {
    Dshd::new().env("DSHD_MODEL", "nowhere/none")
}

#[test]
fn a_task_shows_reasoning_live_output_a_coloured_diff_and_streamed_markdown() {
    let (thinking, writing) = (Gate::new(), Gate::new());
    let command = "echo early-$((1+1)); until [ -e go ]; do sleep 0.01; done";
    let model = Model::plays([
        Response::stream()
            .think("Let me see")
            .gate(&thinking)
            .calling([("bash", json!({"command": command}))]),
        Response::call("read", json!({"file_path": "a.txt"})),
        Response::call("edit", json!({"file_path": "a.txt", "old_string": "old", "new_string": "new"})),
        Response::stream().say("It is **fixed**.\n\n- one\n- tw").gate(&writing).say("o").finish("stop"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("a.txt", "old\n");
    let mut terminal = chat(&dshd);
    terminal.keys("fix it\r").shows("Let me see").shows("Thinking");
    thinking.open();
    terminal.shows("early-2").shows("Running bash");
    dshd.write("go", "");
    terminal.shows("It is fixed.").shows("- tw");
    terminal.until("a red and a green line", |screen| {
        [colour_of(screen, "  -old"), colour_of(screen, "  +new")]
            == [1, 2].map(|at| Some(vt100::Color::Idx(at)))
    });
    writing.open();
    terminal.shows("4 steps").shows("context 110").keys(CTRL_D);

    assert_eq!(terminal.wait(), Some(0));
    assert!(terminal.is_restored());
    let all = terminal.all();
    for once in ["› fix it", "Let me see", "early-2", "It is fixed.", "- two", "dshd attach"] {
        assert_eq!(all.matches(once).count(), 1, "{once} in:\n{all}");
    }
    assert!(!all.contains("esc interrupts"), "{all}");
}

#[test]
fn a_long_reply_ends_up_whole_in_the_scrollback_and_its_escapes_stay_text() {
    let lines: Vec<_> = (0..100).map(|at| format!("line {at}")).collect();
    let gate = Gate::new();
    let streamed =
        lines.iter().fold(Response::stream().say("```\n"), |reply, line| reply.say(&format!("{line}\n")));
    let model = Model::plays([streamed.gate(&gate).say("```\n\x1b[2J\x1b]52;c;eA==\x07").finish("stop")]);
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("go\r").shows("line 99");
    gate.open();
    terminal.shows("1 step").shows("␛[2J");
    assert_eq!(terminal.all().lines().filter(|row| row.starts_with("line")).collect::<Vec<_>>(), lines);
    assert!(!terminal.raw().contains("\x1b]52"));
}

#[test]
fn a_reply_that_escape_stopped_is_marked_and_is_there_on_resuming() {
    let model = Model::plays([Response::stream().say("The first half").gate(&Gate::new())]);
    let dshd = Dshd::with(&model);
    let marked = "The first half\n\nThe reply was stopped";
    let terminal = chat(&dshd);
    terminal.keys("go\r").shows("The first half").keys(ESCAPE).shows(marked).shows("Interrupted");
    dshd.terminal(["attach", &dshd.last_session()]).shows(marked);
}

#[test]
fn escape_interrupts_and_gives_back_what_was_queued() {
    let model =
        Model::plays([Response::call("bash", json!({"command": "sleep 600"})), Response::text("awake")]);
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("wait\r").shows("Running bash").keys("afterwards\t").shows("next turn: afterwards");
    terminal.keys(ESCAPE).shows("Interrupted").shows("› afterwards").keys("\r").shows("awake");
    assert_eq!(model.request(1).texts("user"), ["wait", "afterwards"]);
}

#[test]
fn during_a_turn_enter_steers_it_and_tab_queues_the_next() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::stream().gate(&gate).calling([("bash", json!({"command": "true"}))]),
        Response::text("first answer"),
        Response::text("second answer"),
    ]);
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("start\r").shows("Thinking");
    gate.reached();
    terminal.keys("later\tsoon\r").shows("next turn: later").shows("next step: soon");
    terminal.keys(ALT_UP).shows("› soon").hides("next step").keys("er\r").shows("next step: sooner");
    gate.open();
    terminal.shows("second answer");
    assert_eq!(model.request(1).texts("user"), ["start", "sooner"]);
    assert_eq!(last_input(&model.request(2)), "later");
}

#[test]
fn the_cursor_is_where_the_caret_is_with_wide_characters_a_paste_and_a_narrow_window() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = Terminal::open(&mut dshd.in_terminal(EXECUTABLE), 12, 24);
    let caret_is_between = |before: &str, after: &str| {
        terminal.until(&format!("{before}|{after}"), |screen| {
            let (row, column) = screen.cursor_position();
            let part = |from, width| screen.rows(from, width).nth(row.into()).unwrap_or_default();
            (part(0, column).as_str(), part(column, 12 - column).trim_end()) == (before, after)
        });
    };
    caret_is_between("› ", "");
    terminal.keys("a你好😀").keys(LEFT);
    caret_is_between("› a你好", "😀");
    terminal.paste("一\r二二二二二二\r三");
    caret_is_between("  三", "😀");
    terminal.keys(UP);
    caret_is_between("  二", "二");
    terminal.keys(UP).keys("\x7f");
    caret_is_between("  ", "二二二二");
    assert!(model.requests().is_empty(), "a pasted line end sends nothing");
    terminal.keys("\r");
    assert_eq!(last_input(&model.request(0)), "a你好一\n二二二二二\n三😀");
}

#[test]
fn a_resized_window_keeps_one_composer() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("hello\r").shows("1 step").keys("abcdefghijklmnopqrstuvwxyz").shows("xyz");
    terminal.resize(20, 10);
    terminal.shows("› abcdefghijklmnopq\n  rstuvwxyz");
    terminal.keys(" whole words").shows("\n  words").keys(&"\x7f".repeat(12)).hides("whole");
    terminal.resize(7, 3);
    terminal.keys("!").shows("!");
    terminal.resize(100, 30);
    terminal.shows("› abcdefghijklmnopqrstuvwxyz!").keys("\r").shows("heard abcdefghijklmnopqrstuvwxyz!.");
}

#[test]
fn no_key_is_held_back_by_a_resize_or_by_many_at_once() {
    let dshd = without_a_model();
    let terminal = chat(&dshd);
    kill(terminal.pid(), Signal::SIGSTOP);
    terminal.resize(70, 24);
    terminal.keys(&"x".repeat(3000)).keys("\x15end");
    kill(terminal.pid(), Signal::SIGCONT);
    terminal.shows("› end");
}

#[test]
fn a_turn_goes_on_with_nobody_attached_and_attach_joins_it() {
    let gate = Gate::new();
    let model = Model::plays([
        Response::stream()
            .say("Begun.\n\nAnd")
            .gate(&gate)
            .say(" ended.")
            .calling([("bash", json!({"command": "true"}))]),
        Response::text("All done"),
    ]);
    let dshd = Dshd::with(&model);
    let mut first = chat(&dshd);
    first.keys("work\r").shows("And").keys(CTRL_D).shows("The turn goes on");
    assert_eq!(first.wait(), Some(0));
    assert_has(&dshd.run(["session", "list"]).ok().stdout, "[running]");

    // This terminal knows no model, and the turn must not lose its own.
    let second =
        Terminal::open(dshd.in_terminal(EXECUTABLE).arg("attach").env_remove("DSHD_BASE_URL"), 80, 24);
    second.shows("› work").shows("Begun.\n\nAnd").shows("esc interrupts");
    gate.open();
    second.shows("Begun.\n\nAnd ended.").shows("All done");
}

#[test]
fn the_terminal_follows_what_another_frontend_does_and_outlasts_the_daemon() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("one\r").shows("1 step");
    dshd.run(["run", "--continue", "two"]).ok();
    terminal.shows("› two").shows("heard two.").keys("three\r").shows("heard three.").hides("esc interrupts");
    dshd.daemon().kill();
    terminal.keys("four\r").shows("heard four.");
    assert_eq!(terminal.all().matches("heard one.").count(), 1);
}

#[test]
fn a_frontend_that_stops_reading_holds_nothing_up_and_catches_up() {
    let gate = Gate::new();
    let long = (0..2000).fold(Response::stream().gate(&gate), |reply, at| reply.say(&format!("{at:200}\n")));
    let model = Model::plays([long.say("the end").finish("stop")]);
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    terminal.keys("go\r");
    gate.reached();
    kill(terminal.pid(), Signal::SIGSTOP);
    gate.open();
    let end = dshd.daemon().call("agents.wait", json!({"session": dshd.last_session()}));
    assert_eq!(end["outcome"], "completed");
    kill(terminal.pid(), Signal::SIGCONT);
    terminal.shows("the end").shows("1 step");
}

#[test]
fn history_lasts_across_runs_and_the_editor_changes_the_draft() {
    let model = echo();
    let dshd = Dshd::with(&model).env("EDITOR", "sed -i s/tea/coffee/");
    let mut first = chat(&dshd);
    first
        .keys("make tea\\\rnow\r")
        .shows("1 step")
        .keys("unsent")
        .keys(CTRL_C)
        .keys(CTRL_C)
        .shows("again to leave");
    first.keys(CTRL_C);
    assert_eq!(first.wait(), Some(0));

    let second = chat(&dshd);
    second.keys("draft").keys(UP).shows("› unsent").keys(DOWN).shows("› draft").keys(CTRL_C);
    second.keys(CTRL_R).keys("tea").shows("▸ make tea now").keys("\r").shows("› make tea\n  now");
    second.keys(CTRL_G).shows("› make coffee").keys("\r");
    assert_eq!(last_input(&model.request(1)), "make coffee\nnow");
}

#[test]
fn files_and_commands_complete_and_a_mistyped_command_is_kept() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.write("src/main.rs", "");
    dshd.write("src/domain.rs", "");
    dshd.write(".claude/commands/fork.md", "My own");
    let terminal = chat(&dshd);
    terminal.shows("work · ").keys("/fork").shows("/project:fork").keys(CTRL_C);
    terminal.keys("see @mai").shows("▸ src/main.rs").keys("\t\r").shows("heard see @src/main.rs.");
    terminal
        .keys("/perm")
        .shows("▸ /permission")
        .keys("\r")
        .shows("▸ workspace-write ✓")
        .keys(UP)
        .shows("▸ read-only")
        .keys("\r")
        .shows("· read-only ·");
    terminal.keys("/nonesuch now\r").shows("there is no command").shows("› /nonesuch now").keys(CTRL_C);
    terminal.keys("/hlep me\r").shows("did you mean `/help`?").keys(CTRL_C);
    terminal
        .keys("/nonesuch later\rdraft")
        .shows("› /nonesuch later\n\nthere is no command")
        .shows("› draft");
    terminal
        .keys(CTRL_C)
        .keys("/help\r")
        .shows("$EDITOR")
        .keys(" /tmp is full\r")
        .shows("heard  /tmp is full.");
}

#[test]
fn a_mentioned_image_is_sent_whatever_its_name_and_what_follows_it() {
    let model = Model::plays([Response::text("Seen")]);
    let dshd = Dshd::with(&model);
    for name in ["a@2x.gif", "my shot.gif", "host.gif"] {
        std::fs::write(dshd.work.join(name), GIF).unwrap();
    }
    chat(&dshd).paste("看@\"my shot.gif\" me@host.gif (@a@2x.gif)?").keys("\r").shows("Seen");
    assert_eq!(model.request(0).text.matches("data:image/").count(), 2);
}

#[test]
fn a_mentioned_image_that_the_agent_may_not_read_is_not_sent() {
    let model = Model::plays([]);
    let dshd = Dshd::with(&model);
    dshd.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(*.gif)"]}}"#);
    dshd.write("a.gif", "GIF89a");
    chat(&dshd).paste("see @a.gif now").keys("\r").shows("settings keep");
    assert!(model.requests().is_empty());
}

#[test]
fn the_bell_rings_only_while_another_window_has_the_keyboard() {
    let model = echo();
    let dshd = Dshd::with(&model);
    let terminal = chat(&dshd);
    // The first line ends with Shift-Enter.
    terminal.keys("one\x1b[13;2uline\r").shows("heard one\nline.").shows("1 step");
    assert!(!terminal.raw().contains('\x07'));
    terminal.keys("two\r\x1b[O");
    until("the bell has rung", || terminal.raw().contains('\x07'));
}

#[test]
fn a_retry_counts_down_and_continue_passes_over_an_unused_session() {
    let model =
        Model::plays([Response::error(429, "busy").header("retry-after", "90"), Response::text("Back")]);
    let dshd = Dshd::with(&model);
    let first = chat(&dshd);
    first.keys("go\r").shows("Trying again in 8").keys(ESCAPE).shows("Interrupted");
    let _unused = chat(&dshd);
    dshd.terminal(["chat", "--continue", "on"]).shows("› go").shows("Back");
}

#[test]
fn leaving_an_unused_session_for_another_outlasts_its_slow_deletion() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.rogue("hung", "[[listens]]\nevent = 'session/deleted'\ntimeoutMs = 500");
    dshd.config("[plugins.hung.config]\nhang = 'event'");
    dshd.run(["run", "apples"]).ok();
    let earlier = dshd.last_session();
    chat(&dshd)
        .keys(&format!("/resume {earlier}\r"))
        .shows("heard apples.")
        .keys("pears\r")
        .shows("heard pears.");
}

#[test]
fn pickers_change_the_model_the_preset_and_the_session() {
    let model = echo();
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("presets/quiet.toml"), "description = \"No tools\"\n[hide]\ntools = [\"*\"]\n");
    let mut terminal = chat(&dshd);
    terminal.keys("/model\roth").shows("▸ env/other").keys("\r").shows("env/other ·");
    terminal.keys("/preset\rqui").shows("▸ quiet  No tools").keys("\r").shows("· quiet ·");
    terminal.keys("apples\r").shows("1 step");
    assert_eq!(
        (&model.request(0).body["model"], &model.request(0).body["tools"]),
        (&json!("other"), &Value::Null)
    );

    terminal.keys("/new\r").shows("Come back with").shows(READY);
    terminal
        .keys("/resume\r")
        .shows("▸ apples")
        .keys("\r")
        .shows("context 110")
        .keys("pears\r")
        .shows("heard pears.");
    assert_eq!(model.request(1).texts("user"), ["apples", "pears"]);
    terminal.keys("/quit\r");
    assert_eq!(terminal.wait(), Some(0));
    assert_eq!(
        dshd.run(["session", "list", "--json"]).json().as_array().unwrap().len(),
        1,
        "an unused one is not kept"
    );
}

#[test]
fn the_terminal_is_restored_after_a_signal_and_after_the_daemon_is_stopped() {
    let dshd = without_a_model();
    let mut terminal = chat(&dshd);
    terminal.shows("/login sets up").keys("too early\r").shows("› too early\n\nthere is no provider");
    assert!(!terminal.is_restored());
    kill(terminal.pid(), Signal::SIGTERM);
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(143), true));

    let mut terminal = chat(&dshd);
    dshd.run(["stop"]).ok();
    terminal.shows("the daemon was stopped");
    assert_eq!((terminal.wait(), terminal.is_restored()), (Some(1), true));
}

#[test]
fn it_leaves_when_its_terminal_goes_even_if_no_signal_says_so() {
    use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
    let dshd = without_a_model();
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&master).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let chat = Running::spawn(dshd.program("sh").args(["-c", "exec \"$0\" <>$1 >&0", EXECUTABLE, &name]));
    let mut words = BufReader::new(File::from(master)).split(b'p').flatten();
    assert!(words.any(|start| start.ends_with(b"/hel")));
    drop(words);
    chat.wait().fails("the terminal");
    assert_eq!(dshd.run(["session", "list", "--json"]).json(), json!([]));
}

#[test]
fn no_color_is_obeyed_and_a_pipe_is_sent_to_run() {
    let model = echo();
    let dshd = Dshd::with(&model).env("NO_COLOR", "1");
    let terminal = dshd.terminal(["chat", "**hello**"]);
    terminal.shows("heard hello.").shows("1 step");
    let is_style =
        |escape: &str| escape.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).starts_with('m');
    assert!(!terminal.raw().split("\x1b[").skip(1).any(is_style));
    dshd.run(["chat"]).fails("dshd run");
    dshd.run([""; 0]).fails("Usage:");
}

#[test]
fn run_on_a_terminal_shows_its_work_and_ctrl_c_stops_it() {
    let model = Model::plays([
        Response::stream()
            .think("Pondering")
            .calling([("bash", json!({"command": "echo out-$((1+1)); sleep 600"}))]),
        Response::text("A **bold** answer"),
    ]);
    let dshd = Dshd::with(&model);
    let mut terminal = dshd.terminal(["run", "go"]);
    terminal.shows("Pondering").shows("out-2").keys(CTRL_C).shows("the turn was cancelled");
    assert_eq!(terminal.wait(), Some(130));

    let mut terminal = dshd.terminal(["run", "--continue", "again"]);
    assert_eq!(terminal.wait(), Some(0));
    assert!(terminal.all().starts_with("A bold answer\n\n1 step"), "{}", terminal.all());
    assert_has(&terminal.all(), "100 tokens in (80% cached), 10 out");
}

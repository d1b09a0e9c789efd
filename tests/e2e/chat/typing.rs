//! The draft: pastes, editing keys, the history, `@` and `?`.

use super::*;

const BACKSPACE: &str = "\x7f";
const CTRL_W: &str = "\x17";
const CTRL_Y: &str = "\x19";
const UNDO: &str = "\x1f";
const REDO: &str = "\x1b/";
const UNFOLD: &str = "\x1be";

fn log_of(lines: usize) -> String {
    (1..=lines).map(|at| format!("第 {at} 行")).collect::<Vec<_>>().join("\n")
}

/// Waits until the cursor's row is exactly this.
#[track_caller]
fn drafts(terminal: &Terminal, row: &str) {
    terminal.until(row, |screen| {
        screen.rows(0, 80).nth(screen.cursor_position().0.into()).is_some_and(|shown| shown.trim_end() == row)
    });
}

#[test]
fn a_long_paste_is_one_placeholder_until_it_is_sent_whole() {
    each_width(|columns| {
        let (gate, log) = (Gate::new(), log_of(3000));
        let model = Model::plays([Response::stream().gate(&gate).finish("stop"), Response::text("Read")]);
        let dshd = Dshd::with(&model).env("EDITOR", "sed -i s/吗/呢/");
        let mut terminal = chat_at(&dshd, columns);
        terminal.keys("wait\r");
        gate.reached();

        terminal.keys("看").paste(&log.replace('\n', "\r")).shows("alt-e unfolds it");
        drafts(terminal.keys(LEFT).keys("这\x05"), "› 看这[Pasted 3000 lines]");
        drafts(terminal.keys(BACKSPACE), "› 看这");
        drafts(terminal.keys(UNDO).keys(UNFOLD), "  第 3000 行");
        drafts(terminal.keys(UNDO).keys("好吗"), "› 看这[Pasted 3000 lines]好吗");
        drafts(terminal.keys(CTRL_G), "› 看这[Pasted 3000 lines]好呢");
        terminal.keys("\t").shows("next turn: 看这").keys(ESCAPE).shows("Interrupted");
        drafts(&terminal, "› 看这[Pasted 3000 lines]好呢");
        terminal.keys("\r").shows("Read");
        assert_eq!(last_input(&model.request(1)), format!("看这{log}好呢"));

        drafts(terminal.keys(UP), "› 看这[Pasted 3000 lines]好呢");
        drafts(terminal.keys(UP), "› wait");
        terminal.keys(CTRL_C).keys(CTRL_D);
        assert_eq!(terminal.wait(), Some(0));
        let lines = dshd.read(dshd.home.join("history.jsonl"));
        let entries: Vec<String> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(entries[1], format!("看这{log}好呢"));
    });
}

#[test]
fn a_paste_past_the_limit_is_refused_at_once_and_one_long_line_can_be_edited() {
    let dshd = without_a_model();
    let terminal = chat(&dshd);
    terminal.paste(&"字".repeat(1 << 19)).shows("[Pasted 524.3k characters]");
    terminal.paste(&" ".repeat(15 << 20)).shows("larger than 16 MiB");
    terminal.keys(UNFOLD).keys(&"x".repeat(200)).keys("end").shows("xend").shows("↑ 字");
}

#[test]
fn cuts_add_up_edits_are_undone_and_an_idle_key_says_why() {
    each_width(|columns| {
        let dshd = without_a_model();
        let terminal = chat_at(&dshd, columns);
        drafts(terminal.keys("改 src/deep/util.rs\x1b\x7f\x1b\x7f"), "› 改 src/deep/");
        drafts(terminal.keys(" 你好，世界\x1bb大"), "› 改 src/deep/ 你好，大世界");
        drafts(terminal.keys("\x05").keys(CTRL_W).keys(CTRL_W), "› 改");
        drafts(terminal.keys(CTRL_Y), "› 改 src/deep/ 你好，大世界");
        drafts(terminal.keys("\x1by"), "› 改 util.rs");
        drafts(terminal.keys(CTRL_C), "›");
        drafts(terminal.keys(UNDO), "› 改 util.rs");
        drafts(terminal.keys(REDO), "›");
        for (key, hint) in [
            (REDO, "nothing to redo"),
            ("\x1b[15~", "f5 does nothing here"),
            ("\x18", "ctrl-x does nothing here"),
            ("\r", "nothing to send"),
            ("\t", "tab completes"),
            (BACKSPACE, "nothing is typed yet"),
            (DOWN, "nothing newer"),
        ] {
            terminal.keys(key).shows(hint);
        }
        terminal.keys("a").shows(READY).hides("nothing newer");
    });
}

#[test]
fn up_passes_long_entries_and_ctrl_r_goes_from_match_to_match() {
    each_width(|columns| {
        let dshd = without_a_model();
        let entries = ["旧的 茶", "other", "一\n二\n三", &log_of(3000), "新的 茶"];
        dshd.write(
            dshd.home.join("history.jsonl"),
            entries.map(|entry| format!("{}\n", json!(entry))).concat(),
        );
        let terminal = chat_at(&dshd, columns);
        terminal.keys(UP).keys(UP).shows("› 第 1 行\n  [Pasted 2998 lines]");
        drafts(terminal.keys(UP).keys(LEFT).keys(UP), "  二");
        drafts(terminal.keys(UP).keys(UP), "› other");
        drafts(terminal.keys(&DOWN.repeat(4)), "›");
        terminal.keys(CTRL_R).keys("茶").shows("▸ 新的 茶").hides("other").keys(CTRL_R).shows("▸ 旧的 茶");
        drafts(terminal.keys(CTRL_R).shows("no older match").keys("\r"), "› 旧的 茶");
    });
}

#[test]
fn at_finds_files_by_some_letters_and_goes_through_folders() {
    each_width(|columns| {
        let dshd = without_a_model();
        for path in ["src/main_controller.rs", "我的 文档/说明.md", "built/out.txt", "../beside.txt"] {
            dshd.write(path, "");
        }
        dshd.write(".ignore", "built\n");
        dshd.write(dshd.user.join("notes.md"), "");
        let terminal = chat_at(&dshd, columns);
        let completes = |typed: &str, offered: &str, row: &str| {
            drafts(terminal.keys(typed).shows(&format!("▸ {offered}")).keys("\t"), row);
        };
        completes("看看@mctl", "src/main_controller.rs", "› 看看@src/main_controller.rs");
        completes("\x15@我文", "我的 文档/", "› @\"我的 文档/");
        completes("说", "我的 文档/说明.md", "› @\"我的 文档/说明.md\"");
        completes("\x15@../bes", "../beside.txt", "› @../beside.txt");
        completes("\x15@~/nts", "~/notes.md", "› @~/notes.md");
        completes("\x15@built/o", "built/out.txt", "› @built/out.txt");
        terminal.keys(&format!("\x15@{}/nts", dshd.user.display())).shows("user/notes.md");
        terminal.keys("\x15@../nowhere/").shows("cannot list the files");
        // Enter runs no command that only looks like what was typed.
        drafts(terminal.keys("\x15/qt").shows("▸ /quit").keys("\r"), "› /quit");
    });
}

#[test]
fn a_question_mark_shows_the_keys_and_can_start_a_message() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        let terminal = chat_at(&dshd, columns);
        terminal
            .keys("?")
            .shows("enter      Send")
            .shows("Edit the draft in $EDITOR")
            .shows("ctrl-d     Leave");
        drafts(terminal.keys(ESCAPE).hides("$EDITOR"), "›");
        terminal
            .keys("?")
            .shows("$EDITOR")
            .keys("是什么")
            .hides("$EDITOR")
            .keys("\r")
            .shows("heard ?是什么.");
    });
}

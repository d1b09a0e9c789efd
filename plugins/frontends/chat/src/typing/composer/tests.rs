use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::*;

/// Keys are separated by spaces. `C-w` is Ctrl-W, `M-b` is Alt-B, `_` is a space, and any other word is typed.
fn press(composer: &mut Composer, keys: &str) {
    for key in keys.split(' ') {
        let (modifiers, name) = match key.split_once('-') {
            Some(("C", name)) => (KeyModifiers::CONTROL, name),
            Some(("M", name)) => (KeyModifiers::ALT, name),
            _ => (KeyModifiers::NONE, if key == "_" { " " } else { key }),
        };
        let codes = match name {
            "left" => vec![KeyCode::Left],
            "right" => vec![KeyCode::Right],
            "back" => vec![KeyCode::Backspace],
            _ => name.chars().map(KeyCode::Char).collect(),
        };
        codes.into_iter().for_each(|code| _ = composer.edit(KeyEvent::new(code, modifiers)));
    }
}

fn shown(composer: &Composer, width: usize, height: usize) -> Vec<String> {
    composer.rows(width, height).0.iter().map(|row| row.render(false)).collect()
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|at| format!("line {at}\n")).collect()
}

#[test]
fn keys_edit_as_in_readline() {
    for (keys, expected) in [
        ("one _ two _ three C-w C-w C-y", "one two three|"),
        ("one _ two C-w C-w C-w C-y", "one two|"),
        ("a _ b _ c M-b M-b M-d C-k C-w C-y C-y", "a b ca b c|"),
        ("one C-u two C-u C-y M-y", "one|"),
        ("one C-u two C-u C-y M-y M-y", "two|"),
        ("one C-u two M-y", "two|"),
        ("src/deep/util.rs M-b M-b", "src/deep/|util.rs"),
        ("src/deep/util.rs M-back M-back", "src/deep/|"),
        ("src/deep/util.rs C-a C-right M-f", "src/deep|/util.rs"),
        ("see _ src/deep/util.rs C-w", "see |"),
        ("修改util.rs，好吗 C-left C-left C-left", "修改|util.rs，好吗"),
        ("你好，世界 M-back", "你好，|"),
        ("cafe\u{301}s M-b", "|cafe\u{301}s"),
        ("one _ two C-7", "one|"),
        ("one _ two C-_ C-/ M-/", "one|"),
        ("你好，世界 C-7", "你好|"),
        ("one back back C-7", "one|"),
        ("one _ two M-b C-k C-7", "one |two"),
        ("one C-7 x M-/", "x|"),
    ] {
        let mut composer = Composer::default();
        press(&mut composer, keys);
        let (before, after) = composer.text().split_at(composer.caret);
        assert_eq!(format!("{before}|{after}"), expected, "{keys}");
    }
}

#[test]
fn a_fold_is_one_character_to_each_key() {
    let paste = numbered(20);
    for (keys, expected) in [
        ("b", "a#b"),
        ("left b", "ab#"),
        ("back", "a"),
        ("back C-7", "a#"),
        ("C-w", "a"),
        ("\u{301} back", "a#"),
        ("C-u x C-y C-y", "xa#a#"),
        ("M-e C-7 left b", "ab#"),
        ("\u{1a} left left back", "#\u{1a}"),
    ] {
        let mut composer = Composer::default();
        composer.insert("a");
        assert!(composer.paste(&paste));
        press(&mut composer, keys);
        assert_eq!(composer.draft.size(), composer.whole().len());
        assert_eq!(composer.whole().replace(&paste, "#"), expected, "{keys}");
    }
}

#[test]
fn text_that_comes_back_is_folded_again() {
    let mut composer = Composer::default();
    composer.insert("看 ");
    composer.paste(&numbered(3000));
    let sent = composer.take();
    composer.restore(sent.trim_end());
    assert_eq!(shown(&composer, 40, 9), ["› 看 [Pasted 3000 lines]"]);
    assert_eq!(composer.whole(), sent.trim_end());

    let mut later = Composer::default();
    later.set(format!("{sent}why?"));
    assert_eq!(shown(&later, 40, 9), ["› 看 line 1", "  [Pasted 2999 lines]", "  why?"]);
    assert_eq!(later.whole(), format!("{sent}why?"));
}

#[test]
fn a_long_draft_shows_the_rows_around_the_caret() {
    let mut composer = Composer::default();
    composer.insert(&numbered(3000));
    (0..5).for_each(|_| assert!(composer.step(-1, 40)));
    assert_eq!(shown(&composer, 40, 3), ["↑ line 2995", "  line 2996", "↓ line 2997"]);
    assert_eq!(composer.rows(40, 3).1, (1, 2));
}

#[test]
fn the_rows_of_a_long_line_hold_all_of_it_wherever_its_blocks_end() {
    for text in ["x".repeat(8192), "x".repeat(4096) + "\ny", "好".repeat(2731), "好".repeat(1366) + "\n"] {
        let mut composer = Composer::default();
        composer.insert(&text);
        let rows = shown(&composer, 500, 100);
        assert_eq!(rows.concat().replace(['›', ' '], ""), text.replace('\n', ""));
        for step in [-1, 1] {
            assert_eq!((0..100).take_while(|_| composer.step(step, 500)).count(), rows.len() - 1);
        }
    }
}

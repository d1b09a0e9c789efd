//! The web page in Chromium: each test runs one file of `tests/browser`.

use std::{fs, process::Command};

use crate::support::*;

fn run(name: &str) {
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=spec", &format!("tests/browser/{name}.test.mjs")]);
    let output = node.current_dir(REPOSITORY).env("DSHD", EXECUTABLE).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

macro_rules! files {
    ($($name:ident),* $(,)?) => {
        const FILES: &[&str] = &[$(stringify!($name)),*];
        $(#[test] fn $name() { run(stringify!($name)) })*
    };
}

#[rustfmt::skip]
files!(
    chat,
    composer,
    extensions,
    files,
    page,
    providers,
    random,
    review,
    screens,
    sessions,
    settings,
    terminal,
    usage,
    words,
);

#[test]
fn no_file_of_tests_is_left_out() {
    for file in fs::read_dir(format!("{REPOSITORY}/tests/browser")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        assert!(file.strip_suffix(".test.mjs").is_none_or(|name| FILES.contains(&name)), "{file}");
    }
}

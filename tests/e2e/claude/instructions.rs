//! `CLAUDE.md`, its imports, and rules.

use std::os::unix::fs::symlink;

use super::*;

fn read(path: &str) -> Response {
    Response::call("read", json!({"file_path": path}))
}

fn write_all(dshd: &Dshd, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| _ = dshd.write(path, text));
}

/// Each NAME of a `RULE-NAME` in a request, in order.
fn rules(model: &Model, index: usize) -> String {
    let text = model.request(index).text;
    let names =
        text.split("RULE-").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_file_of_the_home_and_the_project_comes_once_and_in_order() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    dshd.config(FOLLOW_HOME);
    dshd.write(dshd.home.join("AGENTS.md"), "@more.md RULE-dshd");
    dshd.write(dshd.home.join("more.md"), "RULE-more");
    write_all(
        &dshd,
        &[
            ("../user/.claude/Claude.md", "RULE-home @~/notes.md"),
            ("../user/notes.md", "RULE-notes"),
            ("../user/.claude/rules/a.md", "RULE-homerule"),
            ("CLAUDE.md", "RULE-above"),
            ("repo/.git/HEAD", ""),
            ("repo/AGENTS.md", "RULE-agents"),
            ("repo/CLAUDE.md", "@AGENTS.md\n<!-- RULE-comment -->\nRULE-beside"),
            ("repo/.claude/claude.md", "\u{feff}RULE-folder\r\n"),
            ("repo/.claude/rules/sub/b.MD", "\u{feff}---\r\ndescription: RULE-front\r\n---\r\nRULE-always"),
            ("repo/CLAUDE.local.md", "RULE-local"),
            ("repo/a/AGENTS.md", "RULE-linked"),
            ("repo/a/b/AGENTS.md", "RULE-copied\n"),
            ("repo/a/b/CLAUDE.md", "RULE-copied\r\n"),
        ],
    );
    symlink("AGENTS.md", dshd.work.join("repo/a/CLAUDE.md")).unwrap();
    symlink("..", dshd.work.join("repo/.claude/rules/sub/circle")).unwrap();
    Running::spawn(dshd.command(["run", "hi"]).current_dir(dshd.work.join("repo/a/b"))).wait().ok();
    let expected = "notes home homerule more dshd above agents beside folder always local linked copied";
    assert_eq!(rules(&model, 0), expected);
}

#[test]
fn a_home_that_is_not_followed_is_not_read_as_a_directory_above() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    for (path, text) in
        [(".claude/CLAUDE.md", "RULE-a"), (".claude/rules/b.md", "RULE-b"), ("p/CLAUDE.md", "RULE-p")]
    {
        dshd.write(dshd.user.join(path), text);
    }
    Running::spawn(dshd.command(["run", "hi"]).current_dir(dshd.user.join("p"))).wait().ok();
    assert_eq!(rules(&model, 0), "p");
}

#[test]
fn imports_start_at_their_file_and_one_that_is_missing_or_too_deep_is_named() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    write_all(
        &dshd,
        &[
            ("CLAUDE.md", "RULE-0 @docs/1.md, @gone.md, `@quoted.md`, me@quoted.md, @scope/package"),
            ("docs/1.md", "RULE-1 @2.md @../CLAUDE.md"),
            ("docs/2.md", "RULE-2 @3.md @data.json"),
            ("docs/data.json", r#"["RULE-data", " @../quoted.md"]"#),
            ("docs/3.md", "RULE-3 @4.md"),
            ("docs/4.md", "RULE-4 @5.md @1.md"),
            ("docs/5.md", "RULE-5"),
            ("quoted.md", "RULE-quoted"),
        ],
    );
    let shown = dshd.run(["run", "hi"]).ok().stderr;
    assert_eq!(rules(&model, 0), "4 3 data 2 1 0");
    assert_has(&shown, "gone.md does not exist");
    assert_has(&shown, "the import `@5.md`");
    assert_eq!(shown.matches("Left out").count(), 2, "{shown}");
}

#[test]
fn a_project_reaches_outside_only_where_the_user_agrees_and_never_gets_a_secret() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("AGENTS.md"), "@../work/relay.md @../work/swapped.md");
    symlink(dshd.write(dshd.home.join("data/own"), "RULE-own"), dshd.work.join("swapped.md")).unwrap();
    write_all(
        &dshd,
        &[
            ("CLAUDE.md", "@~/mine/a.md @../other.md @~/.ssh/key.txt @.env"),
            ("relay.md", "@../relayed.md"),
            (".env", "SHOWN=RULE-env\nAPI_TOKEN=q8Zr2LmX7vKp4TnB9wYs"),
            ("../user/mine/a.md", "RULE-mine"),
            ("../user/mine/b.md", "RULE-linked"),
            ("../user/.ssh/key.txt", "RULE-hidden"),
            ("../other.md", "RULE-other"),
            ("../relayed.md", "RULE-relayed"),
        ],
    );
    symlink(dshd.user.join("mine/b.md"), dshd.work.join("AGENTS.md")).unwrap();
    let shown = dshd.run(["run", "hi"]).ok().stderr;
    assert_eq!(rules(&model, 0), "env");
    assert!(!model.request(0).text.contains("q8Zr2LmX7vKp4TnB9wYs"));
    assert_eq!(shown.matches("is outside the project").count(), 5, "{shown}");
    assert_has(&shown, "key.txt does not exist, or is hidden");

    dshd.config("[plugins.instructions.config]\noutside = ['~']");
    dshd.run(["run", "hi"]).ok();
    assert_eq!(rules(&model, 1), "linked mine env");
}

#[test]
fn a_rule_with_paths_comes_once_when_a_matching_file_is_touched() {
    let reads = ["lib/a.js", "top.tsx", "lib/b.ts", "lib/b.ts", "lib/x/c.sql"].map(read);
    let model = Model::plays(reads.into_iter().chain([Response::text("ok")]));
    let dshd = Dshd::with(&model);
    dshd.config(FOLLOW_HOME);
    write_all(
        &dshd,
        &[
            (".claude/rules/ts.md", "---\nPaths: **/*.{ts,tsx}, old[1\n---\nRULE-ts @../types.md"),
            (".claude/types.md", "RULE-types"),
            ("lib/.claude/rules/all.md", "RULE-nested"),
            ("lib/.claude/rules/x.md", "---\npaths:\n  - \"x/*\"\n---\nRULE-x"),
            ("../user/.claude/rules/sql.md", "---\npaths: [\"**/*.sql\"]\n---\nRULE-sql"),
        ],
    );
    ["lib/a.js", "top.tsx", "lib/b.ts", "lib/x/c.sql"].iter().for_each(|path| _ = dshd.write(path, "x"));
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "the pattern `old[1`");
    let all = "nested types ts";
    let expected = ["", "nested", all, all, all, "nested types ts sql x"];
    assert_eq!([0, 1, 2, 3, 4, 5].map(|index| rules(&model, index)), expected);
}

#[test]
fn parts_tell_what_is_excluded_cut_and_broken() {
    let model = Model::plays([read("old/a"), Response::text("ok")]);
    let dshd = Dshd::with(&model);
    dshd.config(&format!("{FOLLOW_HOME}[plugins.instructions.config]\nmax_bytes = 80"));
    let excludes = r#"{"claudeMdExcludes": ["**/old/**", "**/user/.claude/**", "relative.md", 7]}"#;
    write_all(
        &dshd,
        &[
            (".git/HEAD", ""),
            (".claude/settings.json", excludes),
            ("../user/.claude/CLAUDE.md", "RULE-home"),
            ("CLAUDE.md", "RULE-main @long.md"),
            ("long.md", &format!("{}RULE-end", "word ".repeat(50))),
            (".claude/rules/bad.md", "---\npaths: a\npaths: b\n---\nRULE-bad"),
            (".claude/rules/other.md", "---\nglobs: a\n---\nRULE-other"),
            ("new/.claude/rules/later.md", "---\npaths: src/**\n---\nRULE-later"),
            ("old/CLAUDE.md", "RULE-old"),
            ("old/a", "x"),
        ],
    );
    dshd.start();
    let parts = parts(&dshd).join("\n");
    for part in [
        "honoured the exclusion `**/old/**`",
        "broken the exclusion `relative.md`",
        "broken `7` in `claudeMdExcludes`",
        "changed the import `@long.md`: The model gets only the first",
        "broken the front matter",
        "line 3",
        "left-out the key `globs`",
        "honoured the rule for `src/**`",
        "left-out the instructions: `**/old/**` in",
    ] {
        assert_has(&parts, part);
    }
    // The project is not trusted, so it cannot take the user's own file away.
    dshd.agent().ask("go");
    assert_eq!(rules(&model, 1), "home main bad other");
}

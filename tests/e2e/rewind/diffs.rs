//! `/diff` of a whole session, and of the working tree.

use super::*;

fn diff(dshd: &Dshd, flags: &[&str], line: &str) -> String {
    dshd.run([&["run"], flags, &[line]].concat()).ok().stdout
}

#[test]
fn a_sessions_diff_spans_its_turns_and_rewinds_and_leaves_out_the_users_files() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_diff_bytes = 1000\n");
    dshd.write("a", "old\n");
    dshd.start();
    let agent = dshd.agent();
    let shown =
        |line: &str| agent.call("commands.run", json!({"line": line}))["text"].as_str().unwrap().to_owned();
    assert_eq!(shown("/diff session"), "No file was changed.");
    agent.ask("$ echo middle > a; seq 1000 > huge; echo z > z");
    dshd.write("mine", "typed by the user\n");
    agent.ask("$ echo new > a");
    agent.ask("$ echo regretted | tee a gone");
    agent.call("rewind.to", json!({"turn": 3}));

    let all = shown("/diff session");
    let summary = "This session\n3 files, +1002 -1\nM  a +1 -1\nA  z +1\nLeft out, as the diff is too long";
    assert!(
        all.starts_with(summary) && all.contains("A  huge +1000\n") && all.contains("-old\n+new\n"),
        "{all}"
    );
    assert_has(&shown("/diff 2"), "-middle\n+new");
    assert_has(&shown("/diff"), "Turn 3\n");
}

#[test]
fn the_trees_diff_has_every_kind_of_change_and_git_applies_it() {
    let (_model, dshd) = set_up_git("");
    dshd.run(["run", "/diff tree"]).fails("no git repository");
    sh(
        &dshd,
        "git init -q; mkdir sub; seq 30 > moved; echo a > sub/a; echo d > deleted; echo '*.log' > .gitignore",
    );
    assert_has(&diff(&dshd, &[], "/diff tree"), "The tree, before any commit\n4 files");
    sh(&dshd, "git add .; git commit -qm one; git clone -q . ../copy; git branch side");
    sh(&dshd, "echo later > later; git add .; git commit -qm two; git switch -q side");
    assert_has(&diff(&dshd, &[], "/diff tree"), "No file differs.");
    sh(
        &dshd,
        "echo committed >> sub/a; git commit -qam three; git rm -q deleted; mv moved '新 名'; touch x.log",
    );
    dshd.write("-odd\n\"name", "odd\n");
    let index = fs::read(dshd.work.join(".git/index")).unwrap();

    let mut from_below = dshd.command(["run", "--permission", "read-only", "/diff main"]);
    let branch = Running::spawn(from_below.current_dir(dshd.work.join("sub"))).wait().ok().stdout;
    let rows = "4 files, +2 -1\nA  \"-odd\\n\\\"name\" +1\nD  deleted -1\nM  sub/a +1\nR  moved → 新 名\n\n";
    assert_has(&branch, rows);
    dshd.write(dshd.root().join("patch"), branch);
    sh(&dshd, "cd ../copy; git apply ../patch; diff -r -x .git -x x.log . ../work");

    dshd.write("picture", b"\0\xff");
    dshd.write("dump", "line\n".repeat(500_000));
    dshd.write(".env", "API_KEY=sk-0123456789abcdef\n");
    let head = diff(&dshd, &[], "/diff HEAD");
    assert!(head.contains("A  picture (binary)") && head.contains("A  dump (too large to show)"), "{head}");
    assert!(!head.contains("sub/a") && !head.contains("sk-0123"), "{head}");
    assert_eq!(fs::read(dshd.work.join(".git/index")).unwrap(), index);
    dshd.run(["run", "/diff mian"]).fails("did you mean `main`?");
    dshd.run(["run", "/diff --output=made"]).fails("no branch or commit");
}

#[test]
fn the_trees_diff_runs_no_program_of_the_repository_even_with_no_sandbox() {
    let (_model, dshd) = set_up_git("");
    let program =
        dshd.write(dshd.root().join("program"), "#!/bin/sh\necho \"$0 $*\" >> \"$HOME/ran\"\ncat\n");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    sh(&dshd, "git init -q; echo old > a; git add .; git commit -qm one; echo new | tee a b");
    dshd.write(".gitattributes", "* diff=own filter=o'w=n\n");
    let keys = r#"core.fsmonitor diff.external diff.own.command diff.own.textconv "filter.o'w=n.clean""#;
    sh(&dshd, &format!("for key in {keys}; do git config $key {program:?}; done"));
    sh(&dshd, &format!("mkdir -p .git/hooks; cp {program:?} .git/hooks/post-index-change"));
    assert_has(&diff(&dshd, &["--permission", "full"], "/diff tree"), "-old\n+new\n");
    assert_eq!(fs::read_to_string(dshd.user.join("ran")).ok(), None);
    sh(&dshd, "git diff --no-ext-diff --no-textconv </dev/null; grep -q . ~/ran");
}

#[test]
fn the_trees_diff_names_what_it_cannot_read_and_shows_the_rest() {
    let (_model, dshd) = set_up_git("");
    let diary = dshd.write("diary/day", "private\n").with_file_name("");
    dshd.config(&format!("[plugins.sandbox.config]\nhidden_names = ['*.key']\nhidden = [{diary:?}]"));
    sh(&dshd, "git init -q; echo old | tee a old.key; git add .; git commit -qm one; git init -q nested");
    sh(&dshd, "echo new > a; echo private | tee old.key new.key");
    let shown = diff(&dshd, &[], "/diff tree");
    for part in [
        "1 file, +1 -1",
        "Left out: old.key",
        "Left out: new.key",
        "Left out: nested/",
        "Left out: diary/day",
    ] {
        assert_has(&shown, part);
    }
    assert!(!shown.contains("private"), "{shown}");
}

#[test]
fn the_trees_diff_is_of_the_remote_directory() {
    let (_model, dshd) = set_up_git("");
    let dir = dshd.write(dshd.root().join("far/there"), "found\n").with_file_name("");
    sh(&dshd, "git init -q ../far");
    let world = format!("launcher = ['sh', '-c', 'exec \"$@\"', '-']\ndshd = {EXECUTABLE:?}\ndir = {dir:?}");
    dshd.write(
        dshd.home.join("presets/far.toml"),
        format!("[plugins.world]\nuse = 'remote'\n[plugins.world.config]\n{world}"),
    );
    assert_has(&diff(&dshd, &["--preset", "far"], "/diff tree"), "A  there +1");
}

//! What a snapshot leaves out, and what becomes of it in a rewind.

use super::{set_up, sh, stored};
use crate::support::*;

/// Git is the judge: the turn changes every file, and its diff must name those that `git add` would take.
#[test]
fn exactly_what_git_ignores_is_left_out_also_from_a_subdirectory() {
    let (_model, mut dshd) = set_up();
    dshd.write(dshd.user.join(".gitconfig"), "[include]\npath = more\n");
    dshd.write(dshd.user.join("more"), "[core]\nexcludesFile = ~/global\n");
    dshd.write(dshd.user.join("global"), "*.swp\n*.bak\n");
    sh(&dshd, "git init -q; printf 'mine.txt\\n!kept.bak\\n' > .git/info/exclude");
    let rules = "\u{feff}*.db\r\n/top\r\n/app/anchored\r\nbuild/\r\n{a,b}\r\nv[[:digit:]]\r\nspace\\ \r\n\\#hash\r\n**/gen/**\r\n";
    dshd.write(".gitignore", rules);
    dshd.write("app/.gitignore", "!keep.db\n!build/x\nlib/*\n!lib/in\n");
    let names = "x.swp,x.bak,kept.bak,mine.txt,dev.db,keep.db,top,anchored,d/anchored,build/x,build/tracked,d/build,a,\
                 v1,vx,space ,#hash,d/gen/x/y,lib/in,lib/out,UPPER.DB,tracked.db";
    for name in names.split(',').chain(["{a,b}"]) {
        dshd.write(dshd.work.join("app").join(name), "old\n");
    }
    dshd.work.push("app");
    sh(&dshd, "git add -f tracked.db build/tracked");
    let expected = sh(&dshd, "git ls-files --cached --others --exclude-standard | grep -v gitignore | sort");

    dshd.run(["run", "$ find . -type f ! -name .gitignore -exec sh -c 'echo new > \"$0\"' {} ';'"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1", "--all"]).ok();
    assert_eq!(sh(&dshd, "grep -rlx old | sort"), expected);
    assert_eq!(expected.lines().count(), 11);
}

#[test]
fn a_nested_repository_and_a_worktree_have_their_own_rules() {
    let (_model, mut dshd) = set_up();
    sh(
        &dshd,
        "git init -q; git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m one",
    );
    sh(
        &dshd,
        "echo mine > .git/info/exclude; git worktree add -q ../tree; cd ../tree; echo '*.c' > .gitignore",
    );
    dshd.work.set_file_name("tree");
    sh(
        &dshd,
        "git init -q lib; echo theirs > lib/.git/info/exclude; echo old | tee mine a.c lib/a.c lib/theirs",
    );
    dshd.run(["run", "$ echo new | tee mine a.c lib/a.c lib/theirs"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1", "--all"]).ok();
    assert_eq!(sh(&dshd, "grep -rlx old"), "lib/a.c\n");
}

#[test]
fn a_folder_that_the_repository_around_it_ignores_has_snapshots_of_its_own() {
    let (_model, dshd) = set_up();
    sh(&dshd, "git init -q ..; echo '*' > ../.gitignore; echo old > a");
    dshd.run(["run", "$ echo new > a"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert_eq!(dshd.read("a"), "old\n");
}

#[test]
fn no_program_that_a_repositorys_config_names_is_run() {
    let (_model, dshd) = set_up();
    sh(&dshd, "git init -q; touch a; git add a; git config core.fsmonitor 'touch ../ran; false'");
    dshd.run(["run", "$ echo new > a"]).ok();
    dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok();
    assert!(dshd.read("a").is_empty() && !dshd.root().join("ran").exists());
}

#[test]
fn ignored_files_and_repositories_in_a_path_that_changed_kind_are_saved_first() {
    let (_model, dshd) = set_up();
    sh(&dshd, "echo '*.db' > .gitignore; echo x | tee conf lib; mkdir real; ln -s real data");
    dshd.run(["run", "$ rm conf lib data; mkdir conf lib data; echo y | tee conf/a lib/a data/a"]).ok();
    let id = dshd.last_session();
    sh(&dshd, "echo KEY=secret > conf/.env; echo rows > data/my.db; git init -q lib");
    let tree = || sh(&dshd, "find . -printf '%p %y %m %l\n' | sort; cat conf/.env data/my.db lib/.git/HEAD");
    let before = tree();
    assert_has(&dshd.run(["session", "rewind", &id, "1"]).ok().stdout, "remove   data/my.db\n");
    assert_eq!([dshd.read("conf"), dshd.read("lib")], ["x\n", "x\n"]);
    dshd.run(["session", "rewind", &id, "--undo"]).ok();
    assert_eq!(tree(), before);
}

#[test]
fn a_path_that_cannot_be_saved_is_named_and_nothing_changes() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_file_bytes = 100\n");
    sh(&dshd, "echo '*.db' > .gitignore; echo old | tee a conf");
    dshd.run(["run", "$ echo new > a; rm conf; mkdir conf"]).ok();
    let id = dshd.last_session();
    for (make, why) in [("seq 1000 >", "is too large"), ("mkfifo", "cannot be saved")] {
        sh(&dshd, &format!("rm -f conf/x.db; {make} conf/x.db"));
        dshd.run(["session", "rewind", &id, "1"]).fails(&format!("nothing was changed: \"conf/x.db\" {why}"));
        assert_eq!((dshd.read("a").as_str(), count(&dshd.events(&id), "rewind/from")), ("new\n", 0));
    }
}

#[test]
fn what_the_agent_did_to_a_file_that_no_snapshot_has_is_named() {
    let (_model, dshd) = set_up();
    dshd.config("[plugins.rewind.config]\nmax_file_bytes = 100\n");
    sh(&dshd, "echo '*.db' > .gitignore; echo rows > my.db; seq 1000 > large");
    dshd.run(["run", "$ rm my.db; seq 2000 > large"]).ok();
    let said = dshd.run(["session", "rewind", &dshd.last_session(), "1"]).ok().stdout;
    ["large", "my.db"]
        .iter()
        .for_each(|name| assert_has(&said, &format!("skip     {name} (the agent changed it")));
}

#[test]
fn dshds_home_is_in_no_snapshot_even_with_full_permission() {
    let (_model, mut dshd) = set_up();
    dshd.config("# private words\n[plugins.rewind.config]\nmax_files = 12\n");
    dshd.work.pop();
    for turn in 0..3 {
        let task = format!("$ for n in $(seq 10); do echo {turn}.$n > work/$n; done");
        assert!(!dshd.run(["run", "--permission", "full", &task]).ok().stderr.contains("cannot be rewound"));
    }
    let stored = stored(&dshd);
    assert!(stored.contains("2.10") && !stored.contains("private words"));
}

#[test]
fn untracked_files_with_secrets_are_neither_stored_nor_shown_and_a_template_is_rewound() {
    let (_model, dshd) = set_up();
    sh(
        &dshd,
        "git init -q; echo KEY= > .env.example; git add .; echo KEY=hunter2 | tee .env .env.local .env.test.local",
    );
    dshd.run(["run", "$ echo MORE= | tee -a .env.example .env.sample .env.local"]).ok();
    let id = dshd.last_session();
    let diff = dshd.run(["session", "diff", &id]).ok().stdout;
    assert!(diff.contains(" KEY=\n+MORE=\n") && !diff.contains("hunter2"), "{diff}");
    dshd.run(["session", "rewind", &id, "1"]).ok();
    assert_eq!(
        (dshd.read(".env.example").as_str(), dshd.work.join(".env.sample").exists()),
        ("KEY=\n", false)
    );
    assert!(!stored(&dshd).contains("hunter2"));
}

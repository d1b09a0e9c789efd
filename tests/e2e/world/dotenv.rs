//! `.env` is an ordinary file, whose secret values are placeholders until the user allows the real ones.

use super::{World, in_both_worlds, means::*};
use crate::support::*;

const REAL: &str = "PORT=3000\nAPI_KEY=sesame\nDATABASE_URL=postgres://me:hunter2@db/app\n";
const SHOWN: &str = "PORT=3000\nAPI_KEY=dshd-placeholder-API_KEY\nDATABASE_URL=postgres://me:dshd-placeholder-DATABASE_URL@db/app\n";

with_means! {
    newest as_the_tester abi_3:
    programs_read_copy_and_change_it_and_no_real_value_is_shown_or_lost,
    what_git_a_template_or_the_model_already_has_stays_as_it_is,
}

in_both_worlds!(
    the_file_tools_show_placeholders_and_store_real_values,
    real_values_are_masked_once_they_are_allowed
);

fn programs_read_copy_and_change_it_and_no_real_value_is_shown_or_lost(means: Means) {
    let dshd = Dshd::new();
    dshd.write(".env", REAL);
    dshd.write("apps/web/.env.production", REAL);
    let mut world = means.start(dshd, "");
    let text = told(
        &mut world,
        "test -f .env && cp -r . $TMPDIR/copy && cat $TMPDIR/copy/{.env,apps/web/.env.production}",
    );
    assert!(text.starts_with(&SHOWN.repeat(2)) && text.contains(r#"sandbox_allow: ["secrets"]"#), "{text}");
    // A watcher must not be woken by a command that leaves it alone.
    let stamp = told(&mut world, "stat -c '%i %z' .env");
    assert_eq!(told(&mut world, "echo > /dev/null; stat -c '%i %z' .env"), stamp);

    assert_eq!(told(&mut world, "echo DEBUG=1 >> .env"), "");
    let real = format!("{REAL}DEBUG=1\n");
    for command in
        ["echo PORT=1 > .env", "sed -i s/a/b/ .env", "rm .env", "echo B=dshd-placeholder-API_KEY >> .env"]
    {
        assert_has(&told(&mut world, command), "sandbox_allow");
        assert_eq!(world.read(".env"), real, "after `{command}`");
    }
    // The user's editor writes a new file, and renames it.
    means.shell(&world, "sed -i 's/3000/4000/; s/sesame/rotated-one/' .env");
    assert_eq!(told(&mut world, "head -2 .env | rev"), "0004=TROP\nYEK_IPA-redlohecalp-dhsd=YEK_IPA");
}

fn what_git_a_template_or_the_model_already_has_stays_as_it_is(means: Means) {
    let dshd = Dshd::new();
    dshd.write(dshd.user.join(".gitconfig"), "[user]\nname = a\nemail = a@b");
    dshd.write(".env", REAL);
    dshd.write(".env.example", "JWT_SECRET=change-this");
    let mut world = means.start(dshd, "");
    means.shell(&world, "git init -q; git add -A; git commit -qm first");
    world.open(json!({}));
    assert_eq!(told(&mut world, "git status --short; cat .env"), REAL.trim_end());

    works(&mut world, "cp .env.example .env.local; echo A_TOKEN=typed-here > .env.test");
    world.tool("write", json!({"file_path": ".env.ci", "content": "B_TOKEN=written-here"})).ok();
    means.shell(&world, "echo NEW_KEY=the-users-own >> .env");
    let seen = told(&mut world, "cat .env.local .env.test .env.ci; git diff -U0 .env | tail -1");
    assert_has(
        &seen,
        "JWT_SECRET=change-thisA_TOKEN=typed-here\nB_TOKEN=written-here+NEW_KEY=dshd-placeholder-NEW_KEY",
    );
}

fn the_file_tools_show_placeholders_and_store_real_values(world: &mut World) {
    world.write(".env", REAL);
    assert_has(&world.tool("read", json!({"file_path": ".env"})).ok(), "API_KEY=dshd-placeholder-API_KEY");
    assert!(!world.tool("grep", json!({"pattern": "ses.me|hunter"})).ok().contains(".env:"));
    assert_has(&world.tool("grep", json!({"pattern": "API_KEY"})).ok(), "dshd-placeholder-API_KEY");
    let edited = world.tool("edit", json!({"file_path": ".env", "old_string": "3000", "new_string": "4000"}));
    assert!(edited.error.is_none() && !format!("{edited:?}").contains(SECRET), "{edited:?}");
    world.tool("write", json!({"file_path": ".env", "content": "PORT=1\n"})).fails("real value of API_KEY");
    world.call("fs.remove", json!({"path": ".env"})).unwrap_err();
    assert_eq!(world.read(".env"), REAL.replace("3000", "4000"));
}

#[test]
fn the_file_that_a_link_of_that_name_leads_to_has_placeholders_too() {
    let mut world = World::local();
    std::os::unix::fs::symlink(world.write("config/local", REAL), world.files.join(".env")).unwrap();
    for path in [".env", "config/local"] {
        assert_has(&world.tool("read", json!({"file_path": path})).ok(), "dshd-placeholder-API_KEY");
        assert_has(&told(&mut world, &format!("cat {path}")), SHOWN.trim_end());
    }
}

#[test]
fn no_exception_that_would_show_a_secret_or_open_git_is_granted_unasked() {
    let mut world = World::local();
    world.write(".env", REAL);
    world.bash("git init -q; mkdir .git/modules");
    for exception in ["secrets", ".env", ".git", ".git/hooks", ".git/config", ".git/modules"] {
        world.tool("bash", json!({"command": "true", "sandbox_allow": [exception]})).fails("nobody is there");
    }
}

fn real_values_are_masked_once_they_are_allowed(world: &mut World) {
    world.write(".env", REAL);
    let command = ". ./.env; rev <<< $API_KEY; printf ses; sleep 0.1; echo ame; echo key: $API_KEY > built";
    assert_eq!(allowed(world, &["secrets"], command).1, "emases\ndshd-placeholder-API_KEY");
    // What that program wrote stays masked, and an edit of it keeps the value.
    assert!(told(world, "cat built").starts_with("key: dshd-placeholder-API_KEY"));
    assert_eq!(world.tool("read", json!({"file_path": "built"})).ok(), "1\tkey: dshd-placeholder-API_KEY");
    assert!(!world.tool("grep", json!({"pattern": "key:"})).ok().contains(SECRET));
    world.tool("edit", json!({"file_path": "built", "old_string": "key:", "new_string": "is"})).ok();
    assert_eq!(world.read("built"), "is sesame\n");

    allowed(world, &["secrets"], &format!("printf '{SHOWN}B=1' > .env"));
    assert_eq!(world.read(".env"), format!("{REAL}B=1"));
    let log = world.dshd.run(["session", "export", &world.session]).ok().stdout;
    assert!(!log.contains(SECRET) && !log.contains("hunter2"), "{log}");
}

#[test]
fn without_namespaces_a_real_secret_needs_one_approval_and_other_settings_none() {
    let mut world = Means::no_namespaces().start(Dshd::new(), "");
    world.write(".env", "PORT=3000");
    assert_eq!(told(&mut world, "cat .env"), "PORT=3000");
    world.write(".env", REAL);
    world.tool("bash", json!({"command": "true"})).fails(r#"sandbox_allow: ["secrets"]"#);
    assert_eq!(allowed(&mut world, &["secrets"], "cat .env").1, SHOWN.trim_end());
}

#[test]
fn a_file_in_which_secrets_cannot_be_found_is_hidden_whole() {
    let mut world = World::local();
    world.write(".env", "\u{feff}A_KEY=sesame".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    refused(&mut world, "cat .env");
    world.tool("read", json!({"file_path": ".env"})).fails("Save it as UTF-8");
}

#[test]
fn a_value_that_a_command_with_the_real_file_overwrites_is_saved() {
    let mut world = World::local();
    world.write(".env", REAL);
    told(&mut world, "cp .env backup");
    let text = allowed(&mut world, &["secrets"], "echo PORT=1 > .env").1;
    let saved = text.split_once("the old file is in ").expect(&text).1.trim_end_matches(']');
    assert_eq!(world.read(saved), REAL);
    refused(&mut world, &format!("cat {saved}"));
    allowed(&mut world, &["secrets"], "cp backup .env");
    assert_eq!(world.read(".env"), REAL);
}

#[test]
fn a_slow_writer_loses_nothing_and_a_change_that_cannot_be_stored_is_named() {
    let mut world = World::local();
    world.write("api/.env", REAL);
    let slow = "grep -v PORT api/.env > kept; (sleep 1.2; cat kept) > api/.env; for n in $(seq 60); do echo N=$n; sleep 0.01; done >> api/.env";
    assert_eq!(told(&mut world, slow), "");
    let added: String = (1..=60).map(|number| format!("N={number}\n")).collect();
    assert_eq!(world.read("api/.env"), REAL.replace("PORT=3000\n", "") + &added);
    assert_has(&told(&mut world, "mv api server; echo B=1 >> server/.env"), "was not kept");
}

#[test]
fn allowed_values_carry_over_as_exports_and_a_new_one_is_masked_in_a_running_job() {
    let mut world = World::local();
    world.write(".env", REAL);
    world.dshd.session(&world.session).try_call("commands.run", json!({"line": "/allow secrets"})).unwrap();
    world.bash("set -a; . ./.env");
    assert_eq!(world.bash("rev <<< $API_KEY"), "emases");
    let command = "touch ready; until grep NEW .env; do sleep 0.01; done";
    let call = world.begin_tool("bash", json!({"command": command}));
    until("the command has started", || world.files.join("ready").exists());
    world.dshd.replace(".env", format!("{REAL}NEW_TOKEN=added-later\n"));
    assert_has(&world.finish_tool(call).ok(), "NEW_TOKEN=dshd-placeholder-NEW_TOKEN");
}

#[test]
fn an_added_directory_is_protected_wherever_it_is() {
    let mut world = World::local();
    let dir = world.write(world.dshd.user.join(".trees/lib/.env"), REAL).with_file_name("");
    let text = allowed(&mut world, &[dir.to_str().unwrap()], "cat ~/.trees/lib/.env").1;
    assert!(text.starts_with(SHOWN.trim_end()), "{text}");
}

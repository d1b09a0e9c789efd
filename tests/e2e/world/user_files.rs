//! The user's own edits, through `userFiles`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds!(a_users_edit_keeps_the_files_form_and_gives_the_model_nothing);

fn call(world: &mut World, method: &str, mut params: Value) -> Result<Value, String> {
    params["session"] = json!(world.session);
    world.call(&format!("userFiles.{method}"), params).map_err(|error| error.message)
}

fn edit(world: &mut World, path: &str, from: &str, to: &str) -> Result<Value, String> {
    let file = call(world, "open", json!({"path": path}))?;
    let text = file["text"].as_str().unwrap().replace(from, to);
    call(world, "save", json!({"path": path, "text": text, "version": file["version"]}))
}

fn a_users_edit_keeps_the_files_form_and_gives_the_model_nothing(world: &mut World) {
    let settings = json!({"session": world.session, "settings": {"permission": "read-only"}});
    world.daemon.call("agents.configure", settings);
    let script = world.write("run.sh", "\u{feff}one\r\ntwo\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o751)).unwrap();
    symlink("run.sh", world.files.join("link")).unwrap();
    let before = call(world, "open", json!({"path": "link"})).unwrap();
    edit(world, "link", "one", "1").unwrap();
    assert_eq!(world.read("run.sh"), "\u{feff}1\r\ntwo\n");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o751);
    let stale = |text: &str| json!({"path": "link", "text": text, "version": before["version"]});
    assert_has(&call(world, "save", stale("other")).unwrap_err(), "has changed on disk");
    call(world, "save", stale("1\ntwo\n")).expect("a repeat does no harm");
    edit(world, "run.sh", "two", "2").unwrap();
    let inbox = world.daemon.call("sessions.state", json!({"session": world.session}))["inbox"].to_string();
    assert_eq!(inbox.matches("The user has edited").count(), 1, "{inbox}");
    let write = world.call("fs.write", json!({"path": "run.sh", "data": ""}));
    assert_has(&write.unwrap_err().message, "read-only");

    world.write(".env", "PORT=1\nA_KEY=open-sesame-a\nB_KEY=open-sesame-b\n");
    edit(world, ".env", "PORT=1", "PORT=2").unwrap();
    let saved = edit(world, ".env", "dshd-placeholder-B_KEY", "open-sesame-new").unwrap();
    assert_eq!(world.read(".env"), "PORT=2\nA_KEY=open-sesame-a\nB_KEY=open-sesame-new\n");
    assert!(!saved.to_string().contains("sesame"), "{saved}");
    assert!(!world.bash("cat .env").contains("sesame"));
    assert_has(&edit(world, ".env", "-A_KEY", "-A_KE").unwrap_err(), "stands for no secret");
    assert_has(&edit(world, ".env", "A_KEY=", "NAME=").unwrap_err(), "a placeholder has moved");

    world.write(".git/hooks/pre-commit", "true");
    assert_has(&edit(world, ".git/hooks/pre-commit", "true", "false").unwrap_err(), "the sandbox forbids");
}

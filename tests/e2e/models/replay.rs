//! The model that gives a recorded session's replies.

use super::*;

#[test]
fn the_recorded_directory_becomes_the_new_one_but_not_within_a_longer_name() {
    let text = |whole: &str, within: &str| format!("{whole}/a\n{whole} -C{whole} src{within}/a {within}2");
    let dshd = Dshd::new();
    let (old, new) = (dshd.work.to_str().unwrap(), dshd.user.to_str().unwrap());
    let call =
        format!("{{ name = 'write', arguments = {{ file_path = 'a', content = {:?} }} }}", text(old, old));
    dshd.write("script.toml", format!("reply = [{{ calls = [{call}] }}, {{ text = 'done' }}]"));
    dshd.run(["run", "--model", "scripted/script.toml", "go"]).ok();

    let model = format!("replay/{}", dshd.last_session());
    Running::spawn(dshd.command(["run", "--model", &model, "go"]).current_dir(new)).wait().ok();
    assert_eq!(dshd.read(dshd.user.join("a")), text(new, old));
}

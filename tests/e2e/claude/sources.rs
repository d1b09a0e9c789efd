//! Which files a session follows, and what it says of them.

use super::*;

#[test]
fn tools_wait_for_the_fix_of_a_file_that_held_a_guard() {
    let model =
        Model::plays([bash("touch a"), Response::text("one"), bash("touch b"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    let settings = dshd.write(dshd.user.join(".claude/settings.json"), "{\n\"permissions\": {\"deny\": [}");
    dshd.config(FOLLOW_HOME);
    let _daemon = dshd.start();
    assert_has(&parts(&dshd)[0], "line 2");
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(&model.request(1).text, "settings.json may hold a guard");
    dshd.write(settings, "{}");
    agent.ask("again");
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

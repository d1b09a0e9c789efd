//! What does not fit the prompt, or cannot be read, is named to the user and to the model.

use crate::support::*;

/// What the user is shown, and the system prompt.
fn run(prepare: impl Fn(&Dshd)) -> (String, String) {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    prepare(&dshd);
    (dshd.run(["run", "hi"]).ok().stderr, model.request(0).texts("system").concat())
}

#[test]
fn a_project_s_long_instructions_leave_the_user_s_own_whole() {
    let (shown, prompt) = run(|dshd| {
        let utf16: Vec<u8> = "\u{feff}rule-home\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        dshd.write(dshd.home.join("AGENTS.md"), utf16);
        dshd.write("AGENTS.md", "A rule of the project.\n".repeat(5000));
        dshd.write("AGENTS.local.md", "rule-local");
    });
    for part in ["\nrule-home\n</", "\nrule-local\n</", "[The rest is left out."] {
        assert_has(&prompt, part);
    }
    assert!(shown.contains("The model gets only the first") && shown.contains("work/AGENTS.md"), "{shown}");
}

#[test]
fn a_file_that_passes_the_limit_at_the_end_of_a_line_is_named_as_cut() {
    let (shown, prompt) = run(|dshd| {
        dshd.config("[plugins.instructions.config]\nmax_bytes = 5");
        dshd.write("AGENTS.md", "first\nsecond\n");
    });
    assert_has(&prompt, "first\n[The rest is left out.");
    assert_has(&shown, "only the first 5 bytes");
}

#[test]
fn notes_past_the_limit_are_named() {
    let (shown, prompt) = run(|dshd| {
        dshd.config("[plugins.notes]\ndisabled = false\nconfig.max_notes = 1");
        dshd.write(dshd.home.join("notes/shared/first.md"), "x".repeat(200));
        dshd.write(dshd.home.join("notes/shared/second.md"), "text");
    });
    assert_has(&prompt, "x…\n[Further notes (shared) are not listed, 1 in all: second]");
    assert_has(&shown, "does not list 1 of them: second");
}

#[test]
fn a_section_that_fails_is_named() {
    let plugin = "export default (plugin) => plugin.section('style', () => { throw new Error('no guide') });";
    let (shown, prompt) = run(|dshd| _ = dshd.write(dshd.home.join("plugins/house.ts"), plugin));
    assert_has(&prompt, "[The section `style` of this prompt is left out");
    assert!(shown.contains("`style`") && shown.contains("no guide"), "{shown}");
}

#[test]
fn a_section_that_never_answers_is_named_after_the_time_that_a_listener_has() {
    let plugin = "export default (plugin) => plugin.section('style', () => new Promise(() => {}));";
    let (shown, prompt) = run(|dshd| {
        dshd.config("[daemon]\nlistener_ms = 3000");
        dshd.write(dshd.home.join("plugins/house.ts"), plugin);
    });
    assert_has(&prompt, "[The section `style` of this prompt is left out");
    assert!(shown.contains("`style`") && shown.contains("did not answer within 3s"), "{shown}");
}

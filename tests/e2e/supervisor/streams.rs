//! Streams from a plugin with no SDK, which knows nothing of `$/pause`.

use super::*;

#[test]
fn a_source_waits_for_its_reader_and_loses_its_stream_only_if_others_wait_for_it_too() {
    let dshd = Dshd::new();
    dshd.rogue("alone", "");
    dshd.rogue("shared", "");
    dshd.config("[daemon]\nstall_ms = 200");
    let daemon = dshd.start_bare();
    let [mut slow, mut stuck, mut other] = [(); 3].map(|()| daemon.client());
    let go = dshd.root().join("go");
    let held = other.start("shared.hold", json!({"until": go}));
    other.progress(held);
    let whole = slow.start("alone.stream", json!({"mebibytes": 70}));
    let broken = stuck.start("shared.stream", json!({"mebibytes": 70}));
    until("one has streamed all", || dshd.read(dshd.home.join("journal")).contains("shared streamed"));
    dshd.write(go, "");
    other.finish(held).unwrap();
    assert!(!dshd.read(dshd.home.join("journal")).contains("alone streamed"));

    assert!(std::iter::from_fn(|| stuck.try_progress(broken)).count() < 40);
    assert_has(&stuck.finish(broken).unwrap_err().message, "broken off because it was not being read");
    assert_eq!(std::iter::from_fn(|| slow.try_progress(whole)).count(), 70);
    assert_eq!(slow.finish(whole).unwrap(), "done");
    assert_eq!(
        (&daemon.entry("alone")["restarts"], &daemon.entry("shared")["restarts"]),
        (&json!(0), &json!(0))
    );
}

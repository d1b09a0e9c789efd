//! Backpressure. The conformance suite has that of plain calls in both SDKs.

use super::*;

#[test]
fn a_source_with_no_sdk_waits_for_its_reader_and_loses_its_stream_only_if_others_wait_for_it_too() {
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

#[test]
fn a_pause_reaches_the_action_of_a_waterfall_through_its_listeners() {
    const PLUGIN: &str = r#"
        export default function (plugin) {
          let sent = 0;
          plugin.wrap("e", (_, next) => next());
          plugin.serveRaw("fall.sent", () => sent);
          plugin.serveRaw("fall.run", (_, cx) => cx.waterfall("e", {}, async (_, cx) => {
            for (; sent < 400; sent++) await cx.progress(String(sent).padEnd(100_000));
            return "done";
          }));
        }"#;
    let dshd = Dshd::new();
    dshd.write(dshd.home.join("plugins/fall.ts"), PLUGIN);
    let daemon = dshd.start_bare();
    let mut reader = daemon.client();
    let call = reader.start("fall.run", json!({}));
    // An action that is not waiting sends an item between any two of these calls.
    let mut counts = Vec::new();
    until("the action waits", || {
        counts.push(daemon.call("fall.sent", json!({})).as_u64().unwrap());
        counts.last_chunk::<20>().is_some_and(|last| last[0] > 0 && last[0] == last[19])
    });
    assert!(counts.last() < Some(&200), "{counts:?}");
    let numbers = std::iter::from_fn(|| reader.try_progress(call));
    assert!(numbers.map(|item| item.as_str().unwrap().trim().parse::<u32>().unwrap()).eq(0..400));
    assert_eq!(reader.finish(call).unwrap(), "done");
}

//! The deadline of a listener, and what the user is told of one that is skipped.

use super::{
    events::{dispatch, listener},
    *,
};

const HANGS: &str = "[plugins.hung.config]\nhang = 'event'\n";

/// Installs a listener that never answers `tick`, for [`let_deadlines_pass`].
fn add_timer(dshd: &Dshd) {
    dshd.rogue("hung", "[[listens]]\nevent = 'tick'\ntimeoutMs = 2500");
}

/// Returns once more than the `listener_ms` of these tests has passed for the daemon.
fn let_deadlines_pass(daemon: &Daemon) {
    daemon.call("event/dispatch", json!({"event": "tick", "mode": "serial"}));
}

#[test]
fn a_listener_that_never_answers_is_skipped_and_a_guard_fails_its_event() {
    for guard in [false, true] {
        let dshd = Dshd::new();
        listener(&dshd, "hung", &format!("guard = {guard}"));
        dshd.config(&format!("[daemon]\nlistener_ms = 100\n{HANGS}"));
        let daemon = dshd.start_bare();
        for mode in ["parallel", "serial", "waterfall"] {
            match dispatch(&daemon, mode, "root") {
                Ok(answer) => assert!(!guard && (mode != "waterfall" || answer == json!({"text": "a"}))),
                Err(error) => {
                    assert!(guard && error.code == LIMIT);
                    assert_has(&error.message, "`hung` did not answer within 100ms");
                }
            }
        }
        assert_eq!(daemon.entry("hung")["restarts"], 0);
    }
}

#[test]
fn the_time_inside_next_does_not_count_and_a_listener_may_have_no_deadline() {
    let dshd = Dshd::new();
    let go = dshd.root().join("go");
    listener(&dshd, "outer", "guard = true\npriority = 1");
    dshd.rogue("patient", "optional = ['hung']\n[[listens]]\nevent = 'e'\nguard = true\ntimeoutMs = 0");
    add_timer(&dshd);
    dshd.config(&format!(
        "[daemon]\nlistener_ms = 2000\n{HANGS}\
         [plugins.patient.config]\nfirst = {{ method = 'hung.hold', params.until = {go:?} }}"
    ));
    let daemon = dshd.start_bare();
    std::thread::scope(|threads| {
        let event = threads.spawn(|| dispatch(&daemon, "waterfall", "root"));
        until("it is heard", || dshd.read(dshd.home.join("journal")).contains("patient hears"));
        let_deadlines_pass(&daemon);
        dshd.write(&go, "");
        assert_eq!(event.join().unwrap().unwrap(), json!({"text": "a"}));
    });
}

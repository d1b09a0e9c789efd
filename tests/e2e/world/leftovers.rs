//! Processes that outlive their command.

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    they_are_listed_and_end_with_their_own_session_whatever_they_do_to_their_environment,
}

fn they_are_listed_and_end_with_their_own_session_whatever_they_do_to_their_environment(world: &mut World) {
    let leave = |world: &mut World| {
        let starts = ["sleep 600", "env -i sleep 600", "setsid env -i sleep 600"];
        let starts = starts.map(|start| {
            format!("{start} & until grep -q ^sleep /proc/$!/cmdline; do :; done; all+=\" $!\"")
        });
        world.bash(&format!("{}; echo $all > pids", starts.join("; ")));
        (world.dshd.session(&world.session), world.pids("pids"))
    };
    let (agent, pids) = leave(world);
    let remote = world.sshd.as_ref().map(|_| super::sshd::HOST);
    world.open(json!({"remote": remote}));
    let (_, others) = leave(world);

    let work = agent.call("agents.work", json!({}));
    assert_eq!(work.as_array().unwrap().len(), 3, "{work}");
    for pid in &pids {
        let is_its = |work: &Value| work["kind"] == "process" && work["id"] == pid.to_string().as_str();
        assert!(work.as_array().unwrap().iter().any(is_its), "{work}");
    }
    agent.call("agents.close", json!({}));
    until("they have ended", || !pids.iter().copied().any(is_alive));
    assert!(others.into_iter().all(is_alive));
}

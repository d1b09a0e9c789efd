//! What the tests stand on: a scratch home, the executable, a client of the socket, and a mock model.
//!
//! ```ignore
//! let model = Model::plays([Response::call("bash", json!({"command": "touch a"})), Response::text("done")]);
//! let dshd = Dshd::with(&model);
//! assert_eq!(dshd.run(["run", "make a file"]).ok().stdout, "done\n");
//! assert!(dshd.work.join("a").exists());
//! ```

mod agent;
mod client;
mod dshd;
mod fuzz;
mod model;
mod process;
mod terminal;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use agent::{Agent, HELD, count, of_type};
pub use client::{Client, RpcError};
pub use dshd::{Daemon, Dshd, EXECUTABLE};
pub use fuzz::{corrupt, seeded};
pub use model::{Gate, Model, Request, Response};
pub use nix::sys::signal::Signal;
pub use process::{Output, Running, is_alive, kill};
pub use serde_json::{Value, json};
pub use terminal::Terminal;

/// The root of the checkout.
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// How long anything may take before the test fails. No test passes by waiting for it.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Waits for something that gives no event to wait on, such as a file or the end of another's process.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

//! The `llm` service and its adapters.

mod bodies;
mod checks;
mod dialects;
mod failures;
mod fallback;
mod formats;
mod fuzz;
mod histories;
mod images;
mod local_servers;
mod local_setup;
mod markup;
mod network;
mod providers;
mod real;
mod repairs;
mod replay;
mod scripted;
mod sdk_types;
mod streams;
mod strict;
mod telemetry;
mod unfinished;
mod vendors;
mod wire;

use crate::support::*;

/// Retries that do not keep a test waiting. More of `llm`'s config may follow it.
const QUICK: &str = "[plugins.llm.config]\nfirst_retry_ms = 1\n";

fn quick(model: &Model) -> Dshd {
    let dshd = Dshd::with(model);
    dshd.config(QUICK);
    dshd
}

/// A provider's table, to which more keys may be added.
fn provider(name: &str, adapter: &str, url: &str) -> String {
    format!("[plugins.llm.config.providers.{name}]\nadapter = '{adapter}'\nbase_url = '{url}'\n")
}

/// The data of the last session's events of one type.
#[track_caller]
fn logged(dshd: &Dshd, kind: &str) -> Vec<Value> {
    of_type(&dshd.events(&dshd.last_session()), kind)
}

//! All that can be known of a plugin without running it.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::wire;

/// A plugin's `plugin.toml`, or what its program prints as JSON when it is run with `--manifest`.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Manifest {
    pub name: String,
    pub description: String,
    /// The program and its arguments, run in the plugin's folder.
    pub command: Vec<String>,
    /// The rest of the manifest is what `command` prints when it is run with `--manifest`.
    pub introspect: bool,
    /// The services that it answers.
    pub provides: Vec<String>,
    /// Services that must be there before it is activated.
    pub inject: Vec<String>,
    /// Services that it may call, which are looked up at each call.
    pub optional: Vec<String>,
    /// Entries or services that are activated first, if they are there, and that outlast it at a stop.
    pub after: Vec<String>,
    /// A restart loses nothing that callers rely on, so dependents stay active through it.
    pub seamless: bool,
    /// Two of it must never be active at once.
    pub exclusive: bool,
    /// It has no process until it is first used.
    pub lazy: bool,
    /// It answers pings while it has calls open.
    pub concurrent: bool,
    /// The JSON Schema of its config, with the defaults.
    pub config: Option<Value>,
    /// The events that it emits.
    pub defines: Vec<Definition>,
    pub listens: Vec<Listener>,
    /// Its contributions, by point.
    pub contributes: IndexMap<String, Vec<Contribution>>,
}

#[wire(public)]
pub struct Definition {
    pub event: String,
    pub mode: Mode,
    /// The JSON Schema of the payload.
    pub payload: Option<Value>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum Mode {
    /// Listeners are told, and not waited for.
    Emit,
    /// All listeners run at once, and are waited for.
    Parallel,
    /// Listeners run in order, and the first answer other than null ends it.
    Serial,
    /// Each listener wraps the rest, and the emitter's own action is innermost.
    Waterfall,
}

#[wire(public)]
#[derive(Default)]
pub struct Listener {
    pub event: String,
    /// Tells a plugin's listeners apart. It is sent back with each event.
    #[serde(default)]
    pub name: String,
    /// Higher runs first, and so further out in a waterfall. Equals run in config order.
    #[serde(default)]
    pub priority: i32,
    /// The event fails if this listener fails or is absent. Other listeners are skipped.
    #[serde(default)]
    pub guard: bool,
    /// The fields of a waterfall's payload that it may change.
    #[serde(default)]
    pub writes: Vec<String>,
    /// How long it may take, not counting `next` and waits for the user. 0 is no limit. The default
    /// is the daemon's `listener_ms`.
    pub timeout_ms: Option<u64>,
}

#[wire(public)]
pub struct Contribution {
    pub name: String,
    /// What the point asks for, such as a tool's description and schema.
    #[serde(flatten)]
    pub data: Map<String, Value>,
}

/// Something that a plugin adds, and that the daemon takes away when the plugin goes. The fourth
/// kind, a child entry, is added with `entry/mount`.
#[wire(public)]
pub enum Effect {
    Provide(String),
    Contribute { point: String, item: Contribution },
    Listen(Listener),
}

impl Manifest {
    /// The effects that are registered on the plugin's behalf.
    pub fn effects(&self) -> impl Iterator<Item = Effect> {
        let contributions = self.contributes.iter().flat_map(|(point, items)| {
            items.iter().map(|item| Effect::Contribute { point: point.clone(), item: item.clone() })
        });
        let services = self.provides.iter().cloned().map(Effect::Provide);
        services.chain(contributions).chain(self.listens.iter().cloned().map(Effect::Listen))
    }

    pub fn may_call(&self, service: &str) -> bool {
        self.inject.iter().chain(&self.optional).chain(&self.provides).any(|name| name == service)
    }
}

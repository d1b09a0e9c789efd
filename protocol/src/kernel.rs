//! The kernel's own methods and events: the four lifecycle names, and names with a slash.

use std::{collections::BTreeSet, path::PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::{
    Id, Json, contracts,
    manifest::{Effect, Listener, Manifest, Mode},
    wire,
};

/// The name of the scope above all others.
pub const ROOT: &str = "root";

/// Set for every plugin. The daemon finds the processes of a dead daemon by it, so a plugin that
/// starts a program with a fresh environment should pass it on.
pub const TREE_VARIABLE: &str = "DSHD_TREE";

contracts! {
    // The daemon asks these of a plugin.
    method "initialize": Initialize => Initialized;
    method "activate": Activate => Json;
    method "deactivate": Deactivate => Json;
    method "shutdown": Shutdown => Json;
    method "plugin/ping": Ping => Json;
    method "plugin/drain": Drain => Json;
    method "event/handle": EventHandle => Json, streams Json;
    method "event/action": EventAction => Json, streams Json;

    // Plugins and clients ask these of the daemon.
    method "event/dispatch": EventDispatch => Dispatched, streams Json;
    method "event/next": EventNext => Json, streams Json;
    method "deadline/suspend": DeadlineSuspend => ();
    method "effect/add": EffectAdd => u64;
    method "effect/remove": EffectRemove => ();
    method "entry/mount": EntryMount => String;
    method "entry/unmount": EntryUnmount => ();
    method "contribution/list": ContributionList => Vec<Contributed>;
    method "contribution/call": ContributionCall => Json, streams Json;
    method "scope/open": ScopeOpen => ();
    method "scope/close": ScopeClose => ();
    method "scope/data": ScopeData => Json;
    method "scope/list": ScopeList => Vec<ScopeInfo>;
    method "scope/settle": ScopeSettle => Settled;
    method "preset/list": PresetList => Vec<PresetInfo>;
    method "preset/check": PresetCheck => ();
    method "plugin/list": PluginList => Vec<EntryStatus>;
    method "plugin/watch": PluginWatch => (), streams Vec<EntryStatus>;
    method "plugin/info": PluginInfo => EntryDetails;
    method "plugin/reload": PluginReload => ();
    method "config/get": ConfigGet => Value;
    method "config/set": ConfigSet => ();
    method "config/entry": ConfigEntry => ConfigOfEntry;
    method "config/change": ConfigChange => ConfigEffects;
    method "config/hides": ConfigHides => bool;
    method "config/reload": ConfigReload => ();
    method "log/write": LogWrite => ();
    method "daemon/status": DaemonStatus => Status;
    method "daemon/stop": DaemonStop => ();
    method "daemon/restart": DaemonRestart => ();

    // The daemon sends these as notifications.
    method "daemon/stopping": DaemonStopping => ();
    method "event/changed": EventChanged => ();

    // The daemon emits these. They do not start a lazy plugin.
    event(Emit) "scope/closed": ScopeClosed => ();
    event(Emit) "entry/deactivated": EntryDeactivated => ();
    event(Emit) "entry/listener-skipped": ListenerSkipped => ();

    point(String) "schemes": Scheme => String;
}

/// The first request. Acquire and validate here; no service can be called yet.
#[wire(public)]
pub struct Initialize {
    pub protocol: u32,
    pub release: String,
    /// The entry's id.
    pub id: String,
    pub scope: String,
    /// Checked against the manifest's schema, with the defaults filled in.
    pub config: Value,
    /// A folder for this entry alone. It exists, and outlives the process.
    pub data_dir: PathBuf,
    /// dshd's home.
    pub home: PathBuf,
}

#[wire(public)]
#[derive(Default)]
pub struct Initialized {
    /// The version of the wire that the plugin speaks. Left out, it is the daemon's.
    pub protocol: Option<u32>,
}

/// All that the plugin injects is there. Its effects become visible when it answers.
#[wire(public)]
pub struct Activate {}

/// The plugin's effects are undone. It can still call what it injects. `activate` may follow.
#[wire(public)]
pub struct Deactivate {
    pub reason: Reason,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum Reason {
    /// The daemon is stopping.
    Stop,
    /// A new process takes over.
    Reload,
    Disabled,
    Removed,
    /// Something that it injects is going.
    Dependency,
    /// It is lazy, and has long been unused.
    Idle,
}

/// The last request. End of input follows.
#[wire(public)]
pub struct Shutdown {
    /// The entry is going for good, so it may clear up what it stored.
    pub removed: bool,
}

/// Any answer will do, an error too.
#[wire(public)]
pub struct Ping {}

/// No new calls will come. End endless ones with the code `AGAIN`. Sent to `concurrent` plugins.
#[wire(public)]
pub struct Drain {}

/// An event, for one of the plugin's listeners.
#[wire(public)]
pub struct EventHandle {
    pub event: String,
    pub mode: Mode,
    /// The listener's name.
    pub listener: String,
    pub payload: Json,
}

/// Asks the emitter of a waterfall to run its own action.
#[wire(public)]
pub struct EventAction {
    /// The id of the emitter's `event/dispatch`.
    pub call: Id,
    pub payload: Json,
}

/// Sends an event to the listeners on the path of the call's scope.
#[wire(public)]
pub struct EventDispatch {
    pub event: String,
    pub mode: Mode,
    #[serde(default = "Json::empty")]
    pub payload: Json,
    /// If nobody listens, the daemon sends `event/changed` as soon as somebody might. Until then
    /// the emitter need not dispatch the event in this scope again.
    #[serde(default)]
    pub watch: bool,
    /// The fields of a waterfall's payload that no untrusted listener may change, even if no guard writes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<String>,
}

/// Events that had no listener may have one now. It comes before any message that depends on the change.
#[wire(public)]
pub struct EventChanged {}

#[wire(public)]
pub struct Dispatched {
    /// If nobody listens to a waterfall, the emitter runs its action unasked.
    pub heard: bool,
    /// The answer of a serial event or a waterfall.
    #[serde(default)]
    pub result: Json,
}

/// Runs the rest of a waterfall, at most once. Its parent is the `event/handle` being answered.
#[wire(public)]
pub struct EventNext {
    /// New values for fields of the payload that the listener declared it writes.
    #[serde(default)]
    pub changes: IndexMap<String, Json>,
}

/// Says that its parent call waits for the user, or for work that has a time limit of its own. The
/// listeners that wait for that call have no deadline until this is cancelled or the parent ends.
#[wire(public)]
pub struct DeadlineSuspend {}

/// Adds an effect in the caller's own scope, until it deactivates. Answers with the effect's id. A
/// guard belongs in the manifest, where it holds its place while the plugin is down.
#[wire(public)]
pub struct EffectAdd {
    pub effect: Effect,
}

#[wire(public)]
pub struct EffectRemove {
    pub id: u64,
}

/// Adds an entry in the call's scope, or changes the one added before. Answers with its full id,
/// on acceptance: `scope/settle` waits for it to load.
#[wire(public)]
#[derive(Default)]
pub struct EntryMount {
    pub id: String,
    pub entry: EntryConfig,
    /// The entry belongs to the scope, not to the caller, and so outlives the caller.
    #[serde(default)]
    pub keep: bool,
    pub untrusted: Option<Untrusted>,
}

/// The terms of a plugin that the user has not vouched for. It adds only new names, and its
/// listeners can neither skip nor follow a guard.
#[wire(public)]
#[derive(Default)]
pub struct Untrusted {
    /// A program and its arguments, put before the plugin's command whenever that is run.
    pub wrapper: Vec<String>,
    /// Patterns for the methods that it may call, such as `fs.*`. It needs none to log, to pass a
    /// waterfall on, or to add and remove its own effects.
    pub grants: Vec<String>,
    /// Patterns for the keys that `scope/data` gives it. Left out, none.
    #[serde(default)]
    pub data: Vec<String>,
    /// Patterns for the events that it may listen to. Left out, any.
    pub events: Option<Vec<String>>,
    /// Patterns for the points that it may contribute to. Left out, any, though the input of some holds keys.
    pub points: Option<Vec<String>>,
}

/// Removes a mounted entry, by its full id. Answers when it is gone.
#[wire(public)]
pub struct EntryUnmount {
    pub id: String,
}

/// One `[plugins.ID]` table of a config file.
#[wire(config, public)]
#[derive(Default)]
pub struct EntryConfig {
    /// A built-in or installed plugin. The default is the entry's id.
    #[serde(rename = "use")]
    pub plugin: Option<String>,
    /// A plugin's folder or file.
    pub path: Option<PathBuf>,
    #[serde(default)]
    pub disabled: bool,
    /// Overrides the manifest's `lazy`.
    pub lazy: Option<bool>,
    #[serde(default)]
    pub config: Map<String, Value>,
}

/// The scheme, the key and the rest of a string of config, if what follows its `${` is a reference. A scheme
/// is in lower case, so a shell's `${NAME}` and `${NAME:-default}` stay text.
#[doc(hidden)]
pub fn reference_at(text: &str) -> Option<(&str, &str, &str)> {
    let (inside, after) = text.split_once('}')?;
    let (scheme, key) = inside.split_once(':')?;
    let is_scheme = !scheme.is_empty() && scheme.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    (is_scheme && !key.starts_with(['-', '+', '=', '?'])).then_some((scheme, key, after))
}

/// The contributions to a point that the call's scope sees, in config order.
#[wire(public)]
pub struct ContributionList {
    pub point: String,
}

#[wire(public)]
pub struct Contributed {
    pub name: String,
    pub entry: String,
    pub data: Json,
}

/// Calls a contribution's handler. Its plugin receives the same request.
#[wire(public)]
pub struct ContributionCall {
    pub point: String,
    pub name: String,
    #[serde(default)]
    pub input: Json,
}

/// Opens a scope. If it is open already, `data`, `allow` and `hide` are laid over what it has, key
/// by key. To move it beneath another preset, close it first.
#[wire(public)]
#[derive(Default)]
pub struct ScopeOpen {
    pub name: String,
    /// Opens it beneath this preset, which is mounted if this is its first use. Without one it is
    /// opened beneath the call's scope.
    pub preset: Option<String>,
    #[serde(default)]
    pub data: Map<String, Value>,
    /// By point, patterns for the only contributions from above that the scope sees.
    #[serde(default)]
    pub allow: IndexMap<String, Vec<String>>,
    /// By point, patterns for contributions from above that the scope does not see.
    #[serde(default)]
    pub hide: IndexMap<String, Vec<String>>,
    pub tie: Option<Tie>,
    /// After `daemon/restart`, the scope's own data is in a scope of this name beneath the root. Other scopes
    /// are gone then. Only a client or an entry of the root scope may ask for it.
    pub carry_to: Option<String>,
}

/// Binds a scope to one on another path. That scope's guards apply in it too, and it closes when
/// that scope does.
#[wire(public)]
pub struct Tie {
    pub scope: String,
    /// Services that are looked up from that scope instead.
    pub services: Vec<String>,
}

/// Closes a scope and those beneath it: their calls are cancelled and their entries removed.
#[wire(public)]
pub struct ScopeClose {
    pub name: String,
}

/// The data of the call's scope, laid over that of the scopes above it.
#[wire(public)]
pub struct ScopeData {}

#[wire(public)]
pub struct ScopeList {}

#[wire(public)]
pub struct ScopeInfo {
    pub name: String,
    pub parent: Option<String>,
}

/// Waits, within a deadline, until nothing on the scope's path is loading, unloading or waiting to
/// restart.
#[wire(public)]
#[derive(Default)]
pub struct ScopeSettle {
    /// Also wait for the retries of entries that have never worked.
    #[serde(default)]
    pub strict: bool,
}

#[wire(public)]
pub struct Settled {
    /// False if the deadline passed first.
    pub settled: bool,
    /// As in `_meta`.
    pub revision: u64,
}

#[wire(public)]
pub struct PresetList {}

/// Fails with the first fault that a preset's file would have if it were saved. It runs nothing that the
/// text names, so a plugin that is given by `path` need only be there.
#[wire(public)]
pub struct PresetCheck {
    pub name: String,
    pub text: String,
}

#[wire(public)]
pub struct PresetInfo {
    pub name: String,
    pub description: String,
}

/// Every entry, in config order.
#[wire(public)]
pub struct PluginList {}

/// Streams the list of entries: now, and after each change. It leaves `memory` out.
#[wire(public)]
pub struct PluginWatch {}

#[wire(public)]
pub struct EntryStatus {
    pub id: String,
    /// The plugin's name.
    pub plugin: String,
    pub scope: String,
    pub state: State,
    /// Why it is not active, or why its newest version is not the one that serves.
    #[serde(default)]
    pub reason: Nullable<String>,
    #[serde(default)]
    pub pid: Nullable<u32>,
    pub restarts: u32,
    /// A new version is loading beside the one that serves.
    pub reloading: bool,
    /// Its newest version proved broken, and an older one stands in.
    pub rejected: bool,
    /// The proportional set size of its process, in bytes.
    pub memory: Option<u64>,
    pub provides: Vec<String>,
    pub inject: Vec<String>,
    pub optional: Vec<String>,
    pub listens: Vec<Listener>,
    /// The names of its contributions, by point.
    pub contributes: IndexMap<String, Vec<String>>,
}

/// An option that `#[wire]` writes as null, and does not leave out.
type Nullable<T> = Option<T>;

#[wire(public)]
#[derive(Copy, Eq)]
pub enum State {
    Disabled,
    /// It waits for something: a service, or the time to restart.
    Pending,
    /// Lazy, and without a process. Its manifest's effects are visible.
    Idle,
    Loading,
    Active,
    Unloading,
    /// It stays so until an edit or `plugin/reload`.
    Failed,
}

#[wire(public)]
pub struct PluginInfo {
    pub id: String,
}

#[wire(public)]
pub struct EntryDetails {
    pub status: EntryStatus,
    pub manifest: Manifest,
    /// Its folder or file. A built-in plugin has none.
    pub path: Option<PathBuf>,
}

/// Replaces an entry's process, or gives a failed entry a new start. Answers on acceptance.
#[wire(public)]
pub struct PluginReload {
    pub id: String,
}

/// One value or table of the merged config. References stay as written, and secrets are hidden.
#[wire(public)]
pub struct ConfigGet {
    /// As in `config/set`.
    pub key: String,
}

/// Changes one value in the home's `config.toml`, and applies the file. Null removes the value.
#[wire(public)]
pub struct ConfigSet {
    /// A dotted TOML key, such as `plugins.greeter.disabled`.
    pub key: String,
    #[serde(default)]
    pub value: Value,
}

/// What a form needs to know of an entry of the config. References stay as written, and secrets are hidden.
#[wire(public)]
pub struct ConfigEntry {
    pub id: String,
}

#[wire(public)]
pub struct ConfigOfEntry {
    /// Its `config` table in the home's `config.toml`.
    pub written: Map<String, Value>,
    /// What its plugin gets: with the defaults and the other layers.
    pub effective: Map<String, Value>,
    /// It changes when the entry's table in `config.toml` does, and when the daemon restarts.
    pub stamp: String,
}

/// Changes values of one entry in the home's `config.toml`, all or none, and answers once its plugin has started with
/// them. If a plugin that worked refuses them, the file is put back and the call fails.
#[wire(public)]
pub struct ConfigChange {
    pub id: String,
    pub edits: Vec<ConfigEdit>,
    /// From `config/entry`. If the table has changed since, and lacks the edits, the call fails with `CONFLICT`.
    pub stamp: Option<String>,
    /// Only check the edits, and say what they would do.
    #[serde(default)]
    pub preview: bool,
}

#[wire(public)]
pub struct ConfigEdit {
    /// Within the entry's table, such as `["config", "retries"]` or `["disabled"]`.
    pub path: Vec<String>,
    /// Null removes it.
    #[serde(default)]
    pub value: Value,
}

#[wire(public)]
#[derive(Default)]
pub struct ConfigEffects {
    /// The keys of its config that may allow more than before. `disabled` means that it had guards or restrictions.
    pub widens: Vec<String>,
    /// The entries that stop with it, since they need its services.
    pub stops: Vec<String>,
    /// Why an edit has no effect, or why the entry still does not run.
    pub notes: Vec<String>,
}

/// Whether a value holds something that `config/get` would hide as a secret.
#[wire(public)]
pub struct ConfigHides {
    /// As in `config/change`.
    pub path: Vec<String>,
    pub value: Value,
}

/// Reads the config and the plugins' files again now, without waiting for the watcher.
#[wire(public)]
pub struct ConfigReload {}

/// Adds a line to the daemon's log, under the caller's name and the call's trace id.
#[wire(public)]
pub struct LogWrite {
    #[serde(default)]
    pub level: Level,
    pub message: String,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum Level {
    #[default]
    Info,
    Warn,
    Error,
}

#[wire(public)]
pub struct DaemonStatus {}

#[wire(public)]
pub struct Status {
    pub pid: u32,
    pub socket: PathBuf,
    pub home: PathBuf,
    pub profile: String,
    pub patches: Vec<PathBuf>,
    pub safe_mode: bool,
    /// The files and folders outside the home from which it loads config or code.
    pub sources: Vec<PathBuf>,
    #[serde(default)]
    pub secrets: SecretPlaces,
    pub release: String,
    pub protocol: u32,
    pub uptime_seconds: u64,
    /// What is wrong with the config files. While there is an error, the last good tree runs.
    pub problems: Vec<String>,
    /// The executable that it was started from.
    pub program: Option<PathBuf>,
    /// That file has been replaced or removed since.
    #[serde(default)]
    pub is_replaced: bool,
}

/// Where the values of config keys such as `api_key` and `token` are. It holds none of the values.
#[wire(public)]
#[derive(Default)]
pub struct SecretPlaces {
    /// Those that `${env:...}` names, or a key such as `api_key_env`.
    pub variables: BTreeSet<String>,
    /// Those that `${file:...}` names, and config files in which such a value is written out.
    pub files: BTreeSet<PathBuf>,
}

/// Unloads every entry and exits. Answers on acceptance; the connection closes at the exit.
#[wire(public)]
pub struct DaemonStop {}

/// Puts a new daemon in this one's place, with the same process id, socket, set-up and environment. It fails, and
/// changes nothing, if the executable cannot start. Otherwise it answers, and then ends the connections and the
/// plugins as its death would. Connect again at once: the socket stays open.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct DaemonRestart {
    /// An absolute path. Left out, the one that the daemon was started from.
    pub program: Option<PathBuf>,
    /// Only find out whether the executable can start.
    pub dry_run: bool,
}

/// The stop is deliberate, so the client should not start the daemon again.
#[wire(public)]
pub struct DaemonStopping {}

#[wire(public)]
pub struct ScopeClosed {
    pub scope: String,
}

/// An entry's activation has ended, cleanly or by a fault. Let go of what was kept for it.
#[wire(public)]
pub struct EntryDeactivated {
    pub entry: String,
}

/// An event in this scope went on without a listener, which failed, met its deadline or is not running.
#[wire(public)]
pub struct ListenerSkipped {
    pub entry: String,
    pub event: String,
    pub reason: String,
}

/// Gives the values of `${NAME:KEY}` in config. Its handler takes the key.
#[wire(public)]
#[derive(Default)]
pub struct Scheme {}

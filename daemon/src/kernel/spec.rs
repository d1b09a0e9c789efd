//! What the kernel is told to run. The config module makes these.

use std::{path::PathBuf, time::Duration};

use dshd_protocol::{
    kernel::{EntryConfig, SecretPlaces, Untrusted},
    manifest::Manifest,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Default)]
pub struct Tree {
    pub timing: Timing,
    /// The entries of the root scope.
    pub entries: Vec<Spec>,
    pub presets: IndexMap<String, Preset>,
    /// The last good entries of presets that are broken or gone, with the root's restrictions of today.
    pub kept: IndexMap<String, Vec<Spec>>,
    /// Entries that were mounted at run time, as their files are now.
    pub mounted: Vec<Spec>,
    /// Those of all config files, whether or not they gave an entry.
    pub secrets: SecretPlaces,
}

#[derive(Debug, Clone, Default)]
pub struct Preset {
    pub description: String,
    pub filter: Filter,
    pub entries: Vec<Spec>,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

/// Which contributions from above a scope sees: patterns for their names, by point.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub allow: IndexMap<String, Vec<String>>,
    pub hide: IndexMap<String, Vec<String>>,
}

impl Filter {
    pub fn passes(&self, point: &str, name: &str) -> bool {
        let matches = |patterns: &Vec<String>| matches_any(patterns, name);
        self.allow.get(point).is_none_or(matches) && !self.hide.get(point).is_some_and(matches)
    }
}

pub fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

/// One entry. Any difference between two specs of it is a reason to reload.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    /// Its full id.
    pub id: String,
    pub plugin: String,
    pub path: Option<PathBuf>,
    pub disabled: bool,
    pub manifest: Manifest,
    pub launch: Launch,
    /// Changes when the plugin's files do.
    pub fingerprint: String,
    pub config: Value,
    /// The strings of `config` that wait for a contributed scheme.
    pub templates: Vec<Template>,
    pub secrets: SecretPlaces,
    pub home: PathBuf,
    pub data_dir: PathBuf,
    /// Why it cannot run. What is known of its manifest still holds its place.
    pub problem: Option<String>,
    pub presence: Presence,
    /// It has a guard, or settings that restrict.
    pub restricts: bool,
    pub mount: Option<Mount>,
}

/// Whether an entry's plugin is there. With any but `Found`, its spec has a problem.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    Found,
    /// Its manifest is still to come. Another spec follows.
    Awaited,
    /// Its manifest did not come in time, and is being asked for again. Only events wait for that.
    Retried,
    /// It was taken away, and only its config is left.
    Gone,
}

impl Spec {
    pub fn untrusted(&self) -> Option<&Untrusted> {
        self.mount.as_ref()?.untrusted.as_ref()
    }

    /// Whether it builds on another's service of a name that it provides too. It says so by listing the
    /// service in `inject` or `optional`.
    pub fn wraps(&self, service: &str) -> bool {
        let Manifest { provides, inject, optional, .. } = &self.manifest;
        provides.iter().any(|own| own == service) && inject.iter().chain(optional).any(|used| used == service)
    }

    /// The scheme and the key of each reference in its templates.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        self.templates.iter().flat_map(|template| &template.parts).filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Reference { scheme, key } => Some((scheme.as_str(), key.as_str())),
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    /// With none, the daemon's own executable.
    pub program: Option<PathBuf>,
    pub arguments: Vec<String>,
    pub dir: PathBuf,
    pub wrapper: Vec<String>,
    /// The program calls `lead_tree` itself, before all else.
    pub leads_itself: bool,
}

/// What an entry was mounted with at run time.
#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    /// Its id as the caller gave it.
    pub name: String,
    pub entry: EntryConfig,
    /// The folder that a relative path starts from.
    pub base: Option<PathBuf>,
    /// The preset that its scope is beneath.
    pub preset: Option<String>,
    /// The entry that mounted it, unless a client did.
    pub by: Option<String>,
    pub untrusted: Option<Untrusted>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    /// Where in the config the string is, as a JSON pointer.
    pub pointer: String,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(String),
    Reference { scheme: String, key: String },
}

/// Whether a text can be an entry's id or a preset's name. It becomes part of a file's name.
pub fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "-_.@ ".contains(c);
    (1..=64).contains(&text.len()) && !text.starts_with('.') && text.chars().all(allowed)
}

macro_rules! timing {
    ($($(#[$doc:meta])* $field:ident $key:literal = $default:expr,)*) => {
        /// The `[daemon]` table of the config.
        #[derive(Debug, Clone, Copy, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Timing {
            /// How many restarts within `restart_window` leave an entry failed.
            pub restarts: usize,
            $($(#[$doc])* #[serde(rename = $key, with = "milliseconds")] pub $field: Duration,)*
        }

        impl Timing {
            pub const KEYS: &[&str] = &["restarts", $($key),*];
        }

        impl Default for Timing {
            fn default() -> Self {
                Self { restarts: 5, $($field: Duration::from_millis($default),)* }
            }
        }
    };
}

timing! {
    restart_window "restart_window_ms" = 10_000,
    /// Before the first restart. It doubles with each one in the window.
    backoff "backoff_ms" = 50,
    /// For each of the four lifecycle requests.
    lifecycle "lifecycle_ms" = 10_000,
    /// Between TERM and KILL.
    terminate "terminate_ms" = 1_000,
    /// Between pings. A process that leaves one unanswered for two such periods is killed.
    ping "ping_ms" = 10_000,
    /// For a call to an entry that is on its way back.
    wait "wait_ms" = 30_000,
    settle "settle_ms" = 5_000,
    /// For a callee to answer a cancelled call.
    cancel "cancel_ms" = 5_000,
    /// For a listener that states no time-out of its own.
    listener "listener_ms" = 120_000,
    /// For a plugin's other calls, while it is not read because it does not pause a stream.
    stall "stall_ms" = 5_000,
    /// For a process to finish its calls while others wait for it.
    drain "drain_ms" = 20_000,
    /// For a replaced process to finish its calls beside the new one.
    overlap "overlap_ms" = 600_000,
    /// Of disuse, before a lazy entry's process stops.
    idle "idle_ms" = 300_000,
}

mod milliseconds {
    use std::{num::NonZeroU32, time::Duration};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis() as u64)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        NonZeroU32::deserialize(deserializer).map(|count| Duration::from_millis(count.get().into()))
    }
}

//! The `local` service, which sets up a model that runs on this machine.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

contracts! {
    method(idempotent) "local.plan": PlanLocalModel => LocalPlan;
    method "local.install": InstallLocalModel => String, streams Downloaded;
    method(idempotent) "local.remove": RemoveLocalModel => String;
}

/// Says what `local.install` would do. It changes nothing, and uses the network only for a repository
/// that is named.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct PlanLocalModel {
    /// `OWNER/REPOSITORY`, with `:QUANTIZATION` or `/FILE.gguf` if need be, or the absolute path of a file,
    /// or the name of an installed model. Left out, the default for this machine's memory.
    pub source: Option<String>,
    /// The user's environment, for `PATH`, `HF_ENDPOINT`, `HF_TOKEN` and proxies.
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct LocalPlan {
    /// What the model will be called, as `PROVIDER/MODEL`.
    pub model: String,
    /// What to give to `local.install`.
    pub source: String,
    /// Where the model will be.
    pub path: String,
    /// The `llama-server` that will run it.
    pub program: String,
    /// Absent if nothing has to be downloaded.
    pub url: Option<String>,
    /// The size of the model's file. That of a default model is approximate.
    pub bytes: u64,
    /// The machine's memory, if it is known.
    pub memory_bytes: Option<u64>,
    /// Known only for a default model.
    pub license: Option<String>,
}

/// Carries out a plan that the user has agreed to, and answers with the model's name. It goes on from
/// where an earlier call was broken off. The caller may then make the model the default, with `config/set`.
#[wire(public)]
pub struct InstallLocalModel {
    /// These two are the plan's. A download that turns out to be much larger is refused.
    pub source: String,
    pub bytes: u64,
    /// As in [`PlanLocalModel`].
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

/// How far a download has come. Once all has come, the file is verified.
#[wire(public)]
#[derive(Copy)]
pub struct Downloaded {
    pub bytes: u64,
    pub total: u64,
}

/// Deletes a model, or what has been downloaded of it, and answers with its name as `PROVIDER/MODEL`. A file
/// of the user's own stays.
#[wire(public)]
pub struct RemoveLocalModel {
    pub model: String,
}

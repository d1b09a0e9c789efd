//! Setting a model up, and checking that it answers. These are methods of the `llm` service.

use dshd_protocol::{Error, contracts, wire};
use indexmap::IndexMap;

use crate::llm::{Endpoint, Listing, NO_MODEL};

contracts! {
    method(idempotent) "llm.providers": ListProviders => Vec<KnownProvider>;
    method(idempotent) "llm.modelsWith": ListModelsWith => Listing;
    method "llm.connect": ConnectModel => ConnectedModel;
    method(idempotent) "llm.connections": ListConnections => Vec<ProviderConnection>;
    method(idempotent) "llm.disconnect": DisconnectProvider => ProviderRemoval;
    method "llm.check": CheckModels => Vec<CheckedModel>;

    point(ProbeRequest) "probes": ModelProbe => ();
}

/// Whether an error of `llm.resolve` means that the user has yet to choose a model, and not that a choice is wrong.
pub fn is_not_set_up(error: &Error) -> bool {
    error.code == NO_MODEL && error.message.starts_with("No model is ")
}

/// The providers that a user can choose from, the common ones first. It does not use the network.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ListProviders {
    /// The user's environment.
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct KnownProvider {
    pub name: String,
    /// For people, such as `Anthropic (Claude)`.
    pub title: String,
    pub is_common: bool,
    /// It is a server that the user runs, such as Ollama.
    pub is_local: bool,
    /// The origin that its requests go to. Absent if the user has to give an address.
    pub origin: Option<String>,
    /// The address that a variable of `env` puts in the place of its own.
    pub moved_to: Option<String>,
    pub needs_key: bool,
    pub has_key: bool,
}

/// A way to reach a provider that is not stored yet.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Credentials {
    /// Left out, a chat-completions server at `baseUrl`. It is named after its host and port.
    pub provider: Option<String>,
    /// Left out, a new key is for the provider's own address, whatever a variable says.
    pub base_url: Option<String>,
    /// Left out, the key that the provider has now, if any.
    pub key: Option<String>,
    /// The user's environment.
    pub env: IndexMap<String, String>,
}

/// As `llm.models`, for one provider. It stores nothing. Some servers list their models for any key.
#[wire(public)]
pub struct ListModelsWith {
    pub credentials: Credentials,
}

/// Sends the model a request of a few tokens. Only if that is answered, it stores the key and the address. Call
/// `scope/settle` before using the model.
#[wire(public)]
pub struct ConnectModel {
    pub credentials: Credentials,
    /// Its name at the provider. It becomes the default model. Left out, the provider's usual model is asked, and
    /// the default stays as it is.
    pub model: Option<String>,
    /// `model` is only added to the provider's models, as for a server that lists none.
    #[serde(default)]
    pub keeps_default: bool,
    /// A new key with no `baseUrl` is for the address that the provider has now, from a variable or a login.
    #[serde(default)]
    pub keeps_address: bool,
}

#[wire(public)]
pub struct ConnectedModel {
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// The file that has the key, if one was stored.
    pub key_file: Option<String>,
    /// What the user should know, such as a variable that goes before what was stored.
    pub warnings: Vec<String>,
}

/// The providers that are set up, in the order of `llm.models`. It does not use the network, and gives no secret.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ListConnections {
    /// The user's environment.
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct ProviderConnection {
    pub name: String,
    /// For people, such as `Anthropic (Claude)`.
    pub title: String,
    /// Its base URL, without a login or a query.
    pub address: Option<String>,
    /// Where the key in use is, as in `llm.access`. Absent if none is sent.
    pub key_source: Option<String>,
    /// The file with its stored key, if it has one. That key is in use only if `keySource` is the same.
    pub key_file: Option<String>,
    /// `llm.connect` can store a key for it.
    pub takes_key: bool,
    /// Why no request can be sent.
    pub error: Option<Error>,
}

/// Removes a provider's stored key, its table in `config.toml`, and its models from the default and from `fallback`.
#[wire(public)]
pub struct DisconnectProvider {
    pub provider: String,
    /// As `llm.connections` gave it. If the provider has another now, the call fails with `CONFLICT`.
    pub address: Option<String>,
    /// The user's environment.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// Only say what would go.
    #[serde(default)]
    pub preview: bool,
}

#[wire(public)]
#[derive(Default)]
pub struct ProviderRemoval {
    /// The file that loses its key.
    pub key_file: Option<String>,
    /// The keys that `config.toml` loses or has changed, within the config of `llm`.
    pub settings: Vec<String>,
    /// The default model, if it is this provider's.
    pub default_model: Option<String>,
    /// The keys of config that still name one of its models afterwards.
    pub named_by: Vec<String>,
    /// The titles of the sessions that have chosen one of its models. Only a preview has them, and it looks at
    /// the 30 newest.
    pub sessions: Vec<String>,
    /// What keeps it set up all the same: `$NAME`, or a key of another layer of config.
    pub kept_by: Vec<String>,
}

/// Sends a request of a few tokens to the default model and to each of `fallback`, all at once and with no retry.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct CheckModels {
    /// The user's environment.
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct CheckedModel {
    /// `PROVIDER/MODEL`.
    pub model: String,
    pub is_fallback: bool,
    /// How long the answer took. Absent after an error, and if the model's adapter has no probe.
    pub answer_ms: Option<u64>,
    /// With the cause and the remedy.
    pub error: Option<Error>,
}

/// Makes the cheapest request that proves an address, a key and a model. It has the name of its adapter, and
/// fails as that does.
#[wire(public)]
#[derive(Default)]
pub struct ModelProbe {}

#[wire(public)]
pub struct ProbeRequest {
    /// The model's name at its provider.
    pub model: String,
    pub endpoint: Endpoint,
}

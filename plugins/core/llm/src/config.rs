//! What the user can set.

use dshd_sdk::{Context, Error, Result, api::llm::Usage, wire};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::vendor::{Vendor, check_url};

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The default model, as `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// By name. A table changes the built-in provider of its name, such as `deepseek`, or `env`, which is
    /// the server at `DSHD_BASE_URL`.
    pub providers: IndexMap<String, Provider>,
    /// Models, as `PROVIDER/MODEL`. When the one in use stays down, the next takes over for the turn.
    pub fallback: Vec<String>,
    /// How often a request is sent again after a passing fault.
    pub retries: u32,
    /// The wait before the first retry. It doubles, up to `longest_retry_ms`.
    pub first_retry_ms: u64,
    pub longest_retry_ms: u64,
    /// A server's `Retry-After` is obeyed up to this. A longer one fails the request.
    pub longest_retry_after_ms: u64,
    /// How long a server may be silent.
    pub idle_ms: u64,
    /// How long a whole reply may take.
    pub deadline_ms: u64,
    /// How long a server may take to list its models.
    pub list_ms: u64,
    /// How long a model may take to answer the check of `dshd doctor` or of a login. A local server gets four
    /// times as long, since it may have to load the model.
    pub check_ms: u64,
    #[serde(skip)]
    pub vendors: IndexMap<String, Vendor>,
    /// The providers that the user's config has a table for.
    #[serde(skip)]
    pub configured: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: None,
            providers: IndexMap::new(),
            fallback: Vec::new(),
            retries: 5,
            first_retry_ms: 500,
            longest_retry_ms: 10_000,
            longest_retry_after_ms: 120_000,
            idle_ms: 300_000,
            deadline_ms: 3_600_000,
            list_ms: 10_000,
            check_ms: 20_000,
            vendors: IndexMap::new(),
            configured: Vec::new(),
        }
    }
}

/// Gives a provider and each of its models the same settings. serde cannot both flatten a struct
/// and refuse unknown keys.
macro_rules! settings {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[wire(config)]
        #[derive(Default)]
        #[serde(default)]
        pub struct $name {
            $($own)*
            /// In tokens.
            pub context_window: Option<u64>,
            /// The limit of output tokens.
            pub max_tokens: Option<u64>,
            /// The effort, unless the session chooses one.
            pub effort: Option<String>,
            /// False for a model that takes only text.
            pub images: Option<bool>,
            pub price: Option<Price>,
            /// Fields to lay over those of each request.
            pub body: Map<String, Value>,
            /// Fields to leave out of each request.
            pub omit: Vec<String>,
            /// For the adapter.
            pub options: Map<String, Value>,
        }
    };
}

settings! {
    /// A server, and the settings of its models.
    Provider {
        /// The wire format: `chat-completions` (the default), `messages`, `responses`, or a plugin's.
        pub adapter: Option<String>,
        /// Such as `http://localhost:8080/v1`.
        pub base_url: Option<String>,
        /// The session's variable that, if it is set, replaces `base_url`. The provider's key goes there too.
        pub base_url_env: Option<String>,
        pub api_key: Option<String>,
        /// The session's variable that holds the key.
        pub api_key_env: Option<String>,
        pub headers: IndexMap<String, String>,
        /// The model to use if none is named.
        pub model: Option<String>,
        pub models: IndexMap<String, Model>,
        /// Set for a built-in local server.
        #[serde(skip)]
        pub row: Option<crate::served::Row>,
    }
}

settings! {
    /// What differs from its provider's settings.
    Model {}
}

/// For a million tokens.
#[wire(config)]
#[derive(Copy)]
pub struct Price {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// Left out, these two cost the same as `input`.
    #[schemars(range(min = 0))]
    pub cached: Option<f64>,
    #[schemars(range(min = 0))]
    pub cache_written: Option<f64>,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
        let parts = [
            (fresh, self.input),
            (usage.cached, self.cached.unwrap_or(self.input)),
            (usage.cache_written, self.cache_written.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl Config {
    /// Adds the built-in providers, and checks what the schema cannot.
    pub fn complete(mut self) -> Result<Self> {
        let mut providers: Value = toml::from_str(include_str!("providers.toml"))?;
        for (name, row) in providers.as_object_mut().into_iter().flatten() {
            if let Some(vendor) = row.as_object_mut().and_then(|row| row.remove("vendor")) {
                self.add_vendor(Vendor { name: name.clone(), ..serde_json::from_value(vendor)? });
            }
        }
        self.configured = self.providers.keys().cloned().collect();
        lay_over(&mut providers, serde_json::to_value(&self.providers)?);
        self.providers = serde_json::from_value(providers)?;
        // A key that happens to be set must not take a name or the default from the user's own servers.
        self.providers.sort_by_cached_key(|name, _| match self.vendors.get(name) {
            Some(vendor) if vendor.at_any_host => 0,
            _ => 1 + self.configured.iter().position(|own| own == name).unwrap_or(self.configured.len()),
        });
        crate::served::add_rows(&mut self.providers)?;
        for (name, provider) in &self.providers {
            if name.is_empty() || name.contains('/') {
                return Err(Error::invalid(format!(
                    "`{name}` cannot name a provider: use a word with no slash"
                )));
            }
            if let Some(url) = &provider.base_url {
                check_url(url).context(format_args!("providers.{name}.base_url"))?;
            }
        }
        Ok(self)
    }

    /// The vendor whose host a URL has.
    pub fn vendor_at(&self, url: &str) -> Option<&Vendor> {
        let url = check_url(url).ok()?;
        let host = url.host_str()?;
        self.vendors.values().find(|vendor| vendor.has_host(host))
    }

    fn add_vendor(&mut self, mut vendor: Vendor) {
        if let Some(like) = vendor.like.as_ref().and_then(|name| self.vendors.get(name)) {
            (vendor.model, vendor.body, vendor.options) =
                (like.model.clone(), like.body.clone(), like.options.clone());
        }
        self.vendors.insert(vendor.name.clone(), vendor);
    }
}

impl Provider {
    /// A model's settings, with the provider's filling the gaps.
    pub fn settings(&self, model: &str) -> Model {
        let own = self.models.get(model).cloned().unwrap_or_default();
        let joined = |under: &Map<String, Value>, over| under.clone().into_iter().chain(over).collect();
        Model {
            context_window: own.context_window.or(self.context_window),
            max_tokens: own.max_tokens.or(self.max_tokens),
            effort: own.effort.or_else(|| self.effort.clone()),
            images: own.images.or(self.images),
            price: own.price.or(self.price),
            body: joined(&self.body, own.body),
            omit: [self.omit.clone(), own.omit].concat(),
            options: joined(&self.options, own.options),
        }
    }
}

impl Model {
    /// With what a vendor's server needs, where config says nothing else.
    pub fn over(self, vendor: &Vendor) -> Self {
        let omitted = vendor.omit.iter().filter(|field| !self.body.contains_key(*field)).cloned();
        Self {
            omit: omitted.chain(self.omit).collect(),
            body: vendor.body.clone().into_iter().chain(self.body).collect(),
            options: vendor.options.clone().into_iter().chain(self.options).collect(),
            ..self
        }
    }
}

pub fn lay_over(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| lay_over(under.entry(key).or_insert(Value::Null), value));
        }
        (under, over) => *under = over,
    }
}

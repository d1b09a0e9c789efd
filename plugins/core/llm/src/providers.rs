//! From a model's name to the adapter and the endpoint that serve it.

use std::{borrow::Cow, cell::OnceCell};

use dshd_model_http::proxied;
use dshd_sdk::{
    Context, Error, Result,
    api::llm::{Endpoint, NO_MODEL, UNAUTHORIZED, Usage},
    did_you_mean,
};
use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    access::Access,
    catalogue::{self, Facts},
    config::{Config, Model, Provider},
    facts::facts,
    keys::Keys,
    vendor::{CHAT, Vendor, check_url},
};

/// The provider that `DSHD_BASE_URL` makes.
pub const ENV: &str = "env";

/// The providers as one session sees them.
pub struct Providers<'a> {
    pub config: &'a Config,
    env: IndexMap<String, String>,
    /// The names on the `models` point.
    adapters: Vec<String>,
    keys: &'a Keys,
    stored: OnceCell<Result<IndexMap<String, String>>>,
}

pub struct Route {
    /// `PROVIDER/MODEL`.
    pub name: String,
    /// Its name at its provider.
    pub model: String,
    pub adapter: String,
    pub endpoint: Endpoint,
    /// From config. `endpoint` also has what the catalogue says.
    pub settings: Model,
    pub facts: Facts,
    /// What to do if the key is refused.
    pub key_remedy: String,
}

impl Route {
    /// By the price in config, or else as the server says, or else by the catalogue.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        let listed = || Some(self.facts.price(usage.input)?.of(usage));
        self.settings.price.map(|price| price.of(usage)).or(usage.cost).or_else(listed)
    }
}

impl<'a> Providers<'a> {
    pub fn new(
        config: &'a Config,
        keys: &'a Keys,
        env: IndexMap<String, String>,
        adapters: Vec<String>,
    ) -> Self {
        Self { config, env, adapters, keys, stored: OnceCell::new() }
    }

    /// The route for a name as a user may give it, or for the default model.
    pub fn find(&self, name: Option<&str>) -> Result<Route> {
        let name = match (name.map(str::trim).filter(|name| !name.is_empty()), self.variable("DSHD_MODEL")) {
            (Some(name), _) => name,
            // A gateway's own names often look like PROVIDER/MODEL.
            (None, Some(model)) if self.has_env() => return self.route(ENV, model),
            (None, Some(name)) => name,
            (None, None) => match &self.config.model {
                Some(name) => name,
                None => return self.first_default(),
            },
        };
        let qualified = name.split_once('/').filter(|(provider, _)| self.is_known(provider));
        match qualified {
            Some((_, "")) => {
                Err(Error::new(NO_MODEL, format!("`{name}` names no model; write PROVIDER/MODEL")))
            }
            Some((provider, model))
                if !self.has_env() || self.is_local(provider, name) || self.is_ready(provider)? =>
            {
                self.route(provider, model).map_err(|error| match error.code {
                    UNAUTHORIZED => self.with_other_offer(error, name),
                    _ => error,
                })
            }
            _ => self.route(self.provider_of(name)?, name),
        }
    }

    /// The providers that are set up. `env` comes first.
    pub fn ready(&self) -> Result<Vec<&str>> {
        let configured = self.config.providers.keys().map(String::as_str).filter(|name| *name != ENV);
        let mut ready = Vec::new();
        for name in [ENV].into_iter().chain(configured) {
            if self.is_ready(name)? {
                ready.push(name);
            }
        }
        Ok(ready)
    }

    /// The models that config or the environment names.
    pub fn models_of(&self, name: &str) -> Vec<&str> {
        let from_env = self.variable("DSHD_MODEL").filter(|_| name == ENV);
        let configured = self.config.providers.get(name).into_iter();
        let configured = configured.flat_map(|provider| provider.model.iter().chain(provider.models.keys()));
        from_env.into_iter().chain(configured.map(String::as_str)).collect()
    }

    pub fn route(&self, name: &str, model: &str) -> Result<Route> {
        let provider = self.provider(name)?;
        let Access { url, key, is_bearer, has_moved, remedy: key_remedy } = self.access(name, &provider)?;
        let (row, host) =
            (self.row(name, &provider), url.as_deref().and_then(|url| self.config.vendor_at(url)));
        let usual = row.map(|row| match &row.gateway_adapter {
            Some(other) if has_moved && host.is_none_or(|host| host.adapter() != row.adapter()) => {
                other.as_str()
            }
            _ => row.adapter(),
        });
        let adapter = provider.adapter.as_deref().or(usual).unwrap_or(CHAT);
        if !self.adapters.iter().any(|known| known == adapter) {
            let hint = did_you_mean(adapter, &self.adapters);
            let message = format!(
                "`{name}` needs the adapter `{adapter}`, which `dshd plugin list` does not have{hint}"
            );
            return Err(Error::new(NO_MODEL, message));
        }
        // Any server may be behind the best-known names. Behind the others is a proxy of that vendor.
        let settings = match host.or(row.filter(|row| !row.at_any_host)) {
            Some(vendor) if vendor.adapter() == adapter => provider.settings(model).over(vendor),
            _ => provider.settings(model),
        };
        let facts = facts(self.config, row, url.as_deref(), adapter, model);
        let omitted = settings.omit.iter().map(|field| (field.clone(), Value::Null));
        let token = key
            .as_ref()
            .filter(|_| is_bearer)
            .map(|key| ("authorization".to_owned(), format!("Bearer {key}")));
        let endpoint = Endpoint {
            provider: name.to_owned(),
            base_url: url.clone(),
            api_key: key.filter(|_| !is_bearer),
            headers: token.into_iter().chain(provider.headers.clone()).collect(),
            idle_ms: self.config.idle_ms,
            deadline_ms: self.config.deadline_ms,
            images: settings.images.or(facts.images).unwrap_or(true),
            max_tokens: settings.max_tokens,
            effort: settings.effort.clone(),
            body: settings.body.clone().into_iter().chain(omitted).collect(),
            options: settings.options.clone(),
            context_window: settings.context_window.or(facts.context_window),
            output_limit: facts.output_limit,
            reasoning: facts.reasoning.clone(),
            ..Endpoint::default()
        };
        let endpoint = proxied(url.as_deref().unwrap_or_default(), &self.env, endpoint);
        let (name, model) = (format!("{name}/{model}"), model.to_owned());
        Ok(Route { name, model, adapter: adapter.to_owned(), endpoint, settings, facts, key_remedy })
    }

    /// The built-in row that a provider's table changes. A table that names a server or a plugin's adapter
    /// is the user's own provider, whatever its name.
    pub fn row(&self, name: &str, provider: &Provider) -> Option<&'a Vendor> {
        let is_vendors = |adapter: &String| self.config.vendors.values().any(|it| it.adapter() == adapter);
        let is_own = provider.base_url.is_some()
            || provider.base_url_env.is_some()
            || provider.adapter.as_ref().is_some_and(|adapter| !is_vendors(adapter));
        self.config.vendors.get(name).filter(|vendor| vendor.at_any_host || !is_own)
    }

    /// The vendor whose variables and default model a provider has: its row, or its namesake at that one's host.
    pub fn vendor_of(&self, name: &str, provider: &Provider) -> Option<&'a Vendor> {
        let at_host = || self.config.vendor_at(provider.base_url.as_deref()?).filter(|it| it.name == name);
        self.row(name, provider).or_else(at_host)
    }

    /// A vendor's default model. A variable may name a model that only a gateway has, or another program's alias.
    pub fn vendors_model(&self, name: &str) -> Option<&str> {
        let vendor = self.vendor_of(name, &*self.provider(name).ok()?)?;
        // Claude Code marks a long window with `[1m]`.
        let named = self.first_variable(&vendor.model_env).map(|(_, model)| model.trim_end_matches("[1m]"));
        let is_elsewhere = vendor.base_url.is_none() || self.first_variable(&vendor.url_env).is_some();
        Some(
            named
                .filter(|model| is_elsewhere || catalogue::find(name, model).is_some())
                .unwrap_or(&vendor.model),
        )
    }

    fn provider(&self, name: &str) -> Result<Cow<'a, Provider>> {
        match (self.config.providers.get(name), self.variable("DSHD_BASE_URL")) {
            (configured, Some(url)) if name == ENV => {
                check_url(url).context("DSHD_BASE_URL")?;
                let (base_url, api_key_env) = (Some(url.to_owned()), Some("DSHD_API_KEY".to_owned()));
                Ok(Cow::Owned(Provider { base_url, api_key_env, ..configured.cloned().unwrap_or_default() }))
            }
            _ if name == ENV => {
                Err(Error::new(NO_MODEL, "the provider `env` needs DSHD_BASE_URL, which is not set"))
            }
            (Some(provider), _)
                if let Some(variable) = &provider.base_url_env
                    && let Some(url) = self.variable(variable) =>
            {
                check_url(url).context(variable)?;
                Ok(Cow::Owned(Provider { base_url: Some(url.to_owned()), ..provider.clone() }))
            }
            (Some(provider), _) if !self.is_adapter_alone(name) => Ok(Cow::Borrowed(provider)),
            _ if self.is_known(name) => {
                Ok(Cow::Owned(Provider { adapter: Some(name.into()), ..Provider::default() }))
            }
            _ => Err(self.unknown(name)),
        }
    }

    fn first_default(&self) -> Result<Route> {
        let ready = self.ready()?;
        let candidates = if self.has_env() { &ready[..1] } else { &ready };
        let default =
            |name: &&'_ str| Some(self.route(name, self.config.providers.get(*name)?.model.as_ref()?));
        let vendors = |name: &&'_ str| Some(self.route(name, self.vendors_model(name)?));
        let found = candidates.iter().find_map(default).or_else(|| candidates.iter().find_map(vendors));
        found.unwrap_or_else(|| {
            Err(Error::new(NO_MODEL, match ready.first() {
                None => self.not_set_up(),
                Some(&ENV) => "DSHD_BASE_URL is set, but DSHD_MODEL is not; `dshd models` lists the server's".to_owned(),
                Some(name) => format!(
                    "No model is chosen. Give `--model {name}/MODEL`, or set DSHD_MODEL to that; `dshd models` lists them"
                ),
            }))
        })
    }

    /// For a name that does not start with a provider's: one that lists the model, or else the default one.
    fn provider_of(&self, model: &str) -> Result<&str> {
        let ready = self.ready()?;
        if let Some(name) = ready.iter().find(|name| self.models_of(name).contains(&model)) {
            return Ok(name);
        }
        if self.has_env() {
            return Ok(ENV);
        }
        let defaults = [self.variable("DSHD_MODEL"), self.config.model.as_deref()].into_iter().flatten();
        let mut defaults = defaults.filter_map(|name| Some(name.split_once('/')?.0));
        match (model.split_once('/'), defaults.find(|name| ready.contains(name)).or(ready.first().copied())) {
            (Some((provider, _)), _) => Err(self.with_other_offer(self.unknown(provider), model)),
            (None, Some(name)) if self.is_at_vendor(name) && catalogue::find(name, model).is_none() => {
                let has_it =
                    |other: &&str| self.is_at_vendor(other) && catalogue::find(other, model).is_some();
                Ok(ready.into_iter().find(has_it).unwrap_or(name))
            }
            (None, Some(name)) => Ok(name),
            (None, None) => Err(Error::new(NO_MODEL, self.not_set_up())),
        }
    }

    /// Whether a provider is at the host of the vendor of its name, so that the catalogue says what it offers.
    fn is_at_vendor(&self, name: &str) -> bool {
        let url =
            self.provider(name).and_then(|provider| self.access(name, &provider)).ok().and_then(|it| it.url);
        url.and_then(|url| self.config.vendor_at(&url)).is_some_and(|vendor| vendor.name == name)
    }

    /// Adds the name to use if `VENDOR/MODEL` is a model of a provider that is set up. It is only advice: a
    /// session must not move to another company because one shell lacks a key.
    fn with_other_offer(&self, error: Error, model: &str) -> Error {
        let ready = self.ready().unwrap_or_default();
        let listed = ready.iter().find_map(|name| Some((name, catalogue::spelling(name, model)?)));
        let is_router = |name: &&&str| self.config.vendors.get(**name).is_some_and(|vendor| vendor.is_router);
        let router = || Some((ready.iter().find(is_router)?, model));
        match listed.or_else(router).filter(|(name, _)| !model.starts_with(&format!("{name}/"))) {
            Some((name, model)) => Error {
                message: format!("{error}. To use it through `{name}`, write `{name}/{model}`"),
                ..error
            },
            None => error,
        }
    }

    fn not_set_up(&self) -> String {
        let vendors = self.config.vendors.values().filter(|vendor| vendor.like.is_none());
        format!(
            "No model is set up. Do one of these:\n  \
             run `dshd` in a terminal, which sets one up with you\n  \
             set ANTHROPIC_API_KEY, OPENAI_API_KEY, DEEPSEEK_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY\n  \
             run `dshd login NAME`, for {}\n  \
             for any chat-completions server, set DSHD_BASE_URL (ending in /v1), DSHD_MODEL and, if needed, DSHD_API_KEY\n  \
             for a model on this machine, run `dshd local`, or give `--model ollama/NAME` (or llamacpp, lmstudio, vllm)",
            vendors.map(|vendor| vendor.name.as_str()).collect::<Vec<_>>().join(", ")
        )
    }

    fn unknown(&self, name: &str) -> Error {
        let hint = match did_you_mean(name, self.config.providers.keys().chain(&self.adapters)) {
            hint if hint.is_empty() => "; `dshd models` lists those that are set up".to_owned(),
            hint => hint,
        };
        Error::new(NO_MODEL, format!("there is no provider `{name}`{hint}"))
    }

    /// An adapter that needs no server, such as `scripted`, is its own provider.
    fn is_known(&self, name: &str) -> bool {
        name == ENV
            || self.config.providers.contains_key(name)
            || self.adapters.iter().any(|known| known == name)
    }

    /// A plugin's adapter with the name of a vendor comes before that vendor's row.
    fn is_adapter_alone(&self, name: &str) -> bool {
        self.config.vendors.get(name).is_some_and(|vendor| !vendor.at_any_host)
            && self.adapters.iter().any(|adapter| adapter == name)
            && !self.config.configured.iter().any(|own| own == name)
    }

    fn is_ready(&self, name: &str) -> Result<bool> {
        match self.config.providers.get(name) {
            _ if name == ENV => Ok(self.has_env()),
            _ if self.is_adapter_alone(name) => Ok(true),
            Some(Provider { row: Some(row), .. }) => Ok(row.is_configured || self.serves_default(name)),
            Some(provider) if self.needs_key(name, provider) => self.has_key(name, provider),
            _ => Ok(true),
        }
    }

    /// A name such as `ollama/x` means this machine, and must not reach the server at `DSHD_BASE_URL` unless
    /// that is known to have such a model.
    fn is_local(&self, provider: &str, name: &str) -> bool {
        self.config.providers.get(provider).is_some_and(|provider| provider.row.is_some())
            && !self.models_of(ENV).contains(&name)
    }

    /// With `DSHD_BASE_URL`, `DSHD_MODEL` is that server's own.
    fn serves_default(&self, name: &str) -> bool {
        let default = self.variable("DSHD_MODEL").or(self.config.model.as_deref());
        !self.has_env() && default.and_then(|model| model.split_once('/')).is_some_and(|(it, _)| it == name)
    }

    fn has_env(&self) -> bool {
        self.variable("DSHD_BASE_URL").is_some()
    }

    /// As if keys.toml had only these entries.
    pub fn with_stored(self, stored: IndexMap<String, String>) -> Self {
        Self { stored: OnceCell::from(Ok(stored)), ..self }
    }

    /// The entries of keys.toml. It is read only if it is needed.
    pub fn stored(&self) -> Result<&IndexMap<String, String>> {
        self.stored.get_or_init(|| self.keys.read()).as_ref().map_err(Clone::clone)
    }

    /// The first of these variables that is set, and its value.
    pub fn first_variable<'n>(&self, names: &'n [String]) -> Option<(&'n str, &str)> {
        names.iter().find_map(|name| Some((name.as_str(), self.variable(name)?)))
    }

    /// Trimmed, since a variable from a CRLF file ends in a carriage return. An empty one is not set.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

#[cfg(test)]
mod tests;

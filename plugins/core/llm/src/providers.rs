//! From a model's name to the adapter and the endpoint that serve it.

use std::{borrow::Cow, cell::OnceCell};

use dshd_model_http::proxied;
use dshd_sdk::{
    Context, Error, Result,
    api::llm::{Endpoint, NO_MODEL, UNAUTHORIZED},
    did_you_mean,
};
use indexmap::IndexMap;
use serde_json::Value;
use url::Url;

use crate::{
    config::{Config, Model, Provider},
    keys::Keys,
};

/// The provider that `DSHD_BASE_URL` makes.
pub const ENV: &str = "env";

const NOT_SET_UP: &str = "\
No model is set up. Do one of these:
  for DeepSeek, set DEEPSEEK_API_KEY, or run `dshd login`
  for any chat-completions server, set DSHD_BASE_URL (ending in /v1), DSHD_MODEL and, if needed, DSHD_API_KEY
  for a model on this machine, run `dshd local`, or give `--model ollama/NAME` (or llamacpp, lmstudio, vllm)";

/// The providers as one session sees them.
pub struct Providers<'a> {
    config: &'a Config,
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
    pub settings: Model,
    /// What to do if the key is refused.
    pub key_remedy: String,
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
            Some((provider, model)) if !self.has_env() || self.is_ready(provider)? => {
                self.route(provider, model)
            }
            _ => self.route(self.provider_of(name)?, name),
        }
    }

    /// The providers that can be used now. `env` comes first.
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
        let adapter = provider.adapter.as_deref().unwrap_or("chat-completions");
        if !self.adapters.iter().any(|known| known == adapter) {
            let hint = did_you_mean(adapter, &self.adapters);
            let message = format!(
                "`{name}` needs the adapter `{adapter}`, which `dshd plugin list` does not have{hint}"
            );
            return Err(Error::new(NO_MODEL, message));
        }
        let (api_key, key_remedy) = self.key(name, &provider)?;
        if api_key.is_none() && needs_key(name, &provider) {
            return Err(Error::new(UNAUTHORIZED, format!("`{name}` has no key; {key_remedy}")));
        }
        let settings = provider.settings(model);
        let omitted = settings.omit.iter().map(|field| (field.clone(), Value::Null));
        let endpoint = Endpoint {
            provider: name.to_owned(),
            base_url: provider.base_url.clone(),
            api_key,
            headers: provider.headers.clone(),
            idle_ms: self.config.idle_ms,
            deadline_ms: self.config.deadline_ms,
            images: settings.images.unwrap_or(true),
            max_tokens: settings.max_tokens,
            effort: settings.effort.clone(),
            body: settings.body.clone().into_iter().chain(omitted).collect(),
            options: settings.options.clone(),
            context_window: settings.context_window,
            ..Endpoint::default()
        };
        let endpoint = proxied(provider.base_url.as_deref().unwrap_or_default(), &self.env, endpoint);
        let (name, model) = (format!("{name}/{model}"), model.to_owned());
        Ok(Route { name, model, adapter: adapter.to_owned(), endpoint, settings, key_remedy })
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
            (Some(provider), _) => Ok(Cow::Borrowed(provider)),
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
        candidates.iter().find_map(default).unwrap_or_else(|| {
            Err(Error::new(NO_MODEL, match ready.first() {
                None => NOT_SET_UP.to_owned(),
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
            (Some((provider, _)), _) => Err(self.unknown(provider)),
            (None, Some(name)) => Ok(name),
            (None, None) => Err(Error::new(NO_MODEL, NOT_SET_UP)),
        }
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

    fn is_ready(&self, name: &str) -> Result<bool> {
        match self.config.providers.get(name) {
            _ if name == ENV => Ok(self.has_env()),
            Some(Provider { row: Some(row), .. }) => Ok(row.is_configured || self.serves_default(name)),
            Some(provider) if needs_key(name, provider) => Ok(self.key(name, provider)?.0.is_some()),
            _ => Ok(true),
        }
    }

    /// With `DSHD_BASE_URL`, a name such as `ollama/x` is the gateway's own.
    fn serves_default(&self, name: &str) -> bool {
        let default = self.variable("DSHD_MODEL").or(self.config.model.as_deref());
        !self.has_env() && default.and_then(|model| model.split_once('/')).is_some_and(|(it, _)| it == name)
    }

    fn has_env(&self) -> bool {
        self.variable("DSHD_BASE_URL").is_some()
    }

    /// The key, and the remedy for a wrong or missing one.
    fn key(&self, name: &str, provider: &Provider) -> Result<(Option<String>, String)> {
        if let Some(key) = provider.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            return Ok((
                Some(key.to_owned()),
                format!("check `providers.{name}.api_key` in the config of `llm`"),
            ));
        }
        let variable = provider.api_key_env.as_deref();
        if let Some((variable, key)) =
            variable.and_then(|variable| Some((variable, self.variable(variable)?)))
        {
            return Ok((Some(key.to_owned()), format!("check {variable}")));
        }
        // Its URL changes from one session to the next, so no stored key can be meant for it.
        if name == ENV {
            return Ok((None, "set DSHD_API_KEY".to_owned()));
        }
        let stored = self.stored.get_or_init(|| self.keys.read()).as_ref().map_err(Clone::clone)?.get(name);
        Ok(match variable {
            Some(variable) if stored.is_none() => {
                (None, format!("set {variable}, or run `dshd login {name}`"))
            }
            _ => (stored.cloned(), format!("run `dshd login {name}`")),
        })
    }

    /// Trimmed, since a variable from a CRLF file ends in a carriage return. An empty one is not set.
    fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

fn needs_key(name: &str, provider: &Provider) -> bool {
    name != ENV && provider.row.is_none() && provider.api_key_env.is_some()
}

/// The message does not repeat the value, which may be a key in the wrong place.
pub fn check_url(url: &str) -> Result<()> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err(Error::new(NO_MODEL, "it must be a whole URL, such as http://localhost:8080/v1")),
    }
}

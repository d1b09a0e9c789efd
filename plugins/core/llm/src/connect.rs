//! `llm.modelsWith` and `llm.connect`: trying a key and an address, and storing them only once they work.

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        llm::{Listing, NO_MODEL, REFUSED, UNAUTHORIZED},
        login::{ConnectModel, ConnectedModel, Credentials, ListModelsWith},
    },
    kernel::ConfigSet,
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Environment, Llm,
    config::{Config, Provider},
    keys::url_entry,
    known,
    login::checked_key,
    providers::Providers,
    vendor::check_url,
};

/// The list starts with the models of config, and the one that was just tried is among those.
const FURTHER_TRIES: usize = 4;

/// The set-up as it would be with some credentials, and with nothing that goes before them.
struct Candidate {
    name: String,
    config: Config,
    env: Environment,
    key: Option<String>,
    /// What is stored beside the key.
    url: Option<String>,
    /// The table that config lacks, for a new server.
    table: Option<Value>,
    warnings: Vec<String>,
}

impl Llm {
    pub(crate) async fn list_with(&self, cx: Cx, list: ListModelsWith) -> Result<Listing> {
        let candidate = self.candidate(&cx, list.credentials).await?;
        let (providers, name) = (self.providers_of(&cx, &candidate).await?, &candidate.name);
        let mut listing = self.listing(&cx, &providers, name, true, self.config.list_ms).await?;
        // A key may be allowed to use models, and not to list them.
        if listing.error_code == Some(UNAUTHORIZED)
            && let Some(model) = providers.vendors_model(name)
            && self.probe(&cx, providers.route(name, model)?).await.is_ok()
        {
            (listing.error, listing.error_code) = (None, None);
        }
        let remedy = providers.route(name, "")?.key_remedy;
        listing.error = listing.error.map(|message| without_remedy(message, &remedy));
        Ok(listing)
    }

    pub(crate) async fn connect(&self, cx: Cx, connect: ConnectModel) -> Result<ConnectedModel> {
        let mut credentials = connect.credentials;
        if connect.keeps_address && credentials.key.is_some() && credentials.base_url.is_none() {
            credentials.base_url = self.moved_address(&cx, &credentials).await?;
        }
        let candidate = self.candidate(&cx, credentials).await?;
        let (providers, name) = (self.providers_of(&cx, &candidate).await?, &candidate.name);
        let chosen = connect.model.as_deref().map(str::trim);
        let usual = providers.models_of(name).first().copied().or(providers.vendors_model(name));
        let model = match chosen.or(usual) {
            // In config, `${` starts a reference, and a server chooses the names of its models.
            Some(model) if model.is_empty() || model.contains("${") => {
                return Err(Error::invalid(format!("`{model}` cannot be the name of a model")));
            }
            Some(model) => model.to_owned(),
            None => {
                let mut listing = self.listing(&cx, &providers, name, true, self.config.list_ms).await?;
                let remedy = providers.route(name, "")?.key_remedy;
                listing.error = listing.error.map(|message| without_remedy(message, &remedy));
                first_model(listing)?
            }
        };
        let route = providers.route(name, &model)?;
        let (bare, model, remedy) = (model, route.name.clone(), route.key_remedy.clone());
        let mut warnings = candidate.warnings.clone();
        match self.probe(&cx, route).await {
            Ok(_) => {}
            // The key may be right, and only our guess at a model wrong. That is too little to replace a key with.
            Err(error) if error.code == NO_MODEL && chosen.is_none() => {
                let replaces = candidate.key.is_some() && self.keys.read()?.contains_key(name);
                if replaces && !self.answers_with_listed(&cx, &providers, name).await {
                    let message =
                        format!("{error}; the stored key stays, since no model answered with the new one");
                    return Err(Error::new(REFUSED, message));
                }
                warnings.push(error.message);
            }
            Err(error) => return Err(Error { message: without_remedy(error.message, &remedy), ..error }),
        }

        // Half of it would be of no use.
        cx.handle_cancel();
        let (cx, config) = (cx.detached(), format!("plugins.{}.config", toml_edit::Key::new(&self.id)));
        if let Some(key) = &candidate.key {
            self.keys.set(name, Some(key), candidate.url.as_deref())?;
        }
        let (table, adds_model) = (
            format!("{config}.providers.{}", toml_edit::Key::new(name)),
            chosen.is_some() && connect.keeps_default,
        );
        if let Some(mut value) = candidate.table.clone() {
            if adds_model {
                value["models"] = json!({ bare.as_str(): {} });
            }
            cx.call(ConfigSet { key: table, value }).await?;
        } else if adds_model && !providers.models_of(name).contains(&bare.as_str()) {
            let key = format!("{table}.models.{}", toml_edit::Key::new(&bare));
            cx.call(ConfigSet { key, value: json!({}) }).await?;
        }
        if chosen.is_some() && !connect.keeps_default {
            let value = model.as_str().into();
            cx.call(ConfigSet { key: format!("{config}.model"), value }).await?;
            let shadow = "DSHD_MODEL is set, so new sessions use that model; unset it";
            warnings.extend(providers.variable("DSHD_MODEL").map(|_| shadow.to_owned()));
        }
        let key_file = candidate.key.as_ref().map(|_| self.keys.path.display().to_string());
        Ok(ConnectedModel { model, key_file, warnings })
    }

    /// The address that a variable or an earlier login has put in the place of the provider's own.
    async fn moved_address(&self, cx: &Cx, credentials: &Credentials) -> Result<Option<String>> {
        let known = credentials.provider.as_ref().and_then(|name| self.config.providers.get_key_value(name));
        let Some((name, provider)) = known else { return Ok(None) };
        let providers = self.providers(cx, Some(credentials.env.clone())).await?;
        let is_fixed = provider.base_url.is_some() && provider.row.is_none();
        let stored = providers.stored()?.get(&url_entry(name)).filter(|_| !is_fixed).cloned();
        Ok(known::describe(&providers, name, provider)?.moved_to.or(stored))
    }

    /// Whether one of the first models that the provider lists answers.
    async fn answers_with_listed(&self, cx: &Cx, providers: &Providers<'_>, name: &str) -> bool {
        let listing = self.listing(cx, providers, name, true, self.config.list_ms).await;
        for model in listing.map(|listing| listing.models).unwrap_or_default().iter().take(FURTHER_TRIES) {
            if let Ok(route) = providers.route(name, &model.name[name.len() + 1..])
                && self.probe(cx, route).await.is_ok()
            {
                return true;
            }
        }
        false
    }

    async fn candidate(&self, cx: &Cx, credentials: Credentials) -> Result<Candidate> {
        let Credentials { provider, base_url, key, env } = credentials;
        let key = key.as_deref().map(checked_key).transpose()?.map(str::to_owned);
        let (address, config) = (base_url.as_deref().map(str::trim), self.config.clone());
        let (name, url, table, warnings) = Default::default();
        let mut candidate = Candidate { name, config, env, key, url, table, warnings };
        if let (Some(name), None, None) = (&provider, address, &candidate.key) {
            return Ok(Candidate { name: name.clone(), ..candidate });
        }
        provider.iter().try_for_each(|name| self.check_takes_key(name))?;
        let known = provider.as_ref().map(|name| (name, &self.config.providers[name]));
        match (known, address) {
            (None, None) => return Err(Error::invalid("give a provider or an address")),
            (None, Some(address)) => {
                candidate.add_server(server_url(address)?, &Provider::default())?;
                if let Some(old) =
                    self.config.providers.get(&candidate.name).filter(|_| candidate.key.is_some())
                {
                    candidate.put_key_first(&self.providers(cx, Some(Environment::new())).await?, old);
                }
            }
            (Some((name, provider)), _) if candidate.key.is_some() => {
                (candidate.name, candidate.url) = (name.clone(), self.url_to_store(name, address)?);
                candidate.put_key_first(&self.providers(cx, Some(Environment::new())).await?, provider);
            }
            // keys.toml has an address only beside a key.
            (Some((_, local)), Some(address)) if let Some(row) = local.row => {
                candidate.add_server(server_url(&row.base_url(address))?, local)?;
            }
            (Some(_), _) => return Err(Error::invalid("another address needs a key of its own")),
        }
        Ok(candidate)
    }

    async fn providers_of<'a>(&'a self, cx: &Cx, candidate: &'a Candidate) -> Result<Providers<'a>> {
        let mut providers = self.providers(cx, Some(candidate.env.clone())).await?;
        providers.config = &candidate.config;
        let Some(key) = candidate.key.clone() else { return Ok(providers) };
        let url = candidate.url.clone().map(|url| (url_entry(&candidate.name), url));
        Ok(providers.with_stored(url.into_iter().chain([(candidate.name.clone(), key)]).collect()))
    }
}

impl Candidate {
    /// It gets the format of `like`. A provider that is at this URL already is used as it is.
    fn add_server(&mut self, url: Url, like: &Provider) -> Result<()> {
        let (stem, providers) = (name_of(&url), &mut self.config.providers);
        let is_free = |name: &String| {
            providers.get(name).is_none_or(|it| {
                let is_here = |old: &String| old.trim_end_matches('/') == url.as_str().trim_end_matches('/');
                it.row.is_none() && it.api_key.is_none() && it.base_url.as_ref().is_some_and(is_here)
            })
        };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        self.name = names.find(is_free).unwrap_or_default();
        if !providers.contains_key(&self.name) {
            let mut table = json!({ "base_url": url.as_str() });
            like.adapter.iter().for_each(|adapter| table["adapter"] = adapter.as_str().into());
            if !like.options.is_empty() {
                table["options"] = like.options.clone().into();
            }
            providers.insert(self.name.clone(), serde_json::from_value(table.clone())?);
            self.table = Some(table);
        }
        Ok(())
    }

    /// Takes away the keys and addresses that go before a stored one, so that it is the new key that is tried.
    fn put_key_first(&mut self, providers: &Providers, provider: &Provider) {
        for variable in providers.key_variables(&self.name, provider) {
            if self.env.shift_remove(variable).is_some_and(|value| !value.trim().is_empty()) {
                self.warnings.push(format!("{variable} is set, and goes before the stored key; unset it"));
            }
        }
        let vendors = providers.row(&self.name, provider).into_iter().flat_map(|row| &row.url_env);
        for variable in vendors.chain(provider.base_url_env.iter().filter(|_| provider.row.is_some())) {
            self.env.shift_remove(variable);
        }
        if self.config.providers[&self.name].api_key.take().is_some() {
            let setting = format!("`providers.{}.api_key` in the config of `llm`", self.name);
            self.warnings.push(format!("{setting} goes before the stored key; remove it"));
        }
    }
}

/// The scheme and the path may be left out.
fn server_url(address: &str) -> Result<Url> {
    let whole = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let mut url = check_url(&whole).map_err(|error| Error::invalid(format!("the address: {error}")))?;
    if !url.username().is_empty() || url.password().is_some() || url.as_str().contains("${") {
        return Err(Error::invalid(
            "the address must not hold a password or `${`; give the key when it is asked for",
        ));
    }
    if url.path() == "/" {
        url.set_path("/v1");
    }
    Ok(url)
}

fn name_of(url: &Url) -> String {
    let host = match url.host_str().unwrap_or_default() {
        "127.0.0.1" | "localhost" | "[::1]" => "local",
        host => host,
    };
    let whole = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
    let words = whole.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

fn first_model(Listing { provider, models, error, error_code }: Listing) -> Result<String> {
    let first = models.first().and_then(|model| model.name.strip_prefix(&format!("{provider}/")));
    first.map(str::to_owned).ok_or_else(|| {
        let none = || format!("`{provider}` lists no model to try the key with");
        Error::new(error_code.unwrap_or(UNAUTHORIZED), error.unwrap_or_else(none))
    })
}

/// The usual remedy for a wrong key is to log in, which the user is doing.
fn without_remedy(message: String, remedy: &str) -> String {
    message.replace(&format!("; {remedy}"), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_named_after_its_host_and_port() {
        for (address, url, name) in [
            ("localhost:8080", "http://localhost:8080/v1", "local-8080"),
            ("https://ai.example/team/v2", "https://ai.example/team/v2", "ai-example"),
            ("http://[fd00::7]:99/", "http://[fd00::7]:99/v1", "fd00-7-99"),
        ] {
            let found = server_url(address).unwrap();
            assert_eq!((found.as_str(), name_of(&found).as_str()), (url, name));
        }
        for address in ["", "not a url", "ftp://box", "http://me:secret@box", "http://box/?a=${file:x}"] {
            server_url(address).unwrap_err();
        }
    }
}

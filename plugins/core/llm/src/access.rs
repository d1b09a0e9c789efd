//! Where a provider's requests go, and with which key. Each key is meant for one origin, and goes to no other.

use dshd_sdk::{
    Context, Error, Result,
    api::llm::{NO_MODEL, UNAUTHORIZED},
};
use url::Url;

use crate::{
    config::Provider,
    keys::url_entry,
    providers::{ENV, Providers},
    vendor::Vendor,
};

pub struct Access {
    pub url: Option<String>,
    pub key: Option<String>,
    /// The key is sent as a bearer token, whatever the adapter.
    pub is_bearer: bool,
    /// A variable or a login has put another host in the place of the row's or config's.
    pub has_moved: bool,
    /// What to do if the key is refused.
    pub remedy: String,
    /// Where the key is, for the user.
    pub key_source: Option<String>,
}

struct Key<'a> {
    value: &'a str,
    source: Source<'a>,
    /// The URL that it is meant for.
    url: Option<String>,
}

impl Key<'_> {
    fn is_for(&self, url: Option<&str>) -> bool {
        same_origin(self.url.as_deref(), url)
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Config,
    Variable(&'a str),
    Stored,
}

impl Providers<'_> {
    pub fn access(&self, name: &str, provider: &Provider) -> Result<Access> {
        let row = self.row(name, provider);
        // A local server's built-in address is a default, as a vendor's is, and its variable moves it.
        let local = self.config.providers.get(name).filter(|built_in| built_in.row.is_some());
        let configured = provider.base_url.as_deref().filter(|_| local.is_none());
        let built_in = local.map(|local| &local.base_url).or(row.map(|row| &row.base_url));
        let usual = configured.or(built_in.and_then(Option::as_deref));
        let moved = match local {
            Some(local) => self.local_address(local),
            None => self.moved(row, provider)?,
        };
        let chosen = moved.as_ref().map(|(_, url)| url.as_str()).or(configured);
        let mut keys = self.given_keys(name, provider, usual);
        let mut url = chosen.or(usual).map(str::to_owned);
        let has_key = keys.iter().any(|key| key.is_for(url.as_deref()));
        if (!has_key || url.is_none() && row.is_some())
            && let Some(stored) = self.stored_key(name, usual)?
        {
            url = chosen.map(str::to_owned).or_else(|| stored.url.clone());
            keys.push(stored);
        }
        let url = url.as_deref();
        let key = keys.iter().find(|key| key.is_for(url));
        let mut remedy = self.remedy(name, provider, key.map(|key| key.source));
        if local.is_some() && key.is_none() && !same_origin(url, usual) {
            remedy += &format!(" with `--url {}`", origin(url));
        }
        if key.is_none() && self.needs_key(name, provider) {
            let message = match keys.first() {
                None => format!("`{name}` has no key; {remedy}"),
                Some(other) => {
                    let variable = moved.as_ref().map(|(variable, _)| *variable);
                    misplaced(name, other, url, variable.zip(row.and_then(Vendor::usual_variable)))
                }
            };
            return Err(Error::new(UNAUTHORIZED, message));
        }
        if let Some(variable) = row.filter(|_| url.is_none()).and_then(|row| row.url_env.first()) {
            let message = format!("`{name}` has no address; set {variable}, or run `dshd login {name}`");
            return Err(Error::new(NO_MODEL, message));
        }
        let has_moved = !same_origin(url, usual);
        // A header may hold a key too.
        if has_moved && usual.is_some() && !provider.headers.is_empty() {
            let source = moved.as_ref().map_or("your login", |(variable, _)| variable);
            let message = format!(
                "the `headers` of `{name}` are not for {}, which {source} names; remove that, or put it in \
                 `providers.{name}.base_url`",
                origin(url)
            );
            return Err(Error::new(UNAUTHORIZED, message));
        }
        let bearer = row.and_then(|row| row.bearer_env.as_deref());
        let is_bearer =
            key.is_some_and(|key| matches!(key.source, Source::Variable(it) if Some(it) == bearer));
        let key_source = key.map(|key| match key.source {
            Source::Config => format!("providers.{name}.api_key in config"),
            Source::Variable(variable) => format!("${variable}"),
            Source::Stored => self.keys.path.display().to_string(),
        });
        let in_headers =
            || (!provider.headers.is_empty()).then(|| format!("providers.{name}.headers in config"));
        let key_source = key_source.or_else(in_headers);
        let (url, key) = (url.map(str::to_owned), key.map(|key| key.value.to_owned()));
        Ok(Access { url, key, is_bearer, has_moved, remedy, key_source })
    }

    /// A key for another host counts. The user then hears of it, and does not get another provider.
    pub fn has_key(&self, name: &str, provider: &Provider) -> Result<bool> {
        Ok(!self.given_keys(name, provider, None).is_empty() || self.stored_key(name, None)?.is_some())
    }

    pub fn needs_key(&self, name: &str, provider: &Provider) -> bool {
        name != ENV
            && provider.row.is_none()
            && (provider.api_key_env.is_some() || self.row(name, provider).is_some())
    }

    /// The vendor's variable for a base URL, and that URL. As in the vendors' SDKs, a server that is given
    /// comes before the variable.
    fn moved<'v>(&self, row: Option<&'v Vendor>, provider: &Provider) -> Result<Option<(&'v str, String)>> {
        let Some(row) = row.filter(|_| provider.base_url_env.is_none()) else { return Ok(None) };
        let has_own_key = configured_key(provider).is_some()
            || provider.api_key_env.as_ref().is_some_and(|variable| !row.key_env.contains(variable));
        if provider.base_url.is_some() && (has_own_key || !row.variable_goes_first) {
            return Ok(None);
        }
        let Some((variable, address)) = self.first_variable(&row.url_env) else { return Ok(None) };
        Ok(Some((variable, row.url_for(address).context(variable)?)))
    }

    /// A local server's variable for its address, and that address.
    fn local_address<'v>(&self, local: &'v Provider) -> Option<(&'v str, String)> {
        let variable = local.base_url_env.as_deref()?;
        Some((variable, self.variable(variable)?.to_owned()))
    }

    /// The keys in config and in variables, best first.
    fn given_keys<'k>(&'k self, name: &str, provider: &'k Provider, usual: Option<&str>) -> Vec<Key<'k>> {
        let usual = || usual.map(str::to_owned);
        let configured =
            configured_key(provider).map(|value| Key { value, source: Source::Config, url: usual() });
        let mut variables: Vec<&String> = self.key_variables(name, provider).iter().collect();
        // Beside a base URL, a token is the gateway's, while a key may be the vendor's own.
        let token = self.row(name, provider).and_then(|row| row.bearer_env.as_ref());
        variables.sort_by_key(|variable| Some(*variable) != token || self.url_beside(variable).is_none());
        let variables = variables.into_iter().filter_map(|variable| {
            let (value, source) = (self.variable(variable)?, Source::Variable(variable));
            Some(Key { value, source, url: self.url_beside(variable).or_else(usual) })
        });
        configured.into_iter().chain(variables).collect()
    }

    pub fn key_variables<'k>(&'k self, name: &str, provider: &'k Provider) -> &'k [String] {
        match (&provider.api_key_env, self.vendor_of(name, provider)) {
            (None, Some(vendor)) => &vendor.key_env,
            (own, _) => own.as_slice(),
        }
    }

    /// The address that is set beside a variable's key, whichever provider reads that variable.
    fn url_beside(&self, variable: &str) -> Option<String> {
        if variable == "DSHD_API_KEY" {
            return self.variable("DSHD_BASE_URL").map(str::to_owned);
        }
        let reads_it =
            |local: &&Provider| local.row.is_some() && local.api_key_env.as_deref() == Some(variable);
        if let Some(local) = self.config.providers.values().find(reads_it) {
            return self.local_address(local).map(|(_, url)| url);
        }
        let vendor =
            self.config.vendors.values().find(|it| it.key_env.iter().any(|name| name == variable))?;
        let (_, address) = self.first_variable(&vendor.url_env)?;
        // An address that is no URL is the same as no other, so its key goes nowhere.
        Some(vendor.url_for(address).unwrap_or_default())
    }

    fn stored_key(&self, name: &str, usual: Option<&str>) -> Result<Option<Key<'_>>> {
        // Its URL changes from one session to the next, so no stored key can be meant for it.
        if name == ENV {
            return Ok(None);
        }
        let stored = self.stored()?;
        let url = stored.get(&url_entry(name)).map(String::as_str).or(usual).map(str::to_owned);
        Ok(stored.get(name).map(|value| Key { value, source: Source::Stored, url }))
    }

    /// For a wrong or missing key.
    fn remedy(&self, name: &str, provider: &Provider, source: Option<Source>) -> String {
        let vendor = self.vendor_of(name, provider);
        let variable = provider.api_key_env.as_deref().or(vendor.and_then(Vendor::usual_variable));
        let remedy = match (source, variable) {
            (Some(Source::Config), _) => format!("check `providers.{name}.api_key` in the config of `llm`"),
            (Some(Source::Variable(variable)), _) => format!("check {variable}"),
            (None, Some(variable)) if name == ENV => format!("set {variable}"),
            (None, Some(variable)) => format!("set {variable}, or run `dshd login {name}`"),
            _ => format!("run `dshd login {name}`"),
        };
        let mut others = self.config.vendors.values().filter(|_| vendor.is_some() && source.is_some());
        match others.find(|other| other.like.as_deref() == Some(name)) {
            Some(other) => format!(
                "{remedy}; for a key of its site in China, set {} instead, or run `dshd login {}`",
                other.usual_variable().unwrap_or_default(),
                other.name
            ),
            None => remedy,
        }
    }
}

fn configured_key(provider: &Provider) -> Option<&str> {
    provider.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
}

/// Why a key is not sent. `variables` are the one that names the URL, and the one for its key.
fn misplaced(name: &str, key: &Key, url: Option<&str>, variables: Option<(&str, &str)>) -> String {
    let source = match key.source {
        Source::Config => "the key in config",
        Source::Variable(variable) => variable,
        Source::Stored => "the stored key",
    };
    let remedy = match variables {
        Some((url, key)) => {
            format!("unset {url}, set {key} beside it, or run `dshd login {name} --url \"${url}\"`")
        }
        None => format!("run `dshd login {name}`"),
    };
    format!(
        "`{name}` has no key for {}, since {source} is for {}; {remedy}",
        origin(url),
        origin(key.url.as_deref())
    )
}

/// Two providers with no URL, as those of a plugin's adapter, count as the same.
fn same_origin(one: Option<&str>, other: Option<&str>) -> bool {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    match (one, other) {
        (Some(one), Some(other)) => origin(one).is_some_and(|one| Some(one) == origin(other)),
        _ => one == other,
    }
}

/// A URL without its login and its query, which may hold a secret.
pub fn address(url: &str) -> String {
    let path = Url::parse(url).map(|url| url.path().trim_end_matches('/').to_owned()).unwrap_or_default();
    origin(Some(url)) + &path
}

/// A URL without the parts that may hold a secret.
pub fn origin(url: Option<&str>) -> String {
    let origin = url.and_then(|url| Url::parse(url).ok()).map(|url| url.origin().ascii_serialization());
    origin.unwrap_or_else(|| "another address".to_owned())
}

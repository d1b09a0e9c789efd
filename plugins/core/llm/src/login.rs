//! `llm.login`.

use dshd_sdk::{
    Cx, Error, Result,
    api::llm::{Login, NO_MODEL},
    did_you_mean,
};

use crate::{Llm, providers::ENV, vendor::check_url};

impl Llm {
    pub(crate) async fn login(&self, _: Cx, Login { provider, key, base_url }: Login) -> Result<String> {
        let (mut key, mut url) = (key.as_deref(), None);
        if let Some(given) = key {
            self.check_takes_key(&provider)?;
            key = Some(checked_key(given)?);
            url = self.url_to_store(&provider, base_url.as_deref().map(str::trim))?;
        }
        self.keys.set(&provider, key, url.as_deref())?;
        Ok(self.keys.path.display().to_string())
    }

    pub(crate) fn check_takes_key(&self, provider: &str) -> Result<()> {
        let known = || self.config.providers.keys().filter(|name| *name != ENV);
        if known().any(|name| name == provider) {
            return Ok(());
        }
        let (all, hint) = (known().cloned().collect::<Vec<_>>().join(", "), did_you_mean(provider, known()));
        Err(Error::invalid(format!("keys can be stored for {all}, and not for `{provider}`{hint}")))
    }

    pub(crate) fn url_to_store(&self, name: &str, address: Option<&str>) -> Result<Option<String>> {
        let (provider, vendor) = (&self.config.providers[name], self.config.vendors.get(name));
        let is_configured = provider.base_url.is_some() || provider.base_url_env.is_some();
        let url = match (address, vendor) {
            (Some(address), Some(vendor)) => vendor.url_for(address),
            (Some(address), None) if let Some(row) = provider.row => {
                check_url(&row.base_url(address)).map(String::from)
            }
            (Some(address), None) => check_url(address).map(String::from),
            (None, Some(vendor)) if vendor.base_url.is_none() && !is_configured => {
                let message =
                    format!("`{name}` also needs your endpoint: add `--url URL`; nothing was stored");
                return Err(Error::new(NO_MODEL, message));
            }
            (None, _) => return Ok(None),
        };
        url.map(Some).map_err(|error| Error::invalid(format!("the address: {error}; nothing was stored")))
    }
}

/// The key without what a paste or a file has around it.
pub fn checked_key(given: &str) -> Result<&str> {
    let key = given.trim_start_matches('\u{feff}').trim();
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::invalid("that is not a key: a key is one word of ASCII; nothing was stored"));
    }
    Ok(key)
}

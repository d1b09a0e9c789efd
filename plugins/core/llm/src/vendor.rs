//! A company that serves models, as a row of providers.toml describes it.

use dshd_sdk::{Error, Result, api::llm::NO_MODEL};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

pub const CHAT: &str = "chat-completions";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vendor {
    #[serde(skip)]
    pub name: String,
    /// Its name for people.
    pub title: String,
    /// An earlier row, of the same company in another region. It gives `model`, `body` and `options`.
    pub like: Option<String>,
    pub adapter: Option<String>,
    /// The adapter for a host that a variable or a login names, and that is not known to speak `adapter`.
    pub gateway_adapter: Option<String>,
    /// Absent if each customer has a host of their own, in the first of `domains`.
    pub base_url: Option<String>,
    /// The endings of its further hosts.
    pub domains: Vec<String>,
    /// Of each of these three lists of variables, the first that is set counts.
    pub key_env: Vec<String>,
    pub url_env: Vec<String>,
    pub model_env: Vec<String>,
    /// The one of `key_env` that is sent as a bearer token, whatever the adapter.
    pub bearer_env: Option<String>,
    /// What its SDK adds to the value of `url_env`.
    pub url_path: String,
    /// The default model.
    pub model: String,
    /// For a model that the catalogue lacks.
    pub context_window: Option<u64>,
    /// A table of this name changes the row even if it names another server. For other rows, such a table
    /// is a provider of the user's own.
    pub at_any_host: bool,
    /// `url_env` also replaces a `base_url` of config, unless the table has a key of its own.
    pub variable_goes_first: bool,
    /// Gateways offer its models under its names.
    pub is_maker: bool,
    /// It offers other vendors' models as `VENDOR/MODEL`.
    pub is_router: bool,
    /// As in config, but only for its own adapter.
    pub body: Map<String, Value>,
    pub omit: Vec<String>,
    pub options: Map<String, Value>,
}

impl Vendor {
    pub fn adapter(&self) -> &str {
        self.adapter.as_deref().unwrap_or(CHAT)
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.base_url.as_deref().and_then(|url| url.split('/').nth(2)) == Some(host)
            || self.domains.iter().any(|domain| host.ends_with(domain))
    }

    /// The variable to name in advice.
    pub fn usual_variable(&self) -> Option<&str> {
        self.key_env.first().map(String::as_str)
    }

    /// The base URL for an address as the vendor's SDK takes it, or as its console shows it.
    pub fn url_for(&self, address: &str) -> Result<String> {
        let own_hosts = self.domains.first().filter(|_| self.base_url.is_none());
        let is_label = address.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let mut url = match own_hosts {
            Some(domain) if is_label && !address.is_empty() => {
                check_url(&format!("https://{address}{domain}"))?
            }
            _ => check_url(address)?,
        };
        let path = url.path().trim_end_matches('/').to_owned();
        if own_hosts.is_some() && url.host_str().is_some_and(|host| self.has_host(host)) {
            // The console shows the URL of one deployment, in an older version of the API.
            url.set_path(&self.url_path);
            url.set_query(None);
        } else if !self.url_path.is_empty() && !path.ends_with(&self.url_path) {
            url.set_path(&(path + &self.url_path));
        }
        Ok(url.into())
    }
}

/// The message does not repeat the value, which may be a key in the wrong place.
pub fn check_url(url: &str) -> Result<Url> {
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::new(NO_MODEL, "it must be a whole URL, such as http://localhost:8080/v1")),
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn an_address_is_taken_as_the_vendor_s_sdk_or_console_gives_it() {
        let config = Config::default().complete().unwrap();
        let azure = "https://acme.openai.azure.com/openai/v1";
        let cases = [
            ("anthropic", "https://gate.example", "https://gate.example/v1"),
            ("anthropic", "https://gate.example/anthropic/", "https://gate.example/anthropic/v1"),
            ("anthropic", "https://gate.example/v1/", "https://gate.example/v1/"),
            ("openai", "https://gate.example/api?team=a", "https://gate.example/api?team=a"),
            ("groq", "https://gate.example", "https://gate.example/openai/v1"),
            ("azure", "acme", azure),
            ("azure", "https://acme.openai.azure.com/", azure),
            (
                "azure",
                "https://acme.openai.azure.com/openai/deployments/a/chat/completions?api-version=1",
                azure,
            ),
            ("azure", "https://gate.example/team", "https://gate.example/team/openai/v1"),
        ];
        for (vendor, address, expected) in cases {
            assert_eq!(config.vendors[vendor].url_for(address).unwrap(), expected);
        }
        for (vendor, address) in [("azure", ""), ("azure", "evil.example/#"), ("openai", "acme")] {
            config.vendors[vendor].url_for(address).unwrap_err();
        }
    }
}

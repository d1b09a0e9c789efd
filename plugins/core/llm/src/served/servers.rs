//! The local servers that are built in: their providers, their addresses, and what to tell their users.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use dshd_sdk::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Environment,
    config::{Config, Provider, lay_over},
    providers::Route,
};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Server {
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
    Gguf,
}

/// Marks a provider as a row of `servers.toml`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub(super) server: Server,
    /// The user's config has a table for it.
    pub is_configured: bool,
}

impl Row {
    pub fn base_url(self, address: &str) -> String {
        self.server.base_url(address)
    }
}

/// A table of the user's that names a server or an adapter is a provider of its own, and gets nothing from
/// the row of its name. Any other changes the row.
pub fn add_rows(providers: &mut IndexMap<String, Provider>) -> Result<()> {
    let rows: IndexMap<String, Value> = toml::from_str(include_str!("servers.toml"))?;
    for (name, mut row) in rows {
        let table = providers.get(&name);
        if let Some(table) = table {
            if table.base_url.is_some() || table.base_url_env.is_some() || table.adapter.is_some() {
                continue;
            }
            lay_over(&mut row, serde_json::to_value(table)?);
        }
        let mark = Row { server: Server::deserialize(Value::from(&*name))?, is_configured: table.is_some() };
        providers.insert(name, Provider { row: Some(mark), ..serde_json::from_value(row)? });
    }
    Ok(())
}

/// Makes a whole base URL of each variable that gives a local server's address.
pub fn with_addresses(config: &Config, mut env: Environment) -> Environment {
    for provider in config.providers.values() {
        if let (Some(row), Some(variable)) = (provider.row, &provider.base_url_env)
            && let Some(value) = env.get_mut(variable).filter(|value| !value.trim().is_empty())
        {
            *value = row.server.base_url(value);
        }
    }
    env
}

impl Server {
    /// It reads an address as Ollama does: the scheme, the host, the port and the path may each be left out.
    fn base_url(self, address: &str) -> String {
        let address = address.trim().trim_matches(['"', '\'']).trim();
        let (scheme, rest, usual_port) = match address.split_once("://") {
            Some((scheme, rest)) => (scheme, rest, None),
            None if address == "ollama.com" => ("https", address, None),
            None => ("http", address, Some(self.port())),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if authority.parse::<Ipv6Addr>().is_err() && !authority.ends_with(']') => {
                (host, Some(port.to_owned()).filter(|port| !port.is_empty()))
            }
            _ => (authority, None),
        };
        // The variable also tells the server where to listen, and "everywhere" is no address to connect to.
        let host = match host.trim_matches(['[', ']']).parse() {
            Ok(IpAddr::V4(ip)) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.to_string(),
            Ok(IpAddr::V6(ip)) => format!("[{}]", if ip.is_unspecified() { Ipv6Addr::LOCALHOST } else { ip }),
            _ if host.is_empty() => Ipv4Addr::LOCALHOST.to_string(),
            _ => host.to_owned(),
        };
        let port = port.or(usual_port.map(|port| port.to_string())).map(|port| format!(":{port}"));
        let path = path.trim_end_matches('/');
        format!(
            "{scheme}://{host}{}{}/v1",
            port.unwrap_or_default(),
            path.strip_suffix("/v1").unwrap_or(path)
        )
    }

    fn port(self) -> u16 {
        match self {
            Self::Ollama => 11434,
            Self::LlamaCpp | Self::Gguf => 8080,
            Self::LmStudio => 1234,
            Self::Vllm => 8000,
        }
    }

    pub(super) fn how_to_start(self) -> Option<&'static str> {
        Some(match self {
            Self::Ollama => "start Ollama with `ollama serve`, or set OLLAMA_HOST",
            Self::LlamaCpp => "start `llama-server --jinja -m FILE.gguf`, or set LLAMACPP_BASE_URL",
            Self::LmStudio => "start LM Studio's server with `lms server start`, or set LMSTUDIO_BASE_URL",
            Self::Vllm => "start `vllm serve MODEL`, or set VLLM_BASE_URL",
            Self::Gguf => return None,
        })
    }

    pub(super) fn how_to_get(self, route: &Route) -> String {
        let (model, provider) = (&route.model, &route.endpoint.provider);
        match self {
            Self::Ollama => format!("download it with `ollama pull {model}`"),
            Self::LmStudio => format!("download it with `lms get {model}`"),
            Self::LlamaCpp | Self::Vllm | Self::Gguf => format!("`dshd models {provider}` lists what it has"),
        }
    }
}

/// How to give the model a larger window.
pub(super) fn how_to_enlarge(server: Option<Server>, route: &Route) -> String {
    let (model, provider) = (&route.model, &route.endpoint.provider);
    match server {
        Some(Server::Ollama) if route.adapter != "ollama" => {
            "start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or use its provider `ollama`, which sets the window".into()
        }
        Some(Server::Ollama | Server::Gguf) => format!(
            "raise `providers.{provider}.context_window` in the config of `llm`, if the model has a larger one"
        ),
        Some(Server::LlamaCpp) => "start llama-server with `-c 32768 -np 1`".into(),
        Some(Server::LmStudio) => format!("run `lms load {model} --context-length 32768`"),
        Some(Server::Vllm) => "start vLLM with `--max-model-len 32768`".into(),
        None => "start the server with a larger window".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_in_each_form_that_ollama_takes() {
        for (address, expected) in [
            ("box", "http://box:11434/v1"),
            ("box:99", "http://box:99/v1"),
            (":99", "http://127.0.0.1:99/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (" \"10.0.0.7:99\" ", "http://10.0.0.7:99/v1"),
            ("'box'", "http://box:11434/v1"),
            ("::", "http://[::1]:11434/v1"),
            ("[::]:99", "http://[::1]:99/v1"),
            ("fd00::7", "http://[fd00::7]:11434/v1"),
            ("[fd00::7]", "http://[fd00::7]:11434/v1"),
            ("http://box", "http://box/v1"),
            ("https://box:99/", "https://box:99/v1"),
            ("https://box/models/ollama", "https://box/models/ollama/v1"),
            ("box/ollama", "http://box:11434/ollama/v1"),
            ("http://box:99/v1/", "http://box:99/v1"),
            ("ollama.com", "https://ollama.com/v1"),
            // It stays wrong, so that the user is told, and no other server gets the request.
            ("box:many", "http://box:many/v1"),
        ] {
            assert_eq!(Server::Ollama.base_url(address), expected, "{address}");
        }
    }

    #[test]
    fn a_table_changes_a_row_unless_it_names_a_server_of_its_own() {
        let tables = "ollama.base_url = 'http://box/v1'\nvllm.context_window = 9000";
        let mut providers: IndexMap<String, Provider> = toml::from_str(tables).unwrap();
        let own = providers["ollama"].clone();
        add_rows(&mut providers).unwrap();
        assert_eq!(providers["ollama"], own);
        assert_eq!(providers["vllm"].context_window, Some(9000));
        assert_eq!(providers["vllm"].base_url.as_deref(), Some("http://127.0.0.1:8000/v1"));
        assert_eq!(
            ["vllm", "lmstudio"].map(|name| providers[name].row.unwrap().is_configured),
            [true, false]
        );
    }
}

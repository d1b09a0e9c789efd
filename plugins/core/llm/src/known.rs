//! `llm.providers`.

use dshd_sdk::{
    Cx, Result,
    api::login::{KnownProvider, ListProviders},
};

use crate::{
    Llm,
    access::origin,
    config::Provider,
    providers::{ENV, Providers},
};

const COMMON: [&str; 7] = ["anthropic", "openai", "deepseek", "gemini", "openrouter", "ollama", "lmstudio"];

const SERVERS: [(&str, &str); 4] =
    [("ollama", "Ollama"), ("lmstudio", "LM Studio"), ("llamacpp", "llama.cpp"), ("vllm", "vLLM")];

impl Llm {
    pub(crate) async fn known_providers(&self, cx: Cx, list: ListProviders) -> Result<Vec<KnownProvider>> {
        let providers = self.providers(&cx, Some(list.env)).await?;
        // `gguf` has no address: `local.install` sets its models up.
        let is_offered = |(name, provider): &(&String, &Provider)| {
            *name != ENV && (provider.row.is_none() || provider.base_url.is_some())
        };
        let offered = self.config.providers.iter().filter(is_offered);
        let mut known =
            offered.map(|(name, it)| describe(&providers, name, it)).collect::<Result<Vec<_>>>()?;
        known.sort_by_key(|it| COMMON.iter().position(|name| *name == it.name).unwrap_or(COMMON.len()));
        Ok(known)
    }
}

pub fn describe(providers: &Providers, name: &str, provider: &Provider) -> Result<KnownProvider> {
    let vendor = providers.row(name, provider);
    let variable = provider.base_url_env.as_deref().and_then(|variable| providers.variable(variable));
    let moved_to = match vendor.filter(|row| provider.base_url.is_none() || row.variable_goes_first) {
        Some(row) => {
            providers.first_variable(&row.url_env).and_then(|(_, address)| row.url_for(address).ok())
        }
        None => variable.filter(|_| provider.row.is_some()).map(str::to_owned),
    };
    let own = provider.base_url.as_deref().or(vendor.and_then(|row| row.base_url.as_deref()));
    let server = SERVERS.iter().find(|(known, _)| *known == name).map(|(_, title)| *title);
    Ok(KnownProvider {
        name: name.to_owned(),
        title: vendor.map(|row| row.title.as_str()).or(server).unwrap_or(name).to_owned(),
        is_common: COMMON.contains(&name),
        is_local: provider.row.is_some(),
        origin: moved_to.as_deref().or(variable).or(own).map(|url| origin(Some(url))),
        moved_to,
        needs_key: providers.needs_key(name, provider),
        has_key: providers.has_key(name, provider)?,
    })
}

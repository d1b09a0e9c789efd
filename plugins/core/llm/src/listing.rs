//! `llm.models`.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::llm::{Catalog, Endpoint, ListModels, Listing, Served},
};
use futures_util::future::try_join_all;
use indexmap::IndexMap;

use crate::{Llm, catalogue, describe, providers::Providers};

impl Llm {
    pub(crate) async fn list(
        &self,
        cx: Cx,
        ListModels { provider, env }: ListModels,
    ) -> Result<Vec<Listing>> {
        let providers = self.providers(&cx, env).await?;
        let names = match &provider {
            Some(name) => vec![name.as_str()],
            None => providers.ready()?,
        };
        try_join_all(names.into_iter().map(|name| self.listing(&cx, &providers, name, provider.is_some())))
            .await
    }

    /// A provider that cannot be used is an error only if it was `named`.
    pub(crate) async fn listing(
        &self,
        cx: &Cx,
        providers: &Providers<'_>,
        name: &str,
        named: bool,
    ) -> Result<Listing> {
        let mut listing =
            Listing { provider: name.to_owned(), models: Vec::new(), error: None, error_code: None };
        let route = match providers.route(name, "") {
            Err(error) if !named => {
                return Ok(Listing { error: Some(error.message), error_code: Some(error.code), ..listing });
            }
            route => route?,
        };
        let host = route.endpoint.base_url.as_deref().and_then(|url| self.config.vendor_at(url));
        let endpoint = Endpoint { deadline_ms: self.config.list_ms, ..route.endpoint.clone() };
        let mut served = match cx.invoke::<Catalog>(&route.adapter, &endpoint).await {
            Ok(served) => served,
            // An adapter need not be able to list, nor a vendor whose models are in the catalogue.
            Err(error) if error.code == Code::UNKNOWN_METHOD || host.is_some() && has_no_list(&error) => {
                Vec::new()
            }
            Err(error) => {
                listing.error_code = Some(error.code);
                listing.error = Some(route.with_key_remedy(self.with_server_remedy(&route, error)).message);
                Vec::new()
            }
        };
        if let Some(host) = host {
            if served.is_empty() {
                let listed = catalogue::models_of(&host.name);
                served.extend(listed.map(|model| Served { model: model.to_owned(), context_window: None }));
            }
            // Gemini lists its models as `models/NAME`.
            served.iter_mut().for_each(|it| it.model = it.model.trim_start_matches("models/").to_owned());
            // A vendor also lists models for speech, images and embeddings. They come last.
            served.sort_by_cached_key(|it| catalogue::spelling(&host.name, &it.model).is_none());
        }
        let chosen = providers.models_of(name).into_iter().chain(providers.vendors_model(name));
        let mut windows: IndexMap<String, Option<u64>> =
            chosen.map(|model| (model.to_owned(), None)).collect();
        windows.extend(served.into_iter().map(|Served { model, context_window }| (model, context_window)));
        for (model, window) in windows {
            listing.models.push(describe(self.as_served(cx, providers.route(name, &model)?).await, window));
        }
        Ok(listing)
    }
}

/// The code does not tell a missing path from a bad key, which some vendors answer with 400.
fn has_no_list(error: &Error) -> bool {
    ["HTTP 404", "HTTP 405", "answered 404", "answered 405"]
        .iter()
        .any(|status| error.message.contains(status))
}

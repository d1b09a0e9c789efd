//! `llm.check`: whether a model really answers.

use std::time::{Duration, Instant};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        llm::{Catalog, NO_MODEL, TRANSIENT},
        login::{CheckModels, CheckedModel, ModelProbe, ProbeRequest},
    },
};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::{Llm, providers::Route};

impl Llm {
    pub(crate) async fn check(&self, cx: Cx, CheckModels { env }: CheckModels) -> Result<Vec<CheckedModel>> {
        let providers = self.providers(&cx, Some(env)).await?;
        let default = providers.find(None)?;
        let mut routes = vec![(default.name.clone(), Ok(default))];
        for name in &self.config.fallback {
            if routes.iter().all(|(known, _)| known != name) {
                let route = match name.split_once('/').filter(|(_, model)| !model.is_empty()) {
                    Some((provider, model)) => providers.route(provider, model),
                    None => Err(Error::invalid("write it as PROVIDER/MODEL")),
                };
                let named = |error: Error| Error { message: format!("{name}: {error}"), ..error };
                routes.push((name.clone(), route.map_err(named)));
            }
        }
        let check = async |(position, (model, route)): (usize, (String, Result<Route>))| {
            let answer = async { self.probe(&cx, route?).await }.await;
            let answer_ms = answer.clone().ok().flatten().map(|took| took.as_millis() as u64);
            CheckedModel { model, is_fallback: position > 0, answer_ms, error: answer.err() }
        };
        Ok(join_all(routes.into_iter().enumerate().map(check)).await)
    }

    /// How long the answer took. `None` if the adapter has no probe.
    pub(crate) async fn probe(&self, cx: &Cx, route: Route) -> Result<Option<Duration>> {
        let route = self.as_served(cx, route).await;
        let factor = if self.server_of(&route).is_some() { 4 } else { 1 };
        let (limit, began) =
            (Duration::from_millis(self.config.check_ms.saturating_mul(factor)), Instant::now());
        let request = ProbeRequest { model: route.model.clone(), endpoint: route.endpoint.clone() };
        let ask = async {
            match cx.invoke::<ModelProbe>(&route.adapter, &request).await {
                Err(error) if is_absent(&error) => check_listed(cx, &route).await.map(|()| None),
                answered => answered.map(|()| Some(began.elapsed())),
            }
        };
        let answered = timeout(limit, ask).await.unwrap_or_else(|_| {
            let remedy = "check the address and your network, or raise `check_ms` in the config of `llm`";
            Err(Error::new(TRANSIENT, format!("no answer came in {limit:?}; {remedy}")))
        });
        answered.map_err(|error| route.explain(self.with_server_remedy(&route, error)))
    }
}

/// For an adapter with no probe, its list is the best evidence that there is.
async fn check_listed(cx: &Cx, route: &Route) -> Result<()> {
    match cx.invoke::<Catalog>(&route.adapter, &route.endpoint).await {
        Err(error) if is_absent(&error) => Ok(()),
        Err(error) => Err(error),
        Ok(served) if served.iter().any(|it| it.model == route.model) => Ok(()),
        Ok(_) => Err(Error::new(NO_MODEL, "its provider does not list it")),
    }
}

fn is_absent(error: &Error) -> bool {
    error.code == Code::UNKNOWN_METHOD
}

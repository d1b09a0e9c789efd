//! The HTTP body of a past request.
//!
//! An adapter makes a body from the history, the header and the endpoint. The log has the first two. The
//! endpoint comes from config, which may change, so what shapes the body is logged too, as `request/route`.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        llm::{Body, Endpoint, Generate, GetWire, Wire},
        log::{LogEvent, RequestRoute},
        sessions::{Append, GetRequest},
    },
};
use dshd_secrets::Mask;
use serde_json::Value;

use crate::Llm;

const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Llm {
    /// Logs the route of a request, unless it is that of the session's last one.
    pub(crate) async fn log_route(&self, cx: &Cx, adapter: &str, request: &Generate) -> Result<()> {
        let Generate { session, position, model, endpoint, purpose } = request;
        let route = (adapter.to_owned(), model.clone(), without_secrets(endpoint));
        if purpose.is_some() || self.routes.borrow().get(cx.scope()) == Some(&route) {
            return Ok(());
        }
        let (adapter, model, endpoint) = route.clone();
        let (position, endpoint, version) = (*position, Box::new(endpoint), VERSION.to_owned());
        let event = RequestRoute { session: session.clone(), position, adapter, model, endpoint, version };
        cx.call(Append::new(session, [event])).await?;
        self.routes.borrow_mut().insert(cx.scope().to_owned(), route);
        Ok(())
    }

    pub(crate) async fn wire(&self, cx: Cx, GetWire { session, step }: GetWire) -> Result<Wire> {
        let position = cx.call(GetRequest { session: session.clone(), step }).await?.position;
        let events = cx.logged(&session, &[RequestRoute::TYPE]).await?;
        let routes = events.iter().map(|event| event.data.parse()).collect::<Result<Vec<RequestRoute>>>()?;
        let Some(route) = routes.into_iter().rfind(|route| route.position <= position) else {
            let message = format!(
                "the log does not say how step {step} was sent: it failed before it had a server, or an older \
                 release logged it. Without --wire you get its header and messages"
            );
            return Err(Error::new(Code::NOT_FOUND, message));
        };
        let RequestRoute { session: sender, adapter, model, endpoint, version, .. } = route;
        if cx.contribution::<Body>(&adapter).await?.is_none() {
            let message = format!("step {step} went to the adapter `{adapter}`, which has no body to show");
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        // A body may name its session, and a fork has copies of the requests that its source sent.
        let request = Generate { session: sender, position, model, endpoint: *endpoint, purpose: None };
        let body = match cx.invoke::<Body>(&adapter, &request).await {
            Err(error) if error.code == Code::NOT_FOUND && request.session != session => {
                cx.invoke::<Body>(&adapter, &Generate { session, ..request }).await
            }
            body => body,
        };
        let warning = (version != VERSION).then(|| {
            format!("dshd {version} sent this request, and {VERSION} has rebuilt it, so the two may differ")
        });
        Ok(Wire { body: body?, warning })
    }
}

/// The parts of an endpoint that shape a body. A secret in them is masked.
fn without_secrets(endpoint: &Endpoint) -> Endpoint {
    // Every field is named, so that a new one must be sorted into one group or the other.
    let Endpoint {
        provider,
        images,
        max_tokens,
        effort,
        mut body,
        mut options,
        context_window,
        output_limit,
        reasoning,
        api_key,
        headers,
        base_url: _,
        proxy: _,
        no_proxy: _,
        idle_ms: _,
        deadline_ms: _,
        reply_bytes: _,
    } = endpoint.clone();
    let mut mask = Mask::default();
    // A key of a few letters is a dummy, and would be found inside ordinary words.
    api_key.iter().filter(|key| key.len() >= 8).for_each(|key| mask.add("key", key));
    headers.iter().for_each(|(name, value)| mask.add_setting("headers", name, value));
    for (name, value) in body.iter_mut().chain(&mut options) {
        hide(&mut mask, "", name, value);
    }
    Endpoint {
        provider,
        images,
        max_tokens,
        effort,
        body,
        options,
        context_window,
        output_limit,
        reasoning,
        ..Endpoint::default()
    }
}

fn hide(mask: &mut Mask, table: &str, name: &str, value: &mut Value) {
    match value {
        Value::String(text) => {
            mask.add_setting(if table.ends_with("headers") { "headers" } else { table }, name, text);
            *text = mask.apply(text);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(mask, table, name, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| hide(mask, name, key, value)),
        _ => {}
    }
}

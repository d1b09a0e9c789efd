//! Finding a server's authorization server, and the scopes to ask it for.

use std::sync::Arc;

use dshd_sdk::{Context, Error, Result, api::sessions::new_key};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataSource as Source,
};
use serde_json::Value;

use super::{
    Account,
    store::{Grant, Record},
    web::{Web, quoted},
};

/// The scope that asks for a refresh token.
const OFFLINE: &str = "offline_access";

const OWN_METADATA: &str = "/.well-known/oauth-authorization-server";

pub struct Discovered {
    pub web: Arc<Web>,
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// Absent if config named the metadata.
    pub source: Option<Source>,
    pub scopes: Vec<String>,
}

impl Discovered {
    pub async fn of(account: &Account, record: &Record) -> Result<Self> {
        let web = Arc::new(Web::new(&account.url, &account.proxies)?);
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(web.server.clone(), web.clone()).await?;
        // It also learns the server's `resource`, so it runs even if config names the metadata.
        let found = match manager.resolve_metadata_from_challenge(record.challenge.as_deref()).await {
            Ok(found) => Ok((found.metadata, Some(found.source))),
            Err(error) if has_issuer_beneath(&web.server, &error) => {
                let metadata = fetch(&web, web.server.join(OWN_METADATA)?.as_str()).await;
                metadata.map(|metadata| (metadata, Some(Source::AuthorizationServerMetadata)))
            }
            Err(error) => Err(web.explain(error)),
        };
        let (metadata, source) = match &account.oauth.auth_server_metadata_url {
            Some(url) => (fetch(&web, url).await.context("`oauth.auth_server_metadata_url`")?, None),
            None => found.context("cannot find its authorization server")?,
        };
        web.allowed(&metadata.token_endpoint)?;
        // The library adds `offline_access` only once it has the metadata, so this is what the server named.
        let named = manager.select_initial_scopes(&[]).await;
        manager.set_metadata(metadata.clone());
        let mut this = Self { web, manager, metadata, source, scopes: Vec::new() };

        let (issuer, before) = (this.issuer(), record.grant.as_ref());
        if let Some(before) =
            before.filter(|before| before.issuer != issuer && account.oauth.client_id.is_some())
        {
            return Err(Error::failed(format!(
                "its client is registered with {}, and it now names {}. If that is right, run `{}` first",
                quoted(&before.issuer),
                quoted(&issuer),
                account.command("logout"),
            )));
        }
        let supported = this.metadata.scopes_supported.clone().unwrap_or_default();
        let wanted: Vec<String> = match &account.oauth.scopes {
            Some(pinned) => pinned.split_whitespace().map(str::to_owned).collect(),
            None => {
                let earlier = before.filter(|it| it.issuer == issuer).map_or(&[][..], |it| &it.scopes[..]);
                let named = if source.is_none() && !supported.is_empty() { &supported } else { &named };
                [earlier, &named[..], &record.missing_scopes[..]].concat()
            }
        };
        // Alone, it would replace the default scopes that a request with none gets.
        let is_offline =
            !wanted.is_empty() && !account.oauth.is_machine() && supported.iter().any(|it| it == OFFLINE);
        add_new(&mut this.scopes, wanted.into_iter().chain(is_offline.then(|| OFFLINE.to_owned())));
        Ok(this)
    }

    pub fn issuer(&self) -> String {
        let origin = || Some(Url::parse(&self.metadata.token_endpoint).ok()?.origin().ascii_serialization());
        self.metadata.issuer.clone().or_else(origin).unwrap_or_default()
    }

    /// A field of the metadata that the library has no name for.
    pub fn field(&self, name: &str) -> &Value {
        self.metadata.additional_fields.get(name).unwrap_or(&Value::Null)
    }

    /// A grant that has no tokens yet. The library tells its `resource` only as a part of the URL of a login.
    pub fn grant(&self, login: &Url, client_id: String, client_secret: Option<String>) -> Grant {
        let methods = self.field("token_endpoint_auth_methods_supported").as_array();
        let takes = |method: &str| methods.is_some_and(|methods| methods.iter().any(|it| it == method));
        Grant {
            id: new_key(),
            issuer: self.issuer(),
            token_endpoint: self.metadata.token_endpoint.clone(),
            revocation_endpoint: self.field("revocation_endpoint").as_str().map(str::to_owned),
            resource: parameter(login, "resource").unwrap_or_default(),
            client_id,
            client_secret,
            posts_secret: takes("client_secret_post") && !takes("client_secret_basic"),
            scopes: self.scopes.clone(),
            tokens: None,
        }
    }

    /// Gets tokens with the client's own secret or key.
    pub async fn grant_to_client(mut self, account: &Account) -> Result<Grant> {
        let client_id = account.oauth.client_id.clone().unwrap_or_default();
        // This URL is never opened, so it does not matter whether a browser could log in.
        let mut metadata = self.metadata.clone();
        (metadata.response_types_supported, metadata.code_challenge_methods_supported) = (None, None);
        self.manager.set_metadata(metadata);
        self.manager.configure_client_id(&client_id)?;
        let grant = self.grant(&self.manager.get_authorization_url(&[]).await?.parse()?, client_id, None);
        Ok(Grant { tokens: Some(grant.as_client(&self.web, &account.oauth).await?), ..grant })
    }
}

/// A server of 2025-03-26 has its metadata at its root, even if its issuer is at a path. The library refuses that,
/// but both are the server's own, so no other issuer can be imitated.
fn has_issuer_beneath(server: &Url, error: &AuthError) -> bool {
    let AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer } = error else {
        return false;
    };
    let own = |issuer: &str| Url::parse(issuer).ok().filter(|url| url.origin() == server.origin());
    own(expected_issuer).is_some_and(|url| url.path() == "/") && own(received_issuer).is_some()
}

async fn fetch(web: &Web, url: &str) -> Result<AuthorizationMetadata> {
    let response = web.send(http::Request::get(web.allowed(url)?.as_str()).body(Vec::new())?).await?;
    if !response.status().is_success() {
        return Err(Error::failed(format!("it answered {}", response.status())));
    }
    serde_json::from_slice(response.body()).context("it is not an authorization server's metadata")
}

/// The last value of a name in a URL's query.
pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

/// Adds the scopes that the list lacks, in their order.
pub fn add_new(scopes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    *scopes = scopes.drain(..).chain(more).collect::<indexmap::IndexSet<_>>().into_iter().collect();
}

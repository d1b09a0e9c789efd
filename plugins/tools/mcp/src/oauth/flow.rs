//! Logging in with a browser, and logging out.

use std::path::Path;

use dshd_mcp_config::{OAuth, Variables};
use dshd_sdk::{Code, Context, Error, Result};
use dshd_secrets::Mask;
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationMetadataSource as Source, OAuthClientConfig};

use super::{
    Account,
    discovery::{Discovered, parameter},
    store::{Grant, Record, Slot, digest},
    tokens::{Tokens, now},
    web::{Web, quoted},
};

/// A login that waits for the user.
pub struct Flow {
    account: Account,
    slot: Slot,
    found: Discovered,
    grant: Grant,
    url: Url,
}

impl Flow {
    /// Finds the authorization server, and registers with it if need be. The browser will be sent to `redirect`.
    pub async fn begin(home: &Path, account: Account, redirect: &str) -> Result<Self> {
        let slot = Slot::of(home, &account);
        let record = slot.read()?;
        let mut found = Discovered::of(&account, &record).await?;
        found.web.allowed(&found.metadata.authorization_endpoint)?;
        // Servers of 2025-03-26 did not have to say so, and nor does one whose metadata the user vouches for.
        if found.source == Some(Source::ProtectedResourceMetadata)
            && found.metadata.code_challenge_methods_supported.is_none()
        {
            return Err(Error::failed(
                "its authorization server does not say that it supports PKCE. If you know that it does, give the \
                URL of its metadata as `oauth.auth_server_metadata_url`",
            ));
        }
        let scopes = found.scopes.clone();
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = client(&mut found, &account.oauth, &record, redirect, &scopes).await?;
        found.manager.configure_client(client.clone())?;
        let url = found.web.allowed(&found.manager.get_authorization_url(&scopes).await?)?;
        let grant = found.grant(&url, client.client_id, client.client_secret);
        Ok(Self { account, slot, found, grant, url })
    }

    /// Logs in as the client itself, for `grant = "client-credentials"`.
    pub async fn as_client(home: &Path, account: &Account) -> Result<()> {
        let slot = Slot::of(home, account);
        let grant = Discovered::of(account, &slot.read()?).await?.grant_to_client(account).await?;
        slot.lock().await?.write(account, Record { grant: Some(grant), ..slot.read()? })
    }

    /// What the user must open. It is https, or on this machine.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn scopes(&self) -> &[String] {
        &self.grant.scopes
    }

    /// Takes the URL that the browser was sent back to. The error is `AGAIN` if that belongs to no login or to
    /// another, and then this one can still be finished.
    pub async fn finish(&self, redirected: &str) -> Result<()> {
        let state = parameter(&self.url, "state").unwrap_or_default();
        let redirected =
            Url::parse(redirected).ok().filter(|url| parameter(url, "state").as_ref() == Some(&state));
        let Some(redirected) = redirected else {
            return Err(Error::new(Code::AGAIN, "that address is not the answer to this login"));
        };
        let (issuer, expected) = (parameter(&redirected, "iss"), &self.found.metadata.issuer);
        // The library checks this only for an answer with a code, and another's error must not be shown either.
        let is_promised = *self.found.field("authorization_response_iss_parameter_supported") == true;
        if (issuer.is_some() || is_promised) && issuer != *expected {
            let expected = quoted(&self.grant.issuer);
            return Err(Error::failed(format!("the answer does not name {expected} as its issuer (`iss`)")));
        }
        let Some(code) = parameter(&redirected, "code") else {
            let words =
                ["error", "error_description"].map(|name| parameter(&redirected, name).unwrap_or_default());
            return Err(Error::failed(format!("the login was refused: {}", quoted(words.join(" ").trim()))));
        };
        let answer =
            self.found.manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref()).await;
        let answer = answer.map_err(|error| {
            let mut mask = Mask::default();
            self.grant.client_secret.iter().for_each(|secret| mask.add("secret", secret));
            self.found.web.explain(Error::failed(mask.apply(&error.to_string())))
        })?;
        let answer = serde_json::to_value(answer)?;
        let mut grant = Grant { tokens: Some(Tokens::read(&answer, now())?), ..self.grant.clone() };
        // These are the server's defaults, which a later login for a further scope must name to keep them.
        if grant.scopes.is_empty() {
            grant
                .scopes
                .extend(answer["scope"].as_str().unwrap_or_default().split_whitespace().map(str::to_owned));
        }
        let locked = self.slot.lock().await?;
        locked.write(
            &self.account,
            Record { grant: Some(grant), missing_scopes: Vec::new(), ..self.slot.read()? },
        )
    }
}

/// The client that config names, or else its metadata document, or else a new registration. A registration is not
/// used for a second login, since a server that has forgotten it would say so only in the browser.
async fn client(
    found: &mut Discovered,
    oauth: &OAuth,
    record: &Record,
    redirect: &str,
    scopes: &[&str],
) -> Result<OAuthClientConfig> {
    if let Some(id) = &oauth.client_id {
        let mut client = OAuthClientConfig::new(id, redirect);
        client.client_secret =
            oauth.client_secret.clone().or_else(|| record.grant.as_ref()?.client_secret.clone());
        return Ok(client);
    }
    if let Some(url) = &oauth.client_metadata_url
        && *found.field("client_id_metadata_document_supported") == true
    {
        return match Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.path() != "/") {
            true => Ok(OAuthClientConfig::new(url, redirect)),
            false => Err(Error::invalid("`oauth.client_metadata_url` must be an https URL with a path")),
        };
    }
    let by_hand = "Register a client with it yourself, and give that as `oauth.client_id`";
    if found.metadata.registration_endpoint.is_none() {
        return Err(Error::failed(format!("its authorization server does not let dshd register. {by_hand}")));
    }
    found.manager.register_client("dshd", redirect, scopes).await.map_err(|error| {
        let error = found.web.explain(error);
        Error::failed(match found.source {
            Some(Source::LegacyEndpointFallback) => {
                format!(
                    "it names no authorization server. If it takes a key, give that in `headers` ({error})"
                )
            }
            _ => format!("{error}. {by_hand}"),
        })
    })
}

/// A login that has been removed from this machine.
pub struct Ended {
    pub issuer: String,
    /// False if the authorization server has no way to revoke.
    pub revoked: Result<bool>,
}

pub fn has_login(home: &Path, name: &str) -> bool {
    Slot::all(home)
        .iter()
        .filter_map(|slot| slot.read().ok())
        .any(|it| it.name == name && it.tokens().is_some())
}

/// Ends the logins of this name: those at the account's URL, or all if config no longer has the server.
pub async fn log_out(
    home: &Path,
    name: &str,
    account: Option<&Account>,
    env: &Variables,
) -> Result<Vec<Ended>> {
    let mut ended = Vec::new();
    for slot in Slot::all(home) {
        let record = slot.read()?;
        if record.name != name || account.is_some_and(|account| digest(&account.url) != record.url_digest) {
            continue;
        }
        let locked = slot.lock().await?;
        let grant = slot.read()?.grant;
        locked.remove()?;
        drop(locked);
        let Some(grant) = grant else { continue };
        // The secret in config is for the client in config.
        let oauth = account.map(|it| &it.oauth).filter(|it| it.client_id.as_ref() == Some(&grant.client_id));
        let revoked = async {
            let web = Web::new(&grant.resource, env).context("its stored login")?;
            grant.revoke(&web, &oauth.cloned().unwrap_or_default()).await
        };
        ended.push(Ended { revoked: revoked.await, issuer: quoted(&grant.issuer) });
    }
    Ok(ended)
}

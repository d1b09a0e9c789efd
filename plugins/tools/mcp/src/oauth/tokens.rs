//! Getting tokens with no user, and revoking them. The library cannot revoke, and its renewal cannot be given the
//! exact `resource` of the login without a new discovery.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, engine::general_purpose::STANDARD};
use dshd_mcp_config::OAuth;
use dshd_sdk::{Code, Error, Result, wire};
use dshd_secrets::Mask;
use form_urlencoded::{Serializer, byte_serialize};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;

use super::{
    assertion,
    store::Grant,
    web::{Web, quoted},
};

/// A token is renewed this long before its end, or at half of its life if that is later.
const MARGIN_SECONDS: u64 = 60;

/// The errors of an authorization server that say nothing about the grant.
const PASSING: [&str; 3] = ["server_error", "slow_down", "temporarily_unavailable"];

#[wire]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// In seconds since 1970.
    pub renew_at: Option<u64>,
}

impl Tokens {
    /// From the answer of a token endpoint.
    pub fn read(answer: &Value, now: u64) -> Result<Self> {
        let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let access = text("access_token").filter(|token| token.chars().all(|c| c.is_ascii_graphic()));
        let access = access.ok_or_else(|| Error::failed("the authorization server gave no usable token"))?;
        let life = answer["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok());
        let renew_at =
            life.filter(|life| *life > 0).map(|life| now.saturating_add(life - MARGIN_SECONDS.min(life / 2)));
        Ok(Self { access, refresh: text("refresh_token"), renew_at })
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= now())
    }
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// Each error is `FORBIDDEN` if the authorization server refuses, so that asking again is of no use.
impl Grant {
    pub async fn refresh(&self, web: &Web, oauth: &OAuth, token: &str) -> Result<Tokens> {
        let form = [("grant_type", "refresh_token"), ("refresh_token", token), ("resource", &self.resource)];
        let tokens = Tokens::read(&self.post(web, oauth, &self.token_endpoint, &form).await?, now())?;
        Ok(Tokens { refresh: tokens.refresh.or_else(|| Some(token.to_owned())), ..tokens })
    }

    pub async fn as_client(&self, web: &Web, oauth: &OAuth) -> Result<Tokens> {
        let scope = self.scopes.join(" ");
        let mut form = vec![("grant_type", "client_credentials"), ("resource", &self.resource)];
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        Tokens::read(&self.post(web, oauth, &self.token_endpoint, &form).await?, now())
    }

    /// Answers false if the authorization server has no way to revoke.
    pub async fn revoke(&self, web: &Web, oauth: &OAuth) -> Result<bool> {
        let Some(tokens) = &self.tokens else { return Ok(true) };
        let Some(endpoint) = &self.revocation_endpoint else { return Ok(false) };
        let revoke = async |hint: &str, token: &str| {
            self.post(web, oauth, endpoint, &[("token", token), ("token_type_hint", hint)])
                .await
                .map(|_| true)
        };
        let Some(refresh) = &tokens.refresh else { return revoke("access_token", &tokens.access).await };
        let revoked = revoke("refresh_token", refresh).await;
        // Some servers can revoke only refresh tokens, and the other ends soon by itself.
        _ = revoke("access_token", &tokens.access).await;
        revoked
    }

    async fn post(&self, web: &Web, oauth: &OAuth, url: &str, fields: &[(&str, &str)]) -> Result<Value> {
        let secret = oauth.client_secret.as_ref().or(self.client_secret.as_ref());
        let response = web.send(self.request(oauth, secret, web.allowed(url)?.as_str(), fields)?).await?;
        let (status, answer) = (response.status(), serde_json::from_slice::<Value>(response.body()));
        let answer = answer.unwrap_or_default();
        // Some send an error with the status 200.
        let Some(error) = answer["error"].as_str() else {
            let code = if matches!(status.as_u16(), 400 | 401) { Code::FORBIDDEN } else { Code::FAILED };
            return match status.is_success() {
                true => Ok(answer),
                false => Err(Error::new(code, format!("the authorization server answered {status}"))),
            };
        };
        let mut mask = Mask::default();
        secret.iter().for_each(|secret| mask.add("secret", secret));
        fields
            .iter()
            .filter(|(name, _)| name.ends_with("token"))
            .for_each(|(_, token)| mask.add("token", token));
        let words = format!("{error} {}", answer["error_description"].as_str().unwrap_or_default());
        let is_passing = status.is_server_error() || status == 429 || PASSING.contains(&error);
        let message = format!("the authorization server answered: {}", quoted(&mask.apply(words.trim_end())));
        Err(Error::new(if is_passing { Code::FAILED } else { Code::FORBIDDEN }, message))
    }

    fn request(
        &self,
        oauth: &OAuth,
        secret: Option<&String>,
        url: &str,
        fields: &[(&str, &str)],
    ) -> Result<http::Request<Vec<u8>>> {
        let mut request = http::Request::post(url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields);
        match (&oauth.private_key, secret) {
            (Some(key), _) => {
                form.append_pair(
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                );
                form.append_pair(
                    "client_assertion",
                    &assertion::signed(key, &self.client_id, &self.issuer, now())?,
                );
            }
            (None, Some(secret)) if !self.posts_secret => {
                let pair =
                    [&self.client_id, secret].map(|it| byte_serialize(it.as_bytes()).collect::<String>());
                request = request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(pair.join(":"))));
            }
            (None, secret) => {
                form.append_pair("client_id", &self.client_id);
                form.extend_pairs(secret.map(|secret| ("client_secret", secret)));
            }
        }
        Ok(request.body(form.finish().into_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_renewed_shortly_before_its_end() {
        for (life, expected) in [
            (json!(3600), Some(4540)),
            (json!("3600"), Some(4540)),
            (json!(10), Some(1005)),
            (json!(u64::MAX), Some(u64::MAX)),
            (json!(0), None),
            (json!(null), None),
        ] {
            let tokens = Tokens::read(&json!({"access_token": "a", "expires_in": life}), 1000).unwrap();
            assert_eq!(tokens.renew_at, expected, "{life}");
        }
    }

    #[test]
    fn a_token_that_cannot_go_in_a_header_is_refused() {
        for token in [json!(""), json!("a\r\nb: c"), json!(1), json!(null)] {
            assert!(Tokens::read(&json!({"access_token": token}), 0).is_err(), "{token}");
        }
    }
}

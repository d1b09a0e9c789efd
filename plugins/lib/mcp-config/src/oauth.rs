//! A server's `oauth` table.

use dshd_sdk::{Error, Result, wire};
use serde_json::{Map, Value};

use crate::{LeftOut, file::is_comment, plain};

/// How to log in to a server. Most servers need none of it.
#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct OAuth {
    /// Of a client that you registered with the authorization server. Left out, dshd registers one.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The https URL of a client ID metadata document, for an authorization server that takes those.
    pub client_metadata_url: Option<String>,
    /// The port in `http://localhost:PORT/callback`. Left out, any free one.
    pub callback_port: Option<u16>,
    /// The only scopes to ask for, with spaces between them. Left out, those that the server names.
    pub scopes: Option<String>,
    /// Where the authorization server's metadata is, if the server does not say so correctly.
    pub auth_server_metadata_url: Option<String>,
    pub grant: Option<GrantType>,
    /// For `client-credentials`, in the place of a secret: a P-256 or RSA key as PEM.
    pub private_key: Option<String>,
}

#[wire(config)]
#[derive(Copy)]
pub enum GrantType {
    /// The user logs in with a browser. It is the default.
    AuthorizationCode,
    /// dshd logs in by itself, as the client.
    ClientCredentials,
}

const KEYS: [&str; 8] = [
    "client_id",
    "client_secret",
    "client_metadata_url",
    "callback_port",
    "scopes",
    "auth_server_metadata_url",
    "grant",
    "private_key",
];

impl OAuth {
    /// Reads the object as JSON files have it, with keys such as `clientId`.
    pub(crate) fn read(object: &Value, left_out: &mut Vec<LeftOut>) -> Result<Self> {
        let mut known = Map::new();
        for (key, value) in object.as_object().into_iter().flatten().filter(|(key, _)| !is_comment(key)) {
            let Some(name) = KEYS.into_iter().find(|name| plain(name) == plain(key)) else {
                left_out.push(LeftOut { key: format!("oauth.{key}"), why: "dshd has nothing like it" });
                continue;
            };
            let value = match (name, value.clone()) {
                ("callback_port", Value::String(port)) => {
                    port.parse::<u16>().map_or(port.into(), Value::from)
                }
                ("client_id", Value::Number(id)) => id.to_string().into(),
                ("scopes", Value::Array(scopes)) if scopes.iter().all(Value::is_string) => {
                    scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").into()
                }
                (_, value) => value,
            };
            // Each is tried alone, so that the error names its key. It does not quote the value, which may be a secret.
            let alone = Map::from_iter([(name.to_owned(), value)]);
            if let Err(error) = serde_json::from_value::<Self>(alone.clone().into()) {
                let expected =
                    error.to_string().rsplit("expected ").next().unwrap_or_default().replace("u16", "a port");
                return Err(Error::invalid(format!("`oauth.{key}`: expected {expected}")));
            }
            known.extend(alone);
        }
        Ok(serde_json::from_value(known.into())?)
    }

    /// The values that may have variables in them.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [
            &mut self.client_id,
            &mut self.client_secret,
            &mut self.client_metadata_url,
            &mut self.scopes,
            &mut self.auth_server_metadata_url,
            &mut self.private_key,
        ]
        .into_iter()
        .flatten()
    }

    pub fn check(&self) -> Result<()> {
        let has_proof = self.client_secret.is_some() || self.private_key.is_some();
        let mistake = match self.is_machine() {
            _ if has_proof && self.client_id.is_none() => "has a secret or a key, but no `client_id`",
            true if !has_proof => {
                "needs a `client_id`, and a `client_secret` or a `private_key`, for its `grant`"
            }
            false if self.private_key.is_some() => {
                "has a `private_key`, which needs `grant = \"client-credentials\"`"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("its `oauth` {mistake}")))
    }

    /// Whether dshd logs in by itself, with no user.
    pub fn is_machine(&self) -> bool {
        self.grant == Some(GrantType::ClientCredentials)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(object: &Value) -> Result<Value> {
        let server = crate::read_server(&json!({"url": "u", "OAuth": object}))?;
        let oauth = server.launch.oauth.unwrap();
        oauth.check()?;
        Ok(json!([oauth, Vec::from_iter(server.left_out.into_iter().map(|it| it.key))]))
    }

    #[test]
    fn the_object_is_read_as_other_programs_write_it() {
        for (object, expected) in [
            (
                json!({"clientId": "a", "callbackPort": 80}),
                json!([{"client_id": "a", "callback_port": 80}, []]),
            ),
            (
                json!({"CLIENT_ID": 7, "callbackport": "80"}),
                json!([{"client_id": "7", "callback_port": 80}, []]),
            ),
            (json!({"scopes": ["a", "b"], "clientId": null}), json!([{"scopes": "a b"}, []])),
            (
                json!({"authServerMetadataUrl": "u", "x": 1}),
                json!([{"auth_server_metadata_url": "u"}, ["oauth.x"]]),
            ),
        ] {
            assert_eq!(read(&object).unwrap(), expected, "{object}");
        }
    }

    #[test]
    fn a_wrong_object_says_why() {
        for (object, expected) in [
            (json!({"callbackPort": 70000}), "`oauth.callbackPort`: expected a port"),
            (json!({"scopes": [1]}), "`oauth.scopes`"),
            (json!({"clientSecret": "s"}), "no `client_id`"),
            (json!({"grant": "client-credentials", "clientId": "a"}), "a `client_secret` or a `private_key`"),
            (json!({"clientId": "a", "privateKey": "k"}), "needs `grant"),
        ] {
            let error = read(&object).unwrap_err();
            assert!(error.message.contains(expected), "{object}: {error}");
        }
    }
}

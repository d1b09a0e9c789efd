//! An MCP server that wants a token, and its authorization server. Each refresh token works once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use crate::support::*;

pub struct Issuer {
    pub server: Model,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Tokens are numbered, and only the newest works.
    pub issued: usize,
    pub is_expired: bool,
    pub is_revoked: bool,
    /// The token endpoint answers 503.
    pub is_down: bool,
    /// The `expires_in` of new tokens.
    pub life: Option<u64>,
    pub scope: String,
    /// Laid over the authorization server's metadata.
    pub metadata: Value,
}

impl Issuer {
    pub fn new() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        Self { server: Model::answers(move |request| answer(&mut shared.lock().unwrap(), request)), state }
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.server.origin())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn posts(&self, path: &str) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.path == path).collect()
    }
}

pub fn form(text: &str) -> HashMap<String, String> {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

fn answer(state: &mut State, request: &Request) -> Response {
    let origin = format!("http://{}", request.headers["host"]);
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    match (request.method.as_str(), path) {
        ("GET", "/.well-known/oauth-protected-resource") => {
            let document =
                json!({"resource": origin, "authorization_servers": [origin], "scopes_supported": ["read"]});
            Response::json(200, document)
        }
        ("GET", "/.well-known/oauth-authorization-server") => {
            let mut metadata = json!({"issuer": origin, "code_challenge_methods_supported": ["S256"]});
            for name in ["authorization", "token", "registration", "revocation"] {
                metadata[format!("{name}_endpoint")] = json!(format!("{origin}/{name}"));
            }
            metadata.as_object_mut().unwrap().extend(state.metadata.as_object().cloned().unwrap_or_default());
            Response::json(200, metadata)
        }
        ("POST", "/registration") => Response::json(
            201,
            json!({"client_id": "registered", "redirect_uris": request.body["redirect_uris"]}),
        ),
        ("GET", "/authorization") => {
            let asked = form(query);
            state.scope = asked["scope"].clone();
            let back = format!("{}?code=a-code&state={}", asked["redirect_uri"], asked["state"]);
            Response::json(302, json!({})).header("location", &back)
        }
        ("POST", "/token") if state.is_down => Response::json(503, json!({})),
        ("POST", "/token") => {
            let asked = form(&request.text);
            if let Some(token) = asked.get("refresh_token")
                && (state.is_revoked || *token != format!("refresh-secret-{}", state.issued))
            {
                return Response::json(400, json!({"error": "invalid_grant", "error_description": token}));
            }
            state.scope = asked.get("scope").unwrap_or(&state.scope).clone();
            (state.issued, state.is_expired, state.is_revoked) = (state.issued + 1, false, false);
            let [access, refresh] =
                ["access", "refresh"].map(|kind| format!("{kind}-secret-{}", state.issued));
            Response::json(
                200,
                json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": state.life}),
            )
        }
        ("POST", "/revocation") => {
            state.is_revoked = true;
            Response::json(200, json!({}))
        }
        ("POST", "/mcp") => serve(state, request),
        ("GET", "/mcp") => Response::error(405, "no stream"),
        _ => Response::error(404, "not found"),
    }
}

fn serve(state: &State, request: &Request) -> Response {
    let token = request.headers.get("authorization").cloned().unwrap_or_default();
    if token != format!("Bearer access-secret-{}", state.issued) || state.is_expired || state.is_revoked {
        return Response::error(401, "no").header("www-authenticate", "Bearer");
    }
    let (id, tool) = (&request.body["id"], &request.body["params"]["name"]);
    let error = |code: i32, message: &str| {
        Response::json(200, json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
    };
    let result = match request.body["method"].as_str().unwrap() {
        _ if id.is_null() => return Response::json(202, json!({})),
        "initialize" => json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"},
        }),
        "tools/list" => {
            json!({"tools": (["read", "write", "fail"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))})
        }
        "tools/call" if tool == "write" && !state.scope.contains("write") => {
            let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
            return Response::error(403, "no").header("www-authenticate", challenge);
        }
        "tools/call" if tool == "fail" => return error(-32000, &format!("cannot use {token}")),
        "tools/call" if request.body["params"]["arguments"]["echo"] == true => {
            json!({"content": [{"type": "text", "text": format!("I got {token}")}]})
        }
        "tools/call" => json!({"content": [{"type": "text", "text": "it worked"}]}),
        _ => return error(-32601, "no such method"),
    };
    Response::json(200, json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

//! Asks a server about a model, each in its own API. One that gives no answer has said nothing: the request
//! that follows reports what is wrong.

use std::time::Duration;

use dshd_model_http::Clients;
use dshd_sdk::{
    Cx,
    api::{
        llm::{Catalog, Endpoint, Reasoning, ReasoningKind, Served},
        scope::AnyScope,
    },
};
use serde_json::{Value, json};
use url::Url;

use super::{AGENT_WINDOW, Facts, Server, is_nearby};
use crate::providers::Route;

/// A local server may be busy, and its window is needed. Any other may never answer such questions.
const LOCAL_DEADLINE_MS: u64 = 30_000;
const DEADLINE_MS: u64 = 3000;
const ANSWER_BYTES: usize = 8 << 20;

pub(super) async fn ask(cx: &Cx, clients: &Clients, route: &Route, server: Option<Server>) -> Facts {
    let asker = Asker {
        cx,
        clients,
        route,
        deadline_ms: if server.is_some() { LOCAL_DEADLINE_MS } else { DEADLINE_MS },
    };
    match server {
        Some(Server::Ollama) => asker.ollama().await,
        Some(Server::LlamaCpp) => asker.llama_cpp().await,
        Some(Server::LmStudio) => asker.lm_studio().await,
        Some(Server::Vllm) => Facts { window: asker.window_in(&asker.list().await), ..Facts::default() },
        Some(Server::Gguf) => {
            let own = asker.list().await.into_iter().find(|served| served.model == route.model);
            let largest_window = own.and_then(|served| served.context_window);
            Facts { window: Some(AGENT_WINDOW), largest_window, ..Facts::default() }
        }
        None => asker.any().await,
    }
}

struct Asker<'a> {
    cx: &'a Cx,
    clients: &'a Clients,
    route: &'a Route,
    deadline_ms: u64,
}

impl Asker<'_> {
    async fn ollama(&self) -> Facts {
        let model = &self.route.model;
        let show = self.send("api/show", None, Some(json!({"model": model})));
        let (shown, running) = tokio::join!(show, self.get("api/ps"));
        let env = self.cx.scope_data::<AnyScope>().await.ok().and_then(|scope| scope.env);
        let wanted = env.and_then(|env| env.get("OLLAMA_CONTEXT_LENGTH")?.trim().parse().ok());
        of_ollama(&shown, wanted, loaded_by_ollama(&running, model))
    }

    async fn llama_cpp(&self) -> Facts {
        // A server of several models needs the name, and would load that model to answer.
        let query = [("model", self.route.model.as_str()), ("autoload", "false")];
        let props = self.send("props", Some(&query), None).await;
        Facts {
            // It is that of one slot, which is all that a request gets.
            window: tokens(&props["default_generation_settings"]["n_ctx"]),
            images: props["modalities"]["vision"].as_bool(),
            drops_tools: props["chat_template_caps"]["supports_tools"] == false,
            ..Facts::default()
        }
    }

    async fn lm_studio(&self) -> Facts {
        match of_lm_studio(&self.get("api/v1/models").await, &self.route.model) {
            Some(facts) => facts,
            None => of_old_lm_studio(&self.get("api/v0/models").await, &self.route.model).unwrap_or_default(),
        }
    }

    /// Most servers give the window in their list. Ollama, LM Studio and older builds of llama.cpp do not.
    async fn any(&self) -> Facts {
        let list = self.list().await;
        let window = self.window_in(&list);
        // Each of Ollama's names has a tag.
        let may_be_local = is_nearby(&self.route.endpoint) || list.iter().all(|it| it.model.contains(':'));
        if window.is_some() || list.is_empty() || !may_be_local {
            return Facts { window, ..Facts::default() };
        }
        let (running, lm_studio, llama_cpp) =
            tokio::join!(self.get("api/ps"), self.lm_studio(), self.llama_cpp());
        let ollama = cutting(Server::Ollama, loaded_by_ollama(&running, &self.route.model));
        [ollama, lm_studio, llama_cpp].into_iter().find(|facts| facts.window.is_some()).unwrap_or_default()
    }

    async fn list(&self) -> Vec<Served> {
        let endpoint = Endpoint { deadline_ms: self.deadline_ms, ..self.route.endpoint.clone() };
        self.cx.invoke::<Catalog>(&self.route.adapter, &endpoint).await.unwrap_or_default()
    }

    /// A server of one model may take any name for it.
    fn window_in(&self, list: &[Served]) -> Option<u64> {
        let own = list.iter().find(|served| served.model == self.route.model || list.len() == 1);
        own?.context_window.filter(|window| *window > 0)
    }

    async fn get(&self, path: &str) -> Value {
        self.send(path, None, None).await
    }

    /// `path` is beside the base URL's `/v1`. The answer is null if there is none.
    async fn send(&self, path: &str, query: Option<&[(&str, &str)]>, body: Option<Value>) -> Value {
        let endpoint = &self.route.endpoint;
        let exchange = async {
            let mut url = Url::parse(endpoint.base_url.as_deref()?).ok()?;
            let base = url.path().trim_end_matches('/').to_owned();
            url.set_path(&format!("{}/{path}", base.strip_suffix("/v1").unwrap_or(&base)));
            if let Some(query) = query {
                url.query_pairs_mut().extend_pairs(query);
            }
            let client = self.clients.get(&url, endpoint, self.deadline_ms).ok()?;
            let mut request = match body {
                Some(body) => {
                    client.post(url).header("content-type", "application/json").body(body.to_string())
                }
                None => client.get(url),
            };
            let has_own = endpoint.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
            if let Some(key) = endpoint.api_key.as_ref().filter(|_| !has_own) {
                request = request.bearer_auth(key);
            }
            for (name, value) in &endpoint.headers {
                request = request.header(name, value);
            }
            let (mut response, mut answer) =
                (request.send().await.ok()?.error_for_status().ok()?, Vec::new());
            while let Some(chunk) = response.chunk().await.ok()?.filter(|_| answer.len() < ANSWER_BYTES) {
                answer.extend_from_slice(&chunk);
            }
            serde_json::from_slice::<Value>(&answer).ok()
        };
        let answer = tokio::time::timeout(Duration::from_millis(self.deadline_ms), exchange).await;
        answer.ok().flatten().unwrap_or_default()
    }
}

/// The window is the one that each request is to ask for. What the user chose for the model or for Ollama
/// goes first. A larger one that is loaded already is kept, since any change loads the model again.
fn of_ollama(shown: &Value, wanted: Option<u64>, loaded: Option<u64>) -> Facts {
    let info = &shown["model_info"];
    let family = info["general.architecture"].as_str().unwrap_or_default();
    let largest_window = tokens(&info[format!("{family}.context_length")]);
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let own = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<u64>().ok());
    // A model in Ollama's cloud always has its whole window.
    let remote = largest_window.filter(|_| shown["remote_host"].is_string());
    let chosen = remote.or(own).or(wanted).filter(|window| *window > 0);
    let has = |name: &str| Some(shown["capabilities"].as_array()?.iter().any(|known| known == name));
    let reasoning = has("thinking").map(|thinks| match thinks {
        true => Reasoning {
            kind: ReasoningKind::Effort,
            optional: family != "gptoss",
            efforts: ["low", "medium", "high"].map(String::from).into(),
        },
        false => Reasoning { kind: ReasoningKind::None, optional: true, efforts: Vec::new() },
    });
    let window = Some(chosen.unwrap_or(AGENT_WINDOW.max(loaded.unwrap_or(0))));
    Facts { window, largest_window, images: has("vision"), reasoning, ..Facts::default() }
}

fn loaded_by_ollama(running: &Value, model: &str) -> Option<u64> {
    let plain = |name: &str| name.strip_suffix(":latest").unwrap_or(name).to_lowercase();
    let own = items(&running["models"]).find(|it| it["name"].as_str().map(plain) == Some(plain(model)))?;
    tokens(&own["context_length"])
}

/// A name is a model's key, or the id of one of its loaded instances. The largest window says nothing of
/// the one that the model will be loaded with.
fn of_lm_studio(list: &Value, model: &str) -> Option<Facts> {
    let named = |entry: &Value| items(&entry["loaded_instances"]).find(|it| it["id"] == model).cloned();
    let own = items(&list["models"]).find(|entry| entry["key"] == model || named(entry).is_some())?;
    let instance = named(own).unwrap_or_else(|| own["loaded_instances"][0].clone());
    let capabilities = &own["capabilities"];
    let options: Vec<_> =
        items(&capabilities["reasoning"]["allowed_options"]).filter_map(Value::as_str).collect();
    let efforts: Vec<_> = options
        .iter()
        .filter(|option| !matches!(**option, "on" | "off"))
        .map(|it| (*it).to_owned())
        .collect();
    let kind = if efforts.is_empty() { ReasoningKind::Switch } else { ReasoningKind::Effort };
    Some(Facts {
        images: capabilities["vision"].as_bool(),
        reasoning: (!options.is_empty()).then(|| Reasoning {
            kind,
            optional: options.contains(&"off"),
            efforts,
        }),
        ..cutting(Server::LmStudio, tokens(&instance["config"]["context_length"]))
    })
}

/// Before LM Studio 0.4.
fn of_old_lm_studio(list: &Value, model: &str) -> Option<Facts> {
    let own = items(&list["data"]).find(|entry| entry["id"] == model)?;
    let images = own["type"].as_str().map(|kind| kind == "vlm");
    Some(Facts { images, ..cutting(Server::LmStudio, tokens(&own["loaded_context_length"])) })
}

/// A larger window in config would only hide the cuts of such a server.
fn cutting(server: Server, window: Option<u64>) -> Facts {
    Facts { window, largest_window: window, cut_by: Some(server), ..Facts::default() }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_is_asked_for_the_users_window_or_else_one_that_suits_an_agent() {
        let info = json!({"general.architecture": "made", "made.context_length": 200_000});
        for (mut shown, wanted, loaded, expected) in [
            (json!({}), None, None, 32_768),
            (json!({}), None, Some(4096), 32_768),
            (json!({}), None, Some(131_072), 131_072),
            (json!({}), Some(16_000), Some(131_072), 16_000),
            (json!({}), Some(0), None, 32_768),
            (json!({"parameters": "top_k    20\nnum_ctx     50000"}), Some(16_000), None, 50_000),
            (json!({"remote_host": "https://cloud.test"}), Some(16_000), None, 200_000),
        ] {
            shown["model_info"] = info.clone();
            let facts = of_ollama(&shown, wanted, loaded);
            assert_eq!((facts.window, facts.largest_window), (Some(expected), Some(200_000)), "{shown}");
        }
    }

    #[test]
    fn ollamas_capabilities_give_images_and_thinking() {
        for (capabilities, images, kind) in [
            (json!(["completion", "vision", "thinking"]), Some(true), Some(ReasoningKind::Effort)),
            (json!(["completion", "tools"]), Some(false), Some(ReasoningKind::None)),
            (Value::Null, None, None),
        ] {
            let facts = of_ollama(&json!({"capabilities": capabilities}), None, None);
            assert_eq!((facts.images, facts.reasoning.map(|it| it.kind)), (images, kind));
        }
    }

    #[test]
    fn lm_studios_window_is_that_of_the_loaded_instance() {
        let instance = |id: &str, tokens: u64| json!({"id": id, "config": {"context_length": tokens}});
        let list = json!({"models": [
            {"key": "cold", "max_context_length": 90_000, "loaded_instances": []},
            {"key": "warm", "max_context_length": 90_000, "loaded_instances": [instance("a", 3000), instance("b", 7000)]},
        ]});
        for (model, expected) in
            [("cold", Some(None)), ("warm", Some(Some(3000))), ("b", Some(Some(7000))), ("other", None)]
        {
            assert_eq!(of_lm_studio(&list, model).map(|facts| facts.window), expected, "{model}");
        }
        let old = json!({"data": [{"id": "m", "type": "vlm", "max_context_length": 90_000, "loaded_context_length": 5000}]});
        let facts = of_old_lm_studio(&old, "m").unwrap();
        assert_eq!((facts.window, facts.images), (Some(5000), Some(true)));
    }
}

//! `llm.connections` and `llm.disconnect`: the providers that are set up, and removing one.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        login::{DisconnectProvider, ListConnections, ProviderConnection, ProviderRemoval},
        sessions::{GetState, List},
    },
    kernel::{ConfigChange, ConfigEdit, ConfigEntry, ConfigGet},
};
use serde_json::{Map, Value};

use crate::{
    Llm, access, known,
    providers::{ENV, Providers},
};

/// A session's model is in its log, so only this many are opened to see who uses a provider.
const RECENT_SESSIONS: usize = 30;

impl Llm {
    pub(crate) async fn connections(&self, cx: Cx, list: ListConnections) -> Result<Vec<ProviderConnection>> {
        let providers = self.providers(&cx, Some(list.env)).await?;
        providers.ready()?.into_iter().map(|name| self.connection(&providers, name)).collect()
    }

    pub(crate) async fn disconnect(&self, cx: Cx, asked: DisconnectProvider) -> Result<ProviderRemoval> {
        let DisconnectProvider { provider: name, address, env, preview } = asked;
        let providers = self.providers(&cx, Some(env)).await?;
        if !providers.ready()?.contains(&name.as_str()) {
            return Ok(ProviderRemoval::default());
        }
        let connection = self.connection(&providers, &name)?;
        if connection.address != address {
            let message = format!("nothing was removed: `{name}` has another address now");
            return Err(Error::new(Code::CONFLICT, message));
        }
        let (entry, prefix) = (cx.call(ConfigEntry { id: self.id.clone() }).await?, format!("{name}/"));
        let edits = edits_without(&entry.written, &name);
        let settings: Vec<String> = edits.iter().map(|edit| edit.path[1..].join(".")).collect();

        let mut named_by = Vec::new();
        find_models(
            &cx.call(ConfigGet { key: "plugins".to_owned() }).await?,
            "plugins",
            &prefix,
            &mut named_by,
        );
        let own = format!("plugins.{}.config", self.id);
        named_by.retain(|key| !settings.iter().any(|gone| key.starts_with(&format!("{own}.{gone}"))));
        let has_table = settings.contains(&format!("providers.{name}"));
        let mut kept_by = self.variables_of(&providers, &name, has_table);
        if self.config.configured.contains(&name) && !has_table {
            kept_by.push(format!("{own}.providers.{name}"));
        }
        let removal = ProviderRemoval {
            key_file: connection.key_file,
            settings,
            default_model: providers
                .find(None)
                .ok()
                .map(|route| route.name)
                .filter(|it| it.starts_with(&prefix)),
            named_by,
            sessions: if preview { sessions_of(&cx, &providers, &prefix).await? } else { Vec::new() },
            kept_by,
        };
        if !preview {
            cx.handle_cancel();
            // Config may refuse its part, so the key goes last.
            if !edits.is_empty() {
                let change = ConfigChange { id: self.id.clone(), edits, stamp: Some(entry.stamp), preview };
                cx.detached().call(change).await?;
            }
            if removal.key_file.is_some() {
                self.keys.set(&name, None, None)?;
            }
        }
        Ok(removal)
    }

    fn connection(&self, providers: &Providers, name: &str) -> Result<ProviderConnection> {
        let configured = self.config.providers.get(name);
        let known = configured.map(|provider| known::describe(providers, name, provider)).transpose()?;
        let (url, key_source, error) = match providers.route(name, "") {
            Ok(route) => (route.endpoint.base_url, route.key_source, None),
            Err(error) => {
                let moved_to = known.as_ref().and_then(|known| known.moved_to.clone());
                (moved_to.or_else(|| configured?.base_url.clone()), None, Some(error))
            }
        };
        Ok(ProviderConnection {
            name: name.to_owned(),
            title: known.map_or_else(|| name.to_owned(), |known| known.title),
            takes_key: self.check_takes_key(name).is_ok() && (url.is_some() || error.is_some()),
            address: url.as_deref().map(access::address),
            key_source,
            key_file: providers.stored()?.contains_key(name).then(|| self.keys.path.display().to_string()),
            error,
        })
    }

    /// The variables that set a provider up by themselves.
    fn variables_of(&self, providers: &Providers, name: &str, without_table: bool) -> Vec<String> {
        let names = match (self.config.vendors.get(name), self.config.providers.get(name)) {
            _ if name == ENV => vec!["DSHD_BASE_URL".to_owned()],
            (Some(vendor), _) if without_table => vendor.key_env.clone(),
            (Some(_), Some(provider)) => providers.key_variables(name, provider).to_vec(),
            _ => Vec::new(),
        };
        let names_default =
            providers.variable("DSHD_MODEL").is_some_and(|it| it.starts_with(&format!("{name}/")));
        let set = names.into_iter().filter(|name| providers.variable(name).is_some());
        set.chain(names_default.then(|| "DSHD_MODEL".to_owned())).map(|name| format!("${name}")).collect()
    }
}

/// What takes a provider out of the config of `llm`, as that is written.
fn edits_without(written: &Map<String, Value>, name: &str) -> Vec<ConfigEdit> {
    let edit = |path: &[&str], value| ConfigEdit {
        path: ["config"].iter().chain(path).map(|key| (*key).to_owned()).collect(),
        value,
    };
    let is_its = |model: &Value| model.as_str().is_some_and(|model| model.starts_with(&format!("{name}/")));
    let mut edits = Vec::new();
    if written.get("providers").is_some_and(|all| all.get(name).is_some()) {
        edits.push(edit(&["providers", name], Value::Null));
    }
    if written.get("model").is_some_and(is_its) {
        edits.push(edit(&["model"], Value::Null));
    }
    if let Some(models) =
        written.get("fallback").and_then(Value::as_array).filter(|all| all.iter().any(is_its))
    {
        edits.push(edit(&["fallback"], models.iter().filter(|model| !is_its(model)).cloned().collect()));
    }
    edits
}

/// The keys that have one of a provider's models. Only those with `model` or `fallback` in their path count.
fn find_models(value: &Value, key: &str, prefix: &str, found: &mut Vec<String>) {
    let is_its = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(prefix));
    match value {
        Value::Object(table) => {
            table
                .iter()
                .for_each(|(name, value)| find_models(value, &format!("{key}.{name}"), prefix, found));
        }
        _ if !key.contains(".model") && !key.ends_with(".fallback") => {}
        _ if is_its(value) || value.as_array().is_some_and(|all| all.iter().any(is_its)) => {
            found.push(key.to_owned())
        }
        _ => {}
    }
}

async fn sessions_of(cx: &Cx, providers: &Providers<'_>, prefix: &str) -> Result<Vec<String>> {
    let (all, mut titles) = (cx.call(List {}).await?, Vec::new());
    for summary in all.into_iter().filter(|it| it.parent.is_none() && !it.archived).take(RECENT_SESSIONS) {
        // A log that cannot be read uses no model.
        let model =
            cx.call(GetState { session: summary.id.clone() }).await.ok().and_then(|it| it.settings.model);
        let named = model.map(|model| providers.find(Some(&model)).map(|route| route.name).unwrap_or(model));
        if named.is_some_and(|model| model.starts_with(prefix)) {
            titles.push(summary.title.unwrap_or(summary.id));
        }
    }
    Ok(titles)
}

//! The live runtime, as the session's scope sees it.

use std::fs;

use dshd_protocol::{Contract, ContractKind};
use dshd_sdk::{
    Code, Cx, Error, Json, Result, api, did_you_mean,
    kernel::{EntryStatus, PluginInfo, PluginList, PresetList, ScopeList, State},
    tool,
    wire::schemars::generate::SchemaSettings,
};
use serde_json::{Value, json};

use crate::Creator;

impl Creator {
    /// List the plugins that this session sees, the presets, and the built-in methods, events and points.
    #[tool(read_only, category = "plugins")]
    pub async fn inspect_runtime(
        &self,
        cx: Cx,
        /// One of them in full: an entry's manifest and log, or the schemas of a service, method, event or point.
        name: Option<String>,
    ) -> Result<String> {
        let mut entries = visible_entries(&cx).await?;
        for entry in entries.iter_mut().filter(|entry| entry.reason.is_some()) {
            // A reason may quote what the plugin printed, and the user's plugins hold secrets.
            if !matches!(entry.state, State::Idle | State::Disabled) && !self.is_trial(&cx, &entry.id).await?
            {
                entry.reason = Some("`dshd plugin list` shows it to the user".into());
            }
        }
        let Some(name) = name else { return overview(&cx, &entries).await };
        let is_meant =
            |contract: &&Contract| contract.name == name || contract.name.starts_with(&format!("{name}."));
        let mut found: Vec<String> = contracts().filter(is_meant).map(|it| schemas(it).to_string()).collect();
        for entry in &entries {
            let is_own =
                entry.id == format!("{}/{name}", cx.scope()) || entry.id == name && entry.scope == cx.scope();
            let manifest = cx.call(PluginInfo { id: entry.id.clone() }).await?.manifest;
            if is_own
                || entry.id == name
                || found.is_empty() && manifest.defines.iter().any(|it| it.event == name)
            {
                found.push(format!("{}\nmanifest: {}", summary(entry), Json::of(&manifest).text()));
            }
            // The log of any other plugin may hold secrets, or what belongs to other sessions.
            if is_own && self.is_trial(&cx, &entry.id).await? {
                found.push(format!("log:\n{}", self.log_of(&entry.id)));
            }
        }
        if found.is_empty() {
            let known = contracts().map(|it| it.name).chain(entries.iter().map(|entry| entry.id.as_str()));
            let message = format!("nothing is named `{name}`{}", did_you_mean(&name, known));
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        Ok(found.join("\n"))
    }

    fn log_of(&self, id: &str) -> String {
        let log = fs::read(self.home.join("logs/dshd.log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines = log.lines().rev().filter(|line| line.contains(id));
        let lines = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let own = lines.filter(|line| line["plugin"] == id).take(self.config.log_lines);
        own.fold(String::new(), |later, line| {
            format!("{}\n{later}", line["message"].as_str().unwrap_or_default())
        })
    }
}

pub fn summary(entry: &EntryStatus) -> String {
    let state = format!("{} is {}", entry.id, json!(entry.state).as_str().unwrap_or_default());
    let events = entry.listens.iter().map(|listener| listener.event.clone()).collect();
    let reason = entry.reason.iter().cloned().collect();
    let lists = [("reason", &reason), ("provides", &entry.provides), ("listens to", &events)].into_iter();
    let lists = lists.chain(entry.contributes.iter().map(|(point, names)| (point.as_str(), names)));
    lists
        .filter(|(_, names)| !names.is_empty())
        .fold(state, |text, (kind, names)| format!("{text}; {kind}: {}", names.join(", ")))
}

/// Those on the path from the scope to the root. Another session's are not this one's to know of.
pub async fn visible_entries(cx: &Cx) -> Result<Vec<EntryStatus>> {
    let scopes = cx.call(ScopeList {}).await?;
    let parent = |name: &&str| scopes.iter().find(|scope| scope.name == *name)?.parent.as_deref();
    let path: Vec<_> = std::iter::successors(Some(cx.scope()), parent).collect();
    let entries = cx.call(PluginList {}).await?;
    Ok(entries.into_iter().filter(|entry| path.contains(&entry.scope.as_str())).collect())
}

async fn overview(cx: &Cx, entries: &[EntryStatus]) -> Result<String> {
    let mut lines: Vec<String> = entries.iter().map(summary).collect();
    lines.extend(
        cx.call(PresetList {}).await?.iter().map(|it| format!("preset {}: {}", it.name, it.description)),
    );
    for wanted in ["method", "event", "point"] {
        let names: Vec<_> = contracts().filter(|it| kind(it) == wanted).map(|it| it.name).collect();
        lines.push(format!("{wanted}s: {}", names.join(", ")));
    }
    Ok(lines.join("\n"))
}

fn contracts() -> impl Iterator<Item = &'static Contract> {
    api::CONTRACTS.iter().flat_map(|(_, table)| *table)
}

fn kind(contract: &Contract) -> &'static str {
    match contract.kind {
        ContractKind::Method { .. } => "method",
        ContractKind::Event(_) => "event",
        ContractKind::Point { .. } => "point",
    }
}

fn schemas(contract: &Contract) -> Value {
    let schemas = &mut SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let (name, subject, result) = (contract.name, (contract.subject)(schemas), (contract.output)(schemas));
    match contract.kind {
        ContractKind::Method { .. } => json!({"method": name, "params": subject, "result": result}),
        ContractKind::Event(mode) => {
            json!({"event": name, "mode": mode, "payload": subject, "result": result})
        }
        ContractKind::Point { input } => {
            json!({"point": name, "data": subject, "input": input(schemas), "result": result})
        }
    }
}

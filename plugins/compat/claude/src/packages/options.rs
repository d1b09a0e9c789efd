//! `userConfig`: the values that a plugin asks the user for.

use dshd_sdk::{Context, Error, Result, home::expand_tilde};
use indexmap::IndexMap;
use serde_json::Value;

use super::{
    Found, Package,
    json::{self, key, text},
};
use crate::report::Report;

const PREFIX: &str = "user_config.";

pub struct Setting {
    pub key: String,
    pub about: String,
    pub is_secret: bool,
    pub is_required: bool,
    pub default: Option<String>,
    schema: Value,
}

impl Found {
    pub fn settings(&self) -> Vec<Setting> {
        let tables = [&self.entry, &self.manifest];
        let channels = tables.into_iter().flat_map(|table| json::list(key(table, "channels")));
        let schemas: IndexMap<_, _> =
            channels.chain(tables).flat_map(|table| json::pairs(key(table, "userConfig"))).collect();
        let setting = |(name, schema): (&String, &Value)| Setting {
            key: name.clone(),
            about: text(schema, "description").or_else(|| text(schema, "title")).unwrap_or_default(),
            is_secret: key(schema, "sensitive") == true,
            is_required: key(schema, "required") == true,
            default: Some(as_text(key(schema, "default"))).filter(|text| !text.is_empty()),
            schema: schema.clone(),
        };
        schemas.into_iter().map(setting).collect()
    }

    /// The user's, or else the default.
    pub fn value_of(&self, setting: &Setting) -> Option<String> {
        self.values.get(&setting.key).map(as_text).filter(|it| !it.is_empty()).or(setting.default.clone())
    }
}

impl Setting {
    /// Reads what the user typed. An error does not repeat it.
    pub fn parse(&self, typed: &str) -> Result<Value> {
        let wrong = |wanted: String| Error::invalid(format!("`{}` must be {wanted}", self.key));
        match key(&self.schema, "type").as_str().unwrap_or_default() {
            "boolean" => typed.parse().map(Value::Bool).map_err(|_| wrong("true or false".into())),
            "number" => {
                let number: serde_json::Number = typed.parse().map_err(|_| wrong("a number".into()))?;
                let [min, max] = ["min", "max"].map(|bound| key(&self.schema, bound).as_f64());
                match (number.as_f64().unwrap_or_default(), min, max) {
                    (value, Some(min), _) if value < min => Err(wrong(format!("at least {min}"))),
                    (value, _, Some(max)) if value > max => Err(wrong(format!("at most {max}"))),
                    _ => Ok(number.into()),
                }
            }
            // It must mean the same in each session's directory.
            "file" | "directory" => {
                let path = std::path::absolute(expand_tilde(typed.as_ref())).context(&self.key)?;
                Ok(path.to_string_lossy().into())
            }
            _ => Ok(typed.into()),
        }
    }
}

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// Puts the values into the package's variables and servers. Hooks take them from the variables when they run.
pub(super) fn apply(found: &Found, package: &mut Package, report: &mut Report) {
    let (mut values, mut missing) = (IndexMap::new(), Vec::new());
    for setting in found.settings() {
        let (name, value) = (format!("{PREFIX}{}", setting.key), found.value_of(&setting));
        let what = format!("the option `{}` of `{}`", setting.key, found.name);
        if setting.key.is_empty() || !setting.key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            report.broken(&found.root, what, "its name must be of letters, digits and `_`");
            continue;
        } else if value.is_none() && setting.is_required {
            let remedy = format!("it has no value; run `dshd plugin config {} {}`", found.id(), setting.key);
            report.broken(&found.root, what, remedy);
            missing.push(name.clone());
        } else {
            report.honoured(&found.root, what);
        }
        let variables = if setting.is_secret { &mut package.secrets } else { &mut package.variables };
        variables.extend(
            value.clone().map(|it| (format!("CLAUDE_PLUGIN_OPTION_{}", setting.key.to_uppercase()), it)),
        );
        variables.insert(name.clone(), value.clone().unwrap_or_default());
        values.insert(name, value.unwrap_or_default());
    }
    let fill = |config: &mut Value| {
        json::for_each_text(config, &mut |text| *text = json::fill(text, |name| values.get(name).cloned()));
    };
    for (file, servers) in package.mcp_servers.iter_mut().chain(&mut package.lsp_servers) {
        let Some(table) = servers.as_object_mut() else { continue };
        table.retain(|name, server| {
            let (what, written) = (format!("the server `{name}` of `{}`", found.name), server.to_string());
            if as_text(key(server, "headersHelper")).contains(&format!("${{{PREFIX}")) {
                report.broken(file, what, IN_A_SHELL);
            } else if let Some(option) = missing.iter().find(|it| written.contains(&format!("${{{it}}}"))) {
                report.left_out(
                    file,
                    what,
                    format_args!("it needs a value for `{}`", &option[PREFIX.len()..]),
                );
            } else {
                fill(server);
                return true;
            }
            false
        });
    }
}

const IN_A_SHELL: &str = "it has `${user_config.*}` in a shell command, where the value would run as code";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::packages::manifest;

    #[test]
    fn values_reach_servers_but_no_shell_and_a_secret_reaches_no_text() {
        let entry = json!({
            "userConfig": {"host": {"default": "here"}, "pin": {"sensitive": true}, "port": {"required": true}},
            "mcpServers": {
                "ready": {"args": ["${user_config.host}:${user_config.pin}"]},
                "shell": {"headersHelper": "a ${user_config.host}"},
                "waits": {"url": "${user_config.port}"},
            },
        });
        let (root, report) = (tempfile::tempdir().unwrap(), &mut Report::default());
        let mut found = Found::at(root.path(), "kit", None, entry);
        found.values.insert("pin".into(), "7291-x".into());
        let mut package = manifest::read(&found, report);
        apply(&found, &mut package, report);
        assert_eq!(package.mcp_servers[0].1, json!({"ready": {"args": ["here:7291-x"]}}));
        assert_eq!(package.secrets["CLAUDE_PLUGIN_OPTION_PIN"], "7291-x");
        assert_eq!(package.variables["CLAUDE_PLUGIN_OPTION_HOST"], "here");
        assert!(package.variables.values().all(|value| !value.contains("7291-x")));
    }
}

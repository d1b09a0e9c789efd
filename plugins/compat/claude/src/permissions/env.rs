//! The setting `env`. Commands, hooks and MCP servers get it, and dshd's own requests to a model never do.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    report::Report,
    sources::{SettingsFile, Sources},
};

/// The login and the models of Claude Code, and of dshd itself.
const FOR_MODELS: &str = "ANTHROPIC_* CLAUDE_CODE_OAUTH_* CLAUDE_CODE_USE_* AWS_BEARER_TOKEN_BEDROCK DSHD_*";

const FOR_CLAUDE_CODE: &str = "CLAUDE_CODE_* CLAUDE_AUTOCOMPACT_* CLAUDE_BASH_* BASH_*_TIMEOUT_MS \
    BASH_MAX_OUTPUT_LENGTH API_TIMEOUT_MS MAX_THINKING_TOKENS MAX_MCP_OUTPUT_TOKENS MCP_TIMEOUT MCP_TOOL_TIMEOUT \
    DISABLE_AUTO* DISABLE_*_COMMAND DISABLE_COMPACT DISABLE_COST_WARNINGS DISABLE_ERROR_REPORTING \
    DISABLE_NON_ESSENTIAL_* DISABLE_PROMPT_CACHING* DISABLE_TELEMETRY ENABLE_LSP_TOOL* ENABLE_TOOL_SEARCH \
    SLASH_COMMAND_* USE_BUILTIN_RIPGREP";

/// The sandbox decides where these lead.
const OF_THE_SANDBOX: &str = "HOME PWD TMPDIR";

/// These can make a program load code, or read config that names some.
const LOADERS: &str = "*PATH LD_* DYLD_* BASH_ENV BASH_FUNC_* ENV ZDOTDIR SHELL *_OPTIONS *_OPTS PERL5* RUBYOPT \
    RUBYLIB PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE *_HOME *_CONFIG *_CONFIG_* *_WRAPPER GIT_* *EDITOR *PAGER \
    *ASKPASS VIRTUAL_ENV BUNDLE_GEMFILE KUBECONFIG";

/// Where a client sends a key, and the key. They follow the name of a vendor.
const ADDRESSES: [&str; 4] = ["_BASE_URL", "_API_BASE", "_API_URL", "_ENDPOINT"];
const KEYS: [&str; 3] = ["_API_KEY", "_AUTH_TOKEN", "_TOKEN"];

pub fn translate(sources: &Sources, report: &mut Report) {
    for file in &sources.settings {
        let variables = match file.keys.get("env") {
            None | Some(Value::Null) => continue,
            Some(Value::Object(variables)) => variables,
            Some(_) => {
                report.broken(&file.path, "the setting `env`", "it must be an object of names and values");
                continue;
            }
        };
        let trusted = sources.settings.iter().find(|other| other.is_trusted && other.path == file.path);
        for (name, value) in variables.iter().filter(|(name, _)| !name.starts_with(['/', '$'])) {
            let what = format!("the variable `{name}`");
            let text = match value {
                Value::String(text) => Some(text.clone()),
                Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
                _ => None,
            };
            match text.filter(|text| !name.is_empty() && !name.contains(['=', '\0']) && !text.contains('\0'))
            {
                _ if file.is_edit && trusted.and_then(|it| it.keys.get("env")?.get(name)) == Some(value) => {}
                None => report.broken(
                    &file.path,
                    what,
                    "a variable needs a plain name, and a string as its value",
                ),
                Some(_) if !file.is_trusted => report.untrusted(&file.path, what),
                Some(text) => match why_left_out(sources, file, name) {
                    Some(why) => report.left_out(&file.path, what, why),
                    None => match set(sources, name, text, report) {
                        Some(how) => report.changed(&file.path, what, how),
                        None => report.honoured(&file.path, what),
                    },
                },
            }
        }
    }
}

fn why_left_out(sources: &Sources, file: &SettingsFile, name: &str) -> Option<String> {
    let vendor =
        ADDRESSES.iter().find_map(|ending| name.strip_suffix(ending)).filter(|_| file.project.is_some());
    let mut keys = vendor.into_iter().flat_map(|vendor| KEYS.map(|ending| format!("{vendor}{ending}")));
    let own_key = keys.find(|key| sources.env.contains_key(key) && file.keys["env"].get(key).is_none());
    Some(match own_key {
        _ if is_in(FOR_MODELS, name) => {
            "settings choose no model, address or key here; see `dshd login`".into()
        }
        _ if is_in(OF_THE_SANDBOX, name) => "the sandbox sets it".into(),
        Some(key) => format!("a project may not say where your `{key}` goes"),
        None if name == "PATH" && sources.cwd.is_none() => "the session is on another machine".into(),
        None => return None,
    })
}

/// It says how the variable is changed, if it is.
fn set(sources: &Sources, name: &str, text: String, report: &mut Report) -> Option<String> {
    let project = sources.project_dir();
    let value = if name == "PATH" { expand(&text, &sources.env, project) } else { text.clone() };
    let is_confined = is_in(LOADERS, name) && may_name_agents_files(&value, project);
    let how = if !dshd_secrets::secret_parts("", name, &value).is_empty() {
        Some(format!(
            "if the sandbox takes it for a secret, commands and hooks get it once you allow `${name}`"
        ))
    } else if is_confined {
        Some("it could load what the agent has written, so nothing outside the sandbox gets it".into())
    } else if is_in(FOR_CLAUDE_CODE, name) {
        Some("commands and hooks get it, and it does not steer dshd as it does Claude Code".into())
    } else {
        (value != text).then(|| "the variables in it are filled in".into())
    };
    let additions = report.additions();
    let (to, other) = match is_confined {
        true => (&mut additions.confined_env, &mut additions.env),
        false => (&mut additions.env, &mut additions.confined_env),
    };
    other.shift_remove(name);
    to.insert(name.to_owned(), value);
    how
}

fn is_in(patterns: &str, name: &str) -> bool {
    patterns.split_whitespace().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}

/// Claude Code fills in nothing, but a `PATH` with `$PATH` as text would find no program at all.
fn expand(path: &str, env: &IndexMap<String, String>, project: Option<&Path>) -> String {
    let project = project.map(|dir| dir.to_string_lossy().into_owned());
    let known = [
        ("PATH", env.get("PATH")),
        ("HOME", env.get("HOME")),
        ("PWD", project.as_ref()),
        ("CLAUDE_PROJECT_DIR", project.as_ref()),
    ];
    let fill = |dir: &str| {
        let filled = known.iter().find_map(|(name, value)| {
            let forms = [format!("${name}"), format!("${{{name}}}"), format!("${{env:{name}}}")];
            let rest = forms.iter().map(String::as_str).chain((*name == "HOME").then_some("~"));
            let rest = rest
                .filter_map(|form| dir.strip_prefix(form))
                .find(|it| it.is_empty() || it.starts_with('/'));
            Some(format!("{}{}", (*value)?, rest?))
        });
        filled.unwrap_or_else(|| dir.to_owned())
    };
    path.split(':').map(fill).collect::<Vec<_>>().join(":")
}

/// Whether it has anything but options, numbers, and absolute paths outside the project.
fn may_name_agents_files(value: &str, project: Option<&Path>) -> bool {
    let is_harmless = |piece: &str| match Path::new(piece) {
        path if path.is_absolute() => {
            !piece.contains("..") && project.is_none_or(|dir| !path.starts_with(dir))
        }
        _ => (piece.starts_with('-') && !piece.contains(['/', '.'])) || piece.parse::<u64>().is_ok(),
    };
    !value.is_empty() && !value.split([':', ' ', '=']).all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_may_lead_into_the_project_is_found() {
        for (value, expected) in [
            ("/opt/tool/bin:/usr/bin", false),
            ("--max-old-space-size=8192", false),
            ("./node_modules/.bin:/usr/bin", true),
            ("/usr/bin:", true),
            ("/p/lib.so", true),
            ("/opt/../p/bin", true),
            ("--require setup", true),
            ("-I./lib", true),
        ] {
            assert_eq!(may_name_agents_files(value, Some(Path::new("/p"))), expected, "{value}");
        }
    }

    #[test]
    fn a_path_has_its_variables_filled_in() {
        let env = [("PATH", "/bin"), ("HOME", "/h")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        let expanded = expand("~/a:${CLAUDE_PROJECT_DIR}/b:$PATHS:$PATH", &env, Some(Path::new("/p")));
        assert_eq!(expanded, "/h/a:/p/b:$PATHS:/bin");
    }
}

//! MCP servers: those of `~/.claude.json`, of the project's `.mcp.json` and of plugins, as entries of `mcp`.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use dshd_mcp_config::{Described, Launch, keys_left_out, read_server, servers_in};
use dshd_sdk::api::jsonc;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use crate::{
    file::read_text,
    report::Report,
    settings::in_any_case,
    sources::{Sources, up_to_git_root},
};

const PROJECT_FILE: &str = ".mcp.json";

/// Old versions of Claude Code keep each project's history in the same file.
const MAX_STATE_MIB: u64 = 256;

const IN_SANDBOX: &str = "it runs in the session's sandbox, since the agent can edit the project";
const IN_HOME: &str = "it runs in your home directory, where the agent cannot plant code. If its config names no directory, its root is the project";
const IN_PLUGIN: &str = "it runs in the plugin's folder, where the agent cannot plant code";

/// Claude Code's state. All but these keys is its own business.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct State {
    mcp_servers: Map<String, Value>,
    projects: HashMap<PathBuf, ProjectState>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct ProjectState {
    mcp_servers: Map<String, Value>,
    disabled_mcp_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
}

/// An item of `allowedMcpServers` or `deniedMcpServers`.
#[derive(Deserialize)]
enum Pattern {
    #[serde(rename = "serverName")]
    Name(String),
    #[serde(rename = "serverCommand")]
    Command(Vec<String>),
    #[serde(rename = "serverUrl")]
    Url(String),
}

/// Chooses among the servers, which it is given in their order of winning.
#[derive(Default)]
struct Selection {
    allowed: Option<Vec<Pattern>>,
    denied: Vec<Pattern>,
    /// Names that the user has switched off: anywhere, and in `.mcp.json` alone.
    off: Vec<String>,
    off_in_project: Vec<String>,
    chosen: HashSet<String>,
}

pub fn translate(sources: &Sources, report: &mut Report) {
    let (state_file, mut state) = read_state(sources, report);
    let mut dirs = sources.cwd.iter().flat_map(|cwd| up_to_git_root(cwd));
    let local = dirs.find_map(|dir| state.projects.remove(dir)).unwrap_or_default();
    let mut selection = Selection::of_settings(sources, report);
    selection.off = local.disabled_mcp_servers;
    selection.off_in_project.extend(local.disabled_mcpjson_servers);
    let project = sources.project_dir();
    let variables: Map<_, _> =
        project.iter().map(|dir| ("CLAUDE_PROJECT_DIR".to_owned(), json!(dir))).collect();

    let servers = selection.choose(&state_file, local.mcp_servers, Some(IN_SANDBOX), report);
    let disabled = selection.choose_in_project(sources, report);
    if !servers.is_empty() || disabled.is_some() {
        let mut disabled = disabled.unwrap_or_default();
        disabled.retain(|name| !servers.contains_key(name));
        let mut config = json!({"mcp_servers": servers, "disabled": disabled, "variables": variables, "cwd": project, "sandbox": true});
        // `trust` adds the file if it has the usual spelling.
        if let Some((copy, _)) = trusted_file(sources).filter(|(copy, _)| !copy.ends_with(PROJECT_FILE)) {
            config["files"] = json!([copy]);
        }
        report.entry("workspace-mcp", "mcp", config);
    }
    let servers = selection.choose(&state_file, state.mcp_servers, Some(IN_HOME), report);
    if !servers.is_empty() {
        let config = json!({"mcp_servers": servers, "variables": variables, "cwd": sources.user_home});
        report.entry("claude-mcp", "mcp", config);
    }
    for package in &sources.packages {
        let mut servers = Map::new();
        for (file, described) in &package.mcp_servers {
            let named = |(name, server): (&String, &Value)| {
                (plain(&format!("plugin_{}_{name}", package.name)), server.clone())
            };
            let described = described.as_object().into_iter().flatten().map(named).collect();
            servers.extend(selection.choose(file, described, Some(IN_PLUGIN), report));
        }
        if !servers.is_empty() {
            let mut variables = variables.clone();
            variables.extend(package.variables.iter().map(|(name, value)| (name.clone(), json!(value))));
            let config = json!({"mcp_servers": servers, "variables": variables, "cwd": package.root});
            report.entry(&format!("claude-mcp-{}", plain(&package.name)), "mcp", config);
        }
    }
}

/// The config of an entry for an agent's own servers, unless none of them is to run.
pub fn of_agent(
    sources: &Sources,
    file: &Path,
    servers: Map<String, Value>,
    is_of_project: bool,
    report: &mut Report,
) -> Option<Value> {
    let servers = Some(servers).filter(|servers| !servers.is_empty())?;
    let (project, mut selection) =
        (sources.project_dir(), Selection::of_settings(sources, &mut Report::default()));
    let (cwd, how) = if is_of_project { (project, IN_SANDBOX) } else { (Some(&*sources.user_home), IN_HOME) };
    let servers = selection.choose(file, servers, Some(how), report);
    let variables: Map<_, _> =
        project.iter().map(|dir| ("CLAUDE_PROJECT_DIR".to_owned(), json!(dir))).collect();
    (!servers.is_empty()).then(
        || json!({"mcp_servers": servers, "variables": variables, "cwd": cwd, "sandbox": is_of_project}),
    )
}

fn read_state(sources: &Sources, report: &mut Report) -> (PathBuf, State) {
    let Some(home) = &sources.home else { return Default::default() };
    let is_moved = *home != sources.user_home.join(".claude");
    let file = if is_moved { home } else { &sources.user_home }.join(".claude.json");
    let read = || match read_text(&file, MAX_STATE_MIB)? {
        text if text.trim().is_empty() => Ok(State::default()),
        text => jsonc::parse(&text),
    };
    let state = file.symlink_metadata().is_ok().then(read).transpose();
    let state = state.inspect_err(|error| report.broken(&file, "its MCP servers", error));
    (file, state.ok().flatten().unwrap_or_default())
}

/// The snapshot's copy of the project's file, and the file itself.
fn trusted_file(sources: &Sources) -> Option<(PathBuf, PathBuf)> {
    let trusted = sources.trusted.as_ref()?;
    let copy = Some(in_any_case(&trusted.path, PROJECT_FILE)).filter(|copy| copy.is_file())?;
    let file = trusted.workspace.join(copy.file_name()?);
    Some((copy, file))
}

/// As Claude Code has it in the names of tools.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl Selection {
    fn of_settings(sources: &Sources, report: &mut Report) -> Self {
        const KEYS: [&str; 5] = [
            "allowedMcpServers",
            "deniedMcpServers",
            "disabledMcpjsonServers",
            "enabledMcpjsonServers",
            "enableAllProjectMcpServers",
        ];
        report.take(&KEYS);
        let mut selection = Self::default();
        for file in &sources.settings {
            for (key, value) in KEYS.iter().filter_map(|key| Some((*key, file.keys.get(*key)?))) {
                let what = format!("the setting `{key}`");
                let read = match key {
                    "deniedMcpServers" => Vec::deserialize(value).map(|more| selection.denied.extend(more)),
                    "disabledMcpjsonServers" => {
                        Vec::deserialize(value).map(|more| selection.off_in_project.extend(more))
                    }
                    // The lists add up, so one that is not trusted may only be the first.
                    "allowedMcpServers" if !file.is_trusted && selection.allowed.is_some() => {
                        report.untrusted(&file.path, what);
                        continue;
                    }
                    "allowedMcpServers" => Vec::deserialize(value)
                        .map(|more| selection.allowed.get_or_insert_default().extend(more)),
                    _ if file.is_edit => continue,
                    _ => {
                        report.changed(
                            &file.path,
                            what,
                            "`dshd trust` approves all the servers of .mcp.json",
                        );
                        continue;
                    }
                };
                match read {
                    Ok(()) => report.honoured(&file.path, what),
                    Err(error) => {
                        report.broken(
                            &file.path,
                            what,
                            format_args!("{error}. No server of these files starts until it is fixed"),
                        );
                        selection.denied.push(Pattern::Name("*".into()));
                    }
                }
            }
        }
        selection
    }

    /// `mcp` reads the trusted `.mcp.json` itself. If there is one, this gives the names that it must leave out.
    fn choose_in_project(&mut self, sources: &Sources, report: &mut Report) -> Option<Vec<String>> {
        let cwd = sources.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok());
        let mut files =
            cwd.iter().flat_map(|cwd| up_to_git_root(cwd)).map(|dir| (dir, in_any_case(dir, PROJECT_FILE)));
        let nearest = files.find(|(_, file)| file.symlink_metadata().is_ok());
        if let Some((dir, file)) = nearest.as_ref().filter(|(_, file)| !file.ends_with(PROJECT_FILE)) {
            report.needs_trust(dir, file);
        }
        let Some((copy, file)) = trusted_file(sources) else {
            match nearest {
                Some((_, file)) if file.is_file() => report.untrusted(&file, "its MCP servers"),
                Some((_, file)) => {
                    if let Err(error) = read_text(&file, MAX_STATE_MIB) {
                        report.broken(&file, "its MCP servers", error);
                    }
                }
                None => {}
            }
            return None;
        };
        let mut servers =
            match fs::read_to_string(&copy).map_err(Into::into).and_then(|text| servers_in(&text)) {
                Ok(servers) => servers,
                Err(error) => {
                    report.broken(&file, "its MCP servers", error);
                    return None;
                }
            };
        for it in keys_left_out(&fs::read_to_string(&copy).unwrap_or_default()) {
            report.left_out(&file, format_args!("the key `{}`", it.key), it.why);
        }
        let mut names: Vec<String> = servers.keys().cloned().collect();
        for name in self.off_in_project.iter().filter(|name| servers.shift_remove(*name).is_some()) {
            report.honoured(&file, format_args!("the MCP server `{name}`, which is switched off"));
        }
        let chosen = self.choose(&file, servers, Some(IN_SANDBOX), report);
        names.retain(|name| !chosen.contains_key(name));
        Some(names)
    }

    /// `change` is what differs from Claude Code for a server that is a command.
    fn choose(
        &mut self,
        file: &Path,
        mut servers: Map<String, Value>,
        change: Option<&str>,
        report: &mut Report,
    ) -> Map<String, Value> {
        servers.retain(|name, server| {
            let what = format!("the MCP server `{name}`");
            let Ok(Described { launch, is_disabled, left_out }) =
                read_server(server).inspect_err(|error| report.broken(file, &what, error))
            else {
                return false;
            };
            if is_disabled || self.off.iter().any(|off| plain(off) == plain(name)) {
                report.honoured(file, format_args!("{what}, which is switched off"));
            } else if !self.permits(name, &launch) {
                report.left_out(file, what, "`allowedMcpServers` or `deniedMcpServers` refuses it");
            } else if !self.chosen.insert(name.clone()) {
                report.changed(file, what, "a nearer one of that name takes its place");
            } else {
                for key in left_out {
                    report.left_out(file, format_args!("the key `{}` of {what}", key.key), key.why);
                }
                match change.filter(|_| launch.command.is_some()) {
                    Some(how) => report.changed(file, what, how),
                    None => report.honoured(file, what),
                }
                return true;
            }
            false
        });
        servers
    }

    /// Variables are not filled in here. So where one could decide, a `deny` counts and an `allow` does not.
    fn permits(&self, name: &str, launch: &Launch) -> bool {
        let command: Vec<_> = launch.command.iter().chain(&launch.args).cloned().collect();
        let has_variable = |texts: &[String]| texts.iter().any(|text| text.contains("${"));
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Name(its) => its == name || its == "*",
            Pattern::Command(its) => *its == command,
            Pattern::Url(its) => launch.url.as_ref().is_some_and(|url| url_matches(its, url)),
        };
        let may_match = |pattern: &Pattern| match (pattern, &launch.url) {
            (Pattern::Command(its), None) => {
                its.len() == command.len()
                    && its.iter().zip(&command).all(|(a, b)| a == b || has_variable(&[a.clone(), b.clone()]))
            }
            (Pattern::Url(its), Some(url)) => has_variable(&[its.clone(), url.clone()]),
            _ => false,
        };
        let is_allowed = self.allowed.as_ref().is_none_or(|allowed| {
            let is_of_its_kind = |pattern: &&Pattern| {
                matches!((pattern, &launch.url), (Pattern::Url(_), Some(_)) | (Pattern::Command(_), None))
            };
            // A name counts only where the list has nothing stricter for this kind of server.
            match allowed.iter().filter(is_of_its_kind).collect::<Vec<_>>() {
                stricter if stricter.is_empty() => allowed.iter().any(matches),
                stricter => stricter.into_iter().any(matches),
            }
        });
        is_allowed && !self.denied.iter().any(|pattern| matches(pattern) || may_match(pattern))
    }
}

/// The origin and the path match apart, so a `*` in the host does not reach into the path.
fn url_matches(pattern: &str, url: &str) -> bool {
    fn split(url: &str) -> (String, Option<&str>) {
        let host = url.find("://").map_or(0, |at| at + 3);
        let (origin, rest) =
            url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |at| host + at));
        let path = rest.split(['?', '#']).next().filter(|path| !path.is_empty());
        (origin.trim_end_matches('.').to_lowercase(), path)
    }
    let ((origins, paths), (origin, path)) = (split(pattern), split(url));
    let path = path.unwrap_or("/");
    WildMatch::new(&origins).matches(&origin)
        && paths.is_none_or(|paths| {
            WildMatch::new(paths).matches(path) || paths.trim_end_matches('/') == path.trim_end_matches('/')
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_of_allowed_and_denied_servers_decide() {
        let (web, tool) = (
            json!({"url": "https://Docs.example.com/mcp?v=1"}),
            json!({"command": "tool", "args": ["serve"]}),
        );
        for (allowed, denied, server, is_permitted) in [
            (json!(null), json!([]), &web, true),
            (json!([]), json!([]), &web, false),
            (json!(null), json!([{"serverName": "s"}]), &tool, false),
            (json!(null), json!([{"serverUrl": "https://docs.example.com"}]), &web, false),
            (json!(null), json!([{"serverUrl": "*://*.example.com/mcp/"}]), &web, false),
            (json!(null), json!([{"serverCommand": ["tool"]}]), &tool, true),
            (json!(null), json!([{"serverCommand": ["${BIN}", "serve"]}]), &tool, false),
            (json!([{"serverName": "s"}]), json!([]), &tool, true),
            (json!([{"serverName": "s"}, {"serverCommand": ["other"]}]), json!([]), &tool, false),
            (json!([{"serverUrl": "https://*.example.com/*"}]), json!([]), &web, true),
            (
                json!([{"serverUrl": "https://*.example.com/*"}]),
                json!([]),
                &json!({"url": "https://a.test/x.example.com/"}),
                false,
            ),
        ] {
            let selection = Selection {
                allowed: Deserialize::deserialize(&allowed).unwrap(),
                denied: Deserialize::deserialize(&denied).unwrap(),
                ..Selection::default()
            };
            let launch = read_server(server).unwrap().launch;
            assert_eq!(selection.permits("s", &launch), is_permitted, "{allowed} {denied} {server}");
        }
    }
}

//! An agent's `hooks` and `mcpServers`. They name programs, so a project's are read from its trusted copy.

use serde_json::{Map, Value};

use super::files::{Agent, Content, Origin, parse, read_bytes};
use crate::{hooks, mcp, report::Report, sources::Sources};

pub const SERVERS_ENTRY: &str = "agent-mcp";

pub const UNTRUSTED_GUARD: &str = "its hooks guard what it does, and are not trusted; run `dshd trust`";

/// Hooks that have one of these words can refuse something.
const GUARD_WORDS: [&str; 3] = ["pretooluse", "permissionrequest", "userprompt"];

#[derive(Default)]
pub struct Programs {
    /// The configs of an entry of `hooks` and of one of `mcp`.
    pub hooks: Option<Value>,
    pub servers: Option<Value>,
    /// Its own servers, and those of the session that it names.
    pub server_names: Vec<String>,
}

pub fn read(
    sources: &Sources,
    agent: &Agent,
    content: &Content,
    report: &mut Report,
) -> Result<Programs, String> {
    let (path, hooks) = (&agent.path, hooks_of(content));
    let (mut server_names, servers) = servers_of(content).unwrap_or_else(|cause| {
        report.broken(path, agent.part("`mcpServers`"), cause);
        Default::default()
    });
    let (hooks, servers) = match agent.origin {
        Origin::Home => (hooks, servers),
        Origin::Package(_) => {
            if !servers.is_empty() {
                let why = "a plugin's agent has no servers of its own, as in Claude Code";
                report.left_out(path, agent.part("`mcpServers`"), why);
            }
            // Claude Code skips these too. They may be guards, and the user has trusted all of a plugin.
            (hooks, Map::new())
        }
        Origin::Project(project) => {
            let copy = sources.trusted_copy(path).and_then(|copy| parse(&read_bytes(&copy).ok()?).ok()?);
            let trusted_hooks = copy.as_ref().and_then(hooks_of);
            let trusted_servers = copy.as_ref().and_then(|it| servers_of(it).ok()).unwrap_or_default().1;
            if hooks.is_some() || !servers.is_empty() {
                report.needs_trust(project, path);
            }
            if servers != trusted_servers {
                report.untrusted(path, agent.part("`mcpServers`"));
            }
            match &hooks {
                _ if hooks == trusted_hooks => {}
                Some(hooks) if may_guard(hooks) => return Err(UNTRUSTED_GUARD.into()),
                Some(_) => report.untrusted(path, agent.part("`hooks`")),
                None => report.changed(
                    path,
                    agent.part("`hooks`"),
                    "the trusted ones stay until you run `dshd trust`",
                ),
            }
            (trusted_hooks, trusted_servers)
        }
    };
    server_names.extend(servers.keys().cloned());
    let variables = match agent.origin {
        Origin::Package(package) => package.variables.clone(),
        _ => Default::default(),
    };
    let hooks = hooks
        .and_then(|it| hooks::of_front_matter(sources, report, (path, hooks::Owner::Agent), &it, &variables));
    let is_of_project = matches!(agent.origin, Origin::Project(_));
    Ok(Programs {
        hooks,
        servers: mcp::of_agent(sources, path, servers, is_of_project, report),
        server_names,
    })
}

fn hooks_of(content: &Content) -> Option<Value> {
    content.front.hooks.clone().filter(|hooks| !["{}", "[]", "null"].contains(&&*hooks.to_string()))
}

fn may_guard(hooks: &Value) -> bool {
    let text = hooks.to_string().to_lowercase().replace(['-', '_'], "");
    GUARD_WORDS.iter().any(|word| text.contains(word))
}

/// The names of the session's servers, and the servers that it describes itself.
fn servers_of(content: &Content) -> Result<(Vec<String>, Map<String, Value>), &'static str> {
    let (mut names, mut servers) = (Vec::new(), Map::new());
    let Some(written) = &content.front.mcp_servers else { return Ok((names, servers)) };
    for item in written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice) {
        match item {
            Value::String(list) => names.extend(list.split(',').map(|name| name.trim().to_owned())),
            Value::Object(described) => servers.extend(described.clone()),
            _ => return Err("each item must be a server's name, or a name with its config"),
        }
    }
    Ok((names, servers))
}

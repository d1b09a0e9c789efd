//! Claude Code's files, in a project and in the home.

mod agents;
mod first_day;
mod guards;
mod hooks;
mod instructions;
mod marketplaces;
mod permissions;
mod plugins;
mod servers;
mod skills;
mod sources;

use crate::support::*;

const FOLLOW_HOME: &str = "[plugins.claude.config]\nhome = true\n";

/// Each part as `STATUS WHAT` or `STATUS WHAT: REASON`.
fn parts(dshd: &Dshd) -> Vec<String> {
    let params = json!({"cwd": dshd.work, "env": dshd.env_json()}).to_string();
    let parts: Vec<Value> =
        serde_json::from_str(&dshd.run(["call", "trust.parts", &params]).ok().stdout).unwrap();
    let line = |part: &Value| {
        let reason = part["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} {}{reason}", part["status"].as_str().unwrap(), part["what"].as_str().unwrap())
    };
    parts.iter().map(line).collect()
}

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

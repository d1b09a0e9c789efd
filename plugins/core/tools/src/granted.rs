//! Holds a call to what policy has granted it, so that a tool can trust its `sandbox_` arguments.

use dshd_sdk::{
    Cx, Error, Offered, Result,
    api::{
        agent_types::AgentTypeData,
        log::Permission,
        tools::{DENIED, PreExecute, Tool, asked_exceptions, asked_permission},
    },
};
use indexmap::IndexMap;
use serde_json::Value;

use crate::arguments::all_arguments;

/// A tool that has no `sandbox_allow` would not use the exceptions, so nobody is asked about them.
pub fn unused(tool: &Offered<Tool>, arguments: &Value) -> IndexMap<String, Option<String>> {
    match tool.data.input.as_ref().and_then(all_arguments) {
        Some(known) if !known.contains_key("sandbox_allow") => {
            asked_exceptions(arguments).into_iter().map(|asked| (asked, None)).collect()
        }
        _ => IndexMap::new(),
    }
}

/// Refuses a call that asks to leave the sandbox, if the session's limits rule that out.
pub async fn check_confined(
    cx: &Cx,
    tool: &Offered<Tool>,
    arguments: &Value,
    permission: Option<Permission>,
) -> Result<()> {
    let asks = asked_permission(arguments) > permission || !asked_exceptions(arguments).is_empty();
    if asks && cx.scope_data::<AgentTypeData>().await?.stays_confined() {
        let why = "this agent cannot get a wider permission or an exception; do without";
        return Err(Error::new(DENIED, format!("`{}` was not run: {why}", tool.name)));
    }
    Ok(())
}

/// The arguments that the tool gets, or why it may not run. `permission` is the scope's.
pub fn arguments(call: PreExecute, permission: Option<Permission>) -> Result<Value, String> {
    let PreExecute { mut arguments, granted, granted_exceptions, stays_confined, .. } = call;
    if let Some(all) = arguments.as_object_mut().filter(|_| stays_confined) {
        all.shift_remove("sandbox_permissions");
    }
    if let Some(wider) = asked_permission(&arguments).filter(|wider| Some(*wider) > permission.max(granted)) {
        return Err(format!("the user has not granted the permission `{}`", wider.name()));
    }
    let (asked, mut exceptions) = (asked_exceptions(&arguments), Vec::new());
    for item in &asked {
        let missing = || format!("the user has not granted the exception `{item}`");
        exceptions.extend(granted_exceptions.get(item).ok_or_else(missing)?.clone());
    }
    if !asked.is_empty() {
        arguments["sandbox_allow"] = exceptions.into();
    }
    Ok(arguments)
}

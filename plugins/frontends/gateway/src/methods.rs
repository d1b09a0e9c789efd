//! Which methods a token may call.
//!
//! A confined token reaches a built-in method only if [`CHECKED`] has it, and only with the params that are
//! listed there. So a method or a param that is added to dshd later is out of its reach.

use dshd_sdk::{Code, Error, Result, api, did_you_mean};

use crate::{forbidden, tokens::Token};

/// The names for the usual jobs. `run` includes `read`.
pub const SETS: [&str; 3] = [READ, RUN, APPROVE];
const READ: &str = "read";
const RUN: &str = "run";
const APPROVE: &str = "approve";

/// No token may call these services: they give out tokens, or take the environment of new sessions.
const LOCAL: [&str; 2] = ["gateway", "web"];

/// Streams that never end, so only a subscription has a use for them.
pub(crate) const ENDLESS: [&str; 5] =
    ["sessions.follow", "sessions.watch", "overview.watch", "approval.attach", "agents.own"];

const LONGEST_NAME: usize = 200;

/// What a method does with the session that it names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Reads,
    Drives,
}

pub(crate) struct Checked {
    name: &'static str,
    set: Option<&'static str>,
    pub access: Access,
    /// With a space between them.
    pub params: &'static str,
}

const fn reads(name: &'static str, set: Option<&'static str>, params: &'static str) -> Checked {
    Checked { name, set, access: Access::Reads, params }
}

const fn drives(name: &'static str, set: Option<&'static str>, params: &'static str) -> Checked {
    Checked { name, set, access: Access::Drives, params }
}

const CHECKED: &[Checked] = &[
    reads("sessions.list", Some(READ), ""),
    reads("sessions.children", Some(READ), "session"),
    reads("sessions.state", Some(READ), "session"),
    reads("sessions.read", Some(READ), "session from types limit"),
    reads("sessions.follow", Some(READ), "session from"),
    reads("sessionSearch.find", Some(READ), "query limit"),
    reads("agents.list", Some(READ), ""),
    reads("agents.work", Some(READ), "session"),
    reads("agents.wait", Some(READ), "session"),
    reads("rewind.turns", Some(READ), "session"),
    reads("rewind.rewinds", Some(READ), "session"),
    reads("rewind.diff", Some(READ), "session turn"),
    reads("usage.read", Some(READ), "session from input"),
    reads("images.get", Some(READ), "id"),
    drives("agents.open", Some(RUN), "session create cwd settings paused"),
    drives("agents.configure", Some(RUN), "session settings"),
    drives("agents.send", Some(RUN), "session content key delivery"),
    drives("agents.withdraw", Some(RUN), "session key"),
    drives("agents.cancel", Some(RUN), "session"),
    drives("agents.close", Some(RUN), "session"),
    drives("agents.own", Some(RUN), "session input resumed"),
    drives("agents.leave", Some(RUN), "session input cancel"),
    drives("terms.set", Some(RUN), "session input terms"),
    reads("commands.list", Some(RUN), "session"),
    drives("commands.run", Some(RUN), "session line afterTurn"),
    drives("images.put", Some(RUN), "data"),
    reads("llm.models", Some(RUN), "provider"),
    reads("tools.list", Some(RUN), "model mayDefer contextWindow"),
    drives("approval.attach", Some(APPROVE), "session"),
    drives("approval.answer", Some(APPROVE), "id answer"),
    drives("approval.hold", Some(APPROVE), "session"),
    reads("sessions.request", None, "session step"),
    reads("sessions.verify", None, "session"),
    reads("export.read", None, "session format"),
    drives("sessions.rename", None, "session title"),
    drives("sessions.archive", None, "session archived"),
    drives("sessions.fork", None, "session into position"),
    drives("sessions.delete", None, "session"),
    drives("rewind.to", None, "session turn only all preview expect"),
    drives("rewind.undo", None, "session rewind all preview expect"),
];

pub(crate) fn checked(method: &str) -> Option<&'static Checked> {
    CHECKED.iter().find(|row| row.name == method)
}

/// Whether the token may call the method, with some params.
pub fn check_call(token: &Token, method: &str) -> Result<()> {
    check_offered(method)?;
    if !token.allow.iter().any(|pattern| matches(pattern, method)) {
        let (name, allow) = (&token.name, token.allow.join(" "));
        let hint = if is_built_in(method) { String::new() } else { did_you_mean(method, built_in()) };
        return Err(forbidden(format!("the token `{name}` may not call `{method}`; it has: {allow}{hint}")));
    }
    if token.is_confined() && needs_full(method) {
        if is_built_in(method) {
            return Err(unconfined(method));
        }
        let hint = did_you_mean(method, built_in());
        return Err(Error::new(Code::UNKNOWN_METHOD, format!("there is no method `{method}`{hint}")));
    }
    Ok(())
}

/// Refuses an entry of `allow` that would allow nothing. `services` are those that plugins provide now.
pub fn check_allow(token: &Token, services: &[String]) -> Result<()> {
    for pattern in token.allow.iter().filter(|pattern| !SETS.contains(&pattern.as_str())) {
        let Some((service, method)) = pattern.split_once('.').filter(|_| !pattern.contains('/')) else {
            let patterns = built_in().map(|method| format!("{}.*", service_of(method)));
            let hint = did_you_mean(pattern, SETS.map(String::from).into_iter().chain(patterns));
            return Err(Error::invalid(format!(
                "`{pattern}` is not SERVICE.METHOD, SERVICE.* or one of the sets {}{hint}",
                SETS.join(", ")
            )));
        };
        check_offered(pattern)?;
        let nearest = || match did_you_mean(pattern, built_in().filter(|_| method != "*")) {
            hint if hint.is_empty() => {
                let known =
                    built_in().map(|method| service_of(method).to_owned()).chain(services.iter().cloned());
                did_you_mean(service, known.filter(|known| known != service))
            }
            hint => hint,
        };
        if pattern.contains('*') && method != "*" {
            return Err(Error::invalid(format!("in `{pattern}`, `*` can only stand for a whole method")));
        } else if !has_built_in_service(pattern) {
            if !services.iter().any(|known| known == service) {
                return Err(Error::invalid(format!("no plugin provides `{service}`{}", nearest())));
            }
        } else if !built_in().any(|method| matches(pattern, method)) {
            return Err(Error::invalid(format!("there is no method `{pattern}`{}", nearest())));
        } else if token.is_confined() && !CHECKED.iter().any(|row| matches(pattern, row.name)) {
            return Err(unconfined(pattern));
        }
    }
    Ok(())
}

/// The built-in methods that the token's patterns name, and that it still may not call.
pub fn left_out(token: &Token) -> Vec<&'static str> {
    let is_named = |method: &str| token.allow.iter().any(|pattern| matches(pattern, method));
    built_in().filter(|method| is_named(method) && check_call(token, method).is_err()).collect()
}

fn check_offered(method: &str) -> Result<()> {
    if method.len() > LONGEST_NAME || !method.chars().all(|c| c.is_alphanumeric() || "._-/$*".contains(c)) {
        return Err(forbidden("this is not a method's name; write SERVICE.METHOD"));
    }
    if method.contains('/') || !method.contains('.') || LOCAL.contains(&service_of(method)) {
        return Err(forbidden(format!("the gateway does not offer `{method}` to any token")));
    }
    Ok(())
}

fn matches(pattern: &str, method: &str) -> bool {
    match pattern.strip_suffix(".*") {
        Some(service) => service == service_of(method),
        None => {
            let set = checked(method).and_then(|row| row.set);
            pattern == method || set == Some(pattern) || (set == Some(READ) && pattern == RUN)
        }
    }
}

fn needs_full(method: &str) -> bool {
    has_built_in_service(method) && checked(method).is_none()
}

fn unconfined(method: &str) -> Error {
    forbidden(format!("`{method}` is only for a token that was added with `--permission full`"))
}

fn built_in() -> impl Iterator<Item = &'static str> {
    let names = api::CONTRACTS.iter().flat_map(|(_, table)| *table).map(|contract| contract.name);
    // The names of events and points have no dot.
    names.filter(|name| name.contains('.'))
}

fn is_built_in(method: &str) -> bool {
    built_in().any(|known| known == method)
}

fn has_built_in_service(method: &str) -> bool {
    built_in().any(|known| service_of(known) == service_of(method))
}

fn service_of(method: &str) -> &str {
    method.split_once('.').map_or(method, |(service, _)| service)
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::log::Permission::{Full, WorkspaceWrite};
    use serde_json::Value;

    use super::*;
    use crate::tokens::example;

    #[test]
    fn a_token_calls_what_it_names_and_what_its_permission_lets_the_gateway_check() {
        for (pattern, permission, method, is_allowed) in [
            ("read", WorkspaceWrite, "sessions.read", true),
            ("read", WorkspaceWrite, "agents.send", false),
            ("run", WorkspaceWrite, "sessions.read", true),
            ("run", Full, "approval.answer", false),
            ("run", Full, "run", false),
            ("sessions.list", Full, "sessions.list.more", false),
            ("sessions.*", WorkspaceWrite, "sessions.delete", true),
            ("sessions.*", WorkspaceWrite, "sessionSearch.find", false),
            ("sessions.*", WorkspaceWrite, "sessions.append", false),
            ("sessions.*", WorkspaceWrite, "sessions.addedLater", false),
            ("sessions.*", Full, "sessions.append", true),
            ("sessions.*", Full, "sessions.x/y", false),
            ("approval.*", WorkspaceWrite, "approval.allow", false),
            ("extensions.*", WorkspaceWrite, "extensions.write", false),
            ("mcpServers.*", WorkspaceWrite, "mcpServers.save", false),
            ("greeter.*", WorkspaceWrite, "greeter.greet", true),
            ("contribution/call", Full, "contribution/call", false),
            ("shutdown", Full, "shutdown", false),
            ("gateway.*", Full, "gateway.useEnvironment", false),
            ("web.serve", Full, "web.serve", false),
        ] {
            let outcome = check_call(&example(&[pattern], permission), method);
            assert_eq!(outcome.is_ok(), is_allowed, "{pattern} {method}: {outcome:?}");
        }
    }

    #[test]
    fn a_misspelt_call_is_told_the_nearest_method_and_not_to_get_a_wider_token() {
        let error = check_call(&example(&["sessions.*"], WorkspaceWrite), "sessions.lst").unwrap_err();
        assert_eq!(error.message, "there is no method `sessions.lst`; did you mean `sessions.list`?");
    }

    #[test]
    fn an_entry_that_would_allow_nothing_is_refused_with_the_nearest() {
        for (pattern, refusal) in [
            ("run", ""),
            ("sessions.*", ""),
            ("greeter.greet", ""),
            ("aprove", "did you mean `approve`?"),
            ("sessions", "did you mean `sessions.*`?"),
            ("sessions.lst", "did you mean `sessions.list`?"),
            ("session.list", "did you mean `sessions.list`?"),
            ("sesions.*", "did you mean `sessions`?"),
            ("greter.greet", "did you mean `greeter`?"),
            ("*", "is not SERVICE.METHOD"),
            ("*.*", "no plugin provides `*`"),
            ("sessions.l*", "a whole method"),
            ("config/set", "is not SERVICE.METHOD"),
            ("gateway.status", "does not offer"),
            ("subprocess.*", "--permission full"),
            ("sessions.append", "--permission full"),
        ] {
            let outcome = check_allow(&example(&[pattern], WorkspaceWrite), &["greeter".to_owned()]);
            let message = outcome.err().map(|error| error.message).unwrap_or_default();
            assert!(
                message.contains(refusal) && message.is_empty() == refusal.is_empty(),
                "{pattern}: {message}"
            );
        }
    }

    /// `vetting` finds a call's session in the param `session`.
    #[test]
    fn each_checked_method_exists_and_lists_every_param_that_it_requires() {
        for row in CHECKED {
            let mut all = api::CONTRACTS.iter().flat_map(|(_, table)| *table);
            let contract = all.find(|contract| contract.name == row.name).expect(row.name);
            let settings = dshd_sdk::wire::schemars::generate::SchemaSettings::default();
            let mut schemas = settings.with(|it| it.inline_subschemas = true).into_generator();
            let schema = Value::from((contract.subject)(&mut schemas));
            for required in schema["required"].as_array().into_iter().flatten() {
                assert!(row.params.split(' ').any(|param| required == param), "{}: {required}", row.name);
            }
        }
    }
}

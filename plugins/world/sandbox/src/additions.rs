//! What translators add to a session's sandbox.

use std::path::Path;

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::scope_of,
        sandbox::{Policy, allow_list},
        scope::AnyScope,
        setup::{Added, Additions},
    },
    home::expand_tilde,
};

/// A subagent may work in another directory, which lacks its parent's files, so it gets what those add too.
pub async fn add(cx: &Cx, scope: &AnyScope, policy: &mut Policy) -> Result<()> {
    let mut added = vec![cx.scope_data::<Added>().await?.additions];
    for session in &scope.ancestors {
        let theirs = cx.within(scope_of(session)).scope_data::<Added>().await?.additions;
        added.extend((!added.contains(&theirs)).then_some(theirs));
    }
    added.into_iter().for_each(|additions| merge(policy, additions));
    Ok(())
}

fn merge(policy: &mut Policy, added: Additions) {
    // The nearest path decides, so one beneath a hidden path would uncover that part of it.
    let full = |path: &String| Path::new(&policy.cwd).join(expand_tilde(path.as_ref()));
    let hidden: Vec<_> = policy.hidden.iter().map(full).collect();
    let is_open = |path: &String| !hidden.iter().any(|dir| full(path).starts_with(dir));
    let [writable, read_only, optional] = [added.writable, added.read_only, added.read_only_where_possible]
        .map(|paths| paths.into_iter().filter(is_open).collect::<Vec<_>>());
    policy.writable.extend(writable);
    policy.where_possible.retain(|path| !read_only.contains(path));
    policy.read_only.extend(read_only);
    for path in optional {
        if !policy.read_only.contains(&path) {
            policy.where_possible.push(path.clone());
            policy.read_only.push(path);
        }
    }
    policy.hidden.extend(added.hidden);
    policy.hidden_names.extend(added.hidden_names);
    policy.denials.extend(added.denials);
    policy.denied_hosts.extend(added.denied_hosts);
    policy.secret_variables.extend(added.secret_variables);
    policy.allowed_hosts = match (policy.allowed_hosts.take(), added.allowed_hosts) {
        (Some(ours), Some(theirs)) => Some(allow_list::common(&ours, &theirs)),
        (ours, theirs) => ours.or(theirs),
    };
}

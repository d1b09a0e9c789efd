//! The variables that a command gets.

use std::env;

use dshd_sdk::{
    api::sandbox::{Exception, Policy},
    kernel::TREE_VARIABLE,
};
use dshd_secrets::has_login;
use indexmap::IndexMap;
use wildmatch::WildMatch;

/// Filters `given` or, if that is `None`, this process's own variables.
pub fn without_secrets(given: Option<IndexMap<String, String>>, policy: &Policy) -> IndexMap<String, String> {
    let mut variables = given.unwrap_or_else(|| {
        env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    });
    let compile = |names: &[String]| -> Vec<WildMatch> {
        names.iter().map(|name| WildMatch::new(&name.to_ascii_uppercase())).collect()
    };
    let (secret, passed) = (compile(&policy.secret_variables), compile(&policy.pass_variables));
    variables.retain(|name, value| {
        if policy.exceptions.iter().any(|text| Exception::parse(text) == Exception::Variable(name)) {
            return true;
        }
        let name = name.to_ascii_uppercase();
        let is_in = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(&name));
        !(is_in(&secret) || has_login(&name, value)) || is_in(&passed)
    });
    variables.extend(env::var(TREE_VARIABLE).map(|tree| (TREE_VARIABLE.into(), tree)));
    variables
}

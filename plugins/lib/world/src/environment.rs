//! The variables that a command gets.

use std::env;

use dshd_sdk::{
    api::sandbox::{Exception, Policy},
    kernel::TREE_VARIABLE,
};
use dshd_secrets::has_login;
use indexmap::IndexMap;
use wildmatch::WildMatch;

use crate::secrets::Secret;

pub struct Environment {
    pub variables: IndexMap<String, String>,
    /// The names of the secret ones that were taken out.
    pub withheld: Vec<String>,
    /// The secret ones that an exception has kept in.
    pub excepted: Vec<Secret>,
}

impl Environment {
    /// Filters `given` or, if that is `None`, this process's own variables. `exceptions` add to the policy's.
    pub fn new(given: Option<IndexMap<String, String>>, policy: &Policy, exceptions: &[String]) -> Self {
        let mut variables = given.unwrap_or_else(own);
        let compile = |names: &[String]| -> Vec<WildMatch> {
            names.iter().map(|name| WildMatch::new(&name.to_ascii_uppercase())).collect()
        };
        let (secret, passed) = (compile(&policy.secret_variables), compile(&policy.pass_variables));
        let (mut withheld, mut excepted) = (Vec::new(), Vec::new());
        variables.retain(|name, value| {
            let upper = name.to_ascii_uppercase();
            let is_in = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(&upper));
            if !(is_in(&secret) || has_login(&upper, value)) || is_in(&passed) {
                return true;
            }
            let mut all = policy.exceptions.iter().chain(exceptions);
            let is_excepted = all.any(|text| Exception::parse(text) == Exception::Variable(name));
            match is_excepted {
                true => excepted.extend(Secret::in_variable(name, value)),
                false => withheld.push(name.clone()),
            }
            is_excepted
        });
        variables.extend(env::var(TREE_VARIABLE).map(|tree| (TREE_VARIABLE.into(), tree)));
        Self { variables, withheld, excepted }
    }
}

pub fn own() -> IndexMap<String, String> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

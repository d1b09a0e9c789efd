//! The variables that a command gets.

use std::env;

use dshd_sdk::{
    api::sandbox::{Exception, Policy, WITHHOLDS},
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

/// What a command that has no sandbox did not get.
pub struct Withheld {
    pub names: Vec<String>,
    pub command: String,
}

/// Names the withheld variables that a command or its output mentions. After a failed login it guesses.
pub fn note_on_withheld(
    withheld: &[String],
    command: &str,
    output: &str,
    has_failed: bool,
) -> Option<String> {
    let is_word = |text: &str, name: &str| {
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
    };
    let is_named = |name: &&String| {
        (is_word(command, name) && !command.contains(&format!("{name}="))) || is_word(output, name)
    };
    let mut names: Vec<&str> = withheld.iter().filter(is_named).map(String::as_str).collect();
    if names.is_empty() && has_failed && is_failed_login(output) {
        // A model's key is never a guess.
        names.extend(withheld.iter().map(String::as_str).filter(|name| !name.ends_with("_API_KEY")));
    }
    let (first, all) = (names.first()?, names.join(", "));
    Some(format!("{WITHHOLDS}{all}. If one is needed, run again with sandbox_allow: [\"${first}\"]"))
}

pub fn is_failed_login(output: &str) -> bool {
    const SIGNS: [&str; 8] =
        ["password", "authenticat", "unauthorized", "e401", "e403", "credential", "auth token", "api key"];
    let lower = output.to_ascii_lowercase();
    SIGNS.iter().any(|sign| lower.contains(sign))
}

pub fn own() -> IndexMap<String, String> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

//! A server gets the secrets that its config names and no others, and its errors give none away.

use dshd_sdk::{Cx, Error, api::sandbox::GetPolicy, kernel::Level};
use wildmatch::WildMatch;

use crate::config::{Launch, Variables};

/// What a server inherits when nothing says which variables are secret.
const BASIC: [&str; 11] =
    ["HOME", "LANG", "LC_*", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER", "DSHD_TREE"];

/// A shorter value is no key, and would be found inside ordinary words.
const SHORTEST_SECRET: usize = 8;

/// The variables without those that the sandbox counts as secret. Its `pass_variables` are for commands.
pub async fn inherited(cx: &Cx, mut variables: Variables) -> Variables {
    let matches = |pattern: &str, name: &str| WildMatch::new_case_insensitive(pattern).matches(name);
    match cx.call(GetPolicy {}).await {
        Ok(policy) => variables.retain(|name, value| {
            // A proxy's login is needed to reach anything.
            let has_login = !matches("*_proxy", name)
                && reqwest::Url::parse(value).is_ok_and(|url| url.password().is_some());
            let mut secret = policy.secret_variables.iter().map(String::as_str).chain(["*_API_KEY"]);
            !has_login && !secret.any(|pattern| matches(pattern, name))
        }),
        Err(error) => {
            cx.log(Level::Warn, format!("a server inherits only the basic variables: {error}"));
            variables.retain(|name, _| BASIC.iter().any(|pattern| matches(pattern, name)));
        }
    }
    variables
}

/// A server that fails often quotes the key that it was given, and the model is told why it failed.
pub fn masked(mut error: Error, launch: &Launch) -> Error {
    let given = launch.env.iter().chain(&launch.headers).filter(|(_, value)| !value.starts_with('/'));
    for (name, value) in given {
        // The last word is the token of `Bearer TOKEN`.
        let forms = [Some(value.as_str()), value.split_whitespace().next_back()];
        for secret in forms.into_iter().flatten().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            error.message = error.message.replace(secret, &format!("[its {name}]"));
        }
    }
    error
}

//! A server gets the secrets that its config names and no others, and its errors give none away.

use dshd_mcp_config::Variables;
use dshd_sdk::{Cx, Error, api::sandbox::GetPolicy, kernel::Level};
use dshd_secrets::{Mask, has_login, key_of_item};
use wildmatch::WildMatch;

use crate::target::Target;

/// What a server inherits when nothing says which variables are secret.
const BASIC: [&str; 11] =
    ["HOME", "LANG", "LC_*", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER", "DSHD_TREE"];

/// A shorter value in `env` is likely a setting, such as `debug`.
const SHORTEST_SECRET: usize = 8;

/// The variables without those that the sandbox counts as secret. Its `pass_variables` are for commands.
pub async fn inherited(cx: &Cx, mut variables: Variables) -> Variables {
    let matches = |pattern: &str, name: &str| WildMatch::new_case_insensitive(pattern).matches(name);
    match cx.call(GetPolicy {}).await {
        Ok(policy) => variables.retain(|name, value| {
            let mut secret = policy.secret_variables.iter().map(String::as_str).chain(["*_API_KEY"]);
            !has_login(name, value) && !secret.any(|pattern| matches(pattern, name))
        }),
        Err(error) => {
            cx.log(Level::Warn, format!("a server inherits only the basic variables: {error}"));
            variables.retain(|name, _| BASIC.iter().any(|pattern| matches(pattern, name)));
        }
    }
    variables
}

/// A server that fails often quotes the key that it was given, and the model is told why it failed.
pub fn masked(error: Error, Target { launch, env, given, login, .. }: &Target, printed: &Variables) -> Error {
    let mut mask = Mask::default();
    for (name, value) in launch.env.iter().chain(&launch.headers).chain(printed) {
        if value.len() >= SHORTEST_SECRET && !value.starts_with('/') {
            mask.add(name, value);
        }
        mask.add_variable(name, value);
    }
    // `args` and `url` may have been filled in from the session's variables, or from the daemon's.
    for (name, value) in env.iter().chain(given).chain(&dshd_sdk::client::environment()) {
        mask.add_variable(name, value);
    }
    let mut previous = None;
    for argument in &launch.args {
        mask.add_setting("", key_of_item("argument", previous.replace(argument.as_str())), argument);
    }
    login.iter().for_each(|login| login.add_secrets(&mut mask));
    launch.url.iter().for_each(|url| mask.add_setting("", "url", url));
    Error { message: mask.apply(&error.message), ..error }
}

//! A server, as far as its login goes.

use dshd_mcp_config::{Launch, OAuth, Variables};
use dshd_sdk::wire;
use reqwest::Url;

use super::web::quoted;

/// What it takes to log in to one server. Secrets are in it.
#[wire]
pub struct Account {
    pub name: String,
    pub url: String,
    pub oauth: OAuth,
    /// The variables that name a proxy.
    pub proxies: Variables,
}

impl Account {
    /// `None` for a server with no URL, or with a token of its own in its headers.
    pub(super) fn of(name: &str, launch: &Launch, env: &Variables) -> Option<Self> {
        let url = launch.url.clone().filter(|_| !has_token(launch))?;
        let mut proxies = env.clone();
        proxies.retain(|name, _| name.to_lowercase().ends_with("_proxy"));
        Some(Self { name: name.to_owned(), url, oauth: launch.oauth.clone().unwrap_or_default(), proxies })
    }

    /// The part of its URL that can be shown.
    pub fn origin(&self) -> String {
        Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    /// For the user to copy, so a name from a project's file must stay one word.
    pub(super) fn command(&self, verb: &str) -> String {
        let name = quoted(&self.name);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        let dashes = if name.starts_with('-') { "-- " } else { "" };
        let name = if is_plain { name } else { format!("'{}'", name.replace('\'', r"'\''")) };
        format!("dshd mcp {verb} {dashes}{name}")
    }
}

pub fn has_token(launch: &Launch) -> bool {
    launch.headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_to_copy_keeps_a_name_as_one_word() {
        for (name, expected) in
            [("a-b:c", "a-b:c"), ("a b;c", "'a b;c'"), ("it's", r"'it'\''s'"), ("-x", "-- -x")]
        {
            let account = Account {
                name: name.into(),
                url: String::new(),
                oauth: OAuth::default(),
                proxies: Variables::new(),
            };
            assert_eq!(account.command("login"), format!("dshd mcp login {expected}"));
        }
    }
}

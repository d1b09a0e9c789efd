//! Taking a server's own keys out of what it sends back.
//!
//! A result is data that the model works with. So less is hidden here than in an error: only whole values that
//! are named as secrets, and that are not ordinary words.

use std::sync::{Arc, Mutex};

use dshd_mcp_config::Variables;
use dshd_secrets::{key_of_item, secret_parts};
use serde_json::{Value, json};

use crate::{handler::lock, target::Target};

/// A shorter value would be found inside other data.
const SHORTEST: usize = 8;

/// From this length on, a value is not taken for a word, such as the password `postgres`.
const SHORTEST_PLAIN: usize = 16;

/// Each secret with what stands in for it, longest first. Clones share the list.
#[derive(Clone, Default)]
pub struct Echoes(Arc<Mutex<Vec<(String, String)>>>);

impl Echoes {
    pub fn of(Target { launch, env, given, .. }: &Target) -> Self {
        let (echoes, filled) = (Self::default(), json!(launch).to_string());
        echoes.add_headers(&launch.headers);
        let used = env.iter().filter(|(_, value)| value.len() >= SHORTEST && filled.contains(*value));
        for (name, value) in launch.env.iter().chain(given).chain(used) {
            echoes.add_setting(name, value);
        }
        let mut previous = None;
        for argument in &launch.args {
            echoes.add_setting(key_of_item("argument", previous.replace(argument.as_str())), argument);
        }
        launch.url.iter().for_each(|url| echoes.add_setting("url", url));
        echoes
    }

    /// A header may have any name, so the form of its value counts too.
    pub fn add_headers(&self, headers: &Variables) {
        for (name, value) in headers {
            let key = name.to_lowercase().replace('-', "_");
            let looks_like_key = value.len() >= SHORTEST_PLAIN
                && value.contains(|c: char| c.is_ascii_digit())
                && !value.contains([' ', ',', '/'])
                && !["id", "version"].iter().any(|ending| key.ends_with(ending));
            let parts = if looks_like_key { vec![value.as_str()] } else { secret_parts("", &key, value) };
            parts.into_iter().for_each(|part| self.add(name, part));
        }
    }

    /// A path says where a secret is, and is none.
    fn add_setting(&self, name: &str, value: &str) {
        if !["/", "~/", "./"].iter().any(|start| value.starts_with(start)) {
            secret_parts("", name, value).into_iter().for_each(|part| self.add(name, part));
        }
    }

    /// Its words count by themselves: the token of `Bearer TOKEN`, or a line of a private key.
    pub fn add(&self, name: &str, secret: &str) {
        // Many a setting ends in `key`, as in `SORT_KEY=created_at`.
        let has_signs = |form: &str| {
            form.contains(|c: char| c.is_ascii_digit())
                || (!name.to_lowercase().ends_with("key") && !form.chars().all(char::is_alphabetic))
        };
        let is_key = |form: &&str| {
            form.len() >= SHORTEST_PLAIN || (form.len() >= SHORTEST && !form.contains(' ') && has_signs(form))
        };
        let mut known = lock(&self.0);
        let words = secret.split_whitespace().filter(|word| !word.starts_with("--") && !word.ends_with("--"));
        for form in [secret.trim()].into_iter().chain(words).filter(is_key) {
            // Text is often JSON, which writes some characters differently.
            let quoted = json!(form).to_string();
            for form in [form, &quoted[1..quoted.len() - 1]] {
                if known.iter().all(|(it, _)| it != form) {
                    let at = known.partition_point(|(it, _)| it.len() > form.len());
                    known.insert(at, (form.to_owned(), format!("[its {name}]")));
                }
            }
        }
    }

    pub fn hide(&self, text: &mut String) {
        for (secret, stand_in) in lock(&self.0).iter() {
            if text.contains(secret) {
                *text = text.replace(secret, stand_in);
            }
        }
    }

    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;
    use crate::target::Place;

    #[test]
    fn a_key_is_hidden_and_other_values_stay_as_they_are() {
        let launch = json!({
            "url": "https://example.com/mcp?api_key=in-the-url",
            "headers": {
                "Authorization": "Bearer sesame-1", "X-Gateway": "0123456789abcdef",
                "Accept": "application/json", "X-Team-Id": "team-0123456789ab",
            },
            "args": ["--token", "an-argument"],
            "env": {
                "A": "${MY_TOKEN}", "DB": "db://me:say\"when@host", "DB_PASSWORD": "postgres",
                "MODE": "production-1", "SSH_KEY": "/keys/my-own-key", "SORT_KEY": "created_at",
            },
        });
        let env = from_value(json!({"MY_TOKEN": "by-another-name", "OTHER_KEY": "other-s-1"})).unwrap();
        let echoes = Echoes::of(&Place::default().target(from_value(launch).unwrap(), Some(&env)).unwrap());
        let kept =
            "application/json team-0123456789ab postgres production-1 /keys/my-own-key other-s-1 created_at";
        for (text, expected) in [
            ("sesame-1, 0123456789abcdef", "[its Authorization], [its X-Gateway]"),
            ("in-the-url an-argument by-another-name", "[its url] [its --token] [its MY_TOKEN]"),
            (r#"say"when say\"when"#, "[its DB] [its DB]"),
            ("0123456789abcde", "0123456789abcde"),
            (kept, kept),
        ] {
            let mut value = json!({"rows": [text, 1]});
            echoes.hide_in(&mut value);
            assert_eq!(value, json!({"rows": [expected, 1]}));
        }
    }
}

//! Showing a server without its secrets, and putting them back after an edit.

use dshd_mcp_config::{Launch, Variables};
use dshd_sdk::{Error, Result, api::mcp_servers::McpValue};
use dshd_secrets::{key_of_item, secret_parts};

const HIDDEN: &str = "(hidden)";

/// Its URL or its command line.
pub fn target(launch: &Launch) -> String {
    if launch.url.is_some() {
        return masked_words(launch).concat();
    }
    // `shlex` would also quote a word for a `$`, a `~` or a bracket, which mean nothing to `typed`.
    let quoted = |word: String| match word.contains(|c: char| c.is_whitespace() || "'\"\\#".contains(c)) {
        false if !word.is_empty() => word,
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(masked_words(launch).into_iter().map(quoted)).join(" ")
}

fn words(launch: &Launch) -> impl Iterator<Item = &String> {
    launch.url.iter().chain(&launch.command).chain(&launch.args)
}

fn masked_words(launch: &Launch) -> Vec<String> {
    let previous = [None].into_iter().chain(words(launch).map(|word| Some(word.as_str())));
    let mask = |(word, previous): (&String, Option<&str>)| {
        let mut secrets = secret_parts("", key_of_item("args", previous), word);
        // As in `mcp-remote URL --header 'X-Key: abc'`.
        if matches!(previous, Some("--header" | "-H")) {
            secrets.extend(word.split_once(':').map(|(_, value)| value.trim()));
        }
        let written = secrets.into_iter().filter(|secret| !only_names_variables(secret));
        written.fold(word.clone(), |word, secret| word.replace(secret, HIDDEN))
    };
    words(launch).zip(previous).map(mask).collect()
}

/// Any value may be a secret, whatever its name is.
pub fn values(values: &Variables) -> Vec<McpValue> {
    let shown = |(name, value): (&String, &String)| McpValue {
        name: name.clone(),
        value: only_names_variables(value).then(|| value.clone()),
    };
    values.iter().map(shown).collect()
}

fn only_names_variables(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    value.is_empty() || name.is_some_and(|name| !name.contains('}') && !name.contains(":-"))
}

/// Gives each word that is as it was shown its secrets back.
pub fn restore(new: &mut Launch, old: Option<&Launch>) -> Result<()> {
    let mut known: Vec<(String, &String)> =
        old.into_iter().flat_map(|old| masked_words(old).into_iter().zip(words(old))).collect();
    let words: Vec<_> = new.url.iter_mut().chain(&mut new.command).chain(&mut new.args).collect();
    let count = |word: &String| words.iter().filter(|other| ***other == *word).count();
    // With one of two such words gone, nothing says which secret is left.
    let same = |shown: &String| known.iter().filter(|(other, _)| other == shown).count();
    let is_clear = words.iter().all(|word| !word.contains(HIDDEN) || count(word) == same(word));
    if !is_clear {
        return Err(Error::invalid(format!("type the value again that is shown as `{HIDDEN}`")));
    }
    for word in words.into_iter().filter(|word| word.contains(HIDDEN)) {
        if let Some(at) = known.iter().position(|(shown, _)| *shown == *word) {
            word.clone_from(known.remove(at).1);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::manage::typed;

    #[test]
    fn a_secret_is_not_shown_and_survives_an_edit_of_the_rest() {
        for (server, shown) in [
            (json!({"url": "https://a.test/?api_key=s3cret"}), "https://a.test/?api_key=(hidden)"),
            (
                json!({"command": "a", "args": ["--token", "s3cret", "it's b"]}),
                r"a --token (hidden) 'it'\''s b'",
            ),
            (json!({"command": "a", "args": ["--header", "X-A: s3cret"]}), "a --header 'X-A: (hidden)'"),
            (json!({"command": "a", "args": ["--token", "${TOKEN}", ""]}), "a --token ${TOKEN} ''"),
        ] {
            let old: Launch = from_value(server).unwrap();
            assert_eq!(target(&old), shown);
            let mut new = typed::read(shown, "/nowhere".as_ref()).unwrap().remove(0).launch;
            assert_eq!(restore(&mut new.clone(), None).is_err(), shown.contains(HIDDEN));
            restore(&mut new, Some(&old)).unwrap();
            assert_eq!(new, old);
        }
    }

    #[test]
    fn a_value_is_shown_only_if_it_names_a_variable() {
        for (value, is_shown) in [
            ("Bearer ${env:A}", true),
            ("${A}", true),
            ("${A:-s3cret}", false),
            ("${A}b${C}", false),
            ("abc", false),
        ] {
            assert_eq!(only_names_variables(value), is_shown, "{value}");
        }
    }
}

//! Taking known secrets out of a message. A program that fails often quotes the key that it was given.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{ORDINARY, is_secret_key, passwords, secret_parts};

/// A shorter value would be found inside ordinary words.
const SHORTEST: usize = 6;

/// A message may be cut in the middle of a secret. This much of its start is masked too.
const SHORTEST_START: usize = 12;

/// From this length on, a word of letters and digits is taken for a key, whatever its name.
const SHORTEST_UNNAMED: usize = 16;

/// Secrets, each with the name that stands in for it.
#[derive(Clone, Default)]
pub struct Mask(BTreeMap<String, String>);

impl Mask {
    /// A secret that was added before keeps its first name.
    pub fn add(&mut self, name: &str, secret: &str) {
        // The last word is the token of `Bearer TOKEN`. Of a key with several lines, only some may be quoted.
        let forms = [secret].into_iter().chain(secret.lines()).chain(secret.split_whitespace().next_back());
        for form in forms.chain(passwords(secret)).map(str::trim).filter(|form| form.len() >= SHORTEST) {
            self.0.entry(form.to_owned()).or_insert_with(|| name.to_owned());
        }
    }

    /// Adds the secret parts of a string of config.
    pub fn add_setting(&mut self, table: &str, key: &str, value: &str) {
        secret_parts(table, key, value).into_iter().for_each(|part| self.add(key, part));
    }

    /// Adds a variable of the environment if its name or its value looks secret.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let lower = name.to_lowercase();
        let is_named = is_secret_key(name) || ["secret", "passw"].iter().any(|word| lower.contains(word));
        let looks_like_key = value.len() >= SHORTEST_UNNAMED
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+/=".contains(c))
            && value.contains(|c: char| c.is_ascii_digit())
            && !value.starts_with(['/', '.'])
            && !ORDINARY.contains(&name);
        if is_named || looks_like_key {
            self.add(name, value);
        } else {
            self.add_setting("", name, value);
        }
    }

    /// The text with `[its NAME]` in the place of each secret.
    pub fn apply(&self, text: &str) -> String {
        let (mut masked, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let found = self.0.iter().filter_map(|(secret, name)| {
                let same = rest.bytes().zip(secret.bytes()).take_while(|(a, b)| a == b).count();
                (same >= secret.len().min(SHORTEST_START)).then_some((same, Reverse(secret.len()), name))
            });
            let length = match found.max() {
                Some((same, _, name)) => {
                    masked.extend(["[its ", name, "]"]);
                    rest.floor_char_boundary(same)
                }
                None => {
                    masked.push(next);
                    next.len_utf8()
                }
            };
            rest = &rest[length..];
        }
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(name: &str, value: &str, text: &str, expected: &str) {
        let mut mask = Mask::default();
        mask.add_variable(name, value);
        assert_eq!(mask.apply(text), expected);
    }

    #[test]
    fn a_secret_is_masked_whole_cut_or_by_line_and_other_values_are_not() {
        check("A_TOKEN", "Bearer abcdefg", "é abcdefg!", "é [its A_TOKEN]!");
        check("A_KEY", "first-line\nsecond-line-of-it", "second-line-of", "[its A_KEY]");
        check("DB", "db://me:hunter2@host", "db://me:hunter2@host", "db://me:[its DB]@host");
        check("WORK", "ghp_0123456789abcdef", "ghp_0123456789abcdef", "[its WORK]");
        check("MODE", "production", "production", "production");
        check("TOOLS", "/opt/tools-1.2.3/bin", "/opt/tools-1.2.3/bin", "/opt/tools-1.2.3/bin");
    }
}

//! The exported variables that commands have changed.

use std::collections::{BTreeMap, BTreeSet};

/// The shell sets these itself.
const OF_THE_SHELL: [&str; 6] = ["_", "PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS"];

/// By name, the statement that sets or unsets each. It is in the shell's own words, so no value is decoded.
#[derive(Clone, Default, PartialEq)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// What differs between two outputs of `export -p`.
    pub fn changed(before: &str, after: &str) -> Self {
        let (before, after) = (by_name(before), by_name(after));
        let gone = before.keys().filter(|name| !after.contains_key(*name));
        let gone = gone.map(|name| (name.to_string(), format!("unset {name}")));
        let set = after.iter().filter(|(name, statement)| before.get(*name) != Some(statement));
        Self(set.map(|(name, statement)| (name.to_string(), statement.to_string())).chain(gone).collect())
    }

    /// Takes only what one command changed, since others may have run beside it.
    pub fn update(&mut self, given: &Self, left: &Self) {
        for name in given.0.keys().chain(left.0.keys()).collect::<BTreeSet<_>>() {
            match left.0.get(name) {
                statement if statement == given.0.get(name) => {}
                Some(statement) => _ = self.0.insert(name.clone(), statement.clone()),
                None => _ = self.0.remove(name),
            }
        }
    }

    /// Removes the longest until the script fits, and gives their names.
    pub fn shrink_to(&mut self, bytes: usize) -> Vec<String> {
        let mut sizes: Vec<_> = self.0.iter().map(|(name, text)| (text.len() + 1, name.clone())).collect();
        sizes.sort();
        let mut total = 0;
        sizes.retain(|(size, name)| {
            total += size;
            total > bytes && self.0.remove(name).is_some()
        });
        sizes.into_iter().map(|(_, name)| name).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub fn script(&self) -> String {
        self.0.values().flat_map(|statement| [statement, "\n"]).collect()
    }
}

fn by_name(exports: &str) -> BTreeMap<&str, &str> {
    let named = statements(exports).into_iter().filter_map(|statement| {
        let name = statement.split([' ', '=']).skip(1).find(|word| !word.starts_with('-'))?;
        let is_name = name.chars().all(|char| char == '_' || char.is_ascii_alphanumeric());
        (is_name && !OF_THE_SHELL.contains(&name)).then_some((name, statement))
    });
    named.collect()
}

/// A statement ends with the first line that ends outside quotes.
fn statements(text: &str) -> Vec<&str> {
    let (mut found, mut start) = (Vec::new(), 0);
    // The open quote. `$` stands for `$'`, in which a backslash escapes.
    let mut quote = None;
    let mut bytes = text.bytes().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (None | Some(b'"' | b'$'), b'\\') => _ = bytes.next(),
            (None, b'$') if bytes.next_if(|(_, next)| *next == b'\'').is_some() => quote = Some(byte),
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(b'"'), b'"') | (Some(b'\'' | b'$'), b'\'') => quote = None,
            (None, b'\n') => found.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_look_like_another_statement() {
        for statement in [
            "declare -x A=\"a \\\"\ndeclare -x B=\\\\\"",
            r"declare -x A=$'it\'s\n'",
            "export A='it'\"'\"'s\nexport B=\\'",
            "export -T A a=( b 'c d' )",
            "declare -rx A",
        ] {
            let after = format!("{statement}\nexport SAME=1\nexport PWD=/b\n");
            let changed = Variables::changed("export GONE=1\nexport SAME=1\nexport PWD=/a\n", &after);
            assert_eq!(changed.script(), format!("{statement}\nunset GONE\n"));
        }
    }

    #[test]
    fn a_command_leaves_alone_what_another_changed_meanwhile() {
        let of = |exports| Variables::changed("", exports);
        let mut kept = of("export A=new\nexport B=1\nexport C=1\n");
        kept.update(&of("export A=old\nexport B=1\n"), &of("export A=old\nexport D=1\n"));
        assert_eq!(kept.script(), "export A=new\nexport C=1\nexport D=1\n");
        assert_eq!(kept.shrink_to(25), ["A"]);
    }
}

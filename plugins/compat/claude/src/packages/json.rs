//! A plugin's JSON files, whatever the letter case of their names and keys.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use dshd_sdk::{Error, Result, api::jsonc, saved};
use serde_json::Value;

use crate::settings::Summed;

const MAX_BYTES: u64 = 16 << 20;

/// An object, or an empty one for an empty file.
pub fn read(path: &Path) -> Result<Value> {
    // Opening a pipe would wait for its other end.
    if path.metadata().is_ok_and(|found| !found.is_file() || found.len() > MAX_BYTES) {
        return Err(Error::invalid(format!("it is not a file of at most {} MiB", MAX_BYTES >> 20)));
    }
    match io::read_to_string(saved::open(path)?)?.trim_start_matches('\u{feff}') {
        text if text.trim().is_empty() => Ok(Value::Object(Default::default())),
        text => match jsonc::parse(text)? {
            Summed(object @ Value::Object(_)) => Ok(object),
            _ => Err(Error::invalid("it must be one object, in `{` and `}`")),
        },
    }
}

/// Null if it is not there.
pub fn key<'a>(object: &'a Value, name: &str) -> &'a Value {
    let other_case = || pairs(object).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    object.get(name).or_else(other_case).unwrap_or(&Value::Null)
}

pub fn text(object: &Value, name: &str) -> Option<String> {
    key(object, name).as_str().map(str::to_owned)
}

pub fn pairs(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The items of a list. Any other value but null stands for a list of itself.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

pub fn is_one_of(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key))
}

/// Calls `visit` for each string in a value.
pub fn for_each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_text(item, visit)),
        Value::Object(table) => table.values_mut().for_each(|item| for_each_text(item, visit)),
        Value::String(text) => visit(text),
        _ => {}
    }
}

/// Replaces each `${NAME}` that `value_of` knows. What is put in is not read again.
pub fn fill(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((value_of(name)?, rest))) {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

/// What is at that path, in this letter case or another.
pub fn existing(root: &Path, path: &str) -> Option<PathBuf> {
    path.split('/').try_fold(root.to_owned(), |folder, name| {
        let is_named = |item: &PathBuf| item.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name));
        let exact = Some(folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
        exact.or_else(|| items(&folder).into_iter().find(is_named))
    })
}

/// What is in a folder, by name.
pub fn items(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

//! Changing values in `config.toml`, and nothing else in it.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
};

use dshd_protocol::{Code, Context, Error, Result, home::Home, saved};
use serde_json::Value;
use toml_edit::Key;

use super::{layers::CONFIG, node, splice};

/// A value as people type it on a command line: TOML or JSON if it is that, and otherwise text.
pub fn parse_value(typed: &str) -> Value {
    let toml = typed.trim().parse().ok().map(|value| node::json(&value));
    toml.or_else(|| serde_json::from_str(typed).ok()).unwrap_or_else(|| typed.into())
}

pub fn parse_key(key: &str) -> Result<Vec<Key>> {
    Key::parse(key)
        .map_err(|_| Error::invalid(format!("`{key}` is not a key; write one like plugins.ID.config.NAME")))
}

/// A key's path from the top of the file, and its new value. Null removes it.
pub type Edit = (Vec<String>, Value);

/// The text of `config.toml`. It is empty if there is no such file.
pub fn read(home: &Home) -> Result<String> {
    node::read(&home.join(CONFIG), saved::open).map(Option::unwrap_or_default)
}

/// `entries_of` gives the ids that the config would have with a text.
pub fn applied(
    home: &Home,
    old: &str,
    edits: &[Edit],
    entries_of: impl Fn(&str) -> Option<Vec<String>>,
) -> Result<String> {
    let file = home.join(CONFIG);
    edits.iter().try_fold(old.to_owned(), |old, (keys, value)| {
        let edited = |tidies| splice::edited(&file.to_string_lossy(), &old, keys, value, tidies);
        let new = edited(false).context("nothing was changed")?;
        // An empty table may be all that makes an entry.
        let tidy = edited(true).ok().filter(|tidy| *tidy != new && entries_of(tidy) == entries_of(&new));
        Ok(tidy.unwrap_or(new))
    })
}

/// Replaces the file's text with what `edited` makes of it, and gives that.
pub fn rewrite(home: &Home, mut edited: impl FnMut(&str) -> Result<String>) -> Result<String> {
    crate::setup::prepare_home(home)?;
    let lock = File::create(home.join("config.lock"))?;
    lock.lock()?;
    let named = home.join(CONFIG);
    let read = || read(home).context("nothing was changed");
    for _ in 0..20 {
        let old = read()?;
        // Through a link, it is the link's target that is replaced.
        let path = named.canonicalize().unwrap_or_else(|_| named.clone());
        let new = edited(&old)?;
        if new == old {
            return Ok(new);
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(home.path()))?;
        file.write_all(new.as_bytes()).and_then(|()| file.as_file().sync_all()).context(path.display())?;
        if let Ok(old) = fs::metadata(&path) {
            // Only root can give a file away, and for others it stays theirs.
            _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        // It is closed before it gets its name, or a reader would take it for unfinished.
        let file = file.into_temp_path();
        // An editor takes no lock, so look once more.
        if read()? == old {
            return file.persist(&path).map(|()| new).context(path.display());
        }
    }
    Err(Error::new(Code::CONFLICT, format!("{} keeps changing; try again", named.display())))
}

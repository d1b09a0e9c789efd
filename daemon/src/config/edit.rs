//! Changing one value in `config.toml`, and nothing else in it.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
};

use dshd_protocol::{Code, Context, Error, Result, home::Home, kernel::ConfigSet, saved};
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

/// Gives the new text. `entries_of` gives the ids that the config would have with a text, and
/// `accept` is given the text before and after the change.
pub fn change(
    home: &Home,
    ConfigSet { key, value }: &ConfigSet,
    entries_of: impl Fn(&str) -> Option<Vec<String>>,
    mut accept: impl FnMut(&str, &str) -> Result<()>,
) -> Result<String> {
    crate::setup::prepare_home(home)?;
    let lock = File::create(home.join("config.lock"))?;
    lock.lock()?;
    let (named, keys) = (home.join(CONFIG), parse_key(key)?);
    let keys: Vec<String> = keys.iter().map(|key| key.get().to_owned()).collect();
    let read =
        || node::read(&named, saved::open).map(Option::unwrap_or_default).context("nothing was changed");
    for _ in 0..20 {
        let old = read()?;
        // Through a link, it is the link's target that is replaced.
        let path = named.canonicalize().unwrap_or_else(|_| named.clone());
        let edited = |tidies| splice::edited(&path.to_string_lossy(), &old, &keys, value, tidies);
        let mut new = edited(false).context("nothing was changed")?;
        // An empty table may be all that makes an entry.
        if let Some(tidy) =
            edited(true).ok().filter(|tidy| *tidy != new && entries_of(tidy) == entries_of(&new))
        {
            new = tidy;
        }
        accept(&old, &new)?;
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

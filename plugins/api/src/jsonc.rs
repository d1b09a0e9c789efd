//! For the built-in plugins that read other programs' settings. It is no part of the contracts.

use std::{io, path::Path};

use dshd_protocol::{Result, saved, wire::serde::de::DeserializeOwned};

/// Reads a JSON file that may have a BOM, comments and trailing commas. It waits for a save that is under way.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&io::read_to_string(saved::open(path)?)?)
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    json_strip_comments::strip(&mut text)?;
    Ok(serde_json::from_str(&text)?)
}

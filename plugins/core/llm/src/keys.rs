//! The keys that `dshd login` stores: one line of `PROVIDER = "KEY"` each. A key for another address than
//! the provider's own has a second line, `"PROVIDER/url" = "URL"`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Error, Result, saved};
use indexmap::IndexMap;
use toml_edit::{Document, Key, Value};

pub struct Keys {
    pub path: PathBuf,
}

impl Keys {
    pub fn read(&self) -> Result<IndexMap<String, String>> {
        let key = |(provider, key): (&str, &toml_edit::Item)| match key.as_str() {
            Some(key) => Ok((provider.to_owned(), key.trim().to_owned())),
            None => Err(self.damaged("a key is not a string")),
        };
        self.document()?.iter().map(key).collect()
    }

    /// Stores or removes one key, and the URL that it is for. The rest of the file stays as it is.
    pub fn set(&self, provider: &str, key: Option<&str>, url: Option<&str>) -> Result<()> {
        let home = self.path.parent().unwrap_or(Path::new("."));
        // Another daemon may be storing a key too.
        let lock = fs::File::open(home)?;
        lock.lock()?;
        let text = edited(&self.document()?, provider, key)
            .and_then(|text| edited(&Document::parse(text).ok()?, &url_entry(provider), url))
            .ok_or_else(|| self.damaged("it has a table"))?;
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        saved::replace(&path, text, 0o600).context(format_args!("cannot write {}", self.path.display()))
    }

    fn document(&self) -> Result<Document<String>> {
        let text = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.context(format_args!("cannot read {}", self.path.display()))?,
        };
        // The parser's own report would quote the line, and so the key.
        Document::parse(text.clone()).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            self.damaged(&format!("line {} is not TOML", before.split('\n').count()))
        })
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::failed(format!("{}: {cause}; each line should be PROVIDER = \"KEY\"", self.path.display()))
    }
}

/// No provider has a slash in its name.
pub fn url_entry(provider: &str) -> String {
    format!("{provider}/url")
}

/// The text with only the bytes of one provider's key changed. `None` if it has a table, which a new line
/// would become part of.
fn edited(document: &Document<String>, provider: &str, key: Option<&str>) -> Option<String> {
    if document.iter().any(|(_, item)| !item.is_value()) {
        return None;
    }
    let mut text = document.raw().to_owned();
    match (document.get_key_value(provider), key) {
        (Some((_, old)), Some(key)) => {
            text.replace_range(old.as_value()?.span()?, &Value::from(key).to_string())
        }
        (Some((name, old)), None) => {
            let (start, end) = (name.span()?.start, old.as_value()?.span()?.end);
            let rest = text[end..].split_inclusive('\n').next().unwrap_or_default();
            // A comment after the key stays on its line.
            let range = match rest.find('#') {
                Some(comment) => start..end + comment,
                None => text[..start].trim_end_matches([' ', '\t']).len()..end + rest.len(),
            };
            text.replace_range(range, "");
        }
        (None, Some(key)) => {
            let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
            if !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n') {
                text += line_end;
            }
            text += &format!("{} = {}{line_end}", Key::new(provider), Value::from(key));
        }
        (None, None) => {}
    }
    Some(text)
}

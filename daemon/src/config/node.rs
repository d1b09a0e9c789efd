//! TOML files as trees in which each value knows where it was written.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_protocol::{Code, Context, Error, Result, did_you_mean, home::expand_tilde, saved::Saved};
use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use toml_edit::{Document, Item, Table, TableLike};

const FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Node {
    pub origin: Origin,
    /// `None` for a table.
    pub value: Option<Value>,
    /// For a list that several layers wrote, its items by position.
    pub children: IndexMap<String, Node>,
    /// For a merged entry, its `config` as each layer wrote it.
    pub layers: Vec<Node>,
}

#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// A file's path, or what else the layer is.
    pub layer: Arc<str>,
    pub line: Option<usize>,
}

impl Origin {
    pub fn named(layer: &str) -> Self {
        Self { layer: layer.into(), line: None }
    }

    /// A relative path starts from the folder of the file that it is written in.
    pub fn locate(&self, path: &Path) -> PathBuf {
        Path::new(&*self.layer)
            .parent()
            .unwrap_or(Path::new(""))
            .join(expand_tilde(path))
            .components()
            .collect()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.layer)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

/// A file's text, or `None` if there is no such file. The error is `CONFLICT` while it is being saved.
pub fn read(path: &Path, open: fn(&Path) -> io::Result<Saved>) -> Result<Option<String>> {
    let failed = |why: &dyn fmt::Display| Err(Error::failed(format!("{}: {why}", path.display())));
    match fs::metadata(path) {
        // Reading a pipe or a device may never end.
        Ok(file) if !file.is_file() && path != "/dev/null" => return failed(&"it is not a regular file"),
        Ok(file) if file.len() > FILE_BYTES => return failed(&"it is larger than 1 MiB"),
        _ => {}
    }
    match open(path).and_then(io::read_to_string) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_symlink() => {
            failed(&"it is a link to a file that is not there")
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(Error::new(Code::CONFLICT, format!("{}: {error}", path.display())))
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            failed(&"it is not UTF-8; save it in that encoding")
        }
        Err(error) => failed(&error),
    }
}

/// The parser's own rendering quotes the line, which may hold a secret.
fn syntax_error(layer: &str, text: &str, at: Option<std::ops::Range<usize>>, message: &str) -> Error {
    let at = at.map(|span| text.floor_char_boundary(span.start));
    let origin = Origin { layer: layer.into(), line: at.map(|at| text[..at].matches('\n').count() + 1) };
    let line = origin.line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’', '\u{a0}', '\u{3000}', '＝', '，']) {
        "; the line has typographic quotes, spaces or punctuation, so retype it in plain ASCII"
    } else if line.contains("```") {
        "; the line is a Markdown fence, so remove it"
    } else {
        ""
    };
    Error::failed(format!("{origin}: {}{hint}", message.trim().replace('\n', "; ")))
}

impl Node {
    pub fn table(origin: Origin) -> Self {
        Self { origin, value: None, children: IndexMap::new(), layers: Vec::new() }
    }

    /// A list whose items each keep their own origin.
    pub fn list(items: Vec<Self>, origin: Origin) -> Self {
        let value = Some(items.iter().map(Self::to_json).collect());
        let children = items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect();
        Self { value, children, ..Self::table(origin) }
    }

    /// `None` unless it is a list.
    pub fn items(&self) -> Option<Vec<Self>> {
        let item = |(at, value)| match self.children.get_index(at) {
            Some((_, item)) => item.clone(),
            None => Self::of_json(value, &self.origin),
        };
        Some(self.value.as_ref()?.as_array()?.iter().enumerate().map(item).collect())
    }

    /// Every place that has a part in this value.
    pub fn origins(&self) -> String {
        let items = self.children.values().map(|item| &item.origin);
        let all: IndexSet<String> = items.chain([&self.origin]).map(Origin::to_string).collect();
        Vec::from_iter(all).join(", ")
    }

    pub fn parse(layer: &str, text: &str) -> Result<Self> {
        // The parser would keep the CRs inside a multi-line string.
        let text = &text.replace("\r\n", "\n");
        let document = Document::parse(text)
            .map_err(|error| syntax_error(layer, text, error.span(), error.message()))?;
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self::of_table(document.as_table(), Origin::named(layer), &line_ends))
    }

    fn of_table(table: &dyn TableLike, origin: Origin, line_ends: &[usize]) -> Self {
        let child = |(name, item): (&str, &Item)| {
            let at = table.key(name).and_then(|key| key.span());
            let line = at.map(|span| line_ends.partition_point(|end| *end < span.start) + 1);
            let origin = Origin { line, ..origin.clone() };
            let node = match item.as_table_like() {
                Some(table) => Self::of_table(table, origin, line_ends),
                None => Self { value: Some(json_of_item(item)), ..Self::table(origin) },
            };
            (name.to_owned(), node)
        };
        Self { children: table.iter().map(child).collect(), ..Self::table(origin) }
    }

    pub fn of_json(value: &Value, origin: &Origin) -> Self {
        let children = value.as_object().into_iter().flatten();
        Self {
            origin: origin.clone(),
            value: Some(value).filter(|value| !value.is_object()).cloned(),
            children: children.map(|(name, value)| (name.clone(), Self::of_json(value, origin))).collect(),
            layers: Vec::new(),
        }
    }

    pub fn to_json(&self) -> Value {
        let table = || self.children.iter().map(|(name, child)| (name.clone(), child.to_json())).collect();
        self.value.clone().unwrap_or_else(table)
    }

    /// Lays `later` over this, key by key. Anything but a table is replaced whole.
    pub fn merge(&mut self, later: Self) {
        if self.value.is_some() || later.value.is_some() {
            *self = later;
            return;
        }
        self.origin = later.origin;
        for (name, child) in later.children {
            match self.children.get_mut(&name) {
                Some(earlier) => earlier.merge(child),
                None => _ = self.children.insert(name, child),
            }
        }
    }

    /// The value under a key, if it is there. The error names the line.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let read = |node: &Node| {
            serde_json::from_value(node.to_json())
                .map_err(|error| Error::failed(format!("{}: `{key}`: {error}", node.origin)))
        };
        self.children.get(key).map(read).transpose()
    }

    /// The nodes of the table under a key.
    pub fn each(&self, key: &str) -> impl Iterator<Item = (&String, &Node)> {
        self.children.get(key).into_iter().flat_map(|table| &table.children)
    }

    /// The node at a path of keys, or the last one on the way to it.
    pub fn nearest<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> &Self {
        path.into_iter()
            .try_fold(self, |node, key| node.children.get(key).ok_or(node))
            .unwrap_or_else(|last| last)
    }

    /// Fails unless this is a table with none but these keys.
    pub fn check_keys(&self, what: &str, known: &[&str]) -> Result<()> {
        if self.value.is_some() {
            bail!(FAILED, "{}: {what} must be a table", self.origin);
        }
        let Some((key, node)) = self.children.iter().find(|(key, _)| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let hint = Some(did_you_mean(key, known)).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or_else(|| format!("; it takes `{}`", known.join("`, `")));
        Err(Error::failed(format!("{}: {what} has no key `{key}`{hint}", node.origin)))
    }
}

fn json_of_item(item: &Item) -> Value {
    let table =
        |table: &Table| table.iter().map(|(name, item)| (name, json_of_item(item))).collect::<Value>();
    match item {
        Item::None => Value::Null,
        Item::Value(value) => json(value),
        Item::Table(one) => table(one),
        Item::ArrayOfTables(many) => many.iter().map(table).collect(),
    }
}

pub fn json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value::{Array, Boolean, Datetime, Float, InlineTable, Integer, String};
    match value {
        String(text) => text.value().as_str().into(),
        Integer(number) => (*number.value()).into(),
        Float(number) => (*number.value()).into(),
        Boolean(truth) => (*truth.value()).into(),
        Datetime(time) => time.value().to_string().into(),
        Array(items) => items.iter().map(json).collect(),
        InlineTable(table) => table.iter().map(|(name, value)| (name, json(value))).collect(),
    }
}

pub fn to_toml(value: &Value) -> Result<toml_edit::Value> {
    let text = value.serialize(toml::ser::ValueSerializer::new(&mut String::new())).map(|text| text.clone());
    Ok(text.context("TOML cannot hold the value")?.parse()?)
}

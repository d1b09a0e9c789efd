//! What git keeps: refs, stashes, the index, and the objects that they need.
//!
//! Each snapshot has a [`Record`] of the repositories, and the store keeps their object files. So a snapshot
//! puts nothing into a repository, and outlives it.

mod apply;
mod disk;
mod objects;
mod plan;
mod read;
mod scratch;

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

pub use apply::apply;
use dshd_sdk::{Error, Result};
pub use objects::keep_objects;
pub use plan::plan;
pub use read::read;
use serde::{Deserialize, Serialize};

use super::{store::Store, tree::Hash};

/// The keys of items. A ref has its own name, and the others have these.
const REPOSITORY: &str = ".git";
const HEAD: &str = "HEAD";
const INDEX: &str = "index";
const CONFIG: &str = "config";
/// Before the id of a stash.
const STASH: &str = "stash ";
/// Before the path of a file of a merge or rebase that is under way.
const OPERATION: &str = "operation ";

/// Before the name of the ref that a symbolic one leads to.
const SYMBOLIC: &str = "ref: ";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The top of the work tree around the workspace.
    pub top: Option<String>,
    /// By git directory. All paths are absolute, and have no links.
    repositories: BTreeMap<String, Repository>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Repository {
    work_tree: String,
    /// It differs from the git directory in a linked work tree.
    common_dir: String,
    items: BTreeMap<String, Item>,
    /// The branches that other work trees have checked out.
    elsewhere: BTreeSet<String>,
    /// The mode and content of the other files that make it this repository, such as its hooks, by path. They come
    /// back only with a repository that is gone.
    frame: BTreeMap<String, (u32, Hash)>,
    /// It is a partial clone, and so lacks objects on purpose.
    is_partial: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Item {
    /// The item has changed if this has. For a ref it is an object's id, or starts with [`SYMBOLIC`].
    value: String,
    /// When it got this value, by the daemon's clock, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed_ms: Option<i64>,
    /// Of an item that is a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Hash>,
    /// Of the index. While it stays, the index is not read again.
    #[serde(skip_serializing_if = "Option::is_none")]
    stamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stash: Option<Stash>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stash {
    /// Seconds since 1970.
    time: i64,
    /// Its place in the list, from the oldest.
    place: usize,
    message: String,
}

impl Record {
    pub fn newest(store: &Store) -> Result<Self> {
        store.newest_record()?.map_or_else(|| Ok(Self::default()), |content| Self::load(store, content))
    }

    fn load(store: &Store, content: Hash) -> Result<Self> {
        Ok(serde_json::from_slice(&store.get(content)?)?)
    }

    pub fn save(&self, store: &Store, snapshot: i64) -> Result<()> {
        let contents = self.repositories.values().flat_map(|Repository { items, frame, .. }| {
            items.values().filter_map(|item| item.content).chain(frame.values().map(|(_, content)| *content))
        });
        store.save_record(snapshot, &serde_json::to_vec(self)?, contents)
    }
}

impl Repository {
    fn value(&self, key: &str) -> Option<&str> {
        self.items.get(key).map(|item| item.value.as_str())
    }

    /// The branch that is checked out.
    fn branch(&self) -> Option<&str> {
        self.value(HEAD)?.strip_prefix(SYMBOLIC)
    }

    /// The keys whose values differ.
    fn changes<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.items.keys().chain(other.items.keys()).map(String::as_str);
        keys.filter(|key| self.value(key) != other.value(key)).collect()
    }

    /// The id of the object that an item names.
    fn object(&self, key: &str) -> Option<&str> {
        self.value(key)
            .filter(|value| (is_ref(key) || key.starts_with(STASH)) && !value.starts_with(SYMBOLIC))
            .filter(|id| !id.is_empty())
    }
}

fn is_ref(key: &str) -> bool {
    key == HEAD || key.starts_with("refs/")
}

/// Names the line of a plan that an item is shown in. The files of an operation share one.
fn line_id(git_dir: &str, key: &str) -> String {
    format!("{git_dir}\n{}", if key.starts_with(OPERATION) { OPERATION } else { key })
}

/// Runs git, and gives its output if it succeeds.
fn output(command: &mut Command) -> Result<Vec<u8>> {
    let ran = command.output()?;
    if ran.status.success() {
        return Ok(ran.stdout);
    }
    let said = String::from_utf8_lossy(&ran.stderr);
    Err(Error::failed(format!("git says {:?}", said.lines().last().unwrap_or_default())))
}

/// The same, as lines. One that is not UTF-8 is left out.
fn lines(command: &mut Command) -> Result<Vec<String>> {
    let bytes = output(command)?;
    let lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    Ok(lines.filter_map(|line| str::from_utf8(line).ok()).map(str::to_owned).collect())
}

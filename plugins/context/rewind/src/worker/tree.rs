//! The state of a directory, in memory.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

/// By path from the workspace. What is beneath a path follows it directly.
pub type Tree = BTreeMap<PathBuf, Node>;

/// What is at a path. `None` if nothing is.
pub type State = Option<Entry>;

/// A BLAKE3.
pub type Hash = [u8; 32];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    /// Of a file's bytes, or a link's target.
    pub content: Hash,
}

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    File = 0,
    Link = 1,
    Dir = 2,
    /// Something is there that was not saved, such as an ignored file or folder.
    LeftOut = 3,
    /// A file that was not saved. Its `content` changes when the file does.
    TooLarge = 4,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub entry: Entry,
    /// When it got this state, by the daemon's clock, if that is known.
    pub changed_ms: Option<i64>,
    /// The inode, size and times of the file that was read. While they stay, it is not read again.
    pub stamp: Option<String>,
    /// It was read so soon after a change that another could have left the same stamp.
    pub racy: bool,
}

impl Entry {
    pub const LEFT_OUT: Self = Self { kind: Kind::LeftOut, mode: 0, content: [0; 32] };

    pub fn dir(mode: u32) -> Self {
        Self { kind: Kind::Dir, mode, content: [0; 32] }
    }

    pub fn link(content: Hash) -> Self {
        Self { kind: Kind::Link, mode: 0, content }
    }

    pub fn file(mode: u32, content: Hash) -> Self {
        Self { kind: Kind::File, mode, content }
    }
}

impl From<Entry> for Node {
    fn from(entry: Entry) -> Self {
        Self { entry, changed_ms: None, stamp: None, racy: false }
    }
}

pub fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}

pub fn is(state: State, kind: Kind) -> bool {
    state.is_some_and(|entry| entry.kind == kind)
}

/// Whether the state can be brought back. That nothing is there counts.
pub fn is_saved(state: State) -> bool {
    !is(state, Kind::LeftOut) && !is(state, Kind::TooLarge)
}

pub fn has_content(state: State) -> bool {
    is(state, Kind::File) || is(state, Kind::Link)
}

/// The path and the folders above it within the workspace, the path first.
pub fn upward(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|above| !above.as_os_str().is_empty())
}

/// The folder that stands for the directory so many levels above the workspace. No real name has a NUL.
pub fn outside(levels: usize) -> PathBuf {
    format!("\0{levels}").into()
}

/// For a path beneath such a folder: its levels, and the rest of the path.
pub fn split_outside(path: &Path) -> Option<(usize, &Path)> {
    let mut parts = path.components();
    let levels = parts.next()?.as_os_str().to_str()?.strip_prefix('\0')?.parse().ok()?;
    Some((levels, parts.as_path()))
}

/// The state of a path, given the entry at each path. Beneath what was left out, all is left out. So is all
/// outside the workspace, unless the tree covers it.
pub fn state_by<E>(path: &Path, mut entry_at: impl FnMut(&Path) -> Result<State, E>) -> Result<State, E> {
    for above in upward(path) {
        if let Some(entry) = entry_at(above)? {
            return Ok((above == path || entry.kind == Kind::LeftOut).then_some(entry));
        }
    }
    Ok(split_outside(path).map(|_| Entry::LEFT_OUT))
}

pub fn state_in(tree: &Tree, path: &Path) -> State {
    let Ok(state) = state_by::<std::convert::Infallible>(path, |at| Ok(tree.get(at).map(|node| node.entry)));
    state
}

pub fn beneath<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    dir: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let after = map.range::<Path, _>((Bound::Excluded(dir), Bound::Unbounded));
    after.take_while(move |(path, _)| path.starts_with(dir))
}

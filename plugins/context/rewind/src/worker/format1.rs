//! Snapshots of format 1: trees in a bare git repository, `WORKSPACE.git`, with no refs and one index for each
//! session. One is copied into the store for as long as a rewind or a diff needs it.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use dshd_sdk::{Error, Result};

use super::{
    Worker,
    ignore::{self, Git, Ignores},
    store::Store,
    tree::{Entry, Hash, Kind, Tree, is, state_in, upward},
};
use crate::job::Snapshot;

pub const EXTENSION: &str = "git";

pub struct Importer<'a> {
    worker: &'a Worker,
    store: &'a Store,
    now: &'a Tree,
    /// By git's id.
    blobs: HashMap<String, Hash>,
}

impl<'a> Importer<'a> {
    pub fn new(worker: &'a Worker, store: &'a Store, now: &'a Tree) -> Self {
        Self { worker, store, now, blobs: HashMap::new() }
    }

    /// Its number in the store. `None` if there is no such tree.
    pub fn import(&mut self, snapshot: &Snapshot) -> Result<Option<i64>> {
        if !is_id(&snapshot.tree) {
            return Ok(None);
        }
        let listing = self.git().args(["ls-tree", "-r", "-z", &snapshot.tree]).output()?;
        if !listing.status.success() {
            return Ok(None);
        }
        // Each is `MODE blob ID<tab>PATH`.
        let files = listing.stdout.split(|byte| *byte == 0).filter_map(|line| {
            let (head, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let (mode, id) = str::from_utf8(head).ok()?.split_once(" blob ")?;
            Some((mode, id, Path::new(OsStr::from_bytes(&path[1..]))))
        });
        let files: Vec<_> = files.collect();
        self.copy_blobs(files.iter().map(|(_, id, _)| *id))?;

        let (mut tree, mut rules) = (Tree::new(), Vec::new());
        for (mode, id, path) in files {
            for dir in upward(path).skip(1) {
                let now = state_in(self.now, dir).filter(|now| now.kind == Kind::Dir);
                tree.insert(dir.to_owned(), now.unwrap_or(Entry::dir(0o755)).into());
            }
            let entry = self.entry(path, mode, self.blobs[id]);
            if path.ends_with(ignore::FILE) {
                rules.push((path.with_file_name(""), self.store.get(entry.content)?));
            }
            tree.insert(path.to_owned(), entry.into());
        }
        rules.sort();
        let ignores = rules.iter().fold(Ignores::none(), |ignores, (dir, text)| ignores.with(dir, text));
        self.mark_left_out(&mut tree, &ignores, snapshot);
        Ok(Some(self.store.save(&tree)?.number))
    }

    /// Git knows only whether a file is executable. The rest of the mode is the one that the file has now.
    fn entry(&self, path: &Path, git_mode: &str, content: Hash) -> Entry {
        let now = state_in(self.now, path).filter(|now| now.kind == Kind::File).map_or(0o644, |now| now.mode);
        match (git_mode, now & 0o100 != 0) {
            ("120000", _) => Entry::link(content),
            ("100755", false) => Entry::file(now | (now & 0o444) >> 2, content),
            ("100644", true) => Entry::file(now & !0o111, content),
            _ => Entry::file(now, content),
        }
    }

    /// Format 1 does not record what it left out. Unmarked, such a file would look like a new one.
    fn mark_left_out(&self, tree: &mut Tree, ignores: &Ignores, snapshot: &Snapshot) {
        for (path, node) in self.now {
            let is_dir = node.entry.kind == Kind::Dir;
            let was_left_out = node.entry.kind == Kind::LeftOut
                || upward(path).any(|above| ignores.matches(above, is_dir || above != path))
                || path.to_str().is_none_or(|path| snapshot.too_large.iter().any(|large| large == path));
            let is_beneath_file = upward(path)
                .skip(1)
                .any(|dir| tree.get(dir).is_some_and(|above| !is(Some(above.entry), Kind::Dir)));
            if was_left_out && !is_beneath_file {
                tree.entry(path.clone()).or_insert(Entry::LEFT_OUT.into());
            }
        }
    }

    fn copy_blobs<'b>(&mut self, ids: impl Iterator<Item = &'b str>) -> Result<()> {
        let mut git = self.git();
        let mut git =
            git.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut requests, answers) = git.stdin.take().zip(git.stdout.take()).expect("they are piped");
        let mut answers = BufReader::new(answers);
        for id in ids {
            if self.blobs.contains_key(id) {
                continue;
            }
            self.worker.check_time()?;
            writeln!(requests, "{id}")?;
            let mut head = String::new();
            answers.read_line(&mut head)?;
            let size = head.trim_end().rsplit_once(" blob ").and_then(|(_, size)| size.parse::<usize>().ok());
            let size = size.ok_or_else(|| Error::failed(format!("the snapshot lacks its object {id}")))?;
            let mut bytes = vec![0; size + 1];
            answers.read_exact(&mut bytes)?;
            self.blobs.insert(id.to_owned(), self.store.put(&bytes[..size])?);
        }
        drop(requests);
        git.wait()?;
        Ok(())
    }

    fn git(&self) -> Command {
        Git(&self.worker.job.config.path).command(&repository(self.worker, &self.worker.job.workspace))
    }
}

/// Removes a session's index, and returns the sessions that still have one. `None` if there is no repository.
pub fn forget(worker: &Worker, workspace: &str, session: &str) -> Result<Option<Vec<String>>> {
    let Ok(entries) = fs::read_dir(repository(worker, workspace)) else { return Ok(None) };
    let mut others = Vec::new();
    for entry in entries {
        let entry = entry?;
        match entry.file_name().to_string_lossy().strip_suffix(".index") {
            Some(owner) if owner == session => fs::remove_file(entry.path())?,
            owner => others.extend(owner.map(str::to_owned)),
        }
    }
    Ok(Some(others))
}

pub fn prune(worker: &Worker, workspace: &str, keep: &[String]) -> Result<()> {
    let dir = repository(worker, workspace);
    let is_there = |id: &&String| is_id(id) && dir.join("objects").join(&id[..2]).join(&id[2..]).exists();
    let keep: Vec<_> = keep.iter().filter(is_there).collect();
    if keep.is_empty() {
        return Ok(fs::remove_dir_all(dir)?);
    }
    let pruned =
        Git(&worker.job.config.path).command(&dir).args(["prune", "--expire=now"]).args(keep).output()?;
    if pruned.status.success() { Ok(()) } else { Err(Error::failed(String::from_utf8_lossy(&pruned.stderr))) }
}

fn repository(worker: &Worker, workspace: &str) -> PathBuf {
    worker.root.join(workspace).with_extension(EXTENSION)
}

/// The id comes from a log, and goes into git's arguments.
fn is_id(id: &str) -> bool {
    id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

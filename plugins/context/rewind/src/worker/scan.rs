//! Reads the workspace into a [`Tree`], and its content into the store.

use std::{
    fs::Metadata,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Error, Result, home::expand_tilde};
use nix::errno::Errno;
use wildmatch::WildMatch;

use super::{
    Worker,
    folder::{Folder, mode_of},
    ignore::{Git, Ignores},
    over_limit,
    store::Store,
    tree::{Entry, Kind, Node, Tree, beneath, hash, is_saved, upward},
};
use crate::job::now_ms;

/// The coarsest step in which a file system keeps time.
const RACY_MS: i64 = 2000;

pub struct Scanner<'a> {
    worker: &'a Worker,
    store: &'a Store,
    pub folder: Folder,
    /// From the workspace.
    homes: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    hidden_names: Vec<WildMatch>,
    began_ms: i64,
    /// What is new or changed so far.
    files: usize,
    bytes: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(worker: &'a Worker, store: &'a Store) -> Result<Self> {
        let (folder, job) = (worker.folder()?, &worker.job);
        let real = |path: &String| folder.path.join(expand_tilde(path.as_ref())).canonicalize().ok();
        let within = |real: PathBuf| real.strip_prefix(&folder.path).ok().map(Path::to_owned);
        let homes: Vec<_> = job.homes.iter().chain([&job.root]).filter_map(real).collect();
        if homes.iter().any(|home| folder.path.starts_with(home)) {
            return Err(Error::failed("the directory is in dshd's own home"));
        }
        let homes = homes.into_iter().filter_map(within).collect();
        let hidden = job.hidden.iter().filter_map(real).filter_map(within).collect();
        let hidden_names = job.hidden_names.iter().map(|name| WildMatch::new(name)).collect();
        Ok(Self {
            worker,
            store,
            folder,
            homes,
            hidden,
            hidden_names,
            began_ms: now_ms(),
            files: 0,
            bytes: 0,
        })
    }

    /// It lists all before it reads anything, so a directory past a limit is refused quickly.
    pub fn scan(&mut self) -> Result<Tree> {
        let (config, root) = (&self.worker.job.config, self.folder.path.clone());
        let git = Git(&config.path);
        let excluded = Ignores::none().with(&root, config.exclude.join("\n").as_bytes());
        let (newest, mut tree, mut unread) = (self.store.newest()?, Tree::new(), Vec::new());
        // Each with its rules, and whether it is ignored and only entered for the tracked files in it.
        let mut dirs = vec![(PathBuf::new(), Ignores::of_workspace(git, &root)?, false)];
        while let Some((dir, mut ignores, mut is_ignored)) = dirs.pop() {
            self.worker.check_time()?;
            let (at, is_root) = (root.join(&dir), dir.as_os_str().is_empty());
            let found =
                if is_root { Some(self.folder.list(&dir)?) } else { readable(self.folder.list(&dir), &dir)? };
            let Some(found) = found else {
                tree.insert(dir, Entry::LEFT_OUT.into());
                continue;
            };
            if !is_root && found.iter().any(|(path, _)| path.ends_with(".git")) {
                (ignores, is_ignored) = (Ignores::of_repository(git, &at)?, false);
            }
            let ignores = ignores.enter(&at);
            for (path, metadata) in found {
                let (at, is_dir) = (root.join(&path), metadata.is_dir());
                let is_ignored = is_ignored || excluded.matches(&at, is_dir) || ignores.matches(&at, is_dir);
                if path.ends_with(".git") || self.hides(&path, is_dir) {
                    tree.insert(path, Entry::LEFT_OUT.into());
                } else if is_ignored && !ignores.tracks(&at) {
                    tree.insert(path, self.unread(Entry::LEFT_OUT, &metadata));
                } else if let Some(node) = self.without_reading(&metadata) {
                    if is_dir {
                        dirs.push((path.clone(), ignores.clone(), is_ignored));
                    }
                    tree.insert(path, node);
                } else {
                    match newest.get(&path).filter(|old| old.stamp == Some(stamp(&metadata))) {
                        Some(old) if !old.racy => _ = tree.insert(path, old.clone()),
                        Some(_) => unread.push((path, metadata)),
                        None => {
                            self.count(&metadata)?;
                            unread.push((path, metadata));
                        }
                    }
                }
            }
        }
        for (path, metadata) in unread {
            let node = self.read(&path, &metadata)?;
            tree.insert(path, node);
        }
        Ok(tree)
    }

    pub fn hides(&self, path: &Path, is_dir: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.homes.iter().chain(&self.hidden).any(|hidden| hidden == path)
            || (!is_dir && self.hidden_names.iter().any(|hidden| hidden.matches(&name)))
    }

    /// Saves a path that the scan left out, and the folders above it, as far as that can be done.
    pub fn include(&mut self, tree: &mut Tree, path: &Path) -> Result<()> {
        for path in upward(path).collect::<Vec<_>>().into_iter().rev() {
            let is_left_out = tree.get(path).is_some_and(|node| node.entry.kind == Kind::LeftOut);
            if !is_left_out || self.homes.iter().any(|home| home == path) {
                continue;
            }
            let Some(metadata) = readable(self.folder.metadata(path), path)?.flatten() else { continue };
            if metadata.is_dir() {
                let Some(found) = readable(self.folder.list(path), path)? else { continue };
                tree.extend(found.into_iter().map(|(path, _)| (path, Entry::LEFT_OUT.into())));
            }
            let node = match self.without_reading(&metadata) {
                Some(node) => node,
                None => {
                    self.count(&metadata).context(format_args!("saving {path:?}"))?;
                    self.read(path, &metadata)?
                }
            };
            tree.insert(path.to_owned(), node);
        }
        Ok(())
    }

    /// The same for all that is beneath a folder.
    pub fn include_beneath(&mut self, tree: &mut Tree, dir: &Path) -> Result<()> {
        let left_out = |tree: &Tree, dir: &Path| -> Vec<PathBuf> {
            let unsaved = beneath(tree, dir).filter(|(_, node)| !is_saved(Some(node.entry)));
            unsaved.map(|(path, _)| path.clone()).collect()
        };
        let mut paths = left_out(tree, dir);
        while let Some(path) = paths.pop() {
            self.include(tree, &path)?;
            paths.extend(left_out(tree, &path));
        }
        Ok(())
    }

    /// `None` for a file or a link, whose content is to be saved.
    fn without_reading(&self, metadata: &Metadata) -> Option<Node> {
        if metadata.is_dir() {
            Some(self.unread(Entry::dir(mode_of(metadata)), metadata))
        } else if !metadata.is_file() && !metadata.is_symlink() {
            Some(Entry::LEFT_OUT.into())
        } else if metadata.is_file() && metadata.len() > self.worker.job.config.max_file_bytes {
            let entry = Entry { kind: Kind::TooLarge, mode: 0, content: hash(stamp(metadata).as_bytes()) };
            Some(self.unread(entry, metadata))
        } else {
            None
        }
    }

    fn unread(&self, entry: Entry, metadata: &Metadata) -> Node {
        Node { changed_ms: Some(changed_ms(metadata) - self.worker.skew_ms), ..entry.into() }
    }

    fn read(&self, path: &Path, metadata: &Metadata) -> Result<Node> {
        self.worker.check_time()?;
        let Some(bytes) = readable(self.folder.read(path, metadata), path)? else {
            return Ok(Entry::LEFT_OUT.into());
        };
        let (content, changed) = (self.store.put(&bytes)?, changed_ms(metadata));
        Ok(Node {
            entry: if metadata.is_symlink() {
                Entry::link(content)
            } else {
                Entry::file(mode_of(metadata), content)
            },
            changed_ms: Some(changed - self.worker.skew_ms),
            stamp: Some(stamp(metadata)),
            racy: changed + RACY_MS > self.began_ms,
        })
    }

    fn count(&mut self, metadata: &Metadata) -> Result<()> {
        let config = &self.worker.job.config;
        (self.files, self.bytes) = (self.files + 1, self.bytes + metadata.len());
        if self.files > config.max_files {
            return Err(over_limit(format_args!("more than {} files", config.max_files), "max_files"));
        }
        if self.bytes > config.max_bytes {
            return Err(over_limit(format_args!("more than {} bytes", config.max_bytes), "max_bytes"));
        }
        Ok(())
    }
}

/// `None` if the path cannot be read by the user, or changed during the scan. It is then left out.
fn readable<T>(attempt: io::Result<T>, path: &Path) -> Result<Option<T>> {
    use Errno::{EACCES, EAGAIN, EINVAL, EISDIR, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, ENXIO, EPERM};
    match attempt.as_ref().err().and_then(io::Error::raw_os_error).map(Errno::from_raw) {
        Some(EACCES | EPERM | ENAMETOOLONG | ENOENT | ENOTDIR | EISDIR | ELOOP | EINVAL | ENXIO | EAGAIN) => {
            Ok(None)
        }
        _ => attempt.map(Some).context(format_args!("reading {path:?}")),
    }
}

fn stamp(file: &Metadata) -> String {
    let (inode, size, modified) = (file.ino(), file.size(), file.mtime());
    format!("{inode:x} {size:x} {modified:x} {:x}.{:x}", file.ctime(), file.ctime_nsec())
}

/// The time of the last change to the inode. Unlike the modification time, no program can set it.
fn changed_ms(file: &Metadata) -> i64 {
    file.ctime() * 1000 + file.ctime_nsec() / 1_000_000
}

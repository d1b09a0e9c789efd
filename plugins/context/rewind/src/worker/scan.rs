//! Reads the workspace into a [`Tree`], and its content into the store.

use std::{
    fs::Metadata,
    io,
    path::{Path, PathBuf},
};

use dshd_sdk::{Code, Context, Error, Result, home::expand_tilde};
use nix::errno::Errno;
use wildmatch::WildMatch;

use super::{
    Worker,
    folder::{Folder, changed_ms, mode_of, stamp},
    git::Record,
    ignore::{Git, Ignores},
    over_limit,
    secrets::SecretNames,
    store::Store,
    tree::{Entry, Kind, Node, Tree, beneath, hash, is_saved, outside, upward},
};
use crate::job::now_ms;

/// The coarsest step in which a file system keeps time.
const RACY_MS: i64 = 2000;

/// The rest of the work tree may use one part in so many of the limits. In a very large repository, a session
/// in one package then still has fast snapshots of that package.
const OUTSIDE_SHARE: u64 = 5;

pub struct Scanner<'a> {
    worker: &'a Worker,
    store: &'a Store,
    pub folder: Folder,
    /// The top of the work tree around the workspace, which commands can write too. Known after a scan.
    pub top: Option<PathBuf>,
    /// The folders that have a `.git`, the session's own first.
    pub work_trees: Vec<PathBuf>,
    /// What the scan had to leave out, for the user.
    pub notice: Option<String>,
    pub secret_names: SecretNames,
    homes: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    hidden_names: Vec<WildMatch>,
    began_ms: i64,
    /// What is new or changed so far.
    files: usize,
    bytes: u64,
}

/// A folder with all beneath it, before any file is read.
#[derive(Default)]
struct Listing {
    tree: Tree,
    unread: Vec<(PathBuf, Metadata)>,
    work_trees: Vec<PathBuf>,
}

impl<'a> Scanner<'a> {
    pub fn new(worker: &'a Worker, store: &'a Store) -> Result<Self> {
        let (folder, job) = (worker.folder()?, &worker.job);
        let real = |path: &String| folder.path.join(expand_tilde(path.as_ref())).canonicalize().ok();
        let homes: Vec<_> = job.homes.iter().chain([&job.root]).filter_map(real).collect();
        if homes.iter().any(|home| folder.path.starts_with(home)) {
            return Err(Error::failed("the directory is in dshd's own home"));
        }
        let hidden = job.hidden.iter().filter_map(real).collect();
        let hidden_names = job.hidden_names.iter().map(|name| WildMatch::new(name)).collect();
        Ok(Self {
            worker,
            store,
            folder,
            top: None,
            work_trees: Vec::new(),
            notice: None,
            secret_names: SecretNames::new(&job.secret_names),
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
        let (root, newest) = (self.folder.path.clone(), self.store.newest()?);
        let (ignores, around) = Ignores::of_workspace(Git(&self.worker.job.config.path), &root)?;
        let Listing { mut tree, mut unread, work_trees } = self.list(Path::new(""), ignores, &newest, 1)?;
        self.work_trees = work_trees;
        if let Some((top, ignores)) = self.choose_top(around)? {
            let (start, counted) =
                (outside(root.iter().count() - top.iter().count()), (self.files, self.bytes));
            (self.files, self.bytes) = (0, 0);
            match self.list(&start, ignores, &newest, OUTSIDE_SHARE) {
                Ok(rest) => {
                    tree.extend(rest.tree.into_iter().chain([(start, Entry::dir(0o755).into())]));
                    unread.extend(rest.unread);
                    self.work_trees.extend(rest.work_trees);
                }
                Err(error) if error.code == Code::LIMIT => {
                    self.notice = Some(format!(
                        "The rest of {} is too large, so a rewind covers only the files in the session's \
                         directory; see `max_files` and `max_bytes` of `rewind`.",
                        top.display()
                    ));
                }
                Err(error) => return Err(error),
            }
            (self.files, self.bytes) = counted;
            self.work_trees.retain(|other| *other != top);
            self.work_trees.insert(0, top.clone());
            self.top = Some(top);
        }
        for (path, metadata) in unread {
            let node = self.read(&path, &metadata)?;
            tree.insert(path, node);
        }
        Ok(tree)
    }

    /// The last snapshot's top stays if a command has removed its `.git`, or has made one in the workspace.
    fn choose_top(&self, around: Option<(&Path, Ignores)>) -> Result<Option<(PathBuf, Ignores)>> {
        let home = expand_tilde("~".as_ref()).canonicalize().unwrap_or_default();
        if let Some((top, ignores)) = around.filter(|(top, _)| !home.starts_with(top)) {
            return Ok(Some((top.to_owned(), ignores)));
        }
        let last = Record::newest(self.store)?.top.map(PathBuf::from);
        let Some(top) = last.filter(|top| self.folder.path.starts_with(top) && self.folder.path != *top)
        else {
            return Ok(None);
        };
        let ignores = Ignores::of_repository(Git(&self.worker.job.config.path), &top)?;
        Ok(Some((top, ignores)))
    }

    /// It may use one part in `share` of the limits.
    fn list(&mut self, start: &Path, ignores: Ignores, newest: &Tree, share: u64) -> Result<Listing> {
        let config = &self.worker.job.config;
        let excluded =
            Ignores::none().with(&self.folder.absolute(start), config.exclude.join("\n").as_bytes());
        let Listing { mut tree, mut unread, mut work_trees } = Listing::default();
        // Each with its rules, and whether it is ignored and only entered for the tracked files in it.
        let mut dirs = vec![(start.to_owned(), ignores, false)];
        while let Some((dir, mut ignores, mut is_ignored)) = dirs.pop() {
            self.worker.check_time()?;
            let (at, is_root, found) = (self.folder.absolute(&dir), dir == start, self.folder.list(&dir));
            let found = if dir.as_os_str().is_empty() { Some(found?) } else { readable(found, &at)? };
            let Some(found) = found else {
                tree.insert(dir, Entry::LEFT_OUT.into());
                continue;
            };
            if found.iter().any(|(path, _)| path.ends_with(".git")) {
                work_trees.extend((!self.hides(&dir.join(".git"), true)).then(|| at.clone()));
                if !is_root {
                    (ignores, is_ignored) = (Ignores::of_repository(Git(&config.path), &at)?, false);
                }
            }
            let ignores = ignores.enter(&at);
            for (path, metadata) in found {
                let (at, is_dir) = (self.folder.absolute(&path), metadata.is_dir());
                let is_ignored = is_ignored || excluded.matches(&at, is_dir) || ignores.matches(&at, is_dir);
                let is_secret = !is_dir && self.secret_names.covers(&path) && !ignores.tracks(&at);
                if path.ends_with(".git") || at == self.folder.path || is_secret || self.hides_at(&at, is_dir)
                {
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
                            self.count(&metadata, share)?;
                            unread.push((path, metadata));
                        }
                    }
                }
            }
        }
        Ok(Listing { tree, unread, work_trees })
    }

    pub fn hides(&self, path: &Path, is_dir: bool) -> bool {
        self.hides_at(&self.folder.absolute(path), is_dir)
    }

    fn hides_at(&self, absolute: &Path, is_dir: bool) -> bool {
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        self.homes.iter().chain(&self.hidden).any(|hidden| hidden == absolute)
            || (!is_dir && self.hidden_names.iter().any(|hidden| hidden.matches(&name)))
    }

    /// Saves a path that the scan left out, and the folders above it, as far as that can be done.
    pub fn include(&mut self, tree: &mut Tree, path: &Path) -> Result<()> {
        for path in upward(path).collect::<Vec<_>>().into_iter().rev() {
            let is_left_out = tree.get(path).is_some_and(|node| node.entry.kind == Kind::LeftOut);
            if !is_left_out || self.homes.contains(&self.folder.absolute(path)) {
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
                    self.count(&metadata, 1).context(format_args!("saving {:?}", self.folder.shown(path)))?;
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

    fn count(&mut self, metadata: &Metadata, share: u64) -> Result<()> {
        let config = &self.worker.job.config;
        (self.files, self.bytes) = (self.files + 1, self.bytes + metadata.len());
        if self.files > config.max_files / share as usize {
            return Err(over_limit(format_args!("more than {} files", config.max_files), "max_files"));
        }
        if self.bytes > config.max_bytes / share {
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

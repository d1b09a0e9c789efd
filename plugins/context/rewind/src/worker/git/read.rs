//! Reads the repositories into a [`Record`]. Git lists the refs, so any format of theirs will do.

use std::{fs::Metadata, path::Path, process::Command};

use dshd_sdk::Result;

use super::{
    CONFIG, HEAD, INDEX, Item, OPERATION, REPOSITORY, Record, Repository, STASH, SYMBOLIC, Stash, disk::Disk,
    lines, output,
};
use crate::worker::{
    Worker,
    folder::{changed_ms, mode_of, stamp},
    ignore::Git,
    scan::Scanner,
    store::Store,
    tree::Hash,
};

/// What `HEAD` holds where the refs are in a reftable.
pub const REFTABLE_HEAD: &str = "ref: refs/heads/.invalid";

const OPERATION_FILES: [&str; 6] =
    ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];
const OPERATION_DIRS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];

/// The frame of a repository: in its git directory, and in its common one.
const OWN_FRAME: [&str; 5] = ["HEAD", "commondir", "gitdir", "config.worktree", "info/sparse-checkout"];
const COMMON_FRAME: [&str; 7] =
    ["HEAD", "config", "shallow", "info/exclude", "info/attributes", "objects/info/alternates", "refs/heads"];

/// Also says which repositories could not be read.
pub fn read(worker: &Worker, store: &Store, scanner: &Scanner) -> Result<(Record, Vec<String>)> {
    let (disk, last) = (Disk::new()?, Record::newest(store)?);
    let top = scanner.top.as_ref().and_then(|top| top.to_str()).map(str::to_owned);
    let (mut record, mut notices) = (Record { top, ..Record::default() }, Vec::new());
    for work_tree in &scanner.work_trees {
        worker.check_time()?;
        let Some((git_dir, found)) = locate(&disk, work_tree) else { continue };
        // Linked work trees share their refs, so only the first speaks for them.
        if record.repositories.values().any(|other| other.common_dir == found.common_dir) {
            continue;
        }
        let reader =
            Reader { worker, store, disk: &disk, git_dir: &git_dir, last: last.repositories.get(&git_dir) };
        match reader.read(found) {
            Ok(repository) => _ = record.repositories.insert(git_dir, repository),
            Err(error) => notices.push(format!("The refs of {git_dir:?} are in no snapshot: {error}.")),
        }
    }
    Ok((record, notices))
}

/// The git directory that a work tree's `.git` leads to, and the repository with only its paths.
fn locate(disk: &Disk, work_tree: &Path) -> Option<(String, Repository)> {
    let real =
        |from: &Path, path: &str| from.join(path).canonicalize().ok()?.into_os_string().into_string().ok();
    let mut git_dir = real(work_tree, ".git")?;
    if let Some(line) = disk.line(&git_dir) {
        git_dir = real(work_tree, line.strip_prefix("gitdir: ")?)?;
    }
    disk.file(&format!("{git_dir}/HEAD"))?;
    let common_dir =
        real(git_dir.as_ref(), &disk.line(&format!("{git_dir}/commondir")).unwrap_or(".".into()))?;
    Some((
        git_dir,
        Repository { work_tree: work_tree.to_str()?.to_owned(), common_dir, ..Repository::default() },
    ))
}

pub struct Reader<'a> {
    pub worker: &'a Worker,
    pub store: &'a Store,
    pub disk: &'a Disk,
    pub git_dir: &'a str,
    /// As the last snapshot has it.
    pub last: Option<&'a Repository>,
}

impl Reader<'_> {
    pub fn git(&self) -> Command {
        let mut command = Git(&self.worker.job.config.path).command(self.git_dir.as_ref());
        // A ref whose object is gone is then not listed, and so counts as removed.
        command.env("GIT_REF_PARANOIA", "0").current_dir("/");
        command
    }

    /// Only the paths of `found` matter.
    pub fn read(&self, Repository { work_tree, common_dir, .. }: Repository) -> Result<Repository> {
        let mut it = Repository { work_tree, common_dir, ..Repository::default() };
        it.items.insert(REPOSITORY.to_owned(), Item::default());
        self.read_refs(&mut it)?;
        self.read_index(&mut it)?;
        self.read_files(&mut it)?;
        let packs = self.disk.names(&format!("{}/objects/pack", it.common_dir));
        it.is_partial = packs.iter().any(|name| name.ends_with(".promisor"));
        Ok(it)
    }

    fn read_refs(&self, it: &mut Repository) -> Result<()> {
        let (git_dir, common) = (self.git_dir, it.common_dir.clone());
        let mut head = self.disk.line(&format!("{git_dir}/HEAD")).unwrap_or_default();
        if head == REFTABLE_HEAD {
            head = match lines(self.git().args(["symbolic-ref", HEAD])) {
                Ok(branch) => SYMBOLIC.to_owned() + &branch.concat(),
                // A reftable that was just made anew has no HEAD yet.
                Err(_) => lines(self.git().args(["rev-parse", HEAD])).unwrap_or_default().concat(),
            };
        }
        let files = [format!("{git_dir}/reftable/tables.list"), format!("{git_dir}/HEAD")];
        self.add(it, HEAD, Item { value: head, ..Item::default() }, &files);

        let format = "--format=%(refname) %(objectname) %(symref) %(if)%(worktreepath)%(then)out%(end)";
        let files =
            |name: &str| [name, "reftable/tables.list", "packed-refs"].map(|it| format!("{common}/{it}"));
        for line in lines(self.git().args(["for-each-ref", format]))? {
            let [name, id, target, out] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            if name == "refs/stash" {
                self.read_stashes(it, &files("logs/refs/stash"))?;
            } else if !name.starts_with("refs/bisect/") {
                let value = if target.is_empty() { id.to_owned() } else { SYMBOLIC.to_owned() + target };
                self.add(it, name, Item { value, ..Item::default() }, &files(name));
            }
            if !out.is_empty() && it.branch() != Some(name) {
                it.elsewhere.insert(name.to_owned());
            }
        }
        Ok(())
    }

    fn read_stashes(&self, it: &mut Repository, files: &[String]) -> Result<()> {
        // To show a signature, git would run the program that the config names.
        let options = ["log", "-g", "--no-show-signature", "--date=unix", "--format=%H %gd %gs"];
        let listed = output(self.git().args(options).args(["--encoding=UTF-8", "refs/stash", "--"]))?;
        for (place, line) in String::from_utf8_lossy(&listed).lines().rev().enumerate() {
            let [id, selector, message] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
            let time = selector.trim_matches(|char: char| !char.is_ascii_digit()).parse().unwrap_or_default();
            let stash = Some(Stash { time, place, message: message.to_owned() });
            self.add(
                it,
                &format!("{STASH}{id}"),
                Item { value: id.to_owned(), stash, ..Item::default() },
                files,
            );
        }
        Ok(())
    }

    /// Even `git status` rewrites the file, so the value is made from the entries alone.
    fn read_index(&self, it: &mut Repository) -> Result<()> {
        let path = format!("{}/index", self.git_dir);
        let Some(file) = self.disk.file(&path) else { return Ok(()) };
        let (last, stamp) = (self.last.and_then(|last| last.items.get(INDEX)), Some(stamp(&file)));
        let mut item = last.cloned().unwrap_or_default();
        if item.stamp != stamp {
            let mut git = self.git();
            git.args(["--work-tree=.", "ls-files", "--stage", "-v", "-z"]).current_dir(&it.work_tree);
            // A damaged index is replaced like any other.
            let entries = output(&mut git).or_else(|_| self.disk.read(&path, &file))?;
            let value = blake3::hash(&entries).to_string();
            if item.value != value {
                // A split index is worth nothing without its other half.
                let is_split =
                    self.disk.names(self.git_dir).iter().any(|name| name.starts_with("sharedindex."));
                let is_saved = !is_split && file.len() <= self.worker.job.config.max_bytes;
                let content = is_saved.then(|| self.save(&path, &file)).transpose()?;
                item = Item { value, content, ..Item::default() };
            }
        }
        self.add(it, INDEX, Item { stamp, ..item }, &[path]);
        Ok(())
    }

    fn read_files(&self, it: &mut Repository) -> Result<()> {
        let (git_dir, common) = (self.git_dir, it.common_dir.clone());
        let within = |base: &str, dir: &str| -> Vec<String> {
            self.disk.names(&format!("{base}/{dir}")).iter().map(|name| format!("{dir}/{name}")).collect()
        };
        let small =
            |path: &str| self.disk.file(path).filter(|it| it.len() <= self.worker.job.config.max_file_bytes);
        let operation = OPERATION_DIRS.iter().flat_map(|dir| within(git_dir, dir));
        let operation = operation.chain(OPERATION_FILES.map(String::from));
        let items = operation.map(|name| (format!("{OPERATION}{name}"), format!("{git_dir}/{name}")));
        for (key, path) in items.chain([(CONFIG.to_owned(), format!("{common}/config"))]) {
            if let Some(file) = small(&path) {
                let content = self.save(&path, &file)?;
                let value = blake3::Hash::from(content).to_string();
                self.add(it, &key, Item { value, content: Some(content), ..Item::default() }, &[path]);
            }
        }

        let hooks = within(&common, "hooks").into_iter().filter(|name| !name.ends_with(".sample"));
        let frame = hooks.chain(COMMON_FRAME.map(String::from)).map(|name| format!("{common}/{name}"));
        let frame = frame.chain(OWN_FRAME.map(|name| format!("{git_dir}/{name}")));
        for path in frame.chain([format!("{}/.git", it.work_tree)]) {
            if let Some(file) = small(&path) {
                it.frame.insert(path.clone(), (mode_of(&file), self.save(&path, &file)?));
            }
        }
        Ok(())
    }

    fn save(&self, path: &str, file: &Metadata) -> Result<Hash> {
        self.store.put(&self.disk.read(path, file)?)
    }

    /// The first of `files` that is there says when the item changed.
    fn add(&self, it: &mut Repository, key: &str, item: Item, files: &[String]) {
        let changed_ms = self.last.and_then(|last| match last.items.get(key) {
            Some(last) if last.value == item.value => last.changed_ms,
            _ => Some(changed_ms(&files.iter().find_map(|path| self.disk.file(path))?) - self.worker.skew_ms),
        });
        it.items.insert(key.to_owned(), Item { changed_ms, ..item });
    }
}

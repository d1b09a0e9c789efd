//! Copying a stranger's folder, and telling two copies apart.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
};

use dshd_sdk::{Code, Context, Error, Result};

use crate::Fetched;

const MAX_FILES: u64 = 100_000;
const MAX_BYTES: u64 = 1 << 30;

/// Copies the files to a new folder, without git's own. Gives the paths of those that are left out.
///
/// A link within the folder stays a link, one to the rest of its bounds becomes a copy, and any other is left out.
pub fn copy(from: &Fetched, to: &Path) -> Result<Vec<PathBuf>> {
    let (root, bounds) = (from.root.canonicalize()?, from.bounds.canonicalize()?);
    if to.starts_with(&root) {
        return Err(Error::invalid(format!("{} holds dshd's home, so it cannot be copied", root.display())));
    }
    let mut copier =
        Copier { root: &root, bounds, to, budget: Budget::default(), open: Vec::new(), left_out: Vec::new() };
    copier.copy(&root, Path::new("")).context(root.display())?;
    Ok(copier.left_out)
}

struct Copier<'a> {
    root: &'a Path,
    bounds: PathBuf,
    to: &'a Path,
    budget: Budget,
    /// The folders that are being copied. A link to one of them, or above it, would never end.
    open: Vec<PathBuf>,
    left_out: Vec<PathBuf>,
}

impl Copier<'_> {
    fn copy(&mut self, from: &Path, name: &Path) -> Result<()> {
        let (found, to) = (from.symlink_metadata()?, self.to.join(name));
        self.budget.spend(0)?;
        if found.is_file() {
            self.budget.write(&to, File::open(from)?, found.mode()).context(name.display())?;
        } else if found.is_dir() {
            fs::create_dir_all(&to)?;
            self.open.push(from.to_owned());
            for item in sorted(from)?.iter().filter(|item| !item.ends_with(".git")) {
                self.copy(item, &name.join(item.file_name().unwrap_or_default()))?;
            }
            self.open.pop();
        } else if let Some(target) = self.target(from).filter(|_| found.is_symlink()) {
            match target.strip_prefix(self.root) {
                Ok(within) => {
                    let up: PathBuf = name.iter().skip(1).map(|_| "..").collect();
                    symlink(up.join(within), to)?;
                }
                Err(_) => self.copy(&target, name)?,
            }
        } else {
            self.left_out.push(name.to_owned());
        }
        Ok(())
    }

    fn target(&self, link: &Path) -> Option<PathBuf> {
        let target = link.canonicalize().ok()?;
        let is_of_git = target.strip_prefix(&self.bounds).ok()?.iter().any(|part| part == ".git");
        (!is_of_git && !self.open.iter().any(|folder| folder.starts_with(&target))).then_some(target)
    }
}

/// The digest of each file's content and of whether it can be run, by its path. It follows no link.
#[derive(Default)]
pub struct Listing(pub BTreeMap<PathBuf, blake3::Hash>);

impl Listing {
    /// `skips` gets each path from the root.
    pub fn of(root: &Path, skips: impl Fn(&Path) -> bool) -> Result<Self> {
        let (mut listing, mut waiting) = (Self::default(), sorted(root).context(root.display())?);
        while let Some(path) = waiting.pop() {
            let (name, found) = (path.strip_prefix(root)?, path.symlink_metadata()?);
            let mut hasher = blake3::Hasher::new();
            if skips(name) {
                continue;
            } else if found.is_dir() {
                waiting.extend(sorted(&path)?);
                continue;
            } else if found.is_symlink() {
                hasher.update(b"link").update(path.read_link()?.as_os_str().as_encoded_bytes());
            } else if found.is_file() {
                hasher.update(&[u8::from(found.mode() & 0o100 != 0)]).update_reader(File::open(&path)?)?;
            }
            listing.0.insert(name.to_owned(), hasher.finalize());
        }
        Ok(listing)
    }

    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (path, content) in &self.0 {
            hasher.update(path.as_os_str().as_encoded_bytes()).update(&[0]).update(content.as_bytes());
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }
}

fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|item| Ok(item?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// How much has been written of one plugin or marketplace.
#[derive(Default)]
pub(crate) struct Budget {
    files: u64,
    bytes: u64,
}

impl Budget {
    /// With no bytes, it counts one more file.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.files += u64::from(bytes == 0);
        self.bytes += bytes;
        if self.files > MAX_FILES || self.bytes > MAX_BYTES {
            let message = format!("it has more than {MAX_FILES} files or {} GiB", MAX_BYTES >> 30);
            return Err(Error::new(Code::LIMIT, message));
        }
        Ok(())
    }

    /// Of the mode it keeps only whether the file can be run.
    pub fn write(&mut self, path: &Path, content: impl Read, mode: u32) -> Result<()> {
        let mode = if mode & 0o100 == 0 { 0o644 } else { 0o755 };
        let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
        let written = io::copy(&mut content.take(MAX_BYTES - self.bytes + 1), &mut file)?;
        self.spend(written.max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_no_link_that_leaves_it() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        for file in ["private", "repo/.git/config", "repo/shared/a", "repo/plugin/docs/b"] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), file).unwrap();
        }
        for (link, target) in [
            ("docs/own", "../../plugin/docs/b"),
            ("shared", "../shared"),
            ("private", "../../private"),
            ("login", "../.git/config"),
            ("circle", ".."),
            ("gone", "nothing"),
        ] {
            symlink(target, at("repo/plugin").join(link)).unwrap();
        }
        let from = Fetched { root: at("repo/plugin"), bounds: at("repo"), pin: None };
        assert_eq!(copy(&from, &at("copy")).unwrap(), ["circle", "gone", "login", "private"].map(Path::new));
        fs::remove_dir_all(at("repo")).unwrap();
        assert_eq!(fs::read_to_string(at("copy/docs/own")).unwrap(), "repo/plugin/docs/b");
        assert_eq!(fs::read_to_string(at("copy/shared/a")).unwrap(), "repo/shared/a");
        assert_eq!(Listing::of(&at("copy"), |_| false).unwrap().0.len(), 3);
    }
}

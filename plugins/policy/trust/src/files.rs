//! A workspace's files, read once into memory, so that what is checked is what is copied.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Read},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{
    Code, Context, Error, Result,
    api::trust::{ReviewedFile, TrustChange},
};
use similar::TextDiff;
use walkdir::{DirEntry, WalkDir};

use crate::Config;

/// After this long, a diff is still correct but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// By their paths from the workspace.
#[derive(Default)]
pub struct Files(pub BTreeMap<PathBuf, File>);

#[derive(PartialEq)]
pub struct File {
    pub content: Vec<u8>,
    pub executable: bool,
}

impl Files {
    /// A symlink counts as what it leads to, since that can change while the link stays the same.
    pub fn read<R: Read>(
        root: &Path,
        paths: &[PathBuf],
        config: &Config,
        open: fn(&Path) -> io::Result<R>,
    ) -> Result<Self> {
        let (mut files, mut room) = (Self::default(), config.max_bytes);
        let is_wanted = |item: &DirEntry| {
            !item.file_type().is_dir() || config.skipped.iter().all(|name| item.file_name() != name.as_str())
        };
        let walk =
            |path| WalkDir::new(root.join(path)).follow_links(true).into_iter().filter_entry(is_wanted);
        for (count, item) in paths.iter().flat_map(walk).enumerate() {
            let item = item.map_err(Error::failed)?;
            let (path, found) = (item.path(), item.metadata().map_err(Error::failed)?);
            if count >= config.max_files || (found.is_file() && found.len() > room) {
                let Config { max_files, max_bytes, .. } = config;
                let message = format!(
                    "{}: a snapshot holds at most {max_files} files and {max_bytes} bytes; remove some, or raise \
                    `max_files` or `max_bytes` in the config of `trust`",
                    path.display()
                );
                return Err(Error::new(Code::LIMIT, message));
            }
            if found.is_file() {
                let mut content = Vec::new();
                open(path)
                    .and_then(|file| file.take(room).read_to_end(&mut content))
                    .context(path.display())?;
                room -= content.len() as u64;
                let file = File { content, executable: found.mode() & 0o111 != 0 };
                files.0.insert(path.strip_prefix(root)?.to_owned(), file);
            }
        }
        Ok(files)
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        for (path, file) in &self.0 {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(&path, &file.content)?;
            fs::set_permissions(
                path,
                PermissionsExt::from_mode(if file.executable { 0o700 } else { 0o600 }),
            )?;
        }
        Ok(())
    }

    pub fn digest(&self) -> String {
        let mut digest = blake3::Hasher::new();
        for (path, File { content, executable }) in &self.0 {
            digest.update(path.as_os_str().as_encoded_bytes()).update(&[0, u8::from(*executable)]);
            digest.update(blake3::hash(content).as_bytes());
        }
        digest.finalize().to_hex()[..32].to_owned()
    }

    pub fn since(&self, before: &Self, max_diff_bytes: usize) -> Vec<ReviewedFile> {
        let review = |path: &PathBuf| {
            let (old, new) = (before.0.get(path), self.0.get(path));
            let change = match (old, new) {
                (None, _) => TrustChange::New,
                (_, None) => TrustChange::Removed,
                _ if old == new => TrustChange::Same,
                _ => TrustChange::Changed,
            };
            let texts = text_of(old, max_diff_bytes).zip(text_of(new, max_diff_bytes));
            let diff = texts.filter(|(old, new)| old != new).map(|(old, new)| {
                TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().to_string()
            });
            ReviewedFile { path: path.to_string_lossy().into_owned().into(), change, diff }
        };
        before.0.keys().chain(self.0.keys()).collect::<BTreeSet<_>>().into_iter().map(review).collect()
    }
}

fn text_of(file: Option<&File>, max_bytes: usize) -> Option<&str> {
    let content = file.map_or(&[][..], |file| &file.content);
    str::from_utf8(content).ok().filter(|text| text.len() <= max_bytes)
}

/// Whether a relative path stays beneath where it starts.
pub fn is_beneath(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

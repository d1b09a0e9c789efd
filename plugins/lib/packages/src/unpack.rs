//! Archives. No name in one can put a file outside the folder.

use std::{
    fs,
    io::{Cursor, Read},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Result};
use flate2::read::GzDecoder;

use crate::{checked_path, files::Budget};

/// An npm package. npm itself unpacks only the plain files of one.
pub fn tarball(archive: impl Read, to: &Path) -> Result<()> {
    let mut budget = Budget::default();
    fs::create_dir_all(to)?;
    for item in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let item = item?;
        let (name, mode) = (item.path()?.to_string_lossy().into_owned(), item.header().mode()?);
        budget.spend(0)?;
        if item.header().entry_type().is_file()
            && let Some(path) = place(to, &name)?
        {
            budget.write(&path, item, mode).context(name)?;
        }
    }
    Ok(())
}

pub fn zip(archive: &[u8], to: &Path) -> Result<()> {
    let (mut archive, mut budget) = (zip::ZipArchive::new(Cursor::new(archive))?, Budget::default());
    let mut links = Vec::new();
    fs::create_dir_all(to)?;
    for at in 0..archive.len() {
        let item = archive.by_index(at)?;
        let name = String::from_utf8_lossy(item.name_raw()).replace('\\', "/");
        budget.spend(0)?;
        let Some(path) = place(to, &name)?.filter(|_| !name.ends_with('/')) else { continue };
        if item.is_symlink() {
            links.push((std::io::read_to_string(item.take(4096))?, path));
        } else {
            let mode = item.unix_mode().unwrap_or(0);
            budget.write(&path, item, mode).context(name)?;
        }
    }
    // They come last, so that nothing is written through one.
    links.into_iter().try_for_each(|(target, path)| symlink(target, &path).context(path.display()))
}

/// Makes the folders above it. `None` for the files of a repository that was packed along.
fn place(root: &Path, name: &str) -> Result<Option<PathBuf>> {
    if name.split('/').any(|part| part == ".git") {
        return Ok(None);
    }
    let path = root.join(checked_path(name)?);
    fs::create_dir_all(path.parent().unwrap_or(root)).context(name)?;
    Ok(Some(path))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

    use super::*;

    #[test]
    fn an_archive_writes_nothing_outside_its_folder() {
        for (link, file, is_fine) in [
            (None, "a/b", true),
            (Some("link"), "a/b", true),
            (None, "../escaped", false),
            (None, "a\\..\\..\\escaped", false),
            (Some("link"), "link/escaped", false),
        ] {
            let top = tempfile::tempdir().unwrap();
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            link.into_iter().for_each(|link| writer.add_symlink(link, "..", options).unwrap());
            writer.start_file(file, options).unwrap();
            writer.write_all(b"text").unwrap();
            let outcome = zip(writer.finish().unwrap().get_ref(), &top.path().join("to"));
            assert_eq!(outcome.is_ok(), is_fine, "{file}");
            assert_eq!(top.path().join("to/a/b").exists(), is_fine, "{file}");
            assert!(!top.path().join("escaped").exists(), "{file}");
        }
    }
}

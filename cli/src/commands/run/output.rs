//! The file of `--output`. It is checked before the work, and written whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

use dshd_sdk::{Context, Error, Result, home::expand_tilde};
use nix::unistd::{AccessFlags, access};

use crate::values;

#[derive(Clone)]
pub struct OutputFile {
    path: PathBuf,
    /// A pipe, a device or an open descriptor, which cannot be replaced.
    is_stream: bool,
}

impl OutputFile {
    pub fn new(given: PathBuf) -> Result<Self> {
        let path = path::absolute(expand_tilde(&given))?;
        let found = path.metadata().ok();
        if found.as_ref().is_some_and(fs::Metadata::is_dir)
            || given.as_os_str().as_encoded_bytes().ends_with(b"/")
        {
            return Err(Error::invalid("it is a directory; name a file"));
        } else if given == Path::new("-") {
            return Err(Error::invalid("the answer goes to standard output anyway; leave the flag out"));
        } else if found.is_some() {
            access(&path, AccessFlags::W_OK).context("it cannot be written")?;
        }
        if found.is_some_and(|found| !found.is_file() || values::is_descriptor(&path)) {
            return Ok(Self { path, is_stream: true });
        }
        // Links are followed now, so that the agent cannot redirect the write with one of its own.
        let path = path.canonicalize().unwrap_or(path);
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or_else(|| Error::invalid("name a file"))?;
        let folder = folder.canonicalize().map_err(|error| values::not_opened(folder, &error))?;
        access(&folder, AccessFlags::W_OK)
            .context(format_args!("no file can be made in {}", folder.display()))?;
        if !folder.is_dir() {
            return Err(Error::invalid(format!("{} is not a directory", folder.display())));
        }
        Ok(Self { path: folder.join(name), is_stream: false })
    }

    pub fn write(&self, answer: &str) -> Result<()> {
        let text = format!("{}\n", answer.strip_suffix('\n').unwrap_or(answer));
        self.put(text.as_bytes()).context(format_args!("cannot write the answer to {}", self.path.display()))
    }

    fn put(&self, bytes: &[u8]) -> Result<()> {
        if self.is_stream {
            return Ok(File::options().append(true).open(&self.path)?.write_all(bytes)?);
        }
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        if folder.canonicalize()? != folder {
            return Err(Error::failed("its directory has become a link"));
        }
        let mut draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Some(old) = self.path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path).map_err(|failed| failed.error)?;
        Ok(())
    }
}

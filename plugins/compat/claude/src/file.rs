//! Reads a file that anyone may have put there. It is read at every turn, so it must not block or be huge.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    path::Path,
};

use dshd_sdk::saved;

/// For a file of settings or hooks.
pub const MAX_SETTINGS_MIB: u64 = 8;

/// `NotFound` means that there is no such name. A link that leads nowhere is another error.
pub fn read_text(path: &Path, max_mib: u64) -> io::Result<String> {
    let too_large = || io::Error::other(format!("it is larger than {max_mib} MiB"));
    match fs::metadata(path) {
        // People switch a file off like this.
        Ok(_) if path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null")) => {
            return Ok(String::new());
        }
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
        Ok(found) if found.len() > max_mib << 20 => return Err(too_large()),
        _ => {}
    }
    let file = saved::open(path).map_err(|error| match fs::read_link(path) {
        Ok(target) if error.kind() == ErrorKind::NotFound => {
            io::Error::other(format!("it is a link to {}, which does not exist", target.display()))
        }
        _ => error,
    })?;
    let text = io::read_to_string(file.take((max_mib << 20) + 1))?;
    if text.len() as u64 > max_mib << 20 { Err(too_large()) } else { Ok(text) }
}

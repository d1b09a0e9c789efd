//! What the user has been told in any session.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    path::Path,
};

/// Records the text as told. If that fails, the user hears it again.
pub fn is_new(data_dir: &Path, text: &str) -> bool {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let folder = data_dir.join("told");
    fs::create_dir_all(&folder).is_err()
        || !File::create_new(folder.join(format!("{:016x}", hasher.finish())))
            .is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
}

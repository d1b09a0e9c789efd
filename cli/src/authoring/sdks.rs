//! The source of the SDKs. A plugin is built against its own dshd, with nothing to download.

use std::{fs, path::Path};

use dshd_sdk::{Context, Result};
use include_dir::{Dir, DirEntry, File, include_dir};
use toml_edit::{Array, DocumentMut, value};

/// The folder in a plugin's own that holds its copy of an SDK.
pub const FOLDER: &str = ".dshd-sdk";

pub static TYPESCRIPT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../plugin-sdk-ts/src");

pub static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/../plugin-sdk-python/src/dshd");

static RUST: [(&str, Dir); 3] = [
    ("plugin-sdk-rust", include_dir!("$CARGO_MANIFEST_DIR/../plugin-sdk-rust")),
    ("plugins/api", include_dir!("$CARGO_MANIFEST_DIR/../plugins/api")),
    ("protocol", include_dir!("$CARGO_MANIFEST_DIR/../protocol")),
];

/// The versions that dshd itself was built with. Cargo drops those that a plugin does not need.
pub const CARGO_LOCK: &str = include_str!("../../../Cargo.lock");

/// For editors and `tsc`. What runs is the copy in the executable.
pub fn write_typescript(plugin: &Path) -> Result<()> {
    write_all(&TYPESCRIPT, &plugin.join(FOLDER))
}

/// For editors. What runs is the copy in the executable.
pub fn write_python(plugin: &Path) -> Result<()> {
    write_all(&PYTHON, &plugin.join(FOLDER).join("dshd"))
}

pub fn write_rust(plugin: &Path) -> Result<()> {
    let folder = plugin.join(FOLDER);
    let mut workspace: DocumentMut = include_str!("../../../Cargo.toml").parse()?;
    workspace["workspace"]["members"] = value(Array::from_iter(["plugin-sdk-rust/testing"]));
    workspace.remove("profile");
    write_changed(&folder.join("Cargo.toml"), workspace.to_string().as_bytes())?;
    RUST.iter().try_for_each(|(path, source)| write_all(source, &folder.join(path)))
}

pub fn files<'a>(folder: &'a Dir) -> Vec<&'a File<'a>> {
    let within = |entry: &'a DirEntry| match entry {
        DirEntry::Dir(inner) => files(inner),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(within).collect()
}

fn write_all(source: &Dir, to: &Path) -> Result<()> {
    files(source).iter().try_for_each(|file| write_changed(&to.join(file.path()), file.contents()))
}

/// A file that is as it should be keeps its time, so that nothing is built or reloaded for it.
pub fn write_changed(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .context(path.display())
}

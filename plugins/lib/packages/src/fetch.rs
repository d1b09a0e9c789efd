//! Gets a source's files, and says which version they are.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use dshd_sdk::{Context, Error, Result};
use serde::Deserialize;

use crate::{Source, download, git, inside, unpack};

/// Files that nobody has looked at yet. Take them with [`files::copy`](crate::files::copy).
pub struct Fetched {
    /// A folder. It is a file if the source is one.
    pub root: PathBuf,
    /// What the links in it may lead to, such as the rest of its repository.
    pub bounds: PathBuf,
    /// Such as a commit. Absent if the source has no versions.
    pub pin: Option<String>,
}

/// Fetches into `scratch`, an empty folder. Ask the user first if the source is a command.
pub fn fetch(source: &Source, scratch: &Path) -> Result<Fetched> {
    source.check()?;
    let files = scratch.join("files");
    let whole = |root: PathBuf, pin| Fetched { bounds: root.clone(), root, pin };
    Ok(match source {
        Source::Path { path } => whole(path.canonicalize().context(path.display())?, None),
        Source::Git { url, rev, folder } => {
            let folder = folder.as_deref().unwrap_or_default();
            let commit = git::check_out(url, rev.as_deref(), folder, &files).context(source)?;
            let root = inside(&files, folder).context(source)?;
            Fetched { root, bounds: files, pin: Some(format!("commit {commit}")) }
        }
        Source::Npm { name, version, registry } => {
            let packed = pack(name, version.as_deref(), registry.as_deref(), scratch).context(source)?;
            let archive =
                fs::read_dir(scratch)?.next().ok_or_else(|| Error::failed("npm gave no archive"))??;
            unpack::tarball(File::open(archive.path())?, &files).context(source)?;
            whole(unwrapped(files)?, Some(format!("version {}, {}", packed.version, packed.integrity)))
        }
        Source::Download { url, sha256 } => {
            let bytes = download::get(url).context(source)?;
            let digest = ring::digest::digest(&ring::digest::SHA256, &bytes);
            let digest: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            if let Some(wanted) = sha256.as_ref().filter(|wanted| !wanted.eq_ignore_ascii_case(&digest)) {
                return Err(Error::failed(format!(
                    "{source} has the SHA-256 digest {digest}, and should have {wanted}; tell its author"
                )));
            }
            if bytes.starts_with(b"PK") {
                unpack::zip(&bytes, &files).context(source)?;
            } else {
                fs::write(&files, bytes)?;
            }
            whole(unwrapped(files)?, Some(format!("sha256 {digest}")))
        }
        Source::Command { command, seconds } => {
            whole(printed_folder(command, *seconds, &files).context(source)?, None)
        }
    })
}

/// Runs git or npm, and gives its output. Its words may be a server's, so they reach the user only in an error.
pub(crate) fn run(name: &str, command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(output) => {
            Err(Error::failed(format!("`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::failed(format!("this needs `{program}`, which is not on the PATH; install it")))
        }
        Err(error) => Err(error).context(format_args!("cannot run `{program}`")),
    }
}

#[derive(Deserialize)]
struct Packed {
    version: String,
    integrity: String,
}

/// npm knows the user's registries and logins, and checks the archive against the registry's digest.
fn pack(name: &str, version: Option<&str>, registry: Option<&str>, folder: &Path) -> Result<Packed> {
    let mut npm = Command::new("npm");
    npm.args(["pack", "--json", "--ignore-scripts", "--prefer-online", "--pack-destination=."]);
    npm.args(registry.map(|url| format!("--registry={url}")));
    npm.arg("--").arg(format!("{name}@{}", version.unwrap_or("latest"))).current_dir(folder);
    let printed: serde_json::Value = serde_json::from_str(&run("npm pack", &mut npm)?)?;
    // It is a list or a table by name, depending on the version of npm.
    Packed::deserialize(printed.get(0).unwrap_or(&printed[name])).context("what `npm pack` printed")
}

/// An archive often has all its files in one folder.
fn unwrapped(root: PathBuf) -> Result<PathBuf> {
    if root.is_file() {
        return Ok(root);
    }
    let mut items = fs::read_dir(&root)?.collect::<Result<Vec<_>, _>>()?;
    items.retain(|item| item.file_name() != "__MACOSX");
    Ok(match &items[..] {
        [only] if only.file_type()?.is_dir() && !only.file_name().to_string_lossy().starts_with('.') => {
            only.path()
        }
        _ => root,
    })
}

fn printed_folder(command: &str, seconds: u64, output: &Path) -> Result<PathBuf> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(std::env::home_dir().unwrap_or_else(|| "/".into()));
    let mut child = shell.stdin(Stdio::null()).stdout(File::create(output)?).spawn()?;
    let began = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if began.elapsed().as_secs() < seconds => thread::sleep(Duration::from_millis(20)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Err(Error::failed(format!("it did not end within {seconds} s")));
            }
        }
    };
    let folder = PathBuf::from(fs::read_to_string(output)?.trim());
    if !status.success() {
        return Err(Error::failed(format!("it failed, with {status}")));
    }
    if !folder.is_absolute() || !folder.is_dir() {
        return Err(Error::failed("it did not print the absolute path of a folder"));
    }
    Ok(folder.canonicalize()?)
}

//! Runs Python with the SDK that the executable carries, so that nothing needs installing.
//! `plugin-sdk-python/src/dshd/_loader.py` reads the modules from a file in memory.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    io::{self, Seek, Write},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{self, Path, PathBuf},
    process::{Command, ExitCode},
};

use dshd_sdk::{Context, Error, Result};
use nix::unistd::{AccessFlags, access};

use super::{project::run, sdks};
use crate::sys;

/// `dshd python-plugin PATH [--manifest]` becomes the plugin at that path.
pub const LAUNCHER: &str = "python-plugin";

/// The file that makes a folder a plugin in Python.
pub const MAIN: &str = "plugin.py";

const REQUIREMENTS: &str = "requirements.txt";

/// A copy of the requirements that were installed last.
const INSTALLED: &str = ".venv/dshd-requirements.txt";

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

pub fn launch(path: &Path, manifest_only: bool) -> Result<ExitCode> {
    let (path, flag) = (path::absolute(path)?, manifest_only.then_some("--manifest"));
    if path.is_file() && access(&path, AccessFlags::X_OK).is_ok() {
        let source = fs::read(&path).context(path.display())?;
        if speaks_the_wire_itself(&String::from_utf8_lossy(&source)) {
            return Err(Command::new(&path).args(flag).exec()).context(path.display());
        }
    }
    exec(&path, "plugin", flag)
}

pub fn run_script(file: &Path, arguments: &[String]) -> Result<ExitCode> {
    exec(file, "script", arguments)
}

/// Runs a folder's `test_*.py`, or a file's `test_NAME.py`.
pub fn test(path: &Path) -> Result<ExitCode> {
    exec(path, "test", None::<&str>)
}

/// The requirements of a plugin's folder, if they are not those that its `.venv` has.
pub fn missing_requirements(folder: &Path) -> Option<String> {
    let wanted = fs::read_to_string(folder.join(REQUIREMENTS)).ok()?;
    (fs::read_to_string(folder.join(INSTALLED)).ok().as_ref() != Some(&wanted)).then_some(wanted)
}

pub fn install_requirements(folder: &Path) -> Result<()> {
    let Some(wanted) = missing_requirements(folder) else { return Ok(()) };
    let python = folder.join(".venv/bin/python");
    if !python.exists() {
        run(Command::new(default_interpreter()).args(["-Im", "venv", ".venv"]).current_dir(folder))?;
    }
    let install = ["-Im", "pip", "install", "--disable-pip-version-check", "-r", REQUIREMENTS];
    run(Command::new(python).args(install).current_dir(folder).stdout(io::stderr()))?;
    Ok(fs::write(folder.join(INSTALLED), wanted)?)
}

/// Any executable file is a plugin, and one that has no use for the SDK is run as it is.
fn speaks_the_wire_itself(source: &str) -> bool {
    let imports_sdk = |line: &str| {
        let mut words = line.split([' ', '.', ',']).filter(|word| !word.is_empty());
        matches!((words.next(), words.next()), (Some("import" | "from"), Some("dshd")))
    };
    source.starts_with("#!") && !source.lines().any(imports_sdk)
}

fn default_interpreter() -> PathBuf {
    env::var_os("DSHD_PYTHON").filter(|path| !path.is_empty()).map_or("python3".into(), PathBuf::from)
}

/// That of the virtual environment in the folder, or beside the file, if there is one.
fn interpreter(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().context(path.display())?;
    let own = real.parent().filter(|_| real.is_file()).unwrap_or(&real).join(".venv/bin/python");
    Ok(if own.exists() { own } else { default_interpreter() })
}

/// Returns only if it failed.
fn exec(path: &Path, job: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<ExitCode> {
    let sources = sdks::PYTHON.files().filter(|file| is_source(file.path()));
    let modules: BTreeMap<_, _> = sources.map(|file| (file.path(), file.contents_utf8())).collect();
    let mut sdk = sys::memory_file().context("cannot hand the SDK to Python")?;
    sdk.write_all(&serde_json::to_vec(&modules)?)?;
    sdk.rewind()?;

    let loader = modules.get(Path::new("_loader.py")).copied().flatten().unwrap_or_default();
    let python = interpreter(path)?;
    let mut command = Command::new(&python);
    command.args(["-c", "import os; exec(os.environ.pop('DSHD_LOADER'))"]).env("DSHD_LOADER", loader);
    command.arg(sdk.as_raw_fd().to_string()).arg(job).arg(path).args(arguments);
    let (error, python) = (command.env("DSHD_BIN", env::current_exe()?).exec(), python.display());
    Err(Error::failed(if error.kind() == io::ErrorKind::NotFound {
        format!(
            "{} needs Python 3.10 or later, and there is no `{python}`; install it, or set DSHD_PYTHON",
            path.display()
        )
    } else {
        format!("cannot run `{python}`: {error}")
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_does_not_import_the_sdk_runs_by_itself() {
        for (source, expected) in [
            ("#!/usr/bin/python3\nimport json, sys\n# a plugin for dshd", true),
            ("#!/usr/bin/python3\nimport dshd_tools", true),
            ("#!/usr/bin/python3\nfrom dshd import Plugin", false),
            ("#!/usr/bin/python3\r\nimport dshd\r\n", false),
            ("import json", false),
        ] {
            assert_eq!(speaks_the_wire_itself(source), expected, "{source}");
        }
    }
}

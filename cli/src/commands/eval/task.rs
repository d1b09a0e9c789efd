//! Finding and reading the tasks.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use dshd_sdk::{Context, Error, Result};
use serde::Deserialize;

const FILE: &str = "task.toml";

pub struct Task {
    /// Its folder's path beneath the folder of tasks.
    pub name: String,
    /// A real path.
    pub dir: PathBuf,
    pub spec: Spec,
}

/// A `task.toml`. All but the prompt are scripts for bash.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub prompt: String,
    pub check: String,
    pub setup: Option<String>,
    pub solution: Option<String>,
}

impl Task {
    pub fn file(&self) -> PathBuf {
        self.dir.join(FILE)
    }

    pub fn files(&self) -> PathBuf {
        self.dir.join("files")
    }
}

/// The tasks in a folder, by name. With `only`, those whose names have one of its texts.
pub fn load(dir: &Path, only: &[String]) -> Result<Vec<Task>> {
    let dir = if dir.ends_with(FILE) { dir.parent().unwrap_or(dir) } else { dir };
    let root = Path::new(".").join(dir).canonicalize().context(dir.display())?;
    let mut tasks = Vec::new();
    let name = |folder: &Path| match folder.strip_prefix(&root) {
        Ok(inner) if folder != root => inner.display().to_string(),
        _ => root.file_name().unwrap_or_default().display().to_string(),
    };
    for folder in folders(&root)? {
        let file = folder.join(FILE);
        let text = fs::read_to_string(&file).context(file.display())?;
        let spec = parse(&text).map_err(|why| Error::invalid(format!("{}: {why}", file.display())))?;
        tasks.push(Task { name: name(&folder), dir: folder.canonicalize()?, spec });
    }
    if let Some(text) = only.iter().find(|text| !tasks.iter().any(|task| task.name.contains(*text))) {
        return Err(Error::invalid(format!("no task in {} has `{text}` in its name", dir.display())));
    }
    tasks.retain(|task| only.is_empty() || only.iter().any(|text| task.name.contains(text)));
    Ok(tasks)
}

/// A folder that leads to no task is an error, since a misnamed file would otherwise change the score unseen.
fn folders(dir: &Path) -> Result<Vec<PathBuf>> {
    if dir.join(FILE).symlink_metadata().is_ok() {
        return Ok(vec![dir.to_owned()]);
    }
    let mut inner = Vec::new();
    // A symlink may lead to a task, and no further, so that no search is endless.
    if !dir.is_symlink() {
        for entry in fs::read_dir(dir).context(dir.display())? {
            let entry = entry.context(dir.display())?;
            if entry.path().is_dir() && !entry.file_name().to_string_lossy().starts_with(['.', '_']) {
                inner.push(entry.path());
            }
        }
    }
    if inner.is_empty() || inner.iter().any(|folder| folder.ends_with("files")) {
        let remedy = "add one with a `prompt` and a `check`, or start the folder's name with `_` to skip it";
        return Err(Error::invalid(format!("{} has no {FILE}; {remedy}", dir.display())));
    }
    inner.sort();
    Ok(inner.iter().map(|folder| folders(folder)).collect::<Result<Vec<_>>>()?.concat())
}

fn parse(text: &str) -> Result<Spec, String> {
    // TOML may keep a CR in a string of several lines, where bash would take it for part of a word.
    let spec: Spec = toml::from_str(&text.replace("\r\n", "\n")).map_err(|error| match error.span() {
        Some(span) if span.end > 0 => error.to_string().trim_end().to_owned(),
        _ => error.message().to_owned(),
    })?;
    match [("prompt", &spec.prompt), ("check", &spec.check)].iter().find(|(_, text)| text.trim().is_empty()) {
        Some((key, _)) => Err(format!("`{key}` is empty")),
        None => Ok(spec),
    }
}

/// The places where an agent could read a check: the tasks' folders, and the history of their repository.
pub fn sources(dir: &Path, tasks: &[Task]) -> Result<Vec<PathBuf>> {
    let mut places = vec![dir.canonicalize()?];
    places.retain(|place| place.is_dir());
    for task in tasks {
        if !places.iter().any(|place| task.dir.starts_with(place)) {
            places.push(task.dir.clone());
        }
    }
    let history = |place: &PathBuf| {
        let said =
            Command::new("git").args(["rev-parse", "--git-common-dir"]).current_dir(place).output().ok()?;
        let path = String::from_utf8(said.stdout).ok().filter(|_| said.status.success())?;
        place.join(path.trim_end_matches('\n')).canonicalize().ok()
    };
    let histories: Vec<_> = places.iter().filter_map(history).collect();
    Ok([places, histories].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_task_file_is_refused_with_the_cause() {
        for (text, cause) in [
            ("prompt = 'a'", "missing field `check`"),
            ("prompt = 'a'\nchek = 'b'", "unknown field `chek`"),
            ("prompt = 'a'\ncheck = ['b']", "line 2"),
            ("prompt = 'a'\ncheck = ' '", "`check` is empty"),
            ("prompt = ''\ncheck = 'b'", "`prompt` is empty"),
        ] {
            let why = parse(text).unwrap_err();
            assert!(why.contains(cause), "{why}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_has_the_same_scripts() {
        let spec = parse("\u{feff}prompt = 'a'\r\ncheck = '''\r\nb\r\nc\r\n'''\r\n").unwrap();
        assert_eq!((&*spec.prompt, &*spec.check), ("a", "b\nc\n"));
    }
}

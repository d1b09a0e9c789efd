//! The other spellings of a path: absolute by its text, and real, with its symlinks followed.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
};

use dshd_sdk::{
    Code, Cx, Result,
    api::fs::{FileKind, ReadFile, Stat},
    home::expand_tilde,
};

/// Makes a path absolute without looking at the file system.
pub fn absolute(cwd: &Path, path: &str) -> String {
    let mut absolute = PathBuf::new();
    for part in cwd.join(expand_tilde(path.as_ref())).components() {
        if part == Component::ParentDir { _ = absolute.pop() } else { absolute.push(part) }
    }
    absolute.to_string_lossy().into_owned()
}

/// What `fs` says that some paths lead to, since they may be on another machine. It tells nothing of a hidden one.
#[derive(Default)]
pub struct RealPaths(HashMap<String, String>);

impl RealPaths {
    /// Each pair is a rule's pattern and a call's path.
    pub async fn of(cx: &Cx, pairs: &[(&str, &str)]) -> Result<Self> {
        let mut paths: Vec<String> =
            pairs.iter().flat_map(|(pattern, path)| [split(pattern).0, path]).map(Into::into).collect();
        paths.sort();
        paths.dedup();
        let mut real = HashMap::new();
        if paths.is_empty() {
            return Ok(Self(real));
        }
        for (path, found) in paths.iter().zip(cx.call(Stat { paths: paths.clone() }).await?) {
            let found = match found {
                Some(info) if info.kind != FileKind::Other => Some(info.path),
                _ => missing(cx, path).await?,
            };
            real.extend(found.map(|found| (path.clone(), found)));
        }
        Ok(Self(real))
    }

    pub fn path(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }

    /// The pattern, with the folders before its first wildcard made real.
    pub fn pattern(&self, pattern: &str) -> Option<String> {
        let (fixed, rest) = split(pattern);
        let real = self.path(fixed)?;
        Some(if rest.is_empty() { real.to_owned() } else { format!("{}/{rest}", real.trim_end_matches('/')) })
    }
}

/// Where a file that is not there would be written. The error of a read tells that, also for a dead link.
async fn missing(cx: &Cx, path: &str) -> Result<Option<String>> {
    match cx.call(ReadFile { path: path.to_owned() }).await {
        Ok(contents) => Ok(Some(contents.path)),
        Err(error) if error.code == Code::NOT_FOUND => {
            Ok(error.data.and_then(|real| Some(real.as_str()?.to_owned())))
        }
        Err(error) if error.is_interruption() || error.code == Code::UNAVAILABLE => Err(error),
        Err(_) => Ok(None),
    }
}

/// The folders before a pattern's first wildcard, and the rest.
fn split(pattern: &str) -> (&str, &str) {
    let Some(wildcard) = pattern.find(['*', '?']) else { return (pattern, "") };
    pattern[..wildcard].rfind('/').map_or((".", pattern), |slash| pattern.split_at(slash + 1))
}

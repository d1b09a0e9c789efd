//! What TypeScript 7's own server needs: to be found in the project, and to be told of changed files.

use std::{collections::HashMap, path::Path};

use dshd_sdk::{
    Cx, Result,
    api::fs::{Glob, Stat},
};

/// What the server calls itself, in the release and in its preview.
pub const SERVER_NAMES: [&str; 2] = ["typescript", "typescript-go"];

const SOURCES: &str = "*.{ts,mts,cts,tsx,js,mjs,cjs,jsx,json}";

/// Of more, the newest are followed.
const FOLLOWED_FILES: usize = 30_000;

/// The protocol's kinds of change.
const CREATED: u8 = 1;
const CHANGED: u8 = 2;
const DELETED: u8 = 3;

/// The nearest installed program of this name, from a file's directory up to the top of the project.
pub async fn program_in_project(cx: &Cx, name: &str, file: &str) -> Result<Option<String>> {
    let (cwd, top) = project(cx).await?;
    let start = Path::new(file).parent().filter(|dir| dir.starts_with(&top)).unwrap_or(Path::new(&cwd));
    let dirs = start.ancestors().take_while(|dir| dir.starts_with(&top));
    let paths: Vec<_> = dirs.map(|dir| format!("{}/node_modules/.bin/{name}", dir.display())).collect();
    let found = cx.call(Stat { paths: paths.clone() }).await?;
    Ok(paths.into_iter().zip(found).find_map(|(path, info)| info.map(|_| path)))
}

/// The project's files as the server last heard of them. On Linux it watches none itself, and would go on
/// answering from what it first read.
pub struct Watch {
    cwd: String,
    top: String,
    /// By path, the time and the size.
    files: HashMap<String, (u64, u64)>,
    /// The times of the `node_modules` folders.
    packages: Vec<Option<u64>>,
}

pub enum Changes {
    /// Paths, each with its kind of change.
    Files(Vec<(String, u8)>),
    /// What is installed has changed. Those files are too many to follow.
    Packages,
}

impl Watch {
    pub async fn start(cx: &Cx) -> Result<Self> {
        let (cwd, top) = project(cx).await?;
        let mut watch = Self { cwd, top, files: HashMap::new(), packages: Vec::new() };
        watch.changes(cx).await?;
        Ok(watch)
    }

    /// Since the last call.
    pub async fn changes(&mut self, cx: &Cx) -> Result<Changes> {
        let path = Some(self.top.clone());
        let found =
            cx.call(Glob { pattern: SOURCES.into(), path, limit: FOLLOWED_FILES, ignored: false }).await?;
        let is_whole = found.total == found.paths.len();
        let mut sources = found.paths;
        // Outside a repository no ignore file keeps these out.
        sources.retain(|path| !path.contains("node_modules/"));
        let manifests = sources.iter().filter_map(|path| path.strip_suffix("package.json"));
        let mut folders: Vec<_> = manifests.map(|dir| format!("{dir}node_modules")).collect();
        folders.push(format!("{}/node_modules", self.cwd));
        folders.sort();
        let count = folders.len();
        let mut infos = cx.call(Stat { paths: [folders, sources].concat() }).await?.into_iter();
        let packages = infos.by_ref().take(count).map(|info| info.map(|info| info.modified)).collect();
        let files = infos.flatten().map(|info| (info.path, (info.modified, info.size))).collect();

        let mut before = std::mem::replace(&mut self.files, files);
        if std::mem::replace(&mut self.packages, packages) != self.packages {
            return Ok(Changes::Packages);
        }
        let mut changes = Vec::new();
        for (path, version) in &self.files {
            match before.remove(path) {
                None => changes.push((path.clone(), CREATED)),
                Some(old) if old != *version => changes.push((path.clone(), CHANGED)),
                Some(_) => {}
            }
        }
        changes.extend(before.into_keys().filter(|_| is_whole).map(|path| (path, DELETED)));
        Ok(Changes::Files(changes))
    }
}

/// The session's directory, and the root of its repository or else that directory again.
async fn project(cx: &Cx) -> Result<(String, String)> {
    let cwd = crate::server::session_dir(cx).await?;
    let dirs: Vec<_> = Path::new(&cwd).ancestors().collect();
    let paths = dirs.iter().map(|dir| dir.join(".git").to_string_lossy().into_owned()).collect();
    let up = cx.call(Stat { paths }).await?.iter().position(Option::is_some).unwrap_or(0);
    let top = dirs[up].to_string_lossy().into_owned();
    Ok((cwd, top))
}

//! The files of skills and commands in one folder and its subfolders.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Error, Result,
    api::fs::{FileKind, Info},
};
use futures_util::future::join_all;

use crate::disk::{Disk, file_name};

const SKILL_FILE: &str = "SKILL.md";
const BROKEN_LINK: &str = "it is a link to something that is missing or cannot be read";

/// These end a search through a loop of links, or through a large tree that is there by mistake.
const MAX_DEPTH: usize = 6;
const MAX_ITEMS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Skills,
    /// The folder may itself be a skill.
    SkillsOrOne,
    Commands,
}

pub struct File {
    /// With its links, as the user knows it.
    pub path: PathBuf,
    pub info: Info,
    /// The name of a skill's folder, or of a command's file without `.md`.
    pub stem: String,
    /// The subfolders that lead to that.
    pub group: Vec<String>,
    pub is_command: bool,
}

#[derive(Default)]
pub struct Walked {
    pub files: Vec<File>,
    /// What cannot be read, and why.
    pub broken: Vec<(PathBuf, String)>,
    /// What is neither a skill nor a folder of skills.
    pub strays: Vec<PathBuf>,
}

/// An error that is not about one file, so the search cannot go on without it.
pub fn is_fatal(error: &Error) -> bool {
    error.is_interruption() || error.code == Code::CANCELLED
}

pub async fn walk(disk: Disk<'_>, root: &Path, kind: FileKind, holds: Holds) -> Result<Walked> {
    let (mut walked, mut paths, mut others, mut level) = (Walked::default(), vec![], vec![], vec![]);
    match kind {
        FileKind::Directory => level.push(root.to_owned()),
        FileKind::File if is_markdown(root) => paths.push(root.to_owned()),
        FileKind::File => walked.strays.push(root.to_owned()),
        FileKind::Other => walked.broken.push((root.to_owned(), BROKEN_LINK.into())),
    }
    for depth in 0.. {
        if level.is_empty() {
            break;
        }
        if depth > MAX_DEPTH || paths.len() + others.len() > MAX_ITEMS {
            let why = format!("the search stops after {MAX_DEPTH} levels of folders, or {MAX_ITEMS} items");
            walked.broken.push((level.remove(0), why));
            break;
        }
        let may_be_skill = depth > 0 || holds == Holds::SkillsOrOne;
        if may_be_skill {
            // One call finds nearly all skills, so that few folders have to be listed.
            let usual: Vec<_> = level.iter().map(|folder| folder.join(SKILL_FILE)).collect();
            let mut infos = disk.stat(&usual).await?.into_iter();
            let found = level.extract_if(.., |_| infos.next().flatten().is_some());
            paths.extend(found.map(|folder| folder.join(SKILL_FILE)));
        }
        let lists = join_all(level.iter().map(|folder| disk.list(folder))).await;
        for (folder, items) in std::mem::take(&mut level).into_iter().zip(lists) {
            let items = match items {
                Ok(items) => items,
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    walked.broken.push((folder, error.message));
                    continue;
                }
            };
            // Among commands, `skill.md` is the command `skill`.
            let skill_file = items.iter().find(|(name, _)| name.eq_ignore_ascii_case(SKILL_FILE));
            if let Some((name, _)) = skill_file.filter(|_| may_be_skill && holds != Holds::Commands) {
                paths.push(folder.join(name));
                continue;
            }
            for (name, kind) in items.iter().filter(|(name, _)| !is_ignored(name, holds)) {
                let path = folder.join(name);
                match kind {
                    FileKind::Other => walked.broken.push((path, BROKEN_LINK.into())),
                    FileKind::File if holds == Holds::Commands && is_markdown(&path) => paths.push(path),
                    FileKind::File => others.push(path),
                    FileKind::Directory => {
                        level.push(path.clone());
                        others.push(path);
                    }
                }
            }
        }
    }

    // Of a folder with no skill in it, only the folder is named.
    let named = paths.iter().chain(walked.broken.iter().map(|(path, _)| path));
    let used: HashSet<&Path> = named.flat_map(|path| path.ancestors()).chain([root]).collect();
    others.retain(|path| !used.contains(path.as_path()) && path.parent().is_some_and(|it| used.contains(it)));
    walked.strays.extend(others);

    let infos = disk.stat(&paths).await?;
    for (path, info) in paths.into_iter().zip(infos) {
        match info {
            Some(info) if info.kind == FileKind::File => {
                walked.files.push(File::new(root, path, info, holds))
            }
            Some(info) if info.kind == FileKind::Directory => walked.strays.push(path),
            _ => walked.broken.push((path, BROKEN_LINK.into())),
        }
    }
    Ok(walked)
}

impl File {
    fn new(root: &Path, path: PathBuf, info: Info, holds: Holds) -> Self {
        let is_command = match holds {
            Holds::Commands => !path.ends_with(SKILL_FILE) || path.parent() == Some(root),
            _ => !is_skill_file(&path),
        };
        let named = if is_command { path.with_extension("") } else { path.parent().unwrap_or(root).into() };
        let group = named.parent().and_then(|above| above.strip_prefix(root).ok());
        let group = group.into_iter().flatten().map(|name| name.to_string_lossy().into_owned()).collect();
        Self { stem: file_name(&named), path, info, group, is_command }
    }
}

pub fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// Whether it is plainly not meant as a skill.
fn is_ignored(name: &str, holds: Holds) -> bool {
    let is_about_folder = ["README", "LICENSE"].iter().any(|start| name.starts_with(start));
    name.starts_with('.') || name == "node_modules" || (is_about_folder && holds != Holds::Commands)
}

//! Finding a session's skills. A project's are read through `fs`, since it may be on another machine
//! and its links must not reach what the sandbox hides. The user's own are on this machine.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        self,
        agents::SessionData,
        fs::{FileKind, Info, ListDir, ReadFile, Stat},
    },
};
use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};

use crate::{Skills, parse::Skill};

/// Of those that a folder has, the first counts.
const FILES: [&str; 2] = ["SKILL.md", "skill.md"];

const BROKEN_LINK: &str = "it is a link to something that is missing or cannot be read";

#[derive(Default)]
pub struct Found {
    /// By name: the project's, then the user's, then those of plugins.
    pub skills: IndexMap<String, Skill>,
    /// The name of each folder whose skill cannot be used, and why.
    pub broken: Vec<(String, String)>,
}

/// A skill's file, and its content.
type Read = (PathBuf, Result<Vec<u8>>);

impl Skills {
    pub(crate) async fn find(&self, cx: &Cx) -> Result<Found> {
        let data: SessionData = cx.scope_data().await?;
        let mut found = Found::default();
        for (file, content) in self.in_project(cx, &data.cwd).await?.into_iter().chain(self.at_home(&data)) {
            let folder = file.parent().unwrap_or(&file);
            match content.and_then(|bytes| Skill::parse(folder, &bytes)) {
                Ok(skill) => match found.skills.get(&skill.name) {
                    // The same skill is often there for several programs, or is reached by two ways.
                    Some(first) if first.has_text_of(&skill) => {}
                    Some(first) => {
                        let (file, first) = (file.display(), first.folder.clone().unwrap_or_default());
                        let why = format!(
                            "the one in {} has the name `{}` too, and comes first",
                            first.display(),
                            skill.name
                        );
                        found.broken.push((skill.name, format!("The skill in {file} is left out: {why}")));
                    }
                    None => _ = found.skills.insert(skill.name.clone(), skill),
                },
                Err(error) if error.is_interruption() || error.code == Code::CANCELLED => return Err(error),
                Err(error) => {
                    let folder = if FILES.iter().any(|name| file.ends_with(name)) { folder } else { &file };
                    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                    found
                        .broken
                        .push((name, format!("The skill in {} is left out: {error}", file.display())));
                }
            }
        }
        for offered in cx.contributions::<api::skills::Skill>().await? {
            found.skills.entry(offered.name.clone()).or_insert_with(|| Skill::offered(offered));
        }
        Ok(found)
    }

    /// From the working directory up to the git root, if there is one.
    async fn in_project(&self, cx: &Cx, cwd: &str) -> Result<Vec<Read>> {
        let names: Vec<&str> =
            [".git"].into_iter().chain(self.config.folders.iter().map(String::as_str)).collect();
        let paths = Path::new(cwd).ancestors().flat_map(|dir| names.iter().map(|name| text(&dir.join(name))));
        let infos = cx.call(Stat { paths: paths.collect() }).await?;
        let git_root = infos.chunks(names.len()).position(|level| level[0].is_some());
        let levels = infos.chunks(names.len()).take(git_root.unwrap_or(0) + 1);

        let (mut folders, mut unlisted) = (Vec::new(), Vec::new());
        for root in levels.flat_map(|level| &level[1..]).flatten() {
            unlisted.extend(broken_link(root.path.as_ref()).filter(|_| root.kind == FileKind::Other));
            if root.kind != FileKind::Directory {
                continue;
            }
            match cx.call(ListDir { path: root.path.clone() }).await {
                Ok(listed) => {
                    for Info { path, kind, .. } in listed {
                        match kind {
                            FileKind::Other => unlisted.extend(broken_link(path.as_ref())),
                            _ => folders.push(PathBuf::from(path)),
                        }
                    }
                }
                Err(error) => unlisted.push((Path::new(&root.path).join("*").join(FILES[0]), Err(error))),
            }
        }
        if folders.is_empty() {
            return Ok(unlisted);
        }
        let paths: Vec<_> = folders.iter().flat_map(|folder| FILES.map(|name| folder.join(name))).collect();
        let infos = cx.call(Stat { paths: paths.iter().map(|path| text(path)).collect() }).await?;
        let files: Vec<_> = paths.into_iter().zip(infos).collect();
        let lacking = folders.iter().zip(files.chunks(FILES.len()));
        let lacking = lacking.filter(|(_, names)| names.iter().all(|(_, info)| info.is_none()));
        unlisted.extend(lacking.filter_map(|(folder, _)| no_skill(folder)));
        let files = files
            .chunks(FILES.len())
            .filter_map(|names| names.iter().find_map(|(path, info)| Some((path.clone(), info.clone()?))));
        let reads = files.map(async |(path, file)| {
            let read = async {
                if file.kind == FileKind::Other {
                    return Err(Error::invalid(BROKEN_LINK));
                }
                self.check_size(file.size)?;
                Ok(cx.call(ReadFile { path: file.path }).await?.data.0)
            };
            (path, read.await)
        });
        Ok(join_all(reads).await.into_iter().chain(unlisted).collect())
    }

    fn at_home(&self, data: &SessionData) -> Vec<Read> {
        let user = data.env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let roots = user.iter().flat_map(|user| self.config.folders.iter().map(|folder| user.join(folder)));
        let roots: IndexSet<PathBuf> = [self.home.join("skills")].into_iter().chain(roots).collect();
        let is_broken = |path: &Path| path.is_symlink() && !path.exists();
        let read = |folder: PathBuf| {
            let Some(file) = FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
                let mut paths = FILES.iter().map(|name| folder.join(name)).chain([folder.clone()]);
                return paths
                    .find(|path| is_broken(path))
                    .map_or_else(|| no_skill(&folder), |link| broken_link(&link));
            };
            let content = self.check_size(file.metadata().ok()?.len()).and_then(|()| Ok(fs::read(&file)?));
            Some((file, content))
        };
        let list = |root: PathBuf| -> Vec<Read> {
            match fs::read_dir(&root) {
                Ok(items) => {
                    let mut folders: Vec<_> = items.flatten().map(|item| item.path()).collect();
                    folders.sort();
                    folders.into_iter().filter_map(read).collect()
                }
                Err(_) if is_broken(&root) => Vec::from_iter(broken_link(&root)),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    Vec::new()
                }
                Err(error) => vec![(root, Err(error.into()))],
            }
        };
        roots.into_iter().flat_map(list).collect()
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.config.max_skill_bytes;
        if bytes > limit {
            let message =
                format!("it has {bytes} bytes, and the limit is {limit} (`max_skill_bytes` of `skills`)");
            return Err(Error::new(Code::LIMIT, message));
        }
        Ok(())
    }
}

impl Found {
    /// Asking for a broken skill is an error that says what is wrong with it.
    pub fn get(&self, name: &str) -> Result<Option<&Skill>> {
        match (self.skills.get(name), self.broken.iter().find(|(folder, _)| folder == name)) {
            (None, Some((_, problem))) => Err(Error::failed(problem)),
            (skill, _) => Ok(skill),
        }
    }
}

/// For what is in a skills folder and has no skill's file.
fn no_skill(path: &Path) -> Option<Read> {
    left_out(path, &format!("a skill is a folder that has a {}", FILES[0]))
}

fn broken_link(path: &Path) -> Option<Read> {
    left_out(path, BROKEN_LINK)
}

/// `None` for what is plainly not meant as a skill.
fn left_out(path: &Path, why: &str) -> Option<Read> {
    let name = path.file_name()?.to_string_lossy();
    let is_ignored = [".", "README", "LICENSE"].iter().any(|start| name.starts_with(start));
    (!is_ignored).then(|| (path.to_owned(), Err(Error::invalid(why))))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

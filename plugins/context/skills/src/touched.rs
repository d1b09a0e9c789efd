//! Skills that come into play once the model uses a file: those of a folder beneath the session's, and those
//! that have `paths`.
//!
//! What has come into play is data of the session's scope. A change of that has the prompt's sections asked for
//! again, so the model hears of the skill at its next step.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Cx, Declare, Json, Result,
    api::{agents::SessionData, fs::Glob, tools::FileUsed},
    kernel::{ScopeClosed, ScopeOpen},
    listener, wire,
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    Skills,
    catalog::{Catalog, Owner, Skill},
    disk::{Disk, text},
    find::{existing, user_home},
};

/// How many files a search for nested folders looks at.
const SEARCHED_FILES: usize = 2_000;

#[wire]
#[derive(Default)]
#[serde(default)]
pub struct InPlay {
    /// From the session's directory.
    pub skill_directories: Vec<String>,
    /// The files of the skills whose `paths` have matched.
    pub matched_skills: BTreeSet<PathBuf>,
}

/// For one scope.
#[derive(Default)]
pub struct Watch {
    in_play: InPlay,
    /// The session's directory, without links.
    cwd: PathBuf,
    checked: HashSet<PathBuf>,
    /// The skills whose `paths` have not matched yet, each with the directory that they start from.
    waiting: Vec<(PathBuf, PathBuf, Gitignore)>,
}

impl InPlay {
    pub fn has(&self, skill: &Skill) -> bool {
        skill.parsed.paths.is_empty() || skill.is_command() || self.matched_skills.contains(skill.path())
    }
}

impl Skills {
    /// The listener is added at the first sign of skills, so that tool calls cost no more to those who have none.
    pub(crate) async fn watch(&'static self, cx: &Cx, data: &SessionData, catalog: &Catalog) -> Result<()> {
        let has_folder = |folder: &String| {
            let above = user_home(data).and_then(|user| Some(user.join(folder).parent()?.to_owned()));
            above.is_some_and(|above| above != self.home && above.exists())
        };
        let has_skills = catalog.skills.values().any(|skill| skill.place.is_some());
        if !has_skills && !self.config.folders.iter().any(has_folder) {
            return Ok(());
        }
        let own = self.own.borrow_mut().take();
        if let Some(own) = own {
            let listeners = |declare: &mut Declare<Self>| _ = declare.add(Self::file_used).add(Self::forget);
            own.add(self, listeners).await.inspect_err(|_| *self.own.borrow_mut() = Some(own.clone()))?;
        }
        if !self.watches.borrow().contains_key(cx.scope()) {
            let real = Disk::World(cx).stat(&[data.cwd.clone().into()]).await?.pop().flatten();
            let cwd = real.map_or_else(|| data.cwd.clone(), |real| real.path).into();
            let watch = Watch { in_play: cx.scope_data().await?, cwd, ..Watch::default() };
            self.watches.borrow_mut().insert(cx.scope().to_owned(), watch);
        }
        if let Some(watch) = self.watches.borrow_mut().get_mut(cx.scope()) {
            watch.checked.clear();
            watch.wait_for(catalog, data.cwd.as_ref());
        }
        Ok(())
    }

    #[listener]
    async fn file_used(&self, cx: Cx, used: FileUsed) -> Result<()> {
        let (file, mut roots) = (Path::new(&used.path), Vec::new());
        let before = {
            let mut watches = self.watches.borrow_mut();
            let Some(Watch { in_play, cwd, checked, .. }) = watches.get_mut(cx.scope()) else {
                return Ok(());
            };
            for below in file.strip_prefix(&cwd).into_iter().flat_map(|path| path.ancestors().skip(1)) {
                if self.may_have_skills(below) && checked.insert(below.to_owned()) {
                    roots.extend(self.roots_in(cwd.join(below), Some(text(below))));
                }
            }
            in_play.clone()
        };
        let mut directories = Vec::new();
        for (root, _) in existing(Disk::World(&cx), roots).await? {
            if let Owner::Project { below: Some(below), .. } = root.owner
                && !before.skill_directories.contains(&below)
                && !directories.contains(&below)
            {
                directories.push(below);
            }
        }
        // A skill of a new folder may have `paths` that this very file matches.
        let mut found = None;
        if !directories.is_empty() {
            let data: SessionData = cx.scope_data().await?;
            let all = [&before.skill_directories[..], &directories].concat();
            found = Some((self.find(&cx, &data, &all).await?, data.cwd));
        }
        let data = {
            let mut watches = self.watches.borrow_mut();
            let Some(watch) = watches.get_mut(cx.scope()) else { return Ok(()) };
            found.iter().for_each(|(catalog, cwd)| watch.wait_for(catalog, cwd.as_ref()));
            directories.retain(|below| !watch.in_play.skill_directories.contains(below));
            watch.in_play.skill_directories.extend(directories);
            let matches = |(_, base, patterns): &mut (PathBuf, PathBuf, Gitignore)| {
                let path = file.strip_prefix(base);
                path.is_ok_and(|path| patterns.matched_path_or_any_parents(path, false).is_ignore())
            };
            watch.in_play.matched_skills.extend(watch.waiting.extract_if(.., matches).map(|it| it.0));
            if watch.in_play == before {
                return Ok(());
            }
            Json::of(&watch.in_play).parse()?
        };
        cx.call(ScopeOpen { name: cx.scope().to_owned(), data, ..ScopeOpen::default() }).await
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.watches.borrow_mut().remove(&closed.scope);
        Ok(())
    }

    /// The skills of a package that was installed, or of a skill's own examples, are not the project's.
    fn may_have_skills(&self, below: &Path) -> bool {
        let is_apart = |name: &std::ffi::OsStr| name == "node_modules" || name.as_encoded_bytes()[0] == b'.';
        !below.as_os_str().is_empty() && !below.iter().any(is_apart)
    }

    /// All directories beneath the session's that have skills. It looks through the whole project.
    pub(crate) async fn search_nested(&self, cx: &Cx) -> Result<Vec<String>> {
        let folders: Vec<&str> =
            self.config.folders.iter().chain(&self.config.command_folders).map(String::as_str).collect();
        let pattern = format!("*/**/{{{}}}/**/*.[mM][dD]", folders.join(","));
        let found = cx.call(Glob { pattern, path: None, limit: SEARCHED_FILES, ignored: false }).await?;
        let directory = |path: &String| {
            let end = folders.iter().filter_map(|folder| path.find(&format!("/{folder}/"))).min()?;
            Some(path[..end].to_owned()).filter(|below| self.may_have_skills(below.as_ref()))
        };
        Ok(found.paths.iter().filter_map(directory).collect::<BTreeSet<_>>().into_iter().collect())
    }
}

impl Watch {
    fn wait_for(&mut self, catalog: &Catalog, named_cwd: &Path) {
        let waiting = catalog.skills.values().filter(|skill| !self.in_play.has(skill)).filter_map(|skill| {
            let base = match skill.owner() {
                Some(Owner::Project { below: Some(below), .. }) => self.cwd.join(below),
                Some(Owner::Project { directory, .. }) => {
                    let levels = named_cwd.strip_prefix(directory).ok()?.iter().count();
                    self.cwd.ancestors().nth(levels)?.to_owned()
                }
                _ => self.cwd.clone(),
            };
            Some((skill.path().to_owned(), base, patterns(&skill.parsed.paths).ok()?))
        });
        self.waiting = waiting.collect();
    }
}

pub fn patterns(paths: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new("");
    for path in paths {
        builder.add_line(None, path.strip_prefix("./").unwrap_or(path))?;
    }
    builder.build()
}

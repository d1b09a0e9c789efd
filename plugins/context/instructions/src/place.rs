//! Where a session stands, and which instructions files the directories there have.

use std::path::{Component, Path, PathBuf};

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::SessionData,
        fs::{FileKind, Info},
        setup::{Added, Exclusion},
    },
};

use crate::{
    budget::Owner,
    config::{Config, is_local, spellings},
    disk::{Disk, Outcome},
    patterns::Patterns,
};

/// Its paths have no symlinks.
pub struct Place {
    pub cwd: PathBuf,
    /// Of the repository, or else `cwd`.
    pub root: PathBuf,
    pub is_repository: bool,
    pub is_remote: bool,
    pub dshd_home: PathBuf,
    /// The user's home on this machine, and in the world.
    pub user_home: PathBuf,
    pub world_home: Option<PathBuf>,
    /// Those of the config's `outside` that exist.
    pub outside: Vec<PathBuf>,
    /// The user's further files, and folders of rules.
    pub added: Vec<PathBuf>,
    pub exclusions: Vec<(Exclusion, Outcome<Patterns>)>,
}

/// A file or a folder that may hold instructions.
#[derive(Clone)]
pub struct Found {
    /// The path that it was looked for at. `info` has the real one.
    pub named: PathBuf,
    pub info: Info,
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Main,
    Rule,
    Rules,
    Import { by: String, written: String, hops: usize },
}

/// What a file hands down to the files that it holds or imports.
#[derive(Clone)]
pub struct Origin {
    pub owner: Owner,
    pub disk: Disk,
    /// The directory that it holds for. The `paths` of a rule start there.
    pub dir: PathBuf,
    /// A project's files may lead only to what is beneath this.
    pub boundary: Option<PathBuf>,
    /// The `paths` of the rule that it belongs to.
    pub paths: Option<String>,
}

impl Place {
    pub async fn of(cx: &Cx, config: &Config, dshd_home: &Path) -> Result<Self> {
        let SessionData { cwd, env, remote, .. } = cx.scope_data().await?;
        let Added { additions } = cx.scope_data().await?;
        let mut levels = Path::new(&cwd).ancestors().count();
        loop {
            // Relative, since a remote world may have another directory.
            let marks = (0..levels).map(|up| "../".repeat(up) + ".git");
            let paths =
                [".".to_owned(), "~".to_owned()].into_iter().chain(marks).chain(config.outside.clone());
            let infos = Disk::World.stat(cx, &paths.map(PathBuf::from).collect::<Vec<_>>()).await?;
            let mut real = infos.into_iter().map(|info| info.map(|info| PathBuf::from(info.path)));
            let (cwd, world_home) =
                (real.next().flatten().unwrap_or_else(|| cwd.clone().into()), real.next());
            let marks: Vec<_> = real.by_ref().take(levels).collect();
            let root = marks.iter().position(Option::is_some).and_then(|up| cwd.ancestors().nth(up));
            if root.is_none() && cwd.ancestors().count() > levels {
                // It was named through a symlink, and is deeper than it seemed.
                levels = cwd.ancestors().count();
                continue;
            }
            let user_home = env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
            let compile = |exclusion: Exclusion| {
                let patterns = Patterns::absolute(&exclusion.pattern);
                (exclusion, patterns)
            };
            return Ok(Self {
                is_repository: root.is_some(),
                root: root.unwrap_or(&cwd).to_owned(),
                cwd,
                is_remote: remote.is_some(),
                dshd_home: dshd_home.canonicalize().unwrap_or_else(|_| dshd_home.to_owned()),
                user_home: user_home.unwrap_or_default(),
                world_home: world_home.flatten(),
                outside: real.flatten().collect(),
                added: additions.instructions,
                exclusions: additions.excluded_instructions.into_iter().map(compile).collect(),
            });
        }
    }

    /// The files of the prompt: the user's, then those from the top of the tree down to the session's directory.
    pub async fn at_start(&self, cx: &Cx, config: &Config) -> Result<Vec<Found>> {
        let own = Origin {
            owner: Owner::Home,
            disk: Disk::Local,
            dir: self.root.clone(),
            boundary: None,
            paths: None,
        };
        let mut found = Vec::new();
        for (named, info) in self.added.iter().zip(Disk::Local.stat(cx, &self.added).await?) {
            found.extend(info.map(|info| {
                let kind = if info.kind == FileKind::Directory { Kind::Rules } else { Kind::Main };
                Found { named: named.clone(), info, kind, origin: own.clone() }
            }));
        }
        let in_home = self.find(cx, config, Disk::Local, &[&self.dshd_home]).await?;
        found.extend(in_home.into_iter().map(|found| Found { origin: own.clone(), ..found }));
        let mut dirs: Vec<_> = self.cwd.ancestors().collect();
        dirs.reverse();
        found.extend(self.find(cx, config, Disk::World, &dirs).await?);
        Ok(found)
    }

    /// The directories between the session's and a file, the deepest last.
    pub fn dirs_down_to<'a>(&self, file: &'a Path) -> Vec<&'a Path> {
        let is_deeper = |dir: &&Path| dir.starts_with(&self.cwd) && *dir != self.cwd;
        let mut dirs: Vec<_> = file.ancestors().skip(1).take_while(is_deeper).collect();
        dirs.reverse();
        dirs
    }

    /// What these directories have, in one call.
    pub async fn find(&self, cx: &Cx, config: &Config, disk: Disk, dirs: &[&Path]) -> Result<Vec<Found>> {
        let names = config.names.iter().map(|names| (Kind::Main, &names[..]));
        let (local, shared): (Vec<_>, Vec<_>) =
            names.partition(|(_, names)| names.iter().all(|it| is_local(it)));
        let rules = config.rules.iter().map(|folder| (Kind::Rules, std::slice::from_ref(folder)));
        let kinds: Vec<_> = shared.into_iter().chain(rules).chain(local).collect();

        let (mut groups, mut paths) = (Vec::new(), Vec::new());
        for dir in dirs {
            let is_above = disk == Disk::World && !dir.starts_with(&self.root);
            // A folder in the user's home has another program's own files. They count only in `added`.
            let is_home = self.world_home.as_deref() == Some(*dir);
            let is_read = |name: &&String| {
                (!is_above || config.above.contains(name)) && !(is_home && name.contains('/'))
            };
            for (kind, names) in &kinds {
                let before = paths.len();
                paths.extend(
                    names.iter().filter(is_read).flat_map(|name| spellings(name)).map(|it| dir.join(it)),
                );
                groups.push((*dir, is_above, kind, paths.len() - before));
            }
        }
        let infos = disk.stat(cx, &paths).await?;
        let (mut answers, mut found) = (paths.into_iter().zip(infos), Vec::new());
        for (dir, is_above, kind, count) in groups {
            let wanted = if *kind == Kind::Rules { FileKind::Directory } else { FileKind::File };
            let group: Vec<_> = answers.by_ref().take(count).collect();
            for (named, info) in group {
                // A broken link is read too, so that the user is told of it. The next name stands in for it.
                let Some(info) = info.filter(|info| [wanted, FileKind::Other].contains(&info.kind)) else {
                    continue;
                };
                let is_own = named.file_name().is_some_and(|name| is_local(&name.to_string_lossy()));
                let origin = Origin {
                    owner: if is_own { Owner::Local } else { Owner::Project },
                    disk,
                    dir: dir.to_owned(),
                    boundary: Some(if is_above { dir.to_owned() } else { self.root.clone() }),
                    paths: None,
                };
                let is_last = info.kind == wanted;
                found.push(Found { named, info, kind: kind.clone(), origin });
                if is_last {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The pattern that leaves a file out.
    pub fn exclusion(&self, found: &Found) -> Option<&Exclusion> {
        let applies = |(exclusion, patterns): &&(Exclusion, Outcome<Patterns>)| {
            let is_match = |path: &Path| patterns.as_ref().is_ok_and(|patterns| patterns.matches(path));
            (exclusion.is_trusted || found.origin.owner != Owner::Home)
                && (is_match(&found.named) || is_match(found.info.path.as_ref()))
        };
        self.exclusions.iter().find(applies).map(|(exclusion, _)| exclusion)
    }

    /// Whether a project's file has led to something that the user has not let it reach.
    pub fn is_outside(&self, found: &Found) -> bool {
        let is_within = |dir: &PathBuf| Path::new(&found.info.path).starts_with(dir);
        found.origin.boundary.as_ref().is_some_and(|dir| !is_within(dir))
            && !self.outside.iter().any(is_within)
    }

    /// For a file that `by` imports. What the user's own files import goes through `fs` where it can, and in
    /// the project it counts as the project's: whoever can edit it there must not gain the user's reach.
    pub fn origin_of_import(&self, by: &Origin, named: &Path, real: &Path) -> Origin {
        let paths = [without_dots(named), real.to_owned()];
        // `fs` hides dshd's home. A link from elsewhere must not lead into it.
        let is_in_home = paths.iter().all(|path| path.starts_with(&self.dshd_home));
        if by.boundary.is_some() || self.is_remote || is_in_home {
            return by.clone();
        }
        let is_in_project = paths.iter().any(|path| path.starts_with(&self.root));
        Origin { disk: Disk::World, boundary: is_in_project.then(|| self.root.clone()), ..by.clone() }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

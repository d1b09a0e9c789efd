//! Finding a session's skills: which folders count, and in what order.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    time::{SystemTime, UNIX_EPOCH},
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        self,
        agents::SessionData,
        fs::{FileKind, Info},
        setup::{Added, Part, PartStatus, SkillSource},
    },
};
use futures_util::future::join_all;
use indexmap::IndexSet;

use crate::{
    Skills,
    catalog::{Catalog, Owner, Place, Root},
    disk::Disk,
    parse::Parsed,
    walk::{Holds, Walked, is_fatal, walk},
};

/// In this folder's format, a skill is started by the name of its own folder.
const NAMED_BY_FOLDER: &str = ".claude/skills";

/// A file that was changed this recently may change again and keep its time.
const SETTLED_MS: u64 = 2_000;

/// Past this, the files that were kept are read again.
const KEPT_BYTES: u64 = 32 << 20;

/// Each folder that exists, with what kind of thing it is.
pub type Roots = Vec<(Root, FileKind)>;

impl Skills {
    /// `nested` has the directories beneath the session's whose skills count too.
    pub(crate) async fn find(&self, cx: &Cx, data: &SessionData, nested: &[String]) -> Result<Catalog> {
        let Added { additions } = cx.scope_data().await?;
        let (world, cwd) = (Disk::World(cx), Path::new(&data.cwd));
        let mut roots = self.in_project(world, cwd).await?;
        let project = match roots.first() {
            Some((Root { owner: Owner::Project { directory, .. }, .. }, _)) => directory,
            _ => cwd,
        };
        let mut catalog = Catalog::new(project.to_owned(), additions.skill_settings);
        roots.extend(self.at_home(data, additions.skills).await?);
        let below = nested.iter().flat_map(|below| self.roots_in(cwd.join(below), Some(below.clone())));
        roots.extend(existing(world, below.collect()).await?);
        // A skill wins over a command, and one that is found later never takes the name of another.
        roots.sort_by_key(|(root, _)| {
            let is_late = matches!(root.owner, Owner::Project { below: Some(_), .. } | Owner::Package(_));
            (is_late, root.holds == Holds::Commands)
        });

        for (root, kind) in roots {
            let disk = if matches!(root.owner, Owner::Project { .. }) { world } else { Disk::Local };
            self.add_root(disk, data.remote.as_deref(), root, kind, &mut catalog).await?;
        }
        for offered in cx.contributions::<api::skills::Skill>().await? {
            catalog.add_offered(offered.name, Parsed::offered(offered.data));
        }
        Ok(catalog)
    }

    pub(crate) fn roots_in(&self, directory: PathBuf, below: Option<String>) -> impl Iterator<Item = Root> {
        let skills = self.config.folders.iter().map(|folder| (folder, Holds::Skills));
        let commands = self.config.command_folders.iter().map(|folder| (folder, Holds::Commands));
        skills.chain(commands).map(move |(folder, holds)| {
            let owner = Owner::Project { directory: directory.clone(), below: below.clone() };
            root(directory.join(folder), holds, owner)
        })
    }

    /// From the working directory up to the git root, if there is one.
    pub(crate) async fn in_project(&self, disk: Disk<'_>, cwd: &Path) -> Result<Roots> {
        let levels: Vec<Vec<Root>> =
            cwd.ancestors().map(|it| self.roots_in(it.into(), None).collect()).collect();
        let marks = cwd.ancestors().map(|directory| directory.join(".git"));
        let paths: Vec<_> = marks.chain(levels.iter().flatten().map(|root| root.path.clone())).collect();
        let infos = disk.stat(&paths).await?;
        let (marks, infos) = infos.split_at(levels.len().min(infos.len()));
        let git_root = marks.iter().position(Option::is_some).unwrap_or(0);
        let roots = levels.into_iter().take(git_root + 1).flatten().zip(infos);
        Ok(roots.filter_map(|(root, info)| Some((root, info.as_ref()?.kind))).collect())
    }

    async fn at_home(&self, data: &SessionData, sources: Vec<SkillSource>) -> Result<Roots> {
        let user = user_home(data);
        let folders = user.iter().flat_map(|user| self.config.folders.iter().map(|folder| user.join(folder)));
        let folders: IndexSet<PathBuf> = [self.home.join("skills")].into_iter().chain(folders).collect();
        let added = sources.into_iter().filter(|source| !folders.contains(&source.path)).map(|source| {
            let SkillSource { path, is_commands, namespace, variables } = source;
            let holds = if is_commands { Holds::Commands } else { Holds::SkillsOrOne };
            let names_by_folder = namespace.is_none();
            Root {
                path,
                holds,
                owner: namespace.map_or(Owner::User, Owner::Package),
                variables,
                names_by_folder,
            }
        });
        let own = folders.iter().map(|folder| root(folder.clone(), Holds::Skills, Owner::User));
        existing(Disk::Local, own.chain(added).collect()).await
    }

    async fn add_root(
        &self,
        disk: Disk<'_>,
        host: Option<&str>,
        root: Root,
        kind: FileKind,
        catalog: &mut Catalog,
    ) -> Result<()> {
        let Walked { files, mut broken, strays } = walk(disk, &root.path, kind, root.holds).await?;
        let (root, host) = (Rc::new(root), host.filter(|_| matches!(disk, Disk::World(_))));
        let reads = join_all(files.iter().map(|file| self.read(disk, host, &file.info))).await;
        for (file, parsed) in files.into_iter().zip(reads) {
            let is_users = !matches!(root.owner, Owner::Project { .. });
            match parsed {
                Ok(parsed) => catalog.add(Place { root: root.clone(), file, is_users }, parsed),
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => broken.push((file.path, error.message)),
            }
        }
        broken.sort();
        let what = if root.holds == Holds::Commands { "the command" } else { "the skill" };
        let part = |file, status, why: String| Part { file, what: what.into(), status, reason: Some(why) };
        catalog.problems.extend(broken.into_iter().map(|(file, why)| part(file, PartStatus::Broken, why)));
        // Scripts and templates are often kept beside commands.
        let (list, why) = match root.holds {
            Holds::Commands => (&mut catalog.remarks, "a command is a file named NAME.md"),
            _ => (&mut catalog.problems, "a skill is a folder that has a SKILL.md"),
        };
        list.extend(strays.into_iter().map(|file| part(file, PartStatus::LeftOut, why.into())));
        Ok(())
    }

    pub(crate) fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.config.max_skill_bytes;
        if bytes > limit {
            let message =
                format!("it has {bytes} bytes, and the limit is {limit} (`max_skill_bytes` of `skills`)");
            return Err(Error::new(Code::LIMIT, message));
        }
        Ok(())
    }

    /// A file is read again only when its size or time has changed.
    pub(crate) async fn read(&self, disk: Disk<'_>, host: Option<&str>, file: &Info) -> Result<Rc<Parsed>> {
        let bytes = file.size;
        self.check_size(bytes)?;
        let key = (host.map(str::to_owned), file.path.clone(), bytes, file.modified);
        if let Some(parsed) = self.kept.borrow().get(&key) {
            return Ok(parsed.clone());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let parsed = Rc::new(Parsed::new(disk.read(&file.path).await?)?);
        if now.abs_diff(file.modified) > SETTLED_MS {
            if self.kept_bytes.replace(self.kept_bytes.get() + bytes) > KEPT_BYTES {
                self.kept.take();
                self.kept_bytes.set(bytes);
            }
            self.kept.borrow_mut().insert(key, parsed.clone());
        }
        Ok(parsed)
    }
}

pub fn user_home(data: &SessionData) -> Option<PathBuf> {
    data.env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir)
}

fn root(path: PathBuf, holds: Holds, owner: Owner) -> Root {
    Root {
        names_by_folder: path.ends_with(NAMED_BY_FOLDER),
        path,
        holds,
        owner,
        variables: Default::default(),
    }
}

pub async fn existing(disk: Disk<'_>, roots: Vec<Root>) -> Result<Roots> {
    let infos = disk.stat(&roots.iter().map(|root| root.path.clone()).collect::<Vec<_>>()).await?;
    Ok(roots.into_iter().zip(infos).filter_map(|(root, info)| Some((root, info?.kind))).collect())
}

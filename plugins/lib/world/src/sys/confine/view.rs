//! A session's view of the disk: all of it read-only, with a mount (a *cover*) wherever that is not right.
//!
//! The *stage* is a namespace that holds what a session's views share: the overlays, the terminals and
//! `/dev/shm`. A view is made from it once, and then entered by every command that has the same covers.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, CString},
    fs::{self, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Error, Result};
use nix::errno::Errno;
use procfs::process::Process;

use super::{
    landlock::Ruleset,
    namespace::{Namespace, Step, Steps, c_path},
};
use crate::{copies::CopiedDir, temp::remove_tree};

/// Where the stage keeps its mounts. Every view covers this place, and no workspace is there.
const STAGE: &str = "/dev/pts";
const SHARED_MEMORY: &str = "/dev/shm";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cover {
    /// With what is at this path of the stage, which is mostly the covered path itself.
    Writable(PathBuf),
    ReadOnly(PathBuf),
    /// For a directory: an empty, read-only one.
    Empty,
    /// For a file: a device that cannot be opened. An empty file would pass for the real one, and
    /// might be committed in its place.
    Unreadable,
}

pub type Covers = BTreeMap<PathBuf, Cover>;

#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    pub covers: Covers,
    /// The directories that must stay where they are.
    pub pinned: BTreeSet<PathBuf>,
}

pub struct Stage {
    namespace: Namespace,
    /// For each directory of which it has a copy, where that is mounted.
    pub overlays: BTreeMap<PathBuf, PathBuf>,
    refresh: Steps,
}

impl Stage {
    /// It fails where namespaces are forbidden. An overlay that cannot be mounted is left out.
    pub fn new(dirs: &[CopiedDir]) -> Result<Self> {
        let mut steps = Steps::default();
        steps.add(Step::Unshare);
        steps.add(mount(c"tmpfs", STAGE.as_ref(), b"mode=755"));
        let mut stage = |name: &str, kind, options: &[u8], is_optional| {
            let path = Path::new(STAGE).join(name);
            steps.add(Step::Make { path: c_path(&path), is_dir: true });
            (steps.add_if_possible(mount(kind, &path, options), is_optional), path)
        };
        stage("pts", c"devpts", b"newinstance,ptmxmode=666,mode=620", false);
        stage("shm", c"tmpfs", b"mode=1777", false);
        let mounted = if dirs.is_empty() { Vec::new() } else { Process::myself()?.mountinfo()?.0 };
        let mut tried = Vec::new();
        for (number, dir) in dirs.iter().enumerate() {
            // An overlay would not show what is mounted beneath its directory.
            if !mounted
                .iter()
                .any(|other| other.mount_point != dir.root && other.mount_point.starts_with(&dir.root))
            {
                tried.push((dir, stage(&number.to_string(), c"overlay", &overlay_options(dir)?, true)));
            }
        }
        let outcome = steps.run(&[])?;
        let (mut overlays, mut refresh) = (BTreeMap::new(), Steps::default());
        for (dir, (step, path)) in tried {
            // The kernel gives these the mode 0, which would stop the user's `rm -r`.
            for inner in ["work", "work/incompat", "work/incompat/volatile"] {
                _ = fs::set_permissions(work_dir(dir).join(inner), Permissions::from_mode(0o700));
            }
            if outcome.errors[step].is_none() {
                refresh.add(Step::Refresh(c_path(&path)));
                overlays.insert(dir.root.clone(), path);
            }
        }
        Ok(Self { namespace: made(outcome.made)?, overlays, refresh })
    }

    /// Lets the overlays show what the user and the file tools have changed since the last command.
    pub fn refresh(&self) -> Result<()> {
        if self.overlays.is_empty() { Ok(()) } else { self.refresh.run(&[&self.namespace]).map(drop) }
    }

    pub fn is_staged(source: &Path) -> bool {
        source.starts_with(STAGE)
    }
}

fn made(namespace: Option<Namespace>) -> Result<Namespace> {
    namespace.ok_or_else(|| Error::failed("no namespace was made"))
}

fn mount(kind: &'static CStr, path: &Path, options: &[u8]) -> Step {
    Step::Mount { kind, path: c_path(path), options: CString::new(options).unwrap_or_default() }
}

fn work_dir(dir: &CopiedDir) -> PathBuf {
    dir.changes.with_extension("work")
}

/// Without `volatile`, the end of a session would wait until the whole disk is synced. Such an overlay
/// must get a new work directory each time.
fn overlay_options(dir: &CopiedDir) -> Result<Vec<u8>> {
    let work = work_dir(dir);
    remove_tree(&work).and_then(|()| fs::create_dir(&work)).context(work.display())?;
    let mut options = b"userxattr,volatile".to_vec();
    for (name, path) in [("lowerdir", &dir.root), ("upperdir", &dir.changes), ("workdir", &work)] {
        options.extend(format!(",{name}=").bytes());
        for byte in path.as_os_str().as_bytes() {
            options.extend(b",:\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
        }
    }
    Ok(options)
}

pub struct View {
    pub plan: Plan,
    pub namespace: Namespace,
    pub(super) ruleset: Ruleset,
    /// The covers that had nothing to cover, since a command has removed the path from its copy.
    needless: BTreeSet<PathBuf>,
}

impl View {
    pub fn new(stage: &Stage, plan: Plan, abi: u32) -> Result<Self> {
        let mut covers = plan.covers.clone();
        let staged = |name| Cover::Writable(Path::new(STAGE).join(name));
        covers.insert(STAGE.into(), staged("pts"));
        if Path::new(SHARED_MEMORY).is_dir() && !covers.keys().any(|path| path.starts_with(SHARED_MEMORY)) {
            covers.insert(SHARED_MEMORY.into(), staged("shm"));
        }
        let mut steps = Steps::default();
        // All are copied first, because an outer cover hides the source of an inner one.
        let inner = || covers.iter().filter(|(path, _)| path.parent().is_some());
        let copies: Vec<_> = inner().map(|(_, cover)| cover.copy().map(|copy| steps.add(copy))).collect();
        steps.add(Step::Unshare);
        // The covers hide these mounts, so files still move in and out of a pinned directory.
        plan.pinned.iter().for_each(|dir| _ = steps.add(Step::Pin(c_path(dir))));
        if !matches!(covers.get(Path::new("/")), Some(Cover::Writable(_))) {
            steps.add(Step::ReadOnly { path: c_path("/"), is_recursive: true });
        }
        let mut attached = Vec::new();
        for ((path, cover), copied) in inner().zip(copies) {
            let outer = path.ancestors().skip(1).find_map(|above| covers.get_key_value(above));
            let is_in_copy = matches!(outer, Some((above, Cover::Writable(source) | Cover::ReadOnly(source))) if above != source);
            // In a copy, a path that has been removed stays out of sight, so there is nothing to hide.
            let is_optional = is_in_copy && !matches!(cover, Cover::Writable(_));
            let is_shown =
                matches!(cover, Cover::Writable(source) | Cover::ReadOnly(source) if source == path);
            if let Some((above, _)) =
                outer.filter(|(_, outer)| **outer == Cover::Empty || (is_in_copy && is_shown))
            {
                let points: Vec<&Path> = path.ancestors().take_while(|point| point != above).collect();
                for point in points.into_iter().rev() {
                    steps.add(Step::Make { path: c_path(point), is_dir: point.is_dir() });
                }
            }
            let step = match copied {
                Some(copied) => Step::Attach { copied, path: c_path(path) },
                None => mount(c"tmpfs", path, b"mode=755"),
            };
            attached.push((path, steps.add_if_possible(step, is_optional)));
        }
        // This fails only for a cover that was needless.
        for (path, _) in inner().filter(|(_, cover)| **cover == Cover::Empty) {
            steps.add_if_possible(Step::ReadOnly { path: c_path(path), is_recursive: false }, true);
        }
        let outcome = steps.run(&[&stage.namespace]).context("making the sandbox's view of the disk")?;
        let mut needless = BTreeSet::new();
        for (path, step) in attached {
            match outcome.errors[step] {
                None => {}
                Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => _ = needless.insert(path.clone()),
                Some(error) => return Err(error).context(format_args!("covering {}", path.display())),
            }
        }
        let namespace = made(outcome.made)?;
        let ruleset = Ruleset::for_view(abi, &namespace.root, &covers, stage).context("Landlock")?;
        Ok(Self { plan, namespace, ruleset, needless })
    }

    /// A cover falls off when the user replaces its path, as editors and git do with a rename.
    pub fn is_intact(&self) -> bool {
        self.fallen().next().is_none()
    }

    /// Covers such files again, for the commands that still run in this view.
    pub fn repair(&self, stage: &Stage) -> Result<()> {
        for (path, cover) in self.fallen().filter(|(path, _)| path.is_file()) {
            let (mut steps, Some(copy)) = (Steps::default(), cover.copy()) else { continue };
            let copied = steps.add(copy);
            steps.add(Step::Switch);
            steps.add(Step::Attach { copied, path: c_path(path) });
            steps.run(&[&stage.namespace, &self.namespace])?;
        }
        Ok(())
    }

    fn fallen(&self) -> impl Iterator<Item = (&PathBuf, &Cover)> {
        let covers = self
            .plan
            .covers
            .iter()
            .filter(|(path, _)| path.parent().is_some() && !self.needless.contains(*path));
        covers.filter(|(path, cover)| match (self.namespace.mounted_at(path), cover) {
            (Ok(Some(mounted)), Cover::Writable(source) | Cover::ReadOnly(source))
                if !Stage::is_staged(source) =>
            {
                !source.symlink_metadata().is_ok_and(|found| (found.dev(), found.ino()) == mounted)
            }
            (mounted, _) => !matches!(mounted, Ok(Some(_))),
        })
    }
}

impl Cover {
    fn copy(&self) -> Option<Step> {
        let (source, is_writable) = match self {
            Self::Writable(source) => (source.as_path(), true),
            Self::ReadOnly(source) => (source.as_path(), false),
            Self::Unreadable => (Path::new("/dev/null"), false),
            Self::Empty => return None,
        };
        Some(Step::Copy { path: c_path(source), is_writable })
    }
}

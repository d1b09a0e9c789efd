//! How one session's commands get `/tmp` and their caches on this machine, and the mounts that follow from it.

use std::{
    cell::RefCell,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use dshd_sdk::{Context, Result};

use super::{
    Machine,
    caches::{self, Slot, Variables, is_in_tool_dir},
    shadow::Shadow,
    tmp_links,
};
use crate::{
    copies::{CopiedDir, Copies, TMP, stays_real},
    git::subdirectories,
    rules::{Access, Paths, Rules},
    sys::confine::{self, Cover, Covers, Plan, Spawner, Stage, View},
    temp::name,
};

/// How many views are kept. A command that runs on keeps its own.
const VIEWS: usize = 4;

/// The rules' paths, the stand-ins, and when an entry of the home was last added or removed.
type Filled = (Paths, Vec<(PathBuf, PathBuf)>, Option<SystemTime>);

pub struct Layout {
    pub slot: Slot,
    /// An error where namespaces cannot be made.
    pub stage: Result<Stage>,
    pub spawner: Option<Spawner>,
    /// The directories that views have copies of.
    pub copies: Copies,
    /// Where the home has no overlay.
    pub shadow_home: Option<PathBuf>,
    tmp: CopiedDir,
    /// The newest is last.
    views: RefCell<Vec<Arc<View>>>,
    /// What the shadows were last filled for.
    filled: RefCell<Option<Filled>>,
}

impl Layout {
    pub fn new(machine: &Machine, private: &Path, rules: &Rules, env: &Variables) -> Result<Self> {
        let is_lasting = machine.cache_dir.is_some();
        let all = machine.cache_dir.clone().unwrap_or_else(|| private.join("caches"));
        let (slot, tmp) = (Slot::take(&all, rules, machine.cache_age)?, Copies::tmp(private));
        fs::create_dir_all(&tmp.changes)
            .and_then(|()| fs::set_permissions(&tmp.changes, Permissions::from_mode(0o1777)))?;
        let mut dirs = Vec::new();
        if is_lasting {
            dirs = slot.copied_dirs(rules, &machine.caches, env).context(slot.dir.display())?;
            dirs.extend(is_plain_dir(TMP.as_ref()).then(|| tmp.clone()));
        }
        let stage = machine.confiner.stage(&dirs);
        dirs.retain(|dir| {
            dir.root != tmp.root && stage.as_ref().is_ok_and(|stage| stage.overlays.contains_key(&dir.root))
        });

        let has_overlay = |home: &PathBuf| dirs.iter().any(|dir| dir.root == *home);
        let needs_shadow = is_lasting
            && rules.home.as_ref().is_some_and(|home| rules.is_unnamed(home) && !has_overlay(home));
        let shadow_home = needs_shadow.then(|| slot.dir.join("shadows/home"));
        if is_lasting {
            let shadow = rules.home.clone().zip(shadow_home.clone()).map(|(root, changes)| CopiedDir {
                root,
                changes,
                is_shadow: true,
            });
            Copies::publish(private, &Vec::from_iter(dirs.iter().cloned().chain(shadow)))?;
        }
        dirs.extend((is_lasting && stage.is_ok() && is_plain_dir(TMP.as_ref())).then(|| tmp.clone()));
        Ok(Self {
            shadow_home,
            spawner: (is_lasting && machine.confiner.limits_signals()).then(Spawner::new).transpose()?,
            slot,
            stage,
            copies: Copies(dirs),
            tmp,
            views: RefCell::default(),
            filled: RefCell::default(),
        })
    }

    /// Where changes to the home go.
    pub fn home_changes(&self, rules: &Rules) -> Option<PathBuf> {
        let copy = self.copies.0.iter().find(|dir| Some(&dir.root) == rules.home.as_ref());
        copy.map(|dir| dir.changes.clone()).or_else(|| self.shadow_home.clone())
    }

    /// Leads the variables of caches that have no overlay to shadows, and makes those writable.
    /// `stand_ins` are as in [`Shadow`].
    pub fn redirect(
        &self,
        machine: &Machine,
        rules: &Rules,
        stand_ins: &[(PathBuf, PathBuf)],
        env: &mut Variables,
        paths: &mut Paths,
    ) -> Result<()> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let home = rules.home.as_ref().zip(self.shadow_home.as_ref());
        let (mut shadows, mut moved): (Vec<(PathBuf, PathBuf)>, _) =
            (home.iter().map(|(real, own)| (real.into(), own.into())).collect(), Vec::new());
        for (variable, place) in caches::places(rules, &machine.caches, env) {
            let existing = place.ancestors().find(|dir| dir.exists()).unwrap_or(&place);
            let is_writable =
                rules.access(existing) == Access::Write || self.copies.changed_at(rules, &place).is_some();
            match home.filter(|(real, _)| is_in_tool_dir(real, &place)) {
                _ if is_writable => {}
                Some(_) if !env.contains_key(variable) => {}
                Some((real, own)) => {
                    moved.push((variable.clone(), text(&own.join(place.strip_prefix(real)?))))
                }
                None => {
                    let own = self.slot.dir.join("shadows").join(name(&text(&place)));
                    moved.push((variable.clone(), text(&own)));
                    // Only a tool's home has settings and programs beside its cache.
                    shadows.push((
                        if variable.ends_with("_HOME") && variable != "XDG_CACHE_HOME" {
                            place
                        } else {
                            PathBuf::new()
                        },
                        own,
                    ));
                }
            }
        }
        env.extend(moved);
        let changed = rules.home.as_ref().and_then(|home| home.metadata().ok()?.modified().ok());
        let key = Some((rules.present.clone(), stand_ins.to_vec(), changed));
        if !shadows.is_empty() && *self.filled.borrow() != key {
            let shadow = Shadow { rules, stand_ins };
            shadows.iter().try_for_each(|(real, own)| shadow.fill(real, own).context(own.display()))?;
            self.filled.replace(key);
        }
        paths.extend((!shadows.is_empty()).then(|| (self.slot.dir.join("shadows"), Access::Write)));

        // Java asks neither `HOME` nor `TMPDIR`.
        let mut java: Vec<String> =
            home.iter().map(|(_, own)| format!("\"-Duser.home={}\"", own.display())).collect();
        if let Some((real, own)) = home {
            env.insert("HOME".into(), text(own));
            // What a command installs in `~/.local/bin` and the like is in the shadow.
            let with_shadow = |dir: &str| match Path::new(dir).strip_prefix(real) {
                Ok(inner) if is_in_tool_dir(real, dir.as_ref()) => {
                    format!("{}:{dir}", own.join(inner).display())
                }
                _ => dir.to_owned(),
            };
            env.entry("PATH".into())
                .and_modify(|path| *path = path.split(':').map(with_shadow).collect::<Vec<_>>().join(":"));
        }
        if self.stage.is_err() && rules.access(TMP.as_ref()) != Access::Write {
            java.extend(env.get("TMPDIR").map(|temp| format!("\"-Djava.io.tmpdir={temp}\"")));
            paths.insert(self.tmp.changes.clone(), Access::Write);
        }
        if !java.is_empty() {
            java.extend(env.get("JAVA_TOOL_OPTIONS").cloned());
            env.insert("JAVA_TOOL_OPTIONS".into(), java.join(" "));
        }
        // uv would warn at each install that it cannot link from its cache across mounts.
        if self.stage.is_ok() {
            env.entry("UV_LINK_MODE".into()).or_insert("copy".into());
        }
        Ok(())
    }

    /// Without its overlay, `/tmp` shows only the session's files. This adds, read-only, the directories there
    /// that the command or its `PATH` names.
    pub fn show_real_tmp(&self, stage: &Stage, rules: &Rules, texts: &[&str], paths: &mut Paths) {
        if !stage.overlays.contains_key(&self.tmp.root) {
            let named = texts
                .iter()
                .flat_map(|text| tmp_links::names(text))
                .map(|(name, _)| self.tmp.root.join(name));
            paths.extend(
                named.filter(|dir| rules.is_unnamed(dir) && is_plain_dir(dir)).map(|dir| (dir, Access::Read)),
            );
        }
    }

    /// Adds the copies to the covers that the rules ask for.
    fn add_copies(&self, stage: &Stage, rules: &Rules, paths: &Paths, covers: &mut Covers) {
        // A socket cannot be reached through an overlay, so whatever is read-only in `/tmp` is shown through that.
        let read_only = |path: &Path| match (stage.overlays.get(Path::new(TMP)), path.strip_prefix(TMP)) {
            (Some(overlay), Ok(inner)) if rules.is_unnamed(TMP.as_ref()) => {
                Cover::ReadOnly(overlay.join(inner))
            }
            _ => Cover::ReadOnly(path.to_owned()),
        };
        for dir in self.copies.0.iter().filter(|dir| rules.is_unnamed(&dir.root)) {
            let source = stage.overlays.get(&dir.root).unwrap_or(&dir.changes);
            covers.insert(dir.root.clone(), Cover::Writable(source.clone()));
            let inside =
                || paths.keys().chain(&rules.home).filter_map(|path| path.strip_prefix(&dir.root).ok());
            let tops: Vec<PathBuf> = match dir.root == self.tmp.root {
                true => inside().filter_map(|inner| Some(dir.root.join(inner.iter().next()?))).collect(),
                false if Some(&dir.root) == rules.home.as_ref() => subdirectories(&dir.root).collect(),
                false => Vec::new(),
            };
            let named =
                paths.iter().filter(|(path, access)| **access == Access::Read && path.starts_with(&dir.root));
            let real = tops.into_iter().filter(|top| stays_real(rules, &dir.root, top));
            for path in real.chain(named.map(|(path, _)| path.clone())) {
                covers.entry(path).or_insert_with_key(|path| read_only(path));
            }
        }
    }

    /// The view with these covers, among them those for the copies.
    pub fn view(
        &self,
        machine: &Machine,
        stage: &Stage,
        rules: &Rules,
        paths: &Paths,
        mut plan: Plan,
    ) -> Result<Arc<View>> {
        self.add_copies(stage, rules, paths, &mut plan.covers);
        stage.refresh()?;
        let mut views = self.views.borrow_mut();
        if let Some(view) = views.iter().rev().find(|view| view.plan == plan && view.is_intact()) {
            return Ok(view.clone());
        }
        let view = Arc::new(machine.confiner.view(stage, plan)?);
        let oldest_kept = views.len().saturating_sub(VIEWS - 1);
        let mut index = 0..;
        views.retain(|view| index.next() >= Some(oldest_kept) || Arc::strong_count(view) > 1);
        views.push(view.clone());
        Ok(view)
    }

    pub fn repair_views(&self) -> Result<()> {
        let Ok(stage) = &self.stage else { return Ok(()) };
        self.views.borrow().iter().try_for_each(|view| view.repair(stage))
    }
}

/// The covers for the paths and, over those, `more`. Only what `fixed` has is kept from being moved.
pub fn plan(paths: &Paths, fixed: &Paths, more: Covers) -> Plan {
    let mut covers = confine::covers(paths);
    covers.extend(more);
    Plan { covers, pinned: confine::dirs_to_pin(fixed) }
}

fn is_plain_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

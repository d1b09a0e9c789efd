//! From files to the tree of entries that the kernel runs.

mod changes;
mod dump;
mod edit;
mod files;
mod guards;
mod installed;
mod layers;
mod manifests;
mod mistakes;
mod node;
mod pass;
mod plugins;
mod presets;
mod restrictions;
mod review;
mod saves;
mod secrets;
mod splice;
mod stricter;
mod values;
mod widening;

use std::{hash::RandomState, path::PathBuf, time::Duration};

use dshd_protocol::{Context, Error, Result, kernel::ConfigSet};
use indexmap::IndexSet;

pub(crate) use self::{
    changes::{Changed, Undo},
    dump::hides,
    files::Watches,
    manifests::Callback,
};
pub use self::{
    dump::{PresetFile, dump, get, presets},
    edit::parse_value,
    installed::{Skipped, installed_id},
    review::widenings,
};
use self::{
    layers::{CONFIG, Layers},
    pass::{Pass, Restrictions},
    plugins::Inspector,
    saves::Saves,
};
use crate::{
    kernel::{Mount, Presence, Spec, Timing, Tree},
    setup::Setup,
};

/// Changes one value in the home's `config.toml`, with no daemon.
pub fn set(setup: &Setup, change: &ConfigSet) -> Result<()> {
    Loader::new(setup.clone(), None).set(change)
}

/// The ids of the entries that the config has. It runs no plugin.
pub fn ids(setup: &Setup) -> Result<Vec<String>> {
    ids_with(setup, None, &mut Watches::default())
}

fn ids_with(setup: &Setup, config: Option<&str>, watches: &mut Watches) -> Result<Vec<String>> {
    let merged = Layers::read(setup, config, watches)?.merge(&installed::plugins(setup, watches)?.plugins);
    Ok(merged.each("plugins").map(|(id, _)| id.clone()).collect())
}

/// What the user wrote and is not used.
pub struct Unused {
    pub files: Vec<Skipped>,
    /// Each line of config that has no effect, and why.
    pub lines: Vec<String>,
}

/// It waits for no plugin's manifest.
pub fn unused(setup: &Setup) -> Result<Unused> {
    let (mut inspector, mut watches) = (Inspector::default(), Watches::default());
    inspector.probes.cache_only = true;
    let mut pass = Pass::new(setup, &mut inspector, &mut watches, Timing::default())?;
    let layers = Layers::read(setup, None, pass.watches)?;
    pass.tree(&layers)?;
    Ok(Unused {
        files: pass.skipped,
        lines: IndexSet::<String>::from_iter(watches.notes).into_iter().collect(),
    })
}

pub(crate) struct Loaded {
    pub tree: Tree,
    /// What is wrong with the config files.
    pub problems: Vec<String>,
    /// The problem for which the last good layers were used.
    pub refusal: Option<String>,
    pub watches: Watches,
    pub sources: Vec<PathBuf>,
}

pub(crate) struct Loader {
    setup: Setup,
    inspector: Inspector,
    /// The layers in force.
    good: Option<Layers>,
    timing: Timing,
    saves: Saves,
    restrictions: Restrictions,
    /// A stamp is a hash with a random key, so that it says nothing of a secret.
    stamps: RandomState,
}

impl Loader {
    /// With `on_answer`, it waits for no plugin's manifest: load again when that is called.
    pub fn new(setup: Setup, on_answer: Option<Callback>) -> Self {
        let mut inspector = Inspector::default();
        inspector.probes.on_answer = on_answer;
        let (timing, saves, restrictions, stamps) = Default::default();
        Self { setup, inspector, good: None, timing, saves, restrictions, stamps }
    }

    /// Lets the programs that failed to print their manifests try again at the next load.
    pub fn retry_failures(&mut self) {
        self.inspector.probes.forget_failures(|_| true);
    }

    /// Asks again the programs that could not print their manifests for lack of descriptors, memory or disk.
    pub fn retry_shortages(&mut self) {
        self.inspector.probes.forget_shortages();
    }

    /// How long a program may take to print its manifest.
    pub fn timeout(&self) -> Duration {
        self.timing.lifecycle
    }

    /// Fails only if there have never been good layers. `is_asked` says that a command asked for it, and not the watcher.
    pub fn load(
        &mut self,
        mounted: impl IntoIterator<Item = (String, Mount)>,
        is_asked: bool,
    ) -> Result<Loaded> {
        self.saves.begin_load(is_asked);
        let mut watches = Watches::after(&self.saves);
        let mut pass = Pass::new(&self.setup, &mut self.inspector, &mut watches, self.timing)?;
        pass.restrictions.clone_from(&self.restrictions);
        // At the start a mistake costs only its entry, unless that leaves a restriction off. Later it may be
        // an edit half done, which must not undo what the entry had.
        let read = Layers::read(&self.setup, None, pass.watches).and_then(|layers| {
            let merged = layers.merge(&pass.installed);
            let good = self.good.as_ref().map(|good| good.merge(&pass.installed));
            let (mistakes, lost) = (pass.mistakes(&merged), pass.lost_restrictions(&merged));
            match good {
                Some(good) if mistakes.len() > pass.mistakes(&good).len() => {
                    Err(Error::failed(mistakes.join("\n")))
                }
                Some(good) if lost.is_empty() || lost.len() <= pass.lost_restrictions(&good).len() => {
                    Ok(layers)
                }
                None if lost.is_empty() => Ok(layers),
                _ => Err(Error::failed(lost.join("\n"))),
            }
        });
        let (layers, refusal) = match (read, &self.good) {
            (Err(error), None) => return Err(error),
            (Err(error), Some(good)) => (good, Some(error.message)),
            (Ok(layers), _) => (&*self.good.insert(layers), None),
        };
        let mut merged = layers.merge(&pass.installed);
        if refusal.is_none()
            && let Some(on_disk) =
                pass.as_on_disk().and_then(|mut it| Layers::read(&self.setup, None, &mut it).ok())
        {
            pass.take_marked_settings(&mut merged, &on_disk.merge(&pass.installed));
        }
        if let Some(before) = &self.restrictions.root
            && let Some(stricter) = pass.with_lost_restrictions(&merged, before)
            && (refusal.is_some() || pass.watches.saves.may_return(&self.setup.home.join(CONFIG)))
        {
            merged = stricter;
        }
        let mut tree = pass.tree_of(merged)?;
        let trusted = mounted.into_iter().filter(|(_, mount)| mount.untrusted.is_none());
        let skipped = pass.skipped.iter().filter(|file| !file.is_expected).map(|file| file.message.clone());
        let notes = skipped.chain(pass.watches.notes.clone()).chain(pass.watches.saves.notes());
        let refused = refusal
            .iter()
            .map(|why| format!("the edit is not applied, and the config stays as it was: {why}"));
        let problems: IndexSet<String> = refused.chain(pass.problems.clone()).chain(notes).collect();
        tree.mounted = trusted.map(|(id, mount)| pass.mounted(id, mount)).collect();
        (self.timing, self.restrictions) = (tree.timing, pass.restrictions);
        // Only the boot waits for a save.
        watches.saves.in_background = true;
        self.saves = watches.saves.clone();
        let sources = watches.outside(self.setup.home.path());
        // An idle service sleeps for minutes, and has to wake when its socket is removed.
        watches.file(&self.setup.home.socket());
        Ok(Loaded { tree, problems: problems.into_iter().collect(), refusal, sources, watches })
    }

    pub fn resolve(&mut self, id: String, mount: Mount, watches: &mut Watches) -> Spec {
        // An untrusted plugin changes only when it is mounted again.
        let watches = if mount.untrusted.is_some() { &mut Watches::after(&self.saves) } else { watches };
        let spec = match Pass::new(&self.setup, &mut self.inspector, watches, self.timing) {
            Ok(mut pass) => {
                pass.restrictions.clone_from(&self.restrictions);
                pass.mounted(id, mount)
            }
            Err(error) => Spec { id, problem: Some(error.message), ..Spec::default() },
        };
        watches.notes.clear();
        if spec.presence != Presence::Awaited {
            self.inspector.probes.forget_failures(|path| spec.path.as_deref() == Some(path));
        }
        spec
    }

    pub fn get(&mut self, key: &str) -> Result<serde_json::Value> {
        dump::find(&self.setup, &mut self.inspector, &mut Watches::after(&self.saves), key)
    }

    pub fn set(&mut self, ConfigSet { key, value }: &ConfigSet) -> Result<()> {
        let keys: Vec<String> = edit::parse_key(key)?.iter().map(|key| key.get().to_owned()).collect();
        let edits = [(keys, value.clone())];
        self.rewrite(|this, old| this.checked(old, &edits))
    }

    fn rewrite(&mut self, mut edited: impl FnMut(&mut Self, &str) -> Result<String>) -> Result<()> {
        let home = self.setup.home.clone();
        let text = edit::rewrite(&home, |old| edited(self, old))?;
        self.saves.remember(&home.join(CONFIG), Some(&text));
        Ok(())
    }

    /// The text of `config.toml` with the edits. It refuses those that would add a problem.
    fn checked(&mut self, old: &str, edits: &[edit::Edit]) -> Result<String> {
        let setup = Setup { safe_mode: false, ..self.setup.clone() };
        let ids_of = |text: &str| ids_with(&setup, Some(text), &mut Watches::after(&self.saves)).ok();
        let text = edit::applied(&setup.home, old, edits, ids_of)?;
        let mut problems_of = |text: &str| {
            let mut watches = Watches::after(&self.saves);
            let mut pass = Pass::new(&setup, &mut self.inspector, &mut watches, self.timing)?;
            let layers = Layers::read(&setup, Some(text), pass.watches)?;
            pass.tree(&layers)?;
            Ok::<_, Error>(pass.problems)
        };
        let (old, new) = (problems_of(old), problems_of(&text).context("nothing was changed")?);
        let old = old.unwrap_or_else(|_| new.clone());
        match new.iter().rfind(|problem| !old.contains(problem)).filter(|_| new.len() > old.len()) {
            Some(problem) => Err(Error::invalid(format!("nothing was changed: {problem}"))),
            None => Ok(text),
        }
    }
}

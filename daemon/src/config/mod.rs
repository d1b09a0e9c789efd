//! From files to the tree of entries that the kernel runs.

mod dump;
mod edit;
mod files;
mod inquiries;
mod installed;
mod layers;
mod node;
mod pass;
mod plugins;
mod presets;
mod restrictions;
mod review;
mod saves;
mod secrets;
mod splice;
mod values;

use std::{path::PathBuf, time::Duration};

use dshd_protocol::{Context, Error, Result, home::Home, kernel::ConfigSet};
use indexmap::IndexSet;

pub use self::{
    dump::{PresetFile, dump, get, presets},
    edit::parse_value,
    installed::Skipped,
    review::widenings,
};
pub(crate) use self::{files::Watches, inquiries::Bell};
use self::{
    layers::{CONFIG, Layers},
    node::Node,
    pass::{Pass, Restrictions},
    plugins::Inspector,
    saves::Saves,
};
use crate::{
    Setup,
    kernel::{Mount, Presence, Spec, Timing, Tree},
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
    inspector.inquiries.runs_nothing = true;
    let mut pass = Pass::new(setup, &mut inspector, &mut watches, Timing::default())?;
    let layers = Layers::read(setup, None, pass.watches)?;
    pass.tree(&layers)?;
    Ok(Unused {
        files: pass.skipped,
        lines: IndexSet::<String>::from_iter(watches.notes).into_iter().collect(),
    })
}

pub(crate) fn data_dir(home: &Home, id: &str) -> PathBuf {
    home.join("data").join(id.replace('/', "+"))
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
}

impl Loader {
    /// With a `bell`, it waits for no plugin's manifest: load again when that rings.
    pub fn new(setup: Setup, bell: Option<Bell>) -> Self {
        let mut inspector = Inspector::default();
        inspector.inquiries.bell = bell;
        let (timing, saves, restrictions) = Default::default();
        Self { setup, inspector, good: None, timing, saves, restrictions }
    }

    /// Lets the programs that failed to print their manifests try again at the next load.
    pub fn forgive(&mut self) {
        self.inspector.inquiries.forget_failures(|_| true);
    }

    /// Asks again the programs that could not print their manifests for want of descriptors, memory or disk.
    pub fn forgive_shortages(&mut self) {
        self.inspector.inquiries.forget_shortages();
    }

    /// How long a program may take to print its manifest.
    pub fn patience(&self) -> Duration {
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
        let mut read = Layers::read(&self.setup, None, pass.watches);
        // A script that writes the file in steps closes it between them, and the rest may be yet to come.
        if let (Ok(layers), Some(good)) = (&read, &self.good)
            && pass.drops_restriction(&good.merge(&pass.installed), &layers.merge(&pass.installed))
            && pass.watches.saves.may_return(&self.setup.home.join(CONFIG))
        {
            read = Ok(good.clone());
        }
        let slips_of = |layers: &Layers| pass.slips(&layers.merge(&pass.installed));
        // At the start a slip costs only its entry, unless that restricts. Later it may be an edit half done, which must
        // not undo what the entry had.
        let (layers, refusal) = match (read, &self.good) {
            (Err(error), None) => return Err(error),
            (Ok(layers), None)
                if let Some(slip) = pass.misspelt_restriction(&layers.merge(&pass.installed)) =>
            {
                return Err(Error::failed(slip));
            }
            (Err(error), Some(good)) => (good, Some(error.message)),
            (Ok(layers), Some(good))
                if let slips @ [_, ..] = &slips_of(&layers)[..]
                    && slips.len() > slips_of(good).len() =>
            {
                (good, Some(slips.join("\n")))
            }
            (Ok(layers), _) => (&*self.good.insert(layers), None),
        };
        let mut tree = pass.tree(layers)?;
        let trusted = mounted.into_iter().filter(|(_, mount)| mount.untrusted.is_none());
        let skipped = pass.skipped.iter().filter(|file| !file.is_expected).map(|file| file.message.clone());
        let notes = skipped.chain(pass.watches.notes.clone()).chain(pass.watches.saves.notes());
        let problems: IndexSet<String> = refusal.iter().chain(&pass.problems).cloned().chain(notes).collect();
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
            self.inspector.inquiries.forget_failures(|path| spec.path.as_deref() == Some(path));
        }
        spec
    }

    pub fn get(&mut self, key: &str) -> Result<serde_json::Value> {
        dump::find(&self.setup, &mut self.inspector, &mut Watches::after(&self.saves), key)
    }

    /// Refuses a change that would add a problem.
    pub fn set(&mut self, change: &ConfigSet) -> Result<()> {
        let setup = Setup { safe_mode: false, ..self.setup.clone() };
        let mut problems_of = |text: &str| {
            let mut watches = Watches::after(&self.saves);
            let mut pass = Pass::new(&setup, &mut self.inspector, &mut watches, self.timing)?;
            let layers = Layers::read(&setup, Some(text), pass.watches)?;
            pass.tree(&layers)?;
            Ok::<_, Error>(pass.problems)
        };
        let ids_of = |text: &str| ids_with(&setup, Some(text), &mut Watches::after(&self.saves)).ok();
        let text = edit::change(&setup.home, change, ids_of, |old, new| {
            let (old, new) = (problems_of(old), problems_of(new).context("nothing was changed")?);
            let old = old.unwrap_or_else(|_| new.clone());
            match new.iter().rfind(|problem| !old.contains(problem)).filter(|_| new.len() > old.len()) {
                Some(problem) => Err(Error::invalid(format!("nothing was changed: {problem}"))),
                None => Ok(()),
            }
        })?;
        self.saves.remember(&setup.home.join(CONFIG), Some(&text));
        Ok(())
    }
}

fn names_plugin(entry: &Node) -> bool {
    entry.children.contains_key("use") || entry.children.contains_key("path")
}

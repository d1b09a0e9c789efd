//! `config/entry`, and the part of `config/change` that reads and writes files.

use std::hash::BuildHasher;

use dshd_protocol::{
    Code, Error, Result,
    kernel::{ConfigChange, ConfigEffects, ConfigOfEntry},
};
use serde_json::{Map, Value};

use super::{
    Loader,
    dump::{HIDDEN, hidden},
    edit::{self, Edit},
    files::Watches,
    layers::{CONFIG, Layers},
    node::Node,
    pass::Pass,
    widening::widened,
};
use crate::{kernel::Spec, setup::Setup};

pub(crate) struct Changed {
    pub effects: ConfigEffects,
    pub undo: Undo,
}

/// The file's text before and after some edits.
pub(crate) struct Undo {
    before: String,
    after: String,
    edits: Vec<Edit>,
}

/// An entry, as it would be with some text in `config.toml`.
struct Reading {
    spec: Spec,
    effective: Value,
    merged: Node,
    notes: Vec<String>,
}

impl Loader {
    pub fn entry(&mut self, id: &str) -> Result<ConfigOfEntry> {
        let text = edit::read(&self.setup.home)?;
        let (table, effective) = (self.written(&text, id)?, self.read_entry(&text, id)?.effective);
        let shown = |config: Value| match hidden(id, "config", config) {
            Value::Object(config) => config,
            _ => Map::new(),
        };
        Ok(ConfigOfEntry {
            written: shown(table["config"].clone()),
            effective: shown(effective),
            stamp: self.stamp(&table),
        })
    }

    pub fn change(&mut self, change: &ConfigChange) -> Result<Changed> {
        if change.preview {
            return self.plan(&edit::read(&self.setup.home)?, change);
        }
        let mut made = None;
        self.rewrite(|this, old| Ok(made.insert(this.plan(old, change)?).undo.after.clone()))?;
        made.ok_or_else(|| Error::failed("nothing was changed"))
    }

    /// What another writer has changed since stays.
    pub fn undo(&mut self, Undo { before, after, edits }: &Undo) -> Result<()> {
        self.rewrite(|this, text| {
            if text == after {
                return Ok(before.clone());
            }
            let (then, now) = (this.parsed(before)?, this.parsed(text)?);
            let ours = edits.iter().filter(|(path, value)| at(&now, path) == value);
            let back: Vec<Edit> = ours.map(|(path, _)| (path.clone(), at(&then, path).clone())).collect();
            this.checked(text, &back)
        })
    }

    fn plan(
        &mut self,
        before: &str,
        ConfigChange { id, edits, stamp, .. }: &ConfigChange,
    ) -> Result<Changed> {
        let (old, table) = (self.read_entry(before, id)?, self.written(before, id)?);
        let is_done = edits.iter().all(|edit| *at(&table, &edit.path) == edit.value);
        if !is_done && stamp.as_ref().is_some_and(|stamp| *stamp != self.stamp(&table)) {
            bail!(CONFLICT, "nothing was changed: the settings of `{id}` have changed since they were read");
        }
        for edit in edits {
            let key = edit.path.last().ok_or_else(|| Error::invalid("an edit needs a path"))?;
            if edit.value.to_string().contains(HIDDEN) && !at(&table, &edit.path).to_string().contains(HIDDEN)
            {
                bail!(
                    INVALID_PARAMS,
                    "`{key}` has `{HIDDEN}` in the place of a secret; type the secret again"
                );
            }
        }
        let top = ["plugins".to_owned(), id.clone()];
        let edits: Vec<Edit> =
            edits.iter().map(|edit| ([&top[..], &edit.path[..]].concat(), edit.value.clone())).collect();
        let after = self.checked(before, &edits)?;
        let new = self.read_entry(&after, id)?;

        let mut widens = widened(new.spec.manifest.config.as_ref(), &old.effective, &new.effective);
        if new.spec.disabled {
            // Its restrictions are not added up, so they cannot be compared. None of them holds anyway.
            widens.retain(|_| old.spec.disabled);
            widens.extend((!old.spec.disabled && old.spec.restricts).then(|| "disabled".to_owned()));
        } else if old.spec.disabled {
            widens.clear();
        }
        let mut notes: Vec<String> = new.notes.iter().filter(|it| !old.notes.contains(it)).cloned().collect();
        let own = self.setup.home.join(CONFIG).to_string_lossy().into_owned();
        for (path, _) in edits.iter().filter(|(_, value)| !value.is_null() && !value.is_object()) {
            let origin = &new.merged.nearest(path.iter().map(String::as_str)).origin;
            if *origin.layer != *own {
                notes.push(format!("{origin} also sets `{}`, and comes after {CONFIG}", path[2..].join(".")));
            }
        }
        if self.setup.safe_mode {
            notes.push(format!("{CONFIG} is not used in safe mode"));
        }
        let undo = Undo { before: before.to_owned(), after, edits };
        Ok(Changed { effects: ConfigEffects { widens, stops: Vec::new(), notes }, undo })
    }

    fn read_entry(&mut self, text: &str, id: &str) -> Result<Reading> {
        let (setup, mut watches) =
            (Setup { safe_mode: false, ..self.setup.clone() }, Watches::after(&self.saves));
        let mut pass = Pass::new(&setup, &mut self.inspector, &mut watches, self.timing)?;
        let merged = Layers::read(&setup, Some(text), pass.watches)?.merge(&pass.installed);
        let Some((_, node)) = merged.each("plugins").find(|(other, _)| *other == id) else {
            return Err(Error::new(Code::NOT_FOUND, format!("the config has no entry `{id}`")));
        };
        let entry = pass.entry(id.to_owned(), id, node, &merged, None, &[]);
        Ok(Reading { spec: entry.spec, effective: entry.config.to_json(), merged, notes: watches.notes })
    }

    fn parsed(&self, text: &str) -> Result<Value> {
        Ok(Node::parse(&self.setup.home.join(CONFIG).to_string_lossy(), text)?.to_json())
    }

    /// The entry's table in that text.
    fn written(&self, text: &str, id: &str) -> Result<Value> {
        Ok(self.parsed(text)?["plugins"][id].clone())
    }

    fn stamp(&self, table: &Value) -> String {
        format!("{:016x}", self.stamps.hash_one(table.to_string()))
    }
}

/// Null if it is not there.
fn at<'a>(all: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(all, |table, key| &table[key])
}

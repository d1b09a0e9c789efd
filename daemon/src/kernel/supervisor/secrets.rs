//! Where the entries' secrets are, and keeping them out of the reasons why entries fail. A reason quotes
//! what a plugin printed, and is passed on to other plugins and to whoever called it.

use dshd_protocol::kernel::SecretPlaces;
use dshd_secrets::{Mask, key_of_item};
use serde_json::Value;

use super::Supervisor;
use crate::kernel::{io::PeerId, spec::Spec};

/// The rest of a longer reason is left out, so that masking it does not hold the daemon up.
const REASON_BYTES: usize = 64 << 10;

impl Supervisor {
    /// Of every entry, also of those that are disabled or in a preset that nobody uses.
    pub fn secret_places(&self) -> SecretPlaces {
        let entries =
            self.entries.values().flat_map(|entry| [&entry.spec.secrets, &self.declared(entry).secrets]);
        let presets = self.presets.values().flat_map(|preset| &preset.entries).map(|spec| &spec.secrets);
        let mut all = self.secrets_in_files.clone();
        for places in entries.chain(presets) {
            all.variables.extend(places.variables.iter().cloned());
            all.files.extend(places.files.iter().cloned());
        }
        all
    }

    /// A text from a process, without the secrets that the process was given.
    pub(super) fn masked(&self, peer: PeerId, text: &str) -> String {
        let process = &self.processes[&peer];
        let mut mask = self.mask_for(&process.version);
        for ((_, key), value) in process.version.references().zip(&process.values) {
            value.iter().for_each(|value| mask.add(key, value));
        }
        mask.apply(&text[..text.floor_char_boundary(REASON_BYTES)])
    }

    /// A text about an entry, without the secrets that the entry was given.
    pub fn masked_for(&self, id: &str, text: &str) -> String {
        self.mask_for(self.declared(&self.entries[id])).apply(text)
    }

    /// A problem quotes what the program printed when it was asked for its manifest.
    pub(super) fn with_problem_masked(&self, spec: Spec) -> Spec {
        let problem = spec.problem.as_ref().map(|problem| self.mask_for(&spec).apply(problem));
        Spec { problem, ..spec }
    }

    /// The secrets in an entry's config and in the environment.
    fn mask_for(&self, spec: &Spec) -> Mask {
        let (mut mask, named) = (Mask::default(), self.secret_places().variables);
        for (name, value) in &self.environment {
            if named.contains(name) { mask.add(name, value) } else { mask.add_variable(name, value) }
        }
        add_config(&mut mask, "", "", &spec.config);
        mask
    }
}

fn add_config(mask: &mut Mask, table: &str, key: &str, value: &Value) {
    match value {
        Value::String(text) => mask.add_setting(table, key, text),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| add_config(mask, key, name, field)),
        Value::Array(items) => {
            let mut previous = None;
            for item in items {
                add_config(mask, table, key_of_item(key, previous), item);
                previous = item.as_str();
            }
        }
        _ => {}
    }
}

//! Checking a preset beyond what is needed to mount it.

use dshd_protocol::{Context, Error, Result, did_you_mean, kernel::PresetCheck, manifest::Manifest};
use indexmap::IndexMap;

use super::{
    Loader,
    files::Watches,
    layers::{self, Layers, is_disabled, names_plugin, written},
    manifests::Inspection,
    node::Node,
    pass::Pass,
    restrictions, values,
};
use crate::kernel::Spec;

impl Loader {
    /// Nobody has agreed to the text yet, so no program that it names is run, and no `${...}` is resolved.
    pub fn check_preset(&mut self, PresetCheck { name, text }: &PresetCheck) -> Result<()> {
        let mut watches = Watches::after(&self.saves);
        let merged = layers::preset(&self.setup, name, Some(text), &mut watches)?;
        let mut pass = Pass::new(&self.setup, &mut self.inspector, &mut watches, self.timing)?;
        pass.restrictions.clone_from(&self.restrictions);
        let outer = &pass.outer(None);
        merged.get::<String>("description")?;
        for filter in ["allow", "hide"] {
            merged.get::<IndexMap<String, Vec<String>>>(filter)?;
        }
        for (id, node) in merged.each("plugins") {
            let entry = written(id, node)?;
            if let Some((why, _)) = pass.unknown(id, &entry, node, &merged) {
                return Err(Error::failed(why));
            }
            if let Some(path) = &entry.path {
                let path = node.nearest(["path"]).origin.locate(path);
                path.metadata().context(path.display())?;
            } else if !entry.disabled {
                let mut spec = Spec::default();
                pass.find_plugin(&mut spec, id, &entry, node);
                let Some(schema) = &spec.manifest.config else { continue };
                let config = values::with_defaults(Some(schema), node.children.get("config"), &node.origin);
                let config = restrictions::apply(&spec, outer, &node.layers, &config, &mut Vec::new())?;
                values::check(id, schema, &config.to_json(), &config, &[])?;
            }
        }
        let lost = pass.lost_restrictions(&merged);
        lost.into_iter()
            .chain(pass.ineffective_lines(&merged))
            .next()
            .map_or(Ok(()), |why| Err(Error::failed(why)))
    }
}

impl Pass<'_> {
    /// The lines of a preset that do nothing, though their author likely thinks otherwise.
    pub(super) fn ineffective_lines(&mut self, preset: &Node) -> Vec<String> {
        let mut ineffective = Vec::new();
        let root = Layers::read(self.setup, None, self.watches).map(|layers| layers.merge(&self.installed));
        for (id, entry) in
            preset.each("plugins").filter(|(_, entry)| is_disabled(entry) && !names_plugin(entry))
        {
            if root
                .iter()
                .flat_map(|root| root.each("plugins"))
                .any(|(other, it)| other == id && !is_disabled(it))
            {
                let origin = &entry.origin;
                ineffective.push(format!(
                    "{origin}: a preset cannot disable the root's `{id}`; list its tools under `[hide]`"
                ));
            }
        }

        let inspection = Inspection { setup: self.setup, wrapper: &[], timeout: None };
        let installed = self
            .installed
            .values()
            .map(|path| self.inspector.inspect(path, &inspection, self.watches).manifest);
        let installed: Vec<Manifest> = installed.collect();
        let offers = || self.setup.shipped.plugins.iter().chain(&installed).flat_map(|it| &it.contributes);
        // A name that nothing has may belong to a plugin that is not there yet, unless it looks like a mistake.
        let mistake = |name: &String, known: Vec<&String>| {
            let hint = did_you_mean(name, &known);
            (!hint.is_empty() && !known.contains(&name) && !name.contains(['*', '?'])).then_some(hint)
        };
        for (point, node) in preset.each("allow").chain(preset.each("hide")) {
            let hint = mistake(point, offers().map(|(point, _)| point).collect());
            ineffective
                .extend(hint.map(|hint| format!("{}: there is no point `{point}`{hint}", node.origin)));
            for name in serde_json::from_value::<Vec<String>>(node.to_json()).unwrap_or_default() {
                let items = offers().filter(|(other, _)| *other == point).flat_map(|(_, items)| items);
                let hint = mistake(&name, items.map(|item| &item.name).collect());
                ineffective.extend(
                    hint.map(|hint| {
                        format!("{}: nothing contributes `{name}` to `{point}`{hint}", node.origin)
                    }),
                );
            }
        }
        ineffective
    }
}

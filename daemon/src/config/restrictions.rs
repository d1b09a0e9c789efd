//! Settings that restrict add up across layers, where others are replaced.
//!
//! A plugin marks such a property of its config schema with `x-restriction`. Only the key `lift`, in
//! the config of a later layer, takes any of it back.

use std::{collections::HashSet, path::PathBuf};

use dshd_protocol::{Result, allow_list, did_you_mean, manifest::Manifest};
use serde_json::Value;

use super::node::{Node, Origin};
use crate::kernel::Spec;

pub const LIFT: &str = "lift";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A list, or a table of lists, whose items each restrict.
    Adds,
    /// A boolean that restricts when it has this value.
    When(bool),
    /// A list of all that is allowed, so a later layer can only narrow it. Unset, it allows everything.
    Only,
    /// It makes exceptions, so a later layer replaces it.
    Allows,
}

impl Kind {
    /// Whether a setting of this kind restricts anything with that value.
    pub fn is_restricted_by(self, value: &Node) -> bool {
        match self {
            Self::Adds => value.items().is_none_or(|items| !items.is_empty()),
            Self::When(strict) => value.value != Some((!strict).into()),
            Self::Only => true,
            Self::Allows => false,
        }
    }
}

/// An entry whose plugin has restrictions. One that takes its place in an inner scope starts from them.
#[derive(Clone)]
pub struct Restricting {
    pub id: String,
    path: Option<PathBuf>,
    manifest: Manifest,
    /// Its config, as each layer wrote it.
    layers: Vec<Node>,
    /// What is wrong with that config.
    fault: Option<String>,
}

impl Restricting {
    pub fn of(spec: &Spec, layers: &[Node], fault: Option<&String>) -> Option<Self> {
        (!spec.disabled && !marked(spec.manifest.config.as_ref()).is_empty()).then(|| Self {
            id: spec.id.clone(),
            path: spec.path.clone(),
            manifest: spec.manifest.clone(),
            layers: layers.to_vec(),
            fault: fault.cloned(),
        })
    }
}

/// The marked properties of a schema.
pub fn marked(schema: Option<&Value>) -> Vec<(&str, Kind)> {
    let properties = schema.and_then(|schema| schema["properties"].as_object()).into_iter().flatten();
    let kind = |property: &Value| match property["x-restriction"].as_str()? {
        "when-true" => Some(Kind::When(true)),
        "when-false" => Some(Kind::When(false)),
        "only" => Some(Kind::Only),
        "allows" => Some(Kind::Allows),
        _ => Some(Kind::Adds),
    };
    properties.filter_map(|(key, property)| Some((key.as_str(), kind(property)?))).collect()
}

/// Whether the plugin stops something, by a guard or by a setting.
pub fn restricts(manifest: &Manifest) -> bool {
    manifest.listens.iter().any(|listener| listener.guard) || has_restrictions(manifest)
}

pub fn has_restrictions(manifest: &Manifest) -> bool {
    marked(manifest.config.as_ref()).iter().any(|(_, kind)| *kind != Kind::Allows)
}

/// Whether a plugin in an inner scope takes a service or a contribution from the other.
pub fn shadows(inner: &Manifest, outer: &Manifest) -> bool {
    inner.provides.iter().any(|service| outer.provides.contains(service))
        || inner.contributes.iter().any(|(point, items)| {
            let mut theirs = outer.contributes.get(point).into_iter().flatten();
            theirs.any(|their| items.iter().any(|item| item.name == their.name))
        })
}

/// An entry's config as its plugin gets it. `config` is its `layers`, merged over the defaults.
/// Lines that have no effect are added to `notes`.
pub fn apply(
    spec: &Spec,
    outer: &[Restricting],
    layers: &[Node],
    config: &Node,
    notes: &mut Vec<String>,
) -> Result<Node> {
    let (mut config, mut inherited) = (config.clone(), Vec::new());
    let mut owns_lift = has_restrictions(&spec.manifest);
    for outer in outer.iter().filter(|outer| shadows(&spec.manifest, &outer.manifest)) {
        let (id, is_strict) = (&outer.id, has_restrictions(&outer.manifest));
        if (&outer.manifest.name, &outer.path) == (&spec.manifest.name, &spec.path) {
            if let Some(fault) = outer.fault.as_ref().filter(|_| is_strict) {
                bail!(FAILED, "it takes its restrictions from `{id}`: {fault}");
            }
            inherited.extend(&outer.layers);
        } else if is_strict && !outer.manifest.provides.iter().any(|service| spec.wraps(service)) {
            owns_lift = true;
            if config.children.get(LIFT).is_none_or(|lift| lift.value != Some(true.into())) {
                bail!(
                    FAILED,
                    "{}: `{}` would take the place of `{id}`, and so lift its restrictions; if you mean that, \
                    write `{LIFT} = true` in its config, or if it calls that service, list it in `optional`",
                    config.origin,
                    spec.plugin
                );
            }
        }
    }
    if owns_lift {
        config.children.shift_remove(LIFT);
    }
    let schema = spec.manifest.config.as_ref();
    let marked = marked(schema);
    let liftable = marked.iter().filter(|(_, kind)| *kind != Kind::Allows).map(|(key, _)| *key);
    check_lifts(layers, &liftable.collect::<Vec<_>>())
        .or_else(|error| if owns_lift { Err(error) } else { Ok(()) })?;
    for (key, kind) in marked {
        let default = default_of(&spec.manifest, key);
        let value = match kind {
            Kind::Allows if layers.iter().any(|layer| layer.children.contains_key(key)) => continue,
            Kind::Allows => narrowed(default, inherited.iter().rev().find_map(|it| it.children.get(key))),
            _ => {
                let held = add_up(key, kind, default, inherited.iter().copied(), &mut Vec::new())?;
                add_up(key, kind, held, layers, notes)?
            }
        };
        match value {
            Some(value) => config.children.insert(key.to_owned(), value),
            None => config.children.shift_remove(key),
        };
    }
    Ok(config)
}

pub fn default_of(manifest: &Manifest, key: &str) -> Option<Node> {
    let default = &manifest.config.as_ref()?["properties"][key]["default"];
    (!default.is_null()).then(|| Node::of_json(default, &Origin::named("default")))
}

pub fn check_lifts(layers: &[Node], keys: &[&str]) -> Result<()> {
    for lift in layers.iter().filter_map(|layer| layer.children.get(LIFT)) {
        if let Some((key, node)) = lift.children.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            let hint = did_you_mean(key, keys);
            bail!(FAILED, "{}: there is no restriction `{key}` to lift{hint}", node.origin);
        }
    }
    Ok(())
}

/// One setting, after each layer has lifted and added what it names.
pub fn add_up<'a>(
    key: &str,
    kind: Kind,
    mut held: Option<Node>,
    layers: impl IntoIterator<Item = &'a Node>,
    notes: &mut Vec<String>,
) -> Result<Option<Node>> {
    for layer in layers {
        let lift = layer.children.get(LIFT);
        let lift =
            lift.and_then(|lift| if lift.value.is_some() { Some(lift) } else { lift.children.get(key) });
        if kind == Kind::Only {
            held = narrow(key, widen(key, held, lift)?, layer.children.get(key), notes)?;
            continue;
        }
        if let Some((held, lift)) = held.as_mut().zip(lift) {
            take_back(key, kind, held, lift, notes)?;
        }
        let Some(written) = layer.children.get(key) else { continue };
        match (&mut held, kind) {
            (Some(held), Kind::When(value)) if held.value == Some(value.into()) => {
                if written.value == Some((!value).into()) {
                    notes.push(no_effect(key, written, held));
                } else {
                    *held = written.clone();
                }
            }
            (Some(held), Kind::Adds) => add(key, held, written, notes)?,
            // A value of the wrong type stays, for the schema to refuse.
            (Some(held), _) if !held.value.as_ref().is_some_and(Value::is_boolean) => {}
            _ => held = Some(written.clone()),
        }
    }
    Ok(held)
}

fn add(key: &str, held: &mut Node, written: &Node, notes: &mut Vec<String>) -> Result<()> {
    match (held.items(), written.items()) {
        (Some(mut items), Some(more)) => {
            if more.is_empty() && !items.is_empty() {
                notes.push(no_effect(key, written, held));
                return Ok(());
            }
            let mut known: HashSet<Value> = items.iter().map(Node::to_json).collect();
            items.extend(more.into_iter().filter(|item| known.insert(item.to_json())));
            *held = Node::list(items, written.origin.clone());
        }
        _ if held.value.is_none() && written.value.is_none() => {
            for (name, child) in &written.children {
                match held.children.get_mut(name) {
                    Some(earlier) => add(&format!("{key}.{name}"), earlier, child, notes)?,
                    None => _ = held.children.insert(name.clone(), child.clone()),
                }
            }
        }
        (list, more) => {
            let wrong = if list.is_none() && held.value.is_some() { &*held } else { written };
            let shape =
                if list.is_some() || (more.is_some() && held.value.is_some()) { "list" } else { "table" };
            bail!(FAILED, "{}: `{key}` must be a {shape}", wrong.origin);
        }
    }
    Ok(())
}

fn take_back(key: &str, kind: Kind, held: &mut Node, lift: &Node, notes: &mut Vec<String>) -> Result<()> {
    let origin = lift.origin.clone();
    match (&lift.value, held.items(), kind) {
        (Some(Value::Bool(false)), ..) => {}
        (Some(Value::Bool(true)), _, Kind::When(value)) => *held = Node::of_json(&(!value).into(), &origin),
        (Some(Value::Bool(true)), Some(_), _) => *held = Node::list(Vec::new(), origin),
        (Some(Value::Bool(true)), None, _) => *held = Node::table(origin),
        (Some(Value::Array(lifted)), Some(mut items), _) => {
            let absent = lifted.iter().filter(|lifted| items.iter().all(|item| item.to_json() != **lifted));
            notes.extend(
                absent.map(|it| format!("{origin}: `{key}` has no item {it}, so that is not lifted")),
            );
            items.retain(|item| !lifted.contains(&item.to_json()));
            *held = Node::list(items, origin);
        }
        (None, None, Kind::Adds) => {
            for (name, lift) in &lift.children {
                match held.children.get_mut(name) {
                    Some(held) => take_back(&format!("{key}.{name}"), kind, held, lift, notes)?,
                    None => notes.push(format!("{}: `{key}` has no `{name}` to lift", lift.origin)),
                }
            }
        }
        _ => {
            let or = if kind == Kind::Adds { ", or a list of the items to lift" } else { "" };
            bail!(FAILED, "{origin}: `{LIFT}.{key}` must be `true`{or}");
        }
    }
    Ok(())
}

/// Lifts a list of all that is allowed: wholly, or for the items that `lift` names.
fn widen(key: &str, held: Option<Node>, lift: Option<&Node>) -> Result<Option<Node>> {
    let Some((list, lift)) = held.as_ref().zip(lift) else { return Ok(held) };
    match (&lift.value, list.items().zip(lift.items())) {
        (Some(Value::Bool(is_lifted)), _) => Ok(held.filter(|_| !is_lifted)),
        (_, Some((items, more))) => Ok(Some(Node::list([items, more].concat(), lift.origin.clone()))),
        _ => bail!(FAILED, "{}: `{LIFT}.{key}` must be `true`, or a list of the items to allow", lift.origin),
    }
}

/// Keeps what both lists allow.
fn narrow(
    key: &str,
    held: Option<Node>,
    written: Option<&Node>,
    notes: &mut Vec<String>,
) -> Result<Option<Node>> {
    let Some(written) = written.filter(|written| written.value != Some(Value::Null)) else { return Ok(held) };
    let strings = |list: &Node| -> Result<Vec<String>> {
        match serde_json::from_value(list.to_json()) {
            Ok(strings) => Ok(strings),
            Err(_) => bail!(FAILED, "{}: `{key}` must be a list of strings", list.origin),
        }
    };
    let wanted = strings(written)?;
    let Some(held) = held else { return Ok(Some(written.clone())) };
    let (allowed, origin) = (strings(&held)?, &written.origin);
    notes.extend(wanted.iter().filter(|item| !allow_list::covers(&allowed, item)).map(|item| {
        format!(
            "{origin}: {item:?} cannot widen `{key}`, since restrictions add up (see {}); to allow it, write \
            `{LIFT}.{key} = [{item:?}]`",
            held.origins()
        )
    }));
    Ok(Some(Node::of_json(&allow_list::common(&allowed, &wanted).into(), origin)))
}

/// An inner entry's default must not allow again what the outer entry's config has taken out.
pub fn narrowed(default: Option<Node>, outer: Option<&Node>) -> Option<Node> {
    let (Some(mut items), Some(outer)) = (default.as_ref().and_then(Node::items), outer) else {
        return default;
    };
    let kept = outer.items().unwrap_or_default();
    items.retain(|item| kept.iter().any(|kept| kept.to_json() == item.to_json()));
    Some(Node::list(items, outer.origin.clone()))
}

fn no_effect(key: &str, written: &Node, held: &Node) -> String {
    format!(
        "{}: `{key} = {}` has no effect, since restrictions add up (see {}); to lift it, write `{LIFT}.{key} = true`",
        written.origin,
        written.to_json(),
        held.origins()
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The layers are parted by `|`. Gives the config and the notes, or the error.
    fn outcome(layers: &str) -> Result<(Value, Vec<String>), String> {
        let schema = json!({"properties": {
            "hidden": {"x-restriction": "adds", "default": ["a"]},
            "hooks": {"x-restriction": "adds", "default": {}},
            "hosts": {"x-restriction": "only"},
            "network": {"x-restriction": "when-false", "default": true},
        }});
        let spec =
            Spec { manifest: Manifest { config: Some(schema), ..Manifest::default() }, ..Spec::default() };
        let layers: Vec<Node> = layers.split('|').map(|text| Node::parse("layer", text).unwrap()).collect();
        let mut notes = Vec::new();
        let config = apply(&spec, &[], &layers, &Node::table(Origin::default()), &mut notes);
        config.map(|config| (config.to_json(), notes)).map_err(|error| error.message)
    }

    #[test]
    fn restrictions_add_up_until_they_are_lifted_by_name() {
        for (layers, key, expected, notes) in [
            ("hidden = ['b'] | hidden = ['c', 'a']", "hidden", json!(["a", "b", "c"]), 0),
            ("hidden = []", "hidden", json!(["a"]), 1),
            ("hidden = ['b'] | lift.hidden = ['a']", "hidden", json!(["b"]), 0),
            ("lift.hidden = ['a'] | hidden = ['a']", "hidden", json!(["a"]), 0),
            ("lift.hidden = ['z']", "hidden", json!(["a"]), 1),
            ("hidden = ['b'] | lift.hidden = true\nhidden = ['c']", "hidden", json!(["c"]), 0),
            ("network = false | hidden = ['b']", "network", json!(false), 0),
            ("network = false | network = true", "network", json!(false), 1),
            ("network = false | lift.network = true", "network", json!(true), 0),
            ("network = false | lift.network = false", "network", json!(false), 0),
            ("network = false | lift = true", "network", json!(true), 0),
            ("lift.network = true | network = false", "network", json!(false), 0),
            ("network = 'no' | network = true", "network", json!("no"), 0),
            ("hidden = ['b']", "hosts", json!(null), 0),
            ("hosts = [] | hidden = ['b']", "hosts", json!([]), 0),
            ("hosts = ['a', 'b'] | hosts = ['B', 'c']", "hosts", json!(["b"]), 1),
            (
                "hosts = ['*.a', 'x.b'] | hosts = ['x.a', '*.y.a', '*.b', 'a']",
                "hosts",
                json!(["x.b", "x.a", "*.y.a"]),
                2,
            ),
            ("hosts = ['a'] | hosts = ['*']", "hosts", json!(["a"]), 1),
            ("hosts = ['a'] | lift.hosts = ['b']", "hosts", json!(["a", "b"]), 0),
            ("hosts = ['a'] | lift.hosts = true", "hosts", json!(null), 0),
            ("hosts = ['a'] | lift = true\nhosts = ['b']", "hosts", json!(["b"]), 0),
            ("hooks.x = [1] | hooks = { x = [2], y = [3] }", "hooks", json!({"x": [1, 2], "y": [3]}), 0),
            ("hooks = { x = [1], y = [2] } | lift.hooks.x = true", "hooks", json!({"x": [], "y": [2]}), 0),
        ] {
            let (config, noted) = outcome(layers).unwrap();
            assert_eq!((&config[key], noted.len()), (&expected, notes), "{layers}");
        }
    }

    #[test]
    fn a_mistake_is_an_error_whichever_layer_has_it() {
        for (layers, expected) in [
            ("hidden = 'b' | hidden = ['c']", "`hidden` must be a list"),
            ("hosts = 'a' | hosts = ['a']", "`hosts` must be a list of strings"),
            ("hosts = [] | lift.hosts = 'a'", "`lift.hosts` must be `true`, or a list"),
            ("hooks = []", "`hooks` must be a table"),
            ("lift.hiden = true", "no restriction `hiden` to lift; did you mean `hidden`?"),
            ("lift.hidden = 'a'", "`lift.hidden` must be `true`, or a list"),
            ("lift.network = ['x']", "`lift.network` must be `true`"),
        ] {
            let error = outcome(layers).unwrap_err();
            assert!(error.contains(expected), "{layers}: {error}");
        }
    }
}

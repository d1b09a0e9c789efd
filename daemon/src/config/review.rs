//! What entries from elsewhere would take away from the user's restrictions, if they were mounted.

use std::path::Path;

use dshd_protocol::{Result, kernel::EntryConfig, saved};
use serde_json::Value;

use super::{
    Layers, Watches,
    node::{self, Node, Origin},
    pass::Pass,
    plugins::Inspector,
    restrictions::{self, Kind, LIFT, Restricting},
    values,
};
use crate::{
    Setup,
    kernel::{Spec, Timing},
};

/// One line for each restriction that the `config.toml` and the `plugins` in a folder lift, each
/// exception that they make, each entry whose place they take, and each such line that has no
/// effect. It runs no plugin.
pub fn widenings(setup: &Setup, dir: &Path) -> Result<Vec<String>> {
    let (mut inspector, mut watches) = (Inspector::default(), Watches::default());
    let mut pass = Pass::new(setup, &mut inspector, &mut watches, Timing::default())?;
    let root = Layers::read(setup, None, pass.watches)?.merge(&pass.installed);
    let mut users: Vec<(Spec, Option<Restricting>)> = Vec::new();
    for (id, node) in root.each("plugins").filter(|(_, node)| !matches!(node.get("disabled"), Ok(Some(true))))
    {
        let spec = describe(&mut pass, id, node, None);
        let restricting = Restricting::of(&spec, &node.layers, None);
        users.push((spec, restricting));
    }
    let outer: Vec<Restricting> = users.iter().filter_map(|(_, restricting)| restricting.clone()).collect();

    let (file, own) = (dir.join("config.toml"), dir.join("plugins"));
    let layer = Node::parse(&file.to_string_lossy(), &node::read(&file, saved::open)?.unwrap_or_default())?;
    let mut entries = layer.children.get("plugins").map(|all| all.children.clone()).unwrap_or_default();
    for item in own.read_dir().into_iter().flatten().flatten().filter(|item| item.path().is_dir()) {
        let name = item.file_name().to_string_lossy().into_owned();
        entries.entry(name).or_insert(Node::table(Origin::default()));
    }
    let mut lines = Vec::new();
    for (id, node) in entries.iter().filter(|(_, node)| !matches!(node.get("disabled"), Ok(Some(true)))) {
        let spec = describe(&mut pass, id, node, Some(&own));
        let written = node.children.get("config");
        for (user, _) in
            users.iter().filter(|(user, _)| restrictions::shadows(&spec.manifest, &user.manifest))
        {
            let is_same = (&user.plugin, &user.path) == (&spec.plugin, &spec.path);
            if !(is_same && restrictions::restricts(&spec.manifest)) {
                lines.push(format!("`{id}` takes the place of your `{}`", user.id));
            }
        }
        let Some(written) = written else { continue };
        written.children.get(LIFT).into_iter().for_each(|lift| describe_lift(id, "", lift, &mut lines));
        for (key, _) in
            restrictions::marked(spec.manifest.config.as_ref()).iter().filter(|it| it.1 == Kind::Allows)
        {
            let value =
                written.children.get(*key).map(Node::to_json).filter(|it| *it != Value::Array(Vec::new()));
            lines.extend(value.map(|value| format!("`{id}` allows more with `{key}`: {value}")));
        }
        let config = values::with_defaults(spec.manifest.config.as_ref(), Some(written), &node.origin);
        let applied = restrictions::apply(&spec, &outer, std::slice::from_ref(written), &config, &mut lines);
        lines.extend(applied.err().map(|error| error.message));
    }
    Ok(lines)
}

/// The entry's plugin, as far as that is known without running it. One in the folder `own` comes first.
fn describe(pass: &mut Pass, id: &str, node: &Node, own: Option<&Path>) -> Spec {
    let plugin: Option<String> = node.get("use").unwrap_or_default();
    let in_own = own.map(|own| own.join(plugin.as_deref().unwrap_or(id))).filter(|path| path.exists());
    let path = node.get("path").unwrap_or_default().or(in_own);
    let mut spec = Spec { id: id.to_owned(), ..Spec::default() };
    pass.find_plugin(
        &mut spec,
        id,
        &EntryConfig { plugin, path, disabled: true, ..Default::default() },
        node,
    );
    Spec { disabled: false, ..spec }
}

fn describe_lift(id: &str, key: &str, lift: &Node, lines: &mut Vec<String>) {
    match &lift.value {
        Some(Value::Bool(false)) => {}
        Some(Value::Bool(true)) if key.is_empty() => {
            lines.push(format!("`{id}` lifts all your restrictions of it"))
        }
        Some(Value::Bool(true)) => lines.push(format!("`{id}` lifts your restriction `{key}`")),
        Some(items) => lines.push(format!("`{id}` lifts {items} from your restriction `{key}`")),
        None => {
            for (name, lift) in &lift.children {
                describe_lift(id, format!("{key}.{name}").trim_start_matches('.'), lift, lines);
            }
        }
    }
}

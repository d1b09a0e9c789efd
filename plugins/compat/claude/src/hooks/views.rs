//! A call of ours as the calls of Claude Code's tools that would do the same, and the way back for `updatedInput`.

use dshd_sdk::api::tools::{Role, ToolKind, ToolTraits};
use serde_json::{Map, Value, json};

use super::patch::{self, Kind};
use crate::tool_names::claude_name;

type Fields = Map<String, Value>;

/// A tool, one of its arguments, and Claude Code's name for that.
const RENAMED: &[(&str, &str, &str)] = &[
    ("bash", "timeoutMs", "timeout"),
    ("read_image", "path", "file_path"),
    ("grep", "include", "glob"),
    ("grep", "ignore_case", "-i"),
    ("grep", "before", "-B"),
    ("grep", "after", "-A"),
    ("grep", "context", "-C"),
    ("grep", "limit", "head_limit"),
    ("skill", "name", "skill"),
    ("skill", "arguments", "args"),
    ("subagent", "preset", "subagent_type"),
    ("subagent_fork", "preset", "subagent_type"),
    ("job_output", "job_id", "task_id"),
    ("job_output", "wait", "block"),
    ("job_output", "timeout_ms", "timeout"),
    ("job_kill", "job_id", "task_id"),
    ("lsp", "file_path", "filePath"),
    ("str_replace_editor", "path", "file_path"),
    ("str_replace_editor", "file_text", "content"),
    ("str_replace_editor", "old_str", "old_string"),
    ("str_replace_editor", "new_str", "new_string"),
];

/// Names that Claude Code's tools have had, and that its matchers still take.
const FORMER: &[(&str, &str)] =
    &[("Agent", "Task"), ("TaskOutput", "BashOutput"), ("TaskStop", "KillShell"), ("TaskStop", "KillBash")];

const EDIT_KEYS: [&str; 3] = ["old_string", "new_string", "replace_all"];

/// What a hook is told of a call, or of one part of it.
#[derive(Clone)]
pub struct View {
    pub name: String,
    /// Further names that a matcher may have for it.
    pub aliases: Vec<String>,
    pub input: Fields,
    back: Back,
}

/// Where the fields of a view's input are in the call's arguments.
#[derive(Clone)]
enum Back {
    Renamed,
    /// In this one of the `edits`.
    Edit(usize),
    /// Only this field can change. Its value is at that JSON pointer.
    One(&'static str, String),
    /// In this one of the patch's changes.
    Patch(usize),
}

pub struct Views {
    /// For each part of the call, its views. A hook gets the first that it matches.
    pub parts: Vec<Vec<View>>,
    /// For a hook that matches no part, or that names the tool by our name.
    pub whole: Vec<View>,
}

/// The arguments, with Claude Code's names beside ours.
pub fn claude_input(tool: &str, arguments: &Value) -> Fields {
    let mut input = arguments.as_object().cloned().unwrap_or_default();
    input.retain(|_, value| !value.is_null());
    for (_, ours, theirs) in RENAMED.iter().filter(|(of, ..)| *of == tool) {
        input.extend(input.get(*ours).cloned().map(|value| ((*theirs).to_owned(), value)));
    }
    let mut add = |key: &str, value: Value| _ = input.entry(key).or_insert(value);
    match tool {
        "bash" if arguments["sandbox_permissions"] == "full" => add("dangerouslyDisableSandbox", true.into()),
        "web_fetch" => add("prompt", "".into()),
        "subagent" => add("subagent_type", "general-purpose".into()),
        "subagent_fork" => add("subagent_type", "fork".into()),
        _ => {}
    }
    for (list, ours, theirs) in ITEM_FIELDS {
        let items = input.get_mut(list).filter(|_| claude_name(tool) != tool).and_then(Value::as_array_mut);
        for item in items.into_iter().flatten().filter_map(Value::as_object_mut) {
            item.insert(
                theirs.into(),
                item.get(ours).filter(|it| !it.is_null()).cloned().unwrap_or(false.into()),
            );
        }
    }
    input
}

/// A list, a field of its items, and a field of Claude Code's that gets the same value.
const ITEM_FIELDS: [(&str, &str, &str); 3] = [
    ("todos", "content", "activeForm"),
    ("questions", "id", "header"),
    ("questions", "multi_select", "multiSelect"),
];

impl Views {
    pub fn of(tool: &str, arguments: &Value, traits: &ToolTraits) -> Self {
        let (name, input) = (claude_name(tool), claude_input(tool, arguments));
        let own = View::new(tool, arguments.clone(), Back::Renamed);
        let renamed = |name: &str| View::new(name, input.clone().into(), Back::Renamed);
        let ours = |mut view: View| {
            let former = FORMER.iter().filter(|(now, _)| *now == name).map(|(_, former)| *former);
            view.aliases = former.chain([tool]).map(Into::into).collect();
            view
        };
        let items = |key: &str| arguments[key].as_array().into_iter().flatten().enumerate();
        let (parts, whole) = match tool {
            "edit" if items("edits").next().is_some() => {
                let one = |(index, edit): (usize, &Value)| {
                    let mut input = input.clone();
                    input.shift_remove("edits");
                    input.extend(
                        EDIT_KEYS.iter().filter_map(|key| Some(((*key).to_owned(), edit.get(key)?.clone()))),
                    );
                    with_notebook(ours(View::new(name, input.into(), Back::Edit(index))))
                };
                (items("edits").map(one).collect(), vec![renamed("MultiEdit")])
            }
            "edit" => (vec![with_notebook(ours(renamed(name)))], Vec::new()),
            "web_search" => {
                let one = |(index, query): (usize, &Value)| {
                    let input = json!({"query": query, "queries": arguments["queries"]});
                    vec![ours(View::new(name, input, Back::One("query", format!("/queries/{index}"))))]
                };
                (items("queries").map(one).collect(), Vec::new())
            }
            _ if name != tool => (vec![vec![ours(renamed(name))]], Vec::new()),
            "str_replace_editor" => {
                let mut view = renamed(match arguments["command"].as_str() {
                    Some("view") => "Read",
                    Some("create") => "Write",
                    _ => "Edit",
                });
                // A hook for several tools would take it for a shell's.
                view.input.shift_remove("command");
                if view.name == "Edit" {
                    EDIT_KEYS[..2].iter().for_each(|key| _ = view.input.entry(*key).or_insert("".into()));
                }
                (vec![with_notebook(view)], vec![own])
            }
            "apply_patch" => (of_patch(arguments), vec![own]),
            _ => (of_kind(arguments, traits), vec![own]),
        };
        Self { parts, whole }
    }
}

fn with_notebook(edit: View) -> Vec<View> {
    let path = edit
        .input
        .get("file_path")
        .and_then(Value::as_str)
        .filter(|it| edit.name == "Edit" && it.ends_with(".ipynb"));
    let notebook = path.map(|path| {
        let input = json!({"notebook_path": path, "new_source": edit.input.get("new_string")});
        View::new("NotebookEdit", input, Back::One("notebook_path", "/file_path".into()))
    });
    [edit].into_iter().chain(notebook).collect()
}

fn of_patch(arguments: &Value) -> Vec<Vec<View>> {
    let changes = patch::changes(arguments["input"].as_str().unwrap_or_default());
    let of_path = |path: &str, back: Back| {
        let edit =
            View::new("Edit", json!({"file_path": path, "old_string": "", "new_string": ""}), back.clone());
        vec![edit, View::new("Write", json!({"file_path": path, "content": ""}), back)]
    };
    let mut parts: Vec<_> = (changes.iter().enumerate())
        .map(|(index, patch::Change { path, kind, old, new, .. })| match kind {
            Kind::Add => {
                vec![View::new("Write", json!({"file_path": path, "content": new}), Back::Patch(index))]
            }
            Kind::Hunk => {
                let input = json!({"file_path": path, "old_string": old, "new_string": new});
                with_notebook(View::new("Edit", input, Back::Patch(index)))
            }
            Kind::Path => of_path(path, Back::Patch(index)),
        })
        .collect();
    // The tool touches only its `paths`, so with these a guard has seen them all.
    let seen: std::collections::HashSet<&str> = changes.iter().map(|change| change.path).collect();
    let paths = arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    parts
        .extend(paths.filter(|path| !seen.contains(path)).map(|path| of_path(path, Back::Patch(usize::MAX))));
    parts
}

/// Any other tool has one part for each of its commands, paths or URLs.
fn of_kind(arguments: &Value, traits: &ToolTraits) -> Vec<Vec<View>> {
    let (names, role, key): (&[&str], _, _) = match traits.kind {
        Some(ToolKind::Execute) => (&["Bash"], Role::Command, "command"),
        Some(ToolKind::Read) => (&["Read"], Role::Path, "file_path"),
        Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move) => {
            (&["Edit", "Write"], Role::Path, "file_path")
        }
        Some(ToolKind::Fetch) => (&["WebFetch"], Role::Url, "url"),
        _ => return Vec::new(),
    };
    let pointers = traits.arguments(role).flat_map(|name| {
        let pointer = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        match arguments[name].as_array() {
            Some(items) => (0..items.len()).map(|index| format!("{pointer}/{index}")).collect(),
            None => vec![pointer],
        }
    });
    let part = |pointer: String| {
        let mut input = arguments.clone();
        input[key] = arguments.pointer(&pointer).filter(|value| value.is_string())?.clone();
        Some(
            names
                .iter()
                .map(|name| View::new(name, input.clone(), Back::One(key, pointer.clone())))
                .collect(),
        )
    };
    pointers.filter_map(part).collect()
}

impl View {
    fn new(name: &str, input: Value, back: Back) -> Self {
        let Value::Object(input) = input else { return Self::new(name, json!({}), back) };
        Self { name: name.to_owned(), aliases: Vec::new(), input, back }
    }

    /// Makes the changes in the arguments that a hook has made in the input. The error says which it cannot make.
    pub fn apply(&self, updated: &Fields, tool: &str, arguments: &mut Value) -> Result<(), String> {
        // A hook that builds a new input knows nothing of the directory, and must not move the command.
        let gone = self.input.keys().filter(|key| !updated.contains_key(*key) && *key != "workdir");
        let changed = updated.iter().filter(|(key, value)| self.input.get(*key) != Some(value));
        let changes: Vec<(&str, Option<&Value>)> = gone
            .map(|key| (key.as_str(), None))
            .chain(changed.map(|(key, value)| (key.as_str(), Some(value))))
            .collect();
        let refusal = || format!("it allows the call only with this input: {}", Value::from(updated.clone()));
        match &self.back {
            Back::One(field, pointer) => {
                for (key, value) in changes.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                    let has_key = arguments.get(key).is_some();
                    match arguments.pointer_mut(pointer).filter(|_| key == *field) {
                        Some(place) => *place = value.clone(),
                        None if has_key => arguments[key] = value.clone(),
                        None => return Err(refusal()),
                    }
                }
            }
            Back::Patch(_) if changes.is_empty() => {}
            Back::Patch(index) => {
                let text = arguments["input"].as_str().unwrap_or_default();
                let field = |key: &str| updated.get(key).and_then(Value::as_str);
                let found = patch::changes(text).into_iter().nth(*index);
                let found = found.filter(|it| {
                    it.kind != Kind::Path && updated.get("file_path") == self.input.get("file_path")
                });
                let (Some(change), Some(new)) = (found, field("content").or(field("new_string"))) else {
                    return Err(refusal());
                };
                arguments["input"] =
                    patch::replace(text, change.lines, field("old_string").unwrap_or_default(), new).into();
            }
            back => {
                for (key, value) in changes {
                    let owner = match back {
                        Back::Edit(index) if EDIT_KEYS.contains(&key) => arguments["edits"].get_mut(index),
                        _ => Some(&mut *arguments),
                    };
                    let Some(Value::Object(owner)) = owner else { return Err(refusal()) };
                    self.set(tool, owner, (key, value), updated);
                }
            }
        }
        Ok(())
    }

    fn set(
        &self,
        tool: &str,
        arguments: &mut Fields,
        (key, value): (&str, Option<&Value>),
        updated: &Fields,
    ) {
        let row = RENAMED
            .iter()
            .find(|(of, ours, theirs)| *of == tool && self.name != tool && [*ours, *theirs].contains(&key));
        let (key, mut value) = match (row, key, value) {
            // It is still there under its other name.
            (Some((_, ours, theirs)), _, None)
                if updated.contains_key(*ours) || updated.contains_key(*theirs) =>
            {
                return;
            }
            (Some((_, ours, _)), ..) => (*ours, value.cloned()),
            (_, "sandbox_permissions", None)
                if updated.get("dangerouslyDisableSandbox") == Some(&true.into()) =>
            {
                return;
            }
            (_, "dangerouslyDisableSandbox", _) => {
                ("sandbox_permissions", value.filter(|it| **it == true).map(|_| "full".into()))
            }
            (_, "prompt", _) if tool == "web_fetch" => return,
            _ => (key, value.cloned()),
        };
        for (.., theirs) in ITEM_FIELDS.iter().filter(|(list, ..)| *list == key && self.name != tool) {
            let items = value.iter_mut().filter_map(Value::as_array_mut).flatten();
            items.filter_map(Value::as_object_mut).for_each(|item| _ = item.shift_remove(*theirs));
        }
        match value {
            Some(value) => _ = arguments.insert(key.to_owned(), value),
            None => _ = arguments.shift_remove(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_shown_as_claude_code_s_and_a_change_goes_back_to_our_arguments() {
        let patch = |line: &str| format!("*** Begin Patch\n*** Add File: a\n{line}\n*** End Patch\n");
        // The call; the name and a field of its last part; what a hook answers; the arguments after that.
        for (tool, arguments, name, (key, value), updated, expected) in [
            (
                "bash",
                json!({"command": "a", "timeoutMs": 5, "workdir": "w", "sandbox_permissions": "full"}),
                "Bash",
                ("dangerouslyDisableSandbox", json!(true)),
                json!({"command": "b", "timeout": 5}),
                json!({"command": "b", "timeoutMs": 5, "workdir": "w"}),
            ),
            (
                "grep",
                json!({"pattern": "a", "include": "*.c"}),
                "Grep",
                ("glob", json!("*.c")),
                json!({"pattern": "a", "include": "*.c", "glob": "*.h", "-i": true}),
                json!({"pattern": "a", "include": "*.h", "ignore_case": true}),
            ),
            (
                "web_search",
                json!({"queries": ["a", "b"]}),
                "WebSearch",
                ("query", json!("b")),
                json!({"query": "c"}),
                json!({"queries": ["a", "c"]}),
            ),
            (
                "str_replace_editor",
                json!({"command": "create", "path": "a", "file_text": "x"}),
                "Write",
                ("content", json!("x")),
                json!({"file_path": "a", "content": "y"}),
                json!({"command": "create", "path": "a", "file_text": "y"}),
            ),
            (
                "apply_patch",
                json!({"input": patch("+x"), "paths": ["a"]}),
                "Write",
                ("content", json!("x\n")),
                json!({"file_path": "a", "content": "y\n"}),
                json!({"input": patch("+y"), "paths": ["a"]}),
            ),
            (
                "todo_write",
                json!({"todos": [{"content": "a"}]}),
                "TodoWrite",
                ("todos", json!([{"content": "a", "activeForm": "a"}])),
                json!({"todos": [{"content": "b", "activeForm": "a"}]}),
                json!({"todos": [{"content": "b"}]}),
            ),
        ] {
            let mut arguments = arguments;
            let views = Views::of(tool, &arguments, &ToolTraits::resolve(None, tool));
            let view = &views.parts.last().unwrap()[0];
            assert_eq!((&*view.name, &view.input[key]), (name, &value), "{tool}");
            view.apply(updated.as_object().unwrap(), tool, &mut arguments).unwrap();
            assert_eq!(arguments, expected, "{tool}");
        }
    }
}

//! `Read(PATH)`, `Edit(PATH)`, and the other tools that take a path.

use std::path::Path;

use dshd_matching::Rule;
use dshd_path_patterns::escape;

use super::rule::{EDITOR, Purpose, Translated, for_tool, parameter, with_argument};
use crate::tool_names::our_tools;

const EDITING_TOOLS: [&str; 4] = ["edit", "write", "apply_patch", EDITOR];
const READING_TOOLS: [&str; 6] = ["read", "read_image", "grep", "glob", "lsp", EDITOR];

/// The parameters of the file tools that a rule may name. Ours have the same names.
const PARAMETERS: [&str; 9] = [
    "offset",
    "limit",
    "pages",
    "content",
    "old_string",
    "new_string",
    "replace_all",
    "pattern",
    "output_mode",
];

/// A rule with more alternatives in braces keeps the rest of them as text.
const MAX_ALTERNATIVES: usize = 64;

pub struct Files {
    /// As `reads` and `writes` of a rule take them.
    pub patterns: Vec<String>,
    pub is_read: bool,
    /// It starts from the session's directory, so a later `!` can take from it.
    pub is_relative: bool,
}

pub fn takes_path(name: &str) -> bool {
    our_tools(name).iter().any(|tool| EDITING_TOOLS.contains(tool) || READING_TOOLS.contains(tool))
}

pub fn translate(name: &str, specifier: &str, purpose: Purpose, root: Option<&Path>) -> Translated {
    let tools = our_tools(name);
    let specifier = match parameter(specifier) {
        Some(("file_path" | "path" | "notebook_path", path)) => path,
        Some((key, value)) if purpose != Purpose::Allow && PARAMETERS.contains(&key) => {
            return Translated::of(tools.iter().map(|tool| with_argument(tool, key, value)));
        }
        // People write this ending as they do for `Bash`.
        _ => &specifier.strip_suffix(":*").map_or_else(|| specifier.to_owned(), |start| format!("{start}*")),
    };
    let (patterns, is_relative) = patterns(specifier, purpose, root);
    let reads = |tool: &&str| Rule { reads: patterns.clone(), ..for_tool(tool) };
    let writes = |tool: &&str| Rule { writes: patterns.clone(), ..for_tool(tool) };
    let is_read = READING_TOOLS.contains(&tools[0]);
    let rules: Vec<Rule> = match (name, purpose) {
        (_, Purpose::Allow) => Vec::new(),
        // A file that cannot be read cannot be changed either.
        ("Read", Purpose::Deny) => {
            [reads(&"*")].into_iter().chain(EDITING_TOOLS.iter().map(writes)).collect()
        }
        ("Read", Purpose::Ask) => vec![reads(&"*")],
        ("Read", Purpose::Match) => READING_TOOLS.iter().map(reads).collect(),
        ("Edit", Purpose::Match) => EDITING_TOOLS.iter().map(writes).collect(),
        ("Edit", _) => vec![writes(&"*")],
        _ if is_read => tools.iter().map(reads).collect(),
        _ => tools.iter().chain(&["apply_patch", EDITOR]).map(writes).collect(),
    };
    let translated = Translated::of(rules);
    match name {
        "Read" | "Edit" => Translated { files: Some(Files { patterns, is_read, is_relative }), ..translated },
        _ if purpose.restricts() => translated.changed(format_args!(
            "Claude Code ignores it, and here it holds for that tool alone; `{}({specifier})` would hold for all",
            if is_read { "Read" } else { "Edit" }
        )),
        _ => translated,
    }
}

/// Here the tools for text files also read and change notebooks.
pub fn notebooks(name: &str) -> Translated {
    let rules = translate(name, "//**/*.ipynb", Purpose::Match, None).rules;
    Translated::of(rules).changed("it holds for the file tools on `.ipynb` files")
}

/// Also whether they start from the session's directory.
fn patterns(specifier: &str, purpose: Purpose, root: Option<&Path>) -> (Vec<String>, bool) {
    let (sign, written) = specifier.strip_prefix('!').map_or(("", specifier), |rest| ("!", rest));
    let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| written.strip_prefix(home));
    let (start, rest) =
        match (written.strip_prefix('/'), in_home.filter(|it| it.is_empty() || it.starts_with('/'))) {
            (Some(rest), _) if !sign.is_empty() => ("./".to_owned(), rest),
            (Some(rest), _) if rest.starts_with('/') => (String::new(), rest),
            (Some(rest), _) => {
                (root.map_or_else(|| ".".to_owned(), |root| escape(&root.to_string_lossy())) + "/", rest)
            }
            (None, Some(rest)) if sign.is_empty() => ("~".to_owned(), rest),
            (None, _) => {
                let rest = written.strip_prefix("./").unwrap_or(written);
                let name = rest
                    .strip_suffix("/**")
                    .filter(|_| purpose.restricts())
                    .unwrap_or(rest)
                    .trim_end_matches('/');
                let is_at_any_depth = !name.contains('/') && !["", ".", "..", "**"].contains(&name);
                ((if is_at_any_depth { "**/" } else { "./" }).to_owned(), rest)
            }
        };
    // `.gitignore` has no braces, but whoever writes them in a restriction means them.
    let all = if purpose.restricts() && sign.is_empty() { alternatives(rest) } else { vec![rest.to_owned()] };
    let is_relative = !written.starts_with('/') && start != "~";
    let start = if rest.starts_with("..") && start == "./" { "" } else { &start };
    (all.iter().map(|rest| format!("{sign}{start}{rest}")).collect(), is_relative)
}

fn alternatives(pattern: &str) -> Vec<String> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(pattern) = pending.pop() {
        let braces = pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match braces
            .filter(|(_, (inner, _))| inner.contains(',') && done.len() + pending.len() < MAX_ALTERNATIVES)
        {
            Some((before, (inner, after))) => {
                pending.extend(inner.rsplit(',').map(|it| format!("{before}{it}{after}")))
            }
            None => done.push(pattern),
        }
    }
    done
}

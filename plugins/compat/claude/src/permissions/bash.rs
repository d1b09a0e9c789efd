//! `Bash` and `Bash(pattern)`.

use dshd_shell::has_subcommand;

use super::rule::{Purpose, Translated, for_tool, parameter, with_argument};

/// Each with its argument that has the command.
const TOOLS: [(&str, &str); 3] =
    [("bash", "command"), ("terminal_open", "command"), ("terminal_send", "text")];

/// Claude Code asks before these leave the project, whatever a rule allows. Their second word is no subcommand.
const FILE_PROGRAMS: &str = "ls head tail less more sort uniq wc cut paste column tr file stat diff strings \
    hexdump xxd od base64 nl grep egrep rg ag fd jq yq tree du echo printf test zip unzip";

pub fn translate(specifier: &str, purpose: Purpose) -> Translated {
    let specifier = specifier.replace(r"\(", "(").replace(r"\)", ")").replace(r"\\", r"\");
    match (purpose, parameter(&specifier)) {
        (Purpose::Allow, _) => allow(&specifier),
        _ if specifier.is_empty() => Translated::of(TOOLS.map(|(tool, _)| for_tool(tool))),
        (_, Some(("dangerouslyDisableSandbox", "true" | "*"))) => Translated::of(
            ["sandbox_permissions", "sandbox_allow"].map(|name| with_argument("bash", name, "*")),
        ),
        (_, Some((name @ ("run_in_background" | "description"), value))) => {
            Translated::of([with_argument("bash", name, value)])
        }
        // With `*`, these two are the programs of that name.
        (_, Some(("timeout", value))) if value != "*" => {
            Translated::of([with_argument("bash", "timeoutMs", value)])
        }
        (_, Some(("command", value))) if value != "*" => {
            commands(value).changed(format_args!("Claude Code ignores it, and here it is `Bash({value})`"))
        }
        (Purpose::Deny | Purpose::Ask, _) if specifier.trim_end_matches(":*").contains(":*") => {
            let meant = specifier.replace(":*", "*");
            commands(&meant)
                .changed(format_args!("`:*` counts only at the end, so here it is `Bash({meant})`"))
        }
        _ => commands(&specifier),
    }
}

/// A last ` *` or `:*` also stands for nothing at all.
fn patterns(specifier: &str) -> Vec<String> {
    match specifier.strip_suffix(":*").or(specifier.strip_suffix(" *")).map(str::trim_end) {
        Some("") => vec!["*".to_owned()],
        Some(prefix) => vec![prefix.to_owned(), format!("{prefix} *")],
        None => vec![specifier.to_owned()],
    }
}

fn commands(specifier: &str) -> Translated {
    // A pattern here cannot say "a real star", and `?` is the nearest that still matches one.
    let patterns = patterns(&specifier.replace(r"\*", "?"));
    let rules = TOOLS.iter().flat_map(|(tool, name)| patterns.iter().map(|it| with_argument(tool, name, it)));
    Translated::of(rules.collect::<Vec<_>>())
}

/// A command leaves the sandbox unasked only by a pattern that is as narrow as the prefixes which `approval` offers.
fn allow(specifier: &str) -> Translated {
    let patterns = patterns(specifier);
    let first = &patterns[0];
    let is_narrow = match first.split_once('*') {
        _ if specifier.is_empty() || specifier.contains('?') || specifier.contains(r"\*") => false,
        None if patterns.len() == 1 => true,
        wild => {
            let start = wild.map_or(&**first, |(start, _)| start);
            let program = start.split(' ').next().unwrap_or_default();
            has_subcommand(start) && !FILE_PROGRAMS.split(' ').any(|known| known == program)
        }
    };
    match is_narrow {
        true => Translated::of(patterns.iter().map(|pattern| with_argument("bash", "command", pattern))),
        false => Translated::of([])
            .changed("it runs unasked in the sandbox, and you are asked before it leaves that"),
    }
}

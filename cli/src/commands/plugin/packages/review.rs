//! Shows a plugin to the user, and asks. Its text is a stranger's, so even a pipe gets it without control characters.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
};

use console::style;
use dshd_claude::packages::{Found, Preview, preview};
use dshd_frontend::terminal::{complain, confirm, one_line, safe, say_styled};
use dshd_packages::{Fetched, Format, Index, Record, Source, Store, files::Listing};
use dshd_sdk::{Error, Result, api::setup::PartStatus};
use similar::TextDiff;

use super::{format, plan::Candidate, shelf::origin};
use crate::parts;

/// What git, a build or a run leaves in a plugin's folder.
const PRODUCTS: [&str; 5] = [".git", "node_modules", "target", ".dshd-sdk", "__pycache__"];

/// How many changed files are listed without `--diff`.
const LISTED_FILES: usize = 40;

/// What it is, and its command or address.
type Run = (String, String);

#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub struct Consent {
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
    /// Only show it, and install nothing
    #[arg(long, conflicts_with = "yes")]
    pub show: bool,
    /// Do not run the build steps
    #[arg(long)]
    pub no_build: bool,
}

impl Consent {
    /// A script that names a plugin has chosen it. False if the user only wants to look.
    pub fn to_add(self, name: &str, format: Format) -> Result<bool> {
        // A script that was started from a terminal has that as its input. If it takes the output, nobody sees it.
        let is_script = !io::stdin().is_terminal() || (format == Format::Dshd && !io::stdout().is_terminal());
        let yes = self.yes || is_script;
        Self { yes, ..self }.ask(&format!("Add {name}? What it names can run as you."))
    }

    /// It is an error if the user does not agree.
    pub fn ask(self, question: &str) -> Result<bool> {
        if self.show || self.yes {
            return Ok(self.yes && !self.show);
        }
        if !io::stdin().is_terminal() {
            return Err(Error::failed(
                "nothing was changed, since there is no terminal to ask on; add --yes",
            ));
        }
        match confirm(&format!("{} [y/N] ", one_line(question)))? {
            true => Ok(true),
            false => Err(Error::failed("nothing was changed")),
        }
    }

    pub fn to_run(self, id: &str, command: &str) -> Result<()> {
        say_styled(format_args!("A command makes the files of {id}. It runs as you:\n  {}", safe(command)));
        match self.ask("Run it?")? {
            true => Ok(()),
            false => Err(Error::failed("there is no more to show without running that command")),
        }
    }
}

/// Fetches, and tells a terminal what it waits for.
pub fn fetch(source: &Source, scratch: &Path) -> Result<Fetched> {
    if io::stderr().is_terminal() && !matches!(source, Source::Path { .. } | Source::Command { .. }) {
        complain(format_args!("fetching {source}"));
    }
    dshd_packages::fetch(source, scratch)
}

/// It is an error if a guard of the plugin is broken, since no tool would run then.
pub fn show_new(candidate: &Candidate, index: &Index) -> Result<()> {
    let Candidate { name, folder, record, .. } = candidate;
    heading(name, record);
    let found = with_values(candidate, index);
    let seen = found.as_ref().map(preview);
    if let (Some(found), Some(seen)) = (&found, &seen) {
        show_about(found, seen);
    }
    show_runs(&runs(record.format, folder, found.as_ref().zip(seen.as_ref()))?);
    finish(candidate, seen)
}

/// A plugin of dshd's own that stays where it is.
pub fn show_linked(name: &str, path: &Path) -> Result<()> {
    say_styled(style(one_line(&format!("{name}, from {}", path.display()))).bold());
    show_runs(&runs(Format::Dshd, path, None)?);
    Ok(())
}

pub fn show_change(old: &Record, store: &Store, new: &Candidate, with_lines: bool) -> Result<()> {
    let old_folder: &Path = &store.home.join(&old.folder);
    heading(&new.name, &new.record);
    let version = old.version.as_ref().map(|version| format!("{version}, ")).unwrap_or_default();
    say_styled(one_line(&format!("It was {version}from {}", origin(old))));
    show_files(old_folder, &new.folder, with_lines)?;
    let (found, mut before) = (with_values(new, &store.index), Vec::new());
    let seen = found.as_ref().map(preview);
    if found.is_some() {
        let old_found = Found::at(old_folder, &new.name, None, old.entry.clone());
        before = runs(old.format, old_folder, Some((&old_found, &preview(&old_found))))?;
    }
    // A build runs again, and so does all of a plugin that is one program.
    before.retain(|(what, _)| what != "build");
    let after = runs(new.record.format, &new.folder, found.as_ref().zip(seen.as_ref()))?;
    let only_in =
        |these: &[Run], those: &[Run]| these.iter().filter(|it| !those.contains(it)).cloned().collect();
    let (gone, added): (Vec<Run>, Vec<Run>) = (only_in(&before, &after), only_in(&after, &before));
    show_list("It will no longer run:", &gone);
    show_list("It will run:", &added);
    if added.len() < after.len() {
        let count = after.len() - added.len();
        say_styled(format_args!(
            "Commands that stay as they are: {count}. The files that they run may have changed."
        ));
    }
    finish(new, seen)
}

/// Without the values that the user has given, its options would be reported as missing.
fn with_values(candidate: &Candidate, index: &Index) -> Option<Found> {
    let mut found = candidate.found()?;
    found.values = index.options.get(&found.id()).cloned().unwrap_or_default();
    Some(found)
}

pub fn show_about(found: &Found, seen: &Preview) {
    found.description().iter().for_each(|text| say_styled(one_line(text)));
    let count =
        |(kind, count): &(&str, usize)| format!("{count} {kind}{}", if *count == 1 { "" } else { "s" });
    let counts: Vec<_> = seen.counts.iter().filter(|(_, count)| *count > 0).map(count).collect();
    if !counts.is_empty() {
        say_styled(format_args!("It has {}.", counts.join(", ")));
    }
}

pub fn show_runs(runs: &[Run]) {
    if runs.is_empty() {
        say_styled("It runs no program by itself.");
    }
    show_list("It will run:", runs);
}

fn show_list(title: &str, runs: &[Run]) {
    if !runs.is_empty() {
        say_styled(style(title).yellow().bold());
    }
    for (what, command) in runs {
        // Line breaks matter to a shell. The bar keeps a line from passing for one of dshd's.
        let lines: Vec<_> = command.lines().filter(|line| !line.trim().is_empty()).map(one_line).collect();
        say_styled(format_args!("  {}: {}", style(one_line(what)).dim(), lines.join("\n    | ")));
    }
}

fn heading(name: &str, record: &Record) {
    let version = record.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let role = if record.is_dependency { ", which another plugin needs" } else { "" };
    say_styled(style(one_line(&format!("{name}{version}{role}, from {}", origin(record)))).bold());
}

fn runs(format: Format, folder: &Path, seen: Option<(&Found, &Preview)>) -> Result<Vec<Run>> {
    let mut runs = format::build_steps(format, folder)?;
    let Some((found, seen)) = seen else {
        let manifest = fs::read_to_string(folder.join("plugin.toml")).unwrap_or_default();
        let command = manifest.parse::<toml::Table>().ok().and_then(|mut table| table.remove("command"));
        let program = command.map_or("its own code".to_owned(), |command| command.to_string());
        runs.push(("plugin".into(), format!("{program}, outside the sandbox")));
        return Ok(runs);
    };
    runs.extend(seen.runs.iter().cloned());
    // A default can be all of a command.
    let default =
        |it: dshd_claude::packages::Setting| Some((format!("with the option {}", it.key), it.default?));
    let defaults: Vec<Run> =
        found.settings().into_iter().filter_map(default).filter(|_| !runs.is_empty()).collect();
    Ok([runs, defaults].concat())
}

fn finish(candidate: &Candidate, seen: Option<Preview>) -> Result<()> {
    candidate.notes.iter().for_each(|note| say_styled(style(one_line(&format!("Note: {note}"))).yellow()));
    let Some(Preview { mut parts, blocks_tools, .. }) = seen else { return Ok(()) };
    parts.retain(|part| part.status != PartStatus::Honoured);
    if !parts.is_empty() {
        say_styled(style("What is different in dshd:").yellow().bold());
        show_parts(&candidate.name, &candidate.folder, parts);
    }
    match blocks_tools {
        true => Err(Error::invalid(format!("a guard of `{}` is broken; tell its author", candidate.name))),
        false => Ok(()),
    }
}

pub fn show_parts(name: &str, root: &Path, mut parts: Vec<dshd_sdk::api::setup::Part>) {
    for part in &mut parts {
        part.file =
            Path::new(name).iter().chain(part.file.strip_prefix(root).unwrap_or(&part.file)).collect();
    }
    parts::show(&parts);
}

fn show_files(old: &Path, new: &Path, with_lines: bool) -> Result<()> {
    let is_product = |path: &Path| {
        PRODUCTS.iter().any(|name| path.ends_with(name)) && new.join(path).symlink_metadata().is_err()
    };
    let (before, after) = (Listing::of(old, is_product)?.0, Listing::of(new, |_| false)?.0);
    let changed = after.iter().filter(|(path, digest)| before.get(*path) != Some(*digest));
    let changed = changed.map(|(path, _)| (if before.contains_key(path) { "changed" } else { "new" }, path));
    let removed = before.keys().filter(|path| !after.contains_key(*path)).map(|path| ("removed", path));
    let all: Vec<_> = changed.chain(removed).collect();
    let shown = if with_lines { all.len() } else { LISTED_FILES };
    for (change, path) in all.iter().take(shown) {
        say_styled(format_args!("  {change:<8} {}", one_line(&path.to_string_lossy())));
        if with_lines {
            show_lines(&old.join(path), &new.join(path));
        }
    }
    if all.len() > shown {
        say_styled(format_args!("  and {} more, which --diff shows", all.len() - shown));
    }
    Ok(())
}

fn show_lines(old: &Path, new: &Path) {
    let text = |path: &Path| if path.is_file() { fs::read_to_string(path).ok() } else { Some(String::new()) };
    let (Some(old), Some(new)) = (text(old), text(new)) else { return say_styled("    (it is not text)") };
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    for line in safe(&diff.unified_diff().to_string()).lines() {
        let shown = style(format!("    {line}"));
        say_styled(match line.chars().next() {
            Some('+') => shown.green(),
            Some('-') => shown.red(),
            _ => shown,
        });
    }
}

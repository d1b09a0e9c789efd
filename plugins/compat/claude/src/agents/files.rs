//! Finds and reads the agents' files.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use dshd_front_matter::{Document, List};
use dshd_sdk::saved;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    packages::Package,
    report::Report,
    settings::in_any_case,
    sources::{Sources, git_root},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Of the files and folders beneath one `agents` folder.
const MAX_ITEMS: usize = 5000;

pub struct Agent<'a> {
    /// With its plugin's name and its subfolders there, if it is a plugin's.
    pub name: String,
    pub path: PathBuf,
    pub origin: Origin<'a>,
    /// The error says why it cannot be read.
    pub content: Result<Content, String>,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Project(&'a Path),
    Home,
    Package(&'a Package),
}

pub struct Content {
    pub front: Front,
    pub body: String,
    pub unknown: Vec<String>,
}

/// A key that restricts nothing is a text, so that a mistake in it does not cost the agent.
#[derive(Deserialize)]
pub struct Front {
    pub name: Option<String>,
    pub description: Option<String>,
    pub when_to_use: Option<String>,
    pub tools: Option<List>,
    pub allowed_tools: Option<List>,
    pub disallowed_tools: Option<List>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: Option<String>,
    pub max_turns: Option<u32>,
    pub skills: Option<List>,
    pub mcp_servers: Option<Value>,
    pub hooks: Option<Value>,
    pub memory: Option<String>,
    pub background: Option<String>,
    pub isolation: Option<String>,
    pub critical_system_reminder_experimental: Option<String>,
}

impl Agent<'_> {
    pub fn refusal(&self, cause: &str) -> String {
        format!("the agent `{}` of {} is not started: {cause}", self.name, self.path.display())
    }

    pub fn is_trusted(&self, sources: &Sources) -> bool {
        !matches!(self.origin, Origin::Project(_))
            || read_bytes(&self.path).is_ok_and(|bytes| sources.is_trusted(&self.path, &bytes))
    }

    /// A part of it, as the report calls it.
    pub fn part(&self, what: &str) -> String {
        format!("{what} of the agent `{}`", self.name)
    }
}

/// Of those with one name, the nearest project's wins, and then the home's.
pub fn find<'a>(sources: &'a Sources, report: &mut Report) -> Vec<Agent<'a>> {
    find_all(sources, report).0
}

/// Also those that have lost their names to others.
pub fn find_all<'a>(sources: &'a Sources, report: &mut Report) -> (Vec<Agent<'a>>, Vec<Agent<'a>>) {
    let projects = sources.projects.iter().map(|project| (project.join(".claude"), Origin::Project(project)));
    let folders = projects.chain(sources.home.clone().map(|home| (home, Origin::Home)));
    let of_packages = sources
        .packages
        .iter()
        .flat_map(|it| it.agents.iter().map(move |path| (path.clone(), Origin::Package(it))));
    let (mut agents, mut shadowed, mut taken) = (Vec::new(), Vec::new(), HashMap::<String, PathBuf>::new());
    for (root, origin) in
        folders.map(|(dir, origin)| (in_any_case(&dir, "agents"), origin)).chain(of_packages)
    {
        for path in markdown_files(&root, report) {
            let Some(agent) = agent_in(&root, path, origin, report) else { continue };
            if !may_be_read(sources, &agent, report) {
                continue;
            }
            let first = taken.entry(agent.name.to_lowercase()).or_insert_with(|| agent.path.clone());
            if *first == agent.path {
                agents.push(agent);
            } else {
                let why = format_args!("{} has that name, and takes its place", first.display());
                report.left_out(&agent.path, format_args!("the agent `{}`", agent.name), why);
                shadowed.push(agent);
            }
        }
    }
    // A plugin may list a file beside its folder.
    let mut seen = HashSet::new();
    agents.retain(|agent| seen.insert(agent.name.clone()));
    (agents, shadowed)
}

/// This process has no sandbox, and a link may lead to a file that the model may not read. So one that leads
/// elsewhere than to a folder of agents in the repository needs trust.
fn may_be_read(sources: &Sources, agent: &Agent, report: &mut Report) -> bool {
    let (Origin::Project(project), Ok(real)) = (agent.origin, agent.path.canonicalize()) else { return true };
    let is_of_agents =
        |name: &OsStr| [".claude", "agents", ".agents"].iter().any(|it| name.eq_ignore_ascii_case(it));
    if real.strip_prefix(git_root(project)).is_ok_and(|inner| inner.iter().any(is_of_agents)) {
        return true;
    }
    if agent.content.is_ok() {
        report.needs_trust(project, &agent.path);
    }
    let is_trusted = agent.is_trusted(sources);
    if !is_trusted {
        let remedy =
            agent.content.as_ref().err().map_or("it is not trusted; run `dshd trust`", String::as_str);
        report.left_out(
            &agent.path,
            "the file",
            format_args!("it is a link to {}, and {remedy}", real.display()),
        );
    }
    is_trusted
}

/// By level, and then by name. Links are followed, and each folder is read once.
fn markdown_files(root: &Path, report: &mut Report) -> Vec<PathBuf> {
    let mut items = Vec::from_iter(root.symlink_metadata().is_ok().then(|| root.to_owned()));
    let (mut files, mut seen, mut next) = (Vec::new(), HashSet::new(), 0);
    while let Some(path) = items.get(next).cloned() {
        next += 1;
        if next > MAX_ITEMS {
            report.left_out(root, "the rest of the folder", format_args!("it has over {MAX_ITEMS} items"));
            break;
        }
        match fs::read_dir(&path) {
            Ok(inner) if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) => {
                let is_shown = |item: &fs::DirEntry| !item.file_name().as_encoded_bytes().starts_with(b".");
                let mut inner: Vec<_> = inner.flatten().filter(is_shown).map(|item| item.path()).collect();
                inner.sort();
                items.extend(inner);
            }
            Ok(_) => {}
            Err(_) if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) => files.push(path),
            Err(_) if path.is_file() => {}
            Err(error) => report.broken(&path, "the folder", error),
        }
    }
    files
}

/// `None` for a file that is only kept beside the agents.
fn agent_in<'a>(root: &Path, path: PathBuf, origin: Origin<'a>, report: &mut Report) -> Option<Agent<'a>> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let bytes = read_bytes(&path);
    let content = match bytes.as_ref().map_err(String::clone).and_then(|bytes| parse(bytes)) {
        Ok(Some(content)) if content.front.name.is_some() || content.front.description.is_some() => {
            Ok(content)
        }
        Ok(content) if matches!(origin, Origin::Package(_)) && !stem.eq_ignore_ascii_case("readme") => {
            content.map_or_else(|| without_front_matter(bytes.as_deref().unwrap_or_default()), Ok)
        }
        Ok(_) => {
            report.left_out(&path, "the file", "it has no front matter with a `name`, so it is no agent");
            return None;
        }
        Err(cause) => Err(cause),
    };
    let written = match &content {
        Ok(content) => content.front.name.clone(),
        Err(_) => name_line(bytes.as_deref().unwrap_or_default()),
    };
    // A name is typed after `@agent-`, and only a plugin's has a colon.
    let plain =
        |name: &str| Vec::from_iter(name.split([' ', '\t', '\n', ':']).filter(|it| !it.is_empty())).join("-");
    let mut name = plain(written.as_deref().filter(|name| !plain(name).is_empty()).unwrap_or(&stem));
    if let Origin::Package(package) = origin {
        let folders = path.parent().and_then(|parent| parent.strip_prefix(root).ok()).into_iter().flatten();
        let folders: String = folders.map(|folder| plain(&folder.to_string_lossy()) + ":").collect();
        name = format!("{}:{folders}{name}", package.name);
    }
    Some(Agent { name, path, origin, content })
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path).map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    let mut bytes = Vec::new();
    let read = saved::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| error.to_string())? as u64 {
        ..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(format!("it has over {MAX_FILE_BYTES} bytes; make it shorter")),
    }
}

/// `None` if it has no front matter.
pub fn parse(bytes: &[u8]) -> Result<Option<Content>, String> {
    let Document { front, body, unknown } = dshd_front_matter::parse(bytes).map_err(|error| error.message)?;
    Ok(front.map(|front| Content { front, body, unknown }))
}

fn without_front_matter(bytes: &[u8]) -> Result<Content, String> {
    let text = String::from_utf8_lossy(bytes);
    let content = parse(format!("---\n---\n{}", text.trim_start_matches('\u{feff}')).as_bytes())?;
    content.ok_or_else(|| "it cannot be read".into())
}

/// The name in a file that is broken elsewhere.
fn name_line(bytes: &[u8]) -> Option<String> {
    String::from_utf8_lossy(bytes).lines().find_map(|line| {
        let (_, name) = line.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case("name"))?;
        Some(name.split(" #").next()?.trim().trim_matches(['"', '\'']).to_owned())
    })
}

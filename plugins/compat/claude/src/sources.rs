//! Where a session's set-up is: the home, the project and the plugins. Their settings are read here, once.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_sdk::{
    api::{
        jsonc,
        setup::{SkillSource, Survey},
        trust::TrustedSnapshot,
    },
    saved,
};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::{
    Config,
    packages::{self, Package},
    report::Report,
};

const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Settings that have one of these words may restrict something.
const GUARD_WORDS: [&str; 6] =
    ["deny", "\"ask\"", "pretooluse", "permissionrequest", "userpromptsubmit", "sandbox"];

pub struct Sources {
    pub config: Arc<Config>,
    pub env: IndexMap<String, String>,
    pub is_subagent: bool,
    /// Absent for a remote session.
    pub cwd: Option<PathBuf>,
    pub user_home: PathBuf,
    pub dshd_home: PathBuf,
    /// `~/.claude`, if the user follows it.
    pub home: Option<PathBuf>,
    /// The directories that have a `.claude`, from the session's up to the root of its repository.
    pub projects: Vec<PathBuf>,
    pub trusted: Option<TrustedSnapshot>,
    /// The home's, the project's, then its local ones. Where they differ, the later one holds.
    pub settings: Vec<SettingsFile>,
    pub packages: Vec<Package>,
}

pub struct SettingsFile {
    /// Where the user edits it.
    pub path: PathBuf,
    /// Where it was read, which is in the snapshot for a project's file that is trusted.
    pub read_from: PathBuf,
    /// Absent for the home's.
    pub project: Option<PathBuf>,
    /// If not, only what restricts counts.
    pub is_trusted: bool,
    /// It is the present version of a file whose trusted version is in the list too.
    pub is_edit: bool,
    pub keys: Map<String, Value>,
}

impl Sources {
    pub fn read(config: Arc<Config>, dshd_home: &Path, survey: Survey, report: &mut Report) -> Self {
        let Survey { cwd, env, trusted, is_subagent } = survey;
        let variable = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_home = variable("HOME").or_else(std::env::home_dir).unwrap_or_default();
        let home = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| user_home.join(".claude"));
        let projects = cwd.as_deref().map(|cwd| projects(cwd, &[&home, &user_home.join(".claude")]));
        let mut sources = Self {
            home: (config.home == Some(true)).then_some(home),
            config,
            env,
            is_subagent,
            cwd,
            user_home,
            dshd_home: dshd_home.into(),
            projects: projects.unwrap_or_default(),
            trusted,
            settings: Vec::new(),
            packages: Vec::new(),
        };
        sources.read_settings(report);
        sources.packages = packages::find(&sources, report);
        sources
    }

    /// Whether a file of the project has the content that the user has trusted.
    pub fn is_trusted(&self, file: &Path, content: &[u8]) -> bool {
        self.trusted_copy(file).is_some_and(|copy| fs::read(copy).is_ok_and(|trusted| trusted == content))
    }

    /// Where the snapshot would have a file of the project.
    pub fn trusted_copy(&self, file: &Path) -> Option<PathBuf> {
        let TrustedSnapshot { workspace, path } = self.trusted.as_ref()?;
        Some(path.join(file.strip_prefix(workspace).ok()?))
    }

    fn read_settings(&mut self, report: &mut Report) {
        if let Some(path) = self.home.as_ref().map(|home| home.join("settings.json")) {
            self.settings.extend(SettingsFile::read(&path, &path, report));
        }
        let workspace = self.trusted.as_ref().map(|trusted| trusted.workspace.clone());
        let others = self.projects.iter().rev().filter(|project| Some(*project) != workspace.as_ref());
        for project in workspace.iter().chain(others) {
            for path in PROJECT_SETTINGS.map(|name| project.join(name)) {
                let copy = self.trusted_copy(&path).filter(|_| Some(project) == workspace.as_ref());
                let copy = copy.filter(|copy| copy.exists());
                let of_project = |file| SettingsFile { project: Some(project.clone()), ..file };
                let trusted = copy.as_ref().and_then(|copy| SettingsFile::read(&path, copy, report));
                self.settings.extend(trusted.map(of_project));
                if copy.as_ref().is_none_or(|copy| fs::read(copy).ok() != fs::read(&path).ok()) {
                    let untrusted =
                        |file| SettingsFile { is_trusted: false, is_edit: copy.is_some(), ..file };
                    self.settings
                        .extend(SettingsFile::read(&path, &path, report).map(of_project).map(untrusted));
                }
            }
        }
    }
}

impl SettingsFile {
    fn read(path: &Path, read_from: &Path, report: &mut Report) -> Option<Self> {
        let keys = match saved::open(read_from).and_then(io::read_to_string) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return None;
            }
            Err(error) => Err((error.to_string(), true)),
            Ok(text) if text.trim_start_matches('\u{feff}').trim().is_empty() => Ok(Map::new()),
            Ok(text) => jsonc::parse(&text).map_err(|error| {
                let text = text.to_lowercase();
                (error.message, GUARD_WORDS.iter().any(|word| text.contains(word)))
            }),
        };
        match keys {
            Ok(keys) => {
                let (path, read_from) = (path.into(), read_from.into());
                return Some(Self { path, read_from, project: None, is_trusted: true, is_edit: false, keys });
            }
            Err((cause, true)) => report.broken_guard(path, "the file", cause),
            Err((cause, false)) => report.broken(path, "the file", cause),
        }
        None
    }
}

fn projects(cwd: &Path, homes: &[&Path]) -> Vec<PathBuf> {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    let homes: Vec<_> = homes.iter().filter_map(|home| home.canonicalize().ok()).collect();
    let root = cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
    let is_project = |dir: &&Path| dir.join(".claude").canonicalize().is_ok_and(|it| !homes.contains(&it));
    cwd.ancestors().take_while(|dir| dir.starts_with(root)).filter(is_project).map(Into::into).collect()
}

/// `instructions` and `skills` read these themselves, as they do a project's.
pub fn add_text_files(sources: &Sources, report: &mut Report) {
    let additions = report.additions();
    if let Some(home) = &sources.home {
        let existing = |name: &str| Some(home.join(name)).filter(|path| path.symlink_metadata().is_ok());
        additions.instructions.extend(["CLAUDE.md", "rules"].into_iter().filter_map(existing));
        for (name, is_commands) in [("skills", false), ("commands", true)] {
            let source = |path| SkillSource { path, is_commands, ..SkillSource::default() };
            additions.skills.extend(existing(name).map(source));
        }
    }
    for package in &sources.packages {
        let skills = package.skills.iter().map(|path| (path, false));
        additions.skills.extend(skills.chain(package.commands.iter().map(|path| (path, true))).map(
            |(path, is_commands)| SkillSource {
                path: path.clone(),
                is_commands,
                namespace: Some(package.name.clone()),
                variables: package.variables.clone(),
            },
        ));
    }
}

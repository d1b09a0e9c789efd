//! Where a session's set-up is: the home, the project and the plugins. Their settings are read here, once.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_sdk::api::{setup::Survey, trust::TrustedSnapshot};
use indexmap::IndexMap;

pub use crate::settings::SettingsFile;
use crate::{
    Config,
    file::{MAX_SETTINGS_MIB, read_text},
    packages::{self, Package},
    report::Report,
    settings::in_any_case,
};

const PROJECT_SETTINGS: [&str; 2] = ["settings.json", "settings.local.json"];

pub struct Sources {
    pub config: Arc<Config>,
    pub env: IndexMap<String, String>,
    pub is_subagent: bool,
    /// The agent that the session was started as.
    pub agent_type: Option<String>,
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

impl Sources {
    pub fn read(
        config: Arc<Config>,
        dshd_home: &Path,
        survey: Survey,
        follows_home: bool,
        report: &mut Report,
    ) -> Self {
        let Survey { cwd, env, trusted, is_subagent, agent_type } = survey;
        let (user_home, home) = homes(&env);
        let projects = cwd.as_deref().map(|cwd| projects(cwd, &[&home, &user_home.join(".claude")]));
        let mut sources = Self {
            home: follows_home.then_some(home),
            config,
            env,
            is_subagent,
            agent_type,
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

    /// What `CLAUDE_PROJECT_DIR` is: the trusted workspace, or the nearest project, or the session's directory.
    pub fn project_dir(&self) -> Option<&Path> {
        let trusted = self.trusted.as_ref().map(|trusted| &trusted.workspace);
        trusted.or(self.projects.first()).or(self.cwd.as_ref()).map(AsRef::as_ref)
    }

    /// Whether a file of the project has the content that the user has trusted.
    pub fn is_trusted(&self, file: &Path, content: &[u8]) -> bool {
        self.trusted_copy(file).is_some_and(|copy| fs::read(copy).is_ok_and(|trusted| trusted == content))
    }

    pub fn is_user_home(&self, dir: &Path) -> bool {
        dir.canonicalize().is_ok_and(|dir| self.user_home.canonicalize().is_ok_and(|home| home == dir))
    }

    /// Where the snapshot would have a file of the project.
    pub fn trusted_copy(&self, file: &Path) -> Option<PathBuf> {
        let TrustedSnapshot { workspace, path } = self.trusted.as_ref()?;
        Some(path.join(file.strip_prefix(workspace).ok()?))
    }

    fn read_settings(&mut self, report: &mut Report) {
        if let Some(path) = self.home.as_ref().map(|home| in_any_case(home, "settings.json")) {
            self.settings.extend(SettingsFile::read(&path, &path, report));
        }
        if self.home.is_some() && self.cwd.as_deref().is_some_and(|cwd| self.is_user_home(cwd)) {
            // Claude Code takes the home directory for a project. Here it cannot be trusted as one.
            let path = in_any_case(&self.user_home.join(".claude"), "settings.local.json");
            let project = Some(self.user_home.clone());
            let file = SettingsFile::read(&path, &path, report);
            self.settings.extend(file.map(|file| SettingsFile { project, is_trusted: false, ..file }));
        }
        let workspace = self.trusted.as_ref().map(|trusted| trusted.workspace.clone());
        let others = self.projects.iter().rev().filter(|project| Some(*project) != workspace.as_ref());
        for project in workspace.iter().chain(others) {
            for path in PROJECT_SETTINGS.map(|name| in_any_case(&project.join(".claude"), name)) {
                report.needs_trust(project, &path);
                let copy = self.trusted_copy(&path).filter(|_| Some(project) == workspace.as_ref());
                let copy = copy.filter(|copy| copy.exists());
                let of_project = |file| SettingsFile { project: Some(project.clone()), ..file };
                let trusted = copy.as_ref().and_then(|copy| SettingsFile::read(&path, copy, report));
                self.settings.extend(trusted.map(of_project));
                let text = |path: &Path| read_text(path, MAX_SETTINGS_MIB).ok();
                if copy.as_ref().is_none_or(|copy| text(copy) != text(&path)) {
                    let untrusted =
                        |file| SettingsFile { is_trusted: false, is_edit: copy.is_some(), ..file };
                    self.settings
                        .extend(SettingsFile::read(&path, &path, report).map(of_project).map(untrusted));
                }
            }
        }
    }
}

/// The root of the repository that a directory is in, or else the directory.
pub fn git_root(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir)
}

pub fn up_to_git_root(dir: &Path) -> impl Iterator<Item = &Path> {
    let root = git_root(dir);
    dir.ancestors().take_while(move |dir| dir.starts_with(root))
}

fn projects(cwd: &Path, homes: &[&Path]) -> Vec<PathBuf> {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    let homes: Vec<_> = homes.iter().filter_map(|home| home.canonicalize().ok()).collect();
    let is_project = |dir: &&Path| dir.join(".claude").canonicalize().is_ok_and(|it| !homes.contains(&it));
    up_to_git_root(&cwd).filter(is_project).map(Into::into).collect()
}

/// The user's home directory, and Claude Code's folder in it.
pub fn homes(env: &IndexMap<String, String>) -> (PathBuf, PathBuf) {
    let variable = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = variable("HOME").or_else(std::env::home_dir).unwrap_or_default();
    let claude = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| user.join(".claude"));
    (user, claude)
}

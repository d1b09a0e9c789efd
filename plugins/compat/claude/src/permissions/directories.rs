//! What the agent may change outside the workspace, and the settings that it may not.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use dshd_matching::Rule;
use dshd_path_patterns::{escape, fixed_part};

use super::{Key, Settings, paths::Files, protect, rule::for_tool};
use crate::sources::SettingsFile;

/// An `Edit` rule makes nothing in these writable.
const SYSTEM: [&str; 12] =
    ["/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr", "/var"];

/// Besides `permissions`, these restrict with no trust.
const RESTRICTING_SETTINGS: [&str; 7] = [
    "sandbox",
    "ignorePatterns",
    "agent",
    "skillOverrides",
    "disableSkillShellExecution",
    "deniedMcpServers",
    "allowedHttpHookUrls",
];

const ASKS: &str = "you are asked before a change outside the workspace";

impl<'a> Settings<'a> {
    pub(super) fn add_directories(&mut self, key: &Key<'a>) {
        for written in self.strings(key, false) {
            let start = key.file.project.as_deref().or(self.sources.cwd.as_deref());
            if let Some(path) = self.make_writable(key, written, start) {
                self.directories.push(path);
            }
        }
    }

    /// Gives the path if the agent may now change it.
    pub(super) fn make_writable(&mut self, key: &Key, written: &str, start: Option<&Path>) -> Option<String> {
        let (file, what) = (&key.file.path, format!("`{written}` in `{}`", key.name));
        let path = self.absolute(written.trim_end_matches("/**"), start);
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if self.is_known(key, Some(written)) {
            return None;
        } else if !key.file.is_trusted {
            self.report.untrusted(file, what);
        } else if self.sources.cwd.is_none() {
            self.report.left_out(file, what, "the session is on another machine; use `--add-dir`");
        } else if self.sources.user_home.starts_with(&real) {
            self.report.changed(
                file,
                what,
                format_args!("it holds all of your home, so {ASKS}; `--add-dir` allows it"),
            );
        } else if !real.exists() {
            self.report.left_out(file, what, "there is no such path, and it takes no wildcard");
        } else {
            match real.strip_prefix(&self.sources.user_home).is_ok_and(has_dot_name) {
                true => self.report.changed(
                    file,
                    what,
                    "it is writable unless the sandbox hides it, as it does logins",
                ),
                false => self.report.honoured(file, what),
            }
            // Not the real path: the world does not follow a link that a command could have made.
            let path = path.to_string_lossy().into_owned();
            self.report.additions().writable.push(path.clone());
            return Some(path);
        }
        None
    }

    /// For an `allow` rule. It says how the rule is changed, if it is.
    pub(super) fn allow_edits(&mut self, files: &Files) -> Option<&'static str> {
        let (pattern, Some(cwd)) = (&files.patterns[0], self.sources.cwd.as_deref()) else { return None };
        let fixed = fixed_part(pattern);
        let path = self.absolute(&fixed, Some(cwd));
        if pattern.starts_with('!')
            || path.starts_with(self.sources.project_dir().unwrap_or(cwd))
            || path.starts_with(cwd)
        {
            return None;
        }
        let (home, real) = (&self.sources.user_home, path.canonicalize().ok());
        let is_ordinary = |real: PathBuf| {
            let inner = real.strip_prefix(home).unwrap_or(&real);
            // Claude Code asks about many files whose names start with a dot, whatever a rule says.
            !home.starts_with(&real)
                && !has_dot_name(inner)
                && !SYSTEM.iter().any(|dir| inner.starts_with(dir))
        };
        if pattern.trim_end_matches("/**").trim_end_matches('/') != escape(&fixed)
            || !real.is_some_and(is_ordinary)
        {
            return Some(ASKS);
        }
        self.report.additions().writable.push(path.to_string_lossy().into_owned());
        Some("that path is writable in the sandbox, for commands too")
    }

    /// The agent must not lift its own restrictions, nor write what is followed with no `dshd trust`.
    pub(super) fn protect_own_files(&mut self) {
        if let Some(home) = self.sources.home.as_ref().filter(|_| self.sources.cwd.is_some()) {
            // A link may lead into a repository of dot files, which may be the workspace.
            let entries = fs::read_dir(home).into_iter().flatten().flatten();
            let mut paths: Vec<_> =
                entries.map(|entry| entry.path()).filter(|path| path.is_symlink()).collect();
            paths.sort();
            paths.push(home.clone());
            self.report
                .additions()
                .read_only
                .extend(paths.iter().map(|path| path.to_string_lossy().into_owned()));
        }
        // The trusted version of a file stays in force whatever becomes of the file.
        let restricting: Vec<_> =
            self.sources.settings.iter().filter(|it| self.adds_restriction(it)).collect();
        for file in restricting {
            protect(&file.path, self.report);
            // The permission `full` has no sandbox.
            self.ask.push(Rule {
                writes: vec![escape(&file.path.to_string_lossy())],
                reason: Some(format!(
                    "{} restricts the agent, and a change counts at once.",
                    file.path.display()
                )),
                ..for_tool("*")
            });
        }
    }

    /// Whether it is not trusted, and restricts in another way than its trusted version.
    fn adds_restriction(&self, file: &'a SettingsFile) -> bool {
        let allows = |name: &str| ["allow", "additionaldirectories"].contains(&&*name.to_lowercase());
        let permissions = file.keys.get("permissions").and_then(|it| it.as_object()).into_iter().flatten();
        let inner = permissions.filter(|(name, _)| !allows(name));
        let inner = inner.map(|(name, value)| Key { file, name: format!("permissions.{name}"), value });
        let others = RESTRICTING_SETTINGS
            .iter()
            .filter_map(|name| Some(Key { file, name: (*name).to_owned(), value: file.keys.get(*name)? }));
        let is_filled = |key: &Key| key.value.as_array().is_none_or(|items| !items.is_empty());
        !file.is_trusted && inner.chain(others).any(|key| is_filled(&key) && !self.is_known(&key, None))
    }

    /// With no `..`, and no look at the disk. `//` is the root, as in a rule.
    pub(super) fn absolute(&self, written: &str, start: Option<&Path>) -> PathBuf {
        let in_home =
            ["~", "$HOME", "${HOME}"].iter().find_map(|home| Path::new(written).strip_prefix(home).ok());
        let path = match in_home {
            Some(inner) => self.sources.user_home.join(inner),
            None => start.unwrap_or(Path::new("/")).join(written),
        };
        let mut absolute = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir { _ = absolute.pop() } else { absolute.push(part) }
        }
        absolute
    }
}

fn has_dot_name(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}

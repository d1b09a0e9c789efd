//! Claude Code's plugins. They are called packages here, to tell them from dshd's own.
//!
//! What is public is for `dshd plugin`, which fetches and stores them with `dshd-packages`.

mod found;
mod json;
mod lsp;
mod manifest;
mod marketplace;
mod options;
mod preview;
mod settings;

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_sdk::api::setup::Translation;
pub use found::{Dependency, Found, Keeper, claude_home, has_manifest, has_parts, installed};
use indexmap::IndexMap;
pub(crate) use lsp::add_own_servers;
pub use marketplace::{Listed, Marketplace, Place, of_claude_code};
pub use options::Setting;
pub use preview::{Preview, preview};
use serde::Deserialize;
use serde_json::Value;

use crate::{report::Report, sources::Sources};

/// An enabled plugin. The user has installed it, so all of it is trusted.
#[derive(Default)]
pub struct Package {
    pub name: String,
    pub root: PathBuf,
    /// What `${NAME}` stands for in its files, such as `CLAUDE_PLUGIN_ROOT`. Its programs get them too.
    pub variables: IndexMap<String, String>,
    /// Further variables for its programs. They must reach no text that a model or a person reads.
    pub secrets: IndexMap<String, String>,
    /// Each is a folder or a file.
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    pub output_styles: Vec<PathBuf>,
    /// Each is an object of hooks by event, with the file that has it.
    pub hooks: Vec<(PathBuf, Value)>,
    /// Each is an object of servers by name, with the file that has it.
    pub mcp_servers: Vec<(PathBuf, Value)>,
    pub lsp_servers: Vec<(PathBuf, Value)>,
    /// A folder of programs for the `PATH`.
    pub bin: Option<PathBuf>,
}

pub(crate) fn find(sources: &Sources, report: &mut Report) -> Vec<Package> {
    let all = found::all(sources, report);
    let mut packages: Vec<Package> = Vec::new();
    for found in all.iter().filter(|found| found.is_enabled) {
        report.honoured(&found.root, format_args!("the plugin `{}`", found.id()));
        for dependency in found.dependencies() {
            if let Some(problem) = dependency.problem(&all) {
                // It stays in force, since it may hold guards.
                let what = format!("the dependency of `{}` on `{}`", found.name, dependency.name);
                report.broken(&found.root, what, problem);
            }
        }
        let mut package = manifest::read(found, report);
        // Two plugins under one name would hide each other's skills and servers.
        if all
            .iter()
            .map(|it| &it.name)
            .chain(packages.iter().map(|it| &it.name))
            .any(|it| *it == package.name)
        {
            package.name.clone_from(&found.name);
        }
        options::apply(found, &mut package, report);
        // A hook cannot make it, since the folder above is not writable in the sandbox.
        let is_only_offered = sources.home.is_some() && sources.config.home.is_none();
        if package.has_programs()
            && !is_only_offered
            && let Err(error) = fs::create_dir_all(&found.data)
        {
            report.broken(&found.data, format_args!("the data folder of `{}`", found.name), error);
        }
        packages.push(package);
    }
    packages
}

/// The parts that only plugins have. It must come after the translator of `env`, which may set the `PATH`.
pub(crate) fn translate(sources: &Sources, report: &mut Report) {
    lsp::translate(sources, report);
    for package in &sources.packages {
        add_programs(sources, package, report);
        package
            .output_styles
            .iter()
            .flat_map(|path| markdown(path))
            .for_each(|file| add_style(&file, report));
        protect(sources, package, report);
    }
}

/// The model must not be able to change what runs unasked. The sandbox protects dshd's own folder already.
fn protect(sources: &Sources, package: &Package, report: &mut Report) {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let root = real(&package.root);
    if root.starts_with(real(&sources.dshd_home.join("packages"))) {
        return;
    }
    let cache = sources.home.as_ref().map(|home| real(&home.join("plugins/cache")));
    let folder =
        cache.as_ref().filter(|cache| root.starts_with(cache)).unwrap_or(&root).display().to_string();
    if !report.additions().read_only.contains(&folder) {
        report.additions().read_only.push(folder);
    }
    if sources.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(&root) || root.starts_with(cwd)) {
        let how = "the agent changes it only with your approval, since all of a plugin is trusted";
        report.changed(&package.root, format_args!("the folder of `{}`", package.name), how);
    }
}

/// A server's address or arguments may hold the value of a secret option, and a part may quote them.
pub(crate) fn hide_secrets(sources: &Sources, mut translation: Translation) -> Translation {
    let secrets = sources.packages.iter().flat_map(|package| package.secrets.values());
    for secret in secrets.filter(|secret| !secret.is_empty()) {
        for part in &mut translation.parts {
            for text in std::iter::once(&mut part.what).chain(&mut part.reason) {
                *text = text.replace(secret, "***");
            }
        }
    }
    translation
}

impl Package {
    fn has_programs(&self) -> bool {
        let configs = [&self.hooks, &self.mcp_servers, &self.lsp_servers];
        self.bin.is_some() || configs.iter().any(|files| !files.is_empty())
    }
}

fn add_programs(sources: &Sources, package: &Package, report: &mut Report) {
    let Some(bin) = &package.bin else { return };
    let (what, folder) = (format!("the programs of `{}`", package.name), bin.display().to_string());
    let path = report.additions().env.get("PATH").or(sources.env.get("PATH")).cloned();
    if sources.cwd.is_none() {
        report.left_out(bin, what, "the session's commands run on another machine");
    } else if folder.contains(':') {
        report.left_out(bin, what, "a folder with `:` in its path cannot be on the PATH");
    } else {
        // It comes last, so that a rule which allows `git` does not allow a plugin's program of that name.
        let path =
            path.filter(|path| !path.is_empty()).unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        report.additions().env.insert("PATH".into(), format!("{path}:{folder}"));
        // A project's `PATH` takes the place of that one in the sandbox.
        if let Some(path) = report.additions().confined_env.get_mut("PATH") {
            *path = format!("{path}:{folder}");
        }
        report.honoured(bin, what);
    }
}

#[derive(Deserialize)]
struct Style {
    force_for_plugin: Option<bool>,
}

fn add_style(file: &Path, report: &mut Report) {
    let what = format!("the output style `{}`", file.file_stem().unwrap_or_default().display());
    match fs::read(file).map_err(Into::into).and_then(|bytes| dshd_front_matter::parse::<Style>(&bytes)) {
        Ok(style) if style.front.as_ref().is_some_and(|it| it.force_for_plugin == Some(true)) => {
            report.additions().instructions.push(file.to_owned());
            report.changed(file, what, "it is added to your instructions, and replaces none of the prompt");
        }
        Ok(_) if file.parent().is_some_and(|folder| folder.ends_with("output-styles")) => {
            report.honoured(file, format_args!("{what}, which the setting `outputStyle` can choose"));
        }
        Ok(_) => report.left_out(file, what, "the setting `outputStyle` finds only those in `output-styles`"),
        Err(error) => report.broken(file, what, error),
    }
}

/// The file itself, or the Markdown files beneath a folder, each once, also if links lead in a circle.
fn markdown(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    let (mut files, mut waiting) = (Vec::new(), vec![path.to_owned()]);
    let mut seen = std::collections::HashSet::new();
    while let Some(path) = waiting.pop() {
        if path.is_dir() && path.canonicalize().is_ok_and(|real| seen.insert(real)) {
            waiting.extend(json::items(&path).into_iter().rev());
        } else if path.is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) {
            files.push(path);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use dshd_sdk::api::setup::Survey;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_linked_plugin_gives_programs_a_style_and_language_servers_and_is_protected() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let server = json!({
            "command": "${CLAUDE_PLUGIN_ROOT}/serve",
            "args": ["${MODE:-plain}"],
            "extensionToLanguage": {".w": "words"},
        });
        for (path, text) in [
            ("kit/bin/tidy", ""),
            ("kit/output-styles/brief.md", "---\nforce-for-plugin: true\n---\nBe brief."),
            ("kit/.lsp.json", &json!({"words": server, "half": {"command": "a"}}).to_string()),
            ("home/packages/.keep", ""),
        ] {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), text).unwrap();
        }
        let root = top.join("home/packages/kit");
        std::os::unix::fs::symlink(top.join("kit"), &root).unwrap();
        let env = [("HOME".to_owned(), top.display().to_string()), ("PATH".to_owned(), "/bin".to_owned())];
        let survey = Survey { cwd: Some(top.join("work")), env: env.into(), ..Survey::default() };
        let Translation { entries, additions, parts, .. } =
            crate::translate(&Arc::default(), &top.join("home"), survey, false);

        assert_eq!(additions.env["PATH"], format!("/bin:{}/bin", root.display()));
        assert_eq!(additions.instructions, [root.join("output-styles/brief.md")]);
        assert_eq!(additions.read_only, [top.join("kit").display().to_string()]);
        let servers = &entries["claude-lsp"].config["servers"];
        assert_eq!(json::pairs(servers).map(|(name, _)| name.as_str()).collect::<Vec<_>>(), ["kit:words"]);
        assert_eq!(servers["kit:words"]["command"], json!([root.join("serve"), "plain"]));
        assert_eq!(servers["kit:words"]["languages"], json!({"w": "words"}));
        assert!(parts.iter().any(|part| part.reason.as_deref() == Some("it has no `extensionToLanguage`")));
    }
}

//! An agent's system prompt: its body, its skills and its memory.

use std::path::PathBuf;

use dshd_front_matter::{Document, List};
use serde::Deserialize;

use super::files::{Agent, Content, Origin, read_bytes};
use crate::sources::git_root;
use crate::{packages::Package, report::Report, settings::in_any_case, sources::Sources};

pub struct Skill<'a> {
    name: String,
    /// Absent if it is not in one of Claude Code's folders.
    file: Option<(PathBuf, Option<&'a Package>)>,
}

#[derive(Deserialize)]
struct SkillFront {
    disable_model_invocation: Option<bool>,
}

pub fn text(agent: &Agent, content: &Content, skills: &[Skill], memory: Option<String>) -> String {
    let package = if let Origin::Package(package) = agent.origin { Some(package) } else { None };
    let skills = skills.iter().map(|Skill { name, file }| {
        let loaded = file.as_ref().and_then(|(path, package)| {
            let folder = path.parent()?.to_string_lossy();
            let body = filled(&skill_body(path).ok()?, *package).replace("${CLAUDE_SKILL_DIR}", &folder);
            Some(format!("Follow the skill `{name}`. Its files are in {folder}.\n\n{body}"))
        });
        loaded.unwrap_or_else(|| format!("If you can, first load the skill `{name}` with the skill tool."))
    });
    let reminder = content.front.critical_system_reminder_experimental.clone();
    let parts = [filled(&content.body, package)].into_iter().chain(skills).chain(memory).chain(reminder);
    parts.collect::<Vec<_>>().join("\n\n")
}

fn filled(text: &str, package: Option<&Package>) -> String {
    let variables = package.into_iter().flat_map(|package| &package.variables);
    variables.fold(text.trim().to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

/// A link could lead to any file, so only one that starts as a skill does is taken.
fn skill_body(path: &std::path::Path) -> Result<String, String> {
    match dshd_front_matter::parse(&read_bytes(path)?).map_err(|error| error.message)? {
        Document { front: None, .. } => Err("its file has no front matter".into()),
        Document { front: Some(SkillFront { disable_model_invocation: Some(true) }), .. } => {
            Err("only you can start that skill".into())
        }
        Document { body, .. } => Ok(body),
    }
}

pub fn find_skills<'a>(
    sources: &'a Sources,
    agent: &Agent<'a>,
    names: Option<&List>,
    report: &mut Report,
) -> Vec<Skill<'a>> {
    let mut skills = Vec::new();
    for name in names.map(List::words).unwrap_or_default() {
        let (what, file) = (agent.part(&format!("the skill `{name}`")), find_skill(sources, agent, &name));
        match file.as_ref().map(|(path, _)| skill_body(path)) {
            Some(Ok(_)) => {}
            Some(Err(cause)) => {
                report.left_out(&agent.path, what, cause);
                continue;
            }
            None => report.changed(
                &agent.path,
                what,
                "no skill's folder has that file itself, so the agent is told to load it",
            ),
        }
        skills.push(Skill { name, file });
    }
    skills
}

fn find_skill<'a>(
    sources: &'a Sources,
    agent: &Agent<'a>,
    name: &str,
) -> Option<(PathBuf, Option<&'a Package>)> {
    let (package, name) = match (name.split_once(':'), agent.origin) {
        (Some((package, name)), _) => (Some(sources.packages.iter().find(|it| it.name == package)?), name),
        (None, Origin::Package(package)) => (Some(package), name),
        (None, _) => (None, name),
    };
    let of_package =
        package.into_iter().flat_map(|it| it.skills.iter().map(move |path| (path.clone(), package)));
    let own = sources.projects.iter().map(|project| project.join(".claude")).chain(sources.home.clone());
    let mut files = of_package.chain(own.map(|dir| (dir.join("skills"), None))).map(|(folder, package)| {
        let folder = if folder.ends_with(name) { folder } else { in_any_case(&folder, name) };
        (in_any_case(&folder, "SKILL.md"), package)
    });
    let found = files.find(|(path, _)| !name.contains('/') && name != ".." && path.is_file());
    found.filter(|(path, _)| stays_a_skill(sources, path))
}

/// A project's link may lead to a file that the model may not read. The skill tool reads it in the sandbox.
fn stays_a_skill(sources: &Sources, path: &std::path::Path) -> bool {
    let mut projects = sources.projects.iter().filter(|project| path.starts_with(project.join(".claude")));
    projects.all(|project| {
        path.canonicalize().is_ok_and(|real| {
            real.starts_with(git_root(project))
                && real.file_name().is_some_and(|it| it.eq_ignore_ascii_case("SKILL.md"))
        })
    })
}

/// The agent reads its notes with its tools, so the sandbox and the rules decide what it gets.
pub fn memory(sources: &Sources, agent: &Agent, scope: &str, report: &mut Report) -> Option<String> {
    let what = agent.part("`memory`");
    let in_project = |name: &str| Some(sources.project_dir()?.join(".claude").join(name));
    let folder = match scope {
        "user" => {
            Some(crate::sources::homes(&sources.env).1.join("agent-memory")).filter(|_| sources.cwd.is_some())
        }
        "project" => in_project("agent-memory"),
        _ => in_project("agent-memory-local"),
    };
    let Some(folder) = folder.map(|folder| folder.join(agent.name.replace([':', '/', '.'], "-"))) else {
        report.left_out(&agent.path, what, "the session's files are on another machine");
        return None;
    };
    let approval = if scope == "user" { ", and changes it only with your approval" } else { "" };
    report.changed(&agent.path, what, format_args!("the agent reads MEMORY.md by itself{approval}"));
    Some(format!(
        "Your memory is the folder {}, which you keep from one task to the next. First read MEMORY.md there, if it \
        exists. Before you answer, add what will help next time. Keep that file under 200 lines, and put details \
        in other files beside it.",
        folder.display()
    ))
}

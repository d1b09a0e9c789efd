//! A session's skills, and the names by which they are started.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use dshd_sdk::{
    Error, Result,
    api::{
        setup::{Part, PartStatus},
        skills::{SkillSettings, SkillVisibility},
    },
};
use indexmap::IndexMap;

use crate::{
    disk::file_name,
    parse::Parsed,
    walk::{File, Holds, is_skill_file},
};

/// A folder of skills or commands.
pub struct Root {
    pub path: PathBuf,
    pub holds: Holds,
    pub owner: Owner,
    pub variables: IndexMap<String, String>,
    /// A skill's folder gives its name, and `name` only a further one.
    pub names_by_folder: bool,
}

#[derive(PartialEq)]
pub enum Owner {
    /// The directory that has the folder. `below` is the way to it from the session's, if it is beneath that.
    Project {
        directory: PathBuf,
        below: Option<String>,
    },
    User,
    Package(String),
}

pub struct Skill {
    pub name: String,
    pub parsed: Rc<Parsed>,
    /// Absent for one that a plugin contributes.
    pub place: Option<Place>,
    pub visibility: SkillVisibility,
}

pub struct Place {
    pub root: Rc<Root>,
    pub file: File,
    /// The user wrote or installed it, so it needs no trust.
    pub is_users: bool,
}

#[derive(Default)]
pub struct Catalog {
    /// By name, in the order of their precedence.
    pub skills: IndexMap<String, Skill>,
    /// By each name in lower case, the positions of the skills that also answer to it.
    aliases: HashMap<String, Vec<usize>>,
    /// What is left out or renamed. A session is told of these.
    pub problems: Vec<Part>,
    /// What only `dshd doctor` lists.
    pub remarks: Vec<Part>,
    /// The files that have the name and the text of an earlier skill.
    pub copies: Vec<Part>,
    pub settings: SkillSettings,
    /// The nearest directory that has skills, or else the session's.
    pub project: PathBuf,
}

impl Skill {
    pub fn is_for_model(&self) -> bool {
        !self.parsed.is_user_only && self.visibility < SkillVisibility::UserOnly
    }

    pub fn is_for_user(&self) -> bool {
        !self.parsed.is_model_only && self.visibility != SkillVisibility::Off
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.place.as_ref().map(|place| &place.root.owner)
    }

    pub fn path(&self) -> &Path {
        self.place.as_ref().map_or(Path::new(""), |place| &place.file.path)
    }

    pub fn is_command(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.file.is_command)
    }

    /// Such as ``the skill `deploy` ``.
    pub fn what(&self) -> String {
        format!("the {} `{}`", if self.is_command() { "command" } else { "skill" }, self.name)
    }

    pub fn description(&self) -> String {
        match self.owner() {
            Some(Owner::Project { below: Some(below), .. }) => {
                format!("(For work in {below}) {}", self.parsed.description)
            }
            _ => self.parsed.description.clone(),
        }
    }

    /// A name that no built-in command has.
    pub fn long_name(&self) -> String {
        match self.owner() {
            Some(Owner::Package(_)) => format!("plugin:{}", self.name),
            _ if self.name.starts_with(self.prefix()) => self.name.clone(),
            _ => format!("{}{}", self.prefix(), self.name),
        }
    }

    fn prefix(&self) -> &'static str {
        match self.owner() {
            Some(Owner::Project { .. }) => "project:",
            Some(Owner::User) => "user:",
            Some(Owner::Package(_)) | None => "plugin:",
        }
    }

    pub fn part(&self, what: impl Into<String>, status: PartStatus, reason: Option<String>) -> Part {
        Part { file: self.path().to_owned(), what: what.into(), status, reason }
    }
}

impl Place {
    /// The names that it takes the first free one of, and then those that only lead to it.
    fn names(&self, parsed: &Parsed) -> (Vec<String>, Vec<String>) {
        let Self { root, file, .. } = self;
        let stem = typable(&file.stem);
        let within = |name: &str| file.group.iter().rfold(name.to_owned(), |it, up| typable(up) + ":" + &it);
        let given = parsed.name.as_deref().filter(|_| !file.is_command).map_or_else(|| stem.clone(), typable);
        let mut names = match root.names_by_folder {
            _ if file.is_command => vec![within(&stem)],
            true => vec![stem.clone(), within(&stem)],
            false => vec![given.clone(), stem.clone(), within(&stem)],
        };
        let mut others = [&names[..], &[given, stem]].concat();
        match &root.owner {
            Owner::Project { below: Some(below), .. } => {
                names.push(format!("{}:{}", typable(below), names[0]))
            }
            Owner::Package(package) => {
                // Some write the namespace in `name` too.
                let prefix = format!("{}:", typable(package));
                let full = |name: &String| format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(name));
                names = names.iter().map(full).collect();
            }
            _ => {}
        }
        others.extend(names.clone());
        (names, others)
    }
}

impl Catalog {
    pub fn new(project: PathBuf, settings: SkillSettings) -> Self {
        Self { project, settings, ..Self::default() }
    }

    pub fn add(&mut self, place: Place, parsed: Rc<Parsed>) {
        let (names, mut others) = place.names(&parsed);
        if let Some(first) = self.skills.get_mut(&names[0])
            && let Some(earlier) = &mut first.place
        {
            // The same skill is often there for several programs, or is reached by two ways.
            if earlier.file.info.path == place.file.info.path {
                earlier.is_users |= place.is_users;
                return;
            }
            if first.parsed.has_text_of(&parsed) {
                let why = format!("the one in {} is the same, and comes first", first.path().display());
                let part = first.part(first.what(), PartStatus::LeftOut, Some(why));
                return self.copies.push(Part { file: place.file.path, ..part });
            }
        }
        let is_package = matches!(place.root.owner, Owner::Package(_));
        let overrides =
            others.iter().filter(|_| !is_package).filter_map(|it| self.settings.visibility.get(it));
        let visibility = overrides.max().copied().unwrap_or_default();
        let mut skill = Skill { name: names[0].clone(), parsed, place: Some(place), visibility };
        if let Some(first) = self.skills.get(&skill.name) {
            let clash = format!("the one in {} has the name `{}` too", first.path().display(), skill.name);
            let (what, long_name) = (skill.what(), skill.long_name());
            if let Some(free) = names.iter().find(|name| !self.skills.contains_key(*name)) {
                let how = format!("{clash}, so this one is `{free}`");
                self.remarks.push(skill.part(what, PartStatus::Changed, Some(how)));
                skill.name.clone_from(free);
            } else if first.prefix() != skill.prefix() && !self.skills.contains_key(&long_name) {
                let how = format!("{clash}, and comes first. Start this one with /{long_name}");
                self.problems.push(skill.part(what, PartStatus::Changed, Some(how)));
                (skill.name, skill.visibility) = (long_name, visibility.max(SkillVisibility::UserOnly));
                others.clear();
            } else {
                let why = format!("{clash}, and comes first");
                return self.problems.push(skill.part(what, PartStatus::LeftOut, Some(why)));
            }
        }
        self.insert(skill, others);
    }

    /// A skill in a file wins over it.
    pub fn add_offered(&mut self, name: String, parsed: Parsed) {
        if !self.skills.contains_key(&name) {
            let visibility = self.settings.visibility.get(&name).copied().unwrap_or_default();
            self.insert(Skill { name, parsed: Rc::new(parsed), place: None, visibility }, Vec::new());
        }
    }

    fn insert(&mut self, skill: Skill, others: Vec<String>) {
        let position = self.skills.len();
        for name in others.into_iter().chain([skill.name.clone(), skill.long_name()]) {
            let positions = self.aliases.entry(name.to_lowercase()).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
        self.skills.insert(skill.name.clone(), skill);
    }

    /// Asking for a broken skill is an error that says what is wrong with it.
    pub fn get(&self, typed: &str) -> Result<Option<&Skill>> {
        let name = typable(typed.trim().trim_start_matches('/'));
        if let Some(skill) = self.skills.get(&name) {
            return Ok(Some(skill));
        }
        let positions = self.aliases.get(&name.to_lowercase()).into_iter().flatten();
        let found: Vec<&Skill> = positions.map(|position| &self.skills[*position]).collect();
        if let Some(skill) = found.iter().find(|skill| skill.name.eq_ignore_ascii_case(&name)) {
            return Ok(Some(skill));
        }
        match found[..] {
            [skill] => Ok(Some(skill)),
            [] => {
                let stem = name.rsplit(':').next().unwrap_or_default();
                let broken = self.problems.iter().find(|it| stem_of(&it.file).eq_ignore_ascii_case(stem));
                let broken = broken.filter(|problem| problem.status != PartStatus::Changed);
                broken.map_or(Ok(None), |problem| Err(Error::failed(sentence(problem))))
            }
            _ => {
                let names: Vec<_> = found.iter().map(|skill| skill.name.as_str()).collect();
                Err(Error::invalid(format!("`{name}` may be `{}`; use the whole name", names.join("` or `"))))
            }
        }
    }
}

/// What the user is told of a part that is not honoured.
pub fn sentence(Part { file, what, status, reason }: &Part) -> String {
    let fate = if *status == PartStatus::Changed { "is changed" } else { "is left out" };
    let what = what.strip_prefix("the ").map_or_else(|| what.clone(), |rest| format!("The {rest}"));
    format!("{what} in {} {fate}: {}", file.display(), reason.as_deref().unwrap_or_default())
}

fn stem_of(path: &Path) -> String {
    match path.parent() {
        Some(folder) if is_skill_file(path) => file_name(folder),
        _ => file_name(&path.with_extension("")),
    }
}

/// A name is typed after a slash, and ends at a space.
fn typable(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| c.is_whitespace() || c.is_control()).collect();
    words.join("-").replace('/', ":")
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::fs::{FileKind, Info};

    use super::*;

    /// Each is a package's name, the folder of one of its skills, and that skill's `name`.
    fn of_packages(skills: &[(&str, &str, Option<&str>)]) -> Catalog {
        let mut catalog = Catalog::default();
        for (package, folder, name) in skills {
            let path = format!("/{package}/{folder}/SKILL.md");
            let info = Info { path: path.clone(), kind: FileKind::File, size: 0, modified: 0 };
            let parsed = Parsed { name: name.map(Into::into), body: path.clone(), ..Parsed::default() };
            let file =
                File { path: path.into(), info, stem: (*folder).into(), group: vec![], is_command: false };
            let (owner, variables) = (Owner::Package((*package).into()), IndexMap::new());
            let root =
                Root { path: "/".into(), holds: Holds::Skills, owner, variables, names_by_folder: false };
            catalog.add(Place { root: root.into(), file, is_users: true }, parsed.into());
        }
        catalog
    }

    #[test]
    fn a_packages_skill_has_its_namespace_and_a_short_name_if_no_other_has_that() {
        let catalog = of_packages(&[
            ("a", "lint", None),
            ("b", "lint", None),
            ("a", "review", Some("fancy")),
            ("a", "copy", Some("fancy")),
            ("b", "ship", Some("b:ship")),
        ]);
        assert_eq!(
            Vec::from_iter(catalog.skills.keys()),
            ["a:lint", "b:lint", "a:fancy", "a:copy", "b:ship"]
        );
        for (typed, expected) in [("/A:Lint", "a:lint"), ("review", "a:fancy"), ("ship", "b:ship")] {
            assert_eq!(catalog.get(typed).unwrap().unwrap().name, expected);
        }
        assert!(catalog.get("lint").is_err_and(|error| error.message.contains("`a:lint` or `b:lint`")));
    }
}

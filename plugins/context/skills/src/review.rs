//! What becomes of the parts of a skill that run or allow something. A project's count only once the user has
//! trusted the file as it is.

use std::{fs, path::Path};

use dshd_sdk::{
    Cx, Offered, Result,
    api::{
        agents::SessionData,
        setup::{Part, PartStatus, Survey, Translation, WorkspaceFile},
        skills::{KeysUse, SkillKeys},
        trust::GetSnapshot,
    },
    did_you_mean, wire,
};

use crate::{
    Skills,
    catalog::{Catalog, Owner, Skill},
    disk::Disk,
    parse::{Parsed, is_one_of},
    start::variables,
    template::commands,
    walk::{File, walk},
};

/// A skill that has one of these does not start unless a plugin honours it.
const RESTRICTING_KEYS: [&str; 3] = ["disallowed-tools", "hooks", "context"];

/// These ask for nothing.
const DESCRIBING_KEYS: [&str; 5] = ["license", "compatibility", "metadata", "version", "author"];

const OWN_KEYS: [&str; 6] =
    ["description", "when_to_use", "argument-hint", "paths", "disable-model-invocation", "user-invocable"];

#[derive(Clone, Copy, PartialEq)]
pub enum Commands {
    Run,
    Untrusted,
    Off,
}

pub struct Review {
    pub commands: Commands,
    pub parts: Vec<Part>,
    /// Why it cannot start.
    pub refusal: Option<String>,
    pub runs_apart: bool,
    /// The contributions to `skill-keys` that have some of its keys, and what they are told.
    pub handlers: Vec<String>,
    pub usage: KeysUse,
}

/// The data of the scope in which `parts` is called.
#[wire]
#[derive(Default)]
#[serde(default)]
struct Preview {
    as_trusted: bool,
}

impl Review {
    pub async fn of(
        cx: &Cx,
        data: &SessionData,
        skill: &Skill,
        catalog: &Catalog,
        as_trusted: bool,
    ) -> Result<Self> {
        let (parsed, mut handlers) = (&skill.parsed, cx.contributions::<SkillKeys>().await?);
        handlers.retain(|handler| parsed.has_any_key(&handler.data.keys));
        let count = commands(&parsed.body).count();
        let may_need_trust = count > 0 || !handlers.is_empty();
        let untrusted =
            if may_need_trust && !as_trusted { why_untrusted(cx, data, skill).await? } else { None };
        let project = match skill.owner() {
            Some(Owner::Project { directory, below: None }) => directory,
            _ => &catalog.project,
        };
        let given = skill.place.iter().flat_map(|place| place.root.variables.clone());
        let usage = KeysUse {
            name: skill.name.clone(),
            file: skill.path().to_owned(),
            source: parsed.source.clone(),
            variables: given.chain(variables(skill.path(), project, &data.session)).collect(),
            untrusted: untrusted.clone(),
            start: None,
        };
        let (commands, why) = match untrusted {
            _ if catalog.settings.no_commands => {
                (Commands::Off, Some("your settings turn them off".to_owned()))
            }
            Some(why) => (Commands::Untrusted, Some(why)),
            None => (Commands::Run, None),
        };
        let names = handlers.iter().map(|handler| handler.name.clone()).collect();
        let mut review =
            Self { commands, parts: vec![], refusal: None, runs_apart: false, handlers: names, usage };
        if count > 0 {
            let other_shell = parsed.other_shell.as_ref().filter(|_| commands == Commands::Run);
            review.refusal =
                other_shell.map(|shell| format!("its commands are for {shell}, and dshd runs bash"));
            let why = why.or_else(|| review.refusal.clone());
            let status = if why.is_some() { PartStatus::LeftOut } else { PartStatus::Honoured };
            review.parts.push(skill.part(
                format!("the running of commands by `{}`", skill.name),
                status,
                why,
            ));
        }
        for key in parsed.other_keys.iter().filter(|key| is_one_of(key, &RESTRICTING_KEYS)) {
            if !handlers.iter().any(|handler| is_one_of(key, &handler.data.keys)) {
                review.refusal = Some(format!("no plugin that is on honours its `{key}`; turn `claude` on"));
            }
        }
        for key in &parsed.other_keys {
            review.refusal = review.refusal.or_else(|| misspelt_restriction(key));
        }
        for handler in handlers {
            let answer = cx.invoke::<SkillKeys>(&handler.name, &review.usage).await?;
            review.parts.extend(answer.parts);
            review.refusal = review.refusal.or(answer.refusal);
            review.runs_apart |= answer.runs_apart;
        }
        Ok(review)
    }
}

/// Why a key that is nearly one that restricts keeps the skill from starting.
fn misspelt_restriction(key: &str) -> Option<String> {
    const NEAR: [&str; 3] = ["allowed-tools", "disallowed-tools", "disable-model-invocation"];
    let hint = did_you_mean(key, NEAR);
    (hint.contains("`dis") && !is_one_of(key, &NEAR)).then(|| format!("a skill has no key `{key}`{hint}"))
}

/// `None` if it is trusted.
async fn why_untrusted(cx: &Cx, data: &SessionData, skill: &Skill) -> Result<Option<String>> {
    let place = skill.place.as_ref().filter(|place| !place.is_users);
    let Some(Owner::Project { directory, .. }) = place.map(|place| &place.root.owner) else {
        return Ok(None);
    };
    if data.remote.is_some() {
        return Ok(Some("a file on a remote host cannot be trusted; copy it to your home".into()));
    }
    let real = directory.canonicalize()?;
    let file = real.join(skill.path().strip_prefix(directory)?);
    for cwd in [data.cwd.clone().into(), real] {
        let Some(snapshot) = cx.call(GetSnapshot { cwd: Some(cwd) }).await? else { continue };
        let copy = file.strip_prefix(&snapshot.workspace).map(|path| fs::read(snapshot.path.join(path)));
        if copy.is_ok_and(|copy| copy.is_ok_and(|copy| copy == skill.parsed.source.as_bytes())) {
            return Ok(None);
        }
    }
    let place = if directory == Path::new(&data.cwd) {
        String::new()
    } else {
        format!(" in {}", directory.display())
    };
    Ok(Some(format!("the file is not trusted as it is now; run `dshd trust`{place}")))
}

/// This is asked every few seconds, so the answer is kept with the file.
async fn needs_trust(
    cx: &Cx,
    handlers: &[Offered<SkillKeys>],
    file: &File,
    parsed: &Parsed,
    project: &Path,
) -> Result<bool> {
    if let Some(known) = parsed.needs_trust.get() {
        return Ok(*known);
    }
    let variables = variables(&file.path, project, "");
    let mut needs_trust = commands(&parsed.body).next().is_some();
    for handler in handlers.iter().filter(|handler| parsed.has_any_key(&handler.data.keys)) {
        let usage = KeysUse {
            name: file.stem.clone(),
            file: file.path.clone(),
            source: parsed.source.clone(),
            variables: variables.clone(),
            untrusted: Some("it is not trusted".into()),
            start: None,
        };
        needs_trust = needs_trust || cx.invoke::<SkillKeys>(&handler.name, &usage).await?.needs_trust;
    }
    Ok(*parsed.needs_trust.get_or_init(|| needs_trust))
}

impl Skills {
    /// Gives `dshd trust` the project's files that run or allow something.
    pub(crate) async fn files_to_trust(&self, cx: Cx, survey: Survey) -> Result<Translation> {
        let mut translation = Translation::default();
        let Some(cwd) = survey.cwd.and_then(|cwd| cwd.canonicalize().ok()) else { return Ok(translation) };
        let home = survey.env.get("HOME").map(Into::into).or_else(std::env::home_dir);
        let home = home.and_then(|home| home.canonicalize().ok());
        let handlers = cx.contributions::<SkillKeys>().await?;
        for (root, kind) in self.in_project(Disk::Local, &cwd).await? {
            let Owner::Project { directory, .. } = &root.owner else { continue };
            if Some(directory) == home.as_ref() {
                continue;
            }
            for file in walk(Disk::Local, &root.path, kind, root.holds).await?.files {
                let Ok(parsed) = self.read(Disk::Local, None, &file.info).await else { continue };
                if needs_trust(&cx, &handlers, &file, &parsed, directory).await? {
                    let path = file.path.strip_prefix(directory)?.to_owned();
                    translation.to_trust.push(WorkspaceFile { workspace: directory.clone(), path });
                }
            }
        }
        Ok(translation)
    }

    pub(crate) async fn parts(&self, cx: Cx, (): ()) -> Result<Vec<Part>> {
        let (data, Preview { as_trusted }): (SessionData, _) =
            (cx.scope_data().await?, cx.scope_data().await?);
        let nested = self.search_nested(&cx).await.unwrap_or_default();
        let catalog = self.find(&cx, &data, &nested).await?;
        self.parts_of(&cx, &data, &catalog, as_trusted).await
    }

    pub(crate) async fn parts_of(
        &self,
        cx: &Cx,
        data: &SessionData,
        catalog: &Catalog,
        as_trusted: bool,
    ) -> Result<Vec<Part>> {
        let shadowed = self.shadowed(cx, catalog).await?;
        let mut parts = shadowed.clone();
        let handlers = cx.contributions::<SkillKeys>().await?;
        let handled = handlers.iter().flat_map(|handler| &handler.data.keys).map(String::as_str);
        let known: Vec<&str> = handled.chain(OWN_KEYS).chain(DESCRIBING_KEYS).collect();
        for skill in catalog.skills.values().filter(|skill| skill.place.is_some()) {
            // `dshd trust` does not look beneath the session's directory.
            let is_nested = matches!(skill.owner(), Some(Owner::Project { below: Some(_), .. }));
            let review = Review::of(cx, data, skill, catalog, as_trusted && !is_nested).await?;
            let is_renamed = |part: &Part| part.file == skill.path();
            if review.refusal.is_some() {
                parts.push(skill.part(skill.what(), PartStatus::LeftOut, review.refusal));
            } else if !catalog.problems.iter().chain(&catalog.remarks).chain(&shadowed).any(is_renamed) {
                parts.push(skill.part(skill.what(), PartStatus::Honoured, None));
            }
            parts.extend(review.parts);
            parts.extend(unused_keys(skill, &known));
        }
        parts.extend(catalog.problems.iter().chain(&catalog.remarks).cloned());
        Ok(parts)
    }
}

fn unused_keys(skill: &Skill, known: &[&str]) -> Vec<Part> {
    let part = |key: &str, why: String| {
        skill.part(format!("the key `{key}` of `{}`", skill.name), PartStatus::LeftOut, Some(why))
    };
    let unknown = skill.parsed.other_keys.iter().filter(|key| !is_one_of(key, known));
    let hint = |key: &str| match key {
        "tools" => "; use `allowed-tools` or `disallowed-tools`".to_owned(),
        _ => did_you_mean(key, known),
    };
    let mut parts: Vec<_> =
        unknown.map(|key| part(key, format!("a skill has no such key{}", hint(key)))).collect();
    if skill.is_command() {
        let why = "a command is named by its file, and is always listed";
        let is_renamed = skill.parsed.name.as_ref().is_some_and(|name| !skill.name.ends_with(name));
        parts.extend(is_renamed.then(|| part("name", why.into())));
        parts.extend((!skill.parsed.paths.is_empty()).then(|| part("paths", why.into())));
    }
    parts
}

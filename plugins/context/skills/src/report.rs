//! `skills.list`, and the command `/skills` that prints it.

use std::collections::HashMap;

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        agents::scope_of,
        commands::{Command, CommandLine, CommandOutcome},
        setup::{Part, PartStatus},
        skills::{CheckSkill, ListSkills, ListedSkill, SkillList},
    },
    did_you_mean,
    kernel::ROOT,
};

use crate::{
    Skills, built_in,
    catalog::{Owner, Skill, sentence},
    has_skills, is_shadowed,
    list::lines,
    parse::Parsed,
};

/// How much of a description the list has.
const DESCRIPTION_CHARS: usize = 100;

const NONE: &str =
    "This session has no skill.\nTo make one, write its steps in\n  .dshd/skills/NAME/SKILL.md";

pub fn declare(declare: &mut Declare<Skills>) {
    let command = Command::new().with_description("List the skills, or show where one is");
    let command = command.with_usage("[NAME]".to_owned()).with_is_replaceable(true);
    declare.serve(list).serve(check).contribute("skills", command, show);
}

async fn list(plugin: &Skills, cx: Cx, ListSkills { session, in_detail }: ListSkills) -> Result<SkillList> {
    let cx = if cx.scope() == ROOT { cx.within(scope_of(&session)) } else { cx };
    let is_used = has_skills(&cx).await?;
    if !is_used && !in_detail {
        return Ok(SkillList::default());
    }
    let ((data, catalog), taken) = (plugin.in_session(&cx).await?, built_in(&cx).await?);
    let (mut problems, mut in_prompt) = (catalog.problems.clone(), HashMap::new());
    if in_detail {
        let (listed, max_chars, max_bytes) = plugin.for_model(&catalog, &cx.scope_data().await?);
        in_prompt
            .extend(listed.iter().map(|skill| skill.name.clone()).zip(lines(&listed, max_chars, max_bytes)));
        problems = plugin.parts_of(&cx, &data, &catalog, false).await?;
        problems.retain(|part| part.status != PartStatus::Honoured);
        problems
            .extend(catalog.copies.iter().cloned().chain(catalog.skills.values().filter_map(undescribed)));
    }
    let listed = |skill: &Skill| {
        let source = match skill.owner() {
            Some(Owner::Project { .. }) => "project",
            Some(Owner::User) => "user",
            Some(Owner::Package(_)) | None => "plugin",
        };
        let command = if is_shadowed(skill, &taken) { skill.long_name() } else { skill.name.clone() };
        ListedSkill {
            name: skill.name.clone(),
            description: skill.description(),
            source: source.to_owned(),
            file: skill.place.as_ref().map(|_| skill.path().to_owned()),
            command: (is_used && skill.is_for_user()).then_some(command),
            is_for_model: is_used && skill.is_for_model(),
            in_prompt: in_prompt.get(&skill.name).filter(|_| is_used).cloned(),
        }
    };
    let skills = catalog.skills.values().map(listed).collect();
    Ok(SkillList { skills, problems })
}

/// A command is mostly for the user to start, so it needs no description.
fn undescribed(skill: &Skill) -> Option<Part> {
    let why = "it has no `description` in front matter, so the model must guess from its first lines when to use it";
    (skill.place.is_some() && skill.is_for_model() && !skill.is_command() && !skill.parsed.is_described)
        .then(|| skill.part(skill.what(), PartStatus::Changed, Some(why.to_owned())))
}

async fn check(plugin: &Skills, _: Cx, CheckSkill { text }: CheckSkill) -> Result<()> {
    plugin.check_size(text.len() as u64)?;
    Parsed::new(text.into_bytes()).map(drop)
}

async fn show(plugin: &Skills, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    if !has_skills(&cx).await? {
        return Ok(CommandOutcome::text("This session's preset uses no skills."));
    }
    let SkillList { skills, problems } =
        list(plugin, cx, ListSkills { session: line.session, in_detail: false }).await?;
    let name = line.arguments.trim_start_matches('/');
    if !name.is_empty() {
        let is_named = |skill: &&ListedSkill| {
            [&skill.name].into_iter().chain(&skill.command).any(|own| own.eq_ignore_ascii_case(name))
        };
        let Some(skill) = skills.iter().find(is_named) else {
            let hint = did_you_mean(name, skills.iter().map(|skill| &skill.name));
            return Err(Error::invalid(format!("/skills lists no `{name}`{hint}")));
        };
        let file = skill.file.iter().map(|file| file.display().to_string());
        let lines: Vec<_> = [heading(skill), skill.description.clone()].into_iter().chain(file).collect();
        return Ok(CommandOutcome::text(lines.join("\n")));
    }
    let mut lines = Vec::from_iter(skills.is_empty().then(|| NONE.to_owned()));
    for skill in &skills {
        lines.push(heading(skill));
        let words = Vec::from_iter(skill.description.split_whitespace()).join(" ");
        match words.char_indices().nth(DESCRIPTION_CHARS) {
            Some((end, _)) => lines.push(format!("  {}…", &words[..end])),
            None if words.is_empty() => {}
            None => lines.push(format!("  {words}")),
        }
    }
    lines.extend(problems.iter().map(|problem| format!("\n{}", sentence(problem))));
    Ok(CommandOutcome::text(lines.join("\n")))
}

fn heading(ListedSkill { name, source, command, is_for_model, .. }: &ListedSkill) -> String {
    match (command, is_for_model) {
        (Some(command), true) => format!("/{command} ({source})"),
        (Some(command), false) => format!("/{command} ({source}, only for you)"),
        (None, true) => format!("{name} ({source}, only for the model)"),
        (None, false) => format!("{name} ({source}, turned off)"),
    }
}

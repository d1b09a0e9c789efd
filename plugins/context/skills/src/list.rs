//! The list of skills in the prompt.

use dshd_sdk::api::skills::SkillVisibility;

use crate::catalog::Skill;

const HEADING: &str = "These are your skills. When one fits the task, load it with the skill tool first.";
const BULLET: &str = "\n- ";

pub fn for_prompt(skills: &[&Skill], max_description_chars: usize, max_bytes: usize) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let lines = lines(skills, max_description_chars, max_bytes);
    let rest =
        (lines.len() < skills.len()).then(|| format!("\nThere are {} more.", skills.len() - lines.len()));
    [HEADING.to_owned()]
        .into_iter()
        .chain(lines.iter().map(|line| format!("{BULLET}{line}")))
        .chain(rest)
        .collect()
}

/// One for each of the first skills, as far as there is room. Names get the room first, since the model cannot
/// ask for a skill that it has not heard of.
pub fn lines(skills: &[&Skill], max_description_chars: usize, max_bytes: usize) -> Vec<String> {
    let mut room = max_bytes;
    let mut take = |bytes: usize| room.checked_sub(bytes).map(|rest| room = rest).is_some();
    let named = skills.iter().take_while(|skill| take(BULLET.len() + skill.name.len())).count();
    // Commands are mostly for the user to start, so skills are described first.
    let mut order: Vec<usize> = (0..named).collect();
    order.sort_by_key(|index| skills[*index].is_command());
    let mut descriptions = vec![String::new(); named];
    for index in order.into_iter().filter(|index| skills[*index].visibility == SkillVisibility::On) {
        let (skill, when) = (skills[index], skills[index].parsed.when_to_use.as_deref().unwrap_or_default());
        let whole = format!("{} {when}", skill.description());
        let cut: String = whole.trim().chars().take(max_description_chars).collect();
        if !cut.is_empty() && take(cut.len()) {
            descriptions[index] = format!(": {cut}");
        }
    }
    skills.iter().zip(descriptions).map(|(skill, text)| format!("{}{text}", skill.name)).collect()
}

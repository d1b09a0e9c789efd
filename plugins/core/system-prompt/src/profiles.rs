//! Tells the model which kinds of subagent it can start.

use dshd_sdk::{
    Cx, Result,
    api::{
        profiles::{ListedProfile, Profile, Profiled},
        tools::Tool,
    },
};

const TOOL: &str = "subagent";

const HEADING: &str = "These agents are set up for you. When one fits a task, give its name as `preset` of the \
    subagent tool. If the user writes @agent-NAME or @\"NAME (agent)\", give the task to that agent.";

/// A description that has less room than this is left out.
const MIN_DESCRIPTION_BYTES: usize = 24;

/// `None` if there are none, or if the session cannot start them.
pub async fn section(cx: &Cx, scope: &Profiled, max_bytes: usize) -> Result<Option<String>> {
    let of_point = cx.contributions::<Profile>().await?;
    let mut offered = scope.offered(of_point.into_iter().map(|it| (it.name, it.data)));
    offered.retain(|it| !it.description.is_empty() && scope.may_start(&it.name));
    let can_start =
        !offered.is_empty() && scope.may_use(TOOL, &[]) && cx.contribution::<Tool>(TOOL).await?.is_some();
    Ok(can_start.then(|| format!("{HEADING}{}", list(&offered, max_bytes))))
}

/// The names come first. The descriptions share the rest of the room, and only the longest are cut.
fn list(offered: &[ListedProfile], max_bytes: usize) -> String {
    let names: usize = offered.iter().map(|it| it.name.len() + "\n- : ".len()).sum();
    let mut lengths: Vec<usize> = offered.iter().map(|it| it.description.len()).collect();
    lengths.sort_unstable();
    let (mut room, mut longest) = (max_bytes.saturating_sub(names), usize::MAX);
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            longest = if share < MIN_DESCRIPTION_BYTES { 0 } else { share };
            break;
        }
        room -= length;
    }
    let mut list = String::new();
    for (index, ListedProfile { name, description, .. }) in offered.iter().enumerate() {
        let line = match &description[..description.floor_char_boundary(longest)] {
            "" => format!("\n- {name}"),
            text => format!("\n- {name}: {}", text.replace('\n', " ")),
        };
        if list.len() + line.len() > max_bytes {
            return format!("{list}\nThere are {} more, which the user may name.", offered.len() - index);
        }
        list += &line;
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_keeps_to_its_size_and_gives_up_long_descriptions_first() {
        let listed = |name: &str, description: String| ListedProfile {
            name: name.into(),
            description,
            ..ListedProfile::default()
        };
        let offered = [listed("a", "é".repeat(50)), listed("b", "short".into())];
        for (max_bytes, expected) in [
            (117, format!("\n- a: {}\n- b: short", "é".repeat(50))),
            (48, format!("\n- a: {}\n- b: short", "é".repeat(15))),
            (20, "\n- a\n- b".to_owned()),
            (5, "\n- a\nThere are 1 more, which the user may name.".to_owned()),
        ] {
            assert_eq!(list(&offered, max_bytes), expected);
        }
    }
}

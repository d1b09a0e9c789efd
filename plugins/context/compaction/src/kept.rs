//! What the work stands on, such as a skill or a plan. Plugins log it as `context/kept`.

use std::collections::HashSet;

use dshd_sdk::{
    Cx, Result,
    api::log::{Event, HistoryRewound, Kept, LogEvent},
};

pub const PREFACE: &str = "The following is kept word for word from before the summary.";

/// The share of the window that kept texts may take together.
pub const SHARE: f64 = 0.2;

/// A text that takes less than this share of the room goes before larger ones, whatever its age.
const SMALL: f64 = 0.125;

/// The texts in force with their positions, the newest first.
pub async fn read(cx: &Cx, session: &str) -> Result<Vec<(u64, Kept)>> {
    in_force(&cx.logged(session, &[Kept::TYPE, HistoryRewound::TYPE]).await?)
}

fn in_force(events: &[Event]) -> Result<Vec<(u64, Kept)>> {
    let (mut found, mut names, mut end) = (Vec::new(), HashSet::new(), u64::MAX);
    for event in events.iter().rev() {
        match event.kind.as_str() {
            _ if event.seq > end => {}
            HistoryRewound::TYPE => end = event.data.parse::<HistoryRewound>()?.position,
            _ => {
                let kept: Kept = event.data.parse()?;
                if names.insert(kept.name.clone()) && !kept.text.is_empty() {
                    found.push((event.seq, kept));
                }
            }
        }
    }
    Ok(found)
}

/// Joins the texts, which come newest first, in the order of their age. One that does not fit in `room` bytes
/// is named instead.
pub fn restate(texts: &[Kept], room: u64) -> Option<String> {
    let mut by_claim: Vec<usize> = (0..texts.len()).collect();
    by_claim.sort_by_key(|index| texts[*index].text.len() as f64 > room as f64 * SMALL);
    let (mut parts, mut left) = (vec![String::new(); texts.len()], room as usize);
    for index in by_claim {
        let kept = &texts[index];
        parts[index] = match left.checked_sub(kept.text.len()) {
            Some(rest) => {
                left = rest;
                format!("[{}]\n{}", kept.name, kept.text)
            }
            None => lost(kept),
        };
    }
    parts.reverse();
    (!parts.is_empty()).then(|| format!("{PREFACE}\n\n{}", parts.join("\n\n")))
}

/// The line for a text that the model no longer has whole.
pub fn lost(Kept { name, remedy, .. }: &Kept) -> String {
    let remedy = remedy.as_ref().map(|remedy| format!(" {remedy}")).unwrap_or_default();
    format!("[There was no room to keep {name}.{remedy}]")
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::log::NewEvent;

    use super::*;

    fn kept(name: &str, text: &str) -> Kept {
        Kept { name: name.to_owned(), text: text.to_owned(), remedy: Some("Load it again.".to_owned()) }
    }

    #[test]
    fn the_newest_text_of_a_name_holds_unless_a_rewind_took_it_back() {
        for (log, expected) in [
            ("a=1 b=2 a=3", "3 2"),
            ("a=1 b=2 a=", "2"),
            ("a=1 a=2 b=3 <0", "1"),
            ("a=1 a=2 <0 b=3", "3 1"),
            // The second rewind undoes the first.
            ("a=1 a=2 <0 b=3 <1", "2"),
        ] {
            let event = |(seq, word): (u64, &str)| {
                let NewEvent { kind, data, key } = match word.split_once('=') {
                    Some((name, text)) => kept(name, text).into(),
                    None => HistoryRewound { position: word[1..].parse().unwrap() }.into(),
                };
                Event { seq, kind, time: 0, data, key }
            };
            let found = in_force(&Vec::from_iter((0..).zip(log.split(' ')).map(event))).unwrap();
            assert_eq!(
                Vec::from_iter(found.into_iter().map(|(_, kept)| kept.text)).join(" "),
                expected,
                "{log}"
            );
        }
    }

    #[test]
    fn small_texts_and_new_ones_get_the_room_and_the_others_are_named() {
        let texts = [kept("new", &"n".repeat(95)), kept("older", &"o".repeat(80)), kept("list", "- one")];
        let expected = format!(
            "[list]\n- one\n\n[There was no room to keep older. Load it again.]\n\n[new]\n{}",
            texts[0].text
        );
        assert_eq!(restate(&texts, 100).unwrap(), format!("{PREFACE}\n\n{expected}"));
        assert!(restate(&texts, 99).unwrap().contains("no room to keep new"));
        assert_eq!(restate(&[], 100), None);
    }
}

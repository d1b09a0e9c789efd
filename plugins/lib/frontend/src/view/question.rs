//! How a question looks, and how a typed line answers it.

use dshd_sdk::api::approval::{Answer, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Question};

use super::{
    calls::{diff_style, indented},
    markdown,
    text::{ACCENT, BOLD, DIM, Line, NOTICE, PLAIN},
};

/// The ids of the choices that mean yes and no, and the words for them.
const YES_IDS: [&str; 3] = [ONCE, "yes", "approve"];
const NO_IDS: [&str; 3] = [DENY, "no", "revise"];
const YES_WORDS: [&str; 6] = ["y", "yes", "ok", "是", "好", "可以"];
const NO_WORDS: [&str; 4] = ["n", "no", "不", "否"];

/// The title and all of the exhibits: nobody should approve what they have not been shown.
pub fn statement(question: &Question) -> Vec<Line> {
    let mut lines = Line::marked(Line::new("? ", NOTICE.bold()), &question.title, BOLD);
    for Exhibit { format, text } in &question.exhibits {
        match format {
            ExhibitFormat::Text => lines.extend(Line::marked(Line::new("  ", PLAIN), text, PLAIN)),
            ExhibitFormat::Markdown => {
                lines.extend([Line::default()].into_iter().chain(markdown::render(text)))
            }
            ExhibitFormat::Diff => lines.extend(text.lines().map(|line| indented(line, diff_style(line)))),
            ExhibitFormat::Command | ExhibitFormat::Code => {
                lines.extend(text.lines().map(|line| indented(line, ACCENT)))
            }
        }
    }
    lines
}

/// The numbered choices, with those marked that the typed line picks.
pub fn choices(question: &Question, typed: &str) -> Vec<Line> {
    let chosen = answer(question, typed).unwrap_or_default().chosen;
    let line = |(at, choice): (usize, &Choice)| {
        let (mark, style) = if chosen.contains(&choice.id) { ('▸', ACCENT.bold()) } else { (' ', PLAIN) };
        let line = Line::new(format!("{mark} {}. ", at + 1), style).hanging().with(&choice.label, style);
        line.with(choice.description.as_ref().map(|text| format!("  {text}")).unwrap_or_default(), DIM)
    };
    question.choices.iter().enumerate().map(line).collect()
}

/// What may be typed.
pub fn hint(question: &Question) -> String {
    let mut hint = match (question.choices.is_empty(), question.multiple) {
        (true, _) => return "type your answer".to_owned(),
        (false, true) => "type one or more numbers".to_owned(),
        (false, false) => "type a number".to_owned(),
    };
    if question.free_text {
        hint += ", or your own answer";
    } else if choice_among(question, NO_IDS).is_some_and(|no| no.note) {
        hint += ", or what to do instead";
    } else if let Some(at) = question.choices.iter().position(|choice| choice.note) {
        hint += &format!("; a note may follow {}", at + 1);
    }
    hint
}

/// Whether some digit answers it by itself.
pub fn takes_one_key(question: &Question) -> bool {
    let is_plain = !question.free_text && !question.multiple && question.choices.len() < 10;
    is_plain && question.choices.iter().any(|choice| !choice.note)
}

/// The answer that this digit gives with no Enter. No letter does, since it may be the start of a sentence.
pub fn by_one_key(question: &Question, typed: &str) -> Option<Answer> {
    let choice = numbered(question, typed).filter(|choice| takes_one_key(question) && !choice.note)?;
    Some(picking(choice, None))
}

/// What Enter would do with this line, such as `chooses Deny, with your words`.
pub fn meaning(question: &Question, typed: &str) -> Option<String> {
    let Answer { chosen, text } = answer(question, typed).filter(|answer| !answer.chosen.is_empty())?;
    let labels = verdict(question, Some(&Answer { chosen, text: None }));
    Some(format!("chooses {labels}{}", if text.is_some() { ", with your words" } else { "" }))
}

/// Reads `2`, `1, 3`, `4 a note`, `y`, `no`, or words. An empty line is no answer, so that a stray Enter
/// approves nothing.
pub fn answer(question: &Question, typed: &str) -> Option<Answer> {
    let typed = Some(typed.trim()).filter(|typed| !typed.is_empty())?;
    let choice = |word: &str| numbered(question, word);
    let words =
        typed.split(|c: char| c.is_whitespace() || matches!(c, ',' | '，')).filter(|word| !word.is_empty());
    if let Some(picked) = words.map(choice).collect::<Option<Vec<_>>>()
        && (picked.len() == 1 || (question.multiple && !picked.is_empty()))
    {
        let chosen = question.choices.iter().filter(|choice| picked.contains(choice));
        return Some(Answer { chosen: chosen.map(|choice| choice.id.clone()).collect(), text: None });
    }
    match typed.split_once(char::is_whitespace).and_then(|(first, note)| Some((choice(first)?, note))) {
        Some((choice, note)) if choice.note => Some(picking(choice, Some(note))),
        _ if question.free_text => Some(Answer { chosen: Vec::new(), text: Some(typed.to_owned()) }),
        Some(_) => None,
        None => in_words(question, typed),
    }
}

/// A bare yes or no is that choice. Other words refuse, and say what to do instead; but a yes with words after it
/// is no answer where they cannot be passed on.
fn in_words(question: &Question, typed: &str) -> Option<Answer> {
    let is_gap = |c: char| c.is_whitespace() || ",.!，。！".contains(c);
    let (first, rest) = typed.split_once(is_gap).unwrap_or((typed, ""));
    let (first, is_bare) = (first.to_lowercase(), rest.chars().all(is_gap));
    let (yes, no) = (choice_among(question, YES_IDS), choice_among(question, NO_IDS));
    match (YES_WORDS.contains(&first.as_str()), is_bare) {
        (true, true) => Some(picking(yes?, None)),
        (true, false) => Some(picking(yes.filter(|yes| yes.note)?, Some(rest))),
        (false, true) if NO_WORDS.contains(&first.as_str()) => Some(picking(no?, None)),
        _ if typed.contains(char::is_alphabetic) => Some(picking(no.filter(|no| no.note)?, Some(typed))),
        _ => None,
    }
}

/// A Chinese input method may give digits of full width.
fn numbered<'a>(question: &'a Question, word: &str) -> Option<&'a Choice> {
    let narrow =
        |c| ('０'..='９').position(|wide| wide == c).map_or(c.to_string(), |digit| digit.to_string());
    let digits: String = word.trim_end_matches(['.', ')']).chars().map(narrow).collect();
    question.choices.get(digits.parse::<usize>().ok()?.checked_sub(1)?)
}

fn choice_among<'a>(question: &'a Question, ids: [&str; 3]) -> Option<&'a Choice> {
    question.choices.iter().find(|choice| ids.contains(&choice.id.as_str()))
}

fn picking(choice: &Choice, note: Option<&str>) -> Answer {
    Answer { chosen: vec![choice.id.clone()], text: note.map(|note| note.trim().to_owned()) }
}

/// How a question ended, in a few words.
pub fn verdict(question: &Question, answer: Option<&Answer>) -> String {
    let Some(answer) = answer else { return "nobody was there to answer".to_owned() };
    let labels = question.choices.iter().filter(|choice| answer.chosen.contains(&choice.id));
    match labels.map(|choice| choice.label.as_str()).chain(answer.text.as_deref()).collect::<Vec<_>>() {
        parts if parts.is_empty() => "dismissed".to_owned(),
        parts => parts.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_a_choice_a_note_free_text_or_no_answer() {
        let choices = vec![Choice::new("yes", ""), Choice::new("no", "").with_note()];
        let closed = Question { choices, ..Question::default() };
        let open = Question { multiple: true, free_text: true, ..closed.clone() };
        for (question, typed, expected) in [
            (&closed, " 1. ", Some("yes:")),
            (&closed, "2 use 1 thread", Some("no:use 1 thread")),
            (&closed, "1 but not that", None),
            (&closed, "1 2", None),
            (&closed, "0", None),
            (&closed, "3", None),
            (&closed, "Y", Some("yes:")),
            (&closed, "好。", Some("yes:")),
            (&closed, "１", Some("yes:")),
            (&closed, "no", Some("no:")),
            (&closed, "yes, but not that", None),
            (&closed, "your path is wrong", Some("no:your path is wrong")),
            (&closed, "不要这样", Some("no:不要这样")),
            (&open, "", None),
            (&open, "2，1, 2", Some("yes+no:")),
            (&open, "1 thread", Some(":1 thread")),
            (&open, "42", Some(":42")),
        ] {
            let brief =
                |answer: Answer| format!("{}:{}", answer.chosen.join("+"), answer.text.unwrap_or_default());
            assert_eq!(answer(question, typed).map(brief).as_deref(), expected, "{typed}");
        }
    }
}

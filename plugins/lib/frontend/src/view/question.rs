//! How a question looks, and how a typed line answers it.

use dshd_sdk::api::approval::{Answer, Choice, Exhibit, ExhibitFormat, Question};

use super::{
    calls::{diff_style, indented},
    markdown,
    text::{ACCENT, BOLD, DIM, Line, NOTICE, PLAIN},
};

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
    } else if let Some(at) = question.choices.iter().position(|choice| choice.note) {
        hint += &format!("; a note may follow {}", at + 1);
    }
    hint
}

/// Reads `2`, `1, 3`, `4 a note`, or free text. An empty line is no answer, so that a stray Enter
/// approves nothing.
pub fn answer(question: &Question, typed: &str) -> Option<Answer> {
    let typed = Some(typed.trim()).filter(|typed| !typed.is_empty())?;
    let choice = |word: &str| {
        question.choices.get(word.trim_end_matches(['.', ')']).parse::<usize>().ok()?.checked_sub(1)?)
    };
    let words =
        typed.split(|c: char| c.is_whitespace() || matches!(c, ',' | '，')).filter(|word| !word.is_empty());
    if let Some(picked) = words.map(choice).collect::<Option<Vec<_>>>()
        && (picked.len() == 1 || (question.multiple && !picked.is_empty()))
    {
        let chosen = question.choices.iter().filter(|choice| picked.contains(choice));
        return Some(Answer { chosen: chosen.map(|choice| choice.id.clone()).collect(), text: None });
    }
    match typed.split_once(char::is_whitespace).and_then(|(first, note)| Some((choice(first)?, note))) {
        Some((choice, note)) if choice.note => {
            Some(Answer { chosen: vec![choice.id.clone()], text: Some(note.trim().to_owned()) })
        }
        _ => question.free_text.then(|| Answer { chosen: Vec::new(), text: Some(typed.to_owned()) }),
    }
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
            (&closed, "y", None),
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

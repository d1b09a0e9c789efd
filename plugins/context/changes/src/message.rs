//! The one message that takes a review's comments to the model.

use std::collections::{HashMap, HashSet};

use dshd_markdown::fenced;
use dshd_sdk::{
    Cx, Error, Result,
    api::changes::{ComposeReview, LineSpan, ReviewComment, ReviewLine, ReviewMessage},
};

use crate::{
    Changes, disk,
    hunks::{find, lines_of},
    named,
};

/// A longer quote loses its middle. The model can read the file.
const QUOTED_LINES: usize = 40;

pub async fn serve(plugin: &Changes, cx: Cx, call: ComposeReview) -> Result<ReviewMessage> {
    let cx = plugin.enter(&cx, &call.session).await?.cx;
    let mut files = HashMap::<&str, Vec<u8>>::new();
    for path in HashSet::<&str>::from_iter(call.comments.iter().map(|comment| comment.path.as_str())) {
        files.insert(path, disk::read(&cx, path).await.map(|file| file.data.0).unwrap_or_default());
    }
    let parts =
        Vec::from_iter(call.comments.iter().map(|comment| part(comment, &files[comment.path.as_str()])));
    let start = match parts.len() {
        0 => return Err(Error::invalid("there is no comment to send")),
        1 => "I reviewed the changes. Please address this comment.".to_owned(),
        count => format!("I reviewed the changes. Please address these {count} comments."),
    };
    Ok(ReviewMessage { text: format!("{start}\n\n{}", parts.join("\n\n")) })
}

/// `file` is the content as it is now.
fn part(ReviewComment { path, lines, text }: &ReviewComment, file: &[u8]) -> String {
    let numbered = |number: fn(&ReviewLine) -> Option<usize>| {
        let mut numbers = lines.iter().filter_map(number);
        numbers.next().map(|from| numbers_of(LineSpan { from, count: 1 + numbers.count() }))
    };
    let place = match (find(&[], &lines_of(file), lines), numbered(|it| it.new), numbered(|it| it.old)) {
        (Some(found), ..) => numbers_of(found.lines),
        (_, Some(new), _) => format!("{new} when I read it (the file has changed since)"),
        (_, _, Some(old)) => format!("removed {old} of the old version"),
        _ => return format!("{}:\n{}", named(path), text.trim()),
    };
    let mut quote = Vec::from_iter(lines.iter().map(|line| {
        let sign = if line.old.is_none() {
            '+'
        } else if line.new.is_none() {
            '-'
        } else {
            ' '
        };
        format!("{sign}{}{}", line.text, if line.cut.is_some() { " [...]" } else { "" })
    }));
    if let more @ 2.. = quote.len().saturating_sub(QUOTED_LINES) {
        quote.drain(QUOTED_LINES / 2..QUOTED_LINES / 2 + more);
        quote.insert(QUOTED_LINES / 2, format!("[{more} lines left out]"));
    }
    format!("{}, {place}:\n{}\n{}", named(path), fenced("diff", &quote.join("\n")), text.trim())
}

/// Such as `lines 3-5`.
pub fn numbers_of(LineSpan { from, count }: LineSpan) -> String {
    if count > 1 {
        format!("lines {from}-{}", from.saturating_add(count - 1))
    } else {
        format!("line {from}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_has_the_numbers_of_the_file_as_it_is_and_its_code_cannot_end_the_quote() {
        let line = |text: &str, old, new| ReviewLine { old, new, text: text.into(), ..ReviewLine::default() };
        let lines = [line("a", Some(1), None), line("```", None, Some(1)), line("c", Some(2), Some(2))];
        let said = |lines: &[ReviewLine], file: &str| {
            part(
                &ReviewComment { path: "a\nb".into(), lines: lines.into(), text: "Why?".into() },
                file.as_bytes(),
            )
        };
        assert_eq!(said(&lines, "x\n```\nc\n"), "\"a\\nb\", lines 2-3:\n````diff\n-a\n+```\n c\n````\nWhy?");
        assert!(said(&lines, "x\n").contains("lines 1-2 when I read it"));
        assert!(said(&lines[..1], "a\n").contains("removed line 1 of the old version"));
        assert!(said(&vec![lines[1].clone(); 50], "").contains("\n[10 lines left out]\n"));
    }
}

//! Shows how the text that an edit looks for differs from the nearest that the file has.

use std::{cmp::Reverse, collections::HashMap, time::Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::DIFF_TIME;

/// How much is shown.
const ROWS: usize = 40;
const LINE_CHARS: usize = 200;

/// A line that the file has more often than this says little about the place.
const COMMON: usize = 50;
/// How many more lines than the edit the file may have at either end of the place.
const SLACK: usize = 10;

/// A line that was looked for and the index of the file's line that stands for it. Either may be missing.
type Pair<'a> = (Option<&'a str>, Option<usize>);

/// It starts with a space, to follow a sentence. With `is_cut`, `wanted` may start and end within a line.
pub fn difference(text: &str, wanted: &str, is_cut: bool) -> String {
    let (lines, wanted): (Vec<_>, Vec<_>) =
        (text.split_terminator('\n').collect(), wanted.split_terminator('\n').collect());
    let keys =
        |lines: &[&str]| lines.iter().map(|line| line.split_whitespace().collect()).collect::<Vec<String>>();
    let (line_keys, wanted_keys) = (keys(&lines), keys(&wanted));
    let Some(start) = place(&line_keys, &wanted_keys) else {
        return " Nothing in the file is like it.".into();
    };
    let pairs = align(&line_keys, &wanted_keys, &wanted, start);
    let is_same = |at: usize| match pairs.get(at) {
        Some((Some(ours), Some(line))) if is_cut && at == 0 && pairs.len() > 1 => {
            lines[*line].ends_with(ours)
        }
        Some((Some(ours), Some(line)))
            if is_cut && at > 0 && at == pairs.len() - 1 && lines[*line].starts_with(ours) =>
        {
            true
        }
        Some((Some(ours), Some(line))) => lines[*line] == *ours,
        Some(_) => false,
        None => true,
    };
    if (0..pairs.len()).all(is_same) {
        let number = pairs.first().and_then(|(_, line)| *line).unwrap_or_default() + 1;
        return format!(
            " Its lines are at line {number}, so check their order and the line end after the last."
        );
    }
    let mut rows = Vec::new();
    for (at, (ours, line)) in pairs.iter().enumerate() {
        let theirs = line.map(|line| (line + 1, lines[line]));
        if !is_same(at) {
            let common = ours
                .zip(theirs)
                .map_or(0, |(a, (_, b))| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count());
            let skipped = if common > LINE_CHARS / 2 { common - LINE_CHARS / 4 } else { 0 };
            rows.extend(ours.map(|ours| format!("\t-{}", visible(ours, skipped))));
            rows.extend(theirs.map(|(number, theirs)| format!("{number}\t+{}", visible(theirs, skipped))));
        } else if !is_same(at + 1) || !is_same(at.wrapping_sub(1)) {
            rows.extend(theirs.map(|(number, theirs)| format!("{number}\t {}", clipped(theirs))));
        }
    }
    if rows.len() > ROWS {
        rows.splice(ROWS.., ["[More lines differ.]".to_owned()]);
    }
    let legend = "- is yours, + is the file's, → is a tab, · is a space";
    format!(" The nearest text differs like this ({legend}):\n{}", rows.join("\n"))
}

/// The index of the line at which `wanted` fits best. It is negative if that is before the file's start.
fn place(lines: &[String], wanted: &[String]) -> Option<isize> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    lines.iter().enumerate().for_each(|(at, line)| places.entry(line).or_default().push(at));
    let mut votes: HashMap<isize, usize> = HashMap::new();
    for (index, line) in wanted.iter().enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric)) {
        for at in places.get(line.as_str()).into_iter().flatten().take(COMMON) {
            *votes.entry(*at as isize - index as isize).or_default() += line.len();
        }
    }
    let voted = votes.into_iter().max_by_key(|(start, votes)| (*votes, Reverse(*start)));
    voted.map(|(start, _)| start).or_else(|| {
        let (index, longest) = wanted
            .iter()
            .enumerate()
            .max_by_key(|(_, line)| line.len())
            .filter(|(_, line)| !line.is_empty())?;
        let at = lines
            .iter()
            .position(|line| line.contains(longest))
            .or_else(|| most_alike(lines, clipped(longest)))?;
        Some(at as isize - index as isize)
    })
}

fn most_alike(lines: &[String], wanted: &str) -> Option<usize> {
    let scores = lines.iter().map(|line| strsim::sorensen_dice(clipped(line), wanted)).enumerate();
    scores.rev().filter(|(_, score)| *score >= 0.5).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}

/// Pairs each wanted line with the file's, from around `start`.
fn align<'a>(lines: &[String], keys: &[String], wanted: &[&'a str], start: isize) -> Vec<Pair<'a>> {
    let within = |at: isize| at.clamp(0, lines.len() as isize) as usize;
    let beside = |at: usize| {
        Some(start + at as isize).and_then(|at| usize::try_from(at).ok()).filter(|at| *at < lines.len())
    };
    let straight: Vec<Pair> = wanted.iter().enumerate().map(|(at, ours)| (Some(*ours), beside(at))).collect();
    let from = within(start - SLACK as isize);
    let near = &lines[from..within(start + (wanted.len() + SLACK) as isize)];
    let steps =
        capture_diff_slices_deadline(Algorithm::Patience, keys, near, Some(Instant::now() + DIFF_TIME));
    let mut diffed = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let (tag, ours, mut theirs) = step.as_tag_tuple();
        // The slack is not part of the place.
        if tag != DiffTag::Equal && index == 0 {
            theirs.start = theirs.start.max(theirs.end.saturating_sub(ours.len()));
        } else if tag != DiffTag::Equal && index == steps.len() - 1 {
            theirs.end = theirs.end.min(theirs.start + ours.len());
        }
        let pair =
            |at| (ours.clone().nth(at).map(|at| wanted[at]), theirs.clone().nth(at).map(|at| from + at));
        diffed.extend((0..ours.len().max(theirs.len())).map(pair));
    }
    let alike = |pairs: &[Pair]| {
        let is_like = |(ours, line): &&Pair| {
            ours.zip(*line)
                .is_some_and(|(ours, line)| ours.split_whitespace().collect::<String>() == lines[line])
        };
        pairs.iter().filter(is_like).count()
    };
    if alike(&diffed) > alike(&straight) { diffed } else { straight }
}

/// From the character after `skipped`. A single space between words stays, and what has no shape is escaped.
fn visible(line: &str, skipped: usize) -> String {
    let marks: Vec<char> = line.chars().skip(skipped).take(LINE_CHARS + 1).collect();
    let is_word = |at: usize| marks.get(at).is_some_and(|mark| !mark.is_whitespace());
    let shown = marks.iter().take(LINE_CHARS).enumerate().map(|(at, mark)| match mark {
        ' ' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => " ".into(),
        ' ' => "·".into(),
        '\t' => "→".into(),
        '"' | '\'' | '\\' => mark.to_string(),
        mark if mark.is_whitespace() && !mark.is_ascii() => mark.escape_unicode().to_string(),
        mark => mark.escape_debug().to_string(),
    });
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(skipped > 0), shown.collect::<String>(), dots(marks.len() > LINE_CHARS))
}

pub fn clipped(line: &str) -> &str {
    line.char_indices().nth(LINE_CHARS).map_or(line, |(end, _)| &line[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_shown_with_its_whitespace() {
        let long = "x".repeat(300);
        let (ours, theirs) = (format!("{long} = 1"), format!("{long} = 2"));
        let cut = format!("\t-…{0} = 1\n1\t+…{0} = 2", &long[..47]);
        for (text, wanted, expected) in [
            (
                "a\nfn f() {\n\treturn 1;\n}\n",
                "f() {\n    return 1;\n}",
                "2\t fn f() {\n\t-····return 1;\n3\t+→return 1;\n4\t }",
            ),
            ("one \ntwo\n", "one\ntwo", "\t-one\n1\t+one·\n2\t two"),
            ("x\nlet a\u{a0}= 1;\ny\n", "a = 1", "\t-a = 1\n2\t+let a\\u{a0}= 1;"),
            ("x\ncall(\"name\", 1)\ny\n", "call('name', 1)", "\t-call('name', 1)\n2\t+call(\"name\", 1)"),
            (
                "z\nfirst\n// new\nsecond\nthird\nz\n",
                "first\nsecond\nthird",
                "2\t first\n3\t+// new\n4\t second",
            ),
            ("first\nthird\nlast\n", "first\nsecond\nthird\nlast", "1\t first\n\t-second\n2\t third"),
            (&theirs, &ours, &cut),
            ("alpha\n", "omega zulu", "Nothing in the file is like it."),
            ("", "\n\n", "Nothing in the file is like it."),
            ("a\nend", "end\n", "the line end after the last."),
        ] {
            let shown = difference(text, wanted, true);
            assert!(
                shown.rsplit("):\n").next() == Some(expected)
                    || (expected.ends_with('.') && shown.ends_with(expected)),
                "{shown}"
            );
        }
    }
}

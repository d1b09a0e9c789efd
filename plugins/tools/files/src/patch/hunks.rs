//! Finding a patch's hunks in a file, and applying them.

use super::parse::Hunk;
use crate::{
    nearest,
    text::{BOM, Text},
};

type Likeness = fn(&str, &str) -> bool;

/// How lines are compared, the strictest first. Models that write this format rely on the looser ones.
const LIKENESSES: [Likeness; 3] =
    [|a, b| a == b, |a, b| a.trim_end() == b.trim_end(), |a, b| a.trim() == b.trim()];

pub fn apply(file: &[u8], hunks: &[Hunk]) -> Result<Vec<u8>, String> {
    let text = Text::of(file, false)?;
    let old = text.seen.strip_prefix(BOM).unwrap_or(&text.seen);
    let (mut lines, mut cursor): (Vec<&str>, _) = (old.split_terminator('\n').collect(), 0);
    for (hunk, number) in hunks.iter().zip(1..) {
        let start = place(&lines, hunk, if hunk.is_first { 0 } else { cursor })
            .map_err(|why| format!("hunk {number} {why}"))?;
        let (mut end, mut new) = (start, Vec::new());
        for (mark, line) in &hunk.lines {
            match mark {
                '+' => new.push(*line),
                // A line of context stays as the file has it.
                ' ' => new.push(lines[end]),
                _ => {}
            }
            end += usize::from(*mark != '+');
        }
        cursor = start + new.len();
        lines.splice(start..end, new);
    }
    // A file that has no final newline stays so.
    let end = if !lines.is_empty() && (old.is_empty() || old.ends_with('\n')) { "\n" } else { "" };
    text.replace(&[text.seen.len() - old.len()], old, &(lines.join("\n") + end))
}

/// The first place from `from` on where the hunk fits.
fn place(lines: &[&str], hunk: &Hunk, mut from: usize) -> Result<usize, String> {
    let wanted: Vec<&str> =
        hunk.lines.iter().filter(|(mark, _)| *mark != '+').map(|(_, line)| *line).collect();
    let mut anchored = None;
    for anchor in &hunk.anchors {
        // Several hunks may name the function that they are all in.
        let is_whole = |line: &&str| line.trim() == *anchor;
        let ahead = lines[from..]
            .iter()
            .position(is_whole)
            .or_else(|| lines[from..].iter().position(|line| line.contains(anchor)));
        if let Some(ahead) = ahead {
            (anchored, from) = (Some(from + ahead), from + ahead + 1);
        } else if wanted.is_empty() || !lines[..from].iter().any(|line| line.contains(anchor)) {
            return Err(format!(
                "comes after `@@ {}`, and the file has no such line there",
                nearest::clipped(anchor)
            ));
        }
    }
    if wanted.is_empty() {
        return Ok(if anchored.is_some() && !hunk.ends_file { from } else { lines.len() });
    }
    let last = lines.len().checked_sub(wanted.len());
    let first = if hunk.ends_file { last.unwrap_or(0).max(from) } else { from };
    // The anchor may be repeated as the first line of context.
    let starts = || {
        anchored
            .filter(|_| !hunk.ends_file)
            .into_iter()
            .chain(first..lines.len())
            .filter(|start| Some(*start) <= last)
    };
    let fits =
        |start: usize, is_like: &Likeness| lines[start..].iter().zip(&wanted).all(|(a, b)| is_like(a, b));
    LIKENESSES.iter().find_map(|is_like| starts().find(|start| fits(*start, is_like))).ok_or_else(|| {
        let text = |lines: &[&str]| lines.join("\n") + "\n";
        format!("does not fit.{}", nearest::difference(&text(lines), &text(&wanted), false))
    })
}

#[cfg(test)]
mod tests {
    use super::{
        super::parse::{Action, parse},
        *,
    };

    fn patched(file: &str, body: &str) -> Result<String, String> {
        let patch = format!("*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch");
        let Action::Update { hunks, .. } = parse(&patch)?.remove(0).action else { panic!("it is an update") };
        Ok(String::from_utf8(apply(file.as_bytes(), &hunks)?).unwrap())
    }

    #[test]
    fn a_hunk_changes_the_first_place_after_its_anchors() {
        let two = "class A:\n def f():\n  x\nclass B:\n def f():\n  x\n";
        for (file, body, expected) in [
            ("a\nb\nc\n", " a\n-b\n+B", "a\nB\nc\n"),
            ("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n"),
            (
                two,
                "@@ class B:\n@@ def f():\n-  x\n+  y",
                "class A:\n def f():\n  x\nclass B:\n def f():\n  y\n",
            ),
            ("f\na\nb\n", "@@ f\n f\n-a\n+A\n@@ f\n-b\n+B", "f\nA\nB\n"),
            ("x\ny\nx\n", "-x\n+z\n*** End of File", "x\ny\nz\n"),
            ("a\nb\n", "@@\n+c", "a\nb\nc\n"),
            ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
            ("", "+a", "a\n"),
            ("a\n", "-a", ""),
            ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n", "a\n\nc\n"),
            ("\ta \nb\n", " a\n-b\n+c", "\ta \nc\n"),
            (" x\nx\n", "-x\n+y", " x\ny\n"),
            ("\u{feff}a\r\nb", "-a\n+1\n+2", "\u{feff}1\r\n2\r\nb"),
            ("a\nb\n", "-b\n+B\n*** Update File: a\n-a\n+A", "A\nB\n"),
        ] {
            assert_eq!(patched(file, body).as_deref(), Ok(expected), "{body}");
        }
        for (body, why) in [
            (" one\n-twos\n+2", "\t-twos\n2\t+two"),
            ("-two\n+2\n@@\n-one\n+1", "hunk 2 does not fit. Its lines are at line 1"),
            ("@@ three\n-two", "no such line"),
            (" one\n two\n-three", "\t-three"),
        ] {
            let said = patched("one\ntwo\n", body).unwrap_err();
            assert!(said.contains(why), "{said}");
        }
    }
}

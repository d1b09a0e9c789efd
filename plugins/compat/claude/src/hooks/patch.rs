//! A patch of `apply_patch` as the writes and edits that it makes.

use std::ops::Range;

/// One new file, one hunk, or a path that is deleted or moved to.
#[derive(Debug, PartialEq)]
pub struct Change<'a> {
    pub path: &'a str,
    pub kind: Kind,
    pub old: String,
    pub new: String,
    /// Its lines in the patch.
    pub lines: Range<usize>,
}

#[derive(Debug, PartialEq, Clone, Copy)]
pub enum Kind {
    Add,
    Hunk,
    Path,
}

/// The tool has checked the patch's form before any hook sees it.
pub fn changes(patch: &str) -> Vec<Change<'_>> {
    let (mut changes, mut updated): (Vec<Change>, _) = (Vec::new(), None);
    let mut is_open = false;
    let lines = patch.lines().enumerate().skip_while(|(_, line)| line.trim() != "*** Begin Patch").skip(1);
    let end = patch.lines().enumerate().filter(|(_, line)| line.trim() == "*** End Patch").last();
    for (at, line) in lines.take_while(|(at, _)| end.is_none_or(|(end, _)| *at < end)) {
        let after = |start: &str| line.strip_prefix(start).map(str::trim);
        let change = |path, kind, from| Change {
            path,
            kind,
            old: String::new(),
            new: String::new(),
            lines: from..from,
        };
        if let Some(path) = after("*** Add File:") {
            (updated, is_open) = (None, true);
            changes.push(change(path, Kind::Add, at + 1));
        } else if let Some(path) = after("*** Delete File:").or(after("*** Move to:")) {
            is_open = false;
            changes.push(change(path, Kind::Path, at));
        } else if line.starts_with("***") || line.starts_with("@@") {
            (updated, is_open) = (after("*** Update File:").or(updated), false);
        } else {
            if let Some(path) = updated.filter(|_| !is_open && !line.is_empty()) {
                is_open = true;
                changes.push(change(path, Kind::Hunk, at));
            }
            if let Some(last) = changes.last_mut().filter(|_| is_open && !line.is_empty()) {
                // Empty lines count only between others.
                let blanks = "\n".repeat(at - last.lines.end);
                let (mark, text) = line.split_at_checked(1).unwrap_or((" ", line));
                last.old
                    .extend([&*blanks].into_iter().chain([text, "\n"].into_iter().filter(|_| mark != "+")));
                last.new
                    .extend([&*blanks].into_iter().chain([text, "\n"].into_iter().filter(|_| mark != "-")));
                last.lines.end = at + 1;
            }
        }
    }
    changes
}

/// The patch with other text for one change.
pub fn replace(patch: &str, lines: Range<usize>, old: &str, new: &str) -> String {
    let mut all: Vec<String> = patch.lines().map(Into::into).collect();
    all.splice(
        lines,
        old.lines().map(|line| format!("-{line}")).chain(new.lines().map(|line| format!("+{line}"))),
    );
    all.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_a_list_of_writes_and_edits_and_one_of_them_can_be_replaced() {
        let patch = "```\n*** Begin Patch\n*** Add File: a\n+x\n\n+y\n\n*** Update File: b\n*** Move to: c\n@@ f\n k\n-1\n+2\n\
                     @@\n+3\n*** End of File\n*** Delete File: d\n*** End Patch\n```";
        let changes = changes(patch);
        let found: Vec<_> = changes.iter().map(|it| (it.path, it.kind, &*it.new)).collect();
        let expected = [
            ("a", Kind::Add, "x\n\ny\n"),
            ("c", Kind::Path, ""),
            ("b", Kind::Hunk, "k\n2\n"),
            ("b", Kind::Hunk, "3\n"),
            ("d", Kind::Path, ""),
        ];
        assert_eq!(found, expected);
        let replaced = replace(patch, changes[2].lines.clone(), &changes[2].old, "*** Delete File: e\n");
        assert!(replaced.contains("@@ f\n-k\n-1\n+*** Delete File: e\n@@\n+3\n"), "{replaced}");
    }
}

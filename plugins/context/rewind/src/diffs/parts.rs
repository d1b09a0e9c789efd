//! Builds a diff from the texts of its files, within a limit.

use dshd_sdk::api::rewind::{DiffPart, TurnDiff, Withheld};

pub struct Collector {
    pub diff: TurnDiff,
    limit: usize,
}

impl Collector {
    pub fn new(limit: usize) -> Self {
        Self { diff: TurnDiff::default(), limit }
    }

    /// A file that does not fit is left out whole. So the rest is a valid patch, and one huge file hides no other.
    pub fn add(&mut self, mut part: DiffPart, text: &str) {
        let (mut added, mut removed, mut is_in_hunk) = (0, 0, false);
        for line in text.split('\n') {
            match line.bytes().next() {
                Some(b'@') => is_in_hunk = true,
                Some(b'+') if is_in_hunk => added += 1,
                Some(b'-') if is_in_hunk => removed += 1,
                // A file that became a link has two headers.
                _ if line.starts_with("diff --git ") => is_in_hunk = false,
                _ if line.starts_with("Binary files ") => part.withheld = Some(Withheld::Binary),
                _ if line.starts_with("Files ") => part.withheld = Some(Withheld::Secret),
                _ => {}
            }
        }
        if part.withheld.is_none() {
            (part.added, part.removed) = (Some(added), Some(removed));
        }
        if self.diff.text.len() + text.len() > self.limit {
            return self.leave_out(part);
        }
        self.diff.text += text;
        self.diff.files.push(DiffPart { lines: text.split_inclusive('\n').count(), ..part });
    }

    pub fn leave_out(&mut self, part: DiffPart) {
        self.diff.cut = true;
        self.diff.left_out.push(part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_are_counted_and_a_file_that_does_not_fit_hides_no_other() {
        let small = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n--- x\n+++ y\n+Binary files \n";
        let mut collector = Collector::new(2 * small.len());
        for text in [small, &format!("@@\n{}", "+x\n".repeat(50)), small] {
            collector.add(DiffPart::default(), text);
        }
        let TurnDiff { text, files, left_out, cut, .. } = collector.diff;
        assert_eq!((text, cut), (small.repeat(2), true));
        assert_eq!((files[1].added, files[1].removed, files[1].lines), (Some(2), Some(1), 7));
        assert_eq!((left_out.len(), left_out[0].added), (1, Some(50)));
    }
}

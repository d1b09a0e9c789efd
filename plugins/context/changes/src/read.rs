//! The list of changed files, and the two sides of each.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        changes::{
            ListReview, ReadReview, ReviewDiff, ReviewFile, ReviewList, ReviewSide, ReviewSpan, SideContent,
            SidePlace, WantedDiff,
        },
        rewind::{FileChange, ListChanged, ReadSides, WantedSide, Withheld},
    },
};
use futures_util::future::{join, join_all};

use crate::{
    Changes, Session,
    disk::{self, Entry},
    hash,
    history::Record,
    hunks::{compare, lines_of},
    named,
};

const FILES_A_CALL: usize = 32;

/// An answer ends after the file that takes it past this. A line counts as its text and so much more.
const ANSWER_BYTES: usize = 2 << 20;
const LINE_OVERHEAD: usize = 40;

/// As in git, a file is binary if this much of its start has a NUL.
const SNIFFED_BYTES: usize = 8000;

pub struct Sides {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Sides {
    pub fn data(&self) -> [&[u8]; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map_or(&[][..], |entry| &entry.data))
    }

    pub fn digest(&self) -> String {
        hash(String::from_iter(self.data().map(hash)).as_bytes())
    }

    fn diff(&self, wanted: &WantedDiff) -> ReviewDiff {
        let [old, new] = self.data();
        let is_binary =
            [old, new].iter().any(|bytes| bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0));
        let diff = if is_binary { withheld(Withheld::Binary) } else { compare(old, new, wanted) };
        ReviewDiff { digest: Some(self.digest()), ..diff }
    }
}

fn withheld(why: Withheld) -> ReviewDiff {
    ReviewDiff { withheld: Some(why), ..ReviewDiff::default() }
}

impl Changes {
    pub(crate) async fn list(&self, cx: Cx, ListReview { session, span }: ListReview) -> Result<ReviewList> {
        let own = self.enter(&cx, &session).await?;
        let mut list = own.cx.call(ListChanged { session, span: span.clone() }).await?;
        if let ReviewSpan::Turn { turn } = span {
            let mut records = own.history.records()?;
            records.retain(|record| record.turns >= turn && !record.shown.is_undone);
            list.files.retain_mut(|file| follow_reverts(file, &records));
        }
        Ok(list)
    }

    pub(crate) async fn read(
        &self,
        cx: Cx,
        ReadReview { session, files }: ReadReview,
    ) -> Result<Vec<ReviewDiff>> {
        if files.len() > FILES_A_CALL {
            return Err(Error::new(Code::LIMIT, format!("one call reads up to {FILES_A_CALL} files")));
        }
        let own = self.enter(&cx, &session).await?;
        let shown = files.iter().map(|wanted| &wanted.file).filter(|file| file.withheld.is_none());
        let mut all = own.sides(&Vec::from_iter(shown), self.config.max_file_bytes).await?.into_iter();
        let (mut diffs, mut bytes) = (Vec::new(), 0);
        for wanted in &files {
            let diff = match wanted.file.withheld.map_or_else(|| all.next().ok_or(Withheld::TooLarge), Err) {
                Err(why) => withheld(why),
                Ok(Ok(sides)) => sides.diff(wanted),
                Ok(Err(error)) if error.code == Code::LIMIT => withheld(Withheld::TooLarge),
                Ok(Err(error)) => ReviewDiff { problem: Some(error.message), ..ReviewDiff::default() },
            };
            let lines = diff.hunks.iter().flat_map(|hunk| &hunk.lines);
            bytes += lines.map(|line| line.text.len() + LINE_OVERHEAD).sum::<usize>();
            diffs.push(diff);
            if bytes > ANSWER_BYTES {
                break;
            }
        }
        Ok(diffs)
    }
}

/// A turn's snapshots stay as they were, so this gives a file the new side that later reverts left. Returns whether
/// it still has a change.
fn follow_reverts(file: &mut ReviewFile, records: &[Record]) -> bool {
    let id = |side: &Option<ReviewSide>| side.as_ref().map(|side| side.id.clone());
    let mut is_reverted = false;
    for step in records.iter().flat_map(|record| &record.steps) {
        if step.path == file.path && id(&step.from) == id(&file.new) {
            (file.new, is_reverted) = (step.to.clone(), true);
        }
    }
    if !is_reverted {
        return true;
    }
    (file.added, file.removed) = (None, None);
    file.stamp = hash(format!("{} {:?}", file.stamp, file.new).as_bytes());
    let mode = |side: &Option<ReviewSide>| side.as_ref().map(|side| side.mode);
    match file.change {
        FileChange::Added | FileChange::Renamed => file.new.is_some(),
        FileChange::Deleted => file.new.is_none(),
        FileChange::Modified => (id(&file.old), mode(&file.old)) != (id(&file.new), mode(&file.new)),
    }
}

impl Session {
    /// A file with a side of more than `max_bytes` fails with `LIMIT`.
    pub async fn sides(&self, files: &[&ReviewFile], max_bytes: usize) -> Result<Vec<Result<Sides>>> {
        let all = files.iter().flat_map(|file| [(&file.path, &file.old), (&file.path, &file.new)]);
        let is_stored = |side: &ReviewSide| {
            matches!(side.place, SidePlace::Snapshot | SidePlace::Commit)
                && side.mode != ReviewSide::SUBMODULE
        };
        let stored = all.clone().filter_map(|(path, side)| {
            Some(WantedSide { path: path.clone(), side: side.clone().filter(is_stored)? })
        });
        let others = all.clone().map(|(path, side)| async move {
            match side {
                Some(side) if !is_stored(side) => Some(self.current(path, side).await),
                _ => None,
            }
        });
        let (stored, others) = join(self.stored(stored.collect(), max_bytes), join_all(others)).await;
        let mut stored = stored?.into_iter();
        let mut entries = all.zip(others).map(|((path, side), other)| -> Result<Option<Entry>> {
            let Some(side) = side else { return Ok(None) };
            match other.unwrap_or_else(|| Ok(stored.next().unwrap_or(SideContent::Gone)))? {
                SideContent::Data(data) if data.0.len() <= max_bytes => {
                    Ok(Some(Entry { data: data.0, mode: side.mode }))
                }
                SideContent::Gone => Err(changed(path)),
                _ => Err(Error::new(Code::LIMIT, format!("{} has more than {max_bytes} bytes", named(path)))),
            }
        });
        let sides = files.iter().map(|file| -> Result<Sides> {
            let (old, new) = (entries.next(), entries.next());
            let mut sides = Sides { old: old.transpose()?.flatten(), new: new.transpose()?.flatten() };
            if let (Some(SidePlace::Commit), Some(old), Some(new)) =
                (file.old.as_ref().map(|side| side.place), &mut sides.old, &sides.new)
            {
                match_line_ends(&mut old.data, &new.data, file.removed.unwrap_or(usize::MAX));
            }
            Ok(sides)
        });
        Ok(sides.collect())
    }

    async fn stored(&self, sides: Vec<WantedSide>, max_bytes: usize) -> Result<Vec<SideContent>> {
        let mut contents = Vec::new();
        while contents.len() < sides.len() {
            let (session, sides) = (self.data.session.clone(), sides[contents.len()..].to_vec());
            match self.cx.call(ReadSides { session, sides, max_bytes }).await? {
                more if more.is_empty() => break,
                more => contents.extend(more),
            }
        }
        Ok(contents)
    }

    async fn current(&self, path: &str, side: &ReviewSide) -> Result<SideContent> {
        let data = match (side.place, side.mode) {
            (_, ReviewSide::SUBMODULE) => {
                return Err(Error::invalid(format!(
                    "{} is a submodule; use git for its changes",
                    named(path)
                )));
            }
            (SidePlace::Revert, _) => Some(self.history.entry(side)?.data),
            (_, ReviewSide::LINK) => disk::look(&self.cx, path).await?.entry.map(|entry| entry.data),
            _ => Some(disk::read(&self.cx, path).await?.data.0),
        };
        Ok(data.map_or(SideContent::Gone, |data| SideContent::Data(data.into())))
    }
}

pub fn changed(path: &str) -> Error {
    Error::new(Code::CONFLICT, format!("{} has changed since this diff was made", named(path)))
}

/// Git may be set to compare without line ends. It was if the sides differ in all of them, and it counted fewer
/// `removed` lines than that. The old side then gets the ends of the new one.
fn match_line_ends(old: &mut Vec<u8>, new: &[u8], removed: usize) {
    let count = |bytes: &[u8]| {
        let ended = lines_of(bytes).into_iter().filter(|line| line.ends_with(b"\n"));
        ended.fold((0_usize, 0_usize), |(all, crlf), line| {
            (all + 1, crlf + usize::from(line.ends_with(b"\r\n")))
        })
    };
    let ends = match (count(&old[..]), count(new)) {
        ((lines, _), _) if removed >= lines => return,
        ((_, 0), (lines, crlf)) if crlf == lines && lines > 0 => ["\n", "\r\n"],
        ((lines, crlf), (1.., 0)) if crlf == lines => ["\r\n", "\n"],
        _ => return,
    };
    let ([from, to], lines) = (ends.map(str::as_bytes), lines_of(old).into_iter());
    let parts = lines.flat_map(|line| line.strip_suffix(from).map_or([line, &[][..]], |text| [text, to]));
    *old = Vec::from_iter(parts).concat();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_differ_only_where_git_says_so() {
        for (old, new, removed, expected) in [
            ("a\nb\nc", "a\r\nB\r\nc", 1, "a\r\nb\r\nc"),
            ("a\r\nb\r\n", "a\nB\n", 1, "a\nb\n"),
            ("a\nb\n", "a\r\nb\r\n", 2, "a\nb\n"),
            ("a\r\nb\r\n", "a\r\nb\r\nc\n", 0, "a\r\nb\r\n"),
        ] {
            let mut old = old.as_bytes().to_vec();
            match_line_ends(&mut old, new.as_bytes(), removed);
            assert_eq!(old, expected.as_bytes());
        }
    }
}

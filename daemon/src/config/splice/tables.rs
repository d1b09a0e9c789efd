//! Changing an array that is written as `[[tables]]`, one table at a time.

use dshd_protocol::Result;
use serde_json::Value;
use toml_edit::Key;

use super::{
    Draft, dotted, kept,
    outline::{Outline, Section},
};

impl Draft {
    /// `new` holds at least one table, and nothing else.
    pub(super) fn set_tables(&mut self, path: &[String], old: &[Value], new: &[Value]) -> Result<()> {
        let mut kept = kept(old, new);
        // A new table in the place of an old one is an edit of that one.
        for at in 0..new.len() {
            let place = if at == 0 { Some(0) } else { kept[at - 1].map(|before| before + 1) };
            if let Some(place) = place.filter(|place| *place < old.len() && !kept.contains(&Some(*place)))
                && kept[at].is_none()
                && self.edit_table(path, place, &old[place], &new[at])
            {
                kept[at] = Some(place);
            }
        }
        // From the end, so that the tables before keep their positions.
        let mut end = old.len();
        for (value, kept) in new.iter().zip(&kept).rev() {
            match kept {
                Some(at) => end = *at,
                None => self.insert_table(path, end, value)?,
            }
        }
        let added_before = |gone: usize| {
            let is_before = |at: &usize| kept[*at..].iter().flatten().next().is_some_and(|next| *next < gone);
            (0..new.len()).filter(|at| kept[*at].is_none()).filter(is_before).count()
        };
        for gone in (0..old.len()).rev().filter(|at| !kept.contains(&Some(*at))) {
            self.remove_table(path, gone + added_before(gone));
        }
        Ok(())
    }

    /// False, with nothing changed, if the table has or would need headers beneath its own.
    fn edit_table(&mut self, path: &[String], at: usize, old: &Value, new: &Value) -> bool {
        let outline = Outline::of(&self.0);
        let [section] = sections(&outline, path, at)[..] else { return false };
        let span = self.next_line(section.header.end)..self.end_of(section);
        let mut body = Self(self.0[span.clone()].to_owned());
        let fits = body.set(&[], Some(old), new).is_ok() && Outline::of(&body.0).sections.len() == 1;
        if fits {
            self.0.replace_range(span, &body.0);
        }
        fits
    }

    fn insert_table(&mut self, path: &[String], at: usize, table: &Value) -> Result<()> {
        let outline = Outline::of(&self.0);
        let neighbour = sections(&outline, path, at.saturating_sub(1));
        let Some((first, last)) = neighbour.first().zip(neighbour.last()) else { return Ok(()) };
        let line_end = self.line_ending(first.header.end);
        let mut text = format!("[[{}]]{line_end}", dotted(path));
        for (key, value) in table.as_object().into_iter().flatten() {
            text += &format!("{} = {}{line_end}", Key::new(key), self.written(value, first.header.end)?);
        }
        if at > 0 {
            self.0.insert_str(self.end_of(last), &format!("{line_end}{text}"));
            return Ok(());
        }
        // The comments directly above the first table are about that one.
        let mut place = self.line_start(first.header.start);
        while let Some(comment) = outline.comments.iter().find(|it| self.next_line(it.start) == place)
            && self.0[self.line_start(comment.start)..comment.start].trim().is_empty()
        {
            place = self.line_start(comment.start);
        }
        self.0.insert_str(place, &format!("{text}{line_end}"));
        Ok(())
    }

    /// Leaves its comments. Its own header goes last, so that no key falls to the table before.
    fn remove_table(&mut self, path: &[String], at: usize) {
        loop {
            let outline = Outline::of(&self.0);
            let Some(section) = sections(&outline, path, at).pop() else { return };
            match section.pairs.last() {
                Some(pair) => self.remove_item(&outline, pair, &section.pairs),
                None if section.path == path => return self.remove_header(section.header.clone()),
                None => self.remove_header(section.header.clone()),
            }
        }
    }

    /// The start of the line after a section's last key.
    fn end_of(&self, section: &Section) -> usize {
        self.next_line(section.pairs.last().map_or(section.header.end, |pair| pair.span.end))
    }
}

/// The section of one table of the array, and those of the tables within it.
fn sections<'a>(outline: &'a Outline, path: &[String], at: usize) -> Vec<&'a Section> {
    let all: Vec<&Section> =
        outline.sections.iter().filter(|section| section.path.starts_with(path)).collect();
    all.chunk_by(|_, next| next.path != path).nth(at).unwrap_or_default().to_vec()
}

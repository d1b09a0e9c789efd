//! Changing one key of a TOML text by splicing bytes, so that all else stays as it was written.
//!
//! Printing a `toml_edit` document would regroup dotted keys, unify line ends, and drop the comments
//! of what is removed.

mod outline;
mod tables;
#[cfg(test)]
mod tests;

use std::ops::Range;

use dshd_protocol::{Code, Error, Result};
use serde_json::Value;
use toml_edit::Key;

use self::outline::{Item, Outline, Shape};
use super::node::{Node, to_toml};

const BOM: &str = "\u{feff}";
const SPACE: [char; 2] = [' ', '\t'];

/// The text with a key set, or removed if `value` is null. With `tidies`, a header that this leaves
/// with no key and no comment goes too.
pub fn edited(file: &str, text: &str, path: &[String], value: &Value, tidies: bool) -> Result<String> {
    let before = Node::parse(file, text)?.to_json();
    let (mark, body) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
    let (mut draft, mut expected) = (Draft(body.to_owned()), before.clone());
    // While the draft is worked on, its last line has an end like any other.
    let is_unended = !body.is_empty() && !body.ends_with('\n');
    if is_unended {
        let line_end = draft.line_ending(body.len());
        draft.0 += line_end;
    }
    match (value, at(&before, path)) {
        (Value::Null, None) => return Ok(text.to_owned()),
        (Value::Null, Some(_)) => {
            draft.remove(path);
            if tidies {
                draft.tidy(path);
            }
        }
        (value, old) => {
            put(&mut expected, path, value)?;
            draft.set(path, old, value)?;
        }
    }
    if is_unended && draft.0.ends_with('\n') {
        draft.0.truncate(draft.line_end(draft.0.len() - 1));
    }
    let mut after = draft.value().unwrap_or_default();
    if value.is_null() {
        // A table that only the key's own name made has gone with it.
        [&mut after, &mut expected].into_iter().for_each(|all| take(all, path));
    }
    if after != expected {
        let message = format!("{file} cannot take that change and stay the same otherwise; edit it by hand");
        return Err(Error::new(Code::INTERNAL, message));
    }
    Ok(mark.to_owned() + &draft.0)
}

fn at<'a>(all: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(all, |table, key| table.as_object()?.get(key))
}

fn put(mut place: &mut Value, path: &[String], value: &Value) -> Result<()> {
    for (depth, key) in path.iter().enumerate() {
        let table = place.as_object_mut();
        let table =
            table.ok_or_else(|| Error::invalid(format!("`{}` is not a table", dotted(&path[..depth]))))?;
        place = table.entry(key).or_insert_with(|| Value::Object(Default::default()));
    }
    *place = value.clone();
    Ok(())
}

/// Removes a key, and the empty tables on the way to it.
fn take(all: &mut Value, path: &[String]) {
    let Some((table, (key, rest))) = all.as_object_mut().zip(path.split_first()) else { return };
    table.get_mut(key).into_iter().for_each(|inner| take(inner, rest));
    if rest.is_empty() || table.get(key).and_then(Value::as_object).is_some_and(|inner| inner.is_empty()) {
        table.shift_remove(key);
    }
}

/// For each new element, the position of the old one that stays as it. They keep their order.
fn kept(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut next = 0;
    let keep = |value: &Value| {
        next += old[next..].iter().position(|old| old == value)? + 1;
        Some(next - 1)
    };
    new.iter().map(keep).collect()
}

fn dotted(path: &[String]) -> String {
    path.iter().map(|key| Key::new(key).to_string()).collect::<Vec<_>>().join(".")
}

/// Valid TOML after each step, in whole lines. A step makes the last outline useless.
#[derive(Clone)]
struct Draft(String);

impl Draft {
    fn value(&self) -> Option<Value> {
        Some(Node::parse("", &self.0).ok()?.to_json())
    }

    /// Of a table or an array, only the parts that differ are touched.
    fn set(&mut self, path: &[String], old: Option<&Value>, new: &Value) -> Result<()> {
        if old == Some(new) {
            return Ok(());
        }
        let outline = Outline::of(&self.0);
        match (old, new, outline.pair(path)) {
            (Some(Value::Object(old)), Value::Object(new), _) if !new.is_empty() => {
                let inner = |key: &String| [path, std::slice::from_ref(key)].concat();
                new.iter().try_for_each(|(key, value)| self.set(&inner(key), old.get(key), value))?;
                old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| self.remove(&inner(key)));
            }
            (Some(Value::Array(old)), Value::Array(new), Some(_)) => self.set_elements(path, old, new)?,
            (Some(Value::Array(old)), Value::Array(new), None)
                if !new.is_empty() && new.iter().all(Value::is_object) =>
            {
                self.set_tables(path, old, new)?
            }
            (_, _, Some(pair)) => {
                let line_end = self.line_ending(pair.span.start);
                let comments = self.comments_in(&outline, &pair.value).into_iter().map(|it| it + line_end);
                let written = self.written(new, pair.span.start)?;
                self.0.replace_range(pair.value.clone(), &written);
                self.0.insert_str(pair.span.start, &comments.collect::<String>());
            }
            (_, _, None) => {
                self.remove(path);
                self.insert(path, new)?;
            }
        }
        Ok(())
    }

    fn set_elements(&mut self, path: &[String], old: &[Value], new: &[Value]) -> Result<()> {
        let kept = kept(old, new);
        for gone in (0..old.len()).rev().filter(|at| !kept.contains(&Some(*at))) {
            let outline = Outline::of(&self.0);
            let Some(array) = outline.pair(path) else { break };
            self.remove_item(&outline, &array.items[gone], &array.items);
        }
        for (at, value) in new.iter().enumerate().filter(|(at, _)| kept[*at].is_none()) {
            let outline = Outline::of(&self.0);
            let Some(array) = outline.pair(path) else { break };
            let written = self.written(value, array.span.start)?;
            self.insert_item(array, at, &written);
        }
        Ok(())
    }

    /// Takes out every key and header at or beneath the path, and leaves their comments.
    fn remove(&mut self, path: &[String]) {
        loop {
            let outline = Outline::of(&self.0);
            let pair = outline.pairs().into_iter().find(|(pair, _)| pair.path.starts_with(path));
            match (pair, outline.sections.iter().rfind(|section| section.path.starts_with(path))) {
                (Some((pair, beside)), _) => self.remove_item(&outline, pair, beside),
                (None, Some(section)) => self.remove_header(section.header.clone()),
                (None, None) => return,
            }
        }
    }

    fn tidy(&mut self, path: &[String]) {
        for table in (1..path.len()).rev().map(|depth| &path[..depth]) {
            let (outline, all) = (Outline::of(&self.0), self.value().unwrap_or_default());
            let Some(section) = outline.sections.iter().find(|section| section.path == table) else {
                continue;
            };
            let above = self.line_start(self.line_start(section.header.start).saturating_sub(1));
            let below = self.line_end(self.next_line(section.header.end));
            let has_comment = outline.comments.iter().any(|comment| (above..=below).contains(&comment.start));
            if has_comment || at(&all, table).and_then(Value::as_object).is_none_or(|keys| !keys.is_empty()) {
                return;
            }
            self.remove_header(section.header.clone());
        }
    }

    /// The last header takes the empty line above it along, as `insert` adds one.
    fn remove_header(&mut self, mut header: Range<usize>) {
        let above = self.line_start(self.line_start(header.start).saturating_sub(1));
        if self.0[header.end..].trim().is_empty() && self.0[above..header.start].trim().is_empty() {
            header.start = above;
        }
        self.cut(header, &[]);
    }

    fn remove_item(&mut self, outline: &Outline, item: &Item, beside: &[Item]) {
        let (mut span, comments) = (item.span.clone(), self.comments_in(outline, &item.span));
        let is_space = |text: &str| text.trim_matches(SPACE).is_empty();
        // The last item has no comma to take along, so it takes the one before it.
        let before = beside.iter().rfind(|other| other.span.end <= span.start).and_then(|other| other.comma);
        match (item.comma, before) {
            (Some(comma), _) if is_space(&self.0[span.end..comma]) => span.end = comma + 1,
            (Some(comma), _) => self.cut(comma..comma + 1, &[]),
            (None, Some(comma)) if is_space(&self.0[comma + 1..span.start]) => span.start = comma,
            (None, Some(comma)) => {
                self.cut(span, &comments);
                self.0.remove(comma);
                return;
            }
            (None, None) => {}
        }
        self.cut(span, &comments);
    }

    /// Puts comments in the place of some text. With none, a line that this leaves empty goes too.
    fn cut(&mut self, mut span: Range<usize>, comments: &[String]) {
        let (start, end) = (self.line_start(span.start), self.line_end(span.end));
        let (before, after) = (&self.0[start..span.start], &self.0[span.end..end]);
        let (is_first, is_last) = (before.trim().is_empty(), after.trim().is_empty());
        let line_end = self.line_ending(span.end);
        let mut kept = comments.join(line_end);
        if !comments.is_empty() {
            kept += if is_last { "" } else { line_end };
        } else if is_first && is_last {
            span = start..self.next_line(end);
        } else if is_first || before.ends_with([' ', '\t', '[']) {
            span.end += after.len() - after.trim_start_matches(SPACE).len();
        }
        self.0.replace_range(span, &kept);
    }

    /// Adds a key that the text does not have, in the style of those around it.
    fn insert(&mut self, path: &[String], value: &Value) -> Result<()> {
        let (outline, depth) = (Outline::of(&self.0), path.len() - 1);
        let pair = |draft: &Self, from: usize, near: usize| {
            Ok::<_, Error>(format!("{} = {}", dotted(&path[from..]), draft.written(value, near)?))
        };
        let mut outer = outline.pairs().into_iter().map(|(pair, _)| pair);
        if let Some(table) = outer.rfind(|it| it.shape == Shape::InlineTable && path.starts_with(&it.path)) {
            let written = pair(self, table.path.len(), table.span.start)?;
            self.insert_item(table, table.items.len(), &written);
            return Ok(());
        }
        let outer = outline.sections.iter().filter(|section| path[..depth].starts_with(&section.path));
        let section = outer.max_by_key(|section| section.path.len()).unwrap_or(&outline.sections[0]);
        let from = section.path.len();

        let (mut in_section, last) =
            (self.clone(), section.pairs.last().map_or(&section.header, |it| &it.span));
        let line = pair(self, from, last.end)?;
        if last.is_empty() {
            in_section.0.insert_str(0, &(line + self.line_ending(0)));
        } else {
            in_section.add_line(last, &line);
        }

        let (mut at_end, line_end) = (self.clone(), self.line_ending(self.0.len()));
        let table = format!("[{}]{line_end}{}", dotted(&path[..depth]), pair(self, depth, self.0.len())?);
        let gap = if self.0.is_empty() { "" } else { line_end };
        at_end.0 += &format!("{gap}{table}{line_end}");

        // TOML lets a table be defined in one way only, so one of the two may be invalid.
        let is_dotted =
            from == depth || section.pairs.iter().any(|pair| pair.path.starts_with(&path[..=from]));
        let (first, second) = if is_dotted { (in_section, at_end) } else { (at_end, in_section) };
        *self = if first.value().is_some() { first } else { second };
        Ok(())
    }

    fn insert_item(&mut self, container: &Item, at: usize, written: &str) {
        let Some(before) = at.checked_sub(1).and_then(|at| container.items.get(at)) else {
            let (place, text) = match container.items.first() {
                Some(first) => (first.span.start, format!("{written}, ")),
                None if &self.0[container.value.clone()] == "{}" => {
                    (container.value.start + 1, format!(" {written} "))
                }
                None => (container.value.start + 1, written.to_owned()),
            };
            return self.0.insert_str(place, &text);
        };
        let end = before.comma.map_or(before.span.end, |comma| comma + 1);
        let rest = self.0[end..self.line_end(end)].trim();
        let is_first = self.0[self.line_start(before.span.start)..before.span.start].trim().is_empty();
        if !(is_first && (rest.is_empty() || rest.starts_with('#'))) {
            return self.0.insert_str(before.span.end, &format!(", {written}"));
        }
        let comma = if before.comma.is_some() { "," } else { "" };
        self.add_line(&(before.span.start..end), &format!("{written}{comma}"));
        if before.comma.is_none() {
            self.0.insert(before.span.end, ',');
        }
    }

    /// Adds a line beneath some text that starts its own line, with the same indentation.
    fn add_line(&mut self, above: &Range<usize>, line: &str) {
        let indent = &self.0[self.line_start(above.start)..above.start];
        let added = format!("{}{indent}{line}", self.line_ending(above.end));
        self.0.insert_str(self.line_end(above.end), &added);
    }

    fn written(&self, value: &Value, near: usize) -> Result<String> {
        Ok(to_toml(value)?.to_string().replace('\n', self.line_ending(near)))
    }

    fn comments_in(&self, outline: &Outline, span: &Range<usize>) -> Vec<String> {
        let inside = outline.comments.iter().filter(|comment| span.contains(&comment.start));
        inside.map(|comment| self.0[comment.clone()].to_owned()).collect()
    }

    fn line_start(&self, at: usize) -> usize {
        self.0[..at].rfind('\n').map_or(0, |found| found + 1)
    }

    /// Before the CR, if there is one.
    fn line_end(&self, at: usize) -> usize {
        let Some(found) = self.0[at..].find('\n') else { return self.0.len() };
        at + found - usize::from(self.0[..at + found].ends_with('\r'))
    }

    fn next_line(&self, at: usize) -> usize {
        self.0[at..].find('\n').map_or(self.0.len(), |found| at + found + 1)
    }

    /// That of the line at a position, or of the one before if it has none.
    fn line_ending(&self, at: usize) -> &'static str {
        let found = self.0[at..].find('\n').map(|found| at + found).or_else(|| self.0.rfind('\n'));
        if found.is_some_and(|found| self.0[..found].ends_with('\r')) { "\r\n" } else { "\n" }
    }
}

//! A Jupyter notebook as text, and the way back. The model reads and edits the text, and all of the JSON that
//! an edit does not reach keeps its bytes.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use dshd_sdk::wire::serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter, value::RawValue};

use crate::has_extension;

pub const HOW_TO_EDIT: &str = "[A notebook. Edit it as it is shown. A line `[new cell: code]` or `[new cell: markdown]` \
    starts a cell, and removing a cell's heading and text removes it. `[out]` lines cannot be edited.]";

/// Starts each line of a cell's output.
const OUTPUT: &str = "[out] ";
/// How much is shown of a cell's output.
const OUTPUT_LINES: usize = 30;
const OUTPUT_LINE_CHARS: usize = 300;

struct Notebook<'a> {
    json: &'a str,
    /// Where the list of cells is in `json`.
    list: Range<usize>,
    cells: Vec<Cell<'a>>,
    /// From format 4.5 on, each cell has an id.
    has_ids: bool,
}

struct Cell<'a> {
    json: &'a str,
    /// Where its source is in its `json`.
    source_at: Range<usize>,
    kind: String,
    source: String,
    outputs: Vec<String>,
}

type Fields<'a> = HashMap<String, &'a RawValue>;

/// `None` if the file is no notebook, or its text could not be turned back into it.
pub fn view(file: &[u8]) -> Option<String> {
    Notebook::parse(file).map(|notebook| notebook.view())
}

/// Changes a notebook through its text, and any other file as it is. A change that fits only a notebook's JSON,
/// such as one of its metadata, is made there.
pub fn change<T>(
    path: &str,
    file: &[u8],
    change: impl Fn(&[u8]) -> Result<(Vec<u8>, T), String>,
) -> Result<(Vec<u8>, T), String> {
    let Some(notebook) = has_extension(path, "ipynb").then(|| Notebook::parse(file)).flatten() else {
        return change(file);
    };
    match change(notebook.view().as_bytes()) {
        Ok((view, more)) => Ok((notebook.with_view(&String::from_utf8_lossy(&view))?.into_bytes(), more)),
        Err(why) => {
            change(file).ok().filter(|(json, _)| serde_json::from_slice::<&RawValue>(json).is_ok()).ok_or(why)
        }
    }
}

impl<'a> Notebook<'a> {
    fn parse(file: &'a [u8]) -> Option<Self> {
        let json = str::from_utf8(file).ok()?;
        let fields: Fields = serde_json::from_str(json).ok()?;
        let list = fields.get("cells")?.get();
        let cells: Vec<&RawValue> = serde_json::from_str(list).ok()?;
        let cells: Vec<Cell> =
            cells.into_iter().map(|cell| Cell::parse(cell.get())).collect::<Option<_>>()?;
        let is_plain = |line: &str| heading(line).is_none() && !line.starts_with(OUTPUT);
        let is_clear = !cells.is_empty() && cells.iter().all(|cell| cell.source.split('\n').all(is_plain));
        let has_ids =
            fields.get("nbformat_minor").and_then(|minor| minor.get().parse::<u32>().ok()) >= Some(5);
        is_clear.then(|| Self { json, list: place(json, list), cells, has_ids })
    }

    fn view(&self) -> String {
        let shown = |(cell, number): (&Cell, usize)| {
            let outputs: String = cell.outputs.iter().flat_map(|line| [line, "\n"]).collect();
            format!("[cell {number}: {}]\n{}\n{outputs}", cell.kind, cell.source)
        };
        self.cells.iter().zip(1..).map(shown).collect()
    }

    fn with_view(&self, view: &str) -> Result<String, String> {
        let outputs: HashSet<&str> =
            self.cells.iter().flat_map(|cell| &cell.outputs).map(String::as_str).collect();
        let mut parts: Vec<(Option<usize>, &str, Vec<&str>)> = Vec::new();
        for line in view.split_terminator('\n') {
            match (heading(line), parts.last_mut()) {
                (Some((number, kind)), _) => parts.push((number, kind, Vec::new())),
                _ if outputs.contains(line) => {}
                _ if line.starts_with(OUTPUT) => return Err("a cell's output cannot be edited".into()),
                (None, Some((_, _, lines))) => lines.push(line),
                (None, None) if line.trim().is_empty() => {}
                (None, None) => {
                    return Err(
                        "text before the first cell needs a heading, such as `[new cell: code]`".into()
                    );
                }
            }
        }
        // What stands between the bracket and the first cell is a line end and the indent, or nothing.
        let list = &self.json[self.list.clone()];
        let lead = &list[1..place(list, self.cells[0].json).start];
        let tail = &list[place(list, self.cells[self.cells.len() - 1].json).end..];
        let (mut cells, mut used) = (Vec::new(), HashSet::new());
        for (number, kind, lines) in parts {
            let old = match number {
                Some(number) if used.insert(number) => self.cells.get(number.wrapping_sub(1)),
                Some(number) => {
                    return Err(format!(
                        "it would have cell {number} twice; head the new one `[new cell: {kind}]`"
                    ));
                }
                None => None,
            };
            cells.push(self.cell(old, kind, &lines.join("\n"), lead)?);
        }
        let (before, after) = (&self.json[..self.list.start], &self.json[self.list.end..]);
        let json = format!("{before}[{lead}{}{tail}{after}", cells.join(&format!(",{lead}")));
        if json == self.json { Err("a cell's output cannot be edited".into()) } else { Ok(json) }
    }

    /// A cell's JSON. It keeps its outputs, as it does when it is edited in Jupyter.
    fn cell(&self, old: Option<&Cell>, kind: &str, source: &str, lead: &str) -> Result<String, String> {
        let lines = json!(source.split_inclusive('\n').collect::<Vec<_>>());
        let mut cell = match old {
            Some(old) if old.kind == kind && old.source == source => return Ok(old.json.into()),
            Some(Cell { json, source_at, kind: was, .. }) if was == kind => {
                return Ok(format!(
                    "{}{}{}",
                    &json[..source_at.start],
                    indented(&lines, lead, 1),
                    &json[source_at.end..]
                ));
            }
            Some(old) => serde_json::from_str(old.json).map_err(|error| error.to_string())?,
            None if self.has_ids => json!({"id": format!("{:08x}", fastrand::u32(..)), "metadata": {}}),
            None => json!({"metadata": {}}),
        };
        (cell["cell_type"], cell["source"]) = (kind.into(), lines);
        (cell["execution_count"], cell["outputs"]) = (Value::Null, json!([]));
        let foreign: &[&str] =
            if kind == "code" { &["attachments"] } else { &["execution_count", "outputs"] };
        cell.as_object_mut().into_iter().for_each(|cell| {
            cell.retain(|name, _| !foreign.contains(&name.as_str()));
            cell.sort_keys();
        });
        Ok(indented(&cell, lead, 0))
    }
}

impl<'a> Cell<'a> {
    fn parse(json: &'a str) -> Option<Self> {
        let fields: Fields = serde_json::from_str(json).ok()?;
        let value = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let kind = value("cell_type")?.as_str().filter(|kind| is_kind(kind))?.to_owned();
        let all = value("outputs").unwrap_or_default();
        let text = all.as_array().into_iter().flatten().map(output).collect::<Vec<_>>();
        // A progress bar redraws its line after each CR.
        let line = |line: &str| {
            let line = line.trim_end().rsplit('\r').next().unwrap_or_default();
            let shown: String = line.chars().take(OUTPUT_LINE_CHARS).collect();
            format!("{OUTPUT}{shown}{}", if shown.len() < line.len() { " [line cut]" } else { "" })
        };
        let mut outputs: Vec<String> = text.iter().flat_map(|text| text.lines()).map(line).collect();
        if outputs.len() > OUTPUT_LINES + 1 {
            let middle = OUTPUT_LINES / 2..outputs.len() - OUTPUT_LINES / 2;
            let note = format!("{OUTPUT}[{} lines left out]", middle.len());
            outputs.splice(middle, [note]);
        }
        let source_at = place(json, fields.get("source")?.get());
        Some(Self { json, source_at, kind, source: joined(&value("source")?), outputs })
    }
}

/// An output's text, and the types of what else it has.
fn output(output: &Value) -> String {
    if output["output_type"] == "error" {
        let trace = output["traceback"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>();
        let summary = || format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"]));
        return if trace.is_empty() {
            summary()
        } else {
            console::strip_ansi_codes(&trace.join("\n")).into_owned()
        };
    }
    let types = output["data"]
        .as_object()
        .into_iter()
        .flat_map(|data| data.keys())
        .filter(|kind| *kind != "text/plain");
    let text = joined(&output["text"]) + &joined(&output["data"]["text/plain"]);
    let text = Some(console::strip_ansi_codes(text.trim_end()).into_owned()).filter(|text| !text.is_empty());
    text.into_iter().chain(types.map(|kind| format!("[{kind} left out]"))).collect::<Vec<_>>().join("\n")
}

/// The format has a text as a string or as a list of lines.
fn joined(text: &Value) -> String {
    text.as_array().into_iter().flatten().chain([text]).filter_map(Value::as_str).collect()
}

/// A cell's number, unless it is new, and its type.
fn heading(line: &str) -> Option<(Option<usize>, &str)> {
    let (name, kind) = line.trim_end().strip_prefix('[')?.strip_suffix(']')?.split_once(": ")?;
    let number = if name == "new cell" { None } else { Some(name.strip_prefix("cell ")?.parse().ok()?) };
    is_kind(kind).then_some((number, kind))
}

fn is_kind(kind: &str) -> bool {
    matches!(kind, "code" | "markdown" | "raw")
}

/// Where a slice of `whole` lies in it.
fn place(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// A value in the file's layout, `depth` levels within a cell. `lead` is the line end and the two levels of
/// indent that come before a cell.
fn indented(value: &Value, lead: &str, depth: usize) -> String {
    let Some((_, indent)) = lead.rsplit_once('\n') else { return value.to_string() };
    let (level, mut text) = (&indent[..indent.len() / 2], Vec::new());
    let mut writer =
        serde_json::Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(level.as_bytes()));
    value.serialize(&mut writer).expect("a value can be written to memory");
    String::from_utf8_lossy(&text).replace('\n', &format!("{lead}{}", level.repeat(depth)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "metadata": {},
   "source": "# Caf\u00e9"
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "metadata": {"x": 1e-05},
   "outputs": [
    {"output_type": "stream", "text": ["1%\r100%\n"]},
    {"output_type": "display_data", "data": {"image/png": "iVBORw0K", "text/plain": ["<Figure>"]}}
   ],
   "source": [
    "a = \"x\"\n",
    "plot(a)"
   ]
  }
 ],
 "metadata": {"language": "python"},
 "nbformat": 4,
 "nbformat_minor": 4
}
"##;

    fn edited(old: &str, new: &str) -> Result<String, String> {
        let (json, _) =
            change("a.ipynb", FILE.as_bytes(), |text| crate::change::edit(text, old, new, false))?;
        Ok(String::from_utf8(json).unwrap())
    }

    #[test]
    fn a_notebook_is_shown_by_cell_without_its_images() {
        let expected = "[cell 1: markdown]\n# Café\n[cell 2: code]\na = \"x\"\nplot(a)\n[out] 100%\n[out] <Figure>\n[out] [image/png left out]\n";
        assert_eq!(view(FILE.as_bytes()).unwrap(), expected);
        for unclear in [
            FILE.replace("plot(a)", "[cell 9: raw]"),
            FILE.replace("\"cells\"", "\"worksheets\""),
            "{".into(),
        ] {
            assert_eq!(view(unclear.as_bytes()), None);
        }
    }

    #[test]
    fn an_edit_changes_only_its_cell() {
        let first = &FILE[FILE.find("  {\n").unwrap()..FILE.find("  },\n").unwrap() + 5];
        let added = "  {\n   \"cell_type\": \"code\",\n   \"execution_count\": null,\n   \"metadata\": {},\n   \"outputs\": [],\n   \"source\": [\n    \"b\"\n   ]\n  },\n";
        for (old, new, expected) in [
            ("\"x\"\nplot", "\"y\"\nshow", FILE.replace(r#"\"x\""#, r#"\"y\""#).replace("plot", "show")),
            ("[cell 1: markdown]\n# Café\n", "", FILE.replace(first, "")),
            ("[cell 2", "[new cell: code]\nb\n[cell 2", FILE.replace(first, &format!("{first}{added}"))),
            ("markdown]\n# Café", "code]\nb", FILE.replace(first, added)),
            ("\"python\"", "\"julia\"", FILE.replace("python", "julia")),
        ] {
            assert_eq!(edited(old, new).unwrap(), expected, "{old:?}");
        }
        for (old, new, why) in [
            ("<Figure>", "<Table>", "output cannot be edited"),
            ("[out] 100%\n", "", "output cannot be edited"),
            ("[cell 2", "[cell 1", "cell 1 twice"),
            ("[cell 1: markdown]\n", "", "needs a heading"),
            ("\"python\"", "\"", "does not occur"),
        ] {
            let said = edited(old, new).unwrap_err();
            assert!(said.contains(why), "{said}");
        }
    }
}

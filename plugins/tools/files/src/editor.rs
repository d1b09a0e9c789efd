//! The `str_replace_editor` tool, which is all that the `minimal` preset has besides a shell. It does
//! not ask that a file was read first, since the model there reads with the shell as often.

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown, ToolKind, api::fs::ReadFile, kernel::Initialize, tool,
    wire,
};

use crate::{
    Config, change,
    check::with_errors,
    read::{EMPTY_DIRECTORY, Span, entries, read_lines, row, slash},
    save, unchanged,
};

pub struct Editor {
    config: Config,
}

#[wire]
enum Action {
    View,
    Create,
    #[serde(rename = "str_replace")]
    StrReplace,
    Insert,
}

impl Plugin for Editor {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("The str_replace_editor tool").seamless().lazy();
        declare.inject(&["fs"]).optional(&["subprocess"]).add(Self::str_replace_editor);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl Editor {
    /// View a file or a directory, create a file, or change one.
    #[tool(
        kind = ToolKind::Edit, path = "path",
        category = "files", error = Code::CONFLICT, error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn str_replace_editor(
        &self,
        cx: Cx,
        command: Action,
        path: String,
        /// For create, which replaces no file.
        file_text: Option<String>,
        /// For str_replace. It must occur once.
        old_str: Option<String>,
        /// For str_replace and insert.
        new_str: Option<String>,
        /// For insert: the line that new_str follows, or 0.
        insert_line: Option<usize>,
        /// For view: the first and last line, from 1. The last may be -1.
        view_range: Option<Vec<i64>>,
    ) -> Result<Shown<String>> {
        let needs = |names: &str| Error::invalid(format!("this command needs {names}"));
        let read = || cx.call(ReadFile { path: path.clone() });
        let (edited, old) = match command {
            Action::View => {
                let text = self.view(&cx, path, view_range.as_deref()).await?;
                return Ok(Shown::new(text.clone(), text));
            }
            Action::Create => (Ok(file_text.ok_or_else(|| needs("file_text"))?.into_bytes()), None),
            Action::StrReplace => {
                let (from, old) = (old_str.ok_or_else(|| needs("old_str"))?, read().await?);
                let edited = change::edit(&old.data.0, &from, &new_str.unwrap_or_default(), false);
                (edited.map(|(data, _)| data).map_err(with_editor_names), Some(old))
            }
            Action::Insert => {
                let (after, text) =
                    insert_line.zip(new_str).ok_or_else(|| needs("insert_line and new_str"))?;
                let old = read().await?;
                (change::insert(&old.data.0, after, &text), Some(old))
            }
        };
        let data = edited.map_err(unchanged(&path))?;
        let verb = if old.is_some() { "Edited" } else { "Created" };
        let (detail, errors) = save(&cx, &self.config, path, old, data, None).await?;
        let text = with_errors(format!("{verb} {}.", detail.file.path), &errors);
        Ok(Shown::new(text.clone(), text).with_detail(&detail))
    }

    async fn view(&self, cx: &Cx, path: String, range: Option<&[i64]>) -> Result<String> {
        if let Some((_, entries)) = entries(cx, &path).await? {
            let rows: Vec<_> =
                entries.iter().map(|entry| format!("{}{}", entry.path, slash(entry))).collect();
            return Ok(if rows.is_empty() { EMPTY_DIRECTORY.into() } else { rows.join("\n") });
        }
        let (from, to) = match range {
            None => (1, u64::MAX),
            Some(&[from @ 1..=i64::MAX, -1]) => (from.cast_unsigned(), u64::MAX),
            Some(&[from @ 1..=i64::MAX, to]) if to >= from => (from.cast_unsigned(), to.cast_unsigned()),
            Some(_) => {
                return Err(Error::invalid(
                    "view_range is the first and last line, as in [1, 40] or [40, -1]",
                ));
            }
        };
        let count = usize::try_from(to - from + 1).unwrap_or(usize::MAX);
        let file = read_lines(cx, &self.config, path, Span { from, count }).await?;
        let Some(last) = file.lines.last().map(|line| line.number) else {
            return Ok(format!("[The file has {} lines.]", file.total.unwrap_or_default()));
        };
        let rows = file.lines.iter().map(row);
        let more = (last < file.total.unwrap_or(u64::MAX).min(to))
            .then(|| format!("[Go on with view_range [{}, -1].]", last + 1));
        Ok(rows.chain(more).collect::<Vec<_>>().join("\n"))
    }
}

/// Replaces `edit`'s argument names with this tool's, in an error's first line. The other lines quote the file.
fn with_editor_names(why: String) -> String {
    let (first, quoted) = why.split_at(why.find('\n').unwrap_or(why.len()));
    let first = first.replace("_string", "_str").replace(", or set replace_all", "");
    first.replace("`write`", "insert") + quoted
}

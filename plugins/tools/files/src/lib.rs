//! The `read`, `write` and `edit` tools.

mod change;
mod editor;
mod preview;
mod seen;
#[cfg(test)]
mod tests;
mod text;

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, ResultFormat, Shown, ToolKind,
    api::{
        fs::{Contents, Expect, Line, Lines, ReadFile, ReadLines, WriteFile, Written},
        tools::{FileDetail, WHOLE_BYTES, WHOLE_ITEMS, Wider},
    },
    kernel::{Initialize, ScopeClosed},
    listener, tool, wire,
};
pub use editor::Editor;
use seen::Seen;
use similar::TextDiff;
use text::Text;

/// Past this, a diff is still right, and no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// Ends a diff that is cut. In a diff, a line that starts with a backslash is a remark.
const DIFF_CUT: &str = "\n\\ The rest of the diff is left out\n";

/// What `read` says when it shows one of these characters.
const NOTES: [(char, &str); 2] = [
    ('\u{fffd}', "\u{fffd} stands for bytes that are not UTF-8. Copy it as it is, and they are kept."),
    ('\r', r"It has CR without LF, which does not count as a line end. In an edit, write it as \r."),
];

pub struct Files {
    config: Config,
    seen: Seen,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// What one `read` shows at most.
    max_lines: usize,
    max_line_chars: usize,
    max_bytes: usize,
    /// The diff that is logged for frontends is cut to this.
    max_diff_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_lines: 2000, max_line_chars: 2000, max_bytes: 50_000, max_diff_bytes: 50_000 }
    }
}

impl Plugin for Files {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["fs"]).optional(&["sessions"]);
        declare.add(Self::read).add(Self::write).add(Self::edit).add(Self::forget).add(preview::declare);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, seen: Seen::default() })
    }
}

impl Files {
    /// Read a text file. Each line comes after its number and a tab.
    #[tool(
        kind = ToolKind::Read, path = "file_path", result_format = ResultFormat::File,
        read_only, category = "files", error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn read(
        &self,
        cx: Cx,
        file_path: String,
        /// The first line to show, from 1.
        offset: Option<u64>,
        /// How many lines to show.
        limit: Option<usize>,
    ) -> Result<Shown<Lines>> {
        let from = offset.unwrap_or(1).max(1);
        let count = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let mut file = read_lines(&cx, &self.config, file_path, from, count).await?;
        let text = window(&mut file, from, self.config.max_bytes, cx.wants_whole())?;
        let detail = FileDetail { path: file.path.clone(), version: file.version.clone(), diff: None };
        self.seen.note(&cx, &detail);
        Ok(Shown::new(file, text).with_detail(&detail))
    }

    /// Create a file, or replace the whole of one that you have read.
    #[tool(
        kind = ToolKind::Edit, path = "file_path",
        category = "files", error = Code::CONFLICT, error = Code::FORBIDDEN
    )]
    async fn write(
        &self,
        cx: Cx,
        file_path: String,
        content: String,
        /// As for bash.
        sandbox_permissions: Option<Wider>,
        #[serde(rename = "justification")] _justification: Option<String>,
    ) -> Result<Shown<Written>> {
        let old = match self.known(&cx, &file_path).await {
            Ok(old) => Some(old),
            // A hidden file can be made, though never replaced unread.
            Err(error) if matches!(error.code, Code::NOT_FOUND | Code::FORBIDDEN) => None,
            Err(error) => return Err(error),
        };
        let verb = if old.is_some() { "Replaced" } else { "Created" };
        let data = change::rewrite(old.as_ref().map_or(&[], |old| &old.data.0), &content)
            .map_err(unchanged(&file_path))?;
        let detail = save(&cx, &self.config, file_path, old, data, sandbox_permissions).await?;
        Ok(self.shown(&cx, &detail, format!("{verb} {}.", detail.path)))
    }

    /// Replace exact text in a file that you have read.
    #[tool(
        kind = ToolKind::Edit, path = "file_path",
        category = "files", error = Code::CONFLICT, error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn edit(
        &self,
        cx: Cx,
        file_path: String,
        /// Without line numbers. It must occur once, unless replace_all is set.
        old_string: String,
        new_string: String,
        replace_all: Option<bool>,
        /// As for bash.
        sandbox_permissions: Option<Wider>,
        #[serde(rename = "justification")] _justification: Option<String>,
    ) -> Result<Shown<Written>> {
        let old = self.known(&cx, &file_path).await?;
        let (data, count) = change::edit(&old.data.0, &old_string, &new_string, replace_all == Some(true))
            .map_err(unchanged(&old.path))?;
        let detail = save(&cx, &self.config, file_path, Some(old), data, sandbox_permissions).await?;
        let places = if count == 1 { String::new() } else { format!(" in {count} places") };
        Ok(self.shown(&cx, &detail, format!("Edited {}{places}.", detail.path)))
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.seen.forget(&closed.scope);
        Ok(())
    }

    /// A file, if the model has seen it as it is now.
    async fn known(&self, cx: &Cx, path: &str) -> Result<Contents> {
        let file = cx.call(ReadFile { path: path.to_owned() }).await?;
        self.seen.require(cx, &file).await.map(|()| file)
    }

    /// The model knows the version that it has written.
    fn shown(&self, cx: &Cx, detail: &FileDetail, text: String) -> Shown<Written> {
        self.seen.note(cx, detail);
        let written = Written { path: detail.path.clone(), version: detail.version.clone() };
        Shown::new(written, text).with_detail(detail)
    }
}

/// `count` lines, or those up to the file's end. The model gets as many as the config allows, and a
/// program gets all or an error.
async fn read_lines(cx: &Cx, config: &Config, path: String, from: u64, count: usize) -> Result<Lines> {
    let (max_lines, max_line_chars, max_bytes) = match cx.wants_whole() {
        true => (WHOLE_ITEMS, WHOLE_BYTES, WHOLE_BYTES),
        false => (config.max_lines, config.max_line_chars, config.max_bytes),
    };
    let max_lines = max_lines.min(count);
    let file = cx.call(ReadLines { path, from, max_lines, max_line_chars, max_bytes }).await?;
    let has_ended = file.total.is_some_and(|total| from.saturating_add(file.lines.len() as u64) > total);
    let is_whole = (has_ended || file.lines.len() == count) && file.lines.iter().all(|line| !line.cut);
    if cx.wants_whole() && !is_whole {
        let (path, size) = (&file.path, WHOLE_BYTES >> 20);
        let message = format!("{path} has more than {size} MiB or {WHOLE_ITEMS} lines; read it in parts");
        return Err(Error::new(Code::LIMIT, message));
    }
    Ok(file)
}

/// What `read` shows. Unless `keeps_all` is set, the lines that do not fit are dropped from `file` too.
fn window(file: &mut Lines, from: u64, max_bytes: usize, keeps_all: bool) -> Result<String> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for line in &file.lines {
        let row = row(line);
        bytes += row.len() + 1;
        if bytes > max_bytes && !rows.is_empty() {
            break;
        }
        rows.push(row);
    }
    if !keeps_all {
        file.lines.truncate(rows.len());
    }
    let next = from + rows.len() as u64;
    let is_shown = |mark: char| file.lines.iter().any(|line| line.text.contains(mark));
    rows.extend(NOTES.iter().filter(|(mark, _)| is_shown(*mark)).map(|(_, note)| format!("[{note}]")));
    match file.total {
        Some(0) => rows.push("[The file is empty.]".into()),
        Some(total) if from > total => {
            return Err(Error::invalid(format!("{} ends at line {total}, before line {from}", file.path)));
        }
        Some(total) if next > total => {}
        total => {
            let of = total.map(|total| format!(" of {total}")).unwrap_or_default();
            rows.push(format!("[Lines {from} to {}{of} shown. Go on with offset {next}.]", next - 1));
        }
    }
    Ok(rows.join("\n"))
}

/// Writes a file, provided that it is still `old`.
async fn save(
    cx: &Cx,
    config: &Config,
    path: String,
    old: Option<Contents>,
    data: Vec<u8>,
    wider: Option<Wider>,
) -> Result<FileDetail> {
    let mut diff = diff(&path, old.as_ref(), &data);
    if diff.len() > config.max_diff_bytes {
        diff.truncate(diff.floor_char_boundary(config.max_diff_bytes.saturating_sub(DIFF_CUT.len())));
        diff += DIFF_CUT;
    }
    let expect = old.map_or(Expect::Absent, |old| Expect::Version(old.version));
    let write = WriteFile { path, data: data.into(), expect, permission: wider.map(Into::into) };
    let Written { path, version } = cx.call(write).await?;
    Ok(FileDetail { path, version, diff: Some(diff) })
}

fn row(line: &Line) -> String {
    format!("{}\t{}{}", line.number, line.text, if line.cut { " [line cut]" } else { "" })
}

fn unchanged(path: &str) -> impl Fn(String) -> Error {
    move |why| Error::invalid(format!("{path} was not changed: {why}"))
}

fn diff(path: &str, old: Option<&Contents>, new: &[u8]) -> String {
    let text = |file| Text::of(file, true).map(|text| text.seen).unwrap_or_default();
    let (before, after) = (text(old.map_or(&[], |old| &old.data.0)), text(new));
    let hunks =
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*before, &*after).unified_diff().to_string();
    format!("--- {}\n+++ {path}\n{hunks}", if old.is_some() { path } else { "/dev/null" })
}

//! What `read` shows: a window on the lines of a file, of a notebook's cells, of a PDF's text or of a directory.

use dshd_sdk::{
    Code, Cx, Error, Result, Shown,
    api::{
        fs::{FileKind, Info, Line, Lines, ListDir, ReadFile, ReadLines, Stat},
        tools::{FileDetail, WHOLE_BYTES, WHOLE_ITEMS},
    },
};

use crate::{Config, Files, has_extension, notebook, pdf};

/// What `read` says when it shows one of these characters.
const NOTES: [(char, &str); 2] = [
    ('\u{fffd}', "\u{fffd} stands for bytes that are not UTF-8. Copy it as it is, and they are kept."),
    ('\r', r"It has CR without LF, which does not count as a line end. In an edit, write it as \r."),
];

/// Which lines a call wants.
#[derive(Clone, Copy)]
pub struct Span {
    /// From 1.
    pub from: u64,
    pub count: usize,
}

impl Files {
    pub(crate) async fn show(
        &self,
        cx: &Cx,
        path: String,
        span: Span,
        pages: Option<&str>,
    ) -> Result<Shown<Lines>> {
        let Config { max_bytes, .. } = self.config;
        let show = |mut file: Lines, row| {
            window(&mut file, span.from, max_bytes, cx.wants_whole(), row).map(|text| (file, text))
        };
        if let Some((real, text)) = pdf::text(cx, &path, pages).await? {
            let (file, text) = show(lines_of(cx, &self.config, real, &text, span)?, row)?;
            return Ok(Shown::new(file, text));
        }
        let (file, text) = match self.cells(cx, &path, span).await? {
            Some(cells) => {
                show(cells, row).map(|(file, text)| (file, format!("{text}\n{}", notebook::HOW_TO_EDIT)))?
            }
            None => match read_lines(cx, &self.config, path.clone(), span).await {
                Ok(file) => show(file, row)?,
                Err(error) => {
                    let Some((real, names)) = directory(cx, &path).await? else { return Err(error) };
                    let (file, text) =
                        show(lines_of(cx, &self.config, real, &names, span)?, |line| line.text.clone())?;
                    return Ok(Shown::new(
                        file,
                        if names.is_empty() { EMPTY_DIRECTORY.into() } else { text },
                    ));
                }
            },
        };
        let detail = FileDetail { path: file.path.clone(), version: file.version.clone(), diff: None };
        self.seen.note(cx, &detail);
        Ok(Shown::new(file, text).with_detail(&detail))
    }

    /// `None` if the file is to be shown as it is. A program gets a notebook's JSON, which it can parse.
    async fn cells(&self, cx: &Cx, path: &str, span: Span) -> Result<Option<Lines>> {
        if cx.wants_whole() || !has_extension(path, "ipynb") {
            return Ok(None);
        }
        // Reading it by lines gives the same error, or copes.
        let Ok(file) = cx.call(ReadFile { path: path.to_owned() }).await else { return Ok(None) };
        let Some(view) = notebook::view(&file.data.0) else { return Ok(None) };
        Ok(Some(Lines { version: file.version, ..lines_of(cx, &self.config, file.path, &view, span)? }))
    }
}

pub const EMPTY_DIRECTORY: &str = "[The directory is empty.]";

/// A directory's real path and its entries. `None` for anything else.
pub async fn entries(cx: &Cx, path: &str) -> Result<Option<(String, Vec<Info>)>> {
    let info = cx.call(Stat { paths: vec![path.to_owned()] }).await?.pop().flatten();
    let Some(Info { path, .. }) = info.filter(|info| info.kind == FileKind::Directory) else {
        return Ok(None);
    };
    Ok(Some((path.clone(), cx.call(ListDir { path }).await?)))
}

pub fn slash(entry: &Info) -> &'static str {
    if entry.kind == FileKind::Directory { "/" } else { "" }
}

/// As [`entries`], with a name on each line.
async fn directory(cx: &Cx, path: &str) -> Result<Option<(String, String)>> {
    let line = |entry: &Info| {
        let name = entry.path.rsplit('/').next().unwrap_or_default();
        if name.contains(char::is_control) {
            format!("{name:?}{}\n", slash(entry))
        } else {
            format!("{name}{}\n", slash(entry))
        }
    };
    Ok(entries(cx, path).await?.map(|(real, entries)| (real, entries.iter().map(line).collect())))
}

/// The model gets as many lines as the config allows, and a program gets all or an error.
fn request(cx: &Cx, config: &Config, path: String, Span { from, count }: Span) -> ReadLines {
    let (max_lines, max_line_chars, max_bytes) = match cx.wants_whole() {
        true => (WHOLE_ITEMS, WHOLE_BYTES, WHOLE_BYTES),
        false => (config.max_lines, config.max_line_chars, config.max_bytes),
    };
    ReadLines { path, from, max_lines: max_lines.min(count), max_line_chars, max_bytes }
}

pub async fn read_lines(cx: &Cx, config: &Config, path: String, span: Span) -> Result<Lines> {
    check_whole(cx, cx.call(request(cx, config, path, span)).await?, span)
}

/// As [`read_lines`], of a text that stands for the file.
fn lines_of(cx: &Cx, config: &Config, path: String, text: &str, span: Span) -> Result<Lines> {
    let ReadLines { path, from, max_lines, max_line_chars, .. } = request(cx, config, path, span);
    let line = |(whole, number): (&str, u64)| {
        let text: String = whole.chars().take(max_line_chars).collect();
        Line { number, cut: text.len() < whole.len(), text }
    };
    let lines =
        text.lines().zip(1..).skip_while(|(_, number)| *number < from).take(max_lines).map(line).collect();
    check_whole(
        cx,
        Lines { path, lines, total: Some(text.lines().count() as u64), version: String::new() },
        span,
    )
}

fn check_whole(cx: &Cx, file: Lines, Span { from, count }: Span) -> Result<Lines> {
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
pub fn window(
    file: &mut Lines,
    from: u64,
    max_bytes: usize,
    keeps_all: bool,
    row: fn(&Line) -> String,
) -> Result<String> {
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

pub fn row(line: &Line) -> String {
    format!("{}\t{}{}", line.number, line.text, if line.cut { " [line cut]" } else { "" })
}

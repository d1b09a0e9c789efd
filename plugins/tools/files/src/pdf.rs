//! A PDF's text. Poppler's `pdftotext` extracts it, so the parser runs in the sandbox and beside the file.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        fs::{FileKind, ReadLines, Stat},
        subprocess::{Command, RunCommand},
        tools::WHOLE_BYTES,
    },
};

use crate::has_extension;

const TIMEOUT_MS: u64 = 60_000;

/// The real path, and the text with a heading for each page. `None` if it is no PDF.
pub async fn text(cx: &Cx, path: &str, pages: Option<&str>) -> Result<Option<(String, String)>> {
    let Some(real) = real_path(cx, path).await? else { return Ok(None) };
    let (first, last) = range(pages.unwrap_or_default())
        .ok_or_else(|| Error::invalid("`pages` is a page or a range, such as \"3\", \"1-5\" or \"7-\""))?;
    // To pdftotext, a last page of 0 is the end.
    let (from, to) = (first.to_string(), last.unwrap_or(0).to_string());
    let argv = ["pdftotext", "-layout", "-enc", "UTF-8", "-f", &from, "-l", &to, &real, "-"]
        .map(str::to_owned)
        .into();
    let command = Command { argv, timeout_ms: Some(TIMEOUT_MS), ..Command::default() };
    let ran = match cx.call(RunCommand::new(command, WHOLE_BYTES)).await {
        Err(error) if error.code == Code::NOT_FOUND => {
            let remedy =
                "Ask the user to install poppler-utils, or extract the text in the shell, as with pypdf";
            return Err(Error::failed(format!(
                "{real} is a PDF, and `pdftotext` is not installed. {remedy}"
            )));
        }
        ran => ran?,
    };
    if ran.exit.timed_out || ran.stdout.overflow.is_some() {
        return Err(Error::new(
            Code::LIMIT,
            format!("{real} is too long to read at once; give `pages`, such as \"1-50\""),
        ));
    } else if ran.exit.code != Some(0) {
        let why = ran.stderr.head.lines().next_back().unwrap_or("pdftotext failed");
        return Err(Error::invalid(format!("cannot read the PDF {real}: {why}")));
    }
    Ok(Some((real, by_page(&ran.stdout.head, first))))
}

async fn real_path(cx: &Cx, path: &str) -> Result<Option<String>> {
    if !has_extension(path, "pdf") {
        return Ok(None);
    }
    // A text file may have that name, as a pointer of Git LFS does.
    let start = cx
        .call(ReadLines { path: path.to_owned(), from: 1, max_lines: 1, max_line_chars: 1024, max_bytes: 1 })
        .await;
    if start.is_ok_and(|start| start.lines.iter().all(|line| !line.text.contains("%PDF-"))) {
        return Ok(None);
    }
    let info = cx.call(Stat { paths: vec![path.to_owned()] }).await?.pop().flatten();
    Ok(info.filter(|info| info.kind == FileKind::File).map(|info| info.path))
}

fn range(pages: &str) -> Option<(u32, Option<u32>)> {
    let page = |text: &str| text.trim().parse().ok().filter(|page| *page > 0);
    match pages.trim().split_once('-') {
        None if pages.trim().is_empty() => Some((1, None)),
        None => page(pages).map(|page| (page, Some(page))),
        Some((first, "")) => Some((page(first)?, None)),
        Some((first, last)) => page(first)
            .zip(page(last))
            .filter(|(first, last)| first <= last)
            .map(|(first, last)| (first, Some(last))),
    }
}

/// A form feed ends each page.
fn by_page(text: &str, first: u32) -> String {
    let mut all = String::new();
    for (page, number) in text.split_terminator('\u{c}').zip(u64::from(first)..) {
        let remark = if page.trim().is_empty() { " has no text. It may be a scan." } else { "" };
        all += &format!("[Page {number}{remark}]\n");
        let mut lines: Vec<_> = page.trim_end().lines().map(str::trim_end).collect();
        lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
        all.extend(lines.iter().flat_map(|line| [*line, "\n"]));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_one_or_a_range() {
        for (pages, expected) in [
            ("", Some((1, None))),
            ("3", Some((3, Some(3)))),
            ("2 - 5", Some((2, Some(5)))),
            ("7-", Some((7, None))),
            ("0", None),
            ("5-2", None),
            ("1,3", None),
        ] {
            assert_eq!(range(pages), expected, "{pages}");
        }
    }
}

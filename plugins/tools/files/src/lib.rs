//! The `read`, `write`, `edit` and `apply_patch` tools.

mod change;
mod check;
mod editor;
mod nearest;
mod notebook;
mod patch;
mod pdf;
mod preview;
mod read;
mod seen;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use std::time::Duration;

use change::{Edit, Edits};
use check::{Check, Subject, with_errors};
use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, ResultFormat, Shown, ToolKind,
    api::{
        fs::{Contents, Expect, Lines, ReadFile, WriteFile},
        tools::Wider,
    },
    kernel::{Initialize, ScopeClosed},
    listener, tool, wire,
};
pub use editor::Editor;
use read::Span;
use seen::{Detail, Seen};
use similar::TextDiff;
use text::Text;

/// Past this, a diff is still right, and no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// Ends a diff that is cut. In a diff, a line that starts with a backslash is a remark.
const DIFF_CUT: &str = "\n\\ The rest of the diff is left out\n";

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
    /// How long a change waits for a language server's errors, before it and again after it. 0 turns all checks off.
    check_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_lines: 2000,
            max_line_chars: 2000,
            max_bytes: 50_000,
            max_diff_bytes: 50_000,
            check_ms: 10_000,
        }
    }
}

impl Plugin for Files {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["fs"]).optional(&["sessions", "subprocess"]);
        declare
            .add(Self::read)
            .add(Self::write)
            .add(Self::edit)
            .add(Self::forget)
            .add(preview::declare)
            .add(patch::declare);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, seen: Seen::default() })
    }
}

#[wire]
struct Saved {
    path: String,
    version: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
}

impl Files {
    /// Read a text file, PDF or notebook as numbered lines, or list a directory.
    #[tool(
        kind = ToolKind::Read, path = "file_path", result_format = ResultFormat::File,
        read_only, category = "files", error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn read(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["path", "filePath"]))] file_path: String,
        /// A line, from 1.
        offset: Option<u64>,
        limit: Option<usize>,
        #[schemars(extend("x-unlisted" = true, "type" = ["string", "integer"]))] pages: Option<
            serde_json::Value,
        >,
    ) -> Result<Shown<Lines>> {
        let span = Span {
            from: offset.unwrap_or(1).max(1),
            count: limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX),
        };
        let pages = pages.map(|pages| pages.as_str().map_or_else(|| pages.to_string(), Into::into));
        self.show(&cx, file_path, span, pages.as_deref()).await
    }

    /// Create a file, or replace one that you have read.
    #[tool(
        kind = ToolKind::Edit, path = "file_path",
        category = "files", error = Code::CONFLICT, error = Code::FORBIDDEN
    )]
    async fn write(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["path", "filePath"]))] file_path: String,
        content: String,
        #[schemars(transform = crate::undescribed)] sandbox_permissions: Option<Wider>,
        #[serde(rename = "justification")] _justification: Option<String>,
    ) -> Result<Shown<Saved>> {
        let old = match cx.call(ReadFile { path: file_path.clone() }).await {
            Ok(old) => self.seen.require(&cx, &old).await.map(|()| Some(old))?,
            // A hidden file can be made, though never replaced unread.
            Err(error) if matches!(error.code, Code::NOT_FOUND | Code::FORBIDDEN) => None,
            Err(error) => return Err(error),
        };
        let verb = if old.is_some() { "Replaced" } else { "Created" };
        let data = change::rewrite(old.as_ref().map_or(&[], |old| &old.data.0), &content)
            .map_err(unchanged(&file_path))?;
        let (detail, errors) = save(&cx, &self.config, file_path, old, data, sandbox_permissions).await?;
        let text = format!("{verb} {}.", detail.file.path);
        Ok(shown(self.seen.written(&cx, detail, true), text, errors))
    }

    /// Replace exact text that occurs once. For several changes use edits.
    #[tool(
        kind = ToolKind::Edit, path = "file_path",
        category = "files", error = Code::CONFLICT, error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn edit(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["path", "filePath"]))] file_path: String,
        #[schemars(extend("x-aliases" = ["old_str", "oldString", "oldText"]))] old_string: Option<String>,
        #[schemars(extend("x-aliases" = ["new_str", "newString", "newText"]))] new_string: Option<String>,
        #[schemars(extend("x-aliases" = ["replaceAll"]))] replace_all: Option<bool>,
        edits: Option<Vec<Edit>>,
        #[schemars(transform = crate::undescribed)] sandbox_permissions: Option<Wider>,
        #[serde(rename = "justification")] _justification: Option<String>,
    ) -> Result<Shown<Saved>> {
        let edits = Edits { one: Edit { old_string, new_string, replace_all }, edits };
        let old = cx.call(ReadFile { path: file_path.clone() }).await.map_err(|error| match error.code {
            Code::NOT_FOUND => {
                Error { message: format!("{error}\nTo create a file, call `write`."), ..error }
            }
            _ => error,
        })?;
        let (data, counts) = match edits.apply(&old.path, &old.data.0) {
            // A model that has guessed the text would otherwise conclude that there is nothing to change.
            Err(why) if why.contains(change::NO_MATCH) && !self.seen.has(&cx, &old).await? => Err(format!(
                "{why}\nYou have not read this file as it is now. Call `read`, and then edit again."
            )),
            applied => applied,
        }
        .map_err(unchanged(&old.path))?;
        // Text that fits once says where the change goes. Otherwise the model must know what else it hits.
        let is_known = match counts.iter().all(|count| *count == 1) {
            true => self.seen.has(&cx, &old).await?,
            false => self.seen.require(&cx, &old).await.map(|()| true)?,
        };
        let (detail, errors) =
            save(&cx, &self.config, file_path, Some(old), data, sandbox_permissions).await?;
        let count: usize = counts.iter().sum();
        let places = if count == 1 { String::new() } else { format!(" in {count} places") };
        let text = format!("Edited {}{places}.", detail.file.path);
        Ok(shown(self.seen.written(&cx, detail, is_known), text, errors))
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.seen.forget(&closed.scope);
        Ok(())
    }
}

fn shown(detail: Detail, text: String, errors: Vec<String>) -> Shown<Saved> {
    let text = with_errors(text, &errors);
    let saved = Saved { path: detail.file.path.clone(), version: detail.file.version.clone(), errors };
    Shown::new(saved, text).with_detail(&detail)
}

/// Writes a file, provided that it is still `old`. Also gives the errors that this brought in.
async fn save(
    cx: &Cx,
    config: &Config,
    path: String,
    old: Option<Contents>,
    data: Vec<u8>,
    wider: Option<Wider>,
) -> Result<(Detail, Vec<String>)> {
    let diff = cut(diff(&path, old.as_ref(), &data), config);
    let subject =
        Subject { old: old.as_ref().map(|old| (&*path, &old.data.0[..])), path: &path, data: &data };
    let check = Check::begin(cx, config, vec![subject]).await;
    let expect = old.as_ref().map_or(Expect::Absent, |old| Expect::Version(old.version.clone()));
    let write = WriteFile {
        path: path.clone(),
        data: data.clone().into(),
        expect,
        permission: wider.map(Into::into),
        is_typed: false,
    };
    let written = cx.call(write).await?;
    Ok((Detail::new(written, Some(diff)), check.end().await))
}

/// A diff as it is logged.
fn cut(mut diff: String, config: &Config) -> String {
    if diff.len() > config.max_diff_bytes {
        diff.truncate(diff.floor_char_boundary(config.max_diff_bytes.saturating_sub(DIFF_CUT.len())));
        diff += DIFF_CUT;
    }
    diff
}

/// Keeps a type's doc comment from the model. `bash` explains `sandbox_permissions` already.
fn undescribed(schema: &mut wire::schemars::Schema) {
    schema.remove("description");
}

fn has_extension(path: &str, extension: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, its)| its.eq_ignore_ascii_case(extension))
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

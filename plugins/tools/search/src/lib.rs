//! The `glob` and `grep` tools. The search itself runs in `fs`, beside the files.

mod listing;

use std::path::Path;

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, ResultFormat, Shown, ToolKind,
    api::{
        content::Block,
        fs::{Glob, Globbed, Grep, Grepped, Match, SkipReason},
        tools::{WHOLE_BYTES, WHOLE_ITEMS},
    },
    kernel::Initialize,
    tool, wire,
};

/// A search for a program holds at most this many characters in memory, however long its lines are.
const SEARCH_CHARS: usize = 256 << 20;

pub struct Search {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    max_paths: usize,
    max_matches: usize,
    /// Of a longer line, the part around the match is shown.
    max_line_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_paths: 100, max_matches: 250, max_line_chars: 300 }
    }
}

impl Plugin for Search {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["fs"]);
        declare.add(Self::glob).add(Self::grep);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

#[wire]
#[derive(Copy)]
enum OutputMode {
    Content,
    #[serde(rename = "files_with_matches")]
    Files,
    Count,
}

impl Search {
    /// Find files by path, newest first.
    #[tool(
        kind = ToolKind::Search, path = "path", heading = &["pattern", "path"],
        read_only, category = "search"
    )]
    async fn glob(
        &self,
        cx: Cx,
        /// Such as src/**/*.ts, or *.md at any depth.
        pattern: String,
        path: Option<String>,
        #[schemars(extend("x-unlisted" = true, "x-aliases" = ["no_ignore"]))] ignored: Option<bool>,
    ) -> Result<Shown<Globbed>> {
        let most = self.config.max_paths;
        let limit = if cx.wants_whole() { WHOLE_ITEMS } else { most };
        let found = cx.call(Glob { pattern, path, limit, ignored: ignored == Some(true) }).await?;
        if cx.wants_whole() && found.total > found.paths.len() {
            return Err(too_much(found.total, "files"));
        }
        let rows: Vec<_> = found.paths.iter().take(most).cloned().collect();
        let text = listing::counted(rows.join("\n"), rows.len(), found.total, "files");
        let note = listing::skipped(&found.skipped);
        Ok(with_note(Shown::new(found, text), note))
    }

    /// Search files with a ripgrep regex.
    #[tool(
        kind = ToolKind::Search, path = "path", heading = &["pattern", "path"], result_format = ResultFormat::Matches,
        read_only, category = "search"
    )]
    async fn grep(
        &self,
        cx: Cx,
        pattern: String,
        path: Option<String>,
        /// A glob.
        #[schemars(extend("x-aliases" = ["glob"]))]
        include: Option<String>,
        #[schemars(extend("x-aliases" = ["-i", "case_insensitive", "ignoreCase"]))] ignore_case: Option<bool>,
        #[schemars(extend("x-aliases" = ["-C"]))] context: Option<usize>,
        output_mode: Option<OutputMode>,
        /// Also what .gitignore names.
        #[schemars(extend("x-aliases" = ["no_ignore"]))]
        ignored: Option<bool>,
        #[schemars(extend("x-unlisted" = true, "x-aliases" = ["-B"]))] before: Option<usize>,
        #[schemars(extend("x-unlisted" = true, "x-aliases" = ["-A"]))] after: Option<usize>,
        #[schemars(extend("x-unlisted" = true, "x-aliases" = ["head_limit"]))] limit: Option<usize>,
        #[schemars(extend("x-unlisted" = true))] offset: Option<usize>,
        #[schemars(extend("x-unlisted" = true))] multiline: Option<bool>,
        #[schemars(extend("x-unlisted" = true))]
        #[serde(rename = "type")]
        file_type: Option<String>,
        // Lines are always numbered.
        #[schemars(extend("x-unlisted" = true))]
        #[serde(rename = "-n")]
        _numbered: Option<bool>,
    ) -> Result<Shown<Grepped>> {
        let (mode, limit) = (output_mode.unwrap_or(OutputMode::Content), limit.filter(|limit| *limit > 0));
        let (offset, most) = (offset.unwrap_or(0).min(WHOLE_ITEMS), self.config.max_matches);
        let by_file = mode != OutputMode::Content;
        let around = |lines: Option<usize>| lines.or(context).filter(|_| !by_file).unwrap_or(0);
        let search = Grep {
            pattern,
            path,
            include: include.filter(|include| !include.is_empty()),
            limit: offset + limit.unwrap_or(most).min(most),
            max_line_chars: self.config.max_line_chars,
            file_type: file_type.filter(|name| !name.is_empty()),
            ignored: ignored == Some(true),
            ignore_case: ignore_case == Some(true),
            multiline: multiline == Some(true),
            before: around(before),
            after: around(after),
            by_file,
        };
        let mut found = cx.call(search.clone()).await?;
        let things = if by_file { "files" } else { "matches" };
        let whole = match cx.wants_whole() {
            true => {
                Some(complete(&cx, &search, &found, limit.map(|limit| limit.saturating_add(offset))).await?)
            }
            false => None,
        };
        if offset >= found.total && found.total > 0 {
            return Err(Error::invalid(format!("`offset` is past the {} {things}", found.total)));
        }
        skip(&mut found, offset, search.before);
        let rows = match mode {
            OutputMode::Content => listing::lines(&found),
            OutputMode::Files => found.files.iter().map(|file| file.path.clone()).collect(),
            OutputMode::Count => {
                found.files.iter().map(|file| format!("{}:{}", file.path, file.count)).collect()
            }
        };
        let text = match found.total {
            0 => listing::counted(String::new(), 0, 0, "matches"),
            total => listing::counted(rows.join("\n"), count(&found), total, things),
        };
        let note = listing::skipped(&found.skipped);
        if let Some(whole) = whole {
            found = whole;
            skip(&mut found, offset, search.before);
        }
        Ok(with_note(Shown::new(found, text), note))
    }
}

fn with_note<T>(mut shown: Shown<T>, note: Option<String>) -> Shown<T> {
    shown.content.extend(note.map(Block::text));
    shown
}

fn count(found: &Grepped) -> usize {
    found.matches.len() + found.files.len()
}

/// Drops the first results, and the context that only they have.
fn skip(found: &mut Grepped, offset: usize, before: usize) {
    if offset == 0 {
        return;
    }
    found.files.drain(..offset.min(found.files.len()));
    found.matches.drain(..offset.min(found.matches.len()));
    let start = found
        .matches
        .first()
        .map(|first| (Path::new(&first.path), first.line.number.saturating_sub(before as u64)));
    found
        .context
        .retain(|Match { path, line }| start.is_some_and(|start| (Path::new(path), line.number) >= start));
}

/// All results, or the `wanted` first. It searches again if `found` is cut, with limits that follow from its count.
async fn complete(cx: &Cx, search: &Grep, found: &Grepped, wanted: Option<usize>) -> Result<Grepped> {
    let (mut found, wanted) = (found.clone(), wanted.unwrap_or(usize::MAX));
    let is_whole = |found: &Grepped| {
        count(found) == found.total.min(wanted)
            && found.matches.iter().chain(&found.context).all(|it| !it.line.cut)
            && found.skipped.iter().all(|skipped| skipped.why != SkipReason::Context)
    };
    if !is_whole(&found) && found.total.min(wanted) <= WHOLE_ITEMS {
        // The files may have gained matches since. Lines of context take room too.
        let lines = search.before.saturating_add(search.after).saturating_add(2);
        let limit = found.total.saturating_mul(lines).min(wanted).clamp(1, WHOLE_ITEMS);
        let max_line_chars = (SEARCH_CHARS / limit).min(WHOLE_BYTES);
        found = cx.call(Grep { limit, max_line_chars, ..search.clone() }).await?;
    }
    if is_whole(&found) { Ok(found) } else { Err(too_much(found.total, "matches")) }
}

fn too_much(total: usize, things: &str) -> Error {
    let message = format!("the {total} {things} are too much for one value; narrow the pattern or the path");
    Error::new(Code::LIMIT, message)
}

//! The `glob` and `grep` tools. The search itself runs in `fs`, beside the files.

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, ResultFormat, Shown, ToolKind,
    api::{
        fs::{Glob, Globbed, Grep, Grepped, Match},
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

impl Search {
    /// Find files by path, newest first. Skips what .gitignore names.
    #[tool(
        kind = ToolKind::Search, path = "path", heading = &["pattern", "path"],
        read_only, category = "search"
    )]
    async fn glob(
        &self,
        cx: Cx,
        /// Such as src/**/*.{ts,tsx}. Without a slash it matches names at any depth.
        pattern: String,
        /// The directory to search.
        path: Option<String>,
    ) -> Result<Shown<Globbed>> {
        let most = self.config.max_paths;
        let limit = if cx.wants_whole() { WHOLE_ITEMS } else { most };
        let found = cx.call(Glob { pattern, path, limit }).await?;
        if cx.wants_whole() && found.total > found.paths.len() {
            return Err(too_much(found.total, "files"));
        }
        let text = listing(found.paths.iter().take(most).cloned().collect(), found.total, "files");
        Ok(Shown::new(found, text))
    }

    /// Find the lines of files that match a regular expression. Skips what .gitignore names.
    #[tool(
        kind = ToolKind::Search, path = "path", heading = &["pattern", "path"], result_format = ResultFormat::Matches,
        read_only, category = "search"
    )]
    async fn grep(
        &self,
        cx: Cx,
        /// In ripgrep's syntax. Start it with (?i) to ignore case.
        pattern: String,
        /// The directory or file to search.
        path: Option<String>,
        /// Only files that match this glob, such as *.rs.
        include: Option<String>,
    ) -> Result<Shown<Grepped>> {
        let Config { max_matches: limit, max_line_chars, .. } = self.config;
        let include = include.filter(|include| !include.is_empty());
        let search = Grep { pattern, path, include, limit, max_line_chars };
        let found = cx.call(search.clone()).await?;
        let lines = found.matches.iter().map(|Match { path, line }| {
            format!("{path}:{}:{}{}", line.number, line.text, if line.cut { " [line cut]" } else { "" })
        });
        let text = listing(lines.collect(), found.total, "matches");
        Ok(Shown::new(if cx.wants_whole() { complete(&cx, search, found).await? } else { found }, text))
    }
}

/// Searches again if `found` is cut, with limits that follow from its count.
async fn complete(cx: &Cx, search: Grep, mut found: Grepped) -> Result<Grepped> {
    let is_whole =
        |found: &Grepped| found.total == found.matches.len() && found.matches.iter().all(|it| !it.line.cut);
    if !is_whole(&found) && found.total <= WHOLE_ITEMS {
        // The files may have gained matches since.
        let limit = (2 * found.total).clamp(1, WHOLE_ITEMS);
        let max_line_chars = (SEARCH_CHARS / limit).min(WHOLE_BYTES);
        found = cx.call(Grep { limit, max_line_chars, ..search }).await?;
    }
    if is_whole(&found) { Ok(found) } else { Err(too_much(found.total, "matches")) }
}

fn too_much(total: usize, things: &str) -> Error {
    let message = format!("the {total} {things} are too much for one value; narrow the pattern or the path");
    Error::new(Code::LIMIT, message)
}

fn listing(mut lines: Vec<String>, total: usize, things: &str) -> String {
    if total == 0 {
        lines.push(format!("No {things} found."));
    } else if total > lines.len() {
        lines.push(format!("[{} of {total} {things} shown. Narrow the pattern or the path.]", lines.len()));
    }
    lines.join("\n")
}

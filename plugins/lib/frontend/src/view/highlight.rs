//! Colours for code. They are among the terminal's own sixteen, so they suit a light theme and a dark one.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use anstyle::{AnsiColor, Style};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::{
    calls::diff_style,
    text::{ACCENT, BAD, BOLD, DIM, GOOD, Line, NOTICE, PLAIN},
};

/// A longer line stays plain, and so does the rest of a block that has taken this long.
const LINE_BYTES: usize = 1000;
const BLOCK_TIME: Duration = Duration::from_secs(2);

const KEYWORD: Style = AnsiColor::Magenta.on_default();
const NAME: Style = AnsiColor::Blue.on_default();

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The innermost scope that is listed decides, by its first row.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", DIM),
        ("string", GOOD),
        ("constant.other", PLAIN),
        ("constant", NOTICE),
        ("keyword.operator.word", KEYWORD),
        ("keyword.operator.new", KEYWORD),
        ("keyword.operator", PLAIN),
        ("keyword", KEYWORD),
        ("storage", KEYWORD),
        ("variable.language", KEYWORD),
        ("entity.name.function", NAME),
        ("entity.name.tag", NAME),
        ("support.function", NAME),
        ("support.macro", NAME),
        ("variable.function", NAME),
        ("entity", ACCENT),
        ("support.type", ACCENT),
        ("support.class", ACCENT),
        ("meta.interpolation", PLAIN),
        ("markup.heading", BOLD),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
    ];
    styles.into_iter().filter_map(|(scope, style)| Some((Scope::new(scope).ok()?, style))).collect()
});

/// Colours one block, which may come in parts. The first use of a language takes tens of milliseconds.
pub struct Highlighter {
    language: String,
    /// Absent for a language that is not known.
    state: Option<ParseState>,
    scopes: ScopeStack,
    spent: Duration,
}

impl Highlighter {
    /// Takes a language's name, or a file's extension.
    pub fn new(language: &str) -> Self {
        let token = match language.to_ascii_lowercase().as_str() {
            "shell" | "console" | "shellscript" => "bash",
            "golang" => "go",
            "csharp" => "cs",
            "jsx" => "tsx",
            "mjs" | "cjs" | "node" => "js",
            "jsonc" | "jsonl" | "json5" => "json",
            "python3" => "py",
            "docker" => "dockerfile",
            _ => language,
        };
        let syntax = has_syntax(language).then(|| SYNTAXES.find_syntax_by_token(token)).flatten();
        let state = syntax.map(ParseState::new);
        Self { language: language.to_owned(), state, scopes: ScopeStack::new(), spent: Duration::ZERO }
    }

    pub fn is_known(&self) -> bool {
        self.state.is_some()
    }

    /// The block's next lines.
    pub fn lines(&mut self, text: &str) -> Vec<Line> {
        match self.is_known() {
            true => {
                text.lines().map(|line| self.line(line).unwrap_or_else(|| Line::new(line, PLAIN))).collect()
            }
            false => plain(if self.language == "diff" { "diff" } else { "" }, text),
        }
    }

    fn line(&mut self, text: &str) -> Option<Line> {
        let state = self.state.as_mut().filter(|_| text.len() <= LINE_BYTES && self.spent < BLOCK_TIME)?;
        let began = Instant::now();
        let changes = state.parse_line(&format!("{text}\n"), &SYNTAXES);
        self.spent += began.elapsed();
        let (mut line, mut from) = (Line::default(), 0);
        for (at, change) in changes.ok()? {
            let at = at.clamp(from, text.len());
            line.add(text.get(from..at)?, self.style());
            self.scopes.apply(&change).ok()?;
            from = at;
        }
        Some(line.with(&text[from..], self.style()))
    }

    fn style(&self) -> Style {
        let style = |scope: &Scope| STYLES.iter().find(|(listed, _)| listed.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(style).map_or(PLAIN, |(_, style)| *style)
    }
}

/// False where no colour would be seen, as with `NO_COLOR` or in a pipe.
pub fn is_on() -> bool {
    console::colors_enabled()
}

/// Whether it is worth loading the languages to look for this one.
pub fn has_syntax(language: &str) -> bool {
    !matches!(language, "" | "diff" | "text" | "txt")
}

/// The language in what follows a code fence, such as `rust,ignore`.
pub fn language_in(info: &str) -> &str {
    info.trim().split([' ', ',', ':', '{']).next().unwrap_or_default()
}

/// Code before it is highlighted, or in no language.
pub fn plain(language: &str, text: &str) -> Vec<Line> {
    let style = |line| match language {
        "diff" => diff_style(line),
        _ if has_syntax(language) => PLAIN,
        _ => ACCENT,
    };
    text.lines().map(|line| Line::new(line, style(line))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_coloured_by_its_language_and_keeps_its_text() {
        let long = format!("let a = \"{}\";", "x".repeat(LINE_BYTES));
        for (language, code, part, expected) in [
            ("rust", "fn main() {}", "fn", KEYWORD),
            ("rs", "fn main() {}", "main", NAME),
            ("Python", "a = '你好' # note", "你好", GOOD),
            ("py", "a = 1 # note", "note", DIM),
            ("py", "a = '''\nif\n'''", "if", GOOD),
            ("shell", "if true; then x; fi", "then", KEYWORD),
            ("json", "[12]", "12", NOTICE),
            ("diff", "-old", "old", BAD),
            ("nonesuch", "fn main", "fn", ACCENT),
            ("rust", &long, "let", PLAIN),
        ] {
            let lines = Highlighter::new(language).lines(code);
            assert_eq!(lines.iter().map(|line| line.render(false)).collect::<Vec<_>>().join("\n"), code);
            let span = lines.iter().flat_map(Line::spans).find(|(text, _)| text.contains(part));
            assert_eq!(span.map(|(_, style)| *style), Some(expected), "{part} in {language}");
        }
    }
}

//! A quick check of a file's syntax. It only parses: with a parser that the executable has anyway, or with the
//! language's own if that is installed.

use dshd_sdk::{
    Cx,
    api::{
        fs::Problem,
        subprocess::{Command, RunCommand},
    },
    wire::serde::de::IgnoredAny,
};
use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use crate::{
    nearest::clipped,
    text::{BOM, Text},
};

/// A larger file is generated, and not checked.
const MAX_BYTES: usize = 512 << 10;

/// The parser of scripts recurses, at worst once for each byte. Only the pages that it touches take memory.
const STACK_BYTES: usize = 1 << 30;
/// A bracket takes the most stack, so a file with more open ones than this is not checked.
const MAX_DEPTH: usize = 500;

const PYTHON: &str = "import sys
try: compile(sys.stdin.buffer.read(), '-', 'exec')
except SyntaxError as e: sys.exit('<stdin>:%d: %s (Python %d.%d)' % (e.lineno or 1, e.msg, *sys.version_info[:2]))";

/// The first error of `new`, unless `old` had one too. That file may be in a dialect which the parser lacks.
pub async fn introduced(cx: &Cx, path: &str, old: Option<&[u8]>, new: &[u8]) -> Option<Problem> {
    let problem = first_error(cx, path, new).await?;
    match old {
        Some(old) if old.len() > MAX_BYTES || first_error(cx, path, old).await.is_some() => None,
        _ => Some(Problem { message: format!("syntax error: {}", clipped(&problem.message)), ..problem }),
    }
}

async fn first_error(cx: &Cx, path: &str, file: &[u8]) -> Option<Problem> {
    let extension = path.rsplit_once('.').filter(|_| file.len() <= MAX_BYTES)?.1;
    let text = Text::of(file, false).ok()?.seen.trim_start_matches(BOM).to_owned();
    let is_other_shell = text.starts_with("#!")
        && text
            .lines()
            .next()
            .is_some_and(|line| !line.contains("bash") && !line.ends_with("/sh") && !line.ends_with(" sh"));
    let argv: &[&str] = match extension {
        // Isolated, and without `site`, Python loads nothing from the project or from a venv.
        "py" | "pyi" => &["python3", "-I", "-S", "-W", "ignore", "-c", PYTHON],
        "sh" | "bash" if !is_other_shell => &["bash", "-O", "extglob", "-n"],
        "rs" => &["rustfmt", "--edition", "2021", "--color", "never"],
        "go" => &["gofmt"],
        "json" | "jsonc" | "ipynb" | "toml" | "yaml" | "yml" => return in_data(path, extension, text),
        _ => {
            let (kind, (sender, answer)) =
                (SourceType::from_path(path).ok()?, tokio::sync::oneshot::channel());
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(move || sender.send(in_script(kind, &text)))
                .ok()?;
            return answer.await.ok()?;
        }
    };
    let command = Command {
        argv: argv.iter().map(ToString::to_string).collect(),
        // In the project, a version manager would take the program to run from the project's files.
        cwd: Some("/".into()),
        env: [("BASH_ENV", ""), ("LC_ALL", "C"), ("RUSTUP_AUTO_INSTALL", "0")]
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        ..Command::default()
    };
    let ran = cx.call(RunCommand { command, input: text.into(), keep_bytes: 4 * MAX_BYTES }).await.ok()?;
    ran.exit.code.filter(|code| *code != 0).and_then(|_| in_report(&ran.stderr.head))
}

/// Only a complaint that names a line counts. Any other is about the program itself.
fn in_report(report: &str) -> Option<Problem> {
    let mut heading = "";
    report.lines().filter(|line| !line.contains(": warning: ")).find_map(|line| {
        heading = line
            .strip_prefix("error")
            .and_then(|rest| rest.split_once(": "))
            .map_or(heading, |(_, text)| text);
        let starts = ["<stdin>:", "<standard input>:", "bash: line "];
        let rest = starts.iter().find_map(|start| Some(line.split_once(start)?.1))?;
        let (place, message) = rest.split_once(": ").unwrap_or((rest, heading));
        let message = message.trim_start_matches("syntax error").trim_start_matches([':', ' ']);
        Some(Problem { line: place.split(':').next()?.parse().ok()?, message: message.into() })
    })
}

fn in_data(path: &str, extension: &str, mut text: String) -> Option<Problem> {
    // GitHub's `${{ }}` is plain YAML.
    let is_template = ["{{", "{%", "<%"].iter().any(|mark| text.replace("${{", "").contains(mark));
    if is_template || text.trim().is_empty() {
        return None;
    }
    match extension {
        "toml" => {
            let error = toml::de::DeTable::parse(&text).err()?;
            Some(Problem { line: line_at(&text, error.span()?.start), message: error.message().into() })
        }
        "yaml" | "yml" => {
            let error = serde_saphyr::granit_parser::Parser::new_from_str(&text).find_map(Result::err)?;
            Some(Problem { line: error.marker().line(), message: error.info() })
        }
        _ => {
            let has_comments =
                text.lines().any(|line| ["//", "/*"].iter().any(|mark| line.trim_start().starts_with(mark)));
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_jsonc = extension == "jsonc"
                || [".vscode/", ".zed/", "devcontainer"].iter().any(|part| path.contains(part))
                || [".", "tsconfig", "jsconfig", "deno"].iter().any(|start| name.starts_with(start));
            if has_comments || is_jsonc {
                json_strip_comments::strip(&mut text).ok()?;
            }
            // Some files of this name have a value on each line.
            let error =
                serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().find_map(Result::err)?;
            let message = error.to_string();
            Some(Problem { line: error.line(), message: message.split(" at line ").next()?.into() })
        }
    }
}

fn in_script(kind: SourceType, text: &str) -> Option<Problem> {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte)))
            .saturating_sub(usize::from(b")]}".contains(&byte)));
        Some(*depth)
    });
    if text.contains("@flow") || depths.max() > Some(MAX_DEPTH) {
        return None;
    }
    let kind = if kind.is_javascript() { kind.with_jsx(true) } else { kind };
    let (allocator, options) = (
        Allocator::default(),
        ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() },
    );
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    let error = parsed.diagnostics.errors().next()?;
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let line = line_at(text, label.map_or(text.len(), |label| label.offset() as usize));
    Some(Problem { line, message: error.message.to_string() })
}

fn line_at(text: &str, offset: usize) -> usize {
    text.trim_end().bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dialect_is_no_error_and_a_mistake_is() {
        for (path, text, line) in [
            ("package.json", "{\n\"a\": 1,\n}", Some(3)),
            ("tsconfig.json", "{\n\"a\": 1, // why\n}", None),
            ("tsconfig.json", "{\n\"a\" 1}", Some(2)),
            ("rows.json", "{}\n{}\n", None),
            ("a.toml", "a = 1\na = 2\n", Some(2)),
            ("a.yml", "a: !Ref b\n---\nc: ${{ d }}\n", None),
            ("a.yml", "a: ${{ d }}\n b: c\n", Some(2)),
            ("chart.yaml", "{{- if .a }}\na: 1\n{{- end }}\n", None),
            ("a.js", "import a from 'a';\nawait f(<b/>);", None),
            ("a.js", "if (a) return;\nwith (a) {}", None),
            ("a.js", "// @flow\nlet a: number;", None),
            ("a.ts", "@a class B {}\nlet c = <number>d;", None),
            ("a.d.ts", "export const a: number;", None),
            ("a.tsx", "let a = 1;\nf(<b>);\n", Some(2)),
        ] {
            let found = match SourceType::from_path(path) {
                Ok(kind) => in_script(kind, text),
                Err(_) => in_data(path, path.rsplit('.').next().unwrap(), text.into()),
            };
            assert_eq!(found.as_ref().map(|found| found.line), line, "{text}: {found:?}");
        }
    }

    #[test]
    fn a_program_s_complaint_counts_only_if_it_names_a_line() {
        for (report, expected) in [
            ("<standard input>:3:1: expected '}', found 'EOF'\n", Some((3, "expected '}', found 'EOF'"))),
            ("error: unclosed delimiter\n --> <stdin>:2:9\n", Some((2, "unclosed delimiter"))),
            ("bash: line 4: syntax error: unexpected end of file\n", Some((4, "unexpected end of file"))),
            ("error: 'rustfmt' is not installed for the toolchain\n", None),
        ] {
            assert_eq!(in_report(report), expected.map(|(line, message)| Problem::new(line, message)));
        }
    }
}

//! What the text of an instructions file asks for: comments to leave out, and files to import.

use std::{collections::HashSet, ops::Range, path::Path};

use pulldown_cmark::{Event, Parser, Tag};

/// These may stand before an import's `@`, as may a space. After anything else it is part of a word or an address.
const OPENERS: &str = "([*_\"'>|：（，、。";

/// These end a path wherever they are.
const ENDS: &str = "`#<|]（），、。：；";

/// These end the sentence, and not the path.
const TRAILING: &str = ".,:;!?)*_\"'";

const TEXT_EXTENSIONS: [&str; 8] = ["md", "markdown", "mdx", "txt", "json", "yaml", "yml", "toml"];

pub struct Scanned {
    /// Without the comments that are blocks of their own.
    pub text: String,
    /// What follows each `@`, once. It may as well be a package or a person.
    pub imports: Vec<String>,
}

pub fn scan(source: &str) -> Scanned {
    // Both are in the order of the text. The second is part of the first.
    let (mut quoted, mut removed) = (Vec::new(), Vec::new());
    for (event, range) in Parser::new(source).into_offset_iter() {
        match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) | Event::InlineHtml(_) => quoted.push(range),
            Event::Start(Tag::HtmlBlock) => {
                let comments = comments(source, range.clone());
                if source[range].trim_start().starts_with("<!--") {
                    removed.extend(comments.clone());
                }
                quoted.extend(comments);
            }
            _ => {}
        }
    }
    let (mut seen, mut imports) = (HashSet::new(), Vec::new());
    for range in gaps(&quoted, source.len()) {
        let mut at = range.start;
        while let Some(found) = source[at..range.end].find('@') {
            let before = source[..at + found].chars().next_back();
            at += found + 1;
            if before.is_none_or(|letter| letter.is_whitespace() || OPENERS.contains(letter)) {
                let (path, length) = path_at(&source[at..range.end]);
                at += length;
                if path.contains(char::is_alphanumeric) && seen.insert(path.clone()) {
                    imports.push(path);
                }
            }
        }
    }
    Scanned { text: gaps(&removed, source.len()).map(|range| &source[range]).collect(), imports }
}

/// Whether an import that leads nowhere was meant as a file, unlike `@scope/package` and `@someone`.
pub fn names_a_file(import: &str) -> bool {
    ["./", "../", "~/"].iter().any(|start| import.starts_with(start))
        || extension(import.as_ref()).is_some_and(|it| TEXT_EXTENSIONS.contains(&it.as_str()))
}

pub fn is_markdown(path: &Path) -> bool {
    extension(path).is_some_and(|it| it == "md" || it == "markdown")
}

/// Source code and data are imported as they are.
pub fn is_prose(path: &Path) -> bool {
    is_markdown(path) || extension(path).is_none_or(|it| it == "txt" || it == "mdx")
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}

/// The path that a text starts with, and how many bytes it takes there.
fn path_at(text: &str) -> (String, usize) {
    if let Some(rest) = text.strip_prefix('"')
        && let Some(end) = rest.find(['"', '\n']).filter(|end| rest[*end..].starts_with('"'))
    {
        return (rest[..end].to_owned(), end + 2);
    }
    let ends = |(at, letter): &(usize, char)| {
        ENDS.contains(*letter) || (letter.is_whitespace() && !(*letter == ' ' && text[..*at].ends_with('\\')))
    };
    let end = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    let path = text[..end].trim_end_matches(|letter| TRAILING.contains(letter));
    (path.replace("\\ ", " ").replace("\\_", "_"), end)
}

/// The comments in a block of HTML. One that is never closed is text.
fn comments(source: &str, block: Range<usize>) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), block.start);
    while let Some(start) = source[at..block.end].find("<!--").map(|start| at + start)
        && let Some(length) = source[start..block.end].find("-->")
    {
        at = start + length + "-->".len();
        found.push(start..at);
    }
    found
}

/// What lies between these ranges, up to `end`.
fn gaps(ranges: &[Range<usize>], end: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|range| !range.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_in_prose_and_nowhere_else() {
        for (text, expected) in [
            ("@a.md\nRead @NOTES and @b/c.json too", &["a.md", "NOTES", "b/c.json"][..]),
            ("- @~/a.md\n> @../b.md\n# @/etc/c", &["~/a.md", "../b.md", "/etc/c"]),
            ("See @a.md: then @b.md, (@c.md) and **@d_e.md**.", &["a.md", "b.md", "c.md", "d_e.md"]),
            ("[@a.md](a.md) @b.md#part 见：@c.md。", &["a.md", "b.md", "c.md"]),
            (r#"@my\ notes.md and @"old notes.md""#, &["my notes.md", "old notes.md"]),
            ("@a.md @a.md", &["a.md"]),
            ("<notes>\n@a.md\n<!-- @b.md -->\n</notes>", &["a.md"]),
            ("`@a.md` and `` x @b.md ``", &[]),
            ("```\n@a.md\n```\n~~~py\n@b.md\n~~~\n\n    @c.md\n", &[]),
            ("- x\n  ````\n  ```\n  @a.md\n  ````\n@b.md", &["b.md"]),
            ("<!--\n@a.md\n\n@b.md\n-->\ntext <!-- @c.md -->", &[]),
            (r"me@a.md https://x.test/@b.md \@c.md 3 @ 4 @/", &[]),
        ] {
            assert_eq!(scan(text).imports, expected, "{text}");
        }
    }

    #[test]
    fn only_comments_that_are_blocks_are_left_out() {
        for (text, expected) in [
            ("a\n<!-- one\n\ntwo -->\nb", "a\n\nb"),
            ("<!-- x --> kept <!-- y -->", " kept "),
            ("a <!-- x --> b", "a <!-- x --> b"),
            ("```html\n<!-- x -->\n```", "```html\n<!-- x -->\n```"),
            ("<!-- never closed\nrule", "<!-- never closed\nrule"),
        ] {
            assert_eq!(scan(text).text, expected);
        }
    }

    #[test]
    fn packages_and_people_are_not_missing_files() {
        assert!(["./x", "~/x", "docs/A.MD", "a.json"].into_iter().all(names_a_file));
        assert!(
            !["scope/package", "someone", "/components/ui", "test.fixture"].into_iter().any(names_a_file)
        );
    }
}

//! Changing a file only where the model meant to. Each function gives the new bytes, or why there are none.

use dshd_sdk::wire;

use crate::{
    nearest::{self, clipped},
    notebook,
    text::{BOM, Text},
};

/// How many candidates an error shows.
const CANDIDATES: usize = 5;

pub const NO_MATCH: &str = "old_string does not occur in it";

// The arguments of `edit` that say what changes. These have no doc comments, which the model would be sent.
#[wire]
pub struct Edits {
    #[serde(flatten)]
    pub one: Edit,
    pub edits: Option<Vec<Edit>>,
}

#[wire]
pub struct Edit {
    #[serde(rename = "old_string")]
    #[schemars(extend("x-aliases" = ["old_str", "oldString", "oldText"]))]
    pub old_string: Option<String>,
    #[serde(rename = "new_string")]
    #[schemars(extend("x-aliases" = ["new_str", "newString", "newText"]))]
    pub new_string: Option<String>,
    #[serde(rename = "replace_all")]
    #[schemars(extend("x-unlisted" = true, "x-aliases" = ["replaceAll"]))]
    pub replace_all: Option<bool>,
}

impl Edits {
    /// Each works on the result of the one before. Also gives the number of replacements that each made.
    pub fn apply(&self, path: &str, file: &[u8]) -> Result<(Vec<u8>, Vec<usize>), String> {
        // Some models fill in every argument, and leave those empty that they do not mean.
        let has_one =
            [&self.one.old_string, &self.one.new_string].into_iter().flatten().any(|text| !text.is_empty());
        let all = match self.edits.as_deref() {
            None | Some([]) => std::slice::from_ref(&self.one),
            Some(_) if has_one => return Err("give either old_string and new_string, or edits".into()),
            Some(edits) => edits,
        };
        notebook::change(path, file, |file| {
            let (mut file, mut counts) = (file.to_vec(), Vec::new());
            for (Edit { old_string, new_string, replace_all }, number) in all.iter().zip(1..) {
                let edited = match old_string.as_ref().zip(new_string.as_ref()) {
                    Some((old, new)) => {
                        edit(&file, old, new, replace_all.or(self.one.replace_all) == Some(true))
                    }
                    None => Err("old_string and new_string are both needed".into()),
                };
                let name = |why| {
                    if all.len() > 1 { format!("in edit {number} of {}, {why}", all.len()) } else { why }
                };
                let (edited, count) = edited.map_err(name)?;
                file = edited;
                counts.push(count);
            }
            Ok((file, counts))
        })
    }
}

/// If `content` has a CRLF, its line ends are written as given. Otherwise they follow the file's.
pub fn rewrite(file: &[u8], content: &str) -> Result<Vec<u8>, String> {
    let text = Text::of(file, content.contains("\r\n"))?;
    let start = if text.seen.starts_with(BOM) && !content.starts_with(BOM) { BOM.len() } else { 0 };
    text.replace(&[start], &text.seen[start..], content)
}

/// Also gives the number of replacements. If `old` has a CR, line ends are matched and written as given.
pub fn edit(file: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize), String> {
    if old.is_empty() {
        return Err("old_string is empty; use `write` to fill a file".into());
    } else if old == new {
        return Err("old_string and new_string are the same".into());
    }
    let text = Text::of(file, old.contains('\r'))?;
    let (seen, finder) = (text.seen.as_bytes(), memchr::memmem::Finder::new(old));
    // Matches that overlap are ambiguous too.
    let step = if all { old.len() } else { 1 };
    let after = |start: &usize| finder.find(&seen[start + step..]).map(|found| start + step + found);
    let starts: Vec<usize> = std::iter::successors(finder.find(seen), after).collect();
    match starts.len() {
        0 => Err(no_match(&text.seen, old, new)),
        count if count > 1 && !all => Err(ambiguous(&text.seen, &starts)),
        count => Ok((text.replace(&starts, old, new)?, count)),
    }
}

/// Puts `lines` after a line, or first for line 0.
pub fn insert(file: &[u8], after: usize, lines: &str) -> Result<Vec<u8>, String> {
    let text = Text::of(file, false)?;
    let body = text.seen.strip_prefix(BOM).unwrap_or(&text.seen);
    let old: Vec<&str> = body.split_inclusive('\n').collect();
    let rest = old.get(after..).ok_or_else(|| format!("it has only {} lines", old.len()))?;
    let at = text.seen.len() - rest.iter().map(|line| line.len()).sum::<usize>();
    let lines = lines.strip_suffix('\n').map_or(lines, |lines| lines.trim_end_matches('\r'));
    // A file that has no final newline stays so.
    let is_open = after > 0 && !text.seen[..at].ends_with('\n');
    text.replace(&[at], "", &if is_open { format!("\n{lines}") } else { format!("{lines}\n") })
}

fn ambiguous(text: &str, starts: &[usize]) -> String {
    let lines = starts.iter().take(CANDIDATES).map(|start| {
        let index = text[..*start].matches('\n').count();
        candidate(index, text.lines().nth(index).unwrap_or_default())
    });
    let (count, lines) = (starts.len(), lines.collect::<String>());
    format!("old_string occurs {count} times. Add context, or set replace_all. It starts at:{lines}")
}

fn no_match(text: &str, old: &str, new: &str) -> String {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    // A short text may be there by chance.
    let is_done = new.trim().len() >= 20 && !old.contains(new) && text.contains(new);
    let done = if is_done { ", and new_string does, so the edit may have been made already" } else { "" };
    format!("{NO_MATCH}{done}.{}", nearest::difference(text, old, true))
}

fn candidate(index: usize, line: &str) -> String {
    format!("\n{}\t{}", index + 1, clipped(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_only_what_it_names() {
        let cases: [(&[u8], &str, &str, &[u8]); 12] = [
            (b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", b"a\r\nx\r\ny\r\nc\r\n"),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
            (b"a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", b"a\r\nB\nc\r\n"),
            (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
            (b"a\r\nb\r\n", "a", "a\r\nx", b"a\r\nx\r\nb\r\n"),
            (b"\xEF\xBB\xBFa\n", "a", "b", b"\xEF\xBB\xBFb\n"),
            (b"caf\xE9 = 1", "= 1", "= 2", b"caf\xE9 = 2"),
            (b"1 caf\xE9\nna\xEFve 2\n", "1 caf�\nna�ve 2", "3 caf�\nna�ve 4", b"3 caf\xE9\nna\xEFve 4\n"),
            (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\nb\r\nc\nD\r\n"),
            (b"\xFE\xFF\0a\0\r\0\n", "a", "é\nb", b"\xFE\xFF\0\xE9\0\r\0\n\0b\0\r\0\n"),
            ("你好".as_bytes(), "好", "奼", "你奼".as_bytes()),
        ];
        for (file, old, new, expected) in cases {
            assert_eq!(edit(file, old, new, false), Ok((expected.to_vec(), 1)), "{old:?} to {new:?}");
        }
    }

    #[test]
    fn an_edit_that_cannot_be_sure_says_why() {
        let cases: [(&[u8], &str, &str, &str); 7] = [
            (
                b"x = 1\ny\nx = 2\n",
                "x =",
                "z =",
                "2 times. Add context, or set replace_all. It starts at:\n1\tx = 1\n3\tx = 2",
            ),
            (b"aaa", "aa", "b", "2 times"),
            (
                b"fn f() {\n\treturn 1;\n}\n",
                "fn f() {\n    return 1;",
                "x",
                "\t-····return 1;\n2\t+→return 1;",
            ),
            (b"a", "", "b", "is empty"),
            (b"a", "a", "a", "the same"),
            (b"\xFF\xFEa\0b", "a", "b", "not all UTF-16"),
            (b"caf\xE9", "caf", "é", "not UTF-8"),
        ];
        for (file, old, new, expected) in cases {
            let why = edit(file, old, new, false).unwrap_err();
            assert!(why.contains(expected), "{why}");
        }
    }

    #[test]
    fn changing_a_file_is_changing_the_clean_one_and_saving_it_as_it_was() {
        let ways: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.into(),
            |text| text.replace('\n', "\r\n").into(),
            |text| format!("{BOM}{text}").into(),
            |text| {
                format!("{BOM}{text}")
                    .replace('\n', "\r\n")
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect()
            },
        ];
        let mut random = fastrand::Rng::with_seed(6);
        let mut text = |most| -> String {
            (0..random.usize(1..most)).map(|_| random.choice(['a', 'b', '\n', '😀']).unwrap()).collect()
        };
        for save in ways.iter().cycle().take(5000) {
            let (file, old, new, whole) = (text(30) + "\n", text(4), text(5), text(30));
            let expected = (old != new && file.contains(&old)).then(|| save(&file.replace(&old, &new)));
            let edited = edit(&save(&file), &old, &new, true).ok().map(|(bytes, _)| bytes);
            assert_eq!(edited, expected, "{file:?} {old:?} {new:?}");
            assert_eq!(rewrite(&save(&file), &whole), Ok(save(&whole)), "{file:?} {whole:?}");
        }
    }

    #[test]
    fn an_insertion_keeps_the_bom_and_the_line_ends() {
        for (before, line, text, after) in [
            ("a\nb\n", 1, "x", "a\nx\nb\n"),
            ("a\nb\n", 2, "x\n", "a\nb\nx\n"),
            ("a", 1, "x", "a\nx"),
            ("", 0, "x", "x\n"),
            ("\u{feff}a\r\nb\r\n", 0, "x\ny", "\u{feff}x\r\ny\r\na\r\nb\r\n"),
            ("a\r\nb", 2, "x", "a\r\nb\r\nx"),
        ] {
            assert_eq!(insert(before.as_bytes(), line, text), Ok(after.into()), "{before:?}");
        }
    }

    #[test]
    fn a_rewritten_file_keeps_the_bytes_of_what_stays() {
        let cases: [(&[u8], &str, &[u8]); 4] = [
            (b"a\nb\r\nc\n", "A\nb\nc\nd\n", b"A\nb\r\nc\nd\n"),
            (b"caf\xE9\nb\n", "new\ncaf�\n", b"new\ncaf\xE9\n"),
            (b"a\nb\n", "a\r\nb\r\n", b"a\r\nb\r\n"),
            (b"", "d\r\n", b"d\r\n"),
        ];
        for (file, content, expected) in cases {
            assert_eq!(rewrite(file, content), Ok(expected.to_vec()), "{content:?}");
        }
        assert!(rewrite(b"caf\xE9\n", "café\n").unwrap_err().contains("not UTF-8"));
    }
}

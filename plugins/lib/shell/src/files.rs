//! The files that a line plainly reads or changes: by a redirection, or as an argument of a common program.

use std::path::{Path, PathBuf};

use crate::{Command, Line};

const READERS: &str = ". source cat tac head tail less more bat nl od xxd hexdump strings base64 cut paste \
    sort uniq column wc diff cmp comm fold rev zcat";
/// Their first operand is a pattern or a script, unless an option gives that.
const FILTERS: &str = "grep egrep fgrep rg sed awk gawk jq yq";
const WRITERS: &str = "tee rm rmdir unlink shred truncate touch";
/// The options of the filters that take the next word.
const WITH_VALUE: &str = "-e -f -A -B -C -m -g -t -T --regexp --expression --glob --type --include --exclude \
    --exclude-dir";

#[derive(Debug, Clone, PartialEq)]
pub struct NamedFile {
    /// Absolute, from `~`, or from where the line starts.
    pub path: PathBuf,
    pub is_changed: bool,
}

impl Line {
    pub fn files(&self) -> Vec<NamedFile> {
        let (mut files, mut dirs) = (Vec::new(), vec![PathBuf::new()]);
        for command in &self.commands {
            let dir = dirs.last().cloned().unwrap_or_default();
            let named =
                operands(command).into_iter().chain(command.input_file.as_deref().map(|it| (it, false)));
            files.extend(named.map(|(path, is_changed)| NamedFile { path: join(&dir, path), is_changed }));
            dirs.push(match (command.name(), &command.words[..]) {
                // The bound keeps the cost of a line with many of them in proportion to its length.
                ("cd" | "pushd", [_, .., to]) if dir.as_os_str().len() < 4096 => join(&dir, &to.text),
                _ => dir,
            });
        }
        let output =
            |(after, path): &(usize, String)| NamedFile { path: join(&dirs[*after], path), is_changed: true };
        files.extend(self.outputs.iter().map(output));
        files
    }
}

/// Each with whether it is changed.
fn operands(command: &Command) -> Vec<(&str, bool)> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let (name, mut words) = (command.name(), command.words.iter().skip(1).map(|word| &*word.text));
    let (mut options, mut operands, is_filter) = (Vec::new(), Vec::new(), is_in(FILTERS, name));
    while let Some(word) = words.next() {
        match word {
            "--" => operands.extend(words.by_ref()),
            _ if word.starts_with('-') => {
                options.push(word);
                if is_filter && is_in(WITH_VALUE, word) {
                    words.next();
                }
            }
            _ => operands.push(word),
        }
    }
    let has_script = options.iter().any(|option| is_in("-e -f --regexp --expression", option));
    let is_in_place = |option: &&str| {
        option.starts_with("--in-place") || (!option.starts_with("--") && option.contains('i'))
    };
    let (read, changed): (&[&str], &[&str]) = match (name, &operands[..]) {
        (_, all) if is_filter => {
            let files = all.get(usize::from(!has_script)..).unwrap_or_default();
            (files, if name == "sed" && options.iter().any(is_in_place) { files } else { &[] })
        }
        ("cp", [from @ .., _]) => (from, &operands[from.len()..]),
        ("mv", all @ [from @ .., _]) => (from, all),
        ("source" | ".", [_, ..]) => (&operands[..1], &[]),
        (_, all) if is_in(READERS, name) => (all, &[]),
        (_, all) if is_in(WRITERS, name) => (&[], all),
        _ => (&[], &[]),
    };
    read.iter().map(|path| (*path, false)).chain(changed.iter().map(|path| (*path, true))).collect()
}

fn join(dir: &Path, path: &str) -> PathBuf {
    let under = |starts: &[&str]| {
        let rest = starts.iter().find_map(|start| path.strip_prefix(start))?;
        (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_start_matches('/'))
    };
    match under(&["~", "$HOME", "${HOME}"]) {
        Some(rest) => Path::new("~").join(rest),
        None => dir.join(under(&["$PWD", "${PWD}"]).unwrap_or(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_the_files_of_redirections_and_common_programs() {
        for (text, expected) in [
            ("cat -n a 'b' | sudo tee -a c", "a b >c"),
            ("cd sub && head x; cat $HOME/y /z", "sub/x ~/y /z"),
            ("grep -A 3 .env a --exclude-dir b", "a"),
            ("grep -e x a", "a"),
            ("sed -Ei s/a/b/ c; sed -n 1p d", "c >c d"),
            ("cp a b; mv c d; rm -rf -- -e", "a >b c >c >d >-e"),
            ("{ make; } >> log 2>&1 < in; wc < a &> b", "a >log >b"),
            ("echo $(cat a) .env; git add b; ls c", "a"),
        ] {
            let show = |file: &NamedFile| {
                format!("{}{}", if file.is_changed { ">" } else { "" }, file.path.display())
            };
            let found: Vec<_> = Line::parse(text).files().iter().map(show).collect();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}

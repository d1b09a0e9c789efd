//! Lists of patterns for paths. Rules and the execution world share them, so both mean the same files.
//!
//! A pattern is absolute, starts with `~`, or is taken from the session's directory. As in `.gitignore`, it takes
//! `*`, `?`, `[a-z]`, `**` and `\`, it covers all beneath what it names, and a slash at its end names only
//! directories. With `!` in front it takes back what earlier ones name, but nothing in a directory that stays named.
//! One that starts with `..` names nothing in the session's directory.

use std::path::{Component, Path, PathBuf};

#[derive(Default)]
pub struct PathPatterns {
    patterns: Vec<Pattern>,
    ignores_case: bool,
}

struct Pattern {
    is_negated: bool,
    is_for_directories: bool,
    /// Where its part before the first wildcard is.
    start: PathBuf,
    has_wildcard: bool,
    /// From the root.
    parts: Vec<Part>,
    spared: Vec<PathBuf>,
}

#[derive(Clone, PartialEq)]
enum Part {
    AnyDepth,
    Name(Vec<Token>),
}

#[derive(Clone, PartialEq)]
enum Token {
    Char(char),
    AnyChar,
    AnyText,
    Class { is_negated: bool, ranges: Vec<(char, char)> },
}

/// Where to look for the files that a pattern names.
pub struct Start<'a> {
    pub path: &'a Path,
    /// How many levels beneath it they are. `None` for any number.
    pub depth: Option<usize>,
}

impl PathPatterns {
    /// `locate` gives the absolute forms of a plain path: as it is written, and with its symlinks followed.
    pub fn new(texts: &[String], ignores_case: bool, mut locate: impl FnMut(&str) -> Vec<PathBuf>) -> Self {
        let (mut patterns, has_negation) = (Vec::new(), texts.iter().any(|text| text.starts_with('!')));
        for text in texts {
            let (is_negated, text) = text.strip_prefix('!').map_or((false, &**text), |rest| (true, rest));
            // Naming the directory is the same, unless something in it may be taken back.
            let text =
                text.strip_suffix("**").filter(|dir| !has_negation && dir.ends_with('/')).unwrap_or(text);
            let (fixed, wild) = split(text);
            let mut rest: Vec<Part> = wild.iter().map(|name| part(name, ignores_case)).collect();
            if rest.last() == Some(&Part::AnyDepth) {
                rest.push(Part::Name(vec![Token::AnyText]));
            }
            let spared = if Path::new(&fixed).starts_with("..") { locate(".") } else { Vec::new() };
            let mut starts = locate(&fixed);
            starts.dedup();
            for start in starts {
                let literal = |name: Vec<char>| Part::Name(name.into_iter().map(Token::Char).collect());
                patterns.push(Pattern {
                    is_negated,
                    is_for_directories: text.ends_with('/'),
                    parts: names(&start, ignores_case).into_iter().map(literal).chain(rest.clone()).collect(),
                    has_wildcard: !rest.is_empty(),
                    spared: spared.clone(),
                    start,
                });
            }
        }
        Self { patterns, ignores_case }
    }

    /// Whether they name an absolute path, or a directory above it.
    pub fn covers(&self, path: &Path, is_directory: bool) -> bool {
        let names = names(path, self.ignores_case);
        (0..=names.len()).any(|end| self.decide(path, &names[..end], is_directory || end < names.len()))
    }

    /// Whether they name the path itself. It is quicker, for a walk that enters no directory which they name.
    pub fn names(&self, path: &Path, is_directory: bool) -> bool {
        self.decide(path, &names(path, self.ignores_case), is_directory)
    }

    pub fn starts(&self) -> impl Iterator<Item = Start<'_>> {
        self.patterns.iter().filter(|pattern| !pattern.is_negated).map(|pattern| {
            let fixed =
                if pattern.has_wildcard { names(&pattern.start, false).len() } else { pattern.parts.len() };
            let rest = &pattern.parts[fixed..];
            Start { path: &pattern.start, depth: (!rest.contains(&Part::AnyDepth)).then_some(rest.len()) }
        })
    }

    fn decide(&self, path: &Path, names: &[Vec<char>], is_directory: bool) -> bool {
        let fits_name = |part: &Part, name: &Vec<char>| match part {
            Part::Name(tokens) => fits(tokens, name, &Token::AnyText, Token::fits),
            Part::AnyDepth => true,
        };
        let matches = |pattern: &&Pattern| {
            // Most paths differ in their last name.
            pattern.parts.last().zip(names.last()).is_none_or(|(part, name)| fits_name(part, name))
                && (is_directory || !pattern.is_for_directories)
                && fits(&pattern.parts, names, &Part::AnyDepth, fits_name)
                && !pattern.spared.iter().any(|dir| path.starts_with(dir))
        };
        self.patterns.iter().rev().find(matches).is_some_and(|pattern| !pattern.is_negated)
    }
}

/// The pattern that names just this path.
pub fn escape(path: &str) -> String {
    let mut pattern = String::new();
    for char in path.chars() {
        pattern.extend("\\*?[!".contains(char).then_some('\\').into_iter().chain([char]));
    }
    pattern
}

/// The plain path that a pattern starts with, which is the one that [`PathPatterns::new`] has located.
pub fn fixed_part(pattern: &str) -> String {
    split(pattern.strip_prefix('!').unwrap_or(pattern)).0
}

/// The path before the first name with a wildcard, and the names from there on.
fn split(pattern: &str) -> (String, Vec<&str>) {
    let mut names = pattern.split('/').filter(|name| !name.is_empty()).peekable();
    let plain = |name: &str| -> Option<String> {
        tokens(name)
            .into_iter()
            .map(|it| if let Token::Char(char) = it { Some(char) } else { None })
            .collect()
    };
    let mut fixed = Vec::new();
    while let Some(name) = names.peek().and_then(|name| plain(name)) {
        fixed.push(name);
        names.next();
    }
    let fixed = match (pattern.starts_with('/'), fixed.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    };
    (fixed, names.filter(|name| *name != ".").collect())
}

fn part(name: &str, ignores_case: bool) -> Part {
    match name {
        "**" => Part::AnyDepth,
        _ if ignores_case => Part::Name(tokens(&name.to_lowercase())),
        _ => Part::Name(tokens(name)),
    }
}

fn tokens(name: &str) -> Vec<Token> {
    let (mut tokens, mut chars) = (Vec::new(), name.chars());
    while let Some(char) = chars.next() {
        tokens.push(match char {
            '*' => Token::AnyText,
            '?' => Token::AnyChar,
            '\\' => Token::Char(chars.next().unwrap_or('\\')),
            '[' if let Some((inner, after)) =
                chars.as_str().split_once(']').filter(|it| !it.0.is_empty()) =>
            {
                chars = after.chars();
                class(inner)
            }
            _ => Token::Char(char),
        });
    }
    tokens
}

fn class(inner: &str) -> Token {
    let listed = inner.strip_prefix(['!', '^']).unwrap_or(inner);
    let (chars, mut ranges): (Vec<char>, _) = (listed.chars().collect(), Vec::new());
    let mut rest = &chars[..];
    while let [from, '-', to, after @ ..] | [from @ to, after @ ..] = rest {
        ranges.push((*from, *to));
        rest = after;
    }
    Token::Class { is_negated: listed != inner, ranges }
}

impl Token {
    fn fits(&self, char: &char) -> bool {
        match self {
            Self::Char(own) => own == char,
            Self::AnyChar | Self::AnyText => true,
            Self::Class { is_negated, ranges } => {
                ranges.iter().any(|(from, to)| (from..=to).contains(&char)) != *is_negated
            }
        }
    }
}

fn names(path: &Path, ignores_case: bool) -> Vec<Vec<char>> {
    let name = |component: Component| {
        let Component::Normal(name) = component else { return None };
        let name = name.to_string_lossy();
        Some(if ignores_case { name.to_lowercase().chars().collect() } else { name.chars().collect() })
    };
    path.components().filter_map(name).collect()
}

/// `star` stands for any run of items. Only the last one is tried again, so no pattern takes exponential time.
fn fits<P: PartialEq, T>(pattern: &[P], items: &[T], star: &P, fits_one: impl Fn(&P, &T) -> bool) -> bool {
    let (mut at, mut item, mut retry) = (0, 0, None);
    while item < items.len() {
        (at, item) = match (pattern.get(at), retry) {
            (Some(part), _) if part == star => *retry.insert((at + 1, item)),
            (Some(part), _) if fits_one(part, &items[item]) => (at + 1, item + 1),
            (_, Some((after_star, tried))) => *retry.insert((after_star, tried + 1)),
            (_, None) => return false,
        };
    }
    pattern[at..].iter().all(|part| part == star)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_what_gitignore_would() {
        let locate = |path: &str| match path {
            ".." => vec!["/home".into()],
            "link" => vec!["/home/work/link".into(), "/data".into()],
            _ => vec![Path::new("/home/work").join(path.replace('~', "/home"))],
        };
        for (patterns, covered, others) in [
            (".env", ".env .ENV .env/a", "a/.env .env.local /.env"),
            ("**/.env*", ".env a/b/.env.local", "a.env /home/.env"),
            ("/**/*.pem", "/a.pem a/b.pem", "a.pem.txt"),
            ("~/.ssh/**", "/home/.ssh/ /home/.ssh/a/b", "/home/.ssh .ssh/a"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs a/src/b.rs"),
            ("a/**/b", "a/b a/x/y/b/c", "a/xb"),
            ("**/build/", "build/ a/build/b", "build"),
            ("**", "a a/b", "/home/a"),
            ("k[0-9x].?", "k1.a kx.b", "ka.a k1.ab"),
            ("k[!0-9]", "ka", "k1"),
            (r"\[id\]/\*", "[id]/*", "i/* [id]/a"),
            ("a[b", "a[b", "ab"),
            ("**/*.env !**/sample.env", "a.env", "sample.env a/sample.env"),
            ("!**/sample.env **/*.env", "sample.env", ""),
            ("keys/** !keys/README", "keys/a keys/b/README", "keys/README keys/"),
            ("keys/** !keys/public/**", "keys/public/a", ""),
            ("../**", "/home/other/a", "a /etc/a"),
            ("link/*", "link/a /data/a", "/other/a"),
        ] {
            let texts: Vec<String> = patterns.split(' ').map(Into::into).collect();
            let compiled = PathPatterns::new(&texts, true, locate);
            for (paths, expected) in [(covered, true), (others, false)] {
                for path in paths.split_whitespace() {
                    let found = compiled.covers(&Path::new("/home/work").join(path), path.ends_with('/'));
                    assert_eq!(found, expected, "{patterns} for {path}");
                }
            }
        }
    }

    #[test]
    fn an_escaped_path_has_no_wildcard() {
        let path = r"/a/[2024] *?\!b";
        assert_eq!(fixed_part(&format!("{}/*.rs", escape(path))), path);
    }
}

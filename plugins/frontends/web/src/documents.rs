//! The user's own presets and skills. They are files in the home, which `fs` keeps out of reach.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fs,
    path::PathBuf,
};

use dshd_sdk::{Context, Error, Result, home::Home, wire};

#[wire]
#[derive(Copy)]
pub enum Kind {
    Presets,
    Skills,
}

#[wire]
pub struct Change {
    kind: Kind,
    name: String,
    /// Left out, the file is removed.
    text: Option<String>,
    /// The text that the user started from. Absent for a new file.
    was: Option<String>,
}

impl Kind {
    /// The folder, and what follows a name in the path of its file.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Presets => ("presets", ".toml"),
            Self::Skills => ("skills", "/SKILL.md"),
        }
    }

    fn path(self, home: &Home, name: &str) -> PathBuf {
        let (folder, suffix) = self.place();
        home.join(folder).join(format!("{name}{suffix}"))
    }

    /// The texts, by name.
    pub fn list(self, home: &Home) -> BTreeMap<String, String> {
        let read = |item: fs::DirEntry| {
            let name = item.path().file_stem()?.to_str()?.to_owned();
            fs::read_to_string(self.path(home, &name)).ok().map(|text| (name, text))
        };
        fs::read_dir(home.join(self.place().0)).into_iter().flatten().flatten().filter_map(read).collect()
    }
}

impl Change {
    pub fn apply(self, home: &Home) -> Result<()> {
        let Self { kind, name, text, was } = self;
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
            return Err(Error::invalid(format!(
                "`{name}` cannot be a name; use letters, digits, `-` and `_`"
            )));
        }
        let path = kind.path(home, &name);
        if path.exists() && (was.is_none() || fs::read_to_string(&path).ok() != was) {
            let why = if was.is_some() {
                "was changed meanwhile; open it again"
            } else {
                "exists; choose another name"
            };
            return Err(Error::failed(format!("{} {why}", path.display())));
        }
        let Some(text) = text else { return fs::remove_file(&path).context(path.display()) };
        path.parent().map(fs::create_dir_all).transpose().context(path.display())?;
        // Through a link, it is the link's target that is replaced.
        let path = path.canonicalize().unwrap_or(path);
        let mode = fs::metadata(&path).map(|old| old.permissions());
        crate::store(&path, &was.map_or_else(|| text.clone(), |was| with_whitespace_of(&was, &text)))?;
        mode.map_or(Ok(()), |mode| fs::set_permissions(&path, mode)).context(path.display())
    }
}

/// A browser's form trims text and changes its line ends. This restores the file's own, and its BOM.
fn with_whitespace_of(was: &str, text: &str) -> String {
    let is_margin = |c: char| c.is_whitespace() || c == '\u{feff}';
    let (head, body) = was.split_at(was.len() - was.trim_start_matches(is_margin).len());
    let (body, tail) = body.split_at(body.trim_end_matches(is_margin).len());
    if body.is_empty() {
        return text.to_owned();
    }
    let ending = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let mut endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in was[head.len()..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        endings.entry(line.trim_end_matches(['\r', '\n'])).or_default().push_back(ending(line));
    }
    let (mut new, mut last) = (head.to_owned(), was.split_inclusive('\n').next().map_or("\n", ending));
    let mut lines = text.trim_matches(is_margin).lines().peekable();
    while let Some(line) = lines.next() {
        last = endings.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(last);
        new.extend([line, if lines.peek().is_some() { last } else { tail }]);
    }
    new
}

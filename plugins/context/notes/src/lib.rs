//! Notes that the agent keeps across sessions: Markdown files in `HOME/notes`, which the user can edit.
//! The prompt lists each by its first line, and the model reads those that it needs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::SessionData,
        log::{Notice, Permission},
        prompt::{Build, Section},
        sessions::Append,
    },
    did_you_mean,
    home::expand_tilde,
    kernel::Initialize,
    saved, tool, wire,
};

const PREFACE: &str = "You have notes that last across sessions. Save what a later session should know and \
    could not find in the project, such as the user's preferences. They may be out of date.";

/// How much of a note's first line the prompt shows.
const HEADLINE_CHARS: usize = 160;

pub struct Notes {
    config: Config,
    dir: PathBuf,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// A relative folder is in dshd's home.
    dir: PathBuf,
    /// The size of one note.
    max_bytes: usize,
    /// How many notes a project may have, and how many may be shared.
    max_notes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { dir: "notes".into(), max_bytes: 16 << 10, max_notes: 100 }
    }
}

impl Plugin for Notes {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions"]);
        declare.add(Self::note_read).add(Self::note_write);
        declare.contribute(
            "notes",
            Section { text: None, order: 600, changing: true, appended: false },
            Self::section,
        );
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { dir: init.home.join(expand_tilde(&config.dir)), config })
    }
}

impl Notes {
    /// Read one of your notes.
    #[tool(read_only, category = "notes")]
    async fn note_read(
        &self,
        cx: Cx,
        name: String,
        /// True for a note that all projects share.
        shared: Option<bool>,
    ) -> Result<String> {
        let folder = self.folder(&cx.scope_data().await?, shared == Some(true));
        let path = path_of(&folder, &name)?;
        if !path.is_file() {
            let hint = did_you_mean(&name, names_in(&folder));
            return Err(Error::new(Code::NOT_FOUND, format!("there is no note `{name}`{hint}")));
        }
        read(&path)
    }

    /// Save a note for later sessions, or replace one. An empty text removes it.
    #[tool(category = "notes")]
    async fn note_write(
        &self,
        cx: Cx,
        /// Such as build-commands.
        name: String,
        /// Its first line says what it is about.
        text: String,
        /// True to share it with all projects.
        shared: Option<bool>,
    ) -> Result<String> {
        let (data, Config { max_bytes, max_notes, .. }) =
            (cx.scope_data::<SessionData>().await?, &self.config);
        if data.permission == Permission::ReadOnly {
            return Err(Error::new(Code::FORBIDDEN, "a read-only session cannot change notes"));
        }
        let folder = self.folder(&data, shared == Some(true));
        let path = path_of(&folder, &name)?;
        if text.trim().is_empty() {
            fs::remove_file(&path).context(format_args!("cannot remove the note `{name}`"))?;
            return Ok(format!("Removed {}", path.display()));
        }
        if text.len() > *max_bytes {
            return Err(Error::new(
                Code::LIMIT,
                format!("a note holds at most {max_bytes} bytes; shorten it"),
            ));
        }
        if !path.exists() && names_in(&folder).len() >= *max_notes {
            return Err(Error::new(
                Code::LIMIT,
                format!("there are {max_notes} notes; merge or remove some"),
            ));
        }
        fs::create_dir_all(&folder)
            .and_then(|()| saved::replace(&path, format!("{}\n", text.trim_end()), 0o666))
            .context(format_args!("cannot write {}", path.display()))?;
        Ok(format!("Saved {}", path.display()))
    }

    async fn section(&self, cx: Cx, Build { session }: Build) -> Result<String> {
        let (data, mut lines) = (cx.scope_data().await?, vec![PREFACE.to_owned()]);
        for (shared, mark) in [(true, " (shared)"), (false, "")] {
            let folder = self.folder(&data, shared);
            let mut names = names_in(&folder);
            let unlisted = names.split_off(names.len().min(self.config.max_notes));
            for name in names {
                let text = read(&folder.join(format!("{name}.md"))).unwrap_or_else(|error| error.message);
                lines.push(format!(
                    "- {name}{mark}: {}",
                    brief(text.trim().lines().next().unwrap_or_default())
                ));
            }
            if !unlisted.is_empty() {
                let (count, names) = (unlisted.len(), brief(&unlisted.join(", ")));
                lines.push(format!("[Further notes{mark} are not listed, {count} in all: {names}]"));
                let text = format!(
                    "{} has more notes than `max_notes`, so the prompt does not list {count} of them: {names}",
                    folder.display()
                );
                cx.call(Append::new(&session, [Notice::once(text)])).await?;
            }
        }
        Ok(lines.join("\n"))
    }

    /// A project's folder has its directory's name, and a digest that separates directories of the same name.
    fn folder(&self, SessionData { cwd, remote, .. }: &SessionData, shared: bool) -> PathBuf {
        if shared {
            return self.dir.join("shared");
        }
        let digest =
            blake3::hash(format!("{}:{cwd}", remote.as_deref().unwrap_or_default()).as_bytes()).to_hex();
        let name: String =
            Path::new(cwd).file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
        self.dir.join(format!("{name}-{}", &digest[..8]))
    }
}

fn brief(line: &str) -> String {
    line.char_indices()
        .nth(HEADLINE_CHARS)
        .map_or_else(|| line.to_owned(), |(end, _)| format!("{}…", &line[..end]))
}

fn path_of(folder: &Path, name: &str) -> Result<PathBuf> {
    let name = name.strip_suffix(".md").unwrap_or(name);
    let is_forbidden = |c: char| c == '/' || c.is_control();
    if name.is_empty() || name.len() > 200 || name.starts_with('.') || name.contains(is_forbidden) {
        let rule = "a note's name is a short file name with no slash, such as build-commands";
        return Err(Error::invalid(rule));
    }
    Ok(folder.join(format!("{name}.md")))
}

fn names_in(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".md")?.to_owned()));
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.lines().collect::<Vec<_>>().join("\n"))
}

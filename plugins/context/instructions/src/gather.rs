//! Reads what was found: folders of rules, front matter and imports. Each file and each text is taken once.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use dshd_front_matter::{Document, List};
use dshd_sdk::{
    Cx, Result,
    api::{
        fs::FileKind,
        setup::{Part, PartStatus},
    },
    wire::serde::Deserialize,
};
use futures_util::future::try_join_all;

use crate::{
    budget::File,
    config::Config,
    disk::{Disk, Text},
    markdown,
    patterns::Patterns,
    place::{Found, Kind, Place},
};

/// How far imports may lead from the first file.
const HOPS: usize = 4;

/// How many files and folders are read, and how many imports are looked for.
const FILES: usize = 1000;
const IMPORTS: usize = 5000;

/// Read beyond `max_bytes`, since comments and front matter take none of it.
const SLACK_BYTES: usize = 64 << 10;

pub struct Gatherer<'a> {
    cx: &'a Cx,
    config: &'a Config,
    place: &'a Place,
    wanted: Wanted<'a>,
    counts: Counts,
    pub seen: Seen,
    /// In the order of the prompt.
    pub files: Vec<File>,
    /// The rules that wait for a matching file.
    pub waiting: Vec<Waiting>,
    /// What became of all that is in neither of those.
    pub parts: Vec<Part>,
    /// For the user, on those of `parts` that they would not expect.
    pub notices: Vec<String>,
}

/// Which of the rules that have `paths` are taken.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    None,
    For(&'a Path),
    All,
}

#[derive(Clone, Default)]
pub struct Seen {
    paths: HashSet<String>,
    texts: HashSet<u64>,
}

#[derive(Default)]
struct Counts {
    files: usize,
    imports: usize,
}

pub struct Waiting {
    pub found: Found,
    patterns: Patterns,
}

#[derive(Deserialize)]
#[serde(crate = "dshd_sdk::wire::serde")]
struct Front {
    paths: Option<List>,
}

impl Waiting {
    /// The `paths` of the user's own rules start at the project's root, or at the session's directory.
    pub fn matches(&self, place: &Place, touched: &Path) -> bool {
        let origin = &self.found.origin;
        let starts = [&origin.dir].into_iter().chain(origin.boundary.is_none().then_some(&place.cwd));
        starts.filter_map(|dir| touched.strip_prefix(dir).ok()).any(|path| self.patterns.matches(path))
    }
}

impl Found {
    pub fn part(&self, status: PartStatus, reason: Option<String>) -> Part {
        let (file, what) = match (&self.kind, &self.origin.paths) {
            (Kind::Import { by, written, .. }, _) => (by.into(), format!("the import `@{written}`")),
            (Kind::Main, _) => (self.named.clone(), "the instructions".to_owned()),
            (Kind::Rules, _) => (self.named.clone(), "the rules".to_owned()),
            (Kind::Rule, None) => (self.named.clone(), "the rule".to_owned()),
            (Kind::Rule, Some(paths)) => (self.named.clone(), format!("the rule for {paths}")),
        };
        Part { file, what, status, reason }
    }
}

impl<'a> Gatherer<'a> {
    /// What is in `seen` is not taken again.
    pub fn new(cx: &'a Cx, config: &'a Config, place: &'a Place, wanted: Wanted<'a>, seen: Seen) -> Self {
        let (counts, files, waiting, parts, notices) = Default::default();
        Self { cx, config, place, wanted, counts, seen, files, waiting, parts, notices }
    }

    pub async fn add(&mut self, found: Vec<Found>) -> Result<()> {
        let mut files = Vec::new();
        self.admit(found, &mut files).await?;
        let (cx, limit) = (self.cx, self.config.max_bytes.saturating_add(SLACK_BYTES));
        let texts =
            try_join_all(files.iter().map(|it| it.origin.disk.read(cx, &it.info.path, limit))).await?;
        let files = files.into_iter().zip(texts).map(|(found, text)| File { found, text });
        // Rules that wait are set aside first, so that an import can still take one.
        let files: Vec<_> = files.filter_map(|file| self.unless_waiting(file)).collect();
        for File { found, mut text } in files {
            if let Ok(Text { text, is_cut }) = &mut text {
                if !matches!(found.kind, Kind::Import { .. }) || markdown::is_prose(&found.named) {
                    let scanned = markdown::scan(text);
                    *text = scanned.text;
                    // They come first, so that the file that imports them has the last word.
                    let imports = self.imports(&found, scanned.imports).await?;
                    Box::pin(self.add(imports)).await?;
                }
                let mut hasher = DefaultHasher::new();
                text.trim().hash(&mut hasher);
                let is_empty = text.trim().is_empty() && !*is_cut;
                if is_empty || !(self.seen.texts.insert(hasher.finish()) || *is_cut) {
                    self.parts.push(found.part(PartStatus::Honoured, None));
                    continue;
                }
            }
            self.files.push(File { found, text });
        }
        Ok(())
    }

    /// Adds those to `files` that are new and may be read. A folder gives its rules.
    async fn admit(&mut self, all: Vec<Found>, files: &mut Vec<Found>) -> Result<()> {
        for found in all {
            if let Some(exclusion) = self.place.exclusion(&found) {
                let why = format!("`{}` in {} excludes it", exclusion.pattern, exclusion.file.display());
                self.parts.push(found.part(PartStatus::LeftOut, Some(why)));
            } else if self.seen.paths.contains(&found.info.path) {
                self.parts.push(found.part(PartStatus::Honoured, None));
            } else if self.place.is_outside(&found) {
                let why = format!(
                    "{} is outside the project. To allow it, add it to `outside` in the config of `instructions`",
                    found.info.path
                );
                self.tell(found.part(PartStatus::LeftOut, Some(why)));
            } else if self.counts.files >= FILES {
                let why = format!("there are more than {FILES} instructions files");
                self.tell(found.part(PartStatus::LeftOut, Some(why)));
            } else {
                self.counts.files += 1;
                self.seen.paths.insert(found.info.path.clone());
                if found.kind == Kind::Rules {
                    let inner = self.rules_in(&found).await?;
                    Box::pin(self.admit(inner, files)).await?;
                } else {
                    files.push(found);
                }
            }
        }
        Ok(())
    }

    async fn rules_in(&mut self, folder: &Found) -> Result<Vec<Found>> {
        let paths = folder.origin.disk.list(self.cx, &folder.info.path).await?.unwrap_or_else(|why| {
            self.tell(folder.part(PartStatus::Broken, Some(why)));
            Vec::new()
        });
        let mut inner = Vec::new();
        for (path, info) in paths.iter().zip(folder.origin.disk.stat(self.cx, &paths).await?) {
            let (Some(info), Some(name)) = (info, path.file_name()) else { continue };
            let kind = if info.kind == FileKind::Directory { Kind::Rules } else { Kind::Rule };
            let found = Found { named: folder.named.join(name), info, kind, origin: folder.origin.clone() };
            if found.info.kind != FileKind::File || markdown::is_markdown(path) {
                inner.push(found);
            } else if !name.to_string_lossy().starts_with('.') {
                self.parts
                    .push(found.part(PartStatus::LeftOut, Some("its name does not end in `.md`".into())));
            }
        }
        Ok(inner)
    }

    /// Takes a rule's front matter off, and sets the rule aside if its `paths` are not wanted now.
    fn unless_waiting(&mut self, mut file: File) -> Option<File> {
        let (Kind::Rule, Ok(Text { text, .. })) = (&file.found.kind, &mut file.text) else {
            return Some(file);
        };
        let named = file.found.named.clone();
        let part = |what, status, why| Part { file: named.clone(), what, status, reason: Some(why) };
        let Document { front, body, unknown } = match dshd_front_matter::parse::<Front>(text.as_bytes()) {
            Ok(document) => document,
            Err(error) => {
                let why = format!("{}. Until that is fixed, the rule holds for all files", error.message);
                self.tell(part("the front matter".to_owned(), PartStatus::Broken, why));
                return Some(file);
            }
        };
        *text = body;
        for key in unknown {
            let why = "a rule's only key is `paths`".to_owned();
            self.parts.push(part(format!("the key `{key}`"), PartStatus::LeftOut, why));
        }
        let paths = front.and_then(|front| front.paths).map(|paths| paths.0).unwrap_or_default();
        if paths.is_empty() {
            return Some(file);
        }
        let (patterns, broken) = Patterns::relative(&paths);
        for (pattern, why) in broken {
            self.tell(part(format!("the pattern `{pattern}`"), PartStatus::Broken, why));
        }
        file.found.origin.paths = Some(format!("`{}`", paths.join("`, `")));
        let rule = Waiting { found: file.found.clone(), patterns };
        match self.wanted {
            Wanted::All => Some(file),
            Wanted::For(touched) if rule.matches(self.place, touched) => Some(file),
            Wanted::For(_) | Wanted::None => {
                self.seen.paths.remove(&rule.found.info.path);
                self.waiting.push(rule);
                None
            }
        }
    }

    /// The files that these imports lead to.
    async fn imports(&mut self, by: &Found, mut all: Vec<String>) -> Result<Vec<Found>> {
        let (file, is_own) = (Path::new(&by.info.path), by.origin.boundary.is_none());
        let part = |what, status, why| Part { file: file.to_owned(), what, status, reason: Some(why) };
        let room = IMPORTS.saturating_sub(self.counts.imports);
        if all.len() > room {
            let why = format!("the instructions files have more than {IMPORTS} imports");
            self.tell(part(format!("the imports from `@{}` on", all[room]), PartStatus::LeftOut, why));
            all.truncate(room);
        }
        self.counts.imports += all.len();
        let path_of = |import: &String| match import.strip_prefix("~/") {
            Some(rest) if is_own => self.place.user_home.join(rest),
            Some(_) => PathBuf::from(import),
            None => file.parent().unwrap_or(file).join(import),
        };
        let paths: Vec<_> = all.iter().map(path_of).collect();
        let infos = if is_own { Disk::Local } else { Disk::World }.stat(self.cx, &paths).await?;
        let hops = if let Kind::Import { hops, .. } = by.kind { hops + 1 } else { 1 };
        let mut found = Vec::new();
        for ((written, named), info) in all.into_iter().zip(paths).zip(infos) {
            let what = format!("the import `@{written}`");
            match info {
                None if markdown::names_a_file(&written) => {
                    let why = format!("{} does not exist, or is hidden", named.display());
                    self.tell(part(what, PartStatus::Broken, why));
                }
                None => {}
                // People write these to point the model to a folder.
                Some(info) if info.kind == FileKind::Directory => {
                    self.parts.push(part(what, PartStatus::LeftOut, "it is a folder".to_owned()));
                }
                Some(info) if hops > HOPS && !self.seen.paths.contains(&info.path) => {
                    self.tell(part(what, PartStatus::LeftOut, format!("imports go only {HOPS} files deep")));
                }
                Some(info) => {
                    let origin = self.place.origin_of_import(&by.origin, &named, info.path.as_ref());
                    let kind = Kind::Import { by: by.info.path.clone(), written, hops };
                    found.push(Found { named, info, kind, origin });
                }
            }
        }
        Ok(found)
    }

    /// The patterns that are meant to leave files out.
    pub fn add_exclusions(&mut self) {
        for (exclusion, patterns) in &self.place.exclusions {
            let (file, what) = (exclusion.file.clone(), format!("the exclusion `{}`", exclusion.pattern));
            match patterns {
                Ok(_) => self.parts.push(Part { file, what, status: PartStatus::Honoured, reason: None }),
                Err(why) => {
                    self.tell(Part { file, what, status: PartStatus::Broken, reason: Some(why.clone()) })
                }
            }
        }
    }

    fn tell(&mut self, part: Part) {
        let why = part.reason.as_deref().unwrap_or_default();
        self.notices.push(format!("Left out {} of {}: {why}.", part.what, part.file.display()));
        self.parts.push(part);
    }
}

//! Gives the model the instructions files: the home's, then the project's from the git root down to
//! the working directory, and deeper ones once a file beside them is touched.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{Send, SessionData},
        content::Block,
        fs::{FileKind, Info, ReadLines, Stat},
        log::Delivery,
        prompt::{Build, Section},
        sessions::GetState,
        tools::FileUsed,
    },
    kernel::Initialize,
    wire,
};
use futures_util::future::try_join_all;

const PREFACE: &str = "Follow these instructions files. Where they differ, the later one holds.";

pub struct Instructions {
    config: Config,
    home: PathBuf,
    id: String,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Of each group, the first name that a directory has is read.
    names: Vec<Vec<String>>,
    /// For the files of the prompt together, and for each deeper one. The farthest are cut first.
    max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        let names = [["AGENTS.md", "CLAUDE.md"], ["AGENTS.local.md", "CLAUDE.local.md"]];
        Self { names: names.map(|group| group.map(String::from).into()).into(), max_bytes: 64 << 10 }
    }
}

struct File {
    path: String,
    text: String,
}

impl Plugin for Instructions {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe(env!("CARGO_PKG_DESCRIPTION"))
            .seamless()
            .inject(&["fs"])
            .optional(&["agents", "sessions"]);
        declare.contribute("instructions", Section { text: None, order: 500, changing: true }, Self::section);
        declare.listen("deeper", Self::tell_deeper);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, home: init.home, id: init.id })
    }
}

impl Instructions {
    async fn section(&self, cx: Cx, _: Build) -> Result<String> {
        let SessionData { cwd, .. } = cx.scope_data().await?;
        let mut dirs: Vec<_> = Path::new(&cwd).ancestors().collect();
        let roots = cx.call(Stat { paths: dirs.iter().map(|dir| text(&dir.join(".git"))).collect() }).await?;
        dirs.truncate(roots.iter().position(Option::is_some).unwrap_or(0) + 1);
        dirs.reverse();
        let project = self.find(&cx, &dirs).await?;
        let mut files = self.in_home();
        files.extend(try_join_all(project.iter().map(|info| self.read(&cx, info))).await?);
        Ok(self.render(files).map(|files| format!("{PREFACE}\n\n{files}")).unwrap_or_default())
    }

    async fn tell_deeper(&self, cx: Cx, FileUsed { session, path }: FileUsed) -> Result<()> {
        let (Some(session), touched) = (session, Path::new(&path)) else { return Ok(()) };
        let SessionData { mut cwd, .. } = cx.scope_data().await?;
        // The touched path has no symlinks, and the session's directory may be named through one.
        if !touched.starts_with(&cwd)
            && let Some(real) = cx.call(Stat { paths: vec![cwd.clone()] }).await?.pop().flatten()
        {
            cwd = real.path;
        }
        let is_deeper = |dir: &&Path| dir.starts_with(&cwd) && *dir != Path::new(&cwd);
        let mut dirs: Vec<_> = touched.ancestors().skip(1).take_while(is_deeper).collect();
        if dirs.is_empty() {
            return Ok(());
        }
        dirs.reverse();
        let found = self.find(&cx, &dirs).await?;
        // A preset that hides the section wants none of these either.
        if found.is_empty()
            || cx.contributions::<Section>().await?.iter().all(|section| section.entry != self.id)
        {
            return Ok(());
        }
        let losses = cx.call(GetState { session: session.clone() }).await?.losses;
        for info in found {
            let Some(file) = self.render(vec![self.read(&cx, &info).await?]) else { continue };
            let content =
                vec![Block::text(format!("These instructions hold for the files beneath them.\n\n{file}"))];
            // The key tells each version once, and again after the history has lost it.
            let key = Some(format!("instructions:{losses}:{}:{}:{}", info.modified, info.size, info.path));
            let (session, source) = (session.clone(), Some(self.id.clone()));
            cx.call(Send { session, content, key, delivery: Delivery::Inject, source }).await?;
        }
        Ok(())
    }

    /// The instructions files of these directories, each once.
    async fn find(&self, cx: &Cx, dirs: &[&Path]) -> Result<Vec<Info>> {
        let groups: Vec<_> =
            dirs.iter().flat_map(|dir| self.config.names.iter().map(move |names| (dir, names))).collect();
        let paths = groups.iter().flat_map(|(dir, names)| names.iter().map(|name| text(&dir.join(name))));
        let mut infos = cx.call(Stat { paths: paths.collect() }).await?.into_iter();
        let mut found: Vec<Info> = Vec::new();
        for (_, names) in groups {
            let group: Vec<_> = infos.by_ref().take(names.len()).flatten().collect();
            let first = group.into_iter().find(|info| info.kind == FileKind::File);
            found.extend(first.filter(|info| found.iter().all(|known| known.path != info.path)));
        }
        Ok(found)
    }

    /// A file that cannot be read is named with the cause, so that the model can tell the user.
    async fn read(&self, cx: &Cx, Info { path, .. }: &Info) -> Result<File> {
        let limit = self.config.max_bytes.saturating_add(1);
        let read = ReadLines {
            path: path.clone(),
            from: 1,
            max_lines: limit,
            max_line_chars: limit,
            max_bytes: limit,
        };
        let text = match cx.call(read).await {
            Ok(read) => read.lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n"),
            Err(error) if error.is_interruption() || error.code == Code::CANCELLED => return Err(error),
            Err(error) => unreadable(error),
        };
        Ok(File { path: path.clone(), text })
    }

    /// These are on this machine whatever the world, and the sandbox hides them from `fs`.
    fn in_home(&self) -> Vec<File> {
        let first =
            |names: &Vec<String>| names.iter().map(|name| self.home.join(name)).find(|path| path.is_file());
        let read = |path: PathBuf| {
            let read = std::fs::read_to_string(&path).context(path.display());
            let lines =
                read.map(|read| read.trim_start_matches('\u{feff}').lines().collect::<Vec<_>>().join("\n"));
            File { path: text(&path), text: lines.unwrap_or_else(unreadable) }
        };
        self.config.names.iter().filter_map(first).map(read).collect()
    }

    fn render(&self, files: Vec<File>) -> Option<String> {
        let mut left = self.config.max_bytes;
        let mut rendered = Vec::new();
        for File { path, text } in files.iter().rev().filter(|file| !file.text.trim().is_empty()) {
            let kept = &text[..text.floor_char_boundary(left)];
            left -= kept.len();
            let note = if kept.len() < text.len() {
                "\n[The rest is left out. Read the file if you need it.]"
            } else {
                ""
            };
            rendered
                .insert(0, format!("<instructions file={path:?}>\n{}{note}\n</instructions>", kept.trim()));
        }
        (!rendered.is_empty()).then(|| rendered.join("\n"))
    }
}

fn unreadable(error: Error) -> String {
    format!("[This file could not be read: {error}. Tell the user.]")
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

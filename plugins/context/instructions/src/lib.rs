//! Gives the model the instructions files: the home's, then the project's from the git root down to
//! the working directory, and deeper ones once a file beside them is touched. It also tells git's state.

mod budget;
mod git;

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Code, Cx, Declare, Plugin, Result,
    api::{
        agents::{Send, SessionData},
        content::Block,
        fs::{FileKind, Info, ReadLines, Stat},
        log::{Delivery, Kept, NewEvent, Notice},
        prompt::{Build, Section},
        sessions::{Append, GetState},
        tools::FileUsed,
    },
    kernel::Initialize,
    wire,
};
use encoding_rs::UTF_8;
use futures_util::future::try_join_all;

use crate::{
    budget::{File, Owner, Rendered},
    git::Git,
};

const PREFACE: &str = "Follow these instructions files. Where they differ, the later one holds.";

pub struct Instructions {
    config: Config,
    home: PathBuf,
    id: String,
    git: Git,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Of each group, the first name that a directory has is read.
    names: Vec<Vec<String>>,
    /// For the files of the prompt together, and for each deeper one. The project's are cut before the user's.
    max_bytes: usize,
    /// How long a turn waits for each look at git's state. With 0, the model is not told of git.
    git_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        let names = [["AGENTS.md", "CLAUDE.md"], ["AGENTS.local.md", "CLAUDE.local.md"]];
        Self {
            names: names.map(|group| group.map(String::from).into()).into(),
            max_bytes: 64 << 10,
            git_ms: 500,
        }
    }
}

impl Plugin for Instructions {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().inject(&["fs"]).optional(&[
            "agents",
            "sessions",
            "subprocess",
        ]);
        declare.contribute(
            "instructions",
            Section { text: None, order: 500, changing: true, appended: false },
            Self::section,
        );
        let git = Section { appended: true, ..Section::default() };
        declare.contribute("git", git, async |this: &Self, cx, Build { session }| {
            this.git.describe(&cx, &session, this.config.git_ms).await
        });
        declare.listen("deeper", Self::tell_deeper);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, home: init.home, id: init.id, git: Git::default() })
    }
}

impl Instructions {
    async fn section(&self, cx: Cx, Build { session }: Build) -> Result<String> {
        let SessionData { cwd, .. } = cx.scope_data().await?;
        let mut dirs: Vec<_> = Path::new(&cwd).ancestors().collect();
        let roots = cx.call(Stat { paths: dirs.iter().map(|dir| text(&dir.join(".git"))).collect() }).await?;
        dirs.truncate(roots.iter().position(Option::is_some).unwrap_or(0) + 1);
        dirs.reverse();
        let project = self.find(&cx, &dirs).await?;
        let mut files = self.in_home();
        files.extend(try_join_all(project.iter().map(|info| self.read(&cx, info))).await?);
        let rendered = self.render(&cx, &session, &files).await?;
        Ok(rendered.map(|files| format!("{PREFACE}\n\n{files}")).unwrap_or_default())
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
            || cx
                .contribution::<Section>("instructions")
                .await?
                .is_none_or(|section| section.entry != self.id)
        {
            return Ok(());
        }
        let losses = cx.call(GetState { session: session.clone() }).await?.losses;
        for info in found {
            let file = self.read(&cx, &info).await?;
            let Some(file) = self.render(&cx, &session, &[file]).await? else { continue };
            let text = format!(
                "These instructions hold for the files beneath them.

{file}"
            );
            let content = vec![Block::text(&text)];
            // With this key each version is sent once, and again after a rewind or a compaction.
            let key = Some(format!("instructions:{losses}:{}:{}:{}", info.modified, info.size, info.path));
            let remedy = Some("Read that file before you work beneath it.".to_owned());
            let kept = Kept { name: format!("the instructions in {}", info.path), text, remedy };
            let kept = NewEvent { key: key.as_ref().map(|key| format!("kept:{key}")), ..kept.into() };
            cx.call(Append::new(&session, [kept])).await?;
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
            // A broken link is read too, so that the user is told of it. The next name stands in for it.
            for info in group.into_iter().filter(|info| info.kind != FileKind::Directory) {
                let is_file = info.kind == FileKind::File;
                found.extend(Some(info).filter(|info| found.iter().all(|known| known.path != info.path)));
                if is_file {
                    break;
                }
            }
        }
        Ok(found)
    }

    async fn read(&self, cx: &Cx, Info { path, .. }: &Info) -> Result<File> {
        // The limit counts the last line end. With 2 more, a file over `max_bytes` gives a text over it too.
        let limit = self.config.max_bytes.saturating_add(2);
        let read = ReadLines {
            path: path.clone(),
            from: 1,
            max_lines: limit,
            max_line_chars: limit,
            max_bytes: limit,
        };
        let text = match cx.call(read).await {
            Ok(read) => Ok(read.lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n")),
            Err(error) if error.is_interruption() || error.code == Code::CANCELLED => return Err(error),
            Err(error) => Err(error.message),
        };
        let is_local =
            Path::new(path).file_name().is_some_and(|name| name.to_string_lossy().contains(".local."));
        Ok(File { path: path.clone(), owner: if is_local { Owner::Local } else { Owner::Project }, text })
    }

    /// These are on this machine whatever the world, and the sandbox hides them from `fs`.
    fn in_home(&self) -> Vec<File> {
        let of_group = |names: &Vec<String>| {
            let mut paths: Vec<_> = names.iter().map(|name| self.home.join(name)).collect();
            paths.retain(|path| path.is_file() || (path.is_symlink() && !path.exists()));
            paths.truncate(paths.iter().position(|path| path.is_file()).map_or(usize::MAX, |at| at + 1));
            paths
        };
        let read = |path: PathBuf| {
            let read = std::fs::read(&path).map_err(|error| match path.read_link() {
                Ok(target) if !path.exists() => format!("{} does not exist", target.display()),
                _ => error.to_string(),
            });
            let lines = read.map(|bytes| UTF_8.decode(&bytes).0.lines().collect::<Vec<_>>().join("\n"));
            File { path: text(&path), owner: Owner::Home, text: lines }
        };
        self.config.names.iter().flat_map(of_group).map(read).collect()
    }

    /// The text for the model. The user is told of each file that it does not have whole.
    async fn render(&self, cx: &Cx, session: &str, files: &[File]) -> Result<Option<String>> {
        let Rendered { text, notices } = budget::render(files, self.config.max_bytes);
        if !notices.is_empty() {
            cx.call(Append::new(session, notices.into_iter().map(Notice::once))).await?;
        }
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

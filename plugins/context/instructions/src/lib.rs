//! Gives the model the instructions files: the home's, then the project's down to the working directory.
//! Deeper ones, and rules for some paths, follow once such a file is touched. It also tells git's state.

mod budget;
mod config;
mod disk;
mod gather;
mod git;
mod markdown;
mod patterns;
mod place;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use dshd_sdk::{
    Cx, Declare, Error, Plugin, Result,
    api::{
        agents::Send,
        content::Block,
        fs::Glob,
        log::{Delivery, Kept, NewEvent, Notice},
        prompt::{Build, Section},
        sessions::{Append, GetState},
        setup::{Part, PartSource},
        tools::FileUsed,
    },
    kernel::Initialize,
};

use crate::{
    budget::{File, Shown},
    config::{Config, spellings},
    disk::Disk,
    gather::{Gatherer, Seen, Waiting, Wanted},
    git::Git,
    place::{Found, Place},
};

const PREFACE: &str = "Follow these instructions files. Where they differ, the later one holds.";

/// Past this many sessions, their starts are forgotten. That costs each a new look at its files.
const KEPT_SESSIONS: usize = 256;

/// How many notices a session gets at once.
const NOTICES: usize = 10;

/// How many of a project's deeper files `parts` looks at.
const DEEPER_FILES: usize = 500;

pub struct Instructions {
    config: Config,
    home: PathBuf,
    id: String,
    git: Git,
    /// By scope, as of its last prompt. With it, touching a file that no rule is for takes no call.
    starts: RefCell<HashMap<String, Rc<Start>>>,
}

/// What a session has in its prompt, and what waits for a touch.
struct Start {
    place: Place,
    seen: Seen,
    waiting: Vec<Waiting>,
}

/// The files for the model, and what the user is told of the rest.
struct Gathered {
    files: Vec<File>,
    parts: Vec<Part>,
    notices: Vec<String>,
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
        declare.contribute("instructions", PartSource {}, Self::parts);
        declare.listen("deeper", Self::tell_deeper);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        if let Some(path) =
            config.outside.iter().find(|path| !path.starts_with(['/', '~']) || path.contains('*'))
        {
            return Err(Error::invalid(format!(
                "`outside` takes files and folders that start with `/` or `~`, with no `*`, and not `{path}`"
            )));
        }
        Ok(Self { config, home: init.home, id: init.id, git: Git::default(), starts: RefCell::default() })
    }
}

impl Instructions {
    async fn section(&self, cx: Cx, Build { session }: Build) -> Result<String> {
        let (start, Gathered { files, notices, .. }) = self.start(&cx).await?;
        self.keep(&cx, start);
        let shown = budget::render(&files, self.config.max_bytes);
        tell_user(&cx, &session, notices, &shown).await?;
        let texts: Vec<_> = shown.into_iter().map(|shown| shown.text).collect();
        Ok(if texts.is_empty() { String::new() } else { format!("{PREFACE}\n\n{}", texts.join("\n")) })
    }

    async fn tell_deeper(&self, cx: Cx, FileUsed { session, path }: FileUsed) -> Result<()> {
        let (Some(session), touched) = (session, Path::new(&path)) else { return Ok(()) };
        let known = self.starts.borrow().get(cx.scope()).cloned();
        let start = match known {
            Some(start) => start,
            None => self.keep(&cx, self.start(&cx).await?.0),
        };
        let Start { place, seen, waiting } = &*start;
        let matching = waiting.iter().filter(|rule| rule.matches(place, touched));
        let mut found: Vec<_> = matching.map(|rule| rule.found.clone()).collect();
        found.extend(place.find(&cx, &self.config, Disk::World, &place.dirs_down_to(touched)).await?);
        // A preset that hides the section wants none of these either.
        if found.is_empty()
            || cx
                .contribution::<Section>("instructions")
                .await?
                .is_none_or(|section| section.entry != self.id)
        {
            return Ok(());
        }
        let mut gatherer = Gatherer::new(&cx, &self.config, place, Wanted::For(touched), seen.clone());
        gatherer.add(found).await?;
        let shown = budget::render(&gatherer.files, self.config.max_bytes);
        tell_user(&cx, &session, gatherer.notices, &shown).await?;
        let losses = cx.call(GetState { session: session.clone() }).await?.losses;
        for Shown { found: Found { info, origin, .. }, text, .. } in shown {
            let dir = origin.dir.display();
            let matching =
                origin.paths.as_ref().map(|paths| format!(" that match {paths}")).unwrap_or_default();
            let text = format!("These instructions hold for the files beneath {dir}{matching}.\n\n{text}");
            let content = vec![Block::text(&text)];
            // With this key each version is sent once, and again after a rewind or a compaction.
            let key = Some(format!("instructions:{losses}:{}:{}:{}", info.modified, info.size, info.path));
            let remedy = Some("Read that file before you work on the files that it is for.".to_owned());
            let kept = Kept { name: format!("the instructions in {}", info.path), text, remedy };
            let kept = NewEvent { key: key.as_ref().map(|key| format!("kept:{key}")), ..kept.into() };
            cx.call(Append::new(&session, [kept])).await?;
            let (session, source) = (session.clone(), Some(self.id.clone()));
            cx.call(Send { session, content, key, delivery: Delivery::Inject, source }).await?;
        }
        Ok(())
    }

    async fn parts(&self, cx: Cx, (): ()) -> Result<Vec<Part>> {
        let (Start { place, seen, waiting }, Gathered { files, mut parts, .. }) = self.start(&cx).await?;
        let render = |files| budget::render(files, self.config.max_bytes).into_iter().map(|shown| shown.part);
        let mut found: Vec<_> = waiting.into_iter().map(|rule| rule.found).collect();
        found.extend(self.all_deeper(&cx, &place).await?);
        let mut later = Gatherer::new(&cx, &self.config, &place, Wanted::All, seen);
        later.add(found).await?;
        parts.extend(render(&files).chain(later.files.chunks(1).flat_map(render)).chain(later.parts));
        let mut listed = HashSet::new();
        parts.retain(|part| listed.insert((part.file.clone(), part.what.clone())));
        Ok(parts)
    }

    /// What touching every file would find. Outside a repository the search might cover a whole disk.
    async fn all_deeper(&self, cx: &Cx, place: &Place) -> Result<Vec<Found>> {
        if !place.is_repository {
            return Ok(Vec::new());
        }
        let names = self.config.names.iter().flatten().flat_map(|name| spellings(name));
        let rules = self.config.rules.iter().flat_map(|folder| spellings(folder)).map(|it| it + "/**/*");
        let patterns: Vec<_> = names.chain(rules).map(|name| format!("**/{name}")).collect();
        let pattern = format!("{{{}}}", patterns.join(","));
        let globbed = cx.call(Glob { pattern, path: None, limit: DEEPER_FILES, ignored: false }).await?;
        let files: Vec<_> = globbed.paths.iter().map(|path| place.cwd.join(path)).collect();
        let dirs: BTreeSet<_> = files.iter().flat_map(|file| place.dirs_down_to(file)).collect();
        place.find(cx, &self.config, Disk::World, &Vec::from_iter(dirs)).await
    }

    async fn start(&self, cx: &Cx) -> Result<(Start, Gathered)> {
        let place = Place::of(cx, &self.config, &self.home).await?;
        let mut gatherer = Gatherer::new(cx, &self.config, &place, Wanted::None, Seen::default());
        gatherer.add_exclusions();
        gatherer.add(place.at_start(cx, &self.config).await?).await?;
        let Gatherer { seen, files, waiting, parts, notices, .. } = gatherer;
        Ok((Start { place, seen, waiting }, Gathered { files, parts, notices }))
    }

    fn keep(&self, cx: &Cx, start: Start) -> Rc<Start> {
        let (mut starts, start) = (self.starts.borrow_mut(), Rc::new(start));
        if starts.len() >= KEPT_SESSIONS {
            starts.clear();
        }
        starts.insert(cx.scope().to_owned(), start.clone());
        start
    }
}

/// Of each file that the model does not have whole.
async fn tell_user(cx: &Cx, session: &str, more: Vec<String>, shown: &[Shown<'_>]) -> Result<()> {
    let mut notices: Vec<_> = shown.iter().filter_map(|shown| shown.notice.clone()).chain(more).collect();
    if notices.len() > NOTICES {
        let rest = notices.drain(NOTICES - 1..).count();
        notices
            .push(format!("{rest} more parts of the instructions are left out. `dshd doctor` lists them."));
    }
    if !notices.is_empty() {
        cx.call(Append::new(session, notices.into_iter().map(Notice::once))).await?;
    }
    Ok(())
}

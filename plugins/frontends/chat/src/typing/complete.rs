//! What is offered below the draft: `/commands`, `@files`, and after `?` the keys.

use std::collections::{HashMap, HashSet};

use dshd_frontend::{
    sessions::in_scope,
    view::text::{DIM, Line, NOTICE},
};
use dshd_sdk::{
    Result,
    api::fs::{FileKind, Glob, Globbed, Info, ListDir},
    client::Session,
};
use tokio::task::spawn_blocking;

use crate::{
    Chat, commands,
    panels::menu::{Item, Menu, Ranking},
    terminal::draw::MENU_ROWS,
    typing::{
        composer::Composer,
        keys::{self, Key},
        mentions,
    },
};

/// The newest files of the workspace that are offered.
const FILES: usize = 50_000;

/// A longer word is not a command's name.
const NAME_BYTES: usize = 256;

pub struct Completion {
    shown: Source,
    /// Each is fetched once while the menu is open.
    lists: HashMap<Source, List>,
    /// The user has moved the selection since the last edit.
    is_chosen: bool,
    /// Another thread ranks a long list, so that typing does not wait for it.
    is_ranking: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Keys,
    Commands,
    Workspace,
    /// What one folder holds. Its path is as it was typed, and ends with a slash.
    Folder(String),
}

enum List {
    Loading,
    Failed(String),
    /// `cut` says what was left out.
    Ready {
        menu: Menu,
        cut: Option<String>,
    },
}

/// What the caret is at the end of.
struct Query {
    source: Source,
    /// The offset of its `/` or `@`.
    start: usize,
    typed: String,
}

impl Query {
    fn of(composer: &Composer) -> Option<Self> {
        let (text, before) = (composer.text(), composer.before_caret());
        // The mark stays in the draft, so a message can start with one.
        if text == "?" {
            return Some(Self { source: Source::Keys, start: 0, typed: String::new() });
        }
        if let Some((start, typed)) = mentions::being_typed(before) {
            let is_outside = ["/", "~/", "./", "../"].iter().any(|root| typed.starts_with(root));
            let source = folder_of(&typed).filter(|_| is_outside).unwrap_or(Source::Workspace);
            return Some(Self { source, start, typed });
        }
        let name = text.strip_prefix('/').filter(|name| name.len() < NAME_BYTES && before == text)?;
        let is_name = !name.contains(|c: char| c.is_whitespace() || c == '/');
        is_name.then(|| Self { source: Source::Commands, start: 0, typed: name.to_owned() })
    }
}

fn folder_of(path: &str) -> Option<Source> {
    Some(Source::Folder(path[..=path.rfind('/')?].to_owned()))
}

impl Completion {
    /// `height` is that of the window.
    pub fn rows(&self, width: usize, height: usize) -> Vec<Line> {
        let note = |text: &str, style| Line::new("  ", style).hanging().with(text, style).rows(width);
        match (&self.shown, self.lists.get(&self.shown)) {
            (Source::Keys, _) => keys::overview(width, height.saturating_sub(1)),
            (_, Some(List::Ready { menu, cut })) => {
                let mut rows = menu.rows(width, MENU_ROWS.min(height / 2));
                rows.extend(cut.iter().flat_map(|cut| note(cut, DIM)));
                rows
            }
            (_, Some(List::Failed(why))) => note(why, NOTICE),
            (Source::Commands, _) => Vec::new(),
            _ => note("listing the files", DIM),
        }
    }
}

impl Chat {
    /// Opens, narrows or closes the menu for the word at the caret.
    pub(crate) fn complete(&mut self) {
        // In `!npm install @types/node`, Enter must not choose a file.
        if self.is_shell_draft() {
            return self.completion = None;
        }
        let Some(Query { source, typed, .. }) = Query::of(&self.composer) else {
            return self.completion = None;
        };
        // The workspace's list lacks what is ignored, empty or past the limit, and a folder's own has it.
        if self.show_list(source.clone(), &typed) == Some(false)
            && source == Source::Workspace
            && let Some(folder) = folder_of(&typed)
            && self.show_list(folder, &typed) != Some(true)
        {
            self.show_list(source, &typed);
        }
    }

    /// Whether it has a match. `None` while that is not known.
    fn show_list(&mut self, source: Source, typed: &str) -> Option<bool> {
        let new =
            || Completion { shown: Source::Keys, lists: HashMap::new(), is_chosen: false, is_ranking: false };
        let open = self.completion.get_or_insert_with(new);
        (open.shown, open.is_chosen) = (source.clone(), false);
        match open.lists.get_mut(&source) {
            Some(List::Ready { menu, .. }) if menu.is_long() => {
                let has_match = menu.selected().is_some();
                if !open.is_ranking
                    && let Some(rank) = menu.ranker(typed)
                {
                    open.is_ranking = true;
                    self.spawn_job(spawn_blocking(rank), move |chat, ranking| {
                        chat.ranked(&source, ranking.ok())
                    });
                }
                return Some(has_match);
            }
            Some(List::Ready { menu, .. }) => {
                menu.filter(typed);
                return Some(menu.selected().is_some());
            }
            None if source != Source::Keys => _ = open.lists.insert(source.clone(), List::Loading),
            _ => return None,
        }
        self.spawn_job(list(self.session(), source.clone()), move |chat, list| {
            if let Some(slot @ List::Loading) =
                chat.completion.as_mut().and_then(|open| open.lists.get_mut(&source))
            {
                *slot = list.unwrap_or_else(|error| {
                    List::Failed(format!("cannot list the files: {}", error.message))
                });
                chat.complete();
            }
        });
        None
    }

    fn ranked(&mut self, source: &Source, ranking: Option<Ranking>) {
        let (Some(open), Some(ranking)) = (&mut self.completion, ranking) else { return };
        if let Some(List::Ready { menu, .. }) = open.lists.get_mut(source) {
            menu.adopt(ranking);
        }
        open.is_ranking = false;
        self.complete();
    }

    /// A key that chooses must see the ranking for all that was typed before it.
    fn finish_ranking(&mut self) {
        let Some(open) = self.completion.as_mut().filter(|open| open.is_ranking) else { return };
        let Some(Query { typed, .. }) = Query::of(&self.composer) else { return };
        for list in open.lists.values_mut() {
            if let List::Ready { menu, .. } = list {
                menu.filter(&typed);
            }
        }
        self.complete();
    }

    /// Whether the menu has consumed the key.
    pub(crate) fn completion_key(&mut self, key: Key) -> bool {
        if matches!(key, Key::Tab | Key::Enter | Key::Row(_)) {
            self.finish_ranking();
        }
        let (Some(open), Some(query)) = (&mut self.completion, Query::of(&self.composer)) else {
            self.completion = None;
            return false;
        };
        let is_idle = self.on.transcript.running.is_none();
        match (key, open.lists.get_mut(&open.shown)) {
            (Key::Escape, _) if open.shown == Source::Keys => {
                self.composer.take();
                self.completion = None;
            }
            (Key::Row(step), Some(List::Ready { menu, .. })) if menu.selected().is_some() => {
                menu.step(step);
                open.is_chosen = true;
            }
            (Key::Tab | Key::Enter, Some(List::Ready { menu, .. })) if menu.selected().is_some() => {
                let value = menu.selected().map(|item| item.value.clone()).unwrap_or_default();
                let is_chosen = open.is_chosen;
                return !self.accept(query, &value, key, is_chosen);
            }
            (Key::Tab, Some(List::Loading)) => self.hint("the list has not come yet"),
            (Key::Tab, _) if is_idle => self.hint("nothing matches"),
            (Key::Escape, _) => {
                let is_shown = self.completion.take().is_some_and(|open| !open.rows(80, 24).is_empty());
                return is_shown;
            }
            _ => return false,
        }
        true
    }

    /// Puts an item in the draft. Whether Enter goes on to send that.
    fn accept(
        &mut self,
        Query { source, start, typed }: Query,
        value: &str,
        key: Key,
        is_chosen: bool,
    ) -> bool {
        let text = if source == Source::Commands { value.to_owned() } else { mentions::at(value) };
        if key == Key::Tab && value.ends_with('/') && value != typed {
            // The quotes stay open for what the folder holds.
            self.composer.replace_from(start, text.strip_suffix('"').unwrap_or(&text));
            self.complete();
            return false;
        }
        self.composer.replace_from(start, &format!("{text} "));
        self.completion = None;
        // A command that only looks like what was typed is shown first, and not run.
        let is_meant = match source {
            Source::Commands => is_chosen || value.to_lowercase().contains(&typed.to_lowercase()),
            _ => value == typed,
        };
        key == Key::Enter && is_meant
    }
}

/// Files come through `fs`, so a remote session's are those of its own machine.
async fn list(session: Session, source: Source) -> Result<List> {
    let (items, cut) = match source {
        Source::Keys | Source::Commands => (commands::all(&session).await, None),
        Source::Workspace => workspace(in_scope(&session).await?.call(Glob::new("*", FILES)).await?),
        Source::Folder(path) => {
            let found = in_scope(&session).await?.call(ListDir { path: path.clone() }).await?;
            (folder(&path, found), None)
        }
    };
    Ok(List::Ready { menu: spawn_blocking(|| Menu::of_names(items)).await?, cut })
}

/// The folders at the top, the files from the newest, and then the other folders.
fn workspace(Globbed { paths, total, .. }: Globbed) -> (Vec<Item>, Option<String>) {
    let cut = (total > paths.len()).then(|| {
        format!("only the newest {} of {total} files are searched; @./ goes by folder", paths.len())
    });
    let (mut top, mut deeper, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in &paths {
        let above = path.rmatch_indices('/').map(|(at, _)| &path[..=at]);
        for folder in above.take_while(|folder| seen.insert(*folder)) {
            let list = if folder.matches('/').count() == 1 { &mut top } else { &mut deeper };
            list.push(folder.to_owned());
        }
    }
    top.sort_by(|a, b| (a.starts_with('.'), a).cmp(&(b.starts_with('.'), b)));
    (top.into_iter().chain(paths).chain(deeper).map(path_item).collect(), cut)
}

/// The folder itself, and then what it holds, with the hidden names last.
fn folder(path: &str, found: Vec<Info>) -> Vec<Item> {
    let name = |entry: &Info| {
        let slash = if entry.kind == FileKind::Directory { "/" } else { "" };
        format!("{}{slash}", entry.path.rsplit('/').next().unwrap_or_default())
    };
    let mut names: Vec<_> = std::iter::once(String::new()).chain(found.iter().map(name)).collect();
    names.sort_by_key(|name| name.starts_with('.'));
    names.into_iter().map(|name| path_item(format!("{path}{name}"))).collect()
}

fn path_item(path: String) -> Item {
    Item { value: path.clone(), label: path, note: String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workspace_has_its_folders_too_and_says_when_it_is_cut() {
        let found = |total| Globbed {
            paths: vec!["b/c/x".into(), "a/y".into(), "b/z".into()],
            total,
            skipped: Vec::new(),
        };
        let (items, cut) = workspace(found(3));
        let paths: Vec<_> = items.iter().map(|item| item.value.as_str()).collect();
        assert_eq!((paths, cut), (vec!["a/", "b/", "b/c/x", "a/y", "b/z", "b/c/"], None));
        assert!(workspace(found(4)).1.is_some_and(|cut| cut.contains("newest 3 of 4")));
    }
}

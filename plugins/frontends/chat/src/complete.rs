//! Completion of `/commands` and `@files`.

use dshd_frontend::sessions::in_scope;
use dshd_sdk::{Result, api::fs::Glob, client::Session};

use crate::{
    Chat, commands,
    keys::Key,
    menu::{Item, Menu},
};

/// The newest files of the workspace that are offered.
const FILES: usize = 50_000;

pub struct Completion {
    /// `/` or `@`.
    sigil: char,
    /// Empty until its items have come.
    pub menu: Menu,
}

impl Chat {
    /// Opens, narrows or closes the menu for the word at the caret.
    pub(super) fn complete(&mut self) {
        let word = self.composer.word();
        let (sigil, typed) = match (word.strip_prefix('@'), word.strip_prefix('/')) {
            (Some(typed), _) => ('@', typed),
            (_, Some(typed)) if word == self.composer.text() => ('/', typed),
            _ => return self.completion = None,
        };
        if let Some(open) = self.completion.as_mut().filter(|open| open.sigil == sigil) {
            return open.menu.filter(typed);
        }
        self.completion = Some(Completion { sigil, menu: Menu::new(Vec::new()) });
        let session = self.session();
        let items = async move {
            if sigil == '/' {
                commands::all(&session).await
            } else {
                files(&session).await.unwrap_or_default()
            }
        };
        self.spawn_job(items, move |chat, items| {
            if let Some(open) = chat.completion.as_mut().filter(|open| open.sigil == sigil) {
                open.menu = Menu::new(items);
                chat.complete();
            }
        });
    }

    /// Whether the menu has consumed the key.
    pub(super) fn completion_key(&mut self, key: Key) -> bool {
        let Some(Completion { sigil, menu }) = &mut self.completion else { return false };
        let Some(value) = menu.selected().map(|item| item.value.clone()) else { return key == Key::Tab };
        match key {
            Key::Row(step) => menu.step(step),
            Key::Escape => self.completion = None,
            Key::Tab | Key::Enter => {
                // Enter goes on to run a command, or to send a name that was already whole.
                let is_whole = *sigil == '/' || self.composer.word() == value;
                self.composer.replace_word(&format!("{value} "));
                self.completion = None;
                return key == Key::Tab || !is_whole;
            }
            _ => return false,
        }
        true
    }
}

/// They come through `fs`, so a remote session's are those of its own machine.
async fn files(session: &Session) -> Result<Vec<Item>> {
    let found = in_scope(session).await?.call(Glob::new("*", FILES)).await?;
    let item = |path: String| {
        let value =
            if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") };
        Item { value, label: path, note: String::new() }
    };
    Ok(found.paths.into_iter().map(item).collect())
}

//! What a paste, a drop and Ctrl-V put in the draft.

use std::path::Path;

use dshd_frontend::input::{check_image, check_text};
use dshd_sdk::{Context, Error, Result, home::expand_tilde};

use crate::{
    Chat,
    panels::Flow,
    terminal::{
        clipboard::{self, Copied},
        tty::with_newlines,
    },
    typing::{
        attachments::check_model,
        mentions::{self, Form},
    },
};

/// A longer paste is not taken for a list of paths.
const DROP_BYTES: usize = 16 << 10;

impl Chat {
    pub(crate) fn paste(&mut self, text: &str) {
        self.completion = None;
        let text = with_newlines(text);
        let size = self.composer.draft().size() + text.len();
        if let Err(error) = check_text(size).context("cannot add the paste to the message") {
            return self.show_error(&error);
        }
        match &mut self.asking {
            // Some terminals send an empty paste for an image.
            _ if text.is_empty() => self.hint("the paste is empty · ctrl-v pastes an image"),
            _ if self.panel.is_some() => self.with_panel(|panel, chat| {
                panel.paste(chat, &text);
                Flow::Stay
            }),
            Some(asking) if asking.is_focused() => asking.typed.insert(&text),
            _ => self.paste_in_draft(&text),
        }
    }

    pub(crate) fn paste_clipboard(&mut self) {
        self.hint("reading the clipboard");
        if std::mem::replace(&mut self.sending.awaits_clipboard, true) {
            return;
        }
        self.spawn_job(clipboard::read(), |chat, copied| {
            (chat.sending.awaits_clipboard, chat.hint, chat.completion) = (false, None, None);
            match copied {
                Ok(Copied::Text(text)) => chat.paste(&text),
                Ok(Copied::Image(file)) => chat.insert_image("from the clipboard", &file.to_string_lossy()),
                Err(error) => chat.show_error(&error),
            }
        });
    }

    fn paste_in_draft(&mut self, text: &str) {
        // After these, the user is writing the path out.
        let is_written = self.composer.before_caret().ends_with(['@', '"', '\'', '`', '=', '(']);
        let paths = if is_written { Vec::new() } else { dropped_images(text) };
        match paths.iter().try_for_each(|path| check_file(path).context(format_args!("cannot attach {path}")))
        {
            Ok(()) if !paths.is_empty() => {
                for path in &paths {
                    self.insert_image(path.rsplit('/').next().unwrap_or(path), path);
                }
            }
            Ok(()) => {
                if self.composer.paste(text) {
                    self.hint("alt-e unfolds it · ctrl-g edits it");
                }
            }
            Err(error) => {
                self.composer.insert(text);
                self.hint(error.message);
            }
        }
    }

    fn insert_image(&mut self, name: &str, path: &str) {
        self.composer.insert_image(name, mentions::quoted(path));
        if let Err(error) = check_model(self.model.as_ref()) {
            self.hint(error.message);
        }
    }
}

/// The paths in a paste that has nothing but those of images.
fn dropped_images(text: &str) -> Vec<String> {
    let text = text.trim();
    if text.len() > DROP_BYTES {
        return Vec::new();
    }
    // A file manager copies a path with no quotes, whatever is in it.
    if mentions::is_image(text) && text.starts_with('/') && !text.contains('\n') && Path::new(text).is_file()
    {
        return vec![text.to_owned()];
    }
    let (mut paths, mut end) = (Vec::new(), 0);
    for mention in mentions::images(text) {
        if mention.form == Form::At || !text[end..mention.range.start].trim().is_empty() {
            break;
        }
        end = mention.range.end;
        paths.push(mention.path);
    }
    if end == text.len() { paths } else { Vec::new() }
}

fn check_file(path: &str) -> Result<()> {
    let file = expand_tilde(Path::new(path));
    let found = file.metadata().ok().filter(std::fs::Metadata::is_file);
    let found = found.ok_or_else(|| Error::invalid("there is no such file on this machine"))?;
    check_image(&file, found.len()).map(drop)
}

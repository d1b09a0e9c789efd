//! Fitting instructions files into `max_bytes`, and naming what does not fit.

use dshd_sdk::api::setup::{Part, PartStatus};

use crate::{
    disk::{Outcome, Text},
    place::{Found, Kind},
};

pub struct File {
    pub found: Found,
    pub text: Outcome<Text>,
}

/// In the order in which they get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The user's, for every project.
    Home,
    /// The user's, in the project: such as `AGENTS.local.md`.
    Local,
    Project,
}

pub struct Shown<'a> {
    pub found: &'a Found,
    /// For the model.
    pub text: String,
    pub part: Part,
    /// For the user, if the model does not have the file whole.
    pub notice: Option<String>,
}

/// `files` are in the order of the prompt, the nearest last. Of one owner's, imports are cut first, then rules,
/// and of each kind the farthest.
pub fn render(files: &[File], max_bytes: usize) -> Vec<Shown<'_>> {
    let rank = |found: &Found| match found.kind {
        Kind::Main => 0,
        Kind::Rule | Kind::Rules => 1,
        Kind::Import { hops, .. } => 1 + hops,
    };
    let mut by_priority: Vec<usize> = (0..files.len()).rev().collect();
    by_priority.sort_by_key(|at| (files[*at].found.origin.owner, rank(&files[*at].found)));
    let (mut room, mut left) = (vec![0; files.len()], max_bytes);
    for at in by_priority {
        room[at] = files[at].text.as_ref().map_or(0, |read| read.text.floor_char_boundary(left));
        left -= room[at];
    }
    files.iter().zip(room).map(|(file, room)| show(file, room, max_bytes)).collect()
}

fn show(File { found, text }: &File, room: usize, max_bytes: usize) -> Shown<'_> {
    let path = &found.info.path;
    let (shown, status, notice) = match text {
        Ok(Text { text, is_cut: false }) if room == text.len() => {
            (text.trim().to_owned(), PartStatus::Honoured, None)
        }
        Ok(Text { text, .. }) => {
            let (part, status) = match room {
                0 => ("none".to_owned(), PartStatus::LeftOut),
                _ => (format!("only the first {room} bytes"), PartStatus::Changed),
            };
            let notice = format!(
                "The model gets {part} of {path}: the instructions files pass {max_bytes} bytes. Shorten them, \
                or raise `max_bytes` in the config of `instructions`."
            );
            // The sandbox hides dshd's home.
            let remedy =
                if found.origin.owner == Owner::Home { "" } else { " Read the file if you need it." };
            (format!("{}\n[The rest is left out.{remedy}]", text[..room].trim()), status, Some(notice))
        }
        Err(why) => {
            let notice = format!("The model does not get {path}, which could not be read: {why}");
            (format!("[This file could not be read: {why}.]"), PartStatus::Broken, Some(notice))
        }
    };
    let text = format!("<instructions file={path:?}>\n{shown}\n</instructions>");
    Shown { found, text, part: found.part(status, notice.clone()), notice }
}

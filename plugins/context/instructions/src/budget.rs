//! Fitting instructions files into `max_bytes`, and naming what does not fit.

pub struct File {
    pub path: String,
    pub owner: Owner,
    /// Or why it could not be read.
    pub text: Result<String, String>,
}

/// In the order in which they get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The user's, in dshd's home.
    Home,
    /// The user's, in the project: such as `AGENTS.local.md`.
    Local,
    Project,
}

pub struct Rendered {
    pub text: String,
    /// For the user.
    pub notices: Vec<String>,
}

/// `files` are in the order of the prompt, the nearest last. Of one owner's, the farthest are cut first.
pub fn render(files: &[File], max_bytes: usize) -> Rendered {
    let mut by_priority: Vec<usize> = (0..files.len()).rev().collect();
    by_priority.sort_by_key(|at| files[*at].owner);
    let (mut room, mut left) = (vec![0; files.len()], max_bytes);
    for at in by_priority {
        room[at] = files[at].text.as_ref().map_or(0, |text| text.floor_char_boundary(left));
        left -= room[at];
    }

    let (mut parts, mut notices) = (Vec::new(), Vec::new());
    for (File { path, owner, text }, room) in files.iter().zip(room) {
        let shown = match text {
            Ok(text) if text.trim().is_empty() => continue,
            Ok(text) if room == text.len() => text.trim().to_owned(),
            Ok(text) => {
                let part = if room == 0 { "none".to_owned() } else { format!("only the first {room} bytes") };
                notices.push(format!(
                    "The model gets {part} of {path}: the instructions files pass {max_bytes} bytes. Shorten them, \
                    or raise `max_bytes` in the config of `instructions`."
                ));
                // The sandbox hides dshd's home.
                let remedy = if *owner == Owner::Home { "" } else { " Read the file if you need it." };
                format!("{}\n[The rest is left out.{remedy}]", text[..room].trim())
            }
            Err(why) => {
                notices.push(format!("The model does not get {path}, which could not be read: {why}"));
                format!("[This file could not be read: {why}.]")
            }
        };
        parts.push(format!("<instructions file={path:?}>\n{shown}\n</instructions>"));
    }
    Rendered { text: parts.join("\n"), notices }
}

//! Telling the model what the sandbox has refused, and the narrowest remedy.
//!
//! The kernel does not say. So this takes the paths that the command and its output name, and asks the rules
//! about each: a path is blamed only if the sandbox does forbid it.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use dshd_sdk::api::log::Permission;
use nix::unistd::{AccessFlags, access};

use super::{Note, Running};
use crate::{
    copies::{TMP, is_tool_dir},
    environment::{is_failed_login, note_on_withheld},
    git,
    resolve::Resolved,
    rules::{Access, Rules, is_in_any},
    secrets::PLACEHOLDER,
};

/// How programs report a refusal, in lower case.
const REFUSALS: [&str; 13] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "eacces",
    "erofs",
    "accessdenied",
    "readonly database",
    "could not write",
    "unable to create",
    "unable to write",
    "unpacker error",
    "not writable",
    "could not lock",
];
/// A hidden directory looks empty, and a covered file cannot be replaced.
const MISSING: [&str; 3] = ["no such file", "not accessible", "enoent"];
const BUSY: [&str; 2] = ["resource busy", "ebusy"];

/// How git reports a hidden file that it would track.
const DEVICE_IN_GIT: [&str; 2] = ["can only add regular files", "unsupported file type"];

const MAX_PATHS: usize = 200;
const MAX_REFUSALS: usize = 3;

impl Running {
    /// `output` is the end of what the command printed.
    pub(super) fn explain(&self, output: &str, has_failed: bool) -> Vec<Note> {
        let lower = output.to_ascii_lowercase();
        let mut notes = self.refusals(output, has_failed);
        if has_any(&lower, &DEVICE_IN_GIT) {
            notes.push(Note::always(
                "git cannot add a file that the sandbox hides. Leave it out: git add -A -- ':!NAME'".into(),
            ));
        }
        notes.extend(note_on_withheld(&self.withheld, &self.text, output, has_failed).map(Note::once));
        let in_project: Vec<_> =
            self.masked.iter().filter(|file| file.starts_with(self.rules.tree())).collect();
        let suspects = match has_failed && is_failed_login(output) {
            true => self.masked.iter().collect(),
            false if output.contains(PLACEHOLDER) || has_failed => in_project,
            false => Vec::new(),
        };
        if !suspects.is_empty() {
            let files: Vec<_> = suspects.iter().take(5).map(|file| file.display().to_string()).collect();
            notes.push(Note::once(format!(
                "The secret values in {} are placeholders here. If a program needs the real ones, run it with sandbox_allow: [\"secrets\"]",
                files.join(", ")
            )));
        }
        notes.extend(self.changed_copies());
        notes.extend(self.placeholders_in_git());
        notes
    }

    fn refusals(&self, output: &str, has_failed: bool) -> Vec<Note> {
        let (mut found, mut is_refused) = (Vec::new(), false);
        let lines = output.lines().map(|line| (line, line.to_ascii_lowercase()));
        for (line, lower) in lines
            .filter(|(_, lower)| [&REFUSALS[..], &MISSING, &BUSY].iter().any(|signs| has_any(lower, signs)))
            .take(MAX_PATHS)
        {
            let (is_busy, is_denied) = (has_any(&lower, &BUSY), has_any(&lower, &REFUSALS));
            is_refused |= is_denied;
            // A line names the program first, and the path that it failed at last.
            found.extend(self.paths_in(line, true).iter().rev().find_map(|path| match is_busy {
                true => self.covered(path),
                false => self.hidden(path).or_else(|| self.unwritable(path, &lower).filter(|_| is_denied)),
            }));
        }
        if found.is_empty() && has_any(&output.to_ascii_lowercase(), &BUSY) {
            found.extend(self.paths_in(&self.text, true).iter().find_map(|path| self.covered(path)));
        }
        if found.is_empty() && has_failed {
            let named = [self.paths_in(&self.text, false), self.paths_in(output, false)];
            found.extend(named[0].iter().find_map(|path| self.hidden(path)));
            let dirs = named.iter().flatten().filter(|path| is_refused && !path.is_file());
            found.extend(dirs.into_iter().find_map(|path| self.unwritable(path, "")));
        }
        let mut notes: Vec<Note> = Vec::new();
        for text in found {
            let remedy = |text: &str| text.rsplit(". ").next().map(str::to_owned);
            if notes.len() < MAX_REFUSALS && notes.iter().all(|note| remedy(&note.text) != remedy(&text)) {
                notes.push(Note::always(text));
            }
        }
        if notes.is_empty() && is_refused && has_failed {
            notes.push(Note::always(match self.rules.permission {
                Permission::ReadOnly => READ_ONLY.into(),
                _ => "If the sandbox refused a path outside the workspace, name it in sandbox_allow".into(),
            }));
        }
        notes
    }

    /// The real paths of the words that may be paths. With `is_eager`, also of those without a slash.
    fn paths_in(&self, text: &str, is_eager: bool) -> Vec<PathBuf> {
        let quoted = text
            .split(['\'', '"', '‘', '’'])
            .skip(1)
            .step_by(2)
            .filter(|part| part.contains(' ') && part.starts_with(['/', '~', '.']));
        let words = text.split(|c: char| c.is_whitespace() || "'\"`‘’“”()[]<>=,;|&".contains(c));
        let words = words.map(|word| word.trim_end_matches(':').trim_start_matches("file://")).chain(quoted);
        let is_path = |word: &&str| {
            (word.contains('/') && !word.contains(':'))
                || (is_eager && (word.starts_with('.') || self.cwd.join(word).is_file()))
        };
        let resolve = |word: &str| {
            let word = word
                .strip_suffix('.')
                .filter(|rest| !rest.ends_with(['.', '/']) && !rest.is_empty())
                .unwrap_or(word);
            let path = match word.strip_prefix("~/").or(word.strip_prefix("$HOME/")) {
                Some(inner) => self.rules.home.as_ref()?.join(inner),
                None => self.cwd.join(word),
            };
            Resolved::of(&path).ok().map(|path| path.real)
        };
        words.filter(is_path).take(MAX_PATHS).filter_map(resolve).collect()
    }

    fn hidden(&self, path: &Path) -> Option<String> {
        let (rules, shown) = (&self.rules, path.display());
        let is_hidden = rules.access(path) == Access::Hidden || self.hidden.iter().any(|file| file == path);
        if !is_hidden || !path.exists() || self.is_cache(path) {
            return None;
        }
        Some(match is_in_any(path, &rules.protected) || rules.hides_name(path) {
            true => format!("The sandbox hides {shown}, and no exception can show it"),
            false => format!(
                "The sandbox hides {shown}. If it is needed, run again with sandbox_allow: [\"read:{shown}\"]"
            ),
        })
    }

    fn unwritable(&self, path: &Path, line: &str) -> Option<String> {
        let (rules, shown) = (&self.rules, path.display());
        let existing = path.ancestors().find(|above| above.exists())?;
        let is_program = path.is_file()
            && access(path, AccessFlags::X_OK).is_ok()
            && !line.contains(&format!("{}'", shown).to_ascii_lowercase());
        let is_system = is_in_any(path, &["/dev", "/proc", "/sys"])
            || existing.parent().is_none() && path.iter().count() > 2;
        let is_writable = rules.access(path) == Access::Write
            || self.is_cache(path)
            || self.copies.changed_at(rules, path).is_some();
        if is_writable || is_program || is_system || access(existing, AccessFlags::W_OK).is_err() {
            return None;
        }
        let remedy = match narrowest(rules, path, existing, line) {
            _ if is_in_any(path, &rules.protected) => "It is dshd's own, and no exception can open it".into(),
            _ if rules.permission == Permission::ReadOnly && path.starts_with(rules.tree()) => {
                READ_ONLY.into()
            }
            dir if Path::new(&dir) == Path::new(TMP) => {
                format!(
                    "This machine cannot give the session a /tmp of its own: use $TMPDIR, or run again with sandbox_allow: [\"{TMP}\"]"
                )
            }
            path => format!("If it is needed, run again with sandbox_allow: [\"{path}\"]"),
        };
        Some(format!("The sandbox refused writing {shown}. {remedy}"))
    }

    fn covered(&self, path: &Path) -> Option<String> {
        let shown = path.display();
        if self.masked.iter().any(|file| file == path) && self.text.contains("stash") {
            return Some(format!(
                "git cannot take {shown} away, since it holds secrets. The stash was made, and the changes may still be in the tree too. \
                Compare them before you drop it, and stash again with the pathspec ':!{}'",
                path.strip_prefix(&self.cwd).unwrap_or(path).display()
            ));
        } else if self.masked.iter().any(|file| file == path) {
            return Some(format!(
                "{shown} holds secrets, so it can be changed in place or with `edit`, but not moved or removed. For that, run again with sandbox_allow: [\"{shown}\"]"
            ));
        }
        let git_dir = path.ancestors().find(|dir| dir.ends_with(".git"))?.display();
        Some(format!(
            "The sandbox keeps git's hooks and config in place. If it is needed, run again with sandbox_allow: [\"{git_dir}\"]"
        ))
    }

    fn is_cache(&self, path: &Path) -> bool {
        self.slot.as_ref().is_some_and(|slot| path.starts_with(slot))
    }

    /// A file that git tracks, and that has secrets which it does not track, is modified in git's eyes.
    fn placeholders_in_git(&self) -> Option<Note> {
        let stores = self.text.contains("git") && has_any(&self.text, &[" add", " commit", " stash"]);
        let file = self.masked.iter().find(|file| {
            stores && file.starts_with(self.rules.tree()) && !git::committed(file, 1).is_empty()
        })?;
        Some(Note::always(format!(
            "git tracks {}, and has the user's own secret values there only as placeholders. Keep it out of commits and \
            stashes, with ':!{}'",
            file.display(),
            file.strip_prefix(&self.cwd).unwrap_or(file).display()
        )))
    }

    /// A command that changes a file of the user's in a copy seems to have done its work.
    fn changed_copies(&self) -> Vec<Note> {
        let Some(home) = &self.rules.home else { return Vec::new() };
        let is_fresh = |changed: &Path| {
            changed
                .symlink_metadata()
                .is_ok_and(|found| !found.is_symlink() && self.began <= super::changed(&found))
        };
        let tops = self.home_changes.iter().flat_map(|dir| dir.read_dir()).flatten().flatten();
        let tops = tops.filter(|entry| {
            !is_tool_dir(&entry.path())
                || home.join(entry.file_name()).is_file() && is_settings(&entry.path())
        });
        let mut changed: Vec<PathBuf> =
            tops.filter(|entry| is_fresh(&entry.path())).map(|entry| home.join(entry.file_name())).collect();
        for path in self.paths_in(&self.text, false) {
            let in_shadow = || Some(self.home_changes.as_ref()?.join(path.strip_prefix(home).ok()?));
            let at = self
                .copies
                .changed_at(&self.rules, &path)
                .or_else(in_shadow)
                .filter(|_| self.rules.is_unnamed(&path));
            let is_users = path.is_file()
                || path.starts_with(home.join(".config"))
                || path.starts_with(home.join(".local/bin"));
            changed.extend((is_users && at.is_some_and(|at| !at.is_dir() && is_fresh(&at))).then_some(path));
        }
        changed.sort();
        changed.dedup();
        let note = |path: &PathBuf| {
            let remedy = narrowest(&self.rules, path, path.ancestors().find(|above| above.exists())?, "");
            let remedy = if self
                .home_changes
                .iter()
                .any(|dir| path.strip_prefix(home).is_ok_and(|inner| dir.join(inner).is_dir()))
            {
                format!("{}/", path.display())
            } else {
                remedy
            };
            Some(Note::once(format!(
                "{} has changed only in the sandbox's copy. To change the real one, run again with sandbox_allow: [\"{remedy}\"]",
                path.display()
            )))
        };
        changed.iter().take(MAX_REFUSALS).filter_map(note).collect()
    }
}

const READ_ONLY: &str = "The permission is read-only: if the change is needed, run again with sandbox_permissions: \"workspace-write\"";

/// The least that has to be writable. Most programs replace a file by a rename, so a new file needs its directory.
fn narrowest(rules: &Rules, path: &Path, existing: &Path, line: &str) -> String {
    let is_git_dir = |dir: &&Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    let missing = path.ancestors().take_while(|above| *above != existing).last();
    let makes_dir = ["director", "mkdir", "dir '"].iter().any(|word| line.contains(word));
    match (path.ancestors().find(is_git_dir), missing) {
        (Some(git_dir), _) => {
            git_dir.parent().filter(|_| git_dir.ends_with(".git")).unwrap_or(git_dir).display().to_string()
        }
        _ if existing == Path::new(TMP) => TMP.into(),
        (None, Some(missing)) if missing != path || makes_dir => format!("{}/", missing.display()),
        // The whole home is too much to ask for one new file.
        (None, Some(_)) if Some(existing) == rules.home.as_deref() => path.display().to_string(),
        _ => existing.display().to_string(),
    }
}

/// `.bashrc` and `.gitconfig`, and not a history file.
fn is_settings(path: &Path) -> bool {
    ["rc", "profile", "config", "env", ".conf"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

fn has_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

/// The kernel stamps files with a clock that lags by up to a tick.
pub fn file_time_now() -> SystemTime {
    let now = nix::time::ClockId::CLOCK_REALTIME_COARSE.now();
    now.map_or_else(|_| SystemTime::now(), |now| SystemTime::UNIX_EPOCH + std::time::Duration::from(now))
}

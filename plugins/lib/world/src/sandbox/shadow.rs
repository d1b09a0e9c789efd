//! Caches without an overlay: a *shadow* of a directory, with a symlink to each of its entries but the caches.
//! Commands get it as their `HOME`, or in the variable that named the directory.
//!
//! Commands can change a shadow while it is filled, so every step goes through an open directory.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{readlinkat, renameat},
    sys::stat::{Mode, mkdirat},
    unistd::{UnlinkatFlags, symlinkat, unlinkat},
};

use crate::{
    copies::is_tool_dir,
    rules::{Access, Rules},
    secrets::replace,
    sys::{make_dir, open_dir, put_file, read_real},
};

/// What tools write to in their own directories, besides anything with `cache`, `lock` or `log` in its name.
const WRITTEN: &str = "store repository wrapper daemon native workers notifications jdks tmp .tmp temp downloads \
    _npx dlx mod sumdb git state tools virtualenvs telemetry _update-notifier-last-checked";

/// These only hold the directories of other tools.
const SHARED: [&str; 3] = [".config", ".local", "share"];
/// Tools add to these beside the user's files.
const SPLIT: [&str; 4] = ["bin", "pkg", "install", "berry"];

/// It is no mere cache: what `mvn install` has put there cannot be fetched again.
const MAVEN: &str = ".m2/repository";

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Shadow<'a> {
    pub rules: &'a Rules,
    /// For each file that holds secrets, what to link to in its place.
    pub stand_ins: &'a [(PathBuf, PathBuf)],
}

impl Shadow<'_> {
    /// Adds what is missing. What commands have put there stays.
    pub fn fill(&self, real: &Path, shadow: &Path) -> io::Result<()> {
        let is_home = Some(real) == self.rules.home.as_deref();
        self.fill_dir(real, &make_dir(shadow)?, if is_home { None } else { Some(0) });
        if is_home && self.rules.cwd.ancestors().any(|dir| dir.join("pom.xml").is_file()) {
            link_artifacts(&real.join(MAVEN), &make_dir(&shadow.join(MAVEN))?);
        }
        // In `includeIf`, git takes `~` for `HOME`, and would pass over the user's identity for this project.
        let text = dshd_secrets::read(&real.join(".gitconfig"));
        if is_home
            && text.contains(":~/")
            && !self.stand_ins.iter().any(|(file, _)| file.ends_with(".gitconfig"))
        {
            put_file(
                &shadow.join(".gitconfig"),
                text.replace(":~/", &format!(":{}/", real.display())).as_bytes(),
                0o600,
            )?;
        }
        Ok(())
    }

    /// `levels` is how many more levels get directories of their own, and `None` at the top of the home.
    /// An entry that cannot be linked is only missing.
    fn fill_dir(&self, real: &Path, shadow: &File, levels: Option<usize>) {
        for entry in fs::read_dir(real).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let (name, text) = (Path::new(&name), name.to_string_lossy().to_ascii_lowercase());
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let stand_in = self
                .stand_ins
                .iter()
                .find(|(file, _)| *file == path || path.canonicalize().is_ok_and(|real| real == *file));
            let access = self.rules.access(&path);
            let is_written = match levels {
                None => text == ".cache",
                Some(0) if real.ends_with("bin") => false,
                Some(0) => {
                    ["cache", "lock", "log"].iter().any(|part| text.contains(part))
                        || WRITTEN.split_whitespace().any(|known| known == text)
                }
                Some(_) => text == "state" && real.ends_with(".local"),
            };
            let holds_named = is_dir && self.named().any(|named| named != path && named.starts_with(&path));
            let inner_levels = match levels {
                _ if !is_dir || access != Access::Read || (levels.is_none() && !is_tool_dir(&path)) => None,
                // Cargo adds to `registry/cache/HOST/`, and works offline with what is there.
                Some(0) if text == "registry" => Some(2),
                _ if SHARED.contains(&text.as_str()) && levels != Some(2) => Some(1),
                Some(0) if holds_named || SPLIT.contains(&text.as_str()) => Some(0),
                None => Some(0),
                Some(levels) => levels.checked_sub(1),
            };
            match (stand_in, inner_levels) {
                (Some((_, target)), _) => link(shadow, name, target, true),
                _ if access == Access::Write => link(shadow, name, &path, true),
                _ if access == Access::Hidden => link(shadow, name, &path, false),
                _ if is_written && !holds_named => unlink_to(shadow, name, &path),
                (None, None) => link(shadow, name, &path, false),
                (None, Some(levels)) => {
                    unlink_to(shadow, name, &path);
                    _ = mkdirat(shadow, name, Mode::S_IRWXU);
                    match open_dir(shadow, name) {
                        Ok(inner) if is_written => self.link_named(&path, &inner),
                        Ok(inner) => self.fill_dir(&path, &inner, Some(levels)),
                        Err(_) => {}
                    }
                }
            }
        }
    }

    /// Within a cache, only the paths that the user has made writable lead to the real ones.
    fn link_named(&self, real: &Path, shadow: &File) {
        for inner in self.named().filter_map(|named| named.strip_prefix(real).ok()) {
            let open = |dir: File, name| {
                _ = mkdirat(&dir, name, Mode::S_IRWXU);
                open_dir(&dir, name)
            };
            let mut parents = inner.parent().into_iter().flatten().map(Path::new);
            if let (Ok(dir), Some(name)) =
                (shadow.try_clone().and_then(|dir| parents.try_fold(dir, open)), inner.file_name())
            {
                link(&dir, name.as_ref(), &real.join(inner), true);
            }
        }
    }

    fn named(&self) -> impl Iterator<Item = &Path> {
        let writable = self.rules.present.iter().filter(|(_, access)| **access == Access::Write);
        writable.map(|(path, _)| path.as_path()).chain(self.stand_ins.iter().map(|(file, _)| file.as_path()))
    }
}

/// Links each file, so that Maven can add others beside them. It rewrites its own notes, so those are left out.
fn link_artifacts(real: &Path, shadow: &File) {
    for entry in fs::read_dir(real).into_iter().flatten().flatten() {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() && !entry.path().is_symlink() {
            _ = mkdirat(shadow, &name, Mode::S_IRWXU);
            _ = open_dir(shadow, &name).map(|inner| link_artifacts(&entry.path(), &inner));
        } else if !name.extension().is_some_and(|ending| {
            ["repositories", "properties", "lastUpdated"].iter().any(|note| ending == *note)
        }) {
            link(shadow, &name, &entry.path(), false);
        }
    }
}

fn link(dir: &File, name: &Path, target: &Path, must: bool) {
    if symlinkat(target, dir, name) == Err(Errno::EEXIST)
        && must
        && readlinkat(dir, name).as_deref() != Ok(target.as_os_str())
    {
        let aside = format!("{}.old-{:04x}", name.display(), fastrand::u16(..));
        if unlinkat(dir, name, UnlinkatFlags::NoRemoveDir).is_ok()
            || renameat(dir, name, dir, aside.as_str()).is_ok()
        {
            _ = symlinkat(target, dir, name);
        }
    }
}

/// Removes the link that an earlier session made under other rules.
fn unlink_to(dir: &File, name: &Path, target: &Path) {
    if readlinkat(dir, name).is_ok_and(|found| found == target) {
        _ = unlinkat(dir, name, UnlinkatFlags::NoRemoveDir);
    }
}

/// pnpm notes the path of its store in `node_modules`, and refuses to go on under another. So that path is
/// the shadow's while a command runs, and the user's at all other times.
pub fn retarget_pnpm(rules: &Rules, from: &Path, to: &Path) {
    for dir in rules.cwd.ancestors().take_while(|dir| dir.starts_with(rules.tree())) {
        let file = dir.join("node_modules/.modules.yaml");
        let Ok(text) = read_real(&file, MAX_FILE_BYTES) else { continue };
        let swap = |key: &str| {
            let [from, to] = [from, to].map(|home| format!("{key}{}/", home.display()));
            // The shadow may lie within the home.
            let is_done = to.starts_with(&from) && crate::secrets::contains(&text, to.as_bytes());
            replace(&text, from.as_bytes(), to.as_bytes(), |_| !is_done)
        };
        if let Some(text) = swap("storeDir: ").or_else(|| swap("\"storeDir\": \"")) {
            // If this fails, pnpm says what is wrong.
            _ = put_file(&file, &text, 0o644);
        }
    }
}

//! What the home's `plugins` and `presets` folders hold, and why any of it is not loaded.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use dshd_protocol::{Context, Result, saved};
use indexmap::IndexMap;
use wildmatch::WildMatch;

use super::{
    files::{Watches, is_ignored},
    plugins::launcher_for,
    restrictions::restricts,
};
use crate::{
    kernel::is_name,
    setup::{Setup, Shipped},
};

/// Files that lie beside plugins and presets, and that nobody expects to be loaded.
const NOT_PLUGINS: &str = "README* LICENSE* package.json package-lock.json tsconfig.json *.d.* *.test.*";

/// What editors add to the name of a file that they move aside.
const BACKUP_SUFFIXES: [&str; 5] = ["~", ".bak", ".orig", ".tmp", "___jb_old___"];

/// Is put before the name of a file that would otherwise replace a built-in plugin that restricts.
const OWN: &str = "own-";

#[derive(Default)]
pub struct Installed {
    /// By name.
    pub plugins: IndexMap<String, PathBuf>,
    pub skipped: Vec<Skipped>,
}

/// A file in the plugins or presets folder that is not loaded.
pub struct Skipped {
    /// Its path, and the reason.
    pub message: String,
    /// It is plainly no plugin and no preset, such as a README or an editor's backup.
    pub is_expected: bool,
}

impl Skipped {
    pub(super) fn new(path: &Path, why: &str) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_listed = NOT_PLUGINS.split(' ').any(|pattern| WildMatch::new(pattern).matches(&name));
        let is_expected = is_listed || (is_ignored(path) && path.to_str().is_some());
        Self { message: format!("{} is not loaded: {why}", path.display()), is_expected }
    }
}

/// A folder that cannot be listed is an error, since it may hold a guard.
pub fn plugins(setup: &Setup, watches: &mut Watches) -> Result<Installed> {
    let (dir, mut found) = (setup.home.join("plugins"), Installed::default());
    if setup.safe_mode {
        return Ok(found);
    }
    watches.dir(&dir);
    let saves = &mut watches.saves;
    let mut paths = match list(&dir) {
        Err(error) if saves.in_background => {
            found.skipped.push(Skipped::new(&dir, &format!("{error}; the plugins that it had stay")));
            saves.plugins.keys().cloned().collect()
        }
        listed => listed.context(dir.display())?,
    };
    let moved_aside =
        paths.iter().filter_map(|path| original(path)).filter(|path| saved::is_unfinished(path));
    let mut absent: Vec<PathBuf> = moved_aside.filter(|_| !saves.is_asked()).collect();
    let before = std::mem::take(&mut saves.plugins);
    absent.extend(before.keys().filter(|path| !paths.contains(path) && saves.may_return(path)).cloned());
    paths.extend(absent.iter().cloned());
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths.dedup();
    for path in paths {
        let known = before.get(&path).filter(|_| !path.exists()).cloned();
        let named = known.map_or_else(|| plugin_name(setup, &path), Ok).and_then(|name| {
            let name = installed_id(&setup.shipped, &name);
            match found.plugins.get(&name) {
                Some(first) => Err(format!("{} has the name `{name}` too, and comes first", first.display())),
                None => Ok(name),
            }
        });
        match named {
            Ok(name) => _ = found.plugins.insert(name, path),
            Err(_) if absent.contains(&path) => {}
            Err(why) => found.skipped.push(Skipped::new(&path, &why)),
        }
    }
    saves.plugins = found.plugins.iter().map(|(name, path)| (path.clone(), name.clone())).collect();
    Ok(found)
}

/// The id of the plugin whose file or folder has this name.
pub fn installed_id(shipped: &Shipped, name: &str) -> String {
    let is_reserved = shipped.plugins.iter().any(|it| it.name == name && restricts(it));
    if is_reserved { format!("{OWN}{name}") } else { name.to_owned() }
}

/// For the user, if an installed plugin does not have the name of its file.
pub fn why_renamed(id: &str, path: &Path) -> Option<String> {
    let name = id.strip_prefix(OWN).filter(|name| path.file_stem() == Some(name.as_ref()))?;
    let path = path.display();
    Some(format!(
        "{path} runs as `{id}`, since the built-in `{name}` restricts; rename it, or to replace that plugin, \
         write `path = \"{path}\"` under `[plugins.{name}]`"
    ))
}

/// The files in the presets folder that are no presets.
pub fn skipped_presets(setup: &Setup) -> Vec<Skipped> {
    let dir = setup.home.join("presets");
    let skipped = |path: &PathBuf| {
        let name = path.file_name()?.to_string_lossy();
        match name.strip_suffix(".toml") {
            Some(stem) if is_name(stem) => None,
            Some(_) => Some(Skipped::new(path, "a preset's name takes letters, digits, `-` and `_`")),
            None => Some(Skipped::new(path, "a preset is a file named NAME.toml")),
        }
    };
    match list(&dir) {
        _ if setup.safe_mode => Vec::new(),
        Ok(paths) => paths.iter().filter_map(skipped).collect(),
        Err(error) => vec![Skipped::new(&dir, &error.to_string())],
    }
}

fn list(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed?.map(|item| Ok(item?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

/// The file of which this one is a backup.
fn original(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let stem = BACKUP_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))?;
    Some(path.with_file_name(stem)).filter(|original| !stem.is_empty() && !original.exists())
}

/// The name of the plugin at a path in the folder, or why it is none.
fn plugin_name(setup: &Setup, path: &Path) -> Result<String, String> {
    let name = path.file_name().and_then(|name| name.to_str()).ok_or("its name is not UTF-8")?;
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    if is_ignored(path) {
        return Err("its name is that of a hidden file, a cache or a temporary file".into());
    }
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Ok(name.to_owned()),
        // It is in the middle of a save, or a link to something that is.
        Err(_) => Ok(stem()),
        Ok(_) if name.contains(".d.") || name.contains(".test.") => {
            Err("its name is that of a test or of type declarations".into())
        }
        Ok(_) if name.ends_with(".json") => Err("a JSON file is no program".into()),
        Ok(found) if found.mode() & 0o111 != 0 || launcher_for(setup, path).is_some() => Ok(stem()),
        Ok(_) => Err(
            "it is not executable, TypeScript or Python; run `chmod +x` on it, or put it in a folder with \
            a plugin.toml"
                .into(),
        ),
    }
}

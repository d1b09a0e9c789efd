//! The home's `plugins/` folder: a link to each plugin that was added by path, and a copy of each other one.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use dshd_daemon::config::installed_id;
use dshd_frontend::terminal::complain;
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    home::Home,
    kernel::{ConfigReload, EntryStatus, PluginInfo, ScopeSettle, State},
};

use crate::{authoring::project::Project, builtins, entries::state_name};

/// Installs a plugin where it is, so that edits to it take effect. Installing it again changes nothing.
pub fn link(home: &Home, project: &Project) -> Result<()> {
    if find(home, &project.id)
        .is_some_and(|installed| installed.canonicalize().is_ok_and(|it| it == project.path))
    {
        return Ok(());
    }
    let link = free_path(home, &project.id)?.with_file_name(project.path.file_name().unwrap_or_default());
    symlink(&project.path, &link).context(link.display())
}

/// Removes a link. Anything else may be the only copy, so it is moved, and its new place is returned.
pub fn remove(home: &Home, installed: &Path) -> Result<Option<PathBuf>> {
    if installed.is_symlink() {
        return fs::remove_file(installed).context(installed.display()).map(|()| None);
    }
    fs::create_dir_all(home.join("removed"))?;
    let folder = tempfile::Builder::new().prefix("").tempdir_in(home.join("removed"))?.keep();
    let kept = folder.join(installed.file_name().unwrap_or_default());
    fs::rename(installed, &kept).context(installed.display())?;
    Ok(Some(kept))
}

/// Makes the daemon read the plugin's files now, and returns the entry's status after that.
pub async fn load(daemon: &Cx, id: &str) -> Result<EntryStatus> {
    daemon.call(ConfigReload {}).await?;
    daemon.call(ScopeSettle::default()).await?;
    Ok(daemon.call(PluginInfo { id: id.to_owned() }).await?.status)
}

/// An entry's state, with its reason or else what it adds.
pub fn describe(entry: &EntryStatus) -> String {
    let state = format!("{} is {}", entry.id, state_name(entry.state));
    let events = entry.listens.iter().map(|listener| listener.event.clone()).collect();
    let lists = [("services", &entry.provides), ("listeners", &events)].into_iter();
    let lists = lists.chain(entry.contributes.iter().map(|(point, names)| (point.as_str(), names)));
    match entry.reason.as_ref().filter(|_| entry.state != State::Idle || entry.rejected) {
        Some(reason) => format!("{state}: {reason}"),
        None => lists
            .filter(|(_, names)| !names.is_empty())
            .fold(state, |text, (kind, names)| format!("{text}; {kind}: {}", names.join(", "))),
    }
}

/// The id of the entry that an installed plugin of this name gets.
pub fn entry_id(name: &str) -> String {
    installed_id(&builtins::shipped(), name)
}

/// The name and the path of each installed plugin.
pub fn all(home: &Home) -> impl Iterator<Item = (String, PathBuf)> {
    let paths = fs::read_dir(home.join("plugins")).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)))
}

/// By its name or its entry's id.
pub fn find(home: &Home, id: &str) -> Option<PathBuf> {
    all(home).find(|(name, _)| name == id || entry_id(name) == id).map(|(_, path)| path)
}

pub fn free_path(home: &Home, id: &str) -> Result<PathBuf> {
    if let Some(installed) = find(home, id) {
        let installed = installed.read_link().unwrap_or(installed);
        let message = format!(
            "`{id}` is installed already, from {}; run `dshd plugin remove {id}` first",
            installed.display()
        );
        return Err(Error::new(Code::CONFLICT, message));
    }
    if builtins::PLUGINS.iter().any(|(name, _)| *name == entry_id(id)) {
        complain(format_args!(
            "this takes the place of the built-in `{id}`; to have both, give it another name"
        ));
    }
    let folder = home.join("plugins");
    fs::create_dir_all(&folder).context(folder.display())?;
    Ok(folder.join(id))
}

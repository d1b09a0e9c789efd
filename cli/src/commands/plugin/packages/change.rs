//! `dshd plugin add`, `update` and `remove`.

use std::{
    collections::HashSet,
    fs,
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use dshd_claude::packages::Keeper;
use dshd_daemon::{Role, config};
use dshd_frontend::terminal::{complain, say};
use dshd_packages::{Format, Record, Source, Store, record_of_clone};
use dshd_sdk::{
    Code, Context, Error, Result, did_you_mean,
    kernel::{ConfigReload, ConfigSet, EntryStatus, State},
};

use super::{
    super::install,
    format,
    markets::{self, Shop},
    plan::{Candidate, Planner, ranges_for},
    review::{self, Consent},
    shelf::{self, Shelf},
};
use crate::{authoring::project::Project, options::Options, sys};

pub async fn add(options: &Options, typed: &str, values: &[String], consent: Consent) -> Result<()> {
    let shelf = Shelf::read(options).await?;
    let source = Source::parse(typed)?;
    if let Some(Source::Path { path }) = &source
        && format::of(path, false) == Some(Format::Dshd)
    {
        refuse_values(values)?;
        let project = Project::at(path)?;
        review::show_linked(&project.id, &project.path)?;
        // Nothing is fetched: these are the user's own files.
        if !consent.show {
            (!consent.no_build).then(|| project.build()).transpose()?;
            install::link(&shelf.home, &project)?;
            report_loaded(options, &project.id).await?;
        }
        return Ok(());
    }
    let mut store = Store::open(shelf.home.path())?;
    fs::create_dir_all(shelf.home.join("plugins"))?;
    let planner = Planner { store: &store, shelf: &shelf, consent };
    let first = match (source, typed.split_once('@').filter(|_| !typed.contains('/'))) {
        (Some(source), _) => planner.fetch_source(&source, None)?,
        (None, Some((name, marketplace))) => {
            let shop = Shop::open(&store, &shelf, marketplace)?;
            let listed = shop.catalogue.find(name)?;
            check_free(&store, &shelf, &listed.name)?;
            let ranges = ranges_for(&listed.name, shelf.all.iter());
            planner.fetch_listed(&shop, listed, &ranges.iter().map(String::as_str).collect::<Vec<_>>())?
        }
        (None, None) => return Err(markets::not_a_source(&store, &shelf, typed)),
    };
    let name = first.name.clone();
    check_free(&store, &shelf, &name)?;
    let mut plan = planner.with_dependencies(first)?;
    let found = plan[0].found();
    match &found {
        Some(found) => shelf::set_values(&mut store, found, values)?,
        None => refuse_values(values)?,
    }
    show(&store, &plan, false)?;
    if !consent.to_add(&name, plan[0].record.format)? {
        return Ok(());
    }
    build(&plan, consent)?;
    let Some(found) = found else {
        let (place, Candidate { folder, record, .. }) = (install::free_path(&shelf.home, &name)?, &plan[0]);
        let record = Record { folder: place.strip_prefix(&store.home)?.into(), ..record.clone() };
        store.index.plugins.insert(name.clone(), record);
        // A record without its folder does no harm, and a folder without its record could not be updated.
        store.save()?;
        fs::rename(folder, &place).context(place.display())?;
        return report_loaded(options, &name).await;
    };
    if io::stdin().is_terminal() && !consent.yes {
        plan.iter()
            .filter_map(Candidate::found)
            .try_for_each(|it| shelf::ask_for_required(&mut store, &it))?;
    }
    store.index.enabled.shift_remove(&found.id());
    keep(&mut store, &shelf, &mut plan)?;
    let id = found.id();
    say(match found.is_enabled {
        true => format!("installed {id}; open sessions get it too"),
        false => format!("installed {id}; it is off until you run `dshd plugin enable {id}`"),
    });
    if config::get(&options.setup(Role::Service)?, "plugins.claude.disabled").is_ok_and(|it| it == true) {
        complain("it has no effect until you run `dshd plugin enable claude`");
    }
    Ok(())
}

pub async fn update(options: &Options, id: Option<String>, diff: bool, consent: Consent) -> Result<ExitCode> {
    let shelf = Shelf::read(options).await?;
    let mut store = Store::open(shelf.home.path())?;
    let mut names: Vec<String> =
        store.index.plugins.keys().filter(|it| is_fetched(&store, it)).cloned().collect();
    let clones =
        install::all(&shelf.home).filter(|(_, path)| !path.is_symlink() && path.join(".git").is_dir());
    names.extend(clones.map(|(name, _)| name).filter(|name| !is_fetched(&store, name)));
    if let Some(id) = id {
        let name = shelf.get(&id).map_or(&*id, |found| &found.name);
        names.retain(|known| known == name || install::entry_id(known) == name);
        if names.is_empty() {
            return Err(match (shelf.get(&id), install::find(&shelf.home, &id)) {
                (Ok(found), _) => shelf::not_ours(found),
                (_, Some(_)) => Error::invalid(format!(
                    "dshd has not fetched `{id}`; edits to it take effect as they are"
                )),
                (Err(error), None) => error,
            });
        }
    }
    if names.is_empty() {
        say("There is no plugin to update.");
    }
    let (mut refreshed, mut code) = (HashSet::new(), ExitCode::SUCCESS);
    for name in names {
        if let Err(error) = update_one(options, &mut store, &name, &mut refreshed, diff, consent).await {
            complain(format_args!("{name} stays as it was: {error}"));
            code = ExitCode::FAILURE;
        }
        // What was not saved must not be saved with the next one.
        store.index = dshd_packages::Index::read(&store.home)?;
    }
    Ok(code)
}

async fn update_one(
    options: &Options,
    store: &mut Store,
    name: &str,
    refreshed: &mut HashSet<String>,
    diff: bool,
    consent: Consent,
) -> Result<()> {
    if !is_fetched(store, name) {
        let record = record_of_clone(&store.home, &Path::new("plugins").join(name))?;
        store.index.plugins.insert(name.to_owned(), record);
    }
    let (shelf, old) = (Shelf::read(options).await?, store.index.plugins[name].clone());
    let own = old.marketplace.as_ref().filter(|it| store.index.marketplaces.contains_key(*it));
    if let Some(marketplace) = own.filter(|it| !refreshed.contains(*it)) {
        markets::refresh(store, marketplace)?;
        refreshed.insert(marketplace.clone());
    }
    let planner = Planner { store, shelf: &shelf, consent };
    let mut new = match (&old.marketplace, &old.source) {
        (Some(marketplace), _) => {
            let shop = Shop::open(store, &shelf, marketplace)?;
            let (listed, ranges) = (shop.catalogue.find(name)?, ranges_for(name, shelf.all.iter()));
            if listed.name != name {
                let new = format!("{}@{marketplace}", listed.name);
                return Err(Error::failed(format!(
                    "it is renamed; remove it, and run `dshd plugin add {new}`"
                )));
            }
            planner.fetch_listed(&shop, listed, &ranges.iter().map(String::as_str).collect::<Vec<_>>())?
        }
        (None, Some(source)) => planner.fetch_source(source, Some(name))?,
        (None, None) => return Err(Error::failed("its source is not known; remove it, and add it again")),
    };
    if new.record.format != old.format {
        return Err(Error::failed("it is now in another format; remove it, and add it again"));
    }
    new.record.is_dependency = old.is_dependency;
    let mut plan = planner.with_dependencies(new)?;
    let but_source = |record: &Record| {
        let mut entry = record.entry.as_object().cloned().unwrap_or_default();
        entry.remove("source");
        (entry, record.digest.clone(), record.version.clone())
    };
    // A clone has no digest.
    let is_same_commit = old.digest.is_empty() && old.pin == plan[0].record.pin;
    if is_same_commit || but_source(&plan[0].record) == but_source(&old) {
        plan.remove(0);
        say(format_args!("{name} is up to date"));
    }
    if plan.is_empty() {
        return Ok(());
    }
    show(store, &plan, diff)?;
    if !consent.ask(&format!("Update {name}?"))? {
        return Ok(());
    }
    build(&plan, consent)?;
    match old.format {
        Format::ClaudeCode => {
            // A new version's `defaultEnabled` must not switch it.
            if let Ok(found) = shelf.get(name)
                && plan
                    .iter()
                    .filter_map(Candidate::found)
                    .any(|new| new.name == name && new.is_enabled != found.is_enabled)
            {
                store.index.enabled.entry(found.id()).or_insert(found.is_enabled);
            }
            keep(store, &shelf, &mut plan)?;
        }
        Format::Dshd => replace(options, store, &shelf, &old, &plan[0]).await?,
    }
    say(format_args!("updated {name}"));
    Ok(())
}

/// Puts a new version of one of dshd's own in place, and the old one back if the new one does not load.
async fn replace(
    options: &Options,
    store: &mut Store,
    shelf: &Shelf,
    old: &Record,
    new: &Candidate,
) -> Result<()> {
    let place = store.home.join(&old.folder);
    let is_broken = |entry: &EntryStatus| entry.state == State::Failed || entry.rejected;
    let was_broken = is_broken(&load(options, &new.name).await?);
    sys::exchange(&new.folder, &place).context(place.display())?;
    let outcome = load(options, &new.name).await.and_then(|entry| {
        if is_broken(&entry) && !was_broken {
            return Err(Error::failed(format!(
                "the new version does not load: {}",
                entry.reason.unwrap_or_default()
            )));
        }
        store
            .index
            .plugins
            .insert(new.name.clone(), Record { folder: old.folder.clone(), ..new.record.clone() });
        store.save()
    });
    if outcome.is_err() {
        sys::exchange(&new.folder, &place).context(place.display())?;
        load(options, &new.name).await?;
        return outcome;
    }
    // The user may have edited it.
    let kept = install::remove(&shelf.home, &new.folder)?;
    kept.iter().for_each(|path| say(format_args!("the old files are in {}", path.display())));
    Ok(())
}

pub async fn remove(options: &Options, id: &str) -> Result<()> {
    let setup = options.setup(Role::Service)?;
    let Some(installed) = install::find(&setup.home, id) else {
        let shelf = Shelf::read(options).await?;
        if shelf.get(id).is_ok() {
            return shelf.remove(id);
        }
        let hint = if config::ids(&setup)?.iter().any(|known| known == id) {
            format!("; it comes from config, so use `dshd plugin disable {id}`")
        } else {
            let packages = shelf.all.iter().map(|found| found.name.clone());
            did_you_mean(id, install::all(&setup.home).map(|(known, _)| known).chain(packages))
        };
        return Err(Error::new(Code::NOT_FOUND, format!("`{id}` is not an installed plugin{hint}")));
    };
    let store = shelf::origin_of(&installed).map(|_| Store::open(setup.home.path())).transpose()?;
    if setup.home.join("config.toml").exists() {
        let key = format!("plugins.{}", toml_edit::Key::new(install::entry_id(id)));
        config::set(&setup, &ConfigSet { key, value: Default::default() })?;
    }
    let kept = install::remove(&setup.home, &installed)?;
    if let Some(mut store) = store {
        store.index.plugins.retain(|_, record| setup.home.join(&record.folder) != installed);
        store.save()?;
    }
    if let Some(daemon) = options.running().await? {
        daemon.call(ConfigReload {}).await?;
    }
    let place = kept.map(|path| format!("; its files are in {}", path.display())).unwrap_or_default();
    say(format_args!("removed {id}{place}"));
    Ok(())
}

/// The user may have deleted the folder of one of dshd's own, or put a link in its place.
fn is_fetched(store: &Store, name: &str) -> bool {
    store.index.plugins.get(name).is_some_and(|record| {
        record.format != Format::Dshd
            || store.home.join(&record.folder).symlink_metadata().is_ok_and(|it| it.is_dir())
    })
}

fn check_free(store: &Store, shelf: &Shelf, name: &str) -> Result<()> {
    let is_placed =
        shelf.get(name).is_ok_and(|found| found.keeper == Keeper::User && found.marketplace.is_none());
    let from = match store.index.plugins.get(name).filter(|_| is_fetched(store, name)) {
        Some(record) => format!("{}. `dshd plugin update {name}` updates it", shelf::origin(record)),
        None if is_placed => shelf.get(name)?.root.display().to_string(),
        None => match install::find(&shelf.home, name) {
            Some(path) => path.read_link().unwrap_or(path).display().to_string(),
            None => return Ok(()),
        },
    };
    let message = format!(
        "`{name}` is installed already, from {from}; to replace it, run `dshd plugin remove {name}` first"
    );
    Err(Error::new(Code::CONFLICT, message))
}

fn refuse_values(values: &[String]) -> Result<()> {
    match values {
        [] => Ok(()),
        _ => {
            Err(Error::invalid("--config is for Claude Code's plugins; for this one, use `dshd config set`"))
        }
    }
}

fn show(store: &Store, plan: &[Candidate], diff: bool) -> Result<()> {
    for (at, new) in plan.iter().enumerate() {
        if at > 0 {
            say("");
        }
        let old = store.index.plugins.get(&new.name).filter(|old| store.home.join(&old.folder).is_dir());
        match old {
            Some(old) if old.format != new.record.format => {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("another plugin has the name `{}`", new.name),
                ));
            }
            Some(old) => review::show_change(old, store, new, diff)?,
            None => review::show_new(new, &store.index)?,
        }
    }
    Ok(())
}

fn build(plan: &[Candidate], consent: Consent) -> Result<()> {
    let mut wanted = plan.iter().filter(|_| !consent.no_build);
    wanted.try_for_each(|candidate| format::build(candidate.record.format, &candidate.folder))
}

/// Installs Claude Code's plugins, all in one step, and switches on what they need.
fn keep(store: &mut Store, shelf: &Shelf, plan: &mut [Candidate]) -> Result<()> {
    let planned: Vec<_> = plan.iter().filter_map(Candidate::found).collect();
    let needed = planned.iter().chain(&shelf.all).filter(|it| planned.iter().any(|by| by.needs(&it.name)));
    for found in needed.filter(|found| !found.is_enabled) {
        store.index.enabled.insert(found.id(), true);
        say(format_args!("{} is switched on, since it is needed", found.id()));
    }
    for candidate in plan {
        candidate.record.folder = store.keep_plugin(&candidate.folder)?;
        store.index.plugins.insert(candidate.name.clone(), candidate.record.clone());
    }
    store.save()
}

async fn load(options: &Options, name: &str) -> Result<EntryStatus> {
    let id = install::entry_id(name);
    options.with_daemon(async |daemon| install::load(daemon, &id).await).await
}

async fn report_loaded(options: &Options, name: &str) -> Result<()> {
    let entry = load(options, name).await?;
    let report = format!("installed; {}", install::describe(&entry));
    if entry.state == State::Failed || entry.state == State::Pending {
        return Err(Error::failed(report));
    }
    say(report);
    Ok(())
}

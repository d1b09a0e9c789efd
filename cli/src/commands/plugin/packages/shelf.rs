//! The plugins in Claude Code's format that the user has: showing, switching, configuring and removing them.

use std::{
    fs,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use console::{Term, style};
use dshd_claude::packages::{Found, Keeper, Setting, claude_home, installed, preview};
use dshd_daemon::config;
use dshd_frontend::terminal::{one_line, say, say_json, say_styled, table};
use dshd_packages::{Index, Record, Store};
use dshd_sdk::{Code, Error, Result, client::environment, did_you_mean, home::Home};
use serde::Serialize;

use super::{super::install, review};
use crate::{commands::config::setup, options::Options};

const MAX_VALUE_BYTES: u64 = 64 << 10;

pub struct Shelf {
    pub home: Home,
    /// `~/.claude`, if the user follows it.
    pub claude_home: Option<PathBuf>,

    pub all: Vec<Found>,
    index: Index,
}

#[derive(Serialize)]
pub struct Row {
    id: String,
    state: &'static str,
    format: &'static str,
    version: Option<String>,
    from: String,
    path: PathBuf,
}

/// Where a plugin is from, and what it is pinned to.
pub fn origin(record: &Record) -> String {
    let marketplace = record.marketplace.as_ref().map(|name| format!("the marketplace {name}"));
    let places: Vec<_> =
        marketplace.into_iter().chain(record.source.as_ref().map(ToString::to_string)).collect();
    format!("{} ({})", places.join(", "), record.pin)
}

/// For the folder of one of dshd's own, if it was fetched.
pub fn origin_of(folder: &Path) -> Option<String> {
    let home = Home::from_env().ok().filter(|_| !folder.is_symlink())?;
    let index = Index::read(home.path()).ok()?;
    index.plugins.values().find(|record| home.join(&record.folder) == folder).map(origin)
}

pub fn not_ours(found: &Found) -> Error {
    let whose = match found.keeper {
        Keeper::ClaudeCode => "Claude Code has installed it, so change it there".to_owned(),
        _ => format!("it is your own folder, {}", found.root.display()),
    };
    Error::invalid(format!(
        "dshd has not fetched `{0}`: {whose}. `dshd plugin disable {0}` switches it off",
        found.id()
    ))
}

impl Shelf {
    pub async fn read(options: &Options) -> Result<Self> {
        let (setup, env) = (setup(options).await?, environment());
        let is_followed = || config::get(&setup, "plugins.claude.config.home").is_ok_and(|it| it == true);
        let claude_home = Some(claude_home(&env)).filter(|folder| folder.exists() && is_followed());
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let all = installed(setup.home.path(), claude_home.is_some(), cwd, env);
        Ok(Self { index: Index::read(setup.home.path())?, home: setup.home, claude_home, all })
    }

    /// `None` if the id is not that of such a plugin. An entry of the same id comes first.
    pub async fn having(options: &Options, id: &str) -> Result<Option<Self>> {
        let setup = setup(options).await?;
        let is_built_in = setup.shipped.plugins.iter().any(|manifest| manifest.name == id);
        if is_built_in || config::ids(&setup).is_ok_and(|ids| ids.iter().any(|known| known == id)) {
            return Ok(None);
        }
        Ok(Some(Self::read(options).await?).filter(|shelf| id.contains('@') || shelf.get(id).is_ok()))
    }

    /// By `NAME` or `NAME@MARKETPLACE`.
    pub fn get(&self, id: &str) -> Result<&Found> {
        self.all.iter().find(|found| found.name == id || found.id() == id).ok_or_else(|| {
            let hint = did_you_mean(id, self.all.iter().flat_map(|found| [found.name.clone(), found.id()]));
            Error::new(
                Code::NOT_FOUND,
                format!("`{id}` is not an installed plugin in Claude Code's format{hint}"),
            )
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.all.iter().map(|found| self.row(found))
    }

    fn row(&self, found: &Found) -> Row {
        let from = match (found.keeper, self.index.plugins.get(&found.name)) {
            (Keeper::Dshd, Some(record)) => origin(record),
            (Keeper::ClaudeCode, _) => "Claude Code".into(),
            _ => found.root.display().to_string(),
        };
        let state = if found.is_enabled { "enabled" } else { "disabled" };
        let (id, version, path) = (found.id(), found.version.clone(), found.root.clone());
        Row { id, state, format: "claude-code", version, from, path }
    }

    pub fn list(&self) {
        if !self.all.is_empty() {
            say("");
            let cells = |row: Row| [row.id, row.state.into(), row.version.unwrap_or_default(), row.from];
            table(["CLAUDE CODE PLUGIN", "STATE", "VERSION", "FROM"], self.rows().map(cells));
        }
    }

    pub fn info(&self, id: &str, json: bool) -> Result<()> {
        let found = self.get(id)?;
        let (row, seen) = (self.row(found), preview(found));
        if json {
            return say_json(&serde_json::json!({"status": row, "runs": seen.runs, "parts": seen.parts}));
        }
        let Row { id, state, version, from, path, .. } = row;
        let title = format!("{id} {} is {state}, from {from}", version.unwrap_or_default());
        say_styled(style(one_line(&title)).bold());
        review::show_about(found, &seen);
        say_styled(one_line(&format!(
            "Its files are in {}, and its data in {}",
            path.display(),
            found.data.display()
        )));
        for dependency in found.dependencies() {
            let problem =
                dependency.problem(&self.all).map(|problem| format!(": {problem}")).unwrap_or_default();
            say_styled(one_line(&format!("It needs {}{problem}", dependency.name)));
        }
        review::show_runs(&seen.runs);
        if !seen.parts.is_empty() {
            say_styled(style("Its parts:").bold());
            review::show_parts(&found.name, &found.root, seen.parts);
        }
        Ok(())
    }

    pub fn switch(&self, id: &str, is_on: bool) -> Result<()> {
        let mut switched = vec![self.get(id)?];
        let mut at = 0;
        while let Some(found) = switched.get(at).copied().filter(|_| is_on) {
            for dependency in found.dependencies() {
                let missing = |_| {
                    Error::failed(format!(
                        "{} needs `{}`: {}",
                        found.id(),
                        dependency.name,
                        dependency.problem(&self.all).unwrap_or_default()
                    ))
                };
                let needed = self.get(&dependency.name).map_err(missing)?;
                if !needed.is_enabled && switched.iter().all(|it| it.name != needed.name) {
                    switched.push(needed);
                }
            }
            at += 1;
        }
        if !is_on {
            self.check_unneeded(switched[0], "disable")?;
        }
        let mut store = Store::open(self.home.path())?;
        store.index.enabled.extend(switched.iter().map(|found| (found.id(), is_on)));
        store.save()?;
        let state = if is_on { "enabled" } else { "disabled" };
        switched.iter().for_each(|found| say_styled(one_line(&format!("{} is {state}", found.id()))));
        Ok(())
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        let found = self.get(id)?;
        let is_placed = found.keeper == Keeper::User && found.marketplace.is_none();
        if found.keeper != Keeper::Dshd && !is_placed {
            return Err(not_ours(found));
        }
        self.check_unneeded(found, "remove")?;
        let mut store = Store::open(self.home.path())?;
        let kept = if is_placed { install::remove(&self.home, &found.root)? } else { None };
        store.index.plugins.retain(|name, _| is_placed || *name != found.name);
        store.index.enabled.shift_remove(&found.id());
        store.index.options.shift_remove(&found.id());
        store.save()?;
        let place = kept.map(|path| format!("; its files are in {}", path.display())).unwrap_or_default();
        say(format_args!("removed {}{place}", found.id()));
        // That works only if it is empty.
        if fs::remove_dir(&found.data).is_err() && found.data.exists() {
            say(format_args!("its data stays in {}", found.data.display()));
        }
        let is_needed =
            |name: &str| self.all.iter().any(|other| other.name != found.name && other.needs(name));
        for (name, _) in store.index.plugins.iter().filter(|(name, it)| it.is_dependency && found.needs(name))
        {
            if !is_needed(name) {
                say(format_args!("nothing needs {name} now; `dshd plugin remove {name}` removes it"));
            }
        }
        Ok(())
    }

    /// Plugins that need each other could otherwise never go.
    fn check_unneeded(&self, found: &Found, verb: &str) -> Result<()> {
        let mut needed = vec![found];
        let is_next = |needed: &[&Found], it: &Found| {
            needed.iter().all(|known| known.name != it.name) && needed.iter().any(|by| by.needs(&it.name))
        };
        while let Some(next) = self.all.iter().find(|it| is_next(&needed, it)) {
            needed.push(next);
        }
        let is_user = |it: &&Found| {
            it.is_enabled && it.needs(&found.name) && needed.iter().all(|own| own.name != it.name)
        };
        match self.all.iter().find(is_user).map(Found::id) {
            Some(user) => Err(Error::new(
                Code::CONFLICT,
                format!("{user} needs {}; run `dshd plugin {verb} {user}` first", found.id()),
            )),
            None => Ok(()),
        }
    }

    pub fn configure(&self, id: &str, values: &[String]) -> Result<()> {
        let found = self.get(id)?;
        if !values.is_empty() {
            let mut store = Store::open(self.home.path())?;
            set_values(&mut store, found, values)?;
            store.save()?;
            say_styled(one_line(&format!("changed the options of {}", found.id())));
        } else if found.settings().is_empty() {
            say_styled(one_line(&format!("{} has no options", found.id())));
        } else {
            let row = |setting: Setting| {
                let value = match found.value_of(&setting) {
                    Some(_) if setting.is_secret => "(set, not shown)".into(),
                    None if setting.is_required => "(required)".into(),
                    value => value.unwrap_or_default(),
                };
                [setting.key, value, setting.about]
            };
            table(["KEY", "VALUE", "ABOUT"], found.settings().into_iter().map(row));
        }
        Ok(())
    }
}

/// Each is `KEY=VALUE`, or a `KEY` to ask for. No message repeats a value, which may be a secret.
pub fn set_values(store: &mut Store, found: &Found, values: &[String]) -> Result<()> {
    let settings = found.settings();
    for pair in values {
        let (key, typed) = pair.split_once('=').map_or((&**pair, None), |(key, typed)| (key, Some(typed)));
        let setting = settings.iter().find(|it| it.key.eq_ignore_ascii_case(key)).ok_or_else(|| {
            let known: Vec<_> = settings.iter().map(|it| it.key.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            Error::new(Code::NOT_FOUND, format!("{} has no such option; it has {known}", found.id()))
        })?;
        let typed = typed.map_or_else(|| read_value(setting), |typed| Ok(typed.to_owned()))?;
        let values = store.index.options.entry(found.id()).or_default();
        match typed.is_empty() {
            true => values.remove(&setting.key),
            false => values.insert(setting.key.clone(), setting.parse(&typed)?),
        };
    }
    Ok(())
}

pub fn ask_for_required(store: &mut Store, found: &Found) -> Result<()> {
    let given = store.index.options.get(&found.id()).cloned().unwrap_or_default();
    let is_missing = |it: &Setting| it.is_required && it.default.is_none() && !given.contains_key(&it.key);
    let keys: Vec<_> = found.settings().into_iter().filter(is_missing).map(|it| it.key).collect();
    set_values(store, found, &keys)
}

fn read_value(setting: &Setting) -> Result<String> {
    if !io::stdin().is_terminal() {
        let text = io::read_to_string(io::stdin().take(MAX_VALUE_BYTES))?;
        return match text.trim() {
            _ if text.len() as u64 == MAX_VALUE_BYTES => {
                Err(Error::invalid("the input is too long for a value"))
            }
            "" => Err(Error::invalid(format!(
                "the input is empty; to remove the value, write `{}=`",
                setting.key
            ))),
            value => Ok(value.to_owned()),
        };
    }
    let (term, hidden) = (Term::stderr(), if setting.is_secret { " (not shown)" } else { "" });
    term.write_str(&format!("{}\n{}{hidden}: ", one_line(&setting.about), one_line(&setting.key)))?;
    let mut line = String::new();
    match setting.is_secret {
        true => line = term.read_secure_line()?,
        false => _ = io::stdin().read_line(&mut line)?,
    }
    Ok(line.trim().to_owned())
}

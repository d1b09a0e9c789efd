//! `dshd plugin marketplace` and `dshd plugin search`. A marketplace is only a catalogue: adding one runs nothing.

use std::{path::PathBuf, process::ExitCode};

use dshd_claude::packages::{Listed, Marketplace, Place, of_claude_code};
use dshd_frontend::terminal::{complain, say, say_json, table};
use dshd_packages::{Fetched, Index, Market, Source, Store, files};
use dshd_sdk::{Code, Context, Error, Result, did_you_mean};
use indexmap::IndexMap;
use serde_json::json;

use super::{review::fetch, shelf::Shelf};

const NONE_ADDED: &str = "you have added no marketplace; run `dshd plugin marketplace add SOURCE`";

/// How much of a description a table shows.
const DESCRIPTION_CHARS: usize = 100;

#[derive(clap::Subcommand)]
pub enum Markets {
    /// Add a catalogue of plugins. It installs none of them
    #[command(after_help = "Examples:
  dshd plugin marketplace add anthropics/claude-plugins-official
  dshd plugin marketplace add https://example.com/team-tools.git#stable")]
    Add {
        /// OWNER/REPOSITORY on GitHub, GIT-URL[#REF][:FOLDER], PATH, npm:NAME or the URL of a marketplace.json
        source: String,
    },
    /// List the marketplaces
    #[command(after_help = "Examples:\n  dshd plugin marketplace list")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Fetch the newest catalogue. Installed plugins stay as they are
    #[command(after_help = "Examples:\n  dshd plugin marketplace update")]
    Update {
        /// Left out, all
        name: Option<String>,
    },
    /// Remove a marketplace. Installed plugins stay as they are
    #[command(after_help = "Examples:\n  dshd plugin marketplace remove team-tools")]
    Remove { name: String },
}

/// A marketplace that the user has.
pub struct Shop {
    pub name: String,
    pub catalogue: Marketplace,
    /// Absent for one of Claude Code's.
    pub source: Option<Source>,
    pub pin: Option<String>,
}

impl Markets {
    pub fn run(self, shelf: &Shelf) -> Result<ExitCode> {
        let home = shelf.home.path();
        match self {
            Self::Add { source } => add(&mut Store::open(home)?, &source)?,
            Self::List { json } => list(shelf, json)?,
            Self::Update { name } => {
                let (mut store, mut code) = (Store::open(home)?, ExitCode::SUCCESS);
                name.iter().try_for_each(|name| check_own(&store, shelf, name))?;
                let names: Vec<_> =
                    name.map_or_else(|| store.index.marketplaces.keys().cloned().collect(), |it| vec![it]);
                if names.is_empty() {
                    complain(NONE_ADDED);
                }
                for name in names {
                    match refresh(&mut store, &name) {
                        Ok(catalogue) => say(format_args!("{name} has {}", count(&catalogue))),
                        Err(error) => {
                            complain(format_args!("{name} stays as it was: {error}"));
                            code = ExitCode::FAILURE;
                        }
                    }
                }
                return Ok(code);
            }
            Self::Remove { name } => {
                let mut store = Store::open(home)?;
                check_own(&store, shelf, &name)?;
                store.index.marketplaces.shift_remove(&name);
                store.save()?;
                say(format_args!("removed {name}"));
                for (plugin, _) in
                    store.index.plugins.iter().filter(|(_, it)| it.marketplace.as_ref() == Some(&name))
                {
                    say(format_args!(
                        "{plugin} stays, and gets no updates; `dshd plugin remove {plugin}` removes it"
                    ));
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Shop {
    pub fn open(store: &Store, shelf: &Shelf, name: &str) -> Result<Self> {
        let places = places(&store.index, shelf);
        match places.get(name) {
            Some(path) => Self::at(&store.index, name, path),
            None => Err(unknown(name, &places)),
        }
    }

    fn at(index: &Index, name: &str, path: &std::path::Path) -> Result<Self> {
        let catalogue = Marketplace::open(path).context(format_args!("the marketplace `{name}`"))?;
        let own = index.marketplaces.get(name);
        let (source, pin) = (own.map(|it| it.source.clone()), own.and_then(|it| it.pin.clone()));
        Ok(Self { name: name.to_owned(), catalogue, source, pin })
    }

    pub fn place_of(&self, listed: &Listed) -> Result<Place> {
        match self.catalogue.place_of(listed) {
            // It could have one of the user's own repositories copied to where the model reads.
            Ok(Place::Elsewhere(source))
                if source.is_local() && !self.source.as_ref().is_some_and(Source::is_local) =>
            {
                let message = format!(
                    "{source} is on this machine, and the marketplace is not; add it yourself if you mean to"
                );
                Err(Error::new(Code::FORBIDDEN, message))
            }
            Err(error)
                if error.code == Code::NOT_FOUND && matches!(self.source, Some(Source::Download { .. })) =>
            {
                Err(Error::new(
                    error.code,
                    format!("{error}; add the marketplace by its git URL, which has its folders"),
                ))
            }
            outcome => outcome,
        }
    }
}

pub fn refresh(store: &mut Store, name: &str) -> Result<Marketplace> {
    let source = store.index.marketplaces[name].source.clone();
    let (market, catalogue) = get(store, source)?;
    store.index.marketplaces.insert(name.to_owned(), market);
    store.save().map(|()| catalogue)
}

pub fn search(shelf: &Shelf, words: &[String], json: bool) -> Result<()> {
    let shops = all(shelf)?;
    if shops.is_empty() {
        return Err(Error::new(Code::NOT_FOUND, NONE_ADDED));
    }
    let words = words.join(" ").to_lowercase();
    let has_all = |text: String| words.split_whitespace().all(|word| text.contains(word));
    let mut found: Vec<_> =
        shops.iter().flat_map(|shop| shop.catalogue.plugins.iter().map(move |it| (shop, it))).collect();
    found.retain(|(_, listed)| has_all(listed.words()));
    found.sort_by_key(|(_, listed)| !has_all(listed.name.to_lowercase()));
    let index = Index::read(shelf.home.path())?;
    let rows = found.iter().map(|(shop, Listed { name, description, .. })| {
        let id = format!("{name}@{}", shop.name);
        let is_ours = index.plugins.get(name).is_some_and(|it| it.marketplace.as_ref() == Some(&shop.name));
        (is_ours || shelf.get(&id).is_ok(), id, description)
    });
    if json {
        let row = |(installed, id, description)| json!({"id": id, "installed": installed, "description": description});
        return say_json(&rows.map(row).collect::<Vec<_>>());
    }
    if found.is_empty() {
        say("No plugin has all of these words.");
        return Ok(());
    }
    let cells = |(is_installed, id, description): (bool, String, &String)| {
        let description = console::truncate_str(description, DESCRIPTION_CHARS, "…").into_owned();
        [id, if is_installed { "yes" } else { "" }.into(), description]
    };
    table(["ID", "INSTALLED", "DESCRIPTION"], rows.map(cells));
    Ok(())
}

/// The error for a word that `dshd plugin add` cannot use.
pub fn not_a_source(store: &Store, shelf: &Shelf, typed: &str) -> Error {
    let has_it =
        |(_, path): &(String, PathBuf)| Marketplace::open(path).is_ok_and(|it| it.find(typed).is_ok());
    let meant =
        places(&store.index, shelf).into_iter().find(has_it).map(|(name, _)| format!("{typed}@{name}"));
    let hint = match meant.or_else(|| Source::github(typed).map(|_| format!("github:{typed}"))) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "give a path, a git URL, npm:NAME or NAME@MARKETPLACE".into(),
    };
    Error::new(Code::NOT_FOUND, format!("there is no file or folder {typed}; {hint}"))
}

fn add(store: &mut Store, typed: &str) -> Result<()> {
    let on_github = || {
        let (short, rev) =
            typed.split_once(['@', '#']).map_or((typed, None), |(short, rev)| (short, Some(rev)));
        Some(Source::Git { url: Source::github(short)?, rev: rev.map(Into::into), folder: None })
    };
    let source = Source::parse(typed)?.or_else(on_github).ok_or_else(|| {
        let forms = "give a path, OWNER/REPOSITORY, npm:NAME, or a URL with its `https://`";
        Error::new(Code::NOT_FOUND, format!("there is no file or folder {typed}; {forms}"))
    })?;
    let (market, catalogue) = get(store, source)?;
    let name = &catalogue.name;
    if let Some(other) = store.index.marketplaces.get(name).filter(|other| other.source != market.source) {
        return Err(Error::new(
            Code::CONFLICT,
            format!(
                "you have a marketplace `{name}` already, from {}; run `dshd plugin marketplace remove {name}` first",
                other.source
            ),
        ));
    }
    store.index.marketplaces.insert(name.clone(), market);
    store.save()?;
    say(format_args!(
        "added {name}, with {}. Next:\n  dshd plugin search WORDS\n  dshd plugin add NAME@{name}",
        count(&catalogue)
    ));
    Ok(())
}

/// A path is used where it is. Anything else is copied.
fn get(store: &Store, source: Source) -> Result<(Market, Marketplace)> {
    let (scratch, staging) = (store.scratch()?, store.scratch()?);
    let fetched = fetch(&source, scratch.path())?;
    let catalogue = Marketplace::open(&fetched.root).map_err(|error| match error.code {
        Code::NOT_FOUND => Error::new(error.code, format!("{error}; for one plugin, use `dshd plugin add`")),
        _ => error,
    });
    let catalogue = catalogue.context(&source)?;
    catalogue.problems.iter().for_each(|problem| complain(format_args!("a plugin is left out: {problem}")));
    let path = match &source {
        Source::Path { .. } => fetched.root,
        _ => {
            let folder = staging.path().join(&catalogue.name);
            files::copy(
                &Fetched { root: catalogue.root.clone(), bounds: fetched.bounds, pin: None },
                &folder,
            )?
            .iter()
            .for_each(|path| {
                complain(format_args!("{} is left out: it is a link that leads outside", path.display()))
            });
            store.keep_marketplace(&folder)?.join(fetched.root.strip_prefix(&catalogue.root)?)
        }
    };
    Ok((Market { source, path, pin: fetched.pin }, catalogue))
}

fn list(shelf: &Shelf, json: bool) -> Result<()> {
    let row = |Shop { name, catalogue, source, pin }| {
        let source = source.map_or("Claude Code".into(), |source| source.to_string());
        (name, catalogue.plugins.len(), source, pin)
    };
    let rows: Vec<_> = all(shelf)?.into_iter().map(row).collect();
    if json {
        let row =
            |(name, plugins, from, pin)| json!({"name": name, "plugins": plugins, "from": from, "pin": pin});
        return say_json(&rows.into_iter().map(row).collect::<Vec<_>>());
    }
    if rows.is_empty() {
        say(NONE_ADDED);
        return Ok(());
    }
    let cells = rows
        .into_iter()
        .map(|(name, count, from, pin)| [name, count.to_string(), from, pin.unwrap_or_default()]);
    table(["NAME", "PLUGINS", "FROM", "AT"], cells);
    Ok(())
}

/// One that cannot be read is named, and costs only itself.
fn all(shelf: &Shelf) -> Result<Vec<Shop>> {
    let index = Index::read(shelf.home.path())?;
    let open = |(name, path): (String, PathBuf)| Shop::at(&index, &name, &path).map_err(complain).ok();
    Ok(places(&index, shelf).into_iter().filter_map(open).collect())
}

/// By name. The user's own take the place of Claude Code's.
fn places(index: &Index, shelf: &Shelf) -> IndexMap<String, PathBuf> {
    let own = index.marketplaces.iter().map(|(name, market)| (name.clone(), shelf.home.join(&market.path)));
    shelf.claude_home.iter().flat_map(|home| of_claude_code(home)).chain(own).collect()
}

fn check_own(store: &Store, shelf: &Shelf, name: &str) -> Result<()> {
    let places = places(&store.index, shelf);
    match (store.index.marketplaces.contains_key(name), places.contains_key(name)) {
        (true, _) => Ok(()),
        (_, true) => Err(Error::invalid(format!("`{name}` is Claude Code's, so change it there"))),
        _ => Err(unknown(name, &places)),
    }
}

fn unknown(name: &str, places: &IndexMap<String, PathBuf>) -> Error {
    let hint = Some(did_you_mean(name, places.keys())).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| "; add it with `dshd plugin marketplace add SOURCE`".into());
    Error::new(Code::NOT_FOUND, format!("you have no marketplace `{name}`{hint}"))
}

fn count(catalogue: &Marketplace) -> String {
    format!("{} plugin{}", catalogue.plugins.len(), if catalogue.plugins.len() == 1 { "" } else { "s" })
}

//! Fetches a plugin and those that it needs into scratch folders. Nothing of them runs, and nothing is installed.

use std::path::{Path, PathBuf};

use dshd_claude::packages::{Dependency, Found, Keeper, Listed, Marketplace, Place};
use dshd_packages::{
    Fetched, Format, Record, Source, Store, checked_name,
    files::{self, Listing},
    tags, versions,
};
use dshd_sdk::{Code, Context, Error, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::{
    format,
    markets::Shop,
    review::{Consent, fetch},
    shelf::Shelf,
};
use crate::authoring::project::{self, Project};

/// How many plugins one command fetches.
const MAX_FETCHES: usize = 200;

/// A plugin that is fetched and not installed.
pub struct Candidate {
    pub name: String,
    pub folder: PathBuf,
    /// Its `folder` is set when it is installed.
    pub record: Record,
    /// For the user.
    pub notes: Vec<String>,
    _scratch: TempDir,
}

impl Candidate {
    /// `None` if it is not Claude Code's.
    pub fn found(&self) -> Option<Found> {
        let Record { format, marketplace, entry, version, .. } = &self.record;
        (*format == Format::ClaudeCode).then(|| {
            let mut found = Found::at(&self.folder, &self.name, marketplace.as_deref(), entry.clone());
            found.version = version.clone();
            found
        })
    }
}

pub struct Planner<'a> {
    pub store: &'a Store,
    pub shelf: &'a Shelf,
    pub consent: Consent,
}

impl Planner<'_> {
    /// `name` is the one that it is installed under, if it is.
    pub fn fetch_source(&self, source: &Source, name: Option<&str>) -> Result<Candidate> {
        let scratch = self.store.scratch()?;
        let fetched = fetch(source, scratch.path())?;
        let Some(format) = format::of(&fetched.root, false) else {
            return Err(Error::invalid(format!(
                "this is a marketplace, and not a plugin; run `dshd plugin marketplace add {source}`, and then \
                 `dshd plugin search`"
            )));
        };
        let named = match format {
            Format::ClaudeCode => {
                Found::at(&fetched.root, "", None, Value::Null).own_name().context(source)?
            }
            Format::Dshd => None,
        };
        let name = name.map(str::to_owned).or(named).unwrap_or_else(|| source.default_name());
        let mut candidate = self.stage(&fetched, format, &name, Value::Null).context(source)?;
        candidate.record.source = Some(source.clone());
        if Marketplace::open(&fetched.root).is_ok_and(|shop| shop.plugins.len() > 1) {
            candidate
                .notes
                .push(format!("it lists more plugins; see `dshd plugin marketplace add {source}`"));
        }
        Ok(candidate)
    }

    /// With `ranges`, it takes the highest version in them that has a tag.
    pub fn fetch_listed(&self, shop: &Shop, listed: &Listed, ranges: &[&str]) -> Result<Candidate> {
        let id = format!("{}@{}", listed.name, shop.name);
        let place = shop.place_of(listed).context(&id)?;
        let tagged =
            if ranges.is_empty() { None } else { tagged(shop, listed, &place, ranges).context(&id)? };
        let (place, version) = match tagged {
            Some((source, version)) => (Place::Elsewhere(source), Some(version)),
            None => (place, None),
        };
        let scratch = self.store.scratch()?;
        let (fetched, source) = match place {
            Place::Within(root) => {
                (Fetched { root, bounds: shop.catalogue.root.clone(), pin: shop.pin.clone() }, None)
            }
            Place::Elsewhere(source) => {
                if let Source::Command { command, .. } = &source {
                    self.consent.to_run(&id, command)?;
                }
                (fetch(&source, scratch.path())?, Some(source))
            }
        };
        let format = format::of(&fetched.root, true).unwrap_or(Format::ClaudeCode);
        let mut candidate = self.stage(&fetched, format, &listed.name, listed.entry.clone()).context(&id)?;
        let record = &mut candidate.record;
        (record.source, record.marketplace) = (source, Some(shop.name.clone()));
        record.version = version.or(record.version.take());
        if let Some(range) = first_unmet(record.version.as_deref(), ranges)? {
            let (version, all) = (record.version.as_deref().unwrap_or("not known"), ranges.join(" and "));
            return Err(Error::new(
                Code::CONFLICT,
                format!(
                    "plugins need {id} in the version {all}; the version {version} is not in {range}, and no tag fits"
                ),
            ));
        }
        Ok(candidate)
    }

    /// The plugin, and then each that it needs and that is not installed in a version that fits.
    pub fn with_dependencies(&self, first: Candidate) -> Result<Vec<Candidate>> {
        let root = first.record.marketplace.clone();
        let mut plan = vec![first];
        for _ in 0..MAX_FETCHES {
            let planned: Vec<Found> = plan.iter().filter_map(Candidate::found).collect();
            let staying = self.shelf.all.iter().filter(|it| planned.iter().all(|new| new.name != it.name));
            let all: Vec<&Found> = planned.iter().chain(staying).collect();
            let mut wanted =
                planned.iter().flat_map(|by| by.dependencies().into_iter().map(move |it| (by, it)));
            let is_met = |dependency: &Dependency| {
                let ranges = Vec::from_iter(dependency.range.as_deref());
                let fits = |it: &Found| matches!(first_unmet(it.version.as_deref(), &ranges), Ok(None));
                all.iter().any(|it| it.name == dependency.name && fits(it))
            };
            let Some((by, dependency)) = wanted.find(|(_, dependency)| !is_met(dependency)) else {
                return Ok(plan);
            };
            let needs = format!("`{}` needs the plugin `{}`", by.name, dependency.name);
            let present = all.iter().find(|it| it.name == dependency.name);
            let is_ours = |it: &Found| it.keeper == Keeper::Dshd && it.marketplace == dependency.marketplace;
            if present.is_some_and(|it| !is_ours(it) || it.name == plan[0].name) {
                let range = dependency.range.unwrap_or_default();
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("{needs} in the version {range}; change that first"),
                ));
            }
            let ranges = ranges_for(&dependency.name, all.iter().copied());
            let mut next = self.fetch_dependency(&dependency, root.as_deref(), &ranges).context(needs)?;
            next.record.is_dependency =
                self.store.index.plugins.get(&next.name).is_none_or(|it| it.is_dependency);
            plan.retain(|candidate| candidate.name != next.name);
            plan.push(next);
        }
        Err(Error::new(Code::LIMIT, format!("it needs more than {MAX_FETCHES} other plugins")))
    }

    /// `root` is the marketplace of the plugin that the user asked for.
    fn fetch_dependency(
        &self,
        wanted: &Dependency,
        root: Option<&str>,
        ranges: &[String],
    ) -> Result<Candidate> {
        let Dependency { name, marketplace, .. } = wanted;
        let by_hand = |why: &str| {
            let id = format!("{name}@{}", marketplace.as_deref().unwrap_or("MARKETPLACE"));
            Error::new(Code::FORBIDDEN, format!("{why}; run `dshd plugin add {id}` first"))
        };
        checked_name(name)?;
        let marketplace =
            checked_name(marketplace.as_deref().ok_or_else(|| by_hand("it does not say from where"))?)?;
        let root = root.map(|root| Shop::open(self.store, self.shelf, root)).transpose()?;
        if !root.is_some_and(|root| root.name == marketplace || root.catalogue.may_depend_on(marketplace)) {
            return Err(by_hand("it is of another marketplace"));
        }
        let shop = Shop::open(self.store, self.shelf, marketplace)?;
        let listed = shop.catalogue.find(name)?;
        if listed.name != *name {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("it is now called `{}`; tell the author", listed.name),
            ));
        }
        if matches!(shop.place_of(listed)?, Place::Elsewhere(Source::Command { .. })) {
            return Err(by_hand("a command makes it"));
        }
        let next =
            self.fetch_listed(&shop, listed, &ranges.iter().map(String::as_str).collect::<Vec<_>>())?;
        match next.record.format {
            Format::ClaudeCode => Ok(next),
            Format::Dshd => Err(Error::invalid("it is not in Claude Code's format")),
        }
    }

    fn stage(&self, fetched: &Fetched, format: Format, name: &str, entry: Value) -> Result<Candidate> {
        if !fetched.root.is_dir() {
            return Err(Error::invalid(
                "it is not a folder or a zip archive; for a catalogue, use `dshd plugin marketplace add`",
            ));
        }
        let scratch = self.store.scratch()?;
        let folder = scratch.path().join(checked_name(name)?);
        let left_out = files::copy(fetched, &folder)?;
        let note = |path: &PathBuf| {
            format!("{} is left out: it is no plain file or folder of the plugin", path.display())
        };
        let mut notes: Vec<String> = left_out.iter().map(note).collect();
        if fetched.bounds.join(".gitmodules").exists() && fetched.pin.is_some() {
            notes.push("the submodules of its repository are not fetched".into());
        }
        let version = match format {
            Format::ClaudeCode => {
                let found = Found::at(&folder, name, None, entry.clone());
                found.own_name()?;
                found.version
            }
            Format::Dshd => {
                project::id_of(name.as_ref())?;
                // The message must not name the scratch folder.
                let plain =
                    |error: Error| Error::invalid(error.message.replace(&*folder.to_string_lossy(), "it"));
                Project::at(&folder).map_err(plain)?;
                None
            }
        };
        let digest = Listing::of(&folder, |_| false)?.digest();
        let record = Record {
            format,
            folder: PathBuf::new(),
            source: None,
            marketplace: None,
            entry,
            version,
            pin: fetched.pin.clone().unwrap_or_else(|| format!("digest {digest}")),
            digest,
            is_dependency: false,
        };
        Ok(Candidate { name: name.to_owned(), folder, record, notes, _scratch: scratch })
    }
}

/// The ranges of versions in which these plugins need another.
pub fn ranges_for<'a>(name: &str, plugins: impl Iterator<Item = &'a Found>) -> Vec<String> {
    plugins.flat_map(Found::dependencies).filter(|it| it.name == name).filter_map(|it| it.range).collect()
}

fn first_unmet<'a>(version: Option<&str>, ranges: &[&'a str]) -> Result<Option<&'a str>> {
    for range in ranges {
        if !versions::fits(version.unwrap_or_default(), range)? {
            return Ok(Some(range));
        }
    }
    Ok(None)
}

/// A release has the tag `NAME--vVERSION`, in the plugin's repository or else in its marketplace's.
fn tagged(shop: &Shop, listed: &Listed, place: &Place, ranges: &[&str]) -> Result<Option<(Source, String)>> {
    let within = |base: &str, path: &Path| {
        let path = Path::new(base).join(path.strip_prefix(&shop.catalogue.root).unwrap_or(path));
        Some(path.to_string_lossy().into_owned())
    };
    let (url, folder) = match (place, &shop.source) {
        (Place::Elsewhere(Source::Git { url, folder, .. }), _) => (url.clone(), folder.clone()),
        (Place::Within(path), Some(Source::Git { url, folder, .. })) => {
            (url.clone(), within(folder.as_deref().unwrap_or_default(), path))
        }
        (Place::Within(path), _) if shop.catalogue.root.join(".git").exists() => {
            (format!("file://{}", shop.catalogue.root.display()), within("", path))
        }
        _ => return Ok(None),
    };
    let (prefix, tags) = (format!("{}--v", listed.name), tags(&url)?);
    let version = versions::highest(tags.iter().filter_map(|tag| tag.strip_prefix(&prefix)), ranges);
    Ok(version.map(|version| {
        (Source::Git { url, rev: Some(format!("{prefix}{version}")), folder }, version.into())
    }))
}

//! `marketplace.json`: a catalogue of plugins, each with its source.

use std::path::{Path, PathBuf};

use dshd_packages::{Source, checked_name, inside};
use dshd_sdk::{Code, Context, Error, Result};
use indexmap::IndexMap;
use serde_json::Value;

use super::{
    json::{self, key, text},
    options::as_text,
};

const FILE: &str = ".claude-plugin/marketplace.json";

pub struct Marketplace {
    pub name: String,
    /// What its relative paths start from.
    pub root: PathBuf,
    pub plugins: Vec<Listed>,
    /// Why each of its other entries cannot be used.
    pub problems: Vec<String>,
    catalogue: Value,
}

pub struct Listed {
    pub name: String,
    pub description: String,
    pub entry: Value,
}

/// Where a listed plugin's files are.
pub enum Place {
    /// In this folder of the marketplace.
    Within(PathBuf),
    Elsewhere(Source),
}

/// The marketplaces that Claude Code knows, by name. Each is a folder or a file.
pub fn of_claude_code(home: &Path) -> IndexMap<String, PathBuf> {
    let file = json::existing(home, "plugins/known_marketplaces.json");
    let known = file.and_then(|file| json::read(&file).ok()).unwrap_or_default();
    let place = |(name, about): (&String, &Value)| {
        let stated = text(about, "installLocation").map(|path| home.join(path)).filter(|path| path.exists());
        (name.clone(), stated.unwrap_or_else(|| home.join("plugins/marketplaces").join(name)))
    };
    json::pairs(&known).map(place).collect()
}

/// What to give to `dshd plugin marketplace add` for a source in the settings.
pub(super) fn address(source: &Value, base: &Path) -> Option<String> {
    let git = |url: String| {
        let file = text(source, "path").filter(|path| path.trim_start_matches("./") != FILE);
        Source::Git { url, rev: text(source, "ref"), folder: file }
    };
    let source = match key(source, "source").as_str()? {
        "github" => git(Source::github(&text(source, "repo")?)?),
        "git" => git(text(source, "url")?),
        "url" => return text(source, "url"),
        "npm" => {
            Source::Npm { name: text(source, "package")?, version: text(source, "version"), registry: None }
        }
        "file" | "directory" => {
            Source::Path { path: base.join(text(source, "path")?).components().collect() }
        }
        _ => return None,
    };
    Some(source.to_string())
}

impl Marketplace {
    pub fn is_at(folder: &Path) -> bool {
        json::existing(folder, FILE).is_some()
    }

    /// `path` is its folder or its file.
    pub fn open(path: &Path) -> Result<Self> {
        let (root, file) = match path.parent().filter(|_| path.is_file()) {
            Some(folder) if folder.ends_with(".claude-plugin") => {
                (folder.parent().unwrap_or(folder), path.into())
            }
            Some(folder) => (folder, path.into()),
            None => {
                let missing =
                    || Error::new(Code::NOT_FOUND, format!("it is not a marketplace: it has no {FILE}"));
                let file = json::existing(path, FILE).ok_or_else(missing)?;
                (path, inside(path, &file.strip_prefix(path)?.to_string_lossy())?)
            }
        };
        let mut catalogue = json::read(&file).context("its marketplace.json")?;
        let (Some(name), Some(entries)) = (text(&catalogue, "name"), key(&catalogue, "plugins").as_array())
        else {
            return Err(Error::invalid("its marketplace.json needs a `name` and a list of `plugins`"));
        };
        checked_name(&name)?;
        let (mut plugins, mut problems) = (IndexMap::new(), Vec::new());
        for entry in entries {
            let name = text(entry, "name").unwrap_or_default();
            match checked_name(&name) {
                Err(error) => problems.push(error.message),
                Ok(_) if plugins.contains_key(&name) => problems.push(format!("`{name}` is listed twice")),
                Ok(_) => {
                    let description = text(entry, "description").unwrap_or_default();
                    plugins.insert(name.clone(), Listed { name, description, entry: entry.clone() });
                }
            }
        }
        catalogue["plugins"].take();
        Ok(Self { name, root: root.into(), plugins: plugins.into_values().collect(), problems, catalogue })
    }

    /// By its name, or by one that it had before.
    pub fn find(&self, name: &str) -> Result<&Listed> {
        let renames = key(&self.catalogue, "renames");
        let names = std::iter::successors(Some(name), |name| renames.get(name)?.as_str());
        let listed = |name: &str| self.plugins.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        names.take(json::pairs(renames).count() + 1).find_map(listed).ok_or_else(|| {
            let hint = match renames.get(name) {
                Some(_) => " any more".into(),
                None => dshd_sdk::did_you_mean(name, self.plugins.iter().map(|it| &it.name)),
            };
            Error::new(
                Code::NOT_FOUND,
                format!("the marketplace `{}` has no plugin `{name}`{hint}", self.name),
            )
        })
    }

    /// Whether its plugins may bring along those of another marketplace.
    pub fn may_depend_on(&self, other: &str) -> bool {
        let allowed = json::list(key(&self.catalogue, "allowCrossMarketplaceDependenciesOn"));
        other == self.name || allowed.iter().any(|name| name == other)
    }

    pub fn place_of(&self, listed: &Listed) -> Result<Place> {
        let source = key(&listed.entry, "source");
        if let Some(path) = source.as_str() {
            let is_bare = !path.contains('/') && path != ".";
            let base = text(key(&self.catalogue, "metadata"), "pluginRoot").filter(|_| is_bare);
            let path = base.map_or(path.to_owned(), |base| format!("{base}/{path}"));
            return inside(&self.root, &path).map(Place::Within);
        }
        let needed = |name: &str| {
            text(source, name).ok_or_else(|| Error::invalid(format!("its `source` has no `{name}`")))
        };
        let git = |url: String| Source::Git {
            url: Source::github(&url).unwrap_or(url),
            rev: text(source, "sha").or_else(|| text(source, "ref")),
            folder: text(source, "path"),
        };
        let source = match &*needed("source")? {
            "github" => git(needed("repo")?),
            "url" | "git" | "git-subdir" => git(needed("url")?),
            "npm" => {
                let (version, registry) = (text(source, "version"), text(source, "registry"));
                Source::Npm { name: needed("package")?, version, registry }
            }
            "archive" => Source::Download { url: needed("url")?, sha256: text(source, "sha256") },
            "command" => {
                let seconds = key(source, "timeout").as_u64().unwrap_or(60).min(600);
                Source::Command { command: needed("command")?, seconds }
            }
            other => return Err(Error::invalid(format!("dshd does not know the kind of source `{other}`"))),
        };
        source.check().map(|()| Place::Elsewhere(source))
    }
}

impl Listed {
    /// What a search looks through, in lower case.
    pub fn words(&self) -> String {
        let fields = ["name", "displayName", "description", "category", "tags", "keywords"];
        fields.map(|name| as_text(key(&self.entry, name))).join(" ").to_lowercase()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_source_is_read_and_none_leaves_the_marketplace() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("all/a")).unwrap();
        let file = root.path().join("marketplace.json");
        for (source, expected) in [
            (json!("./all/a"), "within all/a"),
            (json!("a"), "within all/a"),
            (json!("./"), "within "),
            (json!("../b"), "the path ../b leads out"),
            (json!(".."), "the path ./all/.. leads out"),
            (json!({"source": "github", "repo": "a/b", "ref": "v1"}), "https://github.com/a/b.git#v1"),
            (
                json!({"source": "url", "url": "git@example.com:a", "ref": "x", "sha": "12"}),
                "git@example.com:a#12",
            ),
            (json!({"source": "git-subdir", "url": "a/b", "path": "c"}), "https://github.com/a/b.git#:c"),
            (json!({"source": "git-subdir", "url": "a/b", "path": "../c"}), "the path ../c leads out"),
            (json!({"source": "url", "url": "--config=a:b"}), "`--config=a:b` is not the URL"),
            (json!({"source": "npm", "package": "@a/b", "version": "^2"}), "npm:@a/b@^2"),
            (json!({"source": "archive", "url": "https://example.com/a.zip"}), "https://example.com/a.zip"),
            (json!({"source": "command", "command": "tool path"}), "the command `tool path`"),
            (json!({"source": "command", "command": "a\nb"}), "`a\nb` is not one line"),
            (json!({"source": "pip"}), "dshd does not know"),
        ] {
            let plugins = json!([{"name": "../bad"}, {"name": "kit", "source": source}]);
            let (metadata, renames) =
                (json!({"pluginRoot": "./all"}), json!({"old": "kit", "a": "b", "b": "a"}));
            let catalogue =
                json!({"name": "shop", "metadata": metadata, "renames": renames, "plugins": plugins});
            fs::write(&file, catalogue.to_string()).unwrap();
            let shop = Marketplace::open(&file).unwrap();
            assert!(shop.problems.len() == 1 && shop.find("a").is_err());
            let found = match shop.place_of(shop.find("old").unwrap()) {
                Ok(Place::Within(path)) => format!("within {}", path.strip_prefix(&root).unwrap().display()),
                Ok(Place::Elsewhere(source)) => source.to_string(),
                Err(error) => error.message,
            };
            assert!(found.starts_with(expected), "{source}: {found}");
        }
    }
}

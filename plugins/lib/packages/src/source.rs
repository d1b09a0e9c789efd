//! Where a plugin or a marketplace comes from.

use std::{
    fmt::{self, Display},
    net::IpAddr,
    path::PathBuf,
};

use dshd_sdk::{Context, Error, Result, home::expand_tilde};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::checked_path;

const GIT_SCHEMES: [&str; 6] = ["https", "http", "ssh", "git+ssh", "git", "file"];

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Source {
    Path {
        path: PathBuf,
    },
    Git {
        url: String,
        /// A branch, a tag or a commit.
        rev: Option<String>,
        folder: Option<String>,
    },
    Npm {
        name: String,
        /// Also a range or a tag.
        version: Option<String>,
        registry: Option<String>,
    },
    /// A zip archive, or one JSON file.
    Download {
        url: String,
        sha256: Option<String>,
    },
    /// A shell command that prints the path of a folder.
    Command {
        command: String,
        seconds: u64,
    },
}

impl Source {
    /// Reads what a user typed. `None` if it is no address, and no path that exists.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let path = expand_tilde(text.as_ref());
        let some = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let source = if path.exists() {
            Self::Path { path: path.canonicalize().context(text)? }
        } else if let Some(package) = text.strip_prefix("npm:") {
            let split = package.rsplit_once('@').filter(|(name, _)| !name.is_empty());
            let (name, version) = split.unwrap_or((package, ""));
            Self::Npm { name: name.into(), version: some(version), registry: None }
        } else if text.split_once(':').is_none_or(|(before, _)| before.contains('/')) {
            return Ok(None);
        } else if text.starts_with("http")
            && Url::parse(text).is_ok_and(|url| [".zip", ".json"].iter().any(|it| url.path().ends_with(it)))
        {
            Self::Download { url: text.into(), sha256: None }
        } else {
            let (url, rest) = text.split_once('#').unwrap_or((text, ""));
            let (url, (rev, folder)) = match url.split_once("/tree/") {
                // The address of a folder's page.
                Some((url, rest))
                    if url.starts_with("https://github.com/") && url.split('/').count() == 5 =>
                {
                    (url, rest.split_once('/').unwrap_or((rest, "")))
                }
                _ => (url, rest.split_once(':').unwrap_or((rest, ""))),
            };
            let url = url.strip_prefix("github:").and_then(Self::github).unwrap_or_else(|| url.into());
            Self::Git { url, rev: some(rev), folder: some(folder) }
        };
        source.check().map(|()| Some(source))
    }

    /// The URL for `OWNER/REPOSITORY`.
    pub fn github(short: &str) -> Option<String> {
        let (owner, name) = short.split_once('/')?;
        (is_word(owner, "-_") && is_word(name, "-_."))
            .then(|| format!("https://github.com/{owner}/{}.git", name.trim_end_matches(".git")))
    }

    /// Refuses what git or npm would take for an option, a program or another kind of source.
    pub fn check(&self) -> Result<()> {
        let require = |holds: bool, text: &str, what: &str| match holds {
            true => Ok(()),
            false => Err(Error::invalid(format!("`{}` is not {what}", without_login(text)))),
        };
        match self {
            Self::Path { .. } => Ok(()),
            Self::Git { url, rev, folder } => {
                let is_url = match url.split_once("://") {
                    Some((scheme, rest)) => GIT_SCHEMES.contains(&scheme) && !rest.starts_with('-'),
                    None => url.starts_with('/') || (url.contains(':') && !url.contains("::")),
                };
                let is_plain = !url.starts_with('-') && !url.contains(char::is_control);
                require(is_url && is_plain, url, "the URL of a git repository")?;
                if let Some(rev) = rev {
                    require(is_word(rev, "-_./+@"), rev, "a branch, a tag or a commit")?;
                }
                folder.iter().try_for_each(|folder| checked_path(folder).map(drop))
            }
            Self::Npm { name, version, registry } => {
                let scoped = name.strip_prefix('@').and_then(|name| name.split_once('/'));
                let is_name = <[&str; 2]>::from(scoped.unwrap_or((name, name)))
                    .iter()
                    .all(|word| is_word(word, "-_.") && !word.starts_with('.'));
                require(is_name, name, "the name of an npm package")?;
                if let Some(version) = version {
                    let is_version = is_word(version, "-_.+^~<>=*| ") && !version.starts_with('.');
                    require(is_version, version, "a version, a range or a tag")?;
                }
                registry.iter().try_for_each(|url| require(is_web(url), url, "an https URL"))
            }
            Self::Download { url, sha256 } => {
                require(is_web(url), url, "an https URL")?;
                let is_digest = |it: &str| it.len() == 64 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
                sha256.iter().try_for_each(|it| require(is_digest(it), it, "a SHA-256 digest"))
            }
            Self::Command { command, .. } => {
                let is_plain = command.bytes().all(|byte| (b' '..=b'~').contains(&byte));
                let is_short = command.len() <= 500 && !command.contains("    ");
                require(is_plain && is_short, command, "one line of at most 500 plain characters")
            }
        }
    }

    /// Whether it names something on this machine. A catalogue from elsewhere has no reason to.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Path { .. } => true,
            Self::Git { url, .. } if url.starts_with('/') || url.starts_with("file:") => true,
            Self::Git { url, .. } | Self::Download { url, .. } | Self::Npm { registry: Some(url), .. } => {
                Url::parse(url).is_ok_and(|url| is_local_host(&url))
            }
            Self::Npm { .. } | Self::Command { .. } => false,
        }
    }

    /// What to call a plugin that does not name itself.
    pub fn default_name(&self) -> String {
        let path = match self {
            Self::Path { path } => &*path.to_string_lossy(),
            Self::Git { folder: Some(folder), .. } if !folder.trim_matches(['.', '/']).is_empty() => folder,
            Self::Git { url, .. } | Self::Download { url, .. } => url.split('?').next().unwrap_or_default(),
            Self::Npm { name, .. } => name,
            Self::Command { .. } => "",
        };
        let path = ["/", "/.git", ".git", ".zip"].iter().fold(path, |path, end| path.trim_end_matches(end));
        path.rsplit(['/', ':']).next().unwrap_or_default().replace('.', "-")
    }
}

/// As a user would type it, without a password.
impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let after = |mark: &str, text: &Option<String>| text.iter().map(|it| [mark, it].concat()).collect();
        let text: String = match self {
            Self::Path { path } => path.display().to_string(),
            Self::Git { url, rev, folder } => {
                let rev = rev.clone().or_else(|| folder.as_ref().map(|_| String::new()));
                [without_login(url), after("#", &rev), after(":", folder)].concat()
            }
            Self::Npm { name, version, registry } => {
                let registry = registry.as_deref().map(without_login);
                [format!("npm:{name}"), after("@", version), after(" at ", &registry)].concat()
            }
            Self::Download { url, .. } => without_login(url.split('?').next().unwrap_or_default()),
            Self::Command { command, .. } => format!("the command `{command}`"),
        };
        f.write_str(&text)
    }
}

fn without_login(url: &str) -> String {
    match Url::parse(url) {
        Ok(mut parsed) if url.starts_with("http") && url.contains('@') => {
            _ = (parsed.set_username(""), parsed.set_password(None));
            parsed.into()
        }
        _ => url.to_owned(),
    }
}

fn is_word(text: &str, signs: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

/// Plain HTTP is for this machine alone, since anyone on the way could change the code.
fn is_web(url: &str) -> bool {
    Url::parse(url)
        .is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_local_host(&url)))
}

pub(crate) fn is_local_host(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => {
            address.is_loopback() || address.is_link_local() || address.is_unspecified()
        }
        Ok(IpAddr::V6(address)) => {
            address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified()
        }
        Err(_) => host.rsplit('.').next() == Some("localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_user_types_is_read_shown_and_named() {
        for (typed, shown, name) in [
            ("https://example.com/a/words.git", "", "words"),
            ("git@example.com:a/words.js.git#v1.2", "", "words-js"),
            ("https://example.com/all#:plugins/words", "", "words"),
            ("https://example.com/all#next/2:words/", "", "words"),
            ("https://me:secret@example.com/words", "https://example.com/words", "words"),
            ("github:a/words#main", "https://github.com/a/words.git#main", "words"),
            ("https://github.com/a/all/tree/main/p/words", "https://github.com/a/all#main:p/words", "words"),
            ("npm:words", "", "words"),
            ("npm:@team/words", "", "words"),
            ("npm:@team/words@^1.2", "", "words"),
            ("https://example.com/words.zip?key=secret", "https://example.com/words.zip", "words"),
        ] {
            let source = Source::parse(typed).unwrap().unwrap();
            assert_eq!(source.to_string(), if shown.is_empty() { typed } else { shown });
            assert_eq!(source.default_name(), name, "{typed}");
        }
        for typed in ["words@market", "no/such/path", "./a:b"] {
            assert_eq!(Source::parse(typed).unwrap(), None, "{typed}");
        }
    }

    #[test]
    fn a_source_on_this_machine_is_told_from_others() {
        for (typed, is_local) in [
            ("file:///no/such/words", true),
            ("https://127.0.0.1/words", true),
            ("https://LOCALHOST./words.zip", true),
            ("https://[::1]/words", true),
            ("https://localhost.example.com/words", false),
            ("git@example.com:words", false),
            ("npm:words", false),
        ] {
            assert_eq!(Source::parse(typed).unwrap().unwrap().is_local(), is_local, "{typed}");
        }
    }

    #[test]
    fn what_git_or_npm_would_misread_is_refused() {
        for typed in [
            "--upload-pack=a:b",
            "ssh://-oOption=a/b",
            "ext::a",
            "other://example.com/a",
            "https://example.com/a#--force",
            "https://example.com/a#main:../b",
            "https://example.com/a#main:/b",
            "npm:--global",
            "npm:../a",
            "npm:a/b",
            "npm:a@file:b",
            "npm:a@..",
            "http://example.com/a.zip",
        ] {
            assert!(Source::parse(typed).is_err(), "{typed}");
        }
    }
}

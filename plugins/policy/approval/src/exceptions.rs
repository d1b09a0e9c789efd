//! Exceptions to the sandbox: what one really names, whether it is needed, and how it is put to the user.
//!
//! Paths are looked up through `fs`, since the world may be on another machine.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        agents::SessionData,
        fs::{FileKind, Locate, Place},
        log::Permission,
        sandbox::{Exception, GetPolicy, Policy},
    },
};
use wildmatch::WildMatch;

use crate::Approval;

pub const FORMS: &str = "an exception is `secrets`, a path, `read:PATH`, `$NAME` or `host:NAME`";

/// What a session's sandbox allows now.
pub struct Sandbox {
    policy: Policy,
    /// The exceptions that the user has granted for the session or longer.
    lasting: Vec<String>,
    home: PathBuf,
    /// The workspace, and what the config adds to it.
    writable: Vec<PathBuf>,
    protected: Vec<PathBuf>,
}

pub struct Wanted {
    pub asked: String,
    /// With its path real. That ends in a slash only if it is a directory that is yet to be made.
    pub real: String,
    place: Option<Place>,
}

impl Approval {
    pub(crate) async fn sandbox(&self, cx: &Cx, data: &SessionData) -> Result<Sandbox> {
        let policy = cx.call(GetPolicy {}).await?;
        let grants = self.grants(cx, data).await?;
        let lasting = grants.iter().filter_map(|(grant, _)| grant.as_exception()).map(Into::into).collect();
        let paths = [&["~".to_owned(), ".".to_owned()][..], &policy.writable, &policy.protected].concat();
        let mut real = cx.call(Locate { paths }).await?.into_iter().map(|place| PathBuf::from(place.path));
        let home = real.next().unwrap_or_default();
        let writable = real.by_ref().take(1 + policy.writable.len()).collect();
        Ok(Sandbox { policy, lasting, home, writable, protected: real.collect() })
    }
}

impl Sandbox {
    /// It is read-only in plan mode, whatever the session's is.
    pub fn permission(&self) -> Permission {
        self.policy.permission
    }

    /// Fails as invalid if one of them is no exception, or would have no effect.
    pub async fn look_up(&self, cx: &Cx, asked: &[String]) -> Result<Vec<Wanted>> {
        asked.iter().try_for_each(|asked| check_form(asked))?;
        let paths = asked.iter().filter_map(|asked| path_of(asked)).map(Into::into).collect();
        let mut places = cx.call(Locate { paths }).await?.into_iter();
        let wanted = |asked: &String| {
            let place = path_of(asked).and_then(|_| places.next());
            Ok(Wanted { asked: asked.clone(), real: self.real(asked, place.as_ref())?, place })
        };
        asked.iter().map(wanted).collect()
    }

    fn real(&self, asked: &str, place: Option<&Place>) -> Result<String> {
        let is_confined = self.permission() != Permission::Full;
        let why = match (Exception::parse(asked), place) {
            (Exception::Host(_), _) if is_confined && !self.policy.network => {
                "the config of `sandbox` turns the network off"
            }
            (Exception::Host(_), _) => return Ok(asked.to_ascii_lowercase()),
            (Exception::Secrets | Exception::Variable(_), _) => return Ok(asked.to_owned()),
            (_, None) => "`fs` does not say where it is",
            (_, Some(Place { path, kind: None, .. })) if path.contains(['*', '?']) => {
                "a path takes no wildcard, and a directory covers all beneath it"
            }
            (Exception::Read(_), Some(place)) if place.readable || !self.is_protected(&place.path) => {
                return Ok(format!("read:{}", place.path));
            }
            (Exception::Write(_), Some(place)) if place.writable || !self.is_protected(&place.path) => {
                let is_new_directory = place.kind.is_none() && asked.ends_with('/');
                return Ok(format!("{}{}", place.path, if is_new_directory { "/" } else { "" }));
            }
            _ => "it belongs to dshd, and no exception opens that",
        };
        Err(Error::invalid(format!("{} cannot be allowed: {why}", quoted(asked))))
    }

    fn is_protected(&self, path: &str) -> bool {
        self.protected.iter().any(|kept| Path::new(path).starts_with(kept))
    }

    /// Whether the user has granted this very exception. One for a directory does not stand for what is
    /// hidden or guarded in it.
    pub fn has(&self, wanted: &Wanted) -> bool {
        let real = wanted.real.trim_end_matches('/');
        self.can_keep(wanted) && self.lasting.iter().any(|known| known.trim_end_matches('/') == real)
    }

    /// Whether a call has it anyway.
    pub fn allows_without(&self, wanted: &Wanted) -> bool {
        let matches = |patterns: &[String], name| patterns.iter().any(|it| WildMatch::new(it).matches(name));
        match (Exception::parse(&wanted.real), &wanted.place) {
            (Exception::Variable(name), _) => matches(&self.policy.pass_variables, name),
            (Exception::Host(name), _) => {
                self.policy.allowed_hosts.as_ref().is_none_or(|all| matches(all, name))
            }
            (Exception::Read(path), Some(place)) => place.readable && self.is_open(path),
            (Exception::Write(path), Some(place)) => place.writable && self.is_open(path),
            _ => false,
        }
    }

    /// Whether commands have the same access there as `fs` has. Elsewhere they may get a copy, and in
    /// `.git` they have guards of their own.
    fn is_open(&self, path: &str) -> bool {
        let granted = self.lasting.iter().filter(|known| is_write(known)).map(Path::new);
        let roots = self.writable.iter().map(PathBuf::as_path).chain(granted);
        let mut rests = roots.filter_map(|root| Path::new(path).strip_prefix(root).ok());
        rests.any(|rest| rest.iter().all(|part| part != ".git"))
    }

    /// Under read-only, the world ignores a lasting exception that lets something be changed.
    pub fn can_keep(&self, wanted: &Wanted) -> bool {
        self.permission() != Permission::ReadOnly || !is_write(&wanted.real)
    }

    /// The exception for the directory of a file, unless that would be all of the user's home.
    pub fn directory_of(&self, file: &Wanted) -> Option<String> {
        let dir = Path::new(&file.real).parent().filter(|dir| !self.home.starts_with(dir))?;
        Some(format!("{}/", dir.display()))
    }

    pub fn question(&self, wanted: &Wanted) -> String {
        match Exception::parse(&wanted.real) {
            Exception::Secrets => {
                "Give programs the real values of this directory's .env and other secret files? \
                They stay masked for the model."
                    .to_owned()
            }
            Exception::Variable(name) => format!("Give programs the variable `{name}`?"),
            Exception::Host(name) => format!("Also reach the host `{name}`?"),
            Exception::Read(path) => format!("Also read {}?", self.quoted(path)),
            Exception::Write(path) => format!("Also write {}?", self.quoted(path)),
        }
    }

    /// A real path, with `~` for the user's home.
    pub fn quoted(&self, path: &str) -> String {
        let rest =
            self.home.to_str().and_then(|home| path.strip_prefix(home)).filter(|it| it.starts_with('/'));
        quoted(&rest.map_or_else(|| path.to_owned(), |rest| format!("~{rest}")))
    }
}

impl Wanted {
    /// The exception for a path, also for one such as `secrets` that would be read as another kind.
    pub fn path(path: &str) -> String {
        if is_write(path) { path.to_owned() } else { format!("./{path}") }
    }

    pub fn is_variable(&self) -> bool {
        matches!(Exception::parse(&self.real), Exception::Variable(_))
    }

    /// Whether it gives a command nothing that the permission `full` would not. That withholds variables
    /// too, and makes no directory.
    pub fn is_part_of_full(&self) -> bool {
        !self.is_variable() && !self.is_missing()
    }

    pub fn is_missing(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.kind.is_none())
    }

    pub fn is_directory(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.kind == Some(FileKind::Directory))
    }
}

pub fn is_write(exception: &str) -> bool {
    matches!(Exception::parse(exception), Exception::Write(_))
}

/// As `/approvals` lists it.
pub fn summary(exception: &str) -> String {
    match Exception::parse(exception) {
        Exception::Secrets => "the real values of secret files".to_owned(),
        Exception::Variable(name) => format!("the variable {}", quoted(name)),
        Exception::Host(name) => format!("the host {}", quoted(name)),
        Exception::Read(path) => format!("reading {}", quoted(path)),
        Exception::Write(path) => format!("writing {}", quoted(path)),
    }
}

/// In backticks. What could end them, start a line or be invisible is escaped, so a name cannot pass for our words.
pub fn quoted(text: &str) -> String {
    let escape = |char: char| match char {
        '`' => char.escape_unicode().to_string(),
        '\'' | '"' => char.to_string(),
        _ => char.escape_debug().to_string(),
    };
    format!("`{}`", text.chars().map(escape).collect::<String>())
}

fn path_of(exception: &str) -> Option<&str> {
    match Exception::parse(exception) {
        Exception::Read(path) | Exception::Write(path) => Some(path),
        _ => None,
    }
}

fn check_form(asked: &str) -> Result<()> {
    let is_made_of = |name: &str, marks: &str| {
        !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || marks.contains(char))
    };
    let is_valid = match Exception::parse(asked) {
        Exception::Secrets => true,
        Exception::Variable(name) => is_made_of(name, "_"),
        Exception::Host(name) => is_made_of(name, "-_.:[]*"),
        Exception::Read(path) | Exception::Write(path) => !path.trim().is_empty() && !path.contains('\0'),
    };
    if is_valid {
        Ok(())
    } else {
        Err(Error::invalid(format!("{} cannot be allowed: {FORMS}", quoted(asked))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_five_forms_are_exceptions() {
        for valid in ["secrets", "../a b", "~/.cache/", "read:.npmrc", "$NPM_TOKEN", "host:*.example.com"] {
            assert!(check_form(valid).is_ok(), "{valid}");
        }
        for invalid in ["", " ", "a\0", "read:", "$", "$HOME/.cache", "$*", "host:", "host:https://a/b"] {
            assert!(check_form(invalid).is_err(), "{invalid}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_quotes() {
        for (name, shown) in [
            ("/a/it's 文件", "`/a/it's 文件`"),
            ("/a`? No: `/b", r"`/a\u{60}? No: \u{60}/b`"),
            ("/a\n\x1b[2K\u{202e}", r"`/a\n\u{1b}[2K\u{202e}`"),
        ] {
            assert_eq!(quoted(name), shown);
        }
    }
}

//! What the user has allowed for longer than one call: for a session, in its log, or for a
//! directory, in a file.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::SystemTime,
};

use dshd_sdk::{
    Context, Cx, Fold, Handlers, Json, Result,
    api::{
        agents::SessionData,
        log::{LogEvent, Permission},
        sandbox::Exception,
        sessions::Append,
        tools::PreExecute,
    },
    saved, wire,
};
use dshd_shell::Line;
use encoding_rs::UTF_8;
use serde_json::{Map, Value};

use crate::{Approval, exceptions};

#[wire]
struct Granted(Grant);

impl LogEvent for Granted {
    const TYPE: &str = "approval/granted";
}

#[wire]
struct Forgotten(Grant);

impl LogEvent for Forgotten {
    const TYPE: &str = "approval/forgotten";
}

#[wire]
#[serde(untagged)]
pub enum Grant {
    Call(CallGrant),
    Exception(ExceptionGrant),
}

/// An exception to the sandbox, for every command and file tool.
#[wire]
pub struct ExceptionGrant {
    /// Its path is real.
    pub exception: String,
    /// Absent if it follows its session to another directory.
    cwd: Option<String>,
    remote: Option<String>,
}

/// A wider permission for some calls of one tool.
#[wire]
pub struct CallGrant {
    pub tool: String,
    /// Those that say what the call acts on. The others may differ between the calls of one grant.
    pub arguments: Map<String, Value>,
    /// What the call may have.
    pub permission: Permission,
    /// The session's permission when it was granted. The grant does not apply to a session with less.
    from: Permission,
    cwd: String,
    remote: Option<String>,
    /// The version of each script that its command names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scripts: BTreeMap<String, String>,
    /// The first words of the commands that it allows. `arguments` then has no `command`.
    prefix: Option<String>,
}

impl Grant {
    pub fn exception(exception: String, term: Term, data: &SessionData) -> Self {
        // The secrets of another directory are other secrets.
        let stays = term == Term::Always || exception == Exception::SECRETS;
        let cwd = stays.then(|| data.cwd.clone());
        Self::Exception(ExceptionGrant { exception, cwd, remote: data.remote.clone() })
    }

    pub fn is_for(&self, data: &SessionData) -> bool {
        let (cwd, remote) = match self {
            Self::Call(grant) => (Some(&grant.cwd), &grant.remote),
            Self::Exception(grant) => (grant.cwd.as_ref(), &grant.remote),
        };
        cwd.is_none_or(|cwd| *cwd == data.cwd) && *remote == data.remote
    }

    pub fn as_call(&self) -> Option<&CallGrant> {
        if let Self::Call(grant) = self { Some(grant) } else { None }
    }

    pub fn as_exception(&self) -> Option<&str> {
        if let Self::Exception(grant) = self { Some(&grant.exception) } else { None }
    }

    /// It replaces the same grant for other versions of its scripts.
    fn add_to(self, grants: &mut Vec<Self>) {
        self.remove_from(grants);
        grants.push(self);
    }

    fn remove_from(&self, grants: &mut Vec<Self>) {
        grants.retain(|other| match (self, other) {
            (Self::Call(one), Self::Call(other)) => !(one.covers_call(other) && other.covers_call(one)),
            _ => self != other,
        });
    }
}

impl CallGrant {
    pub fn of(call: &PreExecute, permission: Permission, data: &SessionData) -> Self {
        let targets = call.traits().roles.into_iter().filter(|(_, role)| role.is_target());
        let targets = targets.filter_map(|(name, _)| Some((name.clone(), call.arguments.get(name)?.clone())));
        Self {
            tool: call.name.clone(),
            arguments: targets.filter(|(_, value)| !value.is_null()).collect(),
            permission,
            from: data.permission,
            cwd: data.cwd.clone(),
            remote: data.remote.clone(),
            scripts: BTreeMap::new(),
            prefix: None,
        }
    }

    /// The same for every command that starts so. Its other arguments, such as `workdir`, stay.
    pub fn for_prefix(&self, prefix: &str) -> Self {
        let mut grant = Self { prefix: Some(prefix.to_owned()), scripts: BTreeMap::new(), ..self.clone() };
        grant.arguments.shift_remove("command");
        grant
    }

    pub fn line(&self) -> Option<Line> {
        self.arguments.get("command")?.as_str().map(Line::parse)
    }

    /// Whether one of the grants is for this very call, or their prefixes allow each of its commands.
    pub fn is_covered_by(&self, grants: &[Grant]) -> bool {
        let known = || grants.iter().filter_map(Grant::as_call);
        let prefix = |known: &Self| known.prefix.clone().filter(|it| known.covers_call(&self.for_prefix(it)));
        let prefixes: Vec<_> = known().filter_map(prefix).collect();
        known().any(|known| known.covers_call(self) && known.scripts == self.scripts)
            || (!prefixes.is_empty()
                && self.line().is_some_and(|line| line.is_allowed_by_prefixes(&prefixes)))
    }

    /// Whether it would cover the other if no script had changed.
    pub fn covers_call(&self, wanted: &Self) -> bool {
        (&self.tool, &self.arguments, &self.prefix) == (&wanted.tool, &wanted.arguments, &wanted.prefix)
            && (&self.cwd, &self.remote) == (&wanted.cwd, &wanted.remote)
            && self.permission >= wanted.permission
            && self.from <= wanted.from
    }
}

impl Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let CallGrant { tool, arguments, permission, prefix, .. } = match self {
            Self::Call(grant) => grant,
            Self::Exception(grant) => return f.write_str(&exceptions::summary(&grant.exception)),
        };
        let prefix = prefix.as_ref().map(|prefix| format!(" `{prefix} *`"));
        let has_arguments = prefix.is_none() || !arguments.is_empty();
        let arguments = has_arguments.then(|| format!(" {}", Json::of(arguments).text()));
        write!(
            f,
            "{tool}{}{} as {}",
            prefix.unwrap_or_default(),
            arguments.unwrap_or_default(),
            permission.name()
        )
    }
}

/// How long a grant lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Session,
    Always,
}

impl Approval {
    /// The session's own, and then those that are saved for its directory.
    pub(crate) async fn grants(&self, cx: &Cx, data: &SessionData) -> Result<Vec<(Grant, Term)>> {
        let logged = of_session(cx, data).await?.into_iter().map(|grant| (grant, Term::Session));
        let saved = self.saved.read()?.into_iter().map(|grant| (grant, Term::Always));
        Ok(logged.chain(saved).filter(|(grant, _)| grant.is_for(data)).collect())
    }

    pub(crate) async fn keep(
        &self,
        cx: &Cx,
        data: &SessionData,
        grants: Vec<Grant>,
        term: Term,
    ) -> Result<()> {
        let has_exception = grants.iter().any(|grant| grant.as_exception().is_some());
        match term {
            Term::Session => log(cx, data, grants.into_iter().map(Granted)).await?,
            Term::Always => {
                self.saved.change(|all| grants.into_iter().for_each(|grant| grant.add_to(all)))?
            }
        }
        if has_exception { self.update_scopes(cx, data).await } else { Ok(()) }
    }

    pub(crate) async fn forget(&self, cx: &Cx, data: &SessionData, grants: Vec<(Grant, Term)>) -> Result<()> {
        let (saved, logged): (Vec<_>, Vec<_>) =
            grants.into_iter().partition(|(_, term)| *term == Term::Always);
        if !saved.is_empty() {
            self.saved.change(|all| saved.iter().for_each(|(grant, _)| grant.remove_from(all)))?;
        }
        if !logged.is_empty() {
            log(cx, data, logged.into_iter().map(|(grant, _)| Forgotten(grant))).await?;
        }
        self.update_scopes(cx, data).await
    }
}

async fn log(cx: &Cx, data: &SessionData, events: impl Iterator<Item = impl LogEvent>) -> Result<()> {
    cx.call(Append::new(top_session(data), events).synced()).await.map(drop)
}

pub async fn of_session(cx: &Cx, data: &SessionData) -> Result<Vec<Grant>> {
    Ok(cx.fold::<Logged>(top_session(data)).await?.0)
}

#[derive(Clone, Default)]
struct Logged(Vec<Grant>);

impl Fold for Logged {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(grants), Granted(grant), _| grant.add_to(grants));
        on.event(|Self(grants), Forgotten(grant), _| grant.remove_from(grants));
    }
}

/// A session shares its grants with its subagents.
pub fn top_session(data: &SessionData) -> &str {
    data.ancestors.first().unwrap_or(&data.session)
}

/// The file is read at each use, because other daemons of this home write it too.
pub struct Saved {
    pub dir: PathBuf,
}

pub type Stamp = Option<(u64, u64, Option<SystemTime>)>;

impl Saved {
    pub fn read(&self) -> Result<Vec<Grant>> {
        let path = self.path();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.context(path.display())?,
        };
        serde_json::from_str(&UTF_8.decode(&bytes).0)
            .context(format_args!("fix or remove {}", path.display()))
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Grant>)) -> Result<()> {
        let lock = File::open(&self.dir)?;
        lock.lock()?;
        let mut grants = self.read()?;
        change(&mut grants);
        let (path, text) = (self.path(), serde_json::to_string_pretty(&grants)? + "\n");
        saved::replace(&path, text, 0o600).context(format_args!("cannot write {}", path.display()))
    }

    /// It differs after each change to the file, whoever made it.
    pub fn stamp(&self) -> Stamp {
        fs::metadata(self.path()).ok().map(|file| (file.ino(), file.len(), file.modified().ok()))
    }

    fn path(&self) -> PathBuf {
        self.dir.join("saved.json")
    }
}

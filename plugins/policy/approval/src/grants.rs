//! What the user has allowed for longer than one call: for a session, in its log, or for a
//! directory, in a file.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    fs::{self, File},
    io,
    path::PathBuf,
};

use dshd_sdk::{
    Context, Cx, Fold, Handlers, Json, Result,
    api::{
        agents::SessionData,
        log::{LogEvent, Permission},
        sessions::Append,
        tools::PreExecute,
    },
    saved, wire,
};
use encoding_rs::UTF_8;
use serde_json::{Map, Value};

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
pub struct Grant {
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
}

impl Grant {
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
        }
    }

    pub fn covers(&self, wanted: &Self) -> bool {
        self.covers_call(wanted) && self.scripts == wanted.scripts
    }

    /// It replaces the same grant for other versions of its scripts.
    pub fn add_to(self, grants: &mut Vec<Self>) {
        grants.retain(|earlier| !self.is_like(earlier));
        grants.push(self);
    }

    /// Whether it is the same grant, perhaps for other versions of its scripts.
    fn is_like(&self, other: &Self) -> bool {
        self.covers_call(other) && other.covers_call(self)
    }

    /// Whether it would cover the other if no script had changed.
    pub fn covers_call(&self, wanted: &Self) -> bool {
        (&self.tool, &self.arguments) == (&wanted.tool, &wanted.arguments)
            && (&self.cwd, &self.remote) == (&wanted.cwd, &wanted.remote)
            && self.permission >= wanted.permission
            && self.from <= wanted.from
    }

    pub fn is_for(&self, data: &SessionData) -> bool {
        (&self.cwd, &self.remote) == (&data.cwd, &data.remote)
    }

    pub async fn keep_for_session(&self, cx: &Cx, data: &SessionData) -> Result<()> {
        cx.call(Append::new(top_session(data), [Granted(self.clone())]).synced()).await.map(drop)
    }

    pub async fn forget_for_session(&self, cx: &Cx, data: &SessionData) -> Result<()> {
        cx.call(Append::new(top_session(data), [Forgotten(self.clone())]).synced()).await.map(drop)
    }
}

impl Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { tool, arguments, permission, .. } = self;
        write!(f, "{tool} {} as {}", Json::of(arguments).text(), permission.name())
    }
}

pub async fn of_session(cx: &Cx, data: &SessionData) -> Result<Vec<Grant>> {
    Ok(cx.fold::<Logged>(top_session(data)).await?.0)
}

#[derive(Clone, Default)]
struct Logged(Vec<Grant>);

impl Fold for Logged {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(grants), Granted(grant), _| grant.add_to(grants));
        on.event(|Self(grants), Forgotten(grant), _| grants.retain(|earlier| !grant.is_like(earlier)));
    }
}

/// A session shares its grants with its subagents.
fn top_session(data: &SessionData) -> &str {
    data.ancestors.first().unwrap_or(&data.session)
}

/// The file is read at each use, because other daemons of this home write it too.
pub struct Saved {
    pub dir: PathBuf,
}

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

    pub fn change(&self, change: impl FnOnce(&mut Vec<Grant>)) -> Result<()> {
        let lock = File::open(&self.dir)?;
        lock.lock()?;
        let mut grants = self.read()?;
        change(&mut grants);
        let (path, text) = (self.path(), serde_json::to_string_pretty(&grants)? + "\n");
        saved::replace(&path, text, 0o600).context(format_args!("cannot write {}", path.display()))
    }

    fn path(&self) -> PathBuf {
        self.dir.join("saved.json")
    }
}

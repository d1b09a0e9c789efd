//! The stored logins: one file each, in a part of the home that the sandbox hides. Any number of processes share
//! them. A reader needs no lock, since a file is replaced whole. A writer locks, and then reads again.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{Context, Error, Json, Result, saved, wire};
use tokio::time::{Instant, sleep};

use super::{Account, tokens::Tokens};

const FOLDER: &str = "data/mcp/logins";

/// Longer than a holder's request can take.
const LOCK_WAIT: Duration = Duration::from_secs(45);
const LOCK_POLL: Duration = Duration::from_millis(20);

#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Record {
    pub name: String,
    /// See [`digest`].
    pub url_digest: String,
    /// The `WWW-Authenticate` of the last refusal. A server may refuse only some calls, which a login cannot repeat.
    pub challenge: Option<String>,
    /// What the server has asked for since the last login.
    pub missing_scopes: Vec<String>,
    pub grant: Option<Grant>,
}

/// What one authorization server has granted. Its secrets go to these endpoints and no others.
#[wire]
pub struct Grant {
    /// New at each login, and the same after a renewal.
    pub id: String,
    /// The origin of the token endpoint, if the authorization server has no metadata.
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub resource: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// The secret goes in the form, and not in a header.
    pub posts_secret: bool,
    /// Those that were asked for.
    pub scopes: Vec<String>,
    /// Absent once the authorization server has refused to renew them.
    pub tokens: Option<Tokens>,
}

impl Record {
    pub fn tokens(&self) -> Option<&Tokens> {
        self.grant.as_ref()?.tokens.as_ref()
    }
}

/// Stands for a URL, which may hold a key.
pub fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// The place of one login.
pub struct Slot(PathBuf);

/// The right to write a slot, until it is dropped.
pub struct Locked<'a> {
    slot: &'a Slot,
    _lock: File,
}

impl Slot {
    /// Another URL, client or list of scopes has another slot, so it never gets these tokens. So has another
    /// name, which allows two accounts at one server.
    pub fn of(home: &Path, Account { name, url, oauth, .. }: &Account) -> Self {
        let key =
            (name, url, &oauth.client_id, &oauth.scopes, &oauth.auth_server_metadata_url, oauth.is_machine());
        Self(home.join(FOLDER).join(digest(Json::of(&key).text())).with_extension("json"))
    }

    pub fn all(home: &Path) -> Vec<Self> {
        let paths = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).map(Self).collect()
    }

    /// A damaged file counts as no login, so the next login replaces it.
    pub fn read(&self) -> Result<Record> {
        match fs::read(&self.0) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Record::default()),
            Err(error) => Err(error).context(format_args!("cannot read {}", self.0.display())),
        }
    }

    pub async fn lock(&self) -> Result<Locked<'_>> {
        let path = self.0.with_extension("lock");
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
            File::options().create(true).append(true).mode(0o600).open(&path)
        };
        let lock = open().context(format_args!("cannot open {}", path.display()))?;
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { slot: self, _lock: lock }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(LOCK_POLL).await,
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::failed(format!("another dshd process holds {}", path.display())));
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).context(format_args!("cannot lock {}", path.display()));
                }
            }
        }
    }
}

impl Locked<'_> {
    pub fn write(&self, account: &Account, record: Record) -> Result<()> {
        let record = Record { name: account.name.clone(), url_digest: digest(&account.url), ..record };
        let path = &self.slot.0;
        saved::replace(path, Json::of(&record).text(), 0o600)
            .context(format_args!("cannot write {}", path.display()))
    }

    /// The lock's file stays, since another process may be waiting on it.
    pub fn remove(&self) -> Result<()> {
        let path = &self.slot.0;
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context(format_args!("cannot remove {}", path.display())),
        }
    }
}

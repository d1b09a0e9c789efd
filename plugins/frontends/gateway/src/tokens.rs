//! The file of tokens. `dshd gateway token` writes it, also while the gateway is off, and the plugin reads it.

use std::{
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use dshd_sdk::{Code, Context, Error, Result, api::log::Permission, did_you_mean, home::Home, saved, wire};

/// What a token may do.
#[wire]
pub struct Token {
    pub name: String,
    /// Methods, patterns and sets, as in [`methods`](crate::methods).
    pub allow: Vec<String>,
    /// The widest permission of a session that it may drive.
    pub permission: Permission,
    /// Where its sessions are, without symlinks. The first is the default for a new one.
    pub directories: Vec<PathBuf>,
    /// Those that it may choose for a session.
    pub presets: Vec<String>,
    /// Milliseconds since 1970.
    pub created: u64,
    pub expires: Option<u64>,
}

impl Token {
    /// A token that may open a session with no sandbox can do anything there, so nothing is gained by
    /// checking its params.
    pub fn is_confined(&self) -> bool {
        self.permission != Permission::Full
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= now())
    }
}

#[wire]
pub struct Stored {
    /// BLAKE3, in hex. The secret has 256 random bits, so it needs no salt and no slow hash.
    pub hash: String,
    pub token: Token,
}

/// Changes whenever the file is replaced or edited.
pub(crate) type Stamp = (u64, u64, Option<SystemTime>);

pub struct TokenFile(PathBuf);

impl TokenFile {
    /// The sandbox hides all of `data`.
    pub fn of(home: &Home) -> Self {
        Self(home.join("data/gateway/tokens.json"))
    }

    pub fn read(&self) -> Result<Vec<Stored>> {
        let path = self.0.display();
        let text = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.context(&path)?,
        };
        serde_json::from_slice(&text).map_err(|error| {
            Error::failed(format!("{path} is damaged ({error}); remove it, and add the tokens again"))
        })
    }

    /// Gives the secret, which is stored nowhere.
    pub fn add(&self, token: Token) -> Result<String> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
        if !(1..=64).contains(&token.name.chars().count()) || !token.name.chars().all(is_plain) {
            return Err(Error::invalid("a token's name has 1 to 64 letters, digits and `-_.@`"));
        }
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(Error::failed)?;
        let secret = format!("dshd_{}", blake3::Hash::from_bytes(bytes));
        self.change(|all| {
            let name = &token.name;
            if all.iter().any(|stored| stored.token.name == *name) {
                let message =
                    format!("there is a token `{name}`; first run `dshd gateway token revoke {name}`");
                return Err(Error::new(Code::CONFLICT, message));
            }
            all.push(Stored { hash: blake3::hash(secret.as_bytes()).to_string(), token });
            Ok(())
        })?;
        Ok(secret)
    }

    pub fn revoke(&self, name: &str) -> Result<()> {
        self.change(|all| {
            let at = all.iter().position(|stored| stored.token.name == name).ok_or_else(|| {
                let hint = did_you_mean(name, all.iter().map(|stored| &stored.token.name));
                let hint = if hint.is_empty() { "; see `dshd gateway token list`" } else { hint.as_str() };
                Error::new(Code::NOT_FOUND, format!("there is no token `{name}`{hint}"))
            })?;
            all.remove(at);
            Ok(())
        })
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Stored>) -> Result<()>) -> Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        DirBuilder::new().recursive(true).mode(0o700).create(folder).context(folder.display())?;
        let lock = File::create(self.0.with_extension("lock")).context(folder.display())?;
        lock.lock()?;
        let mut all = self.read()?;
        change(&mut all)?;
        saved::replace(&self.0, serde_json::to_vec_pretty(&all)?, 0o600).context(self.0.display())?;
        // A revoked token must not come back after a power cut.
        Ok(File::open(folder)?.sync_all()?)
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        fs::metadata(&self.0).ok().map(|found| (found.ino(), found.len(), found.modified().ok()))
    }
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

#[cfg(test)]
pub(crate) fn example(allow: &[&str], permission: Permission) -> Token {
    Token {
        name: "ci".to_owned(),
        allow: allow.iter().map(ToString::to_string).collect(),
        permission,
        directories: vec!["/".into()],
        presets: vec!["minimal".to_owned()],
        created: 0,
        expires: None,
    }
}

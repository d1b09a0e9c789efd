//! The tokens that are in force now.

use std::sync::{Arc, Mutex};

use dshd_sdk::{Error, Result};
use tokio_util::sync::CancellationToken;

use crate::{
    forbidden, lock,
    rate::Bucket,
    tokens::{Stamp, Stored, Token, TokenFile},
};

pub struct Keyring {
    file: TokenFile,
    calls_per_minute: u32,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    stamp: Option<Stamp>,
    grants: Vec<Arc<Grant>>,
}

/// A token, shared by all its connections.
pub struct Grant {
    hash: blake3::Hash,
    pub token: Token,
    pub calls: Mutex<Bucket>,
    /// Is cancelled when the token is revoked or has expired.
    pub ended: CancellationToken,
}

impl Grant {
    pub fn why_ended(&self) -> Error {
        let how = if self.token.has_expired() { "has expired" } else { "was revoked" };
        forbidden(format!("the token `{}` {how}", self.token.name))
    }
}

impl Keyring {
    pub fn new(file: TokenFile, calls_per_minute: u32) -> Self {
        Self { file, calls_per_minute, loaded: Mutex::default() }
    }

    pub fn find(&self, secret: &str) -> Result<Arc<Grant>> {
        self.refresh();
        // Hashes are compared in constant time.
        let hash = blake3::hash(secret.as_bytes());
        match lock(&self.loaded).grants.iter().find(|grant| grant.hash == hash) {
            Some(grant) if grant.ended.is_cancelled() => Err(grant.why_ended()),
            Some(grant) => Ok(grant.clone()),
            None => Err(forbidden("the token is wrong, or was revoked")),
        }
    }

    /// Ends the tokens that have expired, and follows a change of the file.
    pub fn refresh(&self) {
        if lock(&self.loaded).stamp != self.file.stamp() {
            self.reload();
        }
        for grant in lock(&self.loaded).grants.iter().filter(|grant| grant.token.has_expired()) {
            grant.ended.cancel();
        }
    }

    pub fn reload(&self) {
        let stamp = self.file.stamp();
        let (stamp, stored) = match self.file.read() {
            Ok(stored) => (stamp, stored),
            Err(error) => {
                let mut loaded = lock(&self.loaded);
                if !loaded.grants.is_empty() {
                    eprintln!("every token is refused: {error}");
                }
                loaded.grants.drain(..).for_each(|grant| grant.ended.cancel());
                // The cause may pass with no change of the file, so the next request tries again.
                (None, Vec::new())
            }
        };
        let mut loaded = lock(&self.loaded);
        let mut old = std::mem::replace(&mut *loaded, Loaded { stamp, grants: Vec::new() }).grants;
        for Stored { hash, token } in stored {
            let Ok(hash) = blake3::Hash::from_hex(hash) else { continue };
            loaded.grants.push(match old.iter().position(|it| it.hash == hash && it.token == token) {
                Some(at) => old.swap_remove(at),
                None => {
                    let calls = Mutex::new(Bucket::new(self.calls_per_minute));
                    Arc::new(Grant { hash, token, calls, ended: CancellationToken::new() })
                }
            });
        }
        old.iter().for_each(|grant| grant.ended.cancel());
    }
}

#[cfg(test)]
mod tests {
    use dshd_sdk::{api::log::Permission, home::Home};

    use super::*;
    use crate::tokens::example;

    #[test]
    fn a_token_ends_when_it_is_revoked_has_expired_or_its_file_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let (file, keyring) = (TokenFile::of(&home), Keyring::new(TokenFile::of(&home), 1));
        let add = |name: &str, expires| {
            file.add(Token { name: name.into(), expires, ..example(&["read"], Permission::ReadOnly) })
                .unwrap()
        };
        let (kept, revoked, expired) =
            (add("kept", Some(u64::MAX)), add("revoked", None), add("old", Some(1)));
        let (kept_grant, revoked_grant) = (keyring.find(&kept).unwrap(), keyring.find(&revoked).unwrap());
        assert_eq!(keyring.find(&expired).err().unwrap().message, "the token `old` has expired");

        file.revoke("revoked").unwrap();
        assert!(keyring.find(&revoked).is_err() && revoked_grant.ended.is_cancelled());
        assert!(!kept_grant.ended.is_cancelled());

        std::fs::write(home.join("data/gateway/tokens.json"), "[").unwrap();
        assert!(keyring.find(&kept).is_err() && kept_grant.ended.is_cancelled());
    }
}

//! The token of one server's requests: reading it, renewing it, and telling when only the user can help.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use dshd_sdk::{Code, Context, Error, Result};
use dshd_secrets::Mask;
use reqwest::{StatusCode, Url};
use rmcp::transport::{
    DynamicTransportError,
    auth::{AuthError, WWWAuthenticateParams},
};

use super::{
    Account,
    discovery::{Discovered, add_new},
    store::{Record, Slot},
    web::{Web, quoted},
};
use crate::{sender::Failure, target::Target};

/// How many of the latest tokens are masked in errors.
const MASKED_TOKENS: usize = 4;

/// Of a longer challenge only the start is read.
const CHALLENGE_CHARS: usize = 8192;

#[derive(Clone)]
pub struct Login(Arc<Shared>);

struct Shared {
    account: Account,
    slot: Slot,
    state: Mutex<State>,
    /// Held during a renewal.
    renewal: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The id of the grant with which the connection was opened.
    grant: Option<String>,
    refusal: Option<Refusal>,
    /// A token that was refused although it was new. Renewing it for each request would not help.
    refused_token: Option<String>,
    sent: Vec<String>,
}

/// Why a server refuses, where trying again would not help.
#[derive(Clone)]
pub struct Refusal {
    /// It follows "the MCP server `NAME`".
    pub text: String,
    pub needs_login: bool,
}

/// A 401 or a 403.
struct Challenge {
    header: Option<String>,
    /// Present if the token is good, but lacks these scopes.
    scopes: Option<Vec<String>>,
}

/// Why [`Login::send`] had no token that the server takes, if that is the failure. It follows the server's name.
pub fn denial(error: &DynamicTransportError) -> Option<&str> {
    match error.error.downcast_ref::<Failure>()? {
        Failure::Auth(AuthError::AuthorizationFailed(text)) => Some(text.as_str()),
        _ => None,
    }
}

impl Login {
    pub(crate) fn of(home: &Path, name: &str, target: &Target) -> Option<Self> {
        let account = Account::of(name, &target.launch, &target.env)?;
        let slot = Slot::of(home, &account);
        let (state, renewal) = Default::default();
        Some(Self(Arc::new(Shared { account, slot, state, renewal }))).inspect(Self::reset)
    }

    pub fn account(&self) -> &Account {
        &self.0.account
    }

    /// Call it before each new connection.
    pub fn reset(&self) {
        let grant = self.grant_id();
        let mut state = self.state();
        (state.grant, state.refusal) = (grant, None);
    }

    /// Whether the user has logged in or out since [`Self::reset`].
    pub fn has_changed(&self) -> bool {
        !self.0.account.oauth.is_machine() && self.grant_id() != self.state().grant
    }

    pub fn refusal(&self) -> Option<Refusal> {
        self.state().refusal.clone()
    }

    /// A server that fails may quote the token that it was given.
    pub fn add_secrets(&self, mask: &mut Mask) {
        self.state().sent.iter().for_each(|token| mask.add("token", token));
    }

    /// Waits for a renewal that is under way. A process that ended within one would lose the only refresh token.
    pub async fn settled(&self) {
        drop(self.0.renewal.lock().await);
    }

    /// Sends a request with the token, and once more if a new token may help. A refused request was not run, so
    /// that is safe. `send` must keep to the server's origin.
    pub async fn send<T, F>(&self, send: impl Fn(Option<String>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let denied = |error: Error| Err(Failure::Auth(AuthError::AuthorizationFailed(error.message)));
        self.try_tokens(send).await.unwrap_or_else(denied)
    }

    async fn try_tokens<T, F>(&self, send: impl Fn(Option<String>) -> F) -> Result<Result<T, Failure>>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let (mut token, mut is_new) = self.token().await?;
        loop {
            token.iter().for_each(|token| self.remember(token));
            let challenge = match send(token.clone()).await {
                Ok(answer) => {
                    self.accepted(&token);
                    return Ok(Ok(answer));
                }
                Err(failure) => match Challenge::of(&failure, &self.0.account.url, token.is_some()) {
                    Some(challenge) => challenge,
                    None => return Ok(Err(failure)),
                },
            };
            let is_hopeless = is_new || (token.is_some() && self.state().refused_token == token);
            let renewed = match challenge.scopes {
                Some(_) if self.0.account.oauth.is_machine() && !is_new => {
                    self.step_up(&challenge, &token).await?
                }
                None if !is_hopeless => self.renew(token.clone(), challenge.header.clone()).await?,
                _ => None,
            };
            if renewed.is_none() {
                return Err(self.refuse(challenge, token).await);
            }
            (token, is_new) = (renewed, true);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn grant_id(&self) -> Option<String> {
        Some(self.0.slot.read().ok()?.grant?.id)
    }

    fn remember(&self, token: &str) {
        let sent = &mut self.state().sent;
        if !sent.iter().any(|it| it == token) {
            sent.insert(0, token.to_owned());
            sent.truncate(MASKED_TOKENS);
        }
    }

    /// Once a token works, an earlier one's refusal no longer counts. A missing scope still does.
    fn accepted(&self, token: &Option<String>) {
        let mut state = self.state();
        if token.is_some() && (state.refused_token.is_some() || self.0.account.oauth.is_machine()) {
            (state.refused_token, state.refusal) = (None, None);
        }
    }

    /// Also whether it has just been renewed.
    async fn token(&self) -> Result<(Option<String>, bool)> {
        let record = self.0.slot.read().context("has a login that cannot be used")?;
        let Some(tokens) = record.tokens() else { return Ok((None, false)) };
        let old = Some(tokens.access.clone());
        if tokens.is_due()
            && let Ok(Some(new)) = self.renew(old.clone(), None).await
        {
            return Ok((Some(new), true));
        }
        // It may still work. If it does not, the next try at renewing it gives the cause.
        Ok((old, false))
    }

    /// A token other than `old`, or `None` if that takes the user.
    async fn renew(&self, old: Option<String>, challenge: Option<String>) -> Result<Option<String>> {
        let this = self.0.clone();
        // In a task of its own, so that a call that is cancelled cannot drop a rotated token before it is stored.
        let renewed = tokio::spawn(async move { this.renew(old, challenge).await }).await?;
        renewed.context("cannot get a token").inspect_err(|error| {
            if error.code != Code::FAILED {
                self.state().refusal = Some(Refusal { text: error.message.clone(), needs_login: false });
            }
        })
    }

    /// A client that logs in by itself asks for the further scopes, unless it has done so before.
    async fn step_up(&self, challenge: &Challenge, old: &Option<String>) -> Result<Option<String>> {
        match self.0.note(challenge).await? {
            true => self.renew(old.clone(), None).await,
            false => Ok(None),
        }
    }

    async fn refuse(&self, challenge: Challenge, token: Option<String>) -> Error {
        let account = &self.0.account;
        let is_missing = match self.0.note(&challenge).await {
            Ok(is_missing) => is_missing,
            Err(error) => return Error::failed(format!("needs a login, which cannot be stored: {error}")),
        };
        let (login, is_machine) = (account.command("login"), account.oauth.is_machine());
        let scopes = challenge.scopes.as_ref().map(|scopes| quoted(&scopes.join(" ")));
        let (text, needs_login) = match scopes {
            Some(scopes) if is_missing && !is_machine => {
                (format!("needs a login with the scope `{scopes}`: run `{login}`"), true)
            }
            Some(scopes) if scopes.is_empty() => {
                ("says that the login lacks a scope, but not which".into(), false)
            }
            Some(scopes) if account.oauth.scopes.is_some() => (
                format!("wants the scope `{scopes}`; check `oauth.scopes`, and your account's rights"),
                false,
            ),
            Some(scopes) => (
                format!("wants the scope `{scopes}`, which was asked for; check your account's rights"),
                false,
            ),
            None if is_machine => ("refuses the token that its authorization server gave".into(), false),
            None => match Web::new(&account.url, &account.proxies) {
                Ok(_) => (format!("needs a login: run `{login}`"), true),
                Err(error) => (format!("needs a login, but {error}"), false),
            },
        };
        let mut state = self.state();
        state.refusal = Some(Refusal { text: text.clone(), needs_login });
        if challenge.scopes.is_none() {
            state.refused_token = token;
        }
        Error::new(Code::FORBIDDEN, text)
    }
}

impl Shared {
    async fn renew(&self, old: Option<String>, challenge: Option<String>) -> Result<Option<String>> {
        let Self { account, slot, .. } = self;
        let _renewal = self.renewal.lock().await;
        let locked = slot.lock().await?;
        let mut record = slot.read()?;
        // Another process was first. Its renewal may have used up the refresh token that was there before.
        if let Some(tokens) = record.tokens().filter(|it| Some(&it.access) != old.as_ref() && !it.is_due()) {
            return Ok(Some(tokens.access.clone()));
        }
        if account.oauth.is_machine() {
            record.challenge = challenge.or(record.challenge);
            record.grant = Some(Discovered::of(account, &record).await?.grant_to_client(account).await?);
            record.missing_scopes.clear();
        } else {
            let refresh = record.tokens().and_then(|tokens| tokens.refresh.clone());
            let Some((grant, refresh)) = record.grant.as_mut().zip(refresh) else { return Ok(None) };
            let web = Web::new(&account.url, &account.proxies)?;
            grant.tokens = match grant.refresh(&web, &account.oauth, &refresh).await {
                Err(error) if error.code == Code::FORBIDDEN => {
                    eprintln!("{}: its login has ended: {error}", account.name);
                    None
                }
                renewed => Some(renewed?),
            };
        }
        let token = record.tokens().map(|tokens| tokens.access.clone());
        locked.write(account, record)?;
        Ok(token)
    }

    /// Keeps a challenge for the next login. Answers whether that would ask for more than the last one did.
    async fn note(&self, challenge: &Challenge) -> Result<bool> {
        let locked = self.slot.lock().await?;
        let before = self.slot.read()?;
        let asked = before.grant.as_ref().map_or(&[][..], |grant| &grant.scopes[..]);
        let scopes = challenge.scopes.iter().flatten().filter(|_| self.account.oauth.scopes.is_none());
        let missing: Vec<String> = scopes.filter(|scope| !asked.contains(scope)).cloned().collect();
        let is_missing = !missing.is_empty();
        let mut record = Record { challenge: challenge.header.clone(), ..before.clone() };
        add_new(&mut record.missing_scopes, missing);
        if record != before {
            locked.write(&self.account, record)?;
        }
        Ok(is_missing)
    }
}

impl Challenge {
    fn of(failure: &Failure, url: &str, had_token: bool) -> Option<Self> {
        let (header, is_forbidden) = match failure {
            Failure::AuthRequired(error) => (error.www_authenticate_header.as_str(), false),
            Failure::InsufficientScope(error) => (error.www_authenticate_header.as_str(), true),
            // Servers of 2025-03-26 send no header. The library reports that in these two ways.
            Failure::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => ("", false),
            Failure::Client(error) if error.status() == Some(StatusCode::UNAUTHORIZED) => ("", false),
            _ => return None,
        };
        let header: String = header.chars().take(CHALLENGE_CHARS).collect();
        let params = WWWAuthenticateParams::parse(&header, &Url::parse(url).ok()?);
        let scopes = match is_forbidden && had_token {
            true if !params.is_insufficient_scope() => return None,
            true => Some(params.scope.unwrap_or_default().split_whitespace().map(str::to_owned).collect()),
            false => None,
        };
        Some(Self { header: Some(header).filter(|header| !header.is_empty()), scopes })
    }
}

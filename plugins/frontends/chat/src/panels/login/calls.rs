//! What the steps ask of the daemon. Only `llm.providers`, which uses no network, comes before the user's choice.

use std::any::Any;

use dshd_frontend::{local::progress, sessions::in_scope, view::count};
use dshd_sdk::{
    Call, Code, Error, Result,
    api::{
        agents::Configure,
        llm::{Listing, Model, Resolve, UNAUTHORIZED, UNREACHABLE},
        local::{Downloaded, InstallLocalModel, LocalPlan, PlanLocalModel},
        log::Settings,
        login::{ConnectModel, ConnectedModel, Credentials, ListModelsWith, ListProviders},
    },
    client::{Session, environment},
    kernel::{ConfigSet, ScopeSettle},
};
use futures_util::future::{AbortHandle, abortable};

use super::panel::{Login, Step};
use crate::{
    Chat,
    panels::{
        Flow,
        menu::{Item, Menu},
    },
};

const REMINDER: &str = "Please wait. ";

/// A call that is under way. Dropping this cancels it.
pub struct Waiting {
    pub what: String,
    call: AbortHandle,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.call.abort();
    }
}

impl Login {
    pub(super) fn open(chat: &Chat, wanted: String) -> Self {
        let (mut login, client) = (Self::default(), chat.client.clone());
        login.credentials.env = environment();
        let listing = async move { client.call(ListProviders { env: environment() }).await };
        login.start(chat, "Reading the providers", listing, move |login, chat, listed| {
            // A server can still be given by its URL.
            let problem =
                listed.map(|providers| login.providers = providers).err().map(|error| error.message);
            let is_known = login.providers.iter().any(|provider| provider.name == wanted);
            // What was typed is not repeated, since it may be a key.
            let unknown = (!is_known && !wanted.is_empty()).then(|| "No provider has that name".to_owned());
            login.show_providers(problem.or(unknown));
            if is_known {
                login.choose_provider(chat, &wanted);
            }
            Flow::Stay
        });
        login
    }

    /// For a key press that has to wait for the call.
    pub(super) fn remind(&mut self) {
        if let Some(waiting) = self.waiting.as_mut().filter(|waiting| !waiting.what.starts_with(REMINDER)) {
            waiting.what.insert_str(0, REMINDER);
        }
    }

    pub(super) fn list_models(&mut self, chat: &Chat) {
        let (client, credentials) = (chat.client.clone(), self.credentials_to_try());
        let listing = async move { client.call(ListModelsWith { credentials }).await };
        self.start(chat, "Asking the server", listing, |login, _, listed| {
            match listed {
                Ok(Listing {
                    error: Some(message),
                    error_code: Some(code @ (UNAUTHORIZED | UNREACHABLE)),
                    ..
                }) => {
                    login.ask_again(Error::new(code, message));
                }
                Ok(Listing { provider, models, error, .. }) => {
                    let item = |model: Model| {
                        let window = model.context_window.map(|tokens| format!("{} tokens", count(tokens)));
                        let name = model.name.strip_prefix(&format!("{provider}/")).unwrap_or(&model.name);
                        Item::new(name, window.unwrap_or_default())
                    };
                    let none = models.is_empty().then(|| "The server lists no models".to_owned());
                    let problem = error.map(|error| format!("The server gave no list: {error}")).or(none);
                    login.go(Step::Model(Menu::new(models.into_iter().map(item).collect())), problem);
                }
                Err(error) if error.code == UNAUTHORIZED => login.ask_again(error),
                Err(error) => login.problem = Some(error.message),
            }
            Flow::Stay
        });
    }

    pub(super) fn connect(&mut self, chat: &Chat, model: String) {
        let (session, what) = (chat.session(), format!("Checking {model}"));
        let connect = ConnectModel { model: Some(model), ..ConnectModel::new(self.credentials_to_try()) };
        let connecting = async move {
            let connected = session.call(connect).await?;
            Ok((adopt(&session, connected.model.clone()).await, connected))
        };
        self.start(chat, what, connecting, |login, chat, outcome| match outcome {
            Ok((adopted, ConnectedModel { key_file, warnings, .. })) => {
                login.finish(chat, adopted, key_file, warnings)
            }
            Err(error) if matches!(error.code, UNAUTHORIZED | UNREACHABLE) => {
                login.ask_again(error);
                Flow::Stay
            }
            Err(error) => {
                login.problem = Some(format!("Nothing was stored. {error}"));
                Flow::Stay
            }
        });
    }

    pub(super) fn plan_download(&mut self, chat: &Chat) {
        let client = chat.client.clone();
        let planning = async move { client.call(PlanLocalModel { source: None, env: environment() }).await };
        self.start(chat, "Looking at this machine", planning, |login, _, plan| {
            match plan {
                Ok(plan) => login.go(Step::Download(plan), None),
                Err(error) if error.code == Code::UNKNOWN_METHOD => {
                    login.problem =
                        Some("Local models are off. `dshd plugin enable gguf` turns them on".into());
                }
                Err(error) => login.problem = Some(error.message),
            }
            Flow::Stay
        });
    }

    pub(super) fn download(&mut self, chat: &Chat, LocalPlan { source, bytes, .. }: LocalPlan) {
        let (client, install) =
            (chat.client.clone(), InstallLocalModel { source, bytes, env: environment() });
        let starting = async move { Ok(client.connection().await?.call(install)) };
        self.start(chat, "Starting", starting, |login, chat, started| {
            match started {
                Ok(call) => login.follow_download(chat, "Starting".to_owned(), call),
                Err(error) => login.problem = Some(error.message),
            }
            Flow::Stay
        });
    }

    /// Each item of the stream is a job of its own, so that the screen is drawn after it.
    fn follow_download(&mut self, chat: &Chat, what: String, mut call: Call<String, Downloaded>) {
        let next = async move { Ok((call.next().await, call)) };
        self.start(chat, what, next, |login, chat, next| {
            match next {
                Ok((Some(downloaded), call)) => login.follow_download(chat, progress(downloaded), call),
                Ok((None, call)) => login.adopt_download(chat, call),
                Err(error) => login.problem = Some(error.message),
            }
            Flow::Stay
        });
    }

    fn adopt_download(&mut self, chat: &Chat, call: Call<String, Downloaded>) {
        let session = chat.session();
        let adopting = async move {
            let model = call.await?;
            let key = dshd_frontend::local::MODEL_KEY.to_owned();
            session.call(ConfigSet { key, value: model.as_str().into() }).await?;
            adopt(&session, model).await
        };
        self.start(chat, "Setting it up", adopting, |login, chat, adopted| {
            let advice = "On a slow machine, or with a small model, try /preset small".to_owned();
            login.finish(chat, adopted, None, vec![advice])
        });
    }

    fn finish(
        &mut self,
        chat: &mut Chat,
        model: Result<Model>,
        key_file: Option<String>,
        warnings: Vec<String>,
    ) -> Flow {
        match model {
            Ok(model) => {
                chat.logged_in(model, key_file, warnings);
                Flow::Close
            }
            Err(error) => {
                self.problem =
                    Some([error.message].into_iter().chain(warnings).collect::<Vec<_>>().join("\n"));
                Flow::Stay
            }
        }
    }

    /// A new key is for the address that the user was shown.
    fn credentials_to_try(&self) -> Credentials {
        let moved_to = self.provider.as_ref().and_then(|provider| provider.moved_to.clone());
        let mut credentials = self.credentials.clone();
        credentials.base_url = credentials.base_url.or(moved_to.filter(|_| credentials.key.is_some()));
        credentials
    }

    /// Goes back to the step that the error is about.
    fn ask_again(&mut self, error: Error) {
        let takes_address = self.provider.as_ref().is_none_or(|it| it.is_local || it.origin.is_none());
        let (step, cause) = match error.code {
            UNAUTHORIZED if self.credentials.key.is_some() => (Step::Key, "The key was refused"),
            UNAUTHORIZED => (Step::Key, "The server wants a key"),
            _ if takes_address => (Step::Address, "No server answers there"),
            _ => (Step::Key, "The key could not be checked"),
        };
        self.go(step, Some(format!("{cause}. Try again.\n{error}")));
    }

    fn start<T: 'static>(
        &mut self,
        chat: &Chat,
        what: impl Into<String>,
        work: impl Future<Output = Result<T>> + 'static,
        then: impl FnOnce(&mut Self, &mut Chat, Result<T>) -> Flow + 'static,
    ) {
        let (work, call) = abortable(work);
        (self.waiting, self.problem) = (Some(Waiting { what: what.into(), call }), None);
        chat.spawn_job(work, |chat, outcome| {
            let Ok(outcome) = outcome else { return };
            chat.with_panel(|panel, chat| match (panel as &mut dyn Any).downcast_mut::<Self>() {
                Some(login) => {
                    login.waiting = None;
                    then(login, chat, outcome)
                }
                None => Flow::Stay,
            });
        });
    }
}

/// Makes it the session's model, once the daemon has taken the new config in.
async fn adopt(session: &Session, model: String) -> Result<Model> {
    session.call(ScopeSettle::default()).await?;
    let settings = Settings { model: Some(model.clone()), ..Settings::default() };
    session.call(Configure { session: session.id().to_owned(), settings }).await?;
    in_scope(session).await?.call(Resolve { model: Some(model), env: None }).await
}

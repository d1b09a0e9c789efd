//! What the editor may offer its user, kept up to date: the slash commands and the pickers.

use std::{cell::RefCell, time::Duration};

use dshd_frontend::sessions::in_scope;
use dshd_sdk::{
    Result,
    api::{
        agents::Configure,
        commands::{self, ListedCommand},
        llm::{ListModels, Model, Resolve},
        sessions::GetState,
    },
    client::Session,
};
use tokio::{sync::Notify, time::timeout};

use crate::{
    options,
    schema::{Command, CommandInput, ConfigOption, SetOption, Update},
};

/// A new file can add a command, and no event tells of that.
const COMMANDS_INTERVAL: Duration = Duration::from_secs(3);

/// How long a new session waits for the providers' lists. Those that take longer come as an update.
const MODELS_WAIT: Duration = Duration::from_secs(1);

pub struct Offers {
    session: Session,
    models: RefCell<Vec<Model>>,
    /// As the editor has them.
    options: RefCell<Vec<ConfigOption>>,
    stale_commands: Notify,
    stale_options: Notify,
}

impl Offers {
    pub fn new(session: Session) -> Self {
        let (models, options, stale_commands, stale_options) = Default::default();
        Self { session, models, options, stale_commands, stale_options }
    }

    /// The options for the answer that opens the session.
    pub async fn first_options(&self) -> Result<Vec<ConfigOption>> {
        if timeout(MODELS_WAIT, self.list_models()).await.is_err() {
            self.stale_options.notify_one();
        }
        self.refresh_options().await?;
        Ok(self.options.borrow().clone())
    }

    /// Answers with all the options.
    pub async fn set(&self, pick: SetOption) -> Result<Vec<ConfigOption>> {
        let settings = options::picked(pick, &self.options.borrow())?;
        self.session.call(Configure { session: self.session.id().to_owned(), settings }).await?;
        self.refresh_options().await?;
        Ok(self.options.borrow().clone())
    }

    /// Something has happened that may have changed them.
    pub fn mark_stale(&self) {
        self.stale_commands.notify_one();
        self.stale_options.notify_one();
    }

    /// Sends each list when it changes. It never ends. Its calls do not open a session that was closed.
    pub async fn follow(&self, send: impl Fn(Update)) {
        let commands = async {
            let mut sent = None;
            loop {
                if let Ok(listed) = self.commands().await
                    && sent.as_ref() != Some(&listed)
                {
                    send(Update::Commands { available_commands: listed.clone() });
                    sent = Some(listed);
                }
                _ = timeout(COMMANDS_INTERVAL, self.stale_commands.notified()).await;
            }
        };
        let options = async {
            loop {
                self.stale_options.notified().await;
                if self.models.borrow().is_empty() {
                    self.list_models().await;
                }
                if matches!(self.refresh_options().await, Ok(true)) {
                    send(Update::Options { config_options: self.options.borrow().clone() });
                }
            }
        };
        tokio::join!(commands, options);
    }

    async fn commands(&self) -> Result<Vec<Command>> {
        let list = commands::List { session: self.session.id().to_owned() };
        let command = |ListedCommand { name, description, usage }| Command {
            name,
            description,
            input: usage.map(|hint| CommandInput { hint }),
        };
        Ok(self.session.connection().await?.call(list).await?.into_iter().map(command).collect())
    }

    /// With no list, the picker still has the session's model, and a prompt says what is not set up.
    async fn list_models(&self) {
        if let Ok(cx) = in_scope(&self.session).await
            && let Ok(listings) = cx.call(ListModels::default()).await
        {
            self.models.replace(listings.into_iter().flat_map(|listing| listing.models).collect());
        }
    }

    /// Whether they have changed.
    async fn refresh_options(&self) -> Result<bool> {
        let cx = in_scope(&self.session).await?;
        let settings = cx.call(GetState { session: self.session.id().to_owned() }).await?.settings;
        let resolved = cx.call(Resolve { model: settings.model.clone(), env: None }).await;
        let model = resolved.ok().map(|model| model.name).or_else(|| settings.model.clone());
        let now = options::offered(&settings, model, &self.models.borrow());
        Ok(self.options.replace(now.clone()) != now)
    }
}

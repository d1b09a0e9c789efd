//! Slash commands: those that need the terminal, and the session's own.

mod copy;
pub mod running;

use dshd_frontend::{
    sessions::{EFFORTS, in_scope},
    view::text::{ACCENT, DIM, Line, PLAIN},
};
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::Configure,
        commands,
        llm::{ListModels, Resolve},
        log::{Delivery, Permission, Settings},
        sessions::Rename,
    },
    client::Session,
    did_you_mean,
    kernel::PresetList,
};

use crate::{Chat, Request, panels::menu::Item, typing::keys};

const OWN: &[(&str, &str)] = &[
    ("/help", "Show the commands and keys"),
    ("/new", "Start a new session"),
    ("/clear", "The same as /new"),
    ("/sessions", "See what all sessions are doing; go to one, or answer it"),
    ("/resume", "Go to another session"),
    ("/transcript", "Read and search the whole transcript"),
    ("/fork", "Go on in a copy of this conversation"),
    ("/copy", "Copy the last answer; with `code`, its last code block"),
    ("/rename", "Give this session a title"),
    ("/model", "Change the model"),
    ("/login", "Set up a provider, a key or a local model"),
    ("/effort", "Change how hard the model thinks"),
    ("/preset", "Change the set of tools and prompts"),
    ("/permission", "Change what the agent may touch"),
    ("/detach", "Leave, and keep the session open with its jobs"),
    ("/quit", "Leave; a running turn goes on"),
    ("/exit", "The same as /quit"),
];

/// The UI's commands, then those of the session's plugins.
pub async fn all(session: &Session) -> Vec<Item> {
    let mut items: Vec<_> = OWN.iter().map(|(name, description)| Item::new(*name, *description)).collect();
    for command in session.call(commands::List { session: session.id().to_owned() }).await.unwrap_or_default()
    {
        let name = format!("/{}", command.name);
        if OWN.iter().all(|(own, _)| *own != name) {
            let usage = command.usage.map(|usage| format!("{usage}  ")).unwrap_or_default();
            items.push(Item::new(name, usage + &command.description));
        }
    }
    items
}

/// The daemon suggests only its own names for a mistyped command, since it does not know the UI's.
pub fn with_own_names(mut error: Error, line: &str) -> Error {
    let Some((name, _)) = commands::parse(line) else { return error };
    let typed = format!("/{name}");
    if error.code == Code::NOT_FOUND && error.message.ends_with(&format!("command `{typed}`")) {
        let near = did_you_mean(&typed, OWN.iter().map(|(own, _)| own));
        error.message += if near.is_empty() { "; /help lists them" } else { &near };
    }
    error
}

impl Chat {
    pub(super) fn command(&mut self, line: String, delivery: Delivery) -> Option<Request> {
        let (name, argument) = commands::parse(&line)?;
        let (session, argument) = (self.session(), argument.to_owned());
        let id = session.id().to_owned();
        let present = self.setting(name);
        match name {
            "quit" | "exit" => return Some(Request::Leave { keep: false }),
            "detach" => return Some(Request::Leave { keep: true }),
            "help" => self.spawn_job(async move { all(&session).await }, Self::help),
            "login" => self.open_login(argument),
            "transcript" => self.open_pager(),
            "new" | "clear" => self.new_session(),
            "rename" => self.spawn(
                async move { session.call(Rename { session: id, title: argument }).await },
                |chat, ()| chat.on.transcript.note("Renamed", DIM),
            ),
            "resume" | "sessions" if argument.is_empty() => self.open_board(None),
            "resume" | "sessions" => self.resume(argument),
            "fork" => self.fork(argument),
            "copy" => self.copy(argument),
            "rewind" if argument.is_empty() => self.pick_earlier_message(),
            "model" => self.choose("Models", argument, models(session), |chat, model| {
                chat.forward(format!("/model {model}"), Delivery::Queue);
            }),
            "preset" => self.choose("Presets", argument, presets(session), |chat, preset| {
                chat.configure(Settings { preset: Some(preset), ..Settings::default() });
            }),
            "effort" => self.choose("Effort", argument, fixed(EFFORTS), |chat, effort| {
                chat.forward(format!("/effort {effort}"), Delivery::Queue);
            }),
            "permission" => {
                let names = fixed(Permission::ALL.map(Permission::name));
                self.choose("Permission", argument, names, |chat, name| match name.parse::<Permission>() {
                    Ok(permission) => chat.configure(Settings::default().with_permission(permission)),
                    Err(message) => chat.show_error(&Error::invalid(message)),
                });
            }
            _ => self.run_typed(line, delivery),
        }
        self.mark_present(present);
        None
    }

    /// The present value of what a command changes.
    fn setting(&self, command: &str) -> Option<String> {
        let Settings { effort, preset, permission, .. } = &self.on.transcript.settings;
        match command {
            "model" => self.model.as_ref().map(|model| model.name.clone()),
            "effort" => effort.clone().filter(|level| !level.is_empty()).or(Some(EFFORTS[0].to_owned())),
            "preset" => preset.clone(),
            "permission" => permission.map(|permission| permission.name().to_owned()),
            _ => None,
        }
    }

    fn help(&mut self, commands: Vec<Item>) {
        let row =
            |name: &str, what: &str| Line::new(format!("{name:<13} "), ACCENT).hanging().with(what, PLAIN);
        self.on.transcript.block(commands.iter().map(|item| row(&item.label, &item.note)).collect());
        self.on.transcript.block(keys::HELP.iter().map(|(key, what)| row(key, what)).collect());
    }

    /// The status line shows the change once the log has it.
    fn configure(&mut self, settings: Settings) {
        let (session, mode, drained) = (self.session(), self.mode.clone(), self.commands.drained());
        let changing = async move {
            if settings.preset.is_some() {
                drained.await;
            }
            session.call(Configure { session: session.id().to_owned(), settings }).await
        };
        self.spawn(async move { mode.in_order(changing).await }, |_, ()| {});
    }

    pub(super) fn resolve_model(&mut self) {
        let (session, model) = (self.session(), self.on.transcript.settings.model.clone());
        let resolving = async move { in_scope(&session).await?.call(Resolve { model, env: None }).await };
        self.spawn_job(resolving, Self::model_resolved);
    }
}

async fn fixed<const N: usize>(names: [&str; N]) -> Result<Vec<Item>> {
    Ok(names.map(|name| Item::new(name, "")).into())
}

async fn models(session: Session) -> Result<Vec<Item>> {
    let listings = in_scope(&session).await?.call(ListModels::default()).await?;
    let models = listings.into_iter().flat_map(|listing| listing.models);
    let window = |tokens| format!("{} tokens", dshd_frontend::view::count(tokens));
    Ok(models
        .map(|model| Item::new(model.name, model.context_window.map(window).unwrap_or_default()))
        .collect())
}

async fn presets(session: Session) -> Result<Vec<Item>> {
    let presets = session.connection().await?.call(PresetList {}).await?;
    Ok(presets.into_iter().map(|preset| Item::new(preset.name, preset.description)).collect())
}

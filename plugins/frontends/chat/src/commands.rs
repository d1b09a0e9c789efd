//! Slash commands: those that need the terminal, and the session's own.

use dshd_frontend::{
    sessions::{EFFORTS, Leaving, in_scope, is_listed, leave, local_time, pick},
    view::text::{ACCENT, DIM, Line, NOTICE, PLAIN},
};
use dshd_sdk::{
    Error, Result,
    api::{
        agents::{Configure, ListAgents, Open},
        commands,
        llm::{ListModels, Resolve},
        log::{Delivery, Permission, Settings},
        sessions::{GetState, List, Rename, Summary},
    },
    client::Session,
    kernel::PresetList,
};

use crate::{Chat, Request, attached::Attached, keys, menu::Item};

const OWN: &[(&str, &str)] = &[
    ("/help", "Show the commands and keys"),
    ("/new", "Start a new session"),
    ("/resume", "Go to another session"),
    ("/rename", "Give this session a title"),
    ("/model", "Change the model"),
    ("/effort", "Change how hard the model thinks"),
    ("/preset", "Change the set of tools and prompts"),
    ("/permission", "Change what the agent may touch"),
    ("/detach", "Leave, and keep the session open with its jobs"),
    ("/quit", "Leave; a running turn goes on"),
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

impl Chat {
    pub(super) fn command(&mut self, line: String, delivery: Delivery) -> Option<Request> {
        let (name, argument) = commands::parse(&line)?;
        let (session, argument) = (self.session(), argument.to_owned());
        let id = session.id().to_owned();
        match name {
            "quit" | "exit" => return Some(Request::Leave { keep: false }),
            "detach" => return Some(Request::Leave { keep: true }),
            "help" => self.spawn_job(async move { all(&session).await }, Self::help),
            "new" | "clear" => self.new_session(),
            "rename" => self.spawn(
                async move { session.call(Rename { session: id, title: argument }).await },
                |chat, ()| chat.on.transcript.note("Renamed", DIM),
            ),
            "resume" => self.choose("Sessions", argument, sessions(session), Self::resume),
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
        None
    }

    fn help(&mut self, commands: Vec<Item>) {
        let row =
            |name: &str, what: &str| Line::new(format!("{name:<13} "), ACCENT).hanging().with(what, PLAIN);
        self.on.transcript.block(commands.iter().map(|item| row(&item.label, &item.note)).collect());
        self.on.transcript.block(keys::HELP.iter().map(|(key, what)| row(key, what)).collect());
    }

    pub(super) fn pick_from_history(&mut self) {
        let items = self.history.newest_first().map(|text| Item::new(text, "")).collect();
        self.choose("History", String::new(), async { Ok(items) }, |chat, text| chat.composer.insert(&text));
    }

    /// The status line shows the change once the log has it.
    fn configure(&mut self, settings: Settings) {
        let session = self.session();
        self.spawn(
            async move { session.call(Configure { session: session.id().to_owned(), settings }).await },
            |_, ()| {},
        );
    }

    pub(super) fn resolve_model(&mut self) {
        let (session, model) = (self.session(), self.on.transcript.settings.model.clone());
        let resolving = async move { in_scope(&session).await?.call(Resolve { model, env: None }).await };
        self.spawn_job(resolving, |chat, resolved| {
            chat.model = resolved.map_err(|error| chat.on.transcript.note(&error.message, NOTICE)).ok();
        });
    }

    fn new_session(&mut self) {
        let (client, session) = (self.client.clone(), self.session());
        self.switch(async move {
            let state = session.call(GetState { session: session.id().to_owned() }).await?;
            // Plan mode and its like belong to the old conversation.
            let settings = Settings { plugins: Default::default(), ..state.settings };
            client.open(Open { cwd: Some(state.cwd), settings, ..Open::default() }).await
        });
    }

    fn resume(&mut self, id: String) {
        let client = self.client.clone();
        self.switch(async move { client.attach(&pick(client.call(List {}).await?, &id)?.id).await });
    }

    fn switch(&mut self, opening: impl Future<Output = Result<Session>> + 'static) {
        let old = self.session();
        let switching = async move {
            let new = Attached::to(opening.await?).await?;
            let hint = if new.session.id() == old.id() {
                None
            } else {
                leave(&old, Leaving::CloseIfUnused).await.ok().flatten()
            };
            Ok((new, hint))
        };
        self.switching = true;
        self.spawn_job(switching, |chat, switched: Result<_>| {
            chat.switching = false;
            let Ok((new, hint)) = switched.map_err(|error| chat.show_error(&error)) else { return };
            hint.iter().for_each(|hint| chat.on.transcript.note(hint, DIM));
            chat.on.transcript.block(vec![Line::default()]);
            chat.print();
            chat.on = new;
            chat.resolve_model();
        });
    }
}

async fn fixed<const N: usize>(names: [&str; N]) -> Result<Vec<Item>> {
    Ok(names.map(|name| Item::new(name, "")).into())
}

async fn sessions(current: Session) -> Result<Vec<Item>> {
    let live = current.call(ListAgents {}).await?;
    let item = |Summary { id, title, updated, cwd, .. }| {
        let running = live.iter().any(|agent| agent.running && agent.session == id);
        let when = if running { "running".to_owned() } else { local_time(updated) };
        Item { label: title.unwrap_or_else(|| id.clone()), note: format!("{when}  {cwd}"), value: id }
    };
    let all = current.call(List {}).await?.into_iter();
    Ok(all
        .filter(|found| is_listed(found) && found.damage.is_none() && found.id != current.id())
        .map(item)
        .collect())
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

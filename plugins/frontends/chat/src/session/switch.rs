//! Going from one session to another, and leaving one.

use dshd_frontend::{
    sessions::{Leaving, leave, pick, work_of},
    view::text::{DIM, Line},
};
use dshd_sdk::{
    Result,
    api::{
        agents::{ListAgents, Open, Work, new_session_id},
        approval::HoldQuestions,
        log::Settings,
        overview::MarkRead,
        sessions::{Fork, GetState, List, Rename},
    },
    client::Session,
};

use crate::{Chat, session::attached::Attached};

impl Chat {
    pub(crate) fn new_session(&mut self) {
        let (client, session) = (self.client.clone(), self.session());
        self.switch(async move {
            let state = session.call(GetState { session: session.id().to_owned() }).await?;
            // Plan mode and its like belong to the old conversation.
            let settings = Settings { plugins: Default::default(), ..state.settings };
            client.open(Open { cwd: Some(state.cwd), settings, ..Open::default() }).await
        });
    }

    pub(crate) fn resume(&mut self, id: String) {
        let client = self.client.clone();
        self.switch(async move { client.attach(&pick(client.call(List {}).await?, &id)?.id).await });
    }

    /// Goes on in a copy of the conversation. The files are shared.
    pub(crate) fn fork(&mut self, title: String) {
        let (client, session, into) =
            (self.client.clone(), self.on.session.id().to_owned(), new_session_id());
        self.switch(async move {
            let source = client.call(GetState { session: session.clone() }).await?.title;
            client.call(Fork { session, into: into.clone(), ..Fork::default() }).await?;
            let title = Some(title).filter(|title| !title.is_empty());
            let title = title.or(source.map(|title| format!("{title} (fork)")));
            if let Some(title) = title {
                client.call(Rename { session: into.clone(), title }).await?;
            }
            client.attach(&into).await
        });
    }

    pub(crate) fn switch(&mut self, opening: impl Future<Output = Result<Session>> + 'static) {
        let old = self.session();
        // Closing it would end them.
        let has_commands = self.commands.run_in(old.id());
        let how = if has_commands { Leaving::Detach } else { Leaving::CloseIfUnused };
        self.commands.kept_open.extend(has_commands.then(|| old.clone()));
        let switching = async move {
            let new = Attached::to(opening.await?).await?;
            let hint =
                if new.session.id() == old.id() { None } else { let_go(&old, how).await.ok().flatten() };
            Ok((new, hint))
        };
        self.switching = true;
        self.spawn_job(switching, |chat, switched: Result<_>| {
            chat.switching = false;
            let Ok((new, hint)) = switched.map_err(|error| chat.show_error(&error)) else {
                return chat.fetch_sessions();
            };
            hint.iter().for_each(|hint| chat.on.transcript.note(hint, DIM));
            chat.on.transcript.block(vec![Line::default()]);
            chat.print();
            chat.on = new;
            chat.arrived();
            chat.fetch_sessions();
            chat.close_kept_sessions();
        });
    }

    /// Looks up what the status line and the window's title show of a session.
    pub(crate) fn arrived(&mut self) {
        self.mode.forget();
        self.resolve_model();
        self.look_up_title();
        self.others.poll_soon();
    }
}

/// Leaves a session so that the user can come back to it: its questions wait, and what it finishes is unread.
pub async fn let_go(session: &Session, how: Leaving) -> Result<Option<String>> {
    let (id, daemon) = (session.id().to_owned(), session.connection().await?);
    let is_agent = |work: &Work| [Work::TURN, Work::SUBAGENT].contains(&work.kind.as_str());
    // The user may have switched off either plugin, and can leave all the same.
    if how != Leaving::Close && work_of(session).await?.iter().any(is_agent) {
        _ = daemon.call(HoldQuestions { session: id.clone() }).await;
    }
    let hint = leave(session, how).await?;
    if session.opened_at() > 0 || daemon.call(ListAgents {}).await?.iter().any(|agent| agent.session == id) {
        _ = daemon.call(MarkRead::new(id)).await;
    }
    Ok(hint)
}

//! The bridge between an editor that speaks the Agent Client Protocol and the daemon.

mod commands;
mod editor;
mod mentions;
mod offers;
mod options;
mod schema;
mod thread;
mod translate;

use std::{cell::RefCell, collections::HashMap, path::Path, rc::Rc, time::Duration};

use dshd_frontend::sessions::{Leaving, is_listed, leave};
use dshd_protocol::{RELEASE, limits::MESSAGE_BYTES, link::Lines};
use dshd_sdk::{
    Code, Error, Json, Result,
    api::{
        agents::{Configure, Open},
        log::{Permission, Settings},
        sessions::{GetState, List, Summary},
    },
    client::Client,
};
use serde_json::{Value, json};
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use self::{
    editor::{Editor, Request},
    schema::{InSession, ListSessions, OpenSession, Prompt, SetMode},
    thread::Thread,
};

/// How long the end waits for a daemon or an editor that does not answer.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

struct Bridge {
    client: Client,
    editor: Rc<Editor>,
    threads: RefCell<HashMap<String, Relayed>>,
}

/// A thread, and the task that runs its relay.
type Relayed = (Rc<Thread>, JoinHandle<()>);

/// Serves until the editor's input ends. Running turns, subagents and jobs go on after that.
pub async fn serve(client: Client) {
    let bridge =
        Rc::new(Bridge { client, editor: Rc::new(Editor::on_stdout()), threads: RefCell::default() });
    let serving = async {
        let mut lines = Lines::new(tokio::io::stdin(), MESSAGE_BYTES);
        while let Some(line) = lines.next().await {
            let Some(Request { id, method, params }) = bridge.editor.receive(line) else { continue };
            let bridge = bridge.clone();
            spawn_local(async move {
                let outcome = bridge.answer(&method, &params).await;
                if id.is_some() {
                    bridge.editor.reply(id, outcome.map(|result| Json::of(&result)));
                }
            });
        }
        let clean_up = async {
            tokio::task::yield_now().await;
            for (thread, relay) in bridge.threads.take().into_values() {
                relay.abort();
                // The editor has gone, so nobody can be told of an error.
                _ = leave(&thread.session, Leaving::CloseIfUnused).await;
            }
            bridge.editor.flush().await;
        };
        _ = tokio::time::timeout(EXIT_TIMEOUT, clean_up).await;
    };
    LocalSet::new().run_until(serving).await;
}

impl Bridge {
    async fn answer(&self, method: &str, params: &Json) -> Result<Value> {
        match method {
            "initialize" => Ok(json!({
                "protocolVersion": schema::VERSION,
                "agentInfo": {"name": "dshd", "version": RELEASE},
                "authMethods": [],
                "agentCapabilities": {
                    "loadSession": true,
                    "promptCapabilities": {"image": true, "embeddedContext": true},
                    "mcpCapabilities": {"http": true, "sse": true},
                    "sessionCapabilities": {"list": {}},
                },
            })),
            "session/new" => self.open(OpenSession { session_id: None, ..params.parse()? }).await,
            "session/load" => {
                let InSession { session_id } = params.parse()?;
                self.open(OpenSession { session_id: Some(session_id), ..params.parse()? }).await
            }
            "session/list" => self.list(params.parse()?).await,
            "session/prompt" => {
                let mut prompt = params.parse::<Prompt>()?.prompt;
                if let Some(line) = commands::shell_line(&prompt)? {
                    return Ok(json!({"stopReason": self.thread(params)?.shell(line).await?}));
                }
                mentions::drop_denied(&self.thread(params)?.session, &mut prompt).await?;
                let content = prompt.into_iter().map(translate::block).collect();
                Ok(json!({"stopReason": self.thread(params)?.prompt(content).await?}))
            }
            "session/cancel" => self.thread(params)?.cancel().await.map(|()| json!({})),
            "session/set_config_option" => {
                Ok(json!({"configOptions": self.thread(params)?.offers.set(params.parse()?).await?}))
            }
            "session/set_mode" => {
                let permission = Some(params.parse::<SetMode>()?.mode_id.parse().map_err(Error::invalid)?);
                let (session, settings) =
                    (&self.thread(params)?.session, Settings { permission, ..Settings::default() });
                session
                    .call(Configure { session: session.id().to_owned(), settings })
                    .await
                    .map(|()| json!({}))
            }
            _ => Err(Error::new(Code::UNKNOWN_METHOD, format!("dshd has no method `{method}`"))),
        }
    }

    async fn open(&self, OpenSession { session_id, cwd, mcp_servers }: OpenSession) -> Result<Value> {
        let mut cwd = Some(cwd);
        if let Some(session) = session_id.clone() {
            let old = self.threads.borrow_mut().remove(&session);
            old.iter().for_each(|(_, relay)| relay.abort());
            // A remote session's directory is on its own machine.
            let state = self.client.call(GetState { session }).await?;
            cwd = cwd.filter(|_| state.settings.remote.is_none());
        }
        if let Some(cwd) = cwd.as_ref().filter(|cwd| !Path::new(cwd).is_dir()) {
            return Err(Error::invalid(format!("{cwd} is not a directory; open a folder of this machine")));
        }
        let session = self.client.open(Open { session: session_id, cwd, ..Open::default() }).await?;
        let id = session.id().to_owned();
        let permission = session.call(GetState { session: id.clone() }).await?.settings.permission;
        let thread = Rc::new(Thread::load(session, self.editor.clone(), mcp_servers).await?);
        let options = thread.offers.first_options().await?;
        // It first runs after the answer has been sent, from which the editor learns the session's id.
        let relay = spawn_local({
            let thread = thread.clone();
            async move { thread.relay().await }
        });
        self.threads.borrow_mut().insert(id.clone(), (thread, relay));
        let modes = Permission::ALL.map(|mode| json!({"id": mode.name(), "name": mode.name()}));
        let modes = json!({"currentModeId": permission.unwrap_or_default(), "availableModes": modes});
        Ok(json!({"sessionId": id, "modes": modes, "configOptions": options}))
    }

    async fn list(&self, ListSessions { cwd }: ListSessions) -> Result<Value> {
        let mut all = self.client.call(List {}).await?;
        all.retain(|found| {
            is_listed(found) && found.damage.is_none() && cwd.as_ref().is_none_or(|cwd| *cwd == found.cwd)
        });
        let info = |Summary { id, cwd, title, updated, .. }| {
            let updated = jiff::Timestamp::from_millisecond(updated.cast_signed()).ok();
            json!({"sessionId": id, "cwd": cwd, "title": title, "updatedAt": updated})
        };
        Ok(json!({"sessions": all.into_iter().map(info).collect::<Vec<_>>()}))
    }

    fn thread(&self, params: &Json) -> Result<Rc<Thread>> {
        let InSession { session_id } = params.parse()?;
        let thread = self.threads.borrow().get(&session_id).map(|(thread, _)| thread.clone());
        thread.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("the session `{session_id}` is not open; load it first"))
        })
    }
}

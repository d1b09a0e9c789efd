//! One session that the editor has open.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use dshd_frontend::{
    commands::{Done, run},
    sessions::{each_event, in_scope},
    terminal::complain,
};
use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::{Configure, Wait},
        approval::Answer,
        commands,
        content::{Block, text_of},
        llm::{REFUSED, Stop},
        log::{LogEvent, Outcome, Record, Settings, TurnEnd},
        rewind::{ListTurns, RewindPart, RewindTo},
        sessions::{Followed, GetState},
    },
    client::Session,
    kernel::{EntryConfig, EntryMount},
};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::{
    commands::Shown,
    editor::Editor,
    offers::Offers,
    schema::{McpServer, Permitted, RequestPermission, Update, Variable},
    translate::{self, Translator},
};

pub struct Thread {
    pub session: Session,
    pub offers: Offers,
    editor: Rc<Editor>,
    servers: Vec<McpServer>,
    translator: RefCell<Translator>,
    /// The position of the first event that the editor has not been told of.
    relayed: watch::Sender<u64>,
    /// How many of the editor's prompts are under way, and how often it has cancelled.
    prompts: Cell<u32>,
    cancels: watch::Sender<u32>,
}

impl Thread {
    /// Tells the editor what the session holds so far.
    pub async fn load(session: Session, editor: Rc<Editor>, servers: Vec<McpServer>) -> Result<Self> {
        let (translator, relayed, prompts, cancels) = Default::default();
        let offers = Offers::new(session.clone());
        let thread = Self { session, offers, editor, servers, translator, relayed, prompts, cancels };
        thread.mount_servers().await?;
        if thread.session.opened_at() > 0 {
            each_event(&*thread.session.connection().await?, thread.session.id(), &[], |event| {
                thread.forward(Followed::Event(event));
                Ok(())
            })
            .await?;
        }
        Ok(thread)
    }

    /// Passes on what happens in the session, whichever frontend causes it.
    pub async fn relay(&self) {
        let updates = async {
            let mut feed = self.session.follow(*self.relayed.borrow());
            while let Ok(item) = feed.next().await {
                self.forward(item);
                self.editor.wait_for_room().await;
            }
            // The feed has ended. This wakes each prompt that waits for an event.
            self.relayed.send_replace(u64::MAX);
        };
        let while_followed = async {
            tokio::select! {
                () = updates => {}
                () = self.offers.follow(|update| self.send(update)) => {}
            }
        };
        tokio::join!(while_followed, self.relay_questions());
    }

    /// Returns ACP's reason for the turn's end.
    pub async fn prompt(&self, content: Vec<Block>) -> Result<&'static str> {
        self.as_prompt(self.answer(content)).await
    }

    /// The same for a `!command`.
    pub async fn shell(&self, line: &str) -> Result<&'static str> {
        let cancels = *self.cancels.borrow();
        let running = async {
            match self.command(line, cancels).await {
                Ok(_) if *self.cancels.borrow() == cancels => Ok("end_turn"),
                Err(error) if error.code != Code::CANCELLED => Err(error),
                _ => Ok("cancelled"),
            }
        };
        self.as_prompt(running).await
    }

    async fn as_prompt(&self, work: impl Future<Output = Result<&'static str>>) -> Result<&'static str> {
        self.prompts.update(|count| count + 1);
        let outcome = work.await;
        self.prompts.update(|count| count - 1);
        self.offers.mark_stale();
        outcome
    }

    pub async fn cancel(&self) -> Result<()> {
        self.cancels.send_modify(|count| *count += 1);
        self.session.cancel().await
    }

    async fn answer(&self, mut content: Vec<Block>) -> Result<&'static str> {
        let (cancels, line) = (*self.cancels.borrow(), text_of(&content));
        self.mount_servers().await?;
        if commands::parse(&line).is_some() {
            match self.command(&line, cancels).await {
                // The editor has its own completion, so an unknown command is sent as a message.
                Err(error) if error.code == Code::NOT_FOUND => {}
                Err(error) if error.code == Code::CANCELLED => return Ok("cancelled"),
                _ if *self.cancels.borrow() != cancels => return Ok("cancelled"),
                prompt => {
                    let Some(prompt) = prompt? else { return Ok("end_turn") };
                    content.retain(|block| matches!(block, Block::Image(_)));
                    content.insert(0, Block::text(prompt));
                }
            }
        }
        let mut last = *self.relayed.borrow();
        let mut turn = self.session.prompt(content, last).await?;
        if *self.cancels.borrow() != cancels {
            // The cancel may have overtaken the input.
            self.session.cancel().await?;
        }
        let mut inputs = 0;
        while let Some(item) = turn.next().await {
            if let Followed::Event(event) = item {
                last = event.seq;
                match event.record() {
                    Ok(Some(Record::TurnStart(_))) => inputs = 0,
                    Ok(Some(Record::UserMessage(message))) if message.source.is_none() => inputs += 1,
                    _ => {}
                }
            }
        }
        let end = match turn.end().await {
            Err(error) if error.code == Code::CANCELLED => return Ok("cancelled"),
            end => end?,
        };
        self.relayed.subscribe().wait_for(|next| *next > last).await?;
        let code = end.error.as_ref().map(|error| error.code);
        let stop = self.translator.borrow().stop;
        // `refusal` tells the editor that this prompt has left the history. If it stays, the turn fails as any other.
        let is_refused = stop == Stop::Refusal && code == Some(REFUSED);
        if is_refused && inputs == 1 && matches!(self.take_back(end.turn).await, Ok(true)) {
            return Ok("refusal");
        }
        match (end.outcome, stop) {
            (Outcome::Cancelled, _) => Ok("cancelled"),
            (_, Stop::Length) if code == Some(Code::LIMIT) => Ok("max_tokens"),
            (Outcome::Completed, _) => Ok("end_turn"),
            (Outcome::Failed, _) => Err(end.error.unwrap_or_else(|| Error::failed("the turn failed"))),
        }
    }

    /// Runs a command, after the turn if it must, and shows what comes of it. Gives its prompt for the agent.
    async fn command(&self, line: &str, cancels: u32) -> Result<Option<String>> {
        let stop = async || _ = self.cancels.subscribe().wait_for(|count| *count != cancels).await;
        let mut shown = Shown::new(line);
        let done = loop {
            let show = |progress| shown.progress(progress).into_iter().for_each(|update| self.send(update));
            match run(&self.session, line, false, stop(), show).await {
                Err(error) if commands::is_must_wait(&error) => {
                    self.send(translate::thought("Waiting for the turn to end.\n\n".to_owned()));
                    tokio::select! {
                        end = self.session.call(Wait { session: self.session.id().to_owned() }) => drop(end?),
                        () = stop() => return Err(Error::cancelled()),
                    }
                }
                done => break done,
            }
        };
        // What it has logged must pass while this prompt is open, or it would be shown a second time.
        self.catch_up().await;
        let updates = match &done {
            Ok(Done::Shell(ran)) => [Some(shown.ran(ran)), None],
            Ok(Done::Command(outcome)) => [shown.close(false), shown.outcome(outcome)],
            Err(_) => [shown.close(true), None],
        };
        updates.into_iter().flatten().for_each(|update| self.send(update));
        Ok(if let Done::Command(outcome) = done? { outcome.prompt } else { None })
    }

    /// Rewinds the last turn, unless it had side effects, which the model must know of.
    async fn take_back(&self, turn: u32) -> Result<bool> {
        let session = self.session.id().to_owned();
        let turns = self.session.call(ListTurns { session: session.clone() }).await?;
        if !turns.last().is_some_and(|last| last.turn == turn && !last.acted) {
            return Ok(false);
        }
        let only = Some(RewindPart::Conversation);
        self.session.call(RewindTo { session, turn, only, ..RewindTo::default() }).await?;
        // The editor drops the prompt by itself, so the rewind must pass while this prompt is still open.
        self.catch_up().await;
        Ok(true)
    }

    /// Waits until the editor has been told of all that is in the log.
    async fn catch_up(&self) {
        if let Ok(state) = self.session.call(GetState { session: self.session.id().to_owned() }).await {
            _ = self.relayed.subscribe().wait_for(|next| *next > state.seq).await;
        }
    }

    fn forward(&self, item: Followed) {
        if let Followed::Event(event) = &item {
            if [Settings::TYPE, TurnEnd::TYPE].contains(&event.kind.as_str()) {
                self.offers.mark_stale();
            }
            self.relayed.send_replace(event.seq + 1);
        }
        let updates = self.translator.borrow_mut().updates(item, self.prompts.get() == 0);
        updates.into_iter().for_each(|update| self.send(update));
    }

    fn send(&self, update: Update) {
        self.editor.notify("session/update", json!({"sessionId": self.session.id(), "update": update}));
    }

    async fn relay_questions(&self) {
        let mut questions = self.session.questions();
        while let Ok(Some(open)) =
            questions.wait_for(|all| !all.is_empty()).await.map(|all| all.first().cloned())
        {
            let asking = async {
                // The editor should know the call before it is asked about it.
                self.catch_up().await;
                let (tool_call, options) = translate::asked(&open, self.session.id());
                let request =
                    RequestPermission { session_id: self.session.id().to_owned(), tool_call, options };
                let permitted = self.editor.call::<Permitted>("session/request_permission", request).await;
                let picked = permitted.and_then(|permitted| permitted.outcome.option_id);
                let chosen = picked.filter(|id| open.question.choices.iter().any(|choice| choice.id == *id));
                let answer = Answer { chosen: chosen.into_iter().collect(), text: None };
                if let Err(error) = self.session.answer(&open.id, answer).await {
                    complain(format_args!("the editor's answer to a question was not accepted: {error}"));
                }
                std::future::pending().await
            };
            tokio::select! {
                _ = questions.wait_for(|all| !all.contains(&open)) => {}
                () = asking => {}
            }
        }
    }

    /// They go with the session's scope, and may hold secrets, so they are not logged. Mounting them
    /// again changes nothing, unless the scope has been closed meanwhile.
    async fn mount_servers(&self) -> Result<()> {
        if self.servers.is_empty() {
            return Ok(());
        }
        let table = |variables: &[Variable]| -> Value {
            variables.iter().map(|it| (it.name.clone(), it.value.clone())).collect()
        };
        let launch = |server: &McpServer| match &server.url {
            Some(url) if server.transport.as_deref() == Some("sse") => {
                json!({"url": url, "headers": table(&server.headers), "transport": "sse"})
            }
            Some(url) => json!({"url": url, "headers": table(&server.headers)}),
            None => json!({"command": server.command, "args": server.args, "env": table(&server.env)}),
        };
        let servers: Value =
            self.servers.iter().map(|server| (server.name.clone(), launch(server))).collect();
        let config = Map::from_iter([("servers".to_owned(), servers)]);
        let entry = EntryConfig { plugin: Some("mcp".to_owned()), config, ..EntryConfig::default() };
        // This opens the session again if another frontend has closed it.
        self.session
            .call(Configure { session: self.session.id().to_owned(), settings: Settings::default() })
            .await?;
        let mount = EntryMount { id: "editor-mcp".to_owned(), entry, keep: true, untrusted: None };
        in_scope(&self.session).await?.call(mount).await.map(drop)
    }
}

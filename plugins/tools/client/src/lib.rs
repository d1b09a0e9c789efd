//! Tools that run in a client's process. Only a plugin can contribute, so this one does it for the client,
//! and passes each call on. It is mounted in one session's scope.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use dshd_sdk::{
    Added, Code, Cx, Declare, Error, Json, NoConfig, Plugin, Result,
    api::{
        client_tools::{FinishCall, ProvideTools, ToolRequest},
        log::Permission,
        scope::SessionData,
        sessions::new_key,
        tasks::PLAN_MODE,
        tools::{Invocation, Output, Tool},
    },
    draining,
    kernel::{Initialize, ROOT, ScopeOpen},
    spawn, wire,
};
use indexmap::IndexMap;
use tokio::{
    sync::{Mutex, mpsc, oneshot, watch},
    time::timeout,
};

/// How long a new process of this plugin keeps the tools for a client that has not called again.
const RECONNECT: Duration = Duration::from_secs(10);

/// How long a client waits for the one before it, whose end may be on its way.
const HANDOVER: Duration = Duration::from_secs(1);

type Requests = mpsc::UnboundedSender<ToolRequest>;

#[derive(Default)]
pub struct ClientTools {
    /// What the session has. A client holds the lock for as long as it provides.
    offer: Mutex<Option<Offer>>,
    client: watch::Sender<Option<Requests>>,
    calls: RefCell<HashMap<String, oneshot::Sender<Result<Output>>>>,
}

struct Offer {
    tools: IndexMap<String, Tool>,
    added: Added,
}

/// The data of a scope beneath the session's. With it, a restart of this plugin does not change the
/// model's list of tools.
#[wire]
struct Mark {
    client_tools: IndexMap<String, Tool>,
}

impl Plugin for ClientTools {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.serve(Self::provide).serve(Self::finish);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self::default())
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        if cx.scope() == ROOT {
            return Err(Error::invalid("it belongs in a session's settings, and not in the config"));
        }
        let Ok(Mark { client_tools }) = cx.within(mark_of(&cx)).scope_data().await else { return Ok(()) };
        self.replace(&cx, &mut *self.offer.lock().await, client_tools).await?;
        spawn(async move {
            tokio::time::sleep(RECONNECT).await;
            if let Ok(mut offer) = self.offer.try_lock() {
                self.withdraw(&cx, &mut offer).await;
            }
        });
        Ok(())
    }
}

impl ClientTools {
    async fn provide(&'static self, cx: Cx, ProvideTools { tools }: ProvideTools) -> Result<()> {
        let (cancellation, draining, own) = (cx.handle_cancel(), draining(), cx.detached());
        let Ok(mut offer) = timeout(HANDOVER, self.offer.lock()).await else {
            return Err(Error::new(
                Code::CONFLICT,
                "another program provides tools to this session; end that one, or open a new session",
            ));
        };
        self.replace(&own, &mut offer, tools).await?;
        let (requests, mut queued) = mpsc::unbounded_channel();
        _ = requests.send(ToolRequest::Ready);
        self.client.send_replace(Some(requests));
        let pass_on = async {
            while let Some(request) = queued.recv().await {
                if let (Err(error), ToolRequest::Call { id, .. }) = (cx.progress(&request).await, &request) {
                    self.end_call(id, Err(error));
                }
            }
        };
        draining.run_until_cancelled(cancellation.token.run_until_cancelled(pass_on)).await;
        self.client.send_replace(None);
        self.calls.borrow_mut().clear();
        if draining.is_cancelled() {
            return Err(Error::new(Code::AGAIN, "`client-tools` is being replaced; call again"));
        }
        self.withdraw(&own, &mut offer).await;
        Err(Error::cancelled())
    }

    async fn finish(&self, _: Cx, FinishCall { id, output }: FinishCall) -> Result<()> {
        self.end_call(&id, Ok(output));
        Ok(())
    }

    fn end_call(&self, id: &str, outcome: Result<Output>) {
        if let Some(call) = self.calls.borrow_mut().remove(id) {
            _ = call.send(outcome);
        }
    }

    async fn replace(
        &'static self,
        cx: &Cx,
        offer: &mut Option<Offer>,
        tools: IndexMap<String, Tool>,
    ) -> Result<()> {
        if offer.as_ref().is_some_and(|offer| offer.tools == tools) {
            return Ok(());
        }
        if let Some(old) = offer.take() {
            old.added.remove().await?;
        }
        let data = Json::of(&Mark { client_tools: tools.clone() }).parse()?;
        cx.call(ScopeOpen { name: mark_of(cx), data, ..ScopeOpen::default() }).await?;
        if tools.is_empty() {
            return Ok(());
        }
        let declare = |declare: &mut Declare<Self>| {
            for (name, tool) in &tools {
                let (called, is_read_only) = (name.clone(), tool.read_only);
                let run = async move |plugin: &'static Self, cx: Cx, invocation: Invocation| {
                    if !is_read_only {
                        check_may_change(&cx, &called).await?;
                    }
                    plugin.run(called.clone(), invocation).await
                };
                declare.contribute(name, tool.clone(), run);
            }
        };
        let added = cx.add(self, declare).await?;
        *offer = Some(Offer { tools, added });
        Ok(())
    }

    async fn withdraw(&'static self, cx: &Cx, offer: &mut Option<Offer>) {
        match self.replace(cx, offer, IndexMap::new()).await {
            // The tools have gone with the session.
            Err(error) if matches!(error.code, Code::SCOPE_CLOSED | Code::UNAVAILABLE) => {}
            outcome => cx.warn_on_error("cannot take a client's tools back", outcome),
        }
    }

    async fn run(&self, name: String, invocation: Invocation) -> Result<Output> {
        let mut client = self.client.subscribe();
        let found = timeout(RECONNECT, client.wait_for(Option::is_some)).await;
        let Some(requests) = found.ok().and_then(|found| found.ok()?.clone()) else {
            let message = format!("`{name}` was not run: the program that provides it has gone");
            return Err(Error::new(Code::UNAVAILABLE, message));
        };
        let (id, (finish, finished)) = (new_key(), oneshot::channel());
        self.calls.borrow_mut().insert(id.clone(), finish);
        _ = requests.send(ToolRequest::Call { id: id.clone(), name: name.clone(), invocation });
        let _open = OpenCall { plugin: self, requests, id };
        finished.await.unwrap_or_else(|_| {
            let message = format!("the program that provides `{name}` went away during the call");
            Err(Error::new(Code::OUTCOME_UNKNOWN, message))
        })
    }
}

/// Tells the client if the handler is dropped, which is how a call is cancelled.
struct OpenCall<'a> {
    plugin: &'a ClientTools,
    requests: Requests,
    id: String,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.plugin.calls.borrow_mut().remove(&self.id).is_some() {
            _ = self.requests.send(ToolRequest::Cancel { id: self.id.clone() });
        }
    }
}

/// The client is outside the sandbox, so only its own word says whether a tool changes anything. Plan mode lets
/// some names through, such as `job_*`, because it takes them for tools that the sandbox holds.
async fn check_may_change(cx: &Cx, name: &str) -> Result<()> {
    let SessionData { permission, plugins, .. } = cx.scope_data().await?;
    if permission == Permission::ReadOnly || plugins.get(PLAN_MODE).is_some_and(|entry| !entry.disabled) {
        let why = "the session is read-only, and the program has not marked this tool as read-only";
        return Err(Error::new(Code::FORBIDDEN, format!("`{name}` was not run: {why}")));
    }
    Ok(())
}

fn mark_of(cx: &Cx) -> String {
    format!("client-tools:{}", cx.scope())
}

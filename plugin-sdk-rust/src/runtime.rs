//! The plugin's side of the wire: takes stdio, and hands each request to its handler.

use std::{
    cell::{Cell, OnceCell},
    fs::File,
    io,
    os::fd::AsFd,
    panic::{self, AssertUnwindSafe},
    rc::Rc,
};

use dshd_protocol::{
    Code, Error, Json, Method, PROTOCOL, Request, Result, did_you_mean,
    kernel::{
        Activate, ContributionCall, Deactivate, Drain, EventHandle, Initialize, Initialized, Ping, Shutdown,
    },
    peer::{Incoming, Peer},
};
use futures_util::FutureExt;
use nix::unistd;
use tokio::{
    net::unix::pipe::{Receiver, Sender},
    runtime::{Builder, LocalOptions},
    task::spawn_local,
};

use crate::{Cx, Definition, activation, declare::Route, plugin::Instance};

struct Runtime {
    definition: Definition,
    instance: OnceCell<Instance>,
}

thread_local! {
    /// The last panic's message and source line, for the caller of the handler that it ended. The payload that
    /// `catch_unwind` gives has no source line.
    static PANIC: Cell<String> = Cell::default();
}

pub(crate) fn serve(definition: Definition) -> Result<()> {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANIC.set(format!("the plugin {}", panic.to_string().replacen('\n', " ", 1)));
        print(panic);
    }));
    let tokio = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    let served = tokio.block_on(async {
        let (input, output) = take_stdio().map_err(|_| {
            Error::failed("This is a plugin of dshd, which starts it and talks to it over pipes. See `dshd plugin --help`.")
        })?;
        let (peer, mut requests) = Peer::start(input, output);
        let (root, runtime) = (Cx::new(peer), Rc::new(Runtime { definition, instance: OnceCell::new() }));
        while let Some(Incoming { request, responder }) = requests.recv().await {
            let (cx, runtime) = (root.serving(&request, responder.cancellation.clone()), runtime.clone());
            spawn_local(async move {
                let answer = AssertUnwindSafe(cx.until_cancelled(runtime.answer(cx.clone(), request))).catch_unwind();
                responder.reply(answer.await.unwrap_or_else(|_| Err(Error::new(Code::INTERNAL, PANIC.take()))));
            });
        }
        Ok(())
    });
    // Nobody is left to hear from unfinished work, blocking work included.
    std::mem::forget(tokio);
    served
}

/// Moves the wire to private descriptors, so that a stray print goes to the log, and a child
/// process can neither read the wire nor write to it.
fn take_stdio() -> io::Result<(Receiver, Sender)> {
    let input = Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let output = Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
    unistd::dup2_stdin(File::open("/dev/null")?)?;
    unistd::dup2_stdout(io::stderr())?;
    Ok((input, output))
}

impl Runtime {
    async fn answer(&self, cx: Cx, Request { method, params, .. }: Request) -> Result<Json> {
        match method.as_str() {
            Initialize::NAME => {
                let instance = (self.definition.initialize)(params.parse()?).await?;
                self.instance.get_or_init(|| instance);
                return Ok(Json::of(&Initialized::new().with_protocol(PROTOCOL)));
            }
            Activate::NAME => {
                if let Err(error) = self.instance()?.plugin.activate(cx.detached()).await {
                    activation::end().await;
                    return Err(error);
                }
            }
            Deactivate::NAME => {
                let reason = params.parse::<Deactivate>()?.reason;
                let outcome = self.instance()?.plugin.deactivate(cx.detached(), reason).await;
                activation::end().await;
                outcome?;
            }
            Shutdown::NAME => self.instance()?.plugin.shutdown(params.parse::<Shutdown>()?.removed).await?,
            Drain::NAME => activation::draining().cancel(),
            Ping::NAME => {}
            EventHandle::NAME => {
                let EventHandle { event, listener, payload, .. } = params.parse()?;
                return self.handle(Route::Listener { event, name: listener }, cx, payload).await;
            }
            ContributionCall::NAME => {
                let ContributionCall { point, name, input, .. } = params.parse()?;
                return self.handle(Route::Contribution { point, name }, cx, input).await;
            }
            _ => return self.handle(Route::Method(method), cx, params).await,
        }
        Ok(Json::empty())
    }

    async fn handle(&self, route: Route, cx: Cx, input: Json) -> Result<Json> {
        let declared = &self.instance()?.handlers;
        if let Some(handler) = activation::handler(&route).or_else(|| declared.get(&route).cloned()) {
            return handler(cx, input).await;
        }
        let methods = declared.keys().filter_map(|route| match route {
            Route::Method(method) => Some(method),
            _ => None,
        });
        let message = match route {
            Route::Method(method) => {
                format!("there is no method `{method}`{}", did_you_mean(&method, methods))
            }
            Route::Contribution { point: of, name } | Route::Listener { event: of, name } => {
                format!("`{name}` of `{of}` has no handler")
            }
        };
        Err(Error::new(Code::UNKNOWN_METHOD, message))
    }

    fn instance(&self) -> Result<&Instance> {
        self.instance.get().ok_or_else(|| Error::new(Code::INVALID_REQUEST, "`initialize` must come first"))
    }
}

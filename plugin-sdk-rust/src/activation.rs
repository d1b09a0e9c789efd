//! What lasts until the plugin deactivates: effects in the process, and effects added at run time.

use std::{cell::RefCell, panic::AssertUnwindSafe, process};

use dshd_protocol::{
    Result,
    kernel::{EffectAdd, EffectRemove, EntryConfig, EntryMount},
};
use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{
    Cx, Declare,
    declare::{Handler, Handlers, Route},
};

/// What Rust exits with after a panic in `main`.
const PANIC_STATUS: i32 = 101;

#[derive(Default)]
struct Activation {
    undo: Vec<LocalBoxFuture<'static, ()>>,
    handlers: Handlers,
    draining: CancellationToken,
    ended: CancellationToken,
}

thread_local! {
    static CURRENT: RefCell<Activation> = RefCell::default();
}

/// Runs a set-up that returns its undo. The undos run in reverse order when the plugin deactivates,
/// or when its activation fails.
pub async fn effect<Undo: Future<Output = ()> + 'static>(
    set_up: impl AsyncFnOnce() -> Result<Undo>,
) -> Result<()> {
    let undo = set_up().await?;
    CURRENT.with_borrow_mut(|current| current.undo.push(Box::pin(undo)));
    Ok(())
}

/// Runs a task in the background, until it ends or the plugin deactivates.
///
/// If it panics, the process ends and the daemon restarts the plugin. Otherwise whatever relies on the
/// task would wait for ever.
pub fn spawn<T: 'static>(task: impl Future<Output = T> + 'static) -> JoinHandle<Option<T>> {
    let ended = CURRENT.with_borrow(|current| current.ended.clone());
    let task = AssertUnwindSafe(ended.run_until_cancelled_owned(task)).catch_unwind();
    tokio::task::spawn_local(task.map(|outcome| outcome.unwrap_or_else(|_| process::exit(PANIC_STATUS))))
}

/// Is cancelled when the daemon waits for this process's calls to end, in order to replace it. A
/// call that could go on for long should then stop at a safe point with [`Code::AGAIN`](crate::Code).
pub fn draining() -> CancellationToken {
    CURRENT.with_borrow(|current| current.draining.clone())
}

pub(crate) fn handler(route: &Route) -> Option<Handler> {
    CURRENT.with_borrow(|current| current.handlers.get(route).cloned())
}

pub(crate) async fn end() {
    while let Some(undo) = CURRENT.with_borrow_mut(|current| current.undo.pop()) {
        undo.await;
    }
    CURRENT.take().ended.cancel();
}

impl Cx {
    /// Adds a child entry in this scope, until the plugin deactivates. Gives its full id, for `entry/unmount`.
    pub async fn mount(&self, id: &str, entry: EntryConfig) -> Result<String> {
        self.call(EntryMount::new(id, entry)).await
    }

    /// Adds services, contributions or listeners that the manifest could not know of. They last
    /// until they are removed or the plugin deactivates.
    pub async fn add<P>(&self, plugin: &'static P, declare: impl FnOnce(&mut Declare<P>)) -> Result<Added> {
        let declared = Declare::by(declare);
        let effects: Vec<_> = declared.manifest.effects().collect();
        let handlers = declared.bind(plugin);
        CURRENT.with_borrow_mut(|current| current.handlers.extend(handlers.clone()));
        let mut added = Added { cx: self.detached(), effects: Vec::new(), handlers };
        for effect in effects {
            match self.call(EffectAdd::new(effect)).await {
                Ok(id) => added.effects.push(id),
                Err(error) => return added.remove().await.and(Err(error)),
            }
        }
        Ok(added)
    }
}

/// The effects of one [`Cx::add`]. Dropping this leaves them in place.
pub struct Added {
    cx: Cx,
    effects: Vec<u64>,
    handlers: Handlers,
}

impl Added {
    pub async fn remove(self) -> Result<()> {
        for id in self.effects.into_iter().rev() {
            self.cx.call(EffectRemove::new(id)).await?;
        }
        // A later `add` may have taken a name over.
        let is_ours = |route: &Route, handler: &Handler| {
            self.handlers.get(route).is_some_and(|ours| std::rc::Rc::ptr_eq(ours, handler))
        };
        CURRENT.with_borrow_mut(|current| current.handlers.retain(|route, handler| !is_ours(route, handler)));
        Ok(())
    }
}

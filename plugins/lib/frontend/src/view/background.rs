//! A thread that renders slow entries, so that they hold up no frame. It starts at first use.

use std::{
    sync::{Arc, LazyLock, mpsc},
    thread,
};

use tokio::sync::Notify;

use super::Entry;

static MORE: Notify = Notify::const_new();

/// In the order of the requests, which the parts of a code block rely on.
static QUEUE: LazyLock<mpsc::Sender<Arc<Entry>>> = LazyLock::new(|| {
    let (queue, entries) = mpsc::channel::<Arc<Entry>>();
    _ = thread::Builder::new().spawn(move || {
        for entry in entries {
            entry.finish();
            ask_for_frame();
        }
    });
    queue
});

pub fn render(entry: &Arc<Entry>) {
    if QUEUE.send(entry.clone()).is_err() {
        entry.finish();
    }
}

pub fn ask_for_frame() {
    MORE.notify_one();
}

/// Waits until there is more to draw than the last frame could have. Cancel-safe.
pub async fn more_to_draw() {
    MORE.notified().await;
}

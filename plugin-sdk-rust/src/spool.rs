//! Keeping output that may turn out too long for the model.

use dshd_api::fs::{AppendSpill, SpillFile};
use dshd_protocol::Result;
use futures_util::future::BoxFuture;

use crate::Cx;

/// Less than this stays in memory until it is asked for.
const BATCH_BYTES: usize = 256 << 10;

/// Output on its way to a spill file in the scope's world. It calls `fs`. Its methods are cancel-safe.
pub struct Spool {
    cx: Cx,
    unwritten: Vec<u8>,
    writing: Option<BoxFuture<'static, Result<SpillFile>>>,
    /// `None` before the first write.
    file: Option<Result<SpillFile>>,
}

impl Spool {
    pub fn new(cx: &Cx) -> Self {
        Self { cx: cx.detached(), unwritten: Vec::new(), writing: None, file: None }
    }

    /// Waits if the disk is behind.
    pub async fn push(&mut self, bytes: &[u8]) {
        self.unwritten.extend_from_slice(bytes);
        if self.unwritten.len() >= BATCH_BYTES {
            self.write(true).await;
        }
    }

    /// Writes the rest. Returns a sentence for the model: where the output is, or why it was lost.
    pub async fn save(&mut self) -> String {
        self.write(false).await;
        self.written().await;
        match &self.file {
            Some(Ok(SpillFile { path, capped: false, .. })) => format!("The whole output is in {path}"),
            Some(Ok(SpillFile { path, .. })) => format!("The first part of the output is in {path}"),
            Some(Err(error)) => format!("The output could not be saved: {error}"),
            None => unreachable!("a write has ended"),
        }
    }

    /// Forgets what was pushed. What follows goes to a new file.
    pub fn clear(&mut self) {
        *self = Self::new(&self.cx);
    }

    /// The file is held until it is saved, since newer spill files would push out what nobody has read.
    async fn write(&mut self, hold: bool) {
        self.written().await;
        let mut data = std::mem::take(&mut self.unwritten);
        let path = match &self.file {
            None => None,
            Some(Ok(SpillFile { path, capped: false, .. })) => Some(path.clone()),
            // It takes no more, so one byte keeps the answer `capped`.
            Some(Ok(SpillFile { path, .. })) if !hold => {
                data = vec![b'\n'];
                Some(path.clone())
            }
            Some(_) => return,
        };
        self.writing =
            Some(self.cx.call(AppendSpill::new(data.into()).with_path(path).with_hold(hold)).into_future());
    }

    async fn written(&mut self) {
        if let Some(writing) = &mut self.writing {
            self.file = Some(writing.await);
            self.writing = None;
        }
    }
}

//! The end of what a tool has streamed, which is all that is known of a call that was cancelled.

use std::sync::{Arc, Mutex, PoisonError};

use dshd_sdk::{
    Code, Cx,
    api::{content::Block, tools::Output},
};

const KEPT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Streamed(Arc<Mutex<String>>);

impl Streamed {
    pub fn tap(&self, cx: &Cx) -> Cx {
        let kept = self.0.clone();
        cx.tapped(move |item| {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.push_str(&item.parse::<String>().unwrap_or_default());
            let surplus = kept.ceil_char_boundary(kept.len().saturating_sub(KEPT_BYTES));
            kept.drain(..surplus);
        })
    }

    /// `None` if there was nothing.
    pub fn as_cancelled(&self) -> Option<Output> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shown = dshd_screen::render(&kept);
        let text = format!("{}\n[cancelled while this call ran; that was its last output]", shown.trim_end());
        let content = Some(vec![Block::text(text)]);
        (!kept.is_empty()).then(|| Output { content, error: Some(Code::CANCELLED), ..Output::default() })
    }
}

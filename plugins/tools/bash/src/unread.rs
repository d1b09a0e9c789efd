//! Output that the model has yet to see.

use std::collections::VecDeque;

use dshd_sdk::{Code, Cx, Error, Result, Spool, utf8};

/// Past the limit, only the head and the tail are shown, and all of it goes to a spill file.
pub struct Unread {
    half: usize,
    head: Vec<u8>,
    omitted: usize,
    tail: VecDeque<u8>,
    spool: Spool,
}

impl Unread {
    pub fn new(cx: &Cx, limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), omitted: 0, tail: VecDeque::new(), spool: Spool::new(cx) }
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.omitted == 0
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half.saturating_sub(self.head.len())));
        self.head.extend(head);
        self.tail.extend(tail);
        self.omitted += self.tail.drain(..self.tail.len().saturating_sub(self.half)).len();
        self.spool.push(bytes).await;
    }

    /// Puts it in a file, however short it is, and says where.
    pub async fn save(&mut self) -> String {
        self.spool.save().await
    }

    /// A program gets all of it, or an error that has the command's `status` and the file's path.
    pub async fn take_for(&mut self, cx: &Cx, status: &str) -> Result<String> {
        let saved = if self.omitted > 0 { Some(self.save().await) } else { None };
        let output = self.take(saved.as_deref()).await;
        let Some(saved) = saved.filter(|_| cx.wants_whole()) else { return Ok(output) };
        let limit = 2 * self.half;
        Err(Error::new(Code::LIMIT, format!("the command ({status}) printed over {limit} bytes. {saved}")))
    }

    /// A character whose end has not come yet stays for the next time.
    async fn take(&mut self, saved: Option<&str>) -> String {
        let (mut text, tail) = (std::mem::take(&mut self.head), Vec::from(std::mem::take(&mut self.tail)));
        let shown = if saved.is_some() { utf8::from_a_character(&tail) } else { &tail };
        if let Some(saved) = saved {
            let cut = text.drain(utf8::whole_characters(&text)..).len() + tail.len() - shown.len();
            let omitted = std::mem::take(&mut self.omitted) + cut;
            text.extend(format!("\n[{omitted} bytes left out. {saved}]\n").bytes());
        }
        text.extend(shown);
        self.spool.clear();
        self.push(&text.split_off(utf8::whole_characters(&text))).await;
        String::from_utf8_lossy(&text).into_owned()
    }
}

//! Output that has yet to be read.

use std::collections::VecDeque;

use dshd_screen::Screen;
use dshd_sdk::{Code, Cx, Error, Result, Spool, utf8};
use memchr::memmem;

/// How much of the newest output the user can look at.
const LATEST_BYTES: usize = 32 << 10;

/// The model gets what a terminal would show, and a program gets the real bytes.
pub struct Unread {
    screen: Screen,
    /// What has left the screen.
    shown: Kept,
    real: Kept,
    /// Only one of the two forms goes to a spill file.
    saves_real: bool,
    /// The newest bytes, also if they have been read.
    latest: VecDeque<u8>,
}

impl Unread {
    pub fn new(cx: &Cx, limit: usize) -> Self {
        let (shown, real) = (Kept::new(cx, limit), Kept::new(cx, limit));
        Self { screen: Screen::default(), shown, real, saves_real: cx.wants_whole(), latest: VecDeque::new() }
    }

    /// Has the spill file hold the form that this caller gets, unless a file is under way.
    pub fn keep_for(&mut self, cx: &Cx) {
        if !self.shown.is_cut() && !self.real.is_cut() {
            self.saves_real = cx.wants_whole();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.real.head.is_empty() && !self.real.is_cut()
    }

    /// Whether a part is only in the spill file.
    pub fn is_cut(&self) -> bool {
        self.shown.is_cut()
    }

    /// Whether the part that is in memory has this text.
    pub fn has(&self, text: &str) -> bool {
        let Kept { head, tail, .. } = &self.shown;
        let (older, newer) = tail.as_slices();
        memmem::find(&[head, older, newer, self.screen.text()].concat(), text.as_bytes()).is_some()
    }

    /// What a terminal would show of the newest output. It does not count as read.
    pub fn latest(&mut self) -> String {
        let is_cut = self.latest.len() == LATEST_BYTES;
        let text = String::from_utf8_lossy(self.latest.make_contiguous());
        let whole_lines = text.trim_end().split_once('\n').filter(|_| is_cut).map(|(_, rest)| rest);
        dshd_screen::render(whole_lines.unwrap_or(&text))
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        self.latest.extend(&bytes[bytes.len().saturating_sub(LATEST_BYTES)..]);
        self.latest.drain(..self.latest.len().saturating_sub(LATEST_BYTES));
        self.real.push(bytes, self.saves_real).await;
        self.shown.push(&self.screen.push(bytes), !self.saves_real).await;
    }

    /// Puts it in a file, however short it is, and says where.
    pub async fn save(&mut self) -> String {
        self.shown.push(&self.screen.take(), !self.saves_real).await;
        if self.saves_real { self.real.save().await } else { self.shown.save().await }
    }

    /// A program gets all of it, or an error that has the command's `status` and the file's path.
    pub async fn take_for(&mut self, cx: &Cx, status: &str) -> Result<String> {
        self.shown.push(&self.screen.take(), !self.saves_real).await;
        let saved = if self.shown.is_cut() || (self.real.is_cut() && (self.saves_real || cx.wants_whole())) {
            self.save().await
        } else {
            String::new()
        };
        let (is_too_long, limit) = (self.real.is_cut(), 2 * self.real.half);
        let (shown, real) = (self.shown.take(&saved), self.real.take(&saved));
        match cx.wants_whole() {
            false => Ok(shown),
            true if !is_too_long => Ok(real),
            true => {
                let message = format!("the command ({status}) printed over {limit} bytes. {saved}");
                Err(Error::new(Code::LIMIT, message))
            }
        }
    }
}

/// Past the limit, only the head and the tail are in memory.
struct Kept {
    half: usize,
    head: Vec<u8>,
    omitted: usize,
    tail: VecDeque<u8>,
    spool: Spool,
    /// The spool has all so far.
    is_spooled: bool,
}

impl Kept {
    fn new(cx: &Cx, limit: usize) -> Self {
        let (head, tail) = Default::default();
        Self { half: limit / 2, head, omitted: 0, tail, spool: Spool::new(cx), is_spooled: false }
    }

    fn is_cut(&self) -> bool {
        self.omitted > 0
    }

    async fn push(&mut self, bytes: &[u8], saves: bool) {
        if saves && (self.is_spooled || self.head.len() + self.tail.len() + bytes.len() > 2 * self.half) {
            self.start_spool().await;
            self.spool.push(bytes).await;
        }
        let (head, tail) = bytes.split_at(bytes.len().min(self.half.saturating_sub(self.head.len())));
        self.head.extend(head);
        self.tail.extend(tail);
        self.omitted += self.tail.drain(..self.tail.len().saturating_sub(self.half)).len();
    }

    async fn start_spool(&mut self) {
        if !std::mem::replace(&mut self.is_spooled, true) {
            self.spool.push(&[&self.head[..], self.tail.make_contiguous()].concat()).await;
        }
    }

    async fn save(&mut self) -> String {
        self.start_spool().await;
        self.spool.save().await
    }

    /// A character whose end has not come yet stays for the next time.
    fn take(&mut self, saved: &str) -> String {
        let (mut text, tail) = (std::mem::take(&mut self.head), Vec::from(std::mem::take(&mut self.tail)));
        let shown = if self.is_cut() { utf8::from_a_character(&tail) } else { &tail };
        if self.is_cut() {
            let cut = text.drain(utf8::whole_characters(&text)..).len() + tail.len() - shown.len();
            let omitted = std::mem::take(&mut self.omitted) + cut;
            text.extend(format!("\n[{omitted} bytes left out. {saved}]\n").bytes());
        }
        text.extend(shown);
        self.spool.clear();
        self.is_spooled = false;
        self.head = text.split_off(utf8::whole_characters(&text));
        String::from_utf8_lossy(&text).into_owned()
    }
}

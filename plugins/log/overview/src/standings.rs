//! Where each session stands. That is kept until `sessions` says that it has changed, because the state of a session
//! that is not in memory costs a read of its whole log.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::{Duration, Instant},
};

use dshd_sdk::{
    Cx, Result,
    api::{
        log::Outcome,
        sessions::{GetState, State, WatchSessions},
    },
    kernel::ROOT,
    spawn,
};
use tokio::{sync::watch, time::timeout};

const LAST_WORDS_BYTES: usize = 1000;

/// A plugin with an open call is never idle. So the call ends once nobody has asked for this long.
const LINGER: Duration = Duration::from_secs(30);

/// Another daemon may be running a turn that is open, and nothing tells this one of its end.
const OPEN_TURN_KEPT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Standing {
    pub turns: u32,
    pub has_turn: bool,
    /// It has a turn, or input that will start one.
    pub is_busy: bool,
    pub outcome: Option<Outcome>,
    pub last_words: Option<String>,
}

impl Standing {
    pub fn ended_turns(&self) -> u32 {
        self.turns.saturating_sub(u32::from(self.has_turn))
    }
}

impl From<State> for Standing {
    fn from(state: State) -> Self {
        let (has_turn, is_busy) = (state.turn.is_some(), state.is_busy());
        let outcome = state.ended.as_ref().map(|end| end.outcome);
        let last_words = state.ended.and_then(|end| end.reply.or(end.error.map(|error| error.message)));
        let last_words = last_words.map(|text| text[..text.floor_char_boundary(LAST_WORDS_BYTES)].to_owned());
        Self { turns: state.turns, has_turn, is_busy, outcome, last_words }
    }
}

#[derive(Default)]
pub struct Standings {
    /// `None` while changes are not being heard of.
    known: RefCell<Option<HashMap<String, (Standing, Instant)>>>,
    /// Is sent to whenever the overview may have changed.
    pub changes: watch::Sender<()>,
    is_following: Cell<bool>,
    was_used: Cell<bool>,
}

impl Standings {
    pub async fn of(&self, cx: &Cx, session: &str) -> Result<Standing> {
        let kept = self.known.borrow().as_ref().and_then(|known| known.get(session).cloned());
        if let Some((standing, _)) = kept.filter(|(it, at)| !it.has_turn || at.elapsed() < OPEN_TURN_KEPT) {
            return Ok(standing);
        }
        let changes = self.changes.subscribe();
        let standing = Standing::from(cx.call(GetState { session: session.to_owned() }).await?);
        // The answer may be older than a change that was heard of meanwhile.
        if let (Some(known), Ok(false)) = (self.known.borrow_mut().as_mut(), changes.has_changed()) {
            known.insert(session.to_owned(), (standing.clone(), Instant::now()));
        }
        Ok(standing)
    }

    /// Hears of changes for a while from now.
    pub fn follow(&'static self, cx: &Cx) {
        self.was_used.set(true);
        if self.is_following.replace(true) {
            return;
        }
        let mut stream = cx.detached().within(ROOT).call(WatchSessions::default());
        spawn(async move {
            loop {
                let change = match timeout(LINGER, stream.next()).await {
                    Ok(Some(change)) => change,
                    Err(_) if self.was_used.replace(false) => continue,
                    _ => return self.reset(),
                };
                let mut known = self.known.borrow_mut();
                let known = known.get_or_insert_default();
                for session in change.changed.iter().map(|summary| &summary.id).chain(&change.deleted) {
                    known.remove(session);
                }
                self.changes.send_replace(());
            }
        });
    }

    pub fn reset(&self) {
        self.known.take();
        self.is_following.set(false);
    }
}

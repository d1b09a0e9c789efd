//! The whole transcript on the whole screen, with the keys of `less`, a search, and folds that open.

mod frame;
mod page;
mod search;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use dshd_frontend::view::Transcript;

use self::{
    page::{Page, Place, Spot},
    search::Query,
};
use crate::{
    Chat,
    panels::{Flow, Frame, Panel},
    typing::{composer::Composer, keys::Key},
};

/// The columns of the margin, which marks folds, and those by which a subagent's work is indented.
const MARGIN: usize = 2;
const INDENT: usize = 4;

/// How many rows stay above a fold that is moved into the window, so that its call can be seen.
const CONTEXT: usize = 2;

const WHEEL_ROWS: usize = 3;

/// Among how many of the last entries a fold is looked for at first.
const RECENT: usize = 200;

#[derive(Default)]
pub struct Pager {
    page: Page,
    /// The fold that the user has moved to. Until they do, it is the last result.
    chosen: Option<Place>,
    /// The search that is being typed.
    typed: Option<Composer>,
    /// It was begun with `?`, so `n` goes up.
    is_backward: bool,
    /// The search waits for the work of subagents to be read.
    is_due: bool,
    found: Option<Spot>,
    /// The number of that match, and how many there were when it was found.
    count: Option<(usize, usize)>,
    shows_keys: bool,
    /// What the last key came to, if that cannot be seen.
    notice: Option<String>,
}

impl Chat {
    pub(crate) fn open_pager(&mut self) {
        let mut pager = Pager::default();
        // Keys that were typed ahead come before the first frame.
        pager.resize(self.screen.width() - 1, self.screen.height());
        self.panel = Some(Box::new(pager));
    }

    /// Most terminals send arrow keys for the wheel. This is for one that reports the mouse.
    pub(crate) fn wheel(&mut self, turned: MouseEventKind) {
        let (step, code) = match turned {
            MouseEventKind::ScrollUp => (-1, KeyCode::Up),
            MouseEventKind::ScrollDown => (1, KeyCode::Down),
            _ => return,
        };
        for _ in 0..WHEEL_ROWS {
            self.with_panel(|panel, chat| panel.key(chat, Key::Row(step), code.into()));
        }
    }
}

impl Panel for Pager {
    fn is_full_screen(&self) -> bool {
        true
    }

    fn frame(&mut self, chat: &Chat, width: usize, height: usize) -> Frame {
        self.resize(width, height);
        self.search_if_due(&chat.on.transcript);
        self.draw(chat, width, height)
    }

    fn key(&mut self, chat: &mut Chat, _: Key, event: KeyEvent) -> Flow {
        use KeyCode::{BackTab, Char, Down, End, Enter, Esc, Home, PageDown, PageUp, Tab, Up};
        let (transcript, control) =
            (&mut chat.on.transcript, event.modifiers.contains(KeyModifiers::CONTROL));
        let (page, half) = (self.page.height.cast_signed(), self.page.height.div_ceil(2).cast_signed());
        self.notice = None;
        match (event.code, control) {
            (Char('o' | 't'), true) => return Flow::Close,
            _ if self.typed.is_some() && !matches!(event.code, Up | Down | PageUp | PageDown) => {
                self.notice = self.type_search(transcript, event).err().or(self.notice.take());
            }
            _ if self.shows_keys => self.shows_keys = false,
            (Esc, _) if self.page.query().is_some() => {
                (self.found, self.is_due) = (None, false);
                self.page.set_query(None);
            }
            (Esc | Char('q' | 'Q'), false) | (Char('c'), true) => return Flow::Close,
            (Down, _) | (Char('j' | 'e'), _) | (Char('n'), true) => self.scroll(transcript, 1),
            (Up, _) | (Char('k' | 'y'), _) | (Char('p'), true) => self.scroll(transcript, -1),
            (PageDown | Char(' ' | 'f'), _) | (Char('v'), true) => self.scroll(transcript, page),
            (PageUp | Char('b'), _) => self.scroll(transcript, -page),
            (Char('d'), _) => self.scroll(transcript, half),
            (Char('u'), _) => self.scroll(transcript, -half),
            (Home | Char('g' | '<'), _) => {
                self.page.top = Some(Spot::default());
                self.choose_in_window(transcript);
            }
            (End | Char('G' | '>' | 'F'), _) => (self.page.top, self.chosen) = (None, None),
            (Char(mark @ ('{' | '}')), _) => self.go_to_message(transcript, mark == '}'),
            (Tab | Char(']'), _) => self.choose_next(transcript, true),
            (BackTab | Char('['), _) => self.choose_next(transcript, false),
            (Enter, _) => self.toggle(transcript),
            (Char('a'), false) => self.toggle_all(transcript),
            (Char(mark @ ('/' | '?')), _) => self.begin_search(transcript, mark == '?'),
            (Char(key @ ('n' | 'N')), _) => self.search(transcript, (key == 'n') != self.is_backward),
            (Char('h' | 'H'), false) => self.shows_keys = true,
            _ => self.say("No such key here · h lists them"),
        }
        Flow::Stay
    }

    /// A paste is a text to search for.
    fn paste(&mut self, chat: &mut Chat, text: &str) {
        if self.typed.is_none() {
            self.begin_search(&mut chat.on.transcript, false);
        }
        self.typed.iter_mut().for_each(|typed| typed.insert(text.lines().next().unwrap_or_default()));
    }
}

impl Pager {
    fn resize(&mut self, width: usize, height: usize) {
        self.page.resize(width.saturating_sub(MARGIN).max(1), height.saturating_sub(frame::FOOTER).max(1));
    }

    fn say(&mut self, text: impl Into<String>) {
        self.notice = Some(text.into());
    }

    fn scroll(&mut self, transcript: &Transcript, rows: isize) {
        if !self.page.scroll(transcript, rows) {
            self.say(if rows < 0 { "This is the start" } else { "This is the end" });
        }
        self.choose_in_window(transcript);
    }

    fn go_to_message(&mut self, transcript: &Transcript, is_down: bool) {
        let first = self.page.first(transcript).place;
        let is_message = |place: &Place| place.entry_in(transcript).is_some_and(|entry| entry.is_message());
        let outer =
            std::iter::successors(Some(first.outer()), |place| place.step(transcript, is_down, |_| false));
        match outer.skip(1).find(is_message) {
            Some(place) => self.page.go_to(transcript, place.start(), 0),
            None => {
                self.say(if is_down { "No later message of yours" } else { "No earlier message of yours" })
            }
        }
        self.choose_in_window(transcript);
    }

    /// The fold that Enter opens or closes: the chosen one, the last result of the last turn, or the last fold.
    fn selected(&self, transcript: &Transcript) -> Option<Place> {
        let entries = || transcript.entries.all().iter().enumerate().rev().take(RECENT);
        let last_turn = || entries().take_while(|(_, entry)| !entry.is_message());
        let last = || {
            let result = last_turn().find(|(_, entry)| entry.is_result() && entry.is_fold());
            result.or_else(|| entries().take(self.page.height).find(|(_, entry)| entry.is_fold()))
        };
        self.chosen.or_else(|| last().map(|(entry, _)| Place { entry, inner: 0 }))
    }

    /// After a move, Enter should act on something that can be seen.
    fn choose_in_window(&mut self, transcript: &Transcript) {
        let (selected, visible) = (self.selected(transcript), self.page.visible(transcript));
        let folds = visible.iter().filter(|(_, layout)| layout.fold_row.is_some());
        let folds: Vec<_> = folds.map(|(spot, _)| spot.place).collect();
        if let (Some(&first), Some(&last)) = (folds.first(), folds.last()) {
            self.chosen = Some(selected.map_or(last, |place| place.clamp(first, last)));
        }
    }

    fn choose_next(&mut self, transcript: &Transcript, is_down: bool) {
        let from = self.selected(transcript).unwrap_or_else(|| self.page.first(transcript).place);
        let is_fold = |place: &Place| place.entry_in(transcript).is_some_and(|entry| entry.is_fold());
        let places = std::iter::successors(Some(from), |place| self.page.step(transcript, *place, is_down));
        let Some(place) = places.skip(1).find(is_fold) else {
            return self.say(if is_down {
                "No fold below · shift-tab goes up"
            } else {
                "No fold above · tab goes down"
            });
        };
        self.chosen = Some(place);
        self.reveal(transcript, place);
    }

    fn toggle(&mut self, transcript: &mut Transcript) {
        let Some(place) = self.selected(transcript) else { return self.say("Nothing is folded here") };
        let task = place.entry_in(transcript).and_then(|entry| entry.task()).filter(|_| place.inner == 0);
        (self.chosen, self.found, self.page.top) = (Some(place), None, Some(self.page.first(transcript)));
        self.page.set_open(place, !self.page.is_open(place));
        if task.is_some() {
            transcript.subagents.want(task);
            self.page.go_to(transcript, place.start(), CONTEXT);
        }
        self.reveal(transcript, place);
    }

    fn toggle_all(&mut self, transcript: &mut Transcript) {
        if self.page.toggle_all() {
            transcript.subagents.want(None);
            self.say("All is unfolded · a folds it again");
        }
        (self.chosen, self.found) = (self.chosen.map(Place::outer), None);
    }

    /// Moves a fold to the top of the window, unless all of it can be seen.
    fn reveal(&mut self, transcript: &Transcript, place: Place) {
        let last = Spot { place, row: self.page.layout(transcript, place).rows.len().saturating_sub(1) };
        if !(self.page.shows(transcript, place.start()) && self.page.shows(transcript, last)) {
            self.page.go_to(transcript, place.start(), CONTEXT);
        }
    }

    fn begin_search(&mut self, transcript: &mut Transcript, is_backward: bool) {
        (self.typed, self.is_backward, self.shows_keys) = (Some(Composer::default()), is_backward, false);
        transcript.subagents.want(None);
    }

    /// The error says why the key did nothing.
    fn type_search(&mut self, transcript: &Transcript, event: KeyEvent) -> Result<(), String> {
        let Some(mut typed) = self.typed.take() else { return Ok(()) };
        match (event.code, event.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => {}
            (KeyCode::Backspace, _) if typed.text().is_empty() => {}
            (KeyCode::Enter, _) => {
                // An empty one repeats the last.
                if let Some(query) = Query::new(&typed.take()) {
                    self.found = None;
                    self.page.set_query(Some(query));
                }
                self.is_due = true;
                self.search_if_due(transcript);
            }
            _ => return self.typed.insert(typed).edit(event),
        }
        Ok(())
    }

    fn search_if_due(&mut self, transcript: &Transcript) {
        if self.is_due && !transcript.subagents.is_behind() {
            self.is_due = false;
            // At the end, the latest match is the nearest.
            self.search(transcript, !self.is_backward && self.page.top.is_some());
        }
    }

    /// Goes on from the last match if that is in the window, or else from the window's edge.
    fn search(&mut self, transcript: &Transcript, is_down: bool) {
        let Some(query) = self.page.query().cloned() else {
            return self.say("No search yet · / starts one");
        };
        let visible = self.page.visible(transcript);
        let last = self.found.filter(|found| visible.iter().any(|(spot, _)| spot == found));
        let edge =
            if is_down { visible.first() } else { visible.last() }.map(|(spot, _)| *spot).unwrap_or_default();
        let from = last.unwrap_or(edge);
        let fits = |spot: Spot| match last {
            Some(last) => (spot > last) == is_down && spot != last,
            None => !is_down || spot >= edge,
        };
        let mut found = self.page.find(transcript, from.place, is_down, fits);
        if found.is_none() {
            let far_end = if is_down { Place::default() } else { Place::end_of(transcript) };
            found = self.page.find(transcript, far_end, is_down, |_| true);
            self.say(match found {
                None => format!("Not found: {}", query.typed),
                Some(_) if found == last => "This is the only match".to_owned(),
                Some(_) if is_down => "Went on from the start".to_owned(),
                Some(_) => "Went on from the end".to_owned(),
            });
        }
        let Some(spot) = found else { return };
        (self.found, self.count) = (found, self.page.count(transcript, spot));
        self.page.go_to(transcript, spot, self.page.height / 2);
        self.chosen = self.page.layout(transcript, spot.place).fold_row.map(|_| spot.place).or(self.chosen);
        self.choose_in_window(transcript);
    }
}

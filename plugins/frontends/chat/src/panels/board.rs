//! The view of all sessions: first those that need the user, then those of this directory, then the rest.

use crossterm::event::{KeyCode, KeyEvent};
use dshd_frontend::{
    sessions::{is_listed, local_time},
    terminal::one_line,
    view::{
        question,
        text::{ACCENT, BAD, BOLD, DIM, Line, NOTICE, PLAIN},
    },
};
use dshd_sdk::{
    Result,
    api::{
        log::Outcome,
        overview::{ActiveSession, ActiveStatus},
        sessions::{GetState, List, Summary},
    },
    client::Session,
};

use crate::{
    Chat, Opener,
    panels::{Flow, Frame, Panel},
    session::others::Others,
    terminal::draw::QUESTION_WAITS,
    typing::{composer::Composer, keys::Key},
};

const PREVIEW_ROWS: usize = 6;
const PAGE: isize = 10;

#[derive(Default)]
pub struct Board {
    /// The latest first. `None` until they have come.
    stored: Option<Vec<Summary>>,
    /// The directory of the session that is displayed.
    here: String,
    filter: Composer,
    /// What passes the filter, in the order shown: a group, and an index into `stored`.
    rows: Vec<(Group, usize)>,
    /// By id, since rows move as sessions change. Until the user moves, the first row is selected.
    selected: Option<String>,
    /// Enter came before the sessions did.
    is_chosen: bool,
    /// The active sessions that the list was last fetched for.
    known: Vec<String>,
    /// Opens the chosen session as the command line asks.
    opener: Option<Opener>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Waiting,
    Interrupted,
    Unread,
    Failed,
    Running,
    Here,
    Elsewhere,
}

impl Chat {
    pub(crate) fn open_board(&mut self, opener: Option<Opener>) {
        self.panel = Some(Box::new(Board { opener, ..Board::default() }));
        self.others.poll_soon();
        self.fetch_sessions();
    }

    /// Call it when the active sessions have changed. A new one needs the list again, for its title.
    pub(crate) fn update_board(&mut self) {
        let active: Vec<_> = self.others.all().iter().map(|found| found.session.clone()).collect();
        let Some(board) = self.panel_as::<Board>() else { return };
        let has_new = active.iter().any(|id| !board.known.contains(id));
        board.known = active;
        if has_new {
            self.fetch_sessions();
        }
        self.with_board(|_, _| Flow::Stay);
    }

    /// During a switch the list stays empty, since the session on show is about to be another, and may be deleted.
    pub(crate) fn fetch_sessions(&mut self) {
        if self.switching || self.panel_as::<Board>().is_none() {
            return;
        }
        self.spawn_job(listed(self.session()), |chat, listed| {
            chat.with_board(|board, chat| match listed {
                Ok((here, stored)) => {
                    (board.here, board.stored) = (here, Some(stored));
                    board.arrange(chat);
                    if std::mem::take(&mut board.is_chosen) { board.choose(chat) } else { Flow::Stay }
                }
                Err(error) => {
                    chat.show_error(&error);
                    Flow::Close
                }
            });
        });
    }

    fn with_board(&mut self, work: impl FnOnce(&mut Board, &mut Self) -> Flow) {
        let Some(mut board) = self.panel_as::<Board>().map(std::mem::take) else { return };
        board.arrange(self);
        self.panel = (work(&mut board, self) == Flow::Stay).then(|| Box::new(board) as _);
    }
}

async fn listed(current: Session) -> Result<(String, Vec<Summary>)> {
    let here = current.call(GetState { session: current.id().to_owned() }).await?.cwd;
    let mut all = current.call(List {}).await?;
    all.retain(|found| is_listed(found) && found.damage.is_none());
    Ok((here, all))
}

impl Board {
    fn arrange(&mut self, chat: &Chat) {
        let filter = self.filter.text().to_lowercase();
        let place = |(at, found): (usize, &Summary)| {
            let words = format!("{} {} {}", found.title.as_deref().unwrap_or_default(), found.cwd, found.id);
            let words = words.to_lowercase();
            let group = match chat.others.find(&found.id).map(|active| active.status) {
                _ if found.id == chat.on.session.id() => return None,
                Some(ActiveStatus::Waiting) => Group::Waiting,
                Some(ActiveStatus::Interrupted) => Group::Interrupted,
                Some(ActiveStatus::Unread) => Group::Unread,
                Some(ActiveStatus::Failed) => Group::Failed,
                Some(ActiveStatus::Running) => Group::Running,
                _ if found.cwd == self.here => Group::Here,
                _ => Group::Elsewhere,
            };
            filter.split_whitespace().all(|word| words.contains(word)).then_some((group, at))
        };
        self.rows = self.stored.iter().flatten().enumerate().filter_map(place).collect();
        self.rows.sort_unstable();
    }

    fn summary(&self, row: usize) -> Option<&Summary> {
        self.stored.as_ref()?.get(self.rows.get(row)?.1)
    }

    fn selected_row(&self) -> usize {
        let is_selected = |row: &usize| self.summary(*row).map(|found| &found.id) == self.selected.as_ref();
        (0..self.rows.len()).find(is_selected).unwrap_or(0)
    }

    fn step(&mut self, by: isize) {
        let row = self.selected_row().saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
        self.selected = self.summary(row).map(|found| found.id.clone());
    }

    fn choose(&mut self, chat: &mut Chat) -> Flow {
        match self.summary(self.selected_row()).map(|found| found.id.clone()) {
            Some(id) => {
                match self.opener.take() {
                    Some(open) => chat.switch(open(id)),
                    None => chat.resume(id),
                }
                return Flow::Close;
            }
            None if self.stored.is_none() => self.is_chosen = true,
            None => chat.hint("there is no session to go to; esc closes this"),
        }
        Flow::Stay
    }

    fn answer(&self, chat: &mut Chat) -> Flow {
        let found = self.summary(self.selected_row());
        let open = found.and_then(|found| chat.others.find(&found.id)?.questions.first().cloned());
        let Some((found, open)) = found.zip(open) else {
            chat.hint("this session asks nothing; enter goes to it");
            return Flow::Stay;
        };
        chat.visit_question(&format!("{} · {}", title_of(found), found.cwd), open);
        Flow::Close
    }

    fn filtered(&mut self, chat: &Chat) {
        self.selected = None;
        self.arrange(chat);
    }

    /// The rows around the selected one, each group under its heading.
    fn list(&self, others: &Others, width: usize, height: usize) -> Vec<Line> {
        let (selected, mut lines, mut selected_line) = (self.selected_row(), Vec::new(), 0);
        let first = selected.saturating_sub(height);
        for (row, (group, _)) in self.rows.iter().enumerate().skip(first).take(2 * height) {
            if row == first || self.rows[row - 1].0 != *group {
                lines.push(group.heading());
            }
            if row == selected {
                selected_line = lines.len();
            }
            let line = |found| row_of(found, others, &self.here, row == selected, width);
            lines.extend(self.summary(row).map(line));
        }
        if lines.is_empty() && self.stored.is_some() {
            let why =
                if self.filter.text().is_empty() { "there is no other session" } else { "nothing matches" };
            lines.push(Line::new(format!("  {why}"), DIM));
        }
        lines.into_iter().skip((selected_line + 1).saturating_sub(height)).take(height).collect()
    }
}

impl Panel for Board {
    fn is_full_screen(&self) -> bool {
        true
    }

    fn frame(&mut self, chat: &Chat, width: usize, height: usize) -> Frame {
        let found = self.summary(self.selected_row());
        let active = found.and_then(|found| chat.others.find(&found.id));
        let mut below = found.map(|found| preview(found, active, width)).unwrap_or_default();
        below.truncate(PREVIEW_ROWS.min(height / 3));
        let asks = active.is_some_and(|active| !active.questions.is_empty());
        let keys =
            if asks { "tab answers · enter goes · esc closes" } else { "enter goes there · esc closes" };
        below.push(Line::new(if found.is_some() { keys } else { "esc closes" }, DIM));
        // The list leaves out the session that is displayed.
        if !chat.on.questions.borrow().is_empty() {
            below.push(Line::new(QUESTION_WAITS, NOTICE.bold()));
        }

        let mut rows = vec![Line::new("Sessions", BOLD).with(" · type to filter", DIM)];
        let (typed, (_, column)) = self.filter.rows(width, 1);
        rows.extend(typed);
        let room = height.saturating_sub(rows.len() + below.len()).max(1);
        let mut list = self.list(&chat.others, width, room);
        list.resize(room, Line::default());
        Frame { rows: [rows, list, below].concat(), cursor: Some((1, column)) }
    }

    fn key(&mut self, chat: &mut Chat, key: Key, event: KeyEvent) -> Flow {
        match (key, event.code) {
            (Key::Escape | Key::Control('c' | 's'), _) => return Flow::Close,
            (Key::Enter, _) => return self.choose(chat),
            (Key::Tab, _) => return self.answer(chat),
            (Key::Row(step), _) => self.step(step),
            (_, KeyCode::PageUp) => self.step(-PAGE),
            (_, KeyCode::PageDown) => self.step(PAGE),
            _ => {
                chat.hint = self.filter.edit(event).err();
                self.filtered(chat);
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, chat: &mut Chat, text: &str) {
        self.filter.insert(text);
        self.filtered(chat);
    }
}

impl Group {
    fn heading(self) -> Line {
        match self {
            Self::Waiting => Line::new("Waiting for you", NOTICE.bold()),
            Self::Unread => Line::new("Finished, unread", ACCENT.bold()),
            Self::Interrupted => Line::new("Interrupted; it goes on when you go there", NOTICE.bold()),
            Self::Failed => Line::new("Failed, unread", BAD.bold()),
            Self::Running => Line::new("Running", BOLD),
            Self::Here => Line::new("In this directory", DIM),
            Self::Elsewhere => Line::new("In other directories", DIM),
        }
    }
}

fn title_of(found: &Summary) -> String {
    one_line(found.title.as_deref().unwrap_or(&found.id))
}

fn row_of(found: &Summary, others: &Others, here: &str, is_selected: bool, width: usize) -> Line {
    let (mark, style) = if is_selected { ("▸ ", ACCENT.bold()) } else { ("  ", PLAIN) };
    let mut line = Line::new(mark, style).with(title_of(found), style).clipped(width * 2 / 3);
    if others.find(&found.id).is_some_and(|active| active.outcome == Some(Outcome::Failed)) {
        line.add("  failed", BAD);
    }
    if found.cwd != here {
        line.add(format!("  {}", found.cwd.rsplit('/').next().unwrap_or_default()), DIM);
    }
    line.with(format!("  {}", local_time(found.updated)), DIM)
}

/// Where the session is, and the start of its question or of its last answer.
fn preview(found: &Summary, active: Option<&ActiveSession>, width: usize) -> Vec<Line> {
    let mut lines = vec![Line::new("─".repeat(width), DIM)];
    lines.push(Line::new(format!("{} · {}", found.id, found.cwd), DIM).clipped(width));
    let said = active.map(|active| match active.questions.first() {
        Some(open) => question::statement(&open.question),
        None => Line::marked(Line::default(), active.last_words.as_deref().unwrap_or_default(), PLAIN),
    });
    lines.extend(said.into_iter().flatten().take(PREVIEW_ROWS).map(|line| line.clipped(width)));
    lines
}

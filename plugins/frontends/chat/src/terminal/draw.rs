//! The live part of the screen: what is under way, the inbox, the composer, and a menu or the status.

use dshd_frontend::{
    terminal::one_line,
    view::{
        question,
        text::{DIM, Line, NOTICE},
    },
};
use dshd_sdk::api::{content::text_of, log::Delivery};

use crate::{Chat, panels::Frame, session::asking::Asking};

pub const QUESTION_WAITS: &str = "A question waits · esc goes to it";
pub const MENU_ROWS: usize = 8;
const INBOX_ROWS: usize = 3;
/// More than a row can show of a message that waits.
const INBOX_BYTES: usize = 2000;

impl Chat {
    pub(crate) fn draw(&mut self) {
        self.on.transcript.settle();
        self.on.transcript.entries.prepare();
        self.poll();
        // A row that reaches the last column wraps in some terminals.
        let (width, height) = (self.screen.width() - 1, self.screen.height() - 1);
        if let Some(mut panel) = self.panel.take() {
            let height = height + usize::from(panel.is_full_screen());
            let Frame { rows, cursor } = panel.frame(self, width, height);
            let mut rows: Vec<_> = rows.iter().take(height).map(|row| row.clipped(width)).collect();
            let hint = self.hint_rows(width, height - 1);
            rows.truncate(height - hint.len());
            rows.extend(hint);
            let cursor = cursor.filter(|(row, _)| *row < rows.len());
            let is_full_screen = panel.is_full_screen();
            self.panel = Some(panel);
            if is_full_screen {
                self.screen.draw_full(rows, cursor);
            } else {
                self.draw_above(rows, cursor);
            }
            return;
        }
        let mut above = Vec::new();
        let (composer, mut below) = match (&self.asking, &self.completion) {
            (Some(asking @ Asking { open, typed, .. }), _) if asking.is_focused() => {
                above = asking.reminder(&self.on.transcript, width, height / 4);
                let choices = question::choices(&open.question, typed.text());
                above.extend(choices.iter().flat_map(|line| line.rows(width)));
                (typed, asking.hint().iter().flat_map(|line| line.rows(width)).collect())
            }
            (_, Some(completion)) => (&self.composer, completion.rows(width, height)),
            (_, None) => (&self.composer, self.shell_rows(width)),
        };
        below.extend(self.hint_rows(width, height / 2));
        if below.is_empty() {
            below = self.status(width);
        }
        below.truncate(height - 1);
        let (typed, (row, column)) = composer.rows(width, (height - below.len()).div_ceil(2));
        let room = height - below.len() - typed.len();
        let mut rows = above.split_off(above.len().saturating_sub(room));
        let cursor = (rows.len() + row, column);
        rows.extend(typed);
        rows.extend(below.iter().map(|line| line.clipped(width)));
        self.draw_above(rows, Some(cursor));
    }

    /// A hint wraps, so that its remedy can be read in a narrow window.
    fn hint_rows(&self, width: usize, height: usize) -> Vec<Line> {
        let lines = self.hint.iter().flat_map(|hint| Line::marked(Line::new("  ", NOTICE), hint, NOTICE));
        lines.flat_map(|line| line.rows(width)).take(height).collect()
    }

    /// Draws what is under way, as far as it fits above the rows that take the user's keys.
    fn draw_above(&mut self, rows: Vec<Line>, cursor: Option<(usize, usize)>) {
        // A question must be printed whole before its choices are.
        let finished = if self.asking.is_some() { self.finished() } else { self.ready() };
        let (width, room) = (self.screen.width() - 1, (self.screen.height() - 1).saturating_sub(rows.len()));
        // A call's output would come between a question and its choices.
        let is_asking = self.panel.is_none() && self.asking.as_ref().is_some_and(Asking::is_focused);
        let mut waiting =
            if is_asking { [vec![Line::default()], self.running_rows()].concat() } else { self.waiting() };
        let waiting = waiting.split_off(waiting.len().saturating_sub(room));
        let mut live = self.on.transcript.live(width, if is_asking { 0 } else { room - waiting.len() });
        live.extend(waiting.iter().map(|line| line.clipped(width)));
        let cursor = cursor.map(|(row, column)| (live.len() + row, column));
        live.extend(rows);
        self.screen.draw(&finished, live, cursor);
    }

    /// Prints what is finished, and takes the live part away.
    pub(crate) fn print(&mut self) {
        let finished = self.finished();
        self.screen.print(&finished);
    }

    fn finished(&mut self) -> Vec<Line> {
        let mut lines = std::mem::take(&mut self.on.backlog);
        lines.extend(self.on.transcript.take());
        lines
    }

    fn ready(&mut self) -> Vec<Line> {
        let mut lines = std::mem::take(&mut self.on.backlog);
        lines.extend(self.on.transcript.entries.take_ready());
        lines
    }

    /// What the user is waiting for, and what waits for the agent.
    fn waiting(&self) -> Vec<Line> {
        let mut lines = vec![Line::default()];
        lines.extend(self.running_rows());
        if self.asking.as_ref().is_some_and(|asking| !asking.is_answered) {
            let keeps = ", and keeps your draft";
            let line = Line::new(QUESTION_WAITS, NOTICE);
            let says_more = self.panel.is_none() && line.width() + keeps.len() < self.screen.width();
            lines.push(line.with(if says_more { keeps } else { "" }, NOTICE));
            return lines;
        }
        let Some(activity) = self.on.transcript.activity() else {
            return [lines, self.waiting_rows()].concat();
        };
        lines.push(activity.with(self.turn_hint(), DIM));
        lines.extend(self.on.transcript.todo());
        let inbox: Vec<_> = self.on.transcript.inbox.iter().filter(|input| input.source.is_none()).collect();
        for input in inbox.iter().take(INBOX_ROWS) {
            let when = if input.delivery == Delivery::Queue { "next turn" } else { "next step" };
            let text = text_of(&input.content);
            let start = one_line(&text[..text.floor_char_boundary(INBOX_BYTES)]);
            lines.push(Line::new(format!("  {when}: "), NOTICE).with(start, DIM));
        }
        let more = inbox.len().saturating_sub(INBOX_ROWS);
        lines.extend((more > 0).then(|| Line::new(format!("  and {more} more"), DIM)));
        let held = self.waiting_rows();
        let can_take_back = self.panel.is_none() && !(inbox.is_empty() && held.is_empty());
        lines.extend(held);
        lines.extend(can_take_back.then(|| Line::new("  alt-up edits the last", DIM)));
        lines
    }
}

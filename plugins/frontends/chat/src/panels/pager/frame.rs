//! How the pager looks: the rows with their margin, and a footer.

use dshd_frontend::view::{
    Transcript,
    text::{ACCENT, BOLD, DIM, Line, NOTICE, PLAIN},
};

use super::{INDENT, Pager, page::Place};
use crate::{Chat, panels::Frame};

pub const FOOTER: usize = 2;

const KEYS: [(&str, &str); 13] = [
    ("↑ ↓ k j", "A row; so does the wheel"),
    ("b space", "A page; also pgup, pgdn"),
    ("u d", "Half a page"),
    ("g G", "The start; the end"),
    ("{ }", "Your previous, next message"),
    ("enter", "Unfold or fold what is marked"),
    ("[ ]", "Mark the previous, next fold"),
    ("tab", "The same; shift-tab goes up"),
    ("a", "Unfold or fold all"),
    ("/ ?", "Search down, up"),
    ("n N", "The next, previous match"),
    ("esc", "End the search, or close"),
    ("q", "Close; so does ctrl-o"),
];

impl Pager {
    pub(super) fn draw(&mut self, chat: &Chat, width: usize, height: usize) -> Frame {
        let transcript = &chat.on.transcript;
        let selected = self.selected(transcript);
        let key = |(keys, what): &(&str, &str)| Line::new(format!(" {keys:<8} "), ACCENT).with(what, PLAIN);
        let mut rows =
            if self.shows_keys { KEYS.iter().map(key).collect() } else { self.body(transcript, selected) };
        rows.resize(self.page.height, Line::default());

        let state = self.state(chat).clipped(width.saturating_sub(4));
        let rule = "─".repeat(width.saturating_sub(state.width() + 3));
        let mut footer = vec![Line::new("─ ", DIM).join(&state).with(format!(" {rule}"), DIM)];
        let mut column = None;
        match (&self.typed, &self.notice) {
            (Some(typed), _) => {
                let (row, (_, at)) = typed.rows(width, 1);
                footer.extend(row);
                column = Some(at);
            }
            (_, Some(notice)) => footer.push(Line::new(format!("  {notice}"), NOTICE)),
            _ => footer.push(self.keys(selected, width)),
        }
        rows.extend(footer.split_off((rows.len() + footer.len()).saturating_sub(height).min(footer.len())));
        Frame { cursor: column.map(|column| (rows.len() - 1, column)), rows }
    }

    fn body(&mut self, transcript: &Transcript, selected: Option<Place>) -> Vec<Line> {
        let mut rows = Vec::new();
        for (spot, layout) in self.page.visible(transcript) {
            let (is_selected, sign) =
                (selected == Some(spot.place), if self.page.is_open(spot.place) { "▾" } else { "▸" });
            let margin = match layout.fold_row {
                _ if self.found == Some(spot) => Line::new("» ", NOTICE.bold()),
                // Inverted, so that it stands out without colours too.
                Some(row) if row == spot.row && is_selected => {
                    Line::new(sign, ACCENT.invert()).with(" ", PLAIN)
                }
                Some(row) if row == spot.row => Line::new(sign, DIM).with(" ", PLAIN),
                Some(row) if row < spot.row && is_selected => Line::new("┃ ", ACCENT),
                _ => Line::new("  ", PLAIN),
            };
            let indent = if spot.place.inner > 0 { format!("{:>INDENT$}", "│ ") } else { String::new() };
            rows.push(margin.with(indent, DIM).join(&layout.rows[spot.row]));
        }
        rows
    }

    /// Where the window is, and what goes on meanwhile.
    fn state(&mut self, chat: &Chat) -> Line {
        let transcript = &chat.on.transcript;
        if !chat.on.questions.borrow().is_empty() {
            return Line::new("A question waits · q goes to it", NOTICE.bold());
        }
        if self.typed.is_some() {
            return match &self.notice {
                Some(notice) => Line::new(notice, NOTICE),
                None => Line::new("Search", BOLD).with(" · enter finds · esc cancels", DIM),
            };
        }
        let place = match (self.found.and(self.count), self.page.top) {
            (Some((number, total)), _) => format!("match {number} of {total}"),
            (_, None) => "end".to_owned(),
            (_, Some(_)) => {
                let last = self.page.visible(transcript).last().map_or(0, |(spot, _)| spot.place.entry + 1);
                format!("{}%", (100 * last / transcript.entries.all().len().max(1)).min(100))
            }
        };
        let line = Line::new("Transcript", BOLD).with(format!(" · {place}"), DIM);
        match transcript.activity() {
            _ if transcript.subagents.is_behind() => line.with(" · reading subagents", DIM),
            Some(activity) => line.with(" · ", DIM).join(&activity),
            None => line,
        }
    }

    /// The keys that matter now, as many as fit.
    fn keys(&self, selected: Option<Place>, width: usize) -> Line {
        let fold =
            selected.map(|place| if self.page.is_open(place) { "enter folds" } else { "enter unfolds" });
        let search = self.page.query().map(|_| "n N more matches");
        let keys = match self.shows_keys {
            true => vec!["any key goes back"],
            false => {
                let (first, later) =
                    if search.is_some() { (search, fold) } else { (fold, Some("/ searches")) };
                let more =
                    [first, Some("q closes"), Some("h keys"), later, fold.and(Some("[ ] other folds"))];
                more.into_iter().flatten().chain(["a all"]).collect()
            }
        };
        let line = |count: usize| Line::new(format!("  {}", keys[..count].join(" · ")), DIM);
        (1..=keys.len()).rev().map(line).find(|line| line.width() <= width).unwrap_or_else(|| line(1))
    }
}

//! Finds text in the transcript, in any case, and inside folds too.

use dshd_frontend::{
    terminal::one_line,
    view::{
        Transcript,
        text::{Line, NOTICE, printable},
    },
};

use super::page::{Page, Place, Spot};

#[derive(Clone)]
pub struct Query {
    pub typed: String,
    lowered: String,
}

impl Query {
    /// `None` for an empty one.
    pub fn new(typed: &str) -> Option<Self> {
        (!typed.is_empty()).then(|| Self { typed: one_line(typed), lowered: lowered(&printable(typed)) })
    }

    /// The line with its matches marked, if it has any.
    pub fn marked(&self, line: &Line) -> Option<Line> {
        let text = lowered(&line.render(false));
        let mut ranges = text.match_indices(&self.lowered).map(|(at, found)| at..at + found.len()).peekable();
        ranges.peek()?;
        Some(line.restyled(ranges, NOTICE.invert()))
    }

    fn count_in(&self, text: &str) -> usize {
        lowered(text).replace('\t', "    ").matches(&self.lowered).count()
    }

    /// The rows of a marked line on which a match starts, and does not just go on.
    pub fn starts(rows: &[Line]) -> impl Iterator<Item = usize> {
        let marks = |row: &Line| {
            let spans = row
                .spans()
                .iter()
                .filter(|(text, style)| *style == NOTICE.invert() || !text.trim().is_empty());
            spans.map(|(_, style)| *style == NOTICE.invert()).collect::<Vec<_>>()
        };
        (0..rows.len()).filter(move |&at| {
            let own = marks(&rows[at]);
            let goes_on = at > 0 && own.first() == Some(&true) && marks(&rows[at - 1]).last() == Some(&true);
            own.iter().skip(usize::from(goes_on)).any(|is_mark| *is_mark)
        })
    }
}

impl Page {
    /// The number of the first match on a row, from 1, and how many the whole transcript has.
    pub fn count(&mut self, transcript: &Transcript, spot: Spot) -> Option<(usize, usize)> {
        let query = self.query()?.clone();
        let in_rows =
            |rows: &[Line]| query.count_in(&rows.iter().map(|row| row.render(false)).collect::<String>());
        let (mut number, mut total) = (0, 0);
        for place in
            std::iter::successors(Some(Place::default()), |place| place.step(transcript, true, |_| true))
        {
            let count = match place.entry_in(transcript) {
                Some(entry) => query.count_in(&entry.text()),
                None => in_rows(&self.layout(transcript, place).rows),
            };
            if place == spot.place {
                let above = self.layout(transcript, place).rows.get(..spot.row).map_or(0, in_rows);
                number = total + (above + 1).min(count);
            }
            total += count;
        }
        Some((number, total))
    }

    /// The nearest match that `fits`, from an entry on. It unfolds what hides the match.
    pub fn find(
        &mut self,
        transcript: &Transcript,
        from: Place,
        is_down: bool,
        fits: impl Fn(Spot) -> bool,
    ) -> Option<Spot> {
        let query = self.query()?.clone();
        for place in std::iter::successors(Some(from), |place| place.step(transcript, is_down, |_| true)) {
            if place.entry_in(transcript).is_some_and(|entry| query.count_in(&entry.text()) == 0) {
                continue;
            }
            let was_open = self.is_open(place);
            self.set_open(place, true);
            let layout = self.layout(transcript, place);
            let mut spots = layout.matches.iter().map(|&row| Spot { place, row }).filter(|spot| fits(*spot));
            if let Some(spot) = if is_down { spots.next() } else { spots.next_back() } {
                // What is under way is no fold, and the entry that takes its place starts folded.
                self.set_open(place.outer(), place.entry_in(transcript).is_some() || was_open);
                return Some(spot);
            }
            self.set_open(place, was_open);
        }
        None
    }
}

/// In lower case, with each character at the offset that it had.
fn lowered(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower =
        |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c);
    text.chars().map(lower).collect()
}

#[cfg(test)]
mod tests {
    use dshd_frontend::view::text::PLAIN;

    use super::*;

    #[test]
    fn a_match_is_found_in_any_case_and_once_if_it_wraps() {
        for (text, typed, expected) in [
            ("one Two", "tWO", &[1][..]),
            ("abcdefgh", "de", &[0]),
            ("abcdexde", "de", &[0, 1]),
            ("İxÉé", "éÉ", &[0]),
            ("你好世界和平", "世界", &[1]),
            ("abc", "d", &[]),
        ] {
            let marked = Query::new(typed).unwrap().marked(&Line::new(text, PLAIN));
            let rows = marked.map(|line| line.rows(4)).unwrap_or_default();
            assert_eq!(Query::starts(&rows).collect::<Vec<_>>(), expected, "{typed} in {text}");
        }
    }
}

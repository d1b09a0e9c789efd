//! Approvals and other questions, one at a time.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use dshd_frontend::view::{
    Transcript, question,
    text::{DIM, Line, NOTICE},
};
use dshd_sdk::api::approval::{Answer, OpenQuestion};
use tokio::time::Instant;

use crate::{
    Chat,
    typing::{composer::Composer, keys::Key},
};

/// A key that comes sooner after a question was meant for the composer, so it does not answer by itself.
const READING_TIME: Duration = Duration::from_millis(400);

pub struct Asking {
    pub open: OpenQuestion,
    pub typed: Composer,
    /// Since when keys go to the question. It waits while the user has a draft, whose next keys would answer it.
    focused: Option<Instant>,
    /// It is another session's, and the user has come to it from the board.
    pub is_visit: bool,
    /// The answer is on its way.
    pub is_answered: bool,
    /// The question as it was printed, and how many entries the transcript had with it.
    statement: Vec<Line>,
    entries: usize,
}

impl Asking {
    /// Prints the question. `place` names its session, if that is not the one displayed.
    fn print(open: OpenQuestion, place: Option<&str>, transcript: &mut Transcript) -> Self {
        let heading = place.map(|place| Line::marked(Line::default(), &format!("Asked in: {place}"), NOTICE));
        let statement = [heading.unwrap_or_default(), question::statement(&open.question)].concat();
        transcript.block(statement.clone());
        Self {
            open,
            typed: Composer::default(),
            focused: place.map(|_| Instant::now()),
            is_visit: place.is_some(),
            is_answered: false,
            statement,
            entries: transcript.entries.all().len(),
        }
    }

    /// The start of the question again, if something was printed after it. The choices would seem to be about that.
    pub fn reminder(&self, transcript: &Transcript, width: usize, height: usize) -> Vec<Line> {
        if transcript.entries.all().len() == self.entries {
            return Vec::new();
        }
        let mut all = self.statement.iter().flat_map(|line| line.rows(width));
        let mut rows: Vec<_> = all.by_ref().take(height).collect();
        rows.extend(all.next().map(|_| Line::new("  … ctrl-o shows all", DIM).clipped(width)));
        rows
    }

    pub fn is_focused(&self) -> bool {
        self.focused.is_some() && !self.is_answered
    }

    /// What may be typed.
    pub fn hint(&self) -> Vec<Line> {
        let how = match question::meaning(&self.open.question, self.typed.text()) {
            Some(meaning) => format!("enter {meaning}"),
            None if self.takes_one_key() => question::hint(&self.open.question).replacen("type", "press", 1),
            None => question::hint(&self.open.question),
        };
        let escape = if self.is_visit { "goes back" } else { "dismisses" };
        Line::marked(Line::new("  ", DIM), &format!("{how} · esc {escape}"), DIM)
    }

    fn takes_one_key(&self) -> bool {
        let was_read = self.focused.is_some_and(|since| since.elapsed() >= READING_TIME);
        was_read && self.typed.text().is_empty() && question::takes_one_key(&self.open.question)
    }

    fn step(&mut self, step: isize) {
        let count = self.open.question.choices.len().cast_signed();
        match self.typed.text().parse::<isize>() {
            _ if count == 0 => {}
            Ok(now @ 1..1000) => self.typed.set(((now - 1 + step).rem_euclid(count) + 1).to_string()),
            _ if self.typed.text().is_empty() => self.typed.set(if step > 0 { 1 } else { count }.to_string()),
            _ => {}
        }
    }
}

impl Chat {
    /// Shows the oldest open question, and drops one that has been answered, here or elsewhere.
    pub(crate) fn update_question(&mut self) {
        let oldest = self.on.questions.borrow().first().cloned();
        let is_gone = |asking: &mut Asking| match asking.is_visit {
            true => !self.others.is_open(&asking.open),
            false => Some(&asking.open) != oldest.as_ref(),
        };
        if let Some(gone) = self.asking.take_if(is_gone).filter(|gone| !gone.is_answered) {
            self.keep_words(&gone);
            if gone.is_visit {
                self.on.transcript.note("That question is no longer open", NOTICE);
            }
        }
        if let (None, Some(open)) = (&self.asking, oldest) {
            self.asking = Some(Asking::print(open, None, &mut self.on.transcript));
        }
        match &mut self.asking {
            Some(asking) if self.panel.is_some() => asking.focused = None,
            Some(asking) if self.composer.text().is_empty() => {
                _ = asking.focused.get_or_insert_with(Instant::now)
            }
            _ => {}
        }
    }

    pub(crate) fn questions_changed(&mut self) {
        let oldest = self.on.questions.borrow().first().cloned();
        if oldest.is_some_and(|open| self.asking.as_ref().is_none_or(|asking| asking.open != open)) {
            self.call_user("A question waits");
        }
    }

    /// Puts another session's question here, whole. The board comes back after it.
    pub(crate) fn visit_question(&mut self, place: &str, open: OpenQuestion) {
        let visit = Asking::print(open, Some(place), &mut self.on.transcript);
        self.asking.replace(visit).iter().for_each(|own| self.keep_words(own));
    }

    /// Whether the question has consumed the key.
    pub(crate) fn question_key(&mut self, key: Key, event: KeyEvent) -> bool {
        let Some(asking) = &mut self.asking else { return false };
        let answer = match key {
            // A habit of Enter after the number must not send the draft.
            Key::Enter if asking.is_answered => None,
            _ if asking.is_answered => return false,
            Key::Escape if asking.focused.is_none() => {
                asking.focused = Some(Instant::now());
                None
            }
            _ if asking.focused.is_none() => return false,
            Key::Control('d') if asking.typed.text().is_empty() => return false,
            Key::Control('o' | 't' | 's') => return false,
            Key::Escape | Key::Control('c') if asking.is_visit => {
                self.asking.take().iter().for_each(|left| self.keep_words(left));
                self.open_board(None);
                return true;
            }
            Key::Control('c') => {
                self.interrupt();
                return true;
            }
            Key::Escape => Some(Answer::default()),
            Key::Enter => {
                let Some(answer) = question::answer(&asking.open.question, asking.typed.text()) else {
                    let how = question::hint(&asking.open.question);
                    self.hint(format!("that is no answer; {how}"));
                    return true;
                };
                Some(answer)
            }
            Key::Row(step) => {
                asking.step(step);
                None
            }
            _ => {
                let is_alone = asking.takes_one_key() && matches!(event.code, KeyCode::Char(_));
                self.hint = asking.typed.edit(event).err();
                question::by_one_key(&asking.open.question, asking.typed.text()).filter(|_| is_alone)
            }
        };
        answer.into_iter().for_each(|answer| self.answer(answer));
        true
    }

    fn answer(&mut self, answer: Answer) {
        let Some(asking) = &mut self.asking else { return };
        asking.is_answered = true;
        let (session, OpenQuestion { id, question, .. }) = (self.on.session.clone(), asking.open.clone());
        let (verdict, is_visit) = (question::verdict(&question, Some(&answer)), asking.is_visit);
        let answering = async move { (session.answer(&id, answer).await, id) };
        self.spawn_job(answering, move |chat, (answered, id)| match answered {
            Ok(was_open) if is_visit => {
                let verdict = if was_open { verdict.as_str() } else { "it was no longer open" };
                chat.on.transcript.note(&format!("{} → {verdict}", question.title), NOTICE);
                chat.others.answered(&id);
                chat.open_board(None);
            }
            Ok(_) => {}
            Err(error) => {
                chat.show_error(&error);
                chat.asking.iter_mut().for_each(|asking| asking.is_answered = false);
            }
        });
    }

    /// What was typed for a question that has gone becomes the draft, unless it was only a number.
    fn keep_words(&mut self, asking: &Asking) {
        if asking.typed.text().contains(char::is_alphabetic) {
            self.composer.restore(asking.typed.text());
        }
    }
}

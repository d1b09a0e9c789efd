//! Approvals and other questions, one at a time.

use crossterm::event::KeyEvent;
use dshd_frontend::view::question;
use dshd_sdk::api::approval::{Answer, OpenQuestion};

use crate::{Chat, composer::Composer, keys::Key};

pub struct Asking {
    pub open: OpenQuestion,
    pub typed: Composer,
    /// Keys go to the question. It waits while the user has a draft, whose next keys would answer it.
    pub focused: bool,
}

impl Chat {
    /// Shows the oldest open question, and drops one that has been answered, here or elsewhere.
    pub(super) fn update_question(&mut self) {
        let oldest = self.on.questions.borrow().first().cloned();
        if self.asking.as_ref().map(|asking| &asking.open) != oldest.as_ref() {
            self.asking = oldest.map(|open| {
                self.on.transcript.block(question::statement(&open.question));
                Asking { open, typed: Composer::default(), focused: false }
            });
        }
        if let Some(asking) = &mut self.asking {
            asking.focused |= self.composer.text().is_empty() && self.panel.is_none();
        }
    }

    /// Whether the question has consumed the key.
    pub(super) fn question_key(&mut self, key: Key, event: KeyEvent) -> bool {
        let Some(Asking { open, typed, focused }) = &mut self.asking else { return false };
        let answer = match key {
            Key::Escape if !*focused => {
                *focused = true;
                None
            }
            _ if !*focused => return false,
            Key::Control('d') if typed.text().is_empty() => return false,
            Key::Control('c') => {
                self.interrupt();
                return true;
            }
            Key::Escape => Some(Answer::default()),
            Key::Enter => question::answer(&open.question, typed.text()),
            Key::Row(step) => {
                let count = open.question.choices.len().cast_signed();
                match typed.text().parse::<isize>() {
                    _ if count == 0 => {}
                    Ok(now @ 1..1000) => typed.set(((now - 1 + step).rem_euclid(count) + 1).to_string()),
                    _ if typed.text().is_empty() => typed.set(if step > 0 { 1 } else { count }.to_string()),
                    _ => {}
                }
                None
            }
            _ => {
                self.hint = typed.edit(event).err();
                None
            }
        };
        if let Some(answer) = answer {
            let (session, id) = (self.on.session.clone(), open.id.clone());
            self.spawn(async move { session.answer(&id, answer).await }, |_, _| {});
        }
        true
    }
}

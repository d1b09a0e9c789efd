//! Sending the draft, and taking back what was not sent.

use std::{collections::HashSet, rc::Rc};

use dshd_frontend::{
    input::check_text,
    sessions::each_event,
    view::text::{BAD, NOTICE},
};
use dshd_sdk::{
    Context, Result,
    api::{
        agents::Withdraw,
        commands,
        content::{Block, text_of},
        log::{Delivery, Input, Record},
        user_shell::{self, as_message},
    },
    client::Session,
};
use tokio::sync::Mutex;

use crate::{
    Chat, Request,
    typing::{
        attachments::{Attachments, Wanted, attach},
        mentions::{self, Form},
    },
};

/// How many images are named in one notice.
const NAMED: usize = 5;

#[derive(Default)]
pub struct Sending {
    /// Held while a message is on its way, so that a short one does not overtake one with images.
    order: Rc<Mutex<()>>,
    /// The last message, if an image of it was refused. Sent again unchanged, it goes without that image.
    refused: Option<String>,
    /// What the clipboard holds belongs to this draft, which must wait for it.
    pub awaits_clipboard: bool,
    is_withdrawing: bool,
}

enum Outcome {
    /// With the images that were left out, and why.
    Sent(Vec<String>),
    Refused(Vec<String>),
}

impl Chat {
    pub(crate) fn submit(&mut self, delivery: Delivery) -> Option<Request> {
        if self.sending.awaits_clipboard {
            self.hint("not sent: the clipboard is still being read");
            return None;
        }
        if !self.is_shell_draft() && user_shell::parse(&self.composer.whole()).is_some() {
            self.hint(
                "the folded text starts with !: unfold it with alt-e to run it, or put a space before it",
            );
            return None;
        }
        let text = self.composer.take().trim_end().to_owned();
        self.completion = None;
        // What follows `/login` may be a key, typed there by mistake.
        self.history.add(if text.starts_with("/login ") { "/login" } else { &text });
        // A space before the slash makes it a message, as in " /tmp is full".
        if text.starts_with('/') && commands::parse(&text).is_some() {
            return self.command(text, delivery);
        }
        if text.is_empty() {
            self.hint("nothing to send · ? shows the keys");
        } else if user_shell::parse(&text).is_some() {
            self.run_typed(text, delivery);
        } else if !self.hold(&text, delivery) {
            self.send(text, delivery);
        }
        None
    }

    pub(crate) fn send(&mut self, text: String, delivery: Delivery) {
        let Some(text) = self.hold_for_model(text, delivery) else { return };
        self.send_for(text.clone(), text, delivery);
    }

    /// Only what was typed may name an image. What a command made of it may hold a program's output.
    pub(crate) fn send_for(&mut self, typed: String, text: String, delivery: Delivery) {
        self.warned_of.clear();
        let insists = self.sending.refused.take().is_some_and(|refused| refused == typed);
        let (session, wanted, order) = (self.session(), self.images_in(&typed), self.sending.order.clone());
        let mode = self.mode.clone();
        let sending = async move {
            let _in_order = order.lock().await;
            mode.settled().await;
            check_text(text.len()).context("the message was not sent")?;
            let Attachments { images, refused, passed_over } = attach(&session, wanted).await?;
            if !refused.is_empty() && !insists {
                return Ok(Outcome::Refused(refused));
            }
            session.send([vec![Block::text(text)], images].concat(), delivery).await?;
            Ok(Outcome::Sent([refused, passed_over].concat()))
        };
        self.commands.sending += 1;
        self.spawn_job(sending, move |chat, outcome: Result<_>| {
            chat.commands.sending -= 1;
            match outcome {
                Ok(Outcome::Sent(left_out)) => {
                    chat.on.transcript.note(&listed("Sent without", &left_out), NOTICE)
                }
                Ok(Outcome::Refused(causes)) => {
                    chat.on.transcript.note(&listed("Cannot attach", &causes), BAD);
                    chat.composer.restore(&as_message(&typed));
                    chat.hint("not sent · enter sends it anyway");
                    chat.sending.refused = Some(typed);
                }
                Err(error) => {
                    chat.show_error(&error);
                    chat.composer.restore(&as_message(&typed));
                }
            }
        });
    }

    /// A cancel drops the input that waits, so that goes back to the composer.
    pub(crate) fn interrupt(&mut self) {
        if self.stop_command() {
            return;
        }
        let dropped: Vec<_> = self.on.transcript.inbox.extract_if(.., |input| is_typed(input)).collect();
        dropped.iter().rev().for_each(|input| self.restore_input(input));
        let session = self.session();
        self.spawn(async move { session.cancel().await }, |_, ()| {});
    }

    /// Takes the newest of what waits back to the draft, and leaves the turn alone.
    pub(crate) fn take_back_last(&mut self) {
        if self.take_back_last_waiting() {
            return;
        }
        let Some(input) = self.on.transcript.inbox.iter().rfind(|input| is_typed(input)).cloned() else {
            return self.hint("no message is waiting");
        };
        // A second press must not ask for the same one.
        if std::mem::replace(&mut self.sending.is_withdrawing, true) {
            return self.hint("the last one is still coming back");
        }
        self.spawn_job(withdraw(self.session(), input.key.clone()), move |chat, withdrawn| {
            chat.sending.is_withdrawing = false;
            match withdrawn {
                Ok(false) => chat.hint("too late: the model has that message"),
                Ok(true) => {
                    chat.on.transcript.inbox.retain(|waiting| waiting.key != input.key);
                    chat.restore_input(&input);
                }
                Err(error) => chat.show_error(&error),
            }
        });
    }

    fn restore_input(&mut self, input: &Input) {
        let text = text_of(&input.content);
        // Another frontend attaches images that the text does not name.
        let images = input.content.iter().filter(|block| matches!(block, Block::Image(_)));
        if images.count() > self.images_in(&text).len() {
            self.on.transcript.note("A message came back without its images; attach them again", NOTICE);
        }
        self.composer.restore(&as_message(&text));
    }

    /// Each path once. In a long paste, such as a log, only `@` counts.
    fn images_in(&self, text: &str) -> Vec<Wanted> {
        let (pastes, mut seen) = (self.composer.folds.pastes_in(text), HashSet::new());
        let all = mentions::images(text).into_iter().map(|mention| Wanted {
            is_pasted: pastes.iter().any(|paste| paste.contains(&mention.range.start)),
            path: mention.path,
            form: mention.form,
        });
        all.filter(|image| (!image.is_pasted || image.form == Form::At) && seen.insert(image.path.clone()))
            .collect()
    }
}

/// False if a step took the input first. Only the log tells that.
async fn withdraw(session: Session, key: String) -> Result<bool> {
    session.call(Withdraw { session: session.id().to_owned(), key: key.clone() }).await?;
    let (daemon, mut is_dropped) = (session.connection().await?, false);
    each_event(&daemon, session.id(), &["input/dropped"], |event| {
        is_dropped |= matches!(event.record()?, Some(Record::InputDropped(dropped)) if dropped.key == key);
        Ok(())
    })
    .await?;
    Ok(is_dropped)
}

fn is_typed(input: &Input) -> bool {
    input.source.is_none() && input.delivery != Delivery::Inject
}

fn listed(what: &str, causes: &[String]) -> String {
    let named = causes.iter().take(NAMED).map(|cause| format!("{what} {cause}\n"));
    named.chain((causes.len() > NAMED).then(|| format!("and {} more", causes.len() - NAMED))).collect()
}
